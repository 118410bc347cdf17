"""Builds the dependency layer: the only runs that get the network, and only on the base."""

from dataclasses import dataclass, field

import trio

from gates.decision import how_it_failed
from supervisor.checks.harvest import fetch_build_wheels, harvest, only_installs
from supervisor.checks.reading import complaint, read_run, require_its_command
from supervisor.checks.rebuild import Rebuild
from supervisor.checks.ticket import Ticket
from supervisor.errors import RunError
from supervisor.jails.commands import Commands
from supervisor.scratch import Scratch
from supervisor.settings import Settings
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.pool import Pool
from supervisor.trees.store import Store


@dataclass
class LayerBuilder:
    settings: Settings
    commands: Commands
    pool: Pool
    store: Store
    scratch: Scratch
    is_done: trio.Event = field(default_factory=trio.Event)
    rebuild: Rebuild = field(default_factory=Rebuild)

    async def by_setup(self) -> None:
        async with self.pool.lease(self.pool.base) as copy:
            first = copy.layer
            for command in self.settings.setup:
                ran = await self.commands.run(command, copy.command_mounts(), "host")
                if not ran.green:
                    run = await read_run(ran, command, copy, "host", self.commands.machine)
                    raise RunError(complaint(f"`setup` {how_it_failed(run)}", run))
            await self._fetch_build_wheels(copy, [*self.settings.setup, *self.settings.checks])
            self.pool.layer = layer = await harvest(copy, self.scratch, everything=True)
        root = self.store.checkout.root
        self.rebuild = Rebuild.after_setup(self.settings.setup, first, layer, root)
        self._finish()

    async def by_baseline(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            command = ticket.command
            async with self.pool.lease(self.pool.base) as copy:
                ran = await self.commands.run(command, copy.command_mounts(), "host")
                run = await read_run(ran, command, copy, "host", self.commands.machine)
                ticket.settle(require_its_command(run))
                await self._fetch_build_wheels(copy, [command])
                self.pool.layer = layer = await harvest(copy, self.scratch, everything=False)
            if only_installs(command) and layer.holds_installed_copy(self.store.checkout.root):
                self.rebuild = Rebuild([command], always=True)  # It installs for the other checks.
        self._finish()

    def _finish(self) -> None:
        self.is_done.set()
        self.pool.spread_layer()

    async def _fetch_build_wheels(self, copy: FreshCopy, commands: list[str]) -> None:
        # If this fails, a later build reports the host that it lacks.
        if command := await fetch_build_wheels(commands, self.store, self.pool.base.commit):
            await self.commands.run(command, copy.command_mounts(), "host")
