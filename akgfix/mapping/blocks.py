"""Bind loops to the blocks and threads of a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import Extent, ceil_div, is_symbolic, known, product
from akgfix.mapping.nest import Level, Nest
from akgfix.mapping.rewrites import bind, tile
from akgfix.mapping.schedule import Body
from akgfix.plan.gpu import MOST_BLOCKS
from akgfix.plan.stages import BLOCK_THREADS

THREAD = Var("_t0", BLOCK_THREADS)
_WARP = 32


@dataclass(frozen=True, eq=False)
class Range:
    """Work on blocks of its own, one for each point of `blocks`."""

    blocks: tuple[Var, ...]
    body: Body
    # Blocks that differ only in the last of `blocks` are a group. The last of them goes on here.
    finish: Body = ()

    @property
    def count(self) -> Extent:
        return product(var.extent for var in self.blocks)


def affine_split(variables: Sequence[Var]) -> tuple[tuple[Var, ...], tuple[Var, ...]]:
    """The outer loops, and the most inner ones whose row-major number is affine."""
    first = max((n for n, var in enumerate(variables) if is_symbolic([var.extent])), default=0)
    return tuple(variables[:first]), tuple(variables[first:])


def in_steps(step: Var, body: Body, copies: int) -> Body:
    """A thread's serial loop. A short one is unrolled whole."""
    is_short = not is_symbolic([step.extent]) and step.static_extent < 2 * copies
    return Nest((Level(step, "serial", step.static_extent if is_short else copies),), body).closed()


def on_threads(nest: Nest) -> Body:
    """A block's threads take the iterations in turn."""
    step = Var("_round", ceil_div(product(var.extent for var in nest.variables), BLOCK_THREADS))
    number = step.index * BLOCK_THREADS + THREAD.index
    return in_steps(step, bind(nest, nest.variables, number).body, 16)


def spread(nest: Nest, steps: int = 1, copies: int = 1) -> list[Range]:
    """A thread for each iteration, or for `steps` of them.

    Only the blocks that need no test take several steps, as loads do not overlap across a test.
    """
    outer, inner = affine_split(nest.variables)
    if outer:
        return [_by_warps(nest, outer, inner)]
    size = product(var.extent for var in inner)
    blocks = ceil_div(size, BLOCK_THREADS)

    def part(first: int, blocks: Extent, steps: int) -> Range:
        block, step = Var("_block", blocks), Var("_step", steps)
        number = (block.index * steps + step.index + first) * BLOCK_THREADS + THREAD.index
        return Range((block,), in_steps(step, bind(nest, inner, number).body, copies))

    if is_symbolic([size]):
        return [part(0, blocks, 1)]
    steps = max(steps, ceil_div(known(blocks), MOST_BLOCKS))
    whole = known(size) // (steps * BLOCK_THREADS) if steps > 1 else 0
    parts = (part(0, whole, steps), part(whole * steps, blocks - whole * steps, 1))
    return [one for one in parts if one.count and one.body]


def _by_warps(nest: Nest, outer: Sequence[Var], inner: Sequence[Var]) -> Range:
    """Rows of symbolic length have no affine numbers. Each warp takes a stretch of one row."""
    stretch = Var("_stretch", ceil_div(product(var.extent for var in inner), _WARP))
    thread = Var("_in_warp", _WARP)
    number: Index = stretch.index * _WARP + thread.index
    rows = tile(bind(nest, inner, number), outer[-1], BLOCK_THREADS // _WARP, ("tile", "warp"))
    body = on_threads(Nest((Level(rows.inner), Level(thread)), rows.nest.body))
    return Range((*outer[:-1], rows.outer, stretch), body)
