"""Runs a shell command of the user's, or of the fixer's, in a jail."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import trio

import sandbox
from gates.secrets import Masker
from supervisor.jails.environment import Network
from supervisor.jails.machine import Machine
from supervisor.jails.output import Output
from supervisor.jails.proxy import Proxy


@dataclass(frozen=True)
class Ran:
    outcome: sandbox.Outcome
    output: Output
    refused_hosts: list[str]
    log: str

    @property
    def green(self) -> bool:
        return self.outcome.exit_code == 0 and self.outcome.limit is None


@dataclass
class Patience:
    """A time limit that can be set once the command is already running."""

    seconds: float = math.inf
    _known: trio.Event = field(default_factory=trio.Event)

    def set(self, seconds: float) -> None:
        self.seconds = seconds
        self._known.set()

    async def enforce(self, running: sandbox.Running) -> None:
        began = trio.current_time()
        await self._known.wait()
        await trio.sleep_until(began + self.seconds)
        running.stop("time")


class Commands:
    def __init__(self, machine: Machine, masker: Masker, logs: Path) -> None:
        self.machine = machine
        self._masker = masker
        self._logs = logs
        self._numbers = itertools.count(1)

    async def run(
        self,
        command: str,
        tree_mounts: Iterable[sandbox.Mount],
        network: Network,
        patience: Patience | None = None,
    ) -> Ran:
        words = re.findall(r"[A-Za-z0-9]+", self._masker.mask(command[:1000]))
        log = f"{next(self._numbers):03}-{'-'.join(words)[:40]}.log"
        output = Output(self._masker, self._logs / log)
        proxy = Proxy(self.machine.allowed_hosts)
        jail = self.machine.jail(tree_mounts, network)
        # Through standard input, since one argument holds 128 KiB at most.
        argv = ["/bin/bash", "--norc", "-c", 'IFS= read -rd "" _c; exec </dev/null; eval "$_c"']
        script = command.replace("\0", "").encode(errors="surrogateescape")
        try:
            async with (
                sandbox.start(jail, [*argv, "bash"], stdout=output.write, stdin=script) as running,
                trio.open_nursery() as nursery,
            ):
                for listener in running.listeners:
                    nursery.start_soon(proxy.serve, listener)
                if patience:
                    nursery.start_soon(patience.enforce, running)
                outcome = await running.wait()
                nursery.cancel_scope.cancel()
        finally:
            output.close()
        return Ran(outcome, output, proxy.refused, log)
