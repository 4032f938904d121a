"""Settings for cuda: rank them by the estimate of time, and prune those that are not proved."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

from akgfix.akg.rules.speed import gains
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.proof import prove_dims
from akgfix.akg.tuning.provable import NEEDS_THE_TREE
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.settings import read_setting
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate
from akgfix.prove.verdict import Proof
from akgfix.repair.tune.candidates import Candidate, Group
from akgfix.repair.tune.groups import Groups
from akgfix.repair.tune.shapes import shapes
from akgfix.support.units import duration

_TIE = 1.02  # among settings this near to the best, the usual shapes come first
_MOST_OUTCOMES = 256  # of the proofs, that are worth an estimate each to spare the proofs
_NO_SHAPE = "no setting is known for its loops"
_SUM_NEEDS_AKG = "a setting for this reduction can be proved only with --akg"


def ranked(groups: Groups, number: int, has_akg: bool) -> Group:
    """The settings of one group, while the others have none."""
    kernel, bands = groups.kernels[number], groups.bands[number]
    key = repository.key_of(kernel)
    if isinstance(bands, str):
        return Group(key, (), (), Counter(), bands)
    filters = tuple(dict.fromkeys(band.filter for band in bands))
    if _is_atomic_sum(kernel, bands) and not has_akg:
        return Group(key, filters, (), Counter(), _SUM_NEEDS_AKG)
    best, pruned = _by_estimate(groups, number, bands)
    why_none = "" if best else _NO_SHAPE
    if _is_sum(bands) and has_akg:  # which shows how it maps a sum, and each is proved on that
        return Group(key, filters, tuple(best), pruned, why_none)
    proofs = prove_dims([(bands, read_setting(candidate.attrs, 1)) for candidate in best])
    faults = list(map(_unproved, proofs))
    for fault, count in Counter(filter(None, faults)).items():
        first = faults.index(fault)
        pruned[_with_witness(fault, best[first].attrs, proofs[first])] += count
    proved = tuple(c for c, fault in zip(best, faults, strict=True) if not fault)
    return Group(key, filters, proved, pruned, why_none)


def picked(groups: Groups, best: Candidate | None) -> Attrs:
    """A group's best setting, or none if AKG's own is as good."""
    return best.attrs if best and best.score < groups.default.seconds else {}


def gaining(groups: Groups, picks: Sequence[Attrs], own: Estimate) -> Estimate | None:
    """The time with these settings, if that gains on AKG's `own` kernel."""
    time = groups.time(picks)
    # A setting's time is only predicted, so it must beat the prediction for AKG's own too.
    return time if time and gains(groups.default, time) and gains(own, time) else None


def tuned_time(groups: Groups, own: Estimate, most: int) -> Estimate | None:
    """What `tune` would reach without AKG, among each group's `most` best settings, if it gains.

    A setting is proved only if the answer depends on that.
    """
    queues: dict[int, tuple[list[TunableBand], list[Candidate]]] = {}
    for number, (kernel, bands) in enumerate(zip(groups.kernels, groups.bands, strict=True)):
        if not isinstance(bands, str) and not _is_atomic_sum(kernel, bands):
            best = _by_estimate(groups, number, bands)[0][:most]
            if any(picked(groups, candidate) for candidate in best):
                queues[number] = bands, best
    outcomes: list[list[Attrs]] = [[{}] for _ in groups.kernels]
    for number, (_, best) in queues.items():
        outcomes[number][:0] = (picked(groups, candidate) for candidate in best)
    if not queues or (
        math.prod(map(len, outcomes)) <= _MOST_OUTCOMES
        and not any(gaining(groups, picks, own) for picks in product(*outcomes))
    ):
        return None
    picks: list[Attrs] = [{}] * len(groups.kernels)
    for rank in range(most):
        asked = {n: (bands, best[rank]) for n, (bands, best) in queues.items() if rank < len(best)}
        proofs = prove_dims([(bands, read_setting(c.attrs, 1)) for bands, c in asked.values()])
        for (number, (_, candidate)), proof in zip(asked.items(), proofs, strict=True):
            if proof.status == "proved":
                picks[number] = picked(groups, candidate)
                del queues[number]
    return gaining(groups, picks, own)


def _is_sum(bands: Sequence[TunableBand]) -> bool:
    return not all(all(band.coincident) for band in bands)


def _is_atomic(kernel: Kernel) -> bool:
    return any(op.attrs.get("enable_atomic_add") for op in kernel.ops)


def _is_atomic_sum(kernel: Kernel, bands: Sequence[TunableBand]) -> bool:
    return _is_sum(bands) and _is_atomic(kernel)


def _by_estimate(
    groups: Groups, number: int, bands: Sequence[TunableBand]
) -> tuple[list[Candidate], Counter[str]]:
    """A group's settings, the best first, and why others are of no use."""
    found: dict[str, Candidate] = {}
    pruned = Counter[str]()
    for shape in shapes(bands, _is_atomic(groups.kernels[number])):
        if isinstance(shape, str):
            pruned[shape] += 1
        elif repr(attrs := shape.attrs) not in found:
            seconds = groups.seconds_with(number, attrs)
            found[repr(attrs)] = Candidate(attrs, shape.lanes, seconds, duration(seconds))
    tie = _TIE * min((candidate.score for candidate in found.values()), default=0)
    return sorted(found.values(), key=lambda candidate: max(candidate.score, tie)), pruned


def _unproved(proof: Proof) -> str:
    if any(witness.obligation == "alignment" for witness in proof.witnesses):
        return "a vector would be misaligned"
    if proof.reason == NEEDS_THE_TREE:
        return _SUM_NEEDS_AKG
    if proof.witnesses:
        return f"its proof is refuted, on {proof.witnesses[0].obligation}"
    return "" if proof.status == "proved" else f"its proof is unknown, because {proof.reason}"


def _with_witness(fault: str, attrs: Attrs, proof: Proof) -> str:
    if not proof.witnesses:
        return fault
    return f"{fault}; with {json.dumps(attrs)}, {proof.witnesses[0].message}"
