"""A model of the tiles, blocks and threads that AKG picks for CUDA by itself.

Its numbers are read from what AKG 2.9.0 launches for real kernels. They are near, and seldom exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from akgfix.akg.cuda.tiling import Axis, TiledBand, first_step, in_turn, tiled_launch
from akgfix.akg.rules import facts
from akgfix.akg.rules.vectorization import Band, lead_of, outcome, shared_by
from akgfix.ir.graph import Kernel
from akgfix.ir.index import Index, Var, unravel
from akgfix.ir.sizes import Extent, always_equal, product
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import compiled_statements, demand_of
from akgfix.mapping.cost.model import Work
from akgfix.mapping.schedule import Launch
from akgfix.poly.program import Statement
from akgfix.vectorize.analysis import Analysis

_THREADS, _WARP = 1024, 32
_LONGEST_SUM, _BUSY_SUM = 32, 8  # terms for one thread, where blocks may share a sum
_MOST_GRID_ROWS = 65535
_MANY_OPS = 5


@dataclass(frozen=True, slots=True)
class _Limits:
    """What a band's tiles depend on, beside its own loops."""

    threads: int  # at most
    lanes: int
    is_atomic: bool  # blocks may share a sum
    is_busy: bool  # it has several sums or many operators, or stores as much as it sums
    is_group: bool  # of parallel_fusion


@dataclass(frozen=True, slots=True)
class Known:
    """What AKG really chose."""

    blocks: int
    threads: int
    vector_bytes: int | None


def predicted_work(analysis: Analysis, at_worst: bool = False, known: Known | None = None) -> Work:
    """The order of AKG's bands is an accident. `at_worst` takes the one with the smallest lead."""
    kernel, program = analysis.kernel, analysis.schedule.program
    demand, launches = demand_of(kernel, program), []
    flags = _flags(kernel)
    compiled = _without_flags(compiled_statements(kernel, program), flags, program.results)
    is_atomic = any(op.attrs.get("enable_atomic_add") for op in kernel.ops)
    segments = () if demand.products else facts.from_kernel(analysis)
    most_threads = 1 if _is_serial(kernel) else _THREADS
    for bands in segments:
        lead = _smallest_lead(bands) if at_worst else lead_of(bands)
        is_busy = _is_busy(bands, lead) or len(kernel.ops) >= _MANY_OPS * len(segments)
        limits = _Limits(most_threads, 1, is_atomic, is_busy, len(segments) > 1)
        launches.append(_launch(bands, lead, compiled, limits, None if limits.is_group else known))
    threads = max((launch.threads[0].static_extent for launch in launches), default=1)
    return Work(demand, [kind for launch in launches for kind in counts_of(launch)], threads)


def has_smaller_lead(analysis: Analysis) -> bool:
    """Whether `at_worst` makes any difference."""
    return any(_smallest_lead(bands) is not lead_of(bands) for bands in facts.from_kernel(analysis))


def _smallest_lead(bands: Sequence[Band]) -> Band | None:
    return lead_of(sorted(bands, key=lambda band: band.size))


def _is_serial(kernel: Kernel) -> bool:
    """AKG gives one thread to an update that is stitched after a sum of everything."""
    sums = [op for op in kernel.ops if op.name == "ReduceSum" and op.output.name in kernel.stitched]
    is_of_all = [op.output.static_size for op in sums] == [1]
    return is_of_all and any(op.name == "Assign" for op in kernel.ops)


def _is_busy(bands: Sequence[Band], lead: Band | None) -> bool:
    sums = [s for band in bands for s in band.statements if s.combine]
    stores = (s for s in (lead.statements if lead else ()) if not s.combine)
    return len(sums) > 1 or any(s.loops == one.loops for s in stores for one in sums)


def _without_flags(
    statements: Sequence[Statement], flags: set[str], results: Set[str]
) -> dict[Statement, Statement]:
    """Any thread may set a flag, and few do. So only the reads that lead to one cost time."""
    setters = [s for s in statements if s.combine and s.write.tensor.name in flags]
    tested = {s.accesses[0].tensor.name for s in setters} - results
    written = {s.write.tensor.name for s in statements}
    stored = written - tested
    compiled = {s: s for s in statements}
    for statement in (s for s in statements if s.write.tensor.name in tested):
        if all(read.tensor.name in stored for read in statement.accesses[:-1]):
            del compiled[statement]
    for statement in setters:
        if statement.accesses[0].tensor.name in written:
            del compiled[statement]
        else:
            compiled[statement] = replace(statement, combine=None)
    return compiled


def _flags(kernel: Kernel) -> set[str]:
    found = {op.output.name for op in kernel.ops if op.name == "ElemAny"}
    assigning = (op for op in kernel.ops if op.is_assignment and op.inputs[1].name in found)
    return found | {op.inputs[0].name for op in assigning}


def _launch(
    bands: Sequence[Band],
    lead: Band | None,
    compiled: Mapping[Statement, Statement],
    limits: _Limits,
    known: Known | None,
) -> Launch:
    shared = shared_by(bands, lead)

    def tilings(band: Band, threads: int) -> Iterator[TiledBand]:
        lanes = outcome(band, shared).lanes
        if known and known.vector_bytes is not None and band is lead:
            lanes = max(known.vector_bytes // max(band.element_sizes), 1)
        own = [compiled[s] for s in band.statements if s in compiled]
        sets_flag = any(s.combine and compiled.get(s) is not s for s in band.statements)
        its = replace(limits, threads=threads, lanes=4 if sets_flag else lanes)
        for number, alike in enumerate(_alike(own)):
            yield (tiled := _tiled(alike, band.coincident or sets_flag, its))
            if not number and tiled.threads > 1:  # the rest of the band must do with as many
                its = replace(its, threads=tiled.threads)

    leading = list(tilings(lead, known.threads if known else limits.threads)) if lead else []
    blocks, threads = (leading[0].tiles, leading[0].threads) if leading else (1, 1)
    if known:
        blocks, threads = known.blocks, known.threads
        leading = [_spread(tiled, blocks) for tiled in leading]
    elif lead and threads == 1 and any(band.coincident for band in bands):
        threads = min(lead.size or 1, limits.threads)  # a serial lead leaves its siblings one block
    others = [tiled for band in bands if band is not lead for tiled in tilings(band, threads)]
    block = Var("_block", blocks)
    thread = Var("_thread", max([threads, *(tiled.threads for tiled in leading)]))
    shares = [(tiled, in_turn(tiled, block, thread)) for tiled in (*leading, *others)]
    return tiled_launch(shares, (block,), (thread,), with_scratch=True)


def _spread(tiled: TiledBand, blocks: int) -> TiledBand:
    """With smaller tiles, for a launch that has blocks to spare."""
    for n, axis in enumerate(tiled.axes):
        steps = max(axis.step.static_extent // max(blocks // tiled.tiles, 1), 1)
        smaller = replace(axis, tile=min(steps * axis.threads * axis.lanes, axis.tile))
        tiled = replace(tiled, axes=(*tiled.axes[:n], smaller, *tiled.axes[n + 1 :]))
    return tiled


def _alike(statements: Sequence[Statement]) -> list[list[Statement]]:
    """Those with the same loops, the largest first, and among them the reductions first."""
    groups: dict[object, list[Statement]] = {}
    for statement in sorted(statements, key=lambda s: (-s.box_size, not s.combine)):
        if statement.role != "init":
            groups.setdefault(statement.loops, []).append(statement)
    return list(groups.values())


def _tiled(statements: Sequence[Statement], is_coincident: bool, limits: _Limits) -> TiledBand:
    main = statements[0]
    widest = max(main.accesses[:-1] or main.accesses, key=lambda access: access.tensor.size)

    def inner(address: Index) -> list[Var]:
        """The loops that run through consecutive elements, outermost first."""
        found: list[Var] = []
        for loop in sorted(main.loops, key=lambda loop: address.step(loop.name) or 0):
            if always_equal(address.step(loop.name), product(inner.extent for inner in found)):
                found.insert(0, loop)
        return found

    read, written = inner(widest.address)[-1:], inner(main.write.address)[-1:]
    reduced = [loop for loop in main.loops if loop.name not in main.write.address.loops]
    if main.combine and reduced:
        kept = [loop for loop in main.loops if loop not in reduced]
        is_by_rows = not kept or (read or main.loops)[-1] in reduced
        parts = [kept, reduced] if is_by_rows else [reduced, kept]
        axes = (_rows if is_by_rows else _columns)(_merged(parts), limits)
    elif not is_coincident:
        parts = [list(main.loops)]
        axes = (Axis(_merged(parts)[0], main.static_box_size),)
    elif read and written and read != written and widest.tensor.size >= main.box_size:
        down, across = _run(main, read[0]), _run(main, written[0])
        parts = [[v for v in main.loops if v not in down + across], down, across]
        axes = _turned(_merged(parts), limits)
    else:
        parts = [list(main.loops)]
        axes = _flat(_merged(parts)[0], limits)
    binding: dict[str, Index] = {}
    for axis, loops in zip(axes, parts, strict=True):
        point = unravel(axis.loop.index, [loop.extent for loop in loops])
        binding |= zip((loop.name for loop in loops), point, strict=True)
    return _with_vectors(TiledBand(axes, tuple(statements), binding))


def _with_vectors(tiled: TiledBand) -> TiledBand:
    *outer, last = tiled.axes
    if last.lanes == 1:
        return tiled
    addresses = {access.address for statement in tiled.statements for access in statement.accesses}
    vectors = frozenset(a for a in addresses if first_step(tiled, a, last) == 1)
    return replace(tiled, axes=(*outer, replace(last, vectors=vectors)))


def _merged(parts: Sequence[Sequence[Var]]) -> list[Var]:
    return [Var(f"_{n}", math.prod(v.extent for v in loops)) for n, loops in enumerate(parts)]


def _run(statement: Statement, last: Var) -> list[Var]:
    """A loop, after those that all accesses take for its higher digits."""

    def steps(loop: Var, times: int = 1) -> list[Extent]:
        return [(a.address.step(loop.name) or 0) * times for a in statement.accesses]

    higher = (
        v
        for v in statement.loops
        if v != last and always_equal(steps(v), steps(last, last.static_extent))
    )
    outer = next(higher, None)
    return [*_run(statement, outer), last] if outer else [last]


def _flat(loop: Var, limits: _Limits) -> tuple[Axis, ...]:
    size, lanes = loop.static_extent, limits.lanes
    is_small = lanes > 1 and size < 1 << 19
    threads = min(-(-size // lanes), limits.threads, 256 if is_small else _THREADS)
    is_short = size < 4_000_000 or (limits.is_group and lanes > 1)
    steps = 1 if is_short else 2 if size < 6 << 20 or lanes > 1 else 4
    if steps > 1 and lanes == 1 and size % threads == 0:
        steps = _dividing(size // threads, steps, 2, 16)
    return (Axis(loop, threads * lanes * steps, threads, lanes),)


def _dividing(count: int, wanted: int, least: int, most: int) -> int:
    """AKG likes a tile that leaves no rest, and so needs no test."""
    divisors = (n for n in range(max(least, 1), most + 1) if count % n == 0)
    return min(divisors, key=lambda n: abs(math.log(n / wanted)), default=wanted)


def _turned(loops: Sequence[Var], limits: _Limits) -> tuple[Axis, ...]:
    """Tiles of a transpose, whose source has its rows `down` and whose result `across`."""
    rest, down, across = loops
    x = min(across.static_extent, _WARP, limits.threads)
    y = min(down.static_extent, _WARP, limits.threads // x)
    size = 0 if limits.is_group else rest.static_extent * down.static_extent * across.static_extent
    is_square = min(down.static_extent, across.static_extent) > 2 * _WARP
    steps = 1 + (size > 2 << 20 and is_square), 1 + (size > (1 if is_square else 2) << 20)
    sides = zip((down, across), (y, x), steps if x == _WARP else steps[::-1], strict=True)
    return Axis(rest, 1), *(Axis(v, min(n * k, v.static_extent), n) for v, n, k in sides)


def _power_below(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1


def _rows(loops: Sequence[Var], limits: _Limits) -> tuple[Axis, ...]:
    (kept, reduced), (rows, terms) = loops, (loop.static_extent for loop in loops)
    is_shared = limits.is_atomic and rows > 1
    if terms < _WARP and rows > 1:
        x, y = 1, _THREADS  # a thread for each row
    elif terms < 2 * _WARP:
        x, y = min(terms, _WARP), 1 if rows <= _MOST_GRID_ROWS else 8
    elif rows >= _THREADS and limits.is_group and rows * terms <= 2 << 20:
        x, y = _WARP, 1 if limits.is_atomic else 2
    elif rows >= _THREADS or (rows > 1 and rows * terms > 4 << 20):
        x, y = min(_power_below(terms), 128), 8
    elif is_shared:
        x, y = min(max(terms // _LONGEST_SUM // _WARP * _WARP, 128), _THREADS), 1
    else:
        x, y = min(terms, _THREADS) if rows == 1 else min(_power_below(terms), 512), 1
    x = min(x, limits.threads)
    y = max(min(y, rows, limits.threads // x), 1)
    # A thread gets more terms only once there are some dozens of blocks.
    most = _BUSY_SUM if limits.is_busy else _LONGEST_SUM
    steps = min(max(rows * terms // (x * y * (32 if rows == 1 else 64)), 1), most)
    if rows > 1 and terms % x == 0 and _dividing(terms // x, 1, 2, most) == 1 < terms // x // most:
        steps = 1  # no longer tile divides the row
    is_split = limits.is_atomic and terms > 1.5 * x * (steps if rows < 16 else most)
    return Axis(kept, y, y), Axis(reduced, x * steps if is_split else terms, x, is_reduced=True)


def _columns(loops: Sequence[Var], limits: _Limits) -> tuple[Axis, ...]:
    (reduced, kept), (terms, columns) = loops, (loop.static_extent for loop in loops)
    x = min(
        columns if terms <= _WARP else min(_power_below(columns), 128), limits.threads, _THREADS
    )
    y = max(min(1 if terms <= _WARP else 8, limits.threads // x), 1)
    steps = min(max(columns * terms >> 15, 1), _BUSY_SUM if limits.is_busy else _LONGEST_SUM)
    if steps == _LONGEST_SUM and terms % y == 0:
        steps = _dividing(terms // y, steps, steps, 40)
    tile = min(y * steps, terms) if limits.is_atomic and y > 1 else terms
    return Axis(reduced, tile, y, is_reduced=True), Axis(kept, columns if columns < 2 * x else x, x)
