"""Extents that are known only at run time: polynomials in symbols, each of which is 1 or more.

An Extent is an int or a Size. Code that needs the number converts with `known`, which raises
UnboundError for a Size and names the symbols to bind. So does an order comparison whose answer is
not the same for all sizes; code that can do without the answer asks `at_least`.

`==` compares formulas, as hashing needs, so `s == 1` is false although s may be 1. Only this module
and `index` use it on extents or shapes, which tests/test_extents.py checks. Other code says what
it means: `always_equal` or `may_differ`.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from akgfix.support import limits
from akgfix.support.errors import InvalidError, UnsupportedError

# What a symbol counts as where only a guess is needed: large, and a multiple of any lanes.
NOMINAL = 1024
UNNAMED = "?"  # starts the name of a -1, until inference is done
_MOST_TERMS, _MOST_FACTORS, _LONGEST = 64, 16, 2000


class UnboundError(UnsupportedError):
    """A number is needed, and there is a symbol."""


def unbound(what: str, names: Iterable[str]) -> UnboundError:
    options = " ".join(f"--shape {name}=N" for name in names)
    return UnboundError(f"{what}; give {options}")


class UnequalError(InvalidError):
    """Extents differ that must not. Where they hold symbols, inference can learn from that."""

    def __init__(self, message: str, pairs: Iterable[tuple[Extent, Extent]] = ()) -> None:
        super().__init__(message)
        self.pairs = [(a, b) for a, b in pairs if a != b]


@dataclass(frozen=True, slots=True)
class Quotient:
    """floor(inner / divisor)"""

    inner: Extent
    divisor: Extent


@dataclass(frozen=True, slots=True)
class Broadcast:
    """The greatest of some extents, each of which is that or 1."""

    extents: tuple[Size, ...]


Factor = str | Quotient | Broadcast  # a string is a symbol
Monomial = tuple[Factor, ...]
Terms = tuple[tuple[Monomial, int], ...]


@dataclass(frozen=True, repr=False)
class Size:
    """An extent that holds symbols. Arithmetic gives an int where they cancel."""

    terms: Terms  # never a constant alone

    def __add__(self, other: Extent) -> Extent:
        if not isinstance(other, int | Size):
            return NotImplemented
        return sum_of(self.terms + terms_of(other))

    def __mul__(self, other: Extent) -> Extent:
        if not isinstance(other, int | Size):
            return NotImplemented
        pairs = ((a + b, j * k) for a, j in self.terms for b, k in terms_of(other))
        return sum_of((tuple(sorted(factors, key=_rank)), k) for factors, k in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other if isinstance(other, int | Size) else NotImplemented

    def __rsub__(self, other: Extent) -> Extent:
        return -self + other

    def __floordiv__(self, other: Extent) -> Extent:
        return _quotient(self, other)

    def __rfloordiv__(self, other: Extent) -> Extent:
        return _quotient(other, self)

    def __mod__(self, other: Extent) -> Extent:
        return self - self // other * other

    def __rmod__(self, other: Extent) -> Extent:
        return other - other // self * self

    def __abs__(self) -> Extent:
        return self if self >= 0 else -self

    def __ge__(self, other: Extent) -> bool:
        return _decided(self - other)

    def __gt__(self, other: Extent) -> bool:
        return _decided(self - other - 1)

    def __le__(self, other: Extent) -> bool:
        return _decided(other - self)

    def __lt__(self, other: Extent) -> bool:
        return _decided(other - self - 1)

    def __index__(self) -> int:
        """So that `range` and NumPy name the symbols to bind."""
        return known(self)

    def __repr__(self) -> str:
        return size_text(self, monomial_text)

    def __format__(self, _spec: str) -> str:
        return repr(self)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        found: list[str] = []
        for factor in (factor for factors, _ in self.terms for factor in factors):
            found += [factor] if isinstance(factor, str) else symbols_in(_parts(factor))
        return tuple(dict.fromkeys(found))

    @cached_property
    def least(self) -> float:
        """A lower bound."""
        return max(self._least_by_factors(), self._least_without_floors())

    def _least_without_floors(self) -> float:
        """For `n - n // 2`: a quotient that is taken away is at most the exact one."""
        for factors, scale in self.terms:
            floor = factors[0] if len(factors) == 1 and scale < 0 else None
            if isinstance(floor, Quotient) and not isinstance(floor.divisor, Size):
                rest = self - sum_of([(factors, scale)])
                least = lower_bound(rest * floor.divisor + scale * floor.inner)
                return -(-least // floor.divisor) if math.isfinite(least) else least
        return -math.inf

    def _least_by_factors(self) -> float:
        """With each factor at its least, raising one must not lower the whole."""
        expanded: Counter[Monomial] = Counter()
        for factors, scale in self.terms:
            parts: dict[Monomial, int] = {(): scale}
            for factor in factors:
                if not math.isfinite(start := _least_of(factor)):
                    return -math.inf
                grown = Counter({(*m, factor): k for m, k in parts.items()})
                grown.update({m: k * int(start) for m, k in parts.items()})
                parts = grown
            expanded.update(parts)
        return expanded[()] if all(k >= 0 for m, k in expanded.items() if m) else -math.inf


Extent = int | Size
Compared = Extent | Sequence[Extent | None] | None  # None is a step that is no plain coefficient


def known(extent: Extent) -> int:
    """The number, for code that needs static shapes."""
    if isinstance(extent, Size):
        raise unbound(f"the extent {extent} must be known here", extent.symbols)
    return extent


def all_known(extents: Iterable[Extent]) -> tuple[int, ...]:
    return tuple(map(known, extents))


@overload
def product(extents: Iterable[int]) -> int: ...
@overload
def product(extents: Iterable[Extent]) -> Extent: ...
def product(extents: Iterable[Extent]) -> Extent:
    result: Extent = 1
    for extent in extents:
        result = result * extent
    return result


@overload
def ceil_div(extent: int, divisor: int) -> int: ...
@overload
def ceil_div(extent: Extent, divisor: Extent) -> Extent: ...
def ceil_div(extent: Extent, divisor: Extent) -> Extent:
    return -(-extent // divisor)


def symbol(name: str) -> Size:
    return Size((((name,), 1),))


def name_of(size: Extent) -> str | None:
    """The symbol that a size is, if it is exactly one."""
    factor = factor_of(size)
    return factor if isinstance(factor, str) else None


def factor_of(size: Extent) -> Factor | None:
    """The factor that a size is, if it is exactly one."""
    (factors, scale), *others = terms_of(size)
    return factors[0] if len(factors) == scale == 1 and not others else None


def terms_of(size: Extent) -> Terms:
    return size.terms if isinstance(size, Size) else (((), size),)


def is_symbolic(sizes: Iterable[object]) -> bool:
    return Size in map(type, sizes)


def has_unnamed(sizes: Iterable[object]) -> bool:
    return any(name.startswith(UNNAMED) for name in symbols_in(sizes))


def sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size}" for name, size in sizes.items())


def symbols_in(sizes: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(n for size in sizes if isinstance(size, Size) for n in size.symbols))


def lower_bound(size: Extent) -> float:
    return size.least if isinstance(size, Size) else size


def upper_bound(size: Extent) -> float:
    return -lower_bound(-size)


def always_equal(a: Compared, b: Compared) -> bool:
    """Two extents or two shapes are equal whatever the symbols are."""
    return a == b


def may_differ(a: Compared, b: Compared) -> bool:
    """They are not known to be equal, though at some sizes they may be."""
    return a != b


def has_zero(extents: Iterable[Extent]) -> bool:
    """One of them is 0 at all sizes."""
    return 0 in extents


def at_least(size: Extent, bound: Extent) -> bool:
    """It is sure to hold, whatever the symbols are."""
    excess = size - bound
    return (excess.least if isinstance(excess, Size) else excess) >= 0


def require_not_empty(extents: Iterable[Extent], what: str) -> None:
    """A formula such as `s0 - 1` may be 0."""
    if doubtful := [n for n in extents if isinstance(n, Size) and not at_least(n, 1)]:
        raise unbound(
            f"it must be known whether {what}, of {doubtful[0]}, is empty", symbols_in(doubtful)
        )


def substituted(size: Extent, value_of: Callable[[str], Extent | None]) -> Extent:
    """With each symbol replaced for which `value_of` gives a size."""

    def value(factor: Factor) -> Extent:
        if isinstance(factor, str):
            return symbol(factor) if (found := value_of(factor)) is None else found
        parts = [substituted(part, value_of) for part in _parts(factor)]
        if isinstance(factor, Broadcast):
            return broadcast(parts)
        return parts[0] // parts[1] if parts[1] else 0

    if not isinstance(size, Size):
        return size
    return sum(scale * product(map(value, factors)) for factors, scale in size.terms)


def nominal(size: Extent) -> int:
    """A guess, never to be used for a decision that must hold."""
    return known(substituted(size, lambda _: NOMINAL)) if isinstance(size, Size) else size


def broadcast(extents: Iterable[Extent]) -> Extent:
    """What they give, if they broadcast at all."""
    moving: dict[Extent, None] = {}
    for extent in extents:
        factor = factor_of(extent)
        moving |= dict.fromkeys(factor.extents if isinstance(factor, Broadcast) else [extent])
    moving.pop(1, None)
    sizes = sorted((e for e in moving if isinstance(e, Size)), key=lambda e: _natural(repr(e)))
    if numbers := [e for e in moving if not isinstance(e, Size)]:
        return max(numbers)  # each symbol must then be that, or 1
    if len(sizes) < 2:
        return sizes[0] if sizes else 1
    return _of(Broadcast(tuple(sizes)))


def gcd(a: Extent, b: Extent) -> Extent:
    """The largest single term that divides both."""
    if type(a) is int and type(b) is int:
        return math.gcd(a, b)
    terms = [term for term in terms_of(a) + terms_of(b) if term[1]]
    common = Counter(terms[0][0])
    for factors, _ in terms:
        common &= Counter(factors)
    return sum_of([(tuple(common.elements()), math.gcd(*(scale for _, scale in terms)))])


def is_multiple(size: Extent, k: int, given: Iterable[tuple[Extent, int]] = ()) -> bool:
    """It is sure to be a multiple of k, if each of `given` is a size and a number dividing it."""
    rest = sum_of((factors, scale) for factors, scale in terms_of(size) if scale % k)
    for multiple, divisor in given:
        for times in (size, rest):
            whole, left = _divided(times, multiple)
            if not left and all(scale * divisor % k == 0 for _, scale in terms_of(whole)):
                return True
        whole, left = _divided(rest, multiple)
        if all(scale * divisor % k == 0 for _, scale in terms_of(whole)):
            rest = left
    return all(scale % k == 0 for _, scale in terms_of(rest))


def size_text(size: Extent, name: Callable[[Monomial], str], times: str = "*") -> str:
    """`name` writes a product of factors."""
    text = ""
    for factors, scale in terms_of(size):
        parts = [str(abs(scale))] if abs(scale) != 1 or not factors else []
        parts += [name(factors)] if factors else []
        text += f" {'-' if scale < 0 else '+'} {times.join(parts)}"
    return without_leading_plus(text)


def without_leading_plus(terms: str) -> str:
    """Each term starts with " + " or " - ". The first keeps only a minus, with no spaces."""
    return terms.removeprefix(" + ") if terms.startswith(" + ") else f"-{terms.removeprefix(' - ')}"


def monomial_text(factors: Monomial) -> str:
    """As in Python."""

    def text(factor: Factor) -> str:
        if isinstance(factor, Quotient):
            return f"({enclosed(factor.inner)} // {enclosed(factor.divisor)})"
        return factor if isinstance(factor, str) else f"max({', '.join(map(str, factor.extents))})"

    return "*".join(map(text, factors))


def enclosed(size: Extent, text: Callable[[Extent], str] = str) -> str:
    """In parentheses, unless it is a number or one factor."""
    return f"({text(size)})" if isinstance(size, Size) and not factor_of(size) else text(size)


def _of(factor: Factor) -> Size:
    size = Size((((factor,), 1),))
    limits.within(len(repr(size)), _LONGEST, "the length of an extent's formula")
    return size


def _parts(factor: Quotient | Broadcast) -> tuple[Extent, ...]:
    return (factor.inner, factor.divisor) if isinstance(factor, Quotient) else factor.extents


def _least_of(factor: Factor) -> float:
    if isinstance(factor, str):
        return 1
    if isinstance(factor, Broadcast):
        return min(extent.least for extent in factor.extents)
    least = lower_bound(factor.inner)
    if isinstance(factor.divisor, Size):
        return 0 if least >= 0 else -math.inf
    return least // factor.divisor if math.isfinite(least) else least


def _natural(text: str) -> list[Any]:
    """s2 before s10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", text)]


def _rank(factor: Factor) -> list[Any]:
    return _natural(monomial_text((factor,)))


def sum_of(terms: Iterable[tuple[Monomial, int]]) -> Extent:
    scales: dict[Monomial, int] = {}
    for factors, scale in terms:
        scales[factors] = scales.get(factors, 0) + scale
    kept = [term for term in scales.items() if term[1]]
    if not any(factors for factors, _ in kept):
        return scales.get((), 0)
    if len(kept) > 1:
        kept.sort(key=lambda term: (-len(term[0]), [_rank(factor) for factor in term[0]]))
    limits.within(len(kept), _MOST_TERMS, "the number of terms in an extent")
    limits.within(len(kept[0][0]), _MOST_FACTORS, "the number of symbols in a product")
    return Size(tuple(kept))


def _decided(difference: Extent) -> bool:
    """Whether it is 0 or more."""
    if lower_bound(difference) < 0 <= upper_bound(difference):
        raise unbound(
            f"the result depends on whether {difference} is negative", symbols_in([difference])
        )
    return lower_bound(difference) >= 0


def _divided(size: Extent, divisor: Extent) -> tuple[Extent, Extent]:
    """(whole, rest) with size = whole * divisor + rest, by long division."""
    lead, unit = terms_of(divisor)[0]
    whole: Extent = 0
    rest: Extent = 0
    while size:
        factors, scale = terms_of(size)[0]
        if scale % unit or Counter(lead) - Counter(factors):
            step = sum_of([(factors, scale)])
            rest, size = rest + step, size - step
        else:
            step = sum_of([(tuple((Counter(factors) - Counter(lead)).elements()), scale // unit)])
            whole, size = whole + step, size - step * divisor
    return whole, rest


def _quotient(size: Extent, divisor: Extent) -> Extent:
    """The divisor is positive."""
    whole, rest = _divided(size, divisor)
    if not rest:
        return whole
    if not isinstance(rest, Size) and not isinstance(divisor, Size):
        return whole + rest // divisor
    for borrowed in (0, 1):
        left = rest + borrowed * divisor
        if at_least(left, 0) and at_least(divisor - 1, left):
            return whole - borrowed
    if terms_of(rest)[0][1] < 0:
        return whole - (divisor - 1 - rest) // divisor
    constant = dict(terms_of(rest)).get((), 0)
    common = gcd(rest - constant, divisor)
    if common != 1 and rest != constant and not isinstance(common, Size):
        return whole + ((rest - constant) // common + constant // common) // (divisor // common)
    return whole + _of(Quotient(rest, divisor))
