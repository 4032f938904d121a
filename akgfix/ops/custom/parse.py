"""Recover the loop nest of a hybrid script."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from akgfix.ir.dtypes import FLOAT32, DType, dtype_named
from akgfix.ir.expr import Call, Expr, Load, cast, walk
from akgfix.ir.graph import Shape, Tensor
from akgfix.ir.index import ZERO, Index, Point, Var, constant, point_of, tighten
from akgfix.ir.store import Store
from akgfix.ops.custom.values import (
    Cases,
    Environment,
    Meaning,
    both,
    invalid,
    refuse,
    shown,
    widest,
)
from akgfix.support import limits
from akgfix.support.errors import InvalidError, UnsupportedError, require

_RANGES = ("range", "serial", "parallel", "vectorize", "reduce", "unroll")
_ISL_WORDS = (
    "exists and or implies not infty infinity nan min max rat true false ceild floord mod "
    "ceil floor"
)
_LONGEST_SOURCE, _MOST_STORES = 1 << 16, 256


@dataclass(frozen=True, slots=True, eq=False)
class Script:
    """A script's stores. Its tensors have names that no kernel's tensor can have."""

    operands: tuple[Tensor, ...]
    locals: tuple[Tensor, ...]
    stores: tuple[Store, ...]
    returned: tuple[Tensor, ...]


@dataclass(frozen=True, slots=True)
class _Surroundings:
    loops: tuple[Var, ...]
    cases: Cases
    time: Point


@lru_cache(maxsize=16)
def parse(source: str, operands: tuple[tuple[Shape, DType], ...]) -> Script:
    limits.within(len(source), _LONGEST_SOURCE, "the length of the source")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(source))
        functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
        require(len(functions) == len(module.body) == 1, "the source must be one function")
        # A variable takes the widest type that is assigned to it, which a later line may show.
        dtypes: dict[str, DType] = {}
        while True:
            known = dict(dtypes)
            nest = _Parser(functions[0], dtypes).function(operands)
            if dtypes == known:
                return nest
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        raise InvalidError(
            f"line {line}: not valid Python: {getattr(error, 'msg', error)}"
        ) from None
    except (RecursionError, MemoryError):
        raise UnsupportedError("the source is nested too deeply") from None


class _Parser:
    def __init__(self, function: ast.FunctionDef, dtypes: dict[str, DType]) -> None:
        self.tree, self.dtypes = function, dtypes
        self.locals: list[Tensor] = []
        self.stores: list[Store] = []
        self.steps = 0
        nodes = (n for n in ast.walk(function) if isinstance(n, ast.Assign | ast.AugAssign))
        targets = (n.targets[0] if isinstance(n, ast.Assign) else n.target for n in nodes)
        self.assignments = Counter(target.id for target in targets if isinstance(target, ast.Name))

    def function(self, types: tuple[tuple[Shape, DType], ...]) -> Script:
        names = [argument.arg for argument in self.tree.args.args]
        if not len(set(names)) == len(names) == len(types):
            invalid(self.tree, f"it takes {len(names)} arguments, but has {len(types)} operands")
        operands = tuple(
            Tensor(f"\0{name}", *spec) for name, spec in zip(names, types, strict=True)
        )
        scope = Environment(dict(zip(names, operands, strict=True)))
        *body, last = self.tree.body
        if not isinstance(last, ast.Return) or not last.value:
            invalid(last, "the function must end by returning its results")
        self.block(body, scope, _Surroundings((), [()], ()))
        value = scope.value(last.value)
        listed = value if isinstance(value, tuple) else (value,)
        returned = tuple(tensor for tensor in listed if isinstance(tensor, Tensor))
        if len(returned) != len(listed):
            invalid(last, "only tensors can be returned")
        written = {*operands, *(store.tensor for store in self.stores)}
        for tensor in (*returned, *(x.tensor for store in self.stores for x in store.loads())):
            require(
                tensor in written, f"{tensor.name[1:].partition(' ')[0]} is used, but never written"
            )
        sums = {store.tensor for store in self.stores if store.combine}
        starts = [s for s in self.stores if s.tensor in sums and not (s.combine or s.loads())]
        stores = (replace(s, role="init") if s in starts else s for s in self.stores)
        return Script(operands, tuple(self.locals), tuple(stores), returned)

    def block(self, body: list[ast.stmt], scope: Environment, place: _Surroundings) -> None:
        for node in body:
            match node:
                case ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case ast.For(ast.Name(name), ast.Call(ast.Name(kind), args, []), inner, []) if (
                    kind in _RANGES and 1 <= len(args) <= 3
                ):
                    self.loop(node, name, args, inner, scope, place)
                case ast.If(test, then, otherwise):
                    for cases, inner in zip(scope.cases(test), (then, otherwise), strict=True):
                        branch = replace(place, cases=both(place.cases, cases, node))
                        self.block(inner, Environment(dict(scope.names)), branch)
                case ast.Assign([target], value):
                    self.assign(target, value, scope, place)
                case ast.AugAssign(target, operator, value):
                    self.assign(
                        target,
                        ast.copy_location(ast.BinOp(target, operator, value), node),
                        scope,
                        place,
                    )
                case _:
                    refuse(node, f"the statement {shown(node)} is not supported")

    def next_step(self, place: _Surroundings) -> Point:
        self.steps += 1
        return (*place.time, constant(self.steps))

    def loop(
        self,
        node: ast.For,
        name: str,
        args: list[ast.expr],
        body: list[ast.stmt],
        scope: Environment,
        place: _Surroundings,
    ) -> None:
        first, end = (ZERO, scope.index(args[0])) if len(args) == 1 else map(scope.index, args[:2])
        step = scope.integer(args[2]) if len(args) == 3 else 1
        if not step or self.assignments[name] or name in scope.names:
            refuse(node, f"the loop over {name} needs a step other than 0, and a name of its own")
        limits.within(len(place.loops) + 1, limits.RANK, "the depth of loops")
        # The name goes into isl text, so only a harmless one is kept.
        safe = re.fullmatch(r"[a-z][a-z0-9_]{0,15}", name) and name not in _ISL_WORDS.split()
        label = name if safe else f"L{len(place.loops)}"
        if step == 1 and first.low >= 0:
            var = Var(label, max(end.high, 0))
            value, bounds = var.index, (var.index - first, end - 1 - var.index)
        else:
            sign = 1 if step > 0 else -1
            var = Var(label, max(-(-((end - first) * sign).high // abs(step)), 0))
            value = first + var.index * step
            bounds = ((end - value) * sign - 1,)  # type: ignore[assignment]
        cases = both(place.cases, [tighten(bounds)], node) if var.extent else []
        inner = _Surroundings((*place.loops, var), cases, (*self.next_step(place), var.index))
        self.block(body, Environment({**scope.names, name: value}), inner)

    def new(self, name: str, shape: Shape, dtype: DType, node: ast.AST) -> Tensor:
        tensor = Tensor(f"\0{name} {len(self.locals)}", shape or (1,), dtype)
        if min(tensor.shape) < 0 or dtype.kind == "complex":
            invalid(node, f"{name} cannot be {dtype}{list(shape)}")
        limits.within(len(shape), limits.RANK, f"the rank of {name}")
        limits.within(tensor.static_size, limits.ELEMENTS, f"the size of {name}")
        self.locals.append(tensor)
        return tensor

    def assign(
        self, target: ast.expr, value: ast.expr, scope: Environment, place: _Surroundings
    ) -> None:
        match target, value:
            case ast.Name(name), ast.Call(
                ast.Name("allocate" | "output_tensor"), [shape, *rest]
            ) if name not in scope.names and not value.keywords:
                extents = scope.value(shape)
                listed = extents if isinstance(extents, tuple) else (extents,)
                if not all(isinstance(n, Index) and not n.terms for n in listed):
                    refuse(value, f"the shape {shown(shape)} is not constant")
                dtype = scope.value(rest[0]) if rest else FLOAT32
                dtype = dtype if isinstance(dtype, DType) else dtype_named(dtype)
                scope.names[name] = self.new(name, tuple(n.const for n in listed), dtype, value)  # type: ignore[union-attr]
            case ast.Tuple(names), _ if all(isinstance(n, ast.Name) for n in names):
                self.unpack([n.id for n in names], scope.value(value), scope, target)  # type: ignore[attr-defined]
            case ast.Name(name), _:
                self.bind(name, value, scope, place)
            case ast.Subscript(), _ if isinstance(cell := scope.value(target), Load):
                self.store(cell, scope.scalars(value, like=cell.dtype)[0], place, target)
            case _:
                refuse(target, f"the assignment to {shown(target)} is not supported")

    def unpack(self, names: list[str], values: Meaning, scope: Environment, node: ast.AST) -> None:
        fits = isinstance(values, tuple) and len(values) == len(names)
        if not fits or any(isinstance(v, Expr) for v in values) or scope.names.keys() & names:  # type: ignore[union-attr]
            refuse(node, f"only indices can be unpacked, into new names, in {shown(node)}")
        scope.names.update(zip(names, values, strict=True))  # type: ignore[arg-type]

    def bind(self, name: str, node: ast.expr, scope: Environment, place: _Surroundings) -> None:
        """An index that is assigned once is a name for it. Anything else is a variable."""
        cell = scope.names.get(name)
        if cell is None:
            value = scope.value(node)
            counted = isinstance(value, Index) and (value.terms or self.assignments[name] == 1)
            if (
                not isinstance(value, Expr | Index | float)
                or (counted and place.loops)
                or (self.assignments[name] == 1 and not isinstance(value, Expr))
            ):
                scope.names[name] = value
                return
            # One cell for each iteration of the loops around it, so that they stay independent.
            dtype = self.dtypes.setdefault(name, scope.scalars(node)[0].dtype)
            tensor = self.new(name, tuple(loop.extent for loop in place.loops), dtype, node)
            cell = scope.names[name] = Load(tensor, point_of(place.loops) or (ZERO,))
        if not isinstance(cell, Load):
            refuse(node, f"{name} is an index or a tensor, and cannot be assigned again")
        (assigned,) = scope.scalars(node, like=cell.dtype)
        self.dtypes[name] = widest([self.dtypes.get(name, cell.dtype), assigned.dtype])
        self.store(cell, assigned, place, node)

    def store(self, cell: Load, value: Expr, place: _Surroundings, node: ast.AST) -> None:
        value, combine = cast(value, cell.dtype), None
        subscripts = frozenset().union(*(index.loops for index in cell.point))
        repeats = any(loop.extent > 1 and loop.name not in subscripts for loop in place.loops)
        if repeats and isinstance(value, Call) and value.function in ("add", "mul", "max", "min"):
            function = value.function
            for running, term in (value.args, value.args[::-1]):
                same = isinstance(running, Load) and (
                    running.tensor,
                    running.point,
                    running.guard,
                ) == (
                    cell.tensor,
                    cell.point,
                    (),
                )
                if same and all(
                    not isinstance(x, Load) or x.tensor != cell.tensor for x in walk([term])
                ):
                    value, combine = term, function
                    break
        for guard in place.cases:
            time = self.next_step(place)
            self.stores.append(
                Store(
                    cell.tensor, cell.point, value, place.loops, combine, tighten(guard), time=time
                )
            )
        if len(self.stores) > _MOST_STORES:
            refuse(node, f"it has more than {_MOST_STORES} statements")
