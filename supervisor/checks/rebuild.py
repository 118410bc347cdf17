"""What runs again before a check, so that nothing made from the base stands in for a change."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.trees.layer import Layer


@dataclass(frozen=True)
class Rebuild:
    steps: Sequence[str] = ()
    # Whether the layer holds a build of the base. If not, only new dependencies call for `steps`.
    always: bool = False
    # Removed first, since most tools keep the output of a source that is gone.
    stale_parts: Sequence[str] = ()

    @classmethod
    def after_setup(cls, setup: Sequence[str], before: Layer, now: Layer, root: Path) -> "Rebuild":
        built = [part for part in now.build_output if now.parts[part] != before.parts.get(part)]
        # Cargo keeps its own output current, and compiling all dependencies again takes minutes.
        stale = [p for p in built if not os.path.exists(now.parts[p] / p / ".rustc_info.json")]
        return cls(setup, bool(built) or now.holds_installed_copy(root), stale)

    def steps_before(self, check: str, *, edits_dependencies: bool) -> Sequence[str]:
        is_the_step = list(self.steps) == [check]
        return self.steps if (self.always or edits_dependencies) and not is_the_step else ()
