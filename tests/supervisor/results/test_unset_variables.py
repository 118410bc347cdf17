"""A script that asks whether a variable of our hooks is set gets its usual answer."""

import pytest

from tests.project import CALC, CHECK
from tests.supervisor.results.rig import Rig, outcomes

SHOW = "python -c 'import os; print(os.environ[\"PYTHONPATH\"])'"


@pytest.mark.parametrize(
    ("script", "is_green", "said"),
    [
        ("set -eu; export PYTHONPATH=src:$PYTHONPATH", False, "unbound variable"),
        (f"set -eu; export PYTHONPATH=src${{PYTHONPATH:+:$PYTHONPATH}}; {SHOW}", True, ":src"),
        (f"export PYTHONPATH=${{PYTHONPATH:-theirs}}; {SHOW}", True, ":theirs"),
        (f'[ -z "$PYTHONPATH" ] && export PYTHONPATH=theirs; {SHOW}', True, ":theirs"),
    ],
)
def test_pythons_path(script, is_green, said, tmp_path):
    rig = Rig(tmp_path, CALC | {"test.sh": f"{script}\n{CHECK}\n"})
    results = rig.run("bash test.sh")
    assert (rig.ran.green, len(results.tests)) == (is_green, int(is_green)), rig.output
    assert said in rig.output


def test_makes_default_for_nodes_options(tmp_path):
    test = "require('node:test')('has it', () => require('assert')(process.throwDeprecation));"
    makefile = "export NODE_OPTIONS ?= --throw-deprecation\ntest:\n\tnode --test a.js\n"
    rig = Rig(tmp_path, {"Makefile": makefile, "a.js": test})
    assert outcomes(rig.run("make test")) == {"a.js > has it": "passed"}, rig.output
