"""The bytecode of Python's packages, which uv and Poetry leave to the first import to compile.

That takes seconds, and each run has a fresh copy. So what a run on the base compiled is lent to the
proof's short runs. Python itself sees whether a source is still the one that was compiled. No whole
check gets it, since compiling can warn, and a fresh clone may take that for an error.
"""

import os
from dataclasses import replace

from supervisor.copies.delta import RecentDeltas
from supervisor.copies.fresh import FreshCopy
from supervisor.scratch import Scratch

_LEAST_FILES = 50  # Fewer are compiled as quickly as they are copied.


class PackagesBytecode:
    """What the first run on the base that compiled much has left in `site-packages`."""

    def __init__(self, scratch: Scratch) -> None:
        self._deltas = RecentDeltas[str](scratch, 12)  # By the command, which chooses the venv.

    async def keep(self, copy: FreshCopy, command: str) -> None:
        """Only for a copy of the base: a change could leave bytecode that decides its own proof."""
        if command in self._deltas or not copy.listed_with_name("site-packages"):
            return
        altered, _ = await copy.differences()
        files = [path for path in altered if "/site-packages/" in path and path.endswith(".pyc")]
        folders = {each for each in map(os.path.dirname, files) if each.endswith("/__pycache__")}
        if len(files) >= _LEAST_FILES:
            await self._deltas.save(command, copy, folders, ())

    async def lend(self, copy: FreshCopy, command: str) -> None:
        if command in self._deltas:
            with self._deltas.using(command) as delta:
                # The folder of a package that is gone would still be imported, as an empty one.
                left = [path for path in delta.written if (copy.folder / path).parent.is_dir()]
                await replace(delta, written=left).apply(copy)
