"""Late inlining: a pass that computes a stored value where it is read.

    S0: t[i] = exp(x[i])      becomes      S1: y[i] = exp(x[i]) + 1
    S1: y[i] = t[i] + 1

The statements of a Program are AKG's, so that its filters are. Our own code can do with fewer.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from akgfix.ir.expr import Call, Coordinate, Expr, Load, Rewriter, cast, walk
from akgfix.ir.index import ravel, tighten
from akgfix.ir.sizes import always_equal
from akgfix.poly.program import Program, Statement, accesses_of

_MOST_NODES = 96  # of a value that is inlined. A chain of them would otherwise grow without bound


@dataclass(frozen=True, slots=True)
class Use:
    """A read that could be replaced by the value that it gets."""

    producer: Statement
    reader: Statement
    is_one_to_one: bool  # each instance of the reader wants an element of its own
    is_of_inputs: bool  # the value is made of tensors that no statement writes


def with_values_inlined(
    program: Program, is_wanted: Callable[[Use], bool]
) -> tuple[Program, dict[str, tuple[str, ...]]]:
    """The new program, and for each reader the statements that were inlined into it.

    A temporary that nothing reads any longer is dropped.
    """
    last_write = {s.write.tensor.name: n for n, s in enumerate(program.statements)}
    values: dict[str, Statement] = {}
    inlined: dict[str, dict[str, None]] = {}

    def expand(reader: Statement, load: Load) -> Expr | None:
        producer = values.get(load.tensor.name)
        if not producer or load.guard or any(index.data for index in load.point):
            return None
        if any(access.is_tangled for access in (*producer.accesses, *reader.accesses)):
            return None  # one such subscript inside another is far longer than both
        is_as_large = always_equal(producer.box_size, reader.box_size)
        is_one_to_one = is_as_large and ravel(load.point, load.tensor.shape) == reader.position
        sources = (access.tensor.name for access in producer.accesses[:-1])
        if not is_wanted(
            Use(producer, reader, is_one_to_one, last_write.keys().isdisjoint(sources))
        ):
            return None
        inlined.setdefault(reader.name, {})[producer.name] = None
        return _value_at(producer, load)

    statements = []
    for number, statement in enumerate(program.statements):
        if statement.store and any(a.tensor.name in values for a in statement.accesses):
            store = statement.store.rewritten(Rewriter(partial(expand, statement)))
            if statement.name in inlined:
                statement = replace(statement, store=store, accesses=accesses_of(store))
        if _is_settled(statement, number, last_write):
            values[statement.write.tensor.name] = statement
        statements.append(statement)
    if not inlined:
        return program, {}
    kept = _without_unread(replace(program, statements=tuple(statements)), values)
    return kept, {reader: tuple(producers) for reader, producers in inlined.items()}


def _is_settled(statement: Statement, number: int, last_write: Mapping[str, int]) -> bool:
    """It would compute the same at any later time."""
    *reads, write = statement.accesses
    return (
        statement.store is not None
        and statement.fills_its_tensor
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
    return replace(program, statements=tuple(reversed(kept)), buffers=buffers)
