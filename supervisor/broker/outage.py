"""How long a model's service is tried while it fails, and how the user hears of the wait."""

import logging
from collections.abc import Callable

import trio

from supervisor.broker.failures import TransientError

logger = logging.getLogger(__name__)

OnWait = Callable[[str], None]

# The first waits. A `retry-after` replaces these, and can only lengthen the later ones.
_BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)
_LATER_WAIT_SECONDS = 15
# Counted from the first failure. The last attempt starts after it has passed.
_PATIENCE_SECONDS = 300
# How far past the patience a `retry-after` may reach. Rate limits are by the minute.
_RETRY_AFTER_GRACE_SECONDS = 65
# One slow attempt can outlast the patience by itself.
_SURE_RETRIES = 2
_FEW_TRIES = 6
_NOTICE_SECONDS = 30


class Outage:
    """One caller's failed attempts since its last whole reply."""

    def __init__(self, service: str, on_wait: OnWait) -> None:
        self._service = service
        self._on_wait = on_wait
        self.end()

    def end(self) -> None:
        self._failures = 0
        self._few_tries_used = 0
        self._began = 0.0
        self._next_notice = 0.0

    def wait_after(self, failure: TransientError) -> float | None:
        """The seconds before the next attempt, or None if there is to be none."""
        if not self._failures:
            self._began = trio.current_time()
        self._failures += 1
        self._few_tries_used += failure.few_tries
        lasted = trio.current_time() - self._began
        wait = self._wait(failure.retry_after)
        if self._is_hopeless(failure.retry_after, lasted):
            logger.debug("%s; giving up", self.describe(failure))
            return None
        logger.debug("%s; trying again in %g s", self.describe(failure), wait)
        if wait and lasted >= self._next_notice:
            self._next_notice = lasted + _NOTICE_SECONDS
            so_far = f", {lasted:.0f} seconds so far" if lasted >= 1 else ""
            self._on_wait(f"Waiting for {self._service}{so_far} ({failure!s:.200}).")
        return wait

    def describe(self, failure: TransientError) -> str:
        attempts = "1 attempt" if self._failures == 1 else f"{self._failures} attempts"
        return f"{self._service} is unavailable after {attempts} ({failure!s:.300})"

    def _wait(self, asked: float | None) -> float:
        if self._failures > len(_BACKOFF_SECONDS):
            return max(asked or 0, _LATER_WAIT_SECONDS)
        return _BACKOFF_SECONDS[self._failures - 1] if asked is None else asked

    def _is_hopeless(self, asked: float | None, lasted: float) -> bool:
        if self._few_tries_used >= _FEW_TRIES:
            return True
        if asked and lasted + asked > _PATIENCE_SECONDS + _RETRY_AFTER_GRACE_SECONDS:
            return True
        return lasted >= _PATIENCE_SECONDS and self._failures > _SURE_RETRIES
