"""Time that leaves out the spells in which this process was suspended, as by Ctrl-Z."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

_Result = TypeVar("_Result")

_STEP_SECONDS = 0.5
# A step that overruns by more than this was not merely slow to be scheduled.
_SLACK_SECONDS = 0.5


class Stopwatch:
    """Measures time awake. It notices a suspension only while `run` is running."""

    def __init__(self) -> None:
        self.suspended = 0.0
        self._began = trio.current_time()
        self._last_seen = time.monotonic()

    def read(self) -> float:
        """The seconds for which this process has been awake since the stopwatch was made."""
        # The real clock finds the gaps, so that a jump of a mock clock is not taken for one.
        now = time.monotonic()
        gap, self._last_seen = now - self._last_seen, now
        if gap > _STEP_SECONDS + _SLACK_SECONDS:
            self.suspended += gap - _STEP_SECONDS
        return max(trio.current_time() - self._began - self.suspended, 0)

    async def run(self, seconds: float = math.inf) -> None:
        """Returns once the stopwatch reads `seconds`."""
        await trio.lowlevel.checkpoint()
        while (left := seconds - self.read()) > 1e-6:  # noqa: ASYNC110
            await trio.sleep(min(left, _STEP_SECONDS))


async def sleep_awake(seconds: float) -> None:
    """Like `trio.sleep`, but time spent suspended does not count."""
    if seconds == math.inf:
        await trio.sleep_forever()
    await Stopwatch().run(seconds)


async def within(seconds: float, step: Callable[[], Awaitable[_Result]]) -> _Result | None:
    """What `step` returns, or None if it takes longer than `seconds` of time awake."""
    stopwatch = Stopwatch()
    result = None
    async with trio.open_nursery() as nursery:

        async def give_up() -> None:
            await stopwatch.run(seconds)
            nursery.cancel_scope.cancel()

        nursery.start_soon(give_up)
        result = await step()
        nursery.cancel_scope.cancel()
    return result
