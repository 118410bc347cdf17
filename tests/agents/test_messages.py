import pytest
import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import messages
from agents.messages import FrameError, Response, Revise, ShellCall


def frame(content):
    return len(content).to_bytes(4) + content


async def received(data):
    theirs, ours = trio.testing.memory_stream_pair()
    await theirs.send_all(data)
    await theirs.aclose()
    return await messages.to_worker(ours).receive()


async def test_messages_cross_whole_and_without_lone_surrogates():
    one, other = trio.testing.memory_stream_pair()
    supervisor, worker = messages.to_worker(one), messages.to_supervisor(other)
    await supervisor.send(Revise(model="m", note="é\udcff" * 1_000_000))
    await supervisor.send(Response(number=1, text=""))
    await worker.send(ShellCall(number=1, command="ls"))
    assert await worker.receive() == Revise(model="m", note="é?" * 1_000_000)
    assert await worker.receive() == Response(number=1, text="")
    assert await supervisor.receive() == ShellCall(number=1, command="ls")


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "ended"),
        (frame(b"{}")[:-1], "ended"),
        (b"\xff\xff\xff\xff", "too long"),
        (frame(b'{"kind": "warm", "model": "m"}'), "not valid"),
        (frame(b'{"kind": "turn_end", "stop": "done", "text": "", "cost": 0}'), "not valid"),
        (frame(b"[" * 100_000), "not valid"),
    ],
    ids=range(6),
)
async def test_a_worker_can_send_only_reports(data, problem):
    with pytest.raises(FrameError, match=problem):
        await received(data)


@settings(max_examples=50)
@given(st.binary() | st.binary().map(frame))
def test_stray_bytes_are_a_frame_error(data):
    with pytest.raises(FrameError):
        trio.run(received, data)
