"""Witnesses against source code: the line, the block, the thread, the tensor and the element."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import constant, unravel
from akgfix.ir.sizes import known
from akgfix.mapping.schedule import Barrier
from akgfix.prove.events import Event
from akgfix.prove.formula import Formula, Values
from akgfix.prove.source.leaves import line_of
from akgfix.prove.witness import element


@dataclass(frozen=True, slots=True)
class LineRun:
    """One run of a line."""

    line: int
    block: tuple[int, ...]  # x, y and z
    thread: tuple[int, ...]

    def __str__(self) -> str:
        return f"line {self.line}, in thread {short(self.thread)} of block {short(self.block)},"


def short(point: tuple[int, ...]) -> str:
    while len(point) > 1 and not point[-1]:
        point = point[:-1]
    return str(point if len(point) > 1 else point[0])


def run_of(event: Event, values: Values) -> LineRun:
    found = {var.name: values[event.name(var)] for var in event.site.workers}
    block, thread = (tuple(found.get(f"{k}_{a}", 0) for a in "xyz") for k in ("block", "thread"))
    node = event.site.node
    return LineRun(node.line if isinstance(node, Barrier) else line_of(event).number, block, thread)


def least(points: Formula, address: str, *events: Event) -> Values:
    """The point with the least address, which it gives as "_here"."""
    return points.least({"_here": address}, [name for x in events for name in x.position])


@dataclass(frozen=True, slots=True)
class Wording:
    shaped: Mapping[str, Tensor]  # the arguments, with the shapes that the composite gives them

    def element(self, tensor: Tensor | str, address: int) -> str:
        name = tensor if isinstance(tensor, str) else tensor.name
        return element(self.shaped[name], address) if name in self.shaped else f"{name}[{address}]"

    def witness(
        self, check: str, message: str, run: LineRun, tensor: Tensor, address: int
    ) -> Witness:
        shaped = self.shaped.get(tensor.name, tensor)
        point = tuple(known(index.const) for index in unravel(constant(address), shaped.shape))
        return Witness(
            check,
            message,
            tensor=tensor.name,
            address=address,
            line=run.line,
            block=run.block or None,
            thread=run.thread or None,
            element=point if 0 <= address < shaped.size else None,
        )
