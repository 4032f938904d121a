"""Keep a program with symbols within isl's reach, where `s1 * i0 + i1` is not affine.

Loops that always move together count as one, and so do the axes that they subscript. That gives a
reshape its plain form, and lets lanes run on from one row into the next.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod

from akgfix.ir.components import components
from akgfix.ir.expr import Call, Coordinate, Expr, Load, data_index, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Index, Point, Var, point_of, ravel, tighten, unravel
from akgfix.ir.sizes import Extent, always_equal, is_symbolic, may_differ
from akgfix.poly.program import Program, Statement, accesses_of

# A seam lies before a loop of a statement, or before an axis of a tensor. Closed, it joins the two.
_Seam = tuple[str, Hashable]
_OPEN: _Seam = ("", "open")


def made_affine(program: Program) -> Program:
    written = {s.write.tensor.name for s in program.statements}
    closed = _closed_seams(program, written)

    def view(tensor: Tensor, point: Point) -> tuple[Tensor, Point]:
        if tensor.name not in written:
            return _simplest_view(tensor, point)
        return _joined(tensor, point, lambda axis: (tensor.name, axis) in closed)

    statements = tuple(_rewritten(s, closed, view, written) for s in program.statements)
    views = {s.write.tensor.name: s.write.tensor for s in statements}
    return replace(program, statements=statements, buffers={**program.buffers, **views})


def _closed_seams(program: Program, written: set[str]) -> set[_Seam]:
    links = [link for statement in program.statements for link in _links(statement, written)]
    seams = dict.fromkeys([_OPEN, *(seam for link in links for seam in link)])
    group_of = {seam: n for n, group in enumerate(components(seams, links)) for seam in group}
    wanted = set()
    for statement in program.statements:
        inner: list[Extent] = []  # the extents that could join the loop at hand
        for loop in statement.loops[:0:-1]:
            group = group_of[statement.name, loop]
            inner = [] if group == group_of[_OPEN] else [*inner, loop.extent]
            if is_symbolic(inner):
                wanted.add(group)
        for access in (a for a in statement.accesses if a.tensor.name in written):
            for _, axis in _axis_pairs(access.tensor):
                if not access.point[axis].is_affine:
                    wanted.add(group_of.get((access.tensor.name, axis), group_of[_OPEN]))
    return {seam for seam, group in group_of.items() if group in wanted - {group_of[_OPEN]}}


def _axis_pairs(tensor: Tensor) -> Iterator[tuple[int, int]]:
    return pairwise(axis for axis, extent in enumerate(tensor.shape) if may_differ(extent, 1))


def _links(statement: Statement, written: set[str]) -> Iterator[tuple[_Seam, _Seam]]:
    """Seams that close together or not at all."""
    is_plain = statement.store and not statement.store.time
    guards = [*statement.where, *(index for a in statement.accesses for index in a.guard)]
    loose = [*guards, *(a.address for a in statement.accesses if a.tensor.name not in written)]
    joined: dict[tuple[Var | None, Var | None], _Seam] = {}
    for a, b in pairwise(statement.loops):
        joined[a, b] = statement.name, b
        seam = joined[a, b]
        yield seam, seam if is_plain and all(_move_as_one(x, a, b) for x in loose) else _OPEN
    for access in (a for a in statement.accesses if a.tensor.name in written):
        point, shape, spanned = access.point, access.tensor.shape, {}
        for j, k in _axis_pairs(access.tensor):
            seam, loops = (access.tensor.name, k), (point[j].variable, point[k].variable)
            if loops in joined and always_equal(point[k].high, shape[k] - 1):
                spanned[loops] = (j, k)
                yield seam, joined[loops]
            else:
                yield seam, seam if _cancel(point[j], point[k], shape[k]) else _OPEN
        for a, b in pairwise(statement.loops):
            others = (x for axis, x in enumerate(point) if axis not in spanned.get((a, b), ()))
            if not all(_move_as_one(x, a, b) for x in others):
                yield joined[a, b], _OPEN


def _move_as_one(index: Index, a: Var, b: Var) -> bool:
    if index.loops.isdisjoint((a.name, b.name)):
        return True
    if not b.extent:
        return False
    both = Var("_both", a.extent * b.extent).index
    return index.substitute({a.name: both // b.extent, b.name: both % b.extent}).size < index.size


def _cancel(outer: Index, inner: Index, extent: Extent) -> bool:
    """They are a quotient and its remainder."""
    return ravel((outer, inner), (0, extent)).size < outer.size + inner.size


def _runs(count: int, joins: Callable[[int], bool]) -> list[range]:
    starts = [n for n in range(count) if not n or not joins(n)]
    return [range(*pair) for pair in pairwise([*starts, count])]


def _joined(tensor: Tensor, point: Point, closes: Callable[[int], bool]) -> tuple[Tensor, Point]:
    inside = {n for j, k in _axis_pairs(tensor) if closes(k) for n in range(j + 1, k + 1)}
    runs = [slice(run.start, run.stop) for run in _runs(len(point), inside.__contains__)]
    shape = tuple(prod(tensor.shape[run]) for run in runs)
    return replace(tensor, shape=shape), tuple(ravel(point[run], tensor.shape[run]) for run in runs)


def _simplest_view(tensor: Tensor, point: Point) -> tuple[Tensor, Point]:
    """Nothing writes it, so each read may see it in a shape of its own."""
    pairs = _axis_pairs(tensor)
    closed = {k for j, k in pairs if _cancel(point[j], point[k], tensor.shape[k])}
    return _joined(tensor, point, closed.__contains__)


def _rewritten(
    statement: Statement,
    closed: set[_Seam],
    view: Callable[[Tensor, Point], tuple[Tensor, Point]],
    written: set[str],
) -> Statement:
    store, old = statement.store, statement.loops
    assert store
    loops, values = [], dict[str, Index]()
    for run in _runs(len(old), lambda n: (statement.name, old[n]) in closed):
        names, shape = [old[n].name for n in run], [old[n].extent for n in run]
        loops.append(Var("_".join(names), prod(shape)))
        values.update(zip(names, unravel(loops[-1].index, shape), strict=True))
    new: dict[Expr, Expr] = {}

    def moved(indices: Sequence[Index]) -> Point:
        return tuple(_substituted(index, values, new) for index in indices)

    for node in walk(store.roots):
        new[node] = node
        if isinstance(node, Call):
            new[node] = replace(node, args=tuple(new[arg] for arg in node.args))
        elif isinstance(node, Coordinate):
            new[node] = replace(node, index=moved([node.index])[0])
        elif isinstance(node, Load):
            tensor, point = view(node.tensor, moved(node.point))
            if tensor.name in written:
                point = tuple(map(_within_reach, point, tensor.shape))
            new[node] = Load(tensor, point, tighten(moved(node.guard)))
    tensor, point = view(store.tensor, moved(store.point))
    where, when = tighten(moved(store.where)), store.when and new[store.when]
    store = replace(
        store,
        tensor=tensor,
        point=point,
        value=new[store.value],
        loops=tuple(loops),
        where=where,
        when=when,
    )
    time = statement.time if store.time else (*statement.time[:2], *point_of(loops))
    return replace(
        statement,
        loops=store.loops,
        where=where,
        time=time,
        accesses=accesses_of(store),
        store=store,
    )


def _substituted(index: Index, values: Mapping[str, Index], new: Mapping[Expr, Expr]) -> Index:
    def leaf(atom: Var | Data) -> Index | None:
        return (
            values.get(atom.name)
            if isinstance(atom, Var)
            else data_index(new[atom.value], atom.extent)
        )

    return index.replace(leaf)


def _within_reach(index: Index, extent: Extent) -> Index:
    """A subscript that isl cannot follow counts as data: it may be any of its axis."""
    return index if index.is_affine else data_index(Coordinate(index), extent)
