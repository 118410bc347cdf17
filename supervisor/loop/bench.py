"""Sets out all that a gate needs: the store, the copies, the jails and the running baseline."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from gates.evidence import CheckRun
from gates.wording import code
from sandbox import Mount
from supervisor.checks.builder import LayerBuilder
from supervisor.checks.runner import Checks
from supervisor.checks.ticket import Ticket, results
from supervisor.jails.allowed_hosts import AllowedHosts
from supervisor.jails.commands import Commands
from supervisor.jails.etc import build_etc
from supervisor.jails.machine import survey
from supervisor.jails.places import HOME
from supervisor.loop.house_rules import HouseRules, read_house_rules
from supervisor.loop.job import Job
from supervisor.loop.journal import Journal
from supervisor.scratch import Scratch
from supervisor.trees import lfs
from supervisor.trees.checkout import Checkout, Span
from supervisor.trees.fresh import FreshCopy
from supervisor.trees.layer import dependencies_in, first_layer, is_venv
from supervisor.trees.pool import Pool
from supervisor.trees.store import Revision, Store

_MOST_AT_ONCE = 3
_INSTALLED_COPY = (
    "A virtual environment holds an installed copy of the project, which no change reaches. "
    "If the checks use it, put the install command in `setup`."
)


@dataclass(frozen=True)
class Site:
    """Folders, still empty, which is enough to start the agents' jails."""

    scratch: Scratch
    etc: Mount
    store: Store
    copies: list[FreshCopy]


@dataclass(frozen=True)
class Bench:
    site: Site
    base: Revision
    head: Revision
    house_rules: HouseRules
    checks: Checks
    baseline_tickets: list[Ticket]

    async def baseline(self) -> list[CheckRun]:
        return await results(self.baseline_tickets)

    def red_on_base(self) -> list[str]:
        """As far as is known yet."""
        return [t.command for t in self.baseline_tickets if t.run and not t.run.green]


async def make_site(job: Job, checkout: Checkout, scratch: Scratch) -> Site:
    store = Store(checkout, scratch)
    # Two runs at once would trample each other's data in a forwarded service.
    shares_a_service = AllowedHosts(job.settings.allowed_hosts).local_ports
    at_once = 1 if shares_a_service else min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)
    copies = [FreshCopy(store, scratch) for _ in range(at_once)]
    return Site(scratch, await build_etc(scratch.folder("etc"), HOME), store, copies)


async def set_up(
    site: Site,
    job: Job,
    span: Span,
    journal: Journal,
    nursery: trio.Nursery,
    first: Callable[[Revision], Awaitable[None]] | None = None,
) -> Bench:
    """The layer and the baseline go on in `nursery`, after `first`, which is given the head."""
    await site.store.load(span.head, span.target)
    base, head = await site.store.revision(span.base), await site.store.revision(span.head)
    house_rules = await read_house_rules(job.settings, site.store, span)
    if site.store.uses_lfs:
        for commit in {span.base, span.head}:
            await lfs.copy_in(site.store.checkout, commit, site.store.lfs)
    checkout, scratch = site.store.checkout, site.scratch
    untracked = await checkout.untracked()
    dependencies = await dependencies_in(checkout, untracked)
    venvs = [checkout.root / path for path in dependencies if is_venv(checkout.root / path)]
    machine = survey(job.settings, job.keys, checkout.root, venvs, scratch, site.etc)
    commands = Commands(machine, journal.masker, journal.open_folder())
    nursery.start_soon(_note_what_is_left_out, job, checkout, journal)
    pool = Pool(site.copies, base, nursery)

    async def open_pool() -> None:
        if first:
            await first(head)
        folder, granted = scratch.folder("layer"), machine.granted_paths
        layer = await first_layer(folder, checkout, base.commit, dependencies, untracked, granted)
        if not job.settings.setup and layer.holds_installed_copy(checkout.root):
            journal.note(_INSTALLED_COPY)
        pool.open(layer)

    nursery.start_soon(open_pool)
    checks = Checks(LayerBuilder(job.settings, commands, pool, site.store, scratch), nursery)
    bench = Bench(site, base, head, house_rules, checks, checks.start())
    nursery.start_soon(_record_baseline, bench, journal)
    return bench


async def _note_what_is_left_out(job: Job, checkout: Checkout, journal: Journal) -> None:
    if job.repo.resolve() != checkout.root:
        journal.note(f"Commands run in the repository's root, {code(str(checkout.root))}.")
    if job.head == "HEAD" and await checkout.has_uncommitted_work():
        journal.note("Your uncommitted work is untouched, and is not part of this run.")


async def _record_baseline(bench: Bench, journal: Journal) -> None:
    for ticket in bench.baseline_tickets:
        journal.record.baseline.append(run := await ticket.result())
        if not run.green:
            journal.note(f"The check {code(run.command)} is red on the base already.")
