"""The fixer's shell tool, as the supervisor serves it."""

from dataclasses import dataclass, field

import trio

from gates import guards
from gates.decision import how_it_failed
from gates.evidence import CheckRun
from supervisor.jails.environment import Network
from supervisor.loop.gate import Gate
from supervisor.loop.work import Work
from supervisor.trees.diff import read_change
from supervisor.trees.workspace import Workspace

_MOST_CHARACTERS = 12_000
_GREEN_CHARACTERS = 600


@dataclass(frozen=True)
class Shell:
    gate: Gate
    work: Work
    workspace: Workspace
    _turn: trio.Lock = field(default_factory=trio.Lock)

    async def __call__(self, command: str) -> str:
        # One at a time: a check on a newer tree abandons those on older ones.
        async with self._turn:
            if command.strip() in self.gate.bench.checks.settings.checks:
                return await self._check(command.strip())
            return await self._command(command)

    async def take_layer(self) -> None:
        pool = self.gate.bench.checks.pool
        await pool.is_open.wait()
        async with self.workspace.lock:
            await self.workspace.take(pool.layer)

    async def _command(self, command: str) -> str:
        checks = self.gate.bench.checks
        await self.take_layer()
        # It can't be run twice as a check can, so it gets the proxy whenever there is use for one.
        network: Network = "proxy" if checks.settings.allowed_hosts else "offline"
        async with self.workspace.lock:
            ran = await checks.commands.run(command, self.workspace.command_mounts(), network)
        text = ran.output.excerpt(_MOST_CHARACTERS)
        if ran.green:
            return text or "[no output]"
        limit = ran.outcome.limit
        text += (
            f"\n[stopped at the {limit} limit]" if limit else f"\n[exit {ran.outcome.exit_code}]"
        )
        if not checks.layer_is_final.is_set():
            text += "\n[Dependencies may still be installing. Running a check waits for them.]"
        return text

    async def _check(self, command: str) -> str:
        """As the gate will run it, so that the gate need not run it again."""
        bench, draft = self.gate.bench, await self.work.draft()
        revision = await bench.site.store.compose(self.work.start, draft.edits)
        change = await read_change(bench.site.store.git, bench.base.tree, revision.tree)
        trial = await self.gate.start_trial(revision, change, first=command)
        run = await next(t for t in trial.on_change if t.command == command).result()
        if not run.green:
            bench.checks.abandon_all_but([revision.tree])
        guarded = guards.guard(change, bench.house_rules.policy, self.gate.journal.masker)
        remarks = [
            reason.text for reason in (*draft.reasons, *(guarded.failures if change else ()))
        ]
        if not run.green and command in bench.red_on_base():
            remarks.append("This check is red on the base too.")
        return "\n".join([_shown(run), *(f"[{remark}]" for remark in remarks)])


def _shown(run: CheckRun) -> str:
    if run.green:
        return f"{run.output[-_GREEN_CHARACTERS:]}\n[passed]"
    return f"{run.output}\n[{'setup ' if run.failed_setup else ''}{how_it_failed(run)}]"
