"""What an item computes, as an assignment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from akgfix.ir.dtypes import FLOAT64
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
        terms = [load for source in item.sources for load in _loads(source)]
        value: Expr = _folded(combine, terms) if terms else Const(identity(combine, dtype), dtype)
        if value.dtype.size < dtype.size:  # the total is added in the wider of the two types
            value = cast(value, dtype)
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


def stored_value(item: Item, store: Store) -> Expr:
    dtype = store.tensor.dtype
    if not store.combine or item.update == "atomic":
        return cast(store.value, dtype)
    before = cast(Load(store.tensor, store.point), store.value.dtype)
    return cast(call(store.combine, before, store.value), dtype)


def widened_terms(item: Item, store: Store, register: int) -> Expr | None:
    """The narrower floats, if it adds a register of them to as many float64 accumulators."""
    value, is_promoted = store.value, store.tensor != item.statement.write.tensor
    if store.combine != "add" or store.when or not is_promoted or item.forwarded:
        return None
    if store.tensor.dtype != FLOAT64 or register == 1 or item.widths[-1] != register:
        return None
    if not isinstance(value, Call) or value.function != "cast" or value.dtype != FLOAT64:
        return None
    (terms,) = value.args
    return terms if terms.dtype.is_float and terms.dtype != FLOAT64 else None


@lru_cache(maxsize=16)
def positions_of(item: Item) -> dict[tuple[str, Point, Guard], int]:
    """For each load of its store, the access that it is."""
    return {
        (read.tensor.name, load.point, read.guard): position
        for position, read in enumerate(item.accesses[:-1])
        for load in _loads(read)
    }


def _term_without_nan(store: Store) -> Expr:
    """Any NaN but the first term becomes the neutral value. That one then spreads to the result."""
    assert store.combine
    kept = frozenset[str]().union(*(index.loops for index in store.point))
    number = sum((loop.index for loop in store.loops if loop.name not in kept), Index())
    term = store.value
    neutral = Const(identity(store.combine, term.dtype), term.dtype)
    in_its_place = Call(NAN_AT_ZERO, (Coordinate(number), neutral), term.dtype)
    return select(call("ne", term, term), in_its_place, term)


def _housed(homes: Mapping[tuple[Tensor, Point, Guard], Access], load: Load) -> Load | None:
    home = homes.get((load.tensor, load.point, load.guard))
    return Load(home.tensor, home.point, home.guard) if home else None


def _loads(read: Access) -> Iterator[Load]:
    each = each_of(read)
    for n in range(each.static_extent if each else 1):
        at = {each.name: constant(n)} if each else {}
        yield Load(read.tensor, tuple(index.substitute(at) for index in read.point))


def _folded(combine: str, terms: Sequence[Expr]) -> Expr:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return call(combine, _folded(combine, terms[:half]), _folded(combine, terms[half:]))
