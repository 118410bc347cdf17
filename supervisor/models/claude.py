"""A run's use of Claude: one key and one budget for all of its agents."""

import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import trio

import sandbox
from supervisor.broker.account import Account
from supervisor.broker.prices import require_price
from supervisor.errors import RunError
from supervisor.keys import Keys
from supervisor.models.claude_judge import JUDGE_MODEL, ClaudeJudge
from supervisor.models.launch import Launcher
from supervisor.models.reviewer import Reviewer, reviewer_models
from supervisor.models.worker import Worker
from supervisor.scratch import Scratch
from supervisor.settings import Settings


class Claude:
    def __init__(self, settings: Settings, account: Account, launcher: Launcher) -> None:
        self._settings = settings
        self._account = account
        self._launcher = launcher

    @property
    def cost_by_role(self) -> dict[str, float]:
        return dict(self._account.ledger.spent)

    async def check_prices(self, *, fixer: bool) -> None:
        """Raises RunError for a model whose calls could not be held to the cap."""
        models = dict.fromkeys((JUDGE_MODEL, *reviewer_models(self._settings)), "reviewer_model")
        if fixer:
            models[self._settings.fixer_model] = "fixer_model"
        for model, setting in models.items():
            await trio.to_thread.run_sync(require_price, model, setting)
        await self._account.upstream()  # Now, while the workers are still starting.

    @contextlib.asynccontextmanager
    async def fixer_worker(
        self, mounts: tuple[sandbox.Mount, ...], cwd: Path
    ) -> AsyncIterator[Worker]:
        """The worker for a `Fixer`. It starts now, before the tree that it will edit is there."""
        async with self._launcher.worker("fixer", mounts, cwd) as worker:
            worker.warm(self._settings.fixer_model)
            yield worker

    @contextlib.asynccontextmanager
    async def reviewer(
        self, mounts: tuple[sandbox.Mount, ...], cwd: Path
    ) -> AsyncIterator[Reviewer]:
        async with self._launcher.worker("reviewer", mounts, cwd) as worker:
            yield Reviewer(worker)

    @contextlib.asynccontextmanager
    async def judge(self) -> AsyncIterator[ClaudeJudge]:
        async with self._launcher.worker("judge", (), Path("/tmp")) as worker:
            yield ClaudeJudge(worker)


@contextlib.asynccontextmanager
async def open_claude(
    settings: Settings,
    keys: Keys,
    scratch: Scratch,
    etc: sandbox.Mount,
    on_spend: Callable[[float], None],
) -> AsyncIterator[Claude]:
    """`on_spend` hears the run's total after each call."""
    if keys.claude is None:
        raise RunError(
            "There is no key for Claude: set ANTHROPIC_API_KEY in the environment or in .env.local."
        )
    account = Account(keys.anthropic_url, keys.claude, settings.max_cost_usd, on_spend)
    async with contextlib.aclosing(account):
        yield Claude(settings, account, Launcher(account, scratch, etc))
