"""`akgfix watch`, around a host that calls kernels as MindSpore does.

The kernels are in the user's cache, and their binaries are our own C in AKG's place.
"""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import akgfix
from akgfix.live.watch.sampling import SHARE, Sampler
from tests.akg.test_cache import SIZE, store
from tests.live.test_exec import HOST
from tests.support import ROOT, cli, json_lines
from tests.targets import on_cpu

pytestmark = pytest.mark.cc
CELL = "head-Dense/act-GELU"
PROGRAM = """
#include <math.h>
#include <unistd.h>
int %s_kernel(float **a) {
  const float *x = a[1];
  float *y = a[2];
  for (int i = 0; i < %d; i++) { y[i] = x[i] * 1e30f; %s; }
  return 0;
}"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """It takes what each kernel does beside its product, by the kernel's name."""
    (cache := tmp_path / "akg_kernel_meta").mkdir()
    monkeypatch.setenv("AKGFIX_CACHE", str(tmp_path / "ours"))
    monkeypatch.setenv("MS_COMPILER_CACHE_PATH", str(tmp_path))

    def entry(name, more):
        b = on_cpu(name)
        kernel = b.build(b.op("Mul", b.input("x", [SIZE]), 1e30, name="y"))
        (op,) = kernel.ops
        scope = {"ptr_address": f"Default/{CELL}/Mul-op0_1"}
        kernel = replace(kernel, ops=(replace(op, spelling=replace(op.spelling, extra=scope)),))
        return store(cache, name, kernel=kernel, text=PROGRAM % (name, SIZE, more))

    def watched(*options, calls=3, odd=(0, 0), **kernels):
        for name, value in {"CALLS": calls, "ODD_CALL": odd[0], "ODD_VALUE": odd[1]}.items():
            monkeypatch.setenv(name, str(value))
        files = [entry(name, more) for name, more in kernels.items()]
        before = {file: file.read_bytes() for file in cache.iterdir()}
        done = cli("watch", *options, "--", sys.executable, HOST, "akg", "2.10.0", *files)
        assert {file: file.read_bytes() for file in cache.iterdir()} == before
        assert not list((tmp_path / "ours" / "exec").glob("run-*"))
        return done

    return watched


def logged(log):
    return {entry["kernel"]: entry for entry in map(json.loads, log.read_text().splitlines())}


def test_just_the_wrong_kernel_is_named_and_its_call_can_be_repeated(run, tmp_path):
    log = tmp_path / "log"
    done = run("--log", log, right="", wrong="if (x[i] == 77) y[i] = 5")
    assert done.returncode == 1 and f"wrong: wrong (Mul in {CELL})" in done.stderr
    assert json.loads(done.stdout)[1][77] == 5  # the network gets what it always gets
    right, wrong = (logged(log)[name] for name in ("right", "wrong"))
    assert (right["execution"], right["findings"], right["inputs"]) == ("match", [], None)
    assert (right["calls"], right["checked_calls"], right["where"]) == (3, 2, [CELL])
    (found,) = wrong["findings"]
    assert (wrong["execution"], found["witness"]["element"]) == ("mismatch", [77])
    assert "--disable_cluster_ops=Mul" in found["remedy"]
    (again,) = json_lines(cli("audit", wrong["file"], "--inputs", wrong["inputs"], "--format=json"))
    assert again["mismatch"]["index"] == [77]

    assert cli("report", log, "-o", tmp_path / "report.html").returncode == 1
    page = (tmp_path / "report.html").read_text()
    assert "3 calls took" in page and CELL in page and "in call 1" in page

    run("--log", mended := tmp_path / "mended", right="", wrong="")
    changes = {d["kernel"]: d for d in json_lines(cli("diff", log, mended, "--format=json"))}
    assert changes["wrong"]["change"] == "better" and changes["wrong"]["where"] == [CELL]


def test_without_a_log_no_tensor_is_written(run, tmp_path):
    done = run(wrong="y[i] = 0")
    assert done.returncode == 1 and "give --log" in done.stderr
    assert not list(tmp_path.rglob("*.npz"))


def test_a_late_nan_is_found_if_every_call_is_checked(run, tmp_path):
    log = tmp_path / "log"
    done = run("--every-call", "--log", log, calls=210, odd=(200, "nan"), k="y[i] = fmaxf(y[i], 0)")
    entry = logged(log)["k"]
    assert done.returncode == 1 and "in call 200" in done.stderr
    assert entry["calls"] == 210 and entry["checked_calls"] == 200
    assert np.isnan(np.load(entry["inputs"])["x"][0])


@pytest.mark.parametrize(("more", "status"), [("", 0), ("if (isinf(y[i])) y[i] = NAN", 1)])
def test_the_first_infinity_is_named_and_its_call_is_checked(run, tmp_path, more, status):
    done = run("--log", tmp_path / "log", calls=60, odd=(50, 1e20), first=more, second="")
    assert done.returncode == status
    (line,) = {
        line[line.index("first not") :] for line in done.stderr.splitlines() if "first not" in line
    }
    assert line.startswith("first not finite: first") and "call 50" in line


def test_a_nan_that_is_passed_on_is_not_made(run):
    done = run(calls=9, odd=(5, "nan"), k="")
    assert done.returncode == 0 and "not finite" not in done.stderr


def test_the_kernel_that_loses_most_comes_first(run, tmp_path):
    done = run("--log", tmp_path / "log", quick="", slow="if (!i) usleep(20000)")
    slow, quick = logged(tmp_path / "log").values()
    assert done.returncode == 0 and (slow["kernel"], quick["kernel"]) == ("slow", "quick")
    assert slow["seconds"] >= 0.06 > slow["limit_seconds"] and slow["exec_saves_seconds"] > 0.03
    assert slow["why"].startswith("filter 0 can have")


def test_the_commands_own_failure_wins(tmp_path, monkeypatch):
    monkeypatch.setenv("AKGFIX_CACHE", str(tmp_path))
    done = cli("watch", "--", "sh", "-c", "exit 7")
    assert done.returncode == 7 and "nothing to watch" in done.stderr


def test_a_kernel_that_akg_cannot_build_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AKGFIX_CACHE", str(tmp_path))
    b = on_cpu("Fused_Neg_1")
    akgfix.save(b.build(b.op("Neg", b.input("x", [4]))), file := tmp_path / "k.json")
    command = [sys.executable, "-m", "akgfix", "watch", "--log", tmp_path / "log", "--"]
    command += [sys.executable, HOST, "akg", "2.10.0", file]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=120)
    assert done.returncode == 1 and "AKG fails on Fused_Neg_1" in done.stderr
    (found,) = logged(tmp_path / "log")["Fused_Neg_1"]["findings"]
    assert found["code"] == "abort" and "--disable_cluster_ops=Neg" in found["remedy"]


def test_samples_stay_within_their_share_and_reach_every_kernel():
    costs, sampler = (1e6, 5e6, 3e8), Sampler()
    kernels = [
        SimpleNamespace(
            checked=1,
            last_checked=0,
            is_wrong=False,
            counts=SimpleNamespace(calls=1, wanted=0, checking=cost),
        )
        for cost in costs
    ]
    for _ in range(1000):
        sampler.pick(kernels, 0.1)
        for cost, kernel in zip(costs, kernels, strict=True):
            kernel.checked += kernel.counts.wanted
            kernel.counts.checking += cost * kernel.counts.wanted
            kernel.counts.wanted = 0
    spent = sum(kernel.counts.checking for kernel in kernels) - sum(costs)
    assert 0.8 < spent / (SHARE * 100e9) <= 1
    assert kernels[0].checked > kernels[1].checked > kernels[2].checked > 1
