"""The checks on HEAD as every change will meet them: on the finished layer, and offline."""

import trio

from supervisor.checks.runner import Subject
from supervisor.checks.ticket import results
from supervisor.loop.bench import make_site, set_up
from supervisor.loop.job import Job, Progress
from supervisor.loop.journal import Journal
from supervisor.report.record import Record
from supervisor.scratch import Scratch
from supervisor.signals import Interrupt
from supervisor.trees.checkout import Checkout


async def rehearse(job: Job, scratch: Scratch, progress: Progress, interrupt: Interrupt) -> Record:
    journal = Journal(Record(command="check"), job, progress)
    return await journal.keep(lambda: _rehearse(job, scratch, journal), interrupt)


async def _rehearse(job: Job, scratch: Scratch, journal: Journal) -> None:
    checkout = await Checkout.open(job.repo)
    span = await checkout.span(job.head, None)
    site = await make_site(job, checkout, scratch)
    async with trio.open_nursery() as background:
        bench = await set_up(site, job, span, journal, background)
        runs = await bench.baseline()
        if not job.settings.setup:  # Then the baseline had the network.
            runs = await results(bench.checks.request(Subject(bench.base), attempt=2))
        background.cancel_scope.cancel()
    journal.record.baseline = runs
    journal.conclude("passed" if all(run.green for run in runs) else "failed", [])
