"""C's integer expressions in loop, block and thread variables, as indices and conditions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tree_sitter import Node

from akgfix.akg.source.c_types import scalar_named, type_name
from akgfix.akg.source.syntax import bare, field, operator_of, parts, refuse, text_of
from akgfix.ir.cases import ALWAYS, Cases, both, compared, negated
from akgfix.ir.dtypes import DTYPES, INT32, INT64, DType
from akgfix.ir.index import Index, Var, constant
from akgfix.ir.sizes import known
from akgfix.poly.relations import Notation, conjunction, satisfiable
from akgfix.prove.formula import disjunction

_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_MOST_OPTIONS = 16


class NotAnIndexError(Exception):
    """The expression holds data, or is not quasi-affine."""

    def __init__(self, node: Node) -> None:
        self.node = node


@dataclass(frozen=True, slots=True)
class Integer:
    """The least of some indices, or the greatest. Nearly always there is one."""

    options: tuple[Index, ...]
    dtype: DType
    greatest: bool = False

    def mapped(self, monotone: Callable[[Index], Index], falls: bool = False) -> Integer:
        return Integer(tuple(map(monotone, self.options)), self.dtype, self.greatest != falls)

    @property
    def only(self) -> Index | None:
        return self.options[0] if len(self.options) == 1 else None

    @property
    def constant(self) -> int | None:
        return known(self.only.const) if self.only and not self.only.terms else None


@dataclass(frozen=True, slots=True)
class Integers:
    """The integer variables at one place in the code, and the conditions for getting there."""

    names: Mapping[str, Integer]
    given: tuple[Cases, ...] = ()

    def under(self, cases: Cases) -> Integers:
        return self if cases == ALWAYS else replace(self, given=(*self.given, cases))

    def index(self, node: Node) -> Index:
        if not (only := self.integer(node).only):
            raise NotAnIndexError(node)
        return only

    def integer(self, node: Node) -> Integer:
        node = bare(node)
        if node.type in ("identifier", "field_expression") and text_of(node) in self.names:
            return self.names[text_of(node)]
        if node.type == "number_literal" and (value := _decimal(text_of(node))) is not None:
            return Integer((constant(value),), INT32 if abs(value) <= INT32.highest else INT64)
        if node.type == "cast_expression":
            dtype = scalar_named(type_name(field(node, "type")))
            if dtype and dtype.is_integer and dtype.size >= 4:
                return self.fitted(node, self.integer(field(node, "value")), dtype)
        elif node.type == "unary_expression" and operator_of(node) == "-":
            inner = self.integer(field(node, "argument"))
            return self.fitted(node, inner.mapped(lambda index: index * -1, True), inner.dtype)
        elif node.type == "binary_expression":
            return self._binary(node)
        elif node.type == "call_expression" and text_of(field(node, "function")) in ("min", "max"):
            return self._extreme(node)
        raise NotAnIndexError(node)

    def _operands(self, node: Node, left: Node, right: Node) -> tuple[Integer, Integer]:
        """Both in their common type."""
        a, b = self.integer(left), self.integer(right)
        dtype = max(a.dtype, b.dtype, key=lambda dtype: (dtype.size, dtype.kind == "uint"))
        return self.fitted(node, a, dtype), self.fitted(node, b, dtype)

    def _binary(self, node: Node) -> Integer:
        operator = operator_of(node)
        a, b = self._operands(node, field(node, "left"), field(node, "right"))
        if operator == "-":
            operator, b = "+", b.mapped(lambda index: index * -1, True)
        if operator in ("+", "*", "&") and (a.constant is not None or (a.only and not b.only)):
            a, b = b, a
        k, term = b.constant, b.only
        if operator == "+" and term:
            result = a.mapped(lambda index: index + term)
        elif k is None:
            raise NotAnIndexError(node)
        elif operator == "*" or (operator == "<<" and 0 <= k < 31):
            scale = k if operator == "*" else 1 << k
            dtype = a.dtype if operator == "*" else INT32
            result = replace(a.mapped(lambda index: index * scale, scale < 0), dtype=dtype)
        elif operator == ">>" and 0 <= k < 32:
            result = a.mapped(lambda index: index // (1 << k))
        elif operator == "&" and a.only and k >= 0 and not k & (k + 1):
            result = a.mapped(lambda index: index % (k + 1))
        elif k > 0 and (operator == "/" or (operator == "%" and a.only)):
            result = a.mapped(lambda index: self._divided(index, k, operator))
        else:
            raise NotAnIndexError(node)
        return self._checked(node, result)

    def _divided(self, index: Index, k: int, operator: str) -> Index:
        if not self.may_be_negative(index):
            return index // k if operator == "/" else index % k
        quotient = truncated(index, k)
        return quotient if operator == "/" else index - quotient * k

    def _extreme(self, node: Node) -> Integer:
        arguments, greatest = parts(field(node, "arguments")), text_of(node).startswith("max")
        if len(arguments) == 2:
            a, b = self._operands(node, *arguments)
            options = tuple(dict.fromkeys(a.options + b.options))
            if len(options) <= _MOST_OPTIONS and all(
                x.only or x.greatest == greatest for x in (a, b)
            ):
                return Integer(options, a.dtype, greatest)
        raise NotAnIndexError(node)

    def fitted(self, node: Node, value: Integer, dtype: DType) -> Integer:
        return value if value.dtype == dtype else self._checked(node, replace(value, dtype=dtype))

    def _checked(self, node: Node, value: Integer) -> Integer:
        low, high = int(value.dtype.lowest), int(value.dtype.highest)
        for index in value.options:
            if (index.low < low and self.may_be_negative(index - low)) or (
                index.high > high and self.may_be_negative(high - index)
            ):
                refuse(node, f"an overflow of {value.dtype}")
        return value

    def may_be_negative(self, index: Index) -> bool:
        if index.low >= 0:
            return False
        say = Notation()
        indices = [index, *(i for cases in self.given for guard in cases for i in guard)]
        variables = dict.fromkeys(a for i in indices for a in i.atoms() if isinstance(a, Var))
        given = (disjunction(conjunction(say.bounds((), g)) for g in c) for c in self.given)
        condition = conjunction([*say.bounds(variables), *given, f"{say(index)} < 0"])
        return satisfiable(map(say.name, variables), condition)

    def condition(self, node: Node) -> Cases:
        node = bare(node)
        operator = operator_of(node)
        if node.type == "unary_expression" and operator == "!":
            return negated(self.condition(field(node, "argument")))
        if node.type != "binary_expression" or operator not in (*_RELATIONS, "&&", "||"):
            raise NotAnIndexError(node)
        left, right = field(node, "left"), field(node, "right")
        if operator in _RELATIONS:
            return related(node, _RELATIONS[operator], *self._operands(node, left, right))
        first = self.condition(left)
        if operator == "&&":
            return both(first, self.under(first).condition(right))
        return both(ALWAYS, first + self.condition(right))


def truncated(index: Index, k: int) -> Index:
    """C rounds towards zero. The inner quotient is -1 where the index is negative, and else 0."""
    return (index - index // (index.magnitude + 1) * (k - 1)) // k


def related(node: Node, relation: str, a: Integer, b: Integer) -> Cases:
    if a.only and b.only:
        return compared(relation, a.only, b.only)
    if relation in ("eq", "ne"):
        raise NotAnIndexError(node)
    split, a_is_lower = b if a.only else a, relation in ("lt", "le")
    pieces = [Integer((option,), split.dtype) for option in split.options]
    each = [related(node, relation, *((a, p) if a.only else (p, b))) for p in pieces]
    # x < min(u, v) needs both, and x < max(u, v) either.
    if (split.greatest == a_is_lower) == (split is b):
        return both(ALWAYS, tuple(guard for cases in each for guard in cases))
    result = ALWAYS
    for cases in each:
        result = both(result, cases)
    return result


def _decimal(text: str) -> int | None:
    """A leading zero would make it octal."""
    digits = text.removeprefix("-")
    is_plain = digits.isascii() and digits.isdigit() and (digits == "0" or digits[0] != "0")
    return int(text) if is_plain and len(digits) < 19 else None


def worker(index: Index) -> Integer:
    return Integer((index,), DTYPES["uint32"])
