"""Rewrites that keep a kernel's signature and values."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from akgfix import ops
from akgfix.akg.rules.cpu import is_half_product
from akgfix.akg.rules.hazards import has_type_id
from akgfix.akg.tuning.repository import embedded_attrs
from akgfix.ir.components import components
from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.graph import Kernel, Names, Op, Tensor, ancestors, producers
from akgfix.vectorize.analysis import Analysis

Groups = tuple[tuple[str, ...], ...]  # of outputs
_CHEAP = 32  # operators


def recomputed(kernel: Kernel, name: str) -> tuple[Kernel, str] | None:
    """Give the readers of an output a copy of its producer, so that AKG inlines it into them.

    None if that is not cheap, or if it would need a value that an assignment destroys.
    """
    defined = producers(kernel.ops)
    if name not in defined or name not in {tensor.name for tensor in kernel.outputs}:
        return None
    cone = [kernel.ops[n] for n in ancestors(kernel.ops, defined, [name])]
    assigned = {tensor.name for op in kernel.ops for tensor in ops.overwritten(op)} | {name}
    entries = [ops.OPERATORS[op.name] for op in cone]
    if len(cone) > _CHEAP or not all(entry.element and entry.inline for entry in entries):
        return None
    if any(t.name in assigned for op in cone for t in op.inputs):
        return None
    if any(t.name == name for op in kernel.ops if op.is_assignment for t in op.inputs):
        return None
    copy = Names.of(kernel).fresh(f"{name}_again")

    def redirected(op: Op) -> Op:
        inputs = (
            replace(t, name=copy) if t.name == name and not t.is_constant else t for t in op.inputs
        )
        return replace(op, inputs=tuple(inputs))

    position = defined[name]
    producer = kernel.ops[position]
    twin = replace(producer, outputs=(replace(producer.output, name=copy),))
    later = map(redirected, kernel.ops[position + 1 :])
    return replace(kernel, ops=(*kernel.ops[: position + 1], twin, *later)), copy


def independent_groups(analysis: Analysis) -> Groups:
    """The finest groups of outputs that AKG may compile apart and run in any order."""
    kernel = analysis.kernel
    defined, outputs = producers(kernel.ops), [tensor.name for tensor in kernel.outputs]
    assigned = {tensor.name for op in kernel.ops for tensor in ops.overwritten(op)}
    shared = {*outputs, *assigned}
    # AKG refuses a group that reads another's output, and an assigned tensor needs one order.
    edges, tied = [], dict.fromkeys([*outputs, *sorted(assigned)])  # and all that is made of them
    for op in (kernel.ops[n] for n in sorted(ancestors(kernel.ops, defined, outputs))):
        if sources := [t.name for t in op.inputs if t.name in tied and not t.is_constant]:
            edges += [(result.name, name) for result in op.outputs for name in sources]
            tied |= dict.fromkeys(result.name for result in op.outputs)
    for filter in analysis.filters:
        edges += [
            (filter.outputs[0], name)
            for name in filter.outputs
            if {name, filter.outputs[0]} <= shared
        ]
    groups = components(tied, edges)
    listed = set(outputs)
    return tuple(segment for group in groups if (segment := tuple(n for n in group if n in listed)))


def coarser_groups(kernel: Kernel, finest: Groups) -> list[Groups]:
    """With those joined that use one tensor; and then those whose largest results are as large."""
    defined, sizes = producers(kernel.ops), {t.name: t.size for t in kernel.outputs}
    related: list[tuple[Any, Any]] = []
    for group in finest:
        cone = (kernel.ops[position] for position in ancestors(kernel.ops, defined, group))
        related += [(group, t.name) for op in cone for t in op.inputs if t.size > 1]
    alike = [(group, max(sizes[name] for name in group)) for group in finest]

    def joined(edges: list[tuple[Any, Any]]) -> Groups:
        found = components([*finest, *dict.fromkeys(shared for _, shared in edges)], edges)
        return tuple(sum((g for g in members if isinstance(g, tuple)), ()) for members in found)

    return [g for g in dict.fromkeys([joined(related), joined(related + alike)]) if g != finest]


def lost_argument(kernel: Kernel) -> str | None:
    """What AKG would silently drop, from the signature or from the work, given these groups."""
    if not kernel.segments:
        return None
    listed = Counter(name for segment in kernel.segments for name in segment)
    for tensor in kernel.outputs:
        if listed[tensor.name] != 1:
            return f"the output {tensor.name} is not in exactly one group"
    kept = ancestors(kernel.ops, producers(kernel.ops), listed)
    read = {tensor.name for position in kept for tensor in kernel.ops[position].inputs}
    for tensor in kernel.inputs:
        if tensor.name not in read:
            return f"no group reads the input {tensor.name}"
    for position, op in enumerate(kernel.ops):
        if ops.overwritten(op) and position not in kept:
            return f"no group holds the assignment to {op.inputs[0].name}"
    return None


def with_attrs(kernel: Kernel, attrs: Mapping[str, Any]) -> Kernel:
    """With these among its `func_compile_attrs`, which AKG reads from any operator."""
    text = json.dumps({**embedded_attrs(kernel), **attrs})
    holders = [n for n, op in enumerate(kernel.ops) if "func_compile_attrs" in op.attrs] or [0]
    changed = (
        replace(op, attrs={**op.attrs, "func_compile_attrs": text}) if n in holders else op
        for n, op in enumerate(kernel.ops)
    )
    return replace(kernel, ops=tuple(changed))


def with_float32_products(kernel: Kernel) -> Kernel:
    """Each product of float16 goes between Casts, as its meaning is to add up in float32."""
    names = Names.of(kernel)

    def wide(tensor: Tensor) -> Tensor:
        return Tensor(names.fresh(f"{tensor.name}_float32"), tensor.shape, FLOAT32, tensor.format)

    def cast(source: Tensor, result: Tensor) -> Op:
        return Op("Cast", (source,), (result,), {"dst_type": result.dtype.name})

    def widened(op: Op) -> Iterator[Op]:
        if not is_half_product(op):
            yield op
            return
        operands, total = tuple(map(wide, op.inputs)), wide(op.output)
        yield from map(cast, op.inputs, operands)
        attrs = {**op.attrs, "dst_type": "float32"} if "dst_type" in op.attrs else op.attrs
        yield replace(op, inputs=operands, outputs=(total,), attrs=attrs)
        yield cast(total, op.output)

    return replace(kernel, ops=tuple(new for op in kernel.ops for new in widened(op)))


def with_dtype_names(kernel: Kernel) -> Kernel:
    def named(op: Op) -> Op:
        return replace(op, attrs={**op.attrs, "dst_type": op.output.dtype.name})

    return replace(kernel, ops=tuple(named(op) if has_type_id(op) else op for op in kernel.ops))
