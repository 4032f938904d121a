"""The tiles and threads that are worth trying on CUDA, for each kind of band."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from akgfix.akg.cuda.launch import GRID_LIMITS
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.tiles import Tiled, is_vector, lanes_of
from akgfix.ir.sizes import always_equal

_THREADS = (256, 128, 512, 64, 1024)  # a tie goes to the earlier
_STEPS = (1, 2, 4)  # groups of lanes for each thread
_WARP = 32


@dataclass(frozen=True, slots=True)
class Shape:
    bands: Sequence[Sequence[Tiled]]
    block: tuple[int, int]  # threads along x and y

    @property
    def lanes(self) -> int:
        return max(member.vector for members in self.bands for member in members)

    @property
    def attrs(self) -> Attrs:
        entries = (
            f"{number} {axis} {m.tile} {m.vector} {m.block} {m.thread}"
            for number, members in enumerate(self.bands)
            for axis, m in enumerate(members)
        )
        every = [member for members in self.bands for member in members]
        grid = (max((m.tiles for m in every if m.block == f"b{n}"), default=0) for n in range(3))
        counts = [min(n, limit) for n, limit in zip(grid, GRID_LIMITS, strict=True) if n]
        threads = self.block[: 1 + any(member.thread == "t1" for member in every)]
        return {
            "dim": " ".join(entries),
            "bind_block": " ".join(map(str, counts)),
            "bind_thread": " ".join(map(str, threads)),
            **({} if self.lanes > 1 else {"enable_vectorization": False}),
        }


def shapes(bands: Sequence[TunableBand], is_atomic: bool) -> Iterator[Shape | str]:
    """In place of a shape that is no use comes the reason."""
    if all(all(band.coincident) for band in bands):
        yield from _along_rows(bands)
        yield from _squares(bands[0]) if len(bands) == 1 else ()
    elif len(bands) == 1:
        yield from _sums(bands[0], is_atomic)


def _on_blocks(members: Sequence[Tiled], first: int | None = None) -> list[Tiled]:
    """Each name serves one member, and b0 always serves one: AKG goes wrong otherwise."""
    spread = [n for n, member in enumerate(members) if member.tiles > 1 or n == first] or [0]
    names = {n: f"b{axis}" for axis, n in enumerate(spread[::-1][:3])}
    return [replace(member, block=names.get(n, "-")) for n, member in enumerate(members)]


def _along_rows(bands: Sequence[TunableBand]) -> Iterator[Shape | str]:
    some = any(band.eligible for band in bands)
    for lanes, threads, steps in product(
        dict.fromkeys((lanes_of(bands, 128), 1)), _THREADS, _STEPS
    ):
        # A band that AKG will not vectorize rides along as scalar, if another one gains.
        tiled = [_rows(b, threads, steps, lanes if b.eligible or not some else 1) for b in bands]
        if why := next((members for members in tiled if isinstance(members, str)), None):
            yield why
            continue
        legal = [members for members in tiled if not isinstance(members, str)]
        x = min(max(members[-1].groups for members in legal), threads)
        down = (m.groups for members in legal for m in members if m.thread == "t1")
        yield Shape(legal, (x, min(max(down, default=1), threads // x)))


def _rows(band: TunableBand, threads: int, steps: int, lanes: int) -> list[Tiled] | str:
    """One block's tile: threads fill the innermost member, then rows. Or why there is none."""
    *outer, last = band.loops
    if lanes > 1 and not band.eligible:
        return "AKG does not vectorize this band"
    needed = -(-last.static_extent // lanes)
    members = [Tiled(loop, 1, 1, "-", "-") for loop in outer]
    members.append(Tiled(last, min(threads * steps * lanes, last.static_extent), lanes, "-", "t0"))
    if outer and (rows := threads // needed) > 1:
        members[-2] = Tiled(outer[-1], min(rows * steps, outer[-1].static_extent), 1, "-", "t1")
    if steps > 1 and math.prod(m.groups for m in members) <= threads * steps // 2:
        return "a smaller tile is the same"
    accesses = [access for statement in band.statements for access in statement.accesses]
    if lanes > 1 and not any(is_vector(a, members[-1], lanes, len(band.loops)) for a in accesses):
        return "no row length is a multiple of the lanes"
    return _on_blocks(members)


def _rows_of(band: TunableBand, is_write: bool) -> int | None:
    """The member along which the largest tensor that is read, or written, is contiguous."""
    accesses = (a for s in band.statements for a in s.accesses if a.is_write == is_write)
    largest = max(accesses, key=lambda access: access.tensor.size, default=None)
    steps = [largest.address.step(loop.name) for loop in band.loops] if largest else []
    return next((n for n, step in enumerate(steps) if always_equal(step, 1)), None)


def _squares(band: TunableBand) -> Iterator[Shape]:
    """For a transpose: tiles that hold whole sectors of both its source and its result."""
    down, across = _rows_of(band, False), _rows_of(band, True)
    if down is None or across is None or down == across:
        return
    for height, width, threads in product((32, 64, 128), (32, 64), (256, 512, 1024)):
        members = [Tiled(loop, 1, 1, "-", "-") for loop in band.loops]
        # A short side leaves room for more of the other.
        width = min(
            width * max(_WARP // band.loops[down].static_extent, 1),
            band.loops[across].static_extent,
        )
        height = min(height * max(_WARP // width, 1), band.loops[down].static_extent)
        members[down] = Tiled(band.loops[down], height, 1, "-", "t1")
        members[across] = Tiled(band.loops[across], width, 1, "-", "t0")
        x = min(width, _WARP * max(_WARP // height, 1), threads)
        yield Shape([_on_blocks(members)], (x, min(height, threads // x)))


def _sums(band: TunableBand, is_atomic: bool) -> Iterator[Shape]:
    """For rows or columns. AKG's library combines a row's threads along x, a column's along y."""
    if band.coincident != (True, False) or (along := _rows_of(band, False)) is None:
        return
    (kept, reduced), names = band.loops, ("t1", "t0") if along else ("t0", "t1")
    for x, threads in product((8, 16, 32, 64, 128, 256, 512), (256, 512, 1024)):
        y = threads // x
        across, combined = (y, x) if along else (x, y)
        if not y or combined > reduced.static_extent or across > max(kept.static_extent, 1):
            continue
        # Only with atomic adds may several blocks share a sum.
        tiles = [combined * steps for steps in (8, 32) if is_atomic]
        for tile in (reduced.static_extent, *(n for n in tiles if n < reduced.static_extent)):
            members = Tiled(kept, across, 1, "-", names[0]), Tiled(reduced, tile, 1, "-", names[1])
            yield Shape([_on_blocks(members, first=0)], (x, y))
