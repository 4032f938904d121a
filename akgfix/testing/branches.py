"""Which sides of its thresholds a kernel takes on some inputs, to choose telling sets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TypeVar

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import observable
from akgfix.ops.meaning import apply, evaluate, spread_out, steps, written
from akgfix.testing.landmarks import COMPARING
from akgfix.testing.marks import TESTS_OF_SPECIALS
from akgfix.testing.styles import NARROW

Candidate = TypeVar("Candidate")
_ON_ZERO = ("Select", "Relu", "Abs", "Sign", "LogicalNot", "LogicalAnd", "LogicalOr", "Clip")
_MOST_PAIRED = 12
_Side = tuple[int, str]  # of the operator with that number
_OPPOSITES = {"Maximum": "Minimum", "Minimum": "Maximum"}
_FLIPPED_OPERATORS = 4000  # evaluated in one search, to learn which sides decide a result
_MOST_HIDDEN = 8  # sets, after which a side is given up
_CLEAR = 0.05  # of a result


def is_threshold(op: Op) -> bool:
    return op.name in (*COMPARING, *_ON_ZERO, *TESTS_OF_SPECIALS)


class Search:
    """Judges one set of inputs after another, on the reference alone."""

    def __init__(self, kernel: Kernel, has_specials: bool) -> None:
        self.kernel, self.has_specials = kernel, has_specials
        self.flips_left = _FLIPPED_OPERATORS // len(kernel.ops)
        self.hidden: Counter[_Side] = Counter()  # tries of a side; the most, once it has decided

    def outcomes(self, inputs: Mapping[str, Array]) -> set[object]:
        """The kinds of value that each operator gives, and the sides that each threshold takes.

        Among finite inputs a side does not count if a result is all NaN, since that would hide it.
        """
        kinds: set[object] = set()
        sides: set[object] = set()
        of_scalars: list[_Side] = []
        shown, found = {tensor.name for tensor in observable(self.kernel)}, {}
        with np.errstate(all="ignore"):
            for number, (op, operands, results) in enumerate(steps(self.kernel, inputs)):
                if op.output.dtype.kind == "complex" or not op.output.size:
                    continue
                kinds.update((number, kind) for kind in _kinds(results[0]))
                if is_threshold(op):
                    taken = [(number, side) for side in _sides(op, operands)]
                    sides.update(taken)
                    of_scalars += taken if op.output.size < NARROW and len(taken) == 1 else []
                pairs = zip(written(op), results, strict=True)
                found.update({t.name: value for t, value in pairs if t.name in shown})
            if not self.has_specials and not all(np.isfinite(x).any() for x in found.values()):
                return kinds
            deciding = {("decides", *x) for x in of_scalars if self._decides(x, inputs, found)}
        return kinds | sides | deciding | _pairs(of_scalars)

    def _decides(
        self, side: _Side, inputs: Mapping[str, Array], results: Mapping[str, Array]
    ) -> bool:
        """The first set on which the other answer would clearly change a result."""
        op = self.kernel.ops[side[0]]
        can_flip = op.name in _OPPOSITES or op.output.dtype.kind == "bool"
        if not (can_flip and self.flips_left and self.hidden[side] < _MOST_HIDDEN):
            return False
        self.flips_left -= 1
        flipped = evaluate(self.kernel, inputs, partial(_with_flipped, op))
        decides = not all(
            np.allclose(flipped[name], value, _CLEAR, 0, equal_nan=True)
            for name, value in results.items()
        )
        self.hidden[side] += _MOST_HIDDEN if decides else 1
        return decides


def _with_flipped(flipped: Op, op: Op, operands: Sequence[Array]) -> list[Array]:
    if op is not flipped:
        return apply(op, operands)
    if op.name in _OPPOSITES:
        return apply(replace(op, name=_OPPOSITES[op.name]), operands)
    return [~result for result in apply(op, operands)]


def _pairs(sides: Sequence[_Side]) -> set[object]:
    """Of branches on scalars that lie near each other. A later one may hide an earlier one."""
    return {
        pair
        for n in range(0, len(sides), _MOST_PAIRED // 2)
        for pair in combinations(sides[n : n + _MOST_PAIRED], 2)
    }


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
    tests["unordered"] = (first != first) | (second != second)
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
