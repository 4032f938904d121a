"""The ONNX operators that move elements, or make them from a shape, in terms of ours."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import accumulate, pairwise

from akgfix.formats.onnx.node import Node, Translation, array_of, shape_of
from akgfix.ir.arrays import np
from akgfix.ir.graph import Tensor
from akgfix.ir.sizes import (
    Extent,
    always_equal,
    ceil_div,
    is_symbolic,
    product,
    symbols_in,
    unbound,
)
from akgfix.ops.base import broadcast_shapes, normal_axis
from akgfix.support.errors import InvalidError, UnsupportedError, require

_REDUCTION_OPSETS = {"none": 0, "add": 16, "mul": 16, "max": 18, "min": 18}


def _reshape(n: Node) -> Tensor:
    x, shape = n[0], n.static(1, "shape")
    if not n.take("allowzero", 0):
        shape = [x.shape[axis] if extent == 0 else extent for axis, extent in enumerate(shape)]
    rest = product(extent for extent in shape if extent != -1)
    require(
        all(extent >= -1 for extent in shape) and (rest or -1 not in shape), f"{shape} is no shape"
    )
    return n.reshaped(x, [x.size // rest if extent == -1 else extent for extent in shape])


def _flatten(n: Node) -> Tensor:
    shape, axis = shape_of(n[0]), n.take("axis", 1)
    require(abs(axis) <= len(shape), f"axis {axis} is out of range for rank {len(shape)}")
    return n.reshaped(n[0], [product(shape[:axis]), product(shape[axis:])])


def _squeeze(n: Node) -> Tensor:
    shape = shape_of(n[0])
    axes = {normal_axis(axis, len(shape)) for axis in n.static(1, "axes", [])}
    if not axes and is_symbolic(shape):
        raise unbound("without axes, its rank depends on which extents are 1", symbols_in(shape))
    axes = axes or {axis for axis, extent in enumerate(shape) if always_equal(extent, 1)}
    return n.reshaped(n[0], [extent for axis, extent in enumerate(shape) if axis not in axes])


def _unsqueeze(n: Node) -> Tensor:
    shape, axes = list(shape_of(n[0])), n.static(1, "axes")
    for axis in sorted(normal_axis(axis, len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return n.reshaped(n[0], shape)


def _expand(n: Node) -> Tensor:
    shape = n.graph.symbols.settle(
        lambda: broadcast_shapes([shape_of(n[0]), tuple(n.static(1, "shape"))])
    )
    require(all(extent >= 0 for extent in shape), f"{list(shape)} is no shape")
    return n.reshaped(n.op("BroadcastTo", n[0], shape=list(shape) or [1]), shape)


def _slice(n: Node) -> Tensor:
    begin, end, shape = n.static(1, "starts"), n.static(2, "ends"), n[0].shape
    axes, strides = n.static(3, "axes", range(len(begin))), n.static(4, "steps", [1] * len(begin))
    # Going backward, ONNX clamps a start before the first element to it; Python to nothing.
    least = [-shape[normal_axis(axis, len(shape))] for axis in axes]
    begin = [
        low if step < 0 and b < low else b
        for low, b, step in zip(least, begin, strides, strict=True)
    ]
    return n.op("StridedSliceV2", n[0], begin=begin, end=end, axes=axes, strides=strides)


def _pad(n: Node) -> Tensor:
    n.only("mode", "constant")
    rank, pads = len(n[0].shape), n.static(1, "pads")
    axes = [normal_axis(axis, rank) for axis in n.static(3, "axes", range(rank))]
    require(len(pads) == 2 * len(axes), f"pads {pads} must have two entries for each axis")
    if any(pad < 0 for pad in pads):
        raise UnsupportedError("negative pads are not supported")
    head, tail = (
        [dict(zip(axes, side, strict=False)).get(a, 0) for a in range(rank)]
        for side in (pads, pads[len(axes) :])
    )
    return n.op("PadAkg", n[0], head=head, tail=tail, pad_val=n.static(2, "value", 0)[0])


def _wrapped(n: Node, indices: Tensor, extent: Extent) -> Tensor:
    """ONNX counts a negative index from the end, where our Gather gives 0."""
    return n.op("Select", n.op("Less", indices, 0), n.op("Add", indices, extent), indices)


def _gather(n: Node) -> Tensor:
    x, axis = n[0], n.axis(0, len(n[0].shape))
    indices = _wrapped(n, n[1], x.shape[axis])
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    rows = n.op(
        "Gather", x, indices, axis=axis, out_shape=before + indices.shape + after, onnx_indices=True
    )
    return n.reshaped(rows, before + shape_of(n[1]) + after)


def _gather_nd(n: Node) -> Tensor:
    n.only("batch_dims", 0)
    x, indices = n[0], n[1]
    require(1 <= indices.shape[-1] <= len(x.shape), f"{indices} cannot index {x}")
    columns = [
        _wrapped(n, n.op("StridedSliceV2", indices, begin=[k], end=[k + 1], axes=[-1]), x.shape[k])
        for k in range(indices.shape[-1])
    ]
    points = n.op("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]
    return n.reshaped(
        n.op("GatherNd", x, points, onnx_indices=True), indices.shape[:-1] + x.shape[len(columns) :]
    )


def _scatter_elements(n: Node) -> Tensor:
    given, reduction = "reduction" in n.attrs, n.take("reduction", "none")
    if reduction == "mean":
        raise UnsupportedError("attribute reduction = 'mean' is not supported")
    needed = max(_REDUCTION_OPSETS.get(reduction, 0), 16 if given else 0)
    if n.graph.opset < needed:
        raise InvalidError(
            f"reduction {reduction!r} needs opset {needed}, and the model has {n.graph.opset}"
        )
    if n[0].dtype.name == "bfloat16":
        require(n.graph.opset >= 13, f"bfloat16 needs opset 13, and the model has {n.graph.opset}")
    return n.op("ScatterElements", *n.operands, axis=n.take("axis", 0), reduction=reduction)


def _transpose(n: Node) -> Tensor:
    perm = n.take("perm", range(len(n[0].shape))[::-1])
    return n.op("Transpose", n[0], perm=list(perm) or [0])


def _split(n: Node) -> list[Tensor]:
    x, count = n[0], n.take("num_outputs", len(n.outputs))
    axis = n.axis(0, len(x.shape))
    require(count == len(n.outputs), f"it has {len(n.outputs)} outputs, and num_outputs is {count}")
    part = ceil_div(x.shape[axis], count)  # the last one may be shorter
    given = n.has(1) or "split" in n.attrs
    parts = (
        n.static(1, "split")
        if given
        else [part] * (count - 1) + [x.shape[axis] - part * (count - 1)]
    )
    fits = len(parts) == count and all(p >= 0 for p in parts)
    require(
        fits and n.graph.symbols.equate(sum(parts), x.shape[axis]),
        f"parts of {parts} are not axis {axis} of {x}",
    )
    bounds = pairwise(accumulate(n.graph.symbols.resolved(parts), initial=0))
    return [n.op("StridedSliceV2", x, begin=[a], end=[b], axes=[axis]) for a, b in bounds]


def _filled(n: Node, value: float, dtype: str, shape: list[Extent]) -> Tensor:
    require(all(extent >= 0 for extent in shape), f"{shape} is no shape")
    constant = n.graph.builder.constant(value, dtype)
    return n.reshaped(n.op("BroadcastTo", constant, shape=shape or [1]), shape)


def _constant_of_shape(n: Node) -> Tensor:
    given = hasattr(n.attrs.get("value"), "data_type")
    array = array_of(n.take("value")) if given else np.zeros(1, np.float32)
    value = array.item() if array.dtype.kind in "biu" else float(array.item())
    return _filled(n, value, array.dtype.name, n.static(0, "shape"))


def _positions(n: Node, count: Extent) -> Tensor:
    """0, 1, 2 and so on."""
    return n.op("CumSum", _filled(n, 1, "int64", [count]), axis=0, exclusive=True)


def _range(n: Node) -> Tensor:
    (start,), (limit,), (step,) = (
        n.static(k, name) for k, name in enumerate(("start", "limit", "delta"))
    )
    require(step != 0, "delta is 0")
    dtype, span = n[0].dtype, (limit - start) * (1 if step > 0 else -1)
    require(not dtype.is_float or math.isfinite(span / step), "it has no end")
    count = math.ceil(span / abs(step)) if dtype.is_float else -(-span // abs(step))
    steps = n.op("Mul", n.cast(_positions(n, count if count >= 0 else 0), dtype), step)
    return n.op("Add", steps, start)


def _trilu(n: Node) -> Tensor:
    *_, rows, columns = n[0].shape
    above = n.op("Sub", _positions(n, columns), n.reshaped(_positions(n, rows), [rows, 1]))
    test = "GreaterEqual" if n.take("upper", 1) else "LessEqual"
    return n.op("Select", n.op(test, above, n[1] if n.has(1) else 0), n[0], 0)


def _dropout(n: Node) -> list[Tensor]:
    if n.has(2) and n.static(2, "training_mode")[0]:
        raise UnsupportedError("in training mode it is random")
    for name in ("seed", "ratio"):
        n.attrs.pop(name, None)
    return [n[0], *(_filled(n, True, "bool", list(shape_of(n[0]))) for _ in n.outputs[1:2])]


TRANSLATIONS: dict[str, Translation] = {
    "Identity": lambda n: n[0],
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": lambda n: n.op("Tile", n[0], multiples=n.static(1, "repeats")),
    "Concat": lambda n: replace(n.op("Concat", *n.operands, axis=n.take("axis")), rank0=False),
    "Slice": _slice,
    "Pad": _pad,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "Scatter": lambda n: n.op("ScatterElements", *n.operands, axis=n.take("axis", 0)),
    "Split": _split,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "Trilu": _trilu,
    "Dropout": _dropout,
}
