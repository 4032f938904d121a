"""Row groups: a reduction, with the fusions that need only one row of it at a time.

A row is one result of the reduction, with all of its terms. Whoever owns some rows can take them
through every fusion of the group, and waits for nobody: a softmax is one group of three.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var
from akgfix.ir.sizes import always_equal, product
from akgfix.plan.boxes import Dim, number_of, packed, placement_at
from akgfix.plan.fusion import Fusion, joined
from akgfix.plan.stages import FusedNest, Role
from akgfix.poly.program import Program, Statement

_MOST_FUSIONS = 12
_MOST_REDUCTIONS = 16  # their shared memory must fit a block


@dataclass(frozen=True, eq=False)
class Group:
    """One fusion without a reduction is a group too."""

    fusions: tuple[Fusion, ...]

    @cached_property
    def lead(self) -> Fusion:
        """The first reduction. Fusions of its size have its loops, and others run once a row."""
        return next((fusion for fusion in self.fusions if fusion.inits), self.fusions[0])

    @property
    def statements(self) -> list[Statement]:
        return [s for fusion in self.fusions for s in (*fusion.inits, *fusion.statements)]

    @property
    def can_split(self) -> bool:
        """Several workers may share a row, as only results are needed afterwards."""
        return all(fusion.size < self.fusions[0].size for fusion in self.fusions[1:])

    @property
    def is_across(self) -> bool:
        """Neighbouring iterations belong to different rows, as in a sum of columns."""
        last = self.lead.innermost
        return bool(last and any(map(last.holds, self.lead.row_dims)))

    @cached_property
    def nests(self) -> tuple[FusedNest, ...]:
        loops, at = self.lead.loops
        in_row = packed(at, self.lead.row_dims) if self.lead.inits else {}
        row_loops: dict[Var, Role] = {v: role for v, role in loops.items() if role == "parallel"}

        def nest(fusion: Fusion) -> FusedNest:
            is_whole = fusion.size == self.lead.size
            own, point = (loops, at) if is_whole else (row_loops, in_row)
            return FusedNest(
                own,
                tuple(placement_at(statement, point) for statement in fusion.statements),
                list(own)[-1] if fusion.axis else None,
                tuple(placement_at(init, in_row) for init in fusion.inits),
            )

        return tuple(map(nest, self.fusions))


def groups_of(fusions: Sequence[Fusion], may_revisit: Callable[[Group], bool]) -> list[Group]:
    """In an order in which they can run. `may_revisit` allows several passes over a row."""
    waves: dict[int, int] = {}
    members: dict[int, list[int]] = {}  # a group has the number of its last fusion
    groups: dict[int, Group] = {}
    group_of: dict[int, int] = {}
    users: dict[tuple[Tensor, bool], set[int]] = {}
    for number, fusion in enumerate(fusions):
        statements = (*fusion.inits, *fusion.statements)
        uses = {(a.tensor, a.is_write) for s in statements for a in s.accesses}
        conflicts = (users.get((t, w), ()) for t, writes in uses for w in {True, not writes})
        waits = {group_of[other] for others in conflicts for other in others}
        wave = max((waves[other] for other in waits), default=-1)
        latest = [other for other in waits if waves[other] == wave]
        numbers = [*sorted(n for other in latest for n in members[other]), number]
        group = by_rows([fusions[n] for n in numbers]) if latest else None
        if group and (group.can_split or may_revisit(group)):
            for other in latest:
                del groups[other]
        else:
            group, numbers, wave = Group((fusion,)), [number], wave + 1
        groups[number], members[number], waves[number] = group, numbers, wave
        group_of.update(dict.fromkeys(numbers, number))
        for tensor, writes in uses:
            earlier = users.setdefault((tensor, writes), set())
            if writes:  # all later users wait for this one, so earlier waves no longer count
                earlier -= {other for other in earlier if waves[group_of[other]] < wave}
            earlier.add(number)
    return [groups[number] for number in sorted(groups, key=waves.__getitem__)]


def by_rows(fusions: Sequence[Fusion]) -> Group | None:
    """The fusions as one group, if they can be one."""
    lead = Group(tuple(fusions)).lead
    if not lead.inits or len(fusions) > _MOST_FUSIONS:
        return None
    shared = joined([fusion for fusion in fusions if fusion.size == lead.size])
    if not shared:
        return None
    fitted = [
        replace(fusion, cuts=shared.cuts, reduced=shared.reduced, axis=shared.axis)
        if fusion.size == lead.size
        else _once_a_row(fusion, shared)
        for fusion in fusions
    ]
    if not all(fitted):
        return None
    group = Group(tuple(filter(None, fitted)))
    most = _MOST_REDUCTIONS // 4 if group.is_across else _MOST_REDUCTIONS
    return group if len(shared.inits) <= most and _keeps_rows_apart(group) else None


def _once_a_row(fusion: Fusion, lead: Fusion) -> Fusion | None:
    """Its axis becomes the innermost loop over rows."""
    rows = product(dim.extent for dim in lead.row_dims)
    if fusion.inits or not always_equal(fusion.statements[0].box_size, rows):
        return None
    loops, at = lead.loops
    over_rows = [var for var, role in loops.items() if role == "parallel"]
    if not fusion.wishes:
        return fusion
    moving = [dim for dim, i in packed(at, lead.row_dims).items() if over_rows[-1].name in i.loops]
    fitted = replace(fusion, axis=Dim(moving[-1].unit, over_rows[-1].extent))
    return None if any(wish.is_pinned for wish in fitted.unmet) else fitted


def _keeps_rows_apart(group: Group) -> bool:
    """What one nest hands to another, all address by its row, or all by its instance."""
    bindings = (p.binding[-1] for nest in group.nests for p in nest.placements)
    if not all(index.is_affine for binding in bindings for index in binding.values()):
        return False
    written = {statement.write.tensor for statement in group.statements}
    ways: dict[Tensor, set[tuple[FusedNest, str]]] = {}
    for nest, tensor, way in _addressing(group):
        if tensor in written:
            ways.setdefault(tensor, set()).add((nest, way))
    return all(
        len({nest for nest, _ in found}) == 1 or {w for _, w in found} in ({"row"}, {"instance"})
        for found in ways.values()
    )


def _addressing(group: Group) -> Iterator[tuple[FusedNest, Tensor, str]]:
    lead, (_, at) = group.lead, group.lead.loops
    ways = {number_of(at, lead.dims): "instance", number_of(at, lead.row_dims): "row"}
    for nest in group.nests:
        for placement in (*nest.inits, *nest.placements):
            for access in placement.statement.accesses:
                yield nest, access.tensor, ways.get(placement.placed(access.address), "other")


def row_values(group: Group, program: Program) -> tuple[Tensor, ...]:
    """The temporaries that have one element for each row, and that no other group sees."""
    names = {statement.name for statement in group.statements}
    written = dict.fromkeys(statement.write.tensor for statement in group.statements)
    hidden = [
        t for t in written if t.name not in program.results and program.users[t.name] <= names
    ]
    others = {tensor for _, tensor, way in _addressing(group) if way != "row"} if hidden else ()
    # Only an edited plan reads a sum in the pass that makes it. That pass may run in parts, before
    # the buffer exists.
    first = group.nests[0]
    reads = (a for _, a, _ in first.addresses() if not a.is_write and not a.accumulator)
    early = {read.tensor for read in reads} if hidden and first.inits else ()
    return tuple(tensor for tensor in hidden if tensor not in others and tensor not in early)
