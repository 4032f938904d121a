"""Scalar expressions. They form a DAG and compare by identity, so shared work stays shared.

There is no control flow: every node is evaluated, and a load outside its guard gives zero.
Nothing here recurses, because a chain of operators can be thousands deep.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from akgfix.ir.dtypes import BOOL, INT64, DType
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Guard, Index, Point, Var, constant, tighten
from akgfix.ir.sizes import Extent, Size, always_equal


@dataclass(frozen=True, slots=True, eq=False)
class Const:
    value: float
    dtype: DType


@dataclass(frozen=True, slots=True, eq=False)
class Load:
    tensor: Tensor
    point: Point
    guard: Guard = ()

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype


@dataclass(frozen=True, slots=True, eq=False)
class Coordinate:
    """An index used as a value."""

    index: Index
    dtype: DType = INT64


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Call:
    """A primitive of the back ends. The result is rounded or wrapped to `dtype`."""

    function: str
    args: tuple[Expr, ...]
    dtype: DType


Expr = Const | Load | Coordinate | Call

PREDICATES = frozenset(["eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"])


def call(function: str, *args: Expr | float | Size) -> Expr:
    """Apply a primitive. Plain numbers take the dtype of the first expression."""
    dtype = next(arg.dtype for arg in args if isinstance(arg, Expr))
    operands = tuple(arg if isinstance(arg, Expr) else number(arg, dtype) for arg in args)
    return Call(function, operands, BOOL if function in PREDICATES else dtype)


def number(value: float | Size, dtype: DType) -> Expr:
    """A constant, or an extent as a value."""
    if isinstance(value, Size):
        return cast(Coordinate(constant(value)), dtype)
    return Const(value, dtype)


def cast(value: Expr, dtype: DType) -> Expr:
    return value if value.dtype == dtype else Call("cast", (value,), dtype)


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Call("select", (cast(condition, BOOL), then, otherwise), then.dtype)


def all_of(conditions: Iterable[Expr]) -> Expr:
    result = None
    for condition in conditions:
        result = condition if result is None else call("and", result, condition)
    return result or Const(True, BOOL)


def holds(guard: Guard) -> Expr:
    return all_of(call("ge", Coordinate(index), 0) for index in guard)


def guarded(guard: Guard, then: Expr, otherwise: Expr) -> Expr:
    return select(holds(guard), then, otherwise) if guard else then


def data_index(value: Expr, extent: Extent) -> Index:
    """An integer value as a subscript, clamped to [0, extent) so that it is always safe."""
    if always_equal(extent, 0) or always_equal(extent, 1):
        return Index()
    return Index(((Data(value, extent, loops_of(value)), 1),))


def loops_of(value: Expr) -> frozenset[str]:
    """The loops that a value varies with."""
    return frozenset().union(*(index.loops for node in walk([value]) for index in indices(node)))


def indices(node: Expr) -> Point:
    if isinstance(node, Load):
        return node.point + node.guard
    return (node.index,) if isinstance(node, Coordinate) else ()


def data_values(point: Iterable[Index]) -> list[Expr]:
    return [atom.value for index in point for atom in index.data]


def children(node: Expr) -> Iterable[Expr]:
    if isinstance(node, Call):
        return node.args
    return () if isinstance(node, Const) else data_values(indices(node))


def walk(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Every node once, operands first."""
    seen: set[Expr] = set()
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            if node := stack.pop()[0]:
                yield node


_Task = Generator[Any, Any, Any]


class Rewriter:
    """Replaces loads throughout expressions, keeping what is shared shared.

    `expand` sees each distinct load once. It returns None to keep the load, or an expression
    that is rewritten in its turn.
    """

    def __init__(self, expand: Callable[[Load], Expr | None]) -> None:
        self._expand = expand
        self._done: dict[Expr, Expr] = {}
        self._loads: dict[tuple[str, Point, Guard], Expr] = {}

    def expr(self, root: Expr) -> Expr:
        result: Expr = _run(self._node(root))
        return result

    def point(self, point: Point) -> Point:
        result: Point = _run(self._point(point)) if data_values(point) else point
        return result

    def _node(self, node: Expr) -> _Task:
        if node in self._done:
            return self._done[node]
        result = node
        if isinstance(node, Call):
            args = []
            for arg in node.args:
                args.append(self._done.get(arg) or (yield self._node(arg)))
            if tuple(args) != node.args:
                result = Call(node.function, tuple(args), node.dtype)
        elif isinstance(node, Coordinate):
            result = Coordinate((yield self._point((node.index,)))[0], node.dtype)
        elif isinstance(node, Load):
            point, guard = node.point, node.guard
            if data_values(point + guard):
                point, guard = (yield self._point(point)), (yield self._point(guard))
            guard = tighten(guard)
            key = (node.tensor.name, point, guard)
            if known := self._loads.get(key):
                result = known
            else:
                load = Load(node.tensor, point, guard)
                expanded = self._expand(load)
                result = load if expanded is None else (yield self._node(expanded))
                self._loads[key] = result
        self._done[node] = self._done[result] = result
        return result

    def _point(self, point: Point) -> _Task:
        new = {}
        for value in data_values(point):
            new[value] = yield self._node(value)
        if all(before is after for before, after in new.items()):
            return point

        def leaf(atom: Var | Data) -> Index | None:
            return data_index(new[atom.value], atom.extent) if isinstance(atom, Data) else None

        return tuple(index.replace(leaf) for index in point)


def _run(task: _Task) -> Any:
    """Run a recursion written as generators that yield their sub-tasks."""
    stack, value = [task], None
    while stack:
        try:
            stack.append(stack[-1].send(value))
            value = None
        except StopIteration as finished:
            stack.pop()
            value = finished.value
    return value
