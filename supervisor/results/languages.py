"""The languages whose test runners report by name, and what each must offer."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from gates.languages.events import Event, Finding
from gates.languages.go import runners as go
from gates.languages.java import runners as java
from gates.languages.javascript import runners as javascript
from gates.languages.launch import Hooking, Launch
from gates.languages.python import runners as python
from gates.languages.rust import runners as rust


class Runners(Protocol):
    """A language's `runners` module."""

    def hooking(self, launch: Launch) -> Hooking: ...

    def findings(self, events: Iterable[Event]) -> Iterator[Finding]: ...


RUNNERS: dict[str, Runners] = {
    "python": python,
    "javascript": javascript,
    "go": go,
    "rust": rust,
    "java": java,
}
