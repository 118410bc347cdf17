import hashlib
import itertools
import os
import signal

import pytest

from supervisor.github import action
from tests.standins.github import Done, rate_limit
from tests.standins.github_git import git
from tests.standins.server import Drop, HttpError, Nonsense, Stall
from tests.supervisor.github.hosted import ScriptedLoop

PUSH = "POST /git-receive-pack"


def recovered(hosted, step):
    """Follows the report's own instructions."""
    assert "`git fetch work.bundle HEAD:agent-work`" in step.summary
    assert step.outputs["artifact_name"] in step.summary
    hosted.check_out("recovery")
    git(hosted.workspace, "fetch", step.artifact / "work.bundle", "HEAD:agent-work")
    return git(hosted.workspace, "rev-parse", "agent-work")


def test_passing_faults_are_ridden_out_without_duplicates(hosted, github, act):
    github.fail("GET .*/permission", [HttpError(429), HttpError(502)])
    github.fail("GET /issues/7/comments", [Nonsense()])
    github.fail("POST /issues/7/comments", [Done(HttpError(502))])
    github.fail("POST /pulls", [Done(HttpError(504))])
    github.fail(PUSH, [Done(Drop())])
    loop = ScriptedLoop()
    step = act(hosted.labelled(), loop)
    assert (step.outputs["result"], hosted.tip()) == ("passed", loop.head), step.log
    assert (len(github.pulls), len(hosted.our_comments())) == (1, 1)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            rate_limit(3000),
            "rate limit stopped `GET /collaborators/writer/permission`: run again in",
        ),
        (HttpError(503), "(HTTP 503): check GitHub's status page"),
        (HttpError(401, "Bad credentials"), "renew the token"),
    ],
)
def test_without_an_answer_on_permission_nothing_runs(hosted, github, act, fault, words):
    github.fail(".*", itertools.repeat(fault))
    loop = ScriptedLoop()
    step = act(hosted.labelled(), loop)
    assert (step.exit_code, step.outputs["result"], loop.job) == (2, "error", None)
    assert words in step.commands[0]


def test_a_refused_pull_request_names_the_setting_and_the_branch(hosted, github, act):
    github.may_open_pulls = False
    loop = ScriptedLoop()
    assert act(hosted.labelled(), loop).exit_code == 2
    assert hosted.tip() == loop.head
    (comment,) = hosted.our_comments()
    assert "Settings → Actions → General" in comment
    assert "The work is on `agent/issue-7`" in comment
    assert "had ended as `passed`" in comment


@pytest.mark.parametrize(
    ("files", "faults", "advice"),
    [
        ({".github/workflows/x.yml": "x"}, [], "a token that may edit workflows"),
        (None, itertools.repeat(HttpError(403)), "write access to `contents`"),
    ],
)
def test_work_that_cannot_be_pushed_is_kept_as_a_bundle(hosted, github, act, files, faults, advice):
    github.fail(PUSH, faults)
    loop = ScriptedLoop(files=files)
    step = act(hosted.labelled(), loop)
    assert (step.exit_code, github.pulls) == (2, [])
    assert advice in hosted.our_comments()[0]
    assert recovered(hosted, step) == loop.head


def test_lfs_files_go_into_the_artifact(hosted, act):
    oid = hashlib.sha256(b"big").hexdigest()
    place = f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
    (hosted.workspace / ".git" / place).parent.mkdir(parents=True)
    (hosted.workspace / ".git" / place).write_bytes(b"big")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 3\n"
    loop = ScriptedLoop("escalated", {"big.bin": pointer})
    step = act(hosted.labelled(), loop)
    assert (step.artifact / place).read_bytes() == b"big"
    assert "`git lfs push origin`" in step.summary
    assert recovered(hosted, step) == loop.head


def test_a_job_cancelled_during_a_stalled_push_keeps_the_work(hosted, github, act, monkeypatch):
    def cancel():
        os.kill(os.getpid(), signal.SIGINT)
        return Stall()

    monkeypatch.setattr(action, "_SECONDS_TO_PUBLISH", 0)
    github.fail(PUSH, [cancel])
    loop = ScriptedLoop()
    step = act(hosted.labelled(), loop)
    assert step.exit_code == 2
    assert "cancelled (SIGINT) before it could publish" in hosted.our_comments()[0]
    assert recovered(hosted, step) == loop.head


def test_a_next_page_on_another_host_is_not_followed(hosted, github, act):
    link = {"link": f'<{github.url}/elsewhere>; rel="next"'}
    github.fail("GET /issues/7/comments", [HttpError(200, headers=link, body=[])])
    assert act(hosted.labelled()).exit_code == 2
    assert "GET /elsewhere" not in github.calls


def test_a_bug_of_ours_still_ends_in_a_report_and_an_inert_log(hosted, github, act):
    async def crash(*_):
        raise ValueError(f"\n::warning::{github.token}")

    step = act(hosted.labelled(), ScriptedLoop(meanwhile=crash))
    assert (step.exit_code, len(step.commands)) == (2, 1)
    assert "ValueError" in step.log
    assert github.token not in step.log
    assert "has a bug" in hosted.our_comments()[0]
