"""Decide whether source code computes what its composite says, at the true shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from akgfix.ir.arrays import np
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Kernel
from akgfix.mapping.schedule import Item
from akgfix.mapping.source import MappedSource
from akgfix.ops.arguments import arguments_of
from akgfix.poly.inline import buffer_of
from akgfix.prove.arithmetic.terms import Terms
from akgfix.prove.events import Touch, conflicting, sites_of, touches_by_tensor
from akgfix.prove.ordering import Ordering
from akgfix.prove.prover import Asking, Progress, Repeated, verdicts
from akgfix.prove.source import accesses
from akgfix.prove.source.folds import RepeatedTermError
from akgfix.prove.source.judge import Judge
from akgfix.prove.source.meant import Specification, as_it_was, flat, meaning_of
from akgfix.prove.source.results import WrittenResult
from akgfix.prove.source.values import Values, moves_data
from akgfix.prove.source.witness import Wording
from akgfix.prove.verdict import Cause, Doubt, Proof, Subject, UnknownError
from akgfix.support.errors import UnsupportedError

Answer = Callable[[], Progress | Iterable[Progress] | None]
Question = tuple[str, Answer]


def prove_source(mapped: MappedSource, kernel: Kernel, first_line: int) -> Proof:
    """It stops at the first witness, as each obligation rests on those before it.

    `first_line` declares the parameters. The repeats are by the tensors that are stored again.
    """
    np.random.default_rng(0)  # so that NumPy is loaded once, and not by the child of each proof
    (proof,) = verdicts(
        Subject.AKG_SOURCE, [lambda: _SourceProver(mapped, kernel, first_line).run()]
    )
    return proof


class _SourceProver:
    def __init__(self, mapped: MappedSource, kernel: Kernel, first_line: int) -> None:
        self.mapped, self.kernel, self.first_line = mapped, kernel, first_line
        self.everything = list(sites_of(mapped))
        self.sites = [site for site in self.everything if isinstance(site.node, Item)]
        self.ordering = Ordering([s for s in self.everything if not isinstance(s.node, Item)])
        # A group's update is made by its first thread, which has an item of its own for that.
        self.touches = touches_by_tensor(s for s in self.sites if s.item.update != "group")
        self.arguments, self.doubts = arguments_of(kernel), 0
        shaped = {slot.name: buffer_of(slot) for slot in self.arguments.slots}
        self.say = Wording(shaped, "line" if kernel.process == "cpu" else "thread")

    def run(self) -> Iterator[Progress]:
        yield Asking("the shared memory")
        if doubt := accesses.overlays_meet(self.mapped, self.touches):
            yield doubt
            return
        yield Asking("the composite")
        specification = Specification(Terms(), {})
        try:
            specification = meaning_of(self.kernel, self.arguments)
        except UnknownError as error:
            yield error.doubt
        except UnsupportedError as error:
            yield Doubt(Cause.UNMODELLED, str(error))
        for asked, answer in self._questions(specification):
            yield Asking(asked)
            for found in self._answered(answer):
                yield found
                self.doubts += isinstance(found, Doubt)
                if isinstance(found, Witness):
                    return
        yield Asking("the repeated work")
        for name in self.arguments.results:
            for write in filter(accesses.repeats_across_blocks, self._writes(name)):
                yield Repeated(name, write.site.statement.name)

    def _answered(self, answer: Answer) -> Iterator[Progress]:
        try:
            if found := answer():
                yield from found if isinstance(found, Iterable) else [found]
        except UnknownError as error:
            yield error.doubt
        except UnsupportedError as error:
            yield Doubt(Cause.UNMODELLED, str(error))
        except RecursionError:
            yield Doubt(Cause.UNMODELLED, "a value passes through too many lines")
        except RepeatedTermError as repeat:
            yield repeat.witness(self.say)

    def _writes(self, name: str) -> list[Touch]:
        return [touch for touch in self.touches.get(name, ()) if touch.access.is_write]

    def _questions(self, specification: Specification) -> Iterator[Question]:
        arguments, terms = self.arguments, specification.terms
        inputs = {tensor.name: flat(tensor) for tensor in arguments.inputs}
        values = Values(self.sites, specification, inputs, arguments.zeroed)
        yield from self._accesses(values)
        specified = {t.name: as_it_was(terms, t) for t in arguments.inputs}
        specified |= specification.results
        results: dict[str, WrittenResult] = {}
        for name in dict.fromkeys([*arguments.results, *specified]):
            writers = [write.site for write in self._writes(name)]
            if writers or (name in arguments.results and name not in arguments.optional):
                results[name] = WrittenResult(
                    self.mapped.program.buffers[name], writers, values, self.say
                )
                # An input that is assigned its own value needs no write.
                if (writers or name not in inputs) and name not in self.mapped.opaque:
                    answer = partial(results[name].is_written, self.first_line)
                    yield f"the coverage of {name}", answer
        if self.mapped.opaque:
            return
        earlier = self.doubts
        yield from self._races(values)
        # Values can be followed only where there is no race.
        for name, result in (
            results.items() if specification.results and self.doubts == earlier else ()
        ):
            yield f"the values of {name}", partial(Judge(result, inputs).answers, specified[name])

    def _accesses(self, values: Values) -> Iterator[Question]:
        unsized = self.mapped.opaque - self.mapped.program.buffers.keys()
        for site in filter(moves_data, self.sites):
            item, name = site.item, site.statement.name
            for access, width in zip(item.accesses, item.widths, strict=True):
                if access.tensor.name not in unsized:
                    around = self.touches, self.ordering, values, self.say
                    answer: Answer = partial(accesses.stays_in_bounds, site, access, *around)
                    yield f"the bounds of {name}", answer
                    if width > 1:
                        answer = partial(accesses.is_aligned, site, access, width, self.say)
                        yield f"the alignment of {name}", answer
        for site in self.ordering.barriers:
            yield "the barriers", partial(accesses.barrier_is_reached_by_all, site, self.everything)

    def _races(self, values: Values) -> Iterator[Question]:
        for name, touches in self.touches.items():
            scope = touches[0].site.scopes.get(name)
            if not scope or scope.node.space == "shared":
                for write, other in conflicting(touches):
                    arguments = write, other, self.ordering, values, self.say
                    yield f"the races on {name}", partial(accesses.is_race_free, *arguments)
