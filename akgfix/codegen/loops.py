"""The loop IR that every printer reads. isl's AST generator finds its bounds and conditions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import islpy as isl

from akgfix.ir.index import Guard, Var
from akgfix.mapping.work import LANE, Kind, Loop, Work
from akgfix.poly.relations import Notation, conjunction, each
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import UnsupportedError


@dataclass(frozen=True, slots=True)
class For:
    """for (name = first; test; name += step). Expressions are in the syntax of C and CUDA."""

    name: str
    first: str
    test: str
    step: str
    kind: Kind
    extent: int  # of a parallel loop: its values lie from 0 up to this
    trips: int | None  # when it runs from 0 in steps of 1 to a constant bound
    body: tuple[Code, ...]


@dataclass(frozen=True, slots=True)
class If:
    test: str
    body: tuple[Code, ...]
    otherwise: tuple[Code, ...]


@dataclass(frozen=True, slots=True)
class Do:
    work: Work
    values: tuple[tuple[str, str], ...]  # of the loops that the work's indices name


Code = For | If | Do


def leaves(code: tuple[Code, ...]) -> Iterator[Do]:
    for node in code:
        if isinstance(node, Do):
            yield node
        else:
            yield from leaves(node.body + (node.otherwise if isinstance(node, If) else ()))


@dataclass(frozen=True, slots=True)
class _Placed:
    work: Work
    loops: tuple[Loop, ...]
    positions: tuple[int, ...]
    guard: Guard


def _place(
    node: Loop | Work, loops: tuple[Loop, ...], positions: tuple[int, ...]
) -> Iterator[_Placed]:
    if isinstance(node, Loop):
        for position, child in enumerate(node.body):
            yield from _place(child, (*loops, node), (*positions, position))
    elif node.items:
        # Affine conditions that all items share, and no lane affects, become loop bounds.
        common = tuple(
            index
            for index in node.items[0].inside
            if LANE not in index.loops
            and all(isinstance(atom, Var) for atom in index.atoms())
            and all(index in item.inside for item in node.items)
        )
        items = (
            replace(i, inside=tuple(c for c in i.inside if c not in common)) for i in node.items
        )
        yield _Placed(replace(node, items=tuple(items)), loops, positions, common)


def generate(root: Loop | Work) -> tuple[Code, ...]:
    placed = list(_place(root, (), ()))
    depth, say, maps = max((len(p.loops) for p in placed), default=0), Notation(), []
    for number, p in enumerate(placed):
        variables = [loop.var for loop in p.loops]
        time = [
            text
            for var, n in zip(variables, p.positions, strict=True)
            for text in (var.name, str(n))
        ]
        time += ["0"] * (2 * depth + 1 - len(time))
        bounds = conjunction(say.bounds(variables, p.guard))
        maps.append(f"W{number}{say.loops(variables)} -> [{', '.join(time)}] : {bounds}")
    try:
        with nullcontext():
            schedule = isl.UnionMap("{" + "; ".join(maps) + "}")
            dimensions = ", ".join(f"t{n}" for n in range(2 * depth + 1))
            build = isl.AstBuild.from_context(isl.Set("{ : }"))
            # One copy of each body: without this, isl peels loops and duplicates the work.
            build = build.set_options(isl.UnionMap(f"{{ [{dimensions}] -> atomic[x] }}"))
            return _convert(build.node_from_schedule_map(schedule), placed)
    except DeadlineError as error:
        raise UnsupportedError(f"no loops can be made: {error}") from None


def _convert(node: isl.AstNode, placed: list[_Placed]) -> tuple[Code, ...]:
    types, kind = isl.ast_node_type, node.get_type()
    if kind == types.block:
        return tuple(
            c for child in each(node.block_get_children()) for c in _convert(child, placed)
        )
    if kind == types.if_:
        otherwise = _convert(node.if_get_else_node(), placed) if node.if_has_else_node() else ()
        body = _convert(node.if_get_then_node(), placed)
        return (If(node.if_get_cond().to_C_str(), body, otherwise),)
    if kind == types.user:
        call = node.user_get_expr()
        own = placed[int(call.get_op_arg(0).get_id().get_name()[1:])]
        values = (
            (loop.var.name, call.get_op_arg(n).to_C_str()) for n, loop in enumerate(own.loops, 1)
        )
        return (Do(own.work, tuple(values)),)
    name, body = node.for_get_iterator().to_C_str(), _convert(node.for_get_body(), placed)
    first, test, step = (
        e.to_C_str() for e in (node.for_get_init(), node.for_get_cond(), node.for_get_inc())
    )
    inside = next(leaves(body)).work
    level, between_loops = divmod(int(name[1:]), 2)
    loops = next(p.loops for p in placed if p.work is inside)
    loop = None if between_loops or level >= len(loops) else loops[level]
    own_kind, extent = (loop.kind, loop.var.extent) if loop else ("serial", 0)
    bound = test.removeprefix(f"{name} <= ")
    trips = int(bound) + 1 if (first, step) == ("0", "1") and bound.isdigit() else None
    return (For(name, first, test, step, own_kind, extent, trips, body),)
