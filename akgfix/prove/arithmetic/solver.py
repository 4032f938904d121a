"""Ask z3 about two terms, bit for bit. Loading it is slow, so import this only where it is used."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import z3

from akgfix.ir.dtypes import BOOL, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, walk
from akgfix.ir.sizes import known
from akgfix.prove.arithmetic.primitives import precision
from akgfix.prove.arithmetic.terms import is_fold

# For one question, in z3's own steps, which unlike seconds are the same on a busy machine.
STEPS = 4_000_000
_WHOLE = {"floor": z3.RTN, "ceil": z3.RTP, "trunc": z3.RTZ, "round": z3.RNA, "rint": z3.RNE}


def sort_of(dtype: DType) -> Any:
    if dtype.is_float:
        return z3.FPSort(8 * dtype.size - precision(dtype), precision(dtype))
    return z3.BoolSort() if dtype == BOOL else z3.BitVecSort(8 * dtype.size)


def _number(value: float, dtype: DType) -> Any:
    if dtype.is_float:
        return z3.fpFPToFP(z3.RNE(), z3.FPVal(value, z3.Float64()), sort_of(dtype))
    return z3.BoolVal(bool(value)) if dtype == BOOL else z3.BitVecVal(value, sort_of(dtype))


class Encoding:
    """Leaves, folds and the nodes in `free` may have any value. So may a library's functions."""

    def __init__(self, roots: Sequence[Expr], free: Collection[Expr] = ()) -> None:
        self.of: dict[Expr, Any] = {}
        self.ranges: list[Any] = []
        for node in walk(roots):
            if isinstance(node, Const):
                self.of[node] = _number(node.value, node.dtype)
            elif isinstance(node, Call) and node not in free and not is_fold(node):
                self.of[node] = _called(node, [self.of[arg] for arg in node.args])
            else:
                self.of[node] = x = z3.FreshConst(sort_of(node.dtype))
                if isinstance(node, Coordinate) and node.dtype.kind == "int":
                    # An end that the type cannot hold would wrap, and leave no value at all.
                    low, high = known(node.index.low), known(node.index.high)
                    self.ranges += [x >= low] if low >= node.dtype.lowest else []
                    self.ranges += [x <= high] if high <= node.dtype.highest else []

    def defined(self, root: Expr) -> list[Any]:
        """No division of integers in it traps, which the reference leaves open."""
        conditions = []
        for node in walk([root]):
            match node:
                case Call("div" | "mod" | "floordiv", (a, b), dtype) if dtype.is_integer:
                    overflows = z3.And(self.of[a] == dtype.lowest, self.of[b] == -1)
                    conditions += [self.of[b] != 0, *[z3.Not(overflows)] * (dtype.kind == "int")]
        return conditions

    def without_overflow(self) -> list[Any]:
        """Of signed integers, which C leaves undefined."""
        conditions = []
        for node in self.of:
            match node:
                case Call("add" | "mul" as function, (a, b), dtype) if dtype.kind == "int":
                    name, pair = f"BV{function.title()}No", (self.of[a], self.of[b])
                    over, under = getattr(z3, f"{name}Overflow"), getattr(z3, f"{name}Underflow")
                    conditions += [over(*pair, True), under(*pair)] if dtype.size >= 4 else []
        return conditions

    def finite(self, root: Expr) -> list[Any]:
        floats = (self.of[x] for x in walk([root]) if x.dtype.is_float and not isinstance(x, Const))
        return [z3.Or(z3.fpIsNormal(x), z3.fpIsZero(x)) for x in floats]


def solved(conditions: Sequence[Any], steps: int = STEPS) -> Any:
    """A model, False if there is none, or None if z3 cannot tell."""
    solver = z3.Solver()
    solver.set(rlimit=steps)
    solver.add(*conditions)
    answer = solver.check()
    return solver.model() if answer == z3.sat else False if answer == z3.unsat else None


def are_equal(specified: Expr, code: Expr) -> bool:
    """Their shared parts are left free, which only makes the claim stronger, and far cheaper."""
    shared = set(walk([specified])) & set(walk([code]))
    encoding = Encoding([specified, code], {node for node in shared if node.dtype.is_float})
    differ = z3.Distinct(encoding.of[specified], encoding.of[code])
    traps = z3.Not(z3.And(*encoding.defined(code), True))
    return solved([*encoding.ranges, *encoding.defined(specified), z3.Or(differ, traps)]) is False


def telling_values(specified: Expr, code: Expr, leaves: Sequence[Expr]) -> Mapping[Expr, float]:
    """Ordinary values on which they differ for some meaning of their functions; or none."""
    encoding = Encoding([specified, code])
    a, b = encoding.of[specified], encoding.of[code]
    differ = z3.Not(z3.fpEQ(a, b)) if code.dtype.is_float else a != b
    ordinary = *encoding.defined(specified), *encoding.finite(specified)
    model = solved([*ordinary, *encoding.without_overflow(), differ])
    if model is None or model is False:
        return {}
    return {x: _value(model, encoding.of[x], x.dtype) for x in leaves if x in encoding.of}


def _value(model: Any, x: Any, dtype: DType) -> float:
    if dtype.is_float:
        return float(model.eval(z3.fpToReal(x), True).as_fraction())
    found = model.eval(x, True)
    if dtype == BOOL:
        return bool(found)
    return int(found.as_signed_long() if dtype.kind == "int" else found.as_long())


def _called(node: Call, args: Sequence[Any]) -> Any:
    function, kind, a, b = node.function, node.args[-1].dtype.kind, args[0], args[-1]
    if function == "select":
        return z3.If(*args)
    if function == "cast":
        return _cast(a, node.args[0].dtype, node.dtype)
    if function in ("and", "or", "not"):
        return getattr(z3, function.title())(*args)
    if kind == "bool":
        a, b = (z3.If(x, z3.BitVecVal(1, 8), z3.BitVecVal(0, 8)) for x in (a, b))
    found = _on_floats(function, a, b) if kind == "float" else _on_integers(function, a, b, kind)
    if found is not None:
        return found
    return z3.Function(function, *(x.sort() for x in args), sort_of(node.dtype))(*args)


def _on_floats(function: str, a: Any, b: Any) -> Any:
    if function in ("add", "mul", "div"):
        return getattr(z3, f"fp{function.title()}")(z3.RNE(), a, b)
    if function in _WHOLE:
        return z3.fpRoundToIntegral(_WHOLE[function](), a)
    if function in ("max", "min", "fmax", "fmin"):
        wins = a > b if function.endswith("max") else a < b
        return z3.If(z3.Or(wins, z3.fpIsNaN(b if function[0] == "f" else a)), a, b)
    if function == "sqrt":
        return z3.fpSqrt(z3.RNE(), a)
    plain = {"neg": -a, "abs": z3.fpAbs(a), "eq": z3.fpEQ(a, b), "lt": a < b, "le": a <= b}
    return z3.Or(a < b, a > b) if function == "apart" else plain.get(function)


def _on_integers(function: str, a: Any, b: Any, kind: str) -> Any:
    is_signed = kind == "int"
    less = a < b if is_signed else z3.ULT(a, b)
    quotient, rest = (a / b, z3.SRem(a, b)) if is_signed else (z3.UDiv(a, b), z3.URem(a, b))
    is_rounded_up = z3.And(rest != 0, (a < 0) != (b < 0), is_signed)
    return {
        **{"add": a + b, "mul": a * b, "neg": -a, "eq": a == b, "lt": less},
        **{"max": z3.If(less, b, a), "min": z3.If(less, a, b), "div": quotient, "mod": rest},
        "abs": z3.If(z3.And(a < 0, is_signed), -a, a),
        "floordiv": z3.If(is_rounded_up, quotient - 1, quotient),
    }.get(function)


def _cast(x: Any, old: DType, new: DType) -> Any:
    if old == BOOL:
        return z3.If(x, _number(1, new), _number(0, new))
    if new == BOOL:
        return z3.Not(z3.fpIsZero(x)) if old.is_float else x != 0
    if new.is_float:
        convert = {"float": z3.fpFPToFP, "int": z3.fpSignedToFP, "uint": z3.fpUnsignedToFP}
        return convert[old.kind](z3.RNE(), x, sort_of(new))
    if old.is_float:
        return (z3.fpToSBV if new.kind == "int" else z3.fpToUBV)(z3.RTZ(), x, sort_of(new))
    if new.size <= old.size:
        return z3.Extract(8 * new.size - 1, 0, x)
    return (z3.SignExt if old.kind == "int" else z3.ZeroExt)(8 * (new.size - old.size), x)
