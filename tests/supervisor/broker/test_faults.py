import itertools
import json
import socket

import pytest
import trio

from supervisor.broker import outage, upstream
from supervisor.broker.failures import ClaudeDownError, KeyRefusedError, TransientError
from tests.standins.anthropic import Anthropic, Cut, Drop, HttpError, Nonsense, Stall, StreamError
from tests.supervisor.broker.calls import open_account, open_agent, spent

SPEND_LIMIT = {"error": {"message": "m", "details": {"error_code": "enforced_spend_limit_reached"}}}


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(outage, "_BACKOFF_SECONDS", (0,) * 5)


@pytest.mark.parametrize(
    "fault", [*map(HttpError, (408, 409, 429, 500, 529)), StreamError(started=False)]
)
async def test_a_refusal_that_may_pass_is_retried_and_costs_nothing(fault, no_backoff):
    with Anthropic([fault, fault]) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            assert "Done." in (await agent.call()).text
    assert len(api.requests) == 3
    assert spent(account) == pytest.approx(api.bill_usd)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "fault", [Drop(), Stall(), Nonsense(), Nonsense(b"data: {\n\n", "text/event-stream")]
)
async def test_a_call_whose_fate_is_unknown_is_retried_and_costs_its_worst_case(
    fault, stream, no_backoff, monkeypatch
):
    if isinstance(fault, Stall):
        monkeypatch.setattr(upstream, "_SILENCE_SECONDS", 0.5)
        monkeypatch.setattr(upstream, "_PLAIN_REPLY_SECONDS", 0.5)
    with Anthropic([fault]) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            assert "Done." in (await agent.call(stream=stream)).text
    assert spent(account) - api.bill_usd > 0.16


@pytest.mark.parametrize(
    ("fault", "error", "attempts", "words"),
    [
        (HttpError(401), KeyRefusedError, 1, "refused ANTHROPIC_API_KEY"),
        (HttpError(403), KeyRefusedError, 1, "refused ANTHROPIC_API_KEY"),
        (HttpError(402), KeyRefusedError, 1, "add credit"),
        (HttpError(429, body=SPEND_LIMIT), KeyRefusedError, 1, "spend limit"),
        (HttpError(404), ClaudeDownError, 1, "model's name"),
        (HttpError(307, headers={"location": "/v1/messages"}), ClaudeDownError, 1, "BASE_URL"),
        (HttpError(500, headers={"x-should-retry": "false"}), ClaudeDownError, 1, "500"),
        (HttpError(429, retry_after=3600), ClaudeDownError, 1, "in 3600 seconds"),
        (HttpError(529, "Overloaded"), ClaudeDownError, 6, "529: Overloaded"),
        (Cut(), ClaudeDownError, 6, "6 attempts"),
    ],
)
async def test_a_lasting_failure_stops_the_turn_with_its_cause(fault, error, attempts, words):
    with Anthropic(itertools.repeat(fault)) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            await agent.talk_until_stopped()
            assert (await agent.call()).status_code == 403
    assert type(agent.turn.stop) is error
    assert words in str(agent.turn.stop)
    assert len(api.requests) == attempts


async def test_a_service_that_cannot_be_reached_costs_nothing(no_backoff):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        async with open_account(None, secret="key", url=url) as account, open_agent(account) as one:
            await one.call()
    assert "ConnectError" in str(one.turn.stop)
    assert spent(account) == 0


async def test_a_rejected_request_is_the_agents_to_mend():
    with Anthropic([HttpError(400, "prompt is too long")]) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            assert (await agent.call()).json()["error"]["message"] == "prompt is too long"
            assert (await agent.call()).status_code == 200


ESCAPED_KEY = "".join(f"\\u{ord(character):04x}" for character in Anthropic.key)


@pytest.mark.parametrize(
    "fault",
    [
        HttpError(400, f"Bad header: {Anthropic.key}"),
        HttpError(400, body=f'{{"error": {{"message": "{ESCAPED_KEY}"}}}}'.encode()),
        HttpError(400, body=f"<p>{Anthropic.key}</p>".encode(), headers={"x-key": Anthropic.key}),
        HttpError(401, f"Bad key: {Anthropic.key}"),
        StreamError(message=Anthropic.key),
    ],
)
async def test_an_error_that_quotes_the_key_never_passes_it_on(fault):
    with Anthropic([fault]) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            response = await agent.call()
    seen = json.dumps([response.text, dict(response.headers)] if response else [])
    reported = f"{agent.turn.stop} {agent.turn.complaint}"
    assert "[key]" in reported
    assert api.key not in seen + reported
    assert "u0073" not in seen


async def waits(retry_after, attempt_seconds=0):
    failures, seen = outage.Outage(), []
    with pytest.raises(ClaudeDownError):
        while True:
            await trio.sleep(attempt_seconds)
            seen.append(failures.wait_after(TransientError("", retry_after)))
            await trio.sleep(seen[-1])
    return seen


async def test_patience_is_bounded(autojump_clock):
    assert await waits(None) == [0.5, 1, 2, 4, 8]
    assert await waits(None, attempt_seconds=60) == [0.5, 1]
    assert await waits(20) == [20, 20, 20]
    assert await waits(60) == [60]
    assert await waits(66) == []
