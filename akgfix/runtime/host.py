"""Run compiled source in a child process, on buffers that lie in a file."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from akgfix.codegen.source import Source
from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Tensor
from akgfix.runtime import toolchain
from akgfix.support.activity import doing
from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import Finished, run_child

SECONDS = 600
UNWRITTEN = 0xFF  # fills new buffers: NaN as a float, so that an element never written shows
GUARD_BYTES = 1 << 16  # around each buffer of code that is not ours
_ALIGNMENT = 256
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

    def results(self, done: Finished, wanted: Iterable[Tensor]) -> Ran:
        """What a child left here. It prints the time of one run."""
        if done.status is None or (done.status > 0 and done.status != _FAULT):
            raise UnsupportedError(f"the kernel could not be run: {done.last_error}")
        if done.status:
            raise FaultError(_fault(done, self.source))
        return Ran(self.arrays(wanted), float(done.output))

    def arrays(self, wanted: Iterable[Tensor]) -> dict[str, Array]:
        self._require_guards_intact()
        return {t.name: np.array(self.of(t)).view(t.dtype.numpy).reshape(t.shape) for t in wanted}

    def _require_guards_intact(self) -> None:
        tensors = self.source.buffers
        starts = [self.offsets[tensor.name] for tensor in tensors]
        ends = [start + tensor.nbytes for start, tensor in zip(starts, tensors, strict=True)]
        for n, (low, high) in enumerate(zip([0, *ends], [*starts, len(self.memory)], strict=True)):
            if (hit := np.flatnonzero(self.memory[low:high] != UNWRITTEN)).size:
                is_before = n < len(tensors) and (not n or hit[0] > (high - low) // 2)
                tensor = tensors[n - (not is_before)]
                offset = (low + int(hit[0]) - self.offsets[tensor.name]) // tensor.dtype.size
                raise FaultError(f"overrun: it writes offset {offset} of {tensor}")


def _room_for(tensor: Tensor) -> int:
    return -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT + _ALIGNMENT


def file_size(buffers: Iterable[Tensor]) -> int:
    """The bytes of the file that `staged` maps."""
    return _ALIGNMENT + sum(map(_room_for, buffers))


@contextmanager
def staged(source: Source, inputs: Mapping[str, Array], guard: int = 0) -> Iterator[Buffers]:
    """The bytes between the buffers must stay as they are. `guard` adds as many to each gap."""
    offsets, end = {}, _ALIGNMENT + guard
    for tensor in source.buffers:
        offsets[tensor.name] = end
        end += _room_for(tensor) + guard
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        if end > (free := shutil.disk_usage(folder).free):
            raise UnsupportedError(f"the buffers need {end >> 20} MB, and {free >> 20} MB are free")
        path = Path(folder, "buffers")
        buffers = Buffers(source, path, np.memmap(path, np.uint8, "w+", shape=end), offsets)
        buffers.memory[:] = UNWRITTEN
        for tensor in source.buffers:
            if tensor.name in inputs:
                array = np.ascontiguousarray(inputs[tensor.name])
                buffers.of(tensor)[:] = array.reshape(-1).view(np.uint8)
        yield buffers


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
    library = toolchain.build(source.text, *["-DAKGFIX_CHECK"] * checked)
    return run_library(library, source, inputs, wanted, repeats)


def run_library(
    library: Path,
    source: Source,
    inputs: Mapping[str, Array],
    wanted: Iterable[Tensor],
    repeats: int = 1,
    guard: int = 0,
) -> Ran:
    runner = toolchain.build(Path(__file__).with_name("runner.c").read_text(), library=False)
    doing("running the code")
    with staged(source, inputs, guard) as buffers:
        arguments = [runner, library, buffers.path, repeats, *buffers.offsets.values()]
        arguments += (f"={size}" for size in source.sizes)
        return buffers.results(run_child(list(map(str, arguments)), SECONDS), wanted)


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
