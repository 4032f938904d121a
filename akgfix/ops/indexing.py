"""Operators whose subscripts come from data. An index out of range reads 0 and writes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import INT32, INT64
from akgfix.ir.expr import Const, Coordinate, Expr, all_of, call, cast, data_index, select
from akgfix.ir.graph import Op, Shape, Tensor
from akgfix.ir.index import ZERO, Point, constant, loops_over, point_of
from akgfix.ir.sizes import always_equal, at_least, known, require_not_empty
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Operator,
    Reader,
    Result,
    axis_attr,
    common_dtype,
    extent_attr,
    fill,
    integer,
    pointwise,
    require_equal,
)
from akgfix.support.errors import InvalidError, require

_NUMBER = "float int uint"


def index_shape(tensor: Tensor) -> Shape:
    require(tensor.dtype.is_integer, f"the indices {tensor} must be integers")
    return tensor.shape


def checked(values: Sequence[Expr], shape: Shape) -> tuple[Point, Expr]:
    """Data as a point inside `shape`, and whether it was in range."""
    require_not_empty(shape, "an indexed axis")
    pairs = [(cast(value, INT64), n) for value, n in zip(values, shape, strict=True)]
    valid = all_of(call("and", call("ge", i, 0), call("lt", i, n)) for i, n in pairs)
    return tuple(data_index(i, n) for i, n in pairs), valid


def rounding_of(result: Array, terms: Array, magnitude: Array) -> Array:
    """The bound on a cell that is rounded once for each of its terms, in the units of `error`."""
    ulp = {"float16": 2**13, "bfloat16": 2**16}.get(result.dtype.name, 1)
    return terms * magnitude * ulp


def _fetch(op: Op, read: Reader, point: Point, valid: Expr) -> Expr:
    zero = Const(0, op.inputs[0].dtype.real)
    return select(valid, read(0, point), zero) if op.inputs[0].size else zero


def _hot_axis(op: Op) -> int:
    return axis_attr(op, len(op.output.shape), -1)


def _infer_one_hot(op: Op) -> Result:
    shape, depth = index_shape(op.inputs[0]), extent_attr(op, "depth")
    require(depth >= 0, f"depth {depth} must not be negative")
    require(
        all(always_equal(t.size, 1) for t in op.inputs[1:3]),
        "the on and off values must be scalars",
    )
    shape = () if always_equal(shape, (1,)) and len(op.output.shape) == 1 else shape
    axis = axis_attr(op, len(shape) + 1, -1)
    return (*shape[:axis], depth, *shape[axis:]), common_dtype(op.inputs[1:])


def _one_hot(op: Op, indices: Array, on: Array, off: Array) -> Array:
    hot = indices[..., None] == np.arange(integer(op, "depth"))
    return np.where(np.moveaxis(hot, -1, _hot_axis(op)), on.ravel()[0], off.ravel()[0])


def _lower_one_hot(op: Op, point: Point, read: Reader) -> Expr:
    axis = _hot_axis(op)
    # Vectors of int32 have twice the lanes.
    is_narrow = op.inputs[0].dtype == INT32 and at_least(2**31 - 1, op.output.shape[axis])
    dtype = INT32 if is_narrow else INT64
    index = cast(read(0, point[:axis] + point[axis + 1 :] or (ZERO,)), dtype)
    on, off = (read(n, [ZERO] * len(op.inputs[n].shape)) for n in (1, 2))
    return select(call("eq", index, Coordinate(point[axis], dtype)), on, off)


def _gather_axes(op: Op) -> tuple[int, Shape]:
    """The axis, and the axes that the indices put in its place: none for a scalar."""
    x, shape = op.inputs[0], index_shape(op.inputs[1])
    scalar = always_equal(shape, (1,)) and len(op.output.shape) == len(x.shape) - 1
    return axis_attr(op, len(x.shape), 0), () if scalar else shape


def _infer_gather(op: Op) -> Result:
    x, (axis, shape) = op.inputs[0], _gather_axes(op)
    require(integer(op, "batch_dims", 0) == 0, "batch_dims must be 0")
    return x.shape[:axis] + shape + x.shape[axis + 1 :], x.dtype


def _gather(op: Op, x: Array, indices: Array) -> Array:
    axis, _ = _gather_axes(op)
    extent, indices = x.shape[axis], indices.astype(np.int64)
    if not _is_strict(op):
        indices = np.where(indices < 0, indices + extent, indices)
    with_zeros = np.insert(x, extent, 0, axis=axis)
    return np.take(with_zeros, np.where((indices >= 0) & (indices < extent), indices, extent), axis)


def _lower_gather(op: Op, point: Point, read: Reader) -> Expr:
    axis, shape = _gather_axes(op)
    end = axis + len(shape)
    index, extent = read(1, point[axis:end] or (ZERO,)), op.inputs[0].shape[axis]
    if index.dtype.kind == "int" and not _is_strict(op):  # a negative one counts from the end
        index = cast(index, INT64)
        index = select(call("lt", index, 0), call("add", index, extent), index)
    picked, valid = checked([index], (extent,))
    return _fetch(op, read, point[:axis] + picked + point[end:], valid)


def _nd_layout(op: Op) -> tuple[Shape, int]:
    """The shape of the list of points, and the number of coordinates in each."""
    x, shape = op.inputs[0], index_shape(op.inputs[1])
    flat = op.name == "TensorScatterAdd" and len(shape) == 1
    points, depth = (shape, 1) if flat else (shape[:-1], shape[-1])
    require(1 <= depth <= len(x.shape), f"points of {depth} coordinates cannot index {x}")
    return points, known(depth)


def _nd_point(op: Op, point: Point, read: Reader) -> tuple[Point, Expr]:
    (points, depth), x = _nd_layout(op), op.inputs[0]
    outer, rank = point[: len(points)], len(op.inputs[1].shape)
    values = [read(1, (*outer, constant(n))[:rank]) for n in range(depth)]
    picked, valid = checked(values, x.shape[:depth])
    return (picked + point[len(points) :])[: len(x.shape)], valid


def _nd_rows(op: Op, indices: Array) -> tuple[Array, Array]:
    """The points in range, one per column, and which of all the points those are."""
    depth = _nd_layout(op)[1]
    rows = indices.reshape(-1, depth).astype(np.int64)
    valid = ((rows >= 0) & (rows < op.inputs[0].shape[:depth])).all(axis=1)
    return tuple(rows[valid].T), valid


def _picked_shape(op: Op) -> Shape:
    points, depth = _nd_layout(op)
    return points + op.inputs[0].shape[depth:] or (1,)


def _gather_nd(op: Op, x: Array, indices: Array) -> Array:
    key, valid = _nd_rows(op, indices)
    result = np.zeros((len(valid), *x.shape[len(key) :]), x.dtype)
    result[valid] = x[key]
    return result


def _infer_scatter_add(op: Op) -> Result:
    x, _, updates = op.inputs
    shape = _picked_shape(op)
    require_equal(updates.shape, shape, f"the updates {updates} should have shape {list(shape)}")
    return x.shape, common_dtype([x, updates], _NUMBER)


def _scatter_add(op: Op, x: Array, indices: Array, updates: Array) -> Array:
    (key, valid), result = _nd_rows(op, indices), x.copy()
    np.add.at(result, key, updates.reshape(len(valid), *x.shape[len(key) :])[valid])
    return result


def _scatter_add_error(op: Op, result: Array, x: Array, indices: Array, updates: Array) -> Array:
    terms = _scatter_add(op, np.zeros(x.shape), indices, np.ones(updates.shape))
    magnitude = _scatter_add(op, np.abs(x.astype(float)), indices, np.abs(updates.astype(float)))
    return rounding_of(result, terms, magnitude)


def _lower_scatter_add(op: Op, read: Reader) -> list[Store]:
    result, loops = read.result(), loops_over(op.inputs[2].shape)
    copy = pointwise(result, lambda point: read(0, point), "copy")
    at, valid = _nd_point(op, point_of(loops), read)
    update = Store(result, at, read(2, point_of(loops)), loops, "add", when=valid, unordered=True)
    return [copy, update] if result.size else [copy]


def _infer_segment_sum(op: Op) -> Result:
    x, ids = op.inputs
    count, rank = extent_attr(op, "num_segments"), len(index_shape(ids))
    require(count >= 0, f"num_segments {count} must not be negative")
    require_equal(x.shape[:rank], ids.shape, f"the shape of {ids} is no prefix of that of {x}")
    return (count, *x.shape[rank:]), common_dtype([x], _NUMBER)


def _segment_sum(op: Op, x: Array, ids: Array) -> Array:
    result = np.zeros(op.output.shape, x.dtype)
    valid = (ids >= 0) & (ids < len(result))
    np.add.at(result, ids[valid], x[valid])
    return result


def _segment_sum_error(op: Op, result: Array, x: Array, ids: Array) -> Array:
    terms, magnitude = (_segment_sum(op, a, ids) for a in (np.ones(x.shape), abs(x.astype(float))))
    return rounding_of(result, terms, magnitude)


def _lower_segment_sum(op: Op, read: Reader) -> list[Store]:
    result, loops = read.result(), loops_over(op.inputs[0].shape)
    point, rank = point_of(loops), len(op.inputs[1].shape)
    segment, valid = checked([read(1, point[:rank])], result.shape[:1])
    update = Store(
        result, segment + point[rank:], read(0, point), loops, "add", when=valid, unordered=True
    )
    return [fill(result, 0), update] if result.size else [fill(result, 0)]


def _is_strict(op: Op) -> bool:
    """It comes from ONNX, where an index out of range is an error."""
    return bool(op.attrs.get("onnx_indices"))


def _screen(op: Op, x: Array, indices: Array) -> None:
    """The extent has been added to negative indices, and the message takes it off again."""
    is_gather = op.name == "Gather"
    shape = x.shape[_gather_axes(op)[0]] if is_gather else x.shape[: indices.shape[-1]]
    extents = np.broadcast_to(shape, indices.shape)
    if len(wrong := np.argwhere((indices < 0) | (indices >= extents))):
        index, extent = (int(array[tuple(wrong[0])]) for array in (indices, extents))
        given = index - extent if index < 0 else index
        place = wrong[0].tolist()
        raise InvalidError(f"the index at {place} is {given}, outside [{-extent}, {extent - 1}]")


def _gather_temporaries(op: Op) -> int:
    x, indices = op.inputs
    return (
        3 * x.static_nbytes
        + 32 * indices.static_size
        + 3 * op.output.static_size * max(x.dtype.size, 4)
    )


def _nd_domains(op: Op) -> dict[int, tuple[float, float]]:
    return {1: (0, min(op.inputs[0].static_shape[: _nd_layout(op)[1]]) - 1)}


OPERATORS = (
    Operator(
        "OneHot",
        "layout",
        (3, 3),
        _infer_one_hot,
        _one_hot,
        _lower_one_hot,
        attr_operands=(None, "depth", None, None),
        domains=lambda op: {0: (0, integer(op, "depth") - 1)},
        temporaries=lambda op: (
            op.output.static_size * (2 * op.inputs[1].dtype.size + 1) + 8 * integer(op, "depth")
        ),
    ),
    Operator(
        "Gather",
        "indexing",
        (2, 2),
        _infer_gather,
        _gather,
        _lower_gather,
        inline=False,
        attr_operands=(None, None, "axis"),
        screen=_screen,
        is_screened=_is_strict,
        temporaries=_gather_temporaries,
        domains=lambda op: {1: (0, op.inputs[0].static_shape[_gather_axes(op)[0]] - 1)},
        complex="whole",
    ),
    Operator(
        "GatherNd",
        "indexing",
        (2, 2),
        lambda op: (_picked_shape(op), op.inputs[0].dtype),
        _gather_nd,
        lambda op, point, read: _fetch(op, read, *_nd_point(op, point, read)),
        inline=False,
        screen=_screen,
        is_screened=_is_strict,
        domains=_nd_domains,
        temporaries=_gather_temporaries,
        complex="whole",
    ),
    Operator(
        "TensorScatterAdd",
        "indexing",
        (3, 3),
        _infer_scatter_add,
        _scatter_add,
        stores=_lower_scatter_add,
        order_error=_scatter_add_error,
        domains=_nd_domains,
    ),
    Operator(
        "UnsortedSegmentSum",
        "indexing",
        (2, 2),
        _infer_segment_sum,
        _segment_sum,
        stores=_lower_segment_sum,
        order_error=_segment_sum_error,
        attr_operands=(None, None, "num_segments"),
        domains=lambda op: {1: (0, integer(op, "num_segments") - 1)},
    ),
)
