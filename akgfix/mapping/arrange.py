"""Cut a plan's tree into perfect loop nests, each with one vector axis at most.

Only two liberties are taken, both safe for a proved plan: a parallel loop moves inward, and a
loop is distributed over its statements if it carries no dependence back to an earlier one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from akgfix.ir.index import Var
from akgfix.mapping.nest import NestBuilder
from akgfix.mapping.work import Kind, Layout, Loop, Stage, Work
from akgfix.poly.tree import Band, Branch, Member, Node, chain, filters, paths
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan


def arrange(plan: Plan, gpu: bool = False) -> Layout:
    for name, decision in plan.decisions.items():
        sizes = (decision.lanes, *decision.widths)
        if any(size & (size - 1) or size > decision.lanes for size in sizes):
            raise UnsupportedError(f"{name} has lanes or widths that no vector type has")
    arranger = _Arranger(plan, gpu)
    stages = [
        Stage(number, body)
        for number, node in enumerate(filters(plan.root))
        for body in arranger.visit(*chain(node), {})
    ]
    return Layout(tuple(stages), tuple(arranger.nests.locals), tuple(arranger.nests.workspace))


def _is_flat(node: Node) -> bool:
    return (
        all(map(_is_flat, node.children))
        if isinstance(node, Branch)
        else not isinstance(node, Band)
    )


class _Arranger:
    def __init__(self, plan: Plan, gpu: bool) -> None:
        self.plan, self.gpu = plan, gpu
        self.nests = NestBuilder(plan, gpu)
        self.runs: dict[str, tuple[Member, ...]] = {}  # the members that each axis stands for
        for name, members in paths(plan.root):
            axis = plan.decisions[name].axis
            self.runs[name] = tuple(m for m in members if str(m.values[name]) in axis)

    def kind(self, member: Member, names: Sequence[str]) -> Kind:
        """What `member` is to these statements alone."""
        statements, kind = self.plan.program.by_name, "parallel"
        for d in self.plan.schedule.carried.get(member, ()):
            if d.source in names and d.sink in names:
                cell = statements[d.source].write.address
                if not d.reduction or not cell.loops.isdisjoint(member.values[d.source].loops):
                    return "serial"
                kind = "reduction"
        return kind  # type: ignore[return-value]

    def visit(
        self, members: Sequence[Member], below: Node, bound: Mapping[Member, Var]
    ) -> list[Loop | Work]:
        names = below.statements
        members = [m for m in members if self._moves(m, names)]
        kinds = {member: self.kind(member, names) for member in members}
        vectorized = {member for name in names for member in self.runs[name]}
        serial = [member for member in members if kinds[member] == "serial"]
        if serial and vectorized.isdisjoint(serial) and self._only_forward(members, below):
            return self._distribute(members, below, bound)
        if _is_flat(below) and self._fit_one_nest(names, kinds):
            run = next((self.runs[name] for name in names if self.runs[name]), ())
            return self.nests.build(names, kinds, run, bound)

        outer = None
        # A GPU wants each nest in a launch of its own, unless a serial loop ties them together.
        fuses = members and (serial or not self.gpu)
        if fuses and members[0] not in vectorized and kinds[members[0]] != "reduction":
            outer = members[0]
        if outer is None and serial:
            outer = next(member for member in members if kinds[member] != "parallel")
            if outer in vectorized:
                raise UnsupportedError(
                    f"no code can be made for {', '.join(names)}: they share a vector loop "
                    "that carries a dependence, but not their lanes or inner loops"
                )
        if outer is not None:
            var = self.nests.loop_for(outer, names)
            body = self.visit([m for m in members if m is not outer], below, {**bound, outer: var})
            return [Loop(var, kinds[outer], tuple(body))]
        return self._distribute(members, below, bound)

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
    ) -> list[Loop | Work]:
        assert isinstance(below, Branch)
        parts = [chain(child) for child in below.children]
        return [node for own, rest in parts for node in self.visit([*members, *own], rest, bound)]

    @staticmethod
    def _moves(member: Member, names: Sequence[str]) -> bool:
        values = {member.values[name] for name in names}
        return len(values) > 1 or bool(values.pop().terms)

    def _fit_one_nest(self, names: Sequence[str], kinds: Mapping[Member, Kind]) -> bool:
        """They agree on the vector loop, and their reductions on the loops to reduce over."""
        statements, decisions = self.plan.program.by_name, self.plan.decisions
        run = next((self.runs[name] for name in names if self.runs[name]), ())
        shapes, reduced = set(), set()
        for name in names:
            decision, statement = decisions[name], statements[name]
            if decision.axis or any(member.values[name].terms for member in run):
                inner = tuple(statement.extents[loop] for loop in decision.axis[1:])
                shapes.add((self.runs[name], decision.lanes, decision.start, inner))
            if statement.combine and "serial" not in kinds.values():
                reduced.add(tuple(self.kind(member, [name]) for member in kinds))
        return len(shapes) <= 1 and len(reduced) <= 1
