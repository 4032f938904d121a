"""Conditions on sizes, and the reading of sizes and conditions from text."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from akgfix.ir.index import Guard, constant, tighten
from akgfix.ir.sizes import (
    Broadcast,
    Extent,
    Quotient,
    always_equal,
    at_least,
    broadcast,
    ceil_div,
    enclosed,
    factor_of,
    is_multiple,
    is_symbolic,
    known,
    name_of,
    substituted,
    sum_of,
    symbol,
    terms_of,
)
from akgfix.support.errors import InvalidError, UnsupportedError, brief, require

_LONGEST = 2000
_OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.FloorDiv: "Div", ast.Mod: "Mod"}
# By their names in MindSpore's `symbol_calc_expr`, less the prefix Scalar.
_FUNCTIONS: dict[str, Callable[[Extent, Extent], Extent]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.floordiv,
    "FloorDiv": operator.floordiv,
    "CeilDiv": ceil_div,
    "Mod": operator.mod,
    "Min": min,
}


@dataclass(frozen=True, slots=True)
class Condition:
    size: Extent
    relation: Literal["%", ">=", "=="]  # "%" is: a multiple of
    other: Extent

    def __str__(self) -> str:
        if self.relation == "%":
            return f"{enclosed(self.size)} % {self.other} == 0"
        return f"{self.size} {self.relation} {self.other}"

    @property
    def guard(self) -> Guard:
        if self.relation == "%":
            return (constant(-(self.size % self.other)),)
        excess = self.size - self.other
        return tuple(map(constant, (excess, -excess) if self.relation == "==" else (excess,)))

    def holds(self, sizes: Mapping[str, int]) -> bool:
        return all(substituted(index.const, sizes.get) >= 0 for index in self.guard)


def multiple(size: Extent, k: int) -> Condition:
    """In lowest terms. k is a power of two, so odd factors play no part."""
    size = sum_of(term for term in terms_of(size) if term[1] % k)
    content = _content(size) or k
    sign = -1 if terms_of(size)[0][1] < 0 else 1
    return Condition(size * sign // content, "%", k // math.gcd(content, k))


def no_less(size: Extent, least: Extent) -> Condition:
    offset = dict(terms_of(size)).get((), 0)
    content = _content(size - offset) or 1
    return Condition((size - offset) // content, ">=", ceil_div(least - offset, content))


def needed(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Without those that always hold, or that the others imply."""
    kept = list(dict.fromkeys(conditions))
    for one in reversed(kept.copy()):
        if _is_implied(one, [other for other in kept if other != one]):
            kept.remove(one)
    return tuple(kept)


def simplified(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """For a reader: `a == max(a, b)` and `b == max(a, b)` are `a == b`, and the rest use a."""
    kept, equal = needed(conditions), dict[Extent, set[Extent]]()
    for condition in kept:
        if condition.relation == "==":
            equal.setdefault(condition.other, set()).add(condition.size)
    same: dict[str, Extent] = {}
    for whole, sizes in equal.items():
        factor = factor_of(whole)
        is_all = isinstance(factor, Broadcast) and sizes.issuperset(factor.extents)
        if isinstance(factor, Broadcast) and is_all:
            first, *others = factor.extents
            same |= {name: first for size in others if (name := name_of(size)) and name_of(first)}
        elif not is_symbolic([whole]):
            same |= {name: whole for size in sizes if (name := name_of(size))}
    found = [
        Condition(size, "==", symbol(name))
        if is_symbolic([size])
        else Condition(symbol(name), "==", size)
        for name, size in same.items()
    ]
    for condition in kept:
        size, other = (substituted(side, same.get) for side in (condition.size, condition.other))
        found.append(
            multiple(size, known(other))
            if condition.relation == "%"
            else Condition(size, condition.relation, other)
        )
    return needed(found)


def _is_implied(one: Condition, others: list[Condition]) -> bool:
    multiples = [
        (c.size, known(c.other)) for c in others if c.relation == "%" and is_symbolic([c.size])
    ]
    if one.relation == "%":
        return is_multiple(one.size, known(one.other), multiples)
    if one.relation == "==":
        return always_equal(one.size, one.other)
    # A positive multiple of k is k or more.
    bounds = [(c.size, c.other) for c in others if c.relation == ">="]
    bounds += [(size, k) for size, k in multiples if at_least(size, 1)]
    return at_least(one.size, one.other) or any(
        at_least(one.size - size, one.other - least) for size, least in bounds
    )


def guard_of(conditions: Iterable[Condition]) -> Guard:
    return tighten(index for condition in conditions for index in condition.guard)


def multiples_in(guard: Guard) -> list[tuple[Extent, int]]:
    """Each size that the guard requires to be a multiple of a number, with that number."""
    return [
        (size, k)
        for index in guard
        if not index.terms
        for factors, k in terms_of(index.const)
        if len(factors) == 1
        and isinstance(factors[0], Quotient)
        and always_equal(factors[0].divisor, k)
        if always_equal(index.const, -((size := factors[0].inner) % k))
    ]


def read_size(text: str, size_named: Callable[[str], Extent]) -> Extent:
    """A formula, as akgfix or MindSpore writes it."""
    return _size(_parsed(text), size_named, text)


def read_condition(text: str, size_named: Callable[[str], Extent]) -> Condition:
    match _parsed(text):
        case ast.Compare(
            ast.BinOp(size, ast.Mod(), ast.Constant(int(k))), [ast.Eq()], [ast.Constant(0)]
        ) if k > 0:
            return Condition(_size(size, size_named, text), "%", k)
        case ast.Compare(size, [ast.GtE() | ast.Eq() as test], [other]):
            left, right = (_size(side, size_named, text) for side in (size, other))
            return Condition(left, "==" if isinstance(test, ast.Eq) else ">=", right)
    raise InvalidError(f"{brief(text)} is not like s0 % 4 == 0, s0 >= 4 or s0 == s1")


def _parsed(text: str) -> ast.expr:
    require(len(text) <= _LONGEST, f"the formula {brief(text)} is too long")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise InvalidError(f"{brief(text)} is no formula") from None


def _size(node: ast.expr, size_named: Callable[[str], Extent], text: str) -> Extent:
    match node:
        case ast.Constant(int(number)):
            return int(number)
        case ast.Name(name):
            return size_named(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_size(operand, size_named, text)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            function, operands = _OPERATORS[type(op)], [left, right]
        case ast.Call(ast.Name(name), operands, []):
            function = name.removeprefix("Scalar")
        case _:
            raise InvalidError(f"{brief(text)} is no formula")
    values = [_size(operand, size_named, text) for operand in operands]
    if function in ("Max", "max") and values:
        return broadcast(values)
    if function not in _FUNCTIONS or len(values) != 2:
        raise UnsupportedError(f"the function {brief(function)} in {brief(text)} is not known")
    divides = function.endswith(("Div", "Mod"))
    require(not divides or at_least(values[1], 1), f"{brief(text)} may divide by zero")
    return _FUNCTIONS[function](*values)


def _content(size: Extent) -> int:
    return math.gcd(*(scale for _, scale in terms_of(size)))
