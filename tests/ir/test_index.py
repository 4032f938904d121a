import itertools
import random

from hypothesis import given, settings

from akgfix.ir.index import Var, loops_over, point_of, ravel, unravel
from tests.graphs import seeds


@given(seeds)
@settings(max_examples=300)
def test_simplification_keeps_values_and_bounds(seed):
    rng = random.Random(seed)
    i, j = Var("i", rng.randint(1, 9)), Var("j", rng.choice([2, 3, 4, 8]))
    grid = [{"i": a, "j": b} for a, b in itertools.product(range(i.extent), range(j.extent))]
    pool = [(v.index, [point[v.name] for point in grid]) for v in (i, j)]
    for _ in range(8):
        (a, xs), (b, ys) = rng.choice(pool), rng.choice(pool)
        k, c = rng.choice([1, 2, 3, 4, 6, 8]), rng.randint(-5, 5)
        pairs = list(zip(xs, ys, strict=True))
        index, values = rng.choice(
            [
                (a * k + b, [x * k + y for x, y in pairs]),
                (a - b + c, [x - y + c for x, y in pairs]),
                (a // k, [x // k for x in xs]),
                (a % k, [x % k for x in xs]),
                (ravel([a // k, b % k], [99, k]), [x // k * k + y % k for x, y in pairs]),
            ]
        )
        assert [index.at(point) for point in grid] == values
        assert index.low <= min(values) <= max(values) <= index.high
        pool.append((index, values))


def test_a_reshape_and_its_inverse_cancel():
    point = point_of(loops_over([6, 10, 4]))
    there = unravel(ravel(point, [6, 10, 4]), [4, 5, 12])
    assert unravel(ravel(there, [4, 5, 12]), [6, 10, 4]) == point
