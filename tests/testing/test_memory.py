"""An execution stays within its memory, measured with tracemalloc."""

import re
import tracemalloc

import numpy as np
import pytest

from akgfix import Builder
from akgfix.ops.blocks import BLOCK, blocks
from akgfix.testing.inputs import sample
from akgfix.testing.memory import footprint
from akgfix.testing.shrink import shrunk
from akgfix.testing.tolerance import Rounding
from benchmarks.memory import measured, spoil
from tests.operator_cases import BLOCKED, NMS, NZ, POOL
from tests.support import compare, own_plan, run_plan

MB = 1 << 20
S = [300, 400]
ROW_NORM = """
def norm(a):
    out = output_tensor(a.shape, a.dtype)
    total = allocate((a.shape[0],), a.dtype)
    for i in range(a.shape[0]):
        total[i] = 0.0
        for j in range(COLUMNS):
            total[i] += a[i, j] * a[i, j]
        for j in range(COLUMNS):
            out[i, j] = a[i, j] * rsqrt(total[i])
    return out
"""


def script(columns):
    return {"func_type": "hybrid", "func_source_str": ROW_NORM.replace("COLUMNS", columns)}


# An operand is a shape, (shape, dtype), (shape, dtype, format), or a number.
LARGE = {
    "Erf": ("Erf", [S], {}),
    "FloorMod": ("FloorMod", [S, [400]], {}),
    "SelectGT": ("SelectGT", [S, S, S, S], {}),
    "AddN": ("AddN", [[30, 400]] * 20, {}),
    "Cast": ("Cast", [(S, "bfloat16")], {"dst_type": "int64"}),
    "Complex": ("Complex", [S, S], {}),
    "Transpose": ("Transpose", [[30, 40, 500]], {"perm": [2, 0, 1]}),
    "Tile": ("Tile", [S], {"multiples": [2, 2]}),
    "Concat": ("Concat", [S, S], {"axis": 1}),
    "PadAkg": ("PadAkg", [S], {"head": [9, 4], "tail": [200, 300]}),
    "TransData": ("TransData", [[9, 200, 330]], {
        "src_format": "DefaultFormat", "dst_format": NZ, "out_shape": [9, 21, 13, 16, 16]}),
    "ReduceSum": ("ReduceSum", [([2, 200000], "float16")], {"axis": 0}),
    "ReduceProd": ("ReduceProd", [[200000, 3]], {"axis": 1}),
    "Argmax": ("Argmax", [[3, 200000]], {"axis": 0}),
    "CumProd": ("CumProd", [[3, 90000]], {"axis": 0, "exclusive": True, "reverse": True}),
    "MatMul-deep": ("MatMul", [[4, 900], [900, 800]], {}),
    "MatMul-flat": ("MatMul", [[500, 8], [8, 500], [500]], {}),
    "MatMul-packed": ("MatMul", [[4, 900], [900, 800]], {"pack_b": True}),
    "MatMul-nz": ("MatMul", [([20, 20, 16, 16], "float16", NZ)] * 2, {}),
    "Conv2D": ("Conv2D", [[2, 70, 70, 16], [8, 7, 7, 16]], {}),
    "Conv2D-blocked": ("Conv2D", [[1, 4, 90, 90, 4], [6, 4, 3, 2, 4, 8]], BLOCKED),
    "Pool2D": ("Pool2D", [[2, 99, 99, 16]], {"pool_type": "avg", **POOL}),
    "OneHot": ("OneHot", [([900], "int32"), ([1], "float32"), 0.0], {
        "depth": 500, "axis": 1, "out_shape": [900, 500]}),
    "Gather": ("Gather", [[40], ([200000], "int32")], {"axis": 0, "out_shape": [200000]}),
    "GatherNd": ("GatherNd", [[40, 50], ([200000, 2], "int8")], {}),
    "TensorScatterAdd": ("TensorScatterAdd", [[60], ([50000], "int32"), [50000]], {}),
    "UnsortedSegmentSum": ("UnsortedSegmentSum", [[50000], ([50000], "int32")], {
        "num_segments": 90000}),
    "ScatterElements": ("ScatterElements", [[9, 30, 40], ([40, 30, 40], "int32"), [40, 30, 40]], {
        "reduction": "add"}),
    "ConfusionMatrix": ("ConfusionMatrix", [([90000], "int8"), ([90000], "int8"), [90000]], {
        "num_classes": 100, "dtype": "float32"}),
    "NMS": ("BatchMultiClassNonMaxSuppression", [[1, 5000, 2, 4], [1, 5000, 2]], NMS),
    "Custom": ("Custom", [[3000, 3]], script("a.shape[1]")),
}  # fmt: skip


def large(name, after_tanh=False):
    """With `after_tanh`, its float operands are ranges when the tolerance is worked out."""
    operator, specs, attrs = LARGE[name]
    b, operands = Builder(name), []
    for spec in specs:
        spec = (spec,) if isinstance(spec, list) else spec
        x = b.input("x", *spec) if isinstance(spec, tuple) else spec
        inexact = after_tanh and isinstance(spec, tuple) and x.dtype.is_float
        operands.append(b.op("Tanh", x) if inexact else x)
    return b.build(*b.ops(operator, *operands, **attrs))


def row_norm(columns):
    b = Builder("norm")
    return b.build(b.op("Custom", b.input("x", [9000, 90]), **script(columns)))


def wide(size):
    """Thirty values that are all live at once, and that the code must store."""
    b = Builder("wide")
    x = b.input("x", [size, 64])
    sums = [b.op("CumSum", b.op("Exp", b.op("Mul", x, n / 30)), axis=0) for n in range(30)]
    return b.build(b.op("ReduceMax", b.op("AddN", *sums), axis=1))


def long_chain():
    b = Builder("chain")
    x = b.input("x", [200, 300])
    for _ in range(6):
        x = b.op("Sub", x, b.op("Mul", b.op("Tanh", x), 0.5))
    return b.build(x)


def never_finite():
    """Every attempt at inputs is tried."""
    b = Builder("nan")
    x = b.input("x", [1000, 1000], "float16")
    return b.build(b.op("Sqrt", b.op("Sub", b.op("Neg", b.op("Abs", x)), 1.0)))


def slices_of_large_values():
    b = Builder("slices")
    x = b.input("x", [1000, 400])
    ends = [b.op("StridedSlice", b.op("Add", x, n), begin=[0], end=[1]) for n in range(20)]
    return b.build(b.op("AddN", *ends))


@pytest.fixture(scope="module", autouse=True)
def imported():
    """Modules belong to the interpreter, so they are loaded before anything is measured."""
    for name in ("Cast", "PadAkg"):
        sample(large(name), 0)


def reference_peak(kernel, rounding=Rounding.OURS):
    """Of drawing inputs, evaluating the meaning, and comparing results that are all off."""
    tracemalloc.start()
    try:
        inputs, expected = sample(kernel, 0)
        actual = {name: array.copy() for name, array in expected.items()}
        for array in actual.values():
            spoil(array)
        compare(kernel, inputs, expected, actual, rounding=rounding)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("after_tanh", [False, True])
@pytest.mark.parametrize("name", LARGE)
def test_the_footprint_bounds_each_operator(name, after_tanh):
    kernel = large(name, after_tanh)
    assert reference_peak(kernel) <= footprint(kernel)


@pytest.mark.parametrize(
    "kernel", [wide(500), long_chain(), never_finite(), slices_of_large_values()],
    ids=lambda kernel: kernel.name,
)  # fmt: skip
def test_the_footprint_bounds_a_graph_closely(kernel):
    """The bound allows for subnormals in every value, which these inputs do not have."""
    assert footprint(kernel) / 3 <= reference_peak(kernel) <= footprint(kernel)


@pytest.mark.cc
@pytest.mark.parametrize(
    ("name", "backend"),
    [("wide", "c"), ("wide", "cuda"), ("MatMul-packed", "c"), ("Custom", "c"), ("Gather", "cuda")],
)
def test_a_kernel_shrinks_until_all_of_a_mismatch_fits(name, backend):
    kernel = {"wide": wide(1000), "Custom": row_norm("a.shape[1]")}.get(name) or large(name)
    plan = own_plan(kernel, backend)
    execution = run_plan(kernel, plan, 5)
    assert execution.status == "match" and execution.shrunk
    execution, peak = measured(kernel, plan, 5, spoiled=True)
    assert execution.status == "mismatch"
    assert MB < peak <= 5 * MB


@pytest.mark.cc
@pytest.mark.parametrize("backend", ["c", "cuda"])
def test_a_skipped_run_names_memory_that_is_enough(backend):
    kernel = large("ScatterElements")
    plan = own_plan(kernel, backend)
    skipped, peak = measured(kernel, plan, 2, shrink=False)
    assert skipped.status == "skipped" and peak <= 2 * MB
    needed = int(re.search(r"it needs (\d+) MB", skipped.reason)[1])
    assert run_plan(kernel, plan, needed - 1, shrink=False).status == "skipped"
    assert run_plan(kernel, plan, needed, shrink=False).status == "match"
    assert measured(kernel, plan, needed, spoiled=True, shrink=False)[1] <= needed * MB


def test_an_axis_that_a_script_spells_out_keeps_its_extent():
    rows, columns = shrunk(row_norm("90"), MB, 4).inputs[0].shape
    assert rows < 9000 and columns == 90


@pytest.mark.parametrize("shape", [(1,), (0, 9000), (9000, 0), (20000,), (3, 2, 9000), (70, 5, 50)])
def test_blocks_cover_an_array_in_order(shape):
    array = np.arange(np.prod(shape)).reshape(shape)
    pieces = [array[block].ravel().tolist() for block in blocks(shape)]
    assert [n for piece in pieces for n in piece] == array.ravel().tolist()
    assert all(len(piece) <= BLOCK for piece in pieces)
