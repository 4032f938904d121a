"""The expressions of AKG's CPU loops, as terms. A vector is the term of any one of its lanes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.akg.cpu.constants import Constants
from akgfix.akg.cpu.syntax import Node, parts, refuse, words
from akgfix.akg.source.functions import PRIMITIVES
from akgfix.akg.source.indices import truncated
from akgfix.akg.source.lines import Reading
from akgfix.akg.source.memory import Pointer
from akgfix.ir.cases import ALWAYS, Cases, both, compared, negated
from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, call, cast, select, walk
from akgfix.ir.index import Index, Var, constant
from akgfix.ir.sizes import known
from akgfix.poly.program import Access
from akgfix.prove.verdict import Cause

_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", "&&": "and", "||": "or"}
_UNARY = (
    *("acos", "acosh", "asin", "asinh", "atan", "cos", "sin", "exp", "expm1", "log", "erf"),
    *("ceil", "floor", "round", "trunc", "sqrt", "rsqrt", "tanh", "fabs", "nearbyint"),
)
_TYPE = re.compile(r"(bool|uint1|float(?:16|32|64)|u?int(?:8|16|32|64))(?:x\d+)?")
_BROADCAST = re.compile(r"x(\d{1,9})")


def dtype_named(name: str) -> DType | None:
    """Of a scalar, or of a vector's lanes."""
    found = _TYPE.fullmatch(name)
    return DTYPES.get(found[1], BOOL) if found else None


def lanes_in(node: Node) -> int:
    """Of the vectors in a statement; 1 if it has none."""
    counts = set()
    for part in node.find_data("call"):
        name, last = words(part)[0], parts(part)[-1]
        if name == "ramp":
            counts.add(words(last)[0] if last.data == "number" else "")
        elif found := _BROADCAST.fullmatch(name):
            counts.add(found[1])
    if len(counts) > 1 or not all(n.isdigit() and 0 < int(n) < 1 << 30 for n in counts):
        refuse(node, "vectors of several lengths")
    return int(counts.pop()) if counts else 1


@dataclass(frozen=True, slots=True)
class Scope:
    """What the names mean at one place in the loops."""

    constants: Constants
    buffers: Mapping[str, Pointer]
    integers: Mapping[str, Expr]
    lane: Var = Var("lane", 1)  # noqa: RUF009
    cases: Cases = ALWAYS  # in which the expression is evaluated

    def reading(self, node: Node) -> Reading:
        reads: dict[Access, None] = {}
        return Reading(self._value(node, reads), tuple(reads))

    def index(self, node: Node) -> Index:
        value = self._value(node, {})
        if not isinstance(value, Coordinate):
            if any(isinstance(part, Load) for part in walk([value])):
                refuse(node, "an address or a bound that data decides", Cause.DATA)
            refuse(node, "an index that is not quasi-affine")
        return value.index

    def element(self, node: Node) -> Pointer:
        if node.data != "load" or words(node)[0] not in self.buffers:
            refuse(node, "an unknown buffer")
        return self.buffers[words(node)[0]].plus(self.index(parts(node)[0]))

    def _value(self, node: Node, reads: dict[Access, None]) -> Expr:
        if node.data == "load":
            pointer = self.element(node)
            reads |= dict.fromkeys(pointer.access("read", guard) for guard in self.cases)
            return pointer.load
        if node.data in ("number", "typed"):
            return self._number(node)
        if node.data == "name":
            return self.integers.get(words(node)[0]) or refuse(node, "an unknown variable")
        if node.data == "binary":
            left, operator, right = parts(node)
            operands = [self._value(side, reads) for side in (left, right)]
            name = {**_RELATIONS, **_OPERATORS}[words(operator)[0]]
        elif node.data == "negation":
            name, operands = "not", [self._value(parts(node)[0], reads)]
        elif (name := words(node)[0]) == "tvm_if_then_else" and len(parts(node)) == 3:
            name, operands = "select", self._branches(parts(node), reads)
        else:
            operands = [self._value(part, reads) for part in parts(node)]
        value = self._called(name, self._alike(operands, name == "select"))
        if value and _is_expanded(name, value.dtype, node):
            value = call(f"cpu_{name}", *operands)
        if isinstance(value, Coordinate):
            low, high = known(value.index.low), known(value.index.high)
            if low < value.dtype.lowest or high > value.dtype.highest:
                refuse(node, f"an overflow of {value.dtype}")
        return value or refuse(node, f"this use of {name[:40]}")

    def as_double(self, value: Expr) -> Expr:
        """A double whose six digits are whole is printed like an integer."""
        number = _constant(value)
        return value if number is None else self.constants.meant_by(number, FLOAT64)

    def _alike(self, operands: Sequence[Expr], has_test: bool) -> Sequence[Expr]:
        has_double = any(x.dtype == FLOAT64 for x in operands[has_test:])
        return list(map(self.as_double, operands)) if has_double else operands

    def _branches(self, nodes: Sequence[Node], reads: dict[Access, None]) -> list[Expr]:
        """Unlike select, it evaluates only the one that it takes."""
        test = self._value(nodes[0], reads)
        holds = cases_of(test)
        sides = (ALWAYS, ALWAYS) if holds is None else (holds, negated(holds))
        scopes = (replace(self, cases=both(self.cases, side)) for side in sides)
        return [test, *(s._value(node, reads) for s, node in zip(scopes, nodes[1:], strict=True))]

    def _number(self, node: Node) -> Expr:
        *kind, text = words(node)
        if re.fullmatch(r"-?\d{1,20}", text):
            dtype = dtype_named(kind[0][1:-1]) if kind else INT32
            if dtype and dtype.lowest <= int(text) <= dtype.highest:
                is_index = dtype.kind == "int" and dtype.size >= 4
                return (
                    Coordinate(constant(int(text)), dtype) if is_index else Const(int(text), dtype)
                )
        if kind:
            refuse(node, "this number")
        suffix = "" if text.endswith("inf") else text[-1]
        dtype = {"f": FLOAT32, "h": FLOAT16}.get(suffix, FLOAT64)
        return self.constants.meant_by(float(text if dtype == FLOAT64 else text[:-1]), dtype)

    def _called(self, name: str, operands: Sequence[Expr]) -> Expr | None:
        x, count = operands[0], len(operands)
        if count == 1 and (name == "likely" or _BROADCAST.fullmatch(name)):
            return x
        if count == 1 and (dtype := dtype_named(name)):
            return _converted(x, dtype)
        if name == "ramp" and count == 3:
            base, stride = x, operands[1]
            if isinstance(base, Coordinate) and (step := _constant(stride)) is not None:
                return replace(base, index=base.index + self.lane.index * step)
            return None
        if name == "select" and count == 3:
            is_typed = x.dtype == BOOL and operands[1].dtype == operands[2].dtype
            return select(*operands) if is_typed else None
        if count == 1:
            return _of_one(name, x)
        return _of_two(name, *operands) if count == 2 and x.dtype == operands[1].dtype else None


def _is_expanded(name: str, dtype: DType, node: Node) -> bool:
    """By AKG itself. For the exp or the log of a scalar, it calls the C library."""
    return name == "tanh" or (name in ("exp", "log") and dtype == FLOAT32 and lanes_in(node) > 1)


def _constant(value: Expr) -> int | None:
    if isinstance(value, Coordinate) and not value.index.terms:
        return known(value.index.const)
    return None


def _converted(x: Expr, dtype: DType) -> Expr:
    if isinstance(x, Coordinate) and dtype.kind == "int" and dtype.size >= 4:
        return replace(x, dtype=dtype)
    if dtype == BOOL and x.dtype.is_float:
        return Call("apart", (x, Const(0, x.dtype)), BOOL)
    return cast(x, dtype)


def _of_one(name: str, x: Expr) -> Expr | None:
    if not x.dtype.is_float:
        return call("not", x) if (name, x.dtype) == ("not", BOOL) else None
    if name == "isnan":
        return call("ne", x, x)
    return call(PRIMITIVES.get(name, name), x) if name in _UNARY else None


def _of_two(name: str, a: Expr, b: Expr) -> Expr | None:
    dtype = a.dtype
    if index := _of_indices(name, a, b):
        return index
    if name == "ne" and dtype.is_float:
        return Call("apart", (a, b), BOOL)
    if name in _RELATIONS.values():
        return call(name, a, b)
    if dtype == BOOL:
        return call(name, a, b) if name in ("and", "or", "max", "min") else None
    if name in ("max", "min") and dtype.is_float:
        return call("larger" if name == "max" else "smaller", a, b)
    if name in ("add", "sub", "mul", "div", "mod", "max", "min"):
        return call(name, a, b)
    if name in ("floordiv", "floormod"):
        quotient = call("floor", call("div", a, b)) if dtype.is_float else call("floordiv", a, b)
        return quotient if name == "floordiv" else call("sub", a, call("mul", quotient, b))
    is_function = name in ("pow", "atan2", "fmod") and dtype.is_float
    return call(PRIMITIVES.get(name, name), a, b) if is_function else None


def _of_indices(name: str, a: Expr, b: Expr) -> Expr | None:
    if not isinstance(b, Coordinate):
        return None
    if name in ("add", "sub") and isinstance(a, Call) and a.function in ("min", "max"):
        moved = [part for x in a.args if (part := _of_indices(name, x, b))]
        return call(a.function, *moved) if len(moved) == 2 else None
    if not isinstance(a, Coordinate):
        return None
    x, k, index = a.index, _constant(b), None
    if name in ("add", "sub"):
        index = x + b.index if name == "add" else x - b.index
    elif name == "mul" and (factor := _constant(a)) is not None:
        index = b.index * factor
    elif name == "mul" and k is not None:
        index = x * k
    elif k and k > 0 and name in ("div", "mod", "floordiv", "floormod"):
        is_plain = name.startswith("floor") or x.low >= 0
        quotient = x // k if is_plain else truncated(x, k)
        index = quotient if name.endswith("div") else x % k if is_plain else x - quotient * k
    return replace(a, index=index) if index else None


def cases_of(test: Expr) -> Cases | None:
    """Where it holds, if it is about indices alone."""
    if isinstance(test, Const):
        return ALWAYS if test.value else ()
    if not isinstance(test, Call):
        return None
    if test.function in _RELATIONS.values():
        a, b = test.args
        if isinstance(a, Coordinate) and isinstance(b, Coordinate):
            return compared(test.function, a.index, b.index)
        if test.function != "lt" or not isinstance(b, Call) or b.function not in ("min", "max"):
            return None
        each = (call("lt", a, option) for option in b.args)
        return cases_of(call("and" if b.function == "min" else "or", *each))
    sides = [side for x in test.args if (side := cases_of(x)) is not None]
    if len(sides) < len(test.args) or test.function not in ("and", "or", "not"):
        return None
    if test.function == "not":
        return negated(sides[0])
    return both(*sides) if test.function == "and" else both(ALWAYS, sides[0] + sides[1])
