"""The `agent-gate` command."""

from supervisor.cli.commands import main

__all__ = ["main"]
