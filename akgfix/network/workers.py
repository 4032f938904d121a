"""Map a function over items in worker processes, in order, surviving the loss of a worker."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, suppress
from heapq import heappop, heappush
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from akgfix.support import signals
from akgfix.support.scratch import scratch_folder

Item = TypeVar("Item")
Result = TypeVar("Result")
_AHEAD = 256  # results held while an earlier item is still running
_IN_HAND = 3
# islpy loses a few bytes in most calls, 2 KB for a kernel, so a worker retires after so many items.
_LIFETIME, _RETIRED = 3000, 75
_GRACE_SECONDS = signals.GRACE_SECONDS / 2  # the parent needs the rest, to unwind


def _serve(
    function: Callable[[Any], Any], items: Sequence[Any], pipe: Connection, scratch: str
) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent decides what Ctrl-C means
    signals.stop_on([signal.SIGTERM])
    tempfile.tempdir = scratch  # which the parent removes, even if this process is killed

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, daemon=True).start()
    signals.release()
    try:
        for _ in range(_LIFETIME):
            pipe.send(function(items[pipe.recv()]))
    except (EOFError, OSError):
        return
    sys.exit(_RETIRED)


def _end(workers: Collection[multiprocessing.Process]) -> None:
    """They share one moment to unwind, which a worker in a long call does not use."""
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        worker.kill()
    for worker in workers:
        worker.join()  # or it could still write in the scratch folder


def ordered_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int,
    lost: Callable[[Item, int | None], Result],
) -> Generator[Result, None, None]:
    """`lost` stands in for an item whose worker died; the standard pools lose the whole batch."""
    workers: dict[Connection, multiprocessing.Process] = {}
    given: dict[Connection, deque[int]] = {}  # positions; a worker is on the first that it holds
    ready: dict[int, Result] = {}
    todo = list(range(len(items)))  # a heap

    def start_worker() -> None:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=_serve, args=(function, items, theirs, scratch))
        with signals.held():
            process.start()
            workers[ours], given[ours] = process, deque()
        theirs.close()

    def hand_out(limit: int) -> None:
        while todo and todo[0] < limit:
            if len(workers) < jobs and all(given.values()):
                start_worker()
            pipe = min(given, key=lambda worker: len(given[worker]))
            # A worker has its next items in hand, so as not to wait for us; but not the last few.
            if len(given[pipe]) >= (_IN_HAND if len(todo) > 4 * _IN_HAND * jobs else 1):
                return
            given[pipe].append(heappop(todo))
            with suppress(OSError):  # it has died, which reading from it will show
                pipe.send(given[pipe][-1])

    def collect(pipe: Connection) -> None:
        try:
            result = pipe.recv()
        except (EOFError, OSError):
            dead, left = workers.pop(pipe), given.pop(pipe)
            dead.join()
            if left and dead.exitcode != _RETIRED:
                number = left.popleft()
                ready[number] = lost(items[number], dead.exitcode)
            for number in left:
                heappush(todo, number)
        else:
            ready[given[pipe].popleft()] = result

    with scratch_folder() as scratch, ExitStack() as stack:
        stack.callback(_end, workers.values())
        for position in range(len(items)):
            while position not in ready:
                hand_out(position + _AHEAD)
                for answered in wait(list(workers)):
                    assert isinstance(answered, Connection)
                    collect(answered)
            yield ready.pop(position)
