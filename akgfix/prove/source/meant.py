"""What the composite says that each result is: a term in the inputs as they were on entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.expr import Coordinate, Expr, Load, guarded
from akgfix.ir.graph import Kernel, Names, Tensor
from akgfix.ir.index import Index, Var, point_of, ravel, tighten, unravel
from akgfix.ir.sizes import known, product
from akgfix.ir.store import Store
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import Arguments
from akgfix.poly.dataflow import flow_of
from akgfix.poly.inline import buffer_of, lower
from akgfix.prove.arithmetic.terms import PLAIN_FOLDS, Partition, Terms
from akgfix.prove.verdict import Cause, UnknownError
from akgfix.support.limits import within

ELEMENT = "element"  # the loop over a tensor, which its term is in
_MOST_NODES = 50_000


@dataclass(frozen=True, slots=True)
class Fold:
    """One of the composite's reductions."""

    partition: Partition
    combine: str
    body: Expr


@dataclass(frozen=True, slots=True)
class Specification:
    terms: Terms
    results: Mapping[str, Expr]  # by the names of the arguments
    folds: Sequence[Fold] = ()


def flat(tensor: Tensor) -> Tensor:
    buffer = buffer_of(tensor)
    return Tensor(buffer.name, (buffer.size,), buffer.dtype)


def element_of(tensor: Tensor) -> Index:
    return Var(ELEMENT, buffer_of(tensor).size).index


def as_it_was(terms: Terms, tensor: Tensor) -> Expr:
    return terms.load(flat(tensor), element_of(tensor))


def meaning_of(kernel: Kernel, arguments: Arguments) -> Specification:
    names, inputs = Names.of(kernel), {tensor.name for tensor in kernel.inputs}
    flow = flow_of(kernel, names, inputs.__contains__)
    explicit = (t.name for op in flow.ops if OPERATORS[op.name].stores for t in op.outputs)
    stored = {*explicit, *(value.name for _, value in flow.deliveries)}
    definer = _Definer(kernel.inputs)
    for stores in lower(flow, stored, names):
        for store in stores:
            definer.add(store)
    slots = (slot.name for slot in arguments.outputs if slot.name in arguments.results)
    results = {
        argument.name if argument.name in inputs else next(slots): definer.known[value.name]
        for argument, value in flow.deliveries
    }
    return Specification(definer.terms, results, definer.folds)


def _at(loops: Sequence[Var], number: Index) -> dict[str, Index]:
    """The point with that row-major number."""
    point = unravel(number, [loop.extent for loop in loops])
    return dict(zip((loop.name for loop in loops), point, strict=True))


def _number(loops: Sequence[Var]) -> Index:
    return ravel(point_of(loops), [loop.extent for loop in loops])


class _Definer:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.terms = Terms()
        self.known = {tensor.name: as_it_was(self.terms, tensor) for tensor in inputs}
        self.folds: list[Fold] = []
        self._partitions: dict[object, Partition] = {}

    def add(self, store: Store) -> None:
        tensor, address = store.tensor, ravel(store.point, store.tensor.shape)
        count = known(product(loop.extent for loop in store.loops))
        is_in_order = (count, address) == (tensor.static_size, _number(store.loops))
        if store.when or address.data or any(_has_data(load) for load in store.loads()):
            raise UnknownError(Cause.DATA, f"data decides what {tensor.name} is made of")
        if store.where or store.time or not (store.combine or is_in_order) or not tensor.size:
            raise UnknownError(Cause.UNMODELLED, f"{tensor.name} is computed piece by piece")
        if is_in_order:
            value = self._term(store.value, _at(store.loops, element_of(tensor)))
        else:
            value = self._fold(store, address, count)
        if store.combine:
            value = self.terms.call("cast", value, dtype=tensor.dtype)
            value = self.terms.call(store.combine, self.known[tensor.name], value)
        self.known[tensor.name] = self.terms.call("cast", value, dtype=tensor.dtype)

    def _fold(self, store: Store, address: Index, count: int) -> Expr:
        """Reductions that group their terms alike share a partition."""
        assert store.combine
        key = count, address.substitute(_at(store.loops, Var("term", count).index))
        if key not in self._partitions:
            name = f"fold{len(self._partitions)}"
            loops = tuple(Var(f"{name}_{loop.name}", loop.extent) for loop in store.loops)
            elements = Tensor(f"the {name}", (store.tensor.size,), store.tensor.dtype)
            own = address.substitute(_at(store.loops, _number(loops)))
            self._partitions[key] = Partition(elements, loops, own)
            self.terms.partitions[elements.name] = self._partitions[key]
        partition = self._partitions[key]
        body = self._term(store.value, _at(store.loops, _number(partition.loops)))
        self.folds.append(Fold(partition, store.combine, body))
        element = self.terms.load(partition.tensor, element_of(store.tensor))
        return self.terms.call(PLAIN_FOLDS[store.combine], body, element)

    def _term(self, root: Expr, place: Mapping[str, Index]) -> Expr:
        terms = self.terms

        def new(node: Expr) -> Expr | None:
            if isinstance(node, Coordinate):
                return terms.coordinate(node.index.substitute(place), node.dtype)
            if not isinstance(node, Load):
                return None
            address = ravel(node.point, node.tensor.shape).substitute(place)
            value = self.known[node.tensor.name]
            if address != element_of(node.tensor):
                value = terms.substituted(value, {ELEMENT: address})
            if guard := tighten(index.substitute(place) for index in node.guard):
                choice = guarded(guard, value, terms.const(0, value.dtype))
                return terms.rebuilt(choice, lambda part: value if part is value else None)
            return value

        term = terms.rebuilt(root, new)
        within(terms.count, _MOST_NODES, "the number of operations in the terms of its results")
        return term


def _has_data(load: Load) -> bool:
    return any(index.data for index in load.point + load.guard)
