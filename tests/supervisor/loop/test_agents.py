"""What the fixer, the reviewer and the judge get, in whole runs."""

import json
import re
from pathlib import Path

import pytest

from tests.pictures import png
from tests.project import CALC, CHECK, FIXED, GOOD_CHANGE, NEW_TEST, Project, a_test, shell, writes
from tests.standins.anthropic import Anthropic, Findings, Tool
from tests.standins.jev import Jev

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
ADD = 'python -c "import calc; print(calc.add(4, 4))"'


def finish(summary="In the fixer's words.", outcome="fixed", **more):
    return Tool("finish", outcome=outcome, summary=summary, **more)


def on_old_code(command):
    return Tool("shell", command=command, on_old_code=True)


def report(result):
    return Path(result.record["folder"], "report.md").read_text()


@pytest.fixture(scope="module")
def fixers_run(tmp_path_factory):
    """One round on a red base, with each thing that the fixer's tools can do."""
    more = {"tests/test_red.py": a_test("double(1)", 3), ".github/workflows/ci.yml": ""}
    more[".gitignore"] = CALC[".gitignore"] + "migrations/\n"
    project = Project(tmp_path_factory.mktemp("fixer"), CALC | more)
    project.write({"shot.png": png()}, project.folder)
    project.issue.write_text(project.issue.read_text() + "![](shot.png)\n")
    first_folder = project.path.parts[2]  # On the way to the checkout, if that lies under /tmp.
    unpinned = FIXED.replace("    return a + b", "    print(a)\n    return a + b")
    steps = {
        "write to /tmp": shell(f"echo kept >/tmp/note; echo {TOKEN}"),
        "link": shell(f"mv /tmp/{first_folder} /tmp/moved && ln -s /usr /tmp/{first_folder}; :"),
        "read /tmp": shell("cat /tmp/note calc.py"),
        "timeout": Tool("shell", command="echo began; sleep 60", timeout=0.5),
        "long": shell("seq 100000"),
        "whole": shell("cat /run/agent-gate/output/* | sed -n '1p;50000p'"),
        "stash": shell("git stash"),
        "status": shell("git status --short"),
        "glob": Tool("Glob", pattern="**/*.txt"),
        "grep": Tool("Grep", pattern="installed"),
        "environment": shell("tool; python -c 'import sys; print(sys.prefix)'"),
        "ignored": Tool("Write", file_path=f"{project.path}/migrations/2.py", content="x = 1\n"),
        "leftover": shell(r"printf '\0' >.cov''erage"),  # As a tool would, without naming it.
        "test": writes(NEW_TEST),
        "red": shell(CHECK),
        "fix": writes({"calc.py": unpinned}),
        "quick": shell("agent-gate check --quick"),
        "old": on_old_code(f"{ADD}; ls tests; cat /tmp/note"),
        "tail": shell(f"cd {project.path} && {CHECK} 2>&1 | grep FAILED | tail -n 1"),
    }
    setup = "mkdir -p node_modules/x && echo installed >node_modules/x/a.txt"
    setup += "; mkdir node_modules/.bin; cp /bin/uname node_modules/.bin/tool"
    setup += "; python -m venv --without-pip .venv"
    script = [list(steps.values()), finish(unfinished=["Floats @here."])]
    api = Anthropic(script, judge={"addresses": "partly"})
    result = project.run((), "--setup", setup, api=api, jev=False)
    return result, dict(zip(steps, api.tool_results("fixer"), strict=True))


def test_the_fixer_is_told_of_the_repository_before_its_first_turn(fixers_run):
    result, said = fixers_run
    prompt = result.api.prompts("fixer")[0]
    assert "./: .github/(1) [never edit] tests/(2) .gitignore calc.py" in prompt
    assert "tests/: test_double.py test_red.py" in prompt
    assert "offline" in prompt
    assert "**" not in prompt
    heard = json.dumps(result.api.requests_of("fixer")[-1].body)
    assert len(re.findall(r"is red on the base, where these fail: `test_red\.", heard)) == 1
    assert len(re.findall(rf"The check `{CHECK}` takes \d+ s", heard)) == 1
    assert not any("node_modules" in said[step] for step in ("status", "glob", "grep"))


def test_images_reach_the_fixer_and_the_reviewer(fixers_run):
    for role in "fixer", "reviewer":
        content = fixers_run[0].api.requests_of(role)[0].body["messages"][0]["content"]
        (place,) = [n for n, block in enumerate(content) if block["type"] == "image"]
        assert "shot.png" in content[place - 1]["text"]


def test_the_shell_does_what_its_description_says(fixers_run):
    _, said = fixers_run
    assert said["read /tmp"].startswith("kept\ndef add")
    assert said["timeout"].startswith("began\n[Stopped after 0.5 seconds. `timeout` can be up to")
    assert re.match(r"(?s)1\n2\n.*\[cut.*\n100000\n\[The whole output is in /run/", said["long"])
    before, after = re.search(r"(\d+)\n\[cut.*\]\n(\d+)\n", said["long"]).groups()
    assert f"\n{int(before) - 1}\n{before}\n[cut" in said["long"]
    assert f"]\n{after}\n{int(after) + 1}\n" in said["long"]
    assert said["whole"].startswith("1\n50000\n")
    assert "on_old_code" in said["stash"]
    assert re.fullmatch(r"Linux\n/.*/repo/\.venv\n", said["environment"])
    assert said["old"].startswith("0\n")
    assert "test_add.py" in said["old"]
    assert "kept" in said["old"]


def test_a_check_names_its_failures_and_says_how_the_proof_stands(fixers_run):
    result, said = fixers_run
    assert re.search(r"\[Failing tests:\n.*test_add\.Test\.test\n.*-1 != 5", said["red"])
    assert "proof" not in said["red"]
    assert re.search(r"(?s)Only your changed tests.*fails on the old code", said["quick"])
    assert said["tail"].startswith("FAILED (failures=1)\n[failed")
    assert re.search(r"Proven\.\n`test_add\.Test\.test` fails on the old code: `.*-1", said["tail"])
    assert "No new test notices when `calc.py:2` is broken: `print(a)`" in said["tail"]
    logs = [path.read_text() for path in Path(result.record["folder"], "logs").iterdir()]
    assert not any(f"{CHECK} 2>&1" in log for log in logs)


def test_the_fixer_and_the_report_hear_what_is_not_committed(fixers_run):
    result, said = fixers_run
    assert result.record["history"][0]["files"] == [*GOOD_CHANGE]
    for heard in report(result), said["tail"]:
        assert re.search(r"(?s)Git ignores.*`migrations/2.py`.*A tool left.*`\.coverage`", heard)


def test_unfinished_work_escalates_from_the_top_of_the_report(fixers_run):
    result = fixers_run[0].expect("escalated", "the work is unfinished")
    assert result.record["rounds"] == 1
    assert report(result).split("\n\n")[2:4] == [
        "**Unfinished,** in the fixer's own words:",
        "- `Floats @here.`",
    ]
    assert report(result).startswith("## Escalated, with 1 red test left out")
    assert "**1 red test was left out.**" in report(result).partition("<details>")[0]


def test_the_judge_sees_the_base_and_the_proof_and_its_reason_is_shown(fixers_run):
    result = fixers_run[0]
    for prompt in result.api.prompts("judge")[1], result.api.prompts("reviewer")[0]:
        assert "is red on the base" in prompt
        assert "fails on the old code" in prompt
        assert "fixer's words" not in prompt
        assert "Floats" not in prompt
    assert "The stand-in's reason for addresses." in report(result)
    assert "reason for unrelated" not in report(result)


def test_the_user_sees_what_the_agents_do_without_secrets(fixers_run):
    result = fixers_run[0]
    assert "  $ seq 100000\n" in result.stderr
    assert "  searching for installed\n" in result.stderr
    folder = Path(result.record["folder"], "transcripts")
    transcripts = {path.stem: path.read_text() for path in folder.iterdir()}
    assert transcripts.keys() == {"fixer", "reviewer", "judge"}
    for part in "### Is told", "    # add subtracts", "### Calls shell\n\n    command: git stash":
        assert part in transcripts["fixer"]
    assert "    began\n" in transcripts["fixer"]
    assert "echo kept" in result.stderr
    assert TOKEN not in transcripts["fixer"] + result.stderr


def test_an_issue_that_is_already_fixed_needs_info_and_no_further_round(project):
    result = project.run([finish("add(2, 3) gives 5 here.", "already_fixed")])
    result.expect("needs-info", "already fixed")
    assert (result.record["branch"], len(result.api.requests)) == (None, 1)
    assert result.record["history"][0]["outcome"] == "already_fixed"
    assert report(result).count("add(2, 3) gives 5 here.") == 1
    assert "Close the issue if you agree" in report(result)
    assert "Add what is missing" not in report(result)


def test_the_reviewer_runs_the_code_and_only_a_command_that_shows_a_fault_fails_a_round(project):
    project.commit({"AGENTS.md": "Use tabs."})
    special = CALC["calc.py"].replace("a - b", "5 if a == 2 else a - b")
    shows = 'python -c "import calc; assert calc.add(4, 4) == 8, calc.add(4, 4) - 77"'
    look = shell("cat calc.py /tmp/mine ~/mine; ls -A . node_modules")
    reviewer = [
        [shell(ADD), on_old_code(ADD.replace("4, 4", "2, 3")), look],
        shell("echo spoilt | tee calc.py litter /tmp/mine ~/mine; rm -r node_modules; chmod 0 ."),
        Findings([{"command": shows}, {"command": f"{ADD.replace('4, 4', '2, 3')} | grep -e -"}]),
        look,
        Findings([{"title": "Still wrong", "command": shows}]),
    ]
    fixer = [
        [writes(NEW_TEST | {"calc.py": special}), shell("echo fixers >/tmp/mine"), finish()],
        [writes(GOOD_CHANGE), finish()],
    ]
    api, jev = Anthropic(fixer, reviewer), Jev({"finding_0": 0.9})
    result = project.run((), "--setup", "mkdir node_modules; >node_modules/dep", api=api, jev=jev)

    result.expect("escalated", "its command shows nothing")
    on_change, on_base, first_look, _, second_look = api.tool_results("reviewer")[:5]
    assert (on_change, on_base) == ("0\n", "-1\n")
    assert all("dep" in look and "a + b" not in first_look for look in (first_look, second_look))
    assert "a + b" in second_look
    assert not re.search("fixers|spoilt|litter", first_look + second_look)
    findings = result.record["history"][0]["evidence"]["review"]["findings"]
    assert [finding["is_regression"] for finding in findings] == [False, True]
    assert sum("passes on the old code" in json.dumps(r.body) for r in jev.requests) == 1
    assert "Use tabs." in api.prompts("reviewer")[0]
    for heard in (
        api.prompts("fixer")[1],
        json.dumps([r.body for r in jev.requests]),
        report(result),
    ):
        assert "AssertionError: -77" in heard
    assert [each["decision"]["verdict"] for each in result.record["history"]] == [
        "failed",
        "escalated",
    ]
    assert project.changed_on(result.record["branch"]) == ["calc.py", "tests/test_add.py"]


def test_a_findings_command_has_the_environment_of_the_reviewers_shell(project):
    project.commit({".gitignore": CALC[".gitignore"] + "node_modules\n"})
    project.propose(GOOD_CHANGE)
    project.write({"node_modules/.bin/adds": "#!/bin/sh\n! grep -q 'a + b' calc.py\n"})
    api = Anthropic((), [Findings([{"command": "adds"}])])
    flags = "--review", "--check", CHECK
    result = project.with_models("check", *flags, api=api, jev=Jev({"finding_0": 0.9}))
    [finding] = result.expect("failed").evidence["review"]["findings"]
    assert (finding["run"]["exit_code"], finding["old_run"]["exit_code"]) == (1, 0)


def test_a_reproduced_finding_stays_through_later_rounds_and_runs_until_it_is_fixed(project):
    special = CALC["calc.py"].replace("a - b", "5 if a == 2 else a - b")
    shows = 'python -c "import calc; assert calc.add(4, 4) == 8"'
    states = special, "def add(:\n", special + "# Unfixed.\n"
    fixer = [[writes(NEW_TEST | {"calc.py": state}), finish()] for state in states]
    api = Anthropic(fixer, [Findings([{"command": shows}]), Findings([])])
    first = project.run((), "--max-rounds", "3", api=api, jev=Jev({"finding_0": 0.9}))
    first.expect("failed", "stands: its command still fails")
    assert (first.record["rounds"], len(api.prompts("reviewer"))) == (3, 1)

    fixer = [[finish()], [writes(GOOD_CHANGE), finish()]]
    second = project.run(fixer, "--continue", first.record["branch"]).expect("passed")
    assert shows in second.api.prompts("fixer")[0]
    assert "its command still fails" in second.api.prompts("fixer")[1]
    assert [each["command"] for each in second.record["reproduced_findings"]] == [shows]
