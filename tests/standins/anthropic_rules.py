"""What the Messages API refuses."""

import itertools

from tests.standins.anthropic_billing import PRICES, blocks
from tests.standins.server import refusal

MESSAGES, COUNT = "/v1/messages", "/v1/messages/count_tokens"

_PER_TURN_BETA = "per-turn-control-2026-07-01"
_COUNT_FIELDS = {
    *("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config"),
    *("context_management", "mcp_servers", "cache_control", "speed"),
}
_FIELDS = _COUNT_FIELDS | {
    *("max_tokens", "stream", "metadata", "temperature", "top_p", "top_k", "stop_sequences"),
    *("container", "service_tier", "inference_geo"),
}


def refusal_of(request, key, oauth_token, count_tokens):
    path, headers, body = request.path.partition("?")[0], request.headers, request.body
    if path not in (MESSAGES, COUNT):
        return refusal(404, "Not found")
    if request.size > 32 * 1024**2:
        return refusal(413, "Request exceeds the maximum size")
    if headers.get("authorization") == f"Bearer {oauth_token}" and "x-api-key" not in headers:
        if "oauth-2025-04-20" not in headers.get("anthropic-beta", "").split(","):
            return refusal(401, "OAuth authentication is currently not supported.")
    # The anthropic library sends an API key as a bearer token too, and with the newer version.
    elif headers.get("x-api-key", headers.get("authorization", "").removeprefix("Bearer ")) != key:
        return refusal(401, "invalid x-api-key")
    if headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
        return refusal(400, "anthropic-version: header is required")
    if not isinstance(body, dict) or not body.get("messages"):
        return refusal(400, "messages: at least one message is required")
    if body.get("model") not in PRICES:
        return refusal(404, f"model: {body.get('model')}")
    if unknown := body.keys() - (_FIELDS if path == MESSAGES else _COUNT_FIELDS):
        return refusal(400, f"{min(unknown)}: Extra inputs are not permitted")
    betas = headers.get("anthropic-beta", "").split(",")
    if any("output_config" in m for m in body["messages"]) and _PER_TURN_BETA not in betas:
        return refusal(400, "messages.output_config: Extra inputs are not permitted")
    if path == COUNT:
        return None
    problem = _settings_problem(body) or _conversation_problem(body["messages"])
    window = 200_000 if body["model"] == "claude-haiku-4-5" else 1_000_000
    if not problem and (tokens := count_tokens(body)) > window:
        problem = f"prompt is too long: {tokens} tokens > {window} maximum"
    return refusal(400, problem) if problem else None


def _settings_problem(body):
    most, thinking = body.get("max_tokens"), body.get("thinking", {})
    before_adaptive = body["model"] == "claude-haiku-4-5"
    if type(most) is not int or most < 1:
        return "max_tokens: must be a whole number from 1"
    if thinking.get("type") == ("adaptive" if before_adaptive else "enabled"):
        return f"thinking.type.{thinking['type']} is not supported for this model"
    if thinking.get("type") == "enabled" and not 1024 <= thinking.get("budget_tokens", 0) < most:
        return "thinking.budget_tokens: must be from 1024, and less than max_tokens"
    if before_adaptive and "effort" in body.get("output_config", {}):
        return "This model does not support the effort parameter."
    return None


def _conversation_problem(messages):
    for message, following in itertools.pairwise([*messages, {"content": []}]):
        calls = {b["id"] for b in blocks(message["content"]) if b["type"] == "tool_use"}
        if calls != {b["tool_use_id"] for b in blocks(following["content"]) if "tool_use_id" in b}:
            return "each tool_use needs its tool_result in the next message"
    return None
