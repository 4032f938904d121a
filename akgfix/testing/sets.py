"""The sets of inputs that a kernel is run on after the ordinary one. They come from its graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS
from akgfix.ops.reduction import terms_per_result
from akgfix.poly.resize import axes_of, resized, tensors_of
from akgfix.testing import styles
from akgfix.testing.branches import Search, is_threshold, most_telling
from akgfix.testing.inputs import domains, draw, fixed_inputs
from akgfix.testing.landmarks import landmarks
from akgfix.testing.marks import jumps, may_trap
from akgfix.testing.styles import Input, Rng, Style, among, fractions, mixture, plain

_SEARCHED_SIZE = 4096  # elements, up to which a kernel is searched as it is
_SEARCHED_OPERATORS = 4000  # evaluated for one search, which sets the number of tries
_FEWEST_TRIES, _MOST_TRIES = 4, 96
_MOST_FINITE, _MOST_SPECIAL = 20, 6  # sets that are kept
_EXTREMES = ("ReduceMax", "ReduceMin", "Argmax", "Argmin")
Chooser = Callable[[Input, Rng], Style]


@dataclass(frozen=True, eq=False)
class InputSet:
    name: str
    choose: Chooser  # it must not depend on the size of a tensor, but for whether that is narrow
    number: int = 0  # tells the sets of one name apart
    has_specials: bool = False

    def fill(self, inputs: Sequence[Input], arrays: Mapping[str, Array], seed: int) -> None:
        for input in inputs:
            words = f"{self.name} {input.tensor.name}".encode(errors="replace")
            rng = np.random.default_rng([seed, self.number, *words])
            styles.fill(arrays[input.tensor.name], input, self.choose(input, rng), rng)


def free_inputs(kernel: Kernel) -> list[Input]:
    """Those that the sets fill. The others keep their ordinary values."""
    fixed, wanted, marks = fixed_inputs(kernel), domains(kernel), landmarks(kernel)
    divisors = {op.inputs[-1].name for op in kernel.ops if may_trap(op)}
    return [
        Input(tensor, wanted.get(tensor.name), marks[tensor.name], tensor.name in divisors)
        for tensor in kernel.inputs
        if tensor.name not in fixed and tensor.size
    ]


def input_sets(kernel: Kernel, inputs: Sequence[Input], seed: int) -> list[InputSet]:
    """Those without special values come first."""
    if not inputs:
        return []
    terms = _longest_reduction(kernel)
    found = [*_finite_sets(inputs, terms), *_searched(kernel, inputs, seed, has_specials=False)]
    found += _counting_sets(kernel)
    if any(input.tensor.dtype.real.is_float for input in inputs):
        found += [
            *_special_sets(inputs, terms),
            *_searched(kernel, inputs, seed, has_specials=True),
        ]
    return found


def _counting_sets(kernel: Kernel) -> Iterator[InputSet]:
    if any(map(_counts, kernel.ops)):
        sizes = mixture({styles.large_whole: 1, among(3, 5, 7, 11, 60, 1000): 1})
        yield InputSet("large whole numbers", _all(sizes))
    if any(op.name in _EXTREMES and op.inputs[0].dtype.is_integer for op in kernel.ops):
        yield InputSet("nothing but the least integer", _all(styles.at_an_end(False)))
        yield InputSet("nothing but the greatest integer", _all(styles.at_an_end(True)))


def _counts(op: Op) -> bool:
    """It takes a floor or a remainder, or computes with integers."""
    return op.output.dtype.is_integer or (jumps(op) and op.output.dtype.is_float)


def _longest_reduction(kernel: Kernel) -> int:
    lengths = []
    for op in kernel.ops:
        if OPERATORS[op.name].family == "reduction":
            lengths.append(terms_per_result(op))
        elif OPERATORS[op.name].family == "contraction":
            # Only the first operand counts: too long a guess would leave sparse inputs all zero.
            lengths.append(max(op.inputs[0].static_shape))
    return max(lengths, default=0)


def _all(style: Style, narrow: Style | None = None) -> Chooser:
    return lambda input, rng: narrow if narrow and input.is_narrow else style


def _edges() -> Style:
    shares = {styles.near_landmarks: 35, among(0): 22, among(1, -1): 8, plain: 20, styles.wide: 15}
    return mixture(shares)


def _specials() -> Style:
    return among(math.inf, -math.inf, math.nan, 0.0, -0.0)


def _finite_sets(inputs: Sequence[Input], terms: int) -> Iterator[InputSet]:
    yield InputSet("whole numbers", _all(styles.whole))
    yield InputSet("thresholds and constants", _all(_edges(), fractions))
    yield InputSet("wide magnitudes", _all(styles.wide, fractions))
    yield InputSet("tiny values", _all(styles.scaled(1e-7), fractions))
    yield InputSet("large means", _all(styles.around(1000), fractions))
    if not terms:
        return
    yield InputSet("positive values", _all(fractions))
    yield InputSet("negative values", _all(styles.negative, fractions))
    yield InputSet("zeros", _all(among(0), fractions))
    yield InputSet("ones", _all(among(1)))
    # So few that a sum of them is exact even in float16, and that a single one decides a maximum.
    largest = max(inputs, key=lambda input: input.tensor.size)
    for count in (2, 64) if terms > 256 else (2,):
        sparse = mixture({among(0): terms, among(1, 2, -1): count})
        yield InputSet(
            "a few whole numbers among zeros", _only(largest, sparse, among(1, 2)), count
        )


def _only(one: Input, style: Style, others: Style) -> Chooser:
    return lambda input, rng: style if input is one else others


def _special_sets(inputs: Sequence[Input], terms: int) -> Iterator[InputSet]:
    def special(name: str, style: Style, number: int = 0) -> InputSet:
        is_any_wide = not all(input.is_narrow for input in inputs)
        return InputSet(name, _all(style, fractions if is_any_wide else None), number, True)

    yield special("zeros, infinities and NaN", mixture({plain: 6, _specials(): 4}))
    if terms or len(inputs) > 3:
        # Most rows, and most elements of a long formula, meet only one of them.
        share = {plain: max(terms, 2) * len(inputs), _specials(): 1.5}
        yield special("a few infinities and NaN", mixture(share))
    for value in (-math.inf, math.inf, math.nan) if terms else ():
        yield special(f"nothing but {value}", among(value))


def _searched(
    kernel: Kernel, inputs: Sequence[Input], seed: int, has_specials: bool
) -> list[InputSet]:
    """A scalar takes one side of a branch in each set, so many are tried on the reference alone."""
    is_scalar = any(is_threshold(op) and op.output.size < styles.NARROW for op in kernel.ops)
    if not is_scalar and not any(input.is_narrow for input in inputs):
        return []
    name = "special values of scalars" if has_specials else "the sides of branches"
    choose = _varied_specials if has_specials else _varied
    count = min(max(_SEARCHED_OPERATORS // len(kernel.ops), _FEWEST_TRIES), _MOST_TRIES)
    if has_specials or not any(map(is_threshold, kernel.ops)):
        count = max(count // 8, _FEWEST_TRIES)
    tries = [InputSet(name, choose, number, has_specials) for number in range(count)]
    if not (small := _small(kernel)):
        return tries[:_FEWEST_TRIES]
    arrays, search = draw(small, seed), Search(small, has_specials)

    def outcomes_of(one: InputSet) -> set[object]:
        one.fill(inputs, arrays, seed)
        return search.outcomes(arrays)

    return most_telling(tries, outcomes_of, _MOST_SPECIAL if has_specials else _MOST_FINITE)


def _small(kernel: Kernel) -> Kernel | None:
    def is_small(one: Kernel) -> bool:
        return max(tensor.size for tensor in tensors_of(one).values()) <= _SEARCHED_SIZE

    if is_small(kernel):
        return kernel
    axes = axes_of(kernel)
    smaller = (
        resized(kernel, {axis: min(axis.unit, unit) for axis in axes}) for unit in (16, 4, 2)
    )
    return next((one for one in smaller if one and is_small(one)), None)


def _varied(input: Input, rng: Rng) -> Style:
    edges = _edges()
    if input.is_narrow:
        return mixture({edges: 3, fractions: 2})
    one_value = among(*edges(input, 1, rng))
    choices = (edges, plain, one_value, among(0), styles.scaled(1e-4), styles.scaled(1e4))
    return choices[rng.choice(len(choices), p=(0.3, 0.25, 0.15, 0.1, 0.12, 0.08))]


def _varied_specials(input: Input, rng: Rng) -> Style:
    return mixture({_specials(): 1, plain: 1 if input.is_narrow else 30})
