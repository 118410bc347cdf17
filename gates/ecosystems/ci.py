"""How the base's own GitHub workflows run its tests, where they say it plainly.

This is no interpreter. A job or a step that depends on anything unknown here is passed over.
"""

import functools
import itertools
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gates.call_tree import CallSite, follow
from gates.default_paths import is_workflow
from gates.ecosystems import ci_values
from gates.ecosystems.ci_servers import servers_of
from gates.ecosystems.ci_values import assigned, expanded, is_plain
from gates.ecosystems.project import (
    DATABASE_CLIENTS,
    SOME_RUNNER,
    CannotTellError,
    CiJob,
    Project,
    strings,
    table,
)
from gates.ecosystems.registry import every
from gates.shell import Call
from gates.wording import code

_EVENTS = {"push", "pull_request", "merge_group", "workflow_call"}
_TEST_COMMANDS = (*every(lambda each: each.test_commands), SOME_RUNNER)
_NAME_OF_TESTS = re.compile(r"(?i)\W*(run )?(the |all )?(unit )?(py)?test(s| suite)?( with .*)?\W*")
# Reading a step may take a process, so it is only done for those that could matter.
_MAY_TEST = re.compile(
    "|".join([r"test|check|\bci\b|cov|build|compile|\.sh\b", *every(lambda each: each.test_words)])
)
_MAY_PREPARE = re.compile(
    r"\b(docker|systemctl|service|cp|touch)\b|migrat|upgrade|static| -r |_ENV"
    rf"|\b({DATABASE_CLIENTS})\b|\.(py|[cm]?js)\b"
)
# A script with such a name judges the code or installs it, or has its own commands listed.
_NO_PREPARATION = re.compile(r"(?i)lint|check|format|style|wait|install|(^|/)(setup|manage)\.py$")
_ONLY_ASKS = re.compile(r"(?i)\s*(select|show|\\[ldq])")
_PREPARATIONS = every(lambda each: each.preparations)
_MOST_STEPS = 60
# The only conditions of a step that are known to hold here.
_HOLDS = re.compile(
    r"(?i)[^!&]*(==|contains|startsWith)[^!&]*(ubuntu|linux|'stable')[^!&]*"
    r"|[${ ]*(matrix|runner)\.[\w-]+ *!= *'(?!ubuntu|linux|stable)[^']*'[ }]*"
)
# An application's settings often choose the job's database by one of these.
_OF_EVERY_RUNNER = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKFLOW": "agent-gate"}
_NIGHTLY = re.compile(r'rust-toolchain@nightly|toolchain": "nightly')
# They are about the runner, its logs or its installers, or make a new warning an error.
_NOT_FOR_TESTS = re.compile(
    r"(?i)\w*COLORS?|TERM|PATH|HOME|TMPDIR|\w*_VERSION|\w*PROXY"
    r"|(GITHUB|GH|RUNNER|ACTIONS|CODECOV)_\w+|" + "|".join(every(lambda each: each.ci_variables))
)


def plain_jobs(repository: Project) -> tuple[list[CiJob], list[str]]:
    """The jobs that run tests on Linux for each change, and why any other was passed over.

    Those whose runner is known come first, and among them those that need the least.
    """
    paths = sorted(filter(is_workflow, repository.paths))
    paths.sort(key=lambda path: not re.search(r"(?i)test|\bci\b", path))
    found, passed_over, room = [], [], _MOST_STEPS
    for path, workflow, job in _jobs(repository.sample(paths)):
        steps = [_Step(step, job, workflow, repository) for step in _steps(job)]
        likely = [step for step in steps if step.may_test][:room]
        room -= len(likely)
        if testing := [step for step in likely if step.holds and step.tests]:
            earlier = steps[: steps.index(testing[-1])]
            more = [s for s in earlier if s not in likely and _MAY_PREPARE.search(s.text)][:room]
            room -= len(more)
            read = [step for step in steps if step in likely or step in more]
            try:
                found.append(_job(path, workflow, job, read, repository))
            except CannotTellError as reason:
                passed_over.append(f"{code(path)} was not followed, since {reason}")
    found.sort(
        key=lambda job: (any(c.program == SOME_RUNNER for c in job.calls), len(job.services))
    )
    return found, passed_over


@dataclass(eq=False)
class _Step:
    """A step that runs shell commands. They are read when they are first asked for."""

    entry: dict[str, Any]
    job: dict[str, Any]
    workflow: dict[str, Any]
    repository: Project

    @property
    def text(self) -> str:
        return str(self.entry["run"]).strip()

    @property
    def is_named_for_tests(self) -> bool:
        return bool(_NAME_OF_TESTS.fullmatch(str(self.entry.get("name"))[:200]))

    @property
    def may_test(self) -> bool:
        return self.is_named_for_tests or bool(_MAY_TEST.search(self.text))

    @property
    def holds(self) -> bool:
        """Whether it is known to run here, and to count."""
        condition = self.entry.get("if")
        is_met = condition is None or _HOLDS.fullmatch(str(condition)[:200])
        return bool(is_met) and self.entry.get("continue-on-error") != "true"

    @functools.cached_property
    def sites(self) -> list[CallSite]:
        defaults = (table(each, "defaults", "run") for each in (self.job, self.workflow))
        named = (place.get("working-directory") for place in (self.entry, *defaults))
        if "$" in (folder := str(next(filter(None, named), "."))):
            return []
        text = re.sub(r"\$\{\{[^\n]{0,300}?\}\}", "$EXPRESSION", self.text)
        command = f"cd {shlex.quote(folder)} && {text}"
        tree = follow([command], lambda path: self.repository.text(path) or None)
        given = table(self.workflow, "env") | table(self.job, "env") | table(self.entry, "env")
        own = ci_values.set_once(site.call for site in tree.sites)
        own |= {name: str(value) for name, value in given.items()}
        sites = [
            replace(site, call=ci_values.with_its_program(site.call, own).unwrapped())
            for site in tree.sites
        ]
        # Tasks written in Python, as for Invoke or Nox, can't be read.
        if self.is_named_for_tests and not any(_tests(site.call) for site in sites):
            last = [site for site in sites if not site.origin][-1]
            sites.insert(
                sites.index(last), replace(last, call=replace(last.call, words=(SOME_RUNNER,)))
            )
        return sites

    @property
    def calls(self) -> list[Call]:
        return [site.call for site in self.sites]

    @property
    def tests(self) -> bool:
        return any(map(_tests, self.calls))

    @property
    def variables(self) -> dict[str, Any]:
        """Those that it gives to its tests, or to what prepares for them."""
        found: dict[str, Any] = {}
        for call in self.calls:
            is_needed = _tests(call) or call.starts_with([*_PREPARATIONS, DATABASE_CLIENTS])
            if call.program == "export":
                found |= assigned(call.arguments)
            elif is_needed:
                found |= assigned(call.variables)
            if _tests(call):
                break
        return table(self.entry, "env") | found

    @property
    def variables_for_later(self) -> dict[str, str]:
        echoes = (call for call in self.calls if call.program == "echo")
        echoed = assigned(call.words[-1] for call in echoes) if "GITHUB_ENV" in self.text else {}
        own = ci_values.set_once(self.calls)
        return {name: expanded(value, own) for name, value in echoed.items()}


def _job(
    path: str, workflow: Any, job: dict[str, Any], read: list[_Step], repository: Project
) -> CiJob:
    """Raises `CannotTellError` if its flags and variables count on a server that a jail lacks."""
    steps = [step for step in read if step.holds]
    servers = servers_of(job, [call for step in steps for call in step.calls], repository)
    if servers_of({}, [call for s in read if not s.holds for call in s.calls], repository):
        raise CannotTellError("a condition decides whether a server starts")
    if "container" in job and not servers:
        raise CannotTellError("its tools come from an image")
    preparations, left_out = _preparations(steps, repository, has_servers=bool(servers))
    given = table(workflow, "env") | table(job, "env") | table(job, "container", "env")
    for step in steps:
        given |= step.variables_for_later
        if step.tests or any(call in preparations for call in step.calls):
            given |= step.variables
    variables = _for_tests(given, given)
    for server in servers:
        variables = server.readdressed(variables, "container" in job)
    for server in servers:
        variables = _for_tests(server.login, given) | variables
    if servers and any(re.search(r"\{\{ *(matrix|job)\.", each) for each in variables.values()):
        raise CannotTellError("an expression chooses the database")
    variables = (_OF_EVERY_RUNNER if servers else {}) | variables
    plain = {name: value for name, value in variables.items() if is_plain(value)}
    taken = [call for server in servers for call in server.first_scripts(repository)]
    for call in preparations:
        words = tuple(expanded(word, plain) for word in call.words)
        is_sql = call.starts_with([DATABASE_CLIENTS])  # Which may hold a `*`, in its quotes.
        if not re.search("[$`]" if is_sql else "[$`*~]", "".join(words)):
            for server in servers if is_sql else ():
                words = server.readdressed_words(words, "container" in job)
            taken.append(replace(call, words=words))
        elif servers:
            left_out.append(call)
    return CiJob(
        path,
        tuple(call for step in steps for call in step.calls),
        plain,
        tuple(dict.fromkeys(server.service for server in servers)),
        tuple({(call.words, call.folder): call for call in taken}.values()),
        tuple(name for name in variables if name not in plain),
        tuple(dict.fromkeys(" ".join(call.text.split())[:200] for call in left_out)),
    )


def _preparations(
    steps: list[_Step], repository: Project, *, has_servers: bool
) -> tuple[list[Call], list[Call]]:
    """The calls before the first test that make what tests need, and those that only may.

    A script of the project's may do anything, such as download. Where the job has a database, it
    most likely fills that. What a call leads to is not listed again.
    """
    found: list[Call] = []
    doubtful: list[Call] = []
    within: set[str] = set()
    sites = [site for step in steps for site in step.sites]
    for site in itertools.takewhile(lambda site: not _tests(site.call), sites):
        call = site.call
        if site.origin in within:
            continue
        if call.starts_with(_PREPARATIONS):
            within.update(site.task_files)
            found.append(call)
        elif call.starts_with([DATABASE_CLIENTS]):
            statement = call.option("-c", "--command", "-e", "--execute")
            # A call does not show what is piped into it.
            has_input = statement or call.option("-f", "--file") not in (None, "-")
            if not _ONLY_ASKS.match(statement or "") and "--version" not in call.words:
                is_whole = has_input or call.program.startswith("create")
                (found if has_servers and is_whole else doubtful).append(call)
        elif not site.is_followed and any(
            path in repository.paths and not _NO_PREPARATION.search(path) for path in site.scripts
        ):
            (found if has_servers else doubtful).append(call)
    return found, doubtful


def _tests(call: Call) -> bool:
    return bool(call.starts_with(_TEST_COMMANDS))


def _jobs(texts: Mapping[str, str]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    for path, text in texts.items():
        from gates.ecosystems import yaml_text  # Slow to import.

        try:
            workflow = table(yaml_text.load(text))
        except ValueError:
            continue
        events = table(workflow, "on") or strings(workflow.get("on"))
        only_tags = table(workflow, "on", "push").keys() == {"tags"}
        if _EVENTS.intersection(events) - ({"push"} if only_tags else set()):
            jobs = map(table, table(workflow, "jobs").values())
            yield from ((path, workflow, job) for job in jobs if _is_plain(job))


def _is_plain(job: dict[str, Any]) -> bool:
    machines = json.dumps([job.get("runs-on"), job.get("strategy")]).lower()
    return (
        ("ubuntu" in machines or not re.search("windows|macos", machines))
        and job.get("continue-on-error") != "true"
        and not _NIGHTLY.search(json.dumps(job.get("steps")))
    )


def _steps(job: dict[str, Any]) -> list[dict[str, Any]]:
    steps = job.get("steps")
    return [
        step
        for step in map(table, steps if isinstance(steps, list) else ())
        if isinstance(step.get("run"), str) and step.get("shell", "sh") in ("sh", "bash")
    ]


def _for_tests(variables: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, str]:
    """With `${{ env.NAME }}` filled in from `known`."""

    def filled_in(value: str) -> str:
        named = r"\$\{\{ *env\.(\w+) *\}\}"
        value = re.sub(named, lambda match: str(known.get(match[1], "$"))[:1000], value)
        return ci_values.with_stand_ins(value)

    return {
        name: text
        for name, value in variables.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _NOT_FOR_TESTS.fullmatch(name)
        if isinstance(value, str) and len(value) < 1000
        if (text := filled_in(value)).isprintable() and len(text) < 1000
    }
