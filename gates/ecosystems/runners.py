"""What each ecosystem's `runners.py` works with, to have its test runners report by name.

The hooks themselves run inside jails, and are in supervisor/results/hooks.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from gates.results import LoadFailure, NamedResult, Selection


@dataclass(frozen=True)
class Launch:
    """A check that is about to run."""

    hooks: PurePath  # Where its jail has the hook files of every ecosystem.
    # The command, with the text of the Makefile, package.json and scripts that it goes through.
    scripts: str
    files: frozenset[str]  # The names in the tree's top folder.
    selection: Selection


@dataclass(frozen=True)
class BuildReports:
    """How to read a build that writes JUnit XML unasked, and so needs no hook to report."""

    globs: tuple[str, ...]
    # Gives a test its place, from its report's path and a function that says if a path exists.
    located: Callable[[NamedResult, str, Callable[[str], bool]], NamedResult]
    # From the build's output and the repository's root.
    load_failures: Callable[[str, str], Iterable[LoadFailure]]


@dataclass(frozen=True)
class Hooking:
    """What one ecosystem needs done for one check."""

    prelude: tuple[str, ...] = ()  # Lines of bash that run before the command.
    # Programs to stand in for on PATH, each with the line of sh that runs before the real one.
    shims: Mapping[str, str] = field(default_factory=dict)
    rewrite: Callable[[str], str] | None = None  # For a command that would undo the prelude.
    reports: BuildReports | None = None


def prepend(variable: str, value: object, separator: str = " ") -> str:
    """A line of sh that puts `value` before whatever `variable` holds."""
    rest = f'"${{{variable}:+{separator}${variable}}}"'
    return f"export {variable}={shlex.quote(str(value))}{rest}"


def only_if_set(variable: str, line: str, launch: Launch) -> str:
    """`line`, but it leaves `variable` unset where the check's scripts would notice otherwise."""
    signs = [
        rf"\b{variable}\s*\?=|\bifn?def {variable}\b",  # Make's default.
        rf"\${{{variable}:?[-=?][^}}]|-[nzv] [\"'${{]*{variable}\b",  # The shell's, or its test.
    ]
    if re.search(r"\b(set|sh|bash) -[a-z]*u|\bnounset\b", launch.scripts):
        signs.append(rf"\$({variable}\b|{{{variable}}})(?!:?}})")  # But not inside `${X:+:$X}`.
    if not re.search("|".join(signs), launch.scripts):
        return line
    return f'if [ -n "${{{variable}+set}}" ]; then {line}; fi'


def hand_over(subcommands: Iterable[str], hook: str, launch: Launch) -> str:
    """A shim's line that has the Python module `hook` make any call with one of `subcommands`."""
    patterns = " | ".join(f'*" {each} "*' for each in subcommands)
    return f'case " $* " in {patterns}) exec {launch.hooks}/run-python {hook} "$@" ;; esac'


def first_lines(text: str, count: int = 2) -> str:
    lines = (" ".join(line.split()) for line in text.split("\n", 50)[:50])
    return "\n".join([line for line in lines if line][:count])
