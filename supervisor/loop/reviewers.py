"""The judge and the reviewer, and what they are shown."""

import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from gates import guards, questions
from gates.change import Change
from gates.evidence import Finding, Reason, Review
from gates.intake import missing_info
from gates.questions import Answer, Question
from supervisor.errors import JudgeDownError
from supervisor.loop.job import Job
from supervisor.loop.journal import Journal
from supervisor.loop.session import RunFolders
from supervisor.models import Claude, Judge, Reviewer, open_claude, open_judge, reviewer_model
from supervisor.settings import Settings


@dataclass(frozen=True)
class Reviewers:
    """The models that weigh a change, and the issue that they weigh it against."""

    issue: str
    settings: Settings
    claude: Claude
    judge: Judge
    reviewer: Reviewer
    journal: Journal

    async def triage(self, *, has_fixer: bool) -> dict[str, Answer] | None:
        """The judge's answers about the issue. None if they end the run, which is concluded."""
        journal = self.journal
        await self.claude.check_prices(fixer=has_fixer)
        await self.claude.check_sign_in(fixer=has_fixer)
        journal.stage("intake")
        try:
            intake = await self._ask({}, questions.INTAKE)
        except JudgeDownError as error:
            journal.conclude("escalated", [judge_is_down(error)])
            return None
        journal.record_intake(intake)
        if missing := missing_info(intake, self.settings.min_confidence):
            journal.conclude("needs-info", [missing])
            return None
        return intake

    def expect(self, change: Change) -> None:
        """Start the reviewer that `change` would get, so that it is ready after the proof."""
        self.reviewer.warm(self._model_for(change))

    async def pre_check(self, change: Change) -> dict[str, Answer]:
        self.journal.stage("pre-check")
        return await self._ask({"diff": guards.readable_diff(change)}, questions.PRE_CHECK)

    async def review(self, change: Change, rubric: str, to_check: Sequence[str]) -> Review:
        self.journal.stage("review")
        model, diff = self._model_for(change), guards.readable_diff(change)
        return Review(model, await self.reviewer.review(model, self.issue, diff, rubric, to_check))

    async def weigh(self, change: Change, findings: Sequence[Finding]) -> dict[int, float]:
        """How likely the judge finds each blocker and major to be real, by its place."""
        serious = {n: finding for n, finding in enumerate(findings) if finding.severity != "minor"}
        if not serious:
            return {}
        self.journal.stage("finding check")
        shown = {f"finding_{number}": asdict(each) for number, each in serious.items()}
        state: dict[str, object] = {"diff": guards.readable_diff(change), "findings": shown}
        answers = await self._ask(state, questions.finding_questions(list(serious)))
        return {number: answers[f"finding_{number}"].yes for number in serious}

    def _model_for(self, change: Change) -> str:
        return reviewer_model(self.settings, len(change), guards.size(change))

    async def _ask(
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
async def open_reviewers(
    job: Job, folders: RunFolders, journal: Journal
) -> AsyncIterator[Reviewers]:
    assert job.issue is not None
    settings, keys, record = job.settings, job.keys, journal.record
    if keys.claude and keys.claude.kind == "login":
        journal.note("This run uses your own Claude Code login, read-only.")
    record.max_cost_usd = settings.max_cost_usd
    tree, root = folders.reviewer.mounts(writable=False), folders.reviewer.root
    claude = None
    try:
        async with (
            open_claude(
                settings, keys, folders.scratch, folders.etc, journal.spent, journal.tell
            ) as claude,
            open_judge(settings, keys, claude, journal.tell) as judge,
            claude.reviewer(tree, root) as reviewer,
        ):
            yield Reviewers(job.issue.text, settings, claude, judge, reviewer, journal)
    finally:
        if claude:  # Calls that were cut short are settled only now.
            record.cost_by_role = dict(claude.cost_by_role)
            record.cost_usd = round(sum(record.cost_by_role.values()), 9)


def judge_is_down(error: JudgeDownError) -> Reason:
    return Reason("judge", "The judge gave no answer.", str(error))
