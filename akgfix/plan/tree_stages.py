"""Cut a filter's tree into perfect loop nests, each with one vector axis at most.

A parallel loop may move inward, and a loop is distributed over its statements if it carries no
dependence back to an earlier one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from akgfix.ir.index import Guard, Index, Var, tighten, unravel
from akgfix.ir.sizes import always_equal, at_least, nominal, product
from akgfix.plan.stages import (
    Around,
    Elementwise,
    FusedNest,
    Machine,
    Placement,
    Reduction,
    Role,
    Serial,
    Stage,
)
from akgfix.poly.program import Statement
from akgfix.poly.tree import Band, Branch, Member, Node, chain, paths
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.decision import Decision, Vectorization


def tree_stages(vectorization: Vectorization, root: Node, machine: Machine) -> list[Stage]:
    """Those of one filter, with nothing chosen yet but their kind and the order of their loops."""
    return _Cutter(vectorization, root, machine).visit(*chain(root), {})


def placement_in(statement: Statement, values: Mapping[Member, Index], limits: Guard) -> Placement:
    """`values` gives each member around the statement in terms of other loops."""
    binding, inside = {}, list(limits)
    for member, value in values.items():
        position = member.values[statement.name]
        if position.variable:
            binding[position.variable.name] = value
            if not all(at_least(position.high, other.high) for other in member.values.values()):
                inside.append(position.high - value)
        else:
            inside += [value - position, position - value]
    inside += [index.substitute(binding) for index in statement.where]
    return Placement(statement, (binding,), tighten(inside))


def folds(statement: Statement, decision: Decision) -> bool:
    """Its lanes accumulate into one cell, and its decision says so."""
    write = statement.write
    cell = frozenset[str]().union(*(index.loops for index in write.point))
    reduces = write.accumulator and not write.data and cell.isdisjoint(decision.axis)
    return reduces and decision.reassociates


def _is_flat(node: Node) -> bool:
    if isinstance(node, Branch):
        return all(map(_is_flat, node.children))
    return not isinstance(node, Band)


class _Cutter:
    def __init__(self, vectorization: Vectorization, root: Node, machine: Machine) -> None:
        self.schedule, self.decisions = vectorization.schedule, vectorization.decisions
        self.statements, self.machine = vectorization.program.by_name, machine
        self.runs: dict[str, tuple[Member, ...]] = {}  # the members that each axis stands for
        for name, members in paths(root):
            axis = self.decisions[name].axis
            self.runs[name] = tuple(m for m in members if str(m.values[name]) in axis)

    def role(self, member: Member, names: Sequence[str]) -> Role:
        """What `member` is to these statements alone."""
        role: Role = "parallel"
        for d in self.schedule.carried.get(member, ()):
            if d.source in names and d.sink in names:
                cell = self.statements[d.source].write.address
                if not d.reduction or not cell.loops.isdisjoint(member.values[d.source].loops):
                    return "serial"
                role = "reduction"
        return role

    def visit(
        self, members: Sequence[Member], below: Node, bound: Mapping[Member, Var]
    ) -> list[Stage]:
        names = below.statements
        members = [m for m in members if self._moves(m, names)]
        roles = {member: self.role(member, names) for member in members}
        vectorized = {member for name in names for member in self.runs[name]}
        serial = [member for member in members if roles[member] == "serial"]
        if serial and vectorized.isdisjoint(serial) and self._only_forward(members, below):
            return self._distribute(members, below, bound)
        sums_inside = serial and vectorized.isdisjoint(serial) and self._sums_inside(roles, names)
        if _is_flat(below) and not sums_inside and self._fit_one_nest(names, roles):
            nest = self._nest(names, roles, bound)
            return [self._stage(nest)] if nest.placements else []

        outer = None
        # A CPU's nests stay in their common parallel loop, for the cache's sake.
        keeps_together = members and (serial or self.machine == "cpu")
        if keeps_together and members[0] not in vectorized and roles[members[0]] != "reduction":
            outer = members[0]
        if outer is None and serial:
            outer = next(member for member in members if roles[member] != "parallel")
            if outer in vectorized:
                raise UnsupportedError(
                    f"no code can be made for {', '.join(names)}: they share a vector loop "
                    "that carries a dependence, but not their lanes or inner loops"
                )
        if outer is None:
            return self._distribute(members, below, bound)
        var = Var(f"_a{len(bound)}", outer.extent(names))
        inner = self.visit([m for m in members if m is not outer], below, {**bound, outer: var})
        why = f"the tree has one {roles[outer]} loop around them"
        return [Around(var, roles[outer], tuple(inner), why=why)] if inner else []

    def _nest(
        self, names: Sequence[str], roles: Mapping[Member, Role], bound: Mapping[Member, Var]
    ) -> FusedNest:
        """In the order of the tree, with the members of the vector axis as one loop."""
        run = next((self.runs[name] for name in names if self.runs[name]), ())
        values = {member: var.index for member, var in bound.items()}
        loops, axis, limits = dict[Var, Role](), None, Guard()
        for member, role in roles.items():
            if member not in run:
                var = Var(f"_i{len(loops)}", member.extent(names))
                loops[var], values[member] = role, var.index
            elif member is run[0]:
                decision = next(d for name in names if (d := self.decisions[name]).axis)
                shape = [one.extent(names) for one in run]
                head = -decision.start % decision.lanes  # so that a group starts at `start`
                axis = Var(f"_i{len(loops)}", product(shape) + head)
                loops[axis] = max((roles[one] for one in run), key=get_args(Role).index)
                values.update(zip(run, unravel(axis.index - head, shape), strict=True))
                limits = (axis.index - head,)
        statements = (s for name in names if (s := self.statements[name]).box_size)
        return FusedNest(loops, tuple(placement_in(s, values, limits) for s in statements), axis)

    def _stage(self, nest: FusedNest) -> Stage:
        along = nest.loops[nest.axis] if nest.axis else "parallel"
        first, *others = nest.statements
        if nest.with_role("serial"):
            scatters = not others and first.store and first.store.unordered
            if self.machine == "gpu" and scatters and along == "parallel":
                parallel = replace(nest, loops=dict.fromkeys(nest.loops, "parallel"))
                why = "the operator allows any order, so each update is an atomic"
                return Elementwise(_reordered(parallel), atomic=True, why=why)
            return Serial(nest, why="a loop carries a dependence")
        sums = [statement for statement in nest.statements if statement.combine]
        if along != "parallel" and not all(folds(s, self.decisions[s.name]) for s in sums):
            return Serial(nest, why="its lanes accumulate, and the decision does not reassociate")
        if any(self._is_watched(statement, nest) for statement in sums):
            return Serial(nest, why="a partial result is read, or the order of its terms matters")
        if not nest.with_role("reduction"):
            return Elementwise(_reordered(nest), why="no loop of it carries a dependence")
        return Reduction((_reordered(nest),), why="its loops carry only its reductions")

    def _is_watched(self, reduction: Statement, nest: FusedNest) -> bool:
        """Then no accumulator can take the place of its result."""
        name = reduction.write.tensor.name
        uses = [a for s in nest.statements for a in s.accesses if s is not reduction]
        uses += [access for access in reduction.accesses if not access.accumulator]
        is_seen = any(access.tensor.name == name for access in uses)
        return is_seen or bool(reduction.where) or name in self.schedule.program.order_dependent

    def _sums_inside(self, roles: Mapping[Member, Role], names: Sequence[str]) -> bool:
        """A float sum runs inside a serial loop. In one nest with it, each step would round."""
        bound = [role for role in roles.values() if role != "parallel"]
        sums = any(self.statements[name].rounds for name in names)
        return sums and bound[0] == "serial" and bound[-1] == "reduction"

    def _only_forward(self, members: Sequence[Member], below: Node) -> bool:
        """No loop carries a dependence from a later child of `below` back to an earlier one."""
        if not isinstance(below, Branch) or not below.ordered:
            return False
        child = {name: n for n, node in enumerate(below.children) for name in node.statements}
        carried = (d for member in members for d in self.schedule.carried.get(member, ()))
        inside = (d for d in carried if d.source in child and d.sink in child)
        return all(d.relation is not None and child[d.source] <= child[d.sink] for d in inside)

    def _distribute(
        self, members: Sequence[Member], below: Node, bound: Mapping[Member, Var]
    ) -> list[Stage]:
        assert isinstance(below, Branch)
        chains = map(chain, below.children)
        return [s for inner, rest in chains for s in self.visit([*members, *inner], rest, bound)]

    @staticmethod
    def _moves(member: Member, names: Sequence[str]) -> bool:
        values = {member.values[name] for name in names}
        return len(values) > 1 or bool(values.pop().terms)

    def _fit_one_nest(self, names: Sequence[str], roles: Mapping[Member, Role]) -> bool:
        """They agree on the vector loop, and their reductions on the loops to reduce over."""
        run = next((self.runs[name] for name in names if self.runs[name]), ())
        shapes, reduced = set(), set()
        for name in names:
            decision, statement = self.decisions[name], self.statements[name]
            if decision.axis or any(member.values[name].terms for member in run):
                inner = tuple(statement.extents[loop] for loop in decision.axis[1:])
                shapes.add((self.runs[name], decision.lanes, decision.start, inner))
            if statement.combine and "serial" not in roles.values():
                reduced.add(tuple(self.role(member, [name]) for member in roles))
        return len(shapes) <= 1 and len(reduced) <= 1


def _reordered(nest: FusedNest) -> FusedNest:
    """Innermost is the axis, or else the loop along the largest tensor that any walks along."""
    by_size = sorted(nest.addresses(), key=lambda found: -nominal(found[1].tensor.size))
    walking = (v for *_, a in by_size for v in nest.loops if always_equal(a.step(v.name), 1))
    last = nest.axis or next(walking, None)
    return replace(nest, loops=dict(sorted(nest.loops.items(), key=lambda pair: pair[0] == last)))
