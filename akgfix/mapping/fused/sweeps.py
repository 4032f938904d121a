"""Sweeps: statements of one size that run in one pass over their elements.

Statements share a sweep where one reads the very element that another has just written, or where
both read the same tensor, even from different filters. An instance is known by its row-major
number, so that [8, 128, 64] and [1024, 64] are the same box.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

from akgfix.ir.expr import Call, Coordinate, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Var, ravel, strides, unravel
from akgfix.mapping.fused.regular import is_reduction, position_of
from akgfix.poly.program import Statement
from akgfix.vectorize.plan import Decision

_MOST_REDUCTIONS = 4  # each takes registers and shared memory
_MOST_STREAMS = 16  # for the sake of a shared read; a prefetcher follows no more


@dataclass(frozen=True, slots=True, order=True)
class Dim:
    """A loop of a box. One step of it adds `unit` to an instance's number."""

    unit: int
    extent: int

    @property
    def end(self) -> int:
        return self.unit * self.extent

    def holds(self, other: Dim) -> bool:
        return self.unit <= other.unit and other.end <= self.end


At = Mapping[Dim, Index]


@dataclass(frozen=True, eq=False)
class Sweep:
    statements: tuple[Statement, ...]
    cuts: frozenset[int]  # the units at which some subscript needs a new loop; with 1 and the size
    starts: tuple[Statement, ...] = ()  # the inits of its reductions
    reduced: frozenset[Dim] = frozenset()
    axis: Dim | None = None  # the plan's
    lanes: int = 1

    @property
    def size(self) -> int:
        return max(self.cuts)

    @cached_property
    def dims(self) -> tuple[Dim, ...]:
        """Outermost first."""
        return _dims(self.cuts)

    @cached_property
    def row_dims(self) -> tuple[Dim, ...]:
        return tuple(dim for dim in self.dims if not any(r.holds(dim) for r in self.reduced))

    @property
    def rows(self) -> int:
        return math.prod(dim.extent for dim in self.row_dims)

    @cached_property
    def anywhere(self) -> At:
        """Any point of the box."""
        return {dim: Var(f"_d{dim.unit}", dim.extent).index for dim in self.dims}

    @cached_property
    def reductions(self) -> tuple[Statement, ...]:
        return tuple(filter(is_reduction, self.statements))

    @cached_property
    def streams(self) -> frozenset[Tensor]:
        """The tensors of which each instance touches its own element."""
        return frozenset(t for s in self.statements for t, _, is_own in _uses(s) if is_own)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        roots = [root for s in self.statements if s.store for root in s.store.roots]
        return tuple(node for node in walk(roots) if isinstance(node, Call))

    @cached_property
    def order(self) -> tuple[Dim, ...]:
        """Innermost is the loop along which most bytes are contiguous.

        That is the plan's axis, unless that serves only small operands or one side of a transpose.
        """
        weights = dict.fromkeys(self.dims, 0)
        for statement in self.statements:
            binding = binding_at(statement, self.anywhere)
            for access in statement.accesses:
                for dim, step in self.steps(binding.placed(access.address)).items():
                    weights[dim] += (step == 1) * access.tensor.nbytes * (1 + access.is_write)
        unit = self.axis.unit if self.axis else 1
        last = max(weights, key=lambda d: (weights[d], d.unit <= unit < d.end), default=None)
        return tuple(sorted(self.dims, key=lambda dim: dim == last))

    def steps(self, address: Index) -> dict[Dim, int | None]:
        """Along each loop, of an address that is placed `anywhere`."""
        return {dim: address.step(f"_d{dim.unit}") for dim in self.dims}

    def row_at(self, at: At) -> Index:
        return number_of(at, self.row_dims)


def number_of(at: At, dims: Sequence[Dim]) -> Index:
    return ravel([at[dim] for dim in dims], [dim.extent for dim in dims])


def point_at(number: Index, dims: Sequence[Dim]) -> dict[Dim, Index]:
    return dict(zip(dims, unravel(number, [dim.extent for dim in dims]), strict=True))


@dataclass(frozen=True, slots=True)
class Binding:
    """A statement's loops in terms of its merged ones, and those in terms of the mapped loops."""

    own: Mapping[str, Index]
    merged: Mapping[str, Index]

    def placed(self, index: Index) -> Index:
        return index.substitute(self.own).substitute(self.merged)


def binding_at(statement: Statement, at: At) -> Binding:
    """At a point of a box that has all of the statement's cuts."""
    own, merged, loops = dict[str, Index](), {}, _loops(statement)
    for dim in _dims(_cuts(statement)):
        var = Var(f"_m{dim.unit}", dim.extent)
        point = point_at(var.index, list(filter(dim.holds, loops)))
        own |= {loops[inside].name: index for inside, index in point.items()}
        merged[var.name] = number_of(at, sorted(filter(dim.holds, at), reverse=True))
    return Binding(own, merged)


def binding_in_row(statement: Statement, row: Index) -> Binding:
    """For a statement that has one instance for each row."""
    return binding_at(statement, point_at(row, _dims(_cuts(statement))))


def nest_evenly(cuts: Iterable[int]) -> bool:
    return all(outer % inner == 0 for inner, outer in pairwise(sorted(cuts)))


def _dims(cuts: Iterable[int]) -> tuple[Dim, ...]:
    return tuple(Dim(inner, outer // inner) for inner, outer in pairwise(sorted(cuts)))[::-1]


def _loops(statement: Statement) -> dict[Dim, Var]:
    units = strides([loop.extent for loop in statement.loops])
    return {Dim(u, loop.extent): loop for u, loop in zip(units, statement.loops, strict=True)}


@lru_cache(maxsize=256)
def _cuts(statement: Statement) -> frozenset[int]:
    """Two loops count as one if every subscript walks from the end of the inner into the outer."""
    assert statement.store
    used = [access.address for access in statement.accesses]
    used += (index for access in statement.accesses for index in access.guard)
    used += (node.index for node in walk(statement.store.roots) if isinstance(node, Coordinate))

    def is_cut(outer: Var, inner: Var) -> bool:
        steps = ((index.step(outer.name), index.step(inner.name)) for index in used)
        return any(a is None or b is None or a != b * inner.extent for a, b in steps)

    pairs = pairwise(_loops(statement).items())
    cuts = {dim.unit for (dim, outer), (_, inner) in pairs if is_cut(outer, inner)}
    return frozenset({1, statement.box_size, *cuts})


def _uses(statement: Statement) -> Iterator[tuple[Tensor, bool, bool]]:
    """Each tensor, whether it is written, and whether each instance has its own element of it."""
    position = position_of(statement)
    for access in statement.accesses:
        yield access.tensor, access.is_write, access.address == position


def _alone(statement: Statement, start: Statement | None, decision: Decision) -> Sweep:
    cuts, loops = _cuts(statement), _loops(statement)
    run = [dim for dim, loop in loops.items() if loop.name in decision.axis]
    axis = Dim(run[-1].unit, run[0].end // run[-1].unit) if run else None
    sweep = Sweep((statement,), cuts, axis=axis, lanes=decision.lanes)
    if not start:
        return sweep
    kept = [dim for dim, loop in loops.items() if loop.name in statement.write.address.loops]
    edges = {1, statement.box_size}
    for dim in kept:
        edges ^= {dim.unit, dim.end} - {1, statement.box_size}
    reduced = frozenset(dim for dim in _dims(edges) if not any(map(dim.holds, kept)))
    return replace(sweep, starts=(start,), reduced=reduced)


def _merged(sweeps: Sequence[Sweep], order: Mapping[str, int]) -> Sweep | None:
    cuts = frozenset[int]().union(*(sweep.cuts for sweep in sweeps))
    starts = tuple(start for sweep in sweeps for start in sweep.starts)
    reduced = {sweep.reduced for sweep in sweeps if sweep.starts}
    if len({sweep.size for sweep in sweeps}) > 1 or not nest_evenly(cuts):
        return None
    if len(reduced) > 1 or len(starts) > _MOST_REDUCTIONS:
        return None
    vectors = [sweep for sweep in sweeps if sweep.axis]
    axis = min((sweep.axis for sweep in vectors if sweep.axis), default=None)
    lanes = max((sweep.lanes for sweep in vectors), default=1)
    statements = sorted((s for x in sweeps for s in x.statements), key=lambda s: order[s.name])
    return Sweep(tuple(statements), cuts, starts, next(iter(reduced), frozenset()), axis, lanes)


def sweeps_of(statements: Sequence[Statement], decisions: Mapping[str, Decision]) -> list[Sweep]:
    """In an order in which they can run. Those of one level are independent."""
    order = {statement.name: n for n, statement in enumerate(statements)}
    levels: dict[Sweep, int] = {}
    sweep_of: dict[str, Sweep] = {}
    # By tensor and whether they write it: statements, and whether they keep to their own elements.
    users: dict[tuple[Tensor, bool], list[tuple[str, bool]]] = {}

    def merge(parts: Sequence[Sweep], level: int) -> Sweep | None:
        if whole := _merged(parts, order):
            for part in parts:
                levels.pop(part, None)
            levels[whole] = level
            sweep_of.update((statement.name, whole) for statement in whole.statements)
        return whole

    for before, statement, after in zip(
        [None, *statements], statements, [*statements[1:], None], strict=False
    ):
        if after and is_reduction(after):
            continue
        start = before if is_reduction(statement) else None
        sweep, uses = _alone(statement, start, decisions[statement.name]), list(_uses(statement))
        uses += [(tensor, writes, False) for tensor, writes, _ in _uses(start)] if start else []
        waits = [
            (sweep_of[name], is_own and is_theirs)
            for tensor, writes, is_own in uses
            for other_writes in {True, not writes}
            for name, is_theirs in users.get((tensor, other_writes), ())
        ]
        level = max((levels[other] for other, _ in waits), default=0)
        latest = [(other, is_own) for other, is_own in waits if levels[other] == level]
        parts = [*dict.fromkeys(other for other, _ in latest), sweep]
        if not (all(is_own for _, is_own in latest) and merge(parts, level)):
            level += 1
            merge([sweep], level)
        for tensor, writes, is_own in uses:
            known = users.setdefault((tensor, writes), [])
            if writes:  # all later users wait for this one, so lower writers no longer count
                known[:] = (user for user in known if levels[sweep_of[user[0]]] == level)
            known.append((statement.name, is_own))

    for (_, writes), readers in users.items():
        first: dict[int, str] = {}  # of each level
        for name in (name for name, is_own in readers if is_own and not writes):
            level = levels[sweep_of[name]]
            pair = [sweep_of[first.setdefault(level, name)], sweep_of[name]]
            is_few = (
                pair[0] is not pair[1] and len(pair[0].streams | pair[1].streams) <= _MOST_STREAMS
            )
            if not (is_few and merge(pair, level)):
                first[level] = name
    return sorted(levels, key=lambda sweep: (levels[sweep], order[sweep.statements[0].name]))
