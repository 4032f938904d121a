"""What was written with, and against, release 0.1.0 keeps working."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

import akgfix
from tests.repair.test_apply import snapshot
from tests.support import ROOT, cli, fixture_path, json_lines

RELEASED = ROOT / "tests" / "released"
NAMES = """AkgfixError Analysis Builder Device Finding InvalidError Kernel UnsupportedError Verdict
analyze audit dumps emit fix graph load loads reduce report run save save_plan to_json to_text tune
verify""".split()


def records(folder):
    return list(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))


def fields(value, path=""):
    """The path of every field, with its type. The items of a list share one path."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    return (
        set()
        if value is None
        else {(path, "number" if type(value) in (int, float) else type(value))}
    )


@pytest.mark.cc
def test_the_program_runs_and_its_results_keep_their_fields(tmp_path):
    program = RELEASED / "program.py"
    assert set(NAMES) <= set(re.findall(r"akgfix\.(\w+)", program.read_text())) & set(
        akgfix.__all__
    )
    env = {**os.environ, "PYTHONPATH": str(ROOT), "AKGFIX_AKG": ""}
    done = subprocess.run(
        [sys.executable, program, tmp_path], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for old, new in zip(records(RELEASED), records(tmp_path), strict=True):
        assert fields(old) - fields(new) == set()


def test_the_plan_is_judged_whole(tmp_path):
    kernel, plan = RELEASED / "kernel.json", RELEASED / "plan.json"
    verdict = akgfix.verify(kernel, plan=plan, backend="none")
    assert verdict.proof.status == "proved"
    akgfix.save_plan(verdict.analysis, tmp_path / "again.json")
    old, new = (json.loads(path.read_text()) for path in (plan, tmp_path / "again.json"))
    assert (old["plan"], new["plan"], new["tree"]) == (1, 2, old["tree"])
    assert new["statements"] == [entry | {"override": None} for entry in old["statements"]]


def test_so_is_a_plan_for_a_chain_that_now_has_fewer_statements():
    b = akgfix.Builder("stencils")
    x = b.input("x", [64])
    for n in range(64, 22, -1):
        x = b.op("Add", *(b.op("StridedSlice", x, begin=[k], end=[n - 1 + k]) for k in (0, 1)))
    kernel = b.build(x)
    verdict = akgfix.verify(kernel, plan=RELEASED / "stencils.plan.json", backend="none")
    old, new = (len(a.filters[0].statements) for a in (verdict.analysis, akgfix.analyze(kernel)))
    assert verdict.proof.status == "proved" and old > 3 * new


def test_the_results_can_be_compared(tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(records(RELEASED)[0]))
    (same,) = json_lines(
        cli("diff", tmp_path / "old.json", RELEASED / "kernel.json", "--format=json")
    )
    assert (same["kernel"], same["change"]) == ("released", "same")


def test_the_rewritten_kernel_opens_whole():
    path = RELEASED / "rewritten.json"
    assert json.loads(akgfix.dumps(path)) == json.loads(path.read_text())
    assert akgfix.verify(path, backend="none").proof.status == "proved"


def test_the_repository_is_judged_and_added_to(tmp_path):
    old = json.loads((RELEASED / "repository.json").read_text())
    assert akgfix.tune(fixture_path("heavy_math"), check=old).verdict == "ok"
    b = akgfix.Builder("other")
    shutil.copy(RELEASED / "repository.json", path := tmp_path / "repository.json")
    assert akgfix.tune(b.build(b.op("Log", b.input("x", [2048, 1024]))), output=path).chosen
    merged = json.loads(path.read_text())
    assert len(merged) == 2 and old.items() <= merged.items()


@pytest.fixture
def cache(tmp_path):
    """Its one kernel, whose C skips an element, was replaced by 0.1.0. `before` is the original."""
    with tarfile.open(RELEASED / "cache.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path / "akg_kernel_meta"


def test_the_changed_cache_opens(cache):
    (audited,) = json_lines(cli("audit", cache, "--format=json"))
    assert audited["replaced"]["by"] == "akgfix" and "y[63]" in audited["replaced"]["why"]
    printed = cli("report", cache, "-o", cache.parent / "report.html").stdout
    assert "replaced 1 kernel, of which 1 had been wrong.\nNo times are known" in printed


@pytest.mark.cc
@pytest.mark.parametrize("is_upgraded", [False, True])
def test_it_undoes_to_the_same_bytes(cache, is_upgraded):
    if is_upgraded:
        (again,) = akgfix.apply(cache)
        assert (again.action, again.is_wrong) == ("replaced", False)
    assert snapshot(cache, hidden=False) != snapshot(cache.parent / "before")
    assert [result.action for result in akgfix.apply(cache, undo=True)] == ["restored"]
    assert snapshot(cache) == snapshot(cache.parent / "before")
