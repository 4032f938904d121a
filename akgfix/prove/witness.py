"""What a proof ends in, and the search for a point that breaks an obligation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

import islpy as isl

from akgfix.ir.findings import Witness
from akgfix.ir.index import Data, Var, strides
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import Notation, conjunction, coordinates, instance_text


@dataclass(frozen=True, slots=True)
class Proof:
    status: Literal["proved", "refuted", "unknown"]
    witnesses: tuple[Witness, ...] = ()  # at most one for each filter
    reason: str = ""  # why it is unknown


Values = Mapping[str, int]


class Instance:
    """A symbolic instance of a statement. Its variables all end in `suffix`."""

    def __init__(self, statement: Statement, suffix: str) -> None:
        self.statement = statement
        self.say = Notation(suffix)
        for atom in statement.data:  # declare the data subscripts
            self.say.name(atom)

    @property
    def variables(self) -> list[str]:
        return [self.say.name(atom) for atom in self._atoms]

    @property
    def _atoms(self) -> list[Var | Data]:
        return [*self.statement.loops, *self.say.data]

    def exists(self) -> list[str]:
        return self.say.bounds(self._atoms, self.statement.where)

    def touches(self, access: Access) -> list[str]:
        return self.say.bounds((), access.guard)

    def address(self, access: Access) -> str:
        """Left to isl to simplify: the chooser's own arithmetic plays no part."""
        pairs = zip(strides(access.tensor.shape), access.point, strict=True)
        return "(" + " + ".join(f"{stride}*({self.say(index)})" for stride, index in pairs) + ")"

    def iteration(self, values: Values) -> dict[str, int]:
        return {loop.name: values[self.say.name(loop)] for loop in self.statement.loops}

    def text(self, values: Values) -> str:
        return instance_text(self.statement.name, self.iteration(values))

    def data_values(self, access: Access, values: Values) -> list[int]:
        return [values[self.say.name(atom)] for atom in access.data]


def disjunction(conditions: Iterable[str]) -> str:
    return "(" + (" or ".join(f"({condition})" for condition in conditions) or "false") + ")"


def find(variables: Sequence[str], conditions: Sequence[str], **named: str) -> Values | None:
    """The least point that meets `conditions`, with the `named` expressions at it, if any."""
    with nullcontext():
        points = isl.Set(f"{{ [{', '.join(variables)}] : {conjunction(conditions)} }}")
        if points.is_empty():
            return None
        least = points.lexmin().sample_point()
        values = dict(zip(variables, coordinates(least), strict=True))
        outputs = isl.Map(f"{{ [{', '.join(variables)}] -> [{', '.join(named.values())}] }}")
        results = coordinates(isl.Set.from_point(least).apply(outputs).sample_point())
    return values | dict(zip(named, results, strict=True))


def element(access: Access, address: int) -> str:
    """tensor[i, j] for a row-major address, or tensor + offset outside the tensor."""
    tensor = access.tensor
    if not 0 <= address < tensor.size:
        return f"{tensor.name} + {address}"
    pairs = zip(strides(tensor.shape), tensor.shape, strict=True)
    return f"{tensor.name}[{', '.join(str(address // stride % n) for stride, n in pairs)}]"
