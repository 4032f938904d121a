"""Carry the operators' error bounds through a kernel, to the values that its results may take.

Arithmetic is reproducible bit for bit. Math functions and sums are not, and each such operator
states its error bound. From there on a value is a range. Rounding is monotone, so an operator that
is evaluated at the corners of its operands' ranges, in its dtype, gives the range of its result.

What unfused MindSpore leaves open is a range too: a subnormal may be zero, an open case anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS, observable
from akgfix.ops.base import EPSILON
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import (
    apply,
    as_tuple,
    computed_dtypes,
    constant_array,
    converted,
    lifetimes,
    spread_out,
    written,
)
from akgfix.testing import foreign
from akgfix.testing.corners import aligned_corners, all_corners, mixed_corners
from akgfix.testing.enclosure import Enclosure
from akgfix.testing.foreign import Bound
from akgfix.testing.marks import Pin, can_flush, holds_at, is_subnormal, pinned

# An operator's unrounded results, and the operands from which their error bound follows.
Outcome = tuple[tuple[Array, ...], Sequence[Array]]
# Sees an operator and the enclosure of one of its results, and gives the enclosure to go on with.
Narrow = Callable[[Op, Enclosure], Enclosure]

_MOST_CORNERED = 4  # operands; the one elementwise operator with more, AddN, is monotone
_SUBNORMAL = {"float32": 2.0**-149, "float64": 2.0**-1074}
_SUBNORMAL_ULPS = 4


class Rounding(Enum):
    """What is known of how the code under test rounds."""

    OURS = auto()  # as NumPy does, but for the operators' own error bounds
    REORDERED = auto()  # and atomics add scattered terms in any order
    FOREIGN = auto()  # another compiler made it
    FOREIGN_CPU = auto()  # AKG did, with its own exp

    @property
    def is_foreign(self) -> bool:
        return self in (Rounding.FOREIGN, Rounding.FOREIGN_CPU)


def error_bound(op: Op, rounding: Rounding) -> Bound | None:
    """None for an operator that gives the same bits everywhere."""
    entry = OPERATORS[op.name]
    if not any(tensor.dtype.is_float for tensor in (*op.inputs, *op.outputs)):
        return None
    own = (rounding != Rounding.OURS and entry.order_error) or entry.error
    if rounding == Rounding.FOREIGN_CPU:
        return foreign.error_bound_on_cpu(op, own)
    return foreign.error_bound(op, own) if rounding == Rounding.FOREIGN else own


def _error_bounds(kernel: Kernel, rounding: Rounding, is_random: bool) -> Iterator[Bound | None]:
    strict = foreign.cancelling(kernel) if rounding.is_foreign else set()
    for op in kernel.ops:
        bound = None if op.output.name in strict else error_bound(op, rounding)
        yield foreign.in_any_order(op, bound) if rounding.is_foreign and not is_random else bound


def is_sampled(op: Op, inexact: Sequence[bool]) -> bool:
    """No rule bounds it, given which operands are inexact: NMS, or a Gather at uncertain places."""
    entry = OPERATORS[op.name]
    if entry.family == "elementwise" or not any(inexact):
        return False
    pairs = zip(op.inputs, inexact, strict=True)
    discrete = any(is_inexact and not t.dtype.real.is_float for t, is_inexact in pairs)
    return discrete or entry.erratic(op)


def enclose(
    kernel: Kernel,
    inputs: Mapping[str, Array],
    rounding: Rounding,
    narrow: Narrow | None = None,
    is_random: bool = True,
) -> dict[str, Enclosure]:
    """What a correct run may leave in the real outputs and the assigned inputs.

    `is_random` tells that the inputs are independent draws, whose roundings in a sum mostly cancel.
    """
    bounds, pins = _error_bounds(kernel, rounding, is_random), pinned(kernel, inputs)
    with np.errstate(all="ignore"):
        given = ((t, Enclosure.exactly(inputs[t.name].reshape(t.shape))) for t in kernel.inputs)
        values = {tensor.name: _or_flushed(value, tensor) for tensor, value in given}
        for (op, dead), error in zip(lifetimes(kernel), bounds, strict=True):
            values.update(_step(op, values, error, next(pins), narrow))
            for name in dead:
                del values[name]
    return {tensor.name: values[tensor.name] for tensor in observable(kernel)}


def _step(
    op: Op,
    values: Mapping[str, Enclosure],
    error: Bound | None,
    pin: Pin | None,
    narrow: Narrow | None,
) -> dict[str, Enclosure]:
    operands = [_constant(t) if t.is_constant else values[t.name] for t in op.inputs]
    if not error and all(operand.is_exact for operand in operands):
        results = [Enclosure.exactly(x) for x in apply(op, [operand.low for operand in operands])]
        results[0] = _or_anything(results[0], op, [operand.low for operand in operands])
    else:
        results = [Enclosure.empty(tensor) for tensor in written(op)]
        is_elementwise = OPERATORS[op.name].family == "elementwise"
        (_fill_by_blocks if is_elementwise else _fill)(results, op, operands, error)
        if pin:
            results[0].narrow(pin.value, pin.where)
    results = [_or_flushed(*pair) for pair in zip(results, written(op), strict=True)]
    if narrow:
        results = [narrow(op, result) for result in results]
    return {tensor.name: result for tensor, result in zip(written(op), results, strict=True)}


def _constant(tensor: Tensor) -> Enclosure:
    return _or_flushed(Enclosure.exactly(constant_array(tensor)), tensor)


def _or_flushed(value: Enclosure, tensor: Tensor) -> Enclosure:
    """Some of MindSpore's threads take a subnormal for zero, and others do not."""
    if not can_flush(tensor.dtype):
        return value
    for block in blocks(tensor.static_shape):
        for side in ("low",) if value.is_exact else ("low", "high"):
            end = getattr(value, side)[block]
            if (is_tiny := is_subnormal(end, tensor.dtype)).any():
                value = value.as_ranges()
                value[block].include(np.where(is_tiny, end * 0, end))
    return value


def _or_anything(result: Enclosure, op: Op, operands: Sequence[Array]) -> Enclosure:
    """Where these operands are an open case."""
    is_open = OPERATORS[op.name].is_open
    if is_open and (where := holds_at(op, is_open, operands)) is not None:
        result = result.as_ranges()
        result.open(where, op.output.dtype)
    return result


def _fill_by_blocks(
    results: list[Enclosure],
    op: Op,
    operands: Sequence[Enclosure],
    error: Bound | None,
) -> None:
    dtypes, is_open = computed_dtypes(op), OPERATORS[op.name].is_open
    lows, highs, nans = (
        spread_out(op, [getattr(x, field) for x in operands]) for field in ("low", "high", "nan")
    )
    views = {
        operand: Enclosure(low, low if operand.is_exact else high, nan)
        for operand, low, high, nan in zip(operands, lows, highs, nans, strict=True)
    }
    for block in blocks(op.output.static_shape):
        pieces = {operand: view[block] for operand, view in views.items()}
        for outcome in _outcomes(op, [pieces[operand] for operand in operands]):
            _include([results[0][block]], op, dtypes, outcome, error)
            if is_open and (where := is_open(op, *outcome[1])).any():
                results[0][block].open(where, op.output.dtype)
    _allow_nan_where_unbounded(results[0], op.output)


def _fill(
    results: list[Enclosure],
    op: Op,
    operands: Sequence[Enclosure],
    error: Bound | None,
) -> None:
    dtypes = computed_dtypes(op)
    for outcome in _outcomes(op, operands):
        _include(results, op, dtypes, outcome, error)
        _or_anything(results[0], op, outcome[1])
        del outcome  # or it would still be in memory while the next is computed
    for result, tensor in zip(results, written(op), strict=True):
        _allow_nan_where_unbounded(result, tensor)


def _outcomes(op: Op, operands: Sequence[Enclosure]) -> Iterator[Outcome]:
    """Results whose least and greatest, each widened by its error, enclose all others."""
    entry, inexact = OPERATORS[op.name], [not operand.is_exact for operand in operands]
    meaning = partial(entry.evaluate, op)

    def outcome(corner: list[Array]) -> Outcome:
        return as_tuple(meaning(*corner)), corner

    if entry.family == "contraction" and any(inexact[:2]) and op.inputs[0].dtype.is_float:
        yield from _bilinear_outcomes(meaning, operands)
        return
    every_corner = entry.family == "elementwise" and len(operands) <= _MOST_CORNERED
    yield from map(outcome, (all_corners if every_corner else aligned_corners)(operands))
    if is_sampled(op, inexact):
        yield from map(outcome, mixed_corners(operands))
    if entry.extremes and any(inexact):
        lows, highs = [x.low for x in operands], [x.high for x in operands]
        for result in entry.extremes(op, meaning, lows, highs):
            yield (result,), highs


def _bilinear_outcomes(
    meaning: Callable[..., Array], operands: Sequence[Enclosure]
) -> Iterator[Outcome]:
    """With a = a0 + da and b = b0 + db, |ab - a0 b0| is at most |da| |b| + |a0| |db|."""
    a, b, *bias = operands
    (a_middle, a_radius), (b_middle, b_radius) = _middle_and_radius(a), _middle_and_radius(b)
    sizes = [_greatest_magnitude(operand) for operand in operands]
    radius: Array = 0.0
    if not a.is_exact:
        radius += meaning(a_radius, sizes[1])
    if not b.is_exact:
        radius += meaning(np.abs(a_middle), b_radius)
    radius[np.isnan(radius)] = np.inf
    for corner in aligned_corners(bias):
        middle = meaning(a_middle, b_middle, *corner)
        yield (middle - radius,), sizes
        yield (middle + radius,), sizes


def _middle_and_radius(operand: Enclosure) -> tuple[Array, Array]:
    if operand.is_exact:
        return operand.low, None
    # A contraction multiplies in float32 at least, where the middle of two halves is exact.
    wide = np.float64 if operand.low.itemsize == 8 else np.float32
    middle, radius = np.empty(operand.low.shape, wide), np.empty(operand.low.shape, wide)
    for block in blocks(middle.shape):
        piece = operand[block]
        low, high = piece.low.astype(wide), piece.high.astype(wide)
        is_fixed = np.isnan(low) | ((low == high) & ~piece.nan)
        is_finite = np.isfinite(low) & np.isfinite(high) & ~piece.nan
        centre = np.where(is_fixed, low, np.where(is_finite, low / 2 + high / 2, 0))
        reach = np.where(is_finite, np.maximum(high - centre, centre - low), np.inf)
        middle[block], radius[block] = centre, np.where(is_fixed, 0, reach)
    return middle, radius


def _greatest_magnitude(operand: Enclosure) -> Array:
    size = np.abs(operand.low)
    return size if operand.is_exact else np.maximum(size, operand.high, out=size)


def _include(
    results: Sequence[Enclosure],
    op: Op,
    dtypes: Sequence[DType],
    outcome: Outcome,
    error: Bound | None,
) -> None:
    """Add an outcome to the results: moved both ways by its error bound, and then rounded."""
    values, operands = outcome
    bounds = as_tuple(error(op, values[0], *operands)) if error else ()
    precision = "float64" if op.inputs[0].dtype.size == 8 else "float32"
    for n, (result, tensor) in enumerate(zip(results, written(op), strict=True)):
        value, shape = np.asarray(values[n]), result.low.shape
        is_moved = n < len(bounds) and value.dtype.kind not in "biu"
        bound = np.broadcast_to(bounds[n], value.shape).reshape(shape) if is_moved else None
        value = value.reshape(shape)
        for block in blocks(shape):
            piece = value[block]
            for end in [piece] if bound is None else _moved(piece, bound[block], precision):
                result[block].include(converted(converted(end, dtypes[n]), tensor.dtype))


def _moved(value: Array, bound: Array, precision: str) -> list[Array]:
    value, reach = value.astype(np.float64), EPSILON[precision] * bound.astype(np.float64)
    # Near underflow a unit in the last place no longer shrinks with the value.
    least = np.fmin(np.abs(value), _SUBNORMAL_ULPS * _SUBNORMAL[precision])
    reach = np.where(np.isfinite(reach) & (reach > 0), np.maximum(reach, least), 0)
    # Subtracting zero keeps the sign of a zero, and adding it would not.
    return [value - reach, -(-value - reach)] if reach.any() else [value]


def _allow_nan_where_unbounded(result: Enclosure, tensor: Tensor) -> None:
    """Infinities of both signs may have met in a sum, although no corner shows it."""
    for block in blocks(tensor.static_shape) if tensor.dtype.is_float else ():
        piece = result[block]
        piece.nan[(piece.low == -np.inf) & (piece.high == np.inf)] = True
