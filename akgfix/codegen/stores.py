"""What an item computes, as an assignment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.ir.expr import Const, Expr, Load, call, cast
from akgfix.ir.index import constant
from akgfix.ir.store import Store
from akgfix.mapping.schedule import Item, each_of
from akgfix.ops.base import identity
from akgfix.support.errors import UnsupportedError


def store_of(item: Item) -> Store:
    store, write = item.statement.store, item.write
    assert store
    if item.transfer:
        terms, combine, dtype = list(_terms(item)), store.combine or "", write.tensor.dtype
        value = _folded(combine, terms) if terms else Const(identity(combine, dtype), dtype)
        return Store(write.tensor, write.point, value, (), combine if write.accumulator else None)
    if item.sources != item.statement.accesses[: len(item.sources)]:
        raise UnsupportedError(f"{item.statement.name} reads a stand-in, which cannot be printed")
    if write == item.statement.write:
        return store
    value = cast(store.value, write.tensor.dtype)
    return replace(store, tensor=write.tensor, point=write.point, value=value)


def _terms(item: Item) -> Iterator[Load]:
    for source in item.sources:
        each = each_of(source)
        for n in range(each.extent if each else 1):
            at = {each.name: constant(n)} if each else {}
            yield Load(source.tensor, tuple(index.substitute(at) for index in source.point))


def _folded(combine: str, terms: Sequence[Expr]) -> Expr:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return call(combine, _folded(combine, terms[:half]), _folded(combine, terms[half:]))
