"""The code that needs a GPU, through NVIDIA's real bindings and compilers and a mock driver."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.codegen.cuda import cuda_source
from akgfix.runtime import toolchain
from akgfix.runtime.emulator import emulated
from tests.operator_cases import CASES
from tests.support import ROOT, cli, fixture, fixture_path, json_lines, own_mapped

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
pytestmark = pytest.mark.cc


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    """An environment in which the mock is the driver."""
    folder = tmp_path_factory.mktemp("driver")
    command = [os.environ.get("CC", "cc").split()[0], "-shared", "-fPIC", "-w"]
    output = ["-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1", "-ldl"]
    subprocess.run([*command, ROOT / "tests" / "mock_driver.c", *output], check=True)
    return {**os.environ, "LD_LIBRARY_PATH": str(folder)}


def with_kernels(mock, name):
    """The mock runs a fixture's launches on the host, with the parameters that it is handed."""
    source = cuda_source(own_mapped(fixture(name)), name)
    text = emulated(source).text
    for launch in source.launches:
        pointers = ", ".join(f"[{at}] = *(void **)p[{n}]" for n, at in enumerate(launch.arguments))
        text += f"void host_{launch.function}(unsigned blocks, void **p) "
        text += f"{{ void *buffers[] = {{{pointers}}}; LAUNCH({launch.function}, blocks); }}\n"
    return {**mock, "MOCK_KERNELS": str(toolchain.build(text))}, source.launches


def verified(name, env):
    done = cli("verify", fixture_path(name), "--backend=cuda", "--format=json", env=env)
    return json_lines(done)[0]


@pytest.mark.parametrize("name", ["softmax", "in_place_with_tail"])
def test_buffers_launches_and_events_reach_the_driver(mock, name):
    env, launches = with_kernels(mock, name)
    record = verified(name, env)
    assert (record["execution"], record["emulated"], record["device"]) == (
        "match",
        False,
        "Mock GPU",
    )
    milliseconds = sum(1 / launch.grid[0] + 1e-3 for launch in launches)
    assert record["seconds"] == pytest.approx(milliseconds / 1000, rel=1e-3)


def test_run_says_where_it_ran(mock, tmp_path):
    np.savez(tmp_path / "in.npz", x=np.ones((64, 128), "f"))
    files = ["--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    env, _ = with_kernels(mock, "row_sum")
    done = cli("run", fixture_path("row_sum"), *files, "--backend=cuda", env=env)
    assert "ran on Mock GPU, in " in done.stderr
    assert (np.load(tmp_path / "out.npz")["y"] == 128).all()


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [(716, "mismatch", "CUDA_ERROR_MISALIGNED_ADDRESS"), (2, "skipped", "OUT_OF_MEMORY")],
)
def test_errors_of_the_device(mock, code, status, reason):
    record = verified("row_sum", {**mock, "MOCK_ERROR": str(code)})
    assert record["execution"] == status
    assert reason in record["execution_reason"]
    assert "seconds" not in record


def test_nvrtc_compiles_the_operators():
    from akgfix.runtime.driver import compiled

    for kernel in list(CASES.values())[:: 1 if os.environ.get("AKGFIX_EXAMPLES") else 9]:
        assert compiled(akgfix.emit(kernel, "cuda"), "sm_80").startswith(b"\x7fELF"), kernel.name
    with pytest.raises(RuntimeError, match=r"NVRTC: .*error"):
        compiled("no CUDA", "sm_80")


@pytest.mark.akg
@pytest.mark.nvcc
@pytest.mark.parametrize("slow_grids", [False, True])
def test_fix_goes_by_the_time(mock, slow_grids, tmp_path):
    env = mock | ({"MOCK_SLOW_GRIDS": "1"} if slow_grids else {})
    path = fixture_path("akg_small_lead")
    (record,) = json_lines(cli("fix", path, "-o", tmp_path / "out", "--format=json", env=env))
    before, after = record["before"], record["after"]
    assert after["blocks"] > before["blocks"]
    assert record["changed"] == (after["seconds"] < before["seconds"]) == (not slow_grids)


@pytest.mark.akg
@pytest.mark.nvcc
def test_tune_goes_by_the_time(mock, tmp_path):
    b = Builder("k")
    akgfix.save(b.build(b.op("Neg", b.input("in1", [1 << 20], "float16"))), tmp_path / "k.json")
    env = {**mock, "MOCK_SLOW_GRIDS": "1"}
    (record,) = json_lines(cli("tune", tmp_path / "k.json", "--format=json", env=env))
    timed = [c for c in record["groups"][0]["candidates"] if c["seconds"]]
    assert (record["ranked_by"], len(timed)) == ("time", 8)
    assert timed[0]["seconds"] == min(c["seconds"] for c in timed) == record["after"]["seconds"]
    assert timed[0]["attrs"] == record["chosen"][0]["attrs"]
    assert record["after"]["seconds"] < record["before"]["seconds"]


@pytest.mark.akg
@pytest.mark.nvcc
def test_a_kernel_that_faults_is_never_chosen(mock, tmp_path):
    env, path = {**mock, "MOCK_ERROR": "700"}, fixture_path("akg_small_lead")
    done = cli("fix", path, "-o", tmp_path / "out", "--format=json", env=env)
    (record,) = json_lines(done)
    assert (done.returncode, record["changed"]) == (1, False)
    assert "ILLEGAL_ADDRESS" in record["note"]
    (record,) = json_lines(cli("tune", fixture_path("mixed_dtypes"), "--format=json", env=env))
    assert not record["chosen"]
    assert "ILLEGAL_ADDRESS" in record["failures"][0]


@pytest.mark.nvcc
def test_audit_runs_on_the_gpu_with_guard_zones(mock, tmp_path):
    """The mock's kernel is right, but writes one element too many."""
    for suffix in ("cu", "info", "json"):
        (folder := tmp_path / "kernel_meta").mkdir(exist_ok=True)
        shutil.copy(
            ROOT / "tests" / "sources" / "kernel_meta" / f"scale_in_vectors.{suffix}", folder
        )
    text = """void host_k_scale_in_vectors_kernel0(unsigned blocks, float ***p) {
      for (int n = 0; n <= blocks * 1024; ++n) (*p[1])[n] = n < 6144 ? (*p[0])[n] * 3 : 0;
    }"""
    env = {**mock, "MOCK_KERNELS": str(toolchain.build(text)), "AKGFIX_AKG": ""}
    (record,) = json_lines(cli("audit", tmp_path, "--run", "--format=json", env=env))
    assert (record["device"], record["execution"]) == ("Mock GPU", "mismatch")
    assert "writes offset 6144 of y" in record["execution_reason"]
