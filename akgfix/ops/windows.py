"""Convolution and pooling."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.expr import Const, Load, call, cast, guarded
from akgfix.ir.graph import Op, Shape
from akgfix.ir.index import Guard, Point, Var, inside, loops_over
from akgfix.ir.sizes import Extent, all_known, always_equal, known, product
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Operator,
    Reader,
    Result,
    attr,
    common_dtype,
    extents_attr,
    fill,
    flag,
    identity,
    magnitudes,
    normal_range,
    pointwise,
    widened,
)
from akgfix.ops.matmul import product_dtype
from akgfix.ops.reduction import sum_error
from akgfix.support.errors import UnsupportedError, brief, require


@dataclass(frozen=True, slots=True)
class _Window:
    """A window that slides over two adjacent axes, H and W, of `shape`."""

    shape: Shape
    axis: int  # of H
    size: Shape
    stride: Shape
    dilation: Shape = (1, 1)
    before: Shape = (0, 0)
    after: Shape = (0, 0)
    round_up: bool = False

    def span(self, n: int) -> Extent:
        return (self.size[n] - 1) * self.dilation[n] + 1

    def positions(self) -> Shape:
        require(min(self.size + self.stride + self.dilation) > 0, "window attrs must be positive")
        require(min(self.before + self.after) >= 0, "padding must not be negative")
        counts = []
        for n, stride in enumerate(self.stride):
            room = self.shape[self.axis + n] + self.before[n] + self.after[n] - self.span(n)
            require(room >= 0, f"the window {list(self.size)} is larger than the padded input")
            counts.append(((room + stride - 1) // stride if self.round_up else room // stride) + 1)
        return tuple(counts)

    def planes(self) -> int:
        return known(product(self.shape[: self.axis] + self.shape[self.axis + 2 :]))

    def padded_size(self) -> int:
        """The elements that `views` copies."""
        extents = self.shape[self.axis : self.axis + 2]
        lengths = zip(self.before, extents, self.after, self.stride, strict=True)
        return self.planes() * known(product(sum(parts) for parts in lengths))

    def source(self, point: Point, offsets: tuple[Var, ...]) -> tuple[Point, Guard]:
        """The element under a window, where `point` has the window's position for H and W."""
        moved = list(point)
        for n in (0, 1):
            start = point[self.axis + n] * self.stride[n] - self.before[n]
            moved[self.axis + n] = start + offsets[n].index * self.dilation[n]
        return tuple(moved), inside(moved, self.shape)

    def views(self, x: Array, padding: float = 0) -> Array:
        """All windows: H and W count positions, and two last axes run over a window."""
        widths, key = [(0, 0)] * x.ndim, [slice(None)] * x.ndim
        for n, count in enumerate(self.positions()):
            widths[self.axis + n] = (known(self.before[n]), known(self.after[n] + self.stride[n]))
            key[self.axis + n] = slice(0, count * self.stride[n], self.stride[n])
        padded = np.pad(x, widths, constant_values=padding)
        spans, axes = (self.span(0), self.span(1)), (self.axis, self.axis + 1)
        windows = np.lib.stride_tricks.sliding_window_view(padded, all_known(spans), axes)
        return windows[(*key, *(slice(None, None, step) for step in self.dilation))]


def _blocked(op: Op) -> bool:
    return op.attrs.get("data_format") == "NC1HWC0"


def _conv_window(op: Op) -> _Window:
    x, w = op.inputs
    ranks = (5, 6) if _blocked(op) else (4, 4)
    require((len(x.shape), len(w.shape)) == ranks, f"{x} and {w} should have ranks {ranks}")
    stride = extents_attr(op, "stride", (1, 1))[-2:]
    require(len(stride) == 2, "attr stride needs an entry for H and one for W")
    if not _blocked(op):  # AKG pads and dilates nothing here, whatever the attrs say
        return _Window(x.shape, 1, w.shape[1:3], stride)
    pad, dilation = (
        extents_attr(op, "pad", (0,) * 4, count=4),
        extents_attr(op, "dilation", (1, 1), count=2),
    )
    return _Window(
        x.shape, 2, w.shape[2:4], stride, dilation=dilation, before=pad[::2], after=pad[1::2]
    )


def _infer_conv(op: Op) -> Result:
    common_dtype(op.inputs, "float")
    (x, w), positions = op.inputs, _conv_window(op).positions()
    if not _blocked(op):
        agree, shape = always_equal(x.shape[3], w.shape[3]), (x.shape[0], *positions, w.shape[0])
    else:
        shape = (x.shape[0], w.shape[0], *positions, w.shape[5])
        if flag(op, "is_depth_wise"):
            agree = always_equal(
                (w.shape[0], w.shape[1], *w.shape[4:]), (x.shape[1], 1, 1, x.shape[4])
            )
        else:
            agree = always_equal((w.shape[1], w.shape[4]), (x.shape[1], x.shape[4]))
    require(agree, f"the channels of {x} and {w} differ")
    require(op.output.dtype.is_float, f"the result {op.output} must be a float")
    return shape, op.output.dtype


def _conv(op: Op, x: Array, w: Array) -> Array:
    """One position of the window at a time: all at once, NumPy would copy x for each of them."""
    formula, window = "nhvc,oc->nhvo", _conv_window(op)
    if _blocked(op):
        formula = "nahvo,abco->nahvo" if flag(op, "is_depth_wise") else "nbhvc,abco->nahvo"
    windows, weights = window.views(x), np.moveaxis(w, (window.axis, window.axis + 1), (-2, -1))
    total = np.zeros(op.output.shape)
    for p, q in np.ndindex(window.size):
        total += np.einsum(
            formula, widened(windows[..., p, q]), widened(weights[..., p, q]), optimize=True
        )
    return total


def _conv_temporaries(op: Op) -> int:
    (x, w), window = op.inputs, _conv_window(op)
    under_one_position = window.planes() * known(product(window.positions()))
    wide = (
        16 * (under_one_position + w.static_size // known(product(window.size)))
        + 24 * op.output.static_size
    )
    return x.static_nbytes + w.static_nbytes + max(x.dtype.size, 4) * window.padded_size() + wide


def _lower_conv(op: Op, read: Reader) -> list[Store]:
    window, w_shape = _conv_window(op), op.inputs[1].shape
    init = fill(read.result(), 0)
    inner = loops_over(w_shape[1:5] if _blocked(op) else w_shape[1:], "k")
    k = [loop.index for loop in inner]
    if not _blocked(op):
        n, h, v, o = init.point
        (at, guard), weight = window.source((n, h, v, k[2]), inner[:2]), (o, *k)
    else:
        n, a, h, v, o = init.point
        depthwise = flag(op, "is_depth_wise")
        channel = (a, o) if depthwise else (k[0], k[3])
        at, guard = window.source((n, channel[0], h, v, channel[1]), inner[1:3])
        weight = (a, *k, o)
    wide = product_dtype(op)
    product = call("mul", cast(read(0, at, guard), wide), cast(read(1, weight), wide))
    value = guarded(guard, product, Const(0, wide))
    return [init, Store(init.tensor, init.point, value, init.loops + inner, "add")]


def _conv_error(op: Op, result: Array, x: Array, w: Array) -> Array:
    return sum_error(w.size) * _conv(op, np.abs(x), np.abs(w))


def _is_open_conv(op: Op, x: Array, w: Array) -> Array:
    """Padding may be skipped or multiplied, which differs for a weight that is not finite."""
    window, greatest = _conv_window(op), max(normal_range(op.output.dtype)[1], 3.4e38)
    overflows = _conv(op, magnitudes(x), magnitudes(w)) > greatest
    if not any(window.before + window.after) or np.isfinite(w).all():
        return overflows
    return overflows | np.isnan(_conv(op, np.zeros_like(x), w))


def _pool_window(op: Op) -> _Window:
    x = op.inputs[0]
    layout = attr(op, "data_layout", str, "NHWC")
    if not layout.startswith(("NHWC", "NCHW", "NC1HWC0")):
        raise UnsupportedError(f"pooling in layout {brief(layout)}")
    axis = 1 if layout.startswith("NHWC") else 2
    require(len(x.shape) >= 4, f"{x} should have rank 4 or more")
    if flag(op, "global"):
        return _Window(x.shape, axis, x.shape[axis : axis + 2], (1, 1))
    size, stride = extents_attr(op, "kernel_size", count=2), extents_attr(op, "strides", count=2)
    pad = extents_attr(op, "pad", (0,) * 4, count=4)
    return _Window(
        x.shape,
        axis,
        size,
        stride,
        dilation=(1, 1),
        before=pad[:2],
        after=pad[2:],
        round_up=flag(op, "round_mode"),
    )


def _averages(op: Op) -> bool:
    kind = attr(op, "pool_type", str).lower()
    require(kind in ("max", "avg"), f"pool_type must be max or avg, not {brief(kind)}")
    return bool(kind == "avg")


def _infer_pool(op: Op) -> Result:
    window, kinds = _pool_window(op), "float" if _averages(op) else "float int uint"
    shape = (*window.shape[: window.axis], *window.positions(), *window.shape[window.axis + 2 :])
    return shape, common_dtype(op.inputs, kinds)


def _pool(op: Op, x: Array) -> Array:
    if _averages(op):
        return _pool_window(op).views(widened(x)).mean(axis=(-2, -1))
    return _pool_window(op).views(widened(x), op.inputs[0].dtype.lowest).max(axis=(-2, -1))


def _lower_pool(op: Op, read: Reader) -> list[Store]:
    window, total = _pool_window(op), read.result()
    result, combine = total, "add" if _averages(op) else "max"
    if combine == "add":
        total = read.scratch("sum", total.shape, FLOAT32 if total.dtype.size < 4 else total.dtype)
    neutral = Const(identity(combine, total.dtype), total.dtype)
    init, inner = fill(total, neutral.value), loops_over(window.size, "k")
    at, guard = window.source(init.point, inner)
    value = guarded(guard, cast(read(0, at, guard), total.dtype), neutral)
    stores = [init, Store(total, init.point, value, init.loops + inner, combine)]
    if combine == "add":
        count = product(window.size)
        stores.append(
            pointwise(result, lambda p: cast(call("div", Load(total, p), count), result.dtype))
        )
    return stores


def _pool_error(op: Op, result: Array, x: Array) -> Array:
    error = sum_error(known(product(_pool_window(op).size))) if _averages(op) else 0.0
    return error * _pool(op, np.abs(x))


def _pool_temporaries(op: Op) -> int:
    return (
        16 * op.inputs[0].static_size
        + 8 * _pool_window(op).padded_size()
        + 32 * op.output.static_size
    )


OPERATORS = (
    Operator(
        "Conv2D",
        "contraction",
        (2, 2),
        _infer_conv,
        _conv,
        stores=_lower_conv,
        error=_conv_error,
        is_open=_is_open_conv,
        temporaries=_conv_temporaries,
    ),
    Operator(
        "Pool2D",
        "reduction",
        (1, 1),
        _infer_pool,
        _pool,
        stores=_lower_pool,
        error=_pool_error,
        temporaries=_pool_temporaries,
    ),
)
