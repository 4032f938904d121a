"""Compare the terms of a result with the composite's, and find a witness where they differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from akgfix.ir.expr import Expr, Load, walk
from akgfix.ir.findings import Witness
from akgfix.ir.index import constant
from akgfix.prove.arithmetic.compare import Pair, feeds_a_step
from akgfix.prove.arithmetic.search import Example
from akgfix.prove.arithmetic.table import BY_NAME
from akgfix.prove.arithmetic.terms import address_of, leaves_in
from akgfix.prove.formula import Formula, Values, formula
from akgfix.prove.source.dependence import made_of, relations
from akgfix.prove.source.leaves import (
    ANY,
    AT,
    POSITION,
    Case,
    beyond,
    by_indices,
    identified,
    source_of,
)
from akgfix.prove.source.meant import ELEMENT
from akgfix.prove.source.results import Piece, WrittenResult
from akgfix.prove.source.witness import least
from akgfix.prove.verdict import Cause, Doubt, Rewritten, Special

Answer = Witness | Doubt | Rewritten | Special


@dataclass(frozen=True, slots=True)
class _Claim:
    """At these points of a piece, the code's case is the specified term."""

    piece: Piece
    case: Case
    specified: Expr
    points: Formula


@dataclass(frozen=True, slots=True)
class _Instance:
    """A claim at one point."""

    at: Values
    pair: Pair
    uniform: frozenset[str]  # the inputs whose elements must be alike for it to be exact


class Judge:
    def __init__(self, result: WrittenResult, inputs: Mapping[str, object]) -> None:
        self.result, self.inputs, self.say = result, inputs, result.say
        self.terms, self.forms = result.values.terms, result.values.forms
        self.totals = result.values.totals

    def answers(self, specified: Expr) -> Iterator[Answer]:
        """It ends at the first witness."""
        terms, exact, has_special = self.terms, self.forms.exact, False
        for piece in self.result.pieces():
            wanted = exact(terms.substituted(specified, {ELEMENT: piece.address}))
            for case in piece.value:
                case = replace(case, term=terms.call("cast", case.term, dtype=wanted.dtype))
                given = case.among(piece.given)
                for term, points in by_indices(exact, wanted, piece.event, given) if given else ():
                    for answer in self._answers(_Claim(piece, case, term, points), has_special):
                        has_special = has_special or isinstance(answer, Special)
                        yield answer
                        if isinstance(answer, Witness):
                            return

    def _answers(self, claim: _Claim, has_special: bool) -> Iterator[Answer]:
        names = identified(claim.case, claim.specified, claim.piece.event, claim.points)
        sides = (self.terms.rebuilt(x, names.get) for x in (claim.specified, claim.case.term))
        pair = Pair(self.terms, *sides)
        tallies = [tally for node in walk([pair.code]) if (tally := self.totals.tally_at(node))]
        rewrites, instance = None if tallies else pair.rewrites, None
        if rewrites is None:
            is_partial = any(addend.value.leaves for tally in tallies for addend in tally.addends)
            instance = self._instance(claim, names)
            if witness := self._unwritten(claim) or (is_partial and self._strayed(claim)):
                yield witness
                return
            if instance and (example := instance.pair.example(instance.uniform)):
                yield self._refuted(claim, pair, instance, example, names)
                return
            rewrites = None if tallies else pair.with_solver().rewrites
        if rewrites is None and instance and (example := instance.pair.solved_example()):
            yield self._refuted(claim, pair, instance, example, names)
            return
        if rewrites is None:
            line, name = pair.wrong_line, self.result.tensor.name
            where = f"in line {line}, on the way to {name}" if line else f"in {name}"
            why = tallies[0].doubt if tallies else f"{where}, {pair.obstacle}"
            yield Doubt(Cause.UNMODELLED, f"{why}, and no input was found that shows a difference")
        else:
            yield from map(Rewritten, rewrites)
        if not has_special and (rewrites is None or any(BY_NAME[n].cause for n in rewrites)):
            yield from self._special(claim, instance or self._instance(claim, names), rewrites)

    def _instance(self, claim: _Claim, names: Mapping[Expr, Expr]) -> _Instance | None:
        """Where the placeholders that are not the composite's leaves differ from all of those."""
        event, terms, points = claim.piece.event, self.terms, claim.points
        leaves = {x: at for x, at in claim.case.leaves.items() if address_of(x) != ANY}
        for leaf in (leaf for leaf in leaves if leaf not in names):
            kin = (x for x in leaves_in(claim.specified) if source_of(x) == source_of(leaf))
            apart = formula(*(f"{AT} != {event.say(address_of(x))}" for x in kin))
            points = points & (leaves[leaf] & apart).for_some([AT]) or points
        at = least(points, event.say(claim.piece.address), event)
        here = formula(*(f"{name} = {at[name]}" for name in event.position))
        values = {var.name: constant(at[event.name(var)]) for var in event.site.variables}
        addresses = {
            x: (relation & here).least({"_here": AT})["_here"] for x, relation in leaves.items()
        }
        new: dict[Expr, Expr] = {x: terms.moved(x, constant(n)) for x, n in addresses.items()}
        uniform = set[str]()
        for node in walk([claim.case.term]):
            if tally := self.totals.tally_at(node):
                run = addresses[leaves_in(node)[0]]
                if not (counted := self.totals.counted(tally, run)):
                    return None
                new[node] = counted
                uniform |= {x.tensor.name for x in walk([counted]) if isinstance(x, Load)}
        specified, code = (
            terms.substituted(claim.specified, values),
            terms.rebuilt(claim.case.term, new.get),
        )
        return _Instance(at, Pair(terms, specified, code), frozenset(uniform))

    def _refuted(
        self,
        claim: _Claim,
        pair: Pair,
        instance: _Instance,
        example: Example,
        names: Mapping[Expr, Expr],
    ) -> Witness:
        """Other elements than the composite's are the plainer explanation, where there are such."""
        used = leaves_in(self.forms.lossless(pair.code))
        is_astray = any(leaf in claim.case.leaves and leaf not in names for leaf in used)
        is_astray |= not {*leaves_in(self.forms.lossless(pair.specified))} <= {*used}
        event, at = claim.piece.event, instance.at
        here = formula(*(f"{name} = {at[name]}" for name in event.position))
        strayed = is_astray and self._strayed(replace(claim, points=here))
        witness = self._shown(claim, instance, example, instance.pair.wrong_line)
        if not strayed:
            rewrites = pair.before_a_step
            why = f": {feeds_a_step(rewrites)}" if rewrites else ""
            return replace(witness, message=witness.message + why)
        shown = {name: getattr(witness, name) for name in ("inputs", "expected", "actual")}
        return replace(strayed, **shown)

    def _shown(
        self, claim: _Claim, instance: _Instance, example: Example, line: int | None
    ) -> Witness:
        run = self.result.writer_at(claim.piece, instance.at)
        return self.say.example(example, self.result.tensor, instance.at["_here"], run, line)

    def _special(
        self, claim: _Claim, instance: _Instance | None, rewrites: frozenset[str] | None
    ) -> Iterator[Special]:
        if instance and (example := instance.pair.search(instance.uniform).special()):
            rewrite = instance.pair.cause_of(example, rewrites or ())
            line = instance.pair.line_with(rewrite)
            yield Special(
                self._shown(claim, instance, example, line), rewrite.cause if rewrite else ""
            )

    def _unwritten(self, claim: _Claim) -> Witness | None:
        for source, at in claim.case.sources(self.forms.exact(claim.case.term)).items():
            is_known = source in (
                POSITION,
                *self.inputs,
                *self.terms.partitions,
                *self.totals.tallies,
            )
            if not is_known and (points := at & claim.points):
                problem = "depends on {}, which is unwritten"
                return self._witness("unwritten", claim, source, points, problem)
        return None

    def _strayed(self, claim: _Claim) -> Witness | None:
        """AKG may have regrouped a reduction, so only the inputs themselves can refute."""
        forms, event = self.forms, claim.piece.event
        got = made_of(forms, forms.lossless(claim.case.term), claim.case.leaves)
        leaves = relations(claim.specified, event)
        wanted, needed = (
            made_of(forms, term, leaves)
            for term in (claim.specified, forms.lossless(claim.specified))
        )
        for source, points in beyond(got, wanted, claim.points):
            if source in self.inputs:
                problem = "depends on {}, but not in the composite"
                return self._witness("dependence", claim, source, points, problem)
        if POSITION in wanted:  # it may select among the operands, in ways that AKG sees through
            return None
        for source, points in beyond(needed, got, claim.points):
            at = least(points, event.say(claim.piece.address), event)
            values = {var.name: constant(at[event.name(var)]) for var in event.site.variables}
            term = self.terms.substituted(claim.specified, values)
            if Pair(self.terms, term, term).search().depends_on(source):
                problem = "lacks {}, on which it depends in the composite"
                problem += "" if self.result.values.reads(source) else f"; no line reads {source}"
                return self._witness("dependence", claim, source, points, problem)
        return None

    def _witness(
        self, check: str, claim: _Claim, source: str, points: Formula, problem: str
    ) -> Witness:
        piece, tensor = claim.piece, self.result.tensor
        at = least(points, piece.event.say(piece.address), piece.event)
        run, here = self.result.writer_at(piece, at), at["_here"]
        name, operand = self.say.element(tensor, here), self.say.element(source, at[AT])
        subject = f"no {self.say.worker} writes {name}, so it"
        subject = f"{run} stores {name}, which" if run.line else subject
        message = f"{subject} {problem.replace('{}', operand)}"
        return self.say.witness(check, message, run, tensor, here)
