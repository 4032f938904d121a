"""Pairs of instances that touch one element, at least one of them writing it.

These are all such pairs, found afresh from the accesses. The dependences that the scheduler and
the chooser used, which are fewer, play no part.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from akgfix.ir.findings import Witness
from akgfix.ir.index import ZERO
from akgfix.poly.overlap import overlaps
from akgfix.poly.program import Access, Program, Statement
from akgfix.poly.relations import conjunction
from akgfix.prove.witness import Instance, disjunction, element, find


@dataclass(frozen=True, slots=True)
class Conflict:
    """x comes before y in the program, and `first` of x and `second` of y touch one element."""

    x: Instance
    first: Access
    y: Instance
    second: Access
    conditions: tuple[str, ...]

    @property
    def is_accumulation(self) -> bool:
        same = self.x.statement is self.y.statement
        return same and self.first.accumulator and self.second.accumulator

    def witness(
        self, check: str, fault: Sequence[str], problem: str, variables: Sequence[str] = ()
    ) -> Witness | None:
        x, y = self.x, self.y
        free = [*x.variables, *y.variables, *variables]
        at = find(free, [*self.conditions, *fault], here=x.address(self.first))
        if not at:
            return None
        data = x.data_values(self.first, at) + y.data_values(self.second, at)
        given = f" when their indices hold {', '.join(map(str, data))}" if data else ""
        message = (
            f"{x.text(at)} {self.first.mode}s {element(self.first, at['here'])} and "
            f"{y.text(at)} then {self.second.mode}s it{given}, but {problem}"
        )
        tensor, other = self.first.tensor.name, x.statement.name
        return Witness(
            check, message, y.statement.name, y.iteration(at), tensor, at["here"], other,
            x.iteration(at), data,
        )  # fmt: skip


def lexicographically_less(pairs: Sequence[tuple[str, str]], or_equal: bool = False) -> str:
    equal = [f"{a} = {b}" for a, b in pairs]
    cases = [conjunction([*equal[:n], f"{a} < {b}"]) for n, (a, b) in enumerate(pairs)]
    return disjunction(cases + [conjunction(equal)] * or_equal)


def _earlier(x: Instance, y: Instance) -> str | None:
    """When x runs before y in the program as written; None for never."""
    pairs = []
    for a, b in zip_longest(x.statement.time, y.statement.time, fillvalue=ZERO):
        if a.terms or b.terms:
            pairs.append((x.say(a), y.say(b)))
        elif a.const != b.const:
            before = a.const < b.const
            return lexicographically_less(pairs, before) if pairs or before else None
    return lexicographically_less(pairs) if pairs else None


def conflicts(program: Program) -> Iterator[Conflict]:
    references: dict[str, list[tuple[Statement, Access]]] = {}
    for statement in program.statements:
        for access in statement.accesses:
            # An accumulator's read conflicts with nothing that its write does not.
            if access.is_write or not access.accumulator:
                references.setdefault(access.tensor.name, []).append((statement, access))
    for group in references.values():
        pairs = [(group[w], group[n]) for w, n in overlaps([access for _, access in group])]
        pairs += [(other, write) for write, other in pairs if not other[1].is_write]
        for (before, first), (after, second) in pairs:
            x, y = Instance(before, "_a"), Instance(after, "_b")
            if order := _earlier(x, y):
                cells = zip(first.point, second.point, strict=True)
                same = [f"{x.say(a)} = {y.say(b)}" for a, b in cells]
                given = (*x.exists(), *y.exists(), *x.touches(first), *y.touches(second), *same)
                yield Conflict(x, first, y, second, (*given, order))
