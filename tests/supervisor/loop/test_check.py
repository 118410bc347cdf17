"""`agent-gate check`: the proof's runs and the later gates, on a change that is already there."""

import itertools
import json
import os
import re
from pathlib import Path

import pytest

from tests.project import BUGGY, CALC, CHECK, FIXED, GOOD_CHANGE, NEW_TEST, Project, a_test
from tests.standins.anthropic import OUTAGE, Anthropic, Findings, Say
from tests.standins.jev import Jev


def judged(project, **models):
    return project.with_models("check", "--check", CHECK, **models)


def test_a_good_change_is_proven_without_a_key_and_nothing_changes(project):
    project.propose(GOOD_CHANGE)
    project.git("checkout", "-q", "main")
    project.commit({"later.py": "print('main has moved on')\n"})
    before = project.state()
    result = project.call("check", "--head", "change", "--check", CHECK)
    assert result.exit_code == 0
    assert result.stdout.startswith("## Passed, proven")
    assert "AssertionError: -1 != 5" in result.stdout
    assert "in 2 files" in result.stdout
    assert project.state() == before
    assert project.git("branch", "--list", "agent/*") == ""
    project.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("files", "verdict", "saying"),
    [
        ({}, "failed", "no change"),
        (NEW_TEST, "failed", "-1 != 5"),
        ({"calc.py": FIXED}, "escalated", "no test file changed"),
        ({"unused.py": "x = 1\n"}, "escalated", "do not see the change"),
        ({"README.md": "Hello.\n"}, "passed", ""),
        (GOOD_CHANGE | {".github/ci.yml": "x\n"}, "escalated", "protected path"),
        (
            {"tests/test_double.py": None, "tests/__init__.py": ""},
            "escalated",
            "test file is deleted",
        ),
    ],
)
def test_verdicts_without_a_judge(project, files, verdict, saying):
    project.propose(files)
    record = project.check().expect(verdict, saying).record
    assert record["proven"] == ("protected" in saying)


def test_a_bump_of_an_action_passes_once_it_is_declared(project):
    path = ".github/workflows/ci.yml"
    workflow = "jobs:\r\n  test:\r\n    steps:\r\n      - uses: actions/checkout@v3\r\n"
    project.commit({path: workflow})
    project.propose({path: workflow.replace("v3", "v4")})
    first = project.check(checks=["true"]).expect("escalated").record["reasons"][0]["text"]
    assert first.startswith(f"A protected path is edited: `{path}`. Only actions' version tags")
    report = project.call("check", "--check", "true", "--kind", "refactor").stdout
    assert report.startswith("## Passed, not proven")
    assert f"- `actions/checkout` from `v3` to `v4`, at `{path}:4`" in report
    assert "No check ran a workflow" in report


def test_a_hang_on_the_old_code_is_a_failure(project):
    project.commit({"calc.py": BUGGY.replace("return a - b", "__import__('time').sleep(900)")})
    project.propose(GOOD_CHANGE)
    (run,) = project.check().expect("passed").evidence["proof"]["new_tests_on_base"]
    assert run["limit"] == "time"


def test_fixing_a_red_base_proves(project):
    project.commit(NEW_TEST)
    project.propose({"calc.py": FIXED})
    result = project.check().expect("passed")
    assert result.record["proven"]
    assert "red on the base" in result.stderr


def test_a_changed_old_test_is_escalated_whatever_the_models_say(project):
    tripled = FIXED.replace("2 * a", "3 * a")
    project.propose(
        {**NEW_TEST, "calc.py": tripled, "tests/test_double.py": a_test("double(2)", 6)}
    )
    result = judged(project).expect("escalated", "new expectation to `test")
    assert not result.record["proven"]


def test_a_red_check_that_speaks_of_being_offline_gets_no_second_chance(project):
    project.propose(GOOD_CHANGE)
    # Only a first attempt has this variable, so a second one would pass.
    red_at_first = 'test -z "$PIP_NO_INDEX" || { echo "try it without --offline"; exit 1; }'
    red_at_first = f"test ! -e tests/test_add.py || {red_at_first}"
    project.check(checks=[CHECK, red_at_first]).expect("failed", "without --offline")


@pytest.fixture(scope="module")
def several_checks(tmp_path_factory):
    name = os.fsdecode(b"caf\xe9.py")
    # For a file that git would list, the checks would also be run together.
    files = {name: "x = 1\n", ".gitignore": "__pycache__/\nleft\n"}
    project = Project(tmp_path_factory.mktemp("checks"), CALC | files)
    project.propose(GOOD_CHANGE | {name: "x = 2\n"})
    alone = "test ! -e left -a ! -e /tmp/left && touch left /tmp/left"
    return project.check("--verbose", checks=[CHECK, alone, f"{alone} # again", "sleep 0.1"])


def test_checks_do_not_see_each_others_files(several_checks):
    several_checks.expect("passed")


def test_a_check_runs_once_on_the_change(several_checks):
    assert several_checks.stderr.count("Starting 'sleep 0.1' on the change.") == 1


def test_a_file_name_that_is_not_text(several_checks):
    assert "caf\\udce9.py" in several_checks.record["history"][0]["files"]


def test_a_check_may_install_for_itself(project):
    project.propose(GOOD_CHANGE)
    install = "mkdir -p node_modules && touch node_modules/x"
    project.check(checks=[f"{install}; test -e node_modules/x && {CHECK}"]).expect("passed")


@pytest.mark.parametrize(
    ("reviewer", "answers", "saying"),
    [
        ([Findings([{"severity": "blocker"}])], {"finding_0": 0.4}, "is uncertain"),
        (itertools.repeat(Say("Looks fine to me.")), {}, "review could not be had"),
    ],
)
def test_what_the_models_leave_open_is_escalated(project, reviewer, answers, saying):
    project.propose(GOOD_CHANGE)
    jev = Jev(answers | {"addresses": {"yes": 0.5, "no": 0.5}})
    result = judged(project, api=Anthropic(reviewer=reviewer), jev=jev)
    result.expect("escalated", saying).expect("escalated", "not sure")


def test_a_review_needs_no_issue_but_must_be_asked_for_and_have_a_key(project):
    project.propose(NEW_TEST | {"calc.py": BUGGY.replace("a - b", "5")})
    project.git("commit", "-q", "--amend", "-m", "Make add add\n\nIt subtracted.")
    project.issue = None
    assert judged(project).expect("passed").api.requests == []
    project.check("--review").expect("error", "no key for Claude")

    shows = 'python -c "import calc; assert calc.add(4, 0) == 4"'
    api = Anthropic(reviewer=[Findings([{"command": shows}])], judge={"finding_0": 0.9})
    result = project.with_models("check", "--check", CHECK, "--review", api=api, jev=False)
    assert result.expect("failed", "is confirmed").record["proven"]
    assert [request.role for request in api.requests] == ["reviewer", "judge"]
    assert re.search(
        r"<issue-.*\n.*commit messages:\n\nMake add add\n\nIt sub", api.prompts("reviewer")[0]
    )
    assert result.record["cost_usd"] == pytest.approx(api.bill_usd)


def test_a_review_that_is_asked_for_is_had_when_the_checks_are_red_on_the_base_too(project):
    project.commit({"tests/test_server.py": "import a_package_that_is_not_installed\n"})
    project.propose(NEW_TEST | {"calc.py": BUGGY.replace("a - b", "5")})
    project.issue = None
    shows = 'python -c "import calc; assert calc.add(4, 0) == 4"'
    api = Anthropic(reviewer=[Findings([{"command": shows}])], judge={"finding_0": 0.9})
    project.check().expect("escalated")
    result = project.with_models("check", "--check", CHECK, "--review", api=api, jev=False)
    result.expect("failed", "is confirmed")


def test_an_unaffordable_review_is_escalated(project):
    project.propose(GOOD_CHANGE)
    result = project.with_models("check", "--check", CHECK, "--max-cost-usd", 0.001)
    assert result.expect("escalated", "max_cost_usd").api.bill_usd == 0


def test_a_judge_that_goes_down_is_escalated(project):
    project.propose(GOOD_CHANGE)
    jev = Jev(faults=itertools.chain([None], itertools.repeat(OUTAGE)))
    judged(project, jev=jev).expect("escalated", "judge gave no answer")


def test_a_diff_too_long_for_the_judge_is_never_cut_and_is_reviewed_in_parts(project):
    project.commit({"shop.py": "import calc\n\nTOTAL = calc.add(1, 2)\n"})
    project.propose(GOOD_CHANGE | {"table.md": f"{'x' * 999}\n" * 100})
    minor = {"severity": "minor", "command": 'python -c "import calc; exit(calc.add(4, 4))"'}
    old = {"title": "Old", "command": "python -c 'import calc; calc.double(None)' 2>&1 | grep -q x"}
    reviewer = itertools.chain([Findings([minor, old]), Findings()], itertools.repeat(Say("Hm.")))
    jev = Jev({"finding_0": 0.4, "finding_1": 0.9, "stops_1": 0.1})
    result = judged(project, api=Anthropic(reviewer=reviewer), jev=jev)
    for words in "too long", "regression at", "read all of `table.md`.":
        result.expect("escalated", words)
    assert "Old" not in result.why
    assert (
        "The old code fails in the same way"
        in Path(result.record["folder"], "report.md").read_text()
    )
    assert ["findings" in request.body["state"] for request in jev.requests] == [False, True]
    first, second = result.api.prompts("reviewer")[:2]
    assert "calc.py:1\ndef add(a, b):\n    return a + b\n</functions" in first
    assert re.search(r"<uses-\w+>\nshop.py:3: TOTAL = calc.add.*\ntests/test_add.py", first)
    assert re.search(r"(?s)xxx.*one part of the change.*calc.py", second)
    assert "not to be reported again: `Old`" in second


def test_an_old_branch_meets_todays_rules(project):
    project.propose(GOOD_CHANGE)
    project.git("checkout", "-q", "main")
    rule = {"id": "R", "name": "No sums", "severity": "hard", "grep": r"a \+ b", "fix": "Don't."}
    project.commit({"rules.json": json.dumps({"rules": [rule]})})
    project.check("--head", "change", "--review-shortlist", "rules.json").expect(
        "failed", "No sums"
    )


def test_build_output_that_mounts_grants_is_not_taken_for_setups(project):
    project.commit({".gitignore": "dist/\n"})
    project.propose({"README.md": "Hello.\n"})
    project.write({"dist/data": "mine\n"})
    flags = ["--mounts", "dist", "--setup", "true"]
    project.check(*flags, checks=["grep -q mine dist/data"]).expect("passed")
