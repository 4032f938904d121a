"""The CUDA printer: its results under emulation or on a GPU, its launches, and its PTX."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import akgfix
from akgfix import Builder
from akgfix.codegen.cuda import cuda_source
from akgfix.mapping import blocks
from akgfix.mapping.schedule import Item
from akgfix.runtime.emulator import emulated
from akgfix.runtime.host import FaultError, run_on_host
from akgfix.runtime.ptx import compiled_to_ptx
from akgfix.testing.inputs import sample
from akgfix.testing.tolerance import Rounding
from tests import ptx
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
    nodes_of,
    own_mapped,
    run_plan,
)

pytestmark = pytest.mark.cc
anywhere = pytest.mark.parametrize(
    "on_gpu", [pytest.param(False, id="emulated"), pytest.param(True, marks=pytest.mark.gpu)]
)


def source_of(kernel):
    return cuda_source(own_mapped(kernel, "cuda"), kernel.name)


def matches(kernel, on_gpu=False):
    execution = akgfix.verify(kernel, backend="cuda", memory=32).execution
    assert (execution.status, execution.reason) == ("match", "")
    assert (execution.place.device is not None) == (execution.place.seconds is not None) == on_gpu


def scatter(dtype, reduction):
    b = Builder("k")
    data, updates = b.input("data", [7, 5], dtype), b.input("updates", [40, 5], dtype)
    indices = b.input("indices", [40, 5], "int32")
    return b.build(b.op("ScatterElements", data, indices, updates, reduction=reduction, name="y"))


@anywhere
@pytest.mark.parametrize("name", FIXTURES)
def test_fixtures(name, on_gpu):
    matches(fixture(name), on_gpu)


@anywhere
@given(st.sampled_from(sorted(CASES)))
def test_operators(on_gpu, name):
    matches(CASES[name], on_gpu)


@anywhere
@given(seeds)
def test_random_graphs(on_gpu, seed):
    matches(random_kernel(seed, indirect=True), on_gpu)


@anywhere
@pytest.mark.parametrize("axis", [[0], [1], [2], [0, 2], []])
@pytest.mark.parametrize("last", [203, 208])
def test_long_sums_in_stages(axis, last, on_gpu):
    b = Builder("k")
    x = b.op("Abs", b.input("x", [3, 1001, last], "float16"))
    matches(b.build(b.op("ReduceSum", b.op("Mul", x, 0.01), axis=axis)), on_gpu)


@anywhere
@pytest.mark.parametrize(
    ("dtype", "reduction"),
    [
        *((dtype, "add") for dtype in ("float32", "float16", "bfloat16", "int8", "int64", "bool")),
        *(("float64", "mul"), ("int16", "mul"), ("float32", "max"), ("int32", "min")),
    ],
)
def test_scatters_are_atomic(dtype, reduction, on_gpu):
    kernel = scatter(dtype, reduction)
    assert source_of(kernel).atomic
    matches(kernel, on_gpu)


def test_an_overwriting_scatter_keeps_its_order():
    assert not source_of(scatter("float32", "none")).atomic
    matches(scatter("float32", "none"))


def test_only_atomics_get_the_wider_tolerance():
    kernel = scatter("float32", "add")
    inputs = sample(kernel, 0)[0] | {
        "indices": np.zeros((40, 5), "i"),
        "updates": np.ones((40, 5), "f"),
    }
    expected = akgfix.run(kernel, inputs)
    for factor, excused in ((1 + 2e-6, True), (1 + 1e-5, False)):  # 40 terms allow 4.8e-6
        moved = {"y": expected["y"].copy()}
        moved["y"][0] *= factor
        assert compare(kernel, inputs, expected, moved)
        assert (
            not compare(kernel, inputs, expected, moved, rounding=Rounding.REORDERED)
        ) == excused


@anywhere
def test_the_global_plan_of_pr778_goes_wrong(on_gpu):
    options = ["--policy=global", "--memory=16", "--backend=cuda", "--format=json"]
    done = cli("verify", fixture_path("pr778"), *options)
    (record,) = json_lines(done)
    assert (done.returncode, record["execution"], record["emulated"]) == (1, "mismatch", not on_gpu)
    assert record["mismatch"]["tensor"] == "output_0_7"


def test_emulation_says_so_and_gives_no_time(tmp_path):
    path = fixture_path("row_sum")
    (record,) = json_lines(cli("verify", path, "--backend=cuda", "--format=json"))
    assert record["emulated"] and record["emulated_reason"] and "seconds" not in record
    assert "emulated on the host and not timed" in cli("verify", path, "--backend=cuda").stdout
    with pytest.warns(UserWarning, match="emulated"):
        results = akgfix.run(path, {"x": np.ones((64, 128), "f")}, backend="cuda")
    assert (results["y"] == 128).all()


def test_the_emulator_checks_alignment():
    kernel = fixture("odd_slice_offset")
    wrong = edited_plan(kernel, "cuda", widths=(8, 8))
    assert run_plan(kernel, wrong).reason.startswith("misaligned access: 8 elements")


def test_the_emulator_shuffles_threads_and_finds_races():
    kernel = scatter("float32", "add")
    source, (inputs, in_order) = source_of(kernel), sample(kernel, 0)
    shuffled = run_on_host(emulated(source), inputs, kernel.outputs).results
    assert (shuffled["y"] != in_order["y"]).any()
    plain = replace(source, text=source.text.replace("*)SHARED(", "*)PUT("))
    with pytest.raises(FaultError, match=r"race: two threads touch offset \d+ of y"):
        run_on_host(emulated(plain), inputs, ())


def test_filters_share_a_launch_and_a_scalar_is_computed_again():
    source = source_of(fixture("pr778"))
    assert len(source.launches) == 1
    assert not source.launches[0].has_barriers


def test_past_the_limits_of_a_launch(monkeypatch):
    b = Builder("k")
    many = b.build(*(b.op("Neg", b.input("x", [2])) for _ in range(300)))
    assert [len(launch.arguments) for launch in source_of(many).launches] == [512, 88]
    monkeypatch.setattr(blocks, "MOST_BLOCKS", 3)
    assert source_of(fixture("pr778")).launches[0].grid[0] <= 4 * 2 * 3
    matches(fixture("pr778"))


def test_indices_are_as_wide_as_they_must_be():
    assert "typedef int32_t index_t" in source_of(fixture("pr778")).text
    assert "typedef int64_t index_t" in source_of(fixture("more_than_int32_elements")).text


def test_cuda_is_planned_for_cuda():
    b = Builder("k", "aicore")
    kernel = b.build(b.op("Neg", b.input("x", [256])))
    assert "load16(v1" in akgfix.emit(kernel, "cuda")
    with pytest.raises(akgfix.UnsupportedError, match="not one for avx2"):
        akgfix.emit(kernel, "cuda", target="avx2")


@pytest.mark.nvcc
@pytest.mark.parametrize("name", FIXTURES)
def test_the_ptx_has_the_widths_of_the_plan(name, tmp_path):
    mapped = own_mapped(fixture(name), "cuda")
    source = cuda_source(mapped, name)
    (tmp_path / "k.cu").write_text(source.text)
    subprocess.run(["nvcc", "-arch=sm_80", "-fmad=false", "-ptx", "k.cu"], cwd=tmp_path, check=True)
    found = ptx.accesses((tmp_path / "k.ptx").read_text(), source.launches)
    position = {tensor.name: n for n, tensor in enumerate(source.buffers)}
    planned = set()
    for item in nodes_of(mapped, Item):
        for n, (access, width) in enumerate(zip(item.accesses, item.widths, strict=True)):
            kind, name = "st" if access.is_write else "ld", access.tensor.name
            if access.accumulator and item.update == "atomic":
                kind = "atom"
            if name in mapped.program.buffers and n not in item.forwarded:
                planned.add((position[name], kind, width * access.tensor.dtype.size))
    # The compiler may drop a load whose value it has.
    found = {access for access in found if access[0] < len(mapped.program.buffers)}
    single = {(n, "ld", source.buffers[n].dtype.size) for n, _, _ in planned}
    assert planned - single <= found <= planned


@pytest.mark.nvcc
@pytest.mark.parametrize("name", ["pr778", "softmax", "column_sum", "mixed_dtypes", "row_sum"])
def test_fused_code_reads_its_largest_input_in_vectors(name):
    kernel = fixture(name)
    source, largest = source_of(kernel), max(kernel.inputs, key=lambda tensor: tensor.nbytes)
    found = ptx.accesses(compiled_to_ptx(source.text, b"").decode(), source.launches)
    assert {size for n, _, size in found if source.buffers[n] == largest} == {16}


@pytest.mark.nvcc
def test_pr778_compiles_to_an_object_without_warnings(tmp_path):
    (tmp_path / "k.cu").write_text(cli("emit", fixture_path("pr778"), "--lang=cuda").stdout)
    command = ["nvcc", "-arch=sm_80", "-fmad=false", "-c", "k.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
