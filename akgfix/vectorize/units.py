"""Statements that share an innermost loop, and the axes that they could be vectorized along."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from akgfix.poly.program import Statement
from akgfix.poly.tree import Member, Node, paths


@dataclass(frozen=True, eq=False)
class Unit:
    """Statements that are decided together."""

    members: tuple[Member, ...]  # the loops around them, outermost first
    statements: tuple[Statement, ...]
    inits: tuple[Statement, ...] = ()  # of its reductions; each follows its update

    def axis(self, statement: Statement, run: Sequence[Member]) -> tuple[str, ...] | None:
        """The statement's own loops along `run`: () if it stands still, None if they are skewed."""
        values = [member.values.get(statement.name) for member in run]
        if not any(value and value.terms for value in values):
            return ()
        loops = [value.variable if value else None for value in values]
        return tuple(loop.name for loop in loops if loop) if all(loops) else None

    def name(self, run: Sequence[Member]) -> str:
        """What to call an axis: its loops in the largest statement that moves along it."""
        for statement in sorted(self.statements, key=lambda s: -s.weight):
            values = [member.values[statement.name] for member in run]
            if all(value.terms for value in values):
                return "*".join(map(str, values))
        return ""

    def runs(self) -> Iterator[tuple[Member, ...]]:
        """Every member, and every run of adjacent members around the same statements."""
        for start in range(len(self.members)):
            for end in range(start + 1, len(self.members) + 1):
                run = self.members[start:end]
                if all(len(a.values) == len(b.values) for a, b in pairwise(run)):
                    yield run


def units_of(root: Node, statements: Mapping[str, Statement]) -> list[Unit]:
    around = dict(paths(root))
    updates = {(s.time[0], s.write.tensor.name): name for name in around
               if (s := statements[name]).combine and not s.write.data and s.box_size}  # fmt: skip
    groups: dict[Member | str, list[Statement]] = {}
    inits: dict[Member | str, list[Statement]] = {}
    for name in around:
        statement = statements[name]
        key = (statement.time[0], statement.write.tensor.name)
        leader = updates.get(key, name) if statement.role == "init" else name
        innermost = around[leader][-1] if around[leader] else leader
        (groups if leader == name else inits).setdefault(innermost, []).append(statement)
    return [
        Unit(around[group[0].name], tuple(group), tuple(inits.get(innermost, ())))
        for innermost, group in groups.items()
    ]
