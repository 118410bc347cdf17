"""Does what the scheduler orders: makes copies, and runs one check on one of them."""

import contextlib
import functools
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass, replace

from gates.results import Results
from gates.runs import CheckRun
from supervisor.checks.access import Access
from supervisor.checks.files_left import with_files_left, with_rewritten_files
from supervisor.checks.reading import read_run, require_its_command
from supervisor.checks.request import CheckRequest, CheckTarget, Purpose
from supervisor.copies.activation import activation
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.opens import watch_opens
from supervisor.git.store import Revision
from supervisor.install.builds import Builds, FailedStep
from supervisor.install.bytecode import PackagesBytecode
from supervisor.install.cache.run_cache import RunCache
from supervisor.install.compilers import CompiledCode
from supervisor.install.installer import Installer
from supervisor.install.stale_binaries import watch_stale_binaries
from supervisor.install.watching import LISTS_ONLY
from supervisor.machine.commands import CommandResult, Commands
from supervisor.network.networks import Network, Networks
from supervisor.results.collector import Collector
from supervisor.tasks import Later

_SECONDS_BETWEEN_COUNTS = 5


def access_for(target: CheckTarget, builds: Builds, networks: Networks) -> Access:
    """A file of any name declares dependencies if a step that downloads has read it."""
    return Access(networks, target.edits_dependencies or builds.may_need_downloads(target.edited))


@dataclass(frozen=True)
class _Attempt:
    run: CheckRun
    result: CommandResult
    failed_step: FailedStep | None


@dataclass(frozen=True)
class CheckRunner:
    """The scheduler's `Copies`, with real files and jails."""

    checks: tuple[str, ...]
    commands: Commands
    collector: Collector
    base: Revision
    installer: Installer
    builds: Later[Builds]
    compiled: CompiledCode
    bytecode: PackagesBytecode
    cache: RunCache
    tell: Callable[[str], None]  # It hears what is running.

    async def make_copy(self) -> FreshCopy:
        return await self.installer.make_copy()

    async def reset(self, copy: FreshCopy) -> None:
        await copy.refresh(copy.layer)

    async def run(
        self, copy: FreshCopy, request: CheckRequest, time_is_up: Callable[[], Awaitable[None]]
    ) -> CheckRun:
        builds, networks = await self.builds.get(), self.commands.machine.networks
        if run := await self._listing_by_the_install(copy, request):
            return run
        access = access_for(request.target, builds, networks)
        attempt = functools.partial(self._attempt, copy, request, builds, access, time_is_up)
        first = await attempt("offline")
        while (failed := first.failed_step) and not first.run.limit:
            to_allowed_hosts: Network = "proxy" if networks.allowed.has_remote else "offline"
            if not await builds.has_another_way(failed, copy, to_allowed_hosts):
                break
            await self.reset(copy)
            first = await attempt("offline")
        run = first.run
        if network := access.second_attempt(run, first.result):
            await self.reset(copy)
            run = _the_one_that_counts(run, await attempt(network))
        run = access.with_best_advice(run)
        self.cache.note_run(run)
        if request.is_the_whole_check and not run.failed_setup:
            by_setup = [path for step in builds.install.steps for path in step.rewrote]
            run = await with_rewritten_files(run, copy, by_setup)
            if request.command in self.checks[:-1]:
                run = await with_files_left(run, copy, by_setup)
        is_a_check_on_base = request.tree == self.base.tree and request.purpose != Purpose.FINDING
        return require_its_command(run) if is_a_check_on_base else run

    async def _listing_by_the_install(
        self, copy: FreshCopy, request: CheckRequest
    ) -> CheckRun | None:
        """Where no hook can list a check's tests, another listing would be another whole run."""
        is_the_same = request.tree == self.base.tree and request.selection == LISTS_ONLY
        if request.number or not (
            is_the_same and (made := self.installer.listings.get(request.command))
        ):
            return None
        machine = self.commands.machine
        run = await read_run(made.result, made.tests, request.command, copy, "offline", machine)
        return replace(run, tree=request.tree, is_partial=True)

    async def _attempt(
        self,
        copy: FreshCopy,
        request: CheckRequest,
        builds: Builds,
        access: Access,
        time_is_up: Callable[[], Awaitable[None]],
        network: Network,
    ) -> _Attempt:
        target, command, machine = request.target, request.command, self.commands.machine
        for_setup, is_partial = access.for_setup(network), request.selection.is_narrowed
        failed = await builds.set_up(
            copy, target.revision, target.label, for_setup, request.builds_of
        )
        if failed:
            run = await read_run(failed.result, Results(), command, copy, for_setup, machine)
            run = replace(run, failed_setup=failed.command, is_partial=is_partial)
            run = replace(run, setup_runs_only_once=failed.fails_on_the_base_too)
            return _Attempt(run, failed.result, failed)
        await self.compiled.lend(copy, request.builds_of or request.tree, command)
        if is_partial:
            await self.bytecode.lend(copy, command)
        if request.is_the_whole_check:
            self.tell(f"Checking {target.label}: {command}")
        is_a_finding = request.purpose is Purpose.FINDING  # It was written in an agent's shell.
        to_watch = target.edited if request.is_the_whole_check else ()
        async with (
            watch_stale_binaries(copy, command, target.edited, builds.install) as stale,
            _watch_edits(copy, to_watch) as opened,
        ):
            result, tests = await self.collector.run(
                command,
                copy.folder,
                copy.command_mounts(),
                network,
                selection=request.selection,
                tree=target.label,
                prelude=activation(copy.layer, machine.checkout) if is_a_finding else "",
                time_is_up=time_is_up,
                on_progress=self._progress_of(request) if request.is_the_whole_check else None,
            )
        run = await read_run(result, tests, command, copy, network, machine)
        if not (request.builds_of or run.limit):
            await self.compiled.keep(copy, command)
        if request.tree == self.base.tree and not (is_a_finding or run.limit):
            await self.bytecode.keep(copy, command)
        if to_watch:
            run = replace(run, opened=tuple(sorted(opened | builds.edits_read_on(request.tree))))
        run = replace(run, is_partial=is_partial, stale_binaries=tuple(stale))
        return _Attempt(run, result, None)

    def _progress_of(self, request: CheckRequest) -> Callable[[int], None]:
        """Seldom, since a log gets a line each time."""
        told_at = time.monotonic()

        def tell(tests_done: int) -> None:
            nonlocal told_at
            if (now := time.monotonic()) - told_at >= _SECONDS_BETWEEN_COUNTS:
                told_at = now
                self.tell(f"Tests done on {request.target.label}: {tests_done:,}")

        return tell


@contextlib.asynccontextmanager
async def _watch_edits(copy: FreshCopy, edited: Collection[str]) -> AsyncIterator[set[str]]:
    """A set that holds, once the block ends, those of `edited` that it may have read.

    The kernel reports no look for a removed file, and names a link's target in place of the link.
    """
    paths = {f"{copy.folder}/tree/{path}": path for path in edited}
    files = {place for place in paths if os.path.isfile(place) and not os.path.islink(place)}
    opened = {paths[place] for place in paths.keys() - files}
    async with watch_opens(files) if files else contextlib.nullcontext(files) as seen:
        yield opened
    opened.update(paths[place] for place in seen)


def _the_one_that_counts(first: CheckRun, second: _Attempt) -> CheckRun:
    """Unless the proxy made the difference, this would be a second chance for a flaky test."""
    again = second.run
    # Where `setup` failed the first time, the check itself has run only once.
    if second.result.served_hosts or (first.failed_setup and not again.failed_setup):
        return again
    # The first output stays, since a refusal may now hide why it really failed.
    return first if again.green else replace(first, needs=again.needs or first.needs)
