import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.ops import OPERATORS
from akgfix.ops.meaning import evaluate
from tests.operator_cases import CASES
from tests.support import address, instances


def test_every_operator_has_a_case():
    assert {kernel.ops[0].name for kernel in CASES.values()} == set(OPERATORS)


@pytest.mark.parametrize("name", CASES)
def test_it_survives_a_file_and_stays_in_bounds(name):
    kernel = CASES[name]
    assert akgfix.loads(akgfix.dumps(kernel)) == kernel
    for statement in akgfix.analyze(kernel).schedule.program.statements:
        for point in list(instances(statement))[::37]:
            for access in statement.accesses:
                assert 0 <= (address(access, point) or 0) < access.tensor.size


def meaning(operator, *arrays, **attrs):
    b = Builder("k")
    inputs = [b.input("x", array.shape, array.dtype.name) for array in arrays]
    kernel = b.build(b.op(operator, *inputs, name="y", **attrs))
    return evaluate(kernel, {t.name: a for t, a in zip(inputs, arrays, strict=True)})["y"].tolist()


def f(*values):
    return np.array(values, np.float32)


def i(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    ("operator", "operands", "attrs", "expected"),
    [
        ("RealDiv", [i(-7, 7), i(2, -2)], {}, [-3, -3]),
        ("FloorDiv", [i(-7, 7), i(2, -2)], {}, [-4, -4]),
        ("FloorMod", [f(-7, 7), f(2, -2)], {}, [1, -1]),
        ("FloorMod", [f(123456792, 1e30, 5), f(7, 7, np.inf)], {}, [4, 0, 5]),
        ("Maximum", [f(np.nan), f(1)], {}, [1]),
        ("Argmax", [f(-np.inf, -np.inf)], {"axis": 0}, [0]),
        ("Mod", [i(-7, 7), i(2, -2)], {}, [-1, 1]),
        ("Round", [f(0.5, 2.5, -0.5, 0.49999997)], {}, [1, 3, -1, 0]),
        ("Cast", [f(-1.9, 1.9)], {"dst_type": "int32"}, [-1, 1]),
        ("Cast", [f(np.nan, 0, 0.5)], {"dst_type": "bool"}, [True, False, True]),
        ("Gather", [f(5, 6), i(-2, 1, 2)], {"axis": 0, "out_shape": [3]}, [5, 6, 0]),
        ("TensorScatterAdd", [f(1, 1), i(0, 0, 5), f(2, 3, 4)], {}, [6, 1]),
        ("UnsortedSegmentSum", [f(1, 2, 4), i(1, -1, 1)], {"num_segments": 2}, [0, 5]),
        ("Argmax", [f(1, 7, 7)], {"axis": 0}, [1]),
        ("CumSum", [f(1, 2, 4)], {"axis": 0, "exclusive": True, "reverse": True}, [6, 4, 0]),
        ("ElemAny", [f(-1, 0)], {"dst_type": "float32"}, [0]),
    ],
)
def test_meanings_that_differ_from_numpys_defaults(operator, operands, attrs, expected):
    assert meaning(operator, *operands, **attrs) == expected


def test_a_plain_column_follows_the_rows_of_an_nz_matrix():
    kernel = CASES["Sub-nz-column"]
    matrix, column = (tensor.name for tensor in kernel.inputs)
    rows = np.arange(32, dtype=np.float16).reshape(2, 16, 1)
    (y,) = evaluate(
        kernel, {matrix: np.zeros((2, 1, 1, 16, 16), np.float16), column: rows}
    ).values()
    assert y.shape == (2, 1, 1, 16, 16)
    assert y[1, 0, 0, 3].tolist() == [-19] * 16


@pytest.mark.cc
@pytest.mark.parametrize("count", [1, 16])
def test_a_double_is_rounded_to_half_once(count):
    b = akgfix.Builder("narrow", "cpu")
    kernel = b.build(b.op("Cast", b.input("x", [count], "float64"), dst_type="float16", name="y"))
    for backend in ("c", "cuda"):
        given = {"x": np.full(count, 1 + 2.0**-11 + 2.0**-40)}
        assert set(akgfix.run(kernel, given, backend=backend, tell=str)["y"]) == {1.0009765625}
