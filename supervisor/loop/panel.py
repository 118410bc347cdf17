"""The judge and the reviewer, and what they are shown."""

import contextlib
import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from gates import questions
from gates.evidence import Reason
from gates.intake import is_high_risk, missing_info
from gates.questions import Answer, Question
from supervisor.errors import JudgeDownError
from supervisor.loop.bench import Site
from supervisor.loop.job import Job
from supervisor.loop.journal import Journal
from supervisor.models import Claude, Judge, Reviewer, open_claude, open_judge


@dataclass(frozen=True)
class Panel:
    """The models that judge a change, and the issue that they judge it by."""

    issue: str
    claude: Claude
    judge: Judge
    reviewer: Reviewer
    journal: Journal

    async def take_in(self, min_confidence: float) -> bool:
        """Whether there is enough to go on. If not, the run is concluded."""
        journal = self.journal
        try:
            intake = journal.record.intake = await self.ask({}, questions.INTAKE)
        except JudgeDownError as error:
            journal.conclude("escalated", [judge_is_down(error)])
            return False
        journal.record.high_risk = is_high_risk(intake)
        if missing := missing_info(intake, min_confidence):
            journal.conclude("needs-info", [missing])
        return missing is None

    async def ask(
        self, state: dict[str, object], asked: Mapping[str, Question]
    ) -> dict[str, Answer]:
        issue = questions.issue_for_judge(self.issue)
        state = {"issue": issue, **state}
        if (
            len(json.dumps(state, ensure_ascii=False).encode(errors="replace"))
            > questions.STATE_BYTES
        ):
            raise JudgeDownError("The diff is too long for the judge, and is never cut.")
        answers = await self.judge.ask(state, asked)
        self.journal.record.judge = self.judge.model
        if issue != self.issue:
            self.journal.note("The issue is long, so the judge read its head and its tail.")
        if not self.judge.calibrated:
            self.journal.note(
                "Claude stood in for Jev as the judge; its confidence is uncalibrated."
            )
        return answers


@contextlib.asynccontextmanager
async def open_panel(job: Job, site: Site, journal: Journal) -> AsyncIterator[Panel]:
    assert job.issue is not None
    settings, keys, record = job.settings, job.keys, journal.record
    if keys.claude and keys.claude.kind == "login":
        journal.note("No key is set, so this run uses your own Claude Code login, read-only.")
    record.max_cost_usd = settings.max_cost_usd
    tree, root = site.copies[0].mounts(writable=False), site.store.checkout.root
    claude = None
    try:
        async with (
            open_claude(settings, keys, site.scratch, site.etc, journal.spent) as claude,
            open_judge(settings, keys, claude) as judge,
            claude.reviewer(tree, root) as reviewer,
        ):
            yield Panel(job.issue.text, claude, judge, reviewer, journal)
    finally:
        if claude:  # Calls that were cut short are settled only now.
            record.cost_by_role = dict(claude.cost_by_role)
            record.cost_usd = round(sum(record.cost_by_role.values()), 9)


def judge_is_down(error: JudgeDownError) -> Reason:
    return Reason("judge", "The judge gave no answer.", str(error))
