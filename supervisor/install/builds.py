"""Runs `setup` again for a tree on which something that it read differs, and only once.

What the steps wrote there is that tree's *build*. It is saved, and serves every run on a tree that
has the same inputs: the repeats, and most mutants. No build is kept for a later run of agent-gate.
"""

import collections
import contextlib
import filecmp
import functools
import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import trio

from gates import default_paths
from gates.globs import matches
from gates.policy import declares_dependencies
from gates.syntax import languages
from gates.wording import code
from supervisor.copies.copy import Copy
from supervisor.copies.delta import RecentDeltas
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.inventory import paths_in, take_inventory
from supervisor.copies.layer import is_dependency, within
from supervisor.git.store import Revision
from supervisor.install.stale_packages import StalePackages
from supervisor.install.steps import Contents, Difference, Inputs, Install, Step, first_stale
from supervisor.install.watching import StepRun, StepRunner, contents_of
from supervisor.machine.commands import CommandResult
from supervisor.network.networks import Network
from supervisor.tasks import in_thread

_MOST_BUILDS = 6


class _Repeatable(Enum):
    """How a step can run again without the network. Each is assumed until it fails on the base."""

    FROM_NOTHING = auto()
    OVER_ITS_OUTPUTS = auto()  # It keeps a download among them.
    NOT_AT_ALL = auto()


@dataclass(frozen=True)
class FailedStep:
    """A step that failed on some tree."""

    command: str
    result: CommandResult
    fails_on_the_base_too: bool
    difference: Difference  # Of that tree from the base.
    assumed: tuple[_Repeatable, ...]  # Of each step, when it was tried.


@dataclass(frozen=True)
class _Plan:
    """What it takes to bring the base's install up to date for a tree."""

    difference: Difference
    leftovers: tuple[str, ...]  # Removed first.
    steps: tuple[Step, ...]
    assumed: tuple[_Repeatable, ...]


@dataclass(frozen=True, eq=False)
class _Build:
    """A plan that was carried out."""

    tree: str
    made_from: Contents
    leftovers: tuple[str, ...]
    inputs: Inputs  # Of all the steps, as seen on the base and on this tree.


class Builds:
    """Gives a copy any tree, with all that `setup` would make of it."""

    def __init__(
        self, install: Install, base: Revision, runner: StepRunner, note: Callable[[str], None]
    ) -> None:
        """`note` hears what the report must say."""
        self.install = install
        self._steps = [step for step in install.steps if step.runs_for_other_trees]
        # These run again as checks, over what they left of the base.
        self._listings = [
            step
            for step in install.steps
            if not step.runs_for_other_trees and (step.downloaded or step.compiled_go)
        ]
        self._base, self._runner, self._note = base, runner, note
        self._builds = RecentDeltas[_Build](runner.scratch, _MOST_BUILDS)
        self._turns = collections.defaultdict[str, trio.Lock](trio.Lock)  # By tree.
        self._edits_read: dict[str, frozenset[str]] = {}  # By tree.
        self._one_trial = trio.Lock()
        self._repeatable = [_Repeatable.FROM_NOTHING for _ in self._steps]
        self._work_on_the_base: set[tuple[object, ...]] = set()

    @property
    def builds_the_project(self) -> bool:
        """Whether a step read more of it than its manifests."""
        return any(
            "contents" in step.inputs.through_git or any(map(_is_code, step.inputs.opened))
            for step in self._steps
        )

    def may_need_downloads(self, edited: frozenset[str]) -> bool:
        """Whether a step that downloaded read one of these files, which may name what to fetch."""
        return any(step.downloaded and step.inputs.opened & edited for step in self._steps)

    def edits_read_on(self, tree: str) -> frozenset[str]:
        """The files that differ on `tree`, of those that the steps read to set it up."""
        return self._edits_read.get(tree, frozenset())

    async def set_up(
        self, copy: Copy, revision: Revision, label: str, network: Network, mutant_of: str = ""
    ) -> FailedStep | None:
        """For a copy that holds the install's layer as it was made. `label` names the tree."""
        if not (self._steps or self._listings):
            await copy.use(revision)
            return None
        contents = await contents_of(copy.store, revision)
        plan = self._plan(self.install.made_from.difference(contents))
        if not plan.steps:
            await copy.use(revision)
        elif failed := await self._rebuild(
            copy, revision, contents, plan, label, network, mutant_of
        ):
            return failed
        if caches := [p for step in self._listings for p in step.stale_caches(plan.difference)]:
            await copy.remove(caches)
        # A check also opens the code that imports a package, and that must not pass for a demand.
        opened = {path for step in self._listings for path in step.inputs.opened}
        declaring = {p for p in opened if declares_dependencies(p) or not languages.can_mutate(p)}
        stale = self._stale_packages(copy, contents, plan, label)
        await stale.remove_outdated(await stale.outdated(self._listings))
        await stale.remove_dropped(self._listings, declaring)
        return None

    async def _rebuild(
        self,
        copy: Copy,
        revision: Revision,
        contents: Contents,
        plan: _Plan,
        label: str,
        network: Network,
        mutant_of: str,
    ) -> FailedStep | None:
        # To wait for a build is quicker than to make it again beside its maker.
        async with self._turns[revision.tree]:
            if (build := self._build_for(revision, contents, mutant_of)) is None:
                return await self._build(copy, revision, contents, plan, label, network, mutant_of)
            stack = contextlib.ExitStack()
            delta = stack.enter_context(self._builds.using(build))
        self._edits_read[revision.tree] = build.inputs.edited_in(plan.difference)
        with stack:
            await copy.use(revision, without=build.leftovers)
            newer = build.made_from.difference(contents).files
            await delta.apply(copy, (f"tree/{path}" for path in newer))
        return None

    async def has_another_way(self, failed: FailedStep, copy: FreshCopy, network: Network) -> bool:
        """Try the same steps on the base, where no change can spoil them, until they work there.

        If they did at once, the failure is the tree's own. This uses up `copy`.
        """
        async with self._one_trial:
            while True:
                plan = self._plan(failed.difference)
                steps = [step for step in plan.steps if self._can_be_repeated(step)]
                if not steps or (work := (plan.leftovers, *steps)) in self._work_on_the_base:
                    return plan.assumed != failed.assumed
                await copy.refresh(self.install.layer)
                await copy.use(self._base, without=plan.leftovers)
                label = "the base, again and without the network"
                step, _ = await self._run(steps, copy, self.install.made_from, label, network)
                if step is None:
                    self._work_on_the_base.add(work)
                    continue
                was_cleared = set(step.leftovers(plan.difference)).intersection(plan.leftovers)
                self._repeatable[self._steps.index(step)] = (
                    _Repeatable.OVER_ITS_OUTPUTS if was_cleared else _Repeatable.NOT_AT_ALL
                )

    def _can_be_repeated(self, step: Step) -> bool:
        return self._repeatable[self._steps.index(step)] != _Repeatable.NOT_AT_ALL

    def _plan(self, difference: Difference) -> _Plan:
        leftovers, steps = list[str](), []
        rewriting = (number for number, step in enumerate(self._steps) if step.rewrote)
        for step in self._steps[min([first_stale(self._steps, difference), *rewriting]) :]:
            if self._repeatable[self._steps.index(step)] == _Repeatable.FROM_NOTHING:
                leftovers += step.leftovers(difference)
            # One that can't be repeated stops a change only if that edits a file which it read.
            if self._can_be_repeated(step) or step.inputs.edited_in(difference):
                steps.append(step)
            else:
                self._note(
                    f"The `setup` command {code(step.command)} can't run again without the "
                    "network, so the checks got what it made for the base. It had read no file "
                    "that the change edits."
                )
        return _Plan(difference, tuple(leftovers), tuple(steps), tuple(self._repeatable))

    def _build_for(self, revision: Revision, contents: Contents, mutant_of: str) -> _Build | None:
        for build in self._builds:
            difference = build.made_from.difference(contents)
            if build.tree in (revision.tree, mutant_of):  # We made up the other commit's history.
                difference = replace(difference, in_history=False)
            if not build.inputs.differ_in(difference):
                return build
        return None

    async def _build(
        self,
        copy: Copy,
        revision: Revision,
        contents: Contents,
        plan: _Plan,
        label: str,
        network: Network,
        mutant_of: str,
    ) -> FailedStep | None:
        await copy.use(revision, without=plan.leftovers)
        stale = self._stale_packages(copy, contents, plan, label)
        outdated = await stale.outdated(plan.steps)
        at_first = await take_inventory(copy.folder) if outdated else None
        await stale.remove_outdated(outdated)
        step, runs = await self._run(plan.steps, copy, contents, label, network)
        if step:
            is_once_only = plan.assumed[self._steps.index(step)] == _Repeatable.NOT_AT_ALL
            return FailedStep(
                step.command, runs[-1].result, is_once_only, plan.difference, plan.assumed
            )
        inputs = functools.reduce(
            Inputs.__or__, [step.inputs for step in self._steps] + [run.inputs for run in runs]
        )
        self._edits_read[revision.tree] = inputs.edited_in(plan.difference)
        await stale.remove_dropped(self._steps, inputs.opened)
        if not mutant_of:  # A mutant is run only once.
            before, after = at_first or runs[0].before, await take_inventory(copy.folder)
            written, lost = paths_in(after - before), paths_in(before - after)
            same = await in_thread(_as_in_the_layer, copy, written & lost)
            build = _Build(revision.tree, contents, plan.leftovers, inputs)
            await self._builds.save(build, copy, written - same, lost - written)
        return None

    def _stale_packages(
        self, copy: Copy, contents: Contents, plan: _Plan, label: str
    ) -> StalePackages:
        commits = self._base.commit, contents.commit
        return StalePackages(self._runner.commands, copy, commits, plan.difference.files, label)

    async def _run(
        self, steps: Sequence[Step], copy: Copy, contents: Contents, label: str, network: Network
    ) -> tuple[Step | None, list[StepRun]]:
        """The step that failed if any did, and the runs up to there."""
        runs = []
        async with self._runner.on(copy, contents, watches_git=False) as watched:
            for step in steps:
                runs.append(run := await watched.run(step, network, label))
                if not (run.result.green or step.is_a_listing):  # A check answers for itself.
                    return step, runs
        return None, runs


def _is_code(path: str) -> bool:
    return not matches(path, (*default_paths.HARNESS, *default_paths.DOCS))


def _as_in_the_layer(copy: Copy, rewritten: set[str]) -> set[str]:
    """The packages' files that were only written again, as all are by `npm ci`."""
    layer, same = copy.layer, set()
    for part, source in layer.parts.items():
        for path in within(rewritten, [part]) - {part} if is_dependency(source, part) else ():
            trio.from_thread.check_cancelled()
            with contextlib.suppress(OSError):
                now, then = copy.folder / path, source / path
                if (mode := now.lstat().st_mode) != then.lstat().st_mode:
                    continue
                is_same_link = stat.S_ISLNK(mode) and os.readlink(now) == os.readlink(then)
                if is_same_link or (stat.S_ISREG(mode) and filecmp.cmp(now, then, shallow=False)):
                    same.add(path)
    return same
