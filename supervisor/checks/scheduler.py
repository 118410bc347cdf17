"""Decides which check runs when, and on which copy of the tree.

A check needs a copy to itself, and copies are costly to make. So the scheduler keeps a few, with
one task for each. That task takes the next check from a shared queue, runs it, and puts the copy
back as it was while the caller goes on with the result.

Three rules keep the wait short:

- A result is reused. The same request gets the same run, whoever asks and however often.
- A check can be started *ahead*, on the chance that it will be needed. It runs only when no needed
  check is waiting, and is stopped and queued again if one is.
- A further copy is made only when the others have been busy for as long as one takes to make, or
  when there is time to spare. A copy takes first runs before repeats, and of those it prefers one
  on the tree that it already holds.
"""

import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, Protocol, TypeVar

import trio

import sandbox
from gates.runs import CheckRun
from supervisor.checks.request import CheckRequest, Purpose
from supervisor.tasks import Later

logger = logging.getLogger(__name__)

_Copy = TypeVar("_Copy")
_TICK_SECONDS = 0.25


class Copies(Protocol[_Copy]):
    """The work that the scheduler orders. It alone knows what a copy is."""

    async def make_copy(self) -> _Copy: ...

    async def run(
        self, copy: _Copy, request: CheckRequest, time_is_up: Callable[[], Awaitable[None]]
    ) -> CheckRun:
        """It may be cancelled at any point."""

    async def reset(self, copy: _Copy) -> None:
        """Undo whatever ran on `copy`."""


class PendingCheck:
    """A check that has been asked for. Any number of callers may wait for its result."""

    def __init__(self, request: CheckRequest) -> None:
        self.request = request
        self._result: Later[CheckRun | None] = Later()  # None if it is cancelled.
        self._is_needed = False
        self._running: trio.CancelScope | None = None
        self._seconds = math.inf

    async def result(self) -> CheckRun:
        if (run := await self._result.get()) is None:
            raise RuntimeError(f"{self.request.command!r} was cancelled, but is waited for")
        return run

    def stop_after(self, seconds: float) -> None:
        """Set a time limit. It counts from the command's start, even if that has passed."""
        self._seconds = seconds

    @property
    def _is_queued(self) -> bool:
        return not (self._running or self._result.if_ready())

    def _interrupt(self) -> None:
        if self._running:
            self._running.cancel()

    async def _time_is_up(self) -> None:
        elapsed = 0.0
        while elapsed < self._seconds:
            await sandbox.sleep_awake(_TICK_SECONDS)
            elapsed += _TICK_SECONDS


async def results_of(checks: Iterable[PendingCheck]) -> list[CheckRun]:
    return [await check.result() for check in checks]


class Scheduler(Generic[_Copy]):
    """The queue of checks, and the copies that they run on. Nothing runs outside `serve`."""

    def __init__(self, copies: Copies[_Copy], most_copies: int) -> None:
        self._work = copies
        self._most_copies = most_copies
        self._checks: dict[tuple[object, ...], PendingCheck] = {}  # In the order of asking.
        self._copies = 0
        self._idle_copies = 0
        self._copies_wanted = 1
        self._change = trio.lowlevel.ParkingLot()

    def submit(self, request: CheckRequest, *, ahead: bool = False) -> PendingCheck:
        """Queue `request`, unless it has been asked before. Asking without `ahead` promotes it."""
        check = self._checks.setdefault(request.key, PendingCheck(request))
        check._is_needed |= not ahead
        self._make_room()
        self._change.unpark_all()
        return check

    def cancel(self, checks: Iterable[PendingCheck]) -> None:
        """Stop and forget those that have no result yet. Nobody may be waiting for them."""
        for check in checks:
            if check._result.if_ready() is None and self._checks.get(check.request.key) is check:
                check._interrupt()
                check._result.set(None)
                del self._checks[check.request.key]

    def use_spare_time(self) -> None:
        """Make the second copy now, which every proof has work for."""
        self._copies_wanted = 2
        self._change.unpark_all()

    async def serve(self) -> None:
        """Run checks until cancelled."""
        async with trio.open_nursery() as nursery:
            while True:
                began = trio.current_time()
                copy = await self._work.make_copy()
                self._copies += 1
                nursery.start_soon(self._serve_on, copy)
                if self._copies == self._most_copies:
                    break
                await self._until_busy_for(trio.current_time() - began)

    async def _until_busy_for(self, seconds: float) -> None:
        def is_wanted() -> bool:
            return self._copies < self._copies_wanted

        while not is_wanted():
            await self._until(lambda: not self._idle_copies or is_wanted())
            with trio.move_on_after(seconds) as waiting:
                await self._until(lambda: self._idle_copies > 0 or is_wanted())
            if waiting.cancelled_caught:
                return

    async def _serve_on(self, copy: _Copy) -> None:
        tree = ""
        while True:
            if check := self._next_check(tree):
                await self._run(check, copy)
                await self._work.reset(copy)
                tree = check.request.tree
            else:
                await self._idle()

    async def _idle(self) -> None:
        self._idle_copies += 1
        self._change.unpark_all()
        await self._until(lambda: self._next_check() is not None)
        self._idle_copies -= 1
        self._change.unpark_all()

    def _next_check(self, tree: str = "") -> PendingCheck | None:
        def urgency(check: PendingCheck) -> tuple[bool, ...]:
            # Repeats are short, so they best fill the time that the long runs leave at the end.
            is_first_run = check.request.purpose is not Purpose.REPEAT
            return check._is_needed, is_first_run, check.request.tree == tree

        queued = [check for check in self._checks.values() if check._is_queued]
        return max(queued, key=urgency, default=None)

    async def _run(self, check: PendingCheck, copy: _Copy) -> None:
        request = check.request
        logger.debug("Starting %r on %s.", request.command, request.target.label)
        with trio.CancelScope() as check._running:
            self._make_room()
            run = await self._work.run(copy, request, check._time_is_up)
            await trio.lowlevel.checkpoint_if_cancelled()
            check._result.set(run)
        if check._running.cancelled_caught:
            logger.debug("Stopped %r on %s.", request.command, request.target.label)
        check._running = None
        self._change.unpark_all()

    def _make_room(self) -> None:
        """Stop one run that was started ahead for each needed check that no copy is free for."""
        checks = self._checks.values()
        waiting = sum(check._is_needed and check._is_queued for check in checks)
        running = [c for c in checks if c._running and not c._running.cancel_called]
        free = self._copies - len(running)
        latest_first = [check for check in reversed(running) if not check._is_needed]
        for check in latest_first[: max(0, waiting - free)]:
            check._interrupt()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._change.park()
