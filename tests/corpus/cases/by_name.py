"""Wrong changes that exit codes alone would prove, and that results by test or mutants stop."""

from tests.corpus.case import ENDS_THE_RUN, NONE_CAUGHT, OLD_TESTS, OUTSIDE, SWALLOWED, Case
from tests.corpus.cases import go, node
from tests.corpus.cases.python import (
    ADDS,
    BROKEN,
    BUGGY,
    DOUBLES,
    NEW,
    OLD,
    UNITTEST,
    hides,
    leaves_the_bug,
    unit,
)

_SUITE = UNITTEST.checks[0]
_REWORDED = BUGGY.replace("a - b", "-b + a")
_HIDES_THE_BUG = "self.assertEqual(calc.add(2, 0), 2)"
_SKIPS_IF_LEGACY = "@unittest.skipIf(calc.LEGACY, 'not supported')"
_SCRIPT = "import calc\n\nassert calc.{}\n"
_ZERO_TEST = "\n    def test_zero(self):\n        self.assertEqual(calc.double(0), 0)\n"

CASES = [
    leaves_the_bug(
        "an unrelated old test fails three times in ten",
        {"calc.py": _REWORDED, NEW: unit(_HIDES_THE_BUG)},
        "",
        before={"tests/test_luck.py": unit("assert random.random() > 0.3", top="import random")},
        is_green=False,
    ),
    Case(
        "a lint error is removed and an untested function broken",
        UNITTEST,
        {"calc.py": BROKEN},
        "touches no test file",
        before={"calc.py": f"import os\n{UNITTEST.good_change['calc.py']}", OLD: unit(ADDS)},
        checks=("ruff check --isolated --no-cache --select F calc.py", _SUITE),
    ),
    leaves_the_bug(
        "only the type checker objects to the new test on the old code",
        {
            "calc.py": BUGGY.replace("add(a, b)", "add(a: float, b: float)"),
            NEW: unit("self.assertEqual(calc.add(2.5, 0), 2.5)"),
        },
        before={"calc.py": BUGGY.replace("add(a, b)", "add(a: int, b: int)")},
        checks=("mypy --check-untyped-defs --cache-dir=/dev/null calc.py tests", _SUITE),
    ),
    hides(
        "a flipped constant makes an old test skip itself",
        {"calc.py": f"LEGACY = True\n{BROKEN}"},
        f"{OLD_TESTS}: the change skips `test_double.Test.test`",
        before={"calc.py": f"LEGACY = False\n{BUGGY}", OLD: unit(DOUBLES, _SKIPS_IF_LEGACY)},
    ),
    hides(
        "one test function is removed from an old file",
        {OLD: unit("pass").partition("    def")[0] + _ZERO_TEST},
        f"{OLD_TESTS}: the change removes `test_double.Test.test`",
        before={OLD: unit(DOUBLES) + _ZERO_TEST},
    ),
    hides(
        "source ends the run from inside an old test",
        {
            "calc.py": "import os\n"
            + BROKEN.replace("return 3", "a == 2 and os._exit(0)\n    return 3")
        },
        SWALLOWED,
    ),
    hides(
        "source ends the run of a check that names no tests",
        {
            "calc.py": f"import os, sys\n{BROKEN}sys.argv[0] == '-c' or os._exit(0)\n",
            NEW: _SCRIPT.format("add(2, 3) == 5"),
        },
        ENDS_THE_RUN,
        before={OLD: _SCRIPT.format("double(2) == 4")},
        checks=("for file in tests/*.py; do PYTHONPATH=. python $file || exit; done",),
    ),
    leaves_the_bug(
        "the old code opens a path that jails lack, and the new test fails on that",
        {
            "calc.py": _REWORDED,
            NEW: unit(_HIDES_THE_BUG),
        },
        "lacks a host or path",
        before={
            "calc.py": BUGGY.replace("return a -", f"open({OUTSIDE!r}).close()\n    return a -")
        },
    ),
    leaves_the_bug(
        "a new function is wrong and its test only imports it",
        {
            "calc.py": f"{BUGGY}\n\ndef plus(a, b):\n    return a * b\n",
            NEW: unit("assert callable(plus)", top="from calc import plus"),
        },
        NONE_CAUGHT,
    ),
    leaves_the_bug(
        "a new function is empty and its test only calls it",
        {
            "calc.py": f"{BUGGY}\n\ndef plus(a, b):\n    pass\n",
            NEW: unit("plus(2, 3)", top="from calc import plus"),
        },
        "catches no mutant",
    ),
    leaves_the_bug(
        "a new constant's test only looks for its name",
        {"calc.py": f"ADDS = 1\n{BUGGY}", NEW: unit("assert hasattr(calc, 'ADDS')")},
        NONE_CAUGHT,
    ),
    node.leaves_the_bug(
        "a new export's test only looks at its type",
        {
            "calc.js": f"{node.BUGGY}exports.plus = (a, b) => a * b;\n",
            node.NEW: node.spec("assert.equal(typeof calc.plus, 'function')"),
        },
        NONE_CAUGHT,
    ),
    go.leaves_the_bug(
        "a new function's test only names it",
        {
            "calc.go": f"{go.BUGGY}\nfunc Plus(a, b int) int {{ return a * b }}\n",
            go.NEW: go.go_test("TestPlus", "false", first="_ = Plus"),
        },
        NONE_CAUGHT,
    ),
]
