"""Runs `agent-gate run` on a copy of the sample repository. Started by scripts/demo."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.standins.anthropic import Anthropic, Say, Tool
from tests.standins.jev import Jev

EXAMPLES = Path(__file__).parent
CHECK = "python3 -m unittest discover -s tests"

OLD_BODY = """    match = re.match(r"(\\d+)([smh])", text)
    if not match:
        raise ValueError(f"not a duration: {text!r}")
    return int(match[1]) * SECONDS_IN[match[2]]
"""
SUM = """    parts = re.findall(r"(\\d+)([smh])", text)
    return sum(int(number) * SECONDS_IN[unit] for number, unit in parts)
"""
REFUSAL = """    if not re.fullmatch(r"(\\d+[smh])+", text):
        raise ValueError(f"not a duration: {text!r}")
"""
LAST_TEST = "    def test_nonsense_is_refused(self):\n"
NEW_TEST = """    def test_units_add_up(self):
        self.assertEqual(to_seconds("1h30m"), 5400)

"""


def script(repo):
    """Round one fixes the bug but breaks an old test. Round two fixes that."""
    source, tests = str(repo / "durations.py"), str(repo / "tests/test_durations.py")
    return [
        Tool("Read", file_path=source),
        Tool("Read", file_path=tests),
        Tool("Edit", file_path=tests, old_string=LAST_TEST, new_string=NEW_TEST + LAST_TEST),
        Tool("Edit", file_path=source, old_string=OLD_BODY, new_string=SUM),
        Say("(Scripted.) to_seconds now adds up every unit. I did not run the checks."),
        Tool("Edit", file_path=source, old_string=SUM, new_string=REFUSAL + SUM),
        Tool("shell", command=CHECK),
        Say("(Scripted.) to_seconds adds up every unit, and refuses text that is no duration."),
    ]


def main():
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--live", action="store_true", help="use your keys and the real models")
    live = parser.parse_args().live

    folder = Path(tempfile.mkdtemp(prefix="agent-gate-demo-")).resolve()
    repo = shutil.copytree(EXAMPLES / "sample-repo", folder / "sample-repo")
    programs = Path(sys.executable).parent
    env = {"HOME": str(folder), "PATH": f"{programs}:{os.defpath}", "LANG": "C.UTF-8"}
    env["TERM"] = os.environ.get("TERM", "dumb")
    git = ["git", "-C", repo, "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]
    for step in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Read durations"]):
        subprocess.run([*git, *step], env=env, check=True)
    command = [programs / "agent-gate", "run", "--repo", repo, "--check", CHECK]
    command += ["--issue-file", EXAMPLES / "sample-issue.md"]

    print(f"Working on a copy of the sample: {repo}", flush=True)
    if live:
        print("The models are real, and may cost up to $2.\n", flush=True)
        os.execv(command[0], command)
    print(
        "The jails, the SDK and the checks are real. The models are a SCRIPTED STAND-IN:\n"
        "no key is used, and nothing is charged. `scripts/demo --live` uses real ones.\n",
        flush=True,
    )
    with Anthropic(script(repo), reply_seconds=0.2) as claude, Jev() as jev:
        env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}
        env |= {"TYPESAFE_BASE_URL": jev.url, "TYPESAFE_API_KEY": jev.key}
        return subprocess.run(command, env=env, cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
