"""Does what the scheduler orders: makes copies, and runs one check on one of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from gates import needs
from gates.evidence import CheckRun
from gates.results import Results
from supervisor.checks.dependencies import Dependencies
from supervisor.checks.preparation import Preparation
from supervisor.checks.reading import read_run, require_its_command, with_rewritten_files
from supervisor.checks.request import CheckRequest
from supervisor.jails.commands import CommandResult, Commands
from supervisor.jails.environment import Network
from supervisor.later import Later
from supervisor.results.collector import Collector
from supervisor.scratch import Scratch
from supervisor.trees.folders import CopyFolder
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.layer import Layer
from supervisor.trees.store import Revision, Store


@dataclass(frozen=True)
class CheckRunner:
    """The scheduler's `Runner`, with real copies and jails."""

    commands: Commands
    collector: Collector
    store: Store
    scratch: Scratch
    base: Revision
    first_layer: Later[Layer]
    preparation: Preparation

    async def first_dependencies(self) -> Dependencies:
        return Dependencies(await self.first_layer.get())

    async def make_copy(self, dependencies: Dependencies) -> FreshCopy:
        folder = CopyFolder(self.scratch, self.store.folder)
        return await FreshCopy.make(folder, self.store, self.base, dependencies.layer)

    async def prepare(self, copy: FreshCopy) -> tuple[Dependencies, dict[CheckRequest, CheckRun]]:
        return await self.preparation.run(copy)

    async def reset(self, copy: FreshCopy, dependencies: Dependencies) -> None:
        await copy.refresh(dependencies.layer)

    async def run(
        self,
        copy: FreshCopy,
        request: CheckRequest,
        dependencies: Dependencies,
        time_is_up: Callable[[], Awaitable[None]],
    ) -> CheckRun:
        run, result = await self._attempt(copy, request, dependencies, time_is_up, "offline")
        if not (run.green or run.limit) and needs.wants_network(result.output.tail):
            # Once more through the proxy, which serves the allowed hosts and names the others.
            await copy.refresh(copy.layer)
            again, result = await self._attempt(copy, request, dependencies, time_is_up, "proxy")
            # Unless the proxy made the difference, this would be a second chance for a flaky test.
            if result.served_hosts or not again.green:
                run = again
        if request.attempt > 1:
            return run
        run = await with_rewritten_files(run, copy)
        return require_its_command(run) if request.tree == self.base.tree else run

    async def _attempt(
        self,
        copy: FreshCopy,
        request: CheckRequest,
        dependencies: Dependencies,
        time_is_up: Callable[[], Awaitable[None]],
        network: Network,
    ) -> tuple[CheckRun, CommandResult]:
        target, command, rebuild = request.target, request.command, dependencies.rebuild
        setup = rebuild.steps_before(command, edits_dependencies=target.edits_dependencies)
        if request.tree == self.base.tree:
            setup = ()
        await copy.use(target.revision)
        await copy.remove(rebuild.stale_parts if setup else ())
        mounts, failed_setup, tests = copy.command_mounts(), None, Results()
        for step in setup:
            result = await self.commands.run(step, mounts, network, tree=target.label)
            if not result.green:
                failed_setup = step
                break
        else:
            result, tests = await self.collector.run(
                command,
                copy.folder,
                mounts,
                network,
                selection=request.selection,
                tree=target.label,
                time_is_up=time_is_up,
            )
        run = await read_run(result, tests, command, copy, network, self.commands.machine)
        is_partial = bool(request.selection.only)
        return replace(run, failed_setup=failed_setup, is_partial=is_partial), result
