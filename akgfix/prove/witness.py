"""Turn a formula that some point meets into a witness: the least such point, in words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import strides
from akgfix.poly.program import Access
from akgfix.poly.relations import instance_text
from akgfix.prove.events import Event
from akgfix.prove.formula import Formula, Values
from akgfix.prove.verdict import SuspectedError


def element(tensor: Tensor, address: int) -> str:
    """tensor[i, j] for a row-major address, or tensor + offset outside the tensor."""
    if not 0 <= address < tensor.size:
        return f"{tensor.name} + {address}"
    pairs = zip(strides(tensor.shape), tensor.shape, strict=True)
    return f"{tensor.name}[{', '.join(str(address // stride % n) for stride, n in pairs)}]"


def _loops(x: Event) -> dict[str, str]:
    """The statement's loops, each with a variable for its value. A transfer has none."""
    loops = () if x.item.transfer else x.site.statement.loops
    return {loop.name: f"_{x.tag}__at_{loop.name}" for loop in loops}


@dataclass(frozen=True, slots=True)
class Example:
    """Values for some events, and for some expressions in them."""

    values: Values

    def __getitem__(self, name: str) -> int:
        return self.values[f"_{name}"]

    def _worker(self, x: Event) -> dict[str, int]:
        return {var.name.lstrip("_"): self.values[x.name(var)] for var in x.site.workers}

    def iteration(self, x: Event) -> dict[str, int]:
        """The instance; or for a transfer, the block and the thread."""
        if x.item.transfer:
            return self._worker(x)
        return {loop: self.values[name] for loop, name in _loops(x).items()}

    def text(self, x: Event) -> str:
        item, launch = x.item, x.site.launch
        what = instance_text(item.statement.name, self.iteration(x))
        if item.transfer:
            verb = "merge" if item.write.accumulator else "copy" if item.sources else "clearing"
            what = f"the {verb} {'into' if item.sources else 'of'} {item.write.tensor.name}"
        if not x.site.workers:
            return what

        def place(kind: str, names: list[str]) -> str:
            numbers = ", ".join(str(self.values[name]) for name in names) or "0"
            return f"{kind} ({numbers})" if len(names) > 1 else f"{kind} {numbers}"

        kinds = (("block", launch.blocks), ("thread", launch.threads))
        return f"{what} in {', '.join(place(kind, x.names(axes)) for kind, axes in kinds if axes)}"

    def data(self, x: Event, access: Access) -> list[int]:
        return [self.values.get(x.name(atom), 0) for atom in access.data]


def example(points: Formula, *events: Event, **named: str) -> Example:
    """The point with the earliest instances."""
    if points.sizes:
        raise SuspectedError(points.least_sizes())
    first: Mapping[str, str] = {
        name: value
        for x in events
        for name, value in zip(_loops(x).values(), x.instance if _loops(x) else (), strict=True)
    }
    order = [name for x in events for name in x.variables]
    return Example(points.least({**first, **{f"_{k}": v for k, v in named.items()}}, order))


def about_one(check: str, x: Event, access: Access, at: Example, problem: str) -> Witness:
    """`at` gives the access's address as "here"."""
    message, name = f"{at.text(x)} {problem}", x.site.statement.name
    data = at.data(x, access)
    return Witness(
        check, message, name, at.iteration(x), access.tensor.name, at["here"], index_values=data
    )


def about_pair(
    check: str,
    pairs: Formula,
    first: tuple[Event, Access],
    second: tuple[Event, Access],
    problem: str,
) -> Witness:
    (x, a), (y, b) = first, second
    at = example(pairs, x, y, here=x.say(a.address))
    data = at.data(x, a) + at.data(y, b)
    given = f" when their indices hold {', '.join(map(str, data))}" if data else ""
    message = (
        f"{at.text(x)} {a.mode}s {element(a.tensor, at['here'])} and "
        f"{at.text(y)} then {b.mode}s it{given}, but {problem}"
    )
    return Witness(
        check, message, y.site.statement.name, at.iteration(y), a.tensor.name, at["here"],
        x.site.statement.name, at.iteration(x), data,
    )  # fmt: skip
