import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.broker.allowed import allowed_body
from supervisor.broker.failures import NotRelayedError
from supervisor.broker.prompt_size import PromptSizes
from tests.standins.anthropic import Anthropic
from tests.supervisor.broker.calls import SONNET, body_of, open_account, open_agent, spent, user

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
TEXT = {"type": "text", "text": "x"}
PDF = {"type": "document", "source": {"type": "base64", "media_type": "x/pdf", "data": "JVBERi0x"}}


def result(*content):
    return {"type": "tool_result", "tool_use_id": "a", "content": list(content)}


def said(*content):
    return {"role": "assistant", "content": list(content)}


REFUSED = {
    "another model": {"model": "claude-opus-5"},
    "fast mode": {"speed": "fast"},
    "a service tier": {"service_tier": "auto"},
    "a region": {"inference_geo": "us"},
    "a fallback model": {"fallbacks": [{"model": "claude-opus-5"}]},
    "MCP servers": {"mcp_servers": []},
    "a container": {"container": "c"},
    "a server tool": {"tools": [{"type": "web_search_20250305", "name": "w", "input_schema": {}}]},
    "compaction": {"context_management": {"edits": [{"type": "compact_20260112"}]}},
    "an output format": {"output_config": {"format": {"type": "json_schema"}}},
    "an hour's cache on all": HOUR,
    "an hour's cache on a tool": {"tools": [{"name": "t", "input_schema": {}} | HOUR]},
    "an hour's cache on the system": {"system": [TEXT | HOUR]},
    "an hour's cache in a result": {"messages": [user(result(TEXT | HOUR))]},
    "an hour's cache on a reply": {"messages": [said(TEXT | HOUR)]},
    "a URL": {"messages": [user({"type": "image", "source": {"type": "url", "url": "x"}})]},
    "a file": {"messages": [user(result(PDF | {"source": {"type": "file", "file_id": "f"}}))]},
    "a tool addition": {"messages": [{"role": "system", "content": [{"type": "tool_addition"}]}]},
    "a server tool's call": {"messages": [said({"type": "server_tool_use"})]},
    "negative max_tokens": {"max_tokens": -1},
    "max_tokens as text": {"max_tokens": "5"},
    "stream as text": {"stream": "false"},
    "NaN": {"temperature": float("nan")},
}


@pytest.mark.parametrize("changes", REFUSED.values(), ids=REFUSED)
def test_what_could_raise_the_price_is_refused(changes):
    assert allowed_body(json.dumps(body_of()).encode(), SONNET) == body_of()
    with pytest.raises(NotRelayedError):
        allowed_body(json.dumps(body_of(**changes)).encode(), SONNET)


async def test_a_refused_request_is_not_sent_and_costs_nothing():
    with Anthropic() as api:
        async with open_account(api) as account, open_agent(account) as agent:
            refused = [
                await agent.call(speed="fast"),
                await agent.call("/v1/messages/count_tokens", mcp_servers=[]),
                await agent.call("/v1/messages/batches"),
                await agent.call("/v1/messages?beta=true&other=1"),
                await agent.call(raw=b"[" * 100_000),
                await agent.call(raw=b"\xff"),
                await agent.call(raw=json.dumps({"model": SONNET, "messages": []}).encode()),
            ]
    assert {response.status_code for response in refused} == {400}
    assert (api.requests, api.counts, spent(account)) == ([], [], 0)


async def test_no_call_is_relayed_between_turns():
    with Anthropic() as api:
        async with open_account(api) as account, open_agent(account, model=None) as agent:
            assert (await agent.call()).status_code == 403
    assert api.requests == []


async def test_a_duplicate_key_is_sent_once_as_it_was_vetted():
    raw = b'{"model": "claude-opus-5", "max_tokens": 999999,' + json.dumps(body_of())[1:].encode()
    with Anthropic() as api:
        async with open_account(api) as account, open_agent(account) as agent:
            await agent.call(raw=raw)
    [request] = api.requests
    assert request.body == body_of()
    assert request.size == len(json.dumps(body_of(), separators=(",", ":")))


async def test_only_known_headers_and_betas_go_on():
    betas = "effort-2025-11-24, context-1m-2025-08-07,fast-mode-2026-02-01"
    sent = {"anthropic-beta": betas, "authorization": "Bearer x", "x-api-key": "x", "x-other": "x"}
    with Anthropic() as api:
        async with open_account(api) as account, open_agent(account) as agent:
            await agent.call(headers=sent)
    headers = api.requests[0].headers
    assert (headers["anthropic-beta"], headers["x-api-key"]) == ("effort-2025-11-24", api.key)
    assert not headers.keys() & {"authorization", "x-other"}


def test_a_document_is_replaced_by_a_note():
    raw = json.dumps(body_of(messages=[user(PDF, result(PDF))]))
    relayed = json.dumps(allowed_body(raw.encode(), SONNET))
    assert "JVBERi0x" not in relayed
    assert relayed.count("This document was not sent") == 2


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


THOUGHT = {"type": "thinking", "thinking": "", "signature": "s"}
CALL = {"type": "tool_use", "id": "a", "name": "Edit", "input": {"a": 1}}
WHOLE = body_of(
    system=[TEXT],
    thinking={"type": "enabled", "budget_tokens": 2000},
    messages=[user("x", PDF), said(THOUGHT, CALL), user(result(TEXT, PDF))],
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "text", "image", "\ud800"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["type", "content"]), inner),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.sampled_from(list(places(WHOLE))[1:]), ANYTHING)
def test_any_request_is_either_refused_or_can_be_sized(path, value):
    holder = body = json.loads(json.dumps(WHOLE))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    try:
        vetted = allowed_body(json.dumps(body).encode(), SONNET)
    except NotRelayedError:
        return
    assert PromptSizes(16_000).bound(vetted, "").tokens > 0
