"""Runs cp, rm, find and their like without a jail, on folders that no jail is using."""

import os
import subprocess
from pathlib import Path

import trio


async def run_tool(*argv: str | Path, cwd: Path = Path("/")) -> subprocess.CompletedProcess[bytes]:
    return await trio.run_process(
        argv,
        cwd=cwd,
        env={"PATH": os.defpath},  # Never the user's: it may lead into the repository.
        capture_stdout=True,
        capture_stderr=True,
        check=False,
        start_new_session=True,  # Ctrl-C must not leave it half done.
    )
