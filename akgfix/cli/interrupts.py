"""Ctrl-C and SIGTERM. This loads next to nothing, since it runs before the commands load."""

import os
import signal

from akgfix.support import signals

INTERRUPTED = "akgfix: interrupted"


def listen() -> None:
    # A shell starts a background job with Ctrl-C ignored, and it must stay so.
    ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    signals.stop_on([signal.SIGTERM] if ignored else signals.STOPS, _last_words)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, no child has a status


def _last_words(number: int) -> None:
    """Not through sys.stderr: the main thread may hold its lock, and its pipe may be full."""
    from select import select

    if select([], [2], [], 0)[1]:
        if os.isatty(2):
            os.write(2, b"\r\x1b[2K\x1b[?25h")  # erase the progress bar, and show the cursor
        if number == signal.SIGINT:
            os.write(2, f"{INTERRUPTED}\n".encode())
