"""Each loop rewrite runs the iterations that were there, by enumeration."""

from collections import Counter

import pytest

from akgfix import Builder
from akgfix.ir.index import Var, unravel
from akgfix.ir.resized import at_sizes
from akgfix.ir.sizes import symbol
from akgfix.mapping.nest import in_parallel
from akgfix.mapping.rewrites import bind, peel, peel_rest, reorder, split, tile
from akgfix.mapping.schedule import If, Item, Loop, instance
from akgfix.poly.statements import program_of

NAMES = ("outer", "inner")


def nest_over(*extents):
    b = Builder("k")
    (statement,) = program_of(b.build(b.op("Neg", b.input("x", [99] * len(extents))))).statements
    loops = [Var(f"_i{n}", extent) for n, extent in enumerate(extents)]
    binding = {own.name: var.index for own, var in zip(statement.loops, loops, strict=True)}
    return in_parallel(loops, [instance(statement, binding)]), *loops


def run(body, at):
    """The instances, in order."""
    for node in body:
        if isinstance(node, Item):
            yield tuple(node.placed(loop.index).at(at) for loop in node.statement.loops)
        elif isinstance(node, Loop):
            for value in range(node.var.extent):
                yield from run(node.body, at | {node.var.name: value})
        elif isinstance(node, If):
            yield from run(node.body if all(i.at(at) >= 0 for i in node.cases[0]) else (), at)
        else:
            point = unravel(node.number, [var.extent for var in node.point])
            values = {var.name: i.at(at) for var, i in zip(node.point, point, strict=True)}
            if all(values[var.name] < var.extent for var in node.point):
                yield from run(node.body, at | values)


CUTS = {
    "split": lambda nest, i: [split(nest, i, Var("_a", 3), Var("_b", 2), Var("_c", 5))],
    "tile": lambda nest, i: [tile(nest, i, 4, NAMES).nest],
    "peel": lambda nest, i: [piece.nest for piece in peel(nest, i, [8, 4, 1], NAMES)],
    "peel_rest": lambda nest, i: [piece.nest for piece in peel_rest(nest, i, 5, NAMES)],
}


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_keeps_the_iterations_and_their_order(cut, is_symbolic):
    for size in range(1, 30):
        nests = CUTS[cut](*nest_over(symbol("n") if is_symbolic else size))
        body = at_sizes([node for nest in nests for node in nest.closed()], {"n": size}.get)
        assert list(run(body, {})) == [(i,) for i in range(size)]


@pytest.mark.parametrize(("size", "again"), [(16, 0), (17, 0), (18, 2), (21, 3), (27, 5), (3, 0)])
def test_an_overlapping_rest_is_the_least_tile_that_holds_it(size, again):
    pieces = peel(*nest_over(size), [16, 8, 4, 1], NAMES, overlaps=True)
    counts = Counter(at for piece in pieces for at in run(piece.nest.closed(), {}))
    assert sorted(counts) == [(i,) for i in range(size)] and counts.total() == size + again


def test_reorder():
    nest, i, _ = nest_over(2, 3)
    assert list(run(reorder(nest, i).closed(), {}))[:3] == [(0, 0), (1, 0), (0, 1)]


def test_each_worker_gets_one_iteration():
    nest, _, j, k = nest_over(2, 2, 3)
    body = bind(nest, (j, k), Var("_worker", 8).index).closed()
    assert list(run(body, {"_worker": 4})) == [(0, 1, 1), (1, 1, 1)]
    assert list(run(body, {"_worker": 6})) == []


def test_a_condition_leaves_the_loops_that_it_does_not_depend_on():
    nest, i, _ = nest_over(4, 3)
    (outer,) = nest.where(1 - i.index).closed()
    assert [type(node) for node in (*outer.body, *outer.body[0].body)] == [If, Loop]
