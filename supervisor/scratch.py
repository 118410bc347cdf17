"""The folder that holds a run's copies and sockets, and is removed when the run ends."""

import contextlib
import fcntl
import itertools
import os
import shutil
import subprocess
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
_RESERVE_INODES = 32
# Small copies are gone by then. Large ones can take a minute, which nobody should wait for.
_SECONDS_FOR_REMOVAL = 0.1


class Scratch:
    """A run's temporary folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._numbers = itertools.count(1)

    def folder(self, purpose: str) -> Path:
        """A new, empty folder that jails can write once it is mounted."""
        return jail_folder(self.path / f"{purpose}-{next(self._numbers)}")

    def reserve_room(self) -> None:
        """Enough to store a commit and a report, should something fill a disk that they share."""
        (reserve := self.path / "reserve").mkdir()
        with (reserve / "bytes").open("wb") as file:
            size = min(_RESERVE_BYTES, shutil.disk_usage(self.path).free // 8)
            os.posix_fallocate(file.fileno(), 0, size + 1)
        for number in range(_RESERVE_INODES):
            (reserve / str(number)).touch()

    def release_room(self) -> None:
        shutil.rmtree(self.path / "reserve", ignore_errors=True)


def is_nearly_full(path: Path) -> bool:
    """Whether the disk that holds `path` may lack the room or the inodes for a change."""
    disk = os.statvfs(path)
    lacks_inodes = disk.f_files > 0 and disk.f_favail < 20_000  # Some file systems count none.
    return lacks_inodes or disk.f_bavail * disk.f_frsize < 256 * 1024**2


def jail_folder(path: Path) -> Path:
    path.mkdir()
    sandbox.hand_over(path)
    return path


@contextlib.asynccontextmanager
async def open_scratch(parent: Path | None = None) -> AsyncIterator[Scratch]:
    """A new folder, locked for as long as it is in use or being removed."""
    # Not /tmp by default: it is often in memory, and the copies are large.
    parent = (parent or Path(os.environ.get("TMPDIR") or "/var/tmp")).resolve()
    try:
        path, lock = _locked_folder(parent)
    except OSError as error:
        raise RunError(
            f"No folder can be made in {parent} ({error.strerror}): point TMPDIR at another."
        ) from None
    try:
        yield Scratch(path)
    finally:
        with trio.move_on_after(_SECONDS_FOR_REMOVAL, shield=True):
            await remove_in_background({path: lock, **_abandoned_in(parent)})


async def remove(path: Path) -> None:
    """Remove what a jail left, whatever its modes or depth. No jail may still be using it."""
    done = await run_tool("/bin/sh", "-c", REMOVE_SCRIPT, "remove", path)
    if done.returncode:
        said = done.stderr.decode(errors="replace").partition("\n")[0][:300]
        raise RunError(f"{path} could not be removed ({said}): remove it, then run again.")


async def remove_in_background(locks: dict[Path, int]) -> None:
    """Wait for these folders' removal, which goes on if the wait is cancelled or we exit.

    The remover takes over their locks. It has none of our streams, so no reader waits for it.
    """
    finished, still_running = os.pipe()
    try:
        try:
            subprocess.run(  # noqa: ASYNC221 (the shell only forks)
                ["/bin/sh", "-c", f"{{ {REMOVE_SCRIPT}; }} &", "remove", *locks],
                stdin=subprocess.DEVNULL,
                stdout=still_running,
                stderr=subprocess.DEVNULL,
                pass_fds=list(locks.values()),
                env={"PATH": os.defpath},
                cwd="/",
                start_new_session=True,
                check=False,
            )
        finally:
            for descriptor in (still_running, *locks.values()):
                os.close(descriptor)
        await trio.lowlevel.wait_readable(finished)
    finally:
        os.close(finished)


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


def _abandoned_in(parent: Path) -> dict[Path, int]:
    """The folders of killed runs, now locked. The kernel has released those runs' own locks."""
    locks = {}
    for path in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_locked:
            lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            unless_locked.callback(os.close, lock)
            if os.fstat(lock).st_uid == os.geteuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                locks[path] = lock
                unless_locked.pop_all()
    return locks
