"""Lets a script finish its round when it is told to stop, so that the run can be saved."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


@contextlib.contextmanager
def forward_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Calls `stop` at the first signal. A later SIGINT or SIGTERM does what it usually does.

    Signals that the script handles or ignores are left alone, and so are all of them outside the main thread.
    """
    usual = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        usual = {
            n: handler for n, handler in handlers.items() if handler in (signal.SIG_DFL, signal.default_int_handler)
        }
    owner = os.getpid()
    stopping = False
    impatient = False

    def handle(number: int, _: object) -> None:
        nonlocal stopping, impatient
        forked = os.getpid() != owner
        # A DataLoader's processes get the signal too, and the round needs them. SIGTERM is how their parent ends them.
        if forked and number != signal.SIGTERM:
            return
        insistent = number in (signal.SIGINT, signal.SIGTERM)
        if forked or (impatient and insistent):
            signal.signal(number, usual[signal.Signals(number)])
            signal.raise_signal(number)
            return
        impatient |= insistent
        if not stopping:
            stopping = True
            stop()
            with contextlib.suppress(OSError, RuntimeError):  # the terminal may have gone, or be in mid-write
                print("stopping once this round is saved; interrupt again to quit at once", file=sys.stderr)

    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
