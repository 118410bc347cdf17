"""Runs a check as it was typed, and learns each test's name and outcome."""

import contextlib
import itertools
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import trio

import sandbox
from gates.ecosystems.registry import ECOSYSTEMS
from gates.ecosystems.runners import Launch
from gates.results import Results, Selection
from gates.syntax import marks
from sandbox import Mount
from supervisor.machine.commands import CommandResult, Commands
from supervisor.network.networks import Network
from supervisor.results.events import MOST_BYTES, Reported, count_ended, read_events
from supervisor.results.hook_folder import HOOKS, RESULTS, HookFolder
from supervisor.results.reports import STANDARD_OUTPUT, PrintedReport, ReportFiles
from supervisor.results.selection import request_text
from supervisor.results.tally import tally
from supervisor.results.tree_files import scripts_behind
from supervisor.scratch import Scratch
from supervisor.tasks import in_thread

_EVERY_TEST = Selection()
_PROGRESS_SECONDS = 0.5
_PROGRESS_BYTES = 4 * 1024**2


class Collector:
    """Runs commands with hooks in their test runners. Any number may run at once.

    A jail gets the hooks and a request, both read-only, one file to append events to, and one for
    the marks of reached statements. Each file is a mount of its own, so the jail cannot put a link
    or a FIFO in its place.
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
        prelude: str = "",
        time_is_up: Callable[[], Awaitable[None]] = trio.sleep_forever,
        on_progress: Callable[[int], None] | None = None,
    ) -> tuple[CommandResult, Results]:
        """As `Commands.run`. `copy_folder / "tree"` is our side of the tree that `mounts` show.

        `on_progress` hears, twice a second at most, how many tests have ended so far.
        """
        with self._file_in_jail(Path(marks.MARKS_FILE)) as (mount, marked):
            mounts = (*mounts, mount)
            if selection.hooks:
                ran, results = await self._run_hooked(
                    command,
                    copy_folder / "tree",
                    mounts,
                    network,
                    selection,
                    tree,
                    prelude,
                    time_is_up,
                    on_progress,
                )
            else:
                ran = await self._commands.run(
                    command, mounts, network, tree=tree, prelude=prelude, time_is_up=time_is_up
                )
                results = Results()
            return ran, replace(results, reached=marks.reached_in(marked.read(marks.MOST_MARKS)))

    async def _run_hooked(
        self,
        command: str,
        files: Path,
        mounts: Sequence[Mount],
        network: Network,
        selection: Selection,
        tree: str,
        prelude: str,
        time_is_up: Callable[[], Awaitable[None]],
        on_progress: Callable[[int], None] | None,
    ) -> tuple[CommandResult, Results]:
        root = self._commands.machine.checkout
        scripts = await in_thread(scripts_behind, command, files)
        launch = Launch(HOOKS, scripts, frozenset(os.listdir(files)), selection)
        hookings = [hooking for each in ECOSYSTEMS if (hooking := each.hooking(launch))]
        for hooking in hookings:
            command = hooking.rewrite(command) if hooking.rewrite else command
        builds = [hooking.reports for hooking in hookings if hooking.reports]
        reports = await in_thread(ReportFiles, files, root, self._test_reports, builds)
        printed = PrintedReport(is_asked_for=STANDARD_OUTPUT in self._test_reports)
        request = request_text(selection, root).encode()
        with (
            self._file_in_jail(RESULTS / "request.json", request) as (request_mount, _),
            self._file_in_jail(RESULTS / "events") as (events_mount, events),
        ):
            ours = (Mount(self._hooks.path, HOOKS), request_mount, events_mount)
            async with trio.open_nursery() as nursery:
                if on_progress:
                    nursery.start_soon(_count_tests, events, on_progress)
                ran = await self._commands.run(
                    command,
                    (*mounts, *ours),
                    network,
                    tree=tree,
                    prelude=prelude + self._hooks.prelude(hookings),
                    readers=[printed.write],
                    time_is_up=time_is_up,
                )
                nursery.cancel_scope.cancel()

            def in_reports(*, has_events: bool) -> Iterator[Reported]:
                yield from reports.reported()
                # Where a hook reported, TAP is those same tests again, or what one of them printed.
                if printed.is_asked_for or not has_events:
                    yield from printed.reported()
                for build in builds:
                    yield from build.load_failures(ran.output.tail, str(root))

            def results() -> Results:
                size = os.fstat(events.fileno()).st_size
                heard = read_events(events.read(min(size, MOST_BYTES + 1)))
                others = _until_cancelled(in_reports(has_events=size > 0))
                return tally(heard, others, selection, self._commands.masker)

            return ran, await in_thread(results)

    @contextlib.contextmanager
    def _file_in_jail(self, target: Path, content: bytes = b"") -> Iterator[tuple[Mount, BinaryIO]]:
        """A new file's mount, and our side of it. An empty one is for the jail to write to."""
        path = self._folder / f"{target.name}-{next(self._numbers)}"
        try:
            path.write_bytes(content)
            # Opened first, since the jail may take away our right to open it.
            with path.open("rb") as opened:
                sandbox.hand_over(path)
                yield Mount(path, target, writable=not content), opened
        finally:
            path.unlink(missing_ok=True)


async def _count_tests(events: BinaryIO, on_progress: Callable[[int], None]) -> None:
    position = done = 0
    while position < MOST_BYTES:
        await trio.sleep(_PROGRESS_SECONDS)
        chunk = os.pread(events.fileno(), _PROGRESS_BYTES, position)
        whole_lines = chunk[: chunk.rfind(b"\n") + 1]
        position += len(whole_lines) or len(chunk)
        if ended := count_ended(whole_lines):
            done += ended
            on_progress(done)


def _until_cancelled(reported: Iterator[Reported]) -> Iterator[Reported]:
    for each in reported:
        trio.from_thread.check_cancelled()
        yield each
