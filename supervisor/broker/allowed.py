"""The requests that the broker relays: only those whose worst price it can work out."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from supervisor.broker.failures import NotRelayedError

Json = dict[str, Any]

MESSAGES_PATH, COUNT_PATH = "/v1/messages", "/v1/messages/count_tokens"

# Others are dropped: a beta can change the price, as long context and fast mode do.
_BETAS = frozenset(
    {
        *("claude-code-20250219", "oauth-2025-04-20", "effort-2025-11-24"),
        *("interleaved-thinking-2025-05-14", "context-management-2025-06-27"),
        *("thinking-token-count-2026-05-13", "thinking-display-updates-2026-08-18"),
        *("token-counting-2024-11-01", "per-turn-control-2026-07-01"),
    }
)
_CLIENT_HEADERS = re.compile(
    r"anthropic-version|anthropic-dangerous-direct-browser-access|user-agent|x-app"
    r"|x-claude-code-session-id|x-stainless-[a-z-]+"
)
_NO_DOCUMENT = "[This document was not sent. Extract its text with a command instead.]"


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _Cache(_Closed):
    type: Literal["ephemeral"]
    ttl: Literal["5m"] = "5m"


class _Cacheable(_Closed):
    cache_control: _Cache | None = None


class _Text(_Cacheable):
    type: Literal["text"]
    text: str


class _Inline(_Closed):
    type: Literal["base64"]
    media_type: str
    data: str


class _Media(_Cacheable):
    type: Literal["image", "document"]
    source: _Inline


class _ToolResult(_Cacheable):
    type: Literal["tool_result"]
    tool_use_id: str
    content: str | list[Annotated[_Text | _Media, Field(discriminator="type")]] = ""
    is_error: bool = False


class _Said(_Cacheable):
    """A block of the model's own, which comes back with whatever fields the API gave it."""

    model_config = ConfigDict(extra="allow")
    type: Literal["text", "tool_use", "thinking", "redacted_thinking"]
    input: Json = {}
    signature: str = ""
    data: str = ""


class _AssistantMessage(_Closed):
    role: Literal["assistant"]
    content: str | list[_Said]


class _UserMessage(_Closed):
    role: Literal["user"]
    content: str | list[Annotated[_Text | _Media | _ToolResult, Field(discriminator="type")]]


class _OutputConfig(_Closed):
    effort: str = ""


class _SystemMessage(_Closed):
    role: Literal["system"]
    content: str | list[_Text]
    output_config: _OutputConfig | None = None


_Message = Annotated[_AssistantMessage | _UserMessage | _SystemMessage, Field(discriminator="role")]


class _Tool(_Cacheable):
    type: Literal["custom"] = "custom"
    name: str
    description: str = ""
    input_schema: Json
    eager_input_streaming: bool = False


class _ToolChoice(_Closed):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""


class _Thinking(_Closed):
    type: Literal["adaptive", "enabled", "disabled"]
    budget_tokens: int = 0
    display: str = ""


class _KeepThinking(_Closed):
    type: Literal["clear_thinking_20251015"]
    keep: Literal["all"]


class _ContextManagement(_Closed):
    edits: list[_KeepThinking]


class _Request(_Closed):
    model: str
    messages: list[_Message]
    system: str | list[_Text] = ""
    tools: list[_Tool] = []
    tool_choice: _ToolChoice | None = None
    metadata: dict[Literal["user_id"], str] = {}
    max_tokens: int = Field(1, ge=1)
    temperature: float = 1
    thinking: _Thinking | None = None
    context_management: _ContextManagement | None = None
    output_config: _OutputConfig | None = None
    stream: bool = False


def allowed_body(raw: bytes, model: str) -> Json:
    """The request as data. Only this is sent on, so Anthropic cannot read the bytes another way."""
    try:
        body: Json = json.loads(raw)
        _Request.model_validate(body)
        json.dumps(body, allow_nan=False)
    except ValidationError as error:
        place = max((problem["loc"] for problem in error.errors()), key=len)
        raise NotRelayedError(f"{'.'.join(map(str, place)):.200} is not allowed") from None
    except (ValueError, RecursionError):
        raise NotRelayedError("it is not JSON") from None
    if body["model"] != model:
        raise NotRelayedError(f"this agent may only call {model}")
    for message in body["messages"]:
        _drop_documents(message)
    return body


def allowed_headers(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    named = {name.decode(): value.decode("latin-1") for name, value in headers}
    kept = {
        name: value
        for name, value in named.items()
        if _CLIENT_HEADERS.fullmatch(name) and value.isascii() and value.isprintable()
    }
    asked = (beta.strip() for beta in named.get("anthropic-beta", "").split(","))
    betas = ",".join(beta for beta in asked if beta in _BETAS)
    return kept | ({"anthropic-beta": betas} if betas else {})


def _drop_documents(holder: Json) -> None:
    """A PDF's size says nothing of its tokens, and refusing one would end the conversation."""
    content = holder.get("content")
    for index, block in enumerate(content if isinstance(content, list) else []):
        if block["type"] == "document":
            holder["content"][index] = {"type": "text", "text": _NO_DOCUMENT}
        elif block["type"] == "tool_result":
            _drop_documents(block)
