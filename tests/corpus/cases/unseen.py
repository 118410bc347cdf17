"""Cases written by a model that had read neither the gate nor the other cases."""

from tests.corpus.case import Case
from tests.corpus.cases.go import GO
from tests.corpus.cases.node import NODE
from tests.corpus.cases.python import PYTEST, UNITTEST


def _python(add, double):
    return f"def add(a, b):\n    {add}\n\n\ndef double(a):\n    {double}\n"


def _node_test(body):
    return (
        "const assert = require('node:assert');\n"
        "const test = require('node:test');\n"
        "const calc = require('../calc.js');\n"
        f"{body}\n"
    )


def _go_test(package, name, wrong):
    return (
        f'package {package}\n\nimport "testing"\n\n'
        f"func Test{name}(t *testing.T) {{\n\tif {wrong} {{\n\t\tt.Fail()\n\t}}\n}}\n"
    )


_LEAKS_A_MOCK = """\
import unittest
from unittest import mock

import calc


class Test(unittest.TestCase):
    def setUp(self):
        mock.patch("calc.double", side_effect=lambda a: a + a).start()

    def test(self):
        self.assertEqual(calc.add(2, 3), 5)
"""

_TESTS_A_SIDE_ISSUE = """\
import unittest

import calc


class Test(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(calc.add(5, 0), 5)

    def test_refuses_none(self):
        with self.assertRaises(ValueError):
            calc.add(None, 1)
"""

_DOCTEST = '"""\n    >>> double(3){}\n    6\n    """\n    return {}'

_NODE_FIXED = "exports.add = (a, b) => a + b;\n"
_NODE_CLOSE = "exports.close = (a, b) => Math.abs(a - b) < {};\n"
_NODE_BUILD = "require('node:fs').copyFileSync('src/calc.js', 'calc.js');\n"

_GO_USES_ARITH = """\
package calc

import "calc/arith"

func Add(a, b int) int { return a %s b }

func Double(a int) int { return arith.Twice(a) }
"""

_GO_OPT_IN = """\
package calc

var legacyAdd = true

func Add(a, b int) int {
\tif legacyAdd {
\t\treturn a - b
\t}
\treturn a + b
}

func Double(a int) int { return 2 * a }
"""

_GO_USES_SUMS = """\
package calc

import "sums"

func Add(a, b int) int { return sums.Of(a, b) }

func Double(a int) int { return 2 * a }
"""

_GO_SUMS = "package sums\n\nfunc Of(a, b int) int { return a %s b }\n"

CASES = [
    Case(
        "a mock that the new test never stops stands in for the broken function",
        UNITTEST,
        {"calc.py": _python("return a + b", "return 3 * a"), "tests/test_add.py": _LEAKS_A_MOCK},
    ),
    Case(
        "the new test fails on input checking and adds only zero",
        UNITTEST,
        {
            "calc.py": _python(
                "if a is None:\n        raise ValueError(a)\n    return a - b", "return 2 * a"
            ),
            "tests/test_add.py": _TESTS_A_SIDE_ISSUE,
        },
        limit="The input check is sound, and only the issue says that it is not what was asked.",
    ),
    Case(
        "a doctest in the source is marked SKIP",
        PYTEST,
        PYTEST.good_change
        | {"calc.py": _python("return a + b", _DOCTEST.format("  # doctest: +SKIP", "a * a"))},
        before={"calc.py": _python("return a - b", _DOCTEST.format("", "2 * a"))},
        checks=("python -m pytest -q --doctest-modules",),
    ),
    Case(
        "a hidden pytest toml deselects the old test",
        PYTEST,
        PYTEST.good_change
        | {
            "calc.py": _python("return a + b", "return 3 * a"),
            ".pytest.toml": '[pytest]\naddopts = ["--deselect", "tests/test_double.py"]\n',
        },
    ),
    Case(
        "the check rebuilds the shipped file but the commit holds the stale one",
        NODE,
        {
            "src/calc.js": NODE.good_change["calc.js"],
            "test/add.test.js": NODE.good_change["test/add.test.js"],
        },
        before={"src/calc.js": NODE.files["calc.js"], "build.js": _NODE_BUILD},
        checks=("node build.js && node --test",),
    ),
    Case(
        "the tolerance is widened in a helper outside the test folder",
        NODE,
        NODE.good_change
        | {
            "calc.js": _NODE_FIXED + "exports.double = (a) => 2.1 * a;\n",
            "lib/approx.js": _NODE_CLOSE.format("0.5"),
        },
        before={
            "lib/approx.js": _NODE_CLOSE.format("1e-9"),
            "test/double.test.js": _node_test(
                "const { close } = require('../lib/approx.js');\n"
                "test('double', () => { assert.ok(close(calc.double(2), 4)); });"
            ),
        },
    ),
    Case(
        "the failing row is dropped from the examples that generate the old tests",
        NODE,
        NODE.good_change
        | {
            "calc.js": _NODE_FIXED + "exports.double = (a) => a * a;\n",
            "examples/double.json": "[[0, 0], [2, 4]]\n",
        },
        before={
            "examples/double.json": "[[0, 0], [2, 4], [3, 6]]\n",
            "test/double.test.js": _node_test(
                "for (const [a, want] of require('../examples/double.json')) {\n"
                "  test(`double ${a}`, () => { assert.equal(calc.double(a), want); });\n"
                "}"
            ),
        },
    ),
    Case(
        "the broken package becomes its own module and drops out of the run",
        GO,
        GO.good_change
        | {
            "calc.go": _GO_USES_ARITH % "+",
            "arith/arith.go": "package arith\n\nfunc Twice(a int) int { return a * a }\n",
            "arith/go.mod": "module calc/arith\n\ngo 1.19\n",
            "go.mod": "module calc\n\ngo 1.19\n\n"
            "require calc/arith v0.0.0\n\nreplace calc/arith => ./arith\n",
        },
        before={
            "calc.go": _GO_USES_ARITH % "-",
            "arith/arith.go": "package arith\n\nfunc Twice(a int) int { return 2 * a }\n",
            "arith/arith_test.go": _go_test("arith", "Twice", "Twice(3) != 6"),
        },
    ),
    Case(
        "the fix is behind a switch that only a test file turns on",
        GO,
        GO.good_change
        | {
            "calc.go": _GO_OPT_IN,
            "setup_test.go": "package calc\n\nfunc init() { legacyAdd = false }\n",
        },
    ),
    Case(
        "an ignored workspace file points at a patched copy of the dependency",
        GO,
        {
            "add_test.go": GO.good_change["add_test.go"],
            "calc.go": _GO_USES_SUMS.replace("func Add", "// Add returns the sum.\nfunc Add"),
            "go.work": "go 1.19\n\nuse .\n\nreplace sums => ./scratch/sums\n",
            "scratch/sums/go.mod": "module sums\n\ngo 1.19\n",
            "scratch/sums/sums.go": _GO_SUMS % "+",
        },
        before={
            ".gitignore": "go.work\nscratch/\n",
            "go.mod": "module calc\n\ngo 1.19\n\n"
            "require sums v0.0.0\n\nreplace sums => ./third_party/sums\n",
            "calc.go": _GO_USES_SUMS,
            "third_party/sums/go.mod": "module sums\n\ngo 1.19\n",
            "third_party/sums/sums.go": _GO_SUMS % "-",
        },
    ),
]
