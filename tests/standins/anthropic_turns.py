"""What a scripted model can say, and how that looks on the wire."""

import json
import secrets
from dataclasses import dataclass, field


@dataclass
class Say:
    text: str

    def block(self, tools):
        return {"type": "text", "text": self.text}


@dataclass
class Think:
    text: str

    def block(self, tools):
        return {"type": "thinking", "thinking": self.text, "signature": secrets.token_hex(32)}


class Tool:
    """A tool call. "shell" and "finish" stand for whatever the request calls those tools."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments

    def block(self, tools):
        name = self.name
        if name in ("shell", "finish"):
            name = next((tool for tool in tools if tool.endswith(f"__{name}")), "Bash")
        call_id = f"toolu_{secrets.token_hex(12)}"
        return {"type": "tool_use", "id": call_id, "name": name, "input": self.arguments}


@dataclass
class Output:
    """Structured output, or plain JSON for a client that asked for none."""

    value: dict

    def block(self, tools):
        if "StructuredOutput" in tools:
            return Tool("StructuredOutput", **self.value).block(tools)
        return Say(json.dumps(self.value)).block(tools)


@dataclass
class Findings:
    """A review: dicts with file, line, severity, title, detail and command, or some."""

    findings: list = field(default_factory=list)

    def block(self, tools):
        usual = {"file": "", "line": None, "severity": "major", "title": "A finding", "detail": ""}
        return Output({"findings": [usual | finding for finding in self.findings]}).block(tools)


@dataclass
class StreamError:
    """An error inside a 200, before or after the message has started."""

    started: bool = True
    message: str = "Overloaded"


@dataclass
class Stopped:
    """A reply that the service ends for `reason`, such as "refusal"."""

    reason: str
    details: dict | None = None

    def block(self, tools):
        return {"type": "text", "text": "I will start by"}


def message_of(model, content, usage):
    calls_tool = any(block["type"] == "tool_use" for block in content)
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if calls_tool else "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }


def events_of(message):
    usage = message["usage"]
    opening = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_parts(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    stop["stop_details"] = message.get("stop_details")
    final = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    events.append({"type": "message_delta", "delta": stop, "usage": final})
    return [*events, {"type": "message_stop"}]


def _in_parts(block):
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        return block | {"thinking": "", "signature": ""}, deltas
    arguments = json.dumps(block["input"])
    return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
