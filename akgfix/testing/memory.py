"""The most memory that an execution can hold at once, from shapes alone.

An execution draws inputs, evaluates the meaning, runs the code and compares. Each of these frees
its temporaries before the next begins, so the peak is that of the costliest.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS, observable
from akgfix.ops.blocks import BLOCK
from akgfix.ops.elementwise import operand_shapes
from akgfix.ops.meaning import lifetimes, written
from akgfix.poly.resize import tensors_of
from akgfix.runtime.backends import Runner
from akgfix.runtime.emulator import RECORD_BYTES
from akgfix.runtime.host import file_size
from akgfix.testing.spread import MANY_PATHS, paths
from akgfix.testing.tolerance import Rounding, error_bound, is_sampled

_PER_BLOCK_ELEMENT = 160  # bytes of temporaries, in whatever works a block at a time
_FIXED = 256 << 10  # bytes of Python's objects: the headers and the text of the code
_PER_OPERATOR = 8 << 10  # the same, for the plan on a shrunk shape


def footprint(
    kernel: Kernel, runner: Runner | None = None, rounding: Rounding = Rounding.OURS
) -> int:
    """In bytes, even if the run ends in a mismatch. Without `runner`, code needs only arguments."""
    inputs, results = _bytes(kernel.inputs), _bytes(observable(kernel))
    # Floats of 16 bits are drawn as float32.
    drawing = max((4 * t.size for t in kernel.inputs if t.dtype.size == 2), default=0)
    running = results + _running(kernel, runner)
    comparing = 2 * results + _tolerance(kernel, rounding_of(runner) if runner else rounding)
    return (
        inputs + max(drawing, _walk(kernel, {}, rounding), running, comparing) + _overhead(kernel)
    )


def rounding_of(runner: Runner) -> Rounding:
    return Rounding.REORDERED if runner.reorders else Rounding.OURS


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def _enclosure_bytes(tensor: Tensor) -> int:
    return 2 * tensor.nbytes + tensor.size


def _overhead(kernel: Kernel) -> int:
    largest = max((tensor.size for tensor in tensors_of(kernel).values()), default=0)
    objects = _FIXED + _PER_OPERATOR * len(kernel.ops)
    return objects + _PER_BLOCK_ELEMENT * min(largest, BLOCK)


def _running(kernel: Kernel, runner: Runner | None) -> int:
    """The file of buffers, and beside it first the child's tables and then the copied results."""
    results = observable(kernel)
    buffers = runner.source.buffers if runner else (*kernel.inputs, *kernel.outputs)
    tables = 0
    if runner and runner.place and not runner.place.device:
        only_read = {t.name for t in kernel.inputs} - {t.name for t in results}
        tables = RECORD_BYTES * sum(t.size for t in buffers if t.name not in only_read)
    return file_size(buffers) + max(tables, _bytes(results))


def _tolerance(kernel: Kernel, rounding: Rounding) -> int:
    counts, results = paths(kernel, rounding), observable(kernel)
    most = max((counts.get(tensor.name, 0) for tensor in results), default=0)
    if not most:
        return 0
    enclosing = _walk(kernel, counts, rounding)
    if most < MANY_PATHS:
        return enclosing
    disturbing = max(_bytes(written(op)) for op in kernel.ops)
    return enclosing + disturbing + sum(map(_enclosure_bytes, results))


def _walk(kernel: Kernel, counts: Mapping[str, int], rounding: Rounding) -> int:
    """The peak of the values that live at once, where those with paths of error are enclosures."""
    sizes: dict[str, int] = {}
    inexact: set[str] = set()
    live = peak = 0
    for op, dead in lifetimes(kernel):
        operands = [not t.is_constant and t.name in inexact for t in op.inputs]
        encloses = bool(counts) and (any(operands) or bool(error_bound(op, rounding)))
        new = {t.name: _enclosure_bytes(t) if encloses else t.nbytes for t in written(op)}
        peak = max(peak, live + sum(new.values()) + _temporaries(op, operands))
        live += sum(new.values()) - sum(sizes.get(name, 0) for name in new)
        sizes.update(new)
        live -= sum(sizes.pop(name, 0) for name in dead)
        inexact.difference_update(new)
        inexact.update(new if encloses else ())
    return peak


def _temporaries(op: Op, inexact: list[bool]) -> int:
    entry = OPERATORS[op.name]
    ranges = [tensor for tensor, is_inexact in zip(op.inputs, inexact, strict=True) if is_inexact]
    if entry.family == "elementwise":
        # It works in blocks. Only an operand that is viewed in another shape may be copied whole.
        viewed = zip(op.inputs, operand_shapes(op), strict=True)
        in_blocks = min(op.output.size, BLOCK) * sum(tensor.dtype.size for tensor in ranges)
        return in_blocks + sum(_enclosure_bytes(t) for t, shape in viewed if shape != t.shape)
    corners = _bytes(ranges)
    if ranges and entry.family == "contraction":  # middles, radii, magnitudes and three products
        wide = sum(3 * max(tensor.nbytes, 4 * tensor.size) for tensor in ranges)
        corners = wide + 2 * _bytes(op.inputs) + 32 * op.output.size
    elif is_sampled(op, inexact):
        corners += sum(9 * tensor.size for tensor in ranges)
    elif ranges and entry.extremes:
        corners += 3 * _bytes(ranges) + 32 * op.output.size
    return entry.temporaries(op) + corners
