"""A statement's groups of lanes, and the obligations on its own accesses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.ir.findings import Witness
from akgfix.ir.index import strides
from akgfix.ir.targets import Target
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import conjunction
from akgfix.prove.witness import Instance, Values, disjunction, element, find
from akgfix.vectorize.plan import Decision


def position(coordinates: Sequence[str], statement: Statement, decision: Decision) -> str:
    """Iterations from the start of the first group, for a point on the axis' loops."""
    steps = strides([statement.extents[name] for name in decision.axis])
    terms = " + ".join(f"{step}*({c})" for step, c in zip(steps, coordinates, strict=True))
    return f"({terms} - {decision.start})"


def own_position(x: Instance, decision: Decision) -> str:
    loops = {loop.name: x.say.name(loop) for loop in x.statement.loops}
    return position([loops[name] for name in decision.axis], x.statement, decision)


def beside(x: Instance, y: Instance, decision: Decision) -> list[str]:
    """y is an instance that differs from x only along the axis."""
    loops = [loop for loop in x.statement.loops if loop.name not in decision.axis]
    data = [atom for atom in x.say.data if atom.loops.isdisjoint(decision.axis)]
    return y.exists() + [f"{x.say.name(a)} = {y.say.name(a)}" for own in (loops, data) for a in own]


def in_full_group(x: Instance, decision: Decision) -> str:
    """x lies in a group all of whose lanes are instances."""
    statement, lanes = x.statement, decision.lanes
    first = f"{lanes}*floor({own_position(x, decision)}/{lanes})"
    conditions = [f"0 <= {first} <= {decision.extent(statement) - decision.start - lanes}"]
    if any(not index.loops.isdisjoint(decision.axis) for index in statement.where):
        hole = Instance(statement, "_h")
        inside = conjunction(hole.say.bounds((), statement.where))
        others = [loop for loop in statement.loops if loop.name not in decision.axis]
        missing = [
            *hole.say.bounds(statement.loops),
            *(f"{hole.say.name(loop)} = {x.say.name(loop)}" for loop in others),
            f"{first} <= {own_position(hole, decision)} < {first} + {lanes}",
            f"not ({inside})",
        ]
        names = ", ".join(map(hole.say.name, statement.loops))
        conditions.append(f"not (exists ({names} : {conjunction(missing)}))")
    return f"({conjunction(conditions)})"


def _witness(check: str, x: Instance, access: Access, at: Values, problem: str) -> Witness:
    message = f"{x.text(at)} {problem}"
    name, data = access.tensor.name, x.data_values(access, at)
    return Witness(
        check, message, x.statement.name, x.iteration(at), name, at["here"], index_values=data
    )


def statement_faults(statement: Statement, decision: Decision, target: Target) -> Iterator[Witness]:
    x = Instance(statement, "_a")
    asked = set()
    for access, width in zip(statement.accesses, decision.widths, strict=True):
        question = replace(access, tensor=replace(access.tensor, name="")), width
        if question in asked:
            continue
        asked.add(question)
        yield from _out_of_bounds(x, access)
        if width > 1:
            yield from _bad_vector(x, access, width, decision, target)
    if decision.axis and not decision.runs_tail:
        left_out = [*x.exists(), f"not {in_full_group(x, decision)}"]
        if at := find(x.variables, left_out, here=x.address(statement.write)):
            place = element(statement.write, at["here"])
            problem = f"is in no full group and the plan has no tail, so {place} misses it"
            yield _witness("coverage", x, statement.write, at, problem)


def _out_of_bounds(x: Instance, access: Access) -> Iterator[Witness]:
    pairs = zip(map(x.say, access.point), access.tensor.shape, strict=True)
    outside = disjunction(f"{index} < 0 or {index} >= {extent}" for index, extent in pairs)
    if at := find(x.variables, [*x.exists(), *x.touches(access), outside], here=x.address(access)):
        problem = f"{access.mode}s {access}, outside {access.tensor}"
        yield _witness("bounds", x, access, at, problem)


def _bad_vector(
    x: Instance, access: Access, width: int, decision: Decision, target: Target
) -> Iterator[Witness]:
    here, moves = x.address(access), f"{access.mode}s {width} elements of {access.tensor.name}"
    refusal = None
    if width & (width - 1) or decision.lanes % width:
        refusal = f"which is no power of two that divides its {decision.lanes} lanes"
    elif width * access.tensor.dtype.size > target.vector_bytes:
        refusal = f"more than the {target.vector_bytes} bytes of a {target.name} vector"
    if refusal:
        if at := find(x.variables, x.exists(), here=here):
            yield _witness("width", x, access, at, f"{moves} at once, {refusal}")
        return

    # x is the first lane of one vector access, and y is another lane of it.
    y = Instance(x.statement, "_b")
    mine, lane = (
        own_position(x, decision),
        f"({own_position(y, decision)} - {own_position(x, decision)})",
    )
    first = [*x.exists(), in_full_group(x, decision), f"{mine} mod {width} = 0"]
    pair = [*first, *beside(x, y, decision), f"0 < {lane} < {width}"]
    variables, there = x.variables + y.variables, y.address(access)

    if access.guard:
        a, b = (f"({conjunction(z.touches(access))})" for z in (x, y))
        split = f"(({a} and not {b}) or ({b} and not {a}))"
        if at := find(variables, [*pair, split], here=here):
            problem = f"{moves} at once, but only one of it and {y.text(at)} is inside the guard"
            yield _witness("guard", x, access, at, problem)
    if not (access.condition or frozenset()).isdisjoint(decision.axis) and (
        at := find(variables, pair, here=here)
    ):
        problem = f"{moves} at once, but data decides lane by lane whether the store happens"
        yield _witness("guard", x, access, at, problem)
    apart = [*pair, *x.touches(access), f"{there} != {here} + {lane}"]
    if at := find(variables, apart, here=here, there=there, lane=lane):
        start, wanted = element(access, at["here"]), element(access, at["there"])
        problem = f"{moves} from {start}, but lane {at['lane']} needs {wanted}"
        yield _witness("consecutive", x, access, at, problem)
    skewed = [*first, *x.touches(access), f"{here} mod {width} != 0"]
    if target.aligned and (at := find(x.variables, skewed, here=here)):
        problem = f"{moves} from {element(access, at['here'])}, at offset {at['here']}, "
        yield _witness("aligned", x, access, at, problem + f"which is no multiple of {width}")
