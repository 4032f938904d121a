"""Types, literals and primitives on single values, as C.

A 16-bit float is stored as uint16_t and computed as float, rounded after every operation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

from akgfix.ir.arrays import np
from akgfix.ir.dtypes import BOOL, FLOAT16, FLOAT64, INT32, INT64, DType
from akgfix.ir.expr import Call
from akgfix.ir.index import Atom, Data, Div, Index, Mod, Stretch, Var
from akgfix.ir.sizes import Broadcast, Extent, Factor, Quotient, at_least, size_text
from akgfix.ops.meaning import converted

ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# With a NaN on either side these give the second operand, where max and min give the NaN.
CHOICES = {"larger": ">", "smaller": "<"}
_EXACT = frozenset(["neg", "abs", "max", "min", *CHOICES, "select", "floor", "round", "mod"])


def is_half(dtype: DType) -> bool:
    return dtype.is_float and dtype.size == 2


def value_type(dtype: DType) -> str:
    if dtype.is_float:
        return "double" if dtype.size == 8 else "float"
    return "uint8_t" if dtype == BOOL else f"{dtype.name}_t"


def memory_type(dtype: DType) -> str:
    return "uint16_t" if is_half(dtype) else value_type(dtype)


def from_memory(text: str, dtype: DType) -> str:
    return (
        f"from_{dtype}({text})" if is_half(dtype) else f"({text} != 0)" if dtype == BOOL else text
    )


def to_memory(text: str, dtype: DType) -> str:
    return f"to_{dtype}({text})" if is_half(dtype) else text


def literal(value: float, dtype: DType) -> str:
    with np.errstate(all="ignore"):
        exact = converted(np.array(value), dtype)
    if not dtype.is_float:
        number = int(exact)
        if abs(number) < 1 << 31:
            return f"({value_type(dtype)}){number}"
        return f"({value_type(dtype)}){number % (1 << 64)}ull"
    real = float(exact)
    if not math.isfinite(real):
        infinity = "-INFINITY" if real < 0 else "INFINITY"
        return f"({value_type(dtype)}){'NAN' if math.isnan(real) else infinity}"
    return f"({real!r}{_suffix(dtype)})"


def _suffix(dtype: DType) -> str:
    """Of C's literals and functions for a float."""
    return "" if dtype.size == 8 else "f"


def size_in_c(size: Extent) -> str:
    """A symbol is a variable of its name, after `n_`."""

    def factor_text(factor: Factor) -> str:
        if isinstance(factor, Quotient):
            return f"floor_div({size_in_c(factor.inner)}, {size_in_c(factor.divisor)})"
        if isinstance(factor, Broadcast):
            return reduce("greater({}, {})".format, map(size_in_c, factor.extents))
        return f"n_{factor}"

    return size_text(size, lambda factors: " * ".join(map(factor_text, factors)), " * ")


def index_text(index: Index, leaf: Callable[[Var | Data], str]) -> str:
    def name(atom: Atom) -> str:
        if not isinstance(atom, Div | Mod):
            return leaf(atom)
        inner = index_text(atom.inner, leaf)
        if isinstance(atom, Stretch):
            function = "below" if at_least(atom.inner.low, 0) else "clamp"
            return f"{function}({inner}, {size_in_c(atom.divisor)})"
        # Division of what cannot be negative needs no correction, and is cheaper.
        function = ("u" if at_least(atom.inner.low, 0) else "floor_") + type(atom).__name__.lower()
        return f"{function}({inner}, {size_in_c(atom.divisor)})"

    return index.as_sum(name, size_in_c, " * ")


def primitive(node: Call, args: Sequence[str]) -> str:
    """The value of a call, rounded or wrapped to its dtype."""
    text = unrounded(node, args)
    if is_half(node.dtype) and not is_exact(node):
        return from_memory(to_memory(text, node.dtype), node.dtype)
    return text


def unrounded(node: Call, args: Sequence[str]) -> str:
    function, dtype = node.function, node.dtype
    a, b = args[0], args[-1]
    ctype, suffix = value_type(dtype), _suffix(dtype)
    if function == "select":
        return _picked(dtype, a, args[1], b)
    if function == "cast":
        if dtype == BOOL:
            return f"{a} != 0"
        if rounds_twice(node):
            return f"odd_float({a})"
        step = signed_step(node)
        return f"({ctype})({value_type(step)}){a}" if step else f"({ctype}){a}"
    if function in COMPARISONS:
        return f"{a} {COMPARISONS[function]} {b}"
    if function == "not":
        return f"!{a}"
    if dtype == BOOL:
        return f"{a} {'&' if function in ('and', 'mul', 'min') else '|'} {b}"
    if function in ("max", "min"):
        keeps_nan = f" | ({a} != {a})" if dtype.is_float else ""
        return _picked(dtype, f"({a} {'>' if function == 'max' else '<'} {b}){keeps_nan}", a, b)
    if function in CHOICES:
        return _picked(dtype, f"{a} {CHOICES[function]} {b}", a, b)
    if function == "quotient":  # adding zero turns -0 into 0
        return _picked(dtype, f"({b} == 0) & ({a} != {a})", "-INFINITY", f"{a} / ({b} + 0.f)")
    if dtype.is_float:
        if function in (*ARITHMETIC, "div"):
            return f"{a} {ARITHMETIC.get(function, '/')} {b}"
        name = {"abs": "fabs", "mod": "fmod"}.get(function, function)
        return f"-{a}" if function == "neg" else f"{name}{suffix}({', '.join(args)})"
    unsigned = "(uint64_t)" if dtype.size == 8 else "(uint32_t)"  # where overflow wraps
    if function in ARITHMETIC:
        return f"({ctype})({unsigned}{a} {ARITHMETIC[function]} {unsigned}{b})"
    if function in ("neg", "abs"):
        negated = f"({ctype})(0 - {unsigned}{a})"
        return (
            negated
            if function == "neg"
            else f"{a} > 0 ? {a} : {negated}"
            if dtype.kind == "int"
            else a
        )
    name = "div" if (function, dtype.kind) == ("floordiv", "uint") else function
    return f"({ctype}){dtype.kind}_{name}({a}, {b})"


def signed_step(cast: Call) -> DType | None:
    """A negative float has no unsigned value in C. Through a wider signed type it wraps."""
    if cast.args[0].dtype.is_float and cast.dtype.kind == "uint" and cast.dtype.size < 8:
        return INT32 if cast.dtype.size < 4 else INT64
    return None


def rounds_twice(node: Call) -> bool:
    """A cast that would, if it went through the nearest float."""
    return (node.function, node.args[0].dtype, node.dtype) == ("cast", FLOAT64, FLOAT16)


def _picked(dtype: DType, test: str, then: str, otherwise: str) -> str:
    if value_type(dtype) == "float":
        return f"pick({test}, {then}, {otherwise})"
    return f"({test}) ? {then} : {otherwise}"


def is_exact(node: Call) -> bool:
    """Its result needs no rounding to a 16-bit float."""
    return node.function in _EXACT or (node.function == "cast" and node.args[0].dtype.size == 1)
