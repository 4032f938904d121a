"""The statements that can be fused, with the values that are cheaper computed again than stored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

from akgfix.ir.expr import Call, Coordinate, Expr, Load, Rewriter, cast, walk
from akgfix.ir.index import Index, point_of, ravel, tighten
from akgfix.poly.program import Program, Statement, accesses_of
from akgfix.vectorize.plan import Plan

_MOST_NODES = 96  # of a value that is inlined. A chain of them would otherwise grow without bound


def position_of(statement: Statement) -> Index:
    """The row-major number of an instance."""
    return ravel(point_of(statement.loops), [loop.extent for loop in statement.loops])


def is_reduction(statement: Statement) -> bool:
    return bool(statement.combine) and len(statement.write.address.loops) < len(statement.loops)


def regular_statements(plan: Plan) -> frozenset[str]:
    """Those of the filters in which each statement is elementwise or a plain reduction."""
    if not plan.is_free:
        return frozenset()
    statements, filters = plan.program.statements, plan.filters
    pairs = pairwise([None, *statements])
    others = {filters[s.name] for before, s in pairs if s and not _is_regular(s, before)}
    return frozenset(name for name, number in filters.items() if number not in others)


def _is_regular(statement: Statement, before: Statement | None) -> bool:
    store, write = statement.store, statement.write
    if not store or not statement.box_size or statement.where or write.may or store.time:
        return False
    own = [a for a in statement.accesses if a.tensor == write.tensor and not a.accumulator]
    if not is_reduction(statement):
        is_one_to_one = write.is_plain and len(write.address.loops) == len(statement.loops)
        return is_one_to_one and all(access.address == write.address for access in own)
    kept = [loop for loop in statement.loops if loop.name in write.address.loops]
    is_dense = write.address == ravel(point_of(kept), [loop.extent for loop in kept])
    is_started = before and before.role == "init" and before.write.tensor == write.tensor
    return bool(is_dense and before and is_started and _fills(before) and not own)


def _fills(statement: Statement) -> bool:
    write = statement.write
    is_whole = write.tensor.size == statement.box_size and write.address == position_of(statement)
    return is_whole and not statement.combine


def with_values_inlined(
    program: Program, names: Collection[str], recomputes: Callable[[Statement], bool]
) -> Program:
    """A temporary moves into the readers that want each element once.

    Any other reader computes a value for itself if that `recomputes`, and is made of inputs alone.
    It then no longer waits for the threads that store the value.
    """
    last_write = {s.write.tensor.name: n for n, s in enumerate(program.statements)}
    values: dict[str, Statement] = {}

    def expand(reader: Statement, load: Load) -> Expr | None:
        producer = values.get(load.tensor.name)
        if not producer or load.guard or any(index.data for index in load.point):
            return None
        address = ravel(load.point, load.tensor.shape)
        if any(access.is_tangled for access in (*producer.accesses, *reader.accesses)):
            return None  # one such subscript inside another is far longer than both
        if producer.box_size == reader.box_size and address == position_of(reader):
            is_wanted = load.tensor.name not in program.results
        else:
            sources = (access.tensor.name for access in producer.accesses[:-1])
            is_wanted = recomputes(producer) and last_write.keys().isdisjoint(sources)
        return _value_at(producer, load) if is_wanted else None

    statements = []
    for number, statement in enumerate(program.statements):
        if statement.name in names and statement.store:
            if any(access.tensor.name in values for access in statement.accesses):
                store = statement.store.rewritten(Rewriter(partial(expand, statement)))
                statement = replace(statement, store=store, accesses=accesses_of(store))
            if _is_settled(statement, number, last_write):
                values[statement.write.tensor.name] = statement
        statements.append(statement)
    return _without_unread(replace(program, statements=tuple(statements)), values)


def _is_settled(statement: Statement, number: int, last_write: Mapping[str, int]) -> bool:
    """It would compute the same at any later time."""
    assert statement.store
    *reads, write = statement.accesses
    return (
        _fills(statement)
        and last_write[write.tensor.name] == number
        and all(last_write.get(a.tensor.name, -1) < number and not a.data for a in reads)
        and all(index.variable or not index.terms for index in write.point)
        and sum(1 for _ in walk([statement.store.value])) <= _MOST_NODES
    )


def _value_at(producer: Statement, load: Load) -> Expr:
    assert producer.store
    pairs = zip(producer.write.point, load.point, strict=True)
    at = {own.variable.name: wanted for own, wanted in pairs if own.variable}
    moved: dict[Expr, Expr] = {}
    for node in walk([producer.store.value]):
        moved[node] = node
        if isinstance(node, Call):
            moved[node] = replace(node, args=tuple(moved[arg] for arg in node.args))
        elif isinstance(node, Coordinate):
            moved[node] = replace(node, index=node.index.substitute(at))
        elif isinstance(node, Load):
            point = tuple(index.substitute(at) for index in node.point)
            moved[node] = Load(node.tensor, point, tighten(i.substitute(at) for i in node.guard))
    return cast(moved[producer.store.value], load.dtype)


def _without_unread(program: Program, values: Mapping[str, Statement]) -> Program:
    needed, kept = set(program.results), []
    for statement in reversed(program.statements):
        name = statement.write.tensor.name
        if name in needed or values.get(name) is not statement:
            needed.update(access.tensor.name for access in statement.accesses)
            kept.append(statement)
    buffers = {n: t for n, t in program.buffers.items() if n in needed or n not in values}
    return Program(tuple(reversed(kept)), buffers, program.results)
