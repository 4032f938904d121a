"""The most memory that a check can hold at once, from shapes alone.

It holds the inputs and the code's buffers throughout. Beside them it evaluates the reference, works
out the tolerance, or follows a wrong element back. Each of these frees its temporaries before the
next begins, so the peak is that of the costliest.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ir.sizes import may_differ
from akgfix.ops import OPERATORS, observable
from akgfix.ops.blocks import BLOCK
from akgfix.ops.meaning import lifetimes, written
from akgfix.ops.pointwise import operand_shapes
from akgfix.poly.resize import tensors_of
from akgfix.runtime.backends import Runner
from akgfix.runtime.emulator import RECORD_BYTES
from akgfix.runtime.host import file_size
from akgfix.testing.marks import can_flush, is_pinned, only_moves
from akgfix.testing.slabs import Component
from akgfix.testing.spread import MANY_PATHS, paths
from akgfix.testing.tolerance import Rounding, is_sampled

_PER_BLOCK_ELEMENT = 160  # bytes of temporaries, in whatever works a block at a time
_FIXED = 256 << 10  # bytes of Python's objects: the headers and the text of the code
_PER_OPERATOR = 8 << 10  # the same, for the plan on a shrunk shape


def footprint(
    kernel: Kernel, runner: Runner | None = None, rounding: Rounding = Rounding.OURS
) -> int:
    """In bytes, even if the run ends in a mismatch. Without `runner`, code needs only arguments.

    It holds for any way to cut the kernel into slabs.
    """
    rounding = rounding_of(runner) if runner else rounding
    return _bytes(kernel.inputs) + _running(kernel, runner) + _comparing(kernel, rounding)


def footprint_in_slabs(parts: Sequence[Component], buffers: int, rounding: Rounding) -> int:
    """`buffers` are the bytes that the code is given."""
    slabs = {id(cut.slab): cut.slab for part in parts for cut in (part.cover, part.sample)}
    comparing = max(_comparing(slab, rounding) for slab in slabs.values())
    return sum(_bytes(part.kernel.inputs) for part in parts) + buffers + comparing


def _comparing(kernel: Kernel, rounding: Rounding) -> int:
    """The expected results stay, and the ranges of the results do once they are known."""
    results = observable(kernel)
    counts, ranges = paths(kernel, rounding), sum(map(_enclosure_bytes, results))
    marked = _walk(kernel, is_ranged=False)
    enclosing = _walk(kernel, is_ranged=True) + (marked if any(map(is_pinned, kernel.ops)) else 0)
    if any(counts.get(tensor.name, 0) >= MANY_PATHS for tensor in results):
        enclosing += max(_bytes(written(op)) for op in kernel.ops) + ranges
    # To follow an element back through a move, each element of the operands gets a number.
    moves = (op for op in kernel.ops if only_moves(op))
    numbers = max(
        (9 * sum(t.static_size for t in (*op.inputs, *op.outputs)) for op in moves), default=0
    )
    flags = sum(tensor.static_size for tensor in kernel.inputs)
    following = ranges + flags + max(marked + _bytes(results), numbers + marked // 2)
    return _bytes(results) + max(enclosing, following) + _overhead(kernel)


def rounding_of(runner: Runner) -> Rounding:
    return Rounding.REORDERED if runner.reorders else Rounding.OURS


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.static_nbytes for tensor in tensors)


def _enclosure_bytes(tensor: Tensor) -> int:
    return 2 * tensor.static_nbytes + tensor.static_size


def _overhead(kernel: Kernel) -> int:
    largest = max((tensor.static_size for tensor in tensors_of(kernel).values()), default=0)
    objects = _FIXED + _PER_OPERATOR * len(kernel.ops)
    return objects + _PER_BLOCK_ELEMENT * min(largest, BLOCK)


def _running(kernel: Kernel, runner: Runner | None) -> int:
    """The file of buffers, and the emulator's tables."""
    buffers = runner.source.buffers if runner else (*kernel.inputs, *kernel.outputs)
    tables = 0
    if runner and runner.place and not runner.place.device:
        only_read = {t.name for t in kernel.inputs} - {t.name for t in observable(kernel)}
        tables = RECORD_BYTES * sum(t.static_size for t in buffers if t.name not in only_read)
    return file_size(buffers) + tables


def _walk(kernel: Kernel, is_ranged: bool) -> int:
    """The peak of the values that live at once: as ranges, or each with a flag on its elements.

    Even exact arithmetic gives ranges, where a subnormal occurs or a case is open.
    """
    sizes = {
        t.name: _enclosure_bytes(t) if is_ranged and can_flush(t.dtype) else t.static_size
        for t in kernel.inputs
    }
    inexact = {t.name for t in kernel.inputs if is_ranged and can_flush(t.dtype)}
    live = peak = sum(sizes.values())
    for op, dead in lifetimes(kernel):
        operands = [not t.is_constant and t.name in inexact for t in op.inputs]
        encloses = is_ranged and (any(operands) or not only_moves(op))
        new = {
            t.name: _enclosure_bytes(t) if encloses else t.static_nbytes + t.static_size
            for t in written(op)
        }
        # A mark crosses other operators than elementwise ones as a NaN among float16 values.
        marks = 0 if is_ranged or OPERATORS[op.name].family == "elementwise" else 2
        marks *= sum(tensor.static_size for tensor in (*op.inputs, *op.outputs))
        peak = max(peak, live + sum(new.values()) + marks + _temporaries(op, operands))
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
        in_blocks = min(op.output.static_size, BLOCK) * sum(tensor.dtype.size for tensor in ranges)
        return in_blocks + sum(
            _enclosure_bytes(t) for t, shape in viewed if may_differ(shape, t.static_shape)
        )
    corners = _bytes(ranges)
    if ranges and entry.family == "contraction":  # middles, radii, magnitudes and three products
        wide = sum(3 * max(tensor.static_nbytes, 4 * tensor.static_size) for tensor in ranges)
        corners = wide + 2 * _bytes(op.inputs) + 32 * op.output.static_size
    elif is_sampled(op, inexact):
        corners += sum(9 * tensor.static_size for tensor in ranges)
    elif ranges and entry.extremes:
        corners += 3 * _bytes(ranges) + 32 * op.output.static_size
    return entry.temporaries(op) + corners
