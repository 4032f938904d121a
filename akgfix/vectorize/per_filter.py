"""The per-filter policy: each unit's axis comes from its own accesses and dependences alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from akgfix.ir.conditions import Condition, needed
from akgfix.ir.sizes import always_equal, is_symbolic, nominal
from akgfix.ir.targets import Target
from akgfix.poly.dependences import Dependence
from akgfix.poly.program import Access, Statement
from akgfix.poly.schedule import Schedule
from akgfix.poly.tree import Member
from akgfix.vectorize.access import AXIS, Walk, conditions, pattern, walk_of, width
from akgfix.vectorize.decision import (
    Cause,
    Choice,
    Decision,
    Pattern,
    Rejection,
    Vectorization,
    scalar,
)
from akgfix.vectorize.units import Unit

_UNKNOWN, _MISALIGNED = "of unknown pattern", "misaligned at most sizes"


class _Reference(NamedTuple):
    statement: Statement
    access: Access
    walk: Walk
    pattern: Pattern
    width: int


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A unit along one run of members."""

    run: tuple[Member, ...]
    lanes: int
    references: tuple[_Reference, ...]

    @property
    def cost(self) -> Fraction:
        """Memory instructions per instance; an invariant is loaded once per group."""
        per_group = (
            1 if r.pattern == "invariant" else self.lanes // r.width for r in self.references
        )
        return Fraction(sum(per_group), self.lanes)


def choose_all(schedule: Schedule, units: Sequence[Unit], target: Target) -> dict[str, Choice]:
    return {name: c for unit in units for name, c in choose(unit, schedule, target).items()}


def choose(unit: Unit, schedule: Schedule, target: Target) -> dict[str, Choice]:
    def kind(member: Member) -> str:
        carried = schedule.carried.get(member, ())
        if any(d.relation is None for d in carried):
            return "unknown"
        return (
            "parallel"
            if not carried
            else "reduction"
            if all(d.reduction for d in carried)
            else "sequential"
        )

    choices = _choose(unit, schedule, target)
    for name, choice in choices.items():
        values = ((m.values.get(name), m) for m in unit.members)
        choices[name] = replace(
            choice, loops=tuple((str(v), kind(m)) for v, m in values if v and v.terms)
        )
    return choices


def _choose(unit: Unit, schedule: Schedule, target: Target) -> dict[str, Choice]:
    if not any(statement.box_size for statement in unit.statements):
        return without_axis(unit, "no iterations: the tensor is empty")
    blocked = {m: why for m in unit.members if (why := _blocker(unit, m, schedule))}
    rejected, candidates = [], []
    for run in unit.runs():
        if not (name := unit.name(run)):
            continue
        if len(run) == 1 and run[0] in blocked:
            rejected.append(blocked[run[0]])
        elif len(run) == 1 or (blocked.keys().isdisjoint(run) and _collapses(unit, run)):
            candidate = measure(unit, run, target)
            if candidate.lanes == 1:
                rejected.append(_no_width(name, candidate))
            else:
                candidates.append(candidate)

    def rank(candidate: Candidate) -> tuple[object, ...]:
        references = candidate.references
        return (
            candidate.cost,
            len(_conditions(references, target)),
            not any(r.access.is_write and r.width > 1 for r in references),
            -unit.members.index(candidate.run[-1]),
            sum(r.pattern == "irregular" for r in references),
            -len(candidate.run),
        )

    while (best := min(candidates, key=rank, default=None)) and (bulk := _scalar_bulk(best)):
        rejected.append(_only_small_operands(unit.name(best.run), best, bulk))
        candidates.remove(best)
    if not best:
        # The innermost loop is the one that a reader expects to be the axis.
        innermost = unit.name(unit.members[-1:])
        own = next((r for r in rejected if r.axis == innermost), rejected[-1] if rejected else None)
        return without_axis(unit, own.reason if own else "no loop: a single element", rejected)
    rejected += [_outranked(unit, c, best) for c in candidates if c is not best]
    return along(unit, best, target, _summary(best), rejected)


def is_bulk(
    statement: Statement, access: Access, among: Iterable[tuple[Statement, Access]]
) -> bool:
    """It touches at least an eighth as many elements as the largest of those accesses."""

    def elements(statement: Statement, access: Access) -> int:
        return min(nominal(access.tensor.size), statement.weight)

    return 8 * elements(statement, access) >= max((elements(*pair) for pair in among), default=0)


def _scalar_bulk(candidate: Candidate) -> list[_Reference]:
    """The references to the bulk of the data, if none of them would move as a vector.

    Such an axis saves a few instructions on small operands, and walks the large ones badly.
    """
    moving = [r for r in candidate.references if r.pattern != "invariant"]
    largest = max(moving, key=lambda r: min(nominal(r.access.tensor.size), r.statement.weight))
    among = [(largest.statement, largest.access)]
    bulk = [r for r in moving if is_bulk(r.statement, r.access, among)]
    return [] if any(reference.width > 1 for reference in bulk) else bulk


def _only_small_operands(name: str, candidate: Candidate, bulk: Sequence[_Reference]) -> Rejection:
    rejection = _no_width(name, replace(candidate, references=tuple(bulk)))
    return replace(rejection, reason=f"{rejection.reason}, and the other tensors are small")


def is_legal(unit: Unit, statement: Statement, vectorization: Vectorization) -> bool:
    """The lanes that a decision gives the statement are independent, but for a reduction."""
    axis = vectorization.decisions[statement.name].axis
    run = (m for m in unit.members if str(m.values.get(statement.name)) in axis)
    return not any(_blocker(unit, member, vectorization.schedule) for member in run)


def _blocker(unit: Unit, member: Member, schedule: Schedule) -> Rejection | None:
    """Why lanes along `member` would not be independent, apart from the unit's own reductions."""
    name = unit.name([member])
    if any(unit.axis(statement, [member]) is None for statement in unit.statements):
        return Rejection(name, "layout", f"the schedule skews or shifts {name}")
    carried = schedule.carried.get(member, ())
    blocking = [d for d in carried if not _lanes_can_share(d, unit, member, schedule)]
    if not blocking:
        return None
    d = min(blocking, key=lambda d: (d.relation is None, d.kind != "flow"))
    link = f"{d.source} -> {d.sink} through {d.tensor}"
    if d.relation is None:
        reason = f"unknown whether {name} carries {link}, because isl ran past its deadline"
        return Rejection(name, "unknown", reason, d.tensor)
    if d.indirect:
        reason = f"{name} may carry {link}: indices from data can collide"
        return Rejection(name, "conflict", reason, d.tensor)
    cause: Cause = "recurrence" if d.source == d.sink or d.kind != "flow" else "dependence"
    return Rejection(name, cause, f"{name} carries {link}", d.tensor)


def _lanes_can_share(d: Dependence, unit: Unit, member: Member, schedule: Schedule) -> bool:
    """It is the unit's own reduction into one cell, and nothing looks at the partial result."""
    statements = schedule.program.by_name
    update = statements[d.source]
    if not d.reduction or update not in unit.statements:
        return False
    others = (statements[name] for name in member.values if name != update.name)
    watched = any(a.tensor.name == d.tensor for other in others for a in other.accesses)
    return not watched and update.write.address.loops.isdisjoint(member.values[update.name].loops)


def _collapses(unit: Unit, run: Sequence[Member]) -> bool:
    if len({member.coincident for member in run}) > 1:
        return False
    shapes = set()
    for statement in unit.statements:
        axis = unit.axis(statement, run)
        if axis is None or any(not index.loops.isdisjoint(axis[1:]) for index in statement.where):
            return False
        if axis:
            shapes.add(shape := tuple(statement.extents[name] for name in axis))
            if is_symbolic(shape[1:]):  # the program has joined such loops, where that is affine
                return False
            leading = pattern(walk_of(statement, statement.write, axis))
            if leading == "invariant" and statement.combine:
                reads = [access for access in statement.accesses if not access.accumulator]
                largest = max((access.tensor.size for access in reads), key=nominal, default=0)
                walks = (
                    walk_of(statement, a, axis)
                    for a in reads
                    if always_equal(a.tensor.size, largest)
                )
                if "contiguous" not in map(pattern, walks):
                    return False
            elif leading != "contiguous":
                return False
    return len(shapes) == 1


def _references(
    statement: Statement, axis: tuple[str, ...], target: Target, lanes: int
) -> list[_Reference]:
    references = []
    for access in statement.accesses:
        walk = walk_of(statement, access, axis)
        most = min(lanes, target.vector_bytes // access.tensor.dtype.size)
        if access.condition and not access.condition.isdisjoint(axis):
            most = 1  # each lane decides for itself whether to store
        references.append(
            _Reference(statement, access, walk, pattern(walk), width(walk, most, target.aligned))
        )
    return references


def _conditions(references: Sequence[_Reference], target: Target) -> tuple[Condition, ...]:
    return needed(c for r in references for c in conditions(r.walk, r.width, target.aligned))


def measure(unit: Unit, run: Sequence[Member], target: Target, lanes: int = 0) -> Candidate:
    """Lanes and widths along a run; `lanes` forces the lanes."""

    def within(limit: int) -> tuple[_Reference, ...]:
        moving = [(s, axis) for s in unit.statements if (axis := unit.axis(s, run))]
        return tuple(r for s, axis in moving for r in _references(s, axis, target, limit))

    if not lanes:
        references = within(target.vector_bytes)
        sizes = (r.access.tensor.dtype.size for r in references if r.pattern != "invariant")
        widest = max((r.width for r in references), default=1)
        lanes = min(widest, 2 * target.vector_bytes // max(sizes, default=1))
        if lanes == widest:
            return Candidate(tuple(run), lanes, references)
    return Candidate(tuple(run), lanes, within(lanes))


def along(
    unit: Unit, best: Candidate, target: Target, reason: str, rejected: Sequence[Rejection] = ()
) -> dict[str, Choice]:
    """Every statement's share of a unit's decision."""
    choices = without_axis(unit, "")
    for statement in (*unit.inits, *unit.statements):
        axis = unit.axis(statement, best.run)
        together = choices[statement.name].unit
        if not axis:
            why = f"runs once for all of {unit.name(best.run)}"
            patterns = choices[statement.name].patterns
            choices[statement.name] = Choice(scalar(statement), patterns, why, (), together)
            continue
        references = _references(statement, axis, target, best.lanes)
        reduces = statement.combine is not None and references[-1].pattern == "invariant"
        widths, wanted = tuple(r.width for r in references), _conditions(references, target)
        decision = Decision(axis, best.lanes, widths, reduces, conditions=wanted)
        patterns = tuple(r.pattern for r in references)
        choices[statement.name] = Choice(decision, patterns, reason, tuple(rejected), together)
    return choices


def without_axis(unit: Unit, reason: str, rejected: Sequence[Rejection] = ()) -> dict[str, Choice]:
    statements = (*unit.inits, *unit.statements)
    together = tuple(statement.name for statement in statements)
    choices = {}
    for statement in statements:
        axes = (unit.axis(statement, [member]) for member in reversed(unit.members))
        axis = next(filter(None, axes), tuple(loop.name for loop in statement.loops[-1:]))
        patterns = tuple(pattern(walk_of(statement, a, axis)) for a in statement.accesses)
        choices[statement.name] = Choice(
            scalar(statement), patterns, reason, tuple(rejected), together
        )
    return choices


def _summary(candidate: Candidate) -> str:
    references = candidate.references
    reduces = any(r.access.accumulator and r.pattern == "invariant" for r in references)
    references = tuple(
        r for r in references if not r.access.accumulator or r.pattern != "invariant"
    )
    contiguous = sum(r.pattern == "contiguous" for r in references)
    clauses = [f"{contiguous} of {len(references)} accesses contiguous"]
    if invariant := sum(r.pattern == "invariant" for r in references):
        clauses[0] += f", {invariant} invariant"
    if narrow := sum(r.pattern == "contiguous" and r.width == 1 for r in references):
        clauses[0] += f", {narrow} of width 1"
    return "; ".join(
        ["collapsed"] * (len(candidate.run) > 1) + ["reassociates"] * reduces + clauses
    )


def _no_width(name: str, candidate: Candidate) -> Rejection:
    causes: dict[str, list[str]] = {}
    for reference in candidate.references:
        names = causes.setdefault(_why_scalar(reference), [])
        names += [reference.access.tensor.name] * (reference.access.tensor.name not in names)
    if len(causes) > 1:
        causes.pop("invariant", None)
    clauses = [
        f"{_some(names)} {'is' if len(names) == 1 else 'are'} {c}" for c, names in causes.items()
    ]
    reason = f"along {name}, {'; '.join(clauses)}"
    if unknown := [names for cause, names in causes.items() if cause.startswith(_UNKNOWN)]:
        return Rejection(name, "unknown", reason, unknown[0][0])
    if misaligned := causes.get("misaligned") or causes.get(_MISALIGNED):
        return Rejection(name, "alignment", reason, misaligned[0])
    return Rejection(name, "layout", reason, next(iter(causes.values()), [""])[0])


def _why_scalar(reference: _Reference) -> str:
    walk = reference.walk
    if reference.pattern == "strided" and (step := walk.address.step(AXIS)):
        return f"strided by {step}"
    if reference.pattern == "irregular" and not walk.address.along(AXIS).is_affine:
        return f"{_UNKNOWN}, as its subscript divides by a symbol"
    if reference.pattern != "contiguous":
        return reference.pattern
    if reference.access.condition:
        return "stored only where data says so"
    if width(walk, 2, False) == 1:
        return "cut by a guard inside a group"
    return _MISALIGNED if walk.address.symbolic else "misaligned"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"


def _outranked(unit: Unit, candidate: Candidate, best: Candidate) -> Rejection:
    name, winner = unit.name(candidate.run), unit.name(best.run)
    reason = f"{name} needs {float(candidate.cost):.3g} memory instructions per instance"
    if candidate.cost == best.cost:
        return Rejection(name, "cost", f"{reason}, as does {winner}, which wins the tie")
    return Rejection(name, "cost", f"{reason}, and {winner} only {float(best.cost):.3g}")
