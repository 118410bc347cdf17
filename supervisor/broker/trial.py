"""Tries the sign-in with free calls, on the path that a run's own calls take."""

import logging
from collections.abc import Iterable

import trio

from supervisor.broker.account import Account
from supervisor.broker.allowed import COUNT_PATH, MESSAGES_PATH
from supervisor.broker.failures import (
    ClaudeDownError,
    RejectedError,
    ServiceError,
    TransientError,
)
from supervisor.broker.outage import Outage
from supervisor.errors import first_cause

logger = logging.getLogger(__name__)

_HEADERS = {"anthropic-version": "2023-06-01"}


async def try_sign_in(account: Account, models: Iterable[str]) -> None:
    """Raises RunError if a run could not call each model, or TransientError if that is unknown."""
    try:
        async with trio.open_nursery() as nursery:
            for model in models:
                nursery.start_soon(_try_model, account, model)
    except ExceptionGroup as group:
        raise first_cause(group) from None


async def require_sign_in(account: Account, models: Iterable[str]) -> None:
    """The same before a run, which goes on through an overload since its calls will wait."""
    outage = Outage("Claude", account.on_wait)
    while not account.key.is_subscription:
        try:
            return await try_sign_in(account, models)
        except TransientError as failure:
            if failure.status or not failure.few_tries:
                logger.debug("the sign-in is unconfirmed, after %s", failure)
                return None
            if (wait := outage.wait_after(failure)) is None:
                advice = f"check the network and {account.key.route.address}"
                raise ClaudeDownError(f"{outage.describe(failure)}: {advice}.") from None
        await trio.sleep(wait)
    return None


async def _try_model(account: Account, model: str) -> None:
    upstream = await account.upstream()
    greeting = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
    try:
        await upstream.count(COUNT_PATH, _HEADERS, greeting)
        return
    except ServiceError as error:
        lacks_model = error.status == 404 and model in str(error) and not account.key.is_cloud
        if error.status in (0, 401) or lacks_model:
            raise
    except TransientError as failure:
        if not failure.status:
            raise
    except RejectedError:
        pass
    # A gateway may not count tokens, and a cloud role may not be allowed to. A request with no
    # messages is free too, and is only rejected as such once its credentials have been accepted.
    try:
        await upstream.count(MESSAGES_PATH, _HEADERS, greeting | {"messages": [], "max_tokens": 1})
    except RejectedError:
        logger.debug("%s takes the sign-in, but counts no tokens", account.key.route.service)
