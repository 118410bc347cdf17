"""A change that declares a dependency which the layer lacks."""

import pytest

from tests.project import a_round
from tests.toolchains import samples
from tests.toolchains.rig import project_for, with_private_hosts_file


def prepare(toolchain, registry, folder):
    sample = getattr(samples, toolchain)(registry)
    project = project_for(sample, folder, registry)
    with_private_hosts_file(project, "registry.test")
    return sample, project


@pytest.mark.parametrize("toolchain", ["pip", "npm", "go", "cargo", "maven"])
def test_an_allowed_registry_serves_it_through_the_proxy(toolchain, named_registry, tmp_path):
    sample, project = prepare(toolchain, named_registry, tmp_path)
    project.propose(sample.new_dependency)
    hosts = f"registry.test:{named_registry.port}"
    result = project.check(*sample.flags, "--allowed-hosts", hosts, checks=[sample.check])
    assert [run["exit_code"] for run in result.evidence["checks"]] == [0], result.why
    # Only the proxy closes each connection.
    assert any(headers.get("connection") == "close" for _, headers in named_registry.requests)


def test_without_it_the_registry_is_named_and_no_round_is_spent(named_registry, tmp_path):
    sample, project = prepare("uv", named_registry, tmp_path)
    fixer = a_round(sample.fix | sample.new_dependency)
    result = project.run(fixer, checks=[sample.check])
    result.expect("escalated", f"add `registry.test:{named_registry.port}` to `allowed_hosts`")
    assert result.record["rounds"] == 1
    assert not any("extra" in path for path, _ in named_registry.requests)
