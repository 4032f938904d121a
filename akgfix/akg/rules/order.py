"""The order that AKG gives a kernel's filters, which decides the lead among equal templates.

It is that of a hash table in AKG's isl, whose keys are each statement's number and its number of
loops. A filter stands where the last of its statements lies, from the table's end.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from akgfix.ir.graph import Kernel
from akgfix.ir.sizes import may_differ
from akgfix.poly.program import Statement

# The table as AKG 2.9.0's dumps list it, as number/loops. It is known for the first ten statements.
_TABLE = """
    3/0 3/3 2/3 3/1 8/3 5/3 8/4 1/4 2/4 5/1 0/0 7/4 6/1 5/0 7/3 8/1 9/1 6/2 4/4 7/0 3/2 3/4 6/3 8/2 5/4
    9/2 2/1 4/3 6/0 9/3 8/0 1/3 7/1 0/3 0/2 4/1 2/2 0/4 7/2 9/0 4/2 5/2 0/1 9/4 6/4 1/2 2/0 4/0 1/0 1/1
"""  # noqa: E501
_LISTED = 10
_PLACES = {key: place for place, key in enumerate(_TABLE.split())}


def filter_places(
    kernel: Kernel, filters: Mapping[int, Sequence[Statement]], folds: bool
) -> dict[int, tuple[int, int]]:
    """A key by which to sort them. They hold only the statements that AKG compiles."""
    numbers = _numbers(kernel, [s for statements in filters.values() for s in statements])

    def place(statements: Sequence[Statement]) -> tuple[int, int]:
        listed = (s for s in statements if numbers[s] < _LISTED)
        keys = (f"{numbers[s]}/{_loops(s, statements, folds)}" for s in listed)
        last = max((_PLACES.get(key, -1) for key in keys), default=-1)
        return -last, -max((numbers[s] for s in statements), default=0)

    return {number: place(statements) for number, statements in filters.items()}


def _numbers(kernel: Kernel, statements: Sequence[Statement]) -> dict[Statement, int]:
    """AKG goes through the outputs in order, and numbers what each needs first."""
    writers: dict[str, list[Statement]] = {}
    for statement in statements:
        writers.setdefault(statement.write.tensor.name, []).append(statement)
    assigned = {op.output.name: op.inputs[0].name for op in kernel.ops if op.is_assignment}
    wanted = [*(assigned.get(t.name, t.name) for t in kernel.outputs), *writers]
    pending, seen = [(name, False) for name in reversed(wanted)], set()
    numbers: dict[Statement, int] = {}
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            numbers.update({s: n for n, s in enumerate(writers[name], len(numbers))})
        elif name in writers and name not in seen:
            seen.add(name)
            reads = [a.tensor.name for s in writers[name] for a in s.accesses[:-1]]
            pending += [(name, True), *((read, False) for read in reversed(reads))]
    return numbers


def _loops(statement: Statement, filter: Sequence[Statement], folds: bool) -> int:
    """Neighbouring loops merge where all of the filter's accesses run on from one to the next."""
    loops = [loop for loop in statement.loops if loop.static_extent > 1]
    if not folds or not loops:
        return len(loops)
    alike = [a.address for s in filter if s.loops == statement.loops for a in s.accesses]
    return 1 + sum(
        any(
            may_differ(at.step(outer.name) or 0, (at.step(inner.name) or 0) * inner.extent)
            for at in alike
        )
        for outer, inner in pairwise(loops)
    )
