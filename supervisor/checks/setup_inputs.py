"""The tracked files that an install read. A change to one of them calls for installing again.

A generator or a patch can write anywhere in a dependency folder or the home, where nothing tells
its output from a download. What it read tells.
"""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import dataclass, field

from gates import default_paths
from gates.globs import matches
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.reads import watch_reads

# These read sources only to package or compile them. Either `Rebuild` finds that build by other
# signs, or the tool brings it up to date by itself.
_KEEPS_NOTHING_STALE = re.compile(
    r"\s*(\w+=\S* +)*(\S*/)?(python[\d.]* -m )?("
    r"(uv )?pip[\d.]* (-q )?install|(uv )?venv|virtualenv|uv sync|tox|nox|bundle install"
    r"|(poetry|pdm|pipenv) (install|sync)|go (mod|get|build|vet|test)|cargo (fetch|build|test)"
    r"|mvnw?(?!.*\binstall\b)|gradlew?(?!.*publish)"
    r"|cd|export|(source|\.) \S*/activate)(\s.*)?|\s*"
)
_NOT_INPUTS = (
    *default_paths.DEPENDENCY_DECLARATIONS,  # A change to these has a rule of its own.
    ".git{ignore,attributes}",
    # Packaging tools copy these into a package's description.
    "{README,LICENSE,LICENCE,COPYING,NOTICE,AUTHORS,CHANGES,CHANGELOG}{,.md,.rst,.txt}",
)


@dataclass
class SetupInputs:
    """Collects them, from one command after another on a copy of the base."""

    copy: FreshCopy
    # Paths, and `FOLDER/*.TYPE` where every such file was read, as a new one would be too.
    found: set[str] = field(default_factory=set)

    @contextlib.asynccontextmanager
    async def watching(self, command: str) -> AsyncIterator[None]:
        if all(map(_KEEPS_NOTHING_STALE.fullmatch, re.split(r"[;&|\n]", command))):
            yield
            return
        tracked = await self.copy.store.paths(self.copy.base)
        async with watch_reads(self.copy.folder / "tree", tracked) as opened:
            yield
        read = {path for path in opened if not matches(path, _NOT_INPUTS)}
        unread = {_with_any_name(path) for path in tracked if path not in read}
        self.found |= read | (set(map(_with_any_name, read)) - unread)


def among_inputs(paths: Iterable[str], inputs: Collection[str]) -> list[str]:
    return [path for path in paths if path in inputs or _with_any_name(path) in inputs]


def _with_any_name(path: str) -> str:
    return os.path.join(os.path.dirname(path), "*" + os.path.splitext(path)[1])
