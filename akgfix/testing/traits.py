"""What a run of a mapped schedule puts to the test, to tell which of it a shrunk shape has lost."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.ir.dtypes import FLOAT64
from akgfix.ir.sizes import nominal
from akgfix.mapping.schedule import Allocate, Item, Last, Loop, MappedSchedule, Node, nodes


def traits_of(mapped: MappedSchedule) -> list[str]:
    found = [t for x in mapped.launches for node in nodes(x.body) for t in _of_node(node, mapped)]
    if mapped.workspace:
        found.append("partial results")
    if any(launch.blocks for launch in mapped.launches):
        found.append(f"{mapped.index_bits}-bit indices")
        if any(nominal(launch.blocks[0].extent) > 1 for launch in mapped.launches if launch.blocks):
            found.append("several blocks")
        if mapped.launches[1:]:
            found.append("several launches")
    return list(dict.fromkeys(found))


def _of_node(node: Node, mapped: MappedSchedule) -> Iterator[str]:
    if isinstance(node, Item):
        name, tensor = node.statement.name, node.write.tensor
        if not node.transfer:
            yield f"{name} on {node.lanes} lanes" if node.lane else f"{name} on single elements"
        if node.streams:
            yield f"streaming stores to {tensor.name}"
        if node.update == "atomic":
            yield f"the atomics of {name}"
        if tensor.name not in mapped.program.buffers and node.statement.combine:
            yield f"the {'float64' if tensor.dtype == FLOAT64 else 'narrow'} accumulators of {name}"
    elif isinstance(node, Loop) and node.kind == "threads":
        yield "threads"
    elif isinstance(node, Loop) and node.shuffles:
        yield "transposing in registers"
    elif isinstance(node, Allocate) and node.space == "shared":
        yield "shared memory"
    elif isinstance(node, Last):
        yield "the work of the last block"
