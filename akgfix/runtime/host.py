"""Run compiled source in a child process, on buffers that lie in a file."""

from __future__ import annotations

import os
import re
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from akgfix.codegen.source import Source
from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Tensor
from akgfix.runtime import toolchain
from akgfix.runtime.server import CallMode, serving, with_server
from akgfix.support.activity import doing
from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import Finished, run_child

SECONDS = 600
UNWRITTEN = 0xFF  # fills new buffers: NaN as a float, so that an element never written shows
GUARD_BYTES = 1 << 16  # around each buffer of code that is not ours
_ALIGNMENT = 256
_SKEWS = (16, 48)  # MindSpore aligns a CPU's buffers to 16 bytes, and no more
_FAULT = 70  # the exit status for a bad access; a crash shows as a signal


class FaultError(Exception):
    """The kernel made a bad access, or crashed."""


@dataclass(frozen=True, slots=True)
class Ran:
    results: dict[str, Array]
    seconds: float  # of one run


@dataclass(frozen=True, slots=True)
class Buffers:
    source: Source
    path: Path
    memory: Array
    offsets: Mapping[str, int]

    def of(self, tensor: Tensor) -> Array:
        return self.memory[self.offsets[tensor.name] :][: tensor.nbytes]

    def view(self, tensor: Tensor) -> Array:
        return self.of(tensor).view(tensor.dtype.numpy).reshape(tensor.shape)

    def put(self, inputs: Mapping[str, Array]) -> None:
        for tensor in self.source.buffers:
            if tensor.name in inputs:
                array = np.ascontiguousarray(inputs[tensor.name])
                self.of(tensor)[:] = array.reshape(-1).view(np.uint8)

    def copies(self, wanted: Iterable[Tensor]) -> dict[str, Array]:
        self.require_guards_intact()
        return {tensor.name: self.view(tensor).copy() for tensor in wanted}

    def failure(self, done: Finished) -> Exception:
        if done.status in (None, -signal.SIGKILL) or (
            (done.status or 0) > 0 and done.status != _FAULT
        ):
            return UnsupportedError(f"the kernel could not be run: {done.last_error}")
        return FaultError(_fault(done, self.source))

    def require_guards_intact(self) -> None:
        tensors = self.source.buffers
        starts = [self.offsets[tensor.name] for tensor in tensors]
        ends = [start + tensor.nbytes for start, tensor in zip(starts, tensors, strict=True)]
        for n, (low, high) in enumerate(zip([0, *ends], [*starts, len(self.memory)], strict=True)):
            if (hit := np.flatnonzero(self.memory[low:high] != UNWRITTEN)).size:
                is_before = n < len(tensors) and (not n or hit[0] > (high - low) // 2)
                tensor = tensors[n if is_before else n - 1]
                offset = (low + int(hit[0]) - self.offsets[tensor.name]) // tensor.dtype.size
                raise FaultError(f"overrun: it writes offset {offset} of {tensor}")


@dataclass(frozen=True, slots=True)
class Called:
    """What is known of one call, beside what it left in the buffers."""

    seconds: float | None = None  # on a GPU
    blocks: tuple[int, int] | None = None  # that the emulator ran in time, and all


@dataclass(frozen=True, slots=True)
class Loaded:
    """Code that is ready to be called on its buffers, again and again."""

    buffers: Buffers
    call: Callable[[CallMode], Called]  # it raises a FaultError for a crash or a bad access
    conditions: Sequence[CallMode] = (CallMode.PLAIN,)  # under which it will be used

    def run(self, inputs: Mapping[str, Array], wanted: Iterable[Tensor] = ()) -> Ran:
        self.buffers.put(inputs)
        seconds = self.call(CallMode.PLAIN).seconds
        return Ran(self.buffers.copies(wanted), seconds or 0.0)


def _room_for(tensor: Tensor) -> int:
    return -(-tensor.static_nbytes // _ALIGNMENT) * _ALIGNMENT + _ALIGNMENT


def file_size(buffers: Iterable[Tensor]) -> int:
    """The bytes of the file that `staged` maps."""
    return _ALIGNMENT + sum(map(_room_for, buffers))


@contextmanager
def staged(
    source: Source, inputs: Mapping[str, Array], guard: int = 0, for_cpu: bool = False
) -> Iterator[Buffers]:
    """The bytes between the buffers must stay as they are. `guard` adds as many to each gap."""
    offsets, end = {}, _ALIGNMENT + guard
    for number, tensor in enumerate(source.buffers):
        offsets[tensor.name] = end + (_SKEWS[number % 2] if for_cpu else 0)
        end += _room_for(tensor) + guard
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        if end > (free := shutil.disk_usage(folder).free):
            raise UnsupportedError(f"the buffers need {end >> 20} MB, and {free >> 20} MB are free")
        path = Path(folder, "buffers")
        memory = np.asarray(np.memmap(path, np.uint8, "w+", shape=end))
        buffers = Buffers(source, path, memory, offsets)
        buffers.memory[:] = UNWRITTEN
        buffers.put(inputs)
        yield buffers


@contextmanager
def replayed(slots: Sequence[Tensor], results: Mapping[str, Array]) -> Iterator[Loaded]:
    """In place of code: a call puts these results in their slots. Nothing goes to a file."""
    starts = list(accumulate(map(_room_for, slots), initial=0))
    offsets = {slot.name: start for slot, start in zip(slots, starts, strict=False)}
    memory = np.full(starts[-1], UNWRITTEN, np.uint8)
    buffers = Buffers(Source("", tuple(slots), {}), Path(os.devnull), memory, offsets)

    def call(_condition: CallMode) -> Called:
        buffers.put(results)
        return Called()

    yield Loaded(buffers, call)


def run_on_host(
    source: Source,
    inputs: Mapping[str, Array],
    wanted: Iterable[Tensor],
    checked: bool = True,
    repeats: int = 1,
) -> Ran:
    """`checked` tests every access for bounds, and for the alignment that the target needs.

    The time is the best of the repeats.
    """
    flags = ["-DAKGFIX_CHECK"] if checked else []
    library = toolchain.build(source.text, *flags)
    doing("running the code")
    with staged(source, inputs, for_cpu=True) as buffers:
        done = run_child(_command(library, buffers, repeats), SECONDS)
        if done.status != 0:
            raise buffers.failure(done)
        return Ran(buffers.copies(wanted), float(done.output))


@contextmanager
def loaded_on_host(
    source: Source, library: Path | None = None, guard: int = 0, for_cpu: bool = False
) -> Iterator[Loaded]:
    """Without a `library`, the source is built with a test on every access.

    Code that is not `for_cpu` emulates a GPU, which aligns its buffers well and keeps subnormals.
    """
    library = library or toolchain.build(source.text, "-DAKGFIX_CHECK")
    with (
        staged(source, {}, guard, for_cpu) as buffers,
        serving(_command(library, buffers, 0), SECONDS) as ask,
    ):

        def call(condition: CallMode) -> Called:
            if ended := ask(condition):
                raise buffers.failure(ended)
            return Called()

        flushed = [CallMode.FLUSHED] if for_cpu else []
        yield Loaded(buffers, call, (CallMode.PLAIN, *flushed))


def _command(library: Path, buffers: Buffers, repeats: int) -> list[str]:
    runner = toolchain.build(with_server("runner.c"), library=False)
    arguments = [runner, library, buffers.path, repeats, *buffers.offsets.values()]
    return [*map(str, arguments), *(f"={size}" for size in buffers.source.sizes)]


def _fault(done: Finished, source: Source) -> str:
    match = re.search(r"(fault|race) (\w+) (-?\d+) (\d+)", done.errors)
    tensors = {source.names.get(tensor.name): tensor for tensor in source.buffers}
    if not match or match[2] not in tensors:
        return f"the kernel failed: {done.last_error}"
    tensor, offset, width = tensors[match[2]], int(match[3]), int(match[4])
    if match[1] == "race":
        return f"race: two threads touch offset {offset} of {tensor}, and one writes it"
    what = "misaligned access" if 0 <= offset <= tensor.size - width else "overrun"
    return f"{what}: {width} elements at offset {offset} of {tensor}"
