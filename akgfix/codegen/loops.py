"""Print the loops and conditions of a mapped schedule, which look alike in C and CUDA."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import groupby

from akgfix.codegen.body import UNPRINTABLE, BodyPrinter
from akgfix.ir.index import Index, Var, constant, unravel
from akgfix.ir.sizes import is_symbolic, known, may_differ, product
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


def _print_unravel(node: Unravel, printer: BodyPrinter) -> None:
    out, shape = printer.out, [var.extent for var in node.point]
    number = Var("_number", product(shape))
    test = printer.test((node.number, number.extent - 1 - node.number))
    with out.block(f"if ({test})" if test else ""):
        moving = [var for var in node.point if may_differ(var.extent, 1)]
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
        if any(item.lane != loop.var for item in items(loop.body)):  # it was proved to run in turn
            raise UnsupportedError(UNPRINTABLE)
        printer.print_items(_items(loop.body), loop)
    elif loop.shuffles:
        printer.shuffled(loop)
    else:
        firsts, lasts, body = _bounds(loop)
        print_for(loop, _best("max", firsts, printer), _best("min", lasts, printer), body, printer)


def print_for(loop: Loop, first: str, last: str, body: Body, printer: BodyPrinter) -> None:
    name, bound = loop.var.name, "" if last.isdigit() else f", {loop.var.name}_last = {last}"
    if loop.unroll > 1:
        printer.out.add(f"UNROLL({loop.unroll})")
    test = f"{name} <= {name}_last" if bound else f"{name} <= {last}"
    with printer.out.block(f"for (index_t {name} = {first}{bound}; {test}; ++{name})"):
        if loop.in_order:
            printer.out.add("IN_ORDER;")
        if loop.exits:
            printer.out.add(f"if (!{printer.condition(next(items(loop.body))).text}) break;")
        print_body(body, printer)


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
            if known(step) > 0:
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
