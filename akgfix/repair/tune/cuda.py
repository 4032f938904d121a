"""Settings for cuda: rank them by the estimate of time, and prune those that are not proved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.rules.launch import predicted_work
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.cost import work_under
from akgfix.akg.tuning.proof import prove_dims
from akgfix.akg.tuning.provable import NEEDS_THE_TREE
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.settings import read_setting
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.counts import Counts
from akgfix.mapping.cost.demand import Demand, demand_of
from akgfix.mapping.cost.model import Estimate, Work, estimate
from akgfix.prove.verdict import Proof
from akgfix.repair.tune.candidates import Candidate, Group
from akgfix.repair.tune.shapes import shapes
from akgfix.support.units import duration

Bands = list[TunableBand] | str  # or why they are not known
_TIE = 1.02  # among settings this near to the best, the usual shapes come first
_MOST_APART = 32  # groups that are each counted, for every setting of every one
_NO_SHAPE = "no setting is known for its loops"
_SUM_NEEDS_AKG = "a setting for this reduction can be proved only with --akg"


@dataclass(frozen=True, eq=False)
class Groups:
    """A kernel's `parallel_fusion` groups, or the kernel alone. They share one launch."""

    kernels: Sequence[Kernel]
    bands: Sequence[Bands]
    defaults: Sequence[Work]  # as AKG is predicted to map each by itself
    demand: Demand
    card: Card

    @classmethod
    def of(
        cls, analysis: Analysis, kernels: Sequence[Kernel], bands: Sequence[Bands], card: Card
    ) -> Groups:
        apart = map(analyze, kernels) if len(kernels) > 1 else [analysis]
        demand = demand_of(analysis.kernel, analysis.schedule.program)
        return cls(kernels, bands, list(map(predicted_work, apart)), demand, card)

    @cached_property
    def _stand_ins(self) -> list[Counts]:
        """A sample of the groups, with as many blocks as them all."""
        sample = [
            kind
            for work in self.defaults[:: -(-len(self.defaults) // _MOST_APART)]
            for kind in work.kinds
        ]
        scale = sum(work.blocks for work in self.defaults) / max(
            sum(kind.blocks for kind in sample), 1
        )
        return [replace(kind, blocks=round(kind.blocks * scale)) for kind in sample]

    def seconds_with(self, number: int, attrs: Attrs) -> float:
        """With attrs for one group. Among many, it is estimated beside a sample of the others."""
        count, bands = len(self.kernels), self.bands[number]
        if count <= _MOST_APART:
            time = self.time([attrs if n == number else {} for n in range(count)])
            assert time
            return time.seconds
        assert not isinstance(bands, str)
        own, tuned = self.defaults[number], work_under(bands, read_setting(attrs, 1), self.demand)
        assert tuned
        threads = self._default.work.threads
        before, after = (
            estimate(
                Work(self.demand, [*self._stand_ins, *work.kinds], max(threads, work.threads)),
                self.card,
            )
            for work in (own, tuned)
        )
        return self._default.seconds + after.seconds - before.seconds

    @cached_property
    def _default(self) -> Estimate:
        time = self.time([{}] * len(self.kernels))
        assert time
        return time

    def time(self, settings: Sequence[Attrs]) -> Estimate | None:
        """With each group's attrs, which may be empty. None if what they do is not known."""
        works = []
        for attrs, bands, default in zip(settings, self.bands, self.defaults, strict=True):
            work: Work | None = None if attrs else default
            if attrs and not isinstance(bands, str):
                work = work_under(bands, read_setting(attrs, 1), self.demand)
            if not work:
                return None
            works.append(work)
        kinds = [kind for work in works for kind in work.kinds]
        return estimate(Work(self.demand, kinds, max(work.threads for work in works)), self.card)


def ranked(groups: Groups, number: int, has_akg: bool, most: int | None = None) -> Group:
    """The settings of one group, while the others have none. Only the best `most` are kept."""
    kernel, bands = groups.kernels[number], groups.bands[number]
    key, pruned = repository.key_of(kernel), Counter[str]()
    if isinstance(bands, str):
        return Group(key, (), (), pruned, bands)
    filters = tuple(dict.fromkeys(band.filter for band in bands))
    is_atomic = any(op.attrs.get("enable_atomic_add") for op in kernel.ops)
    is_sum = not all(all(band.coincident) for band in bands)
    if is_sum and is_atomic and not has_akg:
        return Group(key, filters, (), pruned, _SUM_NEEDS_AKG)
    found: dict[str, Candidate] = {}
    for shape in shapes(bands, is_atomic):
        if isinstance(shape, str):
            pruned[shape] += 1
        elif repr(attrs := shape.attrs) not in found:
            seconds = groups.seconds_with(number, attrs)
            found[repr(attrs)] = Candidate(attrs, shape.lanes, seconds, duration(seconds))
    tie = _TIE * min((candidate.score for candidate in found.values()), default=0)
    best = sorted(found.values(), key=lambda candidate: max(candidate.score, tie))[:most]
    if is_sum and has_akg:  # which shows how it maps a sum, and each is proved on that
        return Group(key, filters, tuple(best), pruned, "" if found else _NO_SHAPE)
    faults = list(map(_unproved, prove_dims(bands, [read_setting(c.attrs, 1) for c in best])))
    pruned.update(filter(None, faults))
    proved = tuple(c for c, fault in zip(best, faults, strict=True) if not fault)
    return Group(key, filters, proved, pruned, "" if found else _NO_SHAPE)


def _unproved(proof: Proof) -> str:
    if any(witness.obligation == "alignment" for witness in proof.witnesses):
        return "a vector would be misaligned"
    if proof.reason == NEEDS_THE_TREE:
        return _SUM_NEEDS_AKG
    return "" if proof.status == "proved" else f"its proof is {proof.status}"
