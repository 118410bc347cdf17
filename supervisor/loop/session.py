"""The session that `run`, `check` and `doctor` open: all that it takes to run the checks."""

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import trio

from gates.proof.trees import Tree
from gates.runs import CheckRun
from gates.wording import code
from supervisor.checks.reading import error_of
from supervisor.checks.request import CheckRequest, CheckTarget
from supervisor.checks.runner import CheckRunner
from supervisor.checks.scheduler import Scheduler, results_of
from supervisor.config.settings import Settings
from supervisor.copies.folders import CopyFolder, RunFolders
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import Layer, dependencies_in, first_layer, is_venv
from supervisor.copies.workspace import Workspace
from supervisor.git import lfs, submodules
from supervisor.git.checkout import Checkout, Span
from supervisor.git.store import Revision, Store
from supervisor.install.builds import Builds
from supervisor.install.bytecode import PackagesBytecode
from supervisor.install.cache.run_cache import RunCache
from supervisor.install.compilers import CompiledCode
from supervisor.install.installer import Installer, SetupError
from supervisor.install.watching import StepRunner
from supervisor.loop import notes
from supervisor.loop.job import Job
from supervisor.loop.journal import Journal
from supervisor.loop.repository_rules import RepositoryRules, read_repository_rules
from supervisor.machine.commands import Commands
from supervisor.machine.view import Machine, build_machine
from supervisor.network.allowed_hosts import AllowedHosts
from supervisor.results.collector import Collector
from supervisor.tasks import Later, OnDemand

_MOST_CHECKS_AT_ONCE = 3


@dataclass(frozen=True)
class Session:
    """A run's commits and rules, its install, and the scheduler that runs its checks."""

    store: Store
    base: Revision
    head: Revision
    rules: RepositoryRules
    commands: Commands
    machine: Machine
    logs: Path  # The folder of the commands' logs.
    scheduler: Scheduler[FreshCopy]
    installer: Installer
    builds: Later[Builds]  # Set once the install is done.
    baseline: Later[list[CheckRun]]  # The whole checks on the base. They run only if asked for.
    background: trio.Nursery  # Its tasks are cancelled when the session ends.
    cache: RunCache
    in_checkout: Layer  # What the user has installed there.

    async def open_workspace(self, folder: CopyFolder) -> Workspace:
        """Fill the fixer's folder with the head."""
        copy = await self.cache.make_copy(folder, None)
        return await Workspace.on(copy, self.head, self.rules.policy, self.machine.granted_paths)


@contextlib.asynccontextmanager
async def open_session(
    job: Job, checkout: Checkout, span: Span, folders: RunFolders, journal: Journal
) -> AsyncIterator[Session]:
    """Returns before the dependencies are installed. A failure of that ends the block."""
    settings, scratch = job.settings, folders.scratch
    journal.record.project = str(checkout.root)
    journal.stage("prepare")
    store = await Store.open(folders.store, checkout, span.head, span.target)
    base, head = await store.revision(span.base), await store.revision(span.head)
    rules = await read_repository_rules(settings, store, span)
    if store.uses_lfs:
        for commit in {span.base, span.head}:
            await lfs.copy_in(checkout, commit, folders.store.lfs)
    untracked = await checkout.untracked()
    installed = await dependencies_in(checkout, untracked)
    venvs = [checkout.root / path for path in installed if is_venv(checkout.root / path)]
    machine = await build_machine(
        settings, job.keys, checkout.root, scratch, venvs=venvs, git=store.git, base=base.commit
    )
    for note in machine.notes:
        journal.note(note)
    logs = journal.open_folder()
    commands = Commands(machine, journal.masker, logs)
    collector = Collector(commands, scratch, settings.test_reports)
    cache = await RunCache.open(settings, machine, store, base, installed, scratch)
    if empty := await submodules.uninitialised(checkout, base.commit):
        journal.note(notes.about_empty_submodules(empty))
    if installed:
        journal.note(notes.about_the_checkout(installed))
    in_checkout = Layer(dict.fromkeys(installed, checkout.root))
    if not settings.setup and in_checkout.holds_installed_copy(checkout.root):
        journal.note(notes.INSTALLED_COPY)

    async def copy_installed() -> Layer:
        folder = scratch.folder("layer")
        return await first_layer(folder, checkout, base.commit, installed, untracked, machine)

    tell = journal.activity
    steps = StepRunner(commands, collector, scratch, tell)
    installer = Installer(settings, steps, store, base, cache, copy_installed)
    builds: Later[Builds] = Later()
    compiled, bytecode = CompiledCode(scratch), PackagesBytecode(scratch)
    runner = CheckRunner(
        settings.checks,
        commands,
        collector,
        base,
        installer,
        builds,
        compiled,
        bytecode,
        cache,
        tell,
    )
    scheduler = Scheduler(runner, _checks_at_once(settings))

    async def install_and_serve() -> None:
        try:
            install = await installer.run()
        except SetupError as failed:
            raise await error_of(failed, machine) from None
        for note in notes.about_the_install(install, cache.install):
            journal.note(note)
        builds.set(Builds(install, base, steps, journal.note))
        await scheduler.serve()

    async def run_baseline() -> list[CheckRun]:
        on_base = CheckTarget(base, Tree.BASE.label)
        requests = (CheckRequest(on_base, command) for command in settings.checks)
        runs = await results_of([scheduler.submit(request) for request in requests])
        journal.record_baseline(runs)
        for note in notes.about_the_baseline(runs):
            journal.note(note)
        return runs

    async with trio.open_nursery() as background:
        background.start_soon(install_and_serve)
        background.start_soon(_note_what_is_left_out, job, checkout, journal)
        yield Session(
            store=store,
            base=base,
            head=head,
            rules=rules,
            commands=commands,
            machine=machine,
            logs=logs,
            scheduler=scheduler,
            installer=installer,
            builds=builds,
            baseline=OnDemand(background, run_baseline),
            background=background,
            cache=cache,
            in_checkout=in_checkout,
        )
        background.cancel_scope.cancel()


def _checks_at_once(settings: Settings) -> int:
    # Two runs at once would trample each other's data in a forwarded service.
    if AllowedHosts(settings.allowed_hosts).local_ports:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_CHECKS_AT_ONCE)


async def _note_what_is_left_out(job: Job, checkout: Checkout, journal: Journal) -> None:
    if job.repo.resolve() != checkout.root:
        journal.note(f"Commands run in the repository's root, {code(str(checkout.root))}.")
    if job.head == "HEAD" and await checkout.has_uncommitted_work():
        journal.note("Your uncommitted work is untouched, and is not part of this run.")
