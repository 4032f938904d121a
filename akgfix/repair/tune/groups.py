"""A kernel's `parallel_fusion` groups: their bands, and their estimated time under settings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.rules.launch import predicted_work
from akgfix.akg.tuning.bands import TunableBand, from_dump, from_kernel, guessed
from akgfix.akg.tuning.cost import work_under
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.settings import read_setting
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.counts import Counts
from akgfix.mapping.cost.demand import Demand, demand_of
from akgfix.mapping.cost.model import Estimate, Work, estimate
from akgfix.poly.dataflow import split

if TYPE_CHECKING:  # `analyze` should not wait for the audit to load
    from akgfix.akg.audit.result import Audit

Bands = list[TunableBand] | str  # or why they are not known
NEEDS_AKG = "AKG's band numbers and merged axes are not evident here; give --akg or --dump"
NOT_PLAIN = "its bands are no plain loop nests"
_MOST_APART = 32  # groups that are each counted, for every setting of every one
_MOST_KEPT = 2048  # counts, each of one group under one setting


def groups_of(kernel: Kernel) -> list[Kernel]:
    """What AKG compiles apart, and looks up in a repository apart."""
    return split(kernel) or [kernel]


@dataclass(frozen=True, eq=False)
class Groups:
    """A kernel's `parallel_fusion` groups, or the kernel alone. They share one launch."""

    whole: Analysis
    audit: Audit | None  # it supplies the bands
    card: Card
    may_guess: bool = False  # for an estimate of what `tune --akg` would win, and for no setting
    _works: dict[tuple[int, str], Work | None] = field(default_factory=dict, init=False)

    @cached_property
    def kernels(self) -> list[Kernel]:
        return groups_of(self.whole.kernel)

    @cached_property
    def _analyses(self) -> list[Analysis]:
        return list(map(analyze, self.kernels)) if len(self.kernels) > 1 else [self.whole]

    @cached_property
    def bands(self) -> list[Bands]:
        count = len(self.kernels)
        if not all(statement.box_size for statement in self.whole.schedule.program.statements):
            return ["it has an empty tensor"] * count
        if self.audit:
            if len(self.audit.parts) != count or self.kernels[0].stitched:
                return [NOT_PLAIN] * count
            return [from_dump(part) or NOT_PLAIN for part in self.audit.parts]
        found: list[Bands] = []
        numbers = {name: one.number for one in self.whole.filters for name in one.outputs}
        for analysis in self._analyses:
            named = [numbers.get(next(iter(f.outputs), ""), 0) for f in analysis.filters]
            bands = from_kernel(analysis) or (guessed(analysis) if self.may_guess else None)
            found.append([replace(b, filter=named[b.filter]) for b in bands or ()] or NEEDS_AKG)
        return found

    @cached_property
    def _defaults(self) -> list[Work]:
        """As AKG is predicted to map each by itself."""
        return [a.estimate.work if a.estimate else predicted_work(a) for a in self._analyses]

    @cached_property
    def _demand(self) -> Demand:
        if self.whole.estimate:
            return self.whole.estimate.work.demand
        return demand_of(self.whole.kernel, self.whole.schedule.program)

    @cached_property
    def default(self) -> Estimate:
        """With no settings."""
        return self._together(self._defaults)

    def time(self, settings: Sequence[Attrs]) -> Estimate | None:
        """With each group's attrs, which may be empty. None if what they do is not known."""
        works = [work for n, attrs in enumerate(settings) if (work := self._work(n, attrs))]
        return self._together(works) if len(works) == len(settings) else None

    def seconds_with(self, number: int, attrs: Attrs) -> float:
        """With attrs for one group. Among many, it is estimated beside a sample of the others."""
        tuned = self._work(number, attrs)
        assert tuned
        if len(self.kernels) <= _MOST_APART:
            works = [*self._defaults[:number], tuned, *self._defaults[number + 1 :]]
            return self._together(works).seconds
        threads = self.default.work.threads
        before, after = (
            estimate(
                Work(self._demand, [*self._stand_ins, *work.kinds], max(threads, work.threads)),
                self.card,
            )
            for work in (self._defaults[number], tuned)
        )
        return self.default.seconds + after.seconds - before.seconds

    def _work(self, number: int, attrs: Attrs) -> Work | None:
        if not attrs:
            return self._defaults[number]
        bands, key = self.bands[number], (self._first_alike[number], repr(attrs))
        if isinstance(bands, str):
            return None
        if key not in self._works:
            if len(self._works) == _MOST_KEPT:
                del self._works[next(iter(self._works))]
            self._works[key] = work_under(bands, read_setting(attrs, 1), self._demand)
        return self._works[key]

    @cached_property
    def _first_alike(self) -> list[int]:
        """For each group, the first that differs only in its names, as an optimizer's do."""
        first: dict[Hashable, int] = {}
        forms = (b if isinstance(b, str) else tuple(band.form for band in b) for b in self.bands)
        return [first.setdefault(form, number) for number, form in enumerate(forms)]

    def _together(self, works: Sequence[Work]) -> Estimate:
        kinds = [kind for work in works for kind in work.kinds]
        return estimate(Work(self._demand, kinds, max(work.threads for work in works)), self.card)

    @cached_property
    def _stand_ins(self) -> list[Counts]:
        """A sample of the groups, with as many blocks as them all."""
        works = self._defaults[:: -(-len(self._defaults) // _MOST_APART)]
        sample = [kind for work in works for kind in work.kinds]
        scale = self.default.work.blocks / max(sum(kind.blocks for kind in sample), 1)
        return [replace(kind, blocks=round(kind.blocks * scale)) for kind in sample]
