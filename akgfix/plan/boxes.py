"""The instances of a statement as a box, which can be cut into loops in other ways.

An instance is known by its row-major number, so [8, 128, 64] and [1024, 64] are the same box. A
*cut* is a step in that number at which a new loop starts: 1, 64 and 65536 for the second.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from akgfix.ir.expr import Coordinate, walk
from akgfix.ir.index import Index, Var, ravel, strides, unravel
from akgfix.ir.sizes import Extent, always_equal, is_symbolic, may_differ, nominal
from akgfix.plan.stages import Placement
from akgfix.poly.program import Statement

Cuts = frozenset[Extent]


@dataclass(frozen=True, slots=True)
class Dim:
    """A loop of a box. One step of it adds `unit` to an instance's number."""

    unit: Extent
    extent: Extent

    @property
    def end(self) -> Extent:
        return self.unit * self.extent

    def holds(self, other: Dim) -> bool:
        """Both are of one box, whose cuts nest evenly, so any sizes give the same answer."""
        return nominal(self.unit) <= nominal(other.unit) and nominal(other.end) <= nominal(self.end)


At = Mapping[Dim, Index]  # a point of a box


def dims_between(cuts: Iterable[Extent]) -> tuple[Dim, ...]:
    """Outermost first."""
    pairs = pairwise(sorted(cuts, key=nominal))
    return tuple(Dim(inner, outer // inner) for inner, outer in pairs)[::-1]


def common_cuts(all_cuts: Sequence[Cuts]) -> Cuts | None:
    """Those of loops that suit all of the boxes, if there are such loops."""
    cuts = frozenset[Extent]().union(*all_cuts)
    if any(may_differ(max(own, key=nominal), max(cuts, key=nominal)) for own in all_cuts):
        return None
    for inner, outer in pairwise(sorted(cuts, key=nominal)):
        if nominal(inner) == nominal(outer) or outer % inner:
            return None
        # To walk on from a loop of symbolic length into the next is not affine.
        if is_symbolic([outer // inner]) and not all(own >= {outer} for own in all_cuts):
            return None
    return cuts


@lru_cache(maxsize=256)
def loops_of(statement: Statement) -> dict[Dim, Var]:
    units = strides([loop.extent for loop in statement.loops])
    return {Dim(u, loop.extent): loop for u, loop in zip(units, statement.loops, strict=True)}


@lru_cache(maxsize=256)
def cuts_of(statement: Statement) -> Cuts:
    """Two loops count as one if every subscript walks from the end of the inner into the outer."""
    assert statement.store
    used = [access.address for access in statement.accesses]
    used += (index for access in statement.accesses for index in access.guard)
    if len(statement.loops) > 1:
        nodes = walk(statement.store.roots)
        used += (node.index for node in nodes if isinstance(node, Coordinate))

    def is_cut(outer: Var, inner: Var) -> bool:
        steps = ((index.step(outer.name), index.step(inner.name)) for index in used)
        return is_symbolic([inner.extent]) or any(
            a is None or b is None or may_differ(a, b * inner.extent) for a, b in steps
        )

    pairs = pairwise(loops_of(statement).items())
    cuts = {dim.unit for (dim, outer), (_, inner) in pairs if is_cut(outer, inner)}
    return frozenset({1, statement.box_size, *cuts})


def axis_dim(statement: Statement, axis: Sequence[str]) -> Dim | None:
    """The loops of an axis as one, if they are neighbours in the statement's own order."""
    run = [(dim, loop) for dim, loop in loops_of(statement).items() if loop.name in axis]
    if not run or tuple(loop.name for _, loop in run) != tuple(axis):
        return None
    if any(may_differ(outer.unit, inner.end) for (outer, _), (inner, _) in pairwise(run)):
        return None
    return Dim(run[-1][0].unit, run[0][0].end // run[-1][0].unit)


def axis_names(statement: Statement, axis: Dim) -> tuple[str, ...]:
    """The statement's own loops that move along an axis."""
    first, end = nominal(axis.unit), nominal(axis.end)
    loops = loops_of(statement).items()
    return tuple(v.name for dim, v in loops if nominal(dim.unit) < end and first < nominal(dim.end))


def kept_dims(reduction: Statement) -> list[Dim]:
    """The loops that tell its results apart."""
    kept = reduction.write.address.loops
    return [dim for dim, loop in loops_of(reduction).items() if loop.name in kept]


def reduced_dims(reduction: Statement) -> frozenset[Dim]:
    """The other loops, with neighbours as one."""
    runs: list[Dim] = []
    kept = kept_dims(reduction)
    for dim in (dim for dim in loops_of(reduction) if dim not in kept):
        if runs and always_equal(runs[-1].unit, dim.end):
            runs[-1] = Dim(dim.unit, runs[-1].extent * dim.extent)
        else:
            runs.append(dim)
    return frozenset(runs)


def number_of(at: At, dims: Sequence[Dim]) -> Index:
    return ravel([at[dim] for dim in dims], [dim.extent for dim in dims])


def point_at(number: Index, dims: Sequence[Dim]) -> dict[Dim, Index]:
    return dict(zip(dims, unravel(number, [dim.extent for dim in dims]), strict=True))


def packed(at: At, dims: Sequence[Dim]) -> dict[Dim, Index]:
    """The same point, in a box that has only these loops."""
    units = strides([dim.extent for dim in dims])
    return {Dim(unit, dim.extent): at[dim] for unit, dim in zip(units, dims, strict=True)}


def placement_at(statement: Statement, at: At) -> Placement:
    """At a point of a box of the statement's size.

    It goes by way of the statement's own merged loops: quotients that would cancel do so surely
    only while they are of one variable.
    """
    own, merged, loops = dict[str, Index](), dict[str, Index](), loops_of(statement)
    box = sorted(at, key=lambda dim: -nominal(dim.unit))
    edges = {edge for dim in box for edge in (dim.unit, dim.end)}
    for n, dim in enumerate(dims_between(cuts_of(statement))):
        var = Var(f"_m{n}", dim.extent)
        point = point_at(var.index, list(filter(dim.holds, loops)))
        own |= {loops[inside].name: index for inside, index in point.items()}
        if {dim.unit, dim.end} <= edges:
            merged[var.name] = number_of(at, list(filter(dim.holds, box)))
        else:
            merged[var.name] = number_of(at, box) // dim.unit % dim.extent
    return Placement(statement, (own, merged))
