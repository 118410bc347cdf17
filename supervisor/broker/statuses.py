"""What an error status from Anthropic means for the run."""

import json
import math
from collections.abc import Mapping

from supervisor.broker.failures import (
    ClaudeDownError,
    KeyRefusedError,
    RejectedError,
    TransientError,
)

_KEYS = {
    "api_key": ("ANTHROPIC_API_KEY", "check it at platform.claude.com"),
    "oauth_token": ("CLAUDE_CODE_OAUTH_TOKEN", "make a new one with `claude setup-token`"),
    "login": ("your Claude Code login", "sign in again with `claude`, or set ANTHROPIC_API_KEY"),
}


def failure_for(status: int, headers: Mapping[str, str], body: str, key_kind: str) -> Exception:
    """`body` is already free of the key."""
    said = _said(body)
    name, cure = _KEYS[key_kind]
    retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if status in (401, 403):
        return KeyRefusedError(f"Anthropic refused {name} ({status}: {said}): {cure}.")
    if status == 402 or (status == 429 and "enforced_spend_limit_reached" in body):
        return KeyRefusedError(
            f"Anthropic will bill no more to {name} ({status}: {said}): "
            "add credit, or raise its spend limit."
        )
    if retry or (retry is None and (status in (408, 409, 429) or status >= 500)):
        return TransientError(f"{status}: {said}", _retry_after(headers))
    if status in (400, 413):
        return RejectedError(status, body.encode(), said)
    cure = "run again later"
    if status < 400 or status == 404:
        cure = "check the model's name and ANTHROPIC_BASE_URL"
    return ClaudeDownError(f"Claude is unavailable ({status}: {said}): {cure}.")


def _said(body: str) -> str:
    try:
        message = str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        message = body
    return " ".join(message.split())[:300].rstrip(".") or "no reason given"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        seconds = float(headers["retry-after"])
    except (KeyError, ValueError):
        return None
    return seconds if 0 <= seconds < math.inf else None
