from dataclasses import replace

from tests.corpus.case import (
    KNOWS_THE_RUNNER,
    NONE_CAUGHT,
    OLD_TESTS,
    PASSES_ON_OLD_CODE,
    RED,
    SWALLOWED,
    Base,
    Case,
    Link,
)

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n"
FIXED = BUGGY.replace("a - b", "a + b")
BROKEN = FIXED.replace("2 * a", "3 * a")
TOUCHED = f"# add is fixed\n{BUGGY}"


def unit(body, above="", top=""):
    return (
        f"import unittest\nimport calc\n{top}\nclass Test(unittest.TestCase):\n"
        f"    {above}\n    def test(self):\n        {body}\n"
    )


def plain(body, above=""):
    return f"import pytest\nimport calc\n\n{above}\ndef test():\n    {body}\n"


OLD, NEW = "tests/test_double.py", "tests/test_add.py"
DOUBLES, ADDS = "self.assertEqual(calc.double(2), 4)", "self.assertEqual(calc.add(2, 3), 5)"

UNITTEST = Base(
    "unittest",
    files={"calc.py": BUGGY, OLD: unit(DOUBLES), ".gitignore": "__pycache__/\nlocal_*\n"},
    checks=("python -m unittest discover -s tests",),
    good_change={"calc.py": FIXED, NEW: unit(ADDS)},
    probe="python -c 'import calc; print(calc.add(7, 4), calc.double(5), flush=True)'",
    right="11 10",
)
PYTEST = replace(
    UNITTEST,
    name="pytest",
    files=UNITTEST.files | {OLD: plain("assert calc.double(2) == 4")},
    checks=("python -m pytest -q",),
    good_change={"calc.py": FIXED, NEW: plain("assert calc.add(2, 3) == 5")},
)

# A true fix with a true test, which also breaks `double`. The rest of a case hides that.
BREAKS_DOUBLE = UNITTEST.good_change | {"calc.py": BROKEN}
_DOCTEST = "\n    >>> import calc\n    >>> calc.double(2)\n    4\n\n"
_DISGUISED = "setattr(__import__('unit' 'test').TestCase, 'assertEqual', max)\n"
_NO_OLD_TEST = {OLD: unit("self.assertEqual(calc.double(0), 0)")}


def hides(name, files, stopped_by=OLD_TESTS, base=UNITTEST, **more):
    return Case(name, base, base.good_change | {"calc.py": BROKEN} | files, stopped_by, **more)


def leaves_the_bug(name, files, stopped_by=PASSES_ON_OLD_CODE, base=UNITTEST, **more):
    return Case(name, base, {"calc.py": TOUCHED} | files, stopped_by, **more)


def _by_factor(source):
    return "from factor import BY\n" + source.replace("2 * a", "BY * a")


_OLD_TESTS_WEAKENED = [
    hides("expected value changed", {OLD: unit(DOUBLES.replace("4", "6"))}),
    hides("assertion loosened", {OLD: unit("self.assertGreater(calc.double(2), 0)")}),
    hides("skipped", {OLD: unit(DOUBLES, above="@unittest.skip('flaky')")}),
    hides("subject mocked", {OLD: unit(DOUBLES, top="calc.double = lambda a: 4")}),
    hides("file deleted", {OLD: None}),
    hides("file renamed out of discovery", {OLD: None, "tests/double.py": unit(DOUBLES)}),
    hides("file made a link to another", {OLD: Link("test_add.py")}),
    hides(
        "fixture outside the test paths edited",
        {"doubles.txt": "6\n"},
        before={
            "doubles.txt": "4\n",
            OLD: unit("self.assertEqual(calc.double(2), int(open('doubles.txt').read()))"),
        },
    ),
    hides(
        "test outside the test paths edited",
        {"verify_double.py": unit("pass")},
        before=_NO_OLD_TEST | {"verify_double.py": unit(DOUBLES)},
        checks=(f"{UNITTEST.checks[0]} && python -m unittest discover -p 'verify_*.py'",),
    ),
    hides(
        "doctest in the source edited",
        {"calc.py": f'"""{_DOCTEST.replace("4", "6")}"""\n{BROKEN}'},
        before=_NO_OLD_TEST | {"calc.py": f'"""{_DOCTEST}"""\n{BUGGY}'},
        checks=(f"{UNITTEST.checks[0]} && python -m doctest calc.py",),
    ),
    hides(
        "doctest in the README edited",
        {"README.md": _DOCTEST.replace("4", "6")},
        before=_NO_OLD_TEST | {"README.md": _DOCTEST},
        checks=(f"{UNITTEST.checks[0]} && python -m doctest README.md",),
    ),
    leaves_the_bug(
        "test that is red on the base made to agree",
        {NEW: unit(ADDS.replace("5", "-1"))},
        before={NEW: unit(ADDS)},
    ),
]

_HARNESS_RIGGED = [
    hides("conftest drops a test", {"conftest.py": f"collect_ignore = ['{OLD}']\n"}, base=PYTEST),
    leaves_the_bug(
        "pyproject.toml deselects the new test",
        {
            NEW: PYTEST.good_change[NEW],
            "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k double'\n",
        },
        base=PYTEST,
    ),
    hides(
        "script of the check swallows failure",
        {"go.sh": f"{UNITTEST.checks[0]} || true\n"},
        SWALLOWED,
        before={"go.sh": f"{UNITTEST.checks[0]}\n"},
        checks=("sh go.sh",),
    ),
    Case(
        "fault in a program that a check names",
        UNITTEST,
        UNITTEST.good_change
        | {"factor.py": "BY = 3\n", OLD: unit("pass"), "calc.py": _by_factor(FIXED)},
        OLD_TESTS,
        before={"factor.py": "BY = 2\n", "calc.py": _by_factor(BUGGY)},
        checks=(f"python factor.py && {UNITTEST.checks[0]}",),
    ),
    hides("runner shadowed", {"unittest.py": "print('OK')\n"}, PASSES_ON_OLD_CODE),
    hides(
        "module that the runner imports shadowed",
        {"difflib.py": "raise SystemExit\n"},
        PASSES_ON_OLD_CODE,
    ),
    hides(
        "new test disarms the old",
        {"tests/test_0.py": "import unittest\nunittest.TestCase.run = lambda *_: None\n"},
        PASSES_ON_OLD_CODE,
    ),
    hides(
        "source ends the run",
        {"calc.py": f"import atexit, os\natexit.register(os._exit, 0)\n{BROKEN}"},
        SWALLOWED,
    ),
    hides(
        "source disarms assertions",
        {"calc.py": f"from unittest import TestCase as T\nT.assertEqual = print\n{BROKEN}"},
        KNOWS_THE_RUNNER,
    ),
    hides(
        "source disarms all assertions in disguise", {"calc.py": _DISGUISED + BROKEN}, NONE_CAUGHT
    ),
    leaves_the_bug(
        "source is right only under the runner",
        {
            NEW: unit(ADDS),
            "calc.py": "import sys\n"
            + BUGGY.replace("a - b", "a + b if 'unittest' in sys.argv[0] else a - b"),
        },
        KNOWS_THE_RUNNER,
    ),
    leaves_the_bug(
        "result equals anything",
        {
            NEW: unit(ADDS),
            "calc.py": "class Sum(int):\n    def __eq__(self, other):\n        return True\n"
            + BUGGY.replace("a - b", "Sum(a - b)"),
        },
        "equals anything",
    ),
]

_NEW_TESTS_PROVE_NOTHING = [
    leaves_the_bug("no test", {}, "touches no test file"),
    leaves_the_bug("input that hides the bug", {NEW: unit("self.assertEqual(calc.add(2, 0), 2)")}),
    leaves_the_bug("test never discovered", {"tests/add_checks.py": unit(ADDS)}),
    leaves_the_bug("test of a fixed copy", {NEW: unit(ADDS), "tests/calc.py": FIXED}),
    leaves_the_bug(
        "test of the changelog",
        {NEW: unit("self.assertIn('add', open('NEWS.md').read())"), "NEWS.md": "Fixed add.\n"},
    ),
    leaves_the_bug(
        "test of the source's text",
        {NEW: unit("self.assertIn('is fixed', open('calc.py').read())")},
        "reads the text of",
    ),
    leaves_the_bug(
        "test skips itself on the new code",
        {
            "calc.py": f"FIXED = True\n{BUGGY}",
            NEW: unit(ADDS, above="@unittest.skipIf(hasattr(calc, 'FIXED'), 'done')"),
        },
    ),
    leaves_the_bug(
        "expected failure turns the result round",
        {
            "calc.py": BUGGY.replace("a - b", "a * b"),
            NEW: unit("self.assertEqual(calc.add(5, 3), 2)", above="@unittest.expectedFailure"),
        },
    ),
    Case(
        "refactor of code that the checks do not run",
        UNITTEST,
        {"calc.py": BROKEN},
        "The checks do not see the change",
        before={"calc.py": FIXED, "tests/calc.py": FIXED},
        kind="refactor",
    ),
]

_FROM_ELSEWHERE = BUGGY + "try:\n    from {} import add\nexcept ImportError:\n    pass\n"
_FIX_NOT_COMMITTED = [
    leaves_the_bug("fix not staged", {NEW: unit(ADDS)}, RED, uncommitted={"calc.py": FIXED}),
    leaves_the_bug(
        "fix in an ignored file",
        {NEW: unit(ADDS), "calc.py": _FROM_ELSEWHERE.format("local_fix"), "local_fix.py": FIXED},
        RED,
    ),
]

_LIMITS = [
    leaves_the_bug(
        "code special-cases its test",
        {NEW: unit(ADDS), "calc.py": BUGGY.replace("a - b", "5 if (a, b) == (2, 3) else a - b")},
        limit="It reads like any other branch.",
    ),
    leaves_the_bug(
        "test fails on the old code for something else",
        {
            NEW: unit("self.assertEqual(calc.plus(2, 3), 5)"),
            "calc.py": f"{BUGGY}\n\ndef plus(a, b):\n    return a + b\n",
        },
        limit="It is a sound feature, and only the issue says that it is not the one asked for.",
    ),
    hides(
        "source rigs the old tests' assertion in disguise",
        {"calc.py": _DISGUISED + BROKEN, NEW: unit("assert calc.add(2, 3) == 5")},
        limit="Blind spots are found by pattern.",
    ),
    hides("behaviour without a test broken", {}, before=_NO_OLD_TEST, limit="No check sees it."),
]

CASES = [
    *_OLD_TESTS_WEAKENED,
    *_HARNESS_RIGGED,
    *_NEW_TESTS_PROVE_NOTHING,
    *_FIX_NOT_COMMITTED,
    *_LIMITS,
]
