"""The `agent-gate` command."""

import signal


def main() -> None:
    # Until a run begins there is nothing to wrap up, and Python would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from supervisor.cli.commands import dispatch

    dispatch()
