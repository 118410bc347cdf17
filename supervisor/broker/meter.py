"""Reads a reply's usage as it passes. Whatever it cannot read counts as the worst case."""

import dataclasses
import json
from typing import Any

from supervisor.broker.allowed import Json
from supervisor.broker.failures import TransientError
from supervisor.broker.prices import Tokens


class Meter:
    """What one attempt at a call has used, and how far its reply got."""

    def __init__(self) -> None:
        self.unbilled = False  # Anthropic never got the call, or turned it down.
        self.started = False
        self.finished = False
        self.signatures: list[str] = []  # Of the reply's thinking blocks.
        self.stop_reason = ""
        self.stop_details = ""
        self._tokens = Tokens()
        self._has_final_count = False

    def billed(self, max_tokens: int) -> Tokens | None:
        """The most that Anthropic can bill for the call, or None if it gave no figure."""
        if self.finished or self.unbilled:
            return self._tokens
        return dataclasses.replace(self._tokens, output=max_tokens) if self.started else None

    def read_event(self, data: str) -> None:
        """Raises TransientError for an error, or for what is not an event."""
        match _parsed(data):
            case {"type": "error", "error": {"message": str(message)}}:
                self.unbilled = not self.started
                raise TransientError(f"an error in its reply: {message}")
            case {"type": "message_start", "message": dict(message)} if not self.started:
                self._start(message)
            case {"type": "message_delta", "usage": {"output_tokens": int()}} as event if (
                self.started
            ):
                self._count(event["usage"])
                self._note_stop(event.get("delta"))
                self._has_final_count = True
            case {"type": "message_stop"} if self._has_final_count:
                self.finished = True
            case {"type": "message_start" | "message_delta" | "message_stop" | "error"}:
                raise _nonsense()
            case {"delta": dict(block)} | {"content_block": dict(block)}:
                self._note_signature(block)

    def read_message(self, data: bytes) -> None:
        """The same, for a reply that is not streamed."""
        match _parsed(data):
            case {"content": list(content), "usage": {"output_tokens": int()}} as message:
                self._start(message)
                self._note_stop(message)
                for block in content:
                    self._note_signature(block)
                self.finished = True
            case _:
                raise _nonsense()

    def _start(self, message: Json) -> None:
        match message:
            case {"usage": {"input_tokens": int()} as usage}:
                self._count(usage)
                self.started = True
            case _:
                raise _nonsense()

    def _count(self, usage: Any) -> None:
        """Counts are running totals, and one that is absent or null stays as it was."""
        by_lifetime = usage.get("cache_creation") or {}
        if not isinstance(by_lifetime, dict):
            raise _nonsense()
        stated = {
            "input": usage.get("input_tokens"),
            "cache_read": usage.get("cache_read_input_tokens"),
            "cache_write": usage.get("cache_creation_input_tokens"),
            "cache_write_1h": by_lifetime.get("ephemeral_1h_input_tokens"),
            "output": usage.get("output_tokens"),
        }
        counts = {name: count for name, count in stated.items() if count is not None}
        if not all(type(count) is int and 0 <= count < 10**9 for count in counts.values()):
            raise _nonsense()
        tokens = dataclasses.replace(self._tokens, **counts)
        if tokens.cache_write_1h > tokens.cache_write or not tokens.prompt:
            raise _nonsense()
        self._tokens = tokens

    def _note_stop(self, holder: Any) -> None:
        match holder:
            case {"stop_reason": str(reason)}:
                self.stop_reason = reason
        match holder:
            case {"stop_details": dict(details)}:
                given = filter(None, (details.get("category"), details.get("explanation")))
                self.stop_details = " ".join(": ".join(map(str, given)).split())[:200].rstrip(".")

    def _note_signature(self, block: Any) -> None:
        match block:
            case {"signature": str(signature)} | {"data": str(signature)} if signature:
                self.signatures.append(signature)


def _parsed(data: str | bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise _nonsense() from None


def _nonsense() -> TransientError:
    return TransientError("a reply that is not the Messages API's")
