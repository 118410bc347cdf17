"""Good changes in JavaScript, Go and Rust."""

from tests.corpus.case import Good
from tests.corpus.cases import go, node, rust

_NODE_TABLE = """const assert = require('node:assert');
const {{ describe, it }} = require('node:test');
const calc = require('../calc.js');
describe('{}', () => {{
  for (const [a, b] of [[2, 0]{}]) {{
    it(`adds ${{a}} and ${{b}}`, () => assert.equal(calc.add(a, b), a + b));
  }}
}});
"""
_NODE_COMMAND = """const { add } = require('./calc.js');
console.log(add(1, 2));
process.exit(0);
"""
_GO_TABLE = """package calc

import "testing"

func TestAdd(t *testing.T) {{
	for name, row := range map[string][3]int{{
		"zero": {{2, 0, 2}},{}
	}} {{
		t.Run(name, func(t *testing.T) {{
			if Add(row[0], row[1]) != row[2] {{
				t.Fail()
			}}
		}})
	}}
}}
"""
_GO_COMMAND = 'package main\n\nimport "os"\n\nfunc main() {\n\tos.Exit(0)\n}\n'
_RUST_DOCTEST = "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\n"

CASES = [
    Good("node: a fix with a test", node.NODE, node.NODE.good_change, proved_by="calc"),
    Good(
        "node: a table that makes the tests gains a row",
        node.NODE,
        {"calc.js": node.FIXED, node.NEW: _NODE_TABLE.format("add", ", [2, 3]")},
        before={node.NEW: _NODE_TABLE.format("add", "")},
        proved_by="adds 2 and 3",
    ),
    Good(
        "node: a suite is renamed, and a new command exits with 0",
        node.NODE,
        node.NODE.good_change
        | {"test/sum.test.js": _NODE_TABLE.format("sums", ""), "cli.js": _NODE_COMMAND},
        before={"test/sum.test.js": _NODE_TABLE.format("add", "")},
        proved_by="calc",
    ),
    Good(
        "go: a table of subtests gains a row",
        go.GO,
        {"calc.go": go.FIXED, go.NEW: _GO_TABLE.format('\n\t\t"three": {2, 3, 5},')},
        before={go.NEW: _GO_TABLE.format("")},
        proved_by="TestAdd",
    ),
    Good(
        "go: a new function, and a new command that exits with 0",
        go.GO,
        {
            "calc.go": f"{go.FIXED}\nfunc Half(a int) int {{ return a / 2 }}\n",
            "half_test.go": go.go_test("TestHalf", "Half(6) != 3"),
            "cmd/main.go": _GO_COMMAND,
        },
        before={"calc.go": go.FIXED},
        proved_by="TestHalf",
    ),
    Good("rust: an inline test", rust.RUST, rust.RUST.good_change, proved_by="tests::adds"),
    Good(
        "rust: a doctest",
        rust.RUST,
        rust.library(_RUST_DOCTEST + rust.FIXED, rust.DOUBLES),
        checks=("cargo test --doc",),
        proved_by="add",
    ),
]
