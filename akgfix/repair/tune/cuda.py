"""Settings for cuda: enumerate them, prune the illegal ones, and rank the rest by an estimate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from akgfix.akg.audit.cuda import GRID_LIMITS
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.proof import prove_dims
from akgfix.akg.tuning.settings import read_setting
from akgfix.akg.tuning.tiles import Tiled, is_vector, lanes_of
from akgfix.ir.graph import Kernel
from akgfix.prove.verdict import Proof
from akgfix.repair.tune.candidates import Candidate, Group

_THREADS = (256, 128, 512, 64, 1024)  # a tie goes to the earlier
_STEPS = (1, 2, 4)  # groups of lanes for each thread
_WARP, _SECTOR, _LANES_TO_FILL_AN_SM = 32, 32, 512


def _members(band: TunableBand, threads: int, steps: int, lanes: int) -> list[Tiled] | str:
    """One block's tile: threads fill the innermost member, then rows. Or why there is none."""
    *outer, last = band.loops
    if lanes > 1 and not band.eligible:
        return "AKG does not vectorize this band"
    needed = -(-last.extent // lanes)
    members = [Tiled(loop, 1, 1, "-", "-") for loop in outer]
    members.append(Tiled(last, min(threads * steps * lanes, last.extent), lanes, "-", "t0"))
    if outer and (rows := threads // needed) > 1:
        members[-2] = Tiled(outer[-1], min(rows * steps, outer[-1].extent), 1, "-", "t1")
    # Each name serves one member, and b0 always serves one: AKG goes wrong otherwise.
    spread = [n for n, member in enumerate(members) if member.tiles > 1] or [0]
    for axis, n in enumerate(spread[::-1][:3]):
        members[n] = replace(members[n], block=f"b{axis}")
    if steps > 1 and math.prod(m.groups for m in members) <= threads * steps // 2:
        return "a smaller tile is the same"
    accesses = [access for statement in band.statements for access in statement.accesses]
    if lanes > 1 and not any(is_vector(a, members[-1], lanes, len(band.loops)) for a in accesses):
        return "no row length is a multiple of the lanes"
    return members


def _estimate(
    band: TunableBand, members: Sequence[Tiled], threads: int, sms: int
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


def estimated(kernel: Kernel, bands: list[TunableBand] | str, sms: int) -> Group:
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
            if why := next((members for members in tiled if isinstance(members, str)), None):
                pruned[why] += 1
                continue
            legal = [members for members in tiled if not isinstance(members, str)]
            candidate = _candidate(bands, legal, threads, sms)
            candidates[repr(candidate.attrs)] = candidate
    settings = [read_setting(candidate.attrs, 1) for candidate in candidates.values()]
    faults = list(map(_unproved, prove_dims(bands, settings)))
    pruned.update(filter(None, faults))
    proved = (c for c, fault in zip(candidates.values(), faults, strict=True) if not fault)
    return Group(key, filters, tuple(sorted(proved, key=lambda c: c.score)), pruned)


def _unproved(proof: Proof) -> str:
    if any(witness.obligation == "alignment" for witness in proof.witnesses):
        return "a vector would be misaligned"
    return "" if proof.status == "proved" else f"its proof is {proof.status}"


def _candidate(
    bands: Sequence[TunableBand], tiled: Sequence[list[Tiled]], threads: int, sms: int
) -> Candidate:
    entries = (
        f"{number} {axis} {m.tile} {m.vector} {m.block} {m.thread}"
        for number, members in enumerate(tiled)
        for axis, m in enumerate(members)
    )
    members = [member for of_band in tiled for member in of_band]
    grid = [max((m.tiles for m in members if m.block == f"b{n}"), default=0) for n in range(3)]
    grid = [min(count, limit) for count, limit in zip(grid, GRID_LIMITS, strict=True) if count]
    across = min(max(of_band[-1].groups for of_band in tiled), threads)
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
    score = sum((p[0] + p[1]) / p[2] for p in parts)
    return Candidate(
        attrs | ({} if lanes > 1 else {"enable_vectorization": False}), lanes, score, detail
    )
