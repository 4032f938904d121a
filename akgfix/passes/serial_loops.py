"""Passes on the loops whose iterations run in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from akgfix.ir.expr import Load, indices, walk
from akgfix.ir.index import inside
from akgfix.mapping.edits import in_each_launch, transformed
from akgfix.mapping.schedule import Body, Loop, MappedSchedule, Node, items, variables


def keep_in_order(mapped: MappedSchedule) -> MappedSchedule:
    """GCC 12 vectorizes some loops wrongly that carry a dependence. It may have those of a sum."""
    return _marked(mapped, lambda loop: replace(loop, in_order=not _only_accumulates(loop)))


def exit_early(mapped: MappedSchedule) -> MappedSchedule:
    """End a loop whose items all have one test on data, which is the same in each iteration.

    Once that fails nothing is written, so it fails in all later iterations too.
    """
    return _marked(mapped, lambda loop: replace(loop, exits=_has_one_test(loop)))


def _marked(mapped: MappedSchedule, change: Callable[[Loop], Loop]) -> MappedSchedule:
    def visit(node: Node) -> Body:
        return (change(node) if isinstance(node, Loop) and node.kind == "serial" else node,)

    return in_each_launch(mapped, lambda body: transformed(body, visit))


def _only_accumulates(loop: Loop) -> bool:
    """All its iterations add to the same cells, and write nothing else."""
    return all(
        item.write.accumulator and loop.var.name not in item.placed(item.write.address).loops
        for item in items(loop.body)
    )


def _has_one_test(loop: Loop) -> bool:
    found = list(items(loop.body))
    tests = {item.statement.store.when if item.statement.store else None for item in found}
    if len(tests) != 1 or not (test := tests.pop()):
        return False
    if any(item.accesses != item.statement.accesses for item in found) or _only_accumulates(loop):
        return False
    used = [index for node in walk([test]) for index in indices(node)]
    placed = {tuple(map(item.placed, used)) for item in found}
    inner = {var.name for var in variables((loop,))}
    is_fixed = len(placed) == 1 and all(inner.isdisjoint(index.loops) for index in placed.pop())
    # It is made outside the conditions around the items.
    loads = (node for node in walk([test]) if isinstance(node, Load))
    is_safe = not any(inside([*map(found[0].placed, x.point)], x.tensor.shape) for x in loads)
    return is_fixed and is_safe
