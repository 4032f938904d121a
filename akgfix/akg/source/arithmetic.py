"""CUDA's expressions as terms, with the types and the conversions that C gives them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from akgfix.akg.source.c_types import scalar_named, type_name
from akgfix.akg.source.functions import called, common_type, promoted
from akgfix.akg.source.indices import NotAnIndexError
from akgfix.akg.source.lines import Reading
from akgfix.akg.source.memory import SymbolTable
from akgfix.akg.source.syntax import bare, field, operator_of, parts, refuse, text_of
from akgfix.ir.cases import ALWAYS, Cases, both, negated
from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, call, cast, select
from akgfix.poly.program import Access

_TO_HALF = ("__float2half_rn", "__float2half")
_BINARY = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod"},
    **{"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"},
}
_LOGICAL = {"&&": "and", "||": "or", "&": "and", "|": "or"}
_CONSTANTS = {
    **{"CUDART_INF": Const(math.inf, FLOAT64), "CUDART_INF_F": Const(math.inf, FLOAT32)},
    **{"CUDART_NAN": Const(math.nan, FLOAT64), "CUDART_NAN_F": Const(math.nan, FLOAT32)},
    **{"true": Const(True, BOOL), "false": Const(False, BOOL)},
    "inff": Const(0x7F800000, INT32),  # an integer of the prelude, which is infinite as a half
}
_FLOAT = re.compile(r"(-?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?)(f?)", re.ASCII)
_INTEGER = re.compile(r"(-?(?:0|[1-9]\d{0,19}))(u?)(l{0,2})", re.ASCII)
_Maker = Callable[[Sequence[Expr]], Expr | None]


def reading(root: Node, scope: SymbolTable) -> Reading:
    reads: dict[Access, None] = {}
    values: list[Expr] = []
    # No recursion, as a sum of hundreds of inputs is that deep. A node comes up again, with how to
    # make its term, once those of its operands lie on `values`.
    pending: list[tuple[Node, Cases] | tuple[Node, _Maker, int]] = [(root, ALWAYS)]
    while pending:
        task = pending.pop()
        if len(task) == 3:
            node, make, count = task
            first = len(values) - count
            values[first:] = [make(values[first:]) or refuse(node)]
            continue
        node, cases = bare(task[0]), task[1]
        here = replace(scope, integers=scope.integers.under(cases))
        if node.type == "subscript_expression":
            pointer = here.scalar(node, here.element(node))
            reads |= dict.fromkeys(pointer.access("read", guard) for guard in cases)
            values.append(pointer.load)
        elif leaf := _literal(node) or _position(node, here):
            values.append(leaf)
        else:
            make, operands = _operation(node, cases, here)
            pending += [(node, make, len(operands)), *operands[::-1]]
    return Reading(values[0], tuple(reads))


def _literal(node: Node) -> Expr | None:
    if node.type in ("identifier", "true", "false"):
        return _CONSTANTS.get(text_of(node))
    if node.type != "number_literal":
        return None
    if found := _FLOAT.fullmatch(text_of(node).lower()):
        return Const(float(found[1]), FLOAT32 if found[2] else FLOAT64)
    if found := _INTEGER.fullmatch(text_of(node).lower()):
        value, sign = int(found[1]), found[2]
        for name in (f"{sign}int32", f"{sign}int64", "uint64")[bool(found[3]) :]:
            if abs(value) <= DTYPES[name].highest and (value >= 0 or name[0] == "i"):
                return Const(value, DTYPES[name])
    refuse(node)


def _position(node: Node, scope: SymbolTable) -> Expr | None:
    # It is tried at every node, so a long expression is ruled out by its first load.
    if node.end_byte - node.start_byte < 2000 and "[" not in text_of(node):
        with suppress(NotAnIndexError):
            return Coordinate(scope.integers.index(node), scope.integers.integer(node).dtype)
    return None


def _operation(
    node: Node, cases: Cases, scope: SymbolTable
) -> tuple[_Maker, list[tuple[Node, Cases]]]:
    """How to make its term, and its operands with the conditions under which each is evaluated."""
    operands, operator = parts(node), operator_of(node)
    make: _Maker
    guards = [cases] * len(operands)
    if node.type == "conditional_expression" and len(operands) == 3:
        make = _chosen
        if (holds := _condition(operands[0], scope)) is not None:
            guards[1:] = both(cases, holds), both(cases, negated(holds))
    elif node.type == "binary_expression":
        make = partial(_binary, operator)
        if operator in ("&&", "||") and (holds := _condition(operands[0], scope)) is not None:
            guards[1] = both(cases, holds if operator == "&&" else negated(holds))
    elif node.type == "unary_expression":
        make = partial(_unary, operator)
    elif conversion := _conversion(node):
        make, operands = partial(_converted, conversion[0]), [conversion[1]]
    elif node.type == "call_expression":
        make, operands = partial(called, text_of(operands[0])), parts(operands[1])
    else:
        refuse(node)
    return make, list(zip(operands, [*guards, *[cases] * len(operands)], strict=False))


def _condition(node: Node, scope: SymbolTable) -> Cases | None:
    """Where it holds, if it is about indices alone."""
    if bare(node).type == "number_literal" and isinstance(value := _literal(bare(node)), Const):
        return ALWAYS if value.value else ()
    with suppress(NotAnIndexError):
        return scope.integers.condition(node)
    return None


def _chosen(operands: Sequence[Expr]) -> Expr | None:
    test, a, b = operands
    dtype = a.dtype if a.dtype == b.dtype else common_type([a, b])
    return select(test, cast(a, dtype), cast(b, dtype)) if dtype else None


def _binary(operator: str, operands: Sequence[Expr]) -> Expr | None:
    if operator in _LOGICAL and (len(operator) == 2 or all(x.dtype == BOOL for x in operands)):
        return call(_LOGICAL[operator], *(cast(x, BOOL) for x in operands))
    dtype = common_type(operands)
    if not dtype or operator not in _BINARY or (operator == "%" and dtype.is_float):
        return None
    return call(_BINARY[operator], *(cast(x, dtype) for x in operands))


def _unary(operator: str, operands: Sequence[Expr]) -> Expr | None:
    (x,) = operands
    wide = cast(x, promoted(x.dtype))
    return {"!": call("not", cast(x, BOOL)), "-": call("neg", wide), "+": wide}.get(operator)


def _converted(dtypes: Sequence[DType], operands: Sequence[Expr]) -> Expr:
    (x,) = operands
    for dtype in dtypes:
        x = cast(x, dtype)
    return x


def _conversion(node: Node) -> tuple[Sequence[DType], Node] | None:
    """The types that it goes through, and the operand. tree-sitter takes `(half)(x)` for a call."""
    if node.type == "cast_expression":
        name, operands = type_name(field(node, "type")), [field(node, "value")]
    elif node.type == "call_expression":
        name, operands = text_of(bare(field(node, "function"))), parts(field(node, "arguments"))
    else:
        return None
    dtype = scalar_named(name)
    dtypes = [dtype] if dtype else [FLOAT32, FLOAT16] if name in _TO_HALF else []
    return (dtypes, operands[0]) if dtypes and len(operands) == 1 else None
