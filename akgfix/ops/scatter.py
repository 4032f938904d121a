"""ScatterElements, as ONNX defines it. With duplicates and no reduction, the last one wins."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import INT64
from akgfix.ir.expr import call, cast, select
from akgfix.ir.graph import Op
from akgfix.ir.index import loops_over, point_of
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Interval,
    Operator,
    Reader,
    Result,
    attr,
    axis_attr,
    pointwise,
    require_equal,
)
from akgfix.ops.indexing import checked, rounding_of
from akgfix.support.errors import InvalidError, brief, require

UFUNCS = {"none": None, "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
_MOST_AXES = 8


def reduction_of(op: Op) -> str:
    name: str = attr(op, "reduction", str, "none")
    require(name in UFUNCS, f"reduction {brief(name)} is none of {', '.join(UFUNCS)}")
    return name


def axis_of(op: Op) -> int:
    return axis_attr(op, len(op.inputs[0].shape), 0)


def _infer(op: Op) -> Result:
    data, indices, updates = op.inputs
    rank = len(data.shape)
    require(not data.rank0 and rank <= _MOST_AXES, f"the rank of {data} must be 1 to {_MOST_AXES}")
    require(len(indices.shape) == rank, f"the indices {indices} must have the rank of {data}")
    require_equal(
        updates.shape, indices.shape, f"the updates {updates} must have the shape of {indices}"
    )
    require(
        indices.dtype.name in ("int32", "int64"), f"the indices {indices} must be int32 or int64"
    )
    for other in (updates, op.output):
        require(other.dtype == data.dtype, f"{other} must have the dtype of {data}")
    axis, _ = axis_of(op), reduction_of(op)
    for n, (ours, theirs) in enumerate(zip(indices.shape, data.shape, strict=True)):
        require(n == axis or ours <= theirs, f"{indices} is larger than {data} on axis {n}")
    return data.shape, data.dtype


def _screen(op: Op, _data: Array, indices: Array, _updates: Array) -> None:
    extent = op.inputs[0].shape[axis_of(op)]
    if len(wrong := np.argwhere((indices < -extent) | (indices >= extent))):
        place = f"{op.inputs[1].name}{wrong[0].tolist()}"
        raise InvalidError(
            f"{place} is {indices[tuple(wrong[0])]}, outside [{-extent}, {extent - 1}]"
        )


def _evaluate(op: Op, data: Array, indices: Array, updates: Array) -> Array:
    axis, ufunc, result = axis_of(op), UFUNCS[reduction_of(op)], data.copy()
    key = list(np.indices(indices.shape))
    key[axis] = indices
    valid = (indices >= -data.shape[axis]) & (indices < data.shape[axis])
    targets = (
        np.ravel_multi_index([k[valid] for k in key], data.shape, "wrap") if valid.any() else []
    )
    if len(targets) and ufunc:
        getattr(np, ufunc).at(result.reshape(-1), targets, updates[valid])
    elif len(targets):
        cells, last = np.unique(targets[::-1], return_index=True)
        result.reshape(-1)[cells] = updates[valid][::-1][last]
    return result


def _order_error(op: Op, result: Array, data: Array, indices: Array, updates: Array) -> Array:
    if reduction_of(op) not in ("add", "mul"):
        return 0
    adding = replace(op, attrs={**op.attrs, "reduction": "add"})
    terms = _evaluate(adding, np.zeros(data.shape), indices, np.ones(updates.shape))
    magnitude = _evaluate(op, np.abs(data.astype(float)), indices, np.abs(updates.astype(float)))
    return rounding_of(result, terms, magnitude)


def _temporaries(op: Op) -> int:
    """Each update has its coordinates twice, its target, and a place in a sort of the targets."""
    return (16 * len(op.output.static_shape) + 64) * op.inputs[
        1
    ].static_size + 48 * op.output.static_size


def _stores(op: Op, read: Reader) -> list[Store]:
    result, axis, reduction = read.result(), axis_of(op), reduction_of(op)
    loops, extent = loops_over(op.inputs[1].shape), result.shape[axis]
    point = point_of(loops)
    index = cast(read(1, point), INT64)
    target, valid = checked(
        [select(call("lt", index, 0), call("add", index, extent), index)], (extent,)
    )
    at, combine = (
        point[:axis] + target + point[axis + 1 :],
        None if reduction == "none" else reduction,
    )
    copy = pointwise(result, lambda cell: read(0, cell), "copy")
    update = Store(result, at, read(2, point), loops, combine, when=valid, unordered=bool(combine))
    return [copy, update] if result.size and op.inputs[1].size else [copy]


def _domains(op: Op) -> dict[int, Interval]:
    extent = op.inputs[0].static_shape[axis_of(op)]
    return {1: (-extent, extent - 1)} | ({2: (0.8, 1.2)} if op.attrs.get("reduction") == "mul"
                                         and op.output.dtype.is_float else {})  # fmt: skip


OPERATORS = (
    Operator(
        "ScatterElements", "indexing", (3, 3), _infer, _evaluate,
        stores=_stores, domains=_domains, screen=_screen, order_error=_order_error,
        erratic=lambda op: reduction_of(op) == "mul", temporaries=_temporaries,
    ),
)  # fmt: skip
