"""Strided slices, and Split."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.expr import Expr
from akgfix.ir.graph import Op, Shape
from akgfix.ir.index import Point, constant, loops_over, point_of
from akgfix.ir.sizes import (
    Extent,
    Size,
    at_least,
    ceil_div,
    has_unnamed,
    has_zero,
    is_symbolic,
    symbols_in,
    unbound,
)
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Operator,
    Reader,
    Result,
    axis_attr,
    copies,
    extents_attr,
    integer,
    ints,
    normal_axis,
    require_equal,
)
from akgfix.ops.layout import unary
from akgfix.support import limits
from akgfix.support.errors import require

Key = tuple[slice | Extent | None, ...]  # a Python subscript with an entry for every axis
_ENDLESS = (1 << 31) - 1  # exporters write this, or more, for "to the end"


def _bounds(op: Op) -> list[tuple[Extent, Extent, Extent]]:
    begin = extents_attr(op, "begin")
    end = extents_attr(op, "end", count=len(begin))
    strides = extents_attr(op, "strides", (1,) * len(begin), count=len(begin))
    require(not has_zero(strides), f"strides {list(strides)} must not hold 0")
    return list(zip(begin, end, strides, strict=True))


def _masked_key(op: Op) -> Key:
    source = op.inputs[0]
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = [integer(op, f"{name}_mask", 0) for name in names]
    key: list[slice | Extent | None] = []
    axis = 0
    for n, (begin, end, stride) in enumerate(_bounds(op)):
        no_begin, no_end, ellipsis, new_axis, shrink = (mask >> n & 1 for mask in masks)
        if new_axis and not ellipsis:
            key.append(None)
            continue
        require(axis < len(source.shape), f"it slices more axes than {source} has")
        if ellipsis:  # in AKG an ellipsis covers exactly one axis
            key.append(slice(None))
        elif shrink:
            extent = source.shape[axis]
            require(-extent <= begin < extent, f"index {begin} is outside axis {axis} of {source}")
            key.append(begin)
        else:
            key.append(slice(None if no_begin else begin, None if no_end else end, stride))
        axis += 1
    return (*key, *[slice(None)] * (len(source.shape) - axis))


def _listed_key(op: Op) -> Key:
    rank, bounds = len(op.inputs[0].shape), _bounds(op)
    listed = ints(op, "axes", tuple(range(len(bounds))), count=len(bounds))
    sliced = {normal_axis(axis, rank): slice(*b) for axis, b in zip(listed, bounds, strict=True)}
    require(len(sliced) == len(listed), f"axes {list(listed)} repeat an axis")
    return tuple(sliced.get(axis, slice(None)) for axis in range(rank))


@dataclass(frozen=True, slots=True)
class _Range:
    start: Extent
    step: Extent
    count: Extent


def _picked(item: slice | Extent, extent: Extent) -> _Range | Extent:
    """As `range(extent)[item]`, but for symbols too."""
    if not isinstance(item, slice):
        return item + extent if item < 0 else item
    step = item.step or 1
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamped(bound: Extent | None, default: Extent) -> Extent:
        if bound is None:
            return default
        if not isinstance(bound, Size) and abs(bound) >= (
            _ENDLESS if is_symbolic([extent]) else extent + 1
        ):
            return high if bound > 0 else low
        bound = bound if bound >= 0 else bound + extent
        if at_least(low, bound):
            return low
        return high if at_least(bound, high) else _inside(bound, low, high)

    first, last = (low, high) if step > 0 else (high, low)
    start, stop = clamped(item.start, first), clamped(item.stop, last)
    length = stop - start if step > 0 else start - stop
    return _Range(start, step, ceil_div(length, abs(step)) if length >= 0 else 0)


def _inside(bound: Extent, low: Extent, high: Extent) -> Extent:
    if not (at_least(bound, low) and at_least(high, bound)):
        names = symbols_in([bound, high])
        raise unbound(f"it must be known whether the slice's bound {bound} lies in its axis", names)
    return bound


def _infer_split(op: Op) -> list[Result]:
    """Equal parts, unless the declared results say otherwise."""
    source, count = op.inputs[0], integer(op, "output_num", len(op.outputs))
    axis = axis_attr(op, len(source.shape), 0)
    limits.within(count, limits.OPERATORS, "the number of results")
    require(count > 0, f"output_num {count} must be positive")
    declared = [t.shape[axis] for t in op.outputs if len(t.shape) == len(source.shape)]
    is_declared = len(declared) == count and not has_unnamed(declared)
    parts = declared if is_declared else [source.shape[axis] // count] * count
    require_equal(
        (sum(parts),), (source.shape[axis],), f"parts of {parts} are not axis {axis} of {source}"
    )
    return [((*source.shape[:axis], n, *source.shape[axis + 1 :]), source.dtype) for n in parts]


def _split(op: Op, x: Array) -> tuple[Array, ...]:
    axis = axis_attr(op, x.ndim, 0)
    return tuple(
        np.split(x, np.cumsum([t.static_shape[axis] for t in op.outputs[:-1]], dtype=int), axis)
    )


def _lower_split(op: Op, read: Reader) -> list[Store]:
    axis, stores = axis_attr(op, len(op.output.shape), 0), []
    offset: Extent = 0
    for result in map(read.result, range(len(op.outputs))):
        loops = loops_over(result.shape)
        point = point_of(loops)
        value = read(0, (*point[:axis], point[axis] + offset, *point[axis + 1 :]))
        stores.append(Store(result, point, value, loops))
        offset += result.shape[axis]
    return stores


def _slice(name: str, key_of: Callable[[Op], Key], attrs: tuple[str, ...]) -> Operator:
    def picks(op: Op) -> list[_Range | Extent | None]:
        extents = iter(op.inputs[0].shape)
        return [None if item is None else _picked(item, next(extents)) for item in key_of(op)]

    def shape(op: Op) -> Shape:
        return tuple(p.count if p else 1 for p in picks(op) if isinstance(p, _Range | None))

    def element(op: Op, point: Point, read: Reader) -> Expr:
        indices, source = iter(point), []
        for pick in picks(op):
            if isinstance(pick, _Range):
                source.append(next(indices) * pick.step + pick.start)
            elif pick is None:
                next(indices)
            else:
                source.append(constant(pick))
        return read(0, source)

    return unary(
        name, "layout", shape, lambda op, x: x[key_of(op)], element, attr_operands=(None, *attrs)
    )


OPERATORS = (
    _slice("StridedSlice", _masked_key, ("begin", "end", "strides")),
    _slice("StridedSliceV2", _listed_key, ("begin", "end", "axes", "strides")),
    Operator(
        "Split",
        "layout",
        (1, 1),
        _infer_split,
        _split,
        stores=_lower_split,
        attr_operands=(None, "axis", "output_num"),
        temporaries=copies(0, 2),
        complex="parts",
    ),
)
