"""Follow a wrong element back through a kernel: to its inputs, and to where it became special."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.findings import InputValue
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import as_tuple, steps, written
from akgfix.ops.pointwise import operand_shapes
from akgfix.testing.marks import only_moves

_SHOWN = 3  # elements of one input
Needed = dict[str, Array]  # by tensor, a flag for each element


@dataclass(frozen=True, eq=False)
class Case:
    """A wrong element, in the slab of a kernel in which it was found."""

    kernel: Kernel
    inputs: Mapping[str, Array]
    tensor: Tensor
    index: tuple[int, ...]
    actual: Array
    is_special: bool


@dataclass(frozen=True, eq=False)
class Origin:
    """What an element is computed from."""

    inputs: Needed
    ops: Mapping[int, Array]  # by position, the flags of its first result, packed into bits


def origin_of(case: Case) -> Origin:
    needed: Needed = {case.tensor.name: np.zeros(case.tensor.shape, bool)}
    needed[case.tensor.name][case.index] = True
    ops = {}
    for position, op in reversed(list(enumerate(case.kernel.ops))):
        results = [needed.pop(tensor.name, None) for tensor in written(op)]
        if any(flags is not None for flags in results):
            ops[position] = np.packbits(False if results[0] is None else results[0])
            for tensor, flags in zip(op.inputs, _operands_of(op, results), strict=True):
                if not tensor.is_constant and flags.any():
                    needed[tensor.name] = flags | needed.get(tensor.name, False)
    return Origin(needed, ops)


def _operands_of(op: Op, results: Sequence[Array | None]) -> Iterator[Array]:
    entry, flags = OPERATORS[op.name], results[0]
    if entry.family == "elementwise" and flags is not None:
        for tensor, shape in zip(op.inputs, operand_shapes(op), strict=True):
            shape = (1,) * (flags.ndim - len(shape)) + shape
            yield flags.any(tuple(n for n, e in enumerate(shape) if e == 1)).reshape(tensor.shape)
    elif entry.reduces and flags is not None:
        axes, shape = entry.reduces(op), op.inputs[0].static_shape
        kept = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
        yield np.broadcast_to(flags.reshape(kept), shape)
    elif only_moves(op):
        yield from _moved(op, results)
    elif op.name == "MatMul" and flags is not None and _is_plain_product(op):
        rows, columns = flags.any(1)[:, None], flags.any(0)[None]
        a, b = (op.attrs.get(f"transpose_{side}") for side in "ab")
        yield np.broadcast_to(rows.T if a else rows, op.inputs[0].static_shape)
        yield np.broadcast_to(columns.T if b else columns, op.inputs[1].static_shape)
    else:
        yield from (np.broadcast_to(True, tensor.static_shape) for tensor in op.inputs)


def _is_plain_product(op: Op) -> bool:
    return [len(tensor.shape) for tensor in op.inputs] == [2, 2] and not op.attrs.get("pack_b")


def _moved(op: Op, results: Sequence[Array | None]) -> Iterator[Array]:
    """The operator moves numbers in place of its operands. Their fraction tells them from pads."""
    starts = np.cumsum([0, *(tensor.size for tensor in op.inputs)])
    numbers = np.arange(starts[-1]) + 2.0**-20
    pieces = (
        x.reshape(t.shape) for x, t in zip(np.split(numbers, starts[1:-1]), op.inputs, strict=True)
    )
    taken = np.zeros(starts[-1], bool)
    for flags, value in zip(
        results, as_tuple(OPERATORS[op.name].evaluate(op, *pieces)), strict=True
    ):
        if flags is not None:
            found = np.reshape(value, flags.shape)[flags]
            taken[found[found % 1 == 2.0**-20].astype(np.int64)] = True
    yield from (
        x.reshape(t.shape) for x, t in zip(np.split(taken, starts[1:-1]), op.inputs, strict=True)
    )


def input_values(
    case: Case, origin: Origin, offsets: Mapping[str, tuple[int, ...]]
) -> Iterator[InputValue]:
    """Of an input that gives many elements, those that are least ordinary.

    `offsets` place the slab in the whole tensors.
    """
    for tensor in (t for t in case.kernel.inputs if t.name in origin.inputs):
        flags, array = origin.inputs[tensor.name], case.inputs[tensor.name]
        ranked: list[tuple[int, int]] = []
        start, count = 0, int(np.count_nonzero(flags))
        for block in blocks(tensor.static_shape):
            places = np.flatnonzero(flags[block])
            values = array[block].ravel()[places]
            ranks = np.where(~np.isfinite(values), 0, np.where(values == 0, 1, 2))
            best = np.argsort(ranks, kind="stable")[:_SHOWN]
            ranked += zip(ranks[best].tolist(), (start + places[best]).tolist(), strict=True)
            start += flags[block].size
        for _, place in sorted(ranked)[:_SHOWN]:
            index = np.unravel_index(place, tensor.shape)
            whole = tuple(
                int(i) + offset for i, offset in zip(index, offsets[tensor.name], strict=True)
            )
            yield InputValue(tensor.name, whole, str(array[index]), count)


def first_to_meet_a_special(case: Case, origin: Origin) -> Op | None:
    """The first operator that computes with an infinity or a NaN or makes one."""
    for position, (op, operands, results) in enumerate(steps(case.kernel, case.inputs)):
        if position not in origin.ops or only_moves(op):
            continue
        flags = np.unpackbits(origin.ops[position], count=op.output.size).reshape(op.output.shape)
        pairs = [
            (flags > 0, results[0]),
            *zip(_operands_of(op, [flags > 0]), operands, strict=True),
        ]
        if any(not np.isfinite(values[where]).all() for where, values in pairs):
            return op
    return None
