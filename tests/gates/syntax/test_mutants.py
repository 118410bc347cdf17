import json
import random
import subprocess

import pytest

from gates.syntax import languages
from tests.supervisor.results.rig import TOOLS


def every_mutant(path, new, old=""):
    kept = set(old.split("\n"))
    added = [number for number, line in enumerate(new.split("\n"), 1) if line not in kept]
    return languages.mutants(path, new, added, old)


def mutants(path, new, old=""):
    """Each statement's surest."""
    return [mutant for mutant in every_mutant(path, new, old) if mutant.rank == 0]


def holds(text, claim):
    exec(text, names := {})
    try:
        return eval(claim, names)
    except Exception:
        return False


@pytest.mark.parametrize(
    ("template", "old", "new", "claim"),
    [
        ("def f(a, b):\n    return $", "a - b", "a + b", "f(2, 3) == 5"),
        ("def f(a, b):\n    return $", "a", "a and b", "not f(1, 0)"),
        ("LIMIT = $\ndef f(n): return n < LIMIT", "10", "100", "f(50)"),
        ("import re\nR = re.compile($)", "'a*'", "'a+'", "not R.match('b')"),
        ("def f(n, step=$):\n    return n > step", "9", "1", "f(5)"),
        ("T = {\n    'a': 1,$\n}", "", "\n    'b': 2,", "'b' in T"),
        ("T = [\n    'a',$\n]", "\n    'b',", "", "'b' not in T"),
        ("def f(s):\n    return s.split($)", "','", "',', 1", "len(f('a,b,c')) == 2"),
        ("def f(a):\n    if a $ 1:\n        return 1", ">", ">=", "f(1)"),
        ("def f(a):\n    $\n    return a", "pass", "a.sort()", "f([2, 1]) == [1, 2]"),
        ("f = lambda a: $", "a", "abs(a)", "f(-1) == 1"),
        (
            "def f():\n    try: 1 / 0\n    except $: return 1",
            "KeyError",
            "ArithmeticError",
            "f()",
        ),
    ],
)
def test_a_test_of_a_one_line_fix_catches_its_one_mutant(template, old, new, claim):
    old, new = (template.replace("$", text) for text in (old, new))
    [mutant] = mutants("a.py", new, old)
    assert holds(new, claim)
    assert not holds(mutant.text, claim)


def test_a_boundary_that_no_test_tries_has_a_survivor():
    old, new = (f"def free(total):\n    return total > {limit}\n" for limit in (5000, 4900))
    claim = "free(5000) and not free(1000)"
    found = [(m.rank, m.how, holds(m.text, claim)) for m in every_mutant("a.py", new, old)]
    assert found == [
        (0, "edit undone", False),
        (1, "> changed to >=", True),
        (2, "4900 changed to 4901", True),
    ]


@pytest.mark.parametrize(
    ("path", "body", "finer"),
    [
        ("a.py", "return 0 <= a < 9", "<= to <, < to <=, 9 to 8"),
        ("a.py", "return g(a) if b else 0", "false, true"),
        ("a.py", "if a == 3: pass", "false, true, 3 to 4"),
        ("a.js", "return a >= 5 ? g() : h()", ">= to >, false, true, 5 to 4"),
        ("a.go", "if 5 > a { g() }", "> to >=, false, true, 5 to 4"),
        ("a.rs", "if let Some(b) = a { g(); }", ""),
        # A tie gives the same result either way.
        ("a.py", "if a > b: a = b", "false, true"),
        ("a.py", "return a if a > b else b", "false, true"),
        ("a.js", "if (a.n < least) { return least; }", "false, true"),
        # The loop might not end.
        ("a.py", "while a > 0: a //= 2", ""),
        ("a.js", "for (;;) if (g() > 1) break", ""),
    ],
)
def test_the_finer_mutants_of_a_statement(path, body, finer):
    template = {
        "a.py": "def f():\n    $\n",
        "a.js": "function f() { $ }",
        "a.go": "package a\nfunc f() { $ }\n",
        "a.rs": "fn f() { $ }",
    }[path]
    found = [
        mutant.how for mutant in every_mutant(path, template.replace("$", body)) if mutant.rank
    ]
    assert ", ".join(found).replace("condition made ", "").replace("changed ", "") == finer


def test_edits_near_both_ends_of_a_long_statement_are_undone():
    middle = ", ".join(f"x.f{n}" for n in range(20))
    old, new = (f"def f(x):\n    return [{e}, {middle}, {e}]\n" for e in ("x.f0", "x.b(1)"))
    [undone] = (m for m in every_mutant("a.py", new, old) if m.how == "edit undone")
    assert old in undone.text


def test_a_boundary_that_the_change_moved_is_moved_back_only_once():
    old, new = (f"def f(a, b):\n    return a {operator} b\n" for operator in (">", ">="))
    assert [mutant.how for mutant in every_mutant("a.py", new, old)] == ["edit undone"]


PYTHON = '''\ufeff"""A module, \udce9."""
import enum, re
__all__ = ["total"]
PATTERN = re.compile(r"(?i)a+")
if re:
    SIZES = {"kb": 1024}
class Colour(enum.Enum):
    RED = "red"
def total(items, start=0):
    """
    >>> total([])
    0
    """
    result = start
    index = 0
    while index < len(items):
        if items[index] is None:
            raise ValueError("none")
        result += items[index]
        index += 1
    return result
'''.replace("\n", "\r\n")


def test_each_statement_has_a_mutant_that_loads_ends_and_keeps_every_name():
    found = mutants("a.py", PYTHON)
    assert [mutant.line for mutant in found] == [4, 6, 8, 9, 14, 15, 16, 17, 18, 19, 21]
    assert (found[7].statement, found[7].how) == ("if items[index] is None:", "condition negated")
    for mutant in found:
        changed = set(mutant.text.split("\r\n")) ^ set(PYTHON.split("\r\n"))
        assert len([line for line in changed if not line.startswith("#")]) == 2
        text = mutant.text[1:].replace("\udce9", "")
        assert holds(text, "PATTERN and SIZES['kb'] and Colour.RED and total")


def test_lines_that_moved_or_only_gained_types_have_none():
    old = "def f(a):\n    b = g(a)\n    h('x')\n"
    new = 'def f(a):\n    if a:\n        h("x")\n        b = g(\n            a,\n        )\n'
    assert [mutant.statement for mutant in mutants("a.py", new, old)] == ["if a:"]
    assert mutants("a.ts", "const a: number = 1", "const a = 1") == []


def test_a_removed_else_is_not_put_back_without_its_branch():
    old = "function f(a) {\n  if (a) {\n    g()\n  } else {\n    h()\n  }\n}"
    new = "function f(a) {\n  if (a)  {\n    g()\n  }\n}"
    assert [mutant.how for mutant in mutants("a.js", new, old)] == ["condition negated"]


def test_an_edit_is_not_undone_to_a_local_that_is_gone():
    old, new = (f"def f({a}):\n    return len({a})\ndef g(text): pass\n" for a in ("text", "line"))
    assert [mutant.how for mutant in every_mutant("a.py", new, old)] == ["returned value changed"]


def test_a_new_name_stays_in_the_list_that_exports_it():
    old = "function a() {}\nconst api = { a };\nmodule.exports = api;"
    new = "function a() {}\nfunction b() {}\nconst api = { a, b: b };\nmodule.exports = api;"
    assert mutants("a.js", new, old) == []


JAVASCRIPT = """'use strict'
const UNITS = { k: 1000 }
const twice = (n) => n * 2
function parse (text, base = 10) {
  let sum = 0
  for (const part of text.split(' ')) {
    if (part === '') continue
    sum += parseInt(part, base)
  }
  if (sum < 0) throw new Error('negative')
  return twice(sum) * UNITS.k
}
module.exports = { parse }
"""


def test_javascript_mutants_load_and_a_thorough_test_catches_them():
    found = mutants("a.js", JAVASCRIPT)
    assert [mutant.line for mutant in found] == [2, 3, 4, 5, 6, 7, 7, 8, 10, 10, 11]
    program = """
    for (const text of JSON.parse(require('fs').readFileSync(0))) {
      const module = {}
      new Function('module', text)(module)
      const { parse } = module.exports
      const run = (input) => { try { return parse(input) } catch (error) { return error.message } }
      console.log(run('11  2') === 26000 && run('-9') === 'negative')
    }"""
    texts = json.dumps([JAVASCRIPT, *(mutant.text for mutant in found)])
    done = subprocess.run(["node", "-e", program], input=texts, capture_output=True, text=True)
    assert done.stdout.split() == ["true"] + ["false"] * len(found), done.stderr


def test_prettier_accepts_every_mutant_and_the_marks(tmp_path):
    def prettier(*arguments, **options):
        command = [TOOLS / ".bin/prettier", "--no-semi", "--single-quote", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    text = prettier("--parser=babel", input=JAVASCRIPT + "if (twice) parse('1')").stdout
    texts = [mutant.text for mutant in every_mutant("a.js", text)]
    assert len(texts) > 11
    for number, each in enumerate([languages.marked("a.js", text, range(99)).text, *texts]):
        (tmp_path / f"{number}.js").write_text(each)
    done = prettier("--check", ".")
    assert done.returncode == 0, done.stderr


GO = """package NAME

const limit = 3

var units = map[string]int{"k": 1000}

func parse(parts []string, fail error) (int, error) {
	sum := 0
	first := parts[0]
	for _, part := range parts {
		if n, ok := units[part]; ok && part != first {
			sum += n
			continue
		}
		return 0, fail
	}
	return sum, nil
}
func rest(parts []string) []string {
	if len(parts) > limit {
		panic("long")
	}
	return parts[1:]
}
func grow(n *int) {
	switch *n {
	case 0:
		fallthrough
	default:
		*n++
	}
}
"""
RUST = """pub mod NAME {
const LIMIT: u8 = 255;
pub fn parse(parts: &[&str]) -> Result<usize, String> {
    let mut sum = 0;
    for part in parts {
        if let Some(rest) = part.strip_prefix('-') {
            return Err(rest.to_string());
        }
        sum += part.len();
    }
    Ok(sum)
}
pub fn name(n: u8) -> String {
    match n {
        0 => "none".into(),
        n if n == LIMIT => "all".into(),
        _ => n.to_string(),
    }
}
#[cfg(test)]
mod tests { #[test] fn a() { super::name(1); } }
}
"""
JAVA = """class NAME {
  static final int LIMIT = 3;
  final Object first;
  NAME(Object[] parts) {
    first = parts[0];
  }
  int count(Object[] parts) {
    int sum = 0;
    for (Object part : parts)
      if (part instanceof String text) sum += text.length();
      else throw new IllegalStateException();
    if (sum > LIMIT) return LIMIT;
    return sum;
  }
}
"""


@pytest.mark.parametrize(
    ("path", "text", "lines", "build"),
    [
        (
            "a.go",
            GO,
            [3, 5, 8, 9, 10, 11, 12, 13, 15, 17, 20, 21, 23, 28, 30],
            "go build ./... && ! gofmt -d . | grep .",
        ),
        (
            "a.rs",
            RUST,
            [2, 4, 5, 6, 7, 9, 11, 15, 16, 17],
            "cat */a.rs | rustc -D warnings --crate-type lib --emit metadata -",
        ),
        ("A.java", JAVA, [2, 5, 8, 9, 10, 10, 11, 12, 12, 13], "javac -J-Xshare:auto */A.java"),
    ],
    ids=["go", "rust", "java"],
)
def test_mutants_in_a_compiled_language_build(path, text, lines, build, tmp_path):
    found = mutants(path, text)
    assert [mutant.line for mutant in found] == lines
    (tmp_path / "go.mod").write_text("module a\ngo 1.19\n")
    for number, mutant in enumerate(every_mutant(path, text)):
        (tmp_path / f"m{number}").mkdir()
        (tmp_path / f"m{number}" / path).write_text(mutant.text.replace("NAME", f"m{number}"))
    done = subprocess.run(build, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", PYTHON), ("a.tsx", JAVASCRIPT), ("a.go", GO), ("a.rs", RUST), ("A.java", JAVA)],
    ids=["python", "tsx", "go", "rust", "java"],
)
def test_a_damaged_file_raises_nothing(path, text):
    chance = random.Random(path)
    for _ in range(8):
        damaged = text
        for _ in range(4):
            at = chance.randrange(len(damaged))
            junk = chance.choice(["", "(", "}", '"', "\0", "\n", "\udc80", "/*"])
            damaged = damaged[:at] + junk + damaged[at + chance.randrange(9) :]
        assert all(mutant.text != damaged for mutant in every_mutant(path, damaged, text))
        marked = languages.marked(path, damaged, range(99), text)
        assert (marked.text != damaged) == bool(marked.statements)
        assert all(test.text in damaged for test in languages.test_definitions(path, damaged))
        assert languages.with_tests_of(path, code=damaged, tests=damaged) == damaged
        assert not languages.same_code(path, text, damaged)
