"""Cut a plan's tree into perfect loop nests, each with one vector axis at most.

A parallel loop may move inward, and a loop is distributed over its statements if it carries no
dependence back to an earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from akgfix.ir.index import Var
from akgfix.mapping.accumulate import rounds
from akgfix.mapping.lower import loop_for, lowered, nest_of
from akgfix.mapping.nest import Role, Strategy, Supply, kind_of
from akgfix.mapping.schedule import Body
from akgfix.mapping.tasks import nested
from akgfix.poly.tree import Band, Branch, Member, Node, chain, filters, paths
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan


def arrange(plan: Plan, strategy: Strategy, supply: Supply, fused: Collection[str]) -> list[Body]:
    """The stages of the filters that are not `fused`, in an order in which they can run."""
    stages = stages_of(plan, strategy, supply)
    return [
        body
        for root in filters(plan.root)
        if root.statements[0] not in fused
        for body in stages(root)
    ]


def stages_of(plan: Plan, strategy: Strategy, supply: Supply) -> Callable[[Node], list[Body]]:
    """From a filter to its stages."""
    for name, decision in plan.decisions.items():
        sizes = (decision.lanes, *decision.widths)
        if any(size & (size - 1) or size > decision.lanes for size in sizes):
            raise UnsupportedError(f"{name} has lanes or widths that no vector type has")
    arranger = _Arranger(plan, strategy, supply)
    return lambda root: [body for body in arranger.visit(*chain(root), {}) if body]


def _is_flat(node: Node) -> bool:
    return (
        all(map(_is_flat, node.children))
        if isinstance(node, Branch)
        else not isinstance(node, Band)
    )


class _Arranger:
    def __init__(self, plan: Plan, strategy: Strategy, supply: Supply) -> None:
        self.plan, self.strategy, self.supply = plan, strategy, supply
        self.runs: dict[str, tuple[Member, ...]] = {}  # the members that each axis stands for
        for name, members in paths(plan.root):
            axis = plan.decisions[name].axis
            self.runs[name] = tuple(m for m in members if str(m.values[name]) in axis)

    def role(self, member: Member, names: Sequence[str]) -> Role:
        """What `member` is to these statements alone."""
        statements = self.plan.program.by_name
        role: Role = "parallel"
        for d in self.plan.schedule.carried.get(member, ()):
            if d.source in names and d.sink in names:
                cell = statements[d.source].write.address
                if not d.reduction or not cell.loops.isdisjoint(member.values[d.source].loops):
                    return "serial"
                role = "reduction"
        return role

    def visit(
        self, members: Sequence[Member], below: Node, bound: Mapping[Member, Var]
    ) -> list[Body]:
        names = below.statements
        members = [m for m in members if self._moves(m, names)]
        roles = {member: self.role(member, names) for member in members}
        vectorized = {member for name in names for member in self.runs[name]}
        serial = [member for member in members if roles[member] == "serial"]
        if serial and vectorized.isdisjoint(serial) and self._only_forward(members, below):
            return self._distribute(members, below, bound)
        sums_inside = serial and vectorized.isdisjoint(serial) and self._sums_inside(roles, names)
        if _is_flat(below) and not sums_inside and self._fit_one_nest(names, roles):
            run = next((self.runs[name] for name in names if self.runs[name]), ())
            if not any(self.plan.program.by_name[name].box_size for name in names):
                return []
            nest = nest_of(self.supply, self.plan, names, roles, run, bound)
            return lowered(self.supply, self.strategy, self.plan, nest, outermost=not bound)

        outer = None
        fuses = members and (serial or self.strategy.fuses_nests)
        if fuses and members[0] not in vectorized and roles[members[0]] != "reduction":
            outer = members[0]
        if outer is None and serial:
            outer = next(member for member in members if roles[member] != "parallel")
            if outer in vectorized:
                raise UnsupportedError(
                    f"no code can be made for {', '.join(names)}: they share a vector loop "
                    "that carries a dependence, but not their lanes or inner loops"
                )
        if outer is not None:
            var = loop_for(self.supply, outer, names)
            inner = self.visit([m for m in members if m is not outer], below, {**bound, outer: var})
            return [nested([(var, kind_of(roles[outer]))], (n for body in inner for n in body))]
        return self._distribute(members, below, bound)

    def _sums_inside(self, roles: Mapping[Member, Role], names: Sequence[str]) -> bool:
        """A float sum runs inside a serial loop. In one nest with it, each step would round."""
        bound = [role for role in roles.values() if role != "parallel"]
        sums = any(rounds(self.plan.program.by_name[name]) for name in names)
        return sums and bound[0] == "serial" and bound[-1] == "reduction"

    def _only_forward(self, members: Sequence[Member], below: Node) -> bool:
        """No loop carries a dependence from a later child of `below` back to an earlier one."""
        if not isinstance(below, Branch) or not below.ordered:
            return False
        child = {name: n for n, node in enumerate(below.children) for name in node.statements}
        carried = (d for member in members for d in self.plan.schedule.carried.get(member, ()))
        inside = (d for d in carried if d.source in child and d.sink in child)
        return all(d.relation is not None and child[d.source] <= child[d.sink] for d in inside)

    def _distribute(
        self, members: Sequence[Member], below: Node, bound: Mapping[Member, Var]
    ) -> list[Body]:
        assert isinstance(below, Branch)
        chains = map(chain, below.children)
        return [b for inner, rest in chains for b in self.visit([*members, *inner], rest, bound)]

    @staticmethod
    def _moves(member: Member, names: Sequence[str]) -> bool:
        values = {member.values[name] for name in names}
        return len(values) > 1 or bool(values.pop().terms)

    def _fit_one_nest(self, names: Sequence[str], roles: Mapping[Member, Role]) -> bool:
        """They agree on the vector loop, and their reductions on the loops to reduce over."""
        statements, decisions = self.plan.program.by_name, self.plan.decisions
        run = next((self.runs[name] for name in names if self.runs[name]), ())
        shapes, reduced = set(), set()
        for name in names:
            decision, statement = decisions[name], statements[name]
            if decision.axis or any(member.values[name].terms for member in run):
                inner = tuple(statement.extents[loop] for loop in decision.axis[1:])
                shapes.add((self.runs[name], decision.lanes, decision.start, inner))
            if statement.combine and "serial" not in roles.values():
                reduced.add(tuple(self.role(member, [name]) for member in roles))
        return len(shapes) <= 1 and len(reduced) <= 1
