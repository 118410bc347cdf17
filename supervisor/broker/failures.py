"""Why the broker did not get an agent its reply."""

from dataclasses import dataclass

from supervisor.errors import RunError


@dataclass(frozen=True)
class Problem:
    """Why a turn may end without an answer, as two clauses for the user."""

    cause: str
    advice: str = ""


class UnaffordableError(Exception):
    """What is left of the budget does not cover the call's worst case."""


class ServiceError(RunError):
    """A failure that ends the run.

    `status` is the HTTP status where it may concern one endpoint alone, and otherwise 0.
    """

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class KeyRefusedError(ServiceError):
    """The service refuses the key itself, or will bill no more to it, so no role can go on."""


class ClaudeDownError(ServiceError):
    """The service gave no reply, after retries."""


class DeclinedError(Exception):
    """The model declined to answer. It is not asked again, and no other model is tried."""

    def __init__(self, details: str) -> None:
        cause = "the model declined the task, which the API calls a refusal"
        self.problem = Problem(
            f"{cause} ({details})" if details else cause,
            "look for what it objects to in the issue or the code, or choose another model",
        )
        super().__init__(self.problem.cause)


class NotRelayedError(Exception):
    """The request is outside the allow-list, and never left this machine."""


class RejectedError(Exception):
    """The service rejects this one request. The CLI gets the body, and may send a shorter one."""

    def __init__(self, status: int, body: bytes, problem: Problem) -> None:
        super().__init__(problem.cause)
        self.status = status
        self.body = body
        self.problem = problem


class TransientError(Exception):
    """An attempt failed, and the next may not.

    `few_tries` marks a failure that is not worth a long wait: the attempt was charged, or the
    service has never been reached, which more likely means a wrong address than an outage.
    """

    def __init__(
        self,
        cause: str,
        retry_after: float | None = None,
        *,
        status: int = 0,
        few_tries: bool = False,
    ) -> None:
        super().__init__(cause)
        self.status = status  # Of the service's answer, or 0 without one.
        self.retry_after = retry_after
        self.few_tries = few_tries


def full_context(said: str) -> Problem:
    return Problem(
        f"the conversation has filled the model's context window ({said})",
        "split the issue, or choose a model with a larger context window",
    )
