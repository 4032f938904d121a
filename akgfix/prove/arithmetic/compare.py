"""Decide how the term of some code stands to the specified one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from akgfix.ir.arrays import np
from akgfix.ir.expr import Call, Const, Expr, Load, walk
from akgfix.ops.base import EPSILON
from akgfix.prove.arithmetic.algebra import Algebra
from akgfix.prove.arithmetic.evaluate import Place
from akgfix.prove.arithmetic.exact import Rule, Simplifier, narrower
from akgfix.prove.arithmetic.primitives import rounded
from akgfix.prove.arithmetic.search import Example, Search
from akgfix.prove.arithmetic.table import (
    BY_NAME,
    LOSSLESS,
    ROUNDING,
    SEVEN_DIGITS,
    Rewrite,
    tests_for_special,
)
from akgfix.prove.arithmetic.terms import (
    FOLDS,
    STORED,
    Terms,
    address_of,
    is_fold,
    is_step,
    leaves_in,
)

_MOST_QUESTIONS = 4  # to z3, about the parts of one result


def _sees_signs_of_zero(node: Expr) -> bool:
    return isinstance(node, Call) and node.function == "atan2"


def _nothing(node: Expr) -> bool:
    return False


class Forms:
    """Simplifies terms in three steps, of which each allows more than the one before."""

    def __init__(
        self,
        terms: Terms,
        rules: Mapping[str, Rule] = ROUNDING,
        keeps: Callable[[Expr], bool] = is_step,
    ) -> None:
        lossless = {name: rule for name, rule in rules.items() if name in LOSSLESS}
        self.exact = Simplifier(terms)
        self._lossless = Simplifier(terms, lossless, _sees_signs_of_zero)
        self._rounding = Simplifier(terms, rules, keeps)

    def lossless(self, term: Expr) -> Expr:
        return self._lossless(self.exact(term))

    def rounding(self, term: Expr) -> Expr:
        return self._rounding(self.lossless(term))

    def unlike(self, other: Forms) -> set[str]:
        """The rewrites that one side has needed more often than the other."""
        ours, theirs = (x._lossless.applied + x._rounding.applied for x in (self, other))
        return {name for name, _ in (ours - theirs) + (theirs - ours)}


@dataclass(frozen=True)
class Pair:
    terms: Terms
    specified: Expr
    code: Expr  # with the marks of its lines

    @cached_property
    def _forms(self) -> tuple[Forms, Forms]:
        return Forms(self.terms), Forms(self.terms)

    @cached_property
    def _algebra(self) -> tuple[Algebra, set[int]]:
        """With the numbers of the specified term's parts."""
        algebra = Algebra()
        return algebra, set(map(algebra.number, walk([self._forms[0].rounding(self.specified)])))

    @cached_property
    def rewrites(self) -> frozenset[str] | None:
        """Those that make the two the same; None if the table has none that do."""
        (ours, theirs), specified, code = self._forms, self.specified, self.code
        folds = (node.function for node in walk([ours.exact(specified)]) if is_fold(node))
        reorders = specified.dtype.is_float and any(FOLDS[f] in ("add", "mul") for f in folds)
        names = {"any-order"} if reorders else set()
        if ours.exact(specified) is theirs.exact(code):
            return frozenset(names)
        a, b = ours.rounding(specified), theirs.rounding(code)
        algebra, _ = self._algebra
        if algebra.number(a) != algebra.number(b):
            return None
        algebraic = set(_algebraic(self.terms, a, b))
        if "regrouping" not in algebraic and not _has_only_its_constants(a, b):
            return None
        return frozenset({*names, *ours.unlike(theirs), *algebraic})

    @property
    def before_a_step(self) -> list[str]:
        """The rewrites that would make the two the same, if they did not feed a step."""
        ours, theirs = (Forms(self.terms, ROUNDING, _nothing) for _ in range(2))
        a, b, algebra = ours.rounding(self.specified), theirs.rounding(self.code), Algebra(_nothing)
        if algebra.number(a) != algebra.number(b):
            return []
        names = {*ours.unlike(theirs), *_algebraic(self.terms, a, b)}
        return [name for name, rewrite in BY_NAME.items() if name in names and rewrite.bound]

    def with_solver(self) -> Pair:
        """The code, with each part replaced that z3 shows to be one of the specification's."""
        from akgfix.prove.arithmetic import solver

        (ours, theirs), same, asked = self._forms, dict[Expr, Expr](), 0
        a, b = ours.exact(self.specified), theirs.exact(self.code)
        for part in _own_parts(b, a):
            for wanted in _own_parts(a, b):
                is_alike = wanted.dtype == part.dtype and {*leaves_in(wanted)} == {*leaves_in(part)}
                if is_alike and asked < _MOST_QUESTIONS and part not in same:
                    asked += 1
                    same |= {part: wanted} if solver.are_equal(wanted, part) else {}
        if not same and not asked and solver.are_equal(a, b):
            same = {b: a}
        return Pair(self.terms, self.specified, self.terms.rebuilt(b, same.get))

    @property
    def wrong_line(self) -> int | None:
        """The first that computes what no part of the specified term is."""
        (algebra, parts), last = self._algebra, None
        for node in walk([self.code]):
            match node:
                case Call(function, (value, Const(line))) if function == STORED:
                    last, plain = int(line), self._forms[1].rounding(value)
                    is_start = isinstance(plain, Const) and not plain.value
                    forms = {algebra.number(x) for x in (plain, narrower(plain) or plain)}
                    if not forms & parts and not is_start:
                        break
        return last

    def line_with(self, rewrite: Rewrite | None) -> int | None:
        """The first line to which a rewrite's rule applies."""
        if not rewrite or not rewrite.rule:
            return None
        forms = Forms(self.terms, {rewrite.name: rewrite.rule})
        for node in walk([self.code]):
            match node:
                case Call(function, (value, Const(line))) if function == STORED:
                    if forms.rounding(value) is not forms.exact(value):
                        return int(line)
        return None

    @property
    def obstacle(self) -> str:
        """Why the table does not make them the same, as far as that is plain."""
        code, specified = (
            self._forms[1].rounding(self.code),
            self._forms[0].rounding(self.specified),
        )
        parts = set(walk([specified]))
        calls = [node for node in walk([code]) if isinstance(node, Call) and node not in parts]
        functions = {node.function for node in calls}
        if "unsure" in functions:
            return "only six digits of a constant are known; MS_DEV_DUMP_CODE=on dumps them all"
        if "half_sum" in functions:
            return "it adds too many terms one by one in float16 for the bound of a sum"
        if names := self.before_a_step:
            return feeds_a_step(names)
        if any(map(is_step, calls)):
            return "another value goes into a comparison, a floor or a cast than in the composite"
        return "no known rewrite makes it the composite's formula"

    def search(self, uniform: Collection[str] = ()) -> Search:
        ours, theirs = self._forms
        return Search(self.terms, ours.exact(self.specified), theirs.exact(self.code), uniform)

    def example(self, uniform: Collection[str] = ()) -> Example | None:
        """Of terms of one element. A test for special values may be shown wrong on those."""
        search = self.search(uniform)
        is_test = any(map(tests_for_special, walk([search.specified])))
        return search.ordinary() or (search.special() if is_test else None)

    def solved_example(self) -> Example | None:
        """z3 proposes it, with rounding taken out of its way, and an evaluation confirms it."""
        from akgfix.prove.arithmetic import solver

        search, (ours, theirs) = self.search(), self._forms
        if any(spot is None for _, spot in search.places):
            return None
        loads = [x for root in (search.specified, search.code) for x in leaves_in(root)]
        a, b = ours.rounding(self.specified), theirs.rounding(self.code)
        if not (values := solver.telling_values(a, b, loads)):
            return None
        inputs: dict[Place, float] = {
            (load.tensor.name, address_of(load).at({})): values.get(load, 1)
            for load in loads
            if isinstance(load, Load)
        }
        return search.among(search.as_arrays(inputs), False)

    def cause_of(self, example: Example, names: Collection[str]) -> Rewrite | None:
        """The rewrite that, made on both sides, takes away a difference at special values."""
        for name in (name for name in ROUNDING if name in names):
            forms = Forms(self.terms, {name: ROUNDING[name]})
            search = Search(self.terms, forms.rounding(self.specified), forms.rounding(self.code))
            inputs = search.as_arrays(example.inputs)
            if not search.among(inputs, True) and not search.among(inputs, False):
                return BY_NAME[name]
        return BY_NAME["regrouping"] if "regrouping" in names else None


def feeds_a_step(names: Sequence[str]) -> str:
    rewrites = f"rewrite{'s' if names[1:] else ''} {' and '.join(names)}"
    return f"AKG's {rewrites} cannot pass for rounding before a comparison, a floor or a cast"


def _own_parts(root: Expr, other: Expr) -> list[Expr]:
    """The greatest parts that are no floats, and are not in the other term."""
    theirs = set(walk([other]))
    floats = (node for node in walk([root]) if isinstance(node, Call) and node.dtype.is_float)
    parts = dict.fromkeys([*(arg for node in floats for arg in node.args), root])
    return [x for x in parts if isinstance(x, Call) and not x.dtype.is_float and x not in theirs]


def _constants(root: Expr) -> set[float]:
    return {abs(n.value) for n in walk([root]) if isinstance(n, Const) and n.dtype.is_float}


def _divisors(root: Expr) -> set[Const]:
    last = (n.args[1] for n in walk([root]) if isinstance(n, Call) and n.function == "div")
    return {node for node in last if isinstance(node, Const) and node.value}


def _has_only_its_constants(specified: Expr, code: Expr) -> bool:
    """Where nothing is regrouped, no constants were folded, and each has just its own bound."""
    known = [(value, 0.0) for value in _constants(specified)]
    known += [(abs(1 / x.value), EPSILON.get(x.dtype.name, 0)) for x in _divisors(specified)]
    return all(
        any(
            own == value or abs(own - value) <= (SEVEN_DIGITS + eps) * value for value, eps in known
        )
        for own in _constants(code)
    )


def _algebraic(terms: Terms, specified: Expr, code: Expr) -> Iterator[str]:
    """Names what the algebra has done to make them the same."""

    def outline(root: Expr) -> Expr:
        """Without its constants, and with a product for each quotient by one."""
        made: dict[Expr, Expr] = {}
        for node in walk([root]):
            made[node] = terms.const(3, node.dtype) if isinstance(node, Const) else node
            if isinstance(node, Call):
                scales = node.function == "div" and isinstance(node.args[1], Const)
                args = (made[arg] for arg in node.args)
                made[node] = terms.call("mul" if scales else node.function, *args, dtype=node.dtype)
        return made[root]

    gone = _divisors(specified) - _divisors(code)
    inverses = {abs(rounded(np.array(1 / node.value), node.dtype).item()) for node in gone}
    if gone:
        yield "reciprocal"
    if outline(specified) is not outline(code):
        yield "regrouping"
    if _constants(code) - _constants(specified) - inverses:
        yield "short-constant"
