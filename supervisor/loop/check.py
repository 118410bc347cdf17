"""The gate alone, on a change that anyone made."""

import contextlib

import trio

from gates.evidence import Evidence
from supervisor.loop.bench import make_site, set_up
from supervisor.loop.gate import Gate
from supervisor.loop.job import Job, Progress
from supervisor.loop.journal import Journal
from supervisor.loop.panel import open_panel
from supervisor.report.record import Record, Round
from supervisor.scratch import Scratch
from supervisor.signals import Interrupt
from supervisor.trees.checkout import Checkout


async def check_change(
    job: Job, scratch: Scratch, progress: Progress, interrupt: Interrupt
) -> Record:
    journal = Journal(Record(command="check"), job, progress)
    return await journal.keep(lambda: _check(job, scratch, journal), interrupt)


async def _check(job: Job, scratch: Scratch, journal: Journal) -> None:
    record = journal.record
    checkout = await Checkout.open(job.repo)
    span = await checkout.span(job.head, job.base or await checkout.default_branch())
    record.base, record.head = span.base, span.head
    judged = bool(job.issue and job.keys.claude)
    if job.issue and not judged:
        journal.note("No Claude key was found, so the change was not judged against the issue.")

    site = await make_site(job, checkout, scratch)
    async with (
        open_panel(job, site, journal) if judged else contextlib.nullcontext() as panel,
        trio.open_nursery() as background,
    ):
        journal.stage("prepare")
        bench = await set_up(site, job, span, journal, background)
        if panel:
            await panel.claude.check_prices(fixer=False)
            journal.stage("intake")
        if not panel or await panel.take_in(job.settings.min_confidence):
            entry = Round(number=1, evidence=Evidence(judged), commit=span.head)
            record.history.append(entry)
            record.rounds = 1
            outcome = await Gate(bench, journal, panel).examine(bench.head, entry)
            journal.conclude(outcome.verdict, outcome.reasons)
        background.cancel_scope.cancel()
