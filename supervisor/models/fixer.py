"""The agent that writes the change. It keeps one conversation for the whole run."""

from dataclasses import dataclass
from typing import Literal

from agents.messages import Begin, FixerTask, Revise
from supervisor.errors import RunError
from supervisor.models.worker import Shell, Worker


@dataclass(frozen=True)
class FixerTurn:
    summary: str  # Its last words, which are a summary only if it is done.
    stop: Literal["done", "turns", "budget"]


class Fixer:
    def __init__(self, worker: Worker, model: str, shell: Shell) -> None:
        self._worker = worker
        self._model = model
        self._shell = shell
        self._out_of_budget = False
        worker.warm(model)

    @property
    def can_continue(self) -> bool:
        return not self._out_of_budget and self._worker.broker.can_afford_more

    async def begin(self, task: FixerTask) -> FixerTurn:
        return await self._turn(Begin(model=self._model, task=task))

    async def revise(self, note: str) -> FixerTurn:
        return await self._turn(Revise(model=self._model, note=note))

    async def _turn(self, prompt: Begin | Revise) -> FixerTurn:
        result = await self._worker.turn(prompt, self._shell)
        if result.stop == "error":
            advice = result.advice or "run again, and try `agent-gate doctor` if it happens twice"
            raise RunError(f"The fixer stopped, since {result.error}: {advice}.")
        self._out_of_budget = result.stop == "budget"
        return FixerTurn(result.text, result.stop)
