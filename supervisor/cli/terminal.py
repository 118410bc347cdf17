"""Takes a job through its loop in a terminal: the signals, the progress and the report."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from supervisor.cli.display import open_display
from supervisor.cli.result import show
from supervisor.errors import RunError
from supervisor.loop.job import Job, Loop
from supervisor.report.record import Record
from supervisor.scratch import Scratch, open_scratch
from supervisor.signals import Interrupt, catch_signals

_T = TypeVar("_T")


async def run_in_terminal(
    loop: Loop, prepare: Callable[[Scratch], Awaitable[Job | Record]], as_json: bool
) -> int:
    """Returns the exit code. `prepare` gives a record where the verdict is clear without a run."""
    async with catch_signals() as interrupt, open_scratch() as scratch:
        job = await unless_interrupted(lambda: prepare(scratch), interrupt)
        if isinstance(job, Record):
            return show(job, as_json)
        with open_display(job.settings) as progress:
            record = await loop(job, scratch, progress, interrupt)
        return show(record, as_json)


async def unless_interrupted(work: Callable[[], Awaitable[_T]], interrupt: Interrupt) -> _T:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(interrupt.cancel, nursery.cancel_scope)
        result = await work()
        nursery.cancel_scope.cancel()
        return result
    raise RunError(f"It was stopped by {interrupt.name}: run it again to finish.")
