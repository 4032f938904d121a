"""The launch that a setting asks of AKG: which blocks and threads its names give each member."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from akgfix.akg.cuda.tiling import Axis, Share, TiledBand, tiled_launch
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.tiles import Tiled, is_vector
from akgfix.ir.index import ZERO, Index, Var, unravel
from akgfix.ir.sizes import known
from akgfix.mapping.schedule import Launch


@dataclass(frozen=True, slots=True)
class Workers:
    """The blocks of a grid, or the threads of a block. x comes first."""

    variables: tuple[Var, ...]  # of the launch
    counts: Sequence[int]  # along x, y and z
    numbers: Sequence[Index]

    @classmethod
    def by_dimension(cls, prefix: str, counts: Sequence[int]) -> Workers:
        """A variable for each dimension, so that a witness names them as the setting does."""
        variables = tuple(Var(f"{prefix}{n}", count) for n, count in enumerate(counts))
        return cls(variables, counts, [var.index for var in variables])

    @classmethod
    def in_a_row(cls, name: str, counts: Sequence[int]) -> Workers:
        """One variable for them all, as in the launch that AKG's own tiles are estimated by."""
        number = Var(name, math.prod(counts))
        return cls((number,), counts, unravel(number.index, counts[::-1])[::-1])


def launch_under(
    bands: Sequence[tuple[TunableBand, Sequence[Tiled]]],
    blocks: Workers,
    threads: Workers,
    lanes: int,
    *,
    with_scratch: bool,
) -> Launch:
    shares = [_shared_out(band, members, blocks, threads, lanes) for band, members in bands]
    return tiled_launch(shares, blocks.variables, threads.variables, with_scratch=with_scratch)


def _shared_out(
    band: TunableBand, members: Sequence[Tiled], blocks: Workers, threads: Workers, lanes: int
) -> tuple[TiledBand, Share]:
    # A sum that stays in one block is combined once, after all of its tiles.
    members = [
        member
        if is_parallel or member.block != "-"
        else replace(member, tile=member.loop.static_extent)
        for member, is_parallel in zip(members, band.coincident, strict=True)
    ]
    of_block, idle_blocks = _split(blocks, [m.block for m in members], [m.tiles for m in members])
    of_thread, idle = _split(threads, [m.thread for m in members], [m.groups for m in members])
    if any(member.block != "-" for member in members):
        idle += idle_blocks
    else:  # each block does everything, and AKG also lets only thread 0 work
        idle.append(threads.numbers[0])
    accesses = (access for statement in band.statements for access in statement.accesses)
    vectors = frozenset(
        a.address for a in accesses if is_vector(a, members[-1], lanes, len(members))
    )
    # Thread x moves fastest, and so comes last.
    order = sorted(range(len(members)), key=lambda n: -int(members[n].thread[1:] or 9))
    axes, rounds, tiles, guard = [], [], [], [number * -1 for number in idle]
    for n in order:
        member, (count, block) = members[n], of_block[n]
        axes.append(
            Axis(
                member.loop,
                member.tile,
                threads=of_thread[n][0],
                lanes=member.vector,
                is_reduced=not band.coincident[n],
                vectors=vectors if member is members[-1] else frozenset(),
            )
        )
        if member.tiles > count:
            rounds.append(Var(f"_round{member.loop.name}", -(-member.tiles // count)))
            block += rounds[-1].index * count
        tiles.append(block)
        if known(block.high) >= member.tiles:
            guard.append(member.tiles - 1 - block)
    tiled = TiledBand(tuple(axes), band.statements, {loop.name: loop.index for loop in band.loops})
    numbers = tuple(of_thread[n][1] for n in order)
    return tiled, Share(tuple(rounds), tuple(tiles), numbers, tuple(guard))


def _split(
    workers: Workers, names: Sequence[str], needs: Sequence[int]
) -> tuple[list[tuple[int, Index]], list[Index]]:
    """For each member, how many workers share it and which of them this is.

    A name on several members is split: the inner ones take what they need, and the outermost the
    rest. Also the numbers in the dimensions that no member names, where only worker 0 has work.
    """
    shares, unnamed = [(1, ZERO)] * len(names), []
    for dimension, (count, number) in enumerate(zip(workers.counts, workers.numbers, strict=True)):
        sharing, used = [n for n, name in enumerate(names) if name[1:] == str(dimension)], 1
        if not sharing:
            unnamed.append(number)
        for n in reversed(sharing):
            share = count // used if n == sharing[0] else min(needs[n], count // used)
            shares[n] = share, number if share == count else number // used % share
            used *= share
    return shares, unnamed
