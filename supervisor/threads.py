"""Long computations, kept off the event loop so that a signal is heard at once."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import trio

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


async def in_thread(function: Callable[[*_Arguments], _Result], *args: *_Arguments) -> _Result:
    """Call `function` in a thread. It must only compute: once cancelled, nobody waits for it."""
    return await trio.to_thread.run_sync(function, *args, abandon_on_cancel=True)
