"""Rules that keep every bit of every value, and the simplifier that applies rules."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping

from akgfix.ir.arrays import np
from akgfix.ir.dtypes import BOOL, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, walk
from akgfix.ir.sizes import known
from akgfix.ops.base import normal_range
from akgfix.prove.arithmetic.primitives import (
    DETERMINED,
    holds_all,
    is_undefined,
    precision,
    rounded,
    unrounded,
)
from akgfix.prove.arithmetic.terms import STORED, TESTS, Terms

Rule = Callable[["Simplifier", Call], Expr | None]
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


class Simplifier:
    """It applies the exact rules, and then the named ones, from the leaves up.

    A node for which `keeps` holds stays as it is, with all that is below it.
    """

    def __init__(
        self,
        terms: Terms,
        rules: Mapping[str, Rule] | None = None,
        keeps: Callable[[Expr], bool] = lambda node: False,
    ) -> None:
        self.terms, self.const = terms, terms.const
        self._rules, self._keeps = rules or {}, keeps
        self._done: dict[Expr, Expr] = {}
        self.applied = Counter[tuple[str, str]]()  # by a rule's name and the function that it met

    def __call__(self, root: Expr) -> Expr:
        for node in () if root in self._done else walk([root]):
            if node in self._done:
                continue
            result = node
            if isinstance(node, Call) and not self._keeps(node):
                args = (self._done[arg] for arg in node.args)
                result = self.make(node.function, *args, dtype=node.dtype)
            elif isinstance(node, Coordinate) and not node.index.terms:
                result = self.const(known(node.index.const), node.dtype)
            self._done[node] = result
        return self._done[root]

    def make(self, function: str, *args: Expr, dtype: DType | None = None) -> Expr:
        """The operands are simplified already."""
        node = self.terms.call(function, *args, dtype=dtype)
        if not isinstance(node, Call) or node in args:
            return node
        for rule in EXACT:
            if result := rule(self, node):
                return result
        for name, rule in self._rules.items():
            if result := rule(self, node):
                self.applied[name, function] += 1
                return result
        return node

    def cast(self, value: Expr, dtype: DType) -> Expr:
        return self.make("cast", value, dtype=dtype)


def is_power_of_two(value: float) -> bool:
    return abs(math.frexp(value)[0]) == 0.5


def _constants(s: Simplifier, node: Call) -> Expr | None:
    if node.function not in DETERMINED or not all(isinstance(x, Const) for x in node.args):
        return None
    operands = [rounded(np.array(x.value), x.dtype) for x in node.args if isinstance(x, Const)]
    if (
        not node.dtype.is_float
        and node.function in ("cast", "div", "floordiv", "mod")
        and is_undefined(node, operands)
    ):
        return None
    return s.const(rounded(unrounded(node.function, operands), node.dtype).item(), node.dtype)


def _spellings(s: Simplifier, node: Call) -> Expr | None:
    """Fewer functions say the same."""
    match node:
        case Call(function, (value, _)) if function == STORED:
            return value
        case Call(function, args, dtype) if dtype == BOOL and function in _ON_BOOLS:
            return s.make(_ON_BOOLS[function], *args)
        case Call("sub", (a, b)):
            return s.make("add", a, s.make("neg", b))
        case Call("quotient", (a, b)):  # they differ only where the reference is open
            return s.make("div", a, b)
        case Call("gt" | "ge" as relation, (a, b)):
            return s.make({"gt": "lt", "ge": "le"}[relation], b, a)
        case Call("le", (a, b)) if not a.dtype.is_float:
            return s.make("not", s.make("lt", b, a))
        case Call("ne", (a, b)):
            return s.make("not", s.make("eq", a, b))
        case Call("larger", (a, b)):
            return s.make("select", s.make("lt", b, a), a, b)
        case Call("smaller", (a, b)):
            return s.make("select", s.make("lt", a, b), a, b)
    return None


def _signs(s: Simplifier, node: Call) -> Expr | None:
    """A minus sign moves out of a product."""

    def opposite(x: Expr) -> Expr | None:
        if isinstance(x, Const) and x.dtype.is_float and x.value < 0:
            return s.const(-x.value, x.dtype)
        return x.args[0] if isinstance(x, Call) and x.function == "neg" else None

    match node:
        case Call("neg", (Call("neg", (x,)),)):
            return x
        case Call("abs", (Call("neg" | "abs", (x,)),)):
            return s.make("abs", x)
        case Call("mul" | "div" as function, (a, b), dtype) if dtype.is_float:
            if positive := opposite(a):
                return s.make("neg", s.make(function, positive, b))
            if positive := opposite(b):
                return s.make("neg", s.make(function, a, positive))
        case Call("cast", (Call("neg", (x,)),), dtype) if dtype.is_float and x.dtype.is_float:
            return s.make("neg", s.cast(x, dtype))
    return None


def _units(s: Simplifier, node: Call) -> Expr | None:
    dtype = node.dtype
    match node:
        case Call("mul" | "div", (x, Const(1))):
            return x
        case Call("div", (x, Const(value))) if dtype.is_float and is_power_of_two(value):
            least, greatest = normal_range(dtype)
            if least <= 1 / value <= greatest:
                return s.make("mul", x, s.const(1 / value, dtype))
        case Call("add", (a, b)) if a is b:
            return s.make("mul", a, s.const(2, dtype))
        case Call("add", (x, Const(0))) if not dtype.is_float:
            return x
        case Call("mul", (_, Const(0) as zero)) if not dtype.is_float:
            return zero
        case Call("max" | "min" | "fmax" | "fmin" | "and" | "or", (a, b)) if a is b:
            return a
        case Call("max", (x, Const(value))) if value == dtype.lowest:
            return x
        case Call("min", (x, Const(value))) if value == dtype.highest:
            return x
        case Call("and" | "or" as function, (x, Const(value) as constant)):
            return x if bool(value) == (function == "and") else constant
    return None


def _choices(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call("not", (Call("not", (x,)),)):
            return x
        case Call("select", (Const(value), a, b)):
            return a if value else b
        case Call("select", (_, a, b)) if a is b:
            return a
        case Call("select", (Call("not", (test,)), a, b)):
            return s.make("select", test, b, a)
        case Call("select", (test, Call("select", (again, a, _)), b)) if test is again:
            return s.make("select", test, a, b)
        case Call("select", (test, a, Call("select", (again, _, b)))) if test is again:
            return s.make("select", test, a, b)
        case Call("select", (test, a, b), dtype):
            one, zero = s.const(1, dtype), s.const(0, dtype)
            if {a, b} == {one, zero}:
                return s.cast(test if a is one else s.make("not", test), dtype)
    return None


def narrower(x: Expr) -> Expr | None:
    """The operand of a cast that changes no value."""
    if isinstance(x, Call) and x.function == "cast" and holds_all(x.dtype, x.args[0].dtype):
        return x.args[0]
    return None


def _as(s: Simplifier, x: Expr, dtype: DType) -> Expr | None:
    """The same value in a narrower type, if it is sure to fit."""
    if isinstance(x, Const):
        fitted = s.cast(x, dtype)
        return fitted if s.cast(fitted, x.dtype) is x and holds_all(x.dtype, dtype) else None
    inner = narrower(x)
    return s.cast(inner, dtype) if inner and holds_all(dtype, inner.dtype) else None


def _casts(s: Simplifier, node: Call) -> Expr | None:
    if node.function != "cast":
        return None
    (x,), dtype = node.args, node.dtype
    if dtype == BOOL:
        return s.make("ne", x, s.const(0, x.dtype))
    # A float that an integer type cannot hold has no value there, where an integer wraps.
    inner = narrower(x)
    if inner and (inner.dtype.is_float == x.dtype.is_float or holds_all(dtype, inner.dtype)):
        return s.cast(inner, dtype)
    if inner and dtype.is_float:
        return s.cast(inner, dtype)
    if isinstance(x, Coordinate) and dtype.is_integer:
        low, high = known(x.index.low), known(x.index.high)
        if dtype.lowest <= low and high <= dtype.highest:
            return s.terms.coordinate(x.index, dtype)
    return _narrowed(s, x, dtype) if isinstance(x, Call) else None


def _narrowed(s: Simplifier, wide: Call, dtype: DType) -> Expr | None:
    """One operation in a type with over twice the bits, rounded again, is that operation."""
    functions = ["add", "mul", "neg", "abs", "max", "min"]
    if dtype.is_float and wide.dtype.is_float and precision(wide.dtype) > 2 * precision(dtype) + 1:
        functions += ["div", "sqrt", "fmax", "fmin", "floor", "ceil", "trunc", "round", "rint"]
    elif not (dtype.is_integer and wide.dtype.is_integer and holds_all(wide.dtype, dtype)):
        return None
    if wide.function not in functions:
        return None
    operands = [narrow for x in wide.args if (narrow := _as(s, x, dtype))]
    return s.make(wide.function, *operands) if len(operands) == len(wide.args) else None


def _comparisons(s: Simplifier, node: Call) -> Expr | None:
    if node.function not in TESTS or node.function in ("and", "or", "not"):
        return None
    for inner in filter(None, map(narrower, node.args)):
        a, b = (_as(s, x, inner.dtype) for x in node.args)
        if a and b:
            return s.make(node.function, a, b)
    moving = [narrower(x) or x for x in node.args if not isinstance(x, Const)]
    if len(moving) != 1 or moving[0].dtype != BOOL:
        return None

    def given(truth: bool) -> Expr:
        args = (x if isinstance(x, Const) else s.const(truth, x.dtype) for x in node.args)
        return s.make(node.function, *args)

    return s.make("select", moving[0], given(True), given(False))


EXACT: tuple[Rule, ...] = (_constants, _spellings, _signs, _units, _choices, _casts, _comparisons)
