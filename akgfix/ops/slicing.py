"""Strided slices."""

from __future__ import annotations

from collections.abc import Callable

from akgfix.ir.expr import Expr
from akgfix.ir.graph import Op, Shape
from akgfix.ir.index import Point, constant
from akgfix.ops.base import Operator, Reader, integer, ints, normal_axis
from akgfix.ops.layout import unary
from akgfix.support.errors import require

Key = tuple[slice | int | None, ...]  # a Python subscript with an entry for every axis


def _bounds(op: Op) -> list[tuple[int, int, int]]:
    begin = ints(op, "begin")
    end = ints(op, "end", count=len(begin))
    strides = ints(op, "strides", (1,) * len(begin), count=len(begin))
    require(0 not in strides, f"strides {list(strides)} must not hold 0")
    return list(zip(begin, end, strides, strict=True))


def _masked_key(op: Op) -> Key:
    source = op.inputs[0]
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = [integer(op, f"{name}_mask", 0) for name in names]
    key: list[slice | int | None] = []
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


def _slice(name: str, key_of: Callable[[Op], Key], attrs: tuple[str, ...]) -> Operator:
    def picks(op: Op) -> list[range | int | None]:
        extents = iter(op.inputs[0].shape)
        return [None if item is None else range(next(extents))[item] for item in key_of(op)]

    def shape(op: Op) -> Shape:
        return tuple(1 if p is None else len(p) for p in picks(op) if not isinstance(p, int))

    def element(op: Op, point: Point, read: Reader) -> Expr:
        indices, source = iter(point), []
        for pick in picks(op):
            if isinstance(pick, int):
                source.append(constant(pick))
            elif pick is None:
                next(indices)
            else:
                source.append(next(indices) * pick.step + pick.start)
        return read(0, source)

    return unary(
        name, "layout", shape, lambda op, x: x[key_of(op)], element, attr_operands=(None, *attrs)
    )


OPERATORS = (
    _slice("StridedSlice", _masked_key, ("begin", "end", "strides")),
    _slice("StridedSliceV2", _listed_key, ("begin", "end", "axes", "strides")),
)
