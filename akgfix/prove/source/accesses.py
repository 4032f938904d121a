"""Bounds, alignment, barriers and races in source code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, product

from akgfix.ir.expr import Const
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, inside
from akgfix.mapping.schedule import Barrier
from akgfix.mapping.source import MappedSource
from akgfix.poly.program import Access
from akgfix.prove.arithmetic.terms import leaves_in
from akgfix.prove.events import Event, Site, Touch, same_element
from akgfix.prove.formula import Formula, differ, disjunction, equal, formula
from akgfix.prove.ordering import Ordering, meeting, same_worker
from akgfix.prove.races import same_allocation, skipped_barrier
from akgfix.prove.source.leaves import NOTHING, agree, beyond, line_of
from akgfix.prove.source.values import Values, moves_data
from akgfix.prove.source.witness import Wording, least, run_of, short
from akgfix.prove.verdict import Cause, Doubt, Harmless, UnknownError

_IN_TASKS = "they lie in different iterations of a parallel loop"


def stays_in_bounds(
    site: Site,
    access: Access,
    touches: Mapping[str, Sequence[Touch]],
    ordering: Ordering,
    values: Values,
    say: Wording,
) -> Witness | Harmless | None:
    x, limits = Event(site, "x"), inside(access.point, access.tensor.shape)
    outside = formula(disjunction(f"{x.say(index)} < 0" for index in limits))
    if not limits or not (points := x.touches(access) & outside):
        return None
    at, tensor = least(points, x.say(access.address), x), access.tensor
    run, here = run_of(x, at), at["_here"]
    verb = "updates" if access.accumulator else f"{access.mode}s"
    message = f"{run} {verb} offset {here} of {tensor.name}, which has {tensor.size:,} elements"
    # AKG lets idle groups add their zeros to cells past a shared array.
    is_shared_total = (
        access.accumulator and site.item.update == "group" and tensor.name in site.scopes
    )
    if is_shared_total and not values.adds_something(x, points):
        if danger := _danger_of_idling(site, tensor, touches, ordering):
            raise UnknownError(Cause.LAYOUT, f"{message}; it adds nothing there, but {danger}")
        return Harmless(f"{message}, though it adds nothing there")
    return say.witness("bounds", message, run, tensor, here)


def _danger_of_idling(
    site: Site, tensor: Tensor, touches: Mapping[str, Sequence[Touch]], ordering: Ordering
) -> str | None:
    """The cell may lie in any other shared array. It is loaded, and then stored as it was."""
    own = (t for t in touches[tensor.name] if t.access.accumulator and not moves_data(t.site))
    number = line_of(Event(site, "x")).number
    x = next(x for t in own if line_of(x := Event(t.site, "x")).number == number)
    address = x.say(x.item.write.address)
    outside = x.happens & formula(f"({address} < 0 or {address} >= {tensor.size})")
    for name, others in touches.items():
        scope = others[0].site.scopes.get(name)
        if name == tensor.name or not scope or scope.node.space != "shared":
            continue
        for other in (touch for touch in others if touch.access.is_write):
            y = Event(other.site, "y")
            block = equal(zip(x.blocks, y.blocks, strict=True))
            pairs = outside & y.touches(other.access) & formula(*block)
            if other.access.tensor.dtype != tensor.dtype and pairs:
                return f"the cell may lie in {name}, whose bits an addition could change"
            gaps = ordering.gaps(pairs, x, y, True)
            if pairs and any(gap.pairs for gap in gaps if gap.check == "race"):
                return (
                    f"the cell may lie in {name}, which line {line_of(y).number} writes meanwhile"
                )
    return None


def is_aligned(site: Site, access: Access, width: int, say: Wording) -> Witness | None:
    assert site.item.lane
    x, start = Event(site, "x"), access.address.substitute({site.item.lane.name: ZERO})
    if start % width == ZERO:
        return None
    if not (points := x.touches(access) & formula(f"{x.say(start % width)} > 0")):
        return None
    at = least(points, x.say(start), x)
    run, here = run_of(x, at), at["_here"]
    message = (
        f"{run} {access.mode}s {width} elements from {say.element(access.tensor, here)}, "
        f"at offset {here}, which is no multiple of {width}"
    )
    return say.witness("aligned", message, run, access.tensor, here)


def barrier_is_reached_by_all(site: Site, everything: Sequence[Site]) -> Witness | None:
    """A GPU does not wait for a thread that has left, as the idle ones of a parallel_fusion do."""
    assert isinstance(site.node, Barrier)
    x, y = Event(site, "x"), Event(site, "y")
    if not (absent := skipped_barrier(x, y)):
        return None
    needed = formula(disjunction(y.holds(guard) for guard in site.node.needs))
    for other in (Event(other, "other") for other in everything):
        busy = absent & other.happens & formula(*same_worker(y, other))
        needed |= busy.for_some(other.position)
    if not (absent := absent & needed):
        return None
    at = absent.least({}, x.position + y.position)
    waits, skips = run_of(x, at), run_of(y, at)
    message = f"{waits} waits at a barrier that thread {short(skips.thread)} skips"
    return Witness("race", message, line=skips.line, block=skips.block, thread=skips.thread)


def overlays_meet(mapped: MappedSource, touches: dict[str, list[Touch]]) -> Doubt | None:
    """Views of one array are followed as arrays of their own, so no block may let them meet."""
    for (one, array), (other, same) in combinations(mapped.overlays.items(), 2):
        for a, b in product(touches[one], touches[other]) if array == same else ():
            x, y = Event(a.site, "x"), Event(b.site, "y")
            (p, m), (q, n) = ((t.access.address, t.access.tensor.dtype.size) for t in (a, b))
            meet = f"{x.say(p * m)} - {n} < {y.say(q * n)} < {x.say(p * m)} + {m}"
            block = equal(zip(x.blocks, y.blocks, strict=True))
            if x.touches(a.access) & y.touches(b.access) & formula(meet, *block):
                lines = f"lines {line_of(x).number} and {line_of(y).number}"
                return Doubt(Cause.UNMODELLED, f"{lines} use bytes of {array} as two types")
    return None


def is_race_free(
    write: Touch, other: Touch, ordering: Ordering, values: Values, say: Wording
) -> Witness | None:
    """Threads may race to store the same value, and a reader who has that already is safe."""
    x, a, y, b = Event(write.site, "x"), write.access, Event(other.site, "y"), other.access
    atomic = x.item.update == y.item.update == "atomic"
    if b.is_write and atomic and line_of(x).combine == line_of(y).combine:
        return None
    met = meeting(x, y)
    tasks = (
        pair for loop, pair in zip(met.loops, met.pairs, strict=True) if loop.kind == "threads"
    )
    workers = [*zip(x.blocks + x.threads, y.blocks + y.threads, strict=True), *tasks]
    if not workers or not (pairs := _meet(x, a, y, b) & formula(differ(workers))):
        return None
    for gap in ordering.gaps(pairs, x, y, True):
        if gap.check not in ("race", "parallel"):
            continue
        faults = gap.pairs
        if faults and not a.accumulator and not b.accumulator:
            if b.is_write:
                faults = _store_differently(faults, x, y, values)
            else:
                faults = _unless_read_after_twin(faults, x, y, b, ordering, values)
        if faults:
            at = least(faults, x.say(a.address), x, y)
            run, here = run_of(x, at), at["_here"]
            message = (
                f"{run} writes {say.element(a.tensor, here)} and {run_of(y, at)} {b.mode}s it, "
                f"but {gap.problem if gap.check == 'race' else _IN_TASKS}"
            )
            return say.witness("race", message, run, a.tensor, here)
    return None


def _meet(x: Event, a: Access, y: Event, b: Access) -> Formula:
    cell = *same_allocation(x, y, a.tensor.name), *same_element(x, a, y, b)
    return x.touches(a) & y.touches(b) & formula(*cell)


def _store_differently(pairs: Formula, x: Event, y: Event, values: Values) -> Formula:
    found, is_sure, exact = NOTHING, True, values.forms.exact
    for ours, theirs in product(values.stored(x), values.stored(y)):
        both, a, b = theirs.among(ours.among(pairs)), exact(ours.term), exact(theirs.term)
        if a is b and all(agree(ours.leaves[n], theirs.leaves[n], both) for n in leaves_in(a)):
            continue
        if isinstance(a, Const) and isinstance(b, Const):
            found |= both
        is_sure = is_sure and not both
        # A tally is told by the run that reads it, which says nothing of its value.
        one, other = (
            {name: at for name, at in sources.items() if name not in values.totals.tallies}
            for sources in (ours.sources(a), theirs.sources(b))
        )
        for _, points in (*beyond(one, other, both), *beyond(other, one, both)):
            found |= points
    if not found and not is_sure:
        lines = " and ".join(dict.fromkeys(f"line {line_of(z).number}" for z in (x, y)))
        reason = (
            f"threads race to store {x.item.write.tensor.name} in {lines}, maybe the same value"
        )
        raise UnknownError(Cause.UNMODELLED, reason)
    return found.for_some(["_at"])


def _unless_read_after_twin(
    pairs: Formula, x: Event, y: Event, read: Access, ordering: Ordering, values: Values
) -> Formula:
    twin = Event(x.site, "twin")
    if not (serves := pairs & _meet(twin, x.item.write, y, read) & ordering.before(twin, y)):
        return pairs
    serves -= _store_differently(serves, x, twin, values) | _store_differently(
        serves, twin, x, values
    )
    return pairs - serves.for_some(twin.position)


def repeats_across_blocks(write: Touch) -> bool:
    x, y, access = Event(write.site, "x"), Event(write.site, "y"), write.access
    blocks = formula(differ(zip(x.blocks, y.blocks, strict=True)))
    return not access.accumulator and bool(_meet(x, access, y, access) & blocks)
