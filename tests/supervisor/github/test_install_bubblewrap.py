"""The script runs in a jail whose system programs and AppArmor setting are the test's own."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts/install-bubblewrap"
RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
DENIED = "{ echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1; }"


@pytest.fixture
def run(tmp_path):
    def run(bwrap, restricted, sudo='shift; exec "$@"'):
        programs = {"bwrap": bwrap, "sudo": sudo, "apparmor_parser": "cat >/mnt/profile"}
        (tmp_path / "bin").mkdir()
        for name, script in programs.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        (tmp_path / "setting").write_text(f"{restricted:d}\n")
        jail = [
            *("bwrap", "--unshare-user", "--uid", "1000", "--unshare-net", "--ro-bind", "/", "/"),
            *("--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/proc", "--bind", tmp_path, "/mnt"),
            *("--ro-bind", tmp_path / "bin", "/usr/local/bin"),
            *("--ro-bind", tmp_path / "setting", RESTRICTION, "--ro-bind", SCRIPT, "/tmp/script"),
        ]
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run([*jail, "/tmp/script"], env=env, **options)

    return run


def test_a_working_machine_is_left_alone(run, tmp_path):
    done = run("true", restricted=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not (tmp_path / "profile").exists()


def test_apparmor_is_eased_for_bwrap_alone(run, tmp_path):
    done = run(f"test -e /mnt/profile || {DENIED}", restricted=True)
    assert done.returncode == 0, done.stderr
    assert "profile bwrap /usr/local/bin/bwrap" in (tmp_path / "profile").read_text()


@pytest.mark.parametrize("restricted", [False, True])
def test_it_fails_closed_with_bwraps_own_words(run, tmp_path, restricted):
    done = run(DENIED, restricted)
    assert done.returncode == 1
    assert "no jail can start here (bwrap: setting up uid map" in done.stderr
    assert (tmp_path / "profile").exists() == restricted


def test_without_sudo_it_says_what_to_do(run):
    done = run(DENIED, restricted=True, sudo="exit 1")
    assert done.returncode == 1
    assert "run this once as root" in done.stderr
