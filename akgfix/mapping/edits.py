"""Make a mapped schedule's body anew, node by node."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from akgfix.ir.index import Guard, Index
from akgfix.mapping.schedule import (
    Barrier,
    Body,
    Concurrent,
    If,
    Item,
    MappedSchedule,
    Node,
    Unravel,
    either,
    guarded,
)


def with_bodies(node: Node, change: Callable[[Body], Body]) -> Node:
    """With each of the bodies that lie directly in it changed."""
    if isinstance(node, Item | Barrier):
        return node
    if isinstance(node, Concurrent):
        return Concurrent(tuple(map(change, node.branches)))
    if isinstance(node, If):
        return replace(node, body=change(node.body), otherwise=change(node.otherwise))
    return replace(node, body=change(node.body))


def transformed(body: Body, visit: Callable[[Node], Body]) -> Body:
    """Each node gives way to what `visit` makes of it, the innermost first."""
    rebuilt = (with_bodies(node, lambda inner: transformed(inner, visit)) for node in body)
    return tuple(made for node in rebuilt for made in visit(node))


def with_items(body: Body, change: Callable[[Item], Item]) -> Body:
    return transformed(body, lambda node: (change(node) if isinstance(node, Item) else node,))


def in_each_launch(mapped: MappedSchedule, change: Callable[[Body], Body]) -> MappedSchedule:
    launches = (replace(launch, body=change(launch.body)) for launch in mapped.launches)
    return replace(mapped, launches=tuple(launches))


def substituted(body: Body, values: Mapping[str, Index]) -> Body:
    """With variables replaced that are set outside it. A test that is thereby settled goes."""

    def visit(node: Node) -> Body:
        if isinstance(node, Item):
            return (replace(node, then=(*node.then, values)),)
        if isinstance(node, Unravel):
            return (replace(node, number=node.number.substitute(values)),)
        if isinstance(node, If):
            (guard,) = node.cases
            return either(tuple(i.substitute(values) for i in guard), node.body, node.otherwise)
        return (node,)

    return transformed(body, visit)


def factored(body: Body) -> tuple[Guard, Body]:
    """The conditions that all of its nodes lie under, and the nodes without them."""
    tests = [n for n in body if isinstance(n, If) and len(n.cases) == 1 and not n.otherwise]
    if not body or len(tests) < len(body):
        return (), body
    parts = [
        (test.cases[0] + guard, rest) for test in tests for guard, rest in [factored(test.body)]
    ]
    shared = tuple(dict.fromkeys(c for c in parts[0][0] if all(c in guard for guard, _ in parts)))
    left = (guarded(tuple(c for c in guard if c not in shared), rest) for guard, rest in parts)
    return shared, tuple(node for part in left for node in part)
