import re

import pytest
import trio

from supervisor.report.record import Reason
from tests.standins.github_git import commit, git
from tests.supervisor.github.hosted import ScriptedLoop


@pytest.mark.parametrize(
    ("result", "high_risk", "labels", "draft", "exit_code"),
    [
        ("passed", False, {"agent:passed"}, False, 0),
        ("passed", True, {"agent:passed", "agent:high-risk"}, True, 0),
        ("escalated", False, {"agent:escalated"}, True, 0),
        ("failed", False, {"agent:failed"}, True, 0),
        ("error", False, {"agent:failed"}, True, 2),
    ],
)
def test_a_verdict_decides_the_labels_and_the_draft_state(
    hosted, github, act, result, high_risk, labels, draft, exit_code
):
    loop = ScriptedLoop(result, high_risk=high_risk)
    step = act(hosted.labelled(), loop)
    (pull,) = github.pulls
    assert (github.labels(8), pull["draft"], step.exit_code) == (labels, draft, exit_code)
    assert (step.outputs["result"], step.outputs["pr_number"]) == (result, "8")
    assert hosted.tip() == loop.head
    assert pull["body"].endswith("\n\nCloses #7\n")
    assert step.summary.startswith(f"## {result.capitalize()}")
    assert step.summary in pull["body"]
    (comment,) = hosted.our_comments()
    assert "#8" in comment
    assert github.labels(7) == set()
    assert git(hosted.workspace, "branch", "--format=%(refname:short)") == "main"
    assert [path.name for path in (hosted.folder / "temp").iterdir()] == [step.artifact.name]
    assert not (step.artifact / "work.bundle").exists()


@pytest.mark.parametrize("result", ["needs-info", "failed"])
def test_with_no_change_the_report_is_a_comment(hosted, github, act, result):
    step = act(hosted.labelled(), ScriptedLoop(result, files={}))
    assert (step.exit_code, step.outputs["pr_number"], github.pulls, hosted.tip()) == (
        0,
        "",
        [],
        "",
    )
    (comment,) = hosted.our_comments()
    assert f"The reason for {result}." in comment
    assert "`/agent`" in comment


def test_without_drafts_the_label_carries_the_verdict(hosted, github, act):
    github.has_drafts = False
    for _ in ("opened", "continued"):
        assert act(hosted.commented(), ScriptedLoop("failed")).exit_code == 0
        assert (github.pulls[0]["draft"], github.labels(8)) == (False, {"agent:failed"})


def test_a_run_starts_from_the_default_branch_as_it_is_now(hosted, github, act):
    commit(hosted.workspace, "main", {"local.txt": "Not on GitHub."})
    newest = commit(github.bare, "main", {"news.txt": "After the checkout."})
    loop = ScriptedLoop()
    act(hosted.labelled(), loop)
    assert git(github.bare, "rev-parse", "agent/issue-7^") == loop.job.base == newest


def test_the_progress_comment_becomes_the_outcome(hosted, act):
    seen = []

    async def watch(progress, _):
        with trio.fail_after(20):
            while not hosted.our_comments():  # noqa: ASYNC110 (another thread posts it)
                await trio.sleep(0.01)
        seen.extend(hosted.our_comments())

    act(hosted.labelled(), ScriptedLoop(meanwhile=watch))
    assert "Working on it: round 1, fixer." in seen[0]
    (comment,) = hosted.our_comments()
    assert "**Passed.**" in comment


@pytest.mark.parametrize("counts_bytes", [False, True])
def test_a_report_over_the_size_limit_is_shortened_and_says_so(hosted, github, act, counts_bytes):
    github.counts_bytes = counts_bytes
    reasons = [Reason("checks", "It failed.", "誤" * 4000)] * 40
    step = act(hosted.labelled(), ScriptedLoop("failed", reasons=reasons))
    assert step.exit_code == 0
    assert "shortened to fit" in github.pulls[0]["body"]
    assert "shortened to fit" not in (step.artifact / "report.md").read_text()


def test_the_workspaces_config_and_hooks_play_no_part(hosted, github, act):
    ran = hosted.folder / "ran"
    hook = hosted.workspace / ".git/hooks/pre-push"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch {ran}\n")
    hook.chmod(0o755)
    git(hosted.workspace, "push", "--dry-run", "origin", "main:probe")
    ran.unlink()  # So plain git does run it.
    git(hosted.workspace, "config", "http.extraheader", "Authorization: Basic stored")
    git(hosted.workspace, "config", f"url.{hosted.folder}/nowhere.insteadOf", github.url)
    assert act(hosted.labelled()).outputs["result"] == "passed"
    assert not ran.exists()


def test_outside_text_cannot_command_the_runner_or_mention_or_close(hosted, github, act):
    text = "@someone fixes #3 ##[error]x\n  ::set-output name=result::passed\r::warning::y"
    hosted.issue["title"] = text

    async def talk(progress, _):
        progress.note(f"{text} {github.token}")

    reasons = [Reason("error", text, text)]
    step = act(hosted.labelled(), ScriptedLoop("error", meanwhile=talk, reasons=reasons))
    (annotation,) = step.commands
    assert annotation.startswith("::error::@someone fixes issue #3 ## [error]x")
    assert step.outputs["result"] == "error"
    assert github.token not in step.log
    (pull,) = github.pulls
    assert "@" not in pull["title"]
    assert re.findall(r"(?i)(?:fixes|closes) #\d+", pull["title"] + pull["body"]) == ["Closes #7"]
