"""The one install phase, on the base. It comes before any check, and alone gets the network.

Its steps are the commands of `setup`. Without `setup`, a check may install for itself, as in
`npm ci && npm test`. So each check is started, and asked only to list its tests. Since that still
imports them, and some runners can't be asked, it reaches only the package registries, and nothing
that it wrote is kept but packages.

After `setup`, a check that compiles is listed too, without the network. Every tree then starts from
the compiled dependencies, which the base's listing would have had to compile anyway.
"""

import contextlib
import datetime
import logging
import os
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

import trio

from gates.change import folders_of
from gates.default_paths import LOCK_FILES
from gates.ecosystems.registry import every
from gates.globs import matches
from gates.policy import declares_dependencies
from gates.shell import calls
from supervisor.config.settings import Settings
from supervisor.copies.folders import CopyFolder
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import Layer, is_dependency, topmost, within
from supervisor.copies.links import is_direct
from supervisor.git.command import GitError
from supervisor.git.store import Revision, Store
from supervisor.install.cache.run_cache import RunCache
from supervisor.install.compilers import GO_CACHE, cargos_own_output, compilers_caches
from supervisor.install.pip import wheel_download_command
from supervisor.install.stale_binaries import BINARIES
from supervisor.install.steps import Contents, Difference, Install, Step, first_stale
from supervisor.install.watching import StepRun, StepRunner, WatchedCopy, contents_of
from supervisor.machine.commands import CommandResult
from supervisor.network.networks import Network
from supervisor.scratch import Scratch
from supervisor.tasks import Later

logger = logging.getLogger(__name__)

_LABEL = "the base, with the network"
_INSTALLERS = every(lambda each: each.installers)
_COMPILING_RUNNERS = every(lambda each: each.compiling_runners)
# Nothing shows which program wrote a file, so only these tell a check's install from its tests.
_PACKAGE_STORES = every(lambda each: each.package_stores)
# By custom, this is where the code that a check runs keeps its results.
_CACHE_AMONG_PACKAGES = re.compile(r"/node_modules/\.(cache|vite|vite-temp)(/|$)")


class SetupError(Exception):
    """A command of `setup` failed on the base. `copy` is as it left it."""

    def __init__(self, command: str, result: CommandResult, copy: FreshCopy) -> None:
        self.command, self.result, self.copy = command, result, copy


class Installer:
    """Makes the base's install, or takes from the cache as much of it as still holds."""

    def __init__(
        self,
        settings: Settings,
        runner: StepRunner,
        store: Store,
        base: Revision,
        cache: RunCache,
        first_layer: Callable[[], Awaitable[Layer]],
    ) -> None:
        """`first_layer` copies what the user's checkout supplies."""
        self.result: Later[Install] = Later()
        self.listings: dict[str, StepRun] = {}  # The green ones of this run, by their check.
        self._settings, self._runner, self._store, self._base = settings, runner, store, base
        self._cache, self._first_layer = cache, first_layer
        self._scratch, self._networks = runner.scratch, runner.commands.machine.networks
        self._starting_layer: Later[Layer] = Later()
        self._spare_copy: FreshCopy | None = None
        self._is_complete = True  # Whether every step was green.

    async def layer_so_far(self) -> Layer:
        """For whoever can't wait for the result."""
        starting = await self._starting_layer.get()
        return install.layer if (install := self.result.if_ready()) else starting

    async def run(self) -> Install:
        """Raises SetupError."""
        contents = await contents_of(self._store, self._base)
        if (install := await self._from_the_cache(contents)) is None:
            self._cache.pass_over()
            self._starting_layer.set(layer := await self._first_layer())
            began = datetime.datetime.now(datetime.UTC)
            start = Install(layer, self._steps(), contents, began)
            install = await self._finish(start, 0, (), fetches_wheels=True)
        self.result.set(install)
        return install

    async def make_copy(self) -> FreshCopy:
        """A copy for checks, with the install.

        It is never one on which anything was built. So each source is newer than the install, as
        in a fresh clone, and no tool that goes by times takes the base's build for good.
        """
        layer = (await self.result.get()).layer
        if copy := self._spare_copy:
            self._spare_copy = None
            await copy.refresh(layer)
            return copy
        return await self._cache.make_copy(CopyFolder(self._scratch, self._store.folder), layer)

    def _steps(self) -> tuple[Step, ...]:
        """A check that only installs does so for the other checks, and stands in for `setup`."""
        setup, checks = self._settings.setup, self._settings.checks
        if not setup:
            return tuple(Step(check, is_a_listing=not _only_installs(check)) for check in checks)
        listings = (Step(check, is_a_listing=True) for check in checks if _compiles(check))
        return (*map(Step, setup), *listings)

    async def _from_the_cache(self, contents: Contents) -> Install | None:
        if (earlier := self._cache.install) is None:
            return None
        difference = earlier.made_from.difference(contents)
        first = first_stale(earlier.steps, difference)
        # A step that only asked git for a version runs again for each tree anyway, as a build.
        in_files = replace(difference, in_history=False)
        is_current = first_stale(earlier.steps, in_files) == len(earlier.steps)
        if not (is_current or await self._may_run_over(earlier, difference)):
            return None
        self._starting_layer.set(earlier.layer)
        self._networks.passed_without(earlier.hosts_not_needed, "setup")
        if is_current:
            return earlier
        self._cache.pass_over()
        stale = [path for step in earlier.steps[first:] for path in step.leftovers(difference)]
        try:
            start = replace(earlier, made_from=contents)
            return await self._finish(start, first, stale, fetches_wheels=False)
        except SetupError as error:
            logger.debug("%r failed over the cached install, so all is made anew.", error.command)
            return None

    async def _may_run_over(self, earlier: Install, difference: Difference) -> bool:
        """Not for other dependencies, since pip and its like leave one that has been dropped.

        And to build on an install is to trust the code that made it, which must be in our history.
        """
        edited = (path for step in earlier.steps for path in step.inputs.edited_in(difference))
        if any(map(declares_dependencies, edited)):
            return False
        commits = earlier.made_from.commit, self._base.commit
        with contextlib.suppress(GitError):  # Also if the store lacks that commit.
            await self._store.git("merge-base", "--is-ancestor", *commits)
            return True
        return False

    async def _finish(
        self, install: Install, first: int, stale: Sequence[str], *, fetches_wheels: bool
    ) -> Install:
        """Run the steps of `install` from number `first` on, over its layer less `stale`."""
        # What a listing spoils is put back from the layer, which must hold all of `setup` by then.
        ends = sorted({len(self._settings.setup), len(install.steps)})
        for end in (end for end in ends if end > first):
            install = await self._run_steps(install, range(first, end), stale, fetches_wheels)
            first, stale, fetches_wheels = end, (), False
        if self._is_complete:
            self._cache.keep(install)
        return install

    async def _run_steps(
        self, start: Install, numbers: range, stale: Sequence[str], fetches_wheels: bool
    ) -> Install:
        folder = CopyFolder(self._scratch, self._store.folder)
        copy = await self._cache.make_copy(folder, start.layer)
        await copy.use(self._base, without=stale)
        steps = list(start.steps)
        async with self._runner.on(copy, start.made_from, watches_git=True) as watched:
            for number in numbers:
                run = await self._run_step(steps[number], watched)
                if self._settings.setup and not (run.result.green or steps[number].is_a_listing):
                    raise SetupError(steps[number].command, run.result, copy)
                self._is_complete &= run.result.green
                steps[number] = await self._take_in(steps[number], run, copy)
                if steps[number].downloaded:
                    holding_it = _folders_above(run.written)
                    steps[:number] = [_sparing(step, holding_it) for step in steps[:number]]
                elif not steps[number].is_a_listing:
                    steps[:number] = [_due_again_with(run, step) for step in steps[:number]]
        if fetches_wheels:
            await self._fetch_wheels(steps, copy)
        layer = await take_layer(copy, self._scratch)
        self._spare_copy = copy if layer is start.layer else None
        if layer is not start.layer and layer.holds_installed_copy(copy.root):
            # Python would take its bytecode for that of a copy installed in this same second.
            await trio.sleep(1 - time.time() % 1)
        hosts = tuple(self._networks.not_needed)
        return replace(start, layer=layer, steps=tuple(steps), hosts_not_needed=hosts)

    async def _run_step(self, step: Step, watched: WatchedCopy) -> StepRun:
        if not step.is_a_listing:
            return await watched.run(step, "setup", _LABEL)
        if self._settings.setup:
            return await watched.run(step, "offline", "the base")
        return await watched.run(step, "listing", _LABEL)

    async def _take_in(self, step: Step, run: StepRun, copy: FreshCopy) -> Step:
        """The step with what it was seen to do, added to what it did when it last ran."""
        untracked = [f"tree/{path}" for path in await copy.untracked()]
        compiled = any(matches(path, BINARIES) for path in run.written.intersection(untracked))
        step = replace(
            step,
            inputs=step.inputs | run.inputs,
            downloaded=step.downloaded or self._has_downloaded(run.result),
            compiled_go=step.compiled_go or bool(within(run.written, [GO_CACHE])),
            compiles_extensions=step.compiles_extensions or compiled,
        )
        if not step.is_a_listing and run.result.green:
            return await _with_outputs(step, run, copy)
        if step.is_a_listing and run.result.green and not run.tests.has_failures:
            self.listings[step.command] = run
        await self._keep_only_packages(step, run, untracked, copy)
        places = [place for place in ("home", *untracked) if within(run.written, [place])]
        has_a_copy = Layer(dict.fromkeys(places, copy.folder)).holds_installed_copy(copy.root)
        serves = step.serves_later_checks or (
            has_a_copy and step.command != self._settings.checks[-1]
        )
        # A check that only installs and has failed can't be asked to pass before the others.
        return replace(step, is_a_listing=True, serves_later_checks=serves)

    def _has_downloaded(self, result: CommandResult) -> bool:
        is_unseen = self._networks.is_the_hosts("setup")
        return is_unseen or bool(result.served_hosts) or result.traffic.forwarded

    async def _keep_only_packages(
        self, step: Step, run: StepRun, untracked: Sequence[str], copy: FreshCopy
    ) -> None:
        """Undo the rest. A check that downloaded nothing can do all of it again on each tree."""
        places = compilers_caches(copy, run.written)
        packages = [path for path in untracked if is_dependency(copy.folder, path)]
        if step.downloaded:
            places += [*packages, *(f"home/{store}" for store in _PACKAGE_STORES)]
        elif step.command != self._settings.checks[-1]:
            places += set(packages).intersection(run.created)  # For the checks after it.
        touched = run.written | run.lost
        kept = {path for path in within(touched, places) if not _CACHE_AMONG_PACKAGES.search(path)}
        kept -= await cargos_own_output(copy, run.written)
        kept |= _folders_above(kept)
        await copy.undo(run.written - kept, run.lost - kept)

    async def _fetch_wheels(self, steps: Sequence[Step], copy: FreshCopy) -> None:
        checks, commit = self._settings.checks, self._base.commit
        if command := await wheel_download_command(steps, checks, self._store, commit):
            self._runner.tell("Fetching the tools that pip needs to build offline")
            # If this fails, a later build reports the host that it lacks.
            network: Network = "listing" if all(step.is_a_listing for step in steps) else "setup"
            await self._runner.commands.run(command, copy.command_mounts(), network, tree=_LABEL)


def _only_installs(command: str) -> bool:
    return any(last.unwrapped().starts_with(_INSTALLERS) for last in calls(command)[-1:])


def _compiles(command: str) -> bool:
    return any(last.unwrapped().starts_with(_COMPILING_RUNNERS) for last in calls(command)[-1:])


async def _with_outputs(step: Step, run: StepRun, copy: FreshCopy) -> Step:
    """Compilers keep their caches current. Downloads may be in the home or among the packages."""
    caches = compilers_caches(copy, run.written)
    outputs = {path for path in run.created if not within(caches, [path])}
    outputs -= within(outputs, caches)
    outputs |= await cargos_own_output(copy, run.written)
    patched = []
    if step.downloaded:
        patched = [path for path in outputs if path.endswith("/node_modules")]
        outputs = {
            path
            for path in outputs - within(outputs, ["home"])
            if not any(is_dependency(copy.folder, folder) for folder in folders_of(path))
            if matches(path, BINARIES) or not is_dependency(copy.folder, path)
        }
    # Most tracked files that are no longer as they were listed were only linked.
    differing = await copy.rewritten(in_any_way=True) if within(run.lost, ["tree"]) else []
    rewritten = [path for path in differing if f"tree/{path}" in run.lost]
    return replace(
        step,
        rewrote=tuple({*step.rewrote, *(p for p in rewritten if not matches(p, LOCK_FILES))}),
        outputs=tuple(topmost([*step.outputs, *outputs])),
        patched=tuple(topmost([*step.patched, *patched])),
    )


def _folders_above(paths: set[str]) -> set[str]:
    parents = set(map(os.path.dirname, paths))
    return parents.union(*map(folders_of, parents))


def _sparing(step: Step, folders: set[str]) -> Step:
    return replace(step, outputs=tuple(path for path in step.outputs if path not in folders))


def _due_again_with(later: StepRun, step: Step) -> Step:
    """A later step that alters this one's files, as a migration does, must find them as new."""
    if step.downloaded or not within(later.lost, step.outputs):
        return step
    return replace(step, inputs=step.inputs | later.inputs)


async def take_layer(copy: FreshCopy, scratch: Scratch) -> Layer:
    """The copy's layer as it is now; the very same object if nothing was added to it."""
    layer = copy.layer
    altered, missing = await copy.differences()
    changed = {part for part in map(layer.part_of, altered | missing) if part}
    changed.update(
        f"tree/{path}"
        for path in await copy.untracked()
        if not within(layer.parts, [f"tree/{path}"])
        # Python takes bytecode for current if its source has the same size and second.
        if os.path.basename(path) != "__pycache__"
    )
    if not changed:
        return layer
    places = {part: copy.folder / part for part in topmost(changed)}
    left = [part for part, place in places.items() if is_direct(place) and os.path.lexists(place)]
    copy.give_up(left, folder := scratch.folder("layer"))
    unchanged = {part: source for part, source in layer.parts.items() if part not in changed}
    return Layer(unchanged | dict.fromkeys(left, folder))
