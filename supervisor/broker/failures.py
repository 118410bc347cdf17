"""Why the broker did not get an agent its reply."""

from supervisor.errors import RunError


class UnaffordableError(Exception):
    """What is left of the budget does not cover the call's worst case."""


class KeyRefusedError(RunError):
    """Anthropic refuses the key itself, so no role can go on."""


class ClaudeDownError(RunError):
    """Anthropic gave no reply, after retries."""


class NotRelayedError(Exception):
    """The request is outside the allow-list, and never left this machine."""


class RejectedError(Exception):
    """Anthropic rejects this one request. The CLI may be able to mend it, so it gets the body."""

    def __init__(self, status: int, body: bytes, said: str) -> None:
        super().__init__(f"Anthropic rejected a request with {status}: {said}")
        self.status = status
        self.body = body


class TransientError(Exception):
    """An attempt failed, and the next may not."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
