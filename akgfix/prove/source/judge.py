"""Compare the terms of a result with the composite's, and find a witness where they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.expr import Expr, Load, walk
from akgfix.ir.findings import Witness
from akgfix.ir.index import constant
from akgfix.prove.arithmetic.compare import Pair, feeds_a_step
from akgfix.prove.arithmetic.search import Example
from akgfix.prove.arithmetic.table import BY_NAME
from akgfix.prove.arithmetic.terms import address_of, leaves_in
from akgfix.prove.events import Event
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
# By these, the code may overflow or leave a function's domain where the reference does neither.
_MAY_LOSE_FINITENESS = frozenset(["dropped-operand", "reciprocal", "regrouping", "short-constant"])
_MAY_FAIL = _MAY_LOSE_FINITENESS | {name for name, rewrite in BY_NAME.items() if rewrite.cause}


@dataclass(frozen=True, slots=True)
class _Claim:
    """At these points of a piece, the code's case is the specified term."""

    piece: Piece
    case: Case
    specified: Expr
    points: Formula
    names: Mapping[Expr, Expr]  # the placeholders that are leaves of the specified term
    pair: Pair  # the two terms, with those in place


@dataclass(frozen=True, slots=True)
class _Instance:
    """A claim at one point."""

    at: Values
    pair: Pair
    uniform: frozenset[str]  # the inputs whose elements must be alike for it to be exact


def _only(event: Event, at: Values) -> Formula:
    return formula(*(f"{name} = {at[name]}" for name in event.position))


class Judge:
    def __init__(self, result: WrittenResult, inputs: Mapping[str, object]) -> None:
        self.result, self.inputs, self.say = result, inputs, result.say
        self.terms, self.forms = result.values.terms, result.values.forms
        self.totals = result.values.totals

    def answers(self, specified: Expr) -> Iterator[Answer]:
        """It ends at the first witness."""
        has_special = False
        for claim in self._claims(specified):
            for answer in self._answers(claim, has_special):
                has_special = has_special or isinstance(answer, Special)
                yield answer
                if isinstance(answer, Witness):
                    return

    def _claims(self, specified: Expr) -> Iterator[_Claim]:
        terms, exact = self.terms, self.forms.exact
        for piece in self.result.pieces():
            wanted = terms.substituted(specified, {ELEMENT: piece.address})
            for case in (case for case in piece.value if case.among(piece.given)):
                # A bool that is kept in a char must be 0 or 1 there.
                stored = exact(terms.call("cast", wanted, dtype=case.term.dtype))
                for term, points in by_indices(exact, stored, piece.event, case.among(piece.given)):
                    names = identified(case, term, piece.event, points)
                    sides = (terms.rebuilt(side, names.get) for side in (term, case.term))
                    yield _Claim(piece, case, term, points, names, Pair(terms, *sides))

    def _answers(self, claim: _Claim, has_special: bool) -> Iterator[Answer]:
        pair = claim.pair
        tallies = [tally for node in walk([pair.code]) if (tally := self.totals.tally_at(node))]
        is_partial = any(addend.value.leaves for tally in tallies for addend in tally.addends)
        if witness := self._unwritten(claim) or (is_partial and self._strayed(claim)):
            yield witness
            return
        rewrites = None if tallies else pair.rewrites
        if rewrites is not None and rewrites.isdisjoint(_MAY_FAIL):
            yield from map(Rewritten, rewrites)
            return
        instances = list(self._instances(claim))
        if rewrites is None:
            witness = self._refutation(claim, instances, lambda x: x.pair.example(x.uniform))
            rewrites = None if witness or tallies else pair.with_solver().rewrites
        if not witness and rewrites is None:
            witness = self._refutation(claim, instances[:1], lambda x: x.pair.solved_example())
        elif not witness and rewrites and not rewrites.isdisjoint(_MAY_LOSE_FINITENESS):
            witness = self._refutation(claim, instances, lambda x: x.pair.search().not_finite())
        if witness:
            yield witness
            return
        if rewrites is None:
            line, name = pair.wrong_line, self.result.tensor.name
            where = f"in line {line}, on the way to {name}" if line else f"in {name}"
            why = tallies[0].doubt if tallies else f"{where}, {pair.obstacle}"
            yield Doubt(Cause.UNMODELLED, f"{why}, and no input was found that shows a difference")
        yield from map(Rewritten, rewrites or ())
        if instances and not has_special:
            yield from self._special(claim, instances[0], rewrites or frozenset())

    def _instances(self, claim: _Claim) -> Iterator[_Instance]:
        """Where the placeholders that are not the composite's leaves differ from all of those.

        If an index is among them, the last element is tried too, as the first often hides it.
        """
        event, points = claim.piece.event, claim.points
        strays = [x for x in claim.case.leaves if x not in claim.names and address_of(x) != ANY]
        for leaf in strays:
            kin = (x for x in leaves_in(claim.specified) if source_of(x) == source_of(leaf))
            apart = formula(*(f"{AT} != {event.say(address_of(x))}" for x in kin))
            points = points & (claim.case.leaves[leaf] & apart).for_some([AT]) or points
        address = event.say(claim.piece.address)
        ends = [least(points, address, event)]
        if POSITION in map(source_of, strays):
            ends.append(points.least({"_back": f"-{address}", "_here": address}, event.position))
        yield from filter(None, (self._instance(claim, at) for at in ends))

    def _instance(self, claim: _Claim, at: Values) -> _Instance | None:
        terms, here = self.terms, _only(claim.piece.event, at)
        addresses = {
            leaf: (relation & here).least({"_here": AT})["_here"]
            for leaf, relation in claim.case.leaves.items()
            if address_of(leaf) != ANY
        }
        new: dict[Expr, Expr] = {x: terms.moved(x, constant(n)) for x, n in addresses.items()}
        uniform = set[str]()
        for node in walk([claim.case.term]):
            if tally := self.totals.tally_at(node):
                if not (counted := self.totals.counted(tally, addresses[leaves_in(node)[0]])):
                    return None
                new[node] = counted
                uniform |= {x.tensor.name for x in walk([counted]) if isinstance(x, Load)}
        pair = Pair(terms, self._specified_at(claim, at), terms.rebuilt(claim.case.term, new.get))
        return _Instance(at, pair, frozenset(uniform))

    def _specified_at(self, claim: _Claim, at: Values) -> Expr:
        event = claim.piece.event
        values = {var.name: constant(at[event.name(var)]) for var in event.site.variables}
        return self.terms.substituted(claim.specified, values)

    def _refutation(
        self,
        claim: _Claim,
        instances: Sequence[_Instance],
        find: Callable[[_Instance], Example | None],
    ) -> Witness | None:
        found = ((x, example) for x in instances if (example := find(x)))
        return next((self._refuted(claim, *pair) for pair in found), None)

    def _refuted(self, claim: _Claim, instance: _Instance, example: Example) -> Witness:
        """Other elements than the composite's are the plainer explanation, where there are such."""
        pair, lossless = claim.pair, self.forms.lossless
        witness = self._shown(claim, instance, example, instance.pair.wrong_line)
        here = replace(claim, points=_only(claim.piece.event, instance.at))
        is_astray = {*leaves_in(lossless(pair.specified))} != {*leaves_in(lossless(pair.code))}
        if is_astray and (strayed := self._strayed(here)):
            shown = {name: getattr(witness, name) for name in ("inputs", "expected", "actual")}
            return replace(strayed, **shown)
        if pair.rewrites:
            names = sorted(pair.rewrites & _MAY_LOSE_FINITENESS)
            why = f": that is no rounding, though the formulas differ only by {' and '.join(names)}"
        else:
            why = f": {feeds_a_step(names)}" if (names := pair.before_a_step) else ""
        return replace(witness, message=witness.message + why)

    def _shown(
        self, claim: _Claim, instance: _Instance, example: Example, line: int | None
    ) -> Witness:
        run, address = self.result.writer_at(claim.piece, instance.at), instance.at["_here"]
        stored = replace(self.result.tensor, dtype=claim.specified.dtype)
        return self.say.example(example, stored, address, run, line)

    def _special(
        self, claim: _Claim, instance: _Instance, rewrites: frozenset[str]
    ) -> Iterator[Special]:
        if example := instance.pair.search(instance.uniform).special():
            rewrite = instance.pair.cause_of(example, rewrites)
            witness = self._shown(claim, instance, example, instance.pair.line_with(rewrite))
            yield Special(witness, rewrite.cause if rewrite else "")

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
            term = self._specified_at(claim, at)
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
