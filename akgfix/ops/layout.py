"""Operators that move elements without changing them."""

from __future__ import annotations

import re
from typing import Any

from akgfix.ir.arrays import Array, np
from akgfix.ir.expr import Const, Expr, guarded
from akgfix.ir.graph import NZ, Op, Shape
from akgfix.ir.index import ZERO, Point, inside, loops_over, point_of, ravel, unravel
from akgfix.ir.sizes import (
    Extent,
    UnequalError,
    all_known,
    always_equal,
    has_unnamed,
    is_symbolic,
    may_differ,
    product,
)
from akgfix.ir.store import Store
from akgfix.ops.base import (
    MANY,
    Family,
    Operator,
    Reader,
    Result,
    attr,
    axis_attr,
    broadcast_point,
    broadcast_shapes,
    common_dtype,
    copies,
    extents_attr,
    ints,
    normal_axis,
    require_equal,
)
from akgfix.support.errors import UnsupportedError, brief, require


def unary(
    name: str, family: Family, shape: Any, evaluate: Any, element: Any, **more: Any
) -> Operator:
    """An operator that rearranges one operand; `shape` gives the result's shape."""

    def infer(op: Op) -> Result:
        return shape(op), op.inputs[0].dtype

    more.setdefault("temporaries", copies(0, 1))
    return Operator(name, family, (1, 1), infer, evaluate, element, complex="whole", **more)


def _reshaped(op: Op) -> Shape:
    source, result = op.inputs[0], op.output
    if may_differ(source.size, result.size):
        message = f"{source} has {source.size} elements, but {result} has {result.size}"
        raise UnequalError(message, _regrouped(source.shape, result.shape))
    return result.shape


def _regrouped(a: Shape, b: Shape) -> list[tuple[Extent, Extent]]:
    """What must be equal. Bare -1s in the same surroundings are taken to be the same, in turn."""
    a, b = (tuple(extent for extent in shape if may_differ(extent, 1)) for shape in (a, b))
    ours, theirs = ([extent for extent in shape if is_symbolic([extent])] for shape in (a, b))
    fixed = [product(n for n in shape if not is_symbolic([n])) for shape in (a, b)]
    if len(ours) == len(theirs) and always_equal(fixed[0], fixed[1]) and has_unnamed(theirs):
        return list(zip(ours, theirs, strict=True))
    return [(product(a), product(b))]


def _lower_reshape(op: Op, point: Point, read: Reader) -> Expr:
    return read(0, unravel(ravel(point, op.output.shape), op.inputs[0].shape))


def _expanded(op: Op) -> Shape:
    source = op.inputs[0]
    shape = (
        []
        if always_equal(source.shape, (1,)) and len(op.output.shape) == len(ints(op, "axis"))
        else list(source.shape)
    )
    for axis in ints(op, "axis"):
        shape.insert(normal_axis(axis, len(shape) + 1), 1)
    return tuple(shape)


def _broadcast(op: Op) -> Shape:
    source, declared = op.inputs[0], op.output.shape
    wanted = extents_attr(op, "shape", declared) or (1,)
    if len(wanted) == len(declared):  # -1 keeps an extent
        wanted = tuple(
            d if always_equal(w, -1) else w for w, d in zip(wanted, declared, strict=True)
        )
    shape, message = broadcast_shapes([source.shape, wanted]), f"{source} does not broadcast to "
    # A symbol of the source is 1 or the wanted extent, which so is the greater.
    pairs = zip(shape[::-1], wanted[::-1], strict=False)
    fits = all(always_equal(n, w) or (is_symbolic([n]) and may_differ(w, 1)) for n, w in pairs)
    if len(shape) != len(wanted) or not fits:
        require_equal(shape, wanted, message + str(list(wanted)))
    return wanted


def _tiled(op: Op) -> Shape:
    shape, multiples = op.inputs[0].shape, extents_attr(op, "multiples")
    require(all(m >= 0 for m in multiples), f"multiples {list(multiples)} must not be negative")
    rank = max(len(shape), len(multiples))
    padded = [(1,) * (rank - len(values)) + values for values in (shape, multiples)]
    return tuple(n * m for n, m in zip(*padded, strict=True))


def _lower_tile(op: Op, point: Point, read: Reader) -> Expr:
    shape = op.inputs[0].shape
    return read(0, [i % (n or 1) for i, n in zip(point[-len(shape) :], shape, strict=True)])


def _permutation(op: Op) -> tuple[int, ...]:
    rank = len(op.inputs[0].shape)
    if always_equal(op.inputs[0].shape, (1,)) and not ints(op, "perm"):
        return (0,)  # of a scalar
    perm = tuple(normal_axis(axis, rank) for axis in ints(op, "perm", count=rank))
    require(len(set(perm)) == rank, f"perm {list(perm)} repeats an axis")
    return perm


def _lower_transpose(op: Op, point: Point, read: Reader) -> Expr:
    perm = _permutation(op)
    return read(0, [point[perm.index(axis)] for axis in range(len(perm))])


def _infer_concat(op: Op) -> Result:
    first = op.inputs[0]
    axis = axis_attr(op, len(first.shape))
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for other in op.inputs:
        if may_differ(other.shape, wanted := (*before, *other.shape[axis:][:1], *after)) or len(
            wanted
        ) != len(first.shape):
            message = f"{first} and {other} differ off axis {axis}"
            require(len(other.shape) == len(first.shape), message)
            require_equal(other.shape, wanted, message)
    return (*before, sum(t.shape[axis] for t in op.inputs), *after), common_dtype(op.inputs)


def _lower_concat(op: Op, read: Reader) -> list[Store]:
    axis = axis_attr(op, len(op.output.shape))
    result, stores = read.result(), []
    offset: Extent = 0
    for n, operand in enumerate(op.inputs):
        loops = loops_over(operand.shape + result.shape[len(operand.shape) :])
        point = point_of(loops)
        shifted = (*point[:axis], point[axis] + offset, *point[axis + 1 :])
        stores.append(Store(result, shifted, read(n, point), loops))
        offset += operand.shape[axis]
    return stores


def _margins(op: Op, name: str) -> Shape:
    margins = extents_attr(op, name, count=len(op.inputs[0].shape))
    require(all(n >= 0 for n in margins), f"attr {name} {list(margins)} must not be negative")
    return margins


def _padded(op: Op) -> Shape:
    value = attr(op, "pad_val", (int, float), 0)
    is_wide = isinstance(value, float) and op.inputs[0].dtype.is_float
    require(
        is_wide or abs(value) < 1 << 63, f"pad_val {brief(value)} does not fit {op.inputs[0].dtype}"
    )
    lengths = zip(_margins(op, "head"), op.inputs[0].shape, _margins(op, "tail"), strict=True)
    return tuple(map(sum, lengths))


def _pad(op: Op, x: Array) -> Array:
    head, tail = all_known(_margins(op, "head")), all_known(_margins(op, "tail"))
    widths = list(zip(head, tail, strict=True))
    return np.pad(x, widths, constant_values=np.array(op.attrs.get("pad_val") or 0).astype(x.dtype))


def _lower_pad(op: Op, point: Point, read: Reader) -> Expr:
    source = [index - head for index, head in zip(point, _margins(op, "head"), strict=True)]
    guard = inside(source, op.inputs[0].shape)
    value = read(0, source, guard)
    return guarded(guard, value, Const(op.attrs.get("pad_val") or 0, value.dtype))


def _unpadded(op: Op) -> Shape:
    source, tail = op.inputs[0], _margins(op, "tail")
    shape = tuple(n - cut for n, cut in zip(source.shape, tail, strict=True))
    require(all(n >= 0 for n in shape), f"tail {list(tail)} is longer than {source}")
    return shape


def _to_nz(op: Op) -> bool:
    formats = attr(op, "src_format", str), attr(op, "dst_format", str)
    if formats.count(NZ) != 1 or not set(formats) & {"DefaultFormat", "NCHW", "ND"}:
        raise UnsupportedError(f"TransData from {brief(formats[0])} to {brief(formats[1])}")
    return bool(formats[1] == NZ)


def _transformed_data(op: Op) -> Shape:
    plain, nz = (op.inputs[0], op.output) if _to_nz(op) else (op.output, op.inputs[0])
    require(len(plain.shape) >= 2, f"{plain} is no matrix")
    *batch, rows, columns = plain.shape
    expected = (*batch, -(-columns // 16), -(-rows // 16), 16, 16)
    require_equal(nz.shape, expected, f"the {NZ} form of {plain} is {list(expected)}, not {nz}")
    return op.output.shape


def from_nz(x: Array) -> Array:
    *batch, n1, m1, m0, n0 = x.shape
    return np.moveaxis(x, -4, -2).reshape(*batch, m1 * m0, n1 * n0)


def to_nz(x: Array) -> Array:
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, -n % 16) for n in x.shape[-2:]])
    *batch, rows, columns = x.shape
    return np.moveaxis(x.reshape(*batch, rows // 16, 16, columns // 16, 16), -2, -4)


def nz_point(point: Point) -> Point:
    """Where a logical element lies in NZ order."""
    *batch, m, n = point
    return (*batch, n // 16, m // 16, m % 16, n % 16)


def logical_point(point: Point) -> Point:
    *batch, n1, m1, m0, n0 = point
    return (*batch, m1 * 16 + m0, n1 * 16 + n0)


def _trans_data(op: Op, x: Array) -> Array:
    rows, columns = op.output.shape[-2:]
    return to_nz(x) if _to_nz(op) else from_nz(x)[..., :rows, :columns]


def _lower_trans_data(op: Op, point: Point, read: Reader) -> Expr:
    if not _to_nz(op):
        return read(0, nz_point(point))
    source = logical_point(point)
    guard = inside(source, op.inputs[0].shape)
    value = read(0, source, guard)
    return guarded(guard, value, Const(0, value.dtype))


def _layout(op: Op, name: str) -> list[tuple[str, int]]:
    """NCHW8c as [(N, 0), (C, 0), (H, 0), (W, 0), (c, 8)]."""
    text = attr(op, name, str)
    require(re.fullmatch(r"([A-Z]|[1-9]\d{0,8}[a-z])+", text), f"{brief(text)} is no layout")
    axes = [(letter, int(size or 0)) for size, letter in re.findall(r"(\d*)(\D)", text)]
    letters = [letter for letter, _ in axes]
    valid = len(set(letters)) == len(letters) and {c.upper() for c in letters} <= set(letters)
    require(valid, f"layout {brief(text)} repeats an axis, or splits one that it lacks")
    return axes


def _relaid(op: Op) -> Shape:
    source, target = _layout(op, "src_format"), _layout(op, "dst_format")
    x = op.inputs[0]
    require(len(source) == len(x.shape), f"{x} does not have the rank of its layout")
    whole: dict[str, Extent] = {}
    for (letter, size), extent in zip(source, x.shape, strict=True):
        require(
            size == 0 or always_equal(size, extent),
            f"axis {letter} of {x} should have extent {size}",
        )
        whole[letter.upper()] = whole.get(letter.upper(), 1) * extent
    require({c.upper() for c, _ in target} == set(whole), "the layouts name different axes")
    inner = dict(target)
    shape = tuple(size or whole[c] // inner.get(c.lower(), 1) for c, size in target)
    require_equal(
        (product(shape),), (x.size,), f"an inner axis of the new layout does not divide {x}"
    )
    return shape


def _layout_transform(op: Op, x: Array) -> Array:
    def grouped(axes: list[tuple[str, int]]) -> list[int]:
        """Axis numbers by letter, each outer axis just before its inner one."""
        return sorted(range(len(axes)), key=lambda n: (axes[n][0].upper(), axes[n][0].islower()))

    order = grouped(_layout(op, "dst_format"))
    x = x.transpose(grouped(_layout(op, "src_format")))
    return x.reshape([op.output.shape[n] for n in order]).transpose(np.argsort(order))


def _lower_layout_transform(op: Op, point: Point, read: Reader) -> Expr:
    source, target = dict(_layout(op, "src_format")), dict(_layout(op, "dst_format"))
    at = dict(zip(target, point, strict=True))
    subscripts = []
    for letter, size in source.items():
        outer, inner = letter.upper(), letter.lower()
        whole = at[outer] * target.get(inner, 1) + at.get(inner, ZERO)
        subscripts.append(whole % size if size else whole // source.get(inner, 1))
    return read(0, subscripts)


def _reshape(name: str, shape: Any, attr_name: str) -> Operator:
    operands = (None, attr_name)
    return unary(name, "reshape", shape, lambda op, x: x, _lower_reshape, attr_operands=operands)


def _unpad(name: str) -> Operator:
    return unary(
        name,
        "layout",
        _unpadded,
        lambda op, x: x[tuple(slice(extent) for extent in op.output.shape)],
        lambda op, point, read: read(0, point),
        inline=False,
    )


OPERATORS = (
    _reshape("Reshape", _reshaped, "shape"),
    _reshape("EquivFormat", _reshaped, "shape"),
    _reshape("ExpandDims", _expanded, "axis"),
    unary(
        "BroadcastTo",
        "broadcast",
        _broadcast,
        lambda op, x: np.broadcast_to(x, op.output.shape),
        lambda op, point, read: read(
            0, broadcast_point(point, op.inputs[0].shape, op.output.shape)
        ),
        attr_operands=(None, "shape"),
    ),
    unary(
        "Tile",
        "layout",
        _tiled,
        lambda op, x: np.tile(x, ints(op, "multiples")),
        _lower_tile,
        attr_operands=(None, "multiples"),
        temporaries=copies(1, 2),
    ),
    unary(
        "Transpose",
        "transpose",
        lambda op: tuple(op.inputs[0].shape[axis] for axis in _permutation(op)),
        lambda op, x: x.transpose(ints(op, "perm") or None),
        _lower_transpose,
        attr_operands=(None, "perm"),
    ),
    Operator(
        "Concat",
        "layout",
        (1, MANY),
        _infer_concat,
        lambda op, *operands: np.concatenate(operands, axis=ints(op, "axis")[0]),
        stores=_lower_concat,
        temporaries=copies(0, 2),
        complex="parts",
    ),
    Operator(
        "PadAkg",
        "layout",
        (1, 1),
        lambda op: (_padded(op), op.inputs[0].dtype),
        _pad,
        _lower_pad,
        temporaries=copies(0, 1),
    ),
    _unpad("UnPadAkg"),
    _unpad("UnPadAkgv2"),
    unary(
        "TransData",
        "layout",
        _transformed_data,
        _trans_data,
        _lower_trans_data,
        temporaries=copies(1, 2),
    ),
    unary(
        "LayoutTransform",
        "layout",
        _relaid,
        _layout_transform,
        _lower_layout_transform,
        temporaries=copies(0, 2),
    ),
)
