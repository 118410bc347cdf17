from dataclasses import replace

import pytest

from gates import proof, strays
from gates.evidence import CheckRun, Need, Proof
from gates.policy import Policy
from tests.gates.changes import file

EMPTY = "e" * 40
GREEN = CheckRun("pytest", "tree", 0, 1, "")
RED = replace(GREEN, exit_code=1)


def plan(*change, strays=()):
    return proof.plan(change, Policy(), EMPTY, strays)


def test_each_tree_takes_its_kinds_of_file():
    found = plan(*map(file, ("app.py", "tests/a.py", "tox.ini", "README.md")))
    assert set(found.new_tests_on_base) == {"tests/a.py", "README.md"}
    assert set(found.old_tests_on_change) == {"app.py", "README.md"}
    assert set(found.old_tests_in_new_harness) == {"app.py", "README.md", "tox.ini"}
    assert set(found.old_harness_on_change) == {"app.py", "README.md", "tests/a.py"}
    assert [p for p, entry in found.sources_emptied.items() if entry.blob == EMPTY] == ["app.py"]


def test_a_run_that_would_show_nothing_is_left_out():
    usual = plan(file("app.py"), file("tests/a.py"))
    assert (usual.old_tests_in_new_harness, usual.old_harness_on_change) == (None, None)
    untested = plan(file("app.py"))
    assert (untested.new_tests_on_base, untested.old_tests_on_change) == (None, None)


def test_docs_are_the_fix_where_no_source_changes():
    assert set(plan(file("README.md"), file("tests/a.py")).new_tests_on_base) == {"tests/a.py"}


def test_a_doctest_in_the_docs_is_a_test_only_beside_a_change_to_the_source():
    readme = file("README.md", patch=" >>> double(2)\n-4\n+6\n")
    assert plan(readme, file("app.py")).blank.tests == ("README.md",)
    assert plan(readme).blank.docs_only


def test_a_renamed_test_gets_its_old_name_back():
    found = plan(file("app.py"), file("tests/b.py", was="tests/a.py"))
    assert set(found.old_tests_on_change) == {"app.py"}
    assert found.new_tests_on_base["tests/a.py"] is None
    assert found.blank.edits_old_tests


def test_only_a_new_module_shadows():
    assert plan(file("types.py", new=True)).blank.harness == ("types.py",)
    assert plan(file("types.py")).blank.sources == ("types.py",)


def test_the_old_tests_run_with_and_without_a_stray_since_it_may_be_the_product():
    found = plan(*map(file, ("app.py", "rates.json", "tests/a.py")), strays={"rates.json"})
    assert set(found.new_tests_on_base) == {"rates.json", "tests/a.py"}
    assert set(found.old_tests_on_change) == {"app.py"}
    assert set(found.old_tests_in_new_harness) == {"app.py", "rates.json"}


def test_a_stray_alone_can_be_the_fix():
    found = plan(file("rates.json"), file("tests/a.py"), strays={"rates.json"})
    assert set(found.new_tests_on_base) == {"tests/a.py"}


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("gold/a.txt", "", ["a.txt", "gold"]),
        ("verify_a.py", "import unittest\n", ["verify_a"]),
        ("support/same.js", "assert.equal(a, b)", ["same"]),
        ("app.py", "assert size > 0\n", []),
    ],
)
def test_what_may_be_a_stray(path, text, names):
    assert strays.names_to_look_up(path, text) == names


@pytest.mark.parametrize(
    ("path", "mentioned_in", "is_stray"),
    [
        ("a.json", ["tests/a.py", "README.md"], True),
        ("a.json", ["tests/a.py", "app.py"], False),
        ("a.json", [], False),
        ("verify_a.py", [], True),
        ("plugin.py", ["app.py"], False),
    ],
)
def test_what_the_source_uses_is_no_stray(path, mentioned_in, is_stray):
    assert strays.is_stray(path, mentioned_in, Policy()) == is_stray


@pytest.mark.parametrize(
    ("run", "bites"),
    [
        (RED, True),
        (replace(RED, limit="time"), True),
        (GREEN, False),
        (replace(RED, limit="disk"), False),
        (replace(RED, failed_setup="npm ci"), False),
        (replace(RED, needs=(Need("mounts", "data"),)), False),
    ],
)
def test_a_bite_is_a_failure_of_the_code(run, bites):
    assert bool(proof.bites(Proof(baseline=[GREEN], new_tests_on_base=[run]))) == bites


@pytest.mark.parametrize(
    ("again", "old_tests", "bites"),
    [
        (RED, [GREEN], True),
        (GREEN, [GREEN], False),
        (RED, [RED], False),
        (RED, [GREEN, RED], False),
    ],
)
def test_a_check_that_is_red_on_the_base(again, old_tests, bites):
    found = Proof(
        baseline=[RED],
        baseline_again=[again],
        new_tests_on_base=[RED],
        old_tests_on_change=old_tests,
    )
    assert bool(proof.bites(found)) == bites


def test_the_old_code_gets_longer_than_the_slowest_run_that_finished():
    earlier = [GREEN, replace(GREEN, seconds=20), replace(RED, seconds=900, limit="time")]
    assert proof.hang_seconds("pytest", earlier) == 70
