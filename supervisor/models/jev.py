"""Jev as the judge. Its SDK is slow to import, so that waits for the first question."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import trio
from pydantic import SecretStr

from gates.questions import Answer, Question, checked_answer
from supervisor.errors import JudgeDownError, RunError

if TYPE_CHECKING:
    from typesafe_sdk import AsyncTypeSafeClient, SystemOneResponse, TypeSafeError

_ATTEMPT_SECONDS = 15
_RETRIES = 3
# For all attempts, and the waits that Jev asks for between them.
_PATIENCE_SECONDS = 40


class JevJudge:
    def __init__(self, url: str, key: SecretStr, model: str) -> None:
        self.model: str | None = None
        self.calibrated = True
        self._url = url
        self._key = key
        self._asked_model = model
        self._client: AsyncTypeSafeClient | None = None
        self._connecting = trio.Lock()

    async def ask(
        self, state: dict[str, object], questions: Mapping[str, Question]
    ) -> dict[str, Answer]:
        async with self._connecting:
            if self._client is None:
                self._client = await trio.to_thread.run_sync(self._make_client)
        from typesafe_sdk import TypeSafeError

        # Text from files may hold lone surrogates, which the SDK cannot send.
        sendable = json.loads(json.dumps(state, ensure_ascii=False).encode(errors="replace"))
        asked = {name: _for_jev(question) for name, question in questions.items()}
        try:
            with trio.fail_after(_PATIENCE_SECONDS):
                response = await self._client.system_one(sendable, asked)
        except trio.TooSlowError:
            raise JudgeDownError(f"Jev gave no answer in {_PATIENCE_SECONDS} seconds.") from None
        except TypeSafeError as error:
            raise self._failure(error) from None
        answers = {name: _answer(response, name, question) for name, question in questions.items()}
        self.model = self._quoted(response.model)
        return answers

    async def aclose(self) -> None:
        if self._client:
            with trio.CancelScope(shield=True):
                await self._client.aclose()

    def _make_client(self) -> "AsyncTypeSafeClient":
        from typesafe_sdk import AsyncTypeSafeClient, RetryPolicy

        try:
            return AsyncTypeSafeClient(
                api_key=self._key.get_secret_value(),
                base_url=self._url,
                model=self._asked_model,
                timeout=_ATTEMPT_SECONDS,
                retry=RetryPolicy(max_retries=_RETRIES, timeout=_PATIENCE_SECONDS),
                compression=False,
            )
        except (ImportError, OSError, ValueError) as error:
            raise RunError(
                f"No connection to TypeSafe can be set up ({type(error).__name__}): "
                "check TYPESAFE_BASE_URL, and the proxy and certificate variables."
            ) from None

    def _failure(self, error: "TypeSafeError") -> Exception:
        status, body = getattr(error, "status", None), getattr(error, "body", None)
        if status in (401, 403):
            return RunError(
                f"TypeSafe refused TYPESAFE_API_KEY ({status}): check it, "
                "or unset it to let Claude judge."
            )
        if status == 400 and "max_tokens_exceeded" in str(body):
            return JudgeDownError("The issue and the change are too long for Jev.")
        # Not the address that the error starts with, which may hold a password.
        said = str(error).removeprefix(f"{getattr(error, 'endpoint', '')}: ")
        return JudgeDownError(f"Jev gave no answer ({self._quoted(said)}).")

    def _quoted(self, text: str) -> str:
        return " ".join(text.replace(self._key.get_secret_value(), "[key]").split())[:200]


def _for_jev(question: Question) -> Any:
    criteria = question.criteria
    return {
        "type": question.type,
        "instructions": question.instructions,
        "criteria": list(criteria.values()) if question.type == "score" else dict(criteria),
    }


def _answer(response: "SystemOneResponse", name: str, question: Question) -> Answer:
    """The SDK checks an answer's shape, but neither its presence nor its numbers."""
    try:
        if question.type == "noul":
            yes = response.nouls[name].noul
            return checked_answer(question, {"true": yes, "false": 1 - yes})
        given = response.choices[name] if question.type == "choice" else response.scores[name]
        chances = {str(answer): chance for answer, chance in given.probabilities.items()}
        return checked_answer(question, chances, given.confidence)
    except KeyError:
        raise JudgeDownError(f"Jev left `{name}` unanswered.") from None
    except ValueError as error:
        raise JudgeDownError(f"Jev's answer to `{name}` is not valid: {error}.") from None
