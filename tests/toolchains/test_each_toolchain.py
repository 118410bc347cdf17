"""Each toolchain proves a fix with nothing but `checks`, and `setup` where one would write it."""

from dataclasses import replace
from itertools import product

import pytest

from tests.project import Say, shell, writes
from tests.toolchains import samples
from tests.toolchains.rig import USERS, in_shell, project_for


def assert_proven(result):
    result.expect("passed")
    assert result.record["proven"]
    assert [run["exit_code"] for run in result.record["baseline"]] == [0]


# Go and Maven are in /usr, which all users see alike. test_new_dependency.py has them as root.
@pytest.mark.parametrize(
    ("toolchain", "user"),
    [*product(["uv", "npm", "cargo"], USERS), *product(["go", "maven"], ["ordinary user"])],
)
def test_a_fix_is_proven(toolchain, user, registry, tmp_path):
    sample = getattr(samples, toolchain)(registry)
    project = project_for(sample, tmp_path, registry, user)
    project.propose(sample.fix)
    assert_proven(project.check(*sample.flags, checks=[sample.check]))
    assert registry.requests


def test_the_fixers_shell_has_an_editable_install(registry, tmp_path):
    sample = samples.pip(registry)
    project = project_for(sample, tmp_path, registry, "ordinary user")
    show = shell(".venv/bin/python -c 'import calc; print(\"sum\", calc.add(20, 22))'")
    fixer = [writes(sample.fix), show, Say("Done.")]
    result = project.run(fixer, *sample.flags, checks=[sample.check])
    assert_proven(result)
    assert any("sum 42" in str(request.body) for request in result.api.requests)


def test_the_checkouts_own_venv_needs_no_setup(registry, tmp_path):
    sample = samples.uv(registry)
    project = project_for(sample, tmp_path, registry)
    in_shell(project, "uv sync")
    project.env["PATH"] = f"{project.path}/.venv/bin:{project.env['PATH']}"
    project.propose(sample.fix)
    registry.requests.clear()
    assert_proven(project.check(checks=[samples.UNITTEST]))
    assert registry.requests == []


def test_pnpm_installs_over_the_checkouts_node_modules(registry, tmp_path):
    sample = replace(samples.pnpm(registry), setup=None)
    project = project_for(sample, tmp_path, registry, "ordinary user")
    in_shell(project, "pnpm install")
    project.commit({})
    project.propose(sample.fix)
    assert_proven(project.check(checks=[f"pnpm install && {sample.check}"]))


def test_npm_ci_inside_the_check(registry, tmp_path):
    sample = replace(samples.npm(registry), setup=None)
    project = project_for(sample, tmp_path, registry)
    in_shell(project, "npm install --package-lock-only")
    project.commit({})
    project.propose(sample.fix)
    assert_proven(project.check(checks=[f"npm ci && {sample.check}"]))
