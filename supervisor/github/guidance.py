"""Who may write to the repository, and what those people have said."""

from urllib.parse import quote

import trio

from supervisor.github.api import GitHub, GitHubError
from supervisor.github.comment import MARK
from supervisor.github.page_text import read_page_in_thread, without_invisibles
from supervisor.github.runner import log
from supervisor.github.shapes import Comment, Permission, User
from supervisor.github.trigger import COMMAND, Trigger

# Each costs a call, and a crowd of strangers must not use up the rate limit.
_MOST_AUTHORS = 50
_LIKELY_WRITERS = ("OWNER", "MEMBER", "COLLABORATOR")


async def can_write(github: GitHub, user: User) -> bool:
    if user.type != "User":
        return False
    try:
        found = await github.call("GET", f"/collaborators/{quote(user.login, safe='')}/permission")
    except GitHubError as error:
        if error.status == 404:
            return False
        raise
    return Permission.of(found).permission in ("admin", "write")


async def gather_guidance(github: GitHub, trigger: Trigger, issue: int, pull: int | None) -> str:
    """Writers' comments and reviews, oldest first, then the comment that started this run."""
    paths = [f"/issues/{issue}/comments"]
    if pull:
        paths += [f"/issues/{pull}/comments", f"/pulls/{pull}/reviews", f"/pulls/{pull}/comments"]
    comments = _submitted(await _read(github, paths))
    if request := trigger.comment:  # It counts as the event carried it.
        comments = [c for c in comments if c.id != request.id or c.state or c.path]
    writers = await _writers_among(github, comments, trigger.sender.login)
    heard = [c for c in comments if c.user and c.user.login in writers]
    heard.sort(key=lambda comment: comment.created_at or comment.submitted_at or "")
    quoted = [await _quoted(comment, "") for comment in heard]
    if request:
        quoted.append(await _quoted(request, ", asking for this run"))
    return "\n\n".join(filter(None, quoted))


async def _read(github: GitHub, paths: list[str]) -> list[Comment]:
    pages: dict[str, list[Comment]] = {path: [] for path in paths}

    async def read(path: str) -> None:
        pages[path] = [Comment.of(item) for item in await github.pages(path)]

    async with trio.open_nursery() as nursery:
        for path in paths:
            nursery.start_soon(read, path)
    return [comment for page in pages.values() for comment in page]


def _submitted(comments: list[Comment]) -> list[Comment]:
    withheld = {c.id for c in comments if c.state in ("PENDING", "DISMISSED")}
    return [
        comment
        for comment in comments
        if (comment.id if comment.state else comment.pull_request_review_id) not in withheld
        # With a person's token our own comments are a writer's, and they quote the fixer.
        and comment.body
        and not comment.body.startswith(MARK)
    ]


async def _writers_among(github: GitHub, comments: list[Comment], sender: str) -> set[str]:
    ranked = sorted(comments, key=lambda c: c.author_association not in _LIKELY_WRITERS)
    authors = {c.user.login: c.user for c in ranked if c.user and c.user.login != sender}
    writers = {sender}
    at_once = trio.CapacityLimiter(8)

    async def look_up(user: User) -> None:
        async with at_once:
            if await can_write(github, user):
                writers.add(user.login)

    if len(authors) > _MOST_AUTHORS:
        log(f"Only the comments of {_MOST_AUTHORS} of {len(authors)} authors were considered.")
    async with trio.open_nursery() as nursery:
        for user in list(authors.values())[:_MOST_AUTHORS]:
            nursery.start_soon(look_up, user)
    return writers


async def _quoted(comment: Comment, occasion: str) -> str:
    text = (await read_page_in_thread(COMMAND.sub("", comment.body or ""))).text
    if not (text and comment.user):
        return ""
    place = f" on {without_invisibles(comment.path)}" if comment.path else ""
    line = f", line {comment.line}" if comment.line else ""
    return f"### {comment.user.login}{place}{line}{occasion}\n\n{text}"
