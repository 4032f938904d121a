"""Terms that are the same but for regrouping and for the rounding of their constants.

Sums, products and quotients of floats are multiplied out. Any other term is an *atom* in the
polynomials that this gives. A step is the same atom only if it is the same term.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.arrays import np
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, Const, Expr, walk
from akgfix.ops.base import EPSILON
from akgfix.prove.arithmetic.exact import is_power_of_two
from akgfix.prove.arithmetic.primitives import rounded, unrounded
from akgfix.prove.arithmetic.table import SEVEN_DIGITS
from akgfix.prove.arithmetic.terms import is_fold, is_step

_MOST_MONOMIALS = 256  # a larger polynomial is an atom
Monomial = tuple[tuple[int, int], ...]  # atoms, each with its exponent


@dataclass(frozen=True, slots=True)
class _Coefficient:
    value: float
    error: float = 0.0  # by which it may be off, once a compiler has folded and printed it


Polynomial = Mapping[Monomial, _Coefficient]
_ONE = _Coefficient(1.0)


class Algebra:
    """It numbers terms, and gives alike ones the same number. The specification must come first."""

    def __init__(self, is_opaque: Callable[[Expr], bool] = is_step) -> None:
        self._is_opaque = is_opaque
        self._polynomials: dict[Expr, Polynomial] = {}
        self._atoms: dict[object, int] = {}
        self._classes: dict[object, list[tuple[Polynomial, int]]] = {}
        self._numbers: dict[Expr, int] = {}
        self.cancelling: list[Expr] = []  # the additions that lose a term

    def number(self, root: Expr) -> int:
        for node in () if root in self._numbers else walk([root]):
            if node not in self._numbers:
                self._polynomials[node] = polynomial = self._expanded(node)
                self._numbers[node] = self._class(polynomial, node.dtype)
        return self._numbers[root]

    def _class(self, polynomial: Polynomial, dtype: DType) -> int:
        alike = self._classes.setdefault((frozenset(polynomial), dtype), [])
        for known, number in alike:
            if all(abs(c.value - polynomial[m].value) <= c.error for m, c in known.items()):
                return number
        alike.append((polynomial, len(self._numbers)))
        return len(self._numbers)

    def _atom(self, key: object, exponent: int = 1) -> Polynomial:
        return {((self._atoms.setdefault(key, len(self._atoms)), exponent),): _ONE}

    def _expanded(self, node: Expr) -> Polynomial:
        if isinstance(node, Const) and node.dtype.is_float and math.isfinite(node.value):
            return {(): _constant(node)} if node.value else {}
        if not isinstance(node, Call) or self._is_opaque(node):
            return self._atom(node)
        operands, unit = [self._polynomials[arg] for arg in node.args], _unit(node.dtype)
        result: Polynomial | None = None
        if not node.dtype.is_float:
            pass
        elif node.function == "neg":
            result = _product(operands[0], {(): _Coefficient(-1.0)}, unit)
        elif node.function == "add":
            result = _sum(operands[0], operands[1], node.dtype)
            self.cancelling += [node] if result is None else []
        elif node.function == "mul":
            result = _product(operands[0], operands[1], unit)
        elif node.function == "div":
            result = _product(operands[0], self._inverse(node.args[1]), unit)
        elif not is_fold(node) and all(isinstance(arg, Const) for arg in node.args):
            result = _function_of_constants(node)
        if result is not None and _is_usable(result):
            return result
        numbers = [self._numbers[arg] for arg in node.args]
        if node.function in ("add", "mul", "max", "min"):
            numbers.sort()
        return self._atom((node.function, *numbers, node.dtype))

    def _inverse(self, node: Expr) -> Polynomial:
        polynomial = self._polynomials[node]
        if len(polynomial) != 1:
            return self._atom(("divisor", self._numbers[node]), -1)
        ((monomial, c),) = polynomial.items()
        share = c.error / abs(c.value) + (0 if is_power_of_two(c.value) else _unit(node.dtype))
        inverse = tuple((atom, -exponent) for atom, exponent in monomial)
        return {inverse: _Coefficient(1 / c.value, share / abs(c.value))}


def as_written(roots: Sequence[Expr]) -> frozenset[Expr]:
    """The additions that must round just as they are written, since a later one cancels them."""
    algebra, found = Algebra(), set[Expr]()
    for root in roots:
        algebra.number(root)
    pending = algebra.cancelling
    while pending:
        node = pending.pop()
        if isinstance(node, Call) and node.function in ("add", "neg") and node not in found:
            found.add(node)
            pending += node.args
    return frozenset(found)


def _is_usable(polynomial: Polynomial) -> bool:
    is_finite = all(math.isfinite(c.value) for c in polynomial.values())
    return is_finite and len(polynomial) <= _MOST_MONOMIALS


def _unit(dtype: DType) -> float:
    """What one step of folding constants may cost. AKG folds before it rounds them to float16."""
    return max(1.5 * EPSILON.get(dtype.name, 0), SEVEN_DIGITS)


def _constant(node: Const) -> _Coefficient:
    is_printed_whole = rounded(np.array(float(f"{node.value:.6e}")), node.dtype) == node.value
    return _Coefficient(node.value, 0 if is_printed_whole else SEVEN_DIGITS * abs(node.value))


def _function_of_constants(node: Call) -> Polynomial | None:
    operands = [rounded(np.array(x.value), x.dtype) for x in node.args if isinstance(x, Const)]
    if node.function == "unsure":
        return None
    value = float(unrounded(node.function, operands))
    return {(): _Coefficient(value, 2 * _unit(node.dtype) * abs(value))} if value else {}


def _sum(a: Polynomial, b: Polynomial, dtype: DType) -> Polynomial | None:
    """None if a term is cancelled by another, or lost beside it. That is no rounding."""
    result = dict(a)
    for monomial, c in b.items():
        if known := result.get(monomial):
            size = abs(known.value) + abs(c.value)
            least = min(abs(known.value), abs(c.value), abs(known.value + c.value))
            if least <= EPSILON[dtype.name] * size:
                return None
            c = _Coefficient(
                known.value + c.value,
                known.error + c.error + _unit(dtype) * abs(known.value + c.value),
            )
        result[monomial] = c
    return result


def _product(a: Polynomial, b: Polynomial, unit: float) -> Polynomial | None:
    if len(a) * len(b) > _MOST_MONOMIALS:
        return None
    result: dict[Monomial, _Coefficient] = {}
    for ours, c in a.items():
        for theirs, d in b.items():
            exponents = Counter(dict(ours))
            exponents.update(dict(theirs))
            monomial = tuple(sorted(pair for pair in exponents.items() if pair[1]))
            value, error = c.value * d.value, abs(c.value) * d.error + abs(d.value) * c.error
            if not is_power_of_two(c.value) and not is_power_of_two(d.value):
                error += unit * abs(value)
            if known := result.get(monomial):
                value, error = value + known.value, error + known.error
            result[monomial] = _Coefficient(value, error)
    # As in (x + y) * (x - y), which is far more exact than what is left of it.
    return result if all(c.value for c in result.values()) else None
