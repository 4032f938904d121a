"""The rules and the rewrites, against plain NumPy at every float16 value, and against z3."""

import os
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, INT64
from akgfix.ir.expr import Call, Const, Load
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO
from akgfix.mapping.edits import in_each_launch, transformed
from akgfix.mapping.schedule import Allocate, Item
from akgfix.passes.pipeline import mapped_for
from akgfix.prove.arithmetic import solver
from akgfix.prove.arithmetic.compare import Forms, Pair
from akgfix.prove.arithmetic.table import BY_NAME, REWRITES
from akgfix.prove.arithmetic.terms import Terms
from akgfix.testing.proofs import prove_code
from tests.support import ROOT, fixture, own_plan

HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
FINITE = HALVES[np.isfinite(HALVES)]
OTHERS = np.random.default_rng(0).permutation(FINITE)
EPS, EPS32 = 2.0**-10, 2.0**-23
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NUMPY = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative},
    **{"abs": np.abs, "max": np.maximum, "min": np.minimum, "fmax": np.fmax, "sqrt": np.sqrt},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal, "select": np.where, "floor": np.floor},
    **{"and": np.logical_and, "or": np.logical_or, "not": np.logical_not, "cast": np.asarray},
    "larger": lambda a, b: np.where(a > b, a, b),
    "apart": lambda a, b: (a < b) | (a > b),
    "pow": lambda a, b: np.power(a.astype(np.float64), b),
}


def value(node, x, z):
    """In NumPy's own types."""
    if isinstance(node, Load):
        return {"x": x, "z": z}[node.tensor.name]
    if isinstance(node, Const):
        return np.full(len(x), node.value, node.dtype.numpy)
    return NUMPY[node.function](*(value(arg, x, z) for arg in node.args)).astype(node.dtype.numpy)


def built(terms, form, dtype=FLOAT16):
    """From nested tuples, in which a name is an input."""
    if isinstance(form, str):
        return terms.load(Tensor(form, (1,), dtype), ZERO)
    if not isinstance(form, tuple):
        return terms.const(form, dtype)
    return terms.call(form[0], *(built(terms, part, dtype) for part in form[1:]))


def same_bits(a, b):
    return ((a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | ((a != a) & (b != b))).all()


def random_term(terms, rng, dtype, depth):
    """Its few leaves and constants make the rules meet often."""

    def inner(dtype=dtype):
        return random_term(terms, rng, dtype, depth - rng.choice([1, 1, 2]))

    numbers = [FLOAT16, FLOAT16, FLOAT32, DTYPES["int8"], DTYPES["int32"]]
    if dtype == BOOL and depth > 0 and rng.random() < 0.3:
        return rng.choice(
            [terms.call("not", inner()), terms.call(rng.choice(["and", "or"]), inner(), inner())]
        )
    if dtype == BOOL:
        own = rng.choice(numbers)
        return terms.call(rng.choice("lt le gt ge eq ne".split()), inner(own), inner(own))
    if depth <= 0:
        leaf = built(terms, rng.choice("xxz"))
        if not dtype.is_float:
            leaf = terms.call("gt", leaf, terms.const(rng.choice([0, 1]), FLOAT16))
        constant = terms.const(rng.choice([0, 1, -1, 2, 3, 127, *[0.25] * dtype.is_float]), dtype)
        return rng.choice([terms.call("cast", leaf, dtype=dtype)] * 2 + [constant])
    function = rng.choice(
        "add sub mul max neg abs cast cast select".split()
        + "div larger floor".split() * dtype.is_float
    )
    if function == "cast":
        sources = [own for own in (*numbers, BOOL) if dtype.is_float or not own.is_float]
        return terms.call("cast", inner(rng.choice(sources)), dtype=dtype)
    if function == "select":
        return terms.call("select", inner(BOOL), inner(), inner())
    return terms.call(
        function, *(inner() for _ in range(1 + (function not in ("neg", "abs", "floor"))))
    )


def test_the_exact_rules_keep_every_bit():
    rng, changed = random.Random(0), 0
    x, z = np.concatenate([HALVES[::61], HALVES[[0, 0x8000, 0x3C00, 0x7C00]]]), None
    z = np.where(np.arange(len(x)) % 3, x[::-1], x)
    for _ in range(int(os.environ.get("AKGFIX_EXAMPLES", 1500))):
        terms = Terms()
        term = random_term(terms, rng, rng.choice([FLOAT16, FLOAT32, BOOL]), 3)
        plain = Forms(terms).exact(term)
        changed += plain is not term
        a, b = value(term, x, z), value(plain, x, z)
        # NumPy's maximum of 0 and -0 goes by their order, where a term's has none.
        assert same_bits(a, b) or (has(term, "max") and np.array_equal(a, b, equal_nan=True))
    assert changed > 500


def has(node, function):
    return isinstance(node, Call) and (
        node.function == function or any(has(arg, function) for arg in node.args)
    )


def test_z3_agrees_with_the_exact_rules_and_can_tell_terms_apart():
    terms = Terms()
    x, z = built(terms, "x"), built(terms, "z")
    wide = terms.call("add", *(terms.call("cast", leaf, dtype=FLOAT32) for leaf in (x, z)))
    assert solver.are_equal(terms.call("add", x, x), terms.call("mul", x, terms.const(2, FLOAT16)))
    assert Forms(terms).exact(terms.call("cast", wide, dtype=FLOAT16)) is terms.call("add", x, z)
    assert not solver.are_equal(built(terms, ("add", "x", 0)), x)  # at -0
    assert not solver.are_equal(
        built(terms, ("le", "x", "z")), built(terms, ("not", ("lt", "z", "x")))
    )


# A rewrite, the composite's term, the code's, and the bound in eps. That is of the result, unless
# the magnitudes follow.
ELEMENTWISE = [
    ("zero-sign", ("neg", "x"), ("sub", 0, "x"), 0),
    ("zero-sign", ("abs", "x"), ("select", ("lt", "x", 0), ("neg", "x"), "x"), 0),
    ("dropped-operand", ("mul", "x", 0), 0, 0),
    ("dropped-operand", ("sub", "x", "x"), 0, 0),
    ("turned-test", ("not", ("lt", "x", "z")), ("ge", "x", "z"), 0),
    ("turned-test", ("ne", "x", "z"), ("apart", "x", "z"), 0),
    ("extreme", ("larger", "x", "z"), ("fmax", "z", "x"), 0),
    ("power", ("pow", "x", 3), ("mul", "x", ("mul", "x", "x")), 2),
    ("power", ("pow", "x", -0.5), ("div", 1, ("sqrt", "x")), 2),
    ("reciprocal", ("div", "x", 3), ("mul", "x", 1 / 3), 1),
    (
        "regrouping",
        ("add", ("add", "x", "z"), 3),
        ("add", "x", ("add", "z", 3)),
        2,
        ("add", ("add", ("abs", "x"), ("abs", "z")), 3),
    ),
    (
        "regrouping",
        ("mul", ("add", "x", "z"), 3),
        ("add", ("mul", "x", 3), ("mul", "z", 3)),
        3,
        ("mul", ("add", ("abs", "x"), ("abs", "z")), 3),
    ),
]


@pytest.mark.parametrize("row", ELEMENTWISE, ids=lambda row: row[0])
def test_a_rewrite_keeps_its_bound_at_every_half(row):
    (name, *forms, bound), terms = row[:4], Terms()
    specified, code = (built(terms, form) for form in forms)
    assert Pair(terms, specified, code).rewrites == {name}
    a, b = (value(term, FINITE, OTHERS).astype(np.float64) for term in (specified, code))
    size = value(built(terms, row[4]), FINITE, OTHERS).astype(np.float64) if row[4:] else np.abs(a)
    if bound:
        judged = np.isfinite(size + b) & (size >= 2.0**-14)
        assert judged.sum() > 10_000
        assert 0 < (np.abs(a - b) / size)[judged].max() <= bound * EPS
    else:
        assert (a == b).all() and not BY_NAME[name].bound
        assert not same_bits(*(value(term, HALVES, HALVES[::-1]) for term in (specified, code)))


def test_a_short_constant_keeps_its_bound():
    exact = (FINITE[FINITE != 0].astype(np.float64) * np.pi).astype(np.float32)
    short = np.array([float(f"{number:.6e}") for number in exact], np.float32)
    assert 4e-7 < np.abs(short / exact.astype(np.float64) - 1).max() <= 6e-7


def test_the_fast_exp_keeps_its_bound():
    """It is 2 to the power of a rounded product."""
    x = FINITE[np.abs(FINITE) < 87].astype(np.float32)
    fast, exact = (
        np.exp2((x * np.float32(np.log2(np.e))).astype(np.float64)),
        np.exp(x.astype(float)),
    )
    assert (np.abs(fast / exact - 1) <= (2 + 1.2 * np.abs(x)) * EPS32).all()
    terms = Terms()
    pair = Pair(terms, *(built(terms, (name, "x"), FLOAT32) for name in ("exp", "fast_exp")))
    assert pair.rewrites == {"fast-function"}


@pytest.mark.parametrize(
    ("count", "is_rounding"), [(2, True), (11, True), (12, False), (300, False)]
)
def test_a_sum_in_float16_is_rounding_only_within_its_bound(count, is_rounding):
    terms = Terms()
    total = terms.repeated("add", built(terms, "x"), count)
    pair = Pair(terms, total, terms.call("half_sum", *total.args, terms.const(count, INT64)))
    assert (pair.rewrites == {"any-order", "half-sum"}) == is_rounding
    x = FINITE[(np.abs(FINITE) < 65504 / count / 2) & (FINITE != 0)]
    made = np.add.accumulate(np.tile(x, (count, 1)), dtype=np.float16)[-1]
    error = np.abs(made / (x.astype(np.float64) * count) - 1).max()
    assert error <= count / 2 * EPS  # any-order
    assert error <= (1 + count.bit_length()) * EPS or not is_rounding


def test_a_compensated_sum_and_a_finite_start_fail_only_at_infinity():
    total = error = np.zeros_like(HALVES)
    for _ in range(9):
        term = HALVES - error
        total, error = total + term, ((total + term) - total) - term
    exact = HALVES.astype(np.float64) * 9
    judged = (np.abs(exact) < 65000) & (exact != 0)
    assert np.abs(total / exact - 1)[judged].max() <= 9 / 2 * EPS
    assert np.isnan(total[np.isinf(HALVES)]).all()
    changed = np.maximum(HALVES, np.float16(-65504)) != HALVES
    assert set(HALVES[changed & (HALVES == HALVES)]) == {-np.inf}


def test_the_manual_has_the_table():
    manual = (ROOT / "docs" / "source.md").read_text()
    for rewrite in REWRITES:
        row = next(line for line in manual.splitlines() if line.startswith(f"| `{rewrite.name}` |"))
        assert (rewrite.bound or "none").replace("|", "\\|") in row and rewrite.fails in row


def retyped(mapped, old, new):
    """With other types for its promoted buffers."""

    def changed(tensor):
        is_own = tensor.name in mapped.program.buffers or tensor.dtype != old
        return tensor if is_own else replace(tensor, dtype=new)

    def visit(node):
        if isinstance(node, Item):
            node = replace(
                node, accesses=tuple(replace(a, tensor=changed(a.tensor)) for a in node.accesses)
            )
        if isinstance(node, Allocate):
            node = replace(node, tensors=tuple(map(changed, node.tensors)))
        return (node,)

    return in_each_launch(mapped, lambda body: transformed(body, visit))


def test_our_own_code_is_refuted_if_a_pass_narrows_a_buffer():
    plan = own_plan(fixture("row_sum"))
    proof = prove_code(plan, mapped := mapped_for(plan))
    assert (proof.status, proof.rewrites) == ("proved", ("any-order",))
    witness, *_ = prove_code(plan, retyped(mapped, FLOAT32, FLOAT16)).witnesses
    assert (witness.check, "keeps y in float16" in witness.message) == ("arithmetic", True)


def test_z3_is_not_loaded_for_code_that_is_right():
    script = (
        "import sys, akgfix; sys.modules['z3'] = None;"
        "print(akgfix.audit('tests/sources/kernel_meta/two_groups.info').code_proof.status)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "proved\n"
