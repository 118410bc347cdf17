"""Commands of the kinds that break in other sandboxes."""

from pathlib import Path

from tests.project import CHECK, GOOD_CHANGE

SERVES = (
    "import socket; server = socket.create_server(('localhost', 0));"
    "socket.create_connection(server.getsockname()); socket.gethostbyname(socket.gethostname())"
)
SHARES = "import multiprocessing as m; m.Lock(); assert m.Pool(2).map(abs, [-1]) == [1]"
ORDINARY = [
    "sleep 900 & setsid sleep 900 &",
    'test -z "$(cat)" && ! read line',
    f'python -c "{SERVES}"',
    f'python -c "{SHARES}; import getpass, os, pty; getpass.getuser(); pty.openpty()"',
    "mkdir -p ~/.cache/tool && date >~/.cache/tool/file && echo ok >/dev/stderr",
    r"printf '\0\377\033[31m'; head -c 5M /dev/urandom",
]


def test_ordinary_commands_pass(any_users_project):
    project = any_users_project
    project.propose({"README.md": "Hello.\n"})
    result = project.check(checks=ORDINARY).expect("passed")
    runs = [*result.record["baseline"], *result.evidence["checks"]]
    assert [run["exit_code"] for run in runs] == [0] * 2 * len(ORDINARY)
    assert len(runs[-1]["output"]) == 4000
    assert Path(result.record["folder"], "logs", runs[-1]["log"]).stat().st_size > 5_000_000
    project.assert_nothing_is_left()


def test_the_report_names_the_limit_that_a_runaway_met(project):
    project.propose(GOOD_CHANGE)
    runaways = [
        "sleep 900",
        'python -c \'x = []\nwhile 1: x.append(b"x" * 2**20); __import__("time").sleep(.001)\'',
        "while head -c 8M /dev/zero >>file; do sleep 0.001; done",
    ]
    checks = [CHECK, *(f"test ! -e tests/test_add.py || {{ {each}; }}" for each in runaways)]
    limits = ["--max-memory-mb", 100, "--max-disk-mb", 200, "--check-timeout-minutes", 0.15]
    result = project.check(*limits, checks=checks).expect("failed")
    for setting in ("check_timeout_minutes", "max_memory_mb", "max_disk_mb"):
        assert setting in result.why
    project.assert_nothing_is_left()


def test_a_command_keeps_its_bytes_in_any_locale(project):
    project.propose({"café.md": "Hello.\n"})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.check(checks=["grep -q Hello café.md"], env=ascii_only).expect("passed")
