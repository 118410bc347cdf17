"""What all of a run's brokers share: the key, the budget and the connection to Anthropic."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from supervisor.broker.ledger import Ledger
from supervisor.broker.outage import OnWait
from supervisor.keys import ClaudeKey

if TYPE_CHECKING:
    from supervisor.broker.upstream import Upstream


class Account:
    """A run's sign-in, budget and connection.

    `on_spend` hears the total after each call, and `on_wait` a sentence while Claude is down.
    """

    def __init__(
        self,
        url: str,
        key: ClaudeKey,
        cap_usd: float,
        on_spend: Callable[[float], None],
        on_wait: OnWait = lambda _: None,
    ) -> None:
        self.on_wait = on_wait
        self.ledger = Ledger(cap_usd, on_spend)
        self.has_api_key = key.kind == "api_key"
        self._url = url
        self._key = key
        self._upstream: Upstream | None = None
        self._connecting = trio.Lock()

    async def upstream(self) -> "Upstream":
        async with self._connecting:
            if self._upstream is None:
                self._upstream = await trio.to_thread.run_sync(self._make_upstream)
        return self._upstream

    async def aclose(self) -> None:
        if self._upstream:
            with trio.CancelScope(shield=True):
                await self._upstream.aclose()

    def _make_upstream(self) -> "Upstream":
        # Late and in a thread: httpx and the certificates load while the workers start.
        from supervisor.broker.upstream import Upstream

        return Upstream(self._url, self._key)
