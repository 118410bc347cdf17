"""The cache on disk, which any number of runs may use at once, and be killed in.

KEY/            Locked, in shared mode, by each run that uses it. It is not evicted meanwhile.
KEY/pending     Locked while a finished run is still putting things away.
KEY/size        In bytes.
KEY/entry/      It comes into being whole, by one rename. So does each thing added to it.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import trio

from supervisor.scratch import remove_now
from supervisor.system_tools import joined, run_tool_now

MOST_BYTES = 10 * 1024**3
_MOST_SECONDS = 24 * 3600
_SECONDS_FOR_THE_LAST_RUN = 3
_EVICTED = "evicted-"


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(home) if os.path.isabs(home) else Path.home() / ".cache").resolve() / "agent-gate"


@dataclass(frozen=True)
class Slot:
    """The folder for one key, which may have an entry or not. Its two locks are open."""

    path: Path
    in_use: int
    pending: int

    @classmethod
    def open(cls, cache: Path, key: str) -> "Slot":
        """Raises OSError if the cache can't be used."""
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        if cache.stat().st_uid != os.geteuid():
            raise PermissionError(f"{cache} belongs to another user")
        cache.chmod(0o700)
        (path := cache / key).mkdir(exist_ok=True)
        with contextlib.ExitStack() as unless_opened:
            in_use = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            unless_opened.callback(os.close, in_use)
            fcntl.flock(in_use, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(in_use), path.stat()):
                raise FileNotFoundError(f"{path} has just been evicted")
            os.utime(path)  # The one that was used longest ago is evicted first.
            slot = cls(path, in_use, os.open(path / "pending", os.O_RDWR | os.O_CREAT, 0o600))
            unless_opened.pop_all()
        return slot

    @property
    def entry(self) -> Path:
        return self.path / "entry"

    @property
    def locks(self) -> tuple[int, ...]:
        return self.in_use, self.pending

    def set_entry_aside(self) -> None:
        """Make way for a new one."""
        with contextlib.suppress(OSError):
            self.entry.rename(tempfile.mkdtemp(prefix="damaged-", dir=self.path))

    async def wait_for_the_last_run(self) -> None:
        """A run that follows another at once would otherwise find nothing yet."""
        with trio.move_on_after(_SECONDS_FOR_THE_LAST_RUN):
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(self.pending, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return self.end_putting_away()
                await trio.sleep(0.01)

    def begin_putting_away(self) -> None:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(self.pending, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def end_putting_away(self) -> None:
        fcntl.flock(self.pending, fcntl.LOCK_UN)

    def new_folder(self) -> Path:
        """One that no run looks at. If it is never renamed, it goes when the slot does."""
        return Path(tempfile.mkdtemp(prefix="new-", dir=self.path))

    def note_size(self) -> int:
        size = disk_usage(self.path)
        (self.path / "size").write_text(str(size))
        return size


def disk_usage(*paths: Path) -> int:
    done = run_tool_now("du", "--total", "-sB1", "--files0-from=-", stdin=joined(paths))
    return int(done.stdout.splitlines()[-1].split()[0])


def allowance(cache: Path) -> int:
    """The most that the cache may hold: never over a quarter of the room that it could leave."""
    held = sum(map(_size, cache.iterdir()))
    return min(MOST_BYTES, (shutil.disk_usage(cache).free + held) // 4)


def evict(cache: Path) -> None:
    """Remove the slots that are too old, and then those that were used longest ago."""
    room = allowance(cache)
    for path in sorted(cache.iterdir(), key=_last_used, reverse=True):
        size = _size(path)
        if size > room or time.time() - _last_used(path) > _MOST_SECONDS:
            _remove_unless_in_use(path)
        else:
            room -= size


def _remove_unless_in_use(path: Path) -> None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Renamed first, so that no run finds what is half removed.
        remove_now(path.rename(path.with_name(f"{_EVICTED}{os.fstat(lock).st_ino}")))


def _last_used(path: Path) -> float:
    with contextlib.suppress(OSError):
        return 0 if path.name.startswith(_EVICTED) else path.stat().st_mtime
    return 0


def _size(path: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((path / "size").read_text())
    return 0
