"""Coverage by counting. isl shows quickly that no element is written twice, but with odd extents
it can take minutes to show that each is written once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement
from operator import and_, or_

from akgfix.ir.arrays import Array, np
from akgfix.ir.components import components
from akgfix.ir.index import Guard, Var
from akgfix.prove.events import Event, Site, same_element
from akgfix.prove.formula import differ, formula

_MOST_POINTS = 1 << 24  # that are enumerated at once
_Test = tuple[bool, tuple[Guard, ...]]  # whether some of the guards holds, or none does


def write_each_once(sites: Sequence[Site], size: int) -> bool:
    """False where that is not so, or not cheap to show. The writes must be in bounds."""
    counts = [runs_of(site) for site in sites]
    if None in counts or sum(filter(None, counts)) != size:
        return False
    for ours, theirs in combinations_with_replacement(sites, 2):
        x, y = Event(ours, "x"), Event(theirs, "y")
        apart = differ(zip(x.position, y.position, strict=True)) if ours is theirs else "true"
        if x.happens & y.happens & formula(*same_element(x, x.item.write, y, y.item.write), apart):
            return False
    return True


def runs_of(site: Site) -> int | None:
    """None where they are too many to count."""
    tests: list[_Test] = []
    for holds, cases in site.tests:
        is_conjunction = holds and len(cases) == 1
        tests += [(True, ((index,),)) for index in cases[0]] if is_conjunction else [(holds, cases)]
    variables = site.variables
    numbers = {var.name: n for n, var in enumerate(variables)}
    # Variables that no test ties together are counted apart, and their counts are multiplied.
    used = [[numbers[n] for g in cases for index in g for n in index.loops] for _, cases in tests]
    if not all(used):
        return None
    total = 1
    for group in components(range(len(variables)), [(ns[0], n) for ns in used for n in ns]):
        own = [test for test, ns in zip(tests, used, strict=True) if ns[0] in group]
        size = math.prod(variables[n].static_extent for n in group)
        if own and size > _MOST_POINTS:
            return None
        total *= _passing([variables[n] for n in group], own) if own else size
    return total


def _passing(variables: Sequence[Var], tests: Sequence[_Test]) -> int:
    shape = [var.static_extent for var in variables]
    point: dict[str, Array] = dict(
        zip((var.name for var in variables), np.indices(shape, sparse=True), strict=True)
    )
    passes = np.ones(shape, bool)
    for holds, cases in tests:
        met = (reduce(and_, (index.at(point) >= 0 for index in guard), True) for guard in cases)
        passes &= reduce(or_, met) == holds
    return int(np.count_nonzero(passes))
