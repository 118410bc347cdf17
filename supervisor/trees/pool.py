"""A copy for each check that may run at once, refreshed while nobody waits for it."""

import contextlib
from collections.abc import AsyncIterator, Sequence

import trio

from supervisor.trees.fresh import FreshCopy
from supervisor.trees.layer import Layer
from supervisor.trees.store import Revision


class Pool:
    def __init__(
        self, copies: Sequence[FreshCopy], base: Revision, layer: Layer, nursery: trio.Nursery
    ) -> None:
        self.layer = layer
        self.size = len(copies)
        self._base = base
        self._nursery = nursery
        self._idle = list(copies)
        self._ranks: list[int] = []
        self._waiting = trio.lowlevel.ParkingLot()

    def warm(self) -> None:
        while self._idle:
            self._nursery.start_soon(self._refresh, self._idle.pop())

    @contextlib.asynccontextmanager
    async def lease(
        self, revision: Revision, rank: int = 0, only: FreshCopy | None = None
    ) -> AsyncIterator[FreshCopy]:
        """A copy of exactly `revision` and the layer. The lowest rank is served first."""
        copy = await self._wait_for_turn(rank, only)
        ready, released = trio.Event(), trio.Event()
        # In the pool's own task, so that a cancelled check never leaves a copy half written.
        self._nursery.start_soon(self._attend, copy, revision, ready, released)
        try:
            await ready.wait()
            yield copy
        finally:
            released.set()

    async def _wait_for_turn(self, rank: int, only: FreshCopy | None) -> FreshCopy:
        self._ranks.append(rank)
        try:
            await trio.lowlevel.checkpoint()  # Tasks that were started together all queue first.
            while True:
                usable = [copy for copy in self._idle if only in (None, copy)]
                if usable and rank == min(self._ranks):
                    self._idle.remove(usable[0])
                    return usable[0]
                await self._waiting.park()
        finally:
            self._ranks.remove(rank)
            self._waiting.unpark_all()

    async def _attend(
        self, copy: FreshCopy, revision: Revision, ready: trio.Event, released: trio.Event
    ) -> None:
        await copy.refresh(self._base, self.layer)
        await copy.use(revision)
        ready.set()
        await released.wait()
        await self._refresh(copy)

    async def _refresh(self, copy: FreshCopy) -> None:
        await copy.refresh(self._base, self.layer)
        self._idle.append(copy)
        self._waiting.unpark_all()
