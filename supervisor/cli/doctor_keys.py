"""Tries the keys with calls that are free."""

from collections.abc import Sequence

from supervisor.errors import RunError
from supervisor.keys import Keys

_SECONDS = 15


async def try_claude(keys: Keys, models: Sequence[str]) -> str:
    if keys.claude is None:
        raise RunError(
            "There is no key: set ANTHROPIC_API_KEY in the environment or in .env.local. "
            "(`agent-gate check` needs none.)"
        )
    if keys.claude.kind != "api_key":
        found = "Your own login" if keys.claude.kind == "login" else "An OAuth token"
        return f"{found} is found, but not tried: only Claude Code itself may send it."
    import anthropic

    secret = keys.claude.secret.get_secret_value()
    async with anthropic.AsyncAnthropic(
        api_key=secret, base_url=keys.anthropic_url, timeout=_SECONDS, max_retries=0
    ) as client:
        for model in models:
            try:
                await client.messages.count_tokens(
                    model=model, messages=[{"role": "user", "content": "Hello"}]
                )
            except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
                raise RunError("Anthropic refused ANTHROPIC_API_KEY: copy it again.") from None
            except anthropic.NotFoundError:
                raise RunError(f"This key has no model {model}: choose another.") from None
            except (anthropic.APIError, ValueError) as error:
                raise _no_answer("Anthropic", error) from None
    return "The API key works with each model."


async def try_jev(keys: Keys) -> str:
    if keys.typesafe is None:
        return "There is no TYPESAFE_API_KEY, so Claude will judge, within the budget."
    from typesafe_sdk import AsyncTypeSafeClient, RetryPolicy, TypeSafeError

    async with AsyncTypeSafeClient(
        api_key=keys.typesafe.get_secret_value(),
        base_url=keys.typesafe_url,
        timeout=_SECONDS,
        retry=RetryPolicy(max_retries=0),
    ) as client:
        try:
            await client.models.list()
        except TypeSafeError as error:
            if getattr(error, "status", None) in (401, 403):
                raise RunError("TypeSafe refused TYPESAFE_API_KEY: copy it again.") from None
            raise _no_answer("TypeSafe", error) from None
    return "TypeSafe accepts the key."


def _no_answer(service: str, error: Exception) -> RunError:
    # Not the error's text: a gateway may quote the request's headers in it.
    return RunError(
        f"{service} gave no proper answer ({type(error).__name__}): check the network and "
        f"{service.upper()}_BASE_URL, or try later."
    )
