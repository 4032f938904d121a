"""Generated code against the NumPy meanings."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import akgfix
from akgfix import Builder
from akgfix.ops import OPERATORS, elementwise
from akgfix.ops.meaning import evaluate
from akgfix.runtime import toolchain
from akgfix.testing.inputs import sample
from akgfix.testing.memory import footprint
from akgfix.testing.shrink import shrunk
from tests.graphs import random_kernel, seeds
from tests.operator_cases import CASES
from tests.support import (
    FIXTURES,
    cli,
    compare,
    edited_plan,
    fixture,
    fixture_path,
    json_lines,
    run_plan,
)

pytestmark = pytest.mark.cc


def holds(kernel, **options):
    verdict = akgfix.verify(kernel, memory=32, **options)
    assert (verdict.proof.status, verdict.proof.witnesses) == ("proved", ())
    assert (verdict.execution.status, verdict.execution.reason) == ("match", "")
    return verdict


@pytest.mark.parametrize("name", CASES)
def test_each_lowering_agrees_with_its_meaning(name):
    assert holds(CASES[name], target="avx2").execution.finite > 0.9


@pytest.mark.parametrize("name", FIXTURES)
def test_fixtures(name):
    holds(fixture(name))


@given(seeds, st.sampled_from(["cuda", "avx2", "avx512", "ascend950"]))
def test_random_graphs(seed, target):
    holds(random_kernel(seed, indirect=True), target=target)


@pytest.mark.parametrize("axis", [[0], [1], [2], [0, 2], []])
def test_long_half_sums_in_two_stages(axis):
    b = Builder("k")
    x = b.op("Abs", b.input("x", [3, 1001, 203], "float16"))
    holds(b.build(b.op("ReduceSum", b.op("Mul", x, 0.01), axis=axis)), target="avx2")


def test_without_x86_builtins_or_a_half_type(monkeypatch):
    monkeypatch.setenv("CC", os.environ.get("CC", "cc") + " -DAKGFIX_PORTABLE")
    b = Builder("k")
    x = b.input("x", [1 << 16], "float16")
    kernel = b.build(b.op("Mul", x, 0.3, name="y"), b.op("Mul", x, 3.0, name="z"))
    every_half = {"x": np.arange(1 << 16, dtype=np.uint16).view(np.float16)}
    for name, result in akgfix.run(kernel, every_half, backend="c").items():
        np.testing.assert_array_equal(result, akgfix.run(kernel, every_half)[name])


def test_the_global_policy_fails_on_pr778():
    done = cli("verify", fixture_path("pr778"), "--policy=global", "--memory=16", "--format=json")
    (record,) = json_lines(done)
    assert (done.returncode, record["proof"], record["execution"]) == (1, "refuted", "mismatch")
    where = {"statement": "S2", "iteration": {"i0": 1}, "tensor": "output_0_2", "address": 0}
    assert record["witness"].items() >= where.items()
    assert record["mismatch"]["tensor"] == "output_0_7"
    assert record["shrunk"]["input_12"][1] % 4 == 0


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("odd_slice_offset", {"widths": (8, 8)}, "misaligned access: 8 elements at offset 1 of x"),
        ("transpose_serves_one_side", {"widths": (4, 4)}, "x"),
        ("in_place_with_tail", {"runs_tail": False}, "x[12] is"),
        ("row_sum", {"reassociates": False}, "y[0, 0] is"),
        ("segment_sum", {"axis": ("i0",), "lanes": 4}, "y["),
    ],
)
def test_an_illegal_plan_really_goes_wrong(name, change, reason):
    execution = run_plan(fixture(name), edited_plan(fixture(name), "c", **change))
    assert execution.status == "mismatch"
    assert reason in execution.reason


def test_an_overrun_is_caught():
    b = Builder("k", "cpu")
    kernel = b.build(b.op("StridedSliceV2", b.input("x", [8]), begin=[7], end=[-9], strides=[-1]))
    broken = edited_plan(kernel, "c", widths=(4, 4))
    assert run_plan(kernel, broken).reason.startswith("overrun: 4 elements at offset 7")


def test_the_tolerance_is_tight():
    kernel = fixture("softmax")
    inputs, expected = sample(kernel, 0)
    wrong = {"y": expected["y"].copy()}
    wrong["y"][3, 5] *= 1 + 2e-5
    assert compare(kernel, inputs, expected, wrong).index == (3, 5)
    kernel = CASES["Sub-int64"]
    inputs = {t.name: np.full(t.shape, n << 60) for n, t in enumerate(kernel.inputs)}
    expected = evaluate(kernel, inputs)
    assert compare(kernel, inputs, expected, {k: v + 1 for k, v in expected.items()})


def test_shrinking_keeps_remainders():
    b = Builder("k")
    x = b.op("Reshape", b.input("x", [1001 * 7, 50003]), shape=[1001, 7, 50003])
    small = shrunk(b.build(b.op("ReduceSum", x, axis=[1])), 4 << 20, 8)
    rows, columns = small.inputs[0].shape
    assert (rows % 8, columns % 8) == (7007 % 8, 50003 % 8)
    assert footprint(small) <= 4 << 20


def test_without_a_compiler_the_proof_still_runs():
    done = cli(
        "verify", fixture_path("row_sum"), "--format=json", env={**os.environ, "CC": "no-cc"}
    )
    (record,) = json_lines(done)
    assert (done.returncode, record["proof"], record["execution"]) == (0, "proved", "skipped")
    assert "no C compiler" in record["execution_reason"]


def test_concurrent_runs_share_an_empty_cache(tmp_path):
    env = {**os.environ, "AKGFIX_CACHE": str(tmp_path)}
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: cli("verify", fixture_path("row_sum"), env=env), range(3)))
    assert all("execution  match" in done.stdout for done in runs)


def test_names_stay_out_of_the_code():
    b = Builder('*/ #error "k"')
    x = b.input("x; */ \n#error 名", [8])
    holds(b.build(b.op("Neg", x, name="int"), b.op("Abs", x, name="x; */ ?")))


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_run_writes_outputs_and_assigned_inputs(backend, tmp_path):
    a = np.arange(16384, dtype=np.float32)
    np.savez(tmp_path / "in.npz", a=a, x=np.float32(4))
    files = ["--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    assert cli("run", fixture_path("akg_scalar_race"), *files, "--backend", backend).returncode == 0
    out = np.load(tmp_path / "out.npz")
    assert (sorted(out), out["x"].tolist()) == (["x", "y"], [5])
    np.testing.assert_array_equal(out["y"], a * a)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.zeros(15, np.float32)}, "no array for the input x"),
        ({"x": np.zeros(15)}, r"array x is float64\[15\], but the kernel takes x float32\[15\]"),
        ({"x": np.array([{}] * 15)}, "no readable .npz"),
    ],
)
def test_a_wrong_npz(arrays, message, tmp_path):
    np.savez(tmp_path / "in.npz", **arrays)
    with pytest.raises(akgfix.InvalidError, match=f"in.npz: .*{message}"):
        akgfix.run(fixture("in_place_with_tail"), tmp_path / "in.npz")


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_assignments_take_effect_in_list_order(backend):
    b = Builder("swap")
    x, y = b.input("x", [9]), b.input("y", [9])
    old = b.op("Neg", x)
    swapped = [b.assign(x, y), b.assign(y, b.op("Neg", old))]
    kernel = b.build(*swapped, b.op("Sub", x, old, name="z"))
    out = akgfix.run(kernel, {"x": np.ones(9, "f"), "y": np.full(9, 5, "f")}, backend=backend)
    assert {name: array[0] for name, array in out.items()} == {"x": 5, "y": 1, "z": 6}


def test_a_half_sum_behind_a_row_output_keeps_its_precision():
    b = Builder("k")
    scale = b.op("Abs", b.input("s", [4, 1], "float16"))
    terms = b.op("Mul", b.op("Abs", b.input("x", [4, 9000], "float16")), scale)
    holds(b.build(scale, b.op("ReduceSum", terms, axis=[1])))


@pytest.mark.parametrize("rows", [5, 1])  # with 1, only the guard names the index
def test_a_gather_through_a_pad_of_a_stored_tensor(rows):
    b = Builder("k")
    x = b.op("Neg", b.input("x", [rows, 8]))
    padded = b.op(
        "PadAkg", b.op("BroadcastTo", x, shape=[5, 8]), head=[1, 0], tail=[2, 0], pad_val=1
    )
    holds(b.build(x, b.op("Gather", padded, b.input("at", [9], "int32"), axis=0)))


@pytest.mark.parametrize("backend", ["c", "cuda"])
def test_a_new_operator_needs_only_its_entry(backend, monkeypatch):
    monkeypatch.setitem(OPERATORS, "Cbrt", elementwise._function("Cbrt", "cbrt", "cbrt"))
    b = Builder("k")
    kernel = akgfix.loads(akgfix.dumps(b.build(b.op("Cbrt", b.input("x", [4, 66])))))
    assert holds(kernel, backend=backend).analysis.filters[0].lanes == 4


def test_a_tail_whose_lanes_lie_past_int32(tmp_path):
    b = Builder("k", "cpu")
    x = b.input("x", [31, 200_000_000], "int8")
    kernel = b.build(b.op("StridedSlice", x, begin=[0, 0], end=[31, 1]))
    library = ctypes.CDLL(str(toolchain.build(akgfix.emit(kernel, "c"))))
    rows = np.memmap(tmp_path / "sparse", np.int8, "w+", shape=x.shape)
    rows[:, 0], result = range(31), np.zeros(31, np.int8)
    library.akgfix_kernel((ctypes.c_void_p * 2)(rows.ctypes.data, result.ctypes.data))
    assert result.tolist() == list(range(31))
