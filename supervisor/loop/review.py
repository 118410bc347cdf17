"""The half of the gate that models take part in: the judge's pre-check, and the review."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agents.messages import SHELL_SECONDS, ReviewTask, ShellCall
from gates import verdict
from gates.change import Change
from gates.proof.assessment import Assessment
from gates.reasons import Reason
from gates.review import proof_summary, surroundings
from gates.review.findings import Finding, Review, is_one_fault
from gates.review.objections import left_unread
from gates.review.parts import Part, parts_of
from gates.review.surroundings import Use
from gates.runs import CheckRun
from gates.verdict import Evidence
from gates.wording import code, printable
from supervisor.checks.request import CheckRequest, CheckTarget, Purpose
from supervisor.copies.folders import RunFolders
from supervisor.errors import JudgeDownError, ReviewError
from supervisor.git.store import Revision
from supervisor.loop.journal import Journal
from supervisor.loop.prover import Sides
from supervisor.loop.reviewers import Reviewers, TooLongForTheJudgeError, judge_is_down
from supervisor.loop.session import Session
from supervisor.network.networks import Network
from supervisor.roles.agents_shell import ShellRunner, with_remarks
from supervisor.roles.throw_away_copies import OldCode, ThrowAwayCopy
from supervisor.tasks import in_background, in_thread

_MOST_OTHER_FILES = 100
_MOST_NAMES = 40
_SEARCH_CHARACTERS = 2_000_000


async def run_earlier_findings(
    session: Session, sides: Sides, evidence: Evidence, journal: Journal
) -> None:
    """It takes no model, so the gate does it without a key too."""
    if not (earlier := evidence.earlier_findings):
        return
    journal.stage("earlier findings")
    runs = await _run_on(session, sides.new, (each.finding.command for each in earlier))
    evidence.earlier_findings = [
        replace(each, finding=replace(each.finding, run=runs.get(each.finding.command)))
        for each in earlier
    ]


async def _run_on(
    session: Session, target: CheckTarget, commands: Iterable[str]
) -> dict[str, CheckRun]:
    pending = {
        command: session.scheduler.submit(CheckRequest(target, command, Purpose.FINDING))
        for command in dict.fromkeys(commands)
        if command.strip()
    }
    for check in pending.values():
        check.stop_after(SHELL_SECONDS)
    return {command: await check.result() for command, check in pending.items()}


def _reported_before(evidence: Evidence, review: Review) -> list[str]:
    """A fault that a later part or push finds again in other words would be reported twice."""
    earlier = [*(each.finding for each in evidence.earlier_findings), *evidence.accepted_findings]
    return [
        f"Reported and dealt with, so not to be reported again: {code(each.title)} in "
        f"{code(each.file)}."
        for each in (*(earlier if evidence.needs_review else ()), *review.findings)
    ]


class ReviewersShell:
    """The shell for one review. It shares no file with the fixer, or with an earlier review."""

    def __init__(
        self,
        runner: ShellRunner,
        session: Session,
        copy: ThrowAwayCopy,
        sides: Sides,
        journal: Journal,
    ) -> None:
        self._session = session
        self._builds = session.builds
        self._copy = copy
        self._new, self._old = sides.new, sides.old
        self._runner = runner
        self._old_code = OldCode(session.store, runner)
        self._journal = journal

    async def __call__(self, call: ShellCall) -> str:
        self._journal.activity(f"$ {call.command}")
        builds = await self._builds.get()
        if call.on_old_code:
            return await self._old_code.run(call, self._old, builds)
        failed = await self._copy.prepare(self._new, builds, self._runner)
        text = await self._runner.run(call, self._copy.command_mounts(), "the reviewer's copy")
        remarks = [f"{code(step)} failed here, so built files may be stale." for step in failed]
        return with_remarks(text, remarks)

    async def run_commands_of(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings, each with its command's runs on fresh copies of the two sides."""
        new = await _run_on(self._session, self._new, (each.command for each in findings))
        old = await _run_on(self._session, self._old, new)
        return [each.with_runs(new.get(each.command), old.get(each.command)) for each in findings]


class ReviewStage:
    """Takes a change whose checks and proof stand through the judge and the reviewer."""

    def __init__(
        self, reviewers: Reviewers, session: Session, folders: RunFolders, journal: Journal
    ) -> None:
        self._reviewers, self._session, self._journal = reviewers, session, journal
        self._copy = ThrowAwayCopy(folders.reviewer, session.store)
        # Unlike the fixer, the reviewer has no use for new packages.
        network: Network = "proxy" if reviewers.settings.allowed_hosts else "offline"
        self._new_runner = functools.partial(
            ShellRunner,
            session.commands,
            network,
            folders.scratch,
            journal.masker,
            session.installer,
        )

    async def get_ready(self) -> None:
        """Start the reviewer's worker and fill its copy, before there is a change to examine."""
        self._reviewers.reviewer.start()
        await self._copy.reset(self._session.head)

    def expect(self, change: Change) -> None:
        """Start the model that `change` would get, so that it is ready after the proof."""
        self._reviewers.expect(change)

    def prepare(self, revision: Revision, change: Change) -> None:
        """Get the reviewer and its copy ready beside the proof. It must come before `examine`."""
        self.expect(change)
        reset = functools.partial(self._copy.reset, revision)
        self._copy_is_ready = in_background(self._session.background, reset)

    async def examine(
        self, sides: Sides, proof: Assessment, to_check: list[str], evidence: Evidence
    ) -> None:
        """Fills in `evidence`. A step that fails the change saves the cost of the later ones."""
        await self._copy_is_ready.get()
        await run_earlier_findings(self._session, sides, evidence, self._journal)
        if self._has_failed(evidence):
            return
        red = proof_summary.red_on_base(self._session.baseline.if_ready() or ())
        facts = "\n".join([*red, *proof_summary.proof_so_far(proof)])
        try:
            if evidence.judged:
                await self._pre_check(sides.change, facts, evidence)
            if not self._has_failed(evidence):
                await self._review(sides, facts, to_check, evidence)
        except JudgeDownError as error:
            evidence.doubts.append(judge_is_down(error))
        except ReviewError as error:
            evidence.doubts.append(Reason("review", "The review could not be had.", str(error)))

    async def _pre_check(self, change: Change, facts: str, evidence: Evidence) -> None:
        try:
            evidence.pre_check = await self._reviewers.pre_check(change, facts)
        except TooLongForTheJudgeError as error:  # It can still be reviewed, in parts.
            evidence.doubts.append(judge_is_down(error))

    async def _review(
        self, sides: Sides, facts: str, to_check: list[str], evidence: Evidence
    ) -> None:
        """Each part is a new conversation, and is weighed before the next can use up the money."""
        reviewers = self._reviewers
        parts = await in_thread(parts_of, sides.change, self._session.rules.policy)
        review = Review(reviewers.model_for(sides.change), [])
        for number, part in enumerate(parts):
            self._journal.stage("review")
            if number:
                await self._copy.reset(sides.new.revision)
            told = "\n".join([facts, *_reported_before(evidence, review)])
            shell, task = self._new_shell(sides), await self._task(sides, part, told, to_check)
            try:
                findings = await reviewers.reviewer.review(review.model, task, shell)
            except ReviewError as error:
                if not number:
                    raise
                review.why_unread = str(error)
                self._journal.note(left_unread(review))
                return
            first = len(review.findings)
            accepted = evidence.accepted_findings
            review.findings += await shell.run_commands_of(
                [new for new in findings if not any(is_one_fault(new, old) for old in accepted)]
            )
            later = (file.path for each in parts[number + 1 :] for file in each.files)
            review.unread, evidence.review = list(dict.fromkeys(later)), review
            await reviewers.weigh(part.diff, facts, review, first)

    async def _task(self, sides: Sides, part: Part, facts: str, to_check: list[str]) -> ReviewTask:
        rules = self._session.rules
        sources = [file for file in part.files if rules.policy.kind(file.path) == "source"]
        functions = await in_thread(surroundings.edited_functions, sources)
        uses = await self._uses_of({each.name for each in functions}, sides.new.revision)
        here = {file.path for file in part.files}
        others = [printable(file.path) for file in sides.change if file.path not in here]
        return ReviewTask(
            issue=self._reviewers.issue,
            diff=part.diff,
            other_files=tuple(others[:_MOST_OTHER_FILES]),
            functions=surroundings.shown_functions(functions),
            uses=await in_thread(surroundings.shown_uses, functions[:_MOST_NAMES], uses),
            checks=self._reviewers.settings.checks,
            proof=facts,
            conventions=rules.instructions,
            rubric=rules.rubric,
            to_check=tuple(to_check),
            pictures=self._reviewers.pictures,
        )

    async def _uses_of(self, names: set[str], revision: Revision) -> list[Use]:
        """The sources' before the tests', since those are the callers that a change can break."""
        lines = await self._session.store.search(revision.tree, names, "--line-number")
        found = re.finditer(r"\w+:([^\0]*)\0(\d+)\0(.*)", lines[:_SEARCH_CHARACTERS])
        uses = [Use(each[1], int(each[2]), each[3]) for each in found]
        kind = functools.cache(self._session.rules.policy.kind)
        return await in_thread(lambda: sorted(uses, key=lambda use: kind(use.path) != "source"))

    def _new_shell(self, sides: Sides) -> ReviewersShell:
        return ReviewersShell(self._new_runner(), self._session, self._copy, sides, self._journal)

    def _has_failed(self, evidence: Evidence) -> bool:
        return verdict.decide(evidence, self._session.rules.policy).verdict == "failed"
