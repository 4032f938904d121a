"""Witnesses against source code: the line, the block, the thread, the tensor and the element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from akgfix.ir.findings import InputValue, Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import constant, unravel
from akgfix.ir.sizes import known
from akgfix.mapping.schedule import Barrier
from akgfix.mapping.source import THREAD_ROW
from akgfix.prove.arithmetic.primitives import number_text
from akgfix.prove.arithmetic.search import Example
from akgfix.prove.events import Event
from akgfix.prove.formula import Formula, Values
from akgfix.prove.source.leaves import line_of
from akgfix.prove.witness import element

_MOST_VALUES = 6  # in a message


@dataclass(frozen=True, slots=True)
class LineRun:
    """One run of a line: by a GPU's thread, or in an iteration of a CPU's loops."""

    line: int
    block: tuple[int, ...] = ()  # x, y and z
    thread: tuple[int, ...] = ()
    iteration: Mapping[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.thread:
            return f"line {self.line}, in thread {short(self.thread)} of block {short(self.block)},"
        counters = ", ".join(f"{name} = {value}" for name, value in self.iteration.items())
        return f"line {self.line}, with {counters}," if counters else f"line {self.line}"


def short(point: tuple[int, ...]) -> str:
    while len(point) > 1 and not point[-1]:
        point = point[:-1]
    return str(point if len(point) > 1 else point[0])


def run_of(event: Event, values: Values) -> LineRun:
    found = {var.name: values[event.name(var)] for var in event.site.variables}
    node = event.site.node
    if not isinstance(node, Barrier) and (counters := line_of(event).counters) is not None:
        iteration = {name: index.at(found) for name, index in counters.items()}
        return LineRun(line_of(event).number, iteration=iteration)
    if THREAD_ROW in found:
        found["thread_x"] += found[THREAD_ROW] * event.site.launch.threads[1].static_extent
    block, thread = (tuple(found.get(f"{k}_{a}", 0) for a in "xyz") for k in ("block", "thread"))
    return LineRun(node.line if isinstance(node, Barrier) else line_of(event).number, block, thread)


def least(points: Formula, address: str, *events: Event) -> Values:
    """The point with the least address, which it gives as "_here"."""
    return points.least({"_here": address}, [name for x in events for name in x.position])


@dataclass(frozen=True, slots=True)
class Wording:
    shaped: Mapping[str, Tensor]  # the arguments, with the shapes that the composite gives them
    worker: str = "thread"

    def element(self, tensor: Tensor | str, address: int) -> str:
        name = tensor if isinstance(tensor, str) else tensor.name
        return element(self.shaped[name], address) if name in self.shaped else f"{name}[{address}]"

    def witness(
        self, check: str, message: str, run: LineRun, tensor: Tensor, address: int
    ) -> Witness:
        shaped = self.shaped.get(tensor.name, tensor)
        return Witness(
            check,
            message,
            iteration=run.iteration,
            tensor=tensor.name,
            address=address,
            line=run.line or None,
            block=run.block or None,
            thread=run.thread or None,
            element=_point(shaped, address) if 0 <= address < shaped.size else None,
        )

    def example(
        self, example: Example, tensor: Tensor, address: int, run: LineRun, line: int | None
    ) -> Witness:
        """`run` stores the element, and `line` is where its arithmetic departs."""
        dtype, inputs = tensor.dtype, self._inputs(example)
        expected, actual = (number_text(x, dtype) for x in (example.expected, example.actual))
        run = run if line in (None, run.line) else LineRun(line or 0)
        subject = f"line {run.line} makes" if run.line else "it leaves"
        message = (
            f"{subject} {self.element(tensor, address)} {actual} in place of {expected}"
            f"{_where(inputs)}"
        )
        witness = self.witness("arithmetic", message, run, tensor, address)
        return replace(witness, inputs=inputs, expected=expected, actual=actual)

    def _inputs(self, example: Example) -> tuple[InputValue, ...]:
        """A value for many elements is given at the first of them."""
        found, given = [], example.inputs
        given = {
            p: x
            for p, x in given.items()
            if p[1] is None or repr(given.get((p[0], None))) != repr(x)
        }
        for (name, spot), value in given.items():
            tensor, among = self.shaped[name], 1
            if spot is None:
                spot = next(n for n in count() if (name, n) not in given)
                among = tensor.static_size - sum(p[0] == name for p in given) + 1
            if among and 0 <= spot < tensor.static_size:
                text = number_text(value, tensor.dtype)
                found.append(InputValue(name, _point(tensor, spot), text, among))
        return tuple(found)


def _where(inputs: Sequence[InputValue]) -> str:
    words = [f"{v} like {v.among - 1:,} more" if v.among > 1 else str(v) for v in inputs]
    if len(words) > _MOST_VALUES:
        words[_MOST_VALUES:] = [f"and {len(words) - _MOST_VALUES} more"]
    return f", where {', '.join(words)}" if words else ""


def _point(tensor: Tensor, address: int) -> tuple[int, ...]:
    return tuple(known(index.const) for index in unravel(constant(address), tensor.shape))
