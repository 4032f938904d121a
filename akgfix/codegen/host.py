"""Run compiled source on this machine, in a child process."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from akgfix.codegen import toolchain
from akgfix.codegen.source import Source, runtime_file
from akgfix.ir.arrays import Array, np
from akgfix.ir.errors import UnsupportedError
from akgfix.ir.graph import Tensor
from akgfix.ir.processes import run_child

_ALIGNMENT = 256
_SECONDS = 600


class FaultError(Exception):
    """The kernel made a bad access, or crashed."""


@dataclass(frozen=True, slots=True)
class Ran:
    results: dict[str, Array]
    seconds: float  # the best of the repeats


def run_on_host(
    source: Source,
    inputs: Mapping[str, Array],
    wanted: Iterable[Tensor],
    checked: bool = True,
    repeats: int = 1,
) -> Ran:
    """`checked` tests every access for bounds, and for the alignment that the target needs."""
    library = toolchain.build(source.text, *["-DAKGFIX_CHECK"] * checked)
    runner = toolchain.build(runtime_file("runner.c"), library=False)
    offsets, end = {}, _ALIGNMENT
    for tensor in source.buffers:
        offsets[tensor.name] = end
        end += -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT + _ALIGNMENT
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        if end > (free := shutil.disk_usage(folder).free):
            raise UnsupportedError(f"the buffers need {end >> 20} MB, and {free >> 20} MB are free")
        path = Path(folder, "buffers")
        memory = np.memmap(path, np.uint8, "w+", shape=end)
        for tensor in source.buffers:
            own = memory[offsets[tensor.name] :][: tensor.nbytes]
            if tensor.name in inputs:
                own[:] = np.ascontiguousarray(inputs[tensor.name]).reshape(-1).view(np.uint8)
            else:
                own[:] = 0xFF  # NaN as a float, so that an element which is never written shows
        arguments = [runner, library, path, repeats, *offsets.values()]
        done = run_child([str(argument) for argument in arguments], _SECONDS)
        if done.status is None or done.status in (71, 127):
            raise UnsupportedError(
                f"the kernel could not be run: {done.errors.strip() or done.ending}"
            )
        if done.status:
            raise FaultError(_fault(done.errors, source) or f"the kernel {done.ending}")
        results = {
            t.name: np.array(memory[offsets[t.name] :][: t.nbytes])
            .view(t.dtype.numpy)
            .reshape(t.shape)
            for t in wanted
        }
    return Ran(results, float(done.output))


def _fault(errors: str, source: Source) -> str | None:
    match = re.search(r"fault (\w+) (-?\d+) (\d+)", errors)
    tensors = {source.names[tensor.name]: tensor for tensor in source.buffers}
    if not match or match[1] not in tensors:
        return None
    tensor, offset, width = tensors[match[1]], int(match[2]), int(match[3])
    what = "misaligned access" if 0 <= offset <= tensor.size - width else "overrun"
    return f"{what}: {width} elements at offset {offset} of {tensor}"
