import subprocess
from pathlib import Path

import pytest

from supervisor.copies.activation import activation
from supervisor.copies.layer import Layer
from supervisor.jail_paths import HOME

POETRYS = ".cache/pypoetry/virtualenvs/app-py3.12"


@pytest.mark.parametrize(
    ("venvs", "others", "venv", "more"),
    [
        (["tree/api/.venv", "tree/env"], [], "/it's here/env", ""),
        ([f"home/{POETRYS}", "home/.local/pipx/venvs/black"], [], f"{HOME}/{POETRYS}", ""),
        ([], ["tree/web/node_modules", "tree/dist"], "", "/it's here/web/node_modules/.bin:"),
    ],
)
def test_the_projects_own_programs_come_first(venvs, others, venv, more, tmp_path):
    for path in venvs:
        (tmp_path / path).mkdir(parents=True)
        (tmp_path / path / "pyvenv.cfg").touch()
    parts = [path if path.startswith("tree/") else "home" for path in (*venvs, *others)]
    script = activation(Layer(dict.fromkeys(parts, tmp_path)), Path("/it's here"))
    shown = subprocess.check_output(
        ["/bin/bash", "-c", script + 'echo "$VIRTUAL_ENV|$PATH"'], env={"PATH": "/bin"}, text=True
    )
    assert shown == f"{venv}|{venv and venv + '/bin:'}{more}/bin\n"
