"""Matrix products."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT32, DType
from akgfix.ir.expr import Const, Expr, call, cast, guarded
from akgfix.ir.graph import NZ, Op, Shape
from akgfix.ir.index import ZERO, Index, Point, Var, loops_over, point_of, tighten, unravel
from akgfix.ir.sizes import Extent, UnequalError, always_equal, ceil_div, known, may_differ
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Operator,
    Reader,
    Result,
    broadcast_point,
    broadcast_shapes,
    common_dtype,
    dtype_attr,
    flag,
    magnitudes,
    normal_range,
    pointwise,
    require_equal,
    widened,
)
from akgfix.ops.layout import from_nz, logical_point, nz_point, to_nz
from akgfix.ops.reduction import sum_error
from akgfix.support.errors import require

_PANELS = {"avx": 24, "avx2": 24, "avx512": 48}  # any other feature packs 12 columns


@dataclass(frozen=True, slots=True)
class _Matrix:
    """An operand as the product sees it: after NZ unpacking and its transpose."""

    batch: Shape
    rows: Extent
    columns: Extent
    nz: bool
    transposed: bool

    def point(self, batch: Point, result: Shape, row: Index, column: Index) -> Point:
        outer = broadcast_point(batch, self.batch, result[: len(batch)]) if self.batch else ()
        point = (*outer, column, row) if self.transposed else (*outer, row, column)
        return nz_point(point) if self.nz else point

    def view(self, x: Array) -> Array:
        x = from_nz(x) if self.nz else x
        return x.swapaxes(-1, -2) if self.transposed else x


def _matrix(op: Op, operand: int) -> _Matrix:
    tensor = op.inputs[operand]
    nz = op.attrs.get(("left_format", "right_format")[operand], tensor.format) == NZ
    shape = tensor.shape
    if nz:
        require(
            len(shape) >= 4 and always_equal(shape[-2:], (16, 16)), f"{tensor} is not in {NZ} form"
        )
        shape = (*shape[:-4], shape[-3] * 16, shape[-4] * 16)
    require(len(shape) >= 2, f"{tensor} is no matrix")
    name = ("transpose_a", "transpose_b")[operand]
    transposed = flag(op, name if name in op.attrs else f"transpose_x{operand + 1}")
    rows, columns = shape[:-3:-1] if transposed else shape[-2:]
    return _Matrix(shape[:-2], rows, columns, nz, transposed)


def _infer(op: Op) -> Result:
    common_dtype(op.inputs[:2], "float int uint")
    a, b = _matrix(op, 0), _matrix(op, 1)
    if may_differ(a.columns, b.rows):
        where = f"{a.columns} in {op.inputs[0]} and {b.rows} in {op.inputs[1]}"
        raise UnequalError(f"inner extents differ: {where}", [(a.columns, b.rows)])
    require(a.nz == b.nz, f"only one operand is in {NZ} form")
    require(not flag(op, "pack_b") or not (b.batch or b.nz), "pack_b needs one plain matrix")
    for bias in op.inputs[2:]:
        wanted = (*[1] * (len(bias.shape) - 1), b.columns)
        require_equal(bias.shape, wanted, f"the bias {bias} should have shape [{b.columns}]")
    tail = (b.columns // 16, a.rows // 16, 16, 16) if a.nz else (a.rows, b.columns)
    return (*broadcast_shapes([a.batch, b.batch]), *tail), dtype_attr(op)


def product_dtype(op: Op) -> DType:
    """Products of 16-bit floats are exact in float32."""
    dtype = max(op.inputs[0].dtype, op.output.dtype, key=lambda d: (d.is_float, d.size))
    return FLOAT32 if dtype.is_float and dtype.size < 4 else dtype


def _read_packed(op: Op, read: Reader, k: Index, n: Index) -> Expr:
    b, width, shape = _matrix(op, 1), _PANELS.get(op.feature, 12), op.inputs[1].shape
    full = b.columns // width * width
    in_full, in_last = tighten([full - 1 - n]), tighten([n - full])
    panel = n // width * (width * b.rows) + k * width + n % width
    last = k * (b.columns - full) + n + (full * b.rows - full)
    if not full:
        return read(1, unravel(last, shape))
    value = read(1, unravel(panel, shape), in_full)
    return guarded(in_full, value, read(1, unravel(last, shape), in_last))


def _unpack(op: Op, packed: Array) -> Array:
    b, width = _matrix(op, 1), _PANELS.get(op.feature, 12)
    panels = np.split(packed.ravel(), [n * b.rows for n in range(width, b.columns, width)])
    return np.hstack([panel.reshape(b.rows, -1) for panel in panels])


def _stores(op: Op, read: Reader) -> list[Store]:
    a, b, result = _matrix(op, 0), _matrix(op, 1), read.result()

    def start(point: Point) -> Expr:
        if len(op.inputs) < 3:
            return Const(0, result.dtype)
        column = (logical_point(point) if a.nz else point)[-1]
        return cast(read(2, (*[ZERO] * (len(op.inputs[2].shape) - 1), column)), result.dtype)

    init = pointwise(result, start, "init")
    *batch, m, n = logical_point(init.point) if a.nz else init.point
    inner = loops_over((a.columns // 16, 16), "k") if a.nz else (Var("k", a.columns),)
    k = inner[0].index * 16 + inner[1].index if a.nz else point_of(inner)[0]
    left = read(0, a.point(tuple(batch), result.shape, m, k))
    packed = flag(op, "pack_b")
    right = (
        _read_packed(op, read, k, n)
        if packed
        else read(1, b.point(tuple(batch), result.shape, k, n))
    )
    wide = product_dtype(op)
    product = call("mul", cast(left, wide), cast(right, wide))
    return [init, Store(result, init.point, product, init.loops + inner, "add")]


def _depth_at_once(op: Op) -> int:
    """Terms of each sum to take in one step, so that only a slice of an operand is in float64."""
    return max(ceil_div(known(_matrix(op, 0).columns), 16), 16)


def _temporaries(op: Op) -> int:
    """The operands' magnitudes, their unpacked copies, one slice of each, and a few products."""
    a, b = op.inputs[:2]
    unpacked = a.static_nbytes if _matrix(op, 0).nz else 0
    if _matrix(op, 1).nz or flag(op, "pack_b"):
        unpacked += b.static_nbytes
    depth = max(known(_matrix(op, 0).columns), 1)
    slices = 16 * (a.static_size + b.static_size) * min(_depth_at_once(op), depth) // depth
    return a.static_nbytes + b.static_nbytes + unpacked + slices + 40 * op.output.static_size


def _evaluate(op: Op, a: Array, b: Array, *bias: Array) -> Array:
    b = _unpack(op, b) if flag(op, "pack_b") and b.size else _matrix(op, 1).view(b)
    a, dtype, step = _matrix(op, 0).view(a), product_dtype(op).numpy, _depth_at_once(op)

    def partial_product(k: int) -> Array:
        left, right = a[..., k : k + step], b[..., k : k + step, :]
        return widened(left.astype(dtype)) @ widened(right.astype(dtype))

    product = partial_product(0)
    for k in range(step, a.shape[-1], step):
        product += partial_product(k)
    for row in bias:
        product = product + widened(row.astype(op.output.dtype.numpy)).ravel()
    return to_nz(product) if _matrix(op, 0).nz else product


def _error(op: Op, result: Array, *operands: Array) -> Array:
    return sum_error(known(_matrix(op, 0).columns)) * _evaluate(op, *map(np.abs, operands))


def _depends_on_order(op: Op, *operands: Array) -> Array:
    """The sum may overflow on the way, in one order and not in another."""
    greatest = max(normal_range(op.output.dtype)[1], 3.4e38) if op.output.dtype.is_float else np.inf
    return _evaluate(op, *map(magnitudes, operands)) > greatest


OPERATORS = tuple(
    Operator(
        name,
        "contraction",
        (2, 3),
        _infer,
        _evaluate,
        stores=_stores,
        error=_error,
        is_open=_depends_on_order,
        temporaries=_temporaries,
    )
    for name in ("MatMul", "BatchMatMul", "CudaBatchMatMul", "CpuBatchMatMul", "AicoreBatchMatMul")
)
