"""Runs an agent's commands, and puts what happened into words for it."""

import functools
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import trio

import sandbox
from agents.messages import SHELL_CHARACTERS, SHELL_SECONDS, ShellCall
from gates.guards.secrets import Masker
from gates.runs import CheckRun
from gates.wording import listing
from sandbox import Mount
from supervisor.checks.request import CheckTarget
from supervisor.checks.runner import access_for
from supervisor.copies.activation import activation
from supervisor.copies.copy import Copy
from supervisor.install.builds import Builds
from supervisor.install.installer import Installer
from supervisor.jail_paths import OURS
from supervisor.machine.commands import CommandResult, Commands
from supervisor.machine.output import Output
from supervisor.network.networks import Network
from supervisor.scratch import Scratch
from supervisor.system_tools import remove

_TMP = Path("/tmp")
_OUTPUTS = OURS / "output"
_BLOCK_BYTES = 1024**2
# With a read-only .git some of these fail in silence, so their output would not give them away.
_GIT_WRITES = re.compile(
    r"(^|[;&|(])\s*git (stash(?! list)|add|commit|checkout|switch|restore|reset|rm|mv|bisect)\b",
    re.MULTILINE,
)
_GIT_IS_READ_ONLY = re.compile(r"\.git/.{0,200}Read-only file system")
_INSTEAD_OF_GIT = (
    "Git can't do that here, since .git is read-only. Nothing needs staging or committing. "
    "To run something without the change, use on_old_code. To undo edits to a file, run "
    "`git show HEAD:FILE > FILE`. To move or delete one, use mv or rm."
)


class ShellRunner:
    """Runs one agent's commands, one at a time, with a /tmp that lasts from each to the next."""

    def __init__(
        self,
        commands: Commands,
        network: Network,
        scratch: Scratch,
        masker: Masker,
        installer: Installer,
    ) -> None:
        self._installer = installer
        self._network = network
        self._most_seconds = commands.machine.limits.seconds
        self.scratch = scratch
        self._commands = commands
        self._masker = masker
        self._tmp = scratch.folder("tmp")
        self._outputs = scratch.folder("output")

    async def run(
        self,
        call: ShellCall,
        tree_mounts: Iterable[Mount],
        label: str,
        may_lack_dependencies: bool = False,
    ) -> str:
        """`label` says in the log what the command ran on."""
        seconds = min(call.timeout or SHELL_SECONDS, self._most_seconds)
        result = await self._execute(call.command, tree_mounts, label, seconds)
        text = result.output.excerpt(SHELL_CHARACTERS)
        remarks = []
        if text != result.output.tail:
            _, path = await self._publish(result.log, call.command)
            remarks.append(f"The whole output is in {path}.")
        if _GIT_WRITES.search(call.command) or _GIT_IS_READ_ONLY.search(text):
            remarks.append(_INSTEAD_OF_GIT)
        if result.refused_hosts:
            remarks.append(f"This shell may not reach {listing(result.refused_hosts)}.")
        if not result.green:
            remarks.append(self._ending(result.exit, seconds))
        if may_lack_dependencies and not result.green:
            remarks.append("Dependencies may still be installing. Running a check waits for them.")
        return with_remarks(text, remarks) or "[no output]"

    async def output_of(self, run: CheckRun, most: int) -> str:
        """The start and the end of what a check printed."""
        output, path = await self._publish(run.log, run.failed_setup or run.command)
        text = output.excerpt(most)
        if text == output.tail:
            return text or run.output  # On a full disk there is no log.
        return with_remarks(text, [f"The whole output is in {path}."])

    async def filtered(self, run: CheckRun, filters: str, tree_mounts: Iterable[Mount]) -> str:
        """What a check printed, through a pipeline such as `tail -5`."""
        _, path = await self._publish(run.log, run.failed_setup or run.command)
        command = f"<{shlex.quote(str(path))} {filters}"
        result = await self._execute(command, tree_mounts, "a check's output", SHELL_SECONDS)
        return result.output.excerpt(SHELL_CHARACTERS)

    async def set_up(self, builds: Builds, copy: Copy, target: CheckTarget) -> list[str]:
        """Run `setup` as it runs before a check. Returns the step that failed, if any."""
        access = access_for(target, builds, self._commands.machine.networks)
        network = access.for_setup(self._network)
        failed = await builds.set_up(copy, target.revision, target.label, network)
        return [failed.command] if failed else []

    async def _execute(
        self, command: str, tree_mounts: Iterable[Mount], label: str, seconds: float
    ) -> CommandResult:
        ours = (Mount(self._tmp, _TMP, writable=True), Mount(self._outputs, _OUTPUTS))
        mounts = (*tree_mounts, *ours)
        await self._clear_mount_points([*mounts, *self._commands.machine.mounts])
        layer = await self._installer.layer_so_far()
        return await self._commands.run(
            command,
            mounts,
            self._network,
            tree=label,
            prelude=activation(layer, self._commands.machine.checkout),
            requires_services=False,  # The agent may need its shell to mend one.
            time_is_up=functools.partial(sandbox.sleep_awake, seconds),
        )

    async def _clear_mount_points(self, mounts: list[Mount]) -> None:
        """A checkout may lie under /tmp, and an earlier command may have put a link on its way."""
        self._tmp.chmod(0o1777)
        inside = (mount.target for mount in mounts if _TMP in mount.target.parents)
        for name in {target.relative_to(_TMP).parts[0] for target in inside}:
            await remove(self._tmp / name)

    async def _publish(self, log: str | None, command: str) -> tuple[Output, Path]:
        """Copy a log to where the agent's commands can read it, without the log's heading."""
        name = f"{(log or 'none').partition('-')[0]}.txt"
        (copy := self._outputs / name).write_bytes(b"")
        copy.chmod(0o644)
        output = Output(self._masker, copy)

        def replay(source: Path) -> None:
            with source.open("rb") as file:
                for _ in range(command.count("\n") + 3):
                    file.readline()
                while block := file.read(_BLOCK_BYTES):
                    output.write(block)
            output.close()

        if log and (source := self._commands.logs / log).exists():
            await trio.to_thread.run_sync(replay, source)
        return output, _OUTPUTS / name

    def _ending(self, ended: sandbox.Exit, seconds: float) -> str:
        most = self._most_seconds
        if ended.limit == "time" and seconds < most:
            return f"Stopped after {seconds:g} seconds. `timeout` can be up to {most:g}."
        if ended.limit:
            return f"stopped at the {ended.limit} limit"
        return f"exit {ended.exit_code}"


def with_remarks(output: str, remarks: Iterable[str]) -> str:
    """Our remarks come last, in brackets, so that a model can tell them from the output."""
    if not (lines := [f"[{remark}]" for remark in remarks]):
        return output
    return "\n".join([output.rstrip("\n"), *lines]).lstrip("\n")
