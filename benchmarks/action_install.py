"""Times the Action's install, cold and cached. Run: python benchmarks/action_install.py"""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

_SCRIPT = Path(__file__).parents[1] / "scripts/install-action"
_REGISTRY = re.compile(r"(?i)\w+_proxy|SSL_CERT_\w+|PIP_(CERT|INDEX_URL)|UV_(DEFAULT_)?INDEX\w*")
_RUNS = 3


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system


def _install(home: Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    env = {name: value for name, value in os.environ.items() if _REGISTRY.fullmatch(name)}
    env |= {"PATH": os.defpath, "HOME": str(home)}
    started, cpu_before = time.monotonic(), _children_cpu()
    done = subprocess.run([_SCRIPT, home / "tools"], env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.monotonic() - started, _children_cpu() - cpu_before


def _measure(home: Path) -> dict[str, tuple[float, float]]:
    seconds = {"Cold": _install(home), "Cached": _install(home)}
    (venv,) = home.glob("tools/venv-*")
    shutil.rmtree(venv)
    return seconds | {"A new version, with its wheels cached": _install(home)}


def main() -> None:
    runs = []
    for _ in range(_RUNS):
        with tempfile.TemporaryDirectory() as home:
            runs.append(_measure(Path(home)))
    print(f"Medians of {_RUNS}, on {os.cpu_count()} cores at a load of {os.getloadavg()[0]:.1f}.\n")
    print("| Install | Wall | CPU |\n|---|---|---|")
    for case in runs[0]:
        wall, cpu = (statistics.median(run[case][kind] for run in runs) for kind in (0, 1))
        print(f"| {case} | {wall:.2f} s | {cpu:.2f} s |")


if __name__ == "__main__":
    main()
