"""Arithmetic: each item computes its statement's term, whatever buffers its values pass through.

The other obligations show that every read gets the right value, and `specification` that the terms
are the kernel's. What a pass can still change is a buffer's type, and how partial results combine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from akgfix.ir.components import components
from akgfix.ir.dtypes import FLOAT16, INT64
from akgfix.ir.expr import Coordinate, Expr, Load
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO
from akgfix.ir.sizes import nominal, product
from akgfix.mapping.schedule import Item, MappedSchedule, each_of, items
from akgfix.poly.program import Program, Statement
from akgfix.prove.arithmetic.primitives import holds_all, number_text
from akgfix.prove.arithmetic.terms import Terms
from akgfix.prove.verdict import Cause, Doubt, Rewritten

Answer = Witness | Doubt | Rewritten


def arithmetic_of(specification: Program, mapped: MappedSchedule) -> Iterator[Answer]:
    work = [item for launch in mapped.launches for item in items(launch.body)]
    for made in mapped.program.statements:
        if (wanted := specification.by_name.get(made.name)) and wanted.store is not made.store:
            yield from _other_formula(wanted, made)
    for tensors, users in _families(work):
        yield from _through_buffers(tensors, users, mapped.program.buffers)
    for item in (item for item in work if not item.transfer and item.statement.rounds):
        yield Rewritten("any-order")
        if item.statement.is_reduction and not item.write.may:
            yield from _in_float16(item)


def _families(work: Sequence[Item]) -> Iterator[tuple[list[Tensor], list[Item]]]:
    """Each tensor with the promoted buffers that hold it, and the items that write any of them."""
    links = [(source.tensor, i.write.tensor) for i in work if i.transfer for source in i.sources]
    for item in (item for item in work if not item.transfer):
        pairs = zip(item.statement.accesses, item.accesses, strict=True)
        links += [(own.tensor, made.tensor) for own, made in pairs if own.tensor != made.tensor]
    tensors = list(dict.fromkeys(tensor for link in links for tensor in link))
    numbers = {tensor: n for n, tensor in enumerate(tensors)}
    writers: dict[Tensor, list[Item]] = {}
    for item in work:
        writers.setdefault(item.write.tensor, []).append(item)
    for group in components(range(len(tensors)), [(numbers[a], numbers[b]) for a, b in links]):
        family = [tensors[n] for n in group]
        yield family, [item for tensor in family for item in writers.get(tensor, ())]


def _through_buffers(
    family: Sequence[Tensor], writers: Sequence[Item], buffers: Mapping[str, Tensor]
) -> Iterator[Answer]:
    def merges(item: Item) -> bool:
        return item.write.accumulator or len(item.sources) != 1 or bool(each_of(item.sources[0]))

    combining = [i for i in writers if (merges(i) if i.transfer else i.write.accumulator)]
    if len({item.statement.combine for item in combining}) > 1 and any(
        item.transfer for item in combining
    ):
        reason = f"the partial results of {family[0].name} are combined by several operations"
        yield Doubt(Cause.UNMODELLED, reason)
    for tensor in (tensor for tensor in family if tensor.name in buffers):
        narrow = (b for b in family if not holds_all(b.dtype, buffers[tensor.name].dtype))
        if buffer := next(narrow, None):
            terms = Terms()
            value = terms.load(Tensor(tensor.name, (1,), buffers[tensor.name].dtype), ZERO)
            kept = terms.call(
                "cast", terms.call("cast", value, dtype=buffer.dtype), dtype=value.dtype
            )
            name = next((i.statement.name for i in writers if i.write.tensor == buffer), "")
            yield from _compared(terms, value, kept, name, f"keeps {tensor.name} in {buffer.dtype}")


def _in_float16(item: Item) -> Iterator[Answer]:
    """As if each cell got all its terms one by one."""
    statement = item.statement
    if statement.combine != "add" or item.write.tensor.dtype != FLOAT16:
        return
    kept = statement.write.address.loops
    count = nominal(product(loop.extent for loop in statement.loops if loop.name not in kept))
    terms = Terms()
    total = terms.repeated("add", terms.load(Tensor("each term", (1,), FLOAT16), ZERO), count)
    made = terms.call("half_sum", *total.args, terms.const(count, INT64))
    yield from _compared(terms, total, made, statement.name, f"adds {count:,} terms in float16")


def _other_formula(wanted: Statement, made: Statement) -> Iterator[Answer]:
    """With other reads, something was inlined, which is for `specification` to judge."""
    if not wanted.store or not made.store or {*wanted.accesses} != {*made.accesses}:
        return
    if any(isinstance(x, Coordinate) for x in wanted.store.nodes + made.store.nodes) or made.data:
        return
    terms = Terms()

    def as_input(node: Expr) -> Expr | None:
        if isinstance(node, Load):
            name = f"{node.tensor.name}[{', '.join(map(str, node.point))}]"
            return terms.load(Tensor(name, (1,), node.dtype), ZERO)
        return None

    ours, theirs = (terms.rebuilt(store.value, as_input) for store in (wanted.store, made.store))
    yield from _compared(terms, ours, theirs, made.name, "has another formula")


def _compared(terms: Terms, wanted: Expr, made: Expr, name: str, fault: str) -> Iterator[Answer]:
    if wanted is made:
        return
    from akgfix.prove.arithmetic.compare import Pair  # right code has no need of it

    pair = Pair(terms, wanted, made)
    if pair.rewrites is not None:
        yield from map(Rewritten, pair.rewrites)
    elif example := pair.example():
        expected, actual = (number_text(x, made.dtype) for x in (example.expected, example.actual))
        given = ", ".join(
            f"{source} = {value:.9g}" for (source, _), value in example.inputs.items()
        )
        message = f"{name} {fault}, which gives {actual} in place of {expected} where {given}"
        yield Witness("arithmetic", message, name, expected=expected, actual=actual)
    else:
        yield Doubt(Cause.UNMODELLED, f"{name} {fault}, and {pair.obstacle}")
