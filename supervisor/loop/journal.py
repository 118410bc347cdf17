"""Writes a run's record as it goes, and finishes it whatever ends the run."""

import contextlib
import errno
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import trio

from gates.evidence import Reason, Verdict
from gates.secrets import Masker
from sandbox import JailError
from supervisor.errors import RunError, first_cause
from supervisor.loop.job import Job, Progress
from supervisor.report import archive
from supervisor.report.record import Record
from supervisor.signals import Interrupt


class Journal:
    def __init__(self, record: Record, job: Job, progress: Progress) -> None:
        self.record = record
        self.masker = Masker(job.keys.values())
        self.concluded = False
        self._progress = progress
        self._began = trio.current_time()
        record.title = job.issue.title if job.issue else None

    def stage(self, name: str) -> None:
        self._progress.stage(name, self.record.rounds)

    def spent(self, usd: float) -> None:
        self.record.cost_usd = usd
        self._progress.spent(usd)

    def note(self, text: str) -> None:
        if text not in self.record.notes:
            self.record.notes.append(text)
            self.tell(text)

    def tell(self, text: str) -> None:
        """For whoever is watching; the record has it in another form."""
        self._progress.note(self.masker.mask(text))

    def open_folder(self) -> Path:
        """Once the input is known to be good. Returns the folder for logs."""
        self.record.folder = str(archive.new_folder())
        return Path(self.record.folder, "logs")

    def conclude(self, verdict: Verdict, reasons: Sequence[Reason]) -> None:
        self.record.result, self.record.reasons = verdict, list(reasons)
        self.concluded = True

    def save(self) -> Record:
        """The record as it may be shown."""
        self.record.seconds = round(trio.current_time() - self._began, 2)
        shown = archive.masked(self.record, self.masker)
        if self.record.folder:
            try:
                archive.save(shown, Path(self.record.folder))
            except OSError as error:
                shown.notes.append(f"The record could not be saved: {error.strerror}.")
        return shown

    async def keep(self, work: Callable[[], Awaitable[None]], interrupt: Interrupt) -> Record:
        """Do `work`. A signal or a fault becomes the verdict `error`."""
        # What the saved record says if this process is killed.
        self.record.reasons = [Reason("error", "The run did not finish: run it again.")]
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(interrupt.cancel, nursery.cancel_scope)
                await work()
                nursery.cancel_scope.cancel()
            if not self.concluded:
                raise RunError(f"The run was stopped by {interrupt.name}: run it again to finish.")
        except Exception as error:
            self.record.proven = False
            self.conclude("error", [Reason("error", self._explain(first_cause(error)))])
        return self.save()

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, RunError):
            return str(error)
        if isinstance(error, JailError):
            return f"No jail could start, so nothing was run ({error}): see `agent-gate doctor`."
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "The disk is full: free some room, or point TMPDIR at a larger one."
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename} cannot be used ({error.strerror}): mend that, then run again."
        where = ""
        if self.record.folder:
            with contextlib.suppress(OSError):
                trace = self.masker.mask("".join(traceback.format_exception(error)))
                Path(self.record.folder, "logs/fault.log").write_text(trace, encoding="utf-8")
                where = " with logs/fault.log from the run's folder"
        return f"agent-gate met a fault of its own ({error!r:.200}): please report it{where}."
