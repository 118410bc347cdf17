"""Builds the layer, runs the baseline, and runs each check once per tree."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import trio

from gates import needs
from gates.decision import how_it_failed
from gates.evidence import CheckRun
from gates.wording import printable
from supervisor.checks.harvest import fetch_build_wheels, harvest, only_installs
from supervisor.checks.lacks import lacks
from supervisor.checks.rebuild import Rebuild
from supervisor.errors import RunError
from supervisor.jails.commands import Commands, Patience, Ran
from supervisor.jails.environment import Network
from supervisor.scratch import Scratch
from supervisor.settings import Settings
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.pool import Pool
from supervisor.trees.store import Revision, Store

OUTPUT_CHARACTERS = 4000


@dataclass(frozen=True)
class Subject:
    revision: Revision
    edits_dependencies: bool = False


@dataclass
class Ticket:
    command: str
    rank: int = field(default_factory=itertools.count(1).__next__)
    patience: Patience = field(default_factory=Patience)
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    run: CheckRun | None = None
    _done: trio.Event = field(default_factory=trio.Event)

    def settle(self, run: CheckRun) -> None:
        self.run = run
        self._done.set()

    async def result(self) -> CheckRun:
        await self._done.wait()
        assert self.run is not None
        return self.run


@dataclass
class Checks:
    settings: Settings
    commands: Commands
    pool: Pool
    store: Store
    scratch: Scratch
    base: Revision
    nursery: trio.Nursery
    layer_is_final: trio.Event = field(default_factory=trio.Event)
    _rebuild: Rebuild = field(default_factory=Rebuild)
    _tickets: dict[tuple[str, str, int], Ticket] = field(default_factory=dict)

    def start(self) -> list[Ticket]:
        """Start on the layer, and return the baseline."""
        if self.settings.setup:
            self.nursery.start_soon(self._build_by_setup)
            return self.request(Subject(self.base))
        tickets = [Ticket(command) for command in self.settings.checks]
        self._tickets = {(self.base.tree, ticket.command, 1): ticket for ticket in tickets}
        self.nursery.start_soon(self._build_by_baseline, tickets)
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
                self.nursery.start_soon(self._settle, ticket, subject)
            tickets.append(self._tickets[key])
        return tickets

    def abandon_all_but(self, trees: Collection[str]) -> None:
        for key, ticket in list(self._tickets.items()):
            if ticket.run is None and key[0] not in (*trees, self.base.tree):
                ticket.scope.cancel()
                del self._tickets[key]

    async def _build_by_setup(self) -> None:
        first = self.pool.layer
        async with self.pool.lease(self.base) as copy:
            for command in self.settings.setup:
                ran = await self.commands.run(command, copy.command_mounts(), "host")
                if not ran.green:
                    run = await self._describe(ran, command, copy, "host")
                    raise RunError(_complaint(f"`setup` {how_it_failed(run)}", run))
            await self._fetch_build_wheels(copy, [*self.settings.setup, *self.settings.checks])
            self.pool.layer = layer = await harvest(copy, self.scratch, everything=True)
        root = self.store.checkout.root
        self._rebuild = Rebuild.after_setup(self.settings.setup, first, layer, root)
        self._finish_layer()

    async def _build_by_baseline(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            command = ticket.command
            async with self.pool.lease(self.base) as copy:
                ran = await self.commands.run(command, copy.command_mounts(), "host")
                ticket.settle(_found(await self._describe(ran, command, copy, "host")))
                await self._fetch_build_wheels(copy, [command])
                self.pool.layer = layer = await harvest(copy, self.scratch, everything=False)
            if only_installs(command) and layer.holds_installed_copy(self.store.checkout.root):
                self._rebuild = Rebuild([command], always=True)  # It installs for the other checks.
        self._finish_layer()

    def _finish_layer(self) -> None:
        self.layer_is_final.set()
        self.pool.spread_layer()

    async def _fetch_build_wheels(self, copy: FreshCopy, commands: list[str]) -> None:
        # If this fails, a later build reports the host that it lacks.
        if command := await fetch_build_wheels(commands, self.store, self.base.commit):
            await self.commands.run(command, copy.command_mounts(), "host")

    async def _settle(self, ticket: Ticket, subject: Subject) -> None:
        with ticket.scope:
            run = None if self.settings.setup else await self._run_early(ticket, subject)
            await self.layer_is_final.wait()
            run = run or await self._run(ticket, subject)
            ticket.settle(_found(run) if subject.revision.tree == self.base.tree else run)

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
        revision, command = subject.revision, ticket.command
        setup = self._rebuild.steps_before(command, edits_dependencies=subject.edits_dependencies)
        if revision.tree == self.base.tree:
            setup = ()
        async with self.pool.lease(revision, ticket.rank) as copy:
            await copy.remove(self._rebuild.stale_parts if setup else ())
            failed_setup = None
            for step in setup:
                ran = await self.commands.run(step, copy.command_mounts(), network)
                if not ran.green:
                    failed_setup = step
                    break
            else:
                mounts = copy.command_mounts()
                ran = await self.commands.run(command, mounts, network, ticket.patience)
            run = await self._describe(ran, command, copy, network, failed_setup)
        return run, not (run.green or run.limit) and needs.wants_network(ran.output.tail)

    async def _describe(
        self,
        ran: Ran,
        command: str,
        copy: FreshCopy,
        network: Network,
        failed_setup: str | None = None,
    ) -> CheckRun:
        layer = self.pool.layer
        return CheckRun(
            command=command,
            tree=copy.revision.tree,
            exit_code=ran.outcome.exit_code,
            seconds=round(ran.outcome.seconds, 3),
            output=ran.output.tail[-OUTPUT_CHARACTERS:],
            limit=ran.outcome.limit,
            needs=await lacks(ran, network, self.commands.machine, self.store.checkout, layer),
            failed_setup=failed_setup,
            rewrote=tuple(map(printable, await copy.rewritten() if ran.green else ())),
            log=ran.log,
        )


def _found(baseline: CheckRun) -> CheckRun:
    if needs.lacks_program(baseline.exit_code, baseline.output):
        raise RunError(_complaint("A check names a command that was not found", baseline))
    return baseline


def _complaint(what: str, run: CheckRun) -> str:
    said = " ".join(" ".join(run.output.strip().splitlines()[-3:]).split())[-400:] or "no output"
    cure = "correct it, install what it needs with `setup`, or put that on PATH"
    if "Read-only file system" in run.output:
        cure = "toolchains are read-only, so install into the checkout (as in .venv) or the home"
    elif run.needs:
        cure = f"add {run.needs[0].value} to `{run.needs[0].setting}`"
    return f"{what} (`{run.command}`: {said}): {cure}."
