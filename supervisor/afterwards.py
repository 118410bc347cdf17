"""Work that goes on after the user has the answer and the prompt back."""

import gc
import os
import signal
from collections.abc import Callable, Collection


def detach(work: Callable[[], None], descriptors: Collection[int]) -> None:
    """Do `work` in a forked process, which nobody waits for and which goes on after we exit.

    It takes over `descriptors`, with their locks, and has no other file of ours. So nothing that
    reads our output waits for it. `work` must not use the event loop or a thread, which it lacks.
    """
    try:
        if os.fork() == 0:
            try:
                _leave_the_terminal(descriptors)
                work()
            finally:
                os._exit(0)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _leave_the_terminal(kept: Collection[int]) -> None:
    os.setsid()
    gc.disable()  # A collected file would close its number, which may be another file's by then.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in {0, 1, 2}.difference(kept):
        os.dup2(nowhere, stream)
    first = 3
    for descriptor in (*sorted(kept), os.sysconf("SC_OPEN_MAX")):
        os.closerange(first, descriptor)
        first = max(first, descriptor + 1)
