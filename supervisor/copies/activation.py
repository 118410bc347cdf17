"""Makes a project's environment active, for an agent's shell and the commands that it writes."""

import shlex
from pathlib import Path

from supervisor.copies.layer import Layer, is_venv
from supervisor.jail_paths import HOME

# Where people, Poetry and Pipenv put a project's virtual environment, unlike pipx and its like.
_VENVS_IN_THE_HOME = ("*", ".cache/pypoetry/virtualenvs/*", ".local/share/virtualenvs/*")
_MOST_ON_PATH = 20


def activation(layer: Layer, root: Path) -> str:
    """Shell code that puts the project's own programs first, as its developers have them.

    Of several virtual environments, the one nearest the root is taken.
    """
    paths = sorted(layer.tree_paths, key=lambda path: (path.count("/"), path))
    venvs = [root / path for path in paths if is_venv(layer.parts[f"tree/{path}"] / "tree" / path)]
    if source := layer.parts.get("home"):
        found = (path for place in _VENVS_IN_THE_HOME for path in (source / "home").glob(place))
        venvs += sorted(HOME / path.relative_to(source / "home") for path in found if is_venv(path))
    folders = [venv / "bin" for venv in venvs[:1]]
    folders += [root / path / ".bin" for path in paths if Path(path).name == "node_modules"]
    lines = [f"export VIRTUAL_ENV={shlex.quote(str(venv))}" for venv in venvs[:1]]
    if folders:
        lines.append(f"PATH={shlex.quote(':'.join(map(str, folders[:_MOST_ON_PATH])))}:$PATH")
    return "".join(f"{line}; " for line in lines)  # On one line, so that errors keep their numbers.
