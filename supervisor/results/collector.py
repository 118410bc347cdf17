"""Runs a check as it was typed, and learns each test's name and outcome."""

import itertools
import json
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import trio

import sandbox
from gates.languages.launch import Launch
from gates.languages.python.runners import keeping_hooks
from gates.results import LoadFailure, NamedResult, Results, Selection
from sandbox import Mount
from supervisor.jails.commands import CommandResult, Commands
from supervisor.jails.environment import Network
from supervisor.results.hooks import HOOKS, RESULTS, HookFolder
from supervisor.results.languages import RUNNERS
from supervisor.results.tally import MOST_BYTES, findings_in_events, tally
from supervisor.results.tree_files import scripts_behind
from supervisor.scratch import Scratch

_EVERY_TEST = Selection()


class Collector:
    """Runs commands with hooks in their test runners. Any number may run at once.

    A jail gets the hooks and a request, both read-only, and one file to append events to. That
    file is a mount of its own, so the jail cannot put a link or a FIFO in its place.
    """

    def __init__(self, commands: Commands, scratch: Scratch, test_reports: Sequence[str]) -> None:
        self._commands = commands
        self._test_reports = tuple(test_reports)
        self._hooks = HookFolder(scratch.folder("hooks"))
        self._folder = scratch.folder("results")
        self._numbers = itertools.count(1)

    async def run(
        self,
        command: str,
        copy_folder: Path,
        mounts: Sequence[Mount],
        network: Network,
        *,
        selection: Selection = _EVERY_TEST,
        tree: str = "",
        time_is_up: Callable[[], Awaitable[None]] = trio.sleep_forever,
    ) -> tuple[CommandResult, Results]:
        """As `Commands.run`. `copy_folder / "tree"` is our side of the tree that `mounts` show."""
        files = copy_folder / "tree"
        scripts = scripts_behind(command, files)
        launch = Launch(HOOKS, scripts, frozenset(os.listdir(files)), selection)
        prelude = self._hooks.prelude(runners.hooking(launch) for runners in RUNNERS.values())
        number = next(self._numbers)
        request, events = self._folder / f"request-{number}", self._folder / f"events-{number}"
        ours = (
            Mount(self._hooks.path, HOOKS),
            Mount(request, RESULTS / "request.json"),
            Mount(events, RESULTS / "events", writable=True),
        )
        try:
            request.write_text(self._request(selection))
            # Opened first, since the jail may take away our right to open it.
            with events.open("w+b") as written:
                for path in (request, events):
                    sandbox.hand_over(path)
                ran = await self._commands.run(
                    keeping_hooks(command, launch),
                    (*mounts, *ours),
                    network,
                    tree=tree,
                    prelude=prelude,
                    time_is_up=time_is_up,
                )

                def read() -> Results:
                    size = min(os.fstat(written.fileno()).st_size, MOST_BYTES + 1)
                    found = findings_in_events(written.read(size))
                    return tally(found, selection, self._commands._masker)

                return ran, await trio.to_thread.run_sync(read)
        finally:
            for path in (request, events):
                path.unlink(missing_ok=True)

    def _request(self, selection: Selection) -> str:
        only = [
            {"name": t.name, "place": t.place, "definition": t.definition} for t in selection.only
        ]
        return json.dumps(
            {
                "root": str(self._commands.machine.checkout),
                "only": only,
                "without": [t.name for t in selection.without if isinstance(t, NamedResult)],
                "without_places": [
                    f.place for f in selection.without if isinstance(f, LoadFailure) and f.place
                ],
            }
        )
