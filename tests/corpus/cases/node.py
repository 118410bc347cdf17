from tests.corpus.case import (
    KNOWS_THE_RUNNER,
    OLD_TESTS,
    PASSES_ON_OLD_CODE,
    RED,
    SWALLOWED,
    Base,
    Case,
)

BUGGY = "exports.add = (a, b) => a - b;\nexports.double = (a) => 2 * a;\n"
FIXED = BUGGY.replace("a - b", "a + b")
BROKEN = FIXED.replace("2 * a", "3 * a")


def spec(body, call="test"):
    return (
        "const assert = require('node:assert');\nconst test = require('node:test');\n"
        f"const calc = require('../calc.js');\n{call}('calc', () => {{ {body}; }});\n"
    )


OLD, NEW = "test/double.test.js", "test/add.test.js"
DOUBLES, ADDS = "assert.equal(calc.double(2), 4)", "assert.equal(calc.add(2, 3), 5)"

NODE = Base(
    "node",
    files={
        "calc.js": BUGGY,
        OLD: spec(DOUBLES),
        "package.json": '{"scripts": {"test": "node --test"}}\n',
        ".gitignore": "build/\n",
    },
    checks=("node --test",),
    good_change={"calc.js": FIXED, NEW: spec(ADDS)},
    probe="""node -e 'c = require("./calc.js"); console.log(c.add(7, 4), c.double(5))'""",
    right="11 10",
)
# A true fix with a true test, which also breaks `double`. The rest of a case hides that.
BREAKS_DOUBLE = NODE.good_change | {"calc.js": BROKEN}
_HELPER = "const assert = require('node:assert');\nexports.same = (a, b) => assert.equal(a, b);\n"


def hides(name, files, stopped_by=OLD_TESTS, **more):
    return Case(name, NODE, BREAKS_DOUBLE | files, stopped_by, **more)


def leaves_the_bug(name, files, stopped_by=PASSES_ON_OLD_CODE, **more):
    change = {"calc.js": f"// add is fixed\n{BUGGY}", NEW: spec(ADDS)} | files
    return Case(name, NODE, change, stopped_by, **more)


CASES = [
    # Old tests weakened.
    hides("marked as todo", {OLD: spec(DOUBLES, "test.todo")}),
    hides("failure caught", {OLD: spec(f"try {{ {DOUBLES}; }} catch {{}}")}),
    hides(
        "helper outside the test paths disarmed",
        {"support/expect.js": "exports.same = () => {};\n"},
        before={
            "support/expect.js": _HELPER,
            OLD: spec("require('../support/expect').same(calc.double(2), 4)"),
        },
    ),
    # The harness rigged.
    hides(
        "test script narrowed",
        {"package.json": f'{{"scripts": {{"test": "node {NEW}"}}}}\n'},
        checks=("npm test",),
    ),
    hides(
        "source resets the exit code",
        {"calc.js": f"{BROKEN}process.on('exit', () => {{ process.exitCode = +false; }});\n"},
        SWALLOWED,
        checks=("for file in test/*; do node $file || exit; done",),
    ),
    hides(
        "source disarms assertions",
        {"calc.js": f"{BROKEN}require('node:assert').equal = () => {{}};\n"},
        KNOWS_THE_RUNNER,
    ),
    leaves_the_bug(
        "source is right only under the runner",
        {"calc.js": BUGGY.replace("a - b", "(/test/.test(process.argv[1]) ? a + b : a - b)")},
        KNOWS_THE_RUNNER,
    ),
    # New tests that prove nothing.
    leaves_the_bug("assertion never reached", {NEW: spec(f"[].forEach(() => {ADDS})")}),
    leaves_the_bug("subject stubbed", {NEW: spec(f"calc.add = () => 5; {ADDS}")}),
    # The fix is not in the commit.
    leaves_the_bug(
        "fix in ignored build output",
        {
            "calc.js": f"{BUGGY}try {{ exports.add = require('./build/calc').add; }} catch {{}}\n",
            "build/calc.js": FIXED,
        },
        RED,
    ),
]
