import contextlib
import itertools
import json
import socket

import httpx
import pytest
import trio

from supervisor.broker import outage, upstream
from supervisor.broker.failures import ClaudeDownError, KeyRefusedError, TransientError
from tests.standins.anthropic import (
    FIREWALL,
    Anthropic,
    Cut,
    Drop,
    HttpError,
    Nonsense,
    Stall,
    StreamError,
)
from tests.supervisor.broker.calls import open_account, open_agent, spent

SPEND_LIMIT = {"error": {"message": "m", "details": {"error_code": "enforced_spend_limit_reached"}}}
OWN_LIMIT = "You have reached your specified API usage limits."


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
    "fault",
    [Drop(), Stall(), Nonsense(), Nonsense(b"data: {\n\n", "text/event-stream"), HttpError(504)],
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
        (HttpError(400, OWN_LIMIT), KeyRefusedError, 1, "raise its spend limit"),
        (HttpError(400, "Your credit balance is too low."), KeyRefusedError, 1, "add credit"),
        (FIREWALL, ClaudeDownError, 1, "firewall or proxy blocked the call to Claude (403: a web"),
        (Nonsense(), ClaudeDownError, 6, 'a web page, "Sign in to this network"'),
        (Cut(), ClaudeDownError, 6, "6 attempts"),
    ],
)
async def test_a_lasting_failure_stops_the_turn_with_its_cause(
    fault, error, attempts, words, no_backoff
):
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


async def test_a_rejected_request_is_the_agents_to_fix():
    with Anthropic([HttpError(400, "prompt is too long")]) as api:
        async with open_account(api) as account, open_agent(account) as agent:
            assert (await agent.call()).json()["error"]["message"] == "prompt is too long"
            assert "filled the model's context window" in agent.turn.problem.cause
            assert (await agent.call()).status_code == 200
            assert agent.turn.problem is None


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
    reported = f"{agent.turn.stop} {agent.turn.problem}"
    assert "[key]" in reported
    assert api.key not in seen + reported
    assert "u0073" not in seen


async def test_a_long_overload_is_ridden_out_shown_and_free(no_backoff, monkeypatch):
    monkeypatch.setattr(outage, "_LATER_WAIT_SECONDS", 0.001)
    heard = []
    with Anthropic([HttpError(529, "Overloaded")] * 25) as api:
        async with open_account(api, on_wait=heard.append) as account, open_agent(account) as agent:
            assert "Done." in (await agent.call()).text
    assert heard[0].startswith("Waiting for Claude")
    assert heard[0].endswith("(529: Overloaded).")
    assert spent(account) == pytest.approx(api.bill_usd)


async def waits(retry_after, attempt_seconds=0, heard=None, **kind):
    failures, seen = outage.Outage("Claude", ([] if heard is None else heard).append), []
    while True:
        await trio.sleep(attempt_seconds)
        if (wait := failures.wait_after(TransientError("529", retry_after, **kind))) is None:
            return seen
        seen.append(wait)
        await trio.sleep(wait)


@pytest.mark.parametrize("retry_after", [None, 0, 1, 20, 59, 60, 300])
async def test_five_minutes_are_waited_whatever_the_service_asks(retry_after, autojump_clock):
    heard = []
    seen = await waits(retry_after, heard=heard)
    assert 300 <= sum(seen) <= 365
    assert min(seen) >= (retry_after or 0)
    assert len(seen) <= 25
    assert 1 <= len(heard) <= 11


async def test_the_attempts_and_the_waits_have_limits(autojump_clock):
    assert await waits(None, few_tries=True) == [0.5, 1, 2, 4, 8]
    assert await waits(None, attempt_seconds=300) == [0.5, 1]
    assert await waits(366) == []


async def test_a_stream_may_be_as_silent_as_claude_code_allows(monkeypatch):
    allowed, send = [], httpx.AsyncClient.send

    def note_the_timeout(client, request, **options):
        if "x-api-key" in request.headers:
            allowed.append(request.extensions["timeout"]["read"])
        return send(client, request, **options)

    monkeypatch.setattr(httpx.AsyncClient, "send", note_the_timeout)
    with Anthropic() as api:
        async with open_account(api) as account, open_agent(account) as agent:
            await agent.call()
    assert allowed == [300]


async def test_idle_connections_cannot_use_up_the_supervisors_descriptors():
    async with (
        open_account(None, secret="key", url="http://127.0.0.1:0") as account,
        open_agent(account) as agent,
        contextlib.AsyncExitStack() as streams,
    ):
        for _ in range(80):
            last = await trio.open_tcp_stream("127.0.0.1", agent.client.base_url.port)
            await streams.enter_async_context(last)
        with trio.fail_after(30):
            assert await last.receive_some() == b""
