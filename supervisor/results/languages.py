"""The languages whose test runners report by name."""

from gates.languages.events import Explain
from gates.languages.go import runners as go
from gates.languages.java import runners as java
from gates.languages.javascript import runners as javascript
from gates.languages.python import runners as python
from gates.languages.rust import runners as rust

HOOKINGS = (python.hooking, javascript.hooking, go.hooking, rust.hooking, java.hooking)
# By the `language` of an event. Java sends none, since its builds write reports.
EXPLAINERS: dict[str, Explain] = {
    "python": python.explain,
    "javascript": javascript.explain,
    "go": go.explain,
    "rust": rust.explain,
}
