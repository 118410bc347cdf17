"""scripts/install-bubblewrap must try what a real jail needs."""

import subprocess

import pytest

from sandbox import Jail, _bwrap
from tests.project import ROOT

# They say what a jail holds or how it reports, and need no permission of their own.
INCIDENTAL = {"--args", "--info-fd", "--dir", "--symlink", "--norc"}


@pytest.mark.parametrize("user", [0, 1000])
def test_the_probe_takes_the_steps_of_a_real_jail(user, tmp_path, monkeypatch):
    packed = []
    monkeypatch.setattr("os.geteuid", lambda: user)
    argv = _bwrap.command(Jail(), ["true"], info_fd=3, ready_fd=4, as_fd=packed.append)
    monkeypatch.undo()
    real = [*argv, *b"".join(packed).decode().split("\0")]

    (tmp_path / "bwrap").write_text(
        '#!/bin/sh\n[ "$1" = --help ] && exec /usr/bin/bwrap --help\necho bwrap "$@" >/mnt/asked\n'
    )
    (tmp_path / "bwrap").chmod(0o755)
    jail = ["bwrap", "--unshare-user", "--uid", str(user), "--ro-bind", "/", "/", "--dev", "/dev"]
    jail += ["--bind", tmp_path, "/mnt", "--bind", tmp_path, "/usr/local/bin"]
    subprocess.run([*jail, ROOT / "scripts/install-bubblewrap"], check=True)
    probed = (tmp_path / "asked").read_text().split()

    assert probed.count("bwrap") == len(packed)
    assert {word for word in real if word.startswith("--")} - INCIDENTAL <= set(probed)
