"""A mapped schedule as text, for people and for golden files.

    for i0_group < 8, parallel:
      for i0_lane < 4, lanes:
        S0 on 4 lanes: y[4*i0_group + i0_lane]:4 = x[4*i0_group + i0_lane]:4

An item shows the offset of each access, and after a colon its width. Its arithmetic is left out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Guard, Index, Var, format_guard
from akgfix.ir.sizes import may_differ
from akgfix.mapping.schedule import (
    Allocate,
    Body,
    Concurrent,
    If,
    Item,
    Last,
    Launch,
    Loop,
    MappedSchedule,
    Node,
    Unravel,
)


def schedule_text(mapped: MappedSchedule) -> str:
    lines = [f"{mapped.target.name}, {mapped.index_bits}-bit indices"]
    if mapped.workspace:
        lines.append(f"workspace {_tensors(mapped.workspace)}")
    for launch in mapped.launches:
        lines += _block(_launch(launch), launch.body)
    return "\n".join(lines) + "\n"


def _name(atom: Var | Data) -> str:
    return atom.name.lstrip("_") if isinstance(atom, Var) else "?"


def _index(index: Index) -> str:
    return index.format(_name)


def _ranges(variables: Iterable[Var]) -> str:
    return ", ".join(f"{_name(var)} < {var.extent}" for var in variables)


def _cases(cases: Iterable[Guard]) -> str:
    return " or ".join(" and ".join(format_guard(case, _name)) or "true" for case in cases)


def _tensors(tensors: Iterable[Tensor]) -> str:
    return ", ".join(f"{tensor.name}: {tensor.dtype}[{tensor.size}]" for tensor in tensors)


def _launch(launch: Launch) -> str:
    words = ["launch"]
    if launch.by_caller:
        words.append("by the caller")
    if launch.blocks:
        words.append(f"blocks {_ranges(launch.blocks)}, threads {_ranges(launch.threads)}")
    if launch.wakes_threads:
        is_always = () in launch.wakes_threads
        words.append("on threads" if is_always else f"on threads if {_cases(launch.wakes_threads)}")
    return " ".join(words)


def _block(head: str, body: Body) -> Iterator[str]:
    yield f"{head}:"
    yield from (f"  {line}" for node in body for line in _lines(node))


def _lines(node: Node) -> Iterator[str]:
    if isinstance(node, Item):
        yield _item(node)
    elif isinstance(node, Loop):
        yield from _block(_loop(node), node.body)
    elif isinstance(node, If):
        yield from _block(f"if {_cases(node.cases)}", node.body)
        if node.otherwise:
            yield from _block("else", node.otherwise)
    elif isinstance(node, Unravel):
        moving = (var for var in node.point if may_differ(var.extent, 1))
        yield from _block(f"at ({_ranges(moving)}) = {_index(node.number)}", node.body)
    elif isinstance(node, Allocate):
        yield from _block(f"{node.space} {_tensors(node.tensors)}", node.body)
    elif isinstance(node, Concurrent):
        for branch in node.branches:
            yield from _block("stage", branch)
    elif isinstance(node, Last):
        groups = f"{_ranges([node.group])}, of {node.size} blocks each from block {node.first}"
        yield from _block(f"in the last block of {groups}", node.body)
    else:
        yield "barrier"


def _loop(loop: Loop) -> str:
    marks = {
        f"unrolled {loop.unroll} times": loop.unroll > 1,
        f"in registers of {loop.register}": loop.register,
        "kept in order": loop.in_order,
        "exits early": loop.exits,
        "by shuffles": loop.shuffles,
    }
    return ", ".join([f"for {_ranges([loop.var])}", loop.kind, *filter(marks.get, marks)])


def _item(item: Item) -> str:
    def access(position: int) -> str:
        made, width = item.accesses[position], item.widths[position]
        text = f"{made.tensor.name}[{_index(item.placed(made.address))}]"
        if position in item.forwarded:
            return f"{text}:forwarded"
        text += f":{width}" if width > 1 else ""
        guard = item.placed_guard(made.guard)
        return f"({text} if {_cases([guard])})" if guard else text

    name, write = item.statement.name, item.write
    who = f"for {name}" if item.transfer else f"{name} on {item.lanes} lanes" if item.lane else name
    operation = f"{item.statement.combine}=" if write.accumulator else "="
    reads = ", ".join(map(access, range(len(item.sources))))
    marks = {
        "where data says so": write.condition is not None,
        item.update: item.update != "plain",
        "folded": item.folds,
        "waits": item.waits,
        "streams": item.streams,
    }
    text = f"{who}: {access(len(item.accesses) - 1)} {operation} {reads or 'a constant'}"
    return "; ".join([text, *filter(marks.get, marks)])
