"""The expressions of a hybrid script. Its syntax tree is only ever read, never compiled or run."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import NoReturn

from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT32, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, Load, call, cast, holds, select
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Index, constant
from akgfix.ir.sizes import known
from akgfix.support.errors import InvalidError, UnsupportedError, brief

Meaning = Index | float | str | DType | Tensor | Expr | tuple["Meaning", ...]
Cases = list[Guard]  # a disjunction of guards that exclude each other

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
FUNCTIONS = frozenset("sqrt exp expm1 log sin cos tanh atan floor".split())  # noqa: SIM905
_MOST_CASES = 16
_LARGEST = 1 << 60


def refuse(node: ast.AST, what: str) -> NoReturn:
    raise UnsupportedError(f"line {getattr(node, 'lineno', 1)}: {what}")


def invalid(node: ast.AST, what: str) -> NoReturn:
    raise InvalidError(f"line {getattr(node, 'lineno', 1)}: {what}")


def widest(dtypes: list[DType]) -> DType:
    return max(dtypes, key=lambda dtype: (dtype.is_float, dtype.size))


def shown(node: ast.AST) -> str:
    return brief(ast.unparse(node).partition("\n")[0])


@dataclass(frozen=True, slots=True)
class Environment:
    names: dict[str, Meaning]
    guard: Guard = ()  # under which loads happen

    def index(self, node: ast.expr) -> Index:
        value = self.value(node)
        if not isinstance(value, Index):
            refuse(node, f"{shown(node)} is not affine in the loop variables")
        return value

    def integer(self, node: ast.expr) -> int:
        index = self.index(node)
        if index.terms:
            refuse(node, f"{shown(node)} must be a constant")
        return known(index.const)

    def scalars(self, *nodes: ast.expr, like: DType | None = None) -> list[Expr]:
        """Operands in one dtype: the widest among those that come from tensors."""
        values = [self.value(node) for node in nodes]
        dtypes = [value.dtype for value in values if isinstance(value, Expr)] or [like or INT32]
        dtype = widest(dtypes)
        if not dtype.is_float and any(isinstance(value, float) for value in values):
            dtype = FLOAT32
        results: list[Expr] = []
        for node, value in zip(nodes, values, strict=True):
            if isinstance(value, Index):
                results.append(
                    cast(Coordinate(value), dtype)
                    if value.terms
                    else Const(known(value.const), dtype)
                )
            elif isinstance(value, float | Expr):
                results.append(
                    Const(value, dtype) if isinstance(value, float) else cast(value, dtype)
                )
            else:
                invalid(node, f"{shown(node)} is no number")
        return results

    def value(self, node: ast.expr) -> Meaning:
        result = self._value(node)
        if isinstance(result, Index) and max(abs(result.low), abs(result.high)) > _LARGEST:
            refuse(node, f"{shown(node)} is too large")
        return result

    def _value(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Constant(int() as number):
                return constant(int(number))
            case ast.Constant(float() | str() as literal):
                return literal
            case ast.Name(name):
                return (
                    self.names[name]
                    if name in self.names
                    else invalid(node, f"{name} is not defined")
                )
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self.value, items))
            case ast.Attribute(owner, "shape" | "dtype") if isinstance(
                t := self.value(owner), Tensor
            ):
                return t.dtype if node.attr == "dtype" else tuple(map(constant, t.shape))
            case ast.Subscript():
                return self._subscript(node)
            case ast.UnaryOp(ast.USub(), operand):
                value = self.value(operand)
                return (
                    value * -1
                    if isinstance(value, Index | float)
                    else call("neg", *self._numbers(operand))
                )
            case ast.BinOp():
                return self._binary(node)
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                return call(_COMPARISONS[type(test)], *self.scalars(left, right))
            case ast.IfExp():
                return self._choice(node)
            case ast.Call(ast.Name(function), args, []):
                return self._call(node, function, args)
        refuse(node, f"the expression {shown(node)} is not supported")

    def _numbers(self, *nodes: ast.expr) -> list[Expr]:
        return [cast(x, INT32) if x.dtype == BOOL else x for x in self.scalars(*nodes)]

    def _subscript(self, node: ast.Subscript) -> Meaning:
        owner = self.value(node.value)
        if isinstance(owner, tuple):
            position = self.integer(node.slice)
            inside = -len(owner) <= position < len(owner)
            return owner[position] if inside else invalid(node, f"{shown(node)} is out of range")
        items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if not isinstance(owner, Tensor) or len(items) != len(owner.shape):
            invalid(node, f"{shown(node)} needs a tensor, and one subscript for each of its axes")
        return Load(owner, tuple(map(self.index, items)), self.guard)

    def _binary(self, node: ast.BinOp) -> Meaning:
        # Bound to names, so that each side is worked out once however deep the nesting.
        a, b, kind = self.value(node.left), self.value(node.right), type(node.op)
        if isinstance(a, Index) and isinstance(b, Index):
            if kind in (ast.Add, ast.Sub):
                return a + b if kind is ast.Add else a - b
            if kind is ast.Mult and not (a.terms and b.terms):
                return b * a.const if b.terms else a * b.const
            if kind in (ast.FloorDiv, ast.Mod) and not b.terms and b.const > 0:
                return a // b.const if kind is ast.FloorDiv else a % b.const
        if kind not in _ARITHMETIC:
            refuse(node, f"the operation in {shown(node)} is not supported")
        sides = [ast.copy_location(ast.Name(name), node) for name in ("left", "right")]
        operands = Environment({"left": a, "right": b})._numbers(*sides)
        if kind is ast.Div and not operands[0].dtype.is_float:  # true division, as in Python
            operands = [cast(operand, FLOAT32) for operand in operands]
        return call(_ARITHMETIC[kind], *operands)

    def _call(self, node: ast.Call, function: str, args: list[ast.expr]) -> Meaning:
        if function in ("max", "min") and len(args) == 2:
            return call(function, *self._numbers(*args))
        if len(args) == 1 and function in (*FUNCTIONS, *DTYPES, "abs", "rsqrt"):
            (x,) = self._numbers(*args)
            if function in DTYPES and DTYPES[function].kind != "complex":
                return cast(x, DTYPES[function])
            x = x if x.dtype.is_float or function == "abs" else cast(x, FLOAT32)
            if function not in DTYPES:
                return call("div", 1, call("sqrt", x)) if function == "rsqrt" else call(function, x)
        refuse(node, f"the call {shown(node)} is not supported")

    def _choice(self, node: ast.IfExp) -> Expr:
        try:
            cases = self.cases(node.test)
        except UnsupportedError:  # a test of data
            return select(*self.scalars(node.test), *self.scalars(node.body, node.orelse))
        sides = {
            name: Environment(
                self.names, self.guard + (guards[0] if len(guards) == 1 else ())
            ).value(side)
            for name, guards, side in zip("ab", cases, (node.body, node.orelse), strict=True)
        }
        then, result = Environment(sides).scalars(
            *(ast.copy_location(ast.Name(n), node) for n in sides)
        )
        for guard in cases[0]:
            result = select(holds(guard), then, result)
        return result

    def cases(self, node: ast.expr) -> tuple[Cases, Cases]:
        """Where a test of indices holds, and where it does not."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                yes, no = self.cases(operand)
                return no, yes
            case ast.BoolOp(operator, operands):
                return _joined(
                    [self.cases(x) for x in operands], isinstance(operator, ast.Or), node
                )
            case ast.Compare(left, tests, others) if all(type(t) in _COMPARISONS for t in tests):
                sides = [self.index(side) for side in (left, *others)]
                steps = zip(tests, sides, sides[1:], strict=False)
                return _joined(
                    [_compared(_COMPARISONS[type(t)], a - b) for t, a, b in steps], False, node
                )
        refuse(node, f"the test {shown(node)} is no comparison of indices")


def _compared(test: str, difference: Index) -> tuple[Cases, Cases]:
    above, below = (difference - 1,), (-1 - difference,)
    at_least, at_most = (difference,), (0 - difference,)
    pairs: dict[str, tuple[Cases, Cases]] = {
        "gt": ([above], [at_most]),
        "lt": ([below], [at_least]),
        "eq": ([at_least + at_most], [below, above]),
    }
    opposite = {"le": "gt", "ge": "lt", "ne": "eq"}.get(test)
    yes, no = pairs[opposite or test]
    return (no, yes) if opposite else (yes, no)


def both(a: Cases, b: Cases, node: ast.AST) -> Cases:
    cases = [x + y for x in a for y in b if all(index.high >= 0 for index in x + y)]
    if len(cases) > _MOST_CASES:
        refuse(node, f"the conditions here make more than {_MOST_CASES} cases")
    return cases


def _joined(tests: list[tuple[Cases, Cases]], any_of: bool, node: ast.AST) -> tuple[Cases, Cases]:
    going: Cases = [()]
    decided: Cases = []
    for yes, no in tests:
        decided += both(going, yes if any_of else no, node)
        going = both(going, no if any_of else yes, node)
    return (decided, going) if any_of else (going, decided)
