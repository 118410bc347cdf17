"""The fixer's shell tool, as the supervisor serves it."""

import trio

from gates.decision import how_it_failed
from gates.evidence import CheckRun
from supervisor.jails.environment import Network
from supervisor.loop.branch_writer import BranchWriter
from supervisor.loop.gate import Gate
from supervisor.loop.session import Session
from supervisor.settings import Settings
from supervisor.trees.workspace import Workspace

_MOST_CHARACTERS = 12_000
_GREEN_CHARACTERS = 600


class Shell:
    """Runs the fixer's commands in its workspace, and its checks as the gate will."""

    def __init__(
        self,
        settings: Settings,
        session: Session,
        gate: Gate,
        writer: BranchWriter,
        workspace: Workspace,
    ) -> None:
        self._checks = settings.checks
        # A command can't be run twice as a check can, so it gets the proxy if there is use for one.
        self._network: Network = "proxy" if settings.allowed_hosts else "offline"
        self._commands, self._scheduler = session.commands, session.scheduler
        self._gate = gate
        self._writer = writer
        self._workspace = workspace
        self._turn = trio.Lock()

    async def __call__(self, command: str) -> str:
        # One at a time: a check on a newer tree cancels those on older ones.
        async with self._turn:
            if command.strip() in self._checks:
                return await self._check(command.strip())
            return await self._command(command)

    async def take_dependencies(self) -> None:
        """Give the workspace what has been installed so far."""
        dependencies = await self._scheduler.dependencies_so_far()
        async with self._workspace.lock:
            await self._workspace.take(dependencies.layer)

    async def _command(self, command: str) -> str:
        await self.take_dependencies()
        async with self._workspace.lock:
            mounts = self._workspace.command_mounts()
            result = await self._commands.run(command, mounts, self._network, tree="the workspace")
        text, outcome = result.output.excerpt(_MOST_CHARACTERS), result.outcome
        if result.green:
            return text or "[no output]"
        limit = outcome.limit
        text += f"\n[stopped at the {limit} limit]" if limit else f"\n[exit {outcome.exit_code}]"
        if self._scheduler.is_preparing:
            text += "\n[Dependencies may still be installing. Running a check waits for them.]"
        return text

    async def _check(self, command: str) -> str:
        """As the gate will run it, so that the gate need not run it again."""
        revision, draft = await self._writer.preview()
        run, failures = await self._gate.try_check(revision, command)
        remarks = [reason.text for reason in (*draft.reasons, *failures)]
        if not run.green and command in self._gate.red_on_base():
            remarks.append("This check is red on the base too.")
        return "\n".join([_shown(run), *(f"[{remark}]" for remark in remarks)])


def _shown(run: CheckRun) -> str:
    if run.green:
        return f"{run.output[-_GREEN_CHARACTERS:]}\n[passed]"
    return f"{run.output}\n[{'setup ' if run.failed_setup else ''}{how_it_failed(run)}]"
