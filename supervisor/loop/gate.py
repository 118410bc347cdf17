"""The gate, for the fixer's change or anyone's. A round that has failed pays for no later step."""

from collections.abc import Sequence

import trio

from gates import decision, guards, shortlist
from gates.change import Change
from gates.evidence import CheckRun, Decision, Evidence, Reason
from gates.intake import tests_are_due
from gates.wording import code, printable
from supervisor.errors import JudgeDownError, ReviewError
from supervisor.loop.journal import Journal
from supervisor.loop.reviewers import Reviewers, judge_is_down
from supervisor.loop.round import Round
from supervisor.loop.session import Session
from supervisor.proof.prover import Prover
from supervisor.settings import Settings
from supervisor.trees.copy import Copy
from supervisor.trees.diff import read_change
from supervisor.trees.folders import CopyFolder
from supervisor.trees.store import Revision


class Gate:
    """Takes a change through the guards, the checks, the proof and, if given, the reviewers."""

    def __init__(
        self,
        settings: Settings,
        session: Session,
        reviewers_folder: CopyFolder,
        reviewers: Reviewers | None,
        journal: Journal,
    ) -> None:
        self._store, self._base, self._baseline = session.store, session.base, session.baseline
        self._rules, self._policy = session.rules, session.rules.policy
        self._prover = Prover(
            session.scheduler, self._store, self._base, settings.checks, self._policy
        )
        self._reviewers = reviewers
        self._reviewers_copy = Copy(reviewers_folder, self._store)
        self._journal = journal

    async def examine(
        self, revision: Revision, round_: Round, put_back: Sequence[Reason] = ()
    ) -> Decision:
        """Fills in `round_`. `put_back` says what was left out of the fixer's commit."""
        evidence = round_.evidence
        self._journal.stage("guards")
        change = await self._read(revision)
        round_.files, round_.lines = [printable(file.path) for file in change], guards.size(change)
        guarded = guards.guard(change, self._policy, self._journal.masker)
        oversized = round_.lines > self._policy.max_diff_lines
        broken_rules, to_check = shortlist.apply([] if oversized else self._rules.shortlist, change)
        evidence.guard_failures = [*put_back, *guarded.failures, *broken_rules]
        evidence.doubts += guarded.doubts
        if not evidence.guard_failures:
            async with trio.open_nursery() as nursery:
                if self._reviewers:
                    self._reviewers.expect(change)
                    nursery.start_soon(self._reviewers_copy.switch, revision)
                goes_on = await self._check_and_prove(revision, change, evidence)
            if goes_on:
                await self._judge_and_review(change, to_check, evidence)
        self._prover.cancel()
        round_.decision = decision.decide(evidence, self._policy)
        return round_.decision

    async def try_check(self, revision: Revision, command: str) -> tuple[CheckRun, list[Reason]]:
        """One check for the fixer, and the guards' failures. The proof starts ahead, beside it."""
        change = await self._read(revision)
        runs = await self._prover.start(revision, change, first=command)
        if self._reviewers:
            self._reviewers.expect(change)
        run = await runs.result_on_change(command)
        guarded = guards.guard(change, self._policy, self._journal.masker)
        return run, guarded.failures if change else []

    def red_on_base(self) -> list[str]:
        """The checks that are known by now to be red on the base."""
        return [run.command for run in self._baseline.if_ready() or () if not run.green]

    async def _read(self, revision: Revision) -> Change:
        return await read_change(self._store.git, self._base.tree, revision.tree)

    async def _check_and_prove(
        self, revision: Revision, change: Change, evidence: Evidence
    ) -> bool:
        self._journal.stage("checks")
        runs = await self._prover.start(revision, change)
        evidence.checks = await runs.on_change()
        baseline = await self._baseline.get()
        if not all(run.green for run in evidence.checks):
            return False
        self._journal.stage("proof")
        evidence.proof = await runs.prove(baseline, tests_are_due=tests_are_due(evidence.intake))
        return not self._has_failed(evidence)

    async def _judge_and_review(
        self, change: Change, to_check: list[str], evidence: Evidence
    ) -> None:
        if (reviewers := self._reviewers) is None:
            for match in to_check:
                self._journal.note(f"For a person to check: {code(' '.join(match.split()))}")
            return
        try:
            evidence.pre_check = await reviewers.pre_check(change)
            if not self._has_failed(evidence):
                evidence.review = await reviewers.review(change, self._rules.rubric, to_check)
                evidence.review.chances = await reviewers.weigh(change, evidence.review.findings)
        except JudgeDownError as error:
            evidence.doubts.append(judge_is_down(error))
        except ReviewError as error:
            evidence.doubts.append(Reason("review", "The review could not be had.", str(error)))

    def _has_failed(self, evidence: Evidence) -> bool:
        return decision.decide(evidence, self._policy).verdict == "failed"
