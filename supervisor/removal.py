"""Removes what jails have written, whatever its modes or depth."""

from pathlib import Path

from supervisor.errors import RunError
from supervisor.system_tools import joined, run_tool, run_tool_now

_REMOVE = 'rm -rf -- "$@" || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }'
# It reads the names from its input, each ended by a NUL.
REMOVE_EACH = ("xargs", "-0r", "sh", "-c", _REMOVE, "remove")


async def remove(*paths: str | Path, cwd: Path = Path("/")) -> None:
    """No jail may still be using `paths`."""
    if paths and (done := await run_tool(*REMOVE_EACH, cwd=cwd, stdin=joined(paths))).returncode:
        said = done.stderr[-300:].decode(errors="replace").strip()
        raise RunError(f"What a command wrote could not be removed ({said}): run again.")


def remove_now(*paths: str | Path, cwd: Path = Path("/")) -> bool:
    """As `remove`, for a process that has no event loop. Returns whether all are gone."""
    return not paths or run_tool_now(*REMOVE_EACH, cwd=cwd, stdin=joined(paths)).returncode == 0
