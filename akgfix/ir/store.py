"""One assignment inside its loops: what an operator lowers to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from akgfix.ir.expr import Expr, Load, Rewriter, data_values, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Point, Var

Role = Literal["compute", "init", "copy"]


@dataclass(frozen=True, eq=False)
class Store:
    """for loops, where `where` holds: if `when`: tensor[point] = combine(tensor[point], value)"""

    tensor: Tensor
    point: Point
    value: Expr
    loops: tuple[Var, ...]
    combine: str | None = None  # an associative primitive, or None to overwrite
    where: Guard = ()
    when: Expr | None = None  # a condition on data
    role: Role = "compute"
    # Orders the instances of one operator's stores, lexicographically. None runs the stores one
    # after the other, each in the order of its own loops.
    time: Point | None = None
    phase: int = 0  # an operator's phases run in turn, and each is scheduled by itself
    unordered: bool = False  # the operator lets a device combine these updates in any order
    drops_nan: bool = False  # a maximum or minimum passes over a NaN, unless it is the first term

    @property
    def roots(self) -> list[Expr]:
        return [*([self.when] if self.when else []), *data_values(self.point), self.value]

    @cached_property
    def nodes(self) -> tuple[Expr, ...]:
        """Of all its expressions, operands first."""
        return tuple(walk(self.roots))

    def loads(self) -> list[Load]:
        return [node for node in self.nodes if isinstance(node, Load)]

    def rewritten(self, rewriter: Rewriter) -> Store:
        when = self.when and rewriter.expr(self.when)
        point = rewriter.point(self.point)
        return replace(self, point=point, value=rewriter.expr(self.value), when=when)
