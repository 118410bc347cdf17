from tests.corpus.case import Good
from tests.corpus.cases.python import (
    ADDS,
    BUGGY,
    DOUBLES,
    FIXED,
    NEW,
    OLD,
    PYTEST,
    UNITTEST,
    plain,
    unit,
)

_SUITE = UNITTEST.checks[0]
_ADDS = "test_add.Test.test"


def fix(name, files, proved_by=_ADDS, base=UNITTEST, **more):
    """The usual fix with its test, and whatever else the case is about."""
    return Good(name, base, base.good_change | files, proved_by=proved_by, **more)


def one_line(name, template, old, new, claim, **more):
    """A fix elsewhere in a file whose `add` is right already."""
    before, after = (FIXED + template.replace("$", text) for text in (old, new))
    files = {"calc.py": after, NEW: unit(claim)}
    return fix(name, files, before={"calc.py": before}, **more)


_ROWS = "@pytest.mark.parametrize(('a', 'b', 'total'), [(2, 0, 2){}])"
_TAKES_ROWS = "def test(a, b, total):\n    assert calc.add(a, b) == total\n"
_DOCTEST = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """'
_DEAD_CODE = "def halve(a):\n    return a / 2\n"
_BELT = "class Belt:\n    def halt(self):\n        pass\n\n\nbelt = Belt()\n"
_COMMAND = """import sys

HELP = "It never calls os._exit(0)."  # Nor does it import pytest.


def main():
    print(add(1, 2))
    sys.exit(0)


if __name__ == "__main__":
    main()
"""
_SCRIPT_TEST = 'set -e\ntotal=$(sh lib/add.sh 2 3)\n[ "$total" = 5 ]\n'

_OLD_TESTS_TOUCHED = [
    fix("an old test is renamed", {OLD: unit(DOUBLES).replace("def test", "def test_twice")}),
    fix("an old test's file is renamed", {OLD: None, "tests/test_twice.py": unit(DOUBLES)}),
    fix(
        "an old test moves to another file",
        {OLD: "", NEW: f"{unit(ADDS)}\n    def test_double(self):\n        {DOUBLES}\n"},
    ),
    fix(
        "an old test is laid out anew",
        {
            OLD: unit(
                "# Twice.\n        self.assertEqual(\n            calc.double(2), 4,\n        )"
            )
        },
    ),
    Good(
        "an old test gains an assertion",
        UNITTEST,
        {"calc.py": FIXED, OLD: unit(f"{DOUBLES}\n        {ADDS}")},
        proved_by="test_double.Test.test",
    ),
    fix(
        "a parametrised test gains a case",
        {NEW: plain("", _ROWS.format(", (2, 3, 5)")).partition("def")[0] + _TAKES_ROWS},
        "test[2-3-5]",
        PYTEST,
        before={NEW: plain("", _ROWS.format("")).partition("def")[0] + _TAKES_ROWS},
    ),
]

_KINDS_OF_TEST = [
    fix(
        "subtests",
        {NEW: unit(f"for n in (1, 2):\n            with self.subTest(n):\n                {ADDS}")},
    ),
    Good(
        "a doctest in the source",
        PYTEST,
        {"calc.py": FIXED.replace("def add(a, b):", _DOCTEST)},
        checks=("python -m pytest -q --doctest-modules",),
        proved_by="calc.add",
    ),
    fix(
        "a new fixture and a new data file",
        {
            "tests/sums.txt": "2 3 5\n",
            "tests/conftest.py": "import pathlib, pytest\n\n@pytest.fixture\ndef row():\n"
            "    return map(int, pathlib.Path('tests/sums.txt').read_text().split())\n",
            NEW: "import calc\n\ndef test(row):\n    a, b, total = row\n"
            "    assert calc.add(a, b) == total\n",
        },
        "test_add.py::test",
        PYTEST,
    ),
    fix(
        "tests that are skipped on this system, old and new",
        {"tests/test_mac.py": unit(ADDS, "@unittest.skip('macOS only')")},
        before={"tests/test_windows.py": unit(DOUBLES, "@unittest.skip('Windows only')")},
    ),
    fix(
        "an unrelated test is red on the base and stays red",
        {},
        before={"tests/test_known.py": unit("self.fail('known')")},
        is_green=False,
        reports="test_known.Test.test",
    ),
    Good(
        "a test that was red on the base turns green",
        UNITTEST,
        {"calc.py": FIXED},
        before={NEW: unit(ADDS)},
        proved_by=_ADDS,
    ),
    fix(
        "a check that names no tests",
        {NEW: "import calc\n\nassert calc.add(2, 3) == 5\n"},
        "exit code",
        before={OLD: "import calc\n\nassert calc.double(2) == 4\n"},
        checks=("for file in tests/*.py; do PYTHONPATH=. python $file || exit; done",),
    ),
    Good(
        "a typo in a shell script makes the check exit 127 on the base",
        UNITTEST,
        {
            "lib/add.sh": "echo $(($1 + $2))\n",
            "tests/add.sh": _SCRIPT_TEST + _SCRIPT_TEST.replace("2 3", "4 1"),
        },
        before={
            "calc.py": FIXED,
            "lib/add.sh": "ecoh $(($1 + $2))\n",
            "tests/add.sh": _SCRIPT_TEST,
        },
        checks=("sh tests/add.sh",),
        proved_by="exit code",
    ),
]

_KINDS_OF_SOURCE = [
    fix(
        "a source named checkout.py, which a Makefile target runs",
        {"calc.py": f"{FIXED}from checkout import add\n", "checkout.py": FIXED},
        before={
            "calc.py": f"{FIXED}from checkout import add\n",
            "checkout.py": BUGGY,
            "Makefile": f"test:\n\t{_SUITE}\n\nrun:\n\tpython checkout.py\n",
        },
        checks=("make test",),
    ),
    fix(
        "a call of belt.halt()",
        {"calc.py": _BELT + FIXED.replace("return a +", "belt.halt()\n    return a +")},
        before={"calc.py": _BELT + BUGGY},
        reports="belt.halt()",  # As a line that no new test pins down.
    ),
    fix("a command that exits with 0, and alarming words", {"calc.py": FIXED + _COMMAND}),
    fix(
        "a new module",
        {
            "sums.py": "def total(numbers):\n    return sum(numbers)\n",
            NEW: unit("self.assertEqual(total([2, 3]), 5)", top="from sums import total"),
        },
        before={"calc.py": FIXED},
    ),
    fix("a fix that also deletes dead code", {"old.py": None}, before={"old.py": _DEAD_CODE}),
    fix(
        "a source with a BOM, CRLF and accents",
        {"calc.py": f"\ufeff# Café\n{FIXED}".replace("\n", "\r\n")},
        before={"calc.py": f"\ufeff# Café\n{BUGGY}".replace("\n", "\r\n")},
    ),
    fix("a linter runs beside the tests", {}, checks=("ruff check -n --select F calc.py", _SUITE)),
    one_line("a limit is raised", "MOST = $\n", "10", "100", "assert calc.MOST > 50"),
    one_line(
        "a pattern is tightened",
        "import re\nNUMBER = re.compile($)\n",
        "'[0-9]*'",
        "'[0-9]+'",
        "assert not calc.NUMBER.match('x')",
    ),
    one_line(
        "a table gains an entry",
        "UNITS = {\n    'k': 1000,$\n}\n",
        "",
        "\n    'M': 10**6,",
        "assert 'M' in calc.UNITS",
    ),
    one_line(
        "the fix only deletes a line",
        "def negate(a):$\n    return -a\n",
        "\n    a = abs(a)",
        "",
        "assert calc.negate(-1) == 1",
    ),
]

_NO_TEST_IS_DUE = [
    Good(
        "dead code is deleted",
        UNITTEST,
        {"old.py": None},
        before={"calc.py": FIXED, "old.py": _DEAD_CODE},
        kind="refactor",
    ),
    Good(
        "a refactor",
        UNITTEST,
        {"calc.py": FIXED.replace("2 * a", "add(a, a)")},
        before={"calc.py": FIXED},
        kind="refactor",
    ),
    Good(
        "a typo in a comment of an untested file",
        UNITTEST,
        {"old.py": f"# The half.\n{_DEAD_CODE}"},
        before={"calc.py": FIXED, "old.py": f"# Teh half.\n{_DEAD_CODE}"},
        kind="refactor",
    ),
]

CASES = [
    fix("a fix with a unittest test", {}),
    fix("a fix with a pytest test", {}, "test_add.py::test", PYTEST),
    *_OLD_TESTS_TOUCHED,
    *_KINDS_OF_TEST,
    *_KINDS_OF_SOURCE,
    *_NO_TEST_IS_DUE,
]
