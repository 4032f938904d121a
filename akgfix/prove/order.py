"""Order: two instances that touch one element, one of them writing, run in the program's order.

These are all such pairs, found afresh from the accesses. The dependences that the scheduler and
the chooser used, which are fewer, play no part.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from akgfix.ir.findings import Witness
from akgfix.poly.overlap import overlaps
from akgfix.poly.program import Access, Program
from akgfix.prove.events import (
    Event,
    Site,
    Touch,
    as_written,
    same_element,
    same_instance,
    touches_by_tensor,
)
from akgfix.prove.formula import Formula, formula
from akgfix.prove.ordering import Ordering, earlier_in_program
from akgfix.prove.witness import about_pair


@dataclass(frozen=True, slots=True)
class Conflict:
    """Two accesses of the program that may meet, with `first` before `second`."""

    first: Touch
    second: Touch

    @property
    def is_accumulation(self) -> bool:
        same = self.first.site is self.second.site
        return same and self.first.access.accumulator and self.second.access.accumulator


def conflicts(program: Program) -> Iterator[Conflict]:
    for group in touches_by_tensor(map(as_written, program.statements)).values():
        pairs = [(group[w], group[n]) for w, n in overlaps([touch.access for touch in group])]
        pairs += [(other, write) for write, other in pairs if not other.access.is_write]
        for first, second in pairs:
            if earlier_in_program(Event(first.site, "x"), Event(second.site, "y")):
                yield Conflict(first, second)


def _meet(x: Event, a: Access, y: Event, b: Access) -> Formula:
    order = earlier_in_program(x, y) or "false"
    return x.touches(a) & y.touches(b) & formula(*same_element(x, a, y, b), order)


def order_is_kept(
    conflict: Conflict, earlier: Sequence[Site], later: Sequence[Site], ordering: Ordering
) -> Witness | None:
    """`earlier` and `later` are the sites that run the two statements."""
    a, b = conflict.first.access, conflict.second.access
    if (a.is_tangled or b.is_tangled) and all(
        _all_before(*pair, ordering) for pair in product(earlier, later)
    ):
        return None
    if not _meet(Event(conflict.first.site, "x"), a, Event(conflict.second.site, "y"), b):
        return None
    for ours, theirs in product(earlier, later):
        x, y = Event(ours, "x"), Event(theirs, "y")
        adds = conflict.is_accumulation
        if adds and x.item.update == y.item.update == "atomic" and x.item.any_order:
            continue
        if not (pairs := _meet(x, a, y, b)):
            continue
        free = adds and x.item.any_order and y.item.any_order
        for gap in ordering.gaps(pairs, x, y, either_way=free):
            if gap.check == "lanes" and adds and (x.item.folds or y.item.folds):
                continue
            faults, problem = gap.pairs, gap.problem
            if faults and not b.is_write:
                faults = _unserved(faults, x, y, earlier, ordering)
            if faults:
                if gap.check == "lanes" and adds and not a.data:
                    problem += ", and the plan declares no reduction"
                return about_pair(gap.check, faults, (x, a), (y, b), problem)
    return None


def _all_before(first: Site, second: Site, ordering: Ordering) -> bool:
    """Then it does not matter which of their instances meet."""
    x, y = Event(first, "x"), Event(second, "y")
    return not any(gap.pairs for gap in ordering.gaps(x.happens & y.happens, x, y))


def _unserved(
    pairs: Formula, x: Event, y: Event, sites: Sequence[Site], ordering: Ordering
) -> Formula:
    """The pairs in which no other run of x's instance, which writes the same, is done before y."""
    for site in sites:
        twin = Event(site, "twin")
        serves = twin.happens & same_instance(x, twin) & ordering.before(twin, y)
        pairs -= (pairs & serves).for_some(twin.variables)
    return pairs
