"""Reductions and scans."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import BOOL, INT32
from akgfix.ir.expr import Const, Coordinate, Expr, Load, call, cast, select
from akgfix.ir.graph import Op, Shape, Tensor
from akgfix.ir.index import ZERO, Index, Point, loops_over, point_of
from akgfix.ir.sizes import always_equal, may_differ, require_not_empty
from akgfix.ir.store import Store
from akgfix.ops import extremes
from akgfix.ops.base import (
    Operator,
    Reader,
    Result,
    axis_attr,
    common_dtype,
    copies,
    dtype_attr,
    fill,
    flag,
    identity,
    ints,
    magnitudes,
    normal_axis,
    normal_range,
    per_element,
    widened,
)
from akgfix.support.errors import require

_NUMBER = "float int uint"
Axes = tuple[int, ...]


def reduced_axes(op: Op) -> Axes:
    shape = op.inputs[0].shape
    axes = tuple(sorted(normal_axis(axis, len(shape)) for axis in ints(op, "axis", ())))
    require(len(set(axes)) == len(axes), f"axis {list(ints(op, 'axis', ()))} repeats an axis")
    if not axes and flag(op, "skip_mode") and always_equal(op.output.shape, shape):
        return ()
    if always_equal(op.output.shape, (1,)):  # AKG then reduces every axis, whatever `axis` says
        axes = ()
    return axes or tuple(range(len(shape)))


def _kept(op: Op, axes: Axes) -> Shape:
    shape = op.inputs[0].shape
    if flag(op, "keep_dims"):
        kept = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
    else:
        kept = tuple(n for axis, n in enumerate(shape) if axis not in axes)
    # A single result is declared [1] with or without keep_dims.
    return (
        (1,)
        if all(always_equal(n, 1) for n in kept) and always_equal(op.output.shape, (1,))
        else kept
    )


def _kept_point(point: Point, axes: Axes, result: Tensor) -> Point:
    if always_equal(result.size, 1):
        return (ZERO,) * len(result.shape)
    if len(result.shape) == len(point):
        return tuple(ZERO if axis in axes else index for axis, index in enumerate(point))
    return tuple(index for axis, index in enumerate(point) if axis not in axes)


def _accumulate(
    result: Tensor, shape: Shape, axes: Axes, combine: str, value: Callable[[Point], Expr],
    start: float | None = None,
) -> list[Store]:  # fmt: skip
    """An init and an update. Both name their loops after the operand's axes."""
    loops = loops_over(shape)
    point = point_of(loops)
    update = Store(result, _kept_point(point, axes, result), value(point), loops, combine)
    if combine in ("max", "min") and result.dtype.is_float:
        update = replace(update, drops_nan=True)
    init = fill(result, identity(combine, result.dtype) if start is None else start)
    kept = tuple(loop for axis, loop in enumerate(loops) if axis not in axes)
    return [replace(init, loops=kept, point=update.point), update]


def _extreme(combine: str, x: Array, axes: Axes, start: float) -> Array:
    """MindSpore starts with the first term, and takes each that beats it. No NaN does, or loses."""
    extreme = getattr(np, f"f{combine}").reduce(x, axes, initial=start)
    if not x.size:
        return extreme
    first = x[tuple(0 if axis in axes else slice(None) for axis in range(x.ndim))]
    return np.where(first != first, first, extreme)


def _depends_on_order(op: Op, x: Array) -> Array:
    """A sum or a product may leave its type on the way, in one order and not in another."""
    axes, dtype = reduced_axes(op), op.inputs[0].dtype
    is_sum, sizes = op.name == "ReduceSum", magnitudes(x)
    if dtype.is_integer:
        total = (np.add if is_sum else np.multiply).reduce(sizes, axes, np.float64)
        return total > min(dtype.highest, 2**53) if is_sum and dtype.size >= 4 else np.False_
    least, greatest = normal_range(dtype)
    if is_sum:  # of float16 it is taken in float32
        return np.add.reduce(sizes, axes, np.float64) > max(greatest, 3.4e38)
    grown = np.multiply.reduce(sizes, axes, np.float64, where=sizes > 1)
    shrunk = np.multiply.reduce(sizes, axes, np.float64, where=(sizes < 1) & (sizes > 0))
    return (grown > greatest) | (shrunk < least)


def _reduce(name: str, combine: str, ufunc: str, kinds: str) -> Operator:
    def evaluate(op: Op, x: Array) -> Array:
        start = identity(combine, op.inputs[0].dtype)
        if combine in ("max", "min") and op.inputs[0].dtype.is_float:
            return _extreme(combine, x, reduced_axes(op), start)
        rounds = combine in ("add", "mul") and op.inputs[0].dtype.is_float
        dtype = np.float64 if rounds else x.dtype
        return getattr(np, ufunc).reduce(x, reduced_axes(op), dtype=dtype, initial=start)

    def error(op: Op, result: Array, x: Array) -> Array:
        return sum_error(terms_per_result(op)) * evaluate(op, np.abs(x))

    return Operator(
        name,
        "reduction",
        (1, 1),
        lambda op: (_kept(op, reduced_axes(op)), common_dtype(op.inputs, kinds)),
        evaluate,
        stores=lambda op, read: _accumulate(
            read.result(),
            op.inputs[0].shape,
            reduced_axes(op),
            combine,
            lambda point: read(0, point),
        ),
        reduces=reduced_axes,
        attr_operands=(None, "axis"),
        domains=lambda op: {0: (0.9, 1.1)} if combine == "mul" else {},
        error=error if combine in ("add", "mul") else None,
        extremes=extremes.by_magnitude if combine == "mul" else None,
        is_open=_depends_on_order if combine in ("add", "mul") else None,
        temporaries=lambda op: (
            op.inputs[0].static_nbytes + 3 * op.inputs[0].static_size + 32 * op.output.static_size
        ),
    )


def _truth_reduction(name: str, combine: str, function: str) -> Operator:
    def stores(op: Op, read: Reader) -> list[Store]:
        shape, axes = op.inputs[0].shape, reduced_axes(op)
        return _accumulate(read.result(), shape, axes, combine, lambda at: cast(read(0, at), BOOL))

    return Operator(
        name,
        "reduction",
        (1, 1),
        lambda op: (_kept(op, reduced_axes(op)), BOOL),
        lambda op, x: getattr(np, function)(x != 0, reduced_axes(op)),
        stores=stores,
        attr_operands=(None, "axis"),
        reduces=reduced_axes,
        extremes=extremes.nearest_zero,
        temporaries=per_element(5, 8),
    )


def terms_per_result(op: Op) -> int:
    """How many elements of a reduction's operand there are for each of its result."""
    return op.inputs[0].static_size // max(op.output.static_size, 1)


def sum_error(terms: int) -> float:
    """The error allowed to a sum in any order, per unit of the sum of its terms' magnitudes.

    This is the bound of pairwise summation. The back ends meet it by keeping chains of float32
    additions short, or by accumulating in float64.
    """
    return 1.0 + max(terms, 1).bit_length()


def _arg_extreme(name: str, combine: str) -> Operator:
    def axis_of(op: Op) -> int:
        source = op.inputs[0]
        axis = axis_attr(op, len(source.shape), -1)
        require(source.shape[axis], f"axis {axis} of {source} is empty")
        return axis

    def infer(op: Op) -> Result:
        common_dtype(op.inputs, _NUMBER)
        return _kept(op, (axis_of(op),)), INT32

    def stores(op: Op, read: Reader) -> list[Store]:
        # Two plain reductions: the extreme value, then the least position that holds it.
        source, axis, result = op.inputs[0], axis_of(op), read.result()
        best = read.scratch(combine, result.shape, source.dtype)

        def position(point: Point) -> Expr:
            x, extreme = read(0, point), Load(best, _kept_point(point, (axis,), best))
            found = call("or", call("eq", x, extreme), call("ne", extreme, extreme))
            return select(found, Coordinate(point[axis], INT32), Const(INT32.highest, INT32))

        return [
            *_accumulate(best, source.shape, (axis,), combine, lambda point: read(0, point)),
            *_accumulate(result, source.shape, (axis,), "min", position),
        ]

    def evaluate(op: Op, x: Array) -> Array:
        x, axis = widened(x), axis_of(op)
        if not op.inputs[0].dtype.is_float:
            return getattr(np, f"arg{combine}")(x, axis=axis)
        best = _extreme(combine, x, (axis,), identity(combine, op.inputs[0].dtype))
        return np.argmax(x == np.expand_dims(best, axis), axis)

    return Operator(
        name,
        "reduction",
        (1, 1),
        infer,
        evaluate,
        stores=stores,
        reduces=lambda op: (axis_of(op),),
        extremes=extremes.first_and_last_contender,
        temporaries=per_element(16, 24),
    )


def _flag_reduction(name: str, is_any: bool) -> Operator:
    """AKG only ever sets (or clears) the flag. The caller's preset is the init here."""

    def stores(op: Op, read: Reader) -> list[Store]:
        result, shape = read.result(), op.inputs[0].shape

        def value(point: Point) -> Expr:
            return cast(call("gt" if is_any else "ne", read(0, point), 0), result.dtype)

        axes, combine = tuple(range(len(shape))), "max" if is_any else "min"
        return _accumulate(result, shape, axes, combine, value, start=0 if is_any else 1)

    return Operator(
        name,
        "reduction",
        (1, 1),
        lambda op: ((1,), dtype_attr(op) if is_any else op.inputs[0].dtype),
        lambda op, x: np.any(x > 0) if is_any else np.all(x != 0),
        stores=stores,
        reduces=lambda op: tuple(range(len(op.inputs[0].shape))),
        extremes=None if is_any else extremes.nearest_zero,
        temporaries=per_element(5, 0),
    )


def _scan(name: str, combine: str, ufunc: str) -> Operator:
    def settings(op: Op) -> tuple[int, bool, bool]:
        return axis_attr(op, len(op.inputs[0].shape), 0), flag(op, "exclusive"), flag(op, "reverse")

    def infer(op: Op) -> Result:
        require_not_empty([op.inputs[0].shape[settings(op)[0]]], "its axis")
        return op.inputs[0].shape, common_dtype(op.inputs, _NUMBER)

    def evaluate(op: Op, x: Array) -> Array:
        axis, exclusive, reverse = settings(op)
        x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            x = np.concatenate([np.full_like(x[:1], identity(combine, op.output.dtype)), x[:-1]])
        running = getattr(np, ufunc).accumulate(x, axis=0, dtype=x.dtype)
        return np.moveaxis(running[:: -1 if reverse else 1], 0, axis)

    def stores(op: Op, read: Reader) -> list[Store]:
        axis, exclusive, reverse = settings(op)
        result = read.result()
        loops = loops_over(result.shape)
        point, step = point_of(loops), loops[axis].index
        if not result.size:
            return [fill(result, 0)]

        def at(position: Index) -> Point:
            index = loops[axis].extent - 1 - position if reverse else position
            return (*point[:axis], index, *point[axis + 1 :])

        start, here, before = at(ZERO), at(step), at(step - 1)
        neutral = Const(identity(combine, result.dtype), result.dtype)
        others = loops[:axis] + loops[axis + 1 :]
        first = Store(result, start, neutral if exclusive else read(0, start), others)
        value = call(combine, Load(result, before), read(0, before if exclusive else here))
        rest = Store(result, here, value, loops, where=(step - 1,))
        return [first, rest] if may_differ(loops[axis].extent, 1) else [first]

    return Operator(
        name,
        "loops",
        (1, 1),
        infer,
        evaluate,
        stores=stores,
        attr_operands=(None, "axis"),
        extremes=extremes.by_magnitude if combine == "mul" else None,
        temporaries=copies(1, 3),
    )


OPERATORS = (
    _reduce("ReduceSum", "add", "add", _NUMBER),
    _reduce("ReduceProd", "mul", "multiply", _NUMBER),
    _reduce("ReduceMax", "max", "maximum", _NUMBER + " bool"),
    _reduce("ReduceMin", "min", "minimum", _NUMBER + " bool"),
    _truth_reduction("ReduceAll", "min", "all"),
    _truth_reduction("ReduceAny", "max", "any"),
    _arg_extreme("Argmax", "max"),
    _arg_extreme("Argmin", "min"),
    _flag_reduction("ElemAny", is_any=True),
    _flag_reduction("ElemAll", is_any=False),
    _scan("CumSum", "add", "add"),
    _scan("CumProd", "mul", "multiply"),
)
