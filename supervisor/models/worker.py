"""The supervisor's end of a worker, which may be slow, dead or hostile."""

import contextlib
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

import trio

import sandbox
from agents import messages
from agents.messages import FrameError, Order, Prompt, Report, ShellResult, TurnEnd, Warm
from supervisor.broker.broker import Broker, Turn
from supervisor.broker.failures import DeclinedError, Problem, full_context
from supervisor.broker.statuses import FULL_CONTEXT
from supervisor.errors import RunError

Shell = Callable[[str], Awaitable[str]]

# How long a worker may go with no model call, no shell command and no answer.
_IDLE_SECONDS = 120
# 50 turns make nowhere near this many.
_SHELL_CALLS = 2000
_LAST_WORDS_BYTES = 2000
_LAST_WORDS_SECONDS = 1


@dataclass(frozen=True)
class Result:
    """How a worker's turn ended."""

    stop: Literal["done", "turns", "budget", "error"]
    text: str = ""
    error: str = ""  # A clause that says what went wrong.
    output: Any = None
    advice: str = ""  # A clause that says what to do about `error`, where that is known.


class Worker:
    """Sends prompts to one jailed agent, serves its shell calls, and notices its death."""

    def __init__(self, broker: Broker, control: trio.SocketListener) -> None:
        self.broker = broker
        self.wanted = trio.Event()
        self._control = control
        self._orders, self._unsent = trio.open_memory_channel[Order](math.inf)
        self._received, self._reports = trio.open_memory_channel[Report](0)
        self._one_turn = trio.Lock()
        self._life = trio.CancelScope()
        self._cause_of_death = ""
        self._output = b""

    def warm(self, model: str) -> None:
        self.wanted.set()
        self._orders.send_nowait(Warm(model=model))

    async def turn(self, prompt: Prompt, shell: Shell | None = None) -> Result:
        """Raises the broker's RunError if Claude is down or refuses the key."""
        self.wanted.set()
        async with self._one_turn:
            with self.broker.turn(prompt.model) as turn:
                self._orders.send_nowait(prompt)
                try:
                    end = await self._turn_end(shell)
                except BaseException:
                    self.lost("its last turn was cut short")  # Its answer would go to the next.
                    raise
        if isinstance(turn.stop, RunError):
            raise turn.stop
        if isinstance(turn.stop, DeclinedError):
            return _failed(turn.stop.problem)
        if turn.stop:
            return Result("budget", end.text if end else "")
        if end is None:
            return Result("error", error=f"its worker was lost ({self._cause_of_death})")
        if problem := _problem(turn, end):
            return _failed(problem)
        return Result(end.stop, end.text, output=end.output)

    def hear(self, output: bytes) -> None:
        self._output = (self._output + output)[-_LAST_WORDS_BYTES:]

    def lost(self, cause: str) -> None:
        self._cause_of_death = self._cause_of_death or cause
        self._received.close()
        self._life.cancel()

    async def attend(self, running: sandbox.Running) -> None:
        """Carry messages both ways until the worker is lost."""
        with self._life:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._carry)
                outcome = await running.wait()
                last_line = self._output.decode(errors="replace").strip().rpartition("\n")[2]
                if outcome.limit == "disk":  # A worker has no allowance to use up.
                    self.lost("the disk is full: free some room, or point TMPDIR at a larger one")
                elif outcome.limit:
                    self.lost(f"it met its {outcome.limit} limit")
                self.lost(f"exit code {outcome.exit_code}: {last_line:.300}".removesuffix(": "))

    async def _carry(self) -> None:
        async with await self._control.accept() as stream, trio.open_nursery() as nursery:
            channel = messages.to_worker(stream)
            nursery.start_soon(self._send_orders, channel)
            try:
                while True:
                    await self._received.send(await channel.receive())
            except FrameError as error:
                await trio.sleep(_LAST_WORDS_SECONDS)  # Its exit would say more.
                self.lost(str(error))
            except trio.ClosedResourceError:
                pass  # It is lost already.

    async def _send_orders(self, channel: messages.Channel[Order, Report]) -> None:
        with contextlib.suppress(FrameError):  # The receiving side sees it too.
            async for order in self._unsent:
                await channel.send(order)

    async def _turn_end(self, shell: Shell | None) -> TurnEnd | None:
        for _ in range(_SHELL_CALLS):
            report = await self._next_report()
            if report is None or isinstance(report, TurnEnd):
                return report
            if shell is None:
                break
            if "\0" in report.command:
                text = "Not run: a command cannot hold a NUL character."
            else:
                text = await shell(report.command)
            self._orders.send_nowait(ShellResult(number=report.number, text=text))
        self.lost("it asked for commands that it may not run")
        return None

    async def _next_report(self) -> Report | None:
        patience: float = _IDLE_SECONDS
        while patience > 0:
            with trio.move_on_after(patience):
                return await anext(self._reports, None)
            patience = _IDLE_SECONDS - self.broker.idle_seconds
        self.lost(f"it did nothing for {_IDLE_SECONDS} seconds")
        return None


def _problem(turn: Turn, end: TurnEnd) -> Problem | None:
    """A turn whose last call failed has failed, even if the CLI took half a reply for an answer."""
    if turn.problem or end.stop != "error":
        return turn.problem
    # The CLI makes no call when its own count says that the prompt cannot fit.
    return (
        full_context(f"{end.error:.200}") if FULL_CONTEXT.search(end.error) else Problem(end.error)
    )


def _failed(problem: Problem) -> Result:
    cause = " ".join(problem.cause.split())[:400].rstrip(".")
    return Result("error", error=cause, advice=problem.advice)
