"""Does what the scheduler orders: makes copies, and runs one check on one of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from gates import needs
from gates.evidence import CheckRun
from supervisor.checks.dependencies import Dependencies
from supervisor.checks.preparation import Preparation
from supervisor.checks.reading import read_run, require_its_command
from supervisor.checks.request import CheckRequest
from supervisor.jails.commands import CommandResult, Commands
from supervisor.jails.environment import Network
from supervisor.later import Later
from supervisor.scratch import Scratch
from supervisor.trees.folders import CopyFolder
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.layer import Layer
from supervisor.trees.store import Revision, Store


@dataclass(frozen=True)
class CheckRunner:
    """The scheduler's `Runner`, with real copies and jails."""

    commands: Commands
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
        mounts, failed_setup = copy.command_mounts(), None
        for step in setup:
            result = await self.commands.run(step, mounts, network, tree=target.label)
            if not result.green:
                failed_setup = step
                break
        else:
            result = await self.commands.run(
                command, mounts, network, tree=target.label, time_is_up=time_is_up
            )
        run = await read_run(result, command, copy, network, self.commands.machine)
        return replace(run, failed_setup=failed_setup), result
