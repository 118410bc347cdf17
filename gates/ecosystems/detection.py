"""Finds a repository's set-up and test commands, by asking each ecosystem about each project."""

import posixpath
from dataclasses import dataclass, field, replace

from gates.change import folders_of
from gates.ecosystems import ci
from gates.ecosystems.ecosystem import Ecosystem
from gates.ecosystems.project import (
    NOT_THE_PRODUCT,
    CannotTellError,
    CiJob,
    Project,
    ProjectCommands,
)
from gates.ecosystems.python import project as python
from gates.ecosystems.registry import ECOSYSTEMS
from gates.globs import matches
from gates.wording import code, listing

_MOST_PROJECTS = 12
_MOST_CHECKS = 40


@dataclass
class Detection:
    """The commands of each project found, and why any other project got none."""

    found: list[ProjectCommands] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    ci_jobs: list[CiJob] = field(default_factory=list)  # Those that test what was found.
    jobs_passed_over: list[str] = field(default_factory=list)  # Why none of those was followed.


def detect(repository: Project) -> Detection:
    """Looks at the root, at three levels of folders below it, and wherever CI runs tests."""
    jobs, passed_over = ci.plain_jobs(repository)
    repository = replace(repository, ci_jobs=jobs)
    search = _Search(repository)
    for ecosystem in ECOSYSTEMS:
        search.ask(ecosystem, "")
    below = [pair for pair in _projects_below(repository) if not search.is_covered(*pair)]
    if len(below) > _MOST_PROJECTS:
        search.detection.doubts.append(f"{len(below)} folders each hold a project of their own")
        below = [pair for pair in below if search.jobs_in(*pair)][:_MOST_PROJECTS]
    for ecosystem, folder in below:
        if not search.is_covered(ecosystem, folder):
            search.ask(ecosystem, folder)
    detection = search.detection
    detection.jobs_passed_over = [] if detection.ci_jobs else passed_over[:1]
    if not detection.found and not detection.doubts:
        _ask_about_scripts(repository, detection)
    if not all(commands.needs_a_browser for commands in detection.found):
        left = [each.check for each in detection.found if each.needs_a_browser]
        detection.doubts += [f"{code(check)} needs a browser" for check in left]
        detection.found = [each for each in detection.found if not each.needs_a_browser]
    if left := [each.check for each in detection.found[_MOST_CHECKS:]]:
        detection.doubts.append(f"there are too many checks to run {listing(left)} too")
        del detection.found[_MOST_CHECKS:]
    return detection


class _Search:
    """Outer folders are asked first, since their commands may test the inner ones too."""

    def __init__(self, repository: Project) -> None:
        self._repository = repository
        self._tested: list[tuple[Ecosystem, str, ProjectCommands]] = []
        self.detection = Detection()

    def jobs_in(self, ecosystem: Ecosystem, folder: str) -> list[CiJob]:
        return [job for job in self._repository.ci_jobs if job.tests(ecosystem, folder)]

    def is_covered(self, ecosystem: Ecosystem, folder: str) -> bool:
        return any(
            matches(posixpath.relpath(folder, outer or "."), commands.covers)
            for owner, outer, commands in self._tested
            if owner is ecosystem and _is_within(folder, outer)
        )

    def ask(self, ecosystem: Ecosystem, folder: str) -> None:
        where = f"in {code(folder + '/')}, " if folder else ""
        # A project within a tested one is often a binding or a tool, with needs of its own.
        is_aside = not self.jobs_in(ecosystem, folder) and any(
            _is_within(folder, outer) for _, outer, _ in self._tested
        )
        try:
            found = ecosystem.detect(self._repository.within(folder))
        except CannotTellError as doubt:
            if not is_aside:
                self.detection.doubts.append(f"{where}{doubt}")
            return
        if found and is_aside:
            doubt_text = f"{where}a project has tests, and no workflow plainly runs them"
            self.detection.doubts.append(doubt_text)
            return
        for commands in found:
            self.detection.doubts += [where + commands.doubt] if commands.doubt else []
            self._tested.append((ecosystem, folder, commands))
            self.detection.found.append(commands.moved_to(folder, where))
        if found:
            self.detection.ci_jobs += self.jobs_in(ecosystem, folder)[:1]


def _projects_below(repository: Project) -> list[tuple[Ecosystem, str]]:
    owners = {name: each for each in ECOSYSTEMS for name in each.project_files}
    split = (path.rpartition("/") for path in repository.paths)
    every = [(folder, owners[name]) for folder, _, name in split if folder and name in owners]
    projects, found = {folder for folder, _ in every}, {}
    for folder, owner in every:
        # The third level counts below folders that only group projects, as packages/http/ may.
        depth = 2 if projects.intersection(folders_of(folder)) else 3
        is_near = folder.count("/") < depth and not NOT_THE_PRODUCT.search(folder)
        if is_near or any(job.tests(owner, folder) for job in repository.ci_jobs):
            found[folder, ECOSYSTEMS.index(owner)] = owner
    return [(found[key], key[0]) for key in sorted(found)]


def _is_within(folder: str, outer: str) -> bool:
    return folder != outer and (not outer or folder.startswith(f"{outer}/"))


def _ask_about_scripts(repository: Project, detection: Detection) -> None:
    """Python alone needs no manifest. It comes last, since any project may hold some scripts."""
    if any(path.endswith(".py") for path in repository.paths):
        try:
            detection.found.append(python.commands_for(repository))
        except CannotTellError as doubt:
            detection.doubts.append(str(doubt))
