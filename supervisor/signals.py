"""SIGINT, SIGTERM and SIGHUP as a request to wrap up, never as an exception."""

import contextlib
import signal
from collections.abc import AsyncIterator

import trio


class Interrupt:
    """A request to stop, made by a signal, that any task can wait for."""

    def __init__(self) -> None:
        self.name: str | None = None  # The first signal's name, once one has come.
        self._event = trio.Event()

    def fire(self, name: str) -> None:
        self.name = self.name or name
        self._event.set()

    async def wait(self) -> None:
        await self._event.wait()

    async def cancel(self, scope: trio.CancelScope) -> None:
        """Cancel `scope` when a signal comes."""
        await self.wait()
        scope.cancel()


@contextlib.asynccontextmanager
async def catch_signals() -> AsyncIterator[Interrupt]:
    interrupt = Interrupt()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    wanted = (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP]))
    with trio.open_signal_receiver(*wanted) as signals:

        async def listen() -> None:
            async for number in signals:
                interrupt.fire(signal.Signals(number).name)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(listen)
            yield interrupt
            nursery.cancel_scope.cancel()
