"""Receive the tensors of a call, and keep what is known of each kernel.

A wrapper sends the call's number and the length of its kernel's name, the name, the inputs as they
were before the call, and then the results. It goes on once its line is closed.
"""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from akgfix.akg.audit.execution import execute_recorded
from akgfix.formats.files import load
from akgfix.formats.graph_dumps import merged
from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ir.where import Whereabouts
from akgfix.live.store import Entry
from akgfix.live.watch.counts import Counts, shared
from akgfix.live.watch.wrapper import Slot, slots_of
from akgfix.support.errors import AkgfixError
from akgfix.testing.verdict import Execution

_HEAD = struct.Struct("=qq")


@dataclass(eq=False, kw_only=True)
class Watched:
    """One kernel, so far."""

    entry: Entry
    info: Path  # beside AKG's own library
    counts: Counts
    kernel: Kernel | None = None
    in_graphs: Whereabouts | None = None
    slots: list[Slot] = field(default_factory=list)
    execution: Execution = field(default_factory=lambda: Execution("skipped", "it was not called"))
    checked: int = 0  # calls
    last_checked: int = 0  # the call; of a wrong kernel, that which showed it
    saved: str = ""  # the file with the inputs of that call

    @property
    def name(self) -> str:
        return self.entry.kernel

    @property
    def where(self) -> Whereabouts:
        own = self.kernel.where if self.kernel else Whereabouts(self.entry.where)
        return merged(own, self.in_graphs) if self.in_graphs else own

    @property
    def is_wrong(self) -> bool:
        return self.execution.status == "mismatch"

    def check(self, call: int, inputs: Mapping[str, Array], results: Mapping[str, Array]) -> None:
        assert self.kernel
        try:
            run = execute_recorded(self.kernel, inputs, results)
        except (AkgfixError, MemoryError) as error:
            run = Execution("skipped", str(error))
        self.checked += run.agreed or run.status == "mismatch"
        self.last_checked = call
        if run.status != "skipped" or self.execution.status == "skipped":
            self.execution = replace(run, not_finite={})
        if self.is_wrong:
            self.counts.wanted = 0


def watching(entry: Entry, run: Path) -> Watched:
    info = run / "akg" / f"{entry.kernel}.info"
    watched = Watched(entry=entry, info=info, counts=shared(run / "counts" / entry.kernel))
    try:
        watched.kernel = load(info)
        watched.slots = slots_of(watched.kernel)
    except AkgfixError as error:
        watched.execution = Execution("skipped", str(error).removeprefix(f"{info}: "))
    return watched


@contextmanager
def listening(run: Path) -> Iterator[socket.socket]:
    folder = os.open(run, os.O_RDONLY)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(f"/proc/self/fd/{folder}/socket")
        finally:
            os.close(folder)
        listener.listen(socket.SOMAXCONN)
        yield listener


def received_head(line: socket.socket) -> tuple[str, int]:
    """The kernel's name and the call's number. These raise an EOFError if the network has ended."""
    call, length = _HEAD.unpack(_received(line, _HEAD.size).tobytes())
    return _received(line, length).tobytes().decode(), call


def received_arrays(line: socket.socket, tensors: list[Tensor]) -> dict[str, Array]:
    return {
        t.name: _received(line, t.static_nbytes).view(t.dtype.numpy).reshape(t.static_shape)
        for t in tensors
    }


def _received(line: socket.socket, size: int) -> Array:
    data = np.empty(size, np.uint8)
    rest = data.data
    while rest:
        if not (count := line.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return data
