"""Print the loops and conditions of a mapped schedule, which look alike in C and CUDA."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby, zip_longest

from akgfix.codegen.body import UNPRINTABLE, BodyPrinter
from akgfix.ir.expr import Load, indices, walk
from akgfix.ir.index import Index, Var, constant, inside, unravel
from akgfix.ir.sizes import is_symbolic
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    If,
    Item,
    Loop,
    Node,
    Unravel,
    guarded,
    items,
    nodes,
    variables,
)
from akgfix.support.errors import UnsupportedError


def print_body(body: Body, printer: BodyPrinter) -> None:
    for straight, run in groupby(body, lambda node: isinstance(node, Item)):
        if straight:
            printer.print_items(_items(run), None)
        else:
            for node in run:
                _print_node(node, printer)


def _items(run: Iterable[Node]) -> list[Item]:
    found = []
    for node in run:
        if not isinstance(node, Item) or not node.statement.store or node.update == "group":
            raise UnsupportedError(UNPRINTABLE)
        found.append(node)
    return found


def _print_node(node: Node, printer: BodyPrinter) -> None:
    out = printer.out
    if isinstance(node, Loop):
        _print_loop(node, printer)
    elif isinstance(node, If):
        if node.remark:
            out.add(f"/* {node.remark} */")
        test = " || ".join(printer.test(case) or "1" for case in node.cases) or "0"
        with out.block(f"if ({test})" if test != "1" or node.otherwise else ""):
            print_body(node.body, printer)
        if node.otherwise:
            with out.block("else"):
                print_body(node.otherwise, printer)
    elif isinstance(node, Unravel):
        _print_unravel(node, printer)
    elif isinstance(node, Allocate) and not node.by_element:
        with out.block() if node.tensors else nullcontext():
            for tensor in node.tensors:
                printer.declare(tensor, node.space)
            print_body(node.body, printer)
    elif isinstance(node, Barrier):
        printer.barrier()
    else:
        raise UnsupportedError(UNPRINTABLE)


def threaded_loops(body: Body) -> list[Loop]:
    loop = body[0] if len(body) == 1 else None
    is_threaded = isinstance(loop, Loop) and loop.kind == "threads"
    return [loop, *threaded_loops(loop.body)] if isinstance(loop, Loop) and is_threaded else []


def has_threads(body: Body) -> bool:
    return any(isinstance(node, Loop) and node.kind == "threads" for node in nodes(body))


def print_stage(
    body: Body, printer: BodyPrinter, share: Callable[[list[Loop]], None], is_first: str
) -> None:
    """What every thread runs: its `share` of the threaded loops, if there are any.

    Those may lie under a condition on the sizes. Other work is for the thread that `is_first`.
    """
    test = body[0] if len(body) == 1 else None
    if loops := threaded_loops(body):
        share(loops)
    elif isinstance(test, If) and has_threads(body):
        with printer.out.block(f"if ({printer.test(test.cases[0]) or 1})"):
            print_stage(test.body, printer, share, is_first)
        with printer.out.block("else"):
            print_stage(test.otherwise, printer, share, is_first)
    elif body:
        with printer.out.block(f"if ({is_first})"):
            print_body(body, printer)


def _print_unravel(node: Unravel, printer: BodyPrinter) -> None:
    out, shape = printer.out, [var.extent for var in node.point]
    number = Var("_number", math.prod(shape))
    test = printer.test((node.number, number.extent - 1 - node.number))
    with out.block(f"if ({test})" if test else ""):
        moving = [var for var in node.point if var.extent > 1]
        if len(moving) > 1:
            out.add(f"const index_t {number.name} = {printer.text(node.number)};")
        values = (
            unravel(number.index, [var.extent for var in moving]) if moving[1:] else [node.number]
        )
        for var, value in zip(moving, values, strict=False):
            out.add(f"const index_t {var.name} = {printer.text(value)};")
        print_body(node.body, printer)


def _print_loop(loop: Loop, printer: BodyPrinter) -> None:
    if loop.kind == "lanes":
        _print_lanes(_items(loop.body), loop.var, loop.unroll, printer)
        return
    if not printer.as_one_step(loop):
        firsts, lasts, body = _bounds(loop)
        print_for(loop, _best("max", firsts, printer), _best("min", lasts, printer), body, printer)


def _print_lanes(found: list[Item], lane: Var, copies: int, printer: BodyPrinter) -> None:
    """Several copies take turns line by line, so that the processor overlaps them."""
    part, lines = Var(lane.name, lane.extent // copies), printer.out.lines
    start, printed = len(lines), []
    for n in range(copies):
        shift = ({lane.name: part.index + n * part.extent},) * (copies > 1)
        narrowed = (
            replace(
                i,
                lane=i.lane and part,
                then=i.then + shift,
                widths=tuple(min(w, part.extent) for w in i.widths),
            )
            for i in found
        )
        printer.print_items(list(narrowed) if copies > 1 else found, part)
        printed.append(lines[start + bool(n) :])  # with one comment for all
        del lines[start:]
    lines += printed[0][:1]
    printed[0] = printed[0][1:]
    lines += (line for turn in zip_longest(*printed) for line in turn if line)


def print_for(loop: Loop, first: str, last: str, body: Body, printer: BodyPrinter) -> None:
    name, bound = loop.var.name, "" if last.isdigit() else f", {loop.var.name}_last = {last}"
    if loop.unroll > 1:
        printer.out.add(f"UNROLL({loop.unroll})")
    test = f"{name} <= {name}_last" if bound else f"{name} <= {last}"
    with printer.out.block(f"for (index_t {name} = {first}{bound}; {test}; ++{name})"):
        if loop.kind == "serial" and not _only_accumulates(loop):
            printer.out.add("IN_ORDER;")
            if switch := _switch_of(loop):
                printer.out.add(f"if (!{printer.condition(switch).text}) break;")
        print_body(body, printer)


def _switch_of(loop: Loop) -> Item | None:
    """An item with the test that all of the loop's work has, if that is the same in each iteration.

    Once it fails nothing is written, so it fails in all later iterations too.
    """
    found = list(items(loop.body))
    tests = {None if i.transfer or not i.statement.store else i.statement.store.when for i in found}
    if len(tests) != 1 or not (test := tests.pop()):
        return None
    used = [index for node in walk([test]) for index in indices(node)]
    placed = {tuple(map(item.placed, used)) for item in found}
    inner = {var.name for var in variables((loop,))}
    is_fixed = len(placed) == 1 and all(inner.isdisjoint(index.loops) for index in placed.pop())
    # It is made outside the conditions around the items.
    loads = (node for node in walk([test]) if isinstance(node, Load))
    is_safe = not any(inside([*map(found[0].placed, x.point)], x.tensor.shape) for x in loads)
    return found[0] if is_fixed and is_safe else None


def _only_accumulates(loop: Loop) -> bool:
    """All its iterations add to the same cells, and write nothing else."""
    return all(
        item.write.accumulator and loop.var.name not in item.placed(item.write.address).loops
        for item in items(loop.body)
    )


def _bounds(loop: Loop) -> tuple[list[Index], list[Index], Body]:
    """A loop's lower and upper bounds, with any that a condition on all of its body amounts to."""
    firsts, lasts = [constant(0)], [constant(loop.var.extent - 1)]
    test = loop.body[0] if len(loop.body) == 1 else None
    if not isinstance(test, If) or test.otherwise or len(test.cases) != 1:
        return firsts, lasts, loop.body
    left = []
    for condition in test.cases[0]:
        if (step := condition.step(loop.var.name)) and not is_symbolic([step]):
            # step * var + rest >= 0
            limit = (condition - loop.var.index * step) // abs(step)
            if step > 0:
                firsts.append(limit * -1)
            else:
                lasts.append(limit)
        else:
            left.append(condition)
    return firsts, lasts, guarded(tuple(left), test.body)


def _best(function: str, bounds: list[Index], printer: BodyPrinter) -> str:
    first, *others = map(printer.text, bounds)
    for other in others:
        first = f"{function}({first}, {other})"
    return first
