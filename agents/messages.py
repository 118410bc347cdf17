"""What the supervisor and a worker say to each other, in size-limited frames."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import trio
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

Role = Literal["fixer", "reviewer", "judge"]

# A cut stream costs all of this, and the broker holds every call to it.
MAX_OUTPUT_TOKENS: dict[Role, int] = {"fixer": 16_000, "reviewer": 16_000, "judge": 4_000}

_HEADER_BYTES = 4
_ORDER_BYTES = 256 * 1024**2
_REPORT_BYTES = 1024**2


class FrameError(Exception):
    """The other side has gone, or sent what is not a message."""


@dataclass(frozen=True)
class FixerTask:
    issue: str
    checks: tuple[str, ...]
    setup: tuple[str, ...]
    protected_paths: tuple[str, ...]
    test_paths: tuple[str, ...]
    max_diff_lines: int
    instructions: str  # The base commit's CLAUDE.md or AGENTS.md, or "".
    tests_due: bool
    notes: tuple[str, ...]  # Facts, such as that a check is already red on the base.


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Warm(_Message):
    """Start a CLI for the next conversation with this model."""

    kind: Literal["warm"] = "warm"
    model: str


class Begin(_Message):
    kind: Literal["begin"] = "begin"
    model: str
    task: FixerTask


class Revise(_Message):
    kind: Literal["revise"] = "revise"
    model: str
    note: str


class Review(_Message):
    kind: Literal["review"] = "review"
    model: str
    issue: str
    diff: str
    rubric: str
    to_check: tuple[str, ...]


class Ask(_Message):
    kind: Literal["ask"] = "ask"
    model: str
    state: dict[str, Any]
    questions: dict[str, Any]


class ShellResult(_Message):
    kind: Literal["shell_result"] = "shell_result"
    number: int
    text: str


class ShellCall(_Message):
    kind: Literal["shell_call"] = "shell_call"
    number: int
    command: str


class TurnEnd(_Message):
    kind: Literal["turn_end"] = "turn_end"
    stop: Literal["done", "turns", "error"]
    text: str  # The model's last words.
    error: str = ""
    output: Any = None


class ReviewFinding(_Message):
    file: str
    line: int | None
    severity: Literal["blocker", "major", "minor"]
    title: str = Field(min_length=1)
    detail: str


class ReviewOutput(_Message):
    findings: list[ReviewFinding] = Field(max_length=30)


class JudgeOutput(_Message):
    answers: dict[str, dict[str, float]]


Prompt = Begin | Revise | Review | Ask
Order = Warm | Prompt | ShellResult
Report = ShellCall | TurnEnd

_Sent = TypeVar("_Sent", bound=_Message)
_Received = TypeVar("_Received", bound=_Message)


class Channel(Generic[_Sent, _Received]):
    def __init__(self, stream: trio.abc.Stream, expected: Any, most_bytes: int) -> None:
        self._stream = stream
        self._expected: TypeAdapter[_Received] = TypeAdapter(
            Annotated[expected, Field(discriminator="kind")]
        )
        self._most_bytes = most_bytes
        self._sending = trio.StrictFIFOLock()

    async def send(self, message: _Sent) -> None:
        # Text from files may hold lone surrogates, which the API would refuse.
        frame = json.dumps(message.model_dump(), ensure_ascii=False).encode(errors="replace")
        try:
            async with self._sending:
                await self._stream.send_all(len(frame).to_bytes(_HEADER_BYTES) + frame)
        except trio.BrokenResourceError:
            raise FrameError("it ended") from None

    async def receive(self) -> _Received:
        size = int.from_bytes(await self._exactly(_HEADER_BYTES))
        if size > self._most_bytes:
            raise FrameError("it sent a message that is too long")
        frame = await self._exactly(size)
        try:
            return self._expected.validate_json(frame)
        except ValueError:
            raise FrameError("it sent a message that is not valid") from None

    async def _exactly(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = await self._stream.receive_some(min(size - len(data), 1024**2))
            except trio.BrokenResourceError:
                chunk = b""
            if not chunk:
                raise FrameError("it ended")
            data += chunk
        return data


def to_worker(stream: trio.abc.Stream) -> Channel[Order, Report]:
    return Channel(stream, Report, _REPORT_BYTES)


def to_supervisor(stream: trio.abc.Stream) -> Channel[Report, Order]:
    return Channel(stream, Order, _ORDER_BYTES)
