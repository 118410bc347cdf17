"""A scripted stand-in for TypeSafe's Jev. No model is behind it."""

import json

from tests.standins.jev_answers import Answers
from tests.standins.server import Cut, Drop, HttpError, Nonsense, Stall, StandIn, refusal

__all__ = ["Cut", "Drop", "HttpError", "Jev", "Nonsense", "Stall"]

VERSION = "jev-1.13.0"
_MODELS = "/v1/models"
_BYTES_PER_TOKEN = 3
_STATE_TOKENS = 32_000


class Jev(StandIn):
    """`answers` is described at Answers. `faults` gives one entry to each request, in order: a
    fault, or None for a normal answer. `itertools.repeat(fault)` makes an outage.
    """

    key = "made-up-typesafe-key-5f1c9a7e"

    def __init__(self, answers=None, faults=(), reply_seconds=0):
        super().__init__()
        self._answers = Answers(answers)
        self._faults = iter(faults)
        self._reply_seconds = reply_seconds

    def error_body(self, error):
        return {"detail": error.message}

    def answer(self, request, exchange):
        with self.lock:
            request.role = "judge"
            self.requests.append(request)
            fault = self._refusal(request) or next(self._faults, None)
        self.stopping.wait(self._reply_seconds)
        if self.played(fault, exchange):
            return
        if isinstance(fault, Cut):
            exchange.send(200, {"model": VERSION, "answers": {}}, cut=True)
            return
        if request.path == _MODELS:
            model = {"name": VERSION, "description": "A stand-in", "release_date": "2026-01-01"}
            exchange.send(200, {"models": [model]})
            return
        with self.lock:
            questions = request.body["questions"].items()
            answers = {name: self._answer(name, question) for name, question in questions}
        usage = {"input_tokens": request.size // _BYTES_PER_TOKEN, "output_tokens": len(answers)}
        exchange.send(200, {"model": VERSION, "answers": answers, "usage": usage})

    def _answer(self, name, question):
        kind, criteria = question["type"], question.get("criteria")
        if kind == "noul":
            return {"type": kind, "noul": self._answers.next(name, ["true", "false"])["true"]}
        options = list(criteria) if kind == "choice" else [str(n) for n in range(len(criteria))]
        chances = self._answers.next(name, options)
        even = 1 / len(options)
        confidence = max(0.0, (max(chances.values()) - even) / (1 - even))
        answer = {"type": kind, "confidence": confidence, "probabilities": chances}
        if kind == "choice":
            return answer | {"choice": max(chances, key=chances.get)}
        score = sum(int(level) * chance for level, chance in chances.items())
        return answer | {"score": score, "legend": dict(zip(options, criteria, strict=True))}

    def _refusal(self, request):
        body = request.body
        if request.path not in ("/v1/systemone", _MODELS):
            return refusal(404, "Not Found")
        if request.headers.get("authorization") != f"Bearer {self.key}":
            return refusal(401, "Invalid API key")
        if request.path == _MODELS:
            return None
        if not isinstance(body, dict) or not isinstance(body.get("state"), str | dict | list):
            return _invalid("state")
        if body.get("model") not in ("jev-latest", VERSION):
            return refusal(400, "Unknown model")
        questions = body.get("questions")
        if not (questions and isinstance(questions, dict) and all(map(_valid, questions.values()))):
            return _invalid("questions")
        longest = max(map(_tokens, questions.values()))
        state = _tokens(body["state"])
        if state + longest > _STATE_TOKENS or state + _tokens(questions) > 2 * _STATE_TOKENS:
            return refusal(400, "", {"detail": {"error_type": "max_tokens_exceeded"}})
        return None


def _tokens(value):
    text = json.dumps(value, ensure_ascii=False)
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


def _valid(question):
    match question:
        case {"type": "noul"}:
            return set(question.get("criteria") or ()) <= {"true", "false"}
        case {"type": "choice", "criteria": dict(criteria)}:
            return 2 <= len(criteria) <= 255
        case {"type": "score", "criteria": list(criteria)}:
            return 2 <= len(criteria) <= 10
    return False


def _invalid(field):
    detail = [{"loc": ["body", field], "msg": "Input is not valid", "type": "value_error"}]
    return refusal(422, "", {"detail": detail})
