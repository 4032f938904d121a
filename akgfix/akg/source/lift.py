"""The statements of AKG's kernel, as a mapped schedule."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.source.arithmetic import reading
from akgfix.akg.source.c_types import VECTORS, Vector, holds, scalar_named, type_name
from akgfix.akg.source.indices import Integer, Integers, NotAnIndexError, related, worker
from akgfix.akg.source.library import library_call
from akgfix.akg.source.lines import Assignments, copy_of, flag, store, where
from akgfix.akg.source.memory import Pointer, Space, SymbolTable, overlay_name
from akgfix.akg.source.syntax import (
    bare,
    descendants,
    field,
    line_of,
    operator_of,
    parts,
    refuse,
    text_of,
)
from akgfix.ir.cases import Cases, both, negated
from akgfix.ir.dtypes import DTYPES
from akgfix.ir.graph import Names, Tensor
from akgfix.ir.index import Var, constant
from akgfix.ir.sizes import known
from akgfix.ir.targets import TARGETS
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Allocate, Barrier, Body, Launch, Loop, items
from akgfix.mapping.source import THREAD_ROW, MappedSource
from akgfix.poly.program import Program
from akgfix.prove.verdict import Cause, Doubt
from akgfix.support.limits import ELEMENTS

_DIVIDED_THREAD = re.compile(r"threadIdx\.x\) [/%] (\d{1,4})\)")
_TENSOR_CORES = ("akg::wmma::", "nvcuda::wmma::")


@dataclass(frozen=True, slots=True)
class LiftedSource:
    mapped: MappedSource
    doubts: tuple[Doubt, ...]  # about the code that it leaves out


def row_of_threads(body: Node, launch: Dimensions) -> int:
    """What threadIdx.x is most often divided by, or 0. isl is far quicker without quotients."""
    divisors = Counter(map(int, _DIVIDED_THREAD.findall(text_of(body))))
    even = (
        k for k, _ in divisors.most_common() if 1 < k < launch.block[0] and not launch.block[0] % k
    )
    return next(even, 0)


def lift(
    body: Node, arguments: Mapping[str, Pointer], launch: Dimensions, row: int = 0
) -> LiftedSource:
    """With a `row`, threadIdx.x is two variables: the place in a row of that many, and the row."""
    blocks, threads = (
        tuple(Var(kind + axis, size) for axis, size in zip("xyz", sizes, strict=True))
        for kind, sizes in (("block_", launch.grid), ("thread_", launch.block))
    )
    indices = {var.name.replace("_", "Idx."): worker(var.index) for var in blocks + threads}
    if row:
        x, rows = Var("thread_x", row), Var(THREAD_ROW, launch.block[0] // row)
        threads = (x, rows, *threads[1:])
        indices["threadIdx.x"] = worker(rows.index * row + x.index)
    lifter = _Lifter(threads, Names(pointer.tensor.name for pointer in arguments.values()))
    try:
        nodes = lifter.block(body, SymbolTable(Integers(indices), arguments), ())
    except NotAnIndexError as error:
        if "[" in text_of(error.node):
            refuse(error.node, "an address or a bound that data decides", Cause.DATA)
        refuse(error.node, "an index that is not quasi-affine")
    lines = tuple(item.statement for item in items(nodes))
    touched = dict.fromkeys(access.tensor for line in lines for access in line.accesses)
    views = {t: a for t in touched for a in lifter.bytes if t.name == overlay_name(a, t.dtype)}
    overlays, shared = {view.name: array for view, array in views.items()}, (*lifter.shared, *views)
    blocks, threads = (tuple(var for var in axes if var.extent > 1) for axes in (blocks, threads))
    program = Program(lines, {p.tensor.name: p.tensor for p in arguments.values()}, frozenset())
    threads = tuple(sorted(threads, key=lambda var: var.name != THREAD_ROW))  # for least witnesses
    launches = (Launch((Allocate(shared, "shared", nodes),), blocks, threads),)
    opaque = frozenset(lifter.opaque)
    mapped = MappedSource(program, TARGETS["cuda"], launches, {}, overlays=overlays, opaque=opaque)
    return LiftedSource(mapped, tuple(lifter.doubts))


class _Lifter:
    """`loops`, in its methods, are the variables of the loops around a statement."""

    def __init__(self, threads: Sequence[Var], names: Names) -> None:
        self.threads, self.names = threads, names
        self.shared: list[Tensor] = []  # wherever one is declared, it lasts as long as the block
        self.bytes: list[str] = []  # the shared arrays that pointers divide up
        self.assignments = Assignments()
        self.opaque: set[str] = set()
        self.doubts: list[Doubt] = []

    def block(self, node: Node, scope: SymbolTable, loops: tuple[Var, ...]) -> Body:
        body: list[schedule.Node] = []
        private: list[Tensor] = []
        for statement in parts(node) if node.type == "compound_statement" else [node]:
            if statement.type == "declaration":
                scope = self._declare(statement, scope, private)
            else:
                body += self._statement(statement, scope, loops)
        return (Allocate(tuple(private), "private", tuple(body)),) if private else tuple(body)

    def _statement(self, node: Node, scope: SymbolTable, loops: tuple[Var, ...]) -> Body:
        if node.type == "compound_statement":
            return self.block(node, scope, loops)
        if node.type == "for_statement":
            return self._loop(node, scope, loops)
        if node.type == "if_statement":
            return self._branch(node, scope, loops)
        if node.type == "preproc_call" and text_of(node).split() == ["#pragma", "unroll"]:
            return ()
        if node.type != "expression_statement" or len(parts(node)) != 1:
            refuse(node)
        node = bare(parts(node)[0])
        if node.type == "cast_expression" and type_name(field(node, "type")) == "void":
            node = field(node, "value")
        if node.type == "assignment_expression" and operator_of(node) == "=":
            return self._assignment(node, scope, loops)
        if node.type != "call_expression":
            refuse(node)
        if text_of(node) == "__syncthreads()":
            return (Barrier(line_of(node)),)
        if text_of(node).startswith(_TENSOR_CORES):
            return self._tensor_core_call(node, scope)
        return library_call(node, scope, self.threads)

    def _declare(self, node: Node, scope: SymbolTable, private: list[Tensor]) -> SymbolTable:
        kind, declarator = type_name(field(node, "type")), field(node, "declarator")
        qualifiers = [text_of(c) for c in node.children[:-3] if c.type != "comment"]
        if declarator.type == "array_declarator" and qualifiers in ([], ["__shared__"]):
            space: Space = "shared" if qualifiers else "private"
            name = self._new_name(field(declarator, "declarator"), scope)
            pointer = self._array(node, name, kind, space, scope)
            (self.shared if qualifiers else private).append(pointer.tensor)
            return replace(scope, pointers={**scope.pointers, name: pointer})
        if declarator.type != "init_declarator" or qualifiers:
            refuse(node)
        target, value = field(declarator, "declarator"), field(declarator, "value")
        dtype = scalar_named(kind)
        if dtype and target.type == "pointer_declarator" and len(parts(target)) == 1:
            pointer = scope.scalar(node, scope.pointer(value))
            if dtype == pointer.tensor.dtype:
                name = self._new_name(parts(target)[0], scope)
                return replace(scope, pointers={**scope.pointers, name: pointer})
        elif dtype and dtype.is_integer:
            integer = scope.integers.fitted(node, scope.integers.integer(value), dtype)
            return self._with_integer(scope, target, integer)
        refuse(node)

    def _new_name(self, node: Node, scope: SymbolTable) -> str:
        name = text_of(node)
        known = name in scope.pointers or name in scope.integers.names or name.endswith("Idx")
        if node.type != "identifier" or known:
            refuse(node, "a second declaration" if known else "this declarator")
        return name

    def _with_integer(self, scope: SymbolTable, node: Node, integer: Integer) -> SymbolTable:
        if integer.dtype.size < 4:
            refuse(node, "a short variable")
        names = {**scope.integers.names, self._new_name(node, scope): integer}
        return replace(scope, integers=replace(scope.integers, names=names))

    def _array(self, node: Node, name: str, kind: str, space: Space, scope: SymbolTable) -> Pointer:
        size = scope.integers.integer(field(field(node, "declarator"), "size")).constant
        if not size or not 0 < size < ELEMENTS:
            refuse(node, "an array of this size")
        dtype = scalar_named(kind)
        tensor = Tensor(self.names.fresh(name), (size,), dtype or DTYPES["uint8"])
        if dtype:
            return Pointer(tensor, space)
        if kind == "char" and space == "shared":
            self.bytes.append(tensor.name)
            return Pointer(tensor, space, to="bytes")
        if kind not in VECTORS and not kind.startswith(_TENSOR_CORES):
            refuse(node, "an array of this type")
        self._doubt(node, "an array of vectors" if kind in VECTORS else "a tensor-core fragment")
        self.opaque.add(tensor.name)
        return Pointer(tensor, space, to="opaque")

    def _doubt(self, node: Node, what: str) -> None:
        doubt = Doubt(Cause.UNMODELLED, f"line {line_of(node)} has {what}, which is not modelled")
        # The tensor cores say more than the arrays that feed them.
        self.doubts.insert(0 if "cores" in what else len(self.doubts), doubt)

    def _tensor_core_call(self, node: Node, scope: SymbolTable) -> Body:
        words = (text_of(part) for part in descendants(node) if part.type == "identifier")
        self.opaque.update(scope.pointers[w].tensor.name for w in words if w in scope.pointers)
        self._doubt(node, "a call to the tensor cores")
        return ()

    def _loop(self, node: Node, scope: SymbolTable, loops: tuple[Var, ...]) -> Body:
        """Only `for (int i = start; i < end; ++i)`, with `end` the same in every iteration."""
        first, test, step = (field(node, part) for part in ("initializer", "condition", "update"))
        if first.type != "declaration" or len(parts(first)) != 2:
            refuse(first, "a loop with this start")
        dtype, declarator = scalar_named(type_name(parts(first)[0])), parts(first)[1]
        counter = field(declarator, "declarator")
        name, relation = text_of(counter), {"<": "lt", "<=": "le"}.get(operator_of(test))
        if not dtype or dtype.kind != "int" or text_of(step) not in (f"++{name}", f"{name}++"):
            refuse(step, "a loop with this step")
        if not relation or text_of(bare(field(test, "left"))) != name:
            refuse(test, "a loop with this test")
        start, end = map(scope.integers.integer, (field(declarator, "value"), field(test, "right")))
        base = start.only or constant(min(option.low for option in start.options))
        reach = (max if end.greatest else min)((option - base).high for option in end.options)
        steps = reach + 1 if relation == "le" else reach
        var = Var(self.names.fresh("step"), max(steps, 1))
        value = Integer((base + var.index,), dtype)
        if (
            start.dtype.kind == "uint"
            or end.dtype.kind == "uint"
            or known(base.high + var.extent) > dtype.highest
        ):
            refuse(test, f"a loop that may leave the range of {dtype}")
        runs = both(related(test, "ge", value, start), related(test, relation, value, end))
        inner = self._with_integer(
            replace(scope, integers=scope.integers.under(runs)), counter, value
        )
        around = (*loops, var) if var.extent > 1 else loops
        body = where(runs, self.block(field(node, "body"), inner, around))
        return (Loop(var, "serial", body),) if var.extent > 1 else body

    def _branch(self, node: Node, scope: SymbolTable, loops: tuple[Var, ...]) -> Body:
        if text_of(node.children[1]) == "constexpr":
            refuse(node)
        try:
            holds = scope.integers.condition(field(node, "condition"))
        except NotAnIndexError:
            return self._flag(node, scope)
        other = node.child_by_field_name("alternative")

        def side(block: Node, cases: Cases) -> Body:
            return self.block(block, replace(scope, integers=scope.integers.under(cases)), loops)

        otherwise = side(parts(other)[0], negated(holds)) if other else ()
        return where(holds, side(field(node, "consequence"), holds), otherwise)

    def _flag(self, node: Node, scope: SymbolTable) -> Body:
        test, inside = bare(field(node, "condition")), parts(field(node, "consequence"))
        value, inner = reading(test, scope), parts(inside[0]) if len(inside) == 1 else []
        if not value.reads:
            raise NotAnIndexError(test)
        if len(inner) == 1 and operator_of(inner[0]) == "=" and len(parts(node)) == 2:
            cell = scope.scalar(inner[0], scope.element(field(inner[0], "left")))
            raised = reading(field(inner[0], "right"), scope)
            if item := flag(line_of(inner[0]), cell, value, raised):
                return (item,)
        refuse(test, "a branch that data decides", Cause.DATA)

    def _assignment(self, node: Node, scope: SymbolTable, loops: tuple[Var, ...]) -> Body:
        to, right = scope.element(field(node, "left")), bare(field(node, "right"))
        if to.to == "opaque":
            return ()
        if isinstance(to.to, Vector):
            self.assignments.refill(to, loops)
            return self._vector_copy(node, to, scope.element(right))
        to, value = scope.scalar(node, to), reading(right, scope)
        return (self.assignments.item(line_of(node), to, value, loops),)

    def _vector_copy(self, node: Node, to: Pointer, source: Pointer) -> Body:
        assert isinstance(to.to, Vector)
        alike = source.to == to.to and holds(to.tensor.dtype, source.tensor.dtype)
        if not alike and source.to != "opaque":
            refuse(node, "a copy between vectors of different types")
        lane = Var(self.names.fresh("lane"), to.lanes)
        to_lane, from_lane = (replace(p, offset=p.offset + lane.index) for p in (to, source))
        item = store(line_of(node), to_lane, copy_of(from_lane))
        width = max(to.to.alignment // to.tensor.dtype.size, 1)
        return (Loop(lane, "lanes", (replace(item, lane=lane, widths=(width, width)),)),)
