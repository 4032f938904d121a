"""The rewrites that a proof may use, besides the exact rules. docs/source.md lists them too.

A bound is in eps, the distance from 1 to the next float, unless it says otherwise.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, Const, Expr
from akgfix.ir.sizes import known, product
from akgfix.ops.reduction import sum_error
from akgfix.prove.arithmetic.exact import Rule, Simplifier
from akgfix.prove.arithmetic.primitives import FAST
from akgfix.prove.arithmetic.terms import FOLDS, is_fold

# AKG starts a maximum at the lowest finite number, printed with six or seven digits.
_FAR = {2: 6.55e4, 4: 3.4e38, 8: 1.79e308}
SEVEN_DIGITS = 6e-7  # of a constant: half a unit in the last of them, and a rounding to float32
SIX_DIGITS = 5e-6  # of a constant in a CPU's loops: half a unit in the last of them
CPU_EXP, CPU_TANH = 3.2e-4, 4e-4  # of the result; see testing/foreign.py


@dataclass(frozen=True, slots=True)
class Rewrite:
    name: str
    bound: str  # empty if it changes no ordinary value
    fails: str  # the values at which the bound does not hold
    cause: str = ""  # what AKG does, for a finding about those
    rule: Rule | None = None  # towards the plainer form. Without one, `algebra` applies it


def is_far(value: float, combine: str, dtype: DType) -> bool:
    """As the start of a maximum or a minimum, it loses against nearly every finite float."""
    if not dtype.is_float or combine not in ("max", "min"):
        return False
    return (value if combine == "min" else -value) >= _FAR[dtype.size]


def is_vector_function(node: Expr) -> bool:
    """One of AKG's own for a CPU, in whose place a scalar has the C library's."""
    return isinstance(node, Call) and node.function in ("cpu_exp", "cpu_log")


def _zero_sign(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call("add", (x, Const(0))):
            return x
        case Call("select", (Call("lt", (x, Const(0))), Call("neg", (y,)), z)) if x is y is z:
            return s.make("abs", x)
    return None


def _dropped_operand(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call("mul", (_, Const(0))) | Call("div", (Const(0), _)):
            return s.const(0, node.dtype)
        case Call("add", (a, Call("neg", (b,)))) if a is b:
            return s.const(0, node.dtype)
    return None


def _nan_test(s: Simplifier, node: Call) -> Expr | None:
    """A test of a value against itself, or against an infinity, is meant for special values."""
    if len(node.args) != 2 or node.args[0] is node.args[1] or tests_for_special(node):
        return None
    match node:
        case Call("le", (a, b)):
            return s.make("not", s.make("lt", b, a))
        case Call("apart", (a, b)):
            return s.make("ne", a, b)
    return None


def tests_for_special(node: Expr) -> bool:
    match node:
        case Call("eq" | "lt" | "le" | "apart", (a, b)) if a.dtype.is_float:
            return a is b or any(isinstance(x, Const) and math.isinf(x.value) for x in (a, b))
    return False


def _extreme(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call("fmax" | "fmin" as function, args):
            return s.make(function[1:], *args)
        case Call("select", (Call("lt", (a, b)), then, otherwise)) if {a, b} == {then, otherwise}:
            return s.make("min" if then is a else "max", a, b)
    return None


def _fast_function(s: Simplifier, node: Call) -> Expr | None:
    if node.function == "rsqrt":
        return s.make("div", s.const(1, node.dtype), s.make("sqrt", *node.args))
    is_fast = node.function in (f"fast_{name}" for name in FAST)
    return s.make(node.function.removeprefix("fast_"), *node.args) if is_fast else None


def _renaming(old: str, new: str) -> Rule:
    return lambda s, node: s.make(new, *node.args) if node.function == old else None


def _power(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call("pow", (x, Const(exponent)), dtype) if dtype.is_float:
            if exponent in (-0.5, -1, -2):
                positive = s.make("pow", x, s.const(-exponent, dtype))
                return s.make("div", s.const(1, dtype), positive)
            if exponent in (2, 3, 4):
                return s.make("mul", x, s.make("pow", x, s.const(exponent - 1, dtype)))
            if exponent == 0.5:
                return s.make("sqrt", x)
            return x if exponent == 1 else None
    return None


def _finite_start(s: Simplifier, node: Call) -> Expr | None:
    match node:
        case Call(combine, (fold, Const(start)), dtype) if is_far(start, combine, dtype):
            return fold if is_fold(fold) and FOLDS[fold.function] == combine else None
        case Call(function, (Call(combine, (term, Const(start))), element), dtype):
            if FOLDS.get(function) == combine and is_far(start, combine, dtype):
                return s.make(function, term, element)
    return None


def _half_sum(s: Simplifier, node: Call) -> Expr | None:
    """Each addition on a term's way costs half an eps at most."""
    if node.function != "half_sum":
        return None
    body, element, *chains = node.args
    additions = sum(chain.value - 1 for chain in chains if isinstance(chain, Const))
    terms = known(product(loop.extent for loop in s.terms.partition_of(node).reduced))
    return s.make("sum", body, element) if additions <= 2 * sum_error(terms) else None


_NAN = "a NaN"
REWRITES = (
    Rewrite("zero-sign", "", "-0, which may become 0", rule=_zero_sign),
    Rewrite(
        "dropped-operand",
        "",
        "an infinity, a NaN and 0 / 0",
        "AKG takes x * 0, 0 / x and x - x for 0, whatever x is",
        _dropped_operand,
    ),
    Rewrite("turned-test", "", _NAN, "AKG's comparison takes a NaN the other way", _nan_test),
    Rewrite("extreme", "", _NAN, "AKG's max or min takes a NaN the other way", _extreme),
    Rewrite(
        "fast-function",
        "2 + 1.2 |x| eps for exp; for log, sin and cos 4 eps of 1, or of the operand if more",
        "none",
        rule=_fast_function,
    ),
    Rewrite(
        "cpu-exp",
        f"{CPU_EXP:g} of the result",
        "operands past 88 or -88",
        "AKG's exp stops growing at 88",
        _renaming("cpu_exp", "exp"),
    ),
    Rewrite(
        "cpu-log",
        "8 eps of the result, or of 1 if more",
        "0, subnormals, an infinity and a NaN",
        "AKG's log is wrong at 0, at subnormals, at infinity and at NaN",
        _renaming("cpu_log", "log"),
    ),
    Rewrite(
        "cpu-tanh",
        f"{CPU_TANH:g} of the result, and 1 eps of 1",
        "none",
        rule=_renaming("cpu_tanh", "tanh"),
    ),
    Rewrite("power", "2 eps", "-infinity", "AKG takes a root for a power of a half", _power),
    Rewrite(
        "finite-start",
        "as short-constant",
        "terms that are all infinite",
        "AKG starts a maximum or a minimum at a finite number",
        _finite_start,
    ),
    Rewrite(
        "compensated-sum",
        "",  # the reference adds in no fixed order either
        "an infinity",
        "AKG's compensated sum turns an infinity into NaN",
        _renaming("kahan_sum", "sum"),
    ),
    Rewrite(
        "half-sum",
        "1 + log2 n eps of the magnitudes of n terms",
        "a partial sum past 65,504",
        "AKG adds up float16 in float16",
        _half_sum,
    ),
    Rewrite(
        "any-order", "n / 2 eps of the magnitudes of n terms", "a partial result that overflows"
    ),
    Rewrite("short-constant", f"{SEVEN_DIGITS:g} of the constant", "none"),
    Rewrite("reciprocal", "1 eps, and as short-constant", "none"),
    Rewrite(
        "regrouping",
        "1 eps for each operation, of the magnitudes of the products that are added",
        "an infinity, and a partial result that overflows or underflows",
        "AKG regroups sums and products",
    ),
)
BY_NAME = {rewrite.name: rewrite for rewrite in REWRITES}
LOSSLESS = {r.name: r.rule for r in REWRITES if r.rule and not r.bound}
ROUNDING = {r.name: r.rule for r in REWRITES if r.rule}
