"""A model of the tiles, blocks and threads that AKG picks for CUDA by itself.

Its numbers are read from what AKG 2.9.0 launches for real kernels. They are near, and seldom exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.akg.cuda.sketch import Axis, Nest, sketch
from akgfix.akg.rules import facts
from akgfix.akg.rules.vectorization import Band, lead_of, outcome, shared_by
from akgfix.ir.graph import Kernel
from akgfix.ir.index import Index, Var, unravel
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import compiled_statements, demand_of
from akgfix.mapping.cost.model import Work
from akgfix.mapping.schedule import Launch
from akgfix.poly.program import Statement
from akgfix.vectorize.analysis import Analysis

_THREADS, _WARP = 1024, 32
_LONGEST_SUM = 32  # terms for one thread, where blocks may share a sum
_MOST_GRID_ROWS = 65535


def predicted_work(analysis: Analysis, at_worst: bool = False) -> Work:
    """The order of AKG's bands is an accident. `at_worst` takes the one with the smallest lead."""
    kernel, program = analysis.kernel, analysis.schedule.program
    demand, launches = demand_of(kernel, program), []
    compiled = set(compiled_statements(kernel, program))
    for bands in facts.from_kernel(analysis) if not demand.products else ():
        lead = lead_of(sorted(bands, key=lambda band: band.size) if at_worst else bands)
        launches.append(_launch(kernel, bands, lead, compiled))
    threads = max((launch.threads[0].extent for launch in launches), default=1)
    return Work(demand, [kind for launch in launches for kind in counts_of(launch)], threads)


def _launch(
    kernel: Kernel, bands: Sequence[Band], lead: Band | None, compiled: set[Statement]
) -> Launch:
    shared = shared_by(bands, lead)
    atomic = any(op.attrs.get("enable_atomic_add") for op in kernel.ops)

    def nests(band: Band, most: int) -> Iterator[Nest]:
        lanes = outcome(band, shared).lanes
        for statements in _alike([s for s in band.statements if s in compiled]):
            yield _nest(statements, band.coincident, lanes, atomic, most)

    leading = list(nests(lead, _THREADS)) if lead else []
    blocks, threads = (leading[0].tiles, leading[0].threads) if leading else (1, 1)
    if lead and not lead.coincident and threads == 1 and any(band.coincident for band in bands):
        threads = min(lead.size, _THREADS)
    others = [nest for band in bands if band is not lead for nest in nests(band, threads)]
    threads = max((nest.threads for nest in leading), default=1) if threads == 1 else threads
    return sketch([*leading, *others], blocks, threads)


def _alike(statements: Sequence[Statement]) -> list[list[Statement]]:
    """Those with the same loops, the largest first, and among them the reductions first."""
    groups: dict[object, list[Statement]] = {}
    for statement in sorted(statements, key=lambda s: (-s.box_size, not s.combine)):
        if statement.role != "init":
            groups.setdefault(statement.loops, []).append(statement)
    return list(groups.values())


def _nest(
    statements: Sequence[Statement], is_coincident: bool, lanes: int, atomic: bool, most: int
) -> Nest:
    """With `most` threads at the most."""
    main = statements[0]
    widest = max(main.accesses[:-1] or main.accesses, key=lambda access: access.tensor.size)

    def inner(address: Index) -> list[Var]:
        """The loops that run through consecutive elements, outermost first."""
        found: list[Var] = []
        for loop in sorted(main.loops, key=lambda loop: address.step(loop.name) or 0):
            if address.step(loop.name) == math.prod(known.extent for known in found):
                found.insert(0, loop)
        return found

    read, written = inner(widest.address)[-1:], inner(main.write.address)[-1:]
    reduced = [loop for loop in main.loops if loop.name not in main.write.address.loops]
    if main.combine and reduced:
        kept = [loop for loop in main.loops if loop not in reduced]
        is_by_rows = not kept or (read or main.loops)[-1] in reduced
        parts = [kept, reduced] if is_by_rows else [reduced, kept]
        axes = (_rows if is_by_rows else _columns)(*_merged(parts), atomic, most)
    elif not is_coincident:
        parts = [list(main.loops)]
        axes = (Axis(_merged(parts)[0], main.box_size),)
    elif read and written and read != written and widest.tensor.size >= main.box_size:
        down, across = _run(main, read[0]), _run(main, written[0])
        parts = [[v for v in main.loops if v not in down + across], down, across]
        axes = _turned(*_merged(parts), most)
    else:
        parts = [list(main.loops)]
        axes = _flat(_merged(parts)[0], lanes, most)
    binding: dict[str, Index] = {}
    for axis, loops in zip(axes, parts, strict=True):
        point = unravel(axis.loop.index, [loop.extent for loop in loops])
        binding |= zip((loop.name for loop in loops), point, strict=True)
    return Nest(axes, tuple(statements), binding)


def _merged(parts: Sequence[Sequence[Var]]) -> list[Var]:
    return [Var(f"_{n}", math.prod(v.extent for v in loops)) for n, loops in enumerate(parts)]


def _run(statement: Statement, last: Var) -> list[Var]:
    """A loop, after those that all accesses take for its higher digits."""

    def steps(loop: Var, times: int = 1) -> list[int]:
        return [(a.address.step(loop.name) or 0) * times for a in statement.accesses]

    higher = (v for v in statement.loops if v != last and steps(v) == steps(last, last.extent))
    outer = next(higher, None)
    return [*_run(statement, outer), last] if outer else [last]


def _flat(loop: Var, lanes: int, most: int) -> tuple[Axis, ...]:
    size = loop.extent
    is_small = lanes > 1 and size < 1 << 19
    threads = min(-(-size // lanes), most, 256 if is_small else _THREADS)
    steps = 1 if size < 3 << 20 else 2 if size < 6 << 20 or lanes > 1 else 4
    return (Axis(loop, threads * lanes * steps, threads, lanes),)


def _turned(rest: Var, down: Var, across: Var, most: int) -> tuple[Axis, ...]:
    """Square tiles, for a transpose."""
    x = min(across.extent, _WARP, most)
    y = min(down.extent, _WARP, most // x)
    steps = 2 if rest.extent * down.extent * across.extent > 1 << 20 else 1
    sides = ((down, y), (across, x))
    return Axis(rest, 1), *(Axis(v, min(n * steps, v.extent), n) for v, n in sides)


def _power_below(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1


def _rows(kept: Var, reduced: Var, atomic: bool, most: int) -> tuple[Axis, ...]:
    rows, terms = kept.extent, reduced.extent
    if terms < _WARP and rows > 1:
        x, y = 1, min(rows, _THREADS)  # a thread for each row
    elif terms < 2 * _WARP:
        x, y = min(terms, _WARP), 1 if rows <= _MOST_GRID_ROWS else 8
    elif rows >= _THREADS or (atomic and rows > 1 and rows * terms > 4 << 20):
        x, y = min(_power_below(terms), 128), 8
    elif atomic and rows > 1:
        x, y = min(max(_power_below(terms // _LONGEST_SUM * 2), 128), _THREADS), 1
    else:
        x, y = min(terms, _THREADS) if rows == 1 else min(_power_below(terms), 512), 1
    x = min(x, most)
    y = max(min(y, rows, most // x), 1)
    tile = terms
    if atomic:
        # A sum to one element is shared among 32 blocks, before a thread gets more terms.
        steps = min(max(terms // (x * _WARP), 1), _LONGEST_SUM) if rows == 1 else _LONGEST_SUM
        tile = min(x * steps, terms) if terms > 1.5 * x * steps else terms
    return Axis(kept, y, y), Axis(reduced, tile, x, is_reduced=True)


def _columns(reduced: Var, kept: Var, atomic: bool, most: int) -> tuple[Axis, ...]:
    columns, terms = kept.extent, reduced.extent
    x, y = (min(columns, most), 1) if terms <= _WARP else (min(columns, 128, most), 8)
    y = max(min(y, most // x), 1)
    steps = min(max(columns * terms >> 15, 1), _LONGEST_SUM)
    tile = min(y * steps, terms) if atomic and y > 1 else terms
    return Axis(reduced, tile, y, is_reduced=True), Axis(kept, x, x)
