"""A kernel as values that never change: assignments and aliases resolved, segments split."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import is_

from akgfix import ops
from akgfix.ir.components import components
from akgfix.ir.graph import Kernel, Names, Op, Tensor, ancestors, producers


@dataclass(frozen=True, slots=True)
class Flow:
    """Operators without side effects, and where their values must end up.

    An input's name means its value on entry. Each operator's `outputs` go on with the new values
    of the operands that it overwrites.
    """

    ops: tuple[Op, ...]
    deliveries: tuple[tuple[Tensor, Tensor], ...]  # (argument, the value it must hold on exit)
    stitched: frozenset[str]


def split(kernel: Kernel) -> list[Kernel] | None:
    """The `parallel_fusion` segments, each with its outputs' ancestors.

    None where they cannot run in any order, because one assigns what another uses.
    """
    if not kernel.segments:
        return [kernel]
    defined = producers(kernel.ops)
    # The first segment that lists an output has it.
    owner = {name: n for n, names in reversed(list(enumerate(kernel.segments))) for name in names}
    place = {tensor.name: n for n, tensor in enumerate(kernel.inputs)}
    groups: list[list[Tensor]] = [[] for _ in range(len(kernel.segments) + 1)]
    for tensor in kernel.outputs:
        groups[owner.get(tensor.name, -1)].append(tensor)
    slices = [ancestors(kernel.ops, defined, [t.name for t in group]) for group in groups]
    covered = set().union(*slices)
    writers = [n for n, op in enumerate(kernel.ops) if ops.overwritten(op)]
    stray = [kernel.ops[n].output.name for n in writers if n not in covered]
    slices[-1] |= ancestors(kernel.ops, defined, stray)

    assigned = {tensor.name for n in writers for tensor in ops.overwritten(kernel.ops[n])}
    segments = []
    users: dict[str, int] = {}
    for number, (group, positions) in enumerate(zip(groups, slices, strict=True)):
        segment_ops = tuple(kernel.ops[n] for n in sorted(positions))
        used = {t.name for op in segment_ops for t in op.inputs if not t.is_constant}
        used |= {tensor.name for tensor in group}
        if any(users.setdefault(name, number) != number for name in used & assigned):
            return None
        if segment_ops or group:
            inputs = tuple(kernel.inputs[n] for n in sorted(place[x] for x in used if x in place))
            segments.append(
                replace(kernel, inputs=inputs, outputs=tuple(group), ops=segment_ops, segments=())
            )
    return segments


def flow_of(kernel: Kernel, names: Names, reserved: Callable[[str], bool]) -> Flow:
    """Resolve assignments. A value whose name is `reserved` for another use gets a new one."""
    current = {tensor.name: tensor for tensor in kernel.inputs}
    pure: list[Op] = []

    def value(tensor: Tensor) -> Tensor:
        held = tensor if tensor.is_constant else current[tensor.name]
        return held if held.format == tensor.format else replace(held, format=tensor.format)

    def renamed(tensor: Tensor) -> Tensor:
        return replace(tensor, name=names.fresh(tensor.name))

    def derived(name: str, source: Tensor, like: Tensor) -> Tensor:
        result = renamed(like)
        pure.append(Op(name, (source,), (result,)))
        return result

    def computed(source: Tensor, like: Tensor) -> Tensor:
        """`source` as the result of an operator, with the shape and dtype of `like`."""
        if source.is_constant or source.name in entry:
            if source.is_constant:
                source = replace(source, shape=(1,))
            source = derived("BroadcastTo", source, replace(like, dtype=source.dtype))
        return source if source.dtype == like.dtype else derived("Cast", source, like)

    entry = set(current)
    # An output that is assigned later delivers another value than the one that defines it.
    overwritten = {tensor.name for op in kernel.ops for tensor in ops.overwritten(op)}
    origin: dict[str, str] = {}  # an assignment's result, to the input that it assigned
    for op in kernel.ops:
        if op.is_assignment:
            destination, source = op.inputs[:2]
            current[destination.name] = computed(value(source), destination)
            result = value(op.inputs[-1])
            if len(op.inputs) == 2 and not result.is_constant:
                result = current[destination.name]
            exact = not result.is_constant and result.dtype == op.output.dtype
            current[op.output.name] = result if exact else computed(result, op.output)
            origin[op.output.name] = destination.name
            continue
        declared = [
            renamed(t) if t.name in overwritten or reserved(t.name) else t for t in op.outputs
        ]
        results = list(declared)
        if ops.OPERATORS[op.name].stores:  # explicit loops compute in their own dtype
            for n, (_, dtype) in enumerate(ops.infer(op)):
                if dtype != declared[n].dtype:
                    results[n] = replace(declared[n], name=names.fresh("value"), dtype=dtype)
        changed = ops.overwritten(op)
        versions = [renamed(tensor) for tensor in changed]
        inputs = tuple(map(value, op.inputs))
        outputs = (*results, *versions)
        is_same = all(map(is_, inputs + outputs, op.inputs + op.outputs)) and not versions
        pure.append(op if is_same else replace(op, inputs=inputs, outputs=outputs))
        pure += [Op("Cast", (r,), (d,)) for r, d in zip(results, declared, strict=True) if r != d]
        for tensor, new in zip((*op.outputs, *changed), (*declared, *versions), strict=True):
            current[tensor.name] = new

    # AKG numbers statements by walking the outputs in order; an assignment stands at its result.
    assigned = {t.name: t for t in kernel.inputs if current[t.name].name != t.name}
    real = {tensor.name for tensor in kernel.real_outputs}
    deliveries, delivered = [], set(entry)
    for tensor in kernel.outputs:
        if destination_input := assigned.pop(origin.get(tensor.name, ""), None):
            deliveries.append((destination_input, current[destination_input.name]))
        if tensor.name in real:
            # An output that is listed again, or is also an input, is a copy.
            slot = names.fresh(tensor.name) if tensor.name in delivered else tensor.name
            delivered.add(tensor.name)
            deliveries.append((replace(tensor, name=slot), computed(current[tensor.name], tensor)))
    deliveries += [(tensor, current[name]) for name, tensor in assigned.items()]
    stitched = frozenset(current[name].name for name in kernel.stitched if name in current)
    return Flow(tuple(pure), tuple(deliveries), stitched)


def stored_values(flow: Flow, process: str) -> set[str]:
    """The values that AKG keeps as statements, instead of inlining them into their readers."""
    stored = {value.name for _, value in flow.deliveries} | flow.stitched
    for group in _connected(flow.ops):
        # AKG makes this choice once for the kernel. Making it for each connected graph keeps
        # one filter from changing another.
        kinds = {op.name for op in group if ops.OPERATORS[op.name].family == "contraction"}
        product = bool(kinds - {"Conv2D"} or (kinds and process == "cuda"))
        inlining = product == (process == "aicore")
        for op in group:
            entry = ops.OPERATORS[op.name]
            if entry.stores or not entry.inline or not (inlining or entry.family == "reshape"):
                stored.update(tensor.name for tensor in op.outputs)
            if op.name == "ElemAny":
                stored.add(op.inputs[0].name)
    return stored


def _connected(operators: Sequence[Op]) -> list[list[Op]]:
    defined = producers(operators)
    edges = [
        (defined[tensor.name], n)
        for n, op in enumerate(operators)
        for tensor in op.inputs
        if not tensor.is_constant and tensor.name in defined
    ]
    return [[operators[n] for n in group] for group in components(range(len(operators)), edges)]
