"""A review's words on its pull request: one comment for the whole, and one beside each finding."""

import functools
import re
from collections.abc import Callable

from supervisor.errors import RunError
from supervisor.github.api import GitHub, GitHubError, with_retries
from supervisor.github.comment import MARK, send_fitted
from supervisor.github.review_history import HISTORY_MARK, PostedFinding, ReviewHistory
from supervisor.github.shapes import Comment
from supervisor.report.record import Finding
from supervisor.report.text import fenced, sentence, span

_FINDING_MARK = f"{MARK} finding "
_OUTPUT_CHARACTERS = 1500
_COMMAND_CHARACTERS = 8000


class ReviewComments:
    """Anyone can write our marks into a comment, so only those of our own token are read."""

    def __init__(self, github: GitHub, number: int) -> None:
        self._github, self._number = github, number
        self._thread = f"/issues/{number}/comments"
        self._login: str | None = None

    async def read_history(self) -> ReviewHistory | None:
        if (comment := await self._summary()) is None:
            return None
        try:
            return ReviewHistory.read(comment.body or "")
        except ValueError:
            raise RunError(
                f"The hidden first line of the review's comment on pull request {self._number} "
                "can't be read: restore it from the edit history, or delete the comment to drop "
                "its findings."
            ) from None

    async def write_summary(self, history: ReviewHistory, text: Callable[[int], str]) -> None:
        """`text` is given its room."""
        mark = history.mark()

        async def write(room: int) -> None:
            body = {"body": f"{mark}\n\n{text(room // 2)}"}
            if comment := await self._summary():  # Each time, as a failed call can take effect.
                await self._github.call_once("PATCH", f"/issues/comments/{comment.id}", body)
            else:
                await self._github.call_once("POST", self._thread, body)

        await send_fitted(lambda room: with_retries(lambda: write(room)))

    async def post_finding(self, posted: PostedFinding, found: Finding, line: int | None) -> None:
        """GitHub takes a comment only on a line in the diff, or else on a file in it.

        A finding in any other file is in the summary alone.
        """
        mark = f"{_FINDING_MARK}{posted.key} -->"
        text = "\n\n".join([mark, _status(posted), _title(posted), *_particulars(posted, found)])
        comment = {"body": text, "commit_id": posted.commit, "path": found.file}

        async def post(place: dict[str, object]) -> None:
            if posted.key not in await self._on_the_diff():
                path = f"/pulls/{self._number}/comments"
                await self._github.call_once("POST", path, comment | place)

        places: list[dict[str, object]] = [{"line": line, "side": "RIGHT"}] if line else []
        places.append({"subject_type": "file"})
        for place in places if found.file else []:
            try:
                await with_retries(functools.partial(post, place))
                return
            except GitHubError as error:
                if error.status != 422:
                    raise

    async def mark_findings(self, history: ReviewHistory) -> None:
        """Brings the status at the top of each finding's comment up to date."""
        comments = await self._on_the_diff() if history.findings else {}
        # Of two commands for one fault, one that holds decides.
        by_key = {each.key: each for each in (*history.findings, *history.holding)}
        for key in by_key.keys() & comments.keys():
            old = comments[key].body or ""
            mark, *rest = re.split(r"\r?\n\r?\n", old, maxsplit=2)
            if (body := "\n\n".join([mark, _status(by_key[key]), *rest[1:]])) != old:
                path = f"/pulls/comments/{comments[key].id}"
                await self._github.call("PATCH", path, {"body": body})

    async def _summary(self) -> Comment | None:
        return next(iter(await self._ours(self._thread, HISTORY_MARK)), None)

    async def _on_the_diff(self) -> dict[str, Comment]:
        ours = await self._ours(f"/pulls/{self._number}/comments", _FINDING_MARK)
        return {(c.body or "").removeprefix(_FINDING_MARK).partition(" ")[0]: c for c in ours}

    async def _ours(self, path: str, mark: str) -> list[Comment]:
        comments = map(Comment.of, await self._github.pages(path))
        marked = [each for each in comments if (each.body or "").startswith(mark)]
        if marked and self._login is None:
            self._login = await self._github.own_login()
        return [each for each in marked if each.user and each.user.login == self._login]


def list_of(history: ReviewHistory, room: int) -> str:
    """Every finding, those that hold first and with their particulars folded."""
    blocks: list[str] = []
    findings = sorted(history.findings, key=lambda each: not each.holds)
    for number, each in enumerate(findings):
        block = f"{_status(each)} {_title(each)}"
        if each.holds:
            parts = ["<details><summary>How to see it</summary>", *_particulars(each), "</details>"]
            whole = "\n\n".join([block, *parts])
            block = whole if len(whole) < room // 2 else block
        if (room := room - len(block) - 2) < 100:
            blocks.append(f"There is no room for {len(findings) - number} more.")
            break
        blocks.append(block)
    return "\n\n".join(["### Findings", *blocks]) if blocks else ""


def _status(posted: PostedFinding) -> str:
    commit = span(posted.commit[:12])
    return {
        "standing": f"**Stands** at {commit}.",
        "untried": f"**May stand:** it could not be tried again at {commit}.",
        "fixed": "**Fixed:** its command passes now.",
        "accepted": f"**Accepted** by {span(posted.accepted_by)}.",
        "lapsed": "**Not found again** by a later review.",
    }[posted.status]


def _title(posted: PostedFinding) -> str:
    finding = posted.finding
    place = span(finding.file + (f":{finding.line}" if finding.line else ""))
    doubt = "" if finding.is_confirmed else ", uncertain"
    return f"{sentence(finding.title, 300)} ({finding.severity}{doubt}, at {place})"


def _particulars(posted: PostedFinding, found: Finding | None = None) -> list[str]:
    """`found` has the runs, which are known only to the job that made them."""
    finding = posted.finding
    blocks = [fenced(finding.detail)] if finding.detail.strip() else []
    if not posted.is_reproduced:
        return [*blocks, "No command has shown this, so it is the reviewer's word alone."]
    if 0 < len(finding.command) <= _COMMAND_CHARACTERS:
        how = "To see it, run this in the repository's root, with the project's environment active:"
        blocks += [how, fenced(finding.command)]
    else:
        blocks.append("Its command is too long to show. The run's record has it.")
    if found and found.run and (output := found.run.output[-_OUTPUT_CHARACTERS:]).strip():
        blocks += ["The gate ran it, and got:", fenced(output)]
    if finding.is_regression:
        return [*blocks, "The old code gets this right."]
    if found and found.was_there_before:
        return [*blocks, "The old code fails in the same way."]
    return [*blocks, "It does not pass on the old code either."]
