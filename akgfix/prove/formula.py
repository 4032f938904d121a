"""Conditions on integer variables, decided by isl. Every variable's name starts with `_`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import islpy as isl

from akgfix.poly.parameters import least_values, parameters_in, symbol_of
from akgfix.poly.relations import conjunction, coordinates

_PARAM, _SET = isl.dim_type.param, isl.dim_type.set
Values = Mapping[str, int]


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """The variables are isl's parameters, which it matches by name."""

    points: isl.Set
    sizes: frozenset[str] = frozenset()  # the parameters for symbols, each kept to its range

    def __and__(self, other: Formula) -> Formula:
        return Formula(self.points.intersect(other.points), self.sizes | other.sizes)

    def __or__(self, other: Formula) -> Formula:
        return self._with(other, self.points.union(other.points))

    def __sub__(self, other: Formula) -> Formula:
        return self._with(other, self.points.subtract(other.points))

    def _with(self, other: Formula, points: isl.Set) -> Formula:
        both = Formula(points, self.sizes | other.sizes)
        return (
            both & formula(*least_values(sorted(both.sizes))) if self.sizes != other.sizes else both
        )

    def __bool__(self) -> bool:
        """Some point meets it."""
        return not self.points.is_empty()

    def for_some(self, variables: Iterable[str]) -> Formula:
        """Where these variables have some values that meet it."""
        points = self.points
        for name in variables:
            if (position := points.find_dim_by_name(_PARAM, name)) >= 0:
                points = points.project_out(_PARAM, position, 1)
        return Formula(points, self.sizes)

    def solved(self) -> Formula:
        """The same, with each variable of `for_some` replaced by a quotient of the others."""
        return Formula(self.points.compute_divs().coalesce(), self.sizes)

    def with_equations(self) -> Formula:
        """The same, with the equations that it implies spelled out, which speeds up `solved`."""
        return Formula(self.points.detect_equalities(), self.sizes)

    def renamed(self, names: Mapping[str, str]) -> Formula:
        points = self.points
        for name, new in names.items():
            if (position := points.find_dim_by_name(_PARAM, name)) >= 0:
                points = points.set_dim_name(_PARAM, position, new)
        return Formula(points, self.sizes)

    def count(self, variables: Sequence[str]) -> int:
        """How many values these take together. The time grows with that number."""
        others = set(self.points.get_var_names(_PARAM)) - set(variables)
        points = isl.Set.from_params(self.for_some(others).points)
        points = points.move_dims(_SET, 0, _PARAM, 0, points.dim(_PARAM))
        return int(points.count_val().to_python())

    def least_sizes(self) -> dict[str, int]:
        """Small sizes at which it may be met, by symbol."""
        at = self.least({}, sorted(self.sizes))
        return {name: at[parameter] for parameter in self.sizes if (name := symbol_of(parameter))}

    def least(self, named: Mapping[str, str], variables: Sequence[str] = ()) -> Values:
        """The point that is least in the `named` expressions, and then in `variables`.

        Variables count from 0, which also settles those that the formula leaves free.
        """
        defined = self & formula(*(f"{name} = {text}" for name, text in named.items()))
        order = list(dict.fromkeys([*named, *variables, *defined.points.get_var_names(_PARAM)]))
        counted = formula(*(f"{name} >= 0" for name in order if name not in named))
        points = isl.Set.from_params((defined & counted).points)
        for n, name in enumerate(order):
            points = points.move_dims(_SET, n, _PARAM, points.find_dim_by_name(_PARAM, name), 1)
        return dict(zip(order, coordinates(points.lexmin().sample_point()), strict=True))


def formula(*conditions: str) -> Formula:
    """All of the conditions, which are in isl's notation."""
    return _parsed(conjunction(conditions))


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Formula:
    names = dict.fromkeys(re.findall(r"\b_\w+", text))
    if sizes := parameters_in(text):
        text = conjunction([f"({text})", *least_values(sizes)])
    return Formula(isl.Set(f"[{', '.join(names)}] -> {{ : {text} }}"), frozenset(sizes))


def disjunction(conditions: Iterable[str]) -> str:
    return "(" + (" or ".join(f"({condition})" for condition in conditions) or "false") + ")"


def equal(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{a} = {b}" for a, b in pairs if a != b]


def differ(pairs: Iterable[tuple[str, str]]) -> str:
    return disjunction(f"{a} != {b}" for a, b in pairs if a != b)


def lexicographically_less(pairs: Sequence[tuple[str, str]], or_equal: bool = False) -> str:
    cases = [conjunction([*equal(pairs[:n]), f"{a} < {b}"]) for n, (a, b) in enumerate(pairs)]
    return disjunction([*cases, conjunction(equal(pairs))] if or_equal else cases)
