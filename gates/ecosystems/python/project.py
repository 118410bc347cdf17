"""How a Python project is installed and tested.

An environment that holds what the tests need is used as it is, unless it holds a copy of the
project rather than an editable install. Otherwise the lock file chooses uv or Poetry, and pip does
the rest. The tests' dependencies are those of tox's default environment, else the extras, groups
and requirements files named for tests, else those named for developers.
"""

import contextlib
import glob
import itertools
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gates.ecosystems.project import (
    NOT_THE_PRODUCT,
    CannotTellError,
    Project,
    ProjectCommands,
    PythonEnvironment,
    in_folder,
    strings,
    table,
)
from gates.ecosystems.python import Python
from gates.ecosystems.python.manifests import Declared, name_of
from gates.ecosystems.python.suite import TEST_FILE, Suite, find_suite
from gates.globs import covers
from gates.shell import calls
from gates.wording import code

# Not `.venv`: a jail gets a copy of the user's own, which may be for another Python.
_VENV = ".venv-gate"
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini"),
    *("pytest.ini", "manage.py"),
)
_REQUIREMENTS_FILE = re.compile(
    r"(?:requirements[/_.-](?P<after>\w+)|(?P<before>\w+)[/_.-]requirements)\.txt"
)
_FOR_TESTS = re.compile(r"(hatch-|unit-?)?test(s|ing)?")
_FOR_DEVELOPERS = re.compile(r"dev(el|elop|elopment)?|default|ci|local")
# Slow to install, and no part of a test run.
_OTHER_TOOLS = re.compile(
    r"(pre-commit|sphinx|furo|mkdocs|ruff|pylint|pyright|twine|tox|nox|ipython|codecov|coveralls)\b"
)
_PLAIN_REQUIREMENT = re.compile(r"[A-Za-z][\w-]*(\[[\w,-]+\])?([<>=!~]=?[\w.*,<>=!]+)?")
_WITH_A_VALUE = re.compile(r"-[cefit]|--(\w+-binary|upgrade-strategy|progress-bar|group|target)")
# Signs that the code can't simply be imported from the repository's root.
_NEEDS_INSTALLING = re.compile(
    r"ext_modules|maturin|scikit.build|meson|_scm|hatch-vcs|package.dir|scripts\]|entry.points"
    r"|importlib.metadata|pkg_resources|from importlib import metadata"
)


@dataclass
class _TestDependencies:
    """Where a project declares what its tests need, by the ways that an installer takes it."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def requirements(self, declared: Declared) -> list[str]:
        return [
            *declared.dependencies,
            *(each for name in self.extras for each in declared.extras[name]),
            *(each for name in self.groups for each in declared.groups[name]),
            *declared.requirements_in(self.files),
            *self.others,
        ]


def detect(project: Project) -> list[ProjectCommands]:
    if not any(name in project.paths for name in _MANIFESTS):
        return []
    declared = Declared(project)
    if members := _uv_members(project, declared):
        return _of_workspace(project, declared, members)
    if _only_holds_other_projects(project, declared):
        return []
    has_own_paths = "testpaths" in (declared.pytest_options or {})
    return [replace(commands_for(project), covers=() if has_own_paths else ("**",))]


def _only_holds_other_projects(project: Project, declared: Declared) -> bool:
    """Whether its manifest is just for tools, and each test belongs to a project further down."""
    if declared.is_package or _test_dependencies(project, declared).requirements(declared):
        return False
    inner = tuple(
        f"{folder}/"
        for folder, _, name in (path.rpartition("/") for path in project.paths)
        if name in Python.project_files and name != "manage.py"
        if folder and folder.count("/") < 3 and not NOT_THE_PRODUCT.search(folder)
    )
    tests = list(filter(TEST_FILE.search, project.paths))
    return bool(tests) and all(path.startswith(inner) for path in tests)


def _uv_members(project: Project, declared: Declared) -> list[str]:
    workspace = table(declared.pyproject, "tool", "uv", "workspace")
    excluded = [f"!{each}" for each in strings(workspace.get("exclude"))]
    named = strings(workspace.get("members"))
    return project.members([*named, *excluded], "pyproject.toml") if named else []


def _of_workspace(project: Project, root: Declared, members: list[str]) -> list[ProjectCommands]:
    """One environment holds all the members, whether or not the root depends on them."""
    inner = project.members(["*/**"], "pyproject.toml")  # Those that are excluded too.
    inside = tuple(f"{folder}/" for folder in inner)
    own = replace(project, paths={path for path in project.paths if not path.startswith(inside)})
    paths = " ".join(strings((root.pytest_options or {}).get("testpaths"))).split()
    of_members = {member: project.within(member) for member in members}
    # Members often have test files of one name, which one run of pytest can't load unless the
    # root has configured it to.
    is_one_suite = root.pytest_options is not None and all(
        not paths
        or any(covers(f"{member}/tests/x", [f"/{path}"]) for path in paths if "{" not in path)
        for member, part in of_members.items()
        if any(map(TEST_FILE.search, part.paths))
    )
    parts = {"": project if is_one_suite else own} | of_members
    declarations = {folder: Declared(part) for folder, part in parts.items()}
    needs = {
        folder: _test_dependencies(parts[folder], each) for folder, each in declarations.items()
    }
    requirements = [
        r for folder, each in declarations.items() for r in needs[folder].requirements(each)
    ]
    names = {name for each in requirements if (name := name_of(each))}
    suites = {}
    for folder in [""] if is_one_suite else parts:
        with contextlib.suppress(CannotTellError):  # It has no tests.
            suites[folder] = find_suite(parts[folder], declarations[folder], names)
    if not suites:
        raise CannotTellError("no member of the uv workspace has a test")
    more = sorted({name for suite in suites.values() for name in suite.packages} - names)
    if project.given_setup is not None:
        setup: tuple[str, ...] = ()
        python, before = _after(project.given_setup) or ("python3", "")
    else:
        setup, python, before = _workspace_install(project, declarations, needs, more)
    found, covered = [], tuple(f"/{glob.escape(member)}" for member in members)
    for folder, suite in suites.items():
        check = before + in_folder(folder, suite.command(python))
        if not (folder or is_one_suite) and suite.runner == "pytest":
            check += " " + shlex.join(f"--ignore={each}" for each in inner)
        where = f"in the uv workspace's {code(folder)}, " if folder else "in the uv workspace, "
        found.append(
            ProjectCommands(setup, check, f"{where}the tests are for {suite.runner}", covered)
        )
    return found


def _workspace_install(
    project: Project,
    declarations: Mapping[str, Declared],
    needs: Mapping[str, _TestDependencies],
    more: list[str],
) -> tuple[tuple[str, ...], str, str]:
    """The commands, the Python that they install into, and what must come before it."""
    if project.installed.has_program("uv"):
        together = _TestDependencies(
            [name for each in needs.values() for name in each.extras],
            [name for each in needs.values() for name in each.groups],
        )
        first, *rest = _with_uv(together, more)
        first = first if "uv.lock" in project.paths else first.replace(" --frozen", "")
        return (f"{first} --all-packages", *rest), "uv run --no-sync python", ""
    own = {name_of(str(table(d.pyproject, "project").get("name"))) for d in declarations.values()}
    editable = [f"./{folder}" for folder, each in declarations.items() if each.is_package]
    listed = (r for folder, each in declarations.items() for r in needs[folder].requirements(each))
    others = dict.fromkeys(r for r in (*listed, *more) if name_of(r) not in {*own, None})
    arguments = shlex.join([*_each("-e", editable), *others])
    setup = (f"python3 -m venv {_VENV}", f"{_VENV}/bin/pip install {arguments}")
    return setup, "python", _activate(_VENV)


def commands_for(project: Project) -> ProjectCommands:
    declared = Declared(project)
    needs = _test_dependencies(project, declared)
    requirements = needs.requirements(declared)
    names = {name for each in requirements if (name := name_of(each))}
    suite = find_suite(project, declared, names)
    why = f"the Python tests are for {suite.runner}"
    why += ", and CI shows what comes before them" if suite.preparations else ""

    def command(python: str, before: str = "") -> str:
        return before + suite.command(python)

    if project.given_setup is not None and (fit := _after(project.given_setup)):
        return ProjectCommands((), command(*fit), why)
    # One with a marker may be for another system.
    wanted = {name for each in requirements if ";" not in each and (name := name_of(each))}
    for environment in project.installed.python_environments:
        if _is_ready(environment, project, declared, suite, wanted):
            if environment.folder is None:
                return ProjectCommands((), command("python3"), f"{why}, and need nothing installed")
            folder = posixpath.relpath(environment.folder, project.folder or ".")
            why += f", and {folder} holds the dependencies"
            return ProjectCommands((), command("python", _activate(folder)), why)
    if project.given_setup is not None:
        return ProjectCommands((), command("python3"), why)
    if not (requirements or suite.packages or _needs_installing(project, declared)):
        return ProjectCommands((), command("python3"), f"{why}, and need nothing installed")

    undeclared = [name for name in suite.packages if name not in names]
    has = project.installed.has_program
    if "uv.lock" in project.paths and has("uv"):
        setup = _with_uv(needs, undeclared)
        return ProjectCommands(
            setup, command("uv run --no-sync python"), f"{why}, and uv.lock is uv's"
        )
    if "poetry.lock" in project.paths and has("poetry"):
        setup = _with_poetry(declared, needs, undeclared)
        return ProjectCommands(
            setup, command("poetry run python"), f"{why}, and poetry.lock is Poetry's"
        )
    for tool in ("uv", "poetry"):
        if f"{tool}.lock" in project.paths:
            why += f", and pip stands in for {tool}, which is not installed"
    arguments = _pip_arguments(declared, needs, undeclared)
    if has("uv") and not project.installed.has_venv_module:
        setup = (f"uv venv {_VENV}", f"uv pip install --python {_VENV} {arguments}")
    else:
        pip = f"{_VENV}/bin/pip install"
        for_groups = [f"{pip} 'pip>=25.1'"] if needs.groups else []
        setup = (f"python3 -m venv {_VENV}", *for_groups, f"{pip} {arguments}")
    return ProjectCommands(setup, command("python", _activate(_VENV)), why)


def _test_dependencies(project: Project, declared: Declared) -> _TestDependencies:
    """What an application's CI installs.

    Else what tox installs, and all that is named for tests. Failing that, what developers
    install.
    """
    if not declared.is_package and (in_ci := _from_ci(project)).files:
        return in_ci
    files = {
        path: match["after"] or match["before"]
        for path in sorted(project.paths)
        if (match := _REQUIREMENTS_FILE.fullmatch(path))
    }
    tool_groups = declared.tool_groups
    needs = _from_tox(project, declared)

    def take(purpose: re.Pattern[str]) -> None:
        needs.extras += filter(purpose.fullmatch, declared.extras)
        needs.groups += filter(purpose.fullmatch, declared.groups)
        needs.files += [path for path, name in files.items() if purpose.fullmatch(name)]
        listed = (r for name in filter(purpose.fullmatch, tool_groups) for r in tool_groups[name])
        needs.others += [each for each in listed if not _OTHER_TOOLS.match(each.lower())]

    if needs == _TestDependencies():
        take(_FOR_TESTS)
    else:  # Another list may pin other versions than tox's, but an extra is the package's own.
        needs.extras += filter(_FOR_TESTS.fullmatch, declared.extras)
    if needs == _TestDependencies():
        take(_FOR_DEVELOPERS)
    # Beside a package's own list, this file is often for its docs, or pins what no longer builds.
    if not declared.is_package or not (declared.dependencies or needs != _TestDependencies()):
        base = ("requirements.txt", "requirements/base.txt")
        needs.files[:0] = [path for path in base if path in project.paths]
    return needs


def _from_ci(project: Project) -> _TestDependencies:
    job, needs = project.ci_job(Python()), _TestDependencies()
    if job.calls_in(project.folder, ["tox"]):
        return needs  # It has a list of its own.
    for call in job.calls_in(project.folder, [r"(uv )?pip[\d.]* install"]):
        words = call.words[call.words.index("install") :]
        for before, word in itertools.pairwise(words):
            if before in ("-r", "--requirement") and posixpath.normpath(word) in project.paths:
                needs.files.append(posixpath.normpath(word))
            elif before in ("-r", "--requirement") or "$" in word:
                return _TestDependencies()  # The list would not be whole.
            elif _PLAIN_REQUIREMENT.fullmatch(word) and not _WITH_A_VALUE.fullmatch(before):
                needs.others += [] if _OTHER_TOOLS.match(word) or word == "pip" else [word]
    return needs


def _from_tox(project: Project, declared: Declared) -> _TestDependencies:
    def named(key: str, known: Mapping[str, object]) -> list[str]:
        return [name for name in re.split(r"[,\s]+", " ".join(declared.tox(key))) if name in known]

    needs = _TestDependencies(
        named("extras", declared.extras), named("dependency_groups", declared.groups)
    )
    commands = "\n".join([*declared.tox("commands_pre"), *declared.tox("commands")])
    commands = re.sub("[\"']", "", commands)
    installed = re.findall(r"(?m)\bpip install (-r *\S+|(?:-e *)?\./?\[\S+\])$", commands)
    for line in (*declared.tox("deps"), *installed):
        if file := re.fullmatch(r"-r *(\S+)", line):
            needs.files += {posixpath.normpath(file[1])} & set(project.paths)
        elif extras := re.fullmatch(r"(?:-e *)?\./?\[(.*)\]", line):
            needs.extras += [n for n in re.split(r"[, ]+", extras[1]) if n in declared.extras]
        elif name_of(line) and "{" not in line:
            needs.others.append(line)
    return needs


def _after(setup: Sequence[str]) -> tuple[str, str] | None:
    """The Python that the user's own `setup` installs into, and what must come before it."""
    made = [call for command in setup for call in calls(command)]
    bare = [call.unwrapped() for call in made]
    if any(call.starts_with(["uv sync"]) for call in bare):
        return "uv run --no-sync python", ""
    for call in bare:
        if call.starts_with(["(poetry|pdm|pipenv) (install|sync)"]):
            return f"{call.program} run python", ""
    for word in (word for call in made for word in call.words if not word.startswith("/usr/")):
        if venv := re.fullmatch(r"([\w.~/-]+)/bin/(pip|python|activate)[\d.]*", word):
            return "python", f". {venv[1]}/bin/activate && "
    if any(call.starts_with(["uv venv"]) for call in bare):
        return "python", _activate(".venv")
    return ("python3", "") if any(call.starts_with(Python.installers) for call in bare) else None


def _is_ready(
    environment: PythonEnvironment,
    project: Project,
    declared: Declared,
    suite: Suite,
    wanted: set[str],
) -> bool:
    """Whether the tests can run there as it is, on the repository's code and not on a copy."""
    is_editable = environment.projects.get(project.folder)
    if is_editable is False or (not is_editable and _needs_installing(project, declared)):
        return False
    # One that was made for this project may well lack the linters that are declared with the rest.
    if is_editable or environment.folder is not None:
        wanted = wanted & {name_of(each) for each in declared.dependencies}
        if not environment.packages:
            return False
    return {*wanted, *suite.packages} <= environment.packages


def _needs_installing(project: Project, declared: Declared) -> bool:
    if not declared.is_package:
        return False
    packages = sorted(p for p in project.paths if re.fullmatch(r"\w+/_+(init|version)_*\.py", p))
    texts = project.sample(["pyproject.toml", "setup.py", "setup.cfg", *packages]).values()
    return "src" in project.top_folders or any(map(_NEEDS_INSTALLING.search, texts))


def _pip_arguments(declared: Declared, needs: _TestDependencies, more: list[str]) -> str:
    if declared.is_package:
        extras = ",".join(dict.fromkeys(needs.extras))
        arguments = ["-e", f".[{extras}]" if extras else "."]
    else:
        in_extras = (each for name in needs.extras for each in declared.extras[name])
        arguments = list(filter(name_of, [*declared.dependencies, *in_extras]))
    arguments += _each("--group", needs.groups) + _each("-r", needs.files)
    arguments += dict.fromkeys([*needs.others, *more])
    return shlex.join(arguments)


def _with_uv(needs: _TestDependencies, more: list[str]) -> tuple[str, ...]:
    sync = ["uv", "sync", "--frozen", *_each("--extra", needs.extras)]
    sync += _each("--group", needs.groups)
    outside_the_lock = [*_each("-r", needs.files), *needs.others, *more]
    if not outside_the_lock:
        return (shlex.join(sync),)
    return (shlex.join([*sync, "--inexact"]), f"uv pip install {shlex.join(outside_the_lock)}")


def _with_poetry(declared: Declared, needs: _TestDependencies, more: list[str]) -> tuple[str, ...]:
    groups = declared.poetry_groups
    optional = [n for n in groups if _FOR_TESTS.fullmatch(n) and table(groups, n).get("optional")]
    install = ["poetry", "install", *_each("--with", optional), *_each("--extras", needs.extras)]
    rest = [f"poetry run pip install {shlex.join(more)}"] if more else []
    return (shlex.join(install), *rest)


def _each(option: str, values: list[str]) -> list[str]:
    return [word for value in dict.fromkeys(values) for word in (option, value)]


def _activate(folder: str) -> str:
    """Rather than a path to its Python, so that tests find the programs that it holds."""
    return f". {shlex.quote(f'{folder}/bin/activate')} && "
