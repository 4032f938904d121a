"""What a kernel asks of a GPU however it is mapped: its bytes, and its arithmetic."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from akgfix.ir.expr import Call
from akgfix.ir.graph import Kernel, ancestors, producers
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import assigned_values
from akgfix.poly.program import Program, Statement

# Each is a routine of many instructions, with a branch for hard cases.
SLOW_FUNCTIONS = frozenset(
    "div floordiv mod floormod sqrt rsqrt exp expm1 log pow tanh erf sin cos asin acos atan atan2 "  # noqa: SIM905
    "asinh acosh quotient rest floor_rest".split()
)
_UNMODELLED = {
    "contraction": "matrix products and convolutions are not modelled",
    "loops": "operators with loops of their own are not modelled",
}


@dataclass(frozen=True, slots=True)
class Demand:
    bytes: int  # of each input that is read and each result, once
    repeated: int  # bytes of inputs that further `parallel_fusion` groups read again
    quick: int  # operations, for all elements
    slow: int
    products: int  # the multiplications of a MatMul or a Conv2D, which go to the tensor cores
    caveat: str  # why an estimate of it is only rough


def demand_of(kernel: Kernel, program: Program) -> Demand:
    contractions = {op.output.name for op in kernel.ops if _family(op.name) == "contraction"}
    quick = slow = products = 0
    touched: Counter[tuple[str, bool]] = Counter()
    for statement in compiled_statements(kernel, program):
        if statement.combine and statement.write.tensor.name in contractions:
            products += statement.static_box_size
        elif statement.store:
            calls = [n.function in SLOW_FUNCTIONS for n in statement.store.nodes if type(n) is Call]
            slow += sum(calls) * statement.static_box_size
            quick += (len(calls) - sum(calls)) * statement.static_box_size
        for access in statement.accesses:
            touched[access.tensor.name, access.is_write] += statement.static_box_size
    inputs = {tensor.name for tensor in kernel.inputs}
    moved = sum(
        min(count, program.buffers[name].static_size) * program.buffers[name].dtype.size
        for (name, is_write), count in touched.items()
        if name in (program.results if is_write else inputs)
    )
    caveats = [_UNMODELLED.get(_family(op.name), "") for op in kernel.ops]
    caveats += ["scatters are not modelled" for s in program.statements if s.write.data]
    return Demand(
        moved, _repeated(kernel, touched), quick, slow, products, max(caveats, default="")
    )


def _repeated(kernel: Kernel, touched: Counter[tuple[str, bool]]) -> int:
    defined, readers = producers(kernel.ops), Counter[str]()
    for segment in kernel.segments:
        cone = (kernel.ops[position] for position in ancestors(kernel.ops, defined, segment))
        readers.update({tensor.name for op in cone for tensor in op.inputs})
    again = (
        (t, min(touched[t.name, False], t.static_size * readers[t.name]) - t.static_size)
        for t in kernel.inputs
    )
    return sum(max(count, 0) * tensor.dtype.size for tensor, count in again)


def compiled_statements(kernel: Kernel, program: Program) -> list[Statement]:
    """AKG writes neither the result of an Assign nor its source. An empty tensor needs no work."""
    unwritten = assigned_values(kernel).keys()
    read = {a.tensor.name for s in program.statements for a in s.accesses[:-1]}
    dropped = unwritten - read
    return [s for s in program.statements if s.box_size and s.write.tensor.name not in dropped]


def _family(name: str) -> str:
    return OPERATORS[name].family
