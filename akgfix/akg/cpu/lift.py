"""AKG's last CPU loops, as a mapped schedule."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.akg.cpu.constants import Constants
from akgfix.akg.cpu.syntax import Node, line_of, loops_in, parts, refuse, words
from akgfix.akg.cpu.values import Scope, cases_of, dtype_named, lanes_in
from akgfix.akg.rules.cpu import WORD
from akgfix.akg.source.lines import Assignments, Reading, copy_of, flag, store, where
from akgfix.akg.source.memory import Pointer
from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT64, INT32
from akgfix.ir.expr import Call, Coordinate, Expr, call
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Names, Tensor
from akgfix.ir.index import Index, Var, point_of, ravel
from akgfix.ir.sizes import known
from akgfix.ir.targets import Target
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Allocate, Body, Launch, Loop, items
from akgfix.mapping.source import MappedSource
from akgfix.poly.program import Program
from akgfix.prove.verdict import Cause
from akgfix.support.limits import ELEMENTS

_BYTE = DTYPES["int8"]  # which AKG keeps a bool in


class WrongTypeError(Exception):
    """Memory is taken for another type than it has."""

    def __init__(self, line: int, tensor: Tensor, problem: str) -> None:
        self.witness = Witness("type", f"line {line} {problem}", tensor=tensor.name, line=line)


@dataclass(frozen=True, slots=True)
class _Place:
    scope: Scope
    loops: tuple[Var, ...] = ()
    is_in_task: bool = False  # inside a parallel loop

    @property
    def counters(self) -> Mapping[str, Index]:
        integers = self.scope.integers.items()
        return {name: x.index for name, x in integers if isinstance(x, Coordinate)}

    def with_integer(self, name: str, value: Expr) -> _Place:
        return replace(
            self, scope=replace(self.scope, integers={**self.scope.integers, name: value})
        )


def lift(
    text: str, arguments: Mapping[str, Tensor], constants: Constants, target: Target
) -> MappedSource:
    """`arguments` are flat, and go by AKG's names."""
    buffers = {
        name: Pointer(replace(t, dtype=_BYTE) if t.dtype == BOOL else t, "global")
        for name, t in arguments.items()
    }
    lifter = _Lifter(text.split("\n"), Names(tensor.name for tensor in arguments.values()))
    body = lifter.block(parts(loops_in(text)), _Place(Scope(constants, buffers, {})))
    lines = tuple(item.statement for item in items(body))
    program = Program(lines, {p.tensor.name: p.tensor for p in buffers.values()}, frozenset())
    return MappedSource(program, target, (Launch(body),), {})


def _greatest(node: Node, extent: Expr) -> int:
    if isinstance(extent, Coordinate):
        return known(extent.index.high)
    if not isinstance(extent, Call) or extent.function not in ("min", "max"):
        refuse(node, "a loop with this extent")
    return (min if extent.function == "min" else max)(_greatest(node, x) for x in extent.args)


class _Lifter:
    def __init__(self, lines: Sequence[str], names: Names) -> None:
        self.lines, self.names, self.assignments = lines, names, Assignments()

    def block(self, nodes: Sequence[Node], place: _Place) -> Body:
        body: list[schedule.Node] = []
        tensors = []
        for node in nodes:
            if node.data == "allocate":
                pointer, scope = self._array(node), place.scope
                tensors.append(pointer.tensor)
                buffers = {**scope.buffers, words(node)[0]: pointer}
                place = replace(place, scope=replace(scope, buffers=buffers))
            elif node.data == "let":
                value = Coordinate(place.scope.index(parts(node)[0]), INT32)
                place = place.with_integer(words(node)[0], value)
            else:
                body += self._statement(node, place)
        if not tensors:
            return tuple(body)
        return (Allocate(tuple(tensors), "private" if place.is_in_task else "shared", tuple(body)),)

    def _array(self, node: Node) -> Pointer:
        name, kind, *extents = words(node)
        size = math.prod(int(n) if n.isdigit() and len(n) < 19 else 0 for n in extents)
        if not (dtype := dtype_named(kind)) or "x" in kind or not 0 < size < ELEMENTS:
            refuse(node, "an array of this type or size")
        return Pointer(Tensor(self.names.fresh(name), (size,), dtype), "private")

    def _statement(self, node: Node, place: _Place) -> Body:
        if node.data == "loop":
            return self._loop(node, place)
        if node.data == "branch":
            return self._branch(node, place)
        if node.data == "store":
            return self._store(node, place)
        if words(node)[0] != "MatrixTranspose" or len(parts(node)) != 4:
            refuse(node, f"a call of {words(node)[0][:40]}")
        return self._transpose(node, place)

    def _loop(self, node: Node, place: _Place) -> Body:
        kind, first, count, inside = parts(node)
        is_parallel, extent = words(kind) == ["parallel"], place.scope.reading(count).value
        if is_parallel and place.is_in_task:
            refuse(node, "a parallel loop inside another")
        var = Var(self.names.fresh("step"), max(_greatest(node, extent), 1))
        runs = cases_of(call("lt", Coordinate(var.index, extent.dtype), extent))
        assert runs is not None
        value = Coordinate(place.scope.index(first) + var.index, extent.dtype)
        inner = replace(
            place.with_integer(words(node)[0], value),
            loops=(*place.loops, var) if var.extent > 1 else place.loops,
            is_in_task=place.is_in_task or is_parallel,
        )
        body = where(runs, self.block(parts(inside), inner))
        return (
            (Loop(var, "threads" if is_parallel else "serial", body),) if var.extent > 1 else body
        )

    def _branch(self, node: Node, place: _Place) -> Body:
        test, inside, *other = parts(node)
        if lanes_in(test) > 1:
            refuse(node, "a branch on a vector")
        condition = place.scope.reading(test)
        if (holds := cases_of(condition.value)) is None:
            return self._flag(node, condition, place)
        rest = [] if not other else other if other[0].data == "branch" else parts(other[0])
        body, otherwise = (self.block(nodes, place) for nodes in (parts(inside), rest))
        return where(holds, body, otherwise)

    def _flag(self, node: Node, test: Reading, place: _Place) -> Body:
        _, inside, *other = parts(node)
        if not other and [part.data for part in parts(inside)] == ["store"] and lanes_in(node) == 1:
            (assignment,) = parts(inside)
            cell, raised = parts(assignment)
            to, value = place.scope.element(cell), place.scope.reading(raised)
            if item := flag(line_of(assignment), to, test, value, place.counters):
                return (item,)
        refuse(node, "a branch that data decides", Cause.DATA)

    def _store(self, node: Node, place: _Place) -> Body:
        lane, line = Var(self.names.fresh("lane"), lanes_in(node)), line_of(node)
        scope, (cell, value) = replace(place.scope, lane=lane), parts(node)
        to, reading = scope.element(cell), scope.reading(value)
        if to.tensor.dtype == FLOAT64:
            reading = replace(reading, value=scope.as_double(reading.value))
        made, held = reading.value.dtype, to.tensor.dtype
        if (made, held) == (INT32, FLOAT64):
            refuse(node, "a choice between numbers that may be doubles")
        if made != held and (made, held) != (BOOL, _BYTE):
            raise WrongTypeError(line, to.tensor, f"stores {made} in {to.tensor.name}, of {held}")
        own = [read.address for read in reading.reads if read.tensor == to.tensor]
        if lane.extent > 1 and own and (not to.offset.step(lane.name) or {*own} != {to.offset}):
            return self._at_once(line, to, reading, (lane,), place)
        is_update = "reduce_provide" in self.lines[line - 2]
        item = self.assignments.item(line, to, reading, place.loops, place.counters, is_update)
        return (Loop(lane, "serial", (item,)),) if lane.extent > 1 else (item,)

    def _at_once(
        self, line: int, to: Pointer, reading: Reading, loops: Sequence[Var], place: _Place
    ) -> Body:
        """All iterations of the loops load before any of them stores."""
        shape = [var.static_extent for var in loops]
        tensor = Tensor(self.names.fresh("vector"), (math.prod(shape),), to.tensor.dtype)
        held = Pointer(tensor, "private", ravel(point_of(loops), shape))
        self.assignments.refill(to, place.loops)
        steps = []
        for target, source in ((held, reading), (to, copy_of(held))):
            node: schedule.Node = store(line, target, source, counters=place.counters)
            for var in reversed(loops):
                node = Loop(var, "serial", (node,))
            steps.append(node)
        return (Allocate((tensor,), "private", tuple(steps)),)

    def _transpose(self, node: Node, place: _Place) -> Body:
        """It transposes rows by columns of 4-byte words."""
        scope, line, (*addresses, height, width) = place.scope, line_of(node), parts(node)
        if any(words(address)[:1] != ["tvm_address_of"] for address in addresses):
            refuse(node, "this use of MatrixTranspose")
        to, source = (scope.element(parts(address)[0]) for address in addresses)
        sizes, dtype = [scope.index(n) for n in (height, width)], to.tensor.dtype
        if source.tensor.dtype != dtype or any(n.terms or n.const < 1 for n in sizes):
            refuse(node, "this use of MatrixTranspose")
        rows, columns = (Var(self.names.fresh("step"), n.const) for n in sizes)
        if dtype.size != WORD:
            problem = (
                f"gives {dtype} to MatrixTranspose, which takes every element for {WORD} bytes"
            )
            raise WrongTypeError(line, to.tensor, problem)
        to = to.plus(columns.index * rows.extent + rows.index)
        reading = copy_of(source.plus(rows.index * columns.extent + columns.index))
        return self._at_once(line, to, reading, (rows, columns), place)
