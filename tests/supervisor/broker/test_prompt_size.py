from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.broker.prompt_size import PromptSizes
from tests.standins.anthropic_billing import Till
from tests.supervisor.broker.calls import body_of, user


def sizes_that_know(body, signatures=()):
    sizes = PromptSizes(16_000)
    sizes.learn(sizes.bound(body, ""), 3000, 700, signatures)
    return sizes


def test_what_an_earlier_call_sent_counts_as_reported_wherever_the_cache_mark_is():
    marked = {"type": "text", "text": "Fix it.", "cache_control": {"type": "ephemeral"}}
    sizes = sizes_that_know(body_of(messages=[user(marked)]))
    later = body_of(messages=[{"role": "user", "content": "Fix it."}, user("x" * 500)])
    assert 3500 < sizes.bound(later, "").tokens < 3700


def test_a_changed_start_counts_in_full():
    sizes = sizes_that_know(body_of())
    for changes in {"system": "x"}, {"messages": [user("Other.")]}, {"thinking": {"type": "x"}}:
        assert sizes.bound(body_of(**changes), "").tokens > 11_400
    assert sizes.bound(body_of(), "a-beta").tokens > 11_400


def test_a_thought_counts_as_the_whole_reply_that_it_came_in_each_time_it_is_sent():
    sizes = sizes_that_know(body_of(), ["known"])

    def added(*signatures):
        thoughts = [{"type": "thinking", "thinking": "", "signature": s} for s in signatures]
        messages = [user("Fix it."), {"role": "assistant", "content": thoughts}]
        return sizes.bound(body_of(messages=messages), "").tokens - 3000

    assert 700 < added("known") < 1000
    assert added("known", "known") > 1400
    assert added("unknown") > 16_000


def test_text_that_grows_when_it_is_normalised_counts_at_that_size():
    body = body_of(tools=[], messages=[user("\ufdfa" * 1000)])
    assert PromptSizes(1).bound(body, "").tokens > 33_000


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 5), st.text(max_size=3000)), max_size=6))
def test_the_bound_holds_at_a_token_a_byte_however_the_conversation_is_rewritten(steps):
    sizes, till, messages = PromptSizes(16_000), Till(True, 1), []
    for kept, text in steps:
        messages = [*messages[:kept], user(text * 20)]
        body = body_of(messages=messages)
        bound = sizes.bound(body, "")
        assert bound.tokens >= till.input_tokens(body)
        sizes.learn(bound, till.input_tokens(body), 1, [])
