"""Symbols as isl's parameters.

A product of symbols is a parameter of its own, of which isl knows only the least value. It then
considers more cases than there are: what it proves is true, but an example may be none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import islpy as isl

from akgfix.ir.sizes import (
    Extent,
    Monomial,
    Quotient,
    Size,
    UnboundError,
    lower_bound,
    monomial_text,
    size_text,
    sum_of,
)

NOT_AFFINE = "@"  # stands before an index that isl could not read
_PARAMETER = re.compile(r"\b_[nzu]_\w+")  # 1 or more, 0 or more, and without a bound
_LEAST = {"n": 1, "z": 0}


class NotAffineError(UnboundError):
    def __init__(self, message: str = "a subscript multiplies or divides by a symbol") -> None:
        super().__init__(message)


def size_in_isl(size: Extent) -> str:
    return size_text(size, _product) if isinstance(size, Size) else str(size)


def _product(factors: Monomial) -> str:
    first = factors[0]
    if isinstance(first, Quotient) and len(factors) == 1 and type(first.divisor) is int:
        return f"floor(({size_in_isl(first.inner)})/{first.divisor})"
    if all(isinstance(factor, str) for factor in factors):
        return "_n_" + "__".join(map(str, factors))  # a symbol has letters, digits and single _
    least = lower_bound(sum_of([(factors, 1)]))
    kind = "n" if least >= 1 else "z" if least >= 0 else "u"
    return f"_{kind}_0{sha256(monomial_text(factors).encode()).hexdigest()[:20]}"


def parameters_in(text: str) -> tuple[str, ...]:
    if NOT_AFFINE in text:
        raise NotAffineError
    return tuple(dict.fromkeys(_PARAMETER.findall(text)))


def symbol_of(parameter: str) -> str | None:
    name = parameter[3:]
    return name if name.isidentifier() and "__" not in name else None


def least_values(parameters: Iterable[str]) -> list[str]:
    return [f"{name} >= {_LEAST[name[1]]}" for name in parameters if name[1] in _LEAST]


def declared(text: str) -> str:
    """A set or a map in braces, with its parameters before it."""
    names = parameters_in(text)
    return f"[{', '.join(names)}] -> {text}" if names else text


def parsed(kind: Any, text: str) -> Any:
    """An isl object of this class, for the sizes that can occur."""
    if not (names := parameters_in(text)):
        return kind(text)
    context = isl.Set(
        f"[{', '.join(names)}] -> {{ : {' and '.join(least_values(names)) or 'true'} }}"
    )
    return kind(declared(text)).intersect_params(context)


def fixed(relation: Any, size: int) -> Any:
    """A union of sets or of maps, with one size for all its parameters."""
    if not (names := list(relation.get_space().get_var_dict(isl.dim_type.param))):
        return relation
    point = f"[{', '.join(names)}] -> {{ : {' and '.join(f'{name} = {size}' for name in names)} }}"
    return relation.intersect_params(isl.Set(point)).project_out_all_params()
