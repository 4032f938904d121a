"""The bridge to isl. Only generated names go into isl text, never a name from a file."""

from __future__ import annotations

import copyreg
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import islpy as isl

from akgfix.ir.index import Data, Guard, Index, Point, Var, combine, format_guard
from akgfix.poly.parameters import NOT_AFFINE, parsed, size_in_isl
from akgfix.poly.program import Access, Statement
from akgfix.support.deadlines import within

Answer = TypeVar("Answer")
SECONDS = 2.0  # for one question
QUICK_OPERATIONS = 20_000  # nearly every question takes fewer

# islpy's own pickling fails on a relation that has one name on both sides.
for _kind in (isl.Map, isl.UnionMap):
    copyreg.pickle(_kind, lambda relation: (type(relation), (str(relation),)))


def bounded(question: Callable[[], Answer], patience: int = 1) -> Answer:
    """The answer to a question for isl, or a DeadlineError.

    A call into isl cannot be interrupted, and its count of operations is no clock: one may take
    a thousand times as long as another. So what is not answered at once goes to a child process.
    `patience` multiplies the operations that count as at once.
    """
    context = isl.DEFAULT_CONTEXT
    if context.get_max_operations():  # part of a larger question, whose count must go on
        answer = question()
        if _is_exhausted(context):
            raise isl.Error("out of operations")  # before the caller can remember a wrong answer
        return answer
    context.reset_operations()
    context.set_max_operations(patience * QUICK_OPERATIONS)
    try:
        answer = question()
        if not _is_exhausted(context):
            return answer
    except Exception:
        # isl reports exhaustion as whatever failed first, even as a syntax error or a None.
        if not _is_exhausted(context):
            raise
    finally:
        context.set_max_operations(0)
    return within(SECONDS, question)


def _is_exhausted(context: isl.Context) -> bool:
    try:
        isl.Space.set_alloc(context, 0, 1)
    except isl.Error:
        return True
    return False


def satisfiable(variables: Iterable[str], condition: str) -> bool:
    text = f"{{ [{', '.join(variables)}] : {condition} }}"
    return not bounded(lambda: parsed(isl.Set, text).is_empty())


class Notation:
    """Writes indices in isl's syntax. Each data subscript becomes a variable in its range."""

    def __init__(self, suffix: str = "") -> None:
        self._suffix = suffix
        self.data: dict[Data, str] = {}

    def name(self, atom: Var | Data) -> str:
        if isinstance(atom, Var):
            return atom.name + self._suffix
        return self.data.setdefault(atom, f"_d{len(self.data)}{self._suffix}")

    def __call__(self, index: Index) -> str:
        text = index.format(self.name, size_in_isl)
        return text if index.is_affine else NOT_AFFINE + text

    def point(self, point: Iterable[Index]) -> str:
        return "[" + ", ".join(map(self, point)) + "]"

    def loops(self, loops: Iterable[Var]) -> str:
        return "[" + ", ".join(map(self.name, loops)) + "]"

    def bounds(self, loops: Iterable[Var | Data], guard: Guard = ()) -> list[str]:
        box = [f"0 <= {self.name(loop)} < {size_in_isl(loop.extent)}" for loop in loops]
        marks = [NOT_AFFINE for index in guard if not index.is_affine]
        return box + format_guard(guard, self.name, size_in_isl) + marks


def conjunction(conditions: Sequence[str]) -> str:
    return " and ".join(conditions) or "true"


def domain_text(statement: Statement, name: str | None = None) -> str:
    say = Notation()
    bounds = say.bounds(statement.loops, statement.where)
    return (
        (name or statement.name)
        + say.loops(statement.loops)
        + (f" : {conjunction(bounds)}" if bounds else "")
    )


def domain(statement: Statement) -> isl.Set:
    return parsed(isl.Set, f"{{ {domain_text(statement)} }}")


def access_text(statement: Statement, access: Access, name: str | None = None) -> str:
    """S[loops] -> [point], for every element that the reference may touch."""
    say = Notation()
    # Without a guard that is not affine, a read only seems to touch more.
    guard = tuple(index for index in access.guard if index.is_affine)
    conditions = say.bounds(statement.loops, statement.where + guard)
    cell = [f"_a{axis}" for axis in range(len(access.point))]
    conditions += [f"{a} = {say(index)}" for a, index in zip(cell, access.point, strict=True)]
    if say.data:  # in the guard too, where a gather reads through a pad
        inner = conjunction(conditions + say.bounds(say.data))
        conditions = [f"exists ({', '.join(say.data.values())} : {inner})"]
    source = (name or statement.name) + say.loops(statement.loops)
    return f"{source} -> [{', '.join(cell)}] : {conjunction(conditions)}"


def function(statement: Statement, values: Point) -> isl.Map:
    """{ S[loops] -> [values] }"""
    say = Notation()
    unnamed = _parsed(f"{{ {say.loops(statement.loops)} -> {say.point(values)} }}")
    return unnamed.set_tuple_name(isl.dim_type.in_, statement.name)


_parsed = lru_cache(maxsize=512)(partial(parsed, isl.Map))


def index_of(aff: isl.Aff, variables: Sequence[Index]) -> Index:
    """An isl expression as an index; `variables` stand for its input dimensions."""
    denominator = aff.get_denominator_val().to_python()
    whole = aff.scale_val(isl.Val(denominator)) if denominator != 1 else aff
    terms = [
        (variable, whole.get_coefficient_val(isl.dim_type.in_, n).to_python())
        for n, variable in enumerate(variables)
    ]
    for n in range(whole.dim(isl.dim_type.div)):
        if scale := whole.get_coefficient_val(isl.dim_type.div, n).to_python():
            terms.append((index_of(whole.get_div(n), variables), scale))
    result = combine(terms, whole.get_constant_val().to_python())
    return result // denominator if denominator != 1 else result


def coordinates(point: isl.Point) -> list[int]:
    count = point.get_space().dim(isl.dim_type.set)
    return [point.get_coordinate_val(isl.dim_type.set, n).to_python() for n in range(count)]


def instance_text(name: str, values: Mapping[str, int]) -> str:
    return f"{name}[{', '.join(f'{loop}={value}' for loop, value in values.items())}]"


def each(items: Any) -> list[Any]:
    """The elements of an isl list."""
    return [items.get_at(n) for n in range(len(items))]
