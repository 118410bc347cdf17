"""What a trigger asks for: which issue, from which commit, onto which branch."""

import hashlib
import itertools
import re
from dataclasses import dataclass

import trio

from supervisor.errors import RunError
from supervisor.github.api import GitHub
from supervisor.github.comment import MARK
from supervisor.github.guidance import can_write, gather_guidance
from supervisor.github.page_text import read_page_in_thread, without_invisibles
from supervisor.github.preflight import require_pushable
from supervisor.github.remote import Remote
from supervisor.github.shapes import Pull, Thread
from supervisor.github.trigger import Skipped, Trigger
from supervisor.issue import Issue
from supervisor.report.text import span

_AGENT_BRANCH = re.compile(r"agent/issue-([1-9][0-9]*)(-[1-9][0-9]*)?")


@dataclass(frozen=True)
class Plan:
    """Everything about a run that is settled before the loop starts."""

    repository: str
    number: int  # The issue's.
    issue: Issue
    default_branch: str
    base: str  # The default branch's tip.
    start: str
    branch: str
    pull: Pull | None  # The one that this run continues.


def issue_mark(issue: Issue) -> str:
    """Opens a pull request's body, so that a follow-up can tell if the issue has been edited."""
    digest = hashlib.sha256(f"{issue.title}\n{issue.body}".encode()).hexdigest()
    return f"{MARK} issue {digest} -->"


async def open_pull(github: GitHub, repository: str, branch: str) -> Pull | None:
    found = await github.pages(f"/pulls?state=open&head={repository.partition('/')[0]}:{branch}")
    for pull in map(Pull.of, found):
        if pull.head.ref == branch and _is_from(repository, pull) and await _is_ours(github, pull):
            return pull
    return None


async def make_plan(github: GitHub, remote: Remote, repository: str, trigger: Trigger) -> Plan:
    thread = trigger.thread or Thread.of(await github.call("GET", f"/issues/{trigger.number}"))
    if thread.state != "open":
        raise Skipped("This is closed: reopen it, then ask again.")
    base = ""

    async def fetch_base() -> None:
        nonlocal base
        base = await remote.fetch_branch(trigger.default_branch)
        await remote.complete_checkout(trigger.default_branch, base)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(fetch_base)
        pull: Pull | None
        if thread.pull_request is None:
            branch, pull = await _branch_for(github, remote, repository, thread.number)
        else:
            pull = Pull.of(await github.call("GET", f"/pulls/{thread.number}"))
            branch, thread = pull.head.ref, await _issue_behind(github, repository, pull)
        guidance = await gather_guidance(
            github, trigger, thread.number, pull.number if pull else None
        )
    if pull and pull.base.ref != trigger.default_branch:
        raise Skipped(
            f"Pull request {pull.number} is to be merged into {span(pull.base.ref)}, and the agent "
            "works against the default branch only: change its base back, or close it."
        )
    start = await remote.fetch_branch(branch) if pull else base
    await require_pushable(github, remote, branch, start, is_new=pull is None)
    issue = await _issue(thread, guidance)
    return Plan(repository, thread.number, issue, trigger.default_branch, base, start, branch, pull)


async def _branch_for(
    github: GitHub, remote: Remote, repository: str, number: int
) -> tuple[str, Pull | None]:
    first = f"agent/issue-{number}"
    taken = await remote.branches("agent")
    if "agent" in taken:
        raise RunError(
            "The repository's branch `agent` leaves git no room for a branch under `agent/`: "
            "rename or delete it, then run again."
        )
    for branch in taken:
        if _issue_number(branch) == number and (
            pull := await open_pull(github, repository, branch)
        ):
            return branch, pull
    names = itertools.chain([first], (f"{first}-{count}" for count in itertools.count(2)))
    # Git has no room for a branch `a` beside a branch `a/b`.
    folders = {"/".join(branch.split("/")[:2]) for branch in taken}
    return next(name for name in names if name not in folders), None


async def _issue_behind(github: GitHub, repository: str, pull: Pull) -> Thread:
    if not _is_from(repository, pull):
        raise Skipped(
            "This pull request comes from a fork, where the agent cannot push: "
            "comment `/agent` on an issue instead."
        )
    number = _issue_number(pull.head.ref)
    if number is None or not await _is_ours(github, pull):
        raise Skipped(
            "The agent continues only its own pull requests, on branches named `agent/issue-N`: "
            "comment `/agent` on an issue instead."
        )
    thread = Thread.of(await github.call("GET", f"/issues/{number}"))
    # This event doesn't carry the issue, and its author may have rewritten it unseen.
    if not (pull.body or "").startswith(issue_mark(await _issue(thread))):
        raise Skipped(
            f"Issue {number} is not as it was when this report was written: read it again, "
            "then comment `/agent` on the issue to continue this pull request."
        )
    return thread


async def _issue(thread: Thread, guidance: str = "") -> Issue:
    title = without_invisibles(" ".join(thread.title.split())) or f"Issue {thread.number}"
    return Issue(title, (await read_page_in_thread(thread.body or "")).text, guidance)


def _issue_number(branch: str) -> int | None:
    named = _AGENT_BRANCH.fullmatch(branch)
    return int(named[1]) if named else None


async def _is_ours(github: GitHub, pull: Pull) -> bool:
    """Any reader can open a pull request from our branch, and could then rewrite its report."""
    return pull.user is not None and (pull.user.type == "Bot" or await can_write(github, pull.user))


def _is_from(repository: str, pull: Pull) -> bool:
    return pull.head.repo is not None and pull.head.repo.full_name.lower() == repository.lower()
