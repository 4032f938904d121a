"""The calls of AKG's reduction library, by their meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from akgfix.akg.source.arithmetic import reading
from akgfix.akg.source.c_types import holds, scalar_named, type_name
from akgfix.akg.source.lines import copy_of, store
from akgfix.akg.source.memory import Pointer, Space, SymbolTable
from akgfix.akg.source.syntax import field, line_of, parts, refuse, text_of
from akgfix.ir.cases import compared
from akgfix.ir.dtypes import BOOL
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, Var, constant, point_of, ravel, unravel
from akgfix.mapping.schedule import Allocate, Barrier, Body, If, guarded

_NAMESPACE = "akg_reduce::"
_OPERATIONS = {
    f"{_NAMESPACE}{name}Op": combine
    for name, combine in (
        *(("Sum", "add"), ("Prod", "mul"), ("Max", "max"), ("Min", "min")),
        *(("Or", "max"), ("And", "min")),
    )
}


@dataclass(frozen=True, slots=True)
class _LibraryCall:
    node: Node
    template: Sequence[Node]
    arguments: Sequence[Node]
    scope: SymbolTable

    def pointer(self, position: int, *spaces: Space) -> Pointer:
        node = self.arguments[position]
        pointer = self.scope.scalar(node, self.scope.pointer(node))
        dtype = scalar_named(type_name(self.template[0]))
        if pointer.space not in spaces or not dtype or not holds(dtype, pointer.tensor.dtype):
            refuse(node, "an argument of the wrong type or in the wrong memory")
        return pointer

    def operation(self, position: int) -> str:
        name = text_of(self.template[1])
        if name not in _OPERATIONS or text_of(self.arguments[position]) != f"{name}()":
            refuse(self.arguments[position], "this operation")
        if name.endswith(("OrOp", "AndOp")) and scalar_named(type_name(self.template[0])) != BOOL:
            refuse(self.arguments[position], "this operation on numbers")
        return _OPERATIONS[name]

    def size(self, node: Node) -> int:
        value = self.scope.integers.integer(node).constant
        return value if value and value > 0 else refuse(node, "this size")


def library_call(node: Node, scope: SymbolTable, threads: Sequence[Var]) -> Body:
    """`threads` make up a thread's number in its block, the innermost first and z last."""
    function = field(node, "function")
    name, template = text_of(function).partition("<")[0], parts(function)[-1:]
    if not template or template[0].type != "template_function":
        refuse(node, "this call")
    call = _LibraryCall(
        node, parts(field(template[0], "arguments")), parts(field(node, "arguments")), scope
    )
    signature = name.removeprefix(_NAMESPACE), len(call.template), len(call.arguments)
    if name.startswith(_NAMESPACE):
        if signature == ("AkgKahanAccumulation", 1, 5):
            return _kahan(call)
        if signature == ("AkgAtomicReturn", 2, 3):
            to, value = call.pointer(1, "global", "shared"), reading(call.arguments[0], scope)
            return (store(line_of(node), to, value, call.operation(2), "atomic"),)
        if signature == ("AkgReduce", 5, 5):
            return _reduce(call, threads)
    refuse(node, "this call")


def _scratch(call: _LibraryCall) -> Pointer:
    """A cell that is never written. A copy of it stands for what the library leaves behind."""
    dtype = scalar_named(type_name(call.template[0]))
    assert dtype
    return Pointer(Tensor(f"the scratch of line {line_of(call.node)}", (1,), dtype), "private")


def _kahan(call: _LibraryCall) -> Body:
    y, t, error, total = cells = [call.pointer(n, "private") for n in range(4)]
    value, line, scratch = (
        reading(call.arguments[4], call.scope),
        line_of(call.node),
        _scratch(call),
    )
    tensors = {cell.tensor for cell in cells}
    if len(tensors) < 4 or any(read.tensor in tensors for read in value.reads):
        refuse(call.node, "arguments that share an array")
    # The carried error is as good as zero if it starts as zero, and else it is one more term.
    added = (
        store(line, total, value, "add", way="compensated"),
        store(line, total, copy_of(error), "add", way="error"),
    )
    left = (store(line, cell, copy_of(scratch)) for cell in (y, t))
    return (Allocate((scratch.tensor,), "private", (*added, *left)),)


def _reduce(call: _LibraryCall, threads: Sequence[Var]) -> Body:
    """The block meets at a barrier. Each group's first thread then adds all that the group has."""
    line, combine = line_of(call.node), call.operation(0)
    out, buffer = call.pointer(1, "global", "shared"), call.pointer(2, "shared")
    value, scratch = reading(call.arguments[3], call.scope), _scratch(call)
    if any(read.tensor.name not in _private(call.scope) for read in value.reads):
        refuse(call.arguments[3], "a reduction of a value that is not the thread's own")
    plane, shape = threads[-2::-1], [var.extent for var in threads[-2::-1]]
    thread = ravel(point_of(plane), shape)
    count, first = _groups(call, thread, threads)
    as_first = dict(zip((var.name for var in plane), unravel(first, shape), strict=True))
    target, own = replace(out, offset=out.offset.substitute(as_first)), buffer.plus(thread)
    # These two touch memory as the first thread really does, after the library's last barrier.
    touches = store(line, _sink(scratch), copy_of(own)), store(line, out, None, combine)
    body = (
        store(line, own, copy_of(scratch)),
        Barrier(line, compared("lt", thread, constant(count))),
        *guarded((count - 1 - thread,), [store(line, target, value, combine, "group")]),
        If(compared("eq", thread, first), touches),
    )
    return (Allocate((scratch.tensor, _sink(scratch).tensor), "private", body),)


def _sink(scratch: Pointer) -> Pointer:
    return replace(scratch, tensor=replace(scratch.tensor, name=scratch.tensor.name + " again"))


def _private(scope: SymbolTable) -> set[str]:
    return {p.tensor.name for p in scope.pointers.values() if p.space == "private"}


def _groups(call: _LibraryCall, thread: Index, threads: Sequence[Var]) -> tuple[int, Index]:
    """How many threads take part, from the first on; and the first of each one's group.

    With other sizes than these, the library reads cells that no thread has filled.
    """
    x, y, pitch = map(call.size, (*call.template[2:4], call.arguments[4]))
    block, kind = math.prod(var.static_extent for var in threads[:-1]), text_of(call.template[4])
    rows = block if call.scope.integers.may_be_negative(x * y - 1 - thread) else x * y
    if threads[-1].static_extent == 1:
        if kind == f"{_NAMESPACE}ALL_REDUCE" and x <= block:
            return x, ZERO
        if kind == f"{_NAMESPACE}REDUCE2D_X" and rows <= block and not rows % x:
            return rows, thread // x * x
        if kind == f"{_NAMESPACE}REDUCE2D_Y" and x * y <= block and pitch == x:
            return x * y, thread % x
    refuse(call.node, "a reduction whose sizes are not those of its threads")
