"""The events that hooks write inside a jail, one JSON object a line, and what they add up to."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, ConfigDict

from gates.results import Cause, LoadFailure, NamedResult

NEVER_ENDED = "It started and never ended: it hung, crashed or ended the process."

Finding = NamedResult | LoadFailure
# From a failure as its runner prints it, to its cause and the lines that say the most.
Explain = Callable[[str], tuple[Cause, str]]


class Event(BaseModel):
    """One thing that a hook saw. `output` is a piece of what a test program printed."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    language: str
    kind: Literal["start", "passed", "failed", "skipped", "load", "output", "exit"]
    process: int
    name: str = ""
    place: str = ""
    definition: tuple[str, ...] = ()
    text: str = ""
    code: int = 0


def named_findings(events: Iterable[Event], explain: Explain) -> Iterator[Finding]:
    """For hooks that run inside the runner, and so name each test as it starts and ends."""
    running: dict[tuple[int, str], Event] = {}
    for event in events:
        key = (event.process, event.name)
        if event.kind == "start":
            running[key] = event
        elif event.kind == "load":
            yield LoadFailure(event.place, *explain(event.text))
        elif event.kind == "failed":
            start = running.pop(key, event)
            yield NamedResult(
                event.name, "failed", start.definition, start.place, *explain(event.text)
            )
        elif event.kind == "passed" or event.kind == "skipped":
            start = running.pop(key, event)
            yield NamedResult(event.name, event.kind, start.definition, start.place)
    for start in running.values():
        yield NamedResult(start.name, "failed", start.definition, start.place, "error", NEVER_ENDED)


def first_lines(text: str, count: int = 2) -> str:
    lines = (" ".join(line.split()) for line in text.split("\n", 50)[:50])
    return "\n".join([line for line in lines if line][:count])
