"""AKG's final schedule tree as a mapped schedule.

Its filters name blocks and threads, and its extensions add the statements that move data: copies
to and from shared memory and registers, barriers, and the calls of its reduction library.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import islpy as isl

from akgfix.akg.cuda import library
from akgfix.akg.cuda.conditions import cases_of, span, without_parameters
from akgfix.akg.cuda.exact import Exact
from akgfix.akg.cuda.vectors import copied, marked, require_whole_vectors, vector_lanes
from akgfix.akg.cuda.workers import Workers
from akgfix.akg.dumps.scop import Reference, Scop
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, Point, Var, point_of
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    If,
    Item,
    Loop,
    LoopKind,
    Space,
    instance,
    transfer,
    updating,
)
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import each
from akgfix.prove.verdict import Cause, UnknownError

_IN, _OUT, _PARAM, _SET = (getattr(isl.dim_type, name) for name in ("in_", "out", "param", "set"))
_TYPES = isl.schedule_node_type
_REALIZE = re.compile(r"REALIZE_((.+?)(?:_promotion_\d+)?_(shared|local))")
_SPACES: Mapping[str, Space] = {"shared": "shared", "local": "private"}
_LIBRARY_CALL = re.compile(r"red_(init|update)_\w+?_(S_\d+)_\d+")


@dataclass(frozen=True, slots=True)
class _Place:
    """What the nodes above one establish."""

    runs: isl.UnionMap  # { instance -> [an iteration of each band member above] }
    times: Point = ()  # those iterations
    promotions: Mapping[str, str] = field(default_factory=dict)  # each with its tensor
    accumulators: Mapping[str, Tensor] = field(default_factory=dict)  # by statement
    atomic: bool = False
    lane: Var | None = None
    vector: bool = False  # the next band is a vector


class TreeReader:
    def __init__(self, scop: Scop, exact: Exact, workers: Workers, tree: isl.Schedule) -> None:
        self.scop, self.exact, self.workers, self.tree = scop, exact, workers, tree
        self.statements = exact.program.by_name
        self.atomic = library.atomic_tensors(tree)
        self.context = isl.Set("{ : }")
        self.reached: dict[str, isl.Map] = {}  # the runs of each statement, at its leaf
        self.numbers = count()

    def body(self) -> Body:
        if any(mark == "warp_marker" for mark, _, _ in marked(self.tree)):
            raise UnknownError(
                Cause.UNMODELLED, "the tensor cores of a MatMul or a Conv2D are not modelled"
            )
        everything = isl.UnionMap.from_domain(self.tree.get_domain())
        return self._visit(self.tree.get_root(), _Place(everything))

    def prepared(self) -> Iterator[Statement]:
        """The inits of the tensors that blocks add to atomically. They are left to the caller."""
        return (
            s
            for s in self.statements.values()
            if s.role == "init" and self._target(s) in self.atomic
        )

    def _target(self, statement: Statement) -> str:
        return self.exact.references[statement.name][-1].tensor

    def _visit(self, node: isl.ScheduleNode, at: _Place) -> Body:
        kind = node.get_type()
        if kind == _TYPES.leaf:
            return tuple(n for runs in _maps(at.runs) for n in self._leaf(runs, at))
        if kind in (_TYPES.sequence, _TYPES.set):  # AKG runs a set in its written order
            return self._sequence([node.get_child(n) for n in range(node.n_children())], at)
        if kind == _TYPES.band:
            return self._band(node, at)
        if kind == _TYPES.mark:
            return self._mark(node, at)
        if kind == _TYPES.context:
            self.context = self.context.intersect(node.context_get_context().params())
        elif kind == _TYPES.filter:
            at = replace(at, runs=at.runs.intersect_domain(node.filter_get_filter()))
        elif kind == _TYPES.extension:
            at = replace(at, runs=self._extended(node.extension_get_extension(), at.runs))
        elif kind != _TYPES.domain:
            raise UnknownError(Cause.UNMODELLED, "AKG's tree has a guard or an expansion")
        return self._visit(node.get_child(0), at)

    def _sequence(self, children: Sequence[isl.ScheduleNode], at: _Place) -> Body:
        body: Body = ()
        for position, child in enumerate(children):
            names = [_name(part) for part in each(child.filter_get_filter().get_set_list())]
            if match := len(names) == 1 and _REALIZE.fullmatch(names[0]):
                promoted, name, space = match.groups()
                if name not in self.exact.buffers:
                    raise UnknownError(Cause.UNMODELLED, f"{promoted} is a copy of no tensor")
                inside = replace(at, promotions={**at.promotions, promoted: name})
                tensor = replace(self.exact.buffers[name], name=promoted)
                rest = self._sequence(children[position + 1 :], inside)
                return (*body, Allocate((tensor,), _SPACES[space], rest, by_element=True))
            body += self._visit(child, at)
        return body

    def _band(self, node: isl.ScheduleNode, at: _Place) -> Body:
        members = node.band_n_member()
        if not members:
            return self._visit(node.get_child(0), at)
        runs = at.runs.flat_range_product(node.band_get_partial_schedule_union_map())
        if runs.is_empty():
            return ()
        iterations = self._bounded(isl.Set.from_union_set(runs.range()))
        times, lane = at.times, at.lane
        loops: list[tuple[Var, LoopKind]] = []
        for axis in range(iterations.dim(_SET) - members, iterations.dim(_SET)):
            low, extent = span(iterations, axis)
            lanes = (
                at.vector and members == 1 and vector_lanes(self.scop, _maps(at.runs)[0].domain())
            )
            if lanes and lanes > 1:
                require_whole_vectors(lanes)
                low, lane = 0, self._var(lanes)
                loops.append((lane, "lanes"))
            else:
                loops.append((self._var(extent), "serial"))
            times += (loops[-1][0].index + low,)
        body = self._visit(
            node.get_child(0), replace(at, runs=runs, times=times, lane=lane, vector=False)
        )
        for var, kind in reversed(loops):
            body = (Loop(var, kind, body),) if var.extent > 1 else body
        return body

    def _mark(self, node: isl.ScheduleNode, at: _Place) -> Body:
        mark, child = node.mark_get_id().get_name(), node.get_child(0)
        if mark != "reduce_area":
            atomic, vector = mark.startswith("atomic"), mark == "for_vectorized"
            return self._visit(child, replace(at, atomic=at.atomic or atomic, vector=vector))
        calls = (_LIBRARY_CALL.fullmatch(_name(runs.domain())) for runs in _maps(at.runs))
        reductions = (
            self.statements[call[2]] for call in calls if call and call[2] in self.statements
        )
        accumulators = {
            s.name: Tensor(f"the accumulator of {s.name}", (1,), s.write.tensor.dtype)
            for s in reductions
        }
        body = self._visit(child, replace(at, accumulators=accumulators))
        return (Allocate(tuple(accumulators.values()), "private", body),)

    def _extended(self, extension: isl.UnionMap, runs: isl.UnionMap) -> isl.UnionMap:
        """The new statements run in the iterations that have other work."""
        added = extension.reverse()
        returned = {copied(m.domain())[0] for m in _maps(added) if _name(m.domain()) == "GMwrite"}
        for init in self.prepared():
            if self._target(init) in returned:
                runs = library.cleared_by_every_block(runs, init, self.exact, self.context)
        busy = runs.range().coalesce()
        for statement in _maps(added):
            new = isl.UnionMap.from_map(statement)
            runs = runs.union(
                new if statement.domain().is_wrapping() else new.intersect_range(busy)
            )
        return runs

    def _leaf(self, runs: isl.Map, at: _Place) -> Body:
        name = _name(runs.domain())
        if name in self.statements:
            self.reached[name] = runs
            statement = self.statements[name]
            point = tuple(self._var(loop.static_extent) for loop in statement.loops)
            binding = dict(zip(statement.extents, point_of(point), strict=True))
            return self._where(
                runs, point, point_of(point), at, self._instance(statement, binding, at)
            )
        if name.startswith("_sync_"):
            return self._where(runs, (), (), at, Barrier())
        if name in ("GMread", "GMwrite", "GMLread", "GMLwrite"):
            return self._copy(runs, name.endswith("read"), at)
        if (call := _LIBRARY_CALL.fullmatch(name)) and call[2] in at.accumulators:
            statement = self.statements[call[2]]
            cell = Access(at.accumulators[call[2]], "read", (ZERO,))
            if call[1] == "init":
                return self._where(runs, (), (), at, transfer(statement, {}, (), cell))
            return self._group_reduction(statement, cell, at)
        raise UnknownError(Cause.UNMODELLED, f"{name[:40]} in AKG's tree is not modelled")

    def _copy_of(self, reference: Reference, at: _Place) -> str | None:
        """The innermost copy that serves a reference. Without AKG's list, a copy serves all."""
        copies = [copy for copy, name in at.promotions.items() if name == reference.tensor]
        serving = (
            c for c in copies[::-1] if reference.tag in self.scop.promoted.get(c, [reference.tag])
        )
        return next(serving, None)

    def _instance(self, statement: Statement, binding: Mapping[str, Index], at: _Place) -> Item:
        accesses = []
        for access, reference in zip(
            statement.accesses, self.exact.references[statement.name], strict=True
        ):
            promoted = self._copy_of(reference, at)
            if (
                not promoted
                and reference.tensor not in self.scop.buffers
                and self.workers.dimensions.size > 1
            ):
                raise UnknownError(
                    Cause.UNMODELLED, f"the tree does not say where {reference.tensor} lies"
                )
            accesses.append(
                replace(access, tensor=replace(access.tensor, name=promoted or access.tensor.name))
            )
        if statement in list(self.prepared()) and self._target(statement) in at.promotions.values():
            return transfer(statement, binding, (), accesses[-1])
        if accumulator := at.accumulators.get(statement.name):
            accesses[-2:] = updating(
                replace(statement.write, tensor=accumulator, point=(ZERO,)), True
            )
        return replace(
            instance(statement, binding),
            accesses=tuple(accesses),
            update="atomic" if at.atomic else "plain",
            any_order=bool(statement.combine) or at.atomic,
        )

    def _copy(self, runs: isl.Map, reads: bool, at: _Place) -> Body:
        name, promoted = copied(runs.domain())
        if at.promotions.get(promoted) != name:
            raise UnknownError(
                Cause.UNMODELLED, f"AKG copies {name} outside the scope of {promoted}"
            )
        # { [[[outer iterations] -> tensor[...]] -> promoted[...]] -> [times] }
        elements = runs.domain_factor_domain().domain_factor_range()
        spans = self._bounded(elements.domain())
        rank = elements.dim(_IN)
        ranges = [span(spans, axis) for axis in range(spans.dim(_SET) - rank, spans.dim(_SET))]
        variables = tuple(self._var(extent) for _, extent in ranges)
        point = tuple(var.index + low for var, (low, _) in zip(variables, ranges, strict=True))
        far, near = (self.exact.access(name, point or (ZERO,), other) for other in (None, promoted))
        users = (
            s
            for s in reversed(self.statements.values())
            if any(r.tensor == name for r in self.exact.references[s.name])
        )
        owner = next(
            (s for s in self.statements.values() if s.combine and self._target(s) == name), None
        ) or next(users)
        item = transfer(
            owner, {}, *(([far], near) if reads else ([near], far)), accumulates=at.atomic
        )
        if at.lane:
            widths = (
                at.lane.static_extent if access.tensor == far.tensor else 1
                for access in item.accesses
            )
            item = replace(item, widths=tuple(widths), lane=at.lane)
        return self._where(
            elements, variables, point, at, replace(item, update="atomic" if at.atomic else "plain")
        )

    def _group_reduction(self, statement: Statement, accumulator: Access, at: _Place) -> Body:
        if statement.name not in self.reached:
            return ()
        reference = self.exact.references[statement.name][-1]
        runs = self.reached[statement.name]
        runs = runs.project_out(_OUT, len(at.times), runs.dim(_OUT) - len(at.times))
        cells = library.as_the_leaders_see(
            runs.apply_domain(reference.relation), statement, self.workers, self.context
        )
        variables = tuple(map(self._var, self.exact.tensors[reference.tensor].static_shape))
        cell = self.exact.access(
            reference.tensor, point_of(variables), self._copy_of(reference, at)
        )
        merge = replace(
            transfer(statement, {}, [accumulator], cell, accumulates=True), update="group"
        )
        return self._where(cells, variables, point_of(variables)[: cells.dim(_IN)], at, merge)

    def _where(
        self,
        runs: isl.Map,
        variables: Sequence[Var],
        point: Point,
        at: _Place,
        node: Item | Barrier,
    ) -> Body:
        """`node` for each pair of `runs`, whose instance is at `point`."""
        pairs = runs.wrap().flatten().gist_params(self.context).drop_unused_params()
        names = pairs.get_var_names(_PARAM)
        coordinates = [*map(self.workers.value, names), *point, *at.times]
        body: Body = (If(cases_of(without_parameters(pairs), coordinates), (node,)),)
        for var in reversed(variables):
            body = (Loop(var, "implied", body),) if var.extent > 1 else body
        return self.workers.naming(names, body)

    def _bounded(self, points: isl.Set) -> isl.Set:
        """The values that any block and thread gives it, after those of the parameters."""
        return without_parameters(points.intersect_params(self.context).flatten())

    def _var(self, extent: int) -> Var:
        return Var(f"_c{next(self.numbers)}", extent)


def _maps(runs: isl.UnionMap) -> list[isl.Map]:
    return sorted(each(runs.get_map_list()), key=lambda m: str(m.get_space()))


def _name(instances: isl.Set) -> str:
    return str(instances.get_tuple_name() or "")
