"""What an expression reads. Its arithmetic is only checked to be free of side effects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from tree_sitter import Node

from akgfix.akg.source.c_types import scalar_named, type_name
from akgfix.akg.source.indices import NotAnIndexError
from akgfix.akg.source.memory import Pointer, SymbolTable
from akgfix.akg.source.syntax import bare, field, operator_of, parts, refuse, text_of
from akgfix.ir.cases import ALWAYS, Cases, both, negated
from akgfix.ir.dtypes import FLOAT16, FLOAT32, DType
from akgfix.ir.index import Index
from akgfix.poly.program import Access

MATH = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "sin", "sinh"),
    *("tan", "tanh", "exp", "exp2", "exp10", "expm1", "log", "log10", "log1p", "log2", "pow"),
    *("ceil", "floor", "nearbyint", "rint", "round", "trunc", "fabs", "fmax", "fmin", "fmod"),
    *("erf", "erfc", "rsqrt", "sqrt"),
)
_TO_HALF = ("__float2half_rn", "__float2half")
_FUNCTIONS = {
    *(form.format(name) for name in MATH for form in ("{}", "{}f", "__{}f", "h{}")),
    *_TO_HALF,
    *("abs", "min", "max", "isnan", "isinf", "isfinite", "__hisnan", "__hisinf", "__half2float"),
}
_TESTS = ("<", "<=", ">", ">=", "==", "!=", "&&", "||", "!")
_CONSTANTS = {
    **dict.fromkeys(("CUDART_INF", "CUDART_INF_F"), math.inf),
    **dict.fromkeys(("CUDART_NAN", "CUDART_NAN_F"), math.nan),
    **{"true": 1, "false": 0},
    "inff": 0x7F800000,  # an integer of the prelude, which is infinite as a half
}


@dataclass(frozen=True, slots=True)
class Reading:
    reads: tuple[Access, ...] = ()
    form: str = ""  # as for a Line
    constant: float | None = None
    positions: tuple[Index, ...] = ()


def copy_of(pointer: Pointer) -> Reading:
    return Reading((pointer.access("read"),))


def reading(root: Node, scope: SymbolTable) -> Reading:
    root = bare(root)
    if root.type == "subscript_expression":
        return copy_of(scope.scalar(root, scope.element(root)))
    reads: dict[Access, None] = {}
    positions: dict[Index, None] = {}
    form: list[str] = []
    # No recursion, as a sum of hundreds of inputs is that deep.
    pending: list[tuple[Node, Cases]] = [(root, ALWAYS)]
    while pending:
        node, cases = pending.pop()
        node, here = bare(node), replace(scope, integers=scope.integers.under(cases))
        if node.type == "subscript_expression":
            pointer = here.scalar(node, here.element(node))
            reads |= dict.fromkeys(pointer.access("read", guard) for guard in cases)
            form.append("load")
        elif (value := _constant(node)) is not None:
            form.append(repr(value))
        elif index := _position(node, here):
            positions[index] = None
            form.append("index")
        else:
            word, operands = _operation(node, cases, here)
            form.append(word)
            pending += operands
    return Reading(tuple(reads), " ".join(form), _constant(root), tuple(positions))


def evident_type(node: Node, scope: SymbolTable) -> DType | None:
    """That of its first operand, as AKG casts the others to it; None if it starts with no data."""
    while True:
        node = bare(node)
        if node.type == "subscript_expression":
            pointer = scope.element(node)
            return None if pointer.to == "opaque" else pointer.tensor.dtype
        if converted := _conversion(node):
            return scalar_named(converted[0]) or FLOAT16
        if node.type == "number_literal":
            return FLOAT32 if text_of(node).endswith("f") else None
        if node.type == "call_expression":
            node = field(node, "arguments")
        if not parts(node) or operator_of(node) in _TESTS:
            return None
        node = parts(node)[node.type == "conditional_expression"]


def _position(node: Node, scope: SymbolTable) -> Index | None:
    # It is tried at every node, so a long expression is ruled out by its first load.
    if node.end_byte - node.start_byte < 2000 and "[" not in text_of(node):
        with suppress(NotAnIndexError):
            return scope.integers.index(node)
    return None


def _operation(
    node: Node, cases: Cases, scope: SymbolTable
) -> tuple[str, list[tuple[Node, Cases]]]:
    """Its name, and its operands with the conditions under which each is evaluated."""
    operands = parts(node)
    if node.type == "conditional_expression" and len(operands) == 3:
        return "?", list(_branches(node, cases, scope))
    if node.type == "binary_expression" and operator_of(node) in ("&&", "||"):
        with suppress(NotAnIndexError):
            first = scope.integers.condition(operands[0])
            rest = both(cases, first if operator_of(node) == "&&" else negated(first))
            return operator_of(node), [(operands[0], cases), (operands[1], rest)]
    if node.type in ("binary_expression", "unary_expression"):
        word = f"{len(operands)}{operator_of(node)}"
    elif converted := _conversion(node):
        word, operands = converted[0], [converted[1]]
    elif node.type == "call_expression" and (word := text_of(operands[0])) in _FUNCTIONS:
        operands = parts(operands[1])
    else:
        refuse(node)
    return word, [(operand, cases) for operand in operands]


def _branches(node: Node, cases: Cases, scope: SymbolTable) -> Iterator[tuple[Node, Cases]]:
    test, then, otherwise = parts(node)
    if (value := _constant(test)) is not None and (not value or value == 1):
        yield then if value else otherwise, cases
        return
    try:
        holds = scope.integers.condition(test)
    except NotAnIndexError:
        yield from ((operand, cases) for operand in (test, then, otherwise))
        return
    if all(_constant(branch) is not None for branch in (then, otherwise)):
        yield test, cases  # no read shows where it holds
    yield then, both(cases, holds)
    yield otherwise, both(cases, negated(holds))


def _conversion(node: Node) -> tuple[str, Node] | None:
    """The type and the operand. tree-sitter takes `(half)(x)` for a call."""
    if node.type == "cast_expression":
        name, operands = type_name(field(node, "type")), [field(node, "value")]
    elif node.type == "call_expression":
        name, operands = text_of(bare(field(node, "function"))), parts(field(node, "arguments"))
    else:
        return None
    is_conversion = len(operands) == 1 and (scalar_named(name) or name in _TO_HALF)
    return (name, operands[0]) if is_conversion else None


def _constant(node: Node) -> float | None:
    node, sign = bare(node), 1
    while True:
        if converted := _conversion(node):
            node = bare(converted[1])
        elif node.type == "unary_expression" and operator_of(node) == "-":
            node, sign = bare(field(node, "argument")), -sign
        else:
            break
    if node.type == "number_literal":
        try:
            return sign * float(text_of(node).rstrip("fFlLuU"))
        except ValueError:
            refuse(node)
    is_name = node.type in ("identifier", "true", "false") and text_of(node) in _CONSTANTS
    return sign * _CONSTANTS[text_of(node)] if is_name else None
