"""The demo, on a terminal, as the README shows it."""

import contextlib
import os
import pty
import subprocess
import sys

from tests.project import ROOT


def test_the_demo_fails_round_one_and_passes_round_two(tmp_path):
    screen, terminal = pty.openpty()
    env = {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path), "TERM": "xterm"}
    shown = b""
    argv = [sys.executable, ROOT / "examples/demo.py"]
    with subprocess.Popen(argv, env=env, stdout=terminal, stderr=terminal) as demo:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How a terminal ends.
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    text = shown.decode()
    assert demo.returncode == 0, text
    for words in ("SCRIPTED STAND-IN", "Round 1 failed", "round 2  review", "of $2.00", "proven"):
        assert words in text
    assert "git diff" in text.splitlines()[-1]
