"""Tries each thing that a run needs, and says how to mend what fails. It spends nothing."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import click
import trio

import sandbox
from gates.decision import how_it_failed
from gates.wording import printable
from supervisor.broker.prices import require_price
from supervisor.cli import doctor_keys
from supervisor.errors import RunError, first_cause
from supervisor.keys import Keys, local_keys
from supervisor.loop.job import Job
from supervisor.loop.preflight import preflight
from supervisor.models.reviewer import reviewer_models
from supervisor.report.record import EXIT_CODES
from supervisor.scratch import open_scratch
from supervisor.settings import Settings, parse_settings
from supervisor.signals import Interrupt, catch_signals
from supervisor.trees.checkout import Checkout
from supervisor.trees.git import Git

_OLDEST_GIT = (2, 31)


class Doctor:
    """Also the run's Progress, of which it shows only the notes."""

    def __init__(self, repo: Path, settings: Settings, interrupt: Interrupt) -> None:
        self.problems = 0
        self._repo = repo
        self._settings = settings
        self._interrupt = interrupt
        self._keys = Keys()

    async def attempt(self, name: str, trial: Callable[[], Awaitable[str]]) -> bool:
        if self._interrupt.name:
            return False
        try:
            _say("ok", "green", name, await trial())
        except (RunError, ExceptionGroup) as error:
            self.problems += 1
            _say("FAIL", "red", name, str(first_cause(error)))
            return False
        return True

    async def jail(self) -> str:
        try:
            outcome = await sandbox.run(sandbox.Jail(), ["/usr/bin/git", "version"], stdout=len)
        except sandbox.JailError as error:
            raise RunError(
                f"{error}. Run scripts/install-bubblewrap from agent-gate-loop's source. In a "
                "container, jails may not be possible: use a virtual machine."
            ) from None
        if outcome.exit_code:
            raise RunError("Jails need the system's git: run `sudo apt-get install git`.")
        return "bubblewrap starts one."

    async def git(self) -> str:
        version = await Git(None).line("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise RunError("{} is too old: install {}.{} or later.".format(version, *_OLDEST_GIT))
        checkout = await Checkout.open(self._repo)
        return f"{version}; {checkout.root} is at {(await checkout.commit('HEAD'))[:12]}."

    async def prices(self) -> str:
        for model, setting in self._models().items():
            require_price(model, setting)
        return f"The prices of {', '.join(self._models())} are known."

    async def keys(self) -> str:
        self._keys = local_keys()
        return await doctor_keys.try_claude(self._keys, list(self._models()))

    async def judge(self) -> str:
        return await doctor_keys.try_jev(self._keys)

    async def checks(self) -> str:
        job = Job(self._repo, self._settings, self._keys, None)
        async with open_scratch() as scratch:
            record = await preflight(job, scratch, self, self._interrupt)
        if record.result == "error":
            raise RunError(record.reasons[0].text)
        for run in record.baseline:
            if not run.green:
                cures = "".join(f" Add {need.value} to `{need.setting}`." for need in run.needs)
                log = f"{record.folder}/logs/{run.log}"
                raise RunError(f"`{run.command}` {how_it_failed(run)} on HEAD.{cures} See {log}")
        return "They pass on HEAD, offline in a jail."

    def stage(self, name: str, round_number: int) -> None:
        pass

    def spent(self, usd: float) -> None:
        pass

    def note(self, text: str) -> None:
        _say("note", "yellow", "checks", text)

    def _models(self) -> dict[str, str]:
        reviewers = dict.fromkeys(reviewer_models(self._settings), "reviewer_model")
        return reviewers | {self._settings.fixer_model: "fixer_model"}


async def examine(repo: Path, flags: dict[str, Any]) -> int:
    has_checks = bool(flags["checks"])
    settings = parse_settings(flags | {"checks": flags["checks"] or "true"})
    async with catch_signals() as interrupt, trio.open_nursery() as nursery:
        doctor = Doctor(repo, settings, interrupt)
        nursery.start_soon(interrupt.cancel, nursery.cancel_scope)
        can_run = [
            await doctor.attempt("jail", doctor.jail),
            await doctor.attempt("git", doctor.git),
        ]
        await doctor.attempt("models", doctor.prices)
        await doctor.attempt("Claude", doctor.keys)
        await doctor.attempt("judge", doctor.judge)
        if not has_checks:
            _say(
                "-", "yellow", "checks", "Not tried: give them with --check, as you would to `run`."
            )
        elif all(can_run):
            await doctor.attempt("checks", doctor.checks)
        nursery.cancel_scope.cancel()
    if interrupt.name:
        raise RunError(f"Stopped by {interrupt.name} before all was tried.")
    if doctor.problems:
        click.echo("\nMend what says FAIL, then run `agent-gate doctor` again.")
        return EXIT_CODES["error"]
    click.echo("\nReady. Next: agent-gate run --issue-file issue.md --check CMD")
    return 0


def _say(status: str, colour: str, name: str, text: str) -> None:
    click.echo(f"{click.style(f'{status:<5}', fg=colour)} {name:<7} {printable(text)}")
