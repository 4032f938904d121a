"""isl's sets as the loops and guards of a mapped schedule."""

from __future__ import annotations

from collections.abc import Sequence

import islpy as isl

from akgfix.ir.index import Guard, Index, tighten
from akgfix.poly.relations import each, index_of
from akgfix.prove.verdict import Cause, UnknownError

_PARAM, _SET = isl.dim_type.param, isl.dim_type.set


def without_parameters(points: isl.Set) -> isl.Set:
    """The parameters become the first coordinates."""
    return points.move_dims(_SET, 0, _PARAM, 0, points.dim(_PARAM))


def cases_of(points: isl.Set, coordinates: Sequence[Index]) -> tuple[Guard, ...]:
    """Guards of which one holds just where the `coordinates` lie in a set without parameters."""
    cases = []
    for piece in each(points.compute_divs().coalesce().get_basic_set_list()):
        guard = []
        for constraint in piece.get_constraints():
            index = index_of(constraint.get_aff(), coordinates)
            guard += [index, index * -1] if constraint.is_equality() else [index]
        cases.append(tighten(guard))
    return tuple(cases)


def span(points: isl.Set, axis: int) -> tuple[int, int]:
    """The least value of a coordinate, and the number of values from there to the greatest."""
    if points.is_empty():
        return 0, 1
    low, high = points.dim_min_val(axis), points.dim_max_val(axis)
    if not (low.is_int() and high.is_int()):
        raise UnknownError(Cause.UNMODELLED, "a loop of AKG's tree has no constant bound")
    return low.to_python(), high.to_python() - low.to_python() + 1


def parameter_counts(context: isl.Set) -> dict[str, int]:
    """The number of values that each parameter takes, from 0."""
    points = without_parameters(isl.Set.from_params(context))
    highest = {name: points.dim_max_val(n) for n, name in enumerate(context.get_var_names(_PARAM))}
    return {name: value.to_python() + 1 for name, value in highest.items() if value.is_int()}
