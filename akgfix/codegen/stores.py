"""What an item computes, as an assignment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, Rewriter, call, cast, select
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Index, Point, constant
from akgfix.ir.store import Store
from akgfix.mapping.schedule import Item, each_of
from akgfix.ops.base import identity
from akgfix.poly.program import Access

NAN_AT_ZERO = "nan at zero"  # of an index that is never negative, and the value for elsewhere


def store_of(item: Item) -> Store:
    store, write = item.statement.store, item.write
    assert store
    if item.transfer:
        combine, dtype = store.combine or "", write.tensor.dtype
        # Terms are added in the wider of the two types.
        terms = [cast(term, max(term.dtype, dtype, key=lambda d: d.size)) for term in _terms(item)]
        value = _folded(combine, terms) if terms else Const(identity(combine, dtype), dtype)
        return Store(write.tensor, write.point, value, (), combine if write.accumulator else None)
    if store.drops_nan:
        store = replace(store, value=_term_without_nan(store))
    pairs = zip(item.statement.accesses, item.sources, strict=False)
    if homes := {(a.tensor, a.point, a.guard): made for a, made in pairs if a != made}:
        store = store.rewritten(Rewriter(partial(_housed, homes)))
    if write == item.statement.write:
        return store
    value = cast(store.value, write.tensor.dtype)
    return replace(store, tensor=write.tensor, point=write.point, value=value)


def _term_without_nan(store: Store) -> Expr:
    """Any NaN but the first term becomes the neutral value. That one then spreads to the result."""
    assert store.combine
    kept = frozenset[str]().union(*(index.loops for index in store.point))
    number = sum((loop.index for loop in store.loops if loop.name not in kept), Index())
    term, neutral = (
        store.value,
        Const(identity(store.combine, store.value.dtype), store.value.dtype),
    )
    stand_in = Call(NAN_AT_ZERO, (Coordinate(number), neutral), term.dtype)
    return select(call("ne", term, term), stand_in, term)


def _housed(homes: Mapping[tuple[Tensor, Point, Guard], Access], load: Load) -> Load | None:
    home = homes.get((load.tensor, load.point, load.guard))
    return Load(home.tensor, home.point, home.guard) if home else None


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
