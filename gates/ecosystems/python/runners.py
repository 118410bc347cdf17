"""Results by test from pytest, unittest and Django. The files in hooks/ record them."""

import re

from gates.ecosystems.runners import Hooking, Launch, first_lines, only_if_set, prepend
from gates.results import Cause

# Where a command starts, and so not as an argument of `grep` or `echo`.
_ASSIGNMENT = re.compile(
    r"(?:^|[;&|(\n]|\b(?:env|export|then|do|time) ) *(?:\w+=\S* +){0,20}"
    r"PYTHONPATH=(?![\s;]|$|\"\"|'')"
)
_EXPANSION = re.compile(r"\$[({]?PYTHONPATH\b(?!:)|\$PYTHONPATH:")
_ASSERTION = re.compile(r"assert\b|AssertionError|Failed: (?!Timeout)|Expected|\[XPASS")
_MISSING_NAME = re.compile(
    r"(ImportError|ModuleNotFoundError|NameError)\b|AttributeError: (?!'NoneType')"
    r"|TypeError: .{0,200}unexpected keyword argument|fixture '.{0,200}' not found"
)
_EXCEPTION = re.compile(r"[\w.]{0,200}(Error|Exception)\b")


def hooking(launch: Launch) -> Hooking:
    line = put_first = prepend("PYTHONPATH", launch.hooks, ":")
    if _EXPANSION.search(launch.scripts):
        # In `PYTHONPATH=$PYTHONPATH:src`, an unset variable stands for the current folder.
        line = f'export PYTHONPATH={launch.hooks}:"$PYTHONPATH"'
    if "PYTHONPATH" not in launch.scripts:
        return Hooking((line,))
    # The command or a script replaces the variable, so the hooks are put back in it.
    return Hooking(
        (only_if_set("PYTHONPATH", line, launch),),
        dict.fromkeys(("python", "python3", "pytest", "coverage"), put_first),
        lambda command: _ASSIGNMENT.sub(rf"\g<0>{launch.hooks}:", command),
    )


def explain(failure: str) -> tuple[Cause, str]:
    message = first_lines(_the_error_in(failure))
    if _MISSING_NAME.match(message):
        return "missing name", message
    return ("assertion" if _ASSERTION.match(message) else "error"), message


def _the_error_in(failure: str) -> str:
    lines = failure.splitlines()
    if "Failed example:" in lines or "Expected:" in lines or "Expected nothing" in lines:
        return _doctest_error(lines)
    if marked := [line[1:].strip() for line in lines if line.startswith("E  ")]:  # By pytest.
        lines = marked
    elif not any(line.startswith(("Traceback (", '  File "', "UNEXPECTED EXC")) for line in lines):
        return failure
    raised = [number for number, line in enumerate(lines) if _EXCEPTION.match(line)]
    return lines[raised[-1]] if raised else "\n".join(lines)


def _doctest_error(lines: list[str]) -> str:
    for number, line in enumerate(lines):
        if line.startswith("Expected"):
            said = " ".join(lines[number : number + 20])
            return re.sub(
                r"\bGot\b", "\nGot", re.split(r"-{20}|\s/\S+: DocTestF", said)[0], count=1
            )
    raised = [line.strip() for line in lines[1:] if _EXCEPTION.match(line.strip())]
    return raised[0] if raised else "\n".join(lines)
