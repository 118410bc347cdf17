"""How long a run takes to end after SIGTERM, with its unfinished round committed."""

import threading
import time

from benchmarks import scenario
from tests.project import NEW_TEST, Project, shell, wait_until, writes
from tests.standins.anthropic import Anthropic, Say

# What the fixer has just done. The signal comes as the supervisor begins to read that work.
WORK = {
    "a 40 GB sparse file": "truncate -s 40G disk.img",
    "a lock file of 20 MiB of newlines": r"head -c 20M /dev/zero | tr '\0' '\n' >yarn.lock",
    "9,000 new files": "mkdir new; seq 9000 | split -l 1 -a 4 - new/",
}


def measure(folder, command):
    project, reached, sent_at = Project(folder, scenario.files()), threading.Event(), []

    def send(process):
        wait_until(reached.is_set)
        time.sleep(0.1)
        sent_at.append(time.monotonic())
        process.terminate()

    fixer = [writes(NEW_TEST), shell(command), lambda _: reached.set() or Say("Done.")]
    with Anthropic(fixer) as api:
        keys = {"ANTHROPIC_API_KEY": api.key, "ANTHROPIC_BASE_URL": api.url}
        flags = ["--check", "sleep 60", "--issue-file", project.issue, "--json"]
        result = project.call("run", *flags, env=keys, meanwhile=send)
        seconds = time.monotonic() - sent_at[0]
    branch = result.expect("error", "SIGTERM").record["branch"]
    assert set(NEW_TEST) <= set(project.changed_on(branch))
    project.wait_for_clean_up()
    return seconds
