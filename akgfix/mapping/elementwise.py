"""Lower the nests that need no buffer: elementwise ones, and serial ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from akgfix.mapping.edits import with_items
from akgfix.mapping.lanes import vectorize
from akgfix.mapping.nest import Nest, nest_of
from akgfix.mapping.rewrites import Piece, peel, reorder, tile, unroll
from akgfix.mapping.schedule import Body, Item
from akgfix.plan.cpu import FEWEST_LANES
from akgfix.plan.stages import Elementwise, FusedNest, Plan, Serial, is_cut, lanes_in
from akgfix.plan.tree_stages import folds

GROUPS = ("group", "lane")


def narrower_sizes(fused: FusedNest, plan: Plan) -> list[int]:
    """The lanes with which one thread goes through the innermost loop, and then its rest."""
    lanes = lanes_in(fused, plan.decisions)
    halves = (lanes >> n for n in range(lanes.bit_length()) if lanes >> n >= FEWEST_LANES)
    return list(dict.fromkeys([lanes * fused.groups, lanes, *halves, 1]))


def in_groups(nest: Nest, fused: FusedNest, plan: Plan, sizes: Sequence[int]) -> list[Piece]:
    """Cut the nest's innermost loop into groups of these sizes, as `fused` allows."""
    var, lanes = fused.innermost, lanes_in(fused, plan.decisions)
    if is_cut(fused, plan.decisions):
        return [tile(nest, var, lanes, GROUPS)]
    return peel(nest, var, sizes, GROUPS, fused.overlaps)


def in_vectors(nest: Nest, fused: FusedNest, plan: Plan) -> list[Body]:
    """One thread's way through a nest without a reduction: the bulk of it, and then any rest.

    for i, j: S   →   for i: for group: for lanes: S
                             for the rest of j: S
    """
    outer = nest.without(fused.innermost)
    pieces = in_groups(nest.without(*outer.variables), fused, plan, narrower_sizes(fused, plan))
    bulk, *rest = (
        (
            vectorize(
                unroll(piece.nest, piece.outer, 1 if piece.first else fused.unroll), plan
            ).closed()
            for piece in pieces
        )
        if pieces
        else [()]
    )
    tail = tuple(node for body in rest for node in body)
    return [outer.around(bulk + tail).closed()] if outer.levels else [bulk, tail]


def elementwise_nest(stage: Elementwise) -> Nest:
    nest = nest_of(stage.nest)
    if not stage.atomic:
        return nest
    return nest.around(with_items(nest.body, lambda i: replace(i, update="atomic", any_order=True)))


def serial(stage: Serial, plan: Plan) -> Body:
    """The loops keep their order, but for the lanes, which run innermost wherever their axis is."""
    fused, nest = stage.nest, nest_of(stage.nest)
    if not fused.axis:
        return nest.closed()

    def folding(item: Item) -> Item:
        reorders = folds(item.statement, plan.decisions[item.statement.name])
        return replace(item, folds=reorders, any_order=reorders)

    nest = nest.around(with_items(nest.body, folding))
    piece = tile(nest, fused.axis, lanes_in(fused, plan.decisions), GROUPS)
    return vectorize(reorder(piece.nest, piece.inner), plan).closed()
