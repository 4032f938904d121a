"""A second limit, for long chains in which an enclosure is far wider than any real error.

An enclosure forgets that two values share an error. In x - tanh(x) / 2 the two errors partly
cancel, but the two widths add, and each repetition multiplies the excess. Runs in which every
value takes one random end of its range do not forget, and show how far a result really moves.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS, observable
from akgfix.ops.base import EPSILON
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import converted, written
from akgfix.testing.enclosure import Enclosure
from akgfix.testing.tolerance import Rounding, enclose, error_bound

MANY_PATHS = 32
_CONTRACTION_PATHS = 8  # its terms' errors have mixed signs, and their widths all add
_RUNS = 12


def paths(kernel: Kernel, rounding: Rounding) -> dict[str, int]:
    """Along how many paths errors reach each tensor, up to MANY_PATHS. It is 0 for an exact one."""
    counts: dict[str, int] = {}
    for op in kernel.ops:
        count = sum(counts.get(t.name, 0) for t in set(op.inputs) if not t.is_constant)
        if OPERATORS[op.name].family == "contraction":
            count *= _CONTRACTION_PATHS
        count = min(max(count, bool(error_bound(op, rounding))), MANY_PATHS)
        counts.update((tensor.name, count) for tensor in written(op))
    return counts


def spreads(
    kernel: Kernel, inputs: Mapping[str, Array], rounding: Rounding
) -> dict[str, Enclosure]:
    """The least and the greatest value that each result takes in some disturbed runs."""
    seen = {tensor.name: Enclosure.empty(tensor) for tensor in observable(kernel)}
    narrow = partial(_disturbed, np.random.default_rng(0), paths(kernel, rounding))
    for _ in range(_RUNS):
        _record(seen, enclose(kernel, inputs, rounding, narrow))
    return seen


def _record(seen: Mapping[str, Enclosure], run: Mapping[str, Enclosure]) -> None:
    for name, result in run.items():
        for block in blocks(result.low.shape):
            seen[name][block].include(result.low[block])


def _disturbed(
    rng: np.random.Generator, counts: Mapping[str, int], op: Op, result: Enclosure
) -> Enclosure:
    """One end of each range. Arithmetic on inexact operands may round the other way as well."""
    dtype = op.output.dtype
    rounds = OPERATORS[op.name].family == "elementwise" and dtype.is_float
    if result.is_exact and not (rounds and counts[op.output.name]):
        return result
    values = np.empty_like(result.low)
    for block in blocks(values.shape):
        piece = result[block]
        goes_up = rng.integers(0, 2, piece.low.shape, bool)
        if result.is_exact:
            factor = 1 + np.where(goes_up, 1, -1) * EPSILON[dtype.name]
            values[block] = converted(piece.low.astype(np.float64) * factor, dtype)
        else:
            values[block] = np.where(goes_up, piece.high, piece.low)
    return Enclosure.exactly(values)
