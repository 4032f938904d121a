"""Groups: a reduction with the sweeps that need only one row of it at a time.

A row is one result of the reduction, with all of its terms. Whoever owns some rows can take them
through every sweep of the group, and waits for nobody: a softmax is one group of three sweeps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.graph import Tensor
from akgfix.mapping.fused.sweeps import (
    Sweep,
    binding_at,
    binding_in_row,
    nest_evenly,
    number_of,
    point_at,
)
from akgfix.poly.program import Program, Statement

_MOST_SWEEPS = 12
_MOST_REDUCTIONS = 16  # their shared memory must fit a block


@dataclass(frozen=True, eq=False)
class Group:
    sweeps: tuple[Sweep, ...]

    @cached_property
    def lead(self) -> Sweep:
        """The first reduction. The sweeps of its size have its loops; others have one row each."""
        return next((sweep for sweep in self.sweeps if sweep.starts), self.sweeps[0])

    @property
    def statements(self) -> list[Statement]:
        return [s for sweep in self.sweeps for s in (*sweep.starts, *sweep.statements)]

    @property
    def can_split(self) -> bool:
        """Several workers may share a row, as only results are needed afterwards."""
        return all(sweep.size < self.sweeps[0].size for sweep in self.sweeps[1:])

    @property
    def is_across(self) -> bool:
        """Neighbouring elements belong to different rows, as in a sum of columns."""
        return self.lead.order[-1] in self.lead.row_dims


def groups_of(sweeps: Sequence[Sweep], may_revisit: Callable[[Group], bool]) -> list[Group]:
    """In an order in which they can run. `may_revisit` allows several passes over a row."""
    waves: dict[int, int] = {}
    members: dict[int, list[int]] = {}  # a group has the number of its last sweep
    groups: dict[int, Group] = {}
    group_of: dict[int, int] = {}
    users: dict[tuple[Tensor, bool], set[int]] = {}
    for number, sweep in enumerate(sweeps):
        statements = Group((sweep,)).statements
        uses = {(a.tensor, a.is_write) for s in statements for a in s.accesses}
        conflicts = (users.get((t, w), ()) for t, writes in uses for w in {True, not writes})
        waits = {group_of[other] for others in conflicts for other in others}
        wave = max((waves[other] for other in waits), default=-1)
        latest = [other for other in waits if waves[other] == wave]
        numbers = [*sorted(n for other in latest for n in members[other]), number]
        group = _by_rows([sweeps[n] for n in numbers]) if latest else None
        if group and (group.can_split or may_revisit(group)):
            for other in latest:
                del groups[other]
        else:
            group, numbers, wave = Group((sweep,)), [number], wave + 1
        groups[number], members[number], waves[number] = group, numbers, wave
        group_of.update(dict.fromkeys(numbers, number))
        for tensor, writes in uses:
            known = users.setdefault((tensor, writes), set())
            if writes:  # all later users wait for this one, so earlier waves no longer count
                known -= {other for other in known if waves[group_of[other]] < wave}
            known.add(number)
    return [groups[number] for number in sorted(groups, key=waves.__getitem__)]


def _by_rows(sweeps: Sequence[Sweep]) -> Group | None:
    lead = Group(tuple(sweeps)).lead
    whole = [sweep for sweep in sweeps if sweep.size == lead.size]
    cuts = frozenset[int]().union(*(sweep.cuts for sweep in whole))
    if not lead.starts or len(sweeps) > _MOST_SWEEPS or not nest_evenly(cuts):
        return None
    for sweep in sweeps:
        is_whole = sweep in whole and (not sweep.starts or sweep.reduced == lead.reduced)
        if not is_whole and (sweep.size != lead.rows or sweep.starts):
            return None
    lanes = max(sweep.lanes for sweep in whole)
    alike = (
        replace(s, cuts=cuts, reduced=lead.reduced, axis=lead.axis, lanes=lanes)
        if s in whole
        else s
        for s in sweeps
    )
    group = Group(tuple(alike))
    most = _MOST_REDUCTIONS // 4 if group.is_across else _MOST_REDUCTIONS
    is_small = sum(len(sweep.starts) for sweep in sweeps) <= most
    return group if is_small and _keeps_rows_apart(group) else None


def _keeps_rows_apart(group: Group) -> bool:
    """What one sweep hands to another, all address by its row, or all by its instance."""
    written = {statement.write.tensor for statement in group.statements}
    ways: dict[Tensor, set[tuple[Sweep, str]]] = {}
    for sweep, tensor, way in _addressing(group):
        if tensor in written:
            ways.setdefault(tensor, set()).add((sweep, way))
    return all(
        len({sweep for sweep, _ in found}) == 1 or {w for _, w in found} in ({"row"}, {"instance"})
        for found in ways.values()
    )


def _addressing(group: Group) -> Iterator[tuple[Sweep, Tensor, str]]:
    lead = group.lead
    row = lead.row_at(lead.anywhere)
    ways = {number_of(lead.anywhere, lead.dims): "instance", row: "row"}
    for sweep in group.sweeps:
        at = lead.anywhere if sweep.size == lead.size else point_at(row, sweep.dims)
        bound = [(s, binding_at(s, at)) for s in sweep.statements]
        bound += [(start, binding_in_row(start, row)) for start in sweep.starts]
        for statement, binding in bound:
            for access in statement.accesses:
                yield sweep, access.tensor, ways.get(binding.placed(access.address), "other")


def row_values(group: Group, program: Program) -> list[Tensor]:
    """The temporaries that have one element for each row, and that no other group sees."""
    names, ways = {statement.name for statement in group.statements}, list(_addressing(group))
    others = {tensor for _, tensor, way in ways if way != "row"}
    written = dict.fromkeys(statement.write.tensor for statement in group.statements)
    hidden = (t for t in written if t not in others and t.name not in program.results)
    return [tensor for tensor in hidden if program.users[tensor.name] <= names]
