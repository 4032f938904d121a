"""The pattern and the width of one reference along one axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from akgfix.ir.conditions import Condition, multiple
from akgfix.ir.graph import Shape
from akgfix.ir.index import (
    Data,
    Div,
    Guard,
    Index,
    Mod,
    Stretch,
    Var,
    combine,
    strides,
    tighten,
    unravel,
)
from akgfix.ir.resized import at_sizes
from akgfix.ir.sizes import (
    NOMINAL,
    Extent,
    Size,
    always_equal,
    factor_of,
    is_symbolic,
    known,
    nominal,
    product,
)
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import Notation, conjunction, satisfiable
from akgfix.support.deadlines import DeadlineError
from akgfix.vectorize.decision import Pattern

AXIS = "_v"
_PATTERN_OF_STEP: dict[int, Pattern] = {0: "invariant", 1: "contiguous"}


@dataclass(frozen=True, slots=True)
class Walk:
    """A reference seen from an axis, whose loops are merged into the one variable AXIS."""

    extent: Extent
    address: Index
    guard: Guard
    where: Guard

    def __hash__(self) -> int:
        return hash(self.address)

    @property
    def indices(self) -> Guard:
        return (self.address, *self.guard, *self.where)

    @property
    def is_symbolic(self) -> bool:
        return isinstance(self.extent, Size) or any(index.symbolic for index in self.indices)

    def at_nominal_sizes(self) -> Walk:
        """Its best case: all symbols are equal, large, and multiples of any lanes."""
        return at_sizes(self, lambda _: NOMINAL) if self.is_symbolic else self


def walk_of(statement: Statement, access: Access, axis: tuple[str, ...]) -> Walk:
    shape = tuple(map(statement.extents.__getitem__, axis))
    return _walk(access.address, access.guard, statement.where, axis, shape)


@lru_cache(maxsize=4096)
def _walk(address: Index, guard: Guard, where: Guard, axis: tuple[str, ...], shape: Shape) -> Walk:
    if guard or where:
        guard, where = (tighten(_merged(i, axis, shape) for i in g) for g in (guard, where))
    return Walk(product(shape), _merged(address, axis, shape), guard, where)


def _merged(index: Index, axis: tuple[str, ...], shape: Shape) -> Index:
    if index.loops.isdisjoint(axis):
        return index
    merged, steps = Var(AXIS, product(shape)).index, [index.step(name) for name in axis]
    if steps[-1] and always_equal(steps, [steps[-1] * stride for stride in strides(shape)]):
        # Nearly always so. Quotients would be made only to be folded again.
        rest = (term for term in index.terms if getattr(term[0], "name", None) not in axis)
        return combine([(Index(tuple(rest), index.const), 1), (merged, steps[-1])])
    return index.substitute(dict(zip(axis, unravel(merged, shape), strict=True)))


@lru_cache(maxsize=4096)
def pattern(walk: Walk) -> Pattern:
    if not _is_affine_along(walk.address):
        return "indirect" if any(AXIS in atom.loops for atom in walk.address.data) else "irregular"
    walk = walk.at_nominal_sizes()
    address = walk.address
    if any(AXIS in atom.loops for atom in address.data):
        return "indirect"
    step = address.step(AXIS)
    if step is None:
        step = _constant_step(walk)
    if step is None:
        return "irregular"
    return _PATTERN_OF_STEP.get(known(step), "strided")


def _is_affine_along(index: Index) -> bool:
    """Nothing that moves with the axis is divided by a symbol."""
    quotients = (a for a in index.atoms() if isinstance(a, Div | Mod)) if index.symbolic else ()
    return all(Index(((a, 1),)).is_affine for a in quotients if AXIS in a.inner.loops)


def _constant_step(walk: Walk) -> int | None:
    """The step of an address with quotients in it, if it has only one."""
    address = walk.address
    # Jumps nearly always show where a quotient first changes, which spares a call to isl.
    places = {1} | {known(a.divisor) for a in address.atoms() if isinstance(a, Div | Mod)}
    steps = {address.at({AXIS: v}) - address.at({AXIS: v - 1}) for v in places if v < walk.extent}
    if len(steps) != 1:
        return None
    (step,) = steps
    before = Var(AXIS, walk.extent - 1).index
    jump = address.substitute({AXIS: before + 1}) - address.substitute({AXIS: before}) - step
    return None if _possible([jump], [], "{0} != 0") else step


@lru_cache(maxsize=4096)
def width(walk: Walk, most: int, aligned: bool) -> int:
    """The largest power of two up to `most` in which the reference can be moved."""
    if pattern(walk) not in ("contiguous", "irregular"):
        return 1
    if walk.is_symbolic:
        can_tell = all(index.is_affine for index in (walk.address.along(AXIS), *walk.indices[1:]))
        return width(walk.at_nominal_sizes(), most, aligned) if can_tell else 1
    w = 1 << (max(min(most, known(walk.extent)), 1).bit_length() - 1)
    while w > 1 and not _fits(walk, w, aligned):
        w //= 2
    return w


def conditions(walk: Walk, w: int, aligned: bool) -> Iterator[Condition]:
    """What makes all sizes as good as the nominal ones, for a width of w."""
    if w == 1 or not walk.is_symbolic:
        return
    moving = [index for index in walk.indices[1:] if AXIS in index.loops]
    for atom in walk.address.atoms():
        if isinstance(atom, Div | Mod) and AXIS in atom.inner.loops:
            if isinstance(atom, Stretch):  # the operand is not broadcast
                is_whole = factor_of(atom.inner.high + 1) or not is_symbolic([atom.inner.high])
                yield Condition(
                    atom.divisor,
                    "==" if is_whole and not atom.inner.low else ">=",
                    atom.inner.high + 1,
                )
            else:
                moving.append(atom.inner)
    for index in moving + [walk.address] * aligned:
        for number in (index.const, *(scale for _, scale in index.terms)):
            if isinstance(number, Size):
                yield multiple(number - nominal(number) % w, w)


def _fits(walk: Walk, w: int, aligned: bool) -> bool:
    """Every full group of w lanes is consecutive, aligned, and on one side of its guard."""
    address = walk.address
    is_linear = all(isinstance(atom, Var) for atom, _ in address.terms)
    if is_linear and always_equal(address.step(AXIS), 1) and not walk.guard and not walk.where:
        offsets = [
            address.const,
            *(k for atom, k in address.terms if atom != Var(AXIS, walk.extent)),
        ]
        return not aligned or all(known(offset) % w == 0 for offset in offsets)
    if not walk.guard and not walk.where:  # most fail in their first group, which is quick to see
        start = address.at({})
        if (aligned and start % w) or any(address.at({AXIS: n}) != start + n for n in (1, w - 1)):
            return False
    group = Var("_g", walk.extent // w).index * w
    first, lane, last = ({AXIS: group + n} for n in (0, Var("_l", w).index, w - 1))
    begin = walk.address.substitute(first)
    gap = walk.address.substitute(lane) - begin - Var("_l", w).index
    faults = [f for f in (gap, begin % w if aligned else Index()) if f.terms or f.const]
    if not walk.guard and not walk.where:
        if not faults:
            return True
        if any(
            fault.at({"_l": 1, "_g": g}) for fault in faults for g in (0, known(group.high) // w)
        ):
            return False

    full = [index.substitute(end) for index in walk.where for end in (first, last)]
    touches = full + [index.substitute(lane) for index in walk.guard]
    if not _possible([], touches, "", unknown=False):
        return False  # no group of this size uses the reference
    other = {AXIS: group + Var("_m", w).index}
    outside = [index.substitute(other) for index in walk.guard]
    return not _possible(faults, touches, "{0} != 0") and not _possible(outside, touches, "{0} < 0")


def _possible(faults: list[Index], given: list[Index], test: str, unknown: bool = True) -> bool:
    """Whether, where all of `given` are >= 0, some fault can pass `test` (if there is a test)."""
    if test and not faults:
        return False
    atoms = (atom for index in faults + given for atom in index.atoms())
    free = list(dict.fromkeys(atom for atom in atoms if isinstance(atom, Var | Data)))
    say = Notation()
    conditions = say.bounds(free, tuple(given))
    if test:
        conditions.append("(" + " or ".join(test.format(say(fault)) for fault in faults) + ")")
    try:
        return satisfiable(map(say.name, free), conjunction(conditions))
    except DeadlineError:
        return unknown
