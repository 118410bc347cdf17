"""Replays a repository's latest merged changes through `agent-gate check`, and prints a table.

    python benchmarks/replay.py ~/src/project --last 25 --setup "npm ci" --check "npm test"

A change is a commit on the branch's first-parent line, against its first parent. It is taken if it
touches both a test file and a source file. Flags that are not listed here go to `agent-gate check`.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gates.policy import Policy
from gates.wording import printable
from supervisor.jails.credentials import cut_credentials
from supervisor.jails.environment import rustup_home
from supervisor.jails.tool_settings import without_credentials
from supervisor.settings import parse_settings

# All that is taken from the caller: where toolchains and registries are.
_VARIABLES = re.compile(
    r"PATH|(?i:(https?|no)_proxy|npm_config_registry)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|PIP_(CERT|INDEX_URL)|UV_DEFAULT_INDEX|GO(PROXY|ROOT)|JAVA_HOME"
)
_REGISTRY_FILES = (".npmrc", ".config/pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml")
_OUTCOMES = ("proven", "passed", "escalated", "failed", "error")


def environment(home):
    for name in _REGISTRY_FILES:
        if content := without_credentials(Path.home() / name):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content)
    kept = {
        name: value
        for name, value in os.environ.items()
        if _VARIABLES.fullmatch(name) and cut_credentials(value) == value
    }
    return kept | {"HOME": str(home), "LANG": "C.UTF-8", "RUSTUP_HOME": str(rustup_home())}


def git(repo, env, *args):
    done = subprocess.run(["git", "-C", repo, *args], env=env, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def changes_with_tests(repo, env, branch, policy):
    """Each one's commit, first parent and subject, the latest first."""
    log = git(repo, env, "log", "-z", "--first-parent", "--format=%H%n%P%n%s", branch, "--")
    for entry in log.split("\0")[:-1]:
        head, parents, subject = entry.split("\n", 2)
        for base in parents.split()[:1]:
            paths = git(repo, env, "diff-tree", "-r", "-z", "--name-only", base, head).split("\0")
            if {"test", "source"} <= set(map(policy.kind, paths[:-1])):
                yield head, base, subject


def check(repo, env, base, head, flags):
    command = [Path(sys.executable).with_name("agent-gate"), "check", "--json", *flags]
    command += ["--repo", repo, "--base", base, "--head", head]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if not done.stdout:
        raise SystemExit(done.stderr.decode(errors="replace").strip())
    return json.loads(done.stdout)


def outcome(record):
    return "proven" if record["result"] == "passed" and record["proven"] else record["result"]


def print_row(*cells):
    print("|", " | ".join(printable(str(c)).replace("|", r"\|") for c in cells), "|", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("repo", type=Path, help="a local repository; it is not changed")
    parser.add_argument("--check", action="append", required=True, help="may be repeated")
    parser.add_argument("--branch", default="HEAD", help="where the changes were merged")
    parser.add_argument("--last", type=int, default=20, help="how many changes (default 20)")
    parser.add_argument("--test-paths", help="as for `agent-gate check`")
    parser.add_argument("--records", type=Path, help="a folder for each change's full record")
    options, flags = parser.parse_known_args()
    if options.last < 1:
        parser.error("--last must be at least 1")
    flags += [f"--check={command}" for command in options.check]
    flags += [f"--test-paths={options.test_paths}"] if options.test_paths else []
    return options, flags


def main():
    options, flags = parse_arguments()
    settings = parse_settings({"checks": options.check, "test_paths": options.test_paths})
    policy, counts = Policy(test_paths=settings.test_paths), Counter()
    if options.records:
        options.records.mkdir(parents=True, exist_ok=True)
    print("| Change | Subject | Outcome | Seconds | Why |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        env = environment(Path(home))
        changes = changes_with_tests(options.repo, env, options.branch, policy)
        for head, base, subject in itertools.islice(changes, options.last):
            record = check(options.repo, env, base, head, flags)
            counts[outcome(record)] += 1
            why = " ".join(reason["text"] for reason in record["reasons"])
            print_row(head[:8], subject[:60], outcome(record), round(record["seconds"]), why)
            if options.records:
                (options.records / f"{head[:8]}.json").write_text(json.dumps(record, indent=2))
    if not counts:
        raise SystemExit("No change on that branch touches both a test file and a source file.")
    tally = ", ".join(f"{counts[name]} {name}" for name in _OUTCOMES if counts[name])
    print(f"\n{counts.total()} changes: {tally}. {counts['proven'] / counts.total():.0%} proven.")


if __name__ == "__main__":
    main()
