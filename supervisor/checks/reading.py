"""From a command that has ended to the evidence of it, or to an error for the user."""

from gates import needs
from gates.evidence import CheckRun
from gates.wording import printable
from supervisor.checks.missing_access import missing_access
from supervisor.errors import RunError
from supervisor.jails.commands import CommandResult
from supervisor.jails.environment import Network
from supervisor.jails.machine import Machine
from supervisor.trees.fresh import FreshCopy

_OUTPUT_CHARACTERS = 4000


async def read_run(
    ran: CommandResult, command: str, copy: FreshCopy, network: Network, machine: Machine
) -> CheckRun:
    """While `copy` is still as the command left it."""
    return CheckRun(
        command=command,
        tree=copy.revision.tree,
        exit_code=ran.outcome.exit_code,
        seconds=round(ran.outcome.seconds, 3),
        output=ran.output.tail[-_OUTPUT_CHARACTERS:],
        limit=ran.outcome.limit,
        needs=await missing_access(ran, network, machine, copy.store.checkout, copy.layer),
        rewrote=tuple(map(printable, await copy.rewritten() if ran.green else ())),
        log=ran.log,
    )


def require_its_command(baseline: CheckRun) -> CheckRun:
    if needs.lacks_program(baseline.exit_code, baseline.output):
        raise RunError(complaint("A check names a command that was not found", baseline))
    return baseline


def complaint(what: str, run: CheckRun) -> str:
    said = " ".join(" ".join(run.output.strip().splitlines()[-3:]).split())[-400:] or "no output"
    cure = "correct it, or put what it needs on PATH or in an earlier `setup` command"
    if "Read-only file system" in run.output:
        cure = "toolchains are read-only, so install into the checkout (as in .venv) or the home"
    elif run.needs:
        cure = f"add {run.needs[0].value} to `{run.needs[0].setting}`"
    return f"{what} (`{run.command}`: {said}): {cure}."
