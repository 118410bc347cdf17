"""An upper bound on a request's input tokens, without asking Anthropic.

A token is at least a byte. That is about four times too many, so the part that an earlier call
already sent counts as what Anthropic reported for that call.
"""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from supervisor.broker.allowed import Json

# What the API adds unseen: its instructions for tools, and the tags round each piece and argument.
PREAMBLE_TOKENS = 2000
_FRAME_TOKENS = 16
_SPARE_TOKENS = 100
# The API scales an image down, to under half of this.
_IMAGE_TOKENS = 10_000
# With these unchanged, a prompt that starts as an earlier one did starts with the same tokens.
_SETTINGS = ("model", "tool_choice", "thinking", "context_management", "output_config")


@dataclass(frozen=True)
class Bound:
    """The most input tokens that one request can have."""

    tokens: int
    digest: bytes  # Of the whole prompt.


class PromptSizes:
    """Bounds one agent's requests, using what was reported for its earlier ones."""

    def __init__(self, most_output: int) -> None:
        self._most_output = most_output
        self._reported: dict[bytes, int] = {}
        self._thoughts: dict[str, int] = {}

    def bound(self, body: Json, betas: str) -> Bound:
        tools = _blocks(body.get("tools", []))
        settings = [betas, tools, *(body.get(name) for name in _SETTINGS)]
        prefix = hashlib.sha256(json.dumps(settings).encode())
        tokens = PREAMBLE_TOKENS + sum(map(_bytes, [body.get("tool_choice"), *tools]))
        for place, block in _pieces(body):
            prefix.update(json.dumps([place, block]).encode())
            tokens = self._reported.get(prefix.digest()) or tokens + self._tokens(block)
        return Bound(tokens + _SPARE_TOKENS, prefix.digest())

    def learn(self, bound: Bound, prompt: int, output: int, signatures: Iterable[str]) -> None:
        """Note what Anthropic reported for a finished call."""
        self._reported[bound.digest] = prompt
        self._thoughts |= dict.fromkeys(signatures, output)

    def _tokens(self, block: Json) -> int:
        match block["type"]:
            case "image":
                return _IMAGE_TOKENS
            case "tool_result":
                inner = sum(map(self._tokens, _blocks(block.get("content", []))))
                return _bytes(block | {"content": ""}) + inner
            case "tool_use":
                return _bytes(block) + _FRAME_TOKENS * len(block.get("input", {}))
            case "thinking" | "redacted_thinking":
                # The API bills the whole thought that the signature stands for, not the text shown.
                field = "signature" if block["type"] == "thinking" else "data"
                thought = self._thoughts.get(block.get(field, ""))
                if thought is None:
                    return _bytes(block) + self._most_output
                return _bytes(block | {field: ""}) + thought
        return _bytes(block)


def _pieces(body: Json) -> Iterator[tuple[str, Json]]:
    for block in _blocks(body.get("system", [])):
        yield "system prompt", block
    for message in body["messages"]:
        if config := message.get("output_config"):
            yield "output_config", {"type": "output_config", **config}
        # An empty message has its tags too.
        for index, block in enumerate(_blocks(message["content"] or "")):
            yield f"{message['role']} {index}", block


def _blocks(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    # The CLI moves its cache marks from call to call.
    return [{key: block[key] for key in block if key != "cache_control"} for block in content]


def _bytes(value: Any) -> int:
    text = json.dumps(value, ensure_ascii=False)
    # A tokenizer may normalise first, which can turn one character into eighteen.
    forms = (text, unicodedata.normalize("NFKC", text))
    return _FRAME_TOKENS + max(len(form.encode(errors="surrogatepass")) for form in forms)
