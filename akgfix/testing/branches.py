"""Which sides of its thresholds a kernel takes on some inputs, to choose telling sets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import observable
from akgfix.ops.meaning import spread_out, steps, written
from akgfix.testing.landmarks import COMPARING
from akgfix.testing.marks import TESTS_OF_SPECIALS
from akgfix.testing.styles import NARROW

Candidate = TypeVar("Candidate")
_ON_ZERO = ("Select", "Relu", "Abs", "Sign", "LogicalNot", "LogicalAnd", "LogicalOr", "Clip")
_MOST_PAIRED = 12  # branches on scalars. A later one may hide an earlier one, so pairs count


def is_threshold(op: Op) -> bool:
    return op.name in (*COMPARING, *_ON_ZERO, *TESTS_OF_SPECIALS)


def outcomes(kernel: Kernel, inputs: Mapping[str, Array], has_specials: bool) -> set[object]:
    """The kinds of value that each operator gives, and the sides that each threshold takes.

    Among finite inputs a side does not count if a result is all NaN, since that would hide it.
    """
    kinds: set[object] = set()
    sides: set[object] = set()
    of_scalars: list[object] = []
    shown, is_hidden = {tensor.name for tensor in observable(kernel)}, False
    with np.errstate(all="ignore"):
        for number, (op, operands, results) in enumerate(steps(kernel, inputs)):
            if op.output.dtype.kind == "complex" or not op.output.size:
                continue
            kinds.update((number, kind) for kind in _kinds(results[0]))
            if is_threshold(op):
                taken = [(number, side) for side in _sides(op, operands)]
                sides.update(taken)
                of_scalars += taken if op.output.size < NARROW and len(taken) == 1 else []
            for tensor, value in zip(written(op), results, strict=True):
                is_hidden |= tensor.name in shown and not np.isfinite(value).any()
    if is_hidden and not has_specials:
        return kinds
    pairs = {
        pair
        for n in range(0, len(of_scalars), _MOST_PAIRED // 2)
        for pair in combinations(of_scalars[n : n + _MOST_PAIRED], 2)
    }
    return kinds | sides | pairs


def _kinds(values: Array) -> Iterator[str]:
    values = values.astype(np.float64)
    least, greatest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    tests = {
        "-inf": least == -np.inf,
        "inf": greatest == np.inf,
        "nan": np.isnan(values).any(),
        "zero": not values.all(),
    }
    return (kind for kind, holds in tests.items() if holds)


def _sides(op: Op, operands: Sequence[Array]) -> Iterator[str]:
    first, *others = spread_out(op, operands)
    second = others[0] if op.name in COMPARING else 0
    tests = {"<": first < second, "=": first == second, ">": first > second}
    return (side for side, holds in tests.items() if holds.any())


def most_telling(
    candidates: Sequence[Candidate], outcomes_of: Callable[[Candidate], set[object]], most: int
) -> list[Candidate]:
    """Again and again the one with the most outcomes that are not yet covered."""
    left = [outcomes_of(candidate) for candidate in candidates]
    chosen: list[Candidate] = []
    while len(chosen) < most and any(left):
        best = max(range(len(left)), key=lambda n: len(left[n]))
        chosen.append(candidates[best])
        covered = left[best]
        left = [found - covered for found in left]
    return chosen
