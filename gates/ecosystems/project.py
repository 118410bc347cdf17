"""What detection is given, and what it gives back."""

import functools
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gates.ecosystems.ecosystem import Ecosystem
from gates.globs import matches, require_valid
from gates.shell import Call, joined

# Enough to tell what kind of tests a project has, however large it is.
_MOST_SAMPLED = 200
_MOST_MEMBERS = 200
# In a job's calls, it stands for a command that only its step's name shows to run tests.
SOME_RUNNER = "some-runner"
DATABASE_CLIENTS = "psql|createdb|createuser|mysql|mariadb"
# A folder in which, or under which, a project is an accessory.
NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]*|docs?|_?examples?|samples?|demos?|bench(es|marks?)?|tests?|testdata|_*fixtures_*"
    r"|e2e|vendor|third.?party|node_modules|templates?|website)(/|$)"
)


@dataclass(frozen=True)
class PythonEnvironment:
    """A place where Python packages are installed already."""

    folder: str | None  # From the repository's root, or None for the Python on PATH.
    packages: frozenset[str]
    # The repository's folders that are installed in it, and whether each is editable.
    projects: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Installed:
    """What the user's machine and checkout hold. By default nothing, as in a fresh clone."""

    has_program: Callable[[str], bool] = lambda name: False
    has_path: Callable[[str], bool] = lambda path: False  # From the repository's root.
    python_environments: Sequence[PythonEnvironment] = ()
    has_venv_module: bool = True  # Debian's Python lacks it until python3-venv is installed.


@dataclass(frozen=True)
class CiJob:
    """A job of the base's own CI that runs tests."""

    workflow: str
    calls: Sequence[Call]  # With those that they lead to, and without their launchers.
    variables: Mapping[str, str]
    services: Sequence[str]  # As the setting `services` names them.
    preparations: Sequence[Call] = ()  # What it does before its tests, such as a migration.
    unknown_variables: Sequence[str] = ()  # Those whose values an expression or a command gives.
    steps_left_out: Sequence[str] = ()  # Others before its tests, which they may need too.

    def calls_in(self, folder: str, patterns: Sequence[str]) -> list[Call]:
        wanted = folder.rstrip("/")
        return [call for call in self.calls if call.folder == wanted and call.starts_with(patterns)]

    def tests(self, ecosystem: Ecosystem, folder: str) -> bool:
        return bool(self.calls_in(folder, (*ecosystem.test_commands, SOME_RUNNER)))


@dataclass(frozen=True)
class Project:
    """The files of one folder of the base commit. Paths are relative to that folder."""

    paths: Collection[str]
    # Takes paths from the repository's root. It leaves out what is missing or too large.
    read_files: Callable[[Sequence[str]], Mapping[str, str]]
    installed: Installed = Installed()
    # The user's own `setup`, which the test command has to fit.
    given_setup: Sequence[str] | None = None
    folder: str = ""  # Empty, or with a slash at its end.
    ci_jobs: Sequence[CiJob] = ()  # Of the whole repository.

    def ci_job(self, ecosystem: Ecosystem) -> CiJob:
        """The job that this folder's commands follow. It is empty if none tests here."""
        jobs = (job for job in self.ci_jobs if job.tests(ecosystem, self.folder))
        return next(jobs, CiJob("", (), {}, ()))

    def preparations(self, ecosystem: Ecosystem) -> list[Call]:
        """What that job does before its tests: to a database, or here with its own tools."""
        found, here = [], self.folder.rstrip("/")
        tools = [*ecosystem.preparations, *ecosystem.interpreters]
        for call in self.ci_job(ecosystem).preparations:
            if call.starts_with([DATABASE_CLIENTS]):
                way = posixpath.relpath(f"/{call.folder}", f"/{here}")
                found.append(replace(call, words=("env", "-C", way) * (way != ".") + call.words))
            elif call.folder == here and (call.starts_with(tools) or self._makes_a_file(call)):
                found.append(call)
        return found

    def _makes_a_file(self, call: Call) -> bool:
        """As in `cp .env.example .env`. Other files are of the runner, or come from its steps."""
        if any(re.match(r"-|/|\.\.", word) for word in call.arguments):
            return False
        sources = [joined("", word) for word in call.arguments[:-1]]
        is_a_copy = call.program == "cp" and len(sources) == 1 and sources[0] in self.paths
        return is_a_copy or (call.program == "touch" and "/" not in "".join(call.arguments))

    def members(self, globs: Sequence[str], manifest: str) -> list[str]:
        """The folders that a workspace's globs name, and that hold a `manifest`."""
        pairs = (re.findall(r"(?s)\A(!?)(?:\./)?(.*)", glob)[0] for glob in globs[:_MOST_MEMBERS])
        patterns = tuple(f"{sign}/{folder.rstrip('/')}/{manifest}" for sign, folder in pairs)
        try:
            require_valid(patterns)
        except ValueError as error:
            raise CannotTellError(f"the workspace {error}") from None
        manifests = (path for path in self.paths if path.endswith(f"/{manifest}"))
        found = sorted(path for path in manifests if matches(path, patterns))
        if len(found) > _MOST_MEMBERS:
            raise CannotTellError(f"the workspace has over {_MOST_MEMBERS} members")
        self.sample(found)  # One reading for all of them.
        return [path.removesuffix(f"/{manifest}") for path in found]

    def within(self, name: str) -> "Project":
        if not name:
            return self
        inside = {p.removeprefix(f"{name}/") for p in self.paths if p.startswith(f"{name}/")}
        return replace(self, paths=inside, folder=f"{self.folder}{name}/")

    @functools.cached_property
    def top_folders(self) -> frozenset[str]:
        return frozenset(path.partition("/")[0] for path in self.paths if "/" in path)

    def text(self, path: str) -> str:
        return self.sample([path]).get(path, "")

    def sample(self, paths: Iterable[str]) -> dict[str, str]:
        """The texts of the first of these files that exist."""
        wanted = [path for path in paths if path in self.paths][:_MOST_SAMPLED]
        texts = self.read_files([self.folder + path for path in wanted]) if wanted else {}
        return {path.removeprefix(self.folder): text for path, text in texts.items()}

    def data(self, path: str) -> Any:
        """A JSON or TOML file's content, or None if there is no such file."""
        if not (text := self.text(path)):
            return None
        try:
            return json.loads(text) if path.endswith(".json") else tomllib.loads(text)
        except (ValueError, RecursionError):
            raise CannotTellError(f"{path} cannot be parsed") from None


@dataclass(frozen=True)
class ProjectCommands:
    """How a project is installed and tested, and what in its files says so."""

    setup: tuple[str, ...]
    check: str
    why: str
    covers: tuple[str, ...] = ()  # Globs for the inner projects that need no commands of their own.
    needs_a_browser: bool = False
    doubt: str = ""  # What of the project it is known to leave untested.

    def moved_to(self, folder: str, where: str) -> "ProjectCommands":
        """As they are run from above `folder`. `where` names it at the start of the reason."""
        setup = tuple(in_folder(folder, command) for command in self.setup)
        return replace(self, setup=setup, check=in_folder(folder, self.check), why=where + self.why)


class CannotTellError(Exception):
    """The project is in this language, but shows no command that is sure to run a test."""


def in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote(f'./{folder}')} && {command}" if folder else command


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The table under `keys`. Manifests are anyone's, so what has another shape counts as empty."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def strings(value: Any) -> list[str]:
    """The texts in a list, or the lines of a text, less blanks and comments."""
    entries = value.splitlines() if isinstance(value, str) else value
    if not isinstance(entries, list | tuple):
        return []
    texts = (entry.partition(" #")[0].strip() for entry in entries if isinstance(entry, str))
    return [text for text in texts if text and not text.startswith("#")]
