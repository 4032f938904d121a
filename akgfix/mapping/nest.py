"""A perfect nest of loops on its way into a mapped schedule. The rewrites work on these."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import Extent, always_equal, has_zero, is_symbolic, nominal
from akgfix.mapping.edits import factored, substituted
from akgfix.mapping.schedule import Body, Item, Loop, Node, guarded, instance
from akgfix.plan.stages import FusedNest, Placement, Role
from akgfix.poly.program import Statement


@dataclass(frozen=True, slots=True)
class Level:
    var: Var
    role: Role = "parallel"
    unroll: int = 1


@dataclass(frozen=True, slots=True)
class Nest:
    """`body` may use variables that no level sets. Whoever takes the nest then sets them."""

    levels: tuple[Level, ...]  # outermost first
    body: Body

    @property
    def variables(self) -> tuple[Var, ...]:
        return tuple(level.var for level in self.levels)

    def depth_of(self, var: Var) -> int:
        return self.variables.index(var)

    def where(self, *conditions: Index) -> Nest:
        return replace(self, body=guarded(conditions, self.body))

    def substituted(self, values: Mapping[str, Index]) -> Nest:
        return replace(self, body=substituted(self.body, values))

    def without(self, *variables: Var) -> Nest:
        """Loops outside the nest will set these."""
        return replace(self, levels=tuple(x for x in self.levels if x.var not in variables))

    def around(self, body: Iterable[Node]) -> Nest:
        """The same loops, with another body."""
        return replace(self, body=tuple(body))

    def closed(self) -> Body:
        """As nodes. A condition on all of a loop's body moves out of the loop, if it can."""
        body = self.body
        for level in reversed(self.levels):
            body = _looped(level, body)
        return body


def _looped(level: Level, body: Body) -> Body:
    var = level.var
    if not body or has_zero([var.extent]):
        return ()
    if always_equal(var.extent, 1):
        return body
    shared, body = factored(body)
    moving = tuple(index for index in shared if var.name in index.loops)
    fixed = tuple(index for index in shared if index not in moving)
    unroll = level.unroll if is_symbolic([var.extent]) else min(level.unroll, nominal(var.extent))
    inside = guarded(moving, body)
    if level.role == "parallel":
        return guarded(fixed, [Loop(var, "parallel", inside, unroll)])
    return guarded(fixed, [Loop(var, "serial", inside, unroll)])


def part_of(var: Var, name: str, extent: Extent) -> Var:
    """A new loop, named after the one that it comes from."""
    return Var(f"{var.name}_{name}", extent)


def in_parallel(variables: Iterable[Var], body: Iterable[Node]) -> Nest:
    return Nest(tuple(map(Level, variables)), tuple(body))


def item_at(placement: Placement) -> Item:
    """The statement in the loops of its fused nest, one element at a time."""
    own, *then = placement.binding
    return replace(instance(placement.statement, own), then=tuple(then))


def nest_of(fused: FusedNest) -> Nest:
    """Its inits are left out. Without loops, it gets one of a single iteration."""
    loops = fused.loops or {fused.innermost: "parallel"}
    body = (node for p in fused.placements for node in guarded(p.inside, [item_at(p)]))
    return Nest(tuple(Level(var, role) for var, role in loops.items()), tuple(body))


def outer_parallel(body: Body) -> Nest:
    """The outermost parallel loops, around all else and the conditions that lay between them."""
    variables: list[Var] = []
    conditions, body = factored(body)
    while len(body) == 1 and isinstance(loop := body[0], Loop) and loop.kind == "parallel":
        variables.append(loop.var)
        shared, body = factored(loop.body)
        conditions += shared
    return in_parallel(variables, guarded(conditions, body))


def all_in_parallel(loops: Sequence[Var], statements: Iterable[Statement]) -> Body:
    """Statements that are written over `loops`, with no order among the iterations."""
    mapped = [Var(f"_{loop.name}", loop.extent) for loop in loops]
    binding = {loop.name: var.index for loop, var in zip(loops, mapped, strict=True)}
    return in_parallel(mapped, (instance(s, binding) for s in statements)).closed()
