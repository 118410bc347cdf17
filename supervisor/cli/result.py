"""A run's end: the report on stdout, and a last line on stderr that says what to do next."""

import sys

import click

from gates.wording import printable
from supervisor.closed_streams import unless_closed
from supervisor.report.markdown import next_step, render, verdict_of
from supervisor.report.record import EXIT_CODES, Record

_COLOURS = {"passed": "green", "escalated": "yellow", "needs-info": "yellow"}


def show(record: Record, as_json: bool) -> int:
    """Returns the exit code. A run that never began has no report, only its one sentence."""
    began = record.folder is not None
    with unless_closed(sys.stdout):
        if as_json:
            click.echo(record.model_dump_json(indent=2))
        elif began and sys.stdout and sys.stdout.isatty():
            _show_on_a_terminal(record)
        elif began:
            click.echo(render(record))
    verdict = click.style(f"{verdict_of(record)}.", _COLOURS.get(record.result, "red"), bold=True)
    last_line = f"{verdict} {next_step(record)}" if began else printable(record.reasons[0].text)
    with unless_closed(sys.stderr):
        click.echo(last_line, err=True)
    return EXIT_CODES[record.result]


def _show_on_a_terminal(record: Record) -> None:
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.theme import Theme

    # A terminal can't fold the earlier rounds away, and has shown them as they went by.
    last_round = record.model_copy(update={"history": record.history[-1:]})
    report = Markdown(render(last_round), code_theme="ansi_dark", hyperlinks=False)
    Console(emoji=False, theme=Theme({"markdown.code": "cyan"})).print("", report, "")
