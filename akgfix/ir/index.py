"""Quasi-affine index expressions: sums of loop variables, quotients, remainders and data.

Every variable knows its range, so expressions simplify as they are built: with 0 <= j < 8,
(8*i + j) // 8 is i. Simplification is sound but incomplete; isl settles what it leaves open.

Any of the numbers may be a Size. An index that is scaled or divided by one is not affine.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from akgfix.ir.sizes import (
    Extent,
    Size,
    UnboundError,
    at_least,
    enclosed,
    gcd,
    is_multiple,
    known,
    nominal,
    product,
    substituted,
    terms_of,
    without_leading_plus,
)

# The same few indices come back for each tensor, statement and tiling, so what is dear to work out
# is remembered. This many answers of each kind are kept.
_KEPT = 4096


@dataclass(frozen=True, slots=True)
class Var:
    """A loop variable, from 0 up to `extent`."""

    name: str
    extent: Extent

    @property
    def static_extent(self) -> int:
        """Raises UnboundError if it holds a symbol."""
        return known(self.extent)

    @property
    def index(self) -> Index:
        return _index_of(self.name, self.extent)


@lru_cache(maxsize=_KEPT)
def _index_of(name: str, extent: Extent) -> Index:
    # A loop of one iteration is no loop.
    return ZERO if extent == 1 else Index(((Var(name, extent), 1),))


@dataclass(frozen=True, slots=True)
class Div:
    """floor(inner / divisor)"""

    inner: Index
    divisor: Extent


@dataclass(frozen=True, slots=True)
class Mod:
    """inner - divisor * floor(inner / divisor)"""

    inner: Index
    divisor: Extent


@dataclass(frozen=True, slots=True)
class Stretch(Mod):
    """The subscript of an operand that may be broadcast at run time: min(inner, divisor - 1).

    That is the remainder too, as the operand's extent is 1 or that of the result.
    """


@dataclass(frozen=True, slots=True)
class Data:
    """A subscript read from a tensor, clamped to [0, extent). `loops` are those it varies with."""

    value: Any  # the Expr that computes it, compared by identity
    extent: Extent
    loops: frozenset[str]


Atom = Var | Div | Mod | Data


@dataclass(frozen=True, slots=True)
class Index:
    terms: tuple[tuple[Atom, Extent], ...] = ()
    const: Extent = 0
    low: Extent = field(init=False, compare=False)
    high: Extent = field(init=False, compare=False)
    loops: frozenset[str] = field(init=False, compare=False)
    size: int = field(init=False, compare=False)  # atoms, nested ones included
    data: tuple[Data, ...] = field(init=False, compare=False)  # nested ones included
    symbolic: bool = field(init=False, compare=False)  # some number in it is a Size
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        low = high = self.const
        size = len(self.terms)
        loops: set[str] = set()
        data: tuple[Data, ...] = ()
        symbolic = False
        least: Extent
        most: Extent
        for atom, scale in self.terms:
            if isinstance(atom, Var):
                least, most = 0, atom.extent and atom.extent - 1
                loops.add(atom.name)
            elif isinstance(atom, Data):
                least, most = 0, atom.extent - 1
                loops |= atom.loops
                data += (atom,)
            else:
                inner, k = atom.inner, atom.divisor
                is_div = isinstance(atom, Div)
                least, most = (inner.low // k, inner.high // k) if is_div else (0, k - 1)
                loops |= inner.loops
                size += inner.size
                data += inner.data
                symbolic = symbolic or inner.symbolic or type(k) is Size
            least, most = (most, least) if _is_down(scale) else (least, most)
            low += scale * least
            high += scale * most
        put = object.__setattr__
        put(self, "low", low)
        put(self, "high", high)
        put(self, "loops", frozenset(loops))
        put(self, "size", size)
        put(self, "data", data)
        put(self, "symbolic", symbolic or type(low) is Size or type(high) is Size)
        put(self, "_hash", hash((self.terms, self.const)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.terms, self.const)  # the hash of data does not outlive a process

    def __add__(self, other: Index | Extent) -> Index:
        if isinstance(other, Index):
            return combine([(self, 1), (other, 1)])
        return _index(self.terms, self.const + other) if other else self

    __radd__ = __add__

    def __sub__(self, other: Index | Extent) -> Index:
        return combine([(self, 1), (other, -1)]) if isinstance(other, Index) else self + -other

    def __rsub__(self, other: Extent) -> Index:
        return combine([(self, -1)], other)

    def __mul__(self, scale: Extent) -> Index:
        return combine([(self, scale)])

    def __floordiv__(self, k: Extent) -> Index:
        return _quotient(self, k)

    def __mod__(self, k: Extent) -> Index:
        return _remainder(self, k)

    def _divided(self, k: Extent) -> Index:
        if k == 1 and not self.symbolic:
            return self
        whole, rest = self._split(k)
        if rest.low // k == rest.high // k:
            return whole + rest.low // k
        if factored := rest._factor(k):
            unit, coarse, _ = factored
            return whole + coarse // (k // unit)
        (atom, scale), *others = rest.terms
        if not others and scale == 1 and isinstance(atom, Div):
            return whole + (atom.inner + rest.const * atom.divisor) // (atom.divisor * k)
        is_alone = type(k) is Size and not others and scale == 1 and not rest.const
        if is_alone and type(atom) is Mod and atom.divisor % k == 0:
            return whole + atom.inner // k % (atom.divisor // k)  # the form that `unravel` gives
        quotient = _index(((Div(rest, k), 1),), 0)
        return whole + quotient if whole.terms else quotient + whole.const

    def _wrapped(self, k: Extent) -> Index:
        _, rest = self._split(k)
        if rest.low // k == rest.high // k:
            return rest - rest.low // k * k
        if factored := rest._factor(k):
            unit, coarse, fine = factored
            return coarse % (k // unit) * unit + fine
        (atom, scale), *others = rest.terms
        if not others and scale == 1 and type(atom) is Mod and atom.divisor % k == 0:
            return (atom.inner + rest.const) % k
        return _index(((Mod(rest, k), 1),), 0)

    def _split(self, k: Extent) -> tuple[Index, Index]:
        """(whole, rest) with self = k * whole + rest."""
        whole = tuple((atom, scale // k) for atom, scale in self.terms if scale % k == 0)
        rest = tuple(term for term in self.terms if term[1] % k)
        carried, left = self.const // k, self.const % k
        if not whole and not carried:
            return ZERO, self
        if type(left) is Size:
            carried, left = 0, self.const
        return _index(whole, carried), _index(rest, left)

    def _factor(self, k: Extent) -> tuple[Extent, Index, Index] | None:
        """(unit, coarse, fine) with self = unit * coarse + fine, 0 <= fine < unit, unit | k."""
        units = dict.fromkeys(unit for _, scale in self.terms if (unit := gcd(scale, k)) != 1)
        for unit in sorted(units, key=nominal, reverse=True):
            coarse, fine = self._split(unit)
            if fine.lies_in(unit):
                return unit, coarse, fine
        return None

    def lies_in(self, extent: Extent) -> bool:
        """It is sure to lie in [0, extent)."""
        return at_least(self.low, 0) and at_least(extent - 1, self.high)

    @property
    def is_negative(self) -> bool:
        """Everywhere, so that as a condition it never holds."""
        return at_least(-1, self.high)

    @property
    def is_affine(self) -> bool:
        return not self.symbolic or all(_is_affine(atom, scale) for atom, scale in self.terms)

    @property
    def variable(self) -> Var | None:
        """The variable that this index is, if it is exactly one."""
        if len(self.terms) == 1 and not self.const:
            atom, scale = self.terms[0]
            if isinstance(atom, Var) and scale == 1:
                return atom
        return None

    @property
    def magnitude(self) -> int:
        """A bound on the size of every number that arises while it is evaluated."""
        if self.symbolic:
            return 1 << 62
        total, inner = abs(self.const), 0
        for term in self.terms:
            part = Index((term,))
            total += max(-part.low, part.high)
            if isinstance(term[0], Div | Mod):
                inner = max(inner, term[0].inner.magnitude)
        return max(known(total), inner)

    def modulo(self, k: int, given: Sequence[tuple[Extent, int]]) -> Index:
        """Less the multiples of k, if each of `given` is a size and a divisor of it."""
        terms = tuple(term for term in self.terms if not is_multiple(term[1], k, given))
        return Index(terms, 0 if is_multiple(self.const, k, given) else self.const)

    def along(self, loop: str) -> Index:
        """The terms that vary with `loop`."""
        return Index(tuple(term for term in self.terms if loop in Index((term,)).loops))

    def atoms(self) -> Iterator[Atom]:
        for atom, _ in self.terms:
            yield atom
            if isinstance(atom, Div | Mod):
                yield from atom.inner.atoms()

    def step(self, loop: str) -> Extent | None:
        """The change when `loop` grows by one, or None where it is not a plain coefficient."""
        found: Extent = 0
        for atom, scale in self.terms:
            if isinstance(atom, Var):
                if atom.name == loop:
                    found += scale
            elif loop in (atom.loops if isinstance(atom, Data) else atom.inner.loops):
                return None
        return found

    def replace(self, leaf: Callable[[Var | Data], Index | None]) -> Index:
        """This index with variables and data replaced where `leaf` gives an index."""
        parts = []
        for atom, scale in self.terms:
            if isinstance(atom, Div):
                part = atom.inner.replace(leaf) // atom.divisor
            elif isinstance(atom, Stretch):
                part = stretched(atom.inner.replace(leaf), atom.divisor)
            elif isinstance(atom, Mod):
                part = atom.inner.replace(leaf) % atom.divisor
            else:
                part = leaf(atom) or _index(((atom, 1),), 0)
            parts.append((part, scale))
        return _recombine(combine(parts, self.const))

    def substitute(self, values: Mapping[str, Index]) -> Index:
        """Replace loop variables by name. Data keeps its identity and follows its loops."""
        if self.loops.isdisjoint(values):
            return self
        return _substituted(self, tuple([(n, values[n]) for n in self.loops if n in values]))

    def _with_values(self, values: Mapping[str, Index]) -> Index:
        def leaf(atom: Var | Data) -> Index | None:
            if isinstance(atom, Var):
                return values.get(atom.name)
            loops = (values[name].loops if name in values else {name} for name in atom.loops)
            return Index(((Data(atom.value, atom.extent, frozenset().union(*loops)), 1),))

        return self.replace(leaf)

    def resized(self, value_of: Callable[[str], Extent | None]) -> Index:
        """With the symbols replaced for which `value_of` gives a size."""
        if not self.symbolic:
            return self
        parts = []
        for atom, scale in self.terms:
            if isinstance(atom, Var | Data):
                extent = substituted(atom.extent, value_of)
                part = Index(((dataclasses.replace(atom, extent=extent), 1),))
            else:
                inner, k = atom.inner.resized(value_of), substituted(atom.divisor, value_of) or 1
                is_stretch = isinstance(atom, Stretch)
                part = inner // k if isinstance(atom, Div) else inner % k
                part = stretched(inner, k) if is_stretch else part
            parts.append((part, substituted(scale, value_of)))
        return _recombine(combine(parts, substituted(self.const, value_of)))

    def at(self, point: Mapping[str, int]) -> int:
        """The value of a static index at a point; variables left out, and data, count as 0."""
        total = self.const
        for atom, scale in self.terms:
            if isinstance(atom, Var):
                total = total + scale * point.get(atom.name, 0)
            elif isinstance(atom, Div):
                total = total + scale * (atom.inner.at(point) // atom.divisor)
            elif isinstance(atom, Mod):
                total = total + scale * (atom.inner.at(point) % atom.divisor)
        return known(total)

    def format(self, leaf: Callable[[Var | Data], str], size: Callable[[Extent], str] = str) -> str:
        """The index in isl's notation, with `leaf` naming variables and data."""

        def name(atom: Atom) -> str:
            if isinstance(atom, Var | Data):
                return leaf(atom)
            inner, k = atom.inner.format(leaf, size), enclosed(atom.divisor, size)
            if isinstance(atom, Stretch):
                return f"min({inner}, {size(atom.divisor - 1)})"
            inner = inner if atom.inner.variable else f"({inner})"
            return f"floor({inner}/{k})" if isinstance(atom, Div) else f"({inner} mod {k})"

        return self.as_sum(name, size, "*")

    def as_sum(self, name: Callable[[Atom], str], size: Callable[[Extent], str], times: str) -> str:
        text = ""
        for atom, scale in self.terms:
            sign, scale = (" - ", -scale) if _is_down(scale) else (" + ", scale)
            if scale != 1:
                sign += (size(scale) if len(terms_of(scale)) == 1 else f"({size(scale)})") + times
            text += sign + name(atom)
        if self.const or not text:
            const = size(self.const)
            text += f" - {const[1:]}" if const[0] == "-" else f" + {const}"
        return without_leading_plus(text)

    def __repr__(self) -> str:
        return _text(self)


ZERO = Index()
Point = tuple[Index, ...]
Guard = tuple[Index, ...]  # holds where every index is >= 0

_index = lru_cache(maxsize=_KEPT)(Index)
_quotient = lru_cache(maxsize=_KEPT)(Index._divided)
_remainder = lru_cache(maxsize=_KEPT)(Index._wrapped)


@lru_cache(maxsize=_KEPT)
def _substituted(index: Index, values: tuple[tuple[str, Index], ...]) -> Index:
    return index._with_values(dict(values))


@lru_cache(maxsize=_KEPT)
def _text(index: Index) -> str:
    return index.format(lambda atom: atom.name if isinstance(atom, Var) else "?")


@lru_cache(maxsize=_KEPT)
def constant(value: Extent) -> Index:
    return Index((), value)


def _is_affine(atom: Atom, scale: Extent) -> bool:
    if isinstance(scale, Size):
        return False
    if isinstance(atom, Var | Data):
        return True
    # A Stretch is a minimum, which isl takes of a symbol too.
    return atom.inner.is_affine and (
        isinstance(atom, Stretch) or not isinstance(atom.divisor, Size)
    )


def _is_down(scale: Extent) -> bool:
    """It is never positive. A scale that may be either is refused."""
    return scale < 0 if type(scale) is int else not at_least(scale, 0) and scale <= 0


def stretched(index: Index, extent: Extent) -> Index:
    if extent == 1 or index.lies_in(extent):
        return ZERO if extent == 1 else index
    (atom, scale), *others = index.terms or [(None, 0)]
    if isinstance(atom, Stretch) and (scale, others, index.const) == (1, [], 0):
        index = atom.inner  # an operand's operand is no longer than the operand
    return Index(((Stretch(index, extent), 1),))


def _order(term: tuple[Atom, Extent]) -> tuple[Extent, str]:
    atom, scale = term[0], nominal(term[1])
    if isinstance(atom, Var):
        return -abs(scale), atom.name
    if isinstance(atom, Data):
        return -abs(scale), "?"
    return -abs(scale), f"{_text(atom.inner)}{type(atom).__name__}{atom.divisor}"


def combine(parts: Iterable[tuple[Index, Extent]], const: Extent = 0) -> Index:
    """The sum of scaled indices."""
    return _combined(tuple(parts), const)


@lru_cache(maxsize=_KEPT)
def _combined(parts: tuple[tuple[Index, Extent], ...], const: Extent) -> Index:
    scales: dict[Atom, Extent] = {}
    for index, factor in parts:
        const += index.const * factor
        for atom, scale in index.terms:
            scales[atom] = scales.get(atom, 0) + scale * factor
    terms = [term for term in scales.items() if term[1]]
    if len(terms) > 1:
        terms.sort(key=_order)
    return _index(tuple(terms), const)


@lru_cache(maxsize=_KEPT)
def _recombine(index: Index) -> Index:
    """Fold k * floor(x/k) + x mod k back into x."""
    while len(index.terms) > 1:
        for atom, scale in index.terms:
            if type(atom) is Mod:
                whole, k = atom.inner, atom.divisor
                remainder = _index(((atom, 1),), 0)
                parts = [(remainder, -scale), (whole, scale), (whole // k, -k * scale)]
                try:
                    folded = combine([(index, 1), *parts])
                except UnboundError:  # the scales do not cancel
                    continue
                if folded.size < index.size:
                    index = folded
                    break
        else:
            break
    return index


def strides(shape: Sequence[Extent]) -> tuple[Extent, ...]:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def ravel(point: Sequence[Index], shape: Sequence[Extent]) -> Index:
    """The row-major offset of a point."""
    return _ravel(tuple(point), tuple(shape))


@lru_cache(maxsize=_KEPT)
def _ravel(point: Point, shape: tuple[Extent, ...]) -> Index:
    return _recombine(combine(zip(point, strides(shape), strict=True)))


def unravel(offset: Index, shape: Sequence[Extent]) -> Point:
    """The point at a row-major offset that lies inside `shape`."""
    return _unravel(offset, tuple(shape))


@lru_cache(maxsize=_KEPT)
def _unravel(offset: Index, shape: tuple[Extent, ...]) -> Point:
    if 0 in shape:
        return (ZERO,) * len(shape)
    point, outermost = [], True
    for extent, stride in zip(shape, strides(shape), strict=True):
        if extent == 1:
            point.append(ZERO)
        else:
            point.append(offset // stride if outermost else offset // stride % extent)
            outermost = False
    return tuple(point)


def loops_over(shape: Sequence[Extent], prefix: str = "i") -> tuple[Var, ...]:
    return tuple(Var(f"{prefix}{axis}", extent) for axis, extent in enumerate(shape))


def point_of(loops: Iterable[Var]) -> Point:
    return tuple(loop.index for loop in loops)


def tighten(conditions: Iterable[Index]) -> Guard:
    """A guard without repeats, and without the conditions that always hold."""
    doubtful = [index for index in conditions if not at_least(index.low, 0)]
    return tuple(dict.fromkeys(doubtful)) if doubtful else ()


def inside(point: Sequence[Index], shape: Sequence[Extent]) -> Guard:
    pairs = ((i, n) for i, n in zip(point, shape, strict=True) if not i.lies_in(n))
    return tighten(bound for index, extent in pairs for bound in (index, extent - 1 - index))


def format_guard(
    guard: Guard, leaf: Callable[[Var | Data], str], size: Callable[[Extent], str] = str
) -> list[str]:
    """Each condition in isl's notation, as a reader would write it."""
    texts = []
    for index in guard:
        moving = Index(index.terms)
        if not index.terms:
            texts.append(f"{size(index.const)} >= 0")
        elif nominal(index.terms[0][1]) < 0:
            texts.append(f"{(moving * -1).format(leaf, size)} <= {size(index.const)}")
        else:
            texts.append(f"{moving.format(leaf, size)} >= {size(-index.const)}")
    return texts
