"""How MindSpore calls a compiled kernel: its pointers, and what it expects behind each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from akgfix.ir.graph import Kernel, Names, Op, Tensor
from akgfix.ir.sizes import always_equal
from akgfix.ops import observable


@dataclass(frozen=True, slots=True)
class Arguments:
    inputs: tuple[Tensor, ...]
    # Each has a slot and a name of its own, even one that is listed twice or never written.
    outputs: tuple[Tensor, ...]
    results: Mapping[str, str]  # the slots that the caller reads afterwards, to their values' names
    optional: frozenset[str]  # results that a kernel may leave unwritten
    zeroed: frozenset[str]
    # AKG only adds to the result of a scatter. The caller starts it with this input, or with zeros.
    started: Mapping[str, str | None]

    @property
    def slots(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs


def arguments_of(kernel: Kernel) -> Arguments:
    names = Names(tensor.name for tensor in kernel.inputs)
    outputs = tuple(replace(tensor, name=names.fresh(tensor.name)) for tensor in kernel.outputs)
    real, seen = ({t.name for t in group} for group in (kernel.real_outputs, observable(kernel)))
    pairs = zip(outputs, kernel.outputs, strict=True)
    results = {slot.name: tensor.name for slot, tensor in pairs if tensor.name in real}
    unread = {op.output.name for op in kernel.ops if _may_go_unread(op, kernel.process)}
    optional = frozenset(slot for slot, name in results.items() if name in unread)
    assigned = seen - real | {op.inputs[0].name for op in kernel.ops if op.is_assignment}
    results |= {tensor.name: tensor.name for tensor in kernel.inputs if tensor.name in assigned}
    starts = _starts(kernel)
    started = {
        slot.name: starts[name] for slot in outputs if (name := results.get(slot.name)) in starts
    }
    return Arguments(kernel.inputs, outputs, results, optional, accumulators(kernel), started)


def _may_go_unread(op: Op, process: str) -> bool:
    """On a GPU an Assign's result is the assigned tensor's own memory.

    On a CPU it is a buffer that the network may read. MindSpore declares it [1] where none does,
    so of a single element nobody can tell.
    """
    return op.name == "Assign" and (process != "cpu" or always_equal(op.output.size, 1))


def assigned_values(kernel: Kernel) -> dict[str, Op]:
    """The outputs that are an Assign's result or its source. AKG writes neither."""
    real = {tensor.name for tensor in kernel.real_outputs}
    assigns = (op for op in kernel.ops if op.name == "Assign")
    return {t.name: op for op in assigns for t in (op.output, op.inputs[1]) if t.name in real}


def _starts(kernel: Kernel) -> dict[str | None, str | None]:
    return {
        op.output.name: op.inputs[0].name if op.name == "TensorScatterAdd" else None
        for op in kernel.ops
        if op.name == "UnsortedSegmentSum"
        or (op.name == "TensorScatterAdd" and op.inputs[0] in kernel.inputs)
    }


def accumulators(kernel: Kernel) -> frozenset[str]:
    """Inputs that AKG only adds to or sets a flag in. The caller must zero them."""
    adding = {
        op.output.name
        for op in kernel.ops
        if op.attrs.get("enable_atomic_add") or op.name in ("ElemAny", "UnsortedSegmentSum")
    }
    return frozenset(
        op.inputs[0].name for op in kernel.ops if op.is_assignment and op.inputs[1].name in adding
    )
