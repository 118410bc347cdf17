"""What runs again before a check, so that nothing made from the base stands in for a change."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gates import default_paths
from gates.globs import matches
from supervisor.checks.capture import only_installs
from supervisor.trees.layer import Layer, is_dependency
from supervisor.trees.links import is_real_folder

# What installers and their hooks leave beside the dependencies. No source has a say in it.
_OF_INSTALLERS = (
    *default_paths.LOCK_FILES,
    *("*.{lock,lockb,log}", ".python-version", ".pdm-python", ".*_cache"),
    "**/{.husky,.cache,.eggs,.gradle,.bundle,.yarn,.pnpm-store,.pixi,.terraform}{,/**}",
)
# Commands that build the project's own sources into the home.
_INSTALLS_THE_PROJECT = re.compile(
    r"\b(go install( -\S+)* \.|cargo install\b[^;&|]*--path|make\b[^;&|]* install\b"
    r"|npm (i|install)( -\S+)* (-g|--global) \.|gem install\b[^;&|]*\.gem\b)"
)
# Where generators write inside a dependency folder.
_GENERATED_IN_DEPENDENCIES = (".prisma", ".pnpm/@prisma+client*/node_modules/.prisma")
# uv goes by these files' times alone, so it would keep its build of the base.
_MAKE_UV_BUILD_AGAIN = "git ls-files -z '*pyproject.toml' '*setup.py' | xargs -0r touch -c"
_UVS_RECORD_OF_A_BUILD = "lib/python*/site-packages/*.dist-info/uv_cache.json"


@dataclass(frozen=True)
class Rebuild:
    """The steps to run again, and when."""

    steps: Sequence[str] = ()
    # Whether the layer holds a build of the base. If not, only new dependencies call for `steps`.
    always: bool = False
    # Removed first, since most tools keep the output of a source that is gone.
    stale_parts: Sequence[str] = ()
    # What may have been made from the base's sources, and can't be made again without the network.
    left_as_it_is: Sequence[str] = ()

    @classmethod
    def after_setup(cls, setup: Sequence[str], before: Layer, now: Layer, root: Path) -> "Rebuild":
        built = _newly_built(before, now)
        # Cargo keeps its own output current, and compiling all dependencies again takes minutes.
        stale = [p for p in built if not os.path.exists(now.parts[p] / p / ".rustc_info.json")]
        always = bool(built) or now.holds_installed_copy(root)
        if _is_built_by_uv(now) and (always or other_output(before, now)):
            setup = [_MAKE_UV_BUILD_AGAIN, *setup]
        return cls(setup, always, stale)

    @classmethod
    def after_baseline(
        cls, checks: Sequence[str], before: Layer, now: Layer, root: Path
    ) -> "Rebuild":
        """A check that only installs does so for the other checks, and stands in for `setup`."""
        by_uv = _is_built_by_uv(now)
        if not (now.holds_installed_copy(root) or (by_uv and _newly_built(before, now))):
            return cls()
        steps = [_MAKE_UV_BUILD_AGAIN] * by_uv
        steps += [check for check in checks if only_installs(check)]
        return cls(steps, always=bool(steps))

    def making_anew(self, parts: Sequence[str]) -> "Rebuild":
        return replace(self, always=True, stale_parts=[*self.stale_parts, *parts])

    def steps_before(self, check: str, *, edits_dependencies: bool) -> Sequence[str]:
        if not (self.always or edits_dependencies):
            return ()
        is_the_step = [step for step in self.steps if step != _MAKE_UV_BUILD_AGAIN] == [check]
        return self.steps[:-1] if is_the_step else self.steps


def _newly_built(before: Layer, now: Layer) -> list[str]:
    return [part for part in now.build_output if now.parts[part] != before.parts.get(part)]


def _is_built_by_uv(layer: Layer) -> bool:
    venvs = [folder / part for part, folder in layer.parts.items()]
    return any(any(venv.glob(_UVS_RECORD_OF_A_BUILD)) for venv in venvs if is_real_folder(venv))


def built_in_place(setup: Sequence[str], layer: Layer) -> list[str]:
    """The parts that hold dependencies, and that `setup` also builds from the project's sources."""
    in_home = ["home"] if any(map(_INSTALLS_THE_PROJECT.search, setup)) else []
    return in_home + [
        part
        for part, folder in layer.parts.items()
        if part.endswith("node_modules") and is_real_folder(folder / part)
        if any(any((folder / part).glob(pattern)) for pattern in _GENERATED_IN_DEPENDENCIES)
    ]


def other_output(before: Layer, now: Layer) -> list[str]:
    """What `setup` left whose name says nothing. It may be generated code, or a download."""
    known = {"home", *before.parts, *now.build_output}
    return [
        part
        for part, folder in now.parts.items()
        if part not in known
        if not is_dependency(folder, part) and not matches(part, _OF_INSTALLERS)
        if not is_real_folder(folder / part) or any(files for *_, files in os.walk(folder / part))
    ]
