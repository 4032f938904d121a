"""How a CPU's registers hold the lanes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, walk
from akgfix.ir.index import ZERO
from akgfix.ir.sizes import always_equal
from akgfix.mapping.edits import in_each_launch, transformed, with_bodies
from akgfix.mapping.schedule import Body, Item, Loop, MappedSchedule, Node, items, nodes
from akgfix.plan.cpu import register_lanes
from akgfix.poly.program import Statement


def transpose_in_registers(mapped: MappedSchedule) -> MappedSchedule:
    """Mark each loop that reads a vector in each step, and writes it down a column of a square."""

    def visit(node: Node) -> Body:
        is_square = isinstance(node, Loop) and node.kind == "parallel" and _swaps_sides(node)
        return (replace(node, shuffles=True) if isinstance(node, Loop) and is_square else node,)

    return in_each_launch(mapped, lambda body: transformed(body, visit))


def _swaps_sides(loop: Loop) -> bool:
    inner, side = loop.body[0], loop.var.extent
    if len(loop.body) > 1 or not isinstance(inner, Loop) or inner.kind != "lanes":
        return False
    item = inner.body[0]
    if len(inner.body) > 1 or not isinstance(item, Item) or not item.transfer:
        return False
    if not always_equal((inner.var.extent, *item.widths), (side, side, 1)):
        return False
    source, target = item.accesses
    start = item.placed(target.address) - loop.var.index
    is_copy = source.tensor.dtype == target.tensor.dtype and source.tensor != target.tensor
    return is_copy and loop.var.name not in start.loops and start % side == ZERO


def assign_registers(mapped: MappedSchedule) -> MappedSchedule:
    """Lanes that one register cannot hold go through the items in several, side by side.

    Compilers would move a wider vector through the stack. An accumulator stays in registers only
    if all of its accesses are alike, so a transfer has the register of its statement.
    """
    registers: dict[Statement, int] = {}
    for launch in mapped.launches:
        for loop in (n for n in nodes(launch.body) if isinstance(n, Loop) and n.kind == "lanes"):
            statements = {item.statement for item in items(loop.body)}
            lanes = register_lanes((d for s in statements for d in _dtypes(s)), mapped.target)
            registers |= {s: min(lanes, registers.get(s, lanes)) for s in statements}

    def in_registers(loop: Loop) -> Iterable[Loop]:
        most = min((registers[item.statement] for item in items(loop.body)), default=1)
        for register, run in groupby(items(loop.body), lambda item: min(item.lanes, most)):
            body = (_within(item, register, mapped) for item in run)
            yield replace(loop, body=tuple(body), register=register)

    def visit(body: Body) -> Body:
        found = Body()
        for node in body:
            if not isinstance(node, Loop) or not (node.shuffles or node.kind == "lanes"):
                found += (with_bodies(node, visit),)
            elif node.shuffles or any(item.folds for item in items(node.body)):
                found += (node,)
            else:
                found += tuple(in_registers(node))
        return found

    return in_each_launch(mapped, visit)


def _dtypes(statement: Statement) -> set[DType]:
    """Those that it computes in."""
    calls = (
        n for n in walk(statement.store.roots if statement.store else []) if isinstance(n, Call)
    )
    found = {node.dtype for call in calls for node in (call, *call.args)}
    return found | {statement.write.tensor.dtype} if statement.combine else found


def _within(item: Item, register: int, mapped: MappedSchedule) -> Item:
    """The widths on the kernel's own tensors are the decision's, and stay."""
    pairs = zip(item.accesses, item.widths, strict=True)
    widths = (w if a.tensor.name in mapped.program.buffers else min(w, register) for a, w in pairs)
    return replace(item, widths=tuple(widths))
