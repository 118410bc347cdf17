"""The gate, for the fixer's change or anyone's. A round that has failed pays for no later step."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from gates import decision, guards, questions, shortlist
from gates.change import Change
from gates.evidence import Decision, Evidence, Reason, Review
from gates.intake import tests_are_due
from gates.wording import code, printable
from supervisor.checks.prover import Trial
from supervisor.checks.ticket import results
from supervisor.errors import JudgeDownError, ReviewError
from supervisor.loop.bench import Bench
from supervisor.loop.journal import Journal
from supervisor.loop.panel import Panel, judge_is_down
from supervisor.models import reviewer_model
from supervisor.report.record import Round
from supervisor.trees.diff import read_change
from supervisor.trees.store import Revision


@dataclass(frozen=True)
class Gate:
    bench: Bench
    journal: Journal
    panel: Panel | None

    async def examine(
        self, revision: Revision, entry: Round, put_back: Sequence[Reason] = ()
    ) -> Decision:
        bench, evidence = self.bench, entry.evidence
        evidence.intake = self.journal.record.intake
        self.journal.stage("guards")
        change = await read_change(bench.site.store.git, bench.base.tree, revision.tree)
        entry.files, entry.lines = [printable(file.path) for file in change], guards.size(change)
        guarded = guards.guard(change, bench.house_rules.policy, self.journal.masker)
        oversized = entry.lines > bench.house_rules.policy.max_diff_lines
        broken_rules, to_check = shortlist.apply(
            [] if oversized else bench.house_rules.rules, change
        )
        evidence.guard_failures = [*put_back, *guarded.failures, *broken_rules]
        evidence.doubts += guarded.doubts
        if not evidence.guard_failures and await self._check_and_prove(revision, change, evidence):
            await self._judge_and_review(revision, change, to_check, evidence)
        bench.checks.abandon_all_but(())
        entry.decision = decision.decide(evidence, bench.house_rules.policy)
        self.journal.record.proven = entry.decision.proven
        return entry.decision

    async def start_trial(self, revision: Revision, change: Change, first: str = "") -> Trial:
        """Safe to call ahead of `examine`, which then finds the runs done or under way."""
        bench = self.bench
        trial = await Trial.start(bench.checks, revision, change, bench.house_rules.policy, first)
        if self.panel:
            self.panel.reviewer.warm(self._reviewer_model(change))
        return trial

    async def _check_and_prove(
        self, revision: Revision, change: Change, evidence: Evidence
    ) -> bool:
        self.journal.stage("checks")
        trial = await self.start_trial(revision, change)
        evidence.checks = await results(trial.on_change)
        baseline = await self.bench.baseline()
        if not all(run.green for run in evidence.checks):
            return False
        self.journal.stage("proof")
        due = tests_are_due(evidence.intake)
        evidence.proof = await trial.prove(baseline, tests_are_due=due)
        return not self._has_failed(evidence)

    async def _judge_and_review(
        self, revision: Revision, change: Change, to_check: list[str], evidence: Evidence
    ) -> None:
        if (panel := self.panel) is None:
            for match in to_check:
                self.journal.note(f"For a person to check: {code(' '.join(match.split()))}")
            return
        diff = guards.readable_diff(change)
        try:
            self.journal.stage("pre-check")
            evidence.pre_check = await panel.ask({"diff": diff}, questions.PRE_CHECK)
            if self._has_failed(evidence):
                return
            self.journal.stage("review")
            model, rubric = self._reviewer_model(change), self.bench.house_rules.rubric
            async with self.bench.checks.pool.lease(revision, only=self.bench.site.copies[0]):
                findings = await panel.reviewer.review(model, panel.issue, diff, rubric, to_check)
            evidence.review = review = Review(model, findings)
            if serious := {n: f for n, f in enumerate(findings) if f.severity != "minor"}:
                self.journal.stage("finding check")
                shown = {f"finding_{number}": asdict(each) for number, each in serious.items()}
                asked = questions.finding_questions(list(serious))
                answers = await panel.ask({"diff": diff, "findings": shown}, asked)
                review.chances = {number: answers[f"finding_{number}"].yes for number in serious}
        except JudgeDownError as error:
            evidence.doubts.append(judge_is_down(error))
        except ReviewError as error:
            evidence.doubts.append(Reason("review", "The review could not be had.", str(error)))

    def _has_failed(self, evidence: Evidence) -> bool:
        return decision.decide(evidence, self.bench.house_rules.policy).verdict == "failed"

    def _reviewer_model(self, change: Change) -> str:
        return reviewer_model(self.bench.checks.settings, len(change), guards.size(change))
