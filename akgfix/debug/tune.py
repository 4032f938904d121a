"""Propose settings: enumerate them, prune the illegal ones, and rank the rest."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

from akgfix.akg import repository
from akgfix.akg.audit import Audit, audit_kernel
from akgfix.akg.bands import TunableBand
from akgfix.akg.model import multiprocessors
from akgfix.akg.repository import Attrs, Key
from akgfix.akg.runner import Akg
from akgfix.codegen.c import c_source
from akgfix.codegen.host import run_on_host
from akgfix.debug.apply import Mapped, is_vector, lanes_of, misalignment
from akgfix.debug.check import audit_with, bands_of, groups_of
from akgfix.ir.errors import UnsupportedError
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.vectorize.analysis import Analysis, analyze, analyze_for
from akgfix.verify.inputs import sample
from akgfix.verify.prover import prove
from akgfix.verify.shrink import shrunk

_THREADS = (256, 128, 512, 64, 1024)  # a tie goes to the earlier
_STEPS = (1, 2, 4)  # groups of lanes for each thread
_MOST_ROWS = 65535  # of a grid along y or z
_COMPILED = 3
_WARP, _SECTOR, _LANES_TO_FILL_AN_SM = 32, 32, 512
_TIMED_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class Candidate:
    attrs: Attrs
    lanes: int
    score: float  # lower is better: an estimate for cuda, and seconds for a CPU
    detail: str


@dataclass(frozen=True, eq=False)
class Group:
    """The filters that share one repository entry."""

    key: Key
    filters: tuple[int, ...]
    candidates: tuple[Candidate, ...]  # the legal ones, best first
    pruned: Counter[str]
    why_none: str = ""


@dataclass(frozen=True, eq=False)
class Tuning:
    analysis: Analysis
    groups: tuple[Group, ...]
    chosen: tuple[tuple[Key, Attrs], ...]
    before: Audit | None = None
    after: Audit | None = None  # with the chosen settings
    failures: tuple[str, ...] = ()  # of the candidates that AKG compiled
    findings: tuple[Finding, ...] = ()

    def merged_into(self, existing: Attrs) -> Attrs:
        return reduce(
            lambda so_far, own: repository.with_entry(so_far, *own), self.chosen, existing
        )


def tune(kernel: Kernel, target: str | None, akg: Akg | None, dump: Audit | None) -> Tuning:
    analysis = analyze(kernel, target)
    if analysis.target.name.startswith("ascend"):
        raise UnsupportedError("tuning is for cuda and CPU targets")
    if analysis.target.name != "cuda":
        group = _timed(analysis)
        return Tuning(analysis, (group,), tuple((group.key, c.attrs) for c in group.candidates[:1]))
    before, parts = audit_kernel(kernel, akg) if akg else dump, groups_of(kernel)
    pairs = zip(parts, bands_of(parts, before), strict=True)
    groups = tuple(_estimated(part, bands, multiprocessors(kernel)) for part, bands in pairs)
    tuning = Tuning(analysis, groups, _picks(groups, 0), before)
    return _compiled(tuning, akg) if akg else tuning


def _picks(groups: Sequence[Group], rank: int) -> tuple[tuple[Key, Attrs], ...]:
    return tuple(
        (g.key, g.candidates[min(rank, len(g.candidates) - 1)].attrs)
        for g in groups
        if g.candidates
    )


def _compiled(tuning: Tuning, akg: Akg) -> Tuning:
    """The first of the best few that AKG compiles to a clean kernel, with the promised vectors."""
    failures: list[str] = []
    assert tuning.before
    for rank in range(min(_COMPILED, max(len(group.candidates) for group in tuning.groups))):
        trial = replace(tuning, chosen=_picks(tuning.groups, rank))
        audit = audit_with(tuning.analysis.kernel, akg, trial.merged_into({}))
        faults = [
            f.message for f in audit.findings if f.severity == "error" or f.code == "repeated-work"
        ]
        promised = any(
            c.lanes > 1 for group in tuning.groups for c in group.candidates[rank : rank + 1]
        )
        if not any(part.scop.dim for part in audit.parts) and not faults:
            faults.append("AKG did not pick the entry up")
        if audit.vector_bytes < max(tuning.before.vector_bytes, promised):
            faults.append("AKG made no vectors of it, or narrower ones than by itself")
        if not faults:
            return replace(trial, after=audit, failures=tuple(failures))
        failures.append(faults[0])
    return replace(tuning, chosen=(), failures=tuple(failures))


def _members(band: TunableBand, threads: int, steps: int, lanes: int) -> list[Mapped] | str:
    """One block's tile: threads fill the innermost member, then rows. Or why there is none."""
    *outer, last = band.loops
    if lanes > 1 and not band.eligible:
        return "AKG does not vectorize this band"
    needed = -(-last.extent // lanes)
    members = [Mapped(loop, 1, 1, "-", "-") for loop in outer]
    members.append(Mapped(last, min(threads * steps * lanes, last.extent), lanes, "-", "t0"))
    if outer and (rows := threads // needed) > 1:
        members[-2] = Mapped(outer[-1], min(rows * steps, outer[-1].extent), 1, "-", "t1")
    # Each name serves one member, and b0 always serves one: AKG goes wrong otherwise.
    spread = [n for n, member in enumerate(members) if member.tiles > 1] or [0]
    for axis, n in enumerate(spread[::-1][:3]):
        members[n] = replace(members[n], block=f"b{axis}")
    if steps > 1 and math.prod(m.groups for m in members) <= threads * steps // 2:
        return "a smaller tile is the same"
    accesses = [access for statement in band.statements for access in statement.accesses]
    if lanes > 1 and not any(is_vector(a, members[-1], lanes, len(band.loops)) for a in accesses):
        return "no row length is a multiple of the lanes"
    return "a vector would be misaligned" if misalignment(band, members[-1], lanes) else members


def _estimate(
    band: TunableBand, members: Sequence[Mapped], threads: int, sms: int
) -> tuple[float, ...]:
    """Warp-wide memory instructions, 32-byte sectors, and the share of the SMs kept busy."""
    last, size = members[-1], math.prod(loop.extent for loop in band.loops)
    groups, tiles = math.prod(m.groups for m in members), math.prod(m.tiles for m in members)
    active = min(groups, threads)
    warps = tiles * -(-groups // active) * -(-active // _WARP)
    instructions = sectors = 0.0
    for access in (a for statement in band.statements for a in statement.accesses):
        step, element = access.address.step(last.loop.name), access.tensor.dtype.size
        once = step == 0 or is_vector(access, last, last.vector, len(band.loops))
        instructions += warps * (1 if once else last.vector)
        spread = (
            _SECTOR
            if step is None
            else min(abs(step) * element * (1 if once else last.vector), _SECTOR)
        )
        sectors += max(size * spread / _SECTOR, warps)
    in_flight = tiles * min(active * last.vector, _LANES_TO_FILL_AN_SM) / _LANES_TO_FILL_AN_SM
    return instructions, sectors, min(in_flight / sms, 1)


def _estimated(kernel: Kernel, bands: list[TunableBand] | str, sms: int) -> Group:
    key, pruned = repository.key_of(kernel), Counter[str]()
    if isinstance(bands, str):
        return Group(key, (), (), pruned, bands)
    filters = tuple(dict.fromkeys(band.filter for band in bands))
    if not all(all(band.coincident) for band in bands):
        return Group(
            key, filters, (), pruned, "a loop is not coincident; reductions are left to AKG"
        )
    widest, candidates = lanes_of(bands, 128), {}
    for lanes in dict.fromkeys((widest, 1)):
        for threads, steps in product(_THREADS, _STEPS):
            # A band that AKG will not vectorize rides along as scalar, if another one gains.
            some = any(band.eligible for band in bands)
            tiled = [
                _members(b, threads, steps, lanes if b.eligible or not some else 1) for b in bands
            ]
            if why := next((own for own in tiled if isinstance(own, str)), None):
                pruned[why] += 1
            else:
                candidate = _candidate(
                    bands, [own for own in tiled if not isinstance(own, str)], threads, sms
                )
                candidates[repr(candidate.attrs)] = candidate
    return Group(key, filters, tuple(sorted(candidates.values(), key=lambda c: c.score)), pruned)


def _candidate(
    bands: Sequence[TunableBand], tiled: Sequence[list[Mapped]], threads: int, sms: int
) -> Candidate:
    entries = (
        f"{number} {axis} {m.tile} {m.vector} {m.block} {m.thread}"
        for number, members in enumerate(tiled)
        for axis, m in enumerate(members)
    )
    members = [member for own in tiled for member in own]
    grid = [max((m.tiles for m in members if m.block == f"b{n}"), default=0) for n in range(3)]
    grid = [count if not n else min(count, _MOST_ROWS) for n, count in enumerate(grid) if count]
    across = min(max(own[-1].groups for own in tiled), threads)
    down = max((min(m.groups, threads // across) for m in members if m.thread == "t1"), default=0)
    lanes = max(member.vector for member in members)
    attrs = {"dim": " ".join(entries), "bind_block": " ".join(map(str, grid))}
    attrs["bind_thread"] = f"{across} {down}" if down else str(across)
    parts = [
        _estimate(band, members, threads, sms) for band, members in zip(bands, tiled, strict=True)
    ]
    instructions, sectors, busy = (
        sum(p[0] for p in parts),
        sum(p[1] for p in parts),
        max(p[2] for p in parts),
    )
    detail = f"{instructions:,.0f} instructions, {sectors:,.0f} sectors, {busy:.0%} of the SMs"
    score = sum((own[0] + own[1]) / own[2] for own in parts)
    return Candidate(
        attrs | ({} if lanes > 1 else {"enable_vectorization": False}), lanes, score, detail
    )


def _timed(analysis: Analysis) -> Group:
    """On a CPU the one setting is the register width. Each is planned, proved and timed."""
    kernel, pruned = analysis.kernel, Counter[str]()
    small = shrunk(kernel, _TIMED_BYTES, analysis.target.vector_bytes)
    inputs, seen, candidates = sample(small, 0)[0], [], []
    for size in (size for size in (64, 32, 16, 8) if size <= analysis.target.vector_bytes):
        plan = analyze_for(small, replace(analysis.target, vector_bytes=size)).plan
        if plan.decisions in seen:
            pruned["it gives the same plan as a wider one"] += 1
        elif prove(plan).status != "proved":
            pruned["it is not proved"] += 1
        else:
            seconds = run_on_host(c_source(plan, kernel.name), inputs, (), False, 7).seconds
            lanes = max(decision.lanes for decision in plan.decisions.values())
            detail = f"{1e3 * seconds:.3f} ms in our C back end" + ", shrunk" * (
                small is not kernel
            )
            candidates.append(Candidate({"vector_length": 8 * size}, lanes, seconds, detail))
        seen.append(plan.decisions)
    filters = tuple(part.number for part in analysis.filters)
    return Group(
        repository.key_of(kernel), filters, tuple(sorted(candidates, key=lambda c: c.score)), pruned
    )
