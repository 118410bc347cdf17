"""From a command that has ended to the evidence of it, or to an error for the user."""

import re
from dataclasses import replace

from gates import needs
from gates.results import Results
from gates.runs import CheckRun, how_it_failed
from supervisor.checks.access import missing_access
from supervisor.copies.fresh import FreshCopy
from supervisor.errors import RunError
from supervisor.install.installer import SetupError
from supervisor.machine.commands import CommandResult
from supervisor.machine.view import Machine
from supervisor.network.networks import Network

_OUTPUT_CHARACTERS = 4000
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
