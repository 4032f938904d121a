"""ConfusionMatrix: sample i adds its weight at flat offset labels[i] * K + predictions[i]."""

from __future__ import annotations

from dataclasses import dataclass, replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import INT64
from akgfix.ir.expr import Const, Coordinate, Expr, Load, all_of, call, cast, data_index
from akgfix.ir.graph import Op
from akgfix.ir.index import ZERO, Index, Var, constant, tighten, unravel
from akgfix.ir.sizes import always_equal
from akgfix.ir.store import Store
from akgfix.ops.base import Interval, Operator, Reader, Result, attr, dtype_attr, fill, integer
from akgfix.ops.indexing import rounding_of
from akgfix.support.errors import brief, require

DTYPES = ("float32", "int32", "float16", "int8", "uint8")  # in the order of their TilingKey codes
MOST_CLASSES = 4096


@dataclass(frozen=True, slots=True)
class Partition:
    """How a device shares the work among cores. As attr `partition`, it changes the lowering."""

    strategy: str
    cores: int
    share: int  # samples per core, or rows of the result for `determine`
    window: int  # cells of a core's private matrix


def classes(op: Op) -> int:
    count = integer(op, "num_classes")
    require(1 <= count <= MOST_CLASSES, f"num_classes is {count}, outside [1, {MOST_CLASSES}]")
    return count


def has_weights(op: Op) -> bool:
    return len(op.inputs) == 3 and op.inputs[2].size > 0


def _infer(op: Op) -> Result:
    labels, predictions = op.inputs[:2]
    for tensor in op.inputs:
        require(len(tensor.shape) == 1 and not tensor.rank0, f"{tensor} must be one-dimensional")
    require(labels.dtype.name in DTYPES, f"the dtype of {labels} is none of {', '.join(DTYPES)}")
    require(labels.dtype == predictions.dtype, f"{labels} and {predictions} differ in dtype")
    require(
        always_equal(labels.shape, predictions.shape),
        f"{labels} and {predictions} differ in length",
    )
    name = attr(op, "dtype", str)
    require(name in DTYPES, f"attr dtype {brief(name)} is none of {', '.join(DTYPES)}")
    for weights in op.inputs[2:] if has_weights(op) else ():
        require(
            always_equal(weights.shape, labels.shape), f"{labels} and {weights} differ in length"
        )
        require(
            weights.dtype.name == name, f"the weights {weights} must be {name}, like the result"
        )
    return (classes(op), classes(op)), dtype_attr(op, "dtype")


def _offsets(op: Op, labels: Array, predictions: Array) -> tuple[Array, Array]:
    """The cells of the samples that count, and which samples those are."""
    pair = np.stack([labels, predictions]).astype(np.float64)
    usable = (np.abs(pair) < 2**31).all(axis=0) | (labels.dtype.kind != "f")
    label, prediction = np.where(usable, pair, 0).astype(np.int64)
    offsets = label * classes(op) + prediction
    counted = usable & (offsets >= 0) & (offsets < classes(op) ** 2)
    return offsets[counted], counted


def _evaluate(op: Op, labels: Array, predictions: Array, *weights: Array) -> Array:
    offsets, counted = _offsets(op, labels, predictions)
    result = np.zeros(classes(op) ** 2, op.output.dtype.numpy)
    np.add.at(result, offsets, weights[0][counted] if has_weights(op) else result.dtype.type(1))
    return result


def _screen(op: Op, labels: Array, predictions: Array, *_: Array) -> str | None:
    dropped = int((~_offsets(op, labels, predictions)[1]).sum())
    return f"dropped {dropped:,} of {len(labels):,} samples: they name no cell" if dropped else None


def _error(op: Op, result: Array, *operands: Array) -> Array:
    """Adding in the samples' order is exact. Any other order may round once for each term."""
    partition = op.attrs.get("partition")
    in_order = not isinstance(partition, Partition) or partition.strategy == "determine"
    return 0 if in_order else _order_error(op, result, *operands)


def _order_error(
    op: Op, result: Array, labels: Array, predictions: Array, *weights: Array
) -> Array:
    offsets, counted = _offsets(op, labels, predictions)
    sizes = np.abs(weights[0][counted].astype(float)) if has_weights(op) else None
    terms, total = (np.bincount(offsets, w, result.size) for w in (None, sizes))
    return rounding_of(result, terms, total)


def _temporaries(op: Op) -> int:
    return 80 * op.inputs[0].static_size + 40 * op.output.static_size


def _sample(op: Op, read: Reader, index: Index) -> tuple[Expr, Expr, Expr]:
    """A sample's flat offset, its weight, and whether it counts."""
    pair = [read(0, [index]), read(1, [index])]
    label, prediction = (cast(value, INT64) for value in pair)
    offset = call("add", call("mul", label, classes(op)), prediction)
    usable = [call("lt", call("abs", x), 2.0**31) for x in pair if x.dtype.is_float]
    counts = all_of([*usable, *_between(offset, classes(op) ** 2)])
    return offset, read(2, [index]) if has_weights(op) else Const(1, op.output.dtype), counts


def _between(value: Expr, limit: int) -> list[Expr]:
    return [call("ge", value, 0), call("lt", value, limit)]


def _stores(op: Op, read: Reader) -> list[Store]:
    result, partition = read.result(), op.attrs.get("partition")
    if not op.inputs[0].size:
        return [fill(result, 0)]
    if isinstance(partition, Partition) and partition.strategy == "determine":
        return _by_rows(op, read, partition)
    loops, where = (Var("i", op.inputs[0].size),), ()
    index = loops[0].index
    if isinstance(partition, Partition):
        loops = (Var("core", partition.cores), Var("i", partition.share))  # type: ignore[assignment]
        index = loops[0].index * partition.share + loops[-1].index
        where = tighten([op.inputs[0].size - 1 - index])  # type: ignore[assignment]
    offset, weight, counts = _sample(op, read, index)
    cell = unravel(data_index(offset, result.size), result.shape)
    count = Store(result, cell, weight, loops, "add", where=where, when=counts, unordered=True)
    if isinstance(partition, Partition) and partition.window:
        return [fill(result, 0), *_through_windows(read, partition, count, offset)]
    return [fill(result, 0), count]


def _through_windows(read: Reader, partition: Partition, count: Store, offset: Expr) -> list[Store]:
    """For each window of cells, a core counts in a private matrix, and adds that to the result."""
    result, size = count.tensor, partition.window
    (core, sample), cell = count.loops, Var("cell", size)
    window = Var("window", -(-result.size // size))
    private = read.scratch("private", (core.extent, size), result.dtype)
    slot, place = (core.index, cell.index), window.index * size + cell.index
    local = call("sub", offset, Coordinate(window.index * size))
    assert count.when
    when = all_of([count.when, *_between(local, size)])
    steps = [
        Store(private, slot, Const(0, result.dtype), (window, core, cell)),
        replace(count, tensor=private, point=(core.index, data_index(local, size)), when=when,
                loops=(window, core, sample)),
        Store(result, unravel(place, result.shape), Load(private, slot), (window, core, cell),
              "add", where=tighten([result.size - 1 - place])),
    ]  # fmt: skip
    return [
        replace(s, phase=1, time=(ZERO, window.index, constant(n), core.index, s.loops[-1].index))
        for n, s in enumerate(steps)
    ]


def _by_rows(op: Op, read: Reader, partition: Partition) -> list[Store]:
    """Each core scans all samples in order, and keeps those that fall in its own rows."""
    result, k = read.result(), classes(op)
    core, row, column = Var("core", partition.cores), Var("row", partition.share), Var("column", k)
    sample, size = Var("i", op.inputs[0].size), partition.share * k
    private = read.scratch("private", (core.extent, size), result.dtype)
    offset, weight, counts = _sample(op, read, sample.index)
    local = call("sub", offset, Coordinate(core.index * size))
    slot, place = (core.index, row.index * k + column.index), core.index * row.extent + row.index
    cells, when = (core, row, column), all_of([counts, *_between(local, size)])
    steps = [
        Store(private, slot, Const(0, result.dtype), cells),
        Store(
            private, (core.index, data_index(local, size)), weight, (core, sample), "add", when=when
        ),
        Store(
            result,
            (place, column.index),
            Load(private, slot),
            cells,
            where=tighten([k - 1 - place]),
        ),
    ]
    return [
        replace(s, time=(ZERO, core.index, constant(n), *(loop.index for loop in s.loops[1:])))
        for n, s in enumerate(steps)
    ]


def _domains(op: Op) -> dict[int, Interval]:
    return dict.fromkeys((0, 1), (0, classes(op) - 1))


OPERATORS = (
    Operator(
        "ConfusionMatrix", "indexing", (2, 3), _infer, _evaluate,
        stores=_stores, domains=_domains, error=_error, order_error=_order_error, screen=_screen,
        erratic=lambda op: True, takes_any_values=False,
        temporaries=_temporaries, is_static=True,
    ),
)  # fmt: skip
