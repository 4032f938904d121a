"""Conditions on indices, as lists of cases: a condition holds where any of its guards does."""

from __future__ import annotations

from akgfix.ir.index import Guard, Index, tighten
from akgfix.support.limits import within

Cases = tuple[Guard, ...]
ALWAYS: Cases = ((),)
_MOST_CASES = 64


def both(first: Cases, second: Cases) -> Cases:
    within(len(first) * len(second), _MOST_CASES, "the number of cases in a condition")
    guards = (tighten(a + b) for a in first for b in second)
    possible = tuple(dict.fromkeys(g for g in guards if all(index.high >= 0 for index in g)))
    return ALWAYS if () in possible else possible


def negated(cases: Cases) -> Cases:
    result = ALWAYS
    for guard in cases:
        result = both(result, tuple((-1 - index,) for index in guard))
    return result


def compared(relation: str, a: Index, b: Index) -> Cases:
    """`relation` is one of lt, le, gt, ge, eq and ne."""
    less, greater = b - a - 1, a - b - 1
    cases: dict[str, Cases] = {
        "lt": ((less,),),
        "le": ((less + 1,),),
        "gt": ((greater,),),
        "ge": ((greater + 1,),),
        "eq": ((less + 1, greater + 1),),
        "ne": ((less,), (greater,)),
    }
    return both(ALWAYS, cases[relation])
