"""Measures agent-gate beside a plain loop, in one run, and prints the tables as Markdown."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import action_install, our_loop, plain_loop, scaling, scenario
from tests.project import ROOT, Project

LOOPS = {
    "instant checks": (0, scenario.INSTANT),
    "5 s checks": (0, f"sleep 5; {scenario.INSTANT}"),
    "50,000 files": (50_000, scenario.INSTANT),
}
SIDES = (plain_loop.run, our_loop.run, our_loop.action)


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def loops(folder, repeats):
    header("Measure", "Plain loop", "`run`", "Ratio", "`action`", "Ratio")
    for number, (name, (more_files, check)) in enumerate(LOOPS.items()):
        project = Project(folder / str(number), scenario.files(more_files))
        project.git("gc", "-q")  # As a clone is.
        runs = [[side(project, check) for side in SIDES] for _ in range(repeats)]
        measures = [(f"Overhead, {name}", "overhead", 1, "{:.2f} s")]
        if number == 0:
            measures.insert(0, ("Request bytes", "request_bytes", 1000, "{:.0f} KB"))
        for title, field, unit, form in measures:
            plain, *ours = (
                statistics.median(getattr(run, field) for run in side) / unit
                for side in zip(*runs, strict=True)
            )
            cells = [cell for each in ours for cell in (form.format(each), f"{each / plain:.2f}")]
            row(title, form.format(plain), *cells)


def jails(folder, _):
    header("A jail's start", "Bare bwrap", "A check's jail", "Ratio")
    for ordinary_user in (False, True) if os.geteuid() == 0 else (True,):
        project = Project(folder / str(ordinary_user), ordinary_user=ordinary_user)
        project.command = [sys.executable, "-m", "benchmarks.jail_start"]
        bare, ours = map(float, project.call(env={"PYTHONPATH": str(ROOT)}).stdout.split())
        caller = "As an ordinary user" if ordinary_user else "As root"
        row(caller, f"{bare * 1000:.1f} ms", f"{ours * 1000:.1f} ms", f"{ours / bare:.1f}")


def scale(folder, _):
    header("`check` with", "Time", "With ten times as many", "Ratio", "Supervisor's memory")
    for name, (make, count) in scaling.INPUTS.items():
        (small, less), (large, more) = (
            scaling.measure(folder / f"{name}-{n}", make, n) for n in (count, 10 * count)
        )
        cells = (f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}")
        row(f"{count:,} {name}", *cells, f"{less:.0f} MB, then {more:.0f} MB")


def install(*_):
    print()
    action_install.main()


def main():
    parts = {part.__name__: part for part in (loops, jails, scale, install)}
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--repeats", type=int, default=5, help="of each loop; the median counts")
    options = parser.parse_args()
    for name in options.only or parts:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            parts[name](Path(folder), options.repeats)
        subprocess.run(["sync"], check=True)  # Or the next part pays for this one's writes.


if __name__ == "__main__":
    main()
