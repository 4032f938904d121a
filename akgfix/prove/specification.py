"""The specification: a mapped schedule runs the caller's statements, with values inlined at most.

All other obligations are about the mapped schedule's own program, and rest on this one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, cast, indices
from akgfix.ir.index import Data, Index, Point, Var, tighten
from akgfix.ir.sizes import always_equal, may_differ
from akgfix.mapping.schedule import MappedSchedule, items
from akgfix.poly.program import Program, Statement, accesses_of
from akgfix.prove.verdict import Cause, UnknownError

# Substitutions that, made in turn, give the loops of an inlined statement in terms of its reader's.
_Place = tuple[Mapping[str, Index], ...]
_Pair = tuple[Expr, _Place, Statement, Expr]  # specified, where, in which statement; and as made


def require_specified(specification: Program, mapped: MappedSchedule) -> None:
    program = mapped.program
    for item in (item for launch in mapped.launches for item in items(launch.body)):
        name = item.statement.name
        _require(program.by_name.get(name) is item.statement, f"{name} is no statement of it")
    if program is specification:
        return
    has_buffers = all(specification.buffers.get(n) == t for n, t in program.buffers.items())
    _require(has_buffers and program.results == specification.results, "it has other tensors")
    kept = [name for name in specification.by_name if name in program.by_name]
    _require(kept == [s.name for s in program.statements], "it has other statements")
    writers: dict[str, list[Statement]] = {}
    for statement in specification.statements:
        writers.setdefault(statement.write.tensor.name, []).append(statement)
    for wanted in specification.statements:
        if made := program.by_name.get(wanted.name):
            is_same = made is wanted or _computes_the_same(wanted, made, writers)
            _require(is_same, f"{wanted.name} is not seen to compute the same")
        else:
            _require(_is_unseen(wanted, program), f"{wanted.name} is left out")


def _require(holds: bool, difference: str) -> None:
    if not holds:
        raise UnknownError(Cause.UNMODELLED, f"the code departs from the kernel: {difference}")


def _all_before(first: Statement, second: Statement) -> bool:
    for a, b in zip(first.time, second.time, strict=False):
        if a.terms or b.terms:
            return False
        if may_differ(a.const, b.const):
            return a.const < b.const
    return False


def _is_unseen(dropped: Statement, program: Program) -> bool:
    name = dropped.write.tensor.name
    users = (program.by_name[user] for user in program.users.get(name, ()))
    return name not in program.results and all(_all_before(user, dropped) for user in users)


def _computes_the_same(
    wanted: Statement, made: Statement, writers: Mapping[str, list[Statement]]
) -> bool:
    ours, theirs = wanted.store, made.store
    if not ours or not theirs or made.accesses != accesses_of(theirs):
        return False
    if (ours.when is None) != (theirs.when is None) or _frame(wanted) != _frame(made):
        return False
    cells = (Load(store.tensor, store.point) for store in (ours, theirs))
    roots = [(ours.value, theirs.value), tuple(cells)]
    if ours.when and theirs.when:
        roots.append((ours.when, theirs.when))
    todo: list[_Pair] = [(a, (), wanted, b) for a, b in roots]
    seen: dict[tuple[Expr, int, Expr], _Place] = {}  # it keeps each place, so that no id recurs
    while todo:
        specified, place, statement, node = todo.pop()
        if (specified is node and not place) or (specified, id(place), node) in seen:
            continue
        seen[specified, id(place), node] = place
        if (operands := _operands(specified, place, node)) is not None:
            todo += ((a, place, statement, b) for a, b in operands)
        elif isinstance(specified, Load) and (source := _producer(specified, statement, writers)):
            todo.append(_inlined(specified, place, source, node))
        else:
            return False
    return True


def _frame(statement: Statement) -> object:
    """All of it but its expressions."""
    store = statement.store
    assert store
    own = (store.tensor, store.loops, store.combine, store.unordered, store.drops_nan)
    return statement.loops, statement.where, statement.time, statement.combine, own


def _operands(specified: Expr, place: _Place, node: Expr) -> list[tuple[Expr, Expr]] | None:
    """If the two nodes are alike, the pairs below them that must be so too."""
    if type(specified) is not type(node) or specified.dtype != node.dtype:
        return None
    if isinstance(specified, Call) and isinstance(node, Call):
        is_alike = (specified.function, len(specified.args)) == (node.function, len(node.args))
        return list(zip(specified.args, node.args, strict=True)) if is_alike else None
    if isinstance(specified, Const) and isinstance(node, Const):
        return [] if repr(specified.value) == repr(node.value) else None  # -0.0 is not 0.0

    def placed(point: Point) -> Point:
        return tuple(reduce(Index.substitute, place, index) for index in point)

    if isinstance(specified, Load):
        specified = Load(
            specified.tensor, placed(specified.point), tighten(placed(specified.guard))
        )
        if isinstance(node, Load) and specified.tensor != node.tensor:
            return None
    elif isinstance(specified, Coordinate):
        specified = replace(specified, index=placed((specified.index,))[0])
    (ours, our_data), (theirs, their_data) = map(_without_data, (specified, node))
    return list(zip(our_data, their_data, strict=True)) if ours == theirs else None


def _without_data(node: Expr) -> tuple[Point, list[Expr]]:
    """Its subscripts with a numbered variable for each value that they read, and those values."""
    values: list[Expr] = []

    def numbered(atom: Var | Data) -> Index | None:
        if not isinstance(atom, Data):
            return None
        values.append(atom.value)
        return Var(f"_data{len(values)}", atom.extent).index

    return tuple(i.replace(numbered) if i.data else i for i in indices(node)), values


def _producer(
    load: Load, reader: Statement, writers: Mapping[str, list[Statement]]
) -> Statement | None:
    """The statement whose value the load gets, if that would be the same at any later time."""
    *earlier, last = writers.get(load.tensor.name) or [reader]
    write = last.write
    if load.guard or last.combine or last.where or write.may or not _all_before(last, reader):
        return None
    subscripts = [index.variable for index in write.point if index.terms or index.const]
    extents = [index.high + 1 for index in write.point]
    fills = len(subscripts) == len(last.loops) and {*subscripts} == {*last.loops}
    if not fills or not always_equal(tuple(extents), write.tensor.shape):
        return None
    sources = (s for read in last.accesses[:-1] for s in writers.get(read.tensor.name, ()))
    return last if all(_all_before(other, last) for other in (*earlier, *sources)) else None


def _inlined(load: Load, place: _Place, producer: Statement, node: Expr) -> _Pair:
    assert producer.store
    pairs: Iterator[tuple[Index, Index]] = zip(producer.write.point, load.point, strict=True)
    at = {own.variable.name: index for own, index in pairs if own.variable}
    return cast(producer.store.value, load.dtype), (at, *place), producer, node
