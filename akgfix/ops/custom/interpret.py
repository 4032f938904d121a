"""The NumPy meaning of a loop nest: its stores in their written order, many iterations at once."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, walk
from akgfix.ir.index import Index, Var
from akgfix.ir.store import Store
from akgfix.ops.blocks import BLOCK
from akgfix.ops.custom.parse import Script
from akgfix.ops.custom.values import FUNCTIONS
from akgfix.support.errors import InvalidError, UnsupportedError

_MOST_STEPS = 500_000
_UFUNCS = {
    "sub": "subtract", "mul": "multiply", "max": "maximum", "min": "minimum", "neg": "negative",
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal", "and": "logical_and", "atan": "arctan", "select": "where",
    "div": "divide",
}  # fmt: skip


class Interpreter:
    def __init__(self, script: Script, operands: Sequence[Array], wide: bool = False) -> None:
        """With `wide`, every float is a float64, which shows how much rounding matters."""
        self.wide, self.steps = wide, 0
        pairs = zip(script.operands, operands, strict=True)
        self.memory = {t.name: array.astype(self._type(t.dtype)) for t, array in pairs}
        for tensor in script.locals:  # what is never written reads as all ones: NaN, as a float
            blank = np.full(tensor.nbytes, 0xFF, np.uint8).view(tensor.dtype.numpy)
            self.memory[tensor.name] = blank.reshape(tensor.shape).astype(self._type(tensor.dtype))
        self._run(script.stores, 0, {})

    def _type(self, dtype: DType) -> Array:
        return (FLOAT64 if self.wide and dtype.is_float else dtype).numpy

    def _run(self, stores: Sequence[Store], depth: int, point: Mapping[str, Array]) -> None:
        for _, run in groupby(stores, lambda store: store.time and store.time[2 * depth]):
            body = list(run)
            if len(body[0].loops) == depth:
                self._store(body[0], point)
                continue
            loop = body[0].loops[depth]
            if _independent(loop, body):
                step = max(BLOCK // math.prod(map(np.size, point.values())), 1)
                for start in range(0, loop.static_extent, step):
                    values = np.arange(start, min(start + step, loop.static_extent))
                    self._run(
                        body, depth + 1, {**point, loop.name: values.reshape(-1, *[1] * depth)}
                    )
            else:
                for value in range(loop.extent):
                    self._run(body, depth + 1, {**point, loop.name: value})

    def _store(self, store: Store, point: Mapping[str, Array]) -> None:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise UnsupportedError(f"the Custom op takes NumPy more than {_MOST_STEPS:,} steps")
        keep, *columns = np.broadcast_arrays(_holds(store.where, point), *point.values())
        if not keep.any():
            return
        point = {name: column[keep] for name, column in zip(point, columns, strict=True)}
        values: dict[Expr, Array] = {}
        cell = Load(store.tensor, store.point)
        total = (
            Call(store.combine, (cell, store.value), cell.dtype) if store.combine else store.value
        )
        for node in walk([total]):
            values[node] = np.asarray(self._value(node, values, point)).astype(
                self._type(node.dtype)
            )
        *key, value = np.broadcast_arrays(*self._key(cell, point, True), values[total])
        self.memory[store.tensor.name][tuple(key)] = value

    def _key(self, load: Load, point: Mapping[str, Array], active: Array) -> tuple[Array, ...]:
        key = tuple(np.where(active, index.at(point), 0) for index in load.point)
        if any(((k < 0) | (k >= n)).any() for k, n in zip(key, load.tensor.shape, strict=True)):
            name = load.tensor.name[1:].partition(" ")[0]
            raise InvalidError(f"the Custom op subscripts {name} outside {list(load.tensor.shape)}")
        return key

    def _value(self, node: Expr, values: Mapping[Expr, Array], point: Mapping[str, Array]) -> Array:
        if isinstance(node, Const):
            return np.array(node.value).astype(node.dtype.numpy)
        if isinstance(node, Coordinate):
            return node.index.at(point)
        if isinstance(node, Load):
            active = _holds(node.guard, point)
            found = self.memory[node.tensor.name][self._key(node, point, active)]
            return np.where(active, found, np.zeros((), found.dtype))
        args = [values[arg] for arg in node.args]
        if node.function == "cast":
            return args[0]
        if node.function in FUNCTIONS:
            args = [args[0].astype(np.float64)]
        return getattr(np, _UFUNCS.get(node.function, node.function))(*args)


def _holds(guard: Sequence[Index], point: Mapping[str, Array]) -> Array:
    result: Array = np.True_
    for index in guard:
        result = result & (index.at(point) >= 0)
    return result


def _independent(loop: Var, body: Sequence[Store]) -> bool:
    """Each written tensor has an axis on which every reference is this loop, and nothing else."""
    points: dict[str, list[Sequence[Index]]] = {store.tensor.name: [] for store in body}
    for store in body:
        for reference in (Load(store.tensor, store.point), *store.loads()):
            points.get(reference.tensor.name, []).append(reference.point)
    return all(
        any(set(column) == {loop.index} for column in zip(*references, strict=True))
        for references in points.values()
    )
