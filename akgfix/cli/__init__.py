"""The command line: arguments and exit statuses."""

import gc
import sys

# Imports and analyses make many objects and few cycles, so collecting often is wasted time.
GC_THRESHOLD = 50_000


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    try:
        from akgfix.cli.interrupts import listen

        listen()

        from akgfix.cli.commands import cli
        from akgfix.cli.exits import run

        run(cli)
    except KeyboardInterrupt:  # before we listen
        sys.exit(130)
    finally:
        gc.freeze()  # spares the interpreter a last collection
