"""How a Node package is installed and tested.

The check is the first script that runs a known test runner. One that watches for changes, rewrites
its snapshots or needs the network is passed over, and if there is no other, its runner is called
directly. A package manager that the machine lacks is installed in the jail.
"""

import contextlib
import glob
import re
import shlex
from dataclasses import dataclass, replace
from typing import Any

from gates.ecosystems.javascript import JavaScript
from gates.ecosystems.javascript.builds import TEST_FILE, build_in_ci, tests_need_a_build
from gates.ecosystems.javascript.monorepo import Member, members_of, to_build
from gates.ecosystems.javascript.scripts import Script, scripts_of, scripts_with_tests
from gates.ecosystems.project import CannotTellError, Project, ProjectCommands, in_folder, table
from gates.wording import code

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_PNPM_FOR_LOCK_FORMAT = {"5": "7", "6": "8"}
_RUN_A_PROGRAM = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bunx"}


@dataclass(frozen=True)
class _Manager:
    """The package manager, the npm package that provides it, and its install command."""

    name: str
    package: str
    install: str
    needs_that_package: bool = False  # A program of that name on the machine may not do.


def detect(project: Project) -> list[ProjectCommands]:
    if "package.json" not in project.paths:
        return []
    package = table(project.data("package.json"))
    manager, members = _manager(project, package), members_of(project, package)
    found, reaches_members = [], False
    try:
        script, commands = _of_package(project, package, manager)
        reaches_members = script.reaches_other_packages
        reached = members if reaches_members else []
        is_built = script.builds or bool(commands.setup)
        if not (members and script.only_calls_some_packages):
            unbuilt = [] if is_built else _all_to_build(package, reached, members)
            found.append(_after_building(unbuilt, project, manager, commands))
    except CannotTellError:
        if not members:
            raise
    for member in [] if reaches_members else members:
        with contextlib.suppress(CannotTellError):  # It has no tests.
            commands = _of_package(member.project, member.package, manager)[1]
            where = f"in the workspace's {code(member.folder)}, "
            commands = commands.moved_to(member.folder, where)
            unbuilt = to_build([member.package], members)
            found.append(_after_building(unbuilt, project, manager, commands))
    if not found:
        raise CannotTellError("no package of the workspace has a test script and a test file")
    install, remark = _install(project, package, manager, members)
    if manager.install not in install or project.given_setup is not None:
        found = list(map(_with_its_builds_in_the_check, found))
    covers = tuple(f"/{glob.escape(member.folder)}" for member in members)
    return [
        replace(each, setup=install + each.setup, why=each.why + remark, covers=covers)
        for each in found
    ]


def _with_its_builds_in_the_check(commands: ProjectCommands) -> ProjectCommands:
    """Then they are made for every run. In `setup`, which only an install gets, once for a tree."""
    builds = (f"({each})" if each.startswith("cd ") else each for each in commands.setup)
    return replace(commands, setup=(), check=" && ".join([*builds, commands.check]))


def _of_package(
    project: Project, package: dict[str, Any], manager: _Manager
) -> tuple[Script, ProjectCommands]:
    """Its `setup` is only what it has to build."""
    scripts = scripts_of(package)
    candidates = scripts_with_tests(scripts)
    if not candidates:
        raise CannotTellError("no script in package.json runs a test runner that is known here")
    if not any(map(TEST_FILE.search, project.paths)):
        raise CannotTellError("package.json has a test script, but there is no test file")
    script, check, why = _test_command(candidates, manager)
    builds: tuple[str, ...] = ()
    own = f"{manager.name} run build" if "build" in scripts else None
    build = None if script.builds else build_in_ci(project, manager.name) or own
    if build and tests_need_a_build(project, package):
        builds = (build,)
        why += ", whose tests load what `build` makes"
    if first := [shlex.join(call.words) for call in project.preparations(JavaScript())]:
        check = " && ".join([*first, check])
        why += ", and CI shows what comes before it"
    return script, ProjectCommands(builds, check, why, needs_a_browser=script.needs_a_browser)


def _all_to_build(
    root: dict[str, Any], tested: list[Member], members: list[Member]
) -> list[Member]:
    """What the root and the `tested` members depend on, and those that test their own build."""
    used = to_build([root, *(member.package for member in tested)], members)
    rest = (member for member in tested if member not in used)
    return used + [member for member in rest if tests_need_a_build(member.project, member.package)]


def _after_building(
    unbuilt: list[Member], root: Project, manager: _Manager, commands: ProjectCommands
) -> ProjectCommands:
    """As CI builds them. Else each member builds itself, or the root's script builds them all."""
    build = f"{manager.name} run build"
    builds = [in_folder(member.folder, build) for member in unbuilt if member.has_a_build]
    if unbuilt and (in_ci := build_in_ci(root, manager.name)):
        builds = [in_ci]
    elif len(builds) < len(unbuilt) and "build" in scripts_of(root.data("package.json")):
        builds = [build]
    if not builds:
        return commands
    why = f"{commands.why}, and it loads what `build` makes in the workspace's other packages"
    return replace(commands, setup=(*builds, *commands.setup), why=why)


def _install(
    project: Project, package: dict[str, Any], manager: _Manager, members: list[Member]
) -> tuple[tuple[str, ...], str]:
    """The commands, and a remark if the dependencies are there already."""
    setup = []
    is_there = manager.name == "npm" or project.installed.has_program(manager.name)
    if manager.needs_that_package or not is_there:
        setup.append(f"npm install --global {shlex.quote(manager.package)}")
    wanted = [
        (folder, name)
        for folder, each in [("", package), *((f"{m.folder}/", m.package) for m in members)]
        for name in (*table(each, "dependencies"), *table(each, "devDependencies"))
    ]

    def is_installed(folder: str, name: str) -> bool:
        places = (f"{project.folder}{each}node_modules/{name}" for each in {"", folder})
        return any(map(project.installed.has_path, places))

    packages = (package, *(member.package for member in members))
    is_made_here = any(map(_installs_from_own_files, packages))
    if wanted and not is_made_here and all(is_installed(*each) for each in wanted):
        return tuple(setup), ", and node_modules holds the dependencies"
    if wanted or members or manager.name != "npm":
        setup.append(manager.install)
    return tuple(setup), ""


def _installs_from_own_files(package: dict[str, Any]) -> bool:
    """Whether node_modules may hold copies, patches or generated code that a change outdates."""
    sources = (
        *table(package, "dependencies").values(),
        *table(package, "devDependencies").values(),
    )
    is_local = any(str(each).startswith(("file:", "patch:", ".")) for each in sources)
    return is_local or "postinstall" in table(package, "scripts")


def _test_command(candidates: list[Script], manager: _Manager) -> tuple[Script, str, str]:
    usable = [script for script in candidates if not script.watches and not script.goes_online]
    if usable:
        script = min(usable, key=lambda each: each.needs_a_browser)
        has_shortcut = script.name == "test" and manager.name != "bun"
        check = f"{manager.name} {'' if has_shortcut else 'run '}{shlex.quote(script.name)}"
        if re.search(r"\b(react-scripts|kcd-scripts|craco) test", " ".join(script.steps)):
            check = f"CI=true {check}"  # Without it they watch.
        elif re.fullmatch(r"ng test[^;&|]*", script.text):
            check += f"{' --' if manager.name == 'npm' else ''} --watch=false"
        return script, check, f"package.json has the script {code(script.name)}"
    script = candidates[0]
    fault = "watches for changes" if script.watches else "needs the network"
    if not (step := script.runner_alone()):
        raise CannotTellError(f"the script {code(script.name)} in package.json {fault}")
    variables, program = re.findall(r"(?s)^((?:\w+=\S* +)*)(?:npx )?(.*)", step)[0]
    launcher = "" if program.startswith(("node ", "bun ")) else f"{_RUN_A_PROGRAM[manager.name]} "
    why = (
        f"the script {code(script.name)} in package.json {fault}, so its runner is called directly"
    )
    return script, f"{variables}{launcher}{program}", why


def _manager(project: Project, package: dict[str, Any]) -> _Manager:
    locked = [name for file, name in _LOCK_FILES.items() if file in project.paths]
    declared = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(package.get("packageManager")))
    name = declared[1] if declared else locked[0] if locked else "npm"
    version = declared[2] if declared else None
    frozen = " --frozen-lockfile" if name in locked else ""
    if name == "npm":
        return _Manager(name, name, "npm ci" if frozen else "npm install --no-package-lock")
    if name == "pnpm":
        lock_format = re.match(r"lockfileVersion: '?(\d+)", project.text("pnpm-lock.yaml"))
        version = version or _PNPM_FOR_LOCK_FORMAT.get(lock_format[1] if lock_format else "", "10")
    elif name == "yarn":
        version = version or ("4" if ".yarnrc.yml" in project.paths else "1")
        if not version.startswith("1"):
            install = "yarn install --immutable" if frozen else "yarn install"
            # Any Yarn hands over to one that is committed. Without that, Yarn 1 refuses to run.
            if re.search(r"(?m)^yarnPath:", project.text(".yarnrc.yml")):
                return _Manager(name, "yarn@1", install)
            return _Manager(name, f"@yarnpkg/cli-dist@{version}", install, needs_that_package=True)
    return _Manager(name, f"{name}@{version or 'latest'}", f"{name} install{frozen}")
