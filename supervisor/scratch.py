"""The folder that holds a run's copies and sockets, and is gone when the run is."""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import trio

import sandbox
from supervisor.errors import RunError
from supervisor.system_tools import run_tool

REMOVE_SCRIPT = 'rm -rf -- "$@" || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }'
_PREFIX = "agent-gate-scratch-"
_RESERVE_BYTES = 32 * 1024**2


class Scratch:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._numbers = itertools.count(1)

    def folder(self, purpose: str) -> Path:
        """A new, empty folder that jails can write once it is mounted."""
        return jail_folder(self.path / f"{purpose}-{next(self._numbers)}")

    def reserve_room(self) -> None:
        """Enough to commit the work so far, should something fill the disk."""
        with (self.path / "reserve").open("wb") as file:
            size = min(_RESERVE_BYTES, shutil.disk_usage(self.path).free // 8)
            os.posix_fallocate(file.fileno(), 0, size + 1)

    def release_room(self) -> None:
        (self.path / "reserve").unlink(missing_ok=True)


def jail_folder(path: Path) -> Path:
    path.mkdir()
    sandbox.hand_over(path)
    return path


@contextlib.asynccontextmanager
async def open_scratch() -> AsyncIterator[Scratch]:
    """Removing large copies takes long, so report and publish before leaving the block."""
    # Not /tmp by default: it is often in memory, and the copies are large.
    parent = Path(os.environ.get("TMPDIR") or "/var/tmp").resolve()
    try:
        path, lock = _locked_folder(parent)
    except OSError as error:
        raise RunError(
            f"No folder can be made in {parent} ({error.strerror}): point TMPDIR at another."
        ) from None
    try:
        yield Scratch(path)
    finally:
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as nursery:
                for child in (*path.glob("copy-*"), *path.glob("layer-*")):
                    nursery.start_soon(remove, child)
                for other in parent.glob(f"{_PREFIX}*"):
                    nursery.start_soon(_remove_if_abandoned, other)
            await remove(path)
        os.close(lock)


async def remove(path: Path) -> None:
    """Remove what a jail left, whatever its modes or depth. No jail may still be using it."""
    await run_tool("/bin/sh", "-c", REMOVE_SCRIPT, "remove", path)


def _locked_folder(parent: Path) -> tuple[Path, int]:
    while True:
        path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # Another run may take it for abandoned before it is locked.
        with contextlib.suppress(FileNotFoundError):
            lock = os.open(path, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.exists():
                return path, lock
            os.close(lock)


async def _remove_if_abandoned(path: Path) -> None:
    """A killed run cannot clean up, but the kernel does release its lock."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, lock)
        if os.fstat(lock).st_uid == os.geteuid():
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            await remove(path)
