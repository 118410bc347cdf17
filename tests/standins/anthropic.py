"""A scripted stand-in for Anthropic's Messages API. No model is behind it."""

import json
import re

from tests.standins.anthropic_billing import Till, blocks
from tests.standins.anthropic_rules import COUNT, refusal_of
from tests.standins.anthropic_turns import (
    Findings,
    Output,
    Say,
    Stopped,
    StreamError,
    Think,
    Tool,
    events_of,
    message_of,
)
from tests.standins.jev_answers import Answers
from tests.standins.server import FIREWALL, OUTAGE, Cut, Drop, HttpError, Nonsense, Stall, StandIn

__all__ = [
    "FIREWALL",
    "OUTAGE",
    "Anthropic",
    "Cut",
    "Drop",
    "Findings",
    "HttpError",
    "Nonsense",
    "Output",
    "Say",
    "Stall",
    "Stopped",
    "StreamError",
    "Think",
    "Tool",
]

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(StandIn):
    """Each role's script gives one entry to each request, in order. An entry is a turn, a list of
    turns for one reply, a fault, or a function from the request to one of those. Any iterable will
    do, so `itertools.repeat(fault)` makes an outage.

    When its script has run out, or gives None, the fixer says "Done.", the reviewer finds nothing,
    and the judge answers by `judge`, which is described at Answers.

    `greedy` bills every token that a request allows: all of `max_tokens`, and no cache hit.
    """

    key = "sk-ant-api03-made-up-7c1e5b9d3f"
    oauth_token = "sk-ant-oat01-made-up-2a8f6d4c0e"

    def __init__(
        self,
        fixer=(),
        reviewer=(),
        judge=None,
        *,
        judge_script=(),
        reply_seconds=0,
        greedy=False,
        bytes_per_token=4,
    ):
        super().__init__()
        self.counts = []  # Requests to count_tokens, which `requests` leaves out.
        self._scripts = {"fixer": iter(fixer), "reviewer": iter(reviewer)}
        self._scripts["judge"] = iter(judge_script)
        self._answers = Answers(judge)
        self._reply_seconds = reply_seconds
        self._till = Till(greedy, bytes_per_token)

    @property
    def bill_usd(self):
        return self._till.usd

    def requests_of(self, role):
        return [request for request in self.requests if request.role == role]

    def tool_results(self, role):
        """The text of each tool result that `role` has sent, once, in order."""
        results = {
            block["tool_use_id"]: _text(block.get("content", ""))
            for request in self.requests_of(role)
            for message in request.body["messages"]
            for block in blocks(message["content"])
            if block["type"] == "tool_result"
        }
        return list(results.values())

    def prompts(self, role):
        """The text of the user's messages in each request of `role`."""
        return [_user_text(request.body) for request in self.requests_of(role)]

    def error_body(self, error):
        kind = _ERROR_TYPES.get(error.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": error.message}}

    def answer(self, request, exchange):
        counting = request.path.partition("?")[0] == COUNT
        request.role = _role(request.body)
        (self.counts if counting else self.requests).append(request)
        refusal = refusal_of(request, self.key, self.oauth_token, self._till.input_tokens)
        if self.played(refusal, exchange):
            return
        if counting:
            exchange.send(200, {"input_tokens": self._till.input_tokens(request.body)})
            return
        with self.lock:
            entry = next(self._scripts[request.role], None)
        entry = (entry(request) if callable(entry) else entry) or self._usual_turn(request)
        if isinstance(entry, StreamError) and not request.body.get("stream"):
            entry = HttpError(529, entry.message)
        if not self.played(entry, exchange):
            self._reply(entry, request.body, exchange)

    def _reply(self, entry, body, exchange):
        error = None
        if isinstance(entry, StreamError):
            error = self.error_body(HttpError(529, entry.message))
            if not entry.started:
                exchange.send_events([error])
                return
        cut = isinstance(entry, Cut)
        turns = Say("This reply never ends") if cut or error else entry
        content = [t.block(_tools(body)) for t in (turns if isinstance(turns, list) else [turns])]
        with self.lock:
            message = message_of(body["model"], content, self._till.charge(body, content))
        if isinstance(entry, Stopped):
            message |= {"stop_reason": entry.reason, "stop_details": entry.details}
        self.stopping.wait(self._reply_seconds)
        if not body.get("stream"):
            exchange.send(200, message, cut=cut)
        elif cut or error:
            exchange.send_events([*events_of(message)[:4], *([error] if error else [])], cut=cut)
        else:
            exchange.send_events(events_of(message))

    def _usual_turn(self, request):
        if request.role == "reviewer":
            return Findings()
        asked = re.findall(r"<questions-\w+>\n(.*?)\n</questions-", _user_text(request.body), re.S)
        if request.role == "fixer" or not asked:
            return Say("Done.")
        with self.lock:
            questions = json.loads(asked[-1]).items()
            answers = {name: self._answers.next(name, list(q["answers"])) for name, q in questions}
        reasons = {name: f"The stand-in's reason for {name}." for name in answers}
        return Output({"reasons": reasons, "answers": answers})


def _tools(body):
    return [tool.get("name", "") for tool in body.get("tools", [])]


def _role(body):
    """By the tools on offer, so that it holds for the stock CLI too."""
    tools = _tools(body) if isinstance(body, dict) else []
    return "fixer" if "Edit" in tools else "reviewer" if "Read" in tools else "judge"


def _text(content):
    return "\n".join(block["text"] for block in blocks(content) if block["type"] == "text")


def _user_text(body):
    return "\n".join(_text(m["content"]) for m in body["messages"] if m["role"] == "user")
