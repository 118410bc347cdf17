"""Shares out the ten seconds between a cancelled job's first signal and its death."""

import contextlib
from collections.abc import AsyncIterator

import trio

from supervisor.errors import RunError
from supervisor.signals import Interrupt, catch_signals


class Cancellation:
    """Deadlines that count from the job's first signal."""

    def __init__(self, interrupt: Interrupt) -> None:
        self.interrupt = interrupt
        self._began: float | None = None

    async def began(self) -> float:
        await self.interrupt.wait()
        if self._began is None:
            self._began = trio.current_time()
        return self._began

    @contextlib.asynccontextmanager
    async def allows(self, seconds: float, task: str) -> AsyncIterator[None]:
        """Runs the block until `seconds` after the signal, if one comes."""

        async def stop() -> None:
            await trio.sleep_until(await self.began() + seconds)
            raise RunError(
                f"The job was cancelled ({self.interrupt.name}) before it could {task}: "
                "run it again, with a higher `timeout-minutes` if it timed out."
            )

        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop)
            yield
            nursery.cancel_scope.cancel()


@contextlib.asynccontextmanager
async def watch_cancellation() -> AsyncIterator[Cancellation]:
    async with catch_signals() as interrupt, trio.open_nursery() as nursery:
        cancellation = Cancellation(interrupt)
        nursery.start_soon(cancellation.began)
        yield cancellation
        nursery.cancel_scope.cancel()
