"""Decide whether a mapped schedule computes what is specified, at the true shapes.

It trusts the accesses and the order of the specification, and nothing else: not the dependences,
and none of the reasons of whoever made the schedule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from akgfix.ir.findings import Witness
from akgfix.ir.sizes import UnboundError, sizes_text
from akgfix.mapping.schedule import Item, MappedSchedule
from akgfix.poly.program import Program, Statement
from akgfix.prove import accesses, coverage, flow, order, races
from akgfix.prove.events import (
    Site,
    as_written,
    conflicting,
    require_own_names,
    sites_of,
    touches_by_tensor,
)
from akgfix.prove.history import every_element, mapped_history, program_history
from akgfix.prove.marks import require_sound_marks
from akgfix.prove.ordering import Ordering, require_lasts_in_place
from akgfix.prove.precision import arithmetic_of
from akgfix.prove.specification import require_specified
from akgfix.prove.trials import trials
from akgfix.prove.verdict import (
    Cause,
    Doubt,
    Harmless,
    Proof,
    Rewritten,
    Special,
    Subject,
    SuspectedError,
    UnknownError,
)
from akgfix.support.activity import doing
from akgfix.support.deadlines import DeadlineError, each_within

SECONDS = 10.0  # for one question


@dataclass(frozen=True, slots=True)
class Asking:
    question: str


@dataclass(frozen=True, slots=True)
class Repeated:
    statement: str
    by: str  # "blocks", "threads" or "steps"; in source, the line that repeats it


Progress = Asking | Witness | Doubt | Repeated | Rewritten | Special | Harmless


def prove(specification: Program, mapped: MappedSchedule, about: Subject) -> Proof:
    """It gives one witness at most for each filter and obligation."""
    return prove_each([(specification, mapped)], about)[0]


def prove_each(
    pairs: Sequence[tuple[Program, MappedSchedule]], about: Subject, claims: int = 0
) -> list[Proof]:
    """The first `claims` of them only say what decisions claim, and are printed as no code."""
    proofs = [
        partial(_progress, *pair, is_code=about.has_arithmetic and number >= claims)
        for number, pair in enumerate(pairs)
    ]
    return verdicts(about, proofs)


def _progress(specification: Program, mapped: MappedSchedule, is_code: bool) -> Iterator[Progress]:
    yield Asking("the specification")
    try:
        require_specified(specification, mapped)
        require_sound_marks(mapped)
    except UnknownError as error:
        yield error.doubt
    if is_code:
        yield Asking("the arithmetic")
        yield from arithmetic_of(specification, mapped)
    yield from _for_all_sizes(mapped) if mapped.program.symbols else _Prover(mapped).run()


def _for_all_sizes(mapped: MappedSchedule) -> Iterator[Progress]:
    """A fault counts only once it is shown at real sizes, where everything is affine."""
    doubts: list[Doubt] = []
    try:
        for step in _Prover(mapped).run():
            if isinstance(step, Witness):  # in work that no symbol bears on
                step = Doubt(Cause.SIZES, f"{step.message}, though at none of the sizes tried")
            if isinstance(step, Doubt):
                doubts.append(step)
            yield step
    except UnboundError as error:
        doubts.append(Doubt(Cause.SIZES, str(error)))
        yield doubts[-1]
    for sizes, static in trials(mapped, [dict(doubt.sizes) for doubt in doubts]):
        is_refuted = False
        for step in _Prover(static).run():
            if isinstance(step, Witness):
                is_refuted, message = True, f"with {sizes_text(sizes)}, {step.message}"
                yield replace(step, message=message, sizes=sizes)
            elif isinstance(step, Asking):
                yield step
        if is_refuted:
            return


def verdicts(about: Subject, provers: Sequence[Callable[[], Iterator[Progress]]]) -> list[Proof]:
    """They share a child process, as starting one takes longer than a small proof."""
    proofs: list[Proof] = []
    while len(proofs) < len(provers):
        progress: list[Progress] = []
        try:
            for step in each_within(SECONDS, partial(_steps, provers[len(proofs) :])):
                if step is None:
                    proofs.append(_proof(about, progress))
                    progress = []
                else:
                    progress.append(step)
                if isinstance(step, Asking):
                    doing(f"proving {step.question}")
        except DeadlineError as error:
            questions = (step.question for step in reversed(progress) if isinstance(step, Asking))
            asked = next(questions, "the schedule")
            progress.append(Doubt(Cause.DEADLINE, f"isl {error} on {asked}"))
            proofs.append(_proof(about, progress))
    return proofs[: len(provers)]


def _steps(provers: Sequence[Callable[[], Iterator[Progress]]]) -> Iterator[Progress | None]:
    """None ends a proof."""
    for prover in provers:
        yield from prover()
        yield None


def _proof(about: Subject, progress: Sequence[Progress]) -> Proof:
    witnesses = tuple(step for step in progress if isinstance(step, Witness))
    doubts = dict.fromkeys(step for step in progress if isinstance(step, Doubt))
    repeats: dict[str, str] = {}
    for step in progress:
        if isinstance(step, Repeated):
            repeats.setdefault(step.statement, step.by)
    rewrites = sorted({step.name for step in progress if isinstance(step, Rewritten)})
    specials = tuple(step for step in progress if isinstance(step, Special))
    harmless = tuple(dict.fromkeys(step for step in progress if isinstance(step, Harmless)))
    return Proof(about, witnesses, tuple(doubts), repeats, tuple(rewrites), specials, harmless)


@dataclass(frozen=True, slots=True)
class _Question:
    obligation: str
    statement: str
    answer: Callable[[], Witness | None]


class _Prover:
    def __init__(self, mapped: MappedSchedule) -> None:
        self.mapped, self.program = mapped, mapped.program
        everything = list(sites_of(mapped))
        self.sites = [site for site in everything if isinstance(site.node, Item)]
        self.ordering = Ordering([site for site in everything if not isinstance(site.node, Item)])
        self.runs: dict[str, list[Site]] = {name: [] for name in self.program.by_name}
        # The promoted buffers, and the tensors that they hold. Their values are followed one by
        # one; for the others it is enough, and much cheaper, that every conflict keeps its order.
        self.staged: set[str] = set()
        for site in self.sites:
            item = site.item
            if item.transfer:
                self.staged.update(access.tensor.name for access in item.accesses)
                continue
            self.runs[item.statement.name].append(site)
            for own, made in zip(item.statement.accesses, item.accesses, strict=True):
                if own != made:
                    self.staged.update([own.tensor.name, made.tensor.name])
        self.refuted: set[tuple[int | None, str]] = set()

    def run(self) -> Iterator[Progress]:
        try:
            for site in (*self.sites, *self.ordering.barriers):
                require_own_names(site)
        except UnknownError as error:
            yield error.doubt
            return
        for question in self._order():
            yield from self._ask(question)
        for statement in self.program.statements:
            for question in self._statement(statement):
                yield from self._ask(question)
            yield Asking(f"the coverage of {statement.name}")
            for repeat in coverage.repeats(self.runs[statement.name]):
                yield Repeated(statement.name, repeat.by)
                if statement.write.tensor.name not in self.staged:
                    answer = partial(coverage.updates_run_once, repeat)
                    yield from self._ask(_Question("coverage", statement.name, answer))
        for questions in (self._accesses(), self._races(), self._flow()):
            for question in questions:
                yield from self._ask(question)

    def _ask(self, question: _Question) -> Iterator[Progress]:
        number = self.mapped.filters.get(question.statement)
        asked = f"the {question.obligation} of {question.statement or 'the kernel'}"
        yield Asking(asked)
        try:
            witness = question.answer()
        except UnknownError as error:
            yield error.doubt
            return
        except SuspectedError as error:
            reason = f"isl, which cannot multiply symbols, leaves {asked} in doubt"
            yield Doubt(Cause.SIZES, reason, tuple(sorted(error.sizes.items())))
            return
        except UnboundError as error:
            yield Doubt(Cause.SIZES, f"in {asked}, {error}")
            return
        if witness and (key := (number, witness.obligation)) not in self.refuted:
            self.refuted.add(key)
            yield replace(witness, statement=witness.statement or question.statement)

    def _is_refuted(self, statement: str, *obligations: str) -> bool:
        return any((self.mapped.filters.get(statement), o) in self.refuted for o in obligations)

    def _order(self) -> Iterator[_Question]:
        for conflict in order.conflicts(self.program):
            first, second = (t.site.statement.name for t in (conflict.first, conflict.second))
            direct = conflict.first.access.tensor.name not in self.staged
            if direct and not self._is_refuted(second, "order", "races"):
                sites = self.runs[first], self.runs[second]
                answer = partial(order.order_is_kept, conflict, *sites, self.ordering)
                yield _Question("order", second, answer)

    def _statement(self, statement: Statement) -> Iterator[_Question]:
        name, sites = statement.name, self.runs[statement.name]
        if not statement.box_size:
            return
        for access in statement.accesses:
            answer = partial(accesses.stays_in_bounds, as_written(statement), access)
            yield _Question("bounds", name, answer)
        for site in sites:
            yield _Question("bounds", name, partial(coverage.only_instances_run, site))
        yield _Question("coverage", name, partial(coverage.every_instance_runs, statement, sites))

    def _accesses(self) -> Iterator[_Question]:
        for site in self.sites:
            item, name = site.item, site.statement.name
            for access, width in zip(item.accesses, item.widths, strict=True):
                if item.transfer or access not in item.statement.accesses:
                    yield _Question("bounds", name, partial(accesses.stays_in_bounds, site, access))
                if width > 1 and not self._is_refuted(name, "alignment"):
                    is_promoted = access.tensor.name not in self.program.buffers
                    arguments = site, access, width, self.mapped.target, is_promoted
                    yield _Question(
                        "alignment", name, partial(accesses.vector_is_sound, *arguments)
                    )

    def _races(self) -> Iterator[_Question]:
        for launch in self.mapped.launches:
            yield _Question("races", "", partial(require_lasts_in_place, launch))
        for site in self.ordering.barriers:
            yield _Question("races", "", partial(races.barrier_is_reached_by_all, site))
        for name, touches in touches_by_tensor(self.sites).items():
            if name in self.staged:
                for write, other in conflicting(touches):
                    answer = partial(races.is_race_free, write, other, self.ordering)
                    yield _Question("races", other.site.statement.name, answer)

    def _flow(self) -> Iterator[_Question]:
        program = self.program
        histories = program_history(program.statements), mapped_history(self.sites, self.ordering)
        for name, site in self._readers():
            for position, read in enumerate(site.statement.accesses[:-1]):
                if read.tensor.name not in self.staged or read.accumulator:
                    continue
                if read.tensor.name in program.order_dependent:
                    yield _Question("order", name, partial(_order_matters, read.tensor.name))
                elif not self._is_refuted(name, "races", "coverage", "order", "bounds"):
                    answer = partial(flow.read_gets_its_value, site, position, *histories)
                    yield _Question("coverage", name, answer)

    def _readers(self) -> Iterator[tuple[str, Site]]:
        """Each instance, and then the caller, who sees every written tensor but a temporary."""
        program = self.program
        yield from ((name, site) for name, sites in self.runs.items() for site in sites)
        computed = {s.write.tensor.name: s.name for s in program.statements}
        writers = {
            site.item.write.tensor.name: site.statement.name for site in self.sites
        } | computed
        for name, writer in writers.items():
            if name in program.results or (name in program.buffers and name not in computed):
                caller = as_written(every_element(program.buffers[name]))
                yield writer, replace(caller, number=len(self.mapped.launches))


def _order_matters(tensor: str) -> None:
    raise UnknownError(Cause.DATA, f"{tensor} is promoted, and the order of its writes matters")
