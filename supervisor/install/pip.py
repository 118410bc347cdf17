"""Makes up for two things that pip can't do, and that other installers can.

It can't install offline from its own cache, though it needs a project's build tools for each build,
and nox has it fill each environment anew. And it leaves a package that is no longer asked for.
"""

import inspect
import json
import os
import shlex
import tomllib
from collections.abc import Collection, Iterable, Sequence

from gates.shell import Call, calls
from supervisor.copies.copy import Copy
from supervisor.git.store import Store
from supervisor.install import uninstall_dropped
from supervisor.install.steps import Step
from supervisor.jail_paths import HOME
from supervisor.machine.environment import WHEELS

# Back ends ask for these only while they build.
_ASKED_FOR_LATER = {"setuptools": "wheel", "hatchling": "editables", "pdm-backend": "editables"}
_PIP_INSTALL = (r"pip[\d.]* (-q )?install",)
_USES_PIP = ("tox|nox|build|pyproject-build",)
_FOR_NOX = (
    "for python in .nox/*/bin/python; do $python -m pip list --format=freeze --exclude-editable"
    f" | xargs -P4 -n1 $python -m pip download --quiet --no-deps --dest {WHEELS}; done"
)
_MOST_PROJECTS = 20
_PREFIXES_IN_THE_HOME = (".local/", ".cache/pypoetry/virtualenvs/*/", ".local/share/virtualenvs/*/")
UNINSTALL = "uninstall_dropped_packages"


async def wheel_download_command(
    steps: Sequence[Step], checks: Sequence[str], store: Store, commit: str
) -> str:
    """For the projects whose manifests `steps` opened, and the root's. Empty if pip is not used."""
    typed = [call for text in (*(step.command for step in steps), *checks) for call in calls(text)]
    pips = [_pip_of(call) for call in typed if call.unwrapped().starts_with(_PIP_INSTALL)]
    others = {call.unwrapped().program for call in typed if call.unwrapped().starts_with(_USES_PIP)}
    if not (pips or others):
        return ""
    # One that a command names by a relative path may have been run from another folder.
    to_try = dict.fromkeys([*pips[-1:], "python3 -m pip"])
    pip = "pip() { " + " || ".join(f'command {each} "$@"' for each in to_try) + "; }"
    names = ("pyproject.toml", "setup.py")
    opened = (path for step in steps for path in step.inputs.opened)
    folders = sorted({"", *(os.path.dirname(p) for p in opened if os.path.basename(p) in names)})
    paths = [os.path.join(folder, name) for folder in folders[:_MOST_PROJECTS] for name in names]
    files = await store.read(commit, paths)
    pyprojects = [
        files.get(os.path.join(os.path.dirname(path), "pyproject.toml"), b"") for path in files
    ]
    downloads = [
        *dict.fromkeys(map(_download_build_tools, pyprojects)),
        _FOR_NOX * ("nox" in others),
    ]
    return "; ".join([pip, *filter(None, downloads)]) if any(downloads) else ""


def _pip_of(call: Call) -> str:
    """As it is called there, such as `.venv/bin/python -m pip`."""
    return shlex.join(call.words[: len(call.words) - len(call.unwrapped().arguments)])


def _download_build_tools(pyproject: bytes) -> str:
    try:
        build = tomllib.loads(pyproject.decode("utf-8-sig")).get("build-system", {})
        required = [*map(str, build.get("requires", ["setuptools"]))]
    except (ValueError, AttributeError, TypeError):
        return ""  # pip says what is wrong with it.
    later = [more for tool, more in _ASKED_FOR_LATER.items() if tool in " ".join(required)]
    # A private registry may not have the later ones.
    tries = dict.fromkeys(map(shlex.join, (required + later, required)))
    return " || ".join(f"pip download --quiet --dest {WHEELS} {each}" for each in tries if each)


def uninstall_function(
    copy: Copy, before: Collection[str] = (), now: Collection[str] = (), lifted: Iterable[str] = ()
) -> str:
    """Shell code that defines `UNINSTALL`, or nothing if no installed package has to go.

    `before` and `now` are the words in what `setup` reads of the base, and of the copy's tree.
    `lifted` are packages whose version is to be chosen anew.
    """
    outdated = set(map(uninstall_dropped.plain, lifted)) - uninstall_dropped.COME_WITH_A_VENV
    named = set(map(uninstall_dropped.plain, now))
    dropped, sites = set(map(uninstall_dropped.plain, before)) - named, set()
    doubtful = dropped | outdated
    for part, folder in copy.layer.parts.items() if doubtful else ():
        for prefix in _PREFIXES_IN_THE_HOME if part == "home" else ("",):
            for info in (folder / part).glob(f"{prefix}lib/python*/site-packages/*.dist-info"):
                if uninstall_dropped.plain(info.name.partition("-")[0]) in doubtful:
                    top, *below = info.parent.relative_to(folder).parts
                    sites.add(str((HOME if top == "home" else copy.root).joinpath(*below)))
    if not sites:
        return ""
    lists = {"sites": sites, "named": named, "dropped": dropped, "outdated": outdated}
    given = json.dumps({key: sorted(names) for key, names in lists.items()})
    script = shlex.quote(inspect.getsource(uninstall_dropped))
    return f"{UNINSTALL}() {{ python3 -I -c {script} <<<{shlex.quote(given)}; }}\n"
