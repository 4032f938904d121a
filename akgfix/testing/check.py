"""Run code on many sets of inputs, under each condition of its use, against the reference.

The first set is ordinary, and every element of every result is compared. Each further set fills one
slab of each part of the kernel, which is all of a small one.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops import observable
from akgfix.ops.arguments import Arguments
from akgfix.ops.meaning import evaluate
from akgfix.runtime.host import FaultError, Loaded
from akgfix.runtime.server import CallMode
from akgfix.support.activity import doing
from akgfix.testing import inputs as ordinary
from akgfix.testing.compare import Reference
from akgfix.testing.marks import trap_in
from akgfix.testing.origins import Case, Origin, first_to_meet_a_special, input_values, origin_of
from akgfix.testing.sets import free_inputs, input_sets
from akgfix.testing.slabs import Component, Where
from akgfix.testing.slots import Slots
from akgfix.testing.telling import Span, doubt
from akgfix.testing.tolerance import Rounding
from akgfix.testing.verdict import Blame, Execution, Mismatch

ORDINARY, GIVEN = "ordinary values", "the given inputs"


@dataclass(frozen=True, eq=False)
class Trial:
    """How code is checked."""

    rounding: Rounding = Rounding.OURS
    seed: int = 0
    exact: bool = False  # no tolerance
    finite_only: bool = False  # a difference at special values does not count
    inputs: Mapping[str, Array] | None = None  # the user's, in place of all drawn ones
    # Knows the habits of the code's compiler, and may tell which of them makes an element wrong.
    blame: Callable[[Case, Origin], Blame | None] = lambda case, origin: None


@dataclass(frozen=True, eq=False)
class _Slab:
    """A piece of a kernel on one set of inputs."""

    kernel: Kernel
    where: Where
    inputs: Mapping[str, Array]
    set_name: str
    key: tuple[object, ...]  # the same in every check of the kernel
    is_all: bool  # of its part


def check(
    kernel: Kernel, parts: Sequence[Component], arguments: Arguments, loaded: Loaded, trial: Trial
) -> Execution:
    """It stops at the first difference on ordinary values."""
    return _Checker(kernel, parts, Slots(arguments, loaded.buffers), loaded, trial).run()


class _Checker:
    def __init__(
        self, kernel: Kernel, parts: Sequence[Component], slots: Slots, loaded: Loaded, trial: Trial
    ) -> None:
        self.kernel, self.parts, self.slots = kernel, parts, slots
        self.loaded, self.trial = loaded, trial
        self.inputs = ordinary.blank(kernel) if trial.inputs is None else trial.inputs
        self.spans: dict[str, Span] = defaultdict(Span)
        self.finite: dict[str, list[float]] = defaultdict(list)  # shares, on the first set
        self.not_finite: Counter[tuple[object, ...]] = Counter()
        self.special: Execution | None = None  # the first difference at special values
        self.known = Execution("match")  # what holds whatever the verdict is

    def run(self) -> Execution:
        for number, slabs in enumerate(self._sets()):
            if not number and (trap := self._trap()):
                return Execution("skipped", trap)
            seen: set[tuple[object, ...]] = set()
            for condition in self.loaded.conditions:
                if failure := self._called(slabs, condition, seen, is_first=not number):
                    return self._completed(failure)
            self.known = replace(self.known, sets=number + 1)
        return self._completed(self.special or self._agreement())

    def _completed(self, verdict: Execution) -> Execution:
        known = self.known
        return replace(
            verdict,
            sets=known.sets,
            finite_only=self.trial.finite_only,
            blocks=known.blocks,
            seconds=known.seconds,
            also_wrote=known.also_wrote,
            unwritten=known.unwritten,
        )

    def _trap(self) -> str:
        ops = (trap_in(part.kernel, self.inputs) for part in self.parts)
        if not self.trial.rounding.is_foreign or not (op := next(filter(None, ops), None)):
            return ""
        which = (
            "these inputs" if self.trial.inputs is not None else "all the inputs that were drawn"
        )
        return f"on {which}, C leaves the {op.name} to {op.output.name} undefined"

    def _sets(self) -> Iterator[list[_Slab]]:
        """Each set is in `self.inputs` until the next is asked for."""
        doing("drawing inputs")
        is_given, seed = self.trial.inputs is not None, self.trial.seed
        attempts = [] if is_given else [self._draw_ordinary(part) for part in self.parts]
        yield [
            self._slab(part, part.cover.slab, where, GIVEN if is_given else ORDINARY, number)
            for part in self.parts
            for number, where in enumerate(part.cover.places())
        ]
        if is_given:
            return
        free = [free_inputs(part.kernel) for part in self.parts]
        sets = (input_sets(p.kernel, its, seed) for p, its in zip(self.parts, free, strict=True))
        if self.trial.finite_only:
            sets = ([one for one in its if not one.has_specials] for its in sets)
        for together in zip_longest(*sets):
            slabs = []
            for part, its_inputs, attempt, one in zip(
                self.parts, free, attempts, together, strict=True
            ):
                if one:
                    slab = self._slab(
                        part, part.sample.slab, part.sample.last, one.name, one.number
                    )
                    one.fill(its_inputs, slab.inputs, seed)
                    if trap_in(slab.kernel, slab.inputs):
                        ordinary.fill(part.kernel, self.inputs, seed, attempt)
                    else:
                        slabs.append(slab)
            yield slabs

    def _draw_ordinary(self, part: Component) -> int:
        sample = self._slab(part, part.sample.slab, part.sample.last, ORDINARY, 0)
        attempt = ordinary.best_attempt(sample.kernel, sample.inputs, self.trial.seed)
        if not sample.is_all:
            ordinary.fill(part.kernel, self.inputs, self.trial.seed, attempt)
        return attempt

    def _slab(self, part: Component, kernel: Kernel, where: Where, name: str, number: int) -> _Slab:
        inputs = {t.name: self.inputs[t.name][where[t.name]] for t in kernel.inputs}
        return _Slab(kernel, where, inputs, name, (name, number), kernel is part.kernel)

    @cached_property
    def _samples(self) -> Where:
        return {name: at for part in self.parts for name, at in part.sample.last.items()}

    def _called(
        self,
        slabs: Sequence[_Slab],
        condition: CallMode,
        seen: set[tuple[object, ...]],
        is_first: bool,
    ) -> Execution | None:
        """One call. It gives a fault, or a difference on ordinary values."""
        doing("running the code")
        self.slots.load(self.inputs, None if is_first else self._samples)
        try:
            called = self.loaded.call(condition)
            self.loaded.buffers.require_guards_intact()
        except FaultError as fault:
            names = ", ".join(dict.fromkeys(slab.set_name for slab in slabs))
            return Execution("mismatch", f"{fault}{_circumstances(names, condition)}")
        if called.blocks:
            self.known = replace(
                self.known, blocks=min(called.blocks, self.known.blocks or called.blocks)
            )
        if is_first and condition == CallMode.PLAIN:
            written, unwritten = self.slots.optional_ones()
            self.known = replace(
                self.known, seconds=called.seconds, also_wrote=written, unwritten=unwritten
            )
        is_whole = not called.blocks or called.blocks[0] == called.blocks[1]
        doing("comparing the results")
        failure, wrong = None, []
        for slab in slabs:
            if failure and not slab.is_all:
                continue
            if place := self.slots.overwritten(slab.inputs, slab.where):
                how = _circumstances(slab.set_name, condition)
                return Execution("mismatch", f"{place} is overwritten, and is no result{how}")
            for case, mismatch in self._differences(slab, is_whole, seen):
                is_real = self.trial.inputs is not None
                if case.is_special and self.trial.finite_only:
                    continue
                if not case.is_special or is_real:
                    failure = failure or self._explained(slab, case, mismatch, condition)
                    wrong.append(mismatch.tensor)
                elif not self.special:
                    self.special = self._explained(slab, case, mismatch, condition)
        return failure and replace(failure, wrong=tuple(dict.fromkeys(wrong)))

    def _differences(
        self, slab: _Slab, is_whole: bool, seen: set[tuple[object, ...]]
    ) -> Iterator[tuple[Case, Mismatch]]:
        reference = None
        for tensor in observable(slab.kernel):
            for got, stored in self.slots.results(tensor, slab.where, self.inputs, is_whole):
                if (key := (*slab.key, tensor.name, _digest(got))) in seen:
                    continue  # under another condition it gave the same bits
                seen.add(key)
                reference = reference or self._reference(slab)
                if stored is not None:
                    got = np.where(stored, got, reference.expected[tensor.name])
                if mismatch := reference.mismatch(tensor, got):
                    at = mismatch.index
                    yield (
                        Case(slab.kernel, slab.inputs, tensor, at, got[at], mismatch.special),
                        mismatch,
                    )
                self._note(slab, reference, tensor, got, stored)

    def _reference(self, slab: _Slab) -> Reference:
        trial, expected = self.trial, evaluate(slab.kernel, slab.inputs)
        is_random = slab.set_name == ORDINARY
        return Reference(slab.kernel, slab.inputs, expected, trial.rounding, trial.exact, is_random)

    def _note(
        self, slab: _Slab, reference: Reference, tensor: Tensor, got: Array, stored: Array | None
    ) -> None:
        if not tensor.size:
            return
        self.spans[tensor.name].add(reference, tensor, stored)
        if slab.set_name in (ORDINARY, GIVEN):
            self.finite[tensor.name].append(
                ordinary.finite_share({"": reference.expected[tensor.name]})
            )
        if tensor.dtype.is_float:
            flags = np.packbits(~np.isfinite(got), bitorder="little").tobytes()
            self.not_finite[*slab.key, tensor.name] |= int.from_bytes(flags, "little")

    def _explained(
        self, slab: _Slab, case: Case, found: Mismatch, condition: CallMode
    ) -> Execution:
        offsets = {name: tuple(one.start for one in at) for name, at in slab.where.items()}
        index = tuple(
            i + start for i, start in zip(found.index, offsets[found.tensor], strict=True)
        )
        found = replace(found, index=index, counts_all=slab.is_all)
        with np.errstate(all="ignore"):
            origin = origin_of(case)
            blame = self.trial.blame(case, origin)
            if not blame and case.is_special and (op := first_to_meet_a_special(case, origin)):
                blame = Blame(op.name, op.output.name)
            values = tuple(input_values(case, origin, offsets))
        return Execution(
            "mismatch",
            f"{found}{_circumstances(slab.set_name, condition)}",
            found,
            wrong=(found.tensor,),
            values=values,
            blame=blame,
            only_special=case.is_special and self.trial.inputs is None,
        )

    def _agreement(self) -> Execution:
        blocks = self.known.blocks
        if blocks and blocks[0] < blocks[1] and not self.spans:
            return Execution(
                "skipped", "the emulator ran out of time before any result was complete"
            )
        is_given, finite_only = self.trial.inputs is not None, self.trial.finite_only
        doubts = (doubt(self.kernel, *pair, is_given, finite_only) for pair in self.spans.items())
        if why := next(filter(None, doubts), ""):
            return Execution(
                "skipped", f"nothing differed, but that proves nothing: {why}", agreed=True
            )
        finite = min((sum(shares) / len(shares) for shares in self.finite.values()), default=1.0)
        return Execution("match", finite=finite, agreed=True, not_finite=dict(self.not_finite))


def _digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def _circumstances(set_name: str, condition: CallMode) -> str:
    words = [] if set_name in (ORDINARY, GIVEN, "") else [f"on inputs with {set_name}"]
    return "".join(f", {word}" for word in filter(None, [*words, str(condition)]))
