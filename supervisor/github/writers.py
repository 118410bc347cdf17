"""Who is a writer: a person with write access to the repository."""

from urllib.parse import quote

from supervisor.github.api import GitHub, GitHubError
from supervisor.github.shapes import Permission, User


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
