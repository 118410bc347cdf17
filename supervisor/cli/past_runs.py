"""Finds the records of earlier runs, and reads the few fields that every format version has."""

import contextlib
import datetime
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from supervisor.report.archive import runs_folder


class _Reason(BaseModel):
    model_config = ConfigDict(defer_build=True)

    text: str


class PastRun(BaseModel):
    """What a list of runs shows. Version 1 has no `project` and no `issue`."""

    model_config = ConfigDict(defer_build=True)

    folder: str | None
    command: str
    result: str
    proven: bool = False
    cost_usd: float = 0
    project: str | None = None
    branch: str | None = None
    base: str | None = None
    head: str | None = None
    title: str | None = None
    issue: str | None = None
    reasons: list[_Reason] = []

    @property
    def started(self) -> str:
        with contextlib.suppress(ValueError):
            stamp = Path(self.folder or "").name[:15]
            return f"{datetime.datetime.strptime(stamp, '%Y%m%d-%H%M%S'):%Y-%m-%d %H:%M}"
        return "unknown"

    @property
    def objections(self) -> tuple[str, ...]:
        is_a_verdict = self.result in ("failed", "escalated")
        return tuple(reason.text for reason in self.reasons) if is_a_verdict else ()


def past_runs() -> Iterator[PastRun]:
    """The latest first. A folder without a readable record is passed over."""
    files = []
    for file in runs_folder().glob("*/record.json"):
        with contextlib.suppress(OSError):  # A folder's name gives its start to the second.
            files.append((file.parent.name[:15], file.stat().st_mtime_ns, file))
    for *_, file in sorted(files, reverse=True):
        try:
            run = PastRun.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            continue
        if run.base:  # `doctor` and `init` keep their logs here too, but judge no change.
            yield run.model_copy(update={"folder": str(file.parent)})
