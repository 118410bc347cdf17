import json

import pytest

from supervisor.broker.failures import TransientError
from supervisor.broker.meter import Meter
from supervisor.broker.prices import Tokens

STOP = {"type": "message_stop"}


def start(**usage):
    usual = {"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 1}
    return {"type": "message_start", "message": {"usage": usual | usage}}


def delta(**usage):
    return {"type": "message_delta", "delta": {}, "usage": usage}


def read(*events):
    meter = Meter()
    for event in events:
        meter.read_event(json.dumps(event))
    return meter


def test_counts_are_running_totals_and_null_changes_nothing():
    last = delta(output_tokens=57, input_tokens=12, cache_read_input_tokens=None)
    meter = read(start(), {"type": "ping"}, delta(output_tokens=20), last, STOP)
    assert meter.billed(500) == Tokens(input=12, cache_read=100, output=57)


def test_an_unfinished_reply_is_billed_for_all_its_output():
    assert read().billed(500) is None
    assert read(start()).billed(500).output == 500
    assert read(start(), delta(output_tokens=20)).billed(500).output == 500


def test_signatures_are_noted():
    signed = {"type": "content_block_delta", "delta": {"type": "signature_delta", "signature": "a"}}
    hidden = {"content_block": {"type": "redacted_thinking", "data": "b"}}
    assert read(start(), signed, hidden).signatures == ["a", "b"]


@pytest.mark.parametrize(
    "events",
    [
        [STOP],
        [start(), STOP],
        [start(), start()],
        [delta(output_tokens=1)],
        [start(), delta()],
        [start(), delta(output_tokens=-1)],
        [start(input_tokens="9")],
        [start(input_tokens=0, cache_read_input_tokens=0)],
        [start(cache_read_input_tokens=1.5)],
        [start(cache_creation=[1])],
        [start(cache_creation={"ephemeral_1h_input_tokens": 5})],
    ],
)
def test_usage_that_makes_no_sense_is_not_believed(events):
    with pytest.raises(TransientError):
        read(*events)
