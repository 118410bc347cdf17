"""A check's result, to be waited for by all who need it."""

import itertools
import math
from dataclasses import dataclass, field

import trio

from gates.evidence import CheckRun


@dataclass
class Patience:
    """A time limit that can be set once the command is already running."""

    seconds: float = math.inf
    _known: trio.Event = field(default_factory=trio.Event)

    def set(self, seconds: float) -> None:
        self.seconds = seconds
        self._known.set()

    async def enforce(self) -> None:
        began = trio.current_time()
        await self._known.wait()
        await trio.sleep_until(began + self.seconds)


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


async def results(tickets: list[Ticket]) -> list[CheckRun]:
    return [await ticket.result() for ticket in tickets]
