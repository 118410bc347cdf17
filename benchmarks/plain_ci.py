"""`agent-gate check` beside a plain CI job, which clones, sets up and runs the suite once."""

import subprocess
import time
from dataclasses import dataclass

from benchmarks.replay import environment
from tests.project import CALC, CHECK, GOOD_CHANGE, Project

DEPENDENCY_FILES = 20_000
# A real install mostly waits for downloads, and so does this one.
_INSTALL = f"""import pathlib, time
end = time.monotonic() + 10
for number in range({DEPENDENCY_FILES}):
    path = pathlib.Path(f"node_modules/package_{{number // 20}}/{{number}}.js")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x" * 4000)
time.sleep(max(0, end - time.monotonic()))
"""
# A hundred tests that each keep a core busy for a tenth of a second.
_SLOW_TESTS = """import time, unittest

def work():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        pass

class Slow(unittest.TestCase):
""" + "".join(f"    def test_{number}(self):\n        work()\n" for number in range(100))


@dataclass(frozen=True)
class Case:
    """A project whose branch `change` is one commit ahead of `main`, and checked out."""

    name: str
    project: Project
    setup: str
    check: str


def made_up(folder):
    files = {"install.py": _INSTALL, "tests/test_slow.py": _SLOW_TESTS}
    project = Project(folder, CALC | files | {".gitignore": "__pycache__/\nnode_modules/\n"})
    project.propose(GOOD_CHANGE)
    name = f"A 10 s setup, {DEPENDENCY_FILES:,} dependency files and a 10 s suite"
    return Case(name, project, "python install.py", CHECK)


def real(folder, repo, commit, setup, check):
    """`commit` of a local repository, as a change to its first parent."""
    project = Project(folder, None)
    project.env |= environment(project.home)
    project.git("clone", "-q", "--no-local", repo, ".")
    project.git("checkout", "-q", "-B", "change", commit)
    project.git("branch", "-f", "main", f"{commit}^")
    return Case(f"{repo.name} at {commit[:7]}", project, setup, check)


def measure(case):
    """Seconds: the plain job, the first `check`, and a `check` of another change to that base."""
    plain, first = _plain_job(case), _check(case)
    # A second try at a pull request: the same fix and test, on a tree that no run has seen.
    case.project.commit({"NOTES.md": "A second try.\n"})
    return plain, first, _check(case)


def _plain_job(case):
    project, clone = case.project, case.project.folder / "clone"
    # As on a hosted runner, no package is cached. Jails start with an empty home too.
    (home := project.folder / "plain-home").mkdir()
    env = project.env | environment(home) | {"TMPDIR": str(home)}
    began = time.monotonic()
    project.git("clone", "-q", "--no-local", ".", clone)
    for command in (case.setup, case.check):
        done = subprocess.run(["bash", "-c", command], cwd=clone, env=env, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return time.monotonic() - began


def _check(case):
    project = case.project
    began = time.monotonic()
    result = project.check("--base", "main", "--setup", case.setup, checks=[case.check])
    seconds = time.monotonic() - began
    assert result.expect("passed").record["proven"]
    project.wait_for_clean_up()
    return seconds
