"""Runs each check once per tree."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import trio

from gates import needs
from gates.evidence import CheckRun
from supervisor.checks.builder import LayerBuilder
from supervisor.checks.reading import read_run, require_its_command
from supervisor.checks.ticket import Ticket
from supervisor.jails.environment import Network
from supervisor.trees.store import Revision


@dataclass(frozen=True)
class Subject:
    revision: Revision
    edits_dependencies: bool = False


class Checks:
    def __init__(self, builder: LayerBuilder, nursery: trio.Nursery) -> None:
        self.settings, self.commands, self.pool = builder.settings, builder.commands, builder.pool
        self.store, self.base, self.layer_is_final = builder.store, self.pool.base, builder.is_done
        self._builder = builder
        self._nursery = nursery
        self._tickets: dict[tuple[str, str, int], Ticket] = {}

    def start(self) -> list[Ticket]:
        """Start on the layer, and return the baseline."""
        if self.settings.setup:
            self._nursery.start_soon(self._builder.by_setup)
            return self.request(Subject(self.base))
        tickets = [Ticket(command) for command in self.settings.checks]
        self._tickets = {(self.base.tree, ticket.command, 1): ticket for ticket in tickets}
        self._nursery.start_soon(self._builder.by_baseline, tickets)
        return tickets

    def request(
        self, subject: Subject, commands: Sequence[str] | None = None, attempt: int = 1
    ) -> list[Ticket]:
        """Start the checks on `subject`, but for those that have run or are running."""
        tickets = []
        for command in self.settings.checks if commands is None else commands:
            key = (subject.revision.tree, command, attempt)
            if key not in self._tickets:
                self._tickets[key] = ticket = Ticket(command)
                self._nursery.start_soon(self._settle, ticket, subject)
            tickets.append(self._tickets[key])
        return tickets

    def abandon_all_but(self, trees: Collection[str]) -> None:
        for key, ticket in list(self._tickets.items()):
            if ticket.run is None and key[0] not in (*trees, self.base.tree):
                ticket.scope.cancel()
                del self._tickets[key]

    async def _settle(self, ticket: Ticket, subject: Subject) -> None:
        with ticket.scope:
            run = None if self.settings.setup else await self._run_early(ticket, subject)
            await self.layer_is_final.wait()
            run = run or await self._run(ticket, subject)
            ticket.settle(
                require_its_command(run) if subject.revision.tree == self.base.tree else run
            )

    async def _run_early(self, ticket: Ticket, subject: Subject) -> CheckRun | None:
        """Beside the baseline. It counts only if the baseline adds nothing to the layer."""
        if self.layer_is_final.is_set() or self.pool.size == 1:
            return None
        await self.pool.is_open.wait()
        layer, run = self.pool.layer, None

        async def attempt() -> None:
            nonlocal run
            run = await self._run(ticket, subject)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(attempt)
            await self.layer_is_final.wait()
            if self.pool.layer is not layer:
                nursery.cancel_scope.cancel()
        return run if self.pool.layer is layer else None

    async def _run(self, ticket: Ticket, subject: Subject) -> CheckRun:
        run, wants_network = await self._run_with("offline", ticket, subject)
        if wants_network:
            # Once more through the proxy, which serves the allowed hosts and names the others.
            run, _ = await self._run_with("proxy", ticket, subject)
        return run

    async def _run_with(
        self, network: Network, ticket: Ticket, subject: Subject
    ) -> tuple[CheckRun, bool]:
        revision, command, rebuild = subject.revision, ticket.command, self._builder.rebuild
        setup = rebuild.steps_before(command, edits_dependencies=subject.edits_dependencies)
        if revision.tree == self.base.tree:
            setup = ()
        async with self.pool.lease(revision, ticket.rank) as copy:
            await copy.remove(rebuild.stale_parts if setup else ())
            failed_setup = None
            for step in setup:
                ran = await self.commands.run(step, copy.command_mounts(), network)
                if not ran.green:
                    failed_setup = step
                    break
            else:
                mounts = copy.command_mounts()
                ran = await self.commands.run(
                    command, mounts, network, time_is_up=ticket.patience.enforce
                )
            run = await read_run(ran, command, copy, network, self.commands.machine)
        run = replace(run, failed_setup=failed_setup)
        return run, not (run.green or run.limit) and needs.wants_network(ran.output.tail)
