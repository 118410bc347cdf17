"""From a command that has ended to the evidence of it, or to an error for the user."""

import os
import re
from collections.abc import Collection
from dataclasses import replace

from gates import needs
from gates.results import Results
from gates.runs import CheckRun, how_it_failed
from gates.syntax import languages
from gates.wording import printable
from supervisor.checks.access import missing_access
from supervisor.copies.copy import ScriptError
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import is_dependency, topmost, within
from supervisor.copies.links import is_real_folder
from supervisor.errors import RunError
from supervisor.install.compilers import compilers_caches
from supervisor.install.installer import SetupError
from supervisor.machine.commands import CommandResult
from supervisor.machine.view import Machine
from supervisor.network.networks import Network

_OUTPUT_CHARACTERS = 4000
_MOST_LEFT = 1000
# A shell names itself when the command was typed, and the script when it was read from one.
_SAID_BY_A_SHELL = re.compile(r"(?m)^(\S*/)?((ba|da)?sh: (line )?\d+|env|make): ")
# As npm, pnpm, Node, pip, Python, uv, Cargo and git start a line that says what went wrong.
_STATES_AN_ERROR = re.compile(
    r"(npm (error|ERR!)|\[?ERR_PNPM_\w+\]?|(error|ERROR|fatal)(\[\w+\])?:?"
    r"|[\w.]*(Error|Exception)( \[\w+\])?:) \S"
)
_TELLS_OF_A_FAILURE = re.compile(r"(?i)(?<![\w/-])(failed|cannot|could not|unable to)(?![\w/-])")
# What npm and pip add after any failure.
_SAYS_NOTHING = re.compile(r"\[notice\]|.*(A complete log of this run|/_logs/)")


async def read_run(
    result: CommandResult,
    tests: Results,
    command: str,
    copy: FreshCopy,
    network: Network,
    machine: Machine,
) -> CheckRun:
    """While `copy` is still as the command left it."""
    ended = result.exit
    if tests.has_failures:  # They may lack something even where the exit code is swallowed.
        result = replace(result, exit=replace(ended, exit_code=ended.exit_code or 1))
    output = result.output.tail[-_OUTPUT_CHARACTERS:]
    if network == "setup":  # An installer may give its error first, and then pages of usage.
        output = result.output.excerpt(_OUTPUT_CHARACTERS)
    return CheckRun(
        command=command,
        tree=copy.revision.tree,
        exit_code=ended.exit_code,
        # A jail runs on while we are suspended, and the limit for hangs follows from this.
        seconds=round(ended.seconds + ended.suspended_seconds, 3),
        output=output,
        limit=ended.limit,
        needs=await missing_access(
            result, tests, network, machine, copy.store.checkout, copy.layer
        ),
        log=result.log,
        results=tests,
        cpu_seconds=round(ended.cpu_seconds, 3),
    )


async def with_rewritten_files(
    run: CheckRun, copy: FreshCopy, by_setup: Collection[str] = ()
) -> CheckRun:
    """`by_setup` are those that `setup` rewrites on the base too."""
    try:
        paths = await copy.rewritten()
        return replace(run, rewrote=tuple(printable(p) for p in paths if p not in by_setup))
    except ScriptError:
        return replace(run, rewrote=None)


async def with_files_left(run: CheckRun, copy: FreshCopy) -> CheckRun:
    """With those of `setup` that it alters. Hidden ones are tools' notes, such as `.coverage`."""
    try:
        unignored, every = set(await copy.untracked("--exclude-standard")), await copy.untracked()
    except ScriptError:
        return replace(run, rewrote=None)
    new = [
        path
        for path in sorted({*every, *unignored})
        if not (copy.layer.part_of(f"tree/{path}") or os.path.basename(path).startswith("."))
    ]
    left = [path for path in new if path in unignored or languages.can_mutate(path)]
    if built := [part for part in copy.layer.parts if _is_built_by_setup(copy, part)]:
        altered, lost = await copy.differences()
        spoilt = within(lost, built) - within(lost, compilers_caches(copy, altered))
        left += [path.removeprefix("tree/") for path in topmost(spoilt)]
    folders = [path for path in new if is_real_folder(copy.folder / "tree" / path)]
    return replace(
        run,
        left=tuple(map(printable, left[:_MOST_LEFT])),
        left_ignored_folders=tuple(
            printable(p) for p in folders[:_MOST_LEFT] if p not in unignored
        ),
    )


def _is_built_by_setup(copy: FreshCopy, part: str) -> bool:
    return part.startswith("tree/") and not is_dependency(copy.layer.parts[part], part)


async def error_of(failed: SetupError, machine: Machine) -> RunError:
    run = await read_run(failed.result, Results(), failed.command, failed.copy, "setup", machine)
    return RunError(complaint(f"`setup` {how_it_failed(run)}", run))


def require_its_command(baseline: CheckRun) -> CheckRun:
    """For any run of a check on the base.

    A command that one of the project's own scripts lacks may be the very bug to fix.
    """
    is_in_a_script = baseline.exit_code == 127 and not _SAID_BY_A_SHELL.search(baseline.output)
    is_missing = needs.lacks_program(baseline.exit_code, baseline.output)
    if is_missing and not (is_in_a_script or baseline.results):
        raise RunError(complaint("A check names a command that was not found", baseline))
    return baseline


def complaint(what: str, run: CheckRun) -> str:
    advice = "correct it, or put what it needs on PATH or in an earlier `setup` command"
    if run.needs:
        advice = run.advice
    elif hints := needs.hints(run.output):
        advice = hints[0][0].lower() + hints[0][1:].removesuffix(".")
    return f"{what} (`{run.command}`: {_cause(run.output)}): {advice}."


def _cause(output: str) -> str:
    """Its first errors and its last line, since a stack or a usage text may lie between them."""
    squeezed = (" ".join(line.split()) for line in output.splitlines())
    lines = [line for line in squeezed if line and not _SAYS_NOTHING.match(line)]
    errors = list(dict.fromkeys(filter(_STATES_AN_ERROR.match, lines)))[:3]
    if not errors:
        if failure := next(filter(_TELLS_OF_A_FAILURE.search, lines[:-3]), None):
            return f"{failure[:250]} ... {lines[-1][:250]}"
        return " ".join(lines[-3:])[-400:] or "no output"
    return " ... ".join(line[:250] for line in dict.fromkeys([*errors, lines[-1]]))
