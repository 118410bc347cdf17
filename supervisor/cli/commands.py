"""The commands, and what they print. Each imports what it needs only when it is called."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click
import trio

from gates.evidence import Reason
from gates.wording import printable
from supervisor.cli import options
from supervisor.cli.display import open_display
from supervisor.cli.result import show
from supervisor.errors import RunError, first_cause
from supervisor.issue import read_issue
from supervisor.keys import hide_own_secrets, keys_from, local_keys
from supervisor.loop.job import Job, Loop
from supervisor.report.record import EXIT_CODES, Record
from supervisor.scratch import open_scratch
from supervisor.settings import parse_settings
from supervisor.signals import catch_signals

_EXIT_CODES = "Exit codes: 0 passed, 1 failed, 2 error, 3 escalated, 4 needs-info."
_verbose = click.option("--verbose", is_flag=True, help="Show the debug log as the run goes.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="agent-gate-loop")
def agent_gate() -> None:
    """Turn an issue into a gated branch, or gate anyone's change.

    \b
    Examples:
      agent-gate doctor --check "pytest -q"
      agent-gate run --issue-file issue.md --check "pytest -q"
      agent-gate check --head their-branch --check "pytest -q"
    """


@agent_gate.command(epilog=_EXIT_CODES)
@options.repo
@options.issue_file(required=True)
@options.settings
@options.as_json
@_verbose
def run(repo: Path, issue_file: Path, as_json: bool, verbose: bool, **settings: Any) -> int:
    """Have Claude resolve an issue, on a new branch under agent/.

    It starts from HEAD and leaves your checkout as it is. It needs ANTHROPIC_API_KEY or
    CLAUDE_CODE_OAUTH_TOKEN, from the environment, .env.local or .env.

    \b
    Examples:
      agent-gate run --issue-file issue.md --check "pytest -q" --check "ruff check"
      agent-gate run --issue-file issue.md --setup "npm ci" --check "npm test" --max-cost-usd 1
    """
    from supervisor.loop.run import run_loop

    job = Job(repo, parse_settings(settings), local_keys(), read_issue(issue_file), verbose=verbose)
    return trio.run(_attend, run_loop, job, as_json)


@agent_gate.command(epilog=_EXIT_CODES)
@options.repo
@click.option("--base", metavar="REF", help="What it is to be merged into; the default branch.")
@click.option("--head", metavar="REF", default="HEAD", help="The change; by default HEAD.")
@options.issue_file(required=False)
@options.settings
@options.as_json
@_verbose
def check(
    repo: Path,
    base: str | None,
    head: str,
    issue_file: Path | None,
    as_json: bool,
    verbose: bool,
    **settings: Any,
) -> int:
    """Gate a change that anyone made. It needs no key and changes nothing.

    With --issue-file and a Claude key, the judge and the reviewer run too.

    \b
    Examples:
      agent-gate check --check "go test ./..."
      agent-gate check --base main --head their-branch --setup "npm ci" --check "npm test"
    """
    from supervisor.loop.check import check_change

    issue = read_issue(issue_file) if issue_file else None
    keys = local_keys() if issue else keys_from(os.environ)
    job = Job(repo, parse_settings(settings), keys, issue, head, base, verbose=verbose)
    return trio.run(_attend, check_change, job, as_json)


@agent_gate.command()
def action() -> int:
    """Run inside GitHub Actions, from INPUT_* and GITHUB_* variables."""
    from supervisor.github.action import main as run_action

    return run_action()


@agent_gate.command()
@options.repo
@options.settings
def doctor(repo: Path, **settings: Any) -> int:
    """Try the jail, git, the keys, the models and the checks. It spends nothing.

    \b
    Examples:
      agent-gate doctor
      agent-gate doctor --setup "uv sync" --check "uv run pytest"
    """
    from supervisor.cli.doctor import examine

    return trio.run(examine, repo, settings)


def dispatch() -> None:
    hide_own_secrets()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Markdown and JSON, whatever the locale.
    if os.geteuid() == 0:
        os.umask(0o022)  # Root's jails run as another user, who must be able to read what we write.
    try:
        sys.exit(agent_gate(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(EXIT_CODES["error"])
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "agent-gate"
        message = f"{error.format_message().rstrip('.')} (see `{command} --help`)."
    except (RunError, ExceptionGroup) as error:
        if not isinstance(cause := first_cause(error), RunError):
            raise
        message = str(cause)
    record = Record(command="check" if "check" in sys.argv[1:2] else "run")
    record.reasons = [Reason("error", printable(message))]
    sys.exit(show(record, "--json" in sys.argv))


async def _attend(loop: Loop, job: Job, as_json: bool) -> int:
    async with catch_signals() as interrupt, open_scratch() as scratch:
        with open_display(job.settings) as progress:
            record = await loop(job, scratch, progress, interrupt)
        return show(record, as_json)
