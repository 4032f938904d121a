"""The audit of a kernel cache. The binaries are our own C, behind MindSpore's signature."""

import hashlib
import json
import subprocess
from dataclasses import replace

import pytest

import akgfix
from akgfix.akg.audit import execution
from tests.support import cli, json_lines
from tests.targets import on_cpu, transposed

pytestmark = pytest.mark.cc
SIZE = 600
PROGRAM = """
#include <math.h>
#include <stdio.h>
typedef int Task(int, int, void *);
typedef struct { int (*launch)(Task *, void *, int); void *(*malloc)(size_t); void (*free)(void *); } Host;
__attribute__((constructor)) static void loaded(void) { fclose(fopen("%(mark)s", "w")); }
static int task(int id, int count, void *data) {
  void **arguments = data;
  Host *host = arguments[0];
  float *x = arguments[1], *y = arguments[2], *z = arguments[3];
  for (int i = id; i < %(size)d; i += count) { y[i] = x[i] * 3; z[i] = expf(y[i]); %(more)s; }
  return 0;
}
int %(name)s_kernel(void **arguments) { return ((Host *)arguments[0])->launch(task, arguments, 0); }
"""  # noqa: E501


def scale_and_exp(name):
    b = on_cpu(name)
    y = b.op("Mul", b.input("x", [SIZE]), 3.0, name="y")
    return b.build(y, b.op("Exp", y, name="z"))


def store(cache, name, more="", kernel=None, text=""):
    """An entry whose binary also does `more` for each element."""
    library, mark = cache / f"{name}.so", cache.parent / "loaded"
    text = text or PROGRAM % {"name": name, "more": more, "size": SIZE, "mark": mark}
    command = ["cc", "-w", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-lm"]
    subprocess.run(command, input=text, text=True, check=True)
    meta = {
        "kernelName": f"{name}_kernel",
        "sha256": hashlib.sha256(library.read_bytes()).hexdigest(),
    }
    library.with_suffix(".json").write_text(json.dumps(meta))
    akgfix.save(replace(kernel or scale_and_exp(name), name=name), library.with_suffix(".info"))
    return library.with_suffix(".info")


def test_just_the_wrong_kernel_is_named(cache):
    store(cache, "right"), store(cache, "wrong", "if (i == 77) z[i] = 0")
    for folder in (cache, cache.parent):
        done = cli("audit", folder, "--run", "--format=json")
        right, wrong = json_lines(done)
        assert (done.returncode, right["execution"], right["findings"]) == (1, "match", [])
        assert (wrong["mismatch"]["tensor"], wrong["mismatch"]["index"]) == ("z", [77])
        assert wrong["blamed"] == [{"op": "Exp", "output": "z"}]
        assert [(f["code"], f["severity"]) for f in wrong["findings"]] == [("mismatch", "error")]
        assert done.stderr.splitlines()[1:] == [f"wrong: {cache / 'wrong.info'}"]
    untimed = cli("audit", cache, "--run", "--jobs=2")  # or a busy machine could call one slow
    lines = [line.split() for line in untimed.stdout.splitlines()]
    assert lines[0] == ["2", "kernels:", "1", "wrong."]
    assert ["Runs:", "1", "match,", "1", "mismatch."] in lines and "right" not in untimed.stdout


def test_without_run_nothing_is_loaded(cache):
    store(cache, "plain"), store(cache, "risky", kernel=transposed([32, 48], "float16"))
    done = cli("audit", cache, "--format=json")
    plain, risky = json_lines(done)
    assert (done.returncode, plain["findings"], "execution" in plain) == (0, [], False)
    ((code, severity, predicted),) = (
        (f["code"], f["severity"], f["predicted"]) for f in risky["findings"]
    )
    assert (code, severity, predicted) == ("miscompiled", "warning", True)
    assert not (cache.parent / "loaded").exists()
    akgfix.audit(cache / "plain.info", run=True)
    assert (cache.parent / "loaded").exists()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("*(volatile int *)0 = 1", "signal 11"),
        (
            "z[i + 1] = z[i + 1] * (i + 1 < 600 ? 1 : 0) + 0; if (i == 599) z[600] = 1",
            "offset 600 of z",
        ),
        ("if (!i) y[-1] = 1", "offset -1 of y"),
        ("if (i == 5) x[i] = 9", "x[5] is overwritten"),
        ("if (i == 9) *(int *)&y[i] = -1", "y[9] is nan"),
        ("char *p = host->malloc(8); p[8] = 0; host->free(p)", "scratch memory"),
        ("z[i] *= 1.001f", "z["),
    ],
)
def test_faults_are_mismatches(cache, more, words):
    run = akgfix.audit(store(cache, "k", more), run=True).execution
    assert run.status == "mismatch"
    assert words in run.reason


def test_akgs_own_exp_is_a_match(cache):
    assert akgfix.audit(store(cache, "k", "z[i] *= 1.0003f"), run=True).execution.status == "match"


def test_a_hang_is_a_result_unless_the_timeout_is_too_short_to_tell(cache, monkeypatch):
    path = store(cache, "k", "for (;;)")
    assert akgfix.audit(path, run=True, timeout=1).execution.status == "skipped"
    monkeypatch.setattr(execution, "_patience", lambda _: 1)
    run = akgfix.audit(path, run=True).execution
    assert (run.status, run.reason) == ("mismatch", "it hangs: it did not return in 1 s")


def cut(path):
    path.write_bytes(path.read_bytes()[:200])


def replaced_by_good(path):
    path.write_bytes(path.with_stem("good").read_bytes())


@pytest.mark.parametrize(
    ("suffix", "damage", "words"),
    [
        (".so", lambda path: path.unlink(), "its .so file is missing"),
        (".json", lambda path: path.unlink(), "its .json file is missing"),
        (".info", lambda path: path.unlink(), "its .info file is missing"),
        (".so", cut, "SHA-256"),
        (".so", lambda path: path.write_text("hello"), "no shared library"),
        (".so", replaced_by_good, "SHA-256"),
        (".json", replaced_by_good, "for the kernel 'good_kernel'"),
        (".info", replaced_by_good, "another kernel, 'good'"),
        (".json", lambda path: path.write_text("{"), "bad.json"),
        (".json", lambda path: path.write_text("[]"), "JSON object"),
        (".info", cut, "line"),
    ],
)
def test_a_damaged_entry_gets_a_message_and_the_rest_are_audited(cache, suffix, damage, words):
    store(cache, "good")
    damage(store(cache, "bad").with_suffix(suffix))
    done = cli("audit", cache, "--run", "--format=json")
    bad, good = json_lines(done)
    assert (done.returncode, bad["status"], good["execution"]) == (2, "invalid", "match")
    assert words in bad["error"]
    assert done.stderr.count("bad.info") <= 1 + words.count(".info")


def test_a_binary_comes_from_the_cache_even_with_akg(cache, fake_akg):
    store(cache, "wrong", "z[i] = 0")
    (record,) = json_lines(cli("audit", cache, "--run", "--akg", fake_akg, "--format=json"))
    assert record["execution"] == "mismatch"


@pytest.mark.parametrize(("first", "status"), [(0, "match"), (1 << 17, "mismatch")])
def test_a_long_sum_may_round_as_akgs_does_but_not_lose_terms(cache, first, status):
    size, b = 15 << 20, on_cpu("sum")
    x = b.input("x", [size])
    kernel = b.build(b.op("ReduceSum", b.op("Mul", x, x), axis=[0], keep_dims=False))
    text = f"""int k_kernel(float **a) {{
      float lanes[8] = {{0}}, *x = a[1];
      for (int i = {first}; i < {size}; i++) lanes[i % 8] += x[i] * x[i];
      for (int i = *a[2] = 0; i < 8; i++) *a[2] += lanes[i];
      return 0;
    }}"""
    assert akgfix.audit(store(cache, "k", "", kernel, text), run=True).execution.status == status


@pytest.mark.parametrize(("offset", "status"), [(0, "match"), (0.001, "mismatch")])
def test_a_half_tanh_may_cancel_as_akgs_does(cache, offset, status):
    b = on_cpu("tanh")
    kernel = b.build(b.op("Tanh", b.input("x", [4096], "float16")))
    text = f"""float expf(float);
    int k_kernel(_Float16 **a) {{
      for (int i = 0; i < 4096; i++) {{
        float x = a[1][i];
        _Float16 e = expf(x < 0 ? 2 * x : -2 * x), less = 1 - e, more = 1 + e;
        a[2][i] = (x < 0 ? -less : less) / more + {offset};
      }}
      return 0;
    }}"""
    assert akgfix.audit(store(cache, "k", "", kernel, text), run=True).execution.status == status


def test_a_run_ranks_by_measured_time(cache, monkeypatch):
    for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        monkeypatch.delenv(name, raising=False)
    store(cache, "a_quick"), store(cache, "b_slow", "if (!i) usleep(3000)")
    unjudged = cli("audit", cache)
    assert "Speed was not judged" in unjudged.stdout and "or slow" not in unjudged.stdout
    assert "OMP_WAIT_POLICY=passive" in unjudged.stdout
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    timed = cli("audit", cache, "--run")
    first, why = timed.stdout.partition("\nslow")[2].splitlines()[:2]
    assert "b_slow" in first and "filter 0 can have" in why
    assert "OMP_WAIT_POLICY" not in timed.stdout
    pace = json_lines(cli("audit", cache / "b_slow.info", "--run", "--format=json"))[0]["pace"]
    assert pace["seconds"] > 3e-3 > pace["limit_seconds"] > 0
