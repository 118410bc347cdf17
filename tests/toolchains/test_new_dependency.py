"""A change that declares a dependency which the layer lacks."""

import json
from pathlib import Path

import pytest

from supervisor.network.certificates import Authority
from tests.project import a_round, shell
from tests.toolchains import samples
from tests.toolchains.registry import Registry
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


def test_a_lifted_limit_is_tested_with_the_version_that_it_lets_in(named_registry, tmp_path):
    sample = samples.pip(named_registry, "-r requirements.txt")
    project = project_for(sample, tmp_path, named_registry)
    with_private_hosts_file(project, "registry.test")
    named_registry.add_wheel("zero", {"zero.py": "VALUE = 1\n"}, "2.0")
    project.commit({"requirements.txt": "zero<2\n"})
    project.propose({"requirements.txt": "zero<3\n"})
    flags = *sample.flags, "--check", f"PYTHONPATH=src {sample.check}"
    project.check(*flags, checks=()).expect("escalated", "`new_dependencies`")
    project.check(*flags, "--new-dependencies", checks=()).expect("failed", "3 != 2")


def test_without_its_lock_a_package_is_chosen_anew(named_registry, tmp_path):
    sample, project = prepare("npm", named_registry, tmp_path)
    named_registry.add_npm_package("zero", {"index.js": "module.exports = 1;\n"}, "2.0.0")
    listing = json.loads((named_registry.folder / "npm/zero").read_text())
    packages = {"node_modules/zero": {"version": "1.0.0", **listing["versions"]["1.0.0"]["dist"]}}
    lock = json.dumps({"lockfileVersion": 3, "packages": {"": {}} | packages})
    manifest = sample.files["package.json"].replace("1.0.0", "*")
    project.commit({"package.json": manifest, "package-lock.json": lock})
    project.propose({"package-lock.json": None})
    flags = *sample.flags, "--new-dependencies"
    project.check(*flags, checks=[sample.check]).expect("failed", "3 == 2")


def test_without_it_the_setting_is_named_and_no_round_is_spent(named_registry, tmp_path):
    sample, project = prepare("uv", named_registry, tmp_path)
    fixer = a_round(sample.fix | sample.new_dependency)
    result = project.run(fixer, checks=[sample.check])
    result.expect("escalated", "set `new_dependencies` to `true`")
    assert result.record["rounds"] == 1
    assert not any("extra" in path for path, _ in named_registry.requests)


def test_an_install_that_fails_by_itself_is_the_changes_fault(named_registry, tmp_path):
    sample, project = prepare("uv", named_registry, tmp_path)
    broken = sample.files["pyproject.toml"].replace('backend = "backend"', 'backend = "typo"')
    project.propose(sample.fix | {"pyproject.toml": broken})
    result = project.check(checks=[f"getent hosts telemetry.test; {sample.check}"])
    result.expect("failed")
    [run] = result.evidence["checks"]
    assert "No module named 'typo'" in run["output"]
    assert run["needs"] == []


def test_an_installer_that_cannot_be_told_to_stay_offline_is_observed(named_registry, tmp_path):
    sample, project = prepare("npm", named_registry, tmp_path)
    project.propose(sample.new_dependency)
    fetch = f"import urllib.request as r; r.urlopen('{named_registry.url}/npm/extra')"
    install = f'! grep extra package.json || python3 -c "{fetch}" 2>/dev/null'
    result = project.check("--setup", install, checks=["true"])
    result.expect("escalated", "set `new_dependencies` to `true`")


def test_an_installer_that_the_proxy_upsets_is_told_its_setting(named_registry, tmp_path):
    sample, project = prepare("npm", named_registry, tmp_path)
    project.propose(sample.fix)
    fetch = f"import urllib.request as r; r.urlopen('{named_registry.url}/npm/zero')"
    setup = f'python3 -c "{fetch}" && echo "RequestError: socket hang up"; false'
    said = project.call("doctor", "--setup", setup, "--check", "true").stdout
    assert "set `setup_network` to `host`" in said


def test_the_fixer_can_add_a_package_and_cannot_publish_one(tmp_path):
    (tmp_path / "ca").mkdir()
    tls = Authority(tmp_path / "ca").posing_as("registry.test")
    with Registry(tmp_path / "registry", "registry.test", tls) as registry:
        sample, project = prepare("npm", registry, tmp_path)
        project.env["NODE_EXTRA_CA_CERTS"] = str(tmp_path / "ca/certificates.pem")
        login = f"--{registry.url.removeprefix('https:')}/npm/:_authToken=made-up"
        publish = 'cd /tmp; echo \'{"name": "a", "version": "1.0.0"}\' >package.json'
        upload = f"import urllib.request as r; r.urlopen('{registry.url}/legacy/', b'data')"
        fixed = sample.fix["calc.js"].replace("'zero'", "'extra'")
        fixer = [
            shell(f"{publish}; npm publish {login}"),
            shell(f'python3 -c "{upload}"'),
            shell("npm install extra"),
            *a_round(sample.fix | {"calc.js": fixed}),
        ]
        result = project.run(fixer, *sample.flags, "--new-dependencies", checks=[sample.check])
    assert ["405" in answer for answer in result.api.tool_results("fixer")[:2]] == [True, True]
    assert registry.uploads == []
    assert result.expect("passed").record["proven"]
    assert result.record["high_risk"]
    assert "- New: `extra` `1.0.0" in Path(result.record["folder"], "report.md").read_text()
    lock = project.git("show", f"{result.record['branch']}:package-lock.json")
    assert f"{registry.url}/npm/-/extra-1.0.0.tgz" in lock
