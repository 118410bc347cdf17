"""Each feature of the proof once, with real jails. tests/gates/proof has its rules."""

import socket

import pytest

from tests.project import BUGGY, CHECK, FIXED, GOOD_CHANGE, NEW_TEST, a_test, shell, writes
from tests.standins.anthropic import Say

TRIPLED = FIXED.replace("2 * a", "3 * a")
MORE = {"tests/test_more.py": a_test("double(0)", 0)}


def a_case(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    head = "import os, unittest\nimport calc\n\nclass Test(unittest.TestCase):\n"
    return f"{head}    def test(self):\n{body}"


def whole_runs(result):
    return [run["tree"] for run in result.record["history"][-1]["proof"]["runs"] if run["is_whole"]]


def test_a_proof_runs_the_suite_once_names_what_no_test_reaches_and_can_be_assessed_again(project):
    unused = "".join(f"\n\ndef unused_{n}(a):\n    return a + {n}\n" for n in range(3))
    project.propose(GOOD_CHANGE | {"calc.py": FIXED + unused})
    result = project.check().expect("passed")
    assert whole_runs(result) == ["change"]
    assert all(run["cpu_seconds"] > 0 for run in result.record["history"][-1]["proof"]["runs"])
    report = project.call("show").stdout
    assert "The changed tests reach 1 of 4 added statements." in report
    assert "No changed test reaches: `calc.py:10-18`." in report
    assert "Proven.\n`test_add.Test.test` fails" in project.call("show", "--reassess").stdout


def test_a_new_test_that_patches_the_code_cannot_cover_for_an_old_one(project):
    patching = a_case("calc.double = lambda a: 4", "self.assertEqual(calc.add(2, 3), 5)")
    project.propose({"calc.py": TRIPLED, "tests/test_add.py": patching})
    project.check().expect("escalated", "breaks `test_double.Test.test`")


@pytest.mark.parametrize(
    "reading",
    [
        "os.environ['SHOP_KEY']",
        "self.assertEqual(os.environ.get('SHOP_KEY'), 'k')",
        "'SHOP_KEY' in os.environ or self.skipTest('no key')",
    ],
)
def test_a_test_that_lacks_a_variable_in_the_jail_vouches_for_nothing(project, reading):
    needy = a_case(reading, "self.assertEqual(calc.double(2), 4)")
    project.commit({"tests/test_double.py": needy, **MORE})
    project.propose(GOOD_CHANGE | {"calc.py": TRIPLED})
    project.check(env={"SHOP_KEY": "k"}).expect("escalated", " jail lacks your `SHOP_KEY`")


def test_a_skip_is_not_blamed_on_a_variable_that_the_test_sets_for_itself(project):
    own = a_case(
        "os.environ['EDITOR'] = 'ed'",
        "self.assertEqual(os.environ['EDITOR'], 'ed')",
        "os.name == 'nt' or self.skipTest('Windows only')",
    )
    project.commit({"tests/test_editor.py": own})
    project.propose(GOOD_CHANGE)
    project.check(env={"EDITOR": "vim"}).expect("passed")


def test_a_test_vouches_for_nothing_if_it_skips_for_want_of_a_program_a_server_or_a_file(project):
    project.write({"bin/shop-tool": "#!/bin/sh\n", "shop-data": ""}, project.home)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        needy = a_case(
            "__import__('shutil').which('shop-tool') or self.skipTest('no tool')",
            f"__import__('socket').create_connection(('localhost', {port}))",
            "open(os.path.expanduser('~/shop-data'))",
        )
        project.commit({"tests/test_tool.py": needy})
        project.propose(GOOD_CHANGE)
        path = {"PATH": f"{project.home}/bin:{project.env['PATH']}"}
        lacking = f"a jail lacks your `{port}`, `shop-data`, `shop-tool`"
        project.check(env=path).expect("escalated", lacking)
    assert (
        "**Skipped by the suite:** 1 test (`test_tool.Test.test`)." in project.call("show").stdout
    )


def test_a_red_test_is_left_out_only_while_its_subtests_fail_alike(project):
    table = a_case(
        "for a, twice in ((1, 9), (2, 4), (3, 6)):",
        "    with self.subTest(a=a):",
        "        self.assertTrue(calc.double(a) == twice)",
    )
    project.commit({"tests/test_double.py": table, **MORE})
    project.propose(GOOD_CHANGE)
    report = project.call("check", "--check", CHECK).stdout
    assert report.startswith("## Passed, proven")
    assert report.split("\n\n")[2].startswith("**1 red test was left out.**")
    line = 'known_failures = ["test_double.Test.test"]'
    assert line in report
    project.commit({"calc.py": FIXED.replace("2 * a", "4 * a")})
    project.check().expect("escalated", "fails in another way now")
    project.git("checkout", "-q", "main")
    project.commit({".agent-gate.toml": line})
    project.git("checkout", "-q", "change")
    assert whole_runs(project.check().expect("passed")) == ["change", "change"]


@pytest.mark.parametrize("check", [CHECK, "python -m pytest -q"])
def test_a_subtest_that_the_change_makes_skip_itself_is_held(project, check):
    table = a_case(
        "for name in ('double', 'add', 'absent'):",
        "    with self.subTest(name):",
        "        hasattr(calc, name) or self.skipTest('not there')",
    )
    project.commit({"tests/test_double.py": table})
    project.propose(GOOD_CHANGE | {"calc.py": FIXED.replace("double", "twice")})
    result = project.check(checks=[check]).expect("escalated", "/[double]`")
    assert "absent" not in result.why


def test_a_check_that_our_hooks_break_gets_the_weaker_proof(project):
    project.propose(GOOD_CHANGE)
    allergic = f"! printenv PYTHONPATH && {CHECK}"
    report = project.call("check", "--check", allergic).stdout
    assert report.startswith("## Passed, proven")
    assert report.split("\n\n")[2].startswith("**Our hooks broke")
    assert "weaker kind of proof" in report


def test_a_scripts_name_does_not_overrule_its_named_results(project):
    project.commit({"format_roundtrip.sh": f"#!/bin/sh\n{CHECK}\n"})
    project.propose(GOOD_CHANGE)
    assert project.check(checks=["./format_roundtrip.sh"]).expect("passed").record["proven"]


def test_the_report_says_how_the_checkout_differs_from_a_fresh_clone(project):
    commit = project.commit({".gitignore": "__pycache__/\nvendor/\n", ".gitmodules": ""})
    (project.path / "cases").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},cases")
    project.commit({})
    here = {"tests/test_here.py": f"open('{project.path}/calc.py')\n", "vendor/a.py": ""}
    project.propose(here | dict.fromkeys(["NEWS.md", "tests/root.txt"], f"in {project.path}\n"))
    named = "own path into `tests/root.txt`, `tests/test_here.py`, so"
    result = project.check(checks=["true"]).expect("escalated", named)
    notes = " ".join(result.record["notes"])
    assert "your checkout's `vendor`, which a fresh clone lacks" in notes
    assert "the submodule `cases` empty" in notes


def test_a_package_that_the_change_drops_and_the_checkout_still_has(project):
    project.commit(
        {".gitignore": "node_modules/\n", "package.json": '{"dependencies": {"a": "1"}}'}
    )
    project.propose({"package.json": '{"dependencies": {}}', "node_modules/a/index.js": ""})
    project.check(checks=["true"]).expect("escalated", "no longer declares `a`")


def test_new_attributes_apply_to_files_that_the_change_leaves_alone(project):
    project.commit({"bin/greet": "#!/bin/sh\necho hello\n"})
    project.propose({".gitattributes": "bin/* text eol=crlf\n"})
    project.check(checks=["bin/greet"]).expect("failed", "The check `bin/greet` failed")


def test_a_red_check_that_names_a_path_beyond_a_link_fails(project):
    project.commit({".gitignore": "local/\n", "data/a.txt": ""})
    project.write({"data/a.txt": None, "local/a.txt": ""})
    (project.path / "data").rmdir()
    (project.path / "data").symlink_to("local")
    project.propose({})
    project.check(checks=["cat data/a.txt"]).expect("failed", "No such file")


def test_a_quick_check_says_that_the_old_tests_were_not_run(project):
    project.propose(GOOD_CHANGE | {"calc.py": TRIPLED})
    result = project.check("--quick").expect("passed")
    assert (result.record["quick"], result.record["proven"], whole_runs(result)) == (
        True,
        False,
        [],
    )
    assert "The old tests were not run" in project.call("show").stdout
    project.commit({"calc.py": BUGGY + "\n"})
    project.check("--quick").expect("failed", "-1 != 5")


def test_the_fixer_can_have_a_quick_proof_and_a_red_check_run_again(project):
    # It fails in one run after another only if the first run's result is given back.
    stamped = a_case("self.assertEqual(calc.double(2), 4, os.urandom(8).hex())")
    project.commit({"tests/test_double.py": stamped})
    steps = [writes({"calc.py": TRIPLED, **NEW_TEST}), shell("agent-gate check --quick")]
    result = project.run([*steps, *[shell(CHECK)] * 3, Say("Done.")], "--max-rounds", "1")
    quick, first, second, third = result.expect("failed").api.tool_results("fixer")[1:5]
    assert "Only your changed tests were run.\nProven." in quick
    assert first != second
    assert "was not run again" in third
    assert "was not run again" not in second


def test_settings_need_a_test_only_if_a_check_reads_them(project):
    project.commit({".hooks.yaml": "rev: 1\n", "site.css": "p { color: red }\n"})
    project.propose({".hooks.yaml": "rev: 2\n", "site.css": "p { color: blue }\n"})
    assert not project.check().expect("passed").record["proven"]
    project.check(checks=[CHECK, "cat .hoo*"]).expect("escalated", "Nothing shows")


def test_a_change_that_removes_what_setup_reads_is_escalated(project):
    project.commit({"requirements.txt": "\n"})
    project.propose(GOOD_CHANGE | {"requirements.txt": None})
    result = project.check("--setup", "cat requirements.txt")
    result.expect("escalated", "the change removes `requirements.txt`")
