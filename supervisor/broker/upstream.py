"""The calls to Anthropic: the only place where the key is unwrapped. Slow to import."""

import contextlib
import json
from collections.abc import AsyncIterator

import httpx
import httpx_sse
import trio

from supervisor.broker.allowed import Json
from supervisor.broker.failures import TransientError
from supervisor.broker.meter import Meter
from supervisor.broker.server import Reply
from supervisor.broker.statuses import failure_for, what_it_says
from supervisor.errors import RunError
from supervisor.keys import ClaudeKey

_CONNECT_SECONDS = 10
# The longest that Claude Code itself lets a stream be silent, since a gateway may drop the pings.
_SILENCE_SECONDS = 300
# A reply that is not streamed is silent until it is whole.
_PLAIN_REPLY_SECONDS = 600
_COUNT_SECONDS = 60
# No reply of MAX_OUTPUT_TOKENS comes near this.
_REPLY_BYTES = 32 * 1024**2
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Upstream:
    """A run's connection to the service that serves Claude."""

    def __init__(self, url: str, key: ClaudeKey) -> None:
        self._has_connected = False
        self._key = key
        try:
            self._client = httpx.AsyncClient(base_url=url)
        except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            raise RunError(
                f"No connection to Anthropic can be set up ({type(error).__name__}): "
                "check ANTHROPIC_BASE_URL, and the proxy and certificate variables."
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def relay(
        self, target: str, headers: dict[str, str], body: Json, meter: Meter, reply: Reply
    ) -> None:
        """One attempt at a Messages call. Nothing reaches `reply` before the message starts."""
        patience = _SILENCE_SECONDS if body.get("stream") else _PLAIN_REPLY_SECONDS
        async with self._post(target, headers, body, patience, meter) as response:
            if body.get("stream"):
                await self._relay_events(response, meter, reply)
            else:
                meter.read_message(await response.aread())
                reply.send(200, self._masked(response.text).encode())

    async def _relay_events(self, response: httpx.Response, meter: Meter, reply: Reply) -> None:
        failure = TransientError("a reply that was cut short")
        # Leaving the loop would strand httpx's generators, whereas a cancellation unwinds them.
        with trio.CancelScope() as reading:
            async for event in httpx_sse.EventSource(response).aiter_sse():
                if reading.cancel_called or not event.data:
                    continue
                data = self._masked(event.data)
                try:
                    if response.num_bytes_downloaded > _REPLY_BYTES:
                        raise TransientError("a reply without end")
                    meter.read_event(data)
                except TransientError as error:
                    failure = error
                    reading.cancel()
                else:
                    if meter.started:
                        reply.send_event(self._masked(event.event), data)
        if not meter.finished:
            raise failure

    async def count(self, target: str, headers: dict[str, str], body: Json) -> int:
        """One attempt at count_tokens, which is free."""
        async with self._post(target, headers, body, _COUNT_SECONDS, Meter()) as response:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                tokens = json.loads(await response.aread())["input_tokens"]
                if type(tokens) is int and tokens > 0:
                    return tokens
        raise TransientError("a reply that is not a count")

    @contextlib.asynccontextmanager
    async def _post(
        self, target: str, headers: dict[str, str], body: Json, patience: float, meter: Meter
    ) -> AsyncIterator[httpx.Response]:
        secret = self._key.secret.get_secret_value()
        ours = {"content-type": "application/json", "accept-encoding": "identity"}
        if self._key.kind == "api_key":
            ours["x-api-key"] = secret
        else:
            ours["authorization"] = f"Bearer {secret}"
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        try:
            async with self._client.stream(
                "POST",
                target,
                headers=headers | ours,
                content=text.encode(errors="replace"),
                timeout=httpx.Timeout(patience, connect=_CONNECT_SECONDS),
            ) as response:
                self._has_connected = True
                if response.status_code != 200:
                    meter.unbilled = not response.is_success
                    await response.aread()
                    said = self._masked(response.text)
                    raise failure_for(response.status_code, response.headers, said, self._key.kind)
                if response.headers.get("content-type", "").startswith("text/html"):
                    await response.aread()
                    said = what_it_says(self._masked(response.text))
                    raise TransientError(f"a firewall's or proxy's answer: {said}")
                yield response
        except httpx.HTTPError as error:
            meter.unbilled |= isinstance(error, _NEVER_SENT)
            if isinstance(error, httpx.ReadTimeout):
                raise TransientError(f"silence for {patience} seconds") from None
            cause = self._masked(f"{type(error).__name__}: {error}".removesuffix(": "))
            raise TransientError(cause, few_tries=not self._has_connected) from None

    def _masked(self, text: str) -> str:
        """A gateway's error may quote the request's headers, in JSON that escapes any character."""
        secret = self._key.secret.get_secret_value()
        if "\\" in text:
            with contextlib.suppress(ValueError, RecursionError):
                plain = json.dumps(json.loads(text))
                if (escaped := json.dumps(secret)[1:-1]) in plain:
                    return plain.replace(escaped, "[key]")
        return text.replace(secret, "[key]")
