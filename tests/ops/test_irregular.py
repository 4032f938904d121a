"""ScatterElements, ConfusionMatrix and NMS: contracts, analysis, Ascend plans, and their peers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix import Builder, Device, InvalidError
from akgfix.ops.confusion import DTYPES
from akgfix.poly.schedule import schedule_as_written
from akgfix.poly.statements import program_of
from akgfix.runtime.backends import runner_for
from akgfix.testing.partitions import claiming_cores
from akgfix.testing.proofs import prove_claims
from akgfix.vectorize.decision import Vectorization, scalar
from tests.support import cli, edited_plan, fixture, fixture_path, json_lines, with_decision

NMS = "BatchMultiClassNonMaxSuppression"
BACKENDS = ["numpy", pytest.param("c", marks=pytest.mark.cc)]
LIMITS = {
    "score_threshold": 0.25,
    "iou_threshold": 0.5,
    "max_size_per_class": 4,
    "max_total_size": 9,
}


def kernel_of(operator, *operands, **attrs):
    """Operands are arrays, or (shape, dtype)."""
    b = Builder("k")
    specs = [(x.shape, x.dtype.name) if isinstance(x, np.ndarray) else x for x in operands]
    return b.build(*b.ops(operator, *(b.input(f"x{n}", *s) for n, s in enumerate(specs)), **attrs))


def run(backend, operator, *arrays, **attrs):
    inputs = {f"x{n}": array for n, array in enumerate(arrays)}
    kernel = kernel_of(operator, *arrays, **attrs)
    return list(akgfix.run(kernel, inputs, backend=backend, target="avx2").values())


def onnxruntime_result(operator, arrays, opset, **attrs):
    onnx, ort = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    h, names = onnx.helper, [f"x{n}" for n in range(len(arrays))]
    inputs = [
        h.make_tensor_value_info(name, h.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in zip(names, arrays, strict=True)
    ]
    node = h.make_node(operator, names, ["y"], **attrs)
    graph = h.make_graph([node], "g", inputs, [h.make_empty_tensor_value_info("y")])
    model = h.make_model(graph, opset_imports=[h.make_opsetid("", opset)], ir_version=8)
    session = ort.InferenceSession(model.SerializeToString())
    return session.run(None, dict(zip(names, arrays, strict=True)))[0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize(("axis", "dtype"), [(0, "float32"), (-1, "int8"), (1, "float64")])
def test_scatter_agrees_with_onnxruntime(backend, reduction, axis, dtype):
    rng = np.random.default_rng(1)
    data, shape = (rng.random((4, 5, 19)) * 99).astype(dtype), [3, 5, 17]
    shape[axis] = 30
    indices = rng.integers(-data.shape[axis], data.shape[axis], shape)
    arrays, attrs = (
        (data, indices, (rng.random(shape) * 99).astype(dtype)),
        {"axis": axis, "reduction": reduction},
    )
    (ours,) = run(backend, "ScatterElements", *arrays, **attrs)
    np.testing.assert_array_equal(ours, onnxruntime_result("ScatterElements", arrays, 18, **attrs))


@pytest.mark.parametrize("backend", BACKENDS)
def test_scatter_edge_cases(backend):
    data, updates = np.float32([np.nan, 1]), np.float32([5, np.nan])
    (ours,) = run(backend, "ScatterElements", data, np.int32([0, -1]), updates, reduction="max")
    assert np.isnan(ours).all()
    with pytest.raises(InvalidError, match=r"x1\[1\] is 2, outside \[-2, 1\]"):
        run(backend, "ScatterElements", data, np.int32([0, 2]), updates)


def test_only_the_scatter_axis_conflicts():
    analysis = akgfix.analyze(fixture("scatter_add_rows"))
    choice = analysis.choices["S1"]
    assert dict(choice.loops) == {"i0": "sequential", "i1": "parallel"}
    assert (choice.decision.axis, choice.patterns[-1], choice.decision.widths[-1]) == (
        ("i1",),
        "indirect",
        1,
    )
    widths = (*choice.decision.widths[:-1], 4)
    plan = with_decision(analysis.vectorization, "S1", widths=widths)
    assert prove_claims(plan).status == "refuted"


@pytest.mark.cc
def test_a_vectorized_conflicting_axis_is_refuted_and_loses_counts():
    kernel = fixture("confusion_matrix")
    plan = edited_plan(kernel, "c", axis=("i",), lanes=4)
    (witness,) = prove_claims(plan.vectorization).witnesses
    assert witness.index_values == [0, 0]
    zeros = np.zeros(1000, np.int32)
    inputs = {"labels": zeros, "predictions": zeros}
    assert runner_for(plan, "k").run(inputs, kernel.outputs)[0]["y"].sum() == 250


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("labels", "dtype"), list(itertools.product(DTYPES, DTYPES)))
def test_confusion_matrix_agrees_with_scikit_learn(backend, labels, dtype):
    metrics = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(2)
    truth, guess, weights = (
        rng.integers(0, 3, 900),
        rng.integers(0, 3, 900),
        rng.integers(1, 5, 900),
    )
    arrays = truth.astype(labels), guess.astype(labels), weights.astype(dtype)
    (ours,) = run(backend, "ConfusionMatrix", *arrays, num_classes=4, dtype=dtype)
    theirs = metrics.confusion_matrix(truth, guess, labels=np.arange(4), sample_weight=weights)
    np.testing.assert_array_equal(ours, theirs.astype(dtype))


@pytest.mark.parametrize("backend", BACKENDS)
def test_confusion_matrix_edge_cases(backend):
    labels, guesses = np.float32([1.9, -0.5, 0, np.nan, 3, 3e9]), np.float32([2, 0, 4, 0, 0, 0])
    with pytest.warns(UserWarning, match="dropped 3 of 6 samples"):
        (y,) = run(
            backend, "ConfusionMatrix", labels, guesses, np.int32([]), num_classes=3, dtype="int32"
        )
    assert y.tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    zeros = np.zeros(3000, np.int32)
    for classes in (1, 2):
        (y,) = run(backend, "ConfusionMatrix", zeros, zeros, num_classes=classes, dtype="float16")
        assert y[0, 0] == 2048


def confusion(n, classes, dtype, weights=False):
    operands = [([n], "int32")] * 2 + ([([n], dtype)] if weights else [])
    return kernel_of("ConfusionMatrix", *operands, num_classes=classes, dtype=dtype)


def tiling(kernel, **device):
    return akgfix.analyze(kernel, target="ascend950", device=Device(**device)).tilings[0]


@pytest.mark.parametrize(
    ("case", "key"),
    [
        ((100, 5, "float32"), 0),
        ((100, 5, "float32", True), 65536),
        ((100, 10, "int32"), 256),
        ((100, 10, "int32", True), 65792),
        ((100, 5, "float16", True), 66048),
        ((100, 10, "int8"), 771),
        ((100, 10, "uint8", True), 66563),
        ((10000, 1000, "float32", True), 65538),
    ],
)
def test_confusion_tiling_keys(case, key):
    assert tiling(confusion(*case), ub_bytes=262144).tiling_key == key


@pytest.mark.parametrize(
    ("case", "strategy"),
    [
        ((10**6, 235, "float32"), "full_load"),
        ((10**6, 236, "float32"), "batch_load"),
        ((10**6, 665, "int32"), "batch_load"),
        ((10**6, 666, "int32"), "not_full_load"),
        ((10**6, 332, "float16"), "full_load"),
        ((10**6, 333, "float16"), "batch_load"),
        ((10**6, 940, "float16"), "batch_load"),
        ((10**6, 941, "float16"), "not_full_load"),
        ((450, 300, "float32"), "not_full_load"),
        ((451, 300, "float32"), "batch_load"),
        ((10, 4096, "uint8"), "determine"),
    ],
)
def test_strategy_boundaries(case, strategy):
    assert tiling(confusion(*case)).strategy == strategy


@pytest.mark.cc
@pytest.mark.parametrize("dtype", ["float16", "int32"])
@pytest.mark.parametrize(
    ("n", "classes", "deterministic", "strategy"),
    [(999, 9, False, "full_load"), (999, 50, False, "batch_load"),
     (999, 300, False, "not_full_load"), (999, 23, True, "determine")],
)  # fmt: skip
def test_each_partition_runs_on_the_host(n, classes, deterministic, strategy, dtype):
    device = Device(7, 32768 + 4000, deterministic)
    verdict = akgfix.verify(confusion(n, classes, dtype, True), target="ascend950", device=device)
    (check,) = verdict.partitions
    assert (check.strategy, check.execution.status) == (strategy, "match")
    assert (check.proof and check.proof.status) == ("proved" if deterministic else None)


def test_the_proof_of_determine_can_fail():
    kernel = confusion(99, 10, "int8")
    op = replace(
        kernel.ops[0], attrs={**kernel.ops[0].attrs, "partition": tiling(kernel, cores=4).partition}
    )
    program = program_of(replace(kernel, ops=(op,)))
    *rest, last = program.statements
    shifted = replace(
        last.write, point=(last.write.point[0] - last.loops[0].index, last.write.point[1])
    )
    program = replace(
        program, statements=(*rest, replace(last, accesses=(*last.accesses[:-1], shifted)))
    )
    decisions = {s.name: scalar(s) for s in program.statements}
    plan = Vectorization(schedule_as_written(program), akgfix.analyze(kernel).target, decisions)
    assert prove_claims(claiming_cores(plan)).witnesses[0].check == "parallel"


def test_the_device_options_and_the_other_tilings():
    options = ["--target=ascend950", "--deterministic", "--cores=4", "--format=json"]
    (record,) = json_lines(cli("analyze", fixture_path("confusion_matrix"), *options))
    assert (
        record["tilings"][0].items()
        >= {"strategy": "determine", "cores": 4, "tiling_key": 259}.items()
    )
    operands = ([8], "float32"), ([2000], "int64"), ([2000], "float32")
    add = tiling(kernel_of("ScatterElements", *operands, reduction="add"))
    assert (add.tiling_key, add.cores) == (1001100, 4)
    assert (
        tiling(kernel_of("ScatterElements", *operands, reduction="max")).strategy == "unavailable"
    )
    assert (tiling(fixture("nms")).cores, tiling(fixture("nms")).tiling_key) == (6, 10000)


def tie_heavy_boxes(rng, b, n, q, c, dtype):
    corners = rng.integers(0, 6, (b, n, q, 2))
    boxes = np.concatenate([corners, corners + rng.integers(0, 5, corners.shape)], -1)
    return boxes.astype(dtype), (rng.integers(0, 8, (b, n, c)) / 8).astype(dtype)


@pytest.mark.parametrize("backend", BACKENDS)
def test_nms_agrees_with_onnxruntime_class_by_class(backend):
    boxes, scores = tie_heavy_boxes(np.random.default_rng(0), 24, 45, 1, 3, "float32")
    ours = run(backend, NMS, boxes, scores, **{**LIMITS, "max_total_size": 12})
    proper = (boxes[..., 2:] > boxes[..., :2]).all(-1)  # ONNX keeps flat boxes
    theirs = np.where(proper, scores, 0).transpose(0, 2, 1).copy()
    limits = np.int64([4]), np.float32([0.5]), np.float32([0.25])
    picks = onnxruntime_result("NonMaxSuppression", (boxes[:, :, 0].copy(), theirs, *limits), 11)
    for b in range(24):
        kept = sorted(
            ((c, n) for batch, c, n in picks if batch == b),
            key=lambda p: -scores[b, p[1], p[0]],
        )
        assert ours[3][b] == len(kept) > 0
        assert ours[0][b, : len(kept)].tolist() == [boxes[b, n, 0].tolist() for _, n in kept]
        assert ours[2][b, : len(kept)].tolist() == [c for c, _ in kept]


@pytest.mark.cc
@pytest.mark.parametrize(
    ("q", "dtype", "transposed", "normalised"),
    [(1, "float32", True, True), (3, "float16", False, True), (3, "float32", True, False)],
)
def test_nms_options_in_c_and_numpy(q, dtype, transposed, normalised):
    boxes, scores = tie_heavy_boxes(np.random.default_rng(0), 4, 37, q, 3, dtype)
    scores[0, :2, 0], boxes[0, 5, 0, 1] = (np.nan, np.inf), np.nan
    window = np.array([[1, 1, 8, 7], [0, 0, 9, 9], [5, 5, 5, 9], [0, 0, 7, 7]], dtype)
    arrays = (
        boxes.transpose(0, 2, 3, 1) if transposed else boxes,
        scores,
        np.int32([99, -1, 37, 2]),
        window,
    )
    options = {"transpose_box": transposed, "change_coordinate_frame": normalised, **LIMITS}
    ours, meaning = (run(backend, NMS, *arrays, **options) for backend in ("c", "numpy"))
    for a, b in zip(ours, meaning, strict=True):
        np.testing.assert_array_equal(a, b)
    assert ours[3][:3].tolist() == [9, 0, 0]
    assert ours[0].max() <= (1 if normalised else 8)


@pytest.mark.parametrize(
    ("shape", "pattern"), [([2, 64, 1, 4], "strided"), ([2, 1, 4, 64], "contiguous")]
)
def test_what_the_analysis_derives_for_nms(shape, pattern):
    operands = (shape, "float32"), ([2, 64, 3], "float32")
    analysis = akgfix.analyze(kernel_of(NMS, *operands, transpose_box=shape[-1] == 64, **LIMITS))
    sweep, choice = analysis.schedule.program.by_name["S5"], analysis.choices["S5"]
    kinds = {"batch": "parallel", "class": "parallel", "pick": "sequential", "box": "parallel"}
    assert (dict(choice.loops), choice.decision.axis) == (kinds, ("box",))
    pairs = zip(sweep.accesses, choice.patterns, strict=True)
    assert {found for access, found in pairs if access.tensor.name == "x0"} == {
        pattern,
        "invariant",
    }


F, I = "float32", "int32"  # noqa: E741
SCATTER = [([4, 4], F), ([2, 4], I), ([2, 4], F)]
LABELS, MATRIX = [([9], I), ([9], I)], {"num_classes": 3, "dtype": F}
BOXES = [([2, 8, 1, 4], F), ([2, 8, 3], F)]


@pytest.mark.parametrize(
    ("operator", "operands", "attrs", "message"),
    [
        (
            "ScatterElements",
            [([1] * 9, F), ([1] * 9, I), ([1] * 9, F)],
            {},
            "rank of x0 .* must be 1 to 8",
        ),
        ("ScatterElements", [([4], F), *SCATTER[1:]], {}, "must have the rank of"),
        ("ScatterElements", [*SCATTER[:2], ([3, 4], F)], {}, "must have the shape of"),
        (
            "ScatterElements",
            [SCATTER[0], ([2, 4], "int8"), SCATTER[2]],
            {},
            "must be int32 or int64",
        ),
        ("ScatterElements", [*SCATTER[:2], ([2, 4], I)], {}, "must have the dtype of"),
        ("ScatterElements", [([4, 3], F), *SCATTER[1:]], {}, "larger than .* on axis 1"),
        ("ScatterElements", SCATTER, {"axis": 2}, "axis 2 is out of range"),
        ("ScatterElements", SCATTER, {"reduction": "mean"}, "reduction 'mean' is none of"),
        ("ConfusionMatrix", [([3, 3], I)] * 2, MATRIX, "must be one-dimensional"),
        ("ConfusionMatrix", [([9], "int64")] * 2, MATRIX, "dtype of x0 .* is none of"),
        ("ConfusionMatrix", [([9], I), ([9], F)], MATRIX, "differ in dtype"),
        ("ConfusionMatrix", [([9], I), ([8], I)], MATRIX, "differ in length"),
        ("ConfusionMatrix", [*LABELS, ([8], F)], MATRIX, "x2 .* differ in length"),
        ("ConfusionMatrix", [*LABELS, ([9], I)], MATRIX, "weights .* must be float32"),
        ("ConfusionMatrix", LABELS, {**MATRIX, "num_classes": 0}, r"is 0, outside \[1, 4096\]"),
        ("ConfusionMatrix", LABELS, {**MATRIX, "num_classes": 4097}, "is 4097, outside"),
        ("ConfusionMatrix", LABELS, {"dtype": F}, "num_classes is missing"),
        ("ConfusionMatrix", LABELS, {"num_classes": 3}, "dtype is missing"),
        ("ConfusionMatrix", LABELS, {**MATRIX, "dtype": "int64"}, "dtype 'int64' is none of"),
        ("ConfusionMatrix", LABELS, {**MATRIX, "out_dtype": I}, "result is declared int32"),
        (NMS, [([2, 8, 1, 4], I), ([2, 8, 3], I)], LIMITS, "must be float16 or float32"),
        (NMS, [BOXES[0], ([2, 8, 3], "float16")], LIMITS, "must have the dtype of"),
        (NMS, [BOXES[0], ([2, 8], F)], LIMITS, r"must have shape \[B, N, C\]"),
        (NMS, [BOXES[0], ([2, 8, 0], F)], LIMITS, "must not be empty"),
        (NMS, [([2, 8, 2, 4], F), BOXES[1]], LIMITS, r"\[2, 8, 1, 4\] or \[2, 8, 3, 4\]"),
        (NMS, BOXES, {**LIMITS, "transpose_box": True}, r"must have shape \[2, 1, 4, 8\]"),
        (NMS, [*BOXES, ([2, 3], F)], LIMITS, r"clip_window must be float32\[2, 4\]"),
        (NMS, [*BOXES, ([2], "int64")], LIMITS, r"num_valid_boxes must be int32\[2\]"),
        (NMS, [*BOXES, ([2], I), ([2], I)], LIMITS, "a second num_valid_boxes"),
        (NMS, BOXES, {**LIMITS, "change_coordinate_frame": True}, "needs clip_window"),
        (NMS, BOXES, {**LIMITS, "score_threshold": float("inf")}, "not a finite float32"),
        (NMS, BOXES, {**LIMITS, "score_threshold": None}, "score_threshold is missing"),
        (NMS, BOXES, {**LIMITS, "iou_threshold": float("nan")}, r"is nan, outside \[0, 1\]"),
        (NMS, BOXES, {**LIMITS, "max_size_per_class": 0}, "max_size_per_class is 0, outside"),
        (NMS, BOXES, {**LIMITS, "max_total_size": 1001}, "max_total_size is 1001, outside"),
        (NMS, BOXES, {**LIMITS, "image_size": "big"}, "image_size must hold"),
        (NMS, BOXES, {**LIMITS, "out_dtype": F}, "the result .* must be int32"),
    ],
)
def test_each_validation_rule(operator, operands, attrs, message):
    with pytest.raises(InvalidError, match=message):
        kernel_of(operator, *operands, **attrs)
