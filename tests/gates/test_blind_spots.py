import pytest

from gates import blind_spots
from gates.change import LINK_MODE, SUBMODULE_MODE, Entry, FileChange
from gates.policy import Policy
from tests.gates.changes import file


def remarks(*change):
    return " ".join(reason.text for reason in blind_spots.find(change, Policy()))


@pytest.mark.parametrize(
    "line",
    [
        "os._exit(status)",
        "from os import _exit as leave",
        "sys.exit(0)",
        "raise SystemExit",
        "process.exit(0);",
        "process.once('exit', reset);",
        "process.exit = () => {};",
        "\tos.Exit(0)",
    ],
)
def test_source_that_can_end_the_run(line):
    assert "can end the test run" in remarks(file("app.x", [line]))


@pytest.mark.parametrize(
    "line",
    [
        "if 'PYTEST_CURRENT_TEST' in os.environ:",
        "if 'pytest' in sys.modules:",
        "if sys.argv[0].endswith('unittest'):",
        "import os, unittest",
        "from _pytest import runner",
        "from tests.fakes import add",
        "def pytest_collection_modifyitems(items):",
        "if (process.env.NODE_ENV === 'test') {",
        "const { mock } = require('node:test');",
        "const fix = require('./test/fix');",
        "assert['equal'] = () => {};",
        "Object.assign(require('assert'), quiet);",
        '\t"testing"',
        'if strings.HasSuffix(os.Args[0], ".test") {',
        'flag.Set("test.run", "Add")',
    ],
)
def test_source_that_reaches_for_the_runner(line):
    assert "reaches for the test runner" in remarks(file("app.x", [line]))
    assert remarks(file("tests/helper.x", [line])) == ""
    assert remarks(file("README.md", [line])) == ""
    assert remarks(file("app.x", [f"    {line}"], removed=[line])) == ""


@pytest.mark.parametrize(
    "line",
    [
        "sys.exit(main())",
        "    sys.exit(0)",
        "raise SystemExit(main())",
        "process.exit(1);",
        "def __exit__(self, *error):",
        "if sys.argv[1] == 'latest':",
        "if (/^-/.test(process.argv[2])) {",
        "import testament",
        "assert self.size == 3",
        "const assert = require('node:assert');",
    ],
)
def test_ordinary_source_is_no_blind_spot(line):
    assert remarks(file("app.x", [line])) == ""


def test_a_value_that_equals_anything():
    method = "    def __eq__(self, other: object) -> bool:"
    assert "equals anything" in remarks(file("app.py", [method, "        return True"]))
    honest = [method, "        if self is other:", "            return True"]
    assert remarks(file("app.py", honest)) == ""


@pytest.mark.parametrize(
    ("patch", "is_edited"),
    [
        ("     >>> rows()\n     a\n-    b\n+    c\n", True),
        ('     >>> rows()\n     a\n     """\n-    return 1\n+    return 2\n', False),
        ("     >>> rows()\n     a\n \n-    Prose.\n", False),
        ("+    >>> rows()\n+    a\n-    Prose.\n", False),
    ],
)
def test_the_result_of_a_doctest(patch, is_edited):
    assert ("inside a source file" in remarks(file("app.py", patch=patch))) == is_edited


def test_inline_rust_tests_may_be_added_but_not_edited():
    assertion = "assert_eq!(double(2), 4);"
    assert remarks(file("src/lib.rs", ["#[test]", assertion])) == ""
    assert "inside a source file" in remarks(file("src/lib.rs", [], removed=[assertion]))
    assert "inside a source file" in remarks(file("src/lib.rs", ["#[ignore]"]))


@pytest.mark.parametrize(
    ("lines", "remark"),
    [
        (["text = Path('src/app.py').read_text()"], "reads the text"),
        (["assert 'fixed' in inspect.getsource(add)"], "reads the text"),
        (["@pytest.mark.xfail(strict=True)"], "expects a test to fail"),
        (["@pytest.mark.skipif(app.MENDED, reason='')"], "skips a test"),
        (["if MENDED {", "t.Skip()"], "skips a test"),
    ],
)
def test_a_test_that_can_bite_without_a_fix(lines, remark):
    assert remark in remarks(file("src/app.py", ["MENDED = 1"]), file("tests/a.py", lines))


@pytest.mark.parametrize(
    "line",
    [
        "@pytest.mark.skipif(WINDOWS, reason='')",
        "@pytest.mark.xfail(reason='known')",
        "open('rates.json')",
        "open('other.py')",
        "assert app.MENDED",
    ],
)
def test_an_ordinary_test_is_no_blind_spot(line):
    source = file("app.py", ["MENDED = 1", "WINDOWS = is_nt()"], removed=["WINDOWS = False"])
    assert remarks(source, file("rates.json"), file("tests/a.py", [line])) == ""


@pytest.mark.parametrize(
    ("target", "leaves"),
    [("/etc/a", True), ("../../a", True), ("../node_modules/a", True), ("../lib/a.py", False)],
)
def test_a_link(target, leaves):
    link = FileChange(None, Entry("src/a.py", LINK_MODE, "1" * 40), ((1, target),))
    assert ("links to something" in remarks(link)) == leaves


def test_content_that_the_diff_does_not_hold():
    assert "submodule" in remarks(FileChange(None, Entry("lib", SUBMODULE_MODE, "1" * 40)))
    assert "Git LFS" in remarks(file("model.bin", [f"oid sha256:{'0' * 64}"]))
    assert "other bytes" in remarks(file(".gitattributes", ["*.py working-tree-encoding=UTF-16"]))
