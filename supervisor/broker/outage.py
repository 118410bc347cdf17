"""How long the broker keeps trying."""

import trio

from supervisor.broker.failures import ClaudeDownError, TransientError

_BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)
_SURE_RETRIES = 2
# Counted from the first failure. Anthropic's rate limits are by the minute.
_PATIENCE_SECONDS = 30
_RETRY_AFTER_SECONDS = 65


class Outage:
    """An agent's failed attempts since its last whole reply."""

    def __init__(self) -> None:
        self._failures = 0
        self._began = 0.0

    def end(self) -> None:
        self._failures = 0

    def wait_after(self, failure: TransientError) -> float:
        """The seconds before the next attempt, or ClaudeDownError if there is to be none."""
        if not self._failures:
            self._began = trio.current_time()
        self._failures += 1
        asked = failure.retry_after
        if self._failures <= len(_BACKOFF_SECONDS):
            wait = _BACKOFF_SECONDS[self._failures - 1] if asked is None else asked
            patience = _PATIENCE_SECONDS if asked is None else _RETRY_AFTER_SECONDS
            # A long reply may itself outlast the patience before it is cut.
            is_sure = asked is None and self._failures <= _SURE_RETRIES
            if is_sure or trio.current_time() + wait - self._began <= patience:
                return wait
        attempts = "1 attempt" if self._failures == 1 else f"{self._failures} attempts"
        when = f"in {asked:.0f} seconds, as it asks" if asked else "later"
        raise ClaudeDownError(
            f"Claude is unavailable after {attempts} ({failure!s:.300}): "
            f"check the network and status.claude.com, and run again {when}."
        )
