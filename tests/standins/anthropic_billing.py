"""The stand-in's own tokens, prompt cache and prices. Nothing here comes from the product."""

import hashlib
import json
import math

# Dollars a million tokens: input, output, cache write for 5 minutes and for 1 hour, cache read.
PRICES = {
    "claude-sonnet-5": (2, 10, 2.5, 4, 0.2),
    "claude-haiku-4-5": (1, 5, 1.25, 2, 0.1),
    "claude-sonnet-5-6": (2, 10, 2.5, 4, 0.1),
    "claude-opus-5-6": (4, 20, 5, 8, 0.2),
    "claude-haiku-5-5": (0.1, 0.5, 0.125, 0.2, 0.01),
}
_TOOL_PREAMBLE_TOKENS = 350
_IMAGE_TOKENS = 4784


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prompt_of(body):
    """What the model reads, piece by piece, in the order that the cache sees it."""
    pieces = [("tool", tool) for tool in body.get("tools", [])]
    pieces += [("system", block) for block in blocks(body.get("system", []))]
    pieces += [(m["role"], block) for m in body["messages"] for block in blocks(m["content"])]
    return [(role, {k: v for k, v in b.items() if k != "cache_control"}) for role, b in pieces]


class Till:
    def __init__(self, greedy, bytes_per_token):
        self.usd = 0.0
        self._greedy = greedy
        self._bytes_per_token = bytes_per_token
        self._cached = set()

    def input_tokens(self, body):
        return _TOOL_PREAMBLE_TOKENS + sum(self._tokens(block) for _, block in prompt_of(body))

    def charge(self, body, reply):
        """Add a call to the bill, and return its usage."""
        text = json.dumps(body)
        total = self.input_tokens(body)
        caches = self._greedy or '"cache_control"' in text
        read = self._read_from_cache(body) if caches and not self._greedy else 0
        plain, written = (0, total - read) if caches else (total, 0)
        hour = written if '"ttl": "1h"' in text else 0
        output = body["max_tokens"]
        if not self._greedy:
            output = min(output, sum(map(self._tokens, reply)))
        counts = (plain, output, written - hour, hour, read)
        usd = sum(n * price for n, price in zip(counts, PRICES[body["model"]], strict=True)) / 1e6
        self.usd += usd * (5 if body["model"] == "claude-haiku-5-5" and total > 100_000 else 1)
        return {
            "input_tokens": plain,
            "output_tokens": output,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written - hour,
                "ephemeral_1h_input_tokens": hour,
            },
        }

    def _read_from_cache(self, body):
        prefix = hashlib.sha256(body["model"].encode())
        tokens, read = _TOOL_PREAMBLE_TOKENS, 0
        for role, block in prompt_of(body):
            prefix.update(json.dumps([role, block]).encode())
            tokens += self._tokens(block)
            if prefix.digest() in self._cached:
                read = tokens
        self._cached.add(prefix.digest())
        return read

    def _tokens(self, block):
        if block.get("type") == "image":
            return _IMAGE_TOKENS
        if block.get("type") == "tool_result":
            return 10 + sum(map(self._tokens, blocks(block.get("content", []))))
        text = json.dumps(block, ensure_ascii=False, separators=(",", ":"))
        return math.ceil(len(text.encode(errors="replace")) / self._bytes_per_token)
