"""Fusions: statements of one size that run in one pass over their elements.

Statements are fused where one reads the very element that another has just written, or where both
read the same tensor, even from different filters. Each keeps its own lanes. They share one axis, so
a fusion may move or shorten a statement's, which is an override.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.conditions import Condition
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import always_equal, is_multiple, nominal, product
from akgfix.plan.boxes import (
    At,
    Cuts,
    Dim,
    axis_dim,
    common_cuts,
    cuts_of,
    dims_between,
    placement_at,
    point_at,
    reduced_dims,
)
from akgfix.plan.stages import Role
from akgfix.poly.program import Statement
from akgfix.vectorize.decision import Decision

_MOST_REDUCTIONS = 4  # each takes registers and shared memory
_MOST_STREAMS = 16  # for the sake of a shared read; a prefetcher follows no more
_WORTH_AN_OVERRIDE = 1 << 20  # bytes of a shared read. Fewer are found in a cache the second time


@dataclass(frozen=True, slots=True)
class Wish:
    """The axis and the lanes of a decision."""

    axis: Dim
    lanes: int
    is_pinned: bool

    def is_met_by(self, axis: Dim) -> bool:
        """Along `axis`, the same iterations are grouped."""
        if axis == self.axis:
            return True
        is_inner_part = always_equal(axis.unit, self.axis.unit) and self.axis.holds(axis)
        return is_inner_part and is_multiple(axis.extent, self.lanes)


@dataclass(frozen=True, eq=False)
class Fusion:
    statements: tuple[Statement, ...]
    cuts: Cuts
    wishes: Mapping[Wish, int]  # with the bytes that would move as vectors
    streams: frozenset[Tensor]  # the tensors of which each instance touches its own element
    conditions: frozenset[Condition] = frozenset()
    inits: tuple[Statement, ...] = ()  # of its reductions
    reduced: frozenset[Dim] = frozenset()
    axis: Dim | None = None

    @cached_property
    def dims(self) -> tuple[Dim, ...]:
        return dims_between(self.cuts)

    @cached_property
    def row_dims(self) -> tuple[Dim, ...]:
        return tuple(dim for dim in self.dims if not any(r.holds(dim) for r in self.reduced))

    @cached_property
    def size(self) -> int:
        """At nominal sizes, as is `rows`."""
        return max(map(nominal, self.cuts))

    @property
    def rows(self) -> int:
        return nominal(product(dim.extent for dim in self.row_dims))

    @property
    def unmet(self) -> set[Wish]:
        return {wish for wish in self.wishes if not (self.axis and wish.is_met_by(self.axis))}

    @cached_property
    def innermost(self) -> Dim | None:
        """The axis; or else the loop along which most bytes are contiguous."""
        if self.axis or len(self.dims) < 2:
            return self.axis or next(iter(self.dims), None)
        loops = {dim: Var(f"_i{n}", dim.extent) for n, dim in enumerate(self.dims)}
        weights = dict.fromkeys(reversed(self.dims), 0)
        for statement in self.statements:
            placement = placement_at(statement, {dim: var.index for dim, var in loops.items()})
            for access in statement.accesses:
                address = placement.placed(access.address)
                for dim, var in loops.items():
                    if always_equal(address.step(var.name), 1):
                        weights[dim] += _weight(access.tensor, access.is_write)
        return max(weights, key=weights.__getitem__)

    @cached_property
    def loops(self) -> tuple[dict[Var, Role], At]:
        """Its loops, outermost first, and the point of its box at which they are."""
        last = self.innermost
        loops, at = dict[Var, Role](), dict[Dim, Index]()
        others = [dim for dim in self.dims if last and not last.holds(dim)]
        for n, dim in enumerate([*others, last] if last else []):
            var = Var(f"_i{n}", dim.extent)
            loops[var] = "reduction" if any(r.holds(dim) for r in self.reduced) else "parallel"
            at |= point_at(var.index, list(filter(dim.holds, self.dims)))
        return loops, at


def _weight(tensor: Tensor, is_written: bool) -> int:
    return nominal(tensor.nbytes) * (2 if is_written else 1)


def alone(
    statement: Statement, init: Statement | None, decision: Decision, is_pinned: bool
) -> Fusion:
    """`decision` has the conditions of the statement's whole filter."""
    axis, cuts, wishes = axis_dim(statement, decision.axis), cuts_of(statement), {}
    if axis:
        cuts |= {axis.unit, axis.end}
        moved = zip(statement.accesses, decision.widths, strict=True)
        weight = sum(_weight(a.tensor, a.is_write) for a, width in moved if width > 1)
        wishes[Wish(axis, decision.lanes, is_pinned)] = weight
    streams = frozenset(tensor for tensor, _, is_own in _uses(statement) if is_own)
    fusion = Fusion((statement,), cuts, wishes, streams, frozenset(decision.conditions), axis=axis)
    return replace(fusion, inits=(init,), reduced=reduced_dims(statement)) if init else fusion


def joined(parts: Sequence[Fusion]) -> Fusion | None:
    """All in the same loops, unless there are none that suit them, or a pin is in the way."""
    if len(parts) == 1:
        return parts[0]
    cuts = common_cuts([part.cuts for part in parts])
    all_reduced = {part.reduced for part in parts if part.inits}
    if cuts is None or len(all_reduced) > 1:
        return None
    wishes: dict[Wish, int] = {}
    for wish, weight in (pair for part in parts for pair in part.wishes.items()):
        wishes[wish] = wishes.get(wish, 0) + weight
    reduced = next(iter(all_reduced), frozenset())
    whole = Fusion(
        tuple(statement for part in parts for statement in part.statements),
        cuts,
        wishes,
        frozenset[Tensor]().union(*(part.streams for part in parts)),
        frozenset[Condition]().union(*(part.conditions for part in parts)),
        tuple(init for part in parts for init in part.inits),
        reduced,
        _shared_axis(wishes, reduced),
    )
    return None if any(wish.is_pinned for wish in whole.unmet) else whole


def _shared_axis(wishes: Mapping[Wish, int], reduced: Collection[Dim]) -> Dim | None:
    """Where most bytes move as vectors, and as long as all who want that and the rows allow."""
    if not wishes:
        return None
    weights = Counter[object]()
    for wish, weight in wishes.items():
        weights[wish.axis.unit] += weight
    best = max(wishes, key=lambda wish: (wish.is_pinned, weights[wish.axis.unit])).axis
    ends = [wish.axis.end for wish in wishes if always_equal(wish.axis.unit, best.unit)]
    edges = (edge for dim in reduced for edge in (dim.unit, dim.end))
    ends += (edge for edge in edges if nominal(edge) > nominal(best.unit))
    return Dim(best.unit, min(ends, key=nominal) // best.unit)


def _uses(statement: Statement) -> Iterator[tuple[Tensor, bool, bool]]:
    """Each tensor, whether it is written, and whether each instance has its own element of it."""
    for access in statement.accesses:
        yield access.tensor, access.is_write, access.address == statement.position


def _suit_each_other(siblings: Sequence[Fusion], whole: Fusion, shared: Tensor) -> bool:
    """They have nothing in common but a read, so neither moves the other's axis.

    For a large read, one may cut the other's axis at the ends of its rows.
    """
    first, second = siblings
    units = {part.axis.unit if part.axis else 1 for part in siblings}
    if len(units) > 1 or first.conditions != second.conditions:
        return False
    is_free = whole.unmet <= first.unmet | second.unmet
    is_worth_it = is_free or nominal(shared.nbytes) >= _WORTH_AN_OVERRIDE
    return is_worth_it and len(whole.streams) <= _MOST_STREAMS


class _Levels:
    """Fusions by level. Those of one level are independent, and follow all lower levels."""

    def __init__(self) -> None:
        self.level_of: dict[Fusion, int] = {}
        self._successor: dict[Fusion, Fusion] = {}

    def now(self, fusion: Fusion) -> Fusion:
        """The fusion that this one has become part of."""
        way = []
        while fusion in self._successor:
            way.append(fusion)
            fusion = self._successor[fusion]
        self._successor |= dict.fromkeys(way, fusion)
        return fusion

    def level(self, fusion: Fusion) -> int:
        return self.level_of[self.now(fusion)]

    def merge(self, parts: Sequence[Fusion], whole: Fusion | None, level: int) -> bool:
        if not whole or len(whole.inits) > _MOST_REDUCTIONS:
            return False
        for part in (part for part in parts if part is not whole):
            self.level_of.pop(part, None)
            self._successor[part] = whole
        self.level_of[whole] = level
        return True


def fusions_of(singles: Sequence[Fusion]) -> list[Fusion]:
    """From a fusion for each statement, in the program's order, to fewer that can run in turn."""
    levels = _Levels()
    # By tensor and whether they write it: the users, and whether they keep to their own elements.
    users: dict[tuple[Tensor, bool], list[tuple[Fusion, bool]]] = {}
    for single in singles:
        uses = list(_uses(single.statements[0]))
        uses += [(t, writes, False) for init in single.inits for t, writes, _ in _uses(init)]
        waits = [
            (levels.now(other), is_own and is_theirs)
            for tensor, writes, is_own in uses
            for other_writes in ((True, False) if writes else (True,))
            for other, is_theirs in users.get((tensor, other_writes), ())
        ]
        level = max((levels.level(other) for other, _ in waits), default=0)
        latest = [(other, is_own) for other, is_own in waits if levels.level(other) == level]
        parts = [*dict.fromkeys(other for other, _ in latest), single]
        if not (all(is_own for _, is_own in latest) and levels.merge(parts, joined(parts), level)):
            level += 1
            levels.merge([single], single, level)
        for tensor, writes, is_own in uses:
            earlier = users.setdefault((tensor, writes), [])
            if writes:  # all later users wait for this one, so lower writers no longer count
                earlier[:] = (user for user in earlier if levels.level(user[0]) == level)
            earlier.append((single, is_own))

    for (tensor, writes), found in users.items():
        if not writes:
            _fuse_siblings(levels, tensor, [reader for reader, is_own in found if is_own])
    order = {single.statements[0]: n for n, single in enumerate(singles)}
    ranked = [
        (level, replace(fusion, statements=tuple(sorted(fusion.statements, key=order.__getitem__))))
        for fusion, level in levels.level_of.items()
    ]
    ranked.sort(key=lambda pair: (pair[0], order[pair[1].statements[0]]))
    return [fusion for _, fusion in ranked]


def _fuse_siblings(levels: _Levels, shared: Tensor, readers: Sequence[Fusion]) -> None:
    first: dict[int, Fusion] = {}  # of each level
    for reader in readers:
        level = levels.level(reader)
        pair = [levels.now(first.setdefault(level, reader)), levels.now(reader)]
        if pair[0] is not pair[1]:
            whole = joined(pair)
            suits = whole and _suit_each_other(pair, whole, shared)
            if not (suits and levels.merge(pair, whole, level)):
                first[level] = reader
