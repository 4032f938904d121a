"""Rounding is no mismatch, however a kernel amplifies it, and one wrong element is."""

from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.ir.graph import Op
from akgfix.ops import OPERATORS
from akgfix.ops.meaning import evaluate
from akgfix.testing.inputs import draw, sample
from akgfix.testing.tolerance import Rounding, enclose
from tests.operator_cases import CASES
from tests.support import compare

S = [256, 81]


def sigmoid(b, x):
    return b.op("RealDiv", 1.0, b.op("Add", 1.0, b.op("Exp", b.op("Neg", x))))


def focal(b, x, y):
    return b.op("Pow", b.op("Sub", 1.0, b.op("Mul", y, sigmoid(b, x))), 2.0)


def tanh_gradient(b, x, y):
    t = b.op("Tanh", b.op("Mul", x, 2.0))
    return b.op("Mul", y, b.op("Sub", 1.0, b.op("Mul", t, t)))


def pole(b, x, y):
    return b.op("Reciprocal", b.op("Sub", b.op("Exp", x), b.op("Add", y, 1.0)))


def threshold(b, x, y):
    """The two sides are equal but for rounding wherever x and y tie."""
    left, right = b.op("Mul", b.op("Exp", x), b.op("Exp", x)), b.op("Exp", b.op("Add", y, y))
    return b.op("Select", b.op("Greater", left, right), x, b.op("Neg", y))


def layer_norm(b, x, y):
    def mean(terms):
        return b.op("Mul", b.op("ReduceSum", terms, axis=1, keep_dims=True), 1 / S[1])

    centred = b.op("Sub", x, mean(x))
    return b.op("Mul", centred, b.op("Rsqrt", mean(b.op("Mul", centred, centred))))


def log_softmax(b, x, y):
    total = b.op("ReduceSum", b.op("Exp", x), axis=1, keep_dims=True)
    return b.op("Sub", b.op("Add", x, 4.0), b.op("Log", total))


def row_sums(b, x, y):
    return b.op("ReduceSum", b.op("Mul", x, y), axis=1)


def sum_of_differences(b, x, y):
    return b.op("ReduceSum", b.op("Sub", b.op("Exp", x), b.op("Exp", y)), axis=0)


def product_of_tanhs(b, x, y):
    return b.op("MatMul", b.op("Tanh", x), b.op("Tanh", y), transpose_a=True)


def straight_chain(b, x, y):
    for n in range(20):
        x = b.op("Add", b.op("Sin" if n % 2 else "Tanh", x), y)
    return x


def residual_chain(b, x, y):
    """Its errors shrink at each step, while an enclosure of them grows."""
    for _ in range(30):
        x = b.op("Add", b.op("Sub", x, b.op("Mul", b.op("Tanh", x), 0.5)), b.op("Mul", y, 0.1))
    return x


# A graph, its dtype, and a relative error that must show in an element of ordinary size.
ILL_CONDITIONED = [
    (focal, "float32", 2e-5), (focal, "float16", 1e-2), (focal, "float64", 1e-13),
    (tanh_gradient, "float32", 1e-4), (tanh_gradient, "bfloat16", 5e-2),
    (pole, "float32", 1e-4), (pole, "float16", 1e-2), (threshold, "float32", 1e-6),
    (layer_norm, "float32", 2e-5), (layer_norm, "float16", 1e-2), (log_softmax, "float32", 2e-5),
    (row_sums, "float16", 5e-3), (sum_of_differences, "float32", 1e-4),
    (product_of_tanhs, "float32", 1e-4), (straight_chain, "float32", 1e-4),
    (residual_chain, "float32", 1e-4),
]  # fmt: skip


def kernel_of(graph, dtype="float32", shape=S):
    b = Builder(graph.__name__, "cpu", {"feature": "avx2"})
    return b.build(b.named(graph(b, b.input("x", shape, dtype), b.input("y", shape, dtype)), "z"))


@pytest.fixture(scope="module", params=ILL_CONDITIONED, ids=lambda c: f"{c[0].__name__}-{c[1]}")
def run(request):
    """What C computes, a judge of such results, and the error that the judge must notice."""
    graph, dtype, error = request.param
    kernel = kernel_of(graph, dtype, [32, S[1]] if graph is residual_chain else S)
    inputs, expected = sample(kernel, 0)
    actual = akgfix.run(kernel, inputs, backend="c")["z"]
    return actual, lambda z: compare(kernel, inputs, expected, {"z": z}), error


def ordinary(array):
    """Flat positions of a few elements, from the median magnitude to the upper quartile."""
    sizes = np.abs(array.astype(float)).ravel()[:-1]
    order = np.argsort(sizes, kind="stable")
    return [int(order[int(share * len(order))]) for share in (0.52, 0.63, 0.74)]


@pytest.mark.cc
def test_rounding_is_no_mismatch(run):
    actual, judge, _ = run
    assert judge(actual) is None


@pytest.mark.cc
@pytest.mark.parametrize("fault", ["slightly off", "swapped", "unwritten"])
def test_one_wrong_element_is_a_mismatch(run, fault):
    actual, judge, error = run
    for at in ordinary(actual):
        wrong = actual.copy()
        flat = wrong.reshape(-1)
        if fault == "slightly off":
            flat[at] = float(flat[at]) * (1 + error)
        elif fault == "swapped":
            other = at + int(np.argmax(flat[at:] != flat[at]))
            flat[[at, other]] = flat[[other, at]]
        else:
            flat[at : at + 1].view(np.uint8)[:] = 0xFF
        mismatch = judge(wrong)
        assert mismatch.index == np.unravel_index(at, actual.shape)
        assert mismatch.count == (2 if fault == "swapped" else 1)


@pytest.mark.cc
def test_a_rare_rounding_in_a_large_tensor_is_no_mismatch():
    assert akgfix.verify(kernel_of(focal, shape=[64, 128, 81])).execution.status == "match"


FLOAT32_CASES = [
    name
    for name, kernel in CASES.items()
    if any(t.dtype.name == "float32" for t in kernel.inputs)
    and not kernel.ops[0].is_assignment
    and not OPERATORS[kernel.ops[0].name].erratic(kernel.ops[0])
]


@pytest.mark.parametrize("name", FLOAT32_CASES)
def test_an_enclosure_holds_the_result_of_any_operands_within_theirs(name, monkeypatch):
    """Each float operand passes through an operator that may be off by a quarter, or by 2."""
    rng, (op,) = np.random.default_rng(0), CASES[name].ops
    reach = 2.0 if op.name in ("Sin", "Cos") else 0.25
    vague = replace(OPERATORS["Neg"], error=lambda op, x, _: np.full(x.shape, reach * 2**23))
    monkeypatch.setitem(OPERATORS, "Vague", replace(vague, evaluate=lambda op, x: x))
    floats = [t for t in CASES[name].inputs if t.dtype.name == "float32"]
    renamed = {t: replace(t, name=f"{t.name} moved") for t in floats}
    ops = [Op("Vague", (t,), (moved,)) for t, moved in renamed.items()]
    ops.append(replace(op, inputs=tuple(renamed.get(t, t) for t in op.inputs)))
    inputs = draw(CASES[name])
    enclosures = enclose(replace(CASES[name], ops=tuple(ops)), inputs, Rounding.OURS)
    for _ in range(8):
        shifts = {t.name: rng.choice([-0.99, -0.5, 0, 0.3, 0.99], t.shape) * reach for t in floats}
        moved = {name: (inputs[name] + shift).astype("f") for name, shift in shifts.items()}
        for result, values in evaluate(CASES[name], inputs | moved).items():
            ends = enclosures[result]
            inside = (ends.low <= values) & (values <= ends.high)
            assert (inside | (ends.nan & (values != values))).all()


def judge_at(graph, x, y, z, **options):
    """Whether `z` passes as the result of a graph on one pair of numbers."""
    kernel, inputs = kernel_of(graph, shape=[1]), {"x": np.float32([x]), "y": np.float32([y])}
    expected = evaluate(kernel, inputs)
    z = z(expected["z"]) if callable(z) else np.array([z], expected["z"].dtype)
    return not compare(kernel, inputs, expected, {"z": z}, **options)


def difference(b, x, y):
    return b.op("Sub", b.op("Exp", x), y)


def root(b, x, y):
    return b.op("Sqrt", difference(b, x, y))


def quotient(b, x, y):
    return b.op("Reciprocal", difference(b, x, y))


def equality(b, x, y):
    return b.op("Equal", b.op("Exp", x), y)


def whole_part(b, x, y):
    return b.op("Cast", b.op("Mul", b.op("Exp", x), y), dst_type="int32")


NEXT_AFTER_ONE = 1 + 2.0**-23


@pytest.mark.parametrize(
    ("graph", "y", "passing", "failing"),
    [
        (difference, 1, [-4e-7, 0, 4e-7], [-6e-7, 6e-7, np.nan]),
        (root, NEXT_AFTER_ONE, [0, 5e-4, np.nan], [-1e-9, 1e-3]),
        (root, 0.75, [0.5], [np.nan]),
        (quotient, NEXT_AFTER_ONE, [np.inf, -np.inf, 1e7], []),
        (quotient, 0.5, [2.000001], [2.00001, np.inf]),
        (equality, NEXT_AFTER_ONE, [False, True], []),
        (equality, 1.00001, [False], [True]),
        (whole_part, 3, [2, 3], [1, 4]),
        (whole_part, 3.5, [3], [2, 4]),
    ],
)
def test_what_may_follow_from_exp_of_zero(graph, y, passing, failing):
    assert [z for z in passing + failing if judge_at(graph, 0, y, z)] == passing


def test_an_unwritten_element_is_wrong_even_where_nan_may_be_right():
    assert judge_at(root, 0, 1, np.nan)
    assert not judge_at(root, 0, 1, lambda z: np.full(4, 0xFF, np.uint8).view(np.float32))


def test_exact_allows_nothing():
    def next_float(z):
        return np.nextafter(z, np.float32(9))

    assert judge_at(difference, 1, 0, next_float)
    assert not judge_at(difference, 1, 0, next_float, exact=True)


def test_only_a_contender_may_win_an_argmax():
    b = Builder("k")
    kernel = b.build(b.op("Argmax", b.op("Exp", b.input("x", [1, 6])), axis=1, name="z"))
    inputs = {"x": np.float32([[0, 1, 1, 1, 0, 0]])}
    expected = evaluate(kernel, inputs)
    passing = [n for n in range(6) if not compare(kernel, inputs, expected, {"z": np.int32([n])})]
    assert passing == [1, 2, 3]
