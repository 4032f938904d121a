"""`apply`. The cached binaries are our own C, and the cached CUDA is AKG's for our own kernels."""

import ctypes
import errno
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.akg.dumps.records import Record, record_of
from akgfix.binaries import checked
from akgfix.binaries.own import own_binary, own_schedule
from akgfix.prove.verdict import Proof, Subject
from akgfix.repair.apply import cpu, store
from akgfix.runtime.gpu import register_cap
from akgfix.support.errors import InvalidError
from akgfix.testing.memory import footprint
from tests.akg.test_cache import store as cached
from tests.akg.test_targets import train
from tests.support import ROOT, cli, fixture, json_lines
from tests.targets import on_cpu, product, transposed

pytestmark = pytest.mark.cc
WRONG = "if (i == 77) z[i] = 0"


@pytest.fixture
def times(monkeypatch):
    """By the number of threads: the made-up seconds of the cached kernel, and of a candidate."""
    table = {1: [1e-5, 1e-5], 2: [1e-5, 1e-5]}
    monkeypatch.setattr(cpu, "cores", lambda: 2)
    monkeypatch.setattr(cpu, "best_times", lambda _k, _b, threads, _count: table[threads])
    return table


def snapshot(folder, hidden=True):
    paths = (p for p in folder.rglob("*") if hidden or ".akgfix" not in p.parts)
    return {
        p.relative_to(folder): (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in paths
    }


def actions(cache, **options):
    return {result.kernel: result.action for result in akgfix.apply(cache, **options)}


def reported(cache, *options):
    cli("report", cache, "-o", cache.parent / "report.html", *options)
    return (cache.parent / "report.html").read_text()


def test_a_wrong_kernel_is_replaced_and_restored(cache):
    info = cached(cache, "wrong", WRONG)
    info.with_suffix(".json").chmod(0o400), info.chmod(0o400)
    before = snapshot(cache)
    assert re.search(r"gave <b>mismatch: z\[77\]", reported(cache, "--run"))
    done = cli("apply", cache, "--dry-run")
    assert done.stdout.startswith("1 kernel: 1 would be replaced; 1 of those wrong")
    assert snapshot(cache) == before

    done = cli("apply", cache.parent, "--format=json")
    (record,) = json_lines(done)
    assert (done.returncode, record["action"], record["by"]) == (0, "replaced", "akgfix")
    assert all(
        words in record["why"] for words in ("z[77]", "proved", "matches the reference", "against")
    )
    after = snapshot(cache)
    assert all(after[path][0] == mode for path, (mode, _) in before.items())
    (audited,) = json_lines(cli("audit", cache, "--run", "--format=json"))
    assert (audited["execution"], audited["replaced"]["by"]) == ("match", "akgfix")

    assert "<b>replaced it</b> by akgfix" in reported(cache)

    assert (actions(cache), actions(cache, all=True)) == ({"wrong": "kept"},) * 2
    assert actions(cache, undo=True, dry_run=True) == {"wrong": "restored"}
    assert snapshot(cache) == after
    assert cli("apply", cache, "--undo").stdout.startswith("1 kernel: 1 restored.")
    assert snapshot(cache) == before


@pytest.mark.parametrize(
    ("one", "two", "action"),
    [(0.5, 0.5, "replaced"), (1, 0.5, "replaced"), (0.95, 0.95, "kept"), (0.5, 1.2, "kept")],
)
def test_a_right_kernel_goes_only_for_a_clear_gain(cache, times, one, two, action):
    cached(cache, "k")
    times[1][1], times[2][1] = one * 1e-5, two * 1e-5
    assert actions(cache) == {"k": action}


def test_a_busy_machine_decides_nothing(cache, times):
    cached(cache, "k")
    times[2][0] = 1e-3
    assert actions(cache) == {"k": "kept"}
    times[2][:] = 1e-5, 1e-6
    assert actions(cache) == {"k": "replaced"}


def test_a_race_is_not_run_twice(cache, times):
    cached(cache, "k")
    before = snapshot(cache)
    assert actions(cache) == {"k": "kept"}
    times[1][1] = times[2][1] = 1e-6
    assert actions(cache) == {"k": "kept"}
    assert snapshot(cache, hidden=False) == before and "<b>kept it</b>" in reported(cache)
    assert actions(cache, all=True) == {"k": "replaced"}
    akgfix.apply(cache, undo=True)
    assert snapshot(cache) == before


def test_a_product_is_left_to_akg_unless_it_is_wrong(cache, times):
    text = """int %s_kernel(float **a) {
      for (int i = 0; i < 40; i++) for (int j = 0; j < 56; j++) {
        float sum = %d;
        for (int k = 0; k < 40; k++) sum += a[1][40 * i + k] * a[2][56 * k + j];
        a[3][56 * i + j] = sum;
      }
      return 0;
    }"""
    for name, start in (("right", 0), ("wrong", 1)):
        cached(cache, name, "", product("float32"), text % (name, start))
    times[1][1] = times[2][1] = 1e-6
    assert actions(cache) == {"right": "kept", "wrong": "replaced"}
    assert actions(cache, all=True) == {"right": "replaced", "wrong": "kept"}


def test_a_crash_is_replaced_without_a_race(cache):
    cached(cache, "k", "*(volatile int *)0 = 1")
    (result,) = akgfix.apply(cache)
    assert (result.action, result.times) == ("replaced", {})


@pytest.mark.parametrize("fault", ["proof", "run"])
def test_a_candidate_that_fails_a_check_is_not_installed(cache, monkeypatch, fault):
    cached(cache, "k", WRONG)
    before = snapshot(cache)

    def unfinished(*arguments):
        own = own_schedule(*arguments)
        return replace(own, mapped=replace(own.mapped, launches=()))

    monkeypatch.setattr(checked, "own_schedule", unfinished)
    if fault == "run":
        monkeypatch.setattr(checked, "prove_code", lambda *_: Proof(Subject.C))
    (result,) = akgfix.apply(cache)
    assert (result.action, result.is_wrong, snapshot(cache)) == ("kept", True, before)
    assert {"proof": "its proof is refuted", "run": "when it runs"}[fault] in result.why


def test_a_wrong_kernel_that_is_left_gives_status_1(cache):
    b = on_cpu("k")
    kernel = b.build(b.op("Neg", b.input("x", [4])))
    text = 'int f(void) __asm__("\\"a.b_kernel\\""); int f(void) { return 0; }'
    cached(cache, "a.b", "", kernel, text)
    done = cli("apply", cache)
    assert (done.returncode, "its name is unfit" in done.stdout) == (1, True)


def test_a_damaged_entry_does_not_stop_the_others(cache):
    cached(cache, "bad").with_suffix(".so").write_text("hello"), cached(cache, "wrong", WRONG)
    done = cli("apply", cache, "--format=json")
    bad, wrong = json_lines(done)
    assert (done.returncode, bad["action"], wrong["action"]) == (2, "kept", "replaced")
    assert "no shared library" in bad["why"]


def test_what_is_no_cache_for_cpu_or_cuda_is_refused(cache):
    b = Builder("k", "aicore")
    for path, words in ((cache / "none", "no folder"), (cache, "no cached kernel")):
        assert words in cli("apply", path).stderr
    akgfix.save(b.build(b.op("Neg", b.input("x", [4]))), cache / "k.info")
    done = cli("apply", cache)
    assert (done.returncode, done.stdout, "akgfix fix" in done.stderr) == (2, "", True)


# The cache is never lost


def interrupted(work, number, error=None):
    """Run `work` in a child whose nth change of a file kills it, or fails. Gives if one did."""
    changes = (
        "os.rename",
        "os.link",
        "os.symlink",
        "os.remove",
        "os.rmdir",
        "os.mkdir",
        "os.chmod",
    )
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, 9)
        return bool(status)
    seen = count()

    def hook(event, arguments):
        writes = event in changes or (event == "open" and arguments[2] & os.O_WRONLY)
        if writes and next(seen) >= number:
            if error:
                raise OSError(error, os.strerror(error))
            os._exit(9)

    try:
        sys.addaudithook(hook)
        work()
        os._exit(0)
    except InvalidError as refusal:
        os._exit(9 if os.strerror(error) in str(refusal) else 1)
    finally:
        os._exit(1)


def contents(info):
    return {suffix: info.with_suffix(suffix).read_bytes() for suffix in (".so", ".json")}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("error", [None, errno.ENOSPC, errno.EROFS], ids=["kill", "full", "locked"])
@pytest.mark.parametrize("undo", [False, True], ids=["apply", "undo"])
def test_an_entry_is_old_or_new_wherever_a_run_stops(cache, undo, error):
    info = cached(cache, "k", WRONG)
    info.with_suffix(".json").chmod(0o400)
    before, old, new = snapshot(cache), contents(info), {".so": b"binary", ".json": b"{}"}
    outcomes = []

    def install():
        store.install(info, new, Record("", {}, by="akgfix"))

    for number in count():
        if undo:
            install()
        work = (lambda: store.restore(info, record_of(info))) if undo else install
        has_stopped = interrupted(work, number, error)
        outcomes.append([old, new].index(contents(info)))
        assert not any(result.error for result in akgfix.apply(cache, undo=True))
        assert snapshot(cache) == before
        if not has_stopped:
            break
    assert len(outcomes) > 12
    assert (outcomes[0], outcomes[-1]) == (undo, not undo)


def test_two_runs_at_once_replace_each_kernel_once(cache):
    for name in "abc":
        cached(cache, name, WRONG)
    before = snapshot(cache)
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: json_lines(cli("apply", cache, "--format=json")), "12"))
    assert sorted(r["kernel"] for run in runs for r in run if r["action"] == "replaced") == [*"abc"]
    akgfix.apply(cache, undo=True)
    assert snapshot(cache) == before


def test_what_mindspore_has_rewritten_is_not_undone(cache):
    info = cached(cache, "k", WRONG)
    akgfix.apply(cache)
    info.with_suffix(".so").unlink(), cached(cache, "k")
    rewritten = contents(info)
    (result,) = akgfix.apply(cache, undo=True)
    assert (result.action, "rewritten" in result.why, contents(info)) == ("kept", True, rewritten)
    assert akgfix.audit(info).replaced is None
    assert actions(cache, all=True) == {"k": "replaced"}
    assert (actions(cache, undo=True), contents(info)) == ({"k": "restored"}, rewritten)


def test_a_copy_of_the_cache_can_be_undone(cache, tmp_path):
    cached(cache, "k", WRONG)
    before = snapshot(cache)
    akgfix.apply(cache)
    copy = shutil.copytree(cache, tmp_path / "elsewhere" / "akg_kernel_meta")
    assert (actions(copy, undo=True), snapshot(copy)) == ({"k": "restored"}, before)


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("record.json", '{"format": 2}', "format 2"),
        ("record.json", "{", "record.json"),
        ("old/k.so", "", "is damaged"),
    ],
)
def test_a_record_that_cannot_be_trusted_changes_nothing(cache, file, text, words):
    cached(cache, "k", WRONG)
    akgfix.apply(cache)
    assert json.loads((cache / ".akgfix/k.info/record.json").read_text())["format"] == 1
    (cache / ".akgfix/k.info" / file).write_text(text)
    before, done = snapshot(cache), cli("apply", cache, "--undo")
    assert (done.returncode, words in done.stderr, snapshot(cache)) == (2, True, before)


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_lost_record_loses_no_original(cache, is_rewritten):
    info = cached(cache, "k", WRONG)
    before = snapshot(cache)
    akgfix.apply(cache)
    (cache / ".akgfix/k.info/record.json").unlink()
    if is_rewritten:
        info.with_suffix(".so").unlink(), cached(cache, "k")
    damaged, done = snapshot(cache), cli("apply", cache, "--undo")
    assert (done.returncode, snapshot(cache)) == ((2, damaged) if is_rewritten else (0, before))


def test_our_code_without_its_original_is_not_called_akgs(cache):
    cached(cache, "k", WRONG)
    akgfix.apply(cache)
    shutil.rmtree(cache / ".akgfix")
    done = cli("apply", cache, "--undo")
    assert (done.returncode, "the original is gone" in done.stderr) == (2, True)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("is_built", [True, False])
def test_a_killed_cache_and_a_copy_that_follows_its_links_can_be_undone(cache, tmp_path, is_built):
    info = cached(cache, "k", WRONG)
    for suffix in () if is_built else (".so", ".json"):
        info.with_suffix(suffix).unlink()
    before, new = snapshot(cache), {".so": b"binary", ".json": b"{}"}
    for number in count():
        has_stopped = interrupted(
            lambda: store.install(info, new, Record("", {}, by="akgfix")), number
        )
        assert info.with_suffix(".so").exists() == info.with_suffix(".json").exists()
        (copy := tmp_path / str(number)).mkdir()
        subprocess.run(["cp", "-rLp", cache, copy], capture_output=True)  # links may dangle
        for one in (copy / cache.name, cache):
            assert not any(result.error for result in akgfix.apply(one, undo=True))
            assert snapshot(one) == before
        if not has_stopped:
            break


# What AKG, or an earlier akgfix, has left


def test_a_kernel_with_only_its_info_is_built(cache):
    info = cached(cache, "k")
    info.with_suffix(".so").unlink(), info.with_suffix(".json").unlink()
    before, done = snapshot(cache), cli("audit", cache, "--run", "--format=json")
    (record,) = json_lines(done)
    assert (done.returncode, record["akg"]["status"]) == (1, "aborted")
    assert [found["code"] for found in record["findings"]] == ["abort"]
    assert cli("apply", cache).returncode == 0
    assert akgfix.audit(info, run=True).execution.status == "match"
    assert actions(cache) == {"k": "kept"}
    assert (actions(cache, undo=True), snapshot(cache)) == ({"k": "restored"}, before)


def test_the_code_of_the_last_release_is_found_and_mended(cache):
    """That release let a NaN through Maximum, and wrote no version into its record."""
    b = on_cpu("k")
    kernel = b.build(b.op("Maximum", b.input("x", [40]), 0.0))
    loop = "int k_kernel(float **a) { for (int i = 0; i < 40; i++) a[2][i] = %s; }"
    old = contents(cached(cache, "k", "", kernel, loop % "a[1][i] < 0 ? 0 : a[1][i]"))
    info = cached(cache, "k", "", kernel, loop % "a[1][i] > 0 ? a[1][i] : 0")
    before = snapshot(cache)
    store.install(info, old, Record("it was faster", {}, by="akgfix"))
    record = json.loads((path := cache / ".akgfix/k.info/record.json").read_text())
    path.write_text(json.dumps({key: value for key, value in record.items() if key != "version"}))
    assert [(f.code, f.predicted) for f in akgfix.audit(info).findings] == [("miscompiled", True)]
    assert [f.code for f in akgfix.audit(info, run=True).findings] == ["special-values"]
    assert actions(cache, finite_only=True) == {"k": "replaced"}
    assert (akgfix.audit(info, run=True).findings, actions(cache)) == ((), {"k": "kept"})
    assert (actions(cache, undo=True), snapshot(cache)) == ({"k": "restored"}, before)


def test_a_kernel_that_is_wrong_only_at_special_values_goes_unless_finite_only(cache, times):
    cached(cache, "k", "if (z[i] > 3e38f) z[i] = 3e38f")
    assert actions(cache, finite_only=True) == {"k": "kept"}
    assert actions(cache) == {"k": "replaced"}


def test_a_finite_result_stays_finite_where_the_reference_is_open(cache, times):
    b = on_cpu("k")
    kernel = b.build(b.op("Reciprocal", b.op("Mul", b.op("Abs", b.input("x", [640])), 1e-38)))
    text = """int k_kernel(float **a) {
      for (int i = 0; i < 640; i++) a[2][i] = 1 / (__builtin_fabs(a[1][i]) * 1e-38);
    }"""
    cached(cache, "k", "", kernel, text)
    times[1][1] = times[2][1] = 1e-6
    (result,) = akgfix.apply(cache)
    assert (result.action, "the reference has no one answer" in result.why) == ("kept", True)


def test_a_large_kernel_is_checked_in_slabs_and_a_predicted_fault_that_is_left_gives_1(cache):
    kernel = transposed([6, 512, 1024], "float16", (0, 2, 1))
    cached(cache, "k", "", kernel, "int k_kernel(void **a) { return 0; }")
    assert footprint(kernel) > 40 << 20
    done = cli("apply", cache, "--memory=8")
    assert (done.returncode, "predicted to be wrong" in done.stdout) == (1, True)
    done = cli("apply", cache, "--memory=32")
    assert (done.returncode, "1 replaced" in done.stdout) == (0, True)


def test_a_change_of_meaning_in_the_name_is_a_warning(cache, times):
    b, name = on_cpu("k"), "Fused_Less_LogicalNot_fusion_1"
    kernel = b.build(b.op("GreaterEqual", b.input("x", [40]), 1.0))
    text = f"int {name}_kernel(void **a) {{ for (int i = 0; i < 40; i++) "
    info = cached(cache, name, "", kernel, text + "((char *)a[2])[i] = ((float *)a[1])[i] >= 1; }")
    for result in (akgfix.analyze(info), akgfix.audit(info), akgfix.audit(info, run=True)):
        assert [f.code for f in result.findings if f.severity != "note"] == ["changed-meaning"]
    (result,) = akgfix.apply(cache)
    assert (result.is_wrong, "--disable_cluster_ops=LogicalNot" in result.warning) == (False, True)
    plain = akgfix.analyze(replace(kernel, name="Fused_GreaterEqual_fusion_1"))
    assert "changed-meaning" not in [found.code for found in plain.findings]


# MindSpore's call


def call(kernel, arrays, tmp_path, tasks=3, suffix=""):
    """Call our library in this process. Gives the number of launches and of allocations."""
    binary, calls = own_binary(own_schedule(kernel)), {"launch": 0, "allocate": []}
    (path := tmp_path / "k.so").write_bytes(binary.data)
    task = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)

    @ctypes.CFUNCTYPE(ctypes.c_int, task, ctypes.c_void_p, ctypes.c_int)
    def launch(work, data, _wanted):
        calls["launch"] += 1
        return sum(work(n, tasks, data) for n in reversed(range(tasks)))

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    def allocate(size):
        calls["allocate"].append(np.full(size + 8, 255, "B"))
        return calls["allocate"][-1].ctypes.data + 8

    release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    host = (ctypes.c_void_p * 4)(
        *(ctypes.cast(f, ctypes.c_void_p) for f in (launch, allocate, release))
    )
    pointers = (ctypes.addressof(host), *(None if a is None else a.ctypes.data for a in arrays))
    function = getattr(ctypes.CDLL(path), binary.symbol + suffix)
    assert function((ctypes.c_void_p * len(pointers))(*pointers)) == 0
    return calls["launch"], len(calls["allocate"])


@pytest.mark.parametrize("shift", [1, 4])
@pytest.mark.parametrize(("tasks", "suffix"), [(1, ""), (67, ""), (3, "_baseline")])
def test_any_alignment_any_number_of_tasks_and_any_processor(tmp_path, shift, tasks, suffix):
    b, size = on_cpu("k"), 1 << 22  # large enough to be written past the caches
    x = b.input("x", [size])
    kernel = b.build(b.op("Neg", x), b.op("ReduceSum", x, axis=[0]))
    xs, ys, total = (np.ones(n + 64, "f") for n in (size, size, 1))
    xs, ys = (a[-a.ctypes.data % 64 // 4 + shift :][:size] for a in (xs, ys))
    assert call(kernel, [xs, ys, total], tmp_path, tasks, suffix) == (1, 1)
    assert (total[0], ys.min(), ys.max()) == (size, -1, -1)


@pytest.mark.skipif(not shutil.which("objdump"), reason="objdump is not on the PATH")
def test_the_library_needs_no_openmp(tmp_path):
    kernel = replace(fixture("heavy_math"), process="cpu")
    (path := tmp_path / "k.so").write_bytes(own_binary(own_schedule(kernel)).data)
    headers = subprocess.run(["objdump", "-p", path], capture_output=True, text=True).stdout
    needed = {line.split()[1].split(".")[0] for line in headers.splitlines() if "NEEDED" in line}
    assert needed <= {"libc", "libm", "libmvec", "libgcc_s"}


def test_assigned_repeated_and_fake_outputs(tmp_path):
    b = on_cpu("k")
    w, g = b.input("w", [100]), b.input("g", [100])
    new, old = b.op("Sub", w, g), b.op("Mul", w, 2.0)
    kernel = b.build(b.op("Assign", w, new), new, old, old, g)
    arrays = [np.full(100, value, "f") for value in (5, 1, 0, 0, 0, 0, 0)]
    call(kernel, arrays, tmp_path)
    assert [{*array} for array in arrays] == [{4}, {1}, {4}, {4}, {10}, {10}, {1}]


def negated_in_place(cache, size, writes):
    b = on_cpu("k")
    w = b.input("w", [size])
    stores = "".join(f"a[{slot}][i] = " for slot in writes)
    text = f"int k_kernel(float **a) {{ for (int i = 0; i < {size}; i++) {stores} a[1][i] *= -1; }}"
    new = b.op("Neg", w, name="new")
    return cached(cache, "k", "", b.build(b.op("Assign", w, new, name="result"), new), text)


@pytest.mark.parametrize(("writes", "missing"), [([2], "new"), ([3], "result")])
def test_the_result_and_the_source_of_an_assign_must_be_written(cache, writes, missing):
    info = negated_in_place(cache, 8, writes)
    assert {f.code for f in akgfix.audit(info).findings} == {"miscompiled"}
    (found,) = akgfix.audit(info, run=True).findings
    assert (found.code, f"never writes the output {missing}" in found.message) == ("mismatch", True)
    assert actions(cache) == {"k": "replaced"}
    assert akgfix.audit(info, run=True).execution.status == "match"


def test_a_single_result_of_an_assign_may_be_a_placeholder_and_is_written_all_the_same(cache):
    info = negated_in_place(cache, 1, [3])
    run = akgfix.audit(info, run=True).execution
    assert (run.status, run.unwritten) == ("match", ("result",))
    assert actions(cache) == {"k": "replaced"}
    assert akgfix.audit(info, run=True).execution.also_wrote == ("result",)


def test_a_failed_allocation_stops_the_process(tmp_path):
    b = on_cpu("k")
    kernel = b.build(b.op("Neg", b.op("CumSum", b.input("x", [1 << 16]), axis=0)))
    (path := tmp_path / "k.so").write_bytes(own_binary(own_schedule(kernel)).data)
    program = f"""import ctypes as c
nothing = c.CFUNCTYPE(c.c_void_p, c.c_size_t)(lambda size: None)
host = (c.c_void_p * 4)(None, c.cast(nothing, c.c_void_p))
c.CDLL({str(path)!r}).k_kernel((c.c_void_p * 3)(c.addressof(host)))"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "k_kernel is out of memory" in done.stderr) == (-6, True)


# CUDA


def cuda_entry(cache, name, with_source=True):
    """AKG's source, with PTX as nvcc makes it if there is a GPU to run that."""
    info, source = cache / f"k_{name}.info", ROOT / "tests" / "sources" / "kernel_meta" / name
    akgfix.save(replace(akgfix.load(source.with_suffix(".info")), name=info.stem), info)
    ptx = b".version 7.0\n.target sm_70\n"
    if os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        command = ["nvcc", "--ptx", "-o", "/dev/stdout", source.with_suffix(".cu")]
        ptx = subprocess.run(command, capture_output=True, check=True).stdout
    info.with_suffix(".ptx").write_bytes(ptx)
    meta = json.loads(source.with_suffix(".json").read_text())
    meta |= {"kernelName": f"{info.stem}_kernel0", "sha256": hashlib.sha256(ptx).hexdigest()}
    info.with_suffix(".json").write_text(json.dumps(meta))
    if with_source:
        shutil.copy(source.with_suffix(".cu"), info.with_suffix(".cu"))
    return info


def as_mindspore_loads_it(info):
    """The steps of MindSpore's loader, short of the driver: the PTX, and its number of pointers."""
    meta, ptx = (
        json.loads(info.with_suffix(".json").read_text()),
        info.with_suffix(".ptx").read_bytes(),
    )
    assert hashlib.sha256(ptx).hexdigest() == meta["sha256"]
    assert b"\0" not in ptx and ptx.count(b".entry ") == 1
    threads = meta["threadIdx.x"] * meta["threadIdx.y"] * meta["threadIdx.z"]
    command = ["ptxas", "-arch=sm_80", f"-maxrregcount={register_cap(threads)}", "-o", os.devnull]
    subprocess.run([*command, "-e", meta["kernelName"], info.with_suffix(".ptx")], check=True)
    kernel, workspace = akgfix.load(info), meta.get("workspace", {"num": 0, "size": []})
    assert workspace["num"] == len(workspace["size"])
    parameters = ptx.split(b".entry ")[1].partition(b")")[0].count(b".param")
    assert parameters == len(kernel.inputs) + len(kernel.outputs) + workspace["num"]
    return ptx


@pytest.mark.nvcc
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_cuda_entries(cache, on_gpu):
    names = ("sum_of_itself", "scale_in_vectors", "atomic_columns", "two_groups")
    wrong, *right = (cuda_entry(cache, name) for name in names)
    before, first = snapshot(cache), {result.kernel: result for result in akgfix.apply(cache)}
    assert first[wrong.stem].action == "replaced"
    assert ("in the emulator" in first[wrong.stem].why) == (not on_gpu)
    assert on_gpu or {first[info.stem].action for info in right} == {"kept", "replaced"}
    assert on_gpu or "only a run on a GPU could show a gain" in first[right[0].stem].why
    assert "at special values" in first[right[1].stem].why
    assert not any(b".global .align" in as_mindspore_loads_it(info) for info in right[1:])
    assert {result.by for result in akgfix.apply(cache, all=True)} == {"akgfix"}
    for info in (wrong, *right):
        ptx, audit = as_mindspore_loads_it(info), akgfix.audit(info, run=True)
        assert on_gpu or b".version 7.0\n.target sm_70\n" in ptx
        assert (audit.findings, audit.replaced.by) == ((), "akgfix")
        assert audit.execution.status == ("match" if on_gpu else "skipped")
    akgfix.apply(cache, undo=True)
    assert snapshot(cache) == before


@pytest.mark.nvcc
def test_a_predicted_fault_is_enough_where_nothing_can_be_run(cache):
    cuda_entry(cache, "skipped_sum", with_source=False)
    (result,) = akgfix.apply(cache)
    assert (result.action, result.why.startswith("it is predicted to be wrong")) == (
        "replaced",
        True,
    )


def test_a_kernel_that_needs_two_launches_is_kept(cache):
    info, b = (
        cuda_entry(cache, "scale_in_vectors", with_source=False),
        Builder("k_scale_in_vectors"),
    )
    x = b.input("x", [1 << 22])
    akgfix.save(b.build(b.op("Sub", x, b.op("ReduceMax", x, axis=[0]))), info)
    (result,) = akgfix.apply(cache, all=True)
    assert (result.action, "it needs 2 launches" in result.why) == ("kept", True)


@pytest.mark.nvcc
@pytest.mark.parametrize("shape", [[1 << 19], [40, 1 << 13]])
def test_cuda_that_must_be_built_takes_one_launch_and_keeps_no_state(cache, shape):
    b = Builder("k")
    x = b.input("x", shape)
    most = b.op("ReduceMax", x, axis=[0], keep_dims=True)
    akgfix.save(
        b.build(b.op("Sub", x, most), b.op("ReduceSum", x, axis=[])), info := cache / "k.info"
    )
    before = snapshot(cache)
    assert "arrivals" in akgfix.emit(info, "cuda")
    assert actions(cache) == {"k": "replaced"}
    assert b"arrivals" not in as_mindspore_loads_it(info)
    assert (actions(cache, undo=True), snapshot(cache)) == ({"k": "restored"}, before)


# With the real MindSpore


@pytest.mark.mindspore
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "network", ["cnn adam float32", "transformer momentum float32", "embedding adam float16"]
)
def test_a_network_trains_to_the_unfused_losses(network, tmp_path):
    python, cache = os.environ["AKGFIX_MINDSPORE"], tmp_path / "akg_kernel_meta"
    plain = pytest.approx(train(python, tmp_path, *network.split()), abs=1e-3)

    def fused():
        return train(python, tmp_path, *network.split(), "fused")

    original, before = fused(), snapshot(cache)
    for options in ({}, {"all": True}):
        results = akgfix.apply(cache, **options)
        assert not any(result.is_wrong or result.error for result in results)
        changed = snapshot(cache)
        assert (fused(), snapshot(cache)) == (plain, changed)
    assert {result.by for result in results} == {"akgfix"}
    # Every entry is left in the middle of an undo, each at another step.
    for number, info in enumerate(sorted(cache.glob("*.info"))):
        interrupted(lambda info=info: store.restore(info, record_of(info)), number % 24)
    assert any(path.is_symlink() for path in cache.iterdir())
    assert np.isfinite(fused()).all()
    akgfix.apply(cache, undo=True)
    assert (snapshot(cache), fused()) == (before, original)


@pytest.mark.mindspore
def test_akgs_own_code_for_the_fixed_kernel_is_a_candidate(tmp_path, monkeypatch):
    python = os.environ["AKGFIX_MINDSPORE"]
    plain = train(python, tmp_path, "transformer", "momentum", "float32")
    train(python, tmp_path, "transformer", "momentum", "float32", "fused")
    monkeypatch.setattr(cpu, "own", lambda *_: None)
    assert "fix" in {result.by for result in akgfix.apply(tmp_path, akg=python)}
    fused = train(python, tmp_path, "transformer", "momentum", "float32", "fused")
    assert fused == pytest.approx(plain, abs=1e-3)


def test_what_a_dump_refutes_is_replaced_although_it_matches(tmp_path, times):
    folder = shutil.copytree(ROOT / "tests" / "dumps" / "cpu-half-transpose", tmp_path / "run")
    (info,) = folder.glob("*/*.info")
    right = """int k_transposed_kernel(short **a) {
      for (int i = 0; i < 32 * 48; i++) a[2][i % 48 * 32 + i / 48] = a[1][i];
      return 0;
    }"""
    cached(info.parent, info.stem, "", akgfix.load(info), right)
    assert actions(info.parent, dry_run=True) == {"k_transposed": "kept"}
    (result,) = akgfix.apply(folder)
    assert (result.action, result.fault.startswith("wrong: ")) == ("replaced", True)


def test_a_damaged_record_says_how_to_go_on(cache):
    cached(cache, "k", WRONG)
    before = snapshot(cache)
    akgfix.apply(cache)
    (record := cache / ".akgfix" / "k.info" / "record.json").write_text("{")
    assert "delete it" in akgfix.apply(cache, undo=True)[0].why
    record.unlink()
    assert actions(cache, undo=True) == {"k": "restored"} and snapshot(cache) == before
