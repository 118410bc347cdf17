"""A copy for each check that may run at once, refreshed while nobody waits for it."""

import contextlib
from collections.abc import AsyncIterator, Sequence

import trio

from supervisor.trees.fresh import FreshCopy
from supervisor.trees.layer import Layer
from supervisor.trees.store import Revision


class Pool:
    def __init__(self, copies: Sequence[FreshCopy], base: Revision, nursery: trio.Nursery) -> None:
        self.layer = Layer()
        self.is_open = trio.Event()
        self.size = len(copies)
        self.base = base
        self._nursery = nursery
        self._unmade = list(copies)
        self._idle: list[FreshCopy] = []
        self._seconds_to_make = 0.0
        self._ranks: list[int] = []
        self._waiting = trio.lowlevel.ParkingLot()

    def open(self, layer: Layer) -> None:
        """Leases wait until now."""
        self.layer = layer
        self.is_open.set()
        self._nursery.start_soon(self._make, self._unmade.pop(0))

    def spread_layer(self) -> None:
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
        self._nursery.start_soon(self._attend, copy, revision, ready, released, only is None)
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
        self,
        copy: FreshCopy,
        revision: Revision,
        ready: trio.Event,
        released: trio.Event,
        is_a_check: bool,
    ) -> None:
        await copy.refresh(self.base, self.layer)
        await copy.use(revision)
        ready.set()
        # Another copy pays only where a check takes longer than the copy does to make.
        with trio.move_on_after(self._seconds_to_make):
            await released.wait()
        if is_a_check and self._unmade and not released.is_set():
            self._nursery.start_soon(self._make, self._unmade.pop(0))
        await released.wait()
        await self._refresh(copy)

    async def _make(self, copy: FreshCopy) -> None:
        began = trio.current_time()
        await self._refresh(copy)
        self._seconds_to_make = trio.current_time() - began

    async def _refresh(self, copy: FreshCopy) -> None:
        await copy.refresh(self.base, self.layer)
        self._idle.append(copy)
        self._waiting.unpark_all()
