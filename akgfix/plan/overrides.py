"""The decisions as the code follows them, and the record of where they are not the filter's own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from akgfix.ir.conditions import needed
from akgfix.ir.index import Var, tighten
from akgfix.ir.sizes import nominal
from akgfix.ir.targets import Target
from akgfix.plan.boxes import axis_dim, axis_names
from akgfix.plan.fusion import Fusion, Wish
from akgfix.plan.stages import FusedNest, Override, Placement
from akgfix.poly.program import Access, Program, Statement
from akgfix.vectorize.access import AXIS, Walk, conditions, pattern, walk_of, width
from akgfix.vectorize.decision import Decision, Vectorization, scalar
from akgfix.vectorize.per_filter import is_bulk


@dataclass(frozen=True, slots=True)
class Followed:
    """The decisions of a stage's statements. One that is in `wins` is overridden."""

    decisions: Mapping[str, Decision]
    wins: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, other: Followed) -> Followed:
        return Followed({**self.decisions, **other.decisions}, {**self.wins, **other.wins})

    def with_at_most(self, lanes: int, statements: Iterable[Statement], wins: str) -> Followed:
        lowered = {
            s.name: _with_lanes(self.decisions[s.name], lanes, s)
            for s in statements
            if self.decisions[s.name].lanes > lanes
        }
        return self | Followed(lowered, dict.fromkeys(lowered, wins))


def _with_lanes(decision: Decision, lanes: int, statement: Statement) -> Decision:
    if lanes == 1:
        return scalar(statement)
    return replace(decision, lanes=lanes, widths=tuple(min(w, lanes) for w in decision.widths))


def under_filter_conditions(vectorization: Vectorization) -> dict[str, Decision]:
    """Each decision that depends on the sizes gets all the conditions of its filter."""
    decisions, filters = dict(vectorization.decisions), vectorization.filters
    if not any(decision.conditions for decision in decisions.values()):
        return decisions
    of_filter = {number: [] for number in filters.values()}  # type: ignore[var-annotated]
    for name, decision in decisions.items():
        of_filter[filters[name]] += decision.conditions
    for name, fallback in vectorization.otherwise().decisions.items():
        if fallback != decisions[name]:
            decisions[name] = replace(decisions[name], conditions=needed(of_filter[filters[name]]))
    return decisions


def after_inlining(decision: Decision, old: Statement, new: Statement, target: Target) -> Decision:
    """The reads that inlining brings are as wide as they can be, up to the widest there was."""
    if new is old or not decision.axis:
        return decision if new is old else scalar(new)
    decided = dict(zip(old.accesses, decision.widths, strict=True))
    widths, wanted = [], list(decision.conditions)
    for access in new.accesses:
        if access in decided:
            widths.append(decided[access])
            continue
        walk = walk_of(new, access, decision.axis)
        widths.append(_width(walk, access, max(decision.widths), target))
        wanted += conditions(walk, widths[-1], target.aligned)
    return replace(decision, widths=tuple(widths), conditions=needed(wanted))


def _width(walk: Walk, access: Access, most: int, target: Target) -> int:
    return width(walk, min(most, target.vector_bytes // access.tensor.dtype.size), target.aligned)


def in_fusion(
    fusion: Fusion, nest: FusedNest, decisions: Mapping[str, Decision], target: Target, wins: str
) -> Followed:
    """A statement whose groups the fusion's axis does not keep gets the lanes that it allows."""
    found = {statement.name: decisions[statement.name] for statement in nest.statements}
    moved: dict[str, Decision] = {}
    for placement in nest.placements if fusion.unmet else ():
        statement, decision = placement.statement, decisions[placement.statement.name]
        own = axis_dim(statement, decision.axis)
        if own and fusion.axis and not Wish(own, decision.lanes, False).is_met_by(fusion.axis):
            axis = axis_names(statement, fusion.axis)
            moved[statement.name] = _along(nest.innermost, placement, decision, target, axis)
    return Followed(found | moved, dict.fromkeys(moved, wins))


def _along(
    loop: Var, placement: Placement, decision: Decision, target: Target, axis: tuple[str, ...]
) -> Decision:
    statement, renamed = placement.statement, {loop.name: Var(AXIS, loop.extent).index}

    def walk(access: Access) -> Walk:
        address, *guard = (
            placement.placed(index).substitute(renamed) for index in (access.address, *access.guard)
        )
        return Walk(loop.extent, address, tighten(guard), ())

    walks = [(access, walk(access)) for access in statement.accesses]
    widths = [_width(one, access, decision.lanes, target) for access, one in walks]
    moving = [(statement, access) for access, one in walks if pattern(one) != "invariant"]
    of_bulk = (w for (a, _), w in zip(walks, widths, strict=True) if is_bulk(statement, a, moving))
    lanes = max(of_bulk, default=1)
    wanted = list(decision.conditions)
    for (_, one), w in zip(walks, widths, strict=True):
        wanted += conditions(one, min(w, lanes), target.aligned)
    reassociates = statement.is_reduction and pattern(walks[-1][1]) == "invariant"
    moved = Decision(axis, lanes, tuple(widths), reassociates, conditions=needed(wanted))
    return _with_lanes(moved, lanes, statement)


def inits_following(nest: FusedNest, followed: Followed) -> Followed:
    """An init has lanes only while its reduction has as many, across its results."""
    updates = {statement.write.tensor: statement.name for statement in nest.reductions}
    for init in (placement.statement for placement in nest.inits):
        update = updates[init.write.tensor]
        if update in followed.wins:
            decision = followed.decisions[update]
            lanes = 1 if decision.reassociates else decision.lanes
            followed = followed.with_at_most(lanes, [init], f"it goes with {update}")
    return followed


def overrides_of(
    vectorization: Vectorization,
    program: Program,
    inlined: Mapping[str, tuple[str, ...]],
    followed: Followed,
) -> dict[str, Override]:
    """`program` is what inlining has left. A statement that is gone runs on its reader's lanes."""
    found, decided = {}, vectorization.decisions
    readers: dict[str, list[str]] = {}
    for reader, producers in inlined.items():
        for producer in producers:
            readers.setdefault(producer, []).append(reader)
    lanes = {name: decision.lanes for name, decision in followed.decisions.items()}
    for old in reversed(vectorization.program.statements):
        name, own = old.name, decided[old.name]
        if name in followed.wins:
            new, made = program.by_name[name], followed.decisions[name]
            if (made.axis, made.lanes) != (own.axis, own.lanes):
                costs = _costs(old, own, new, made)
                found[name] = Override(made.axis, made.lanes, followed.wins[name], costs)
        elif name not in program.by_name:
            reader = max(readers[name], key=lanes.__getitem__)
            lanes[name] = lanes[reader] if old.loops else 1
            if lanes[name] != own.lanes:
                wins = f"{reader} computes it in place, so {old.write.tensor.name} is never stored"
                axis = (own.axis or (old.loops[-1].name,)) if lanes[name] > 1 else ()
                found[name] = Override(axis, lanes[name], wins, "its own lanes")
    return dict(reversed(found.items()))


def _costs(old: Statement, own: Decision, new: Statement, made: Decision) -> str:
    before, after = _instructions(old, own), _instructions(new, made)
    if after <= before:
        return f"only the tails of shorter rows, in {nominal(old.box_size):,} instances"
    return (
        f"{float(after):.3g} memory instructions per instance in place of {float(before):.3g}, "
        f"in {old.box_size:,} instances"
    )


def _instructions(statement: Statement, decision: Decision) -> Fraction:
    """As the per-filter policy counts them."""
    total = Fraction()
    for access, w in zip(statement.accesses, decision.widths, strict=True):
        is_invariant = access.address.loops.isdisjoint(decision.axis)
        total += Fraction(1, decision.lanes if is_invariant else w)
    return total
