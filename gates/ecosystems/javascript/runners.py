"""Results by test from Jest, Vitest, Mocha, tape and `node --test`, as their hooks report them."""

import re

from gates.ecosystems.runners import Hooking, Launch, first_lines, only_if_set, prepend
from gates.results import Cause

_ASSERTION = re.compile(
    r"\w*Assertion|(Error: )?(expect[(.]|assert[(.]|expected |Snapshot .{0,200}mismatch)"
)
_MISSING_NAME = re.compile(
    r"ReferenceError|is not a (function|constructor)\b|Cannot find (module|package)"
    r"|does not provide an export named|Named export '.{0,200}' not found|Failed to load url"
    r"|Failed to resolve import"
    # TypeScript's errors for a name, an export, a member or an option that is not there.
    r"|TS(2304|2305|2307|2339|2353|2459|2551|2552|2561|2614|2694|2724)\b"
)
# Jest opens with the matcher, and gives the values further down.
_VALUES = re.compile(r"(?m)^(?:Expected|Received)\b")


def hooking(launch: Launch) -> Hooking:
    if re.search(r"--(experimental-)?permission\b", launch.scripts):
        return Hooking()  # Node would refuse to read the hook, and so to start.
    preload = prepend("NODE_OPTIONS", f"--require={launch.hooks}/agent_gate_node.cjs")
    if "NODE_OPTIONS" not in launch.scripts:
        return Hooking((preload,))
    # A script replaces the variable, so each start of Node puts the hook back.
    prelude = only_if_set("NODE_OPTIONS", preload, launch), "export AGENT_GATE_NODE_SHIM=1"
    return Hooking(prelude, {"node": preload})


def explain(failure: str) -> tuple[Cause, str]:
    said = re.split(r"\n\s+at ", failure, maxsplit=1)[0].replace("● Test suite failed to run", "")
    first, _, rest = first_lines(said, 8).partition("\n")
    if _ASSERTION.match(first):
        values = _VALUES.search(rest)
        details = rest[values.start() if values else 0 :].split("\n")
        return "assertion", f"{first}\n{' '.join(details)}".strip()
    return ("missing name" if _MISSING_NAME.search(first) else "error"), first_lines(said)
