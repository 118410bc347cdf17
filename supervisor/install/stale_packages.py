"""Removes the base's packages that an installer would keep, and a fresh install would not have."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gates.default_paths import LOCK_FILES
from gates.ecosystems.package_changes import limits_lifted
from gates.globs import matches
from gates.policy import declares_dependencies
from supervisor.copies.copy import Copy
from supervisor.install import pip
from supervisor.install.steps import Step
from supervisor.install.watching import words_in
from supervisor.machine.commands import Commands
from supervisor.tasks import in_thread


@dataclass(frozen=True)
class StalePackages:
    """Those in one copy, which holds the base's install and another tree."""

    commands: Commands
    copy: Copy
    commits: tuple[str, str]  # The base's, and that tree's.
    edited: frozenset[str]
    label: str

    async def outdated(self, steps: Sequence[Step]) -> set[str]:
        """The packages of which `steps` may now take a later version, with no lock to say which."""
        names = set[str]()
        for step in steps:
            declaring = set(filter(declares_dependencies, step.inputs.opened))
            if not (step.downloaded and (edited := declaring & self.edited)):
                continue
            locks = {path for path in declaring if matches(path, LOCK_FILES)}
            if any(os.path.lexists(self.copy.folder / "tree" / path) for path in locks):
                continue
            sides = [await self.copy.store.read(commit, edited) for commit in self.commits]
            for path in edited:
                old, new = (s[path].decode(errors="replace") if path in s else None for s in sides)
                names |= await in_thread(limits_lifted, path, old, new)
        return names

    async def remove_outdated(self, names: Collection[str]) -> None:
        """Before the install, which then has to choose their versions anew."""
        if not names:
            return
        folders = [part for part in self.copy.layer.parts if part.endswith("/node_modules")]
        plain = [name for name in names if {"", ".", ".."}.isdisjoint(name.split("/"))]
        await self.copy.remove(f"{folder}/{name}" for folder in folders for name in plain)
        await self._uninstall(await in_thread(pip.uninstall_function, self.copy, (), (), names))

    async def remove_dropped(self, steps: Sequence[Step], opened: Collection[str]) -> None:
        """`opened` are the files that tell `steps` what to install."""
        edited = self.edited.intersection(opened)
        if not any(step.downloaded and step.inputs.opened & edited for step in steps):
            return
        commands, git = [step.command for step in steps], self.copy.store.git
        before, now = [await words_in(commands, opened, git, commit) for commit in self.commits]
        await self._uninstall(await in_thread(pip.uninstall_function, self.copy, before, now))

    async def _uninstall(self, function: str) -> None:
        if function:
            mounts = self.copy.command_mounts()
            await self.commands.run(
                pip.UNINSTALL, mounts, "offline", tree=self.label, prelude=function
            )
