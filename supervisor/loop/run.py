"""issue → intake → fixer → gate → branch, with one note back to the fixer after a failed round."""

import trio

from gates import feedback
from gates.evidence import Evidence
from gates.intake import tests_are_due
from gates.wording import code
from sandbox import JailError
from supervisor.errors import RunError
from supervisor.loop.bench import Bench, make_site, set_up
from supervisor.loop.gate import Gate
from supervisor.loop.job import Job, Progress
from supervisor.loop.journal import Journal
from supervisor.loop.panel import open_panel
from supervisor.loop.shell import Shell
from supervisor.loop.work import Work
from supervisor.models import Fixer, FixerTask
from supervisor.report.record import Record, Round
from supervisor.scratch import Scratch
from supervisor.signals import Interrupt
from supervisor.trees.checkout import Checkout
from supervisor.trees.workspace import Workspace

# About what the fixer's jail takes to start anyway. A missing command shows well within it.
_BASELINE_GRACE_SECONDS = 0.3


async def run_loop(job: Job, scratch: Scratch, progress: Progress, interrupt: Interrupt) -> Record:
    """Every ending, a fault or a signal too, gives a record and keeps the work so far."""
    journal = Journal(Record(command="run", fixer_model=job.settings.fixer_model), job, progress)
    return await journal.keep(lambda: _run(job, scratch, journal), interrupt)


async def _run(job: Job, scratch: Scratch, journal: Journal) -> None:
    checkout = await Checkout.open(job.repo)
    span = await checkout.span(job.head, job.base)
    journal.record.base = span.base
    await checkout.require_room_for_a_branch()
    shell: Shell | None = None

    async def run_in_shell(command: str) -> str:
        assert shell is not None  # The fixer has no task before then.
        return await shell(command)

    site = await make_site(job, checkout, scratch)
    workspace = Workspace(site.store, scratch)
    mounts = workspace.mounts(writable=True)
    scratch.reserve_room()
    try:
        async with (
            open_panel(job, site, journal) as panel,
            panel.claude.fixer(mounts, checkout.root, run_in_shell) as fixer,
            trio.open_nursery() as background,
        ):
            journal.stage("prepare")
            bench = await set_up(site, job, span, journal, background, workspace.fill)
            gate = Gate(bench, journal, panel)
            work = Work(workspace, site.store, bench.head, bench.house_rules.policy, journal)
            shell = Shell(gate, work, workspace)
            if await _get_ready(job, gate, shell, background):
                await _rounds(job, gate, work, fixer)
            background.cancel_scope.cancel()
    finally:
        scratch.release_room()
        if shell:  # Every jail that could write the tree has ended by now.
            await _keep_unfinished_round(shell.work, journal)


async def _get_ready(job: Job, gate: Gate, shell: Shell, background: trio.Nursery) -> bool:
    """Whether the fixer should start. Nothing is spent on it until all that can say no has."""
    bench, panel = gate.bench, gate.panel
    assert panel is not None
    await panel.claude.check_prices(fixer=True)
    gate.journal.stage("intake")
    if not await panel.take_in(job.settings.min_confidence):
        return False
    await shell.workspace.is_filled.wait()
    if job.settings.setup:
        gate.journal.stage("setup")
        await bench.checks.layer_is_final.wait()
    background.start_soon(shell.take_layer)
    with trio.move_on_after(_BASELINE_GRACE_SECONDS):
        await bench.baseline()
    return True


async def _rounds(job: Job, gate: Gate, work: Work, fixer: Fixer) -> None:
    journal, record = gate.journal, gate.journal.record
    failures = set()
    note = None
    for number in range(1, job.settings.max_rounds + 1):
        entry = Round(number=number, evidence=Evidence(judged=True), fixer_stop="interrupted")
        record.history.append(entry)
        record.rounds = number
        journal.stage("fixer")
        if number > 1 and (earlier := record.history[-2].decision):
            journal.tell(f"Round {number - 1} failed. {earlier.reasons[0].text}")
        turn = await (fixer.revise(note) if note else fixer.begin(_task(job, gate.bench, record)))
        revision, draft = await work.commit(number)
        entry.summary, entry.fixer_stop, entry.commit = turn.summary, turn.stop, record.head
        journal.save()

        outcome = await gate.examine(revision, entry, draft.reasons)
        if outcome.verdict != "failed":
            break
        if (failure := feedback.signature(outcome.reasons, revision.tree)) in failures:
            journal.note("The same failure came twice, so no more rounds were spent on it.")
            break
        if not fixer.can_continue:
            journal.note("The fixer's share of `max_cost_usd` is used up.")
            break
        failures.add(failure)
        await work.put_back(draft)
        note = feedback.note(outcome.reasons, gate.bench.red_on_base())
    journal.conclude(outcome.verdict, outcome.reasons)


def _task(job: Job, bench: Bench, record: Record) -> FixerTask:
    assert job.issue is not None
    settings = job.settings
    notes = [f"The check {code(each)} is red before your change." for each in bench.red_on_base()]
    if bench.head != bench.base:
        notes.append(
            f"Earlier work on this issue is committed: see `git diff {bench.base.commit[:12]}`. "
            "Build on it. It is gated together with yours."
        )
    return FixerTask(
        issue=job.issue.text,
        checks=settings.checks,
        setup=settings.setup,
        protected_paths=settings.protected_paths,
        test_paths=settings.test_paths,
        max_diff_lines=settings.max_diff_lines,
        instructions=bench.house_rules.instructions,
        tests_due=tests_are_due(record.intake),
        notes=tuple(notes),
    )


async def _keep_unfinished_round(work: Work, journal: Journal) -> None:
    record = journal.record
    if not record.history or record.history[-1].fixer_stop != "interrupted":
        return
    try:
        await work.rescue(record.rounds)
        record.history[-1].commit = record.head
    except (RunError, OSError, JailError) as error:
        journal.note(f"The unfinished round could not be committed: {code(str(error))}")
