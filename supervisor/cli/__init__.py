"""The `agent-gate` command."""

import gc
import signal


def main() -> None:
    # Until a run begins there is nothing to wrap up, and Python would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports make many objects and no garbage. The default, 700, spends a tenth of a start on them.
    gc.set_threshold(100_000)
    from supervisor.cli.commands import dispatch

    try:
        dispatch()
    finally:
        gc.freeze()  # Spares the collection at exit.
