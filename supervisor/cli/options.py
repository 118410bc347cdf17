"""Flags, made from the settings model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

import click

from supervisor.settings import Settings, flag_of

_METAVARS = {"checks": "CMD", "setup": "CMD", "allowed_hosts": "HOST", "env": "NAME"}

repo = click.option(
    "--repo",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="The git checkout; by default this folder.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the record as JSON.")


def issue_file(*, required: bool) -> Callable[[Any], Any]:
    return click.option(
        "--issue-file",
        type=click.Path(path_type=Path),
        required=required,
        metavar="FILE",
        help="The issue: `# Title` on the first line, then its text.",
    )


def settings(command: Callable[..., int]) -> Callable[..., int]:
    """Values stay text here, so that the model alone says what is valid."""
    for name, field in reversed(Settings.model_fields.items()):
        repeats = get_origin(field.annotation) is tuple
        is_number = isinstance(field.default, int | float) or name.startswith("max_")
        help_text = str(field.description)
        if repeats:
            help_text += " Repeatable."
        elif field.default is not None:
            help_text += f" [default: {field.default}]"
        metavar = "N" if is_number else "MODEL" if name.endswith("model") else "PATH"
        option = click.option(
            flag_of(name),
            name,
            multiple=repeats,
            metavar=_METAVARS.get(name, metavar),
            help=help_text,
            callback=lambda _context, _option, value: None if value == () else value,
        )
        command = option(command)
    return command
