"""`match` means it: wrong arithmetic is caught, and told with its inputs and its operator.

Each cached binary is a line or two of C, which is right or has one fault.
"""

import os
import signal
import subprocess
import threading
from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix.akg.audit import execution
from akgfix.binaries.own import own_binary, own_schedule
from akgfix.ops.meaning import evaluate
from akgfix.runtime import cached
from akgfix.testing.inputs import draw
from akgfix.testing.slabs import parts_of
from tests.akg.test_cache import store
from tests.support import cli, json_lines
from tests.targets import on_cpu

pytestmark = pytest.mark.cc
TYPES = {"float32": "float", "float16": "_Float16", "bool": "_Bool", "int32": "int"}
TYPES["uint8"] = "unsigned char"
N = 120


def entry(cache, make, value, name="k", **inputs):
    """`make` gives y, and `value` is C for y[i]. An input is a shape, or a shape and a dtype."""
    b, specs = on_cpu(name), inputs or {"x": [N]}
    tensors = [b.input(n, *(s if isinstance(s, tuple) else [s])) for n, s in specs.items()]
    kernel = b.build(y := b.named(make(b, *tensors), "y"))
    pointers = (
        f"{TYPES[t.dtype.name]} *{t.name} = a[{n}];" for n, t in enumerate([*tensors, y], 1)
    )
    text = f"""#include <math.h>
    #include <stdint.h>
    #include <xmmintrin.h>
    int {name}_kernel(void **a) {{
      {" ".join(pointers)}
      for (int i = 0; i < {y.size}; i++) y[i] = {value};
      return 0;
    }}"""
    return store(cache, name, "", kernel, text)


def outcome(info, **options):
    audit = akgfix.audit(info, run=True, **options)
    return [found.code for found in audit.findings] or audit.execution.status


def op(name, *more, **attrs):
    return lambda b, *tensors: b.op(name, *tensors, *more, **attrs)


def relu6(b, x):
    return b.op("Minimum", b.op("Maximum", x, 0.0), 6.0)


def behind_flags(b, x, step, limit):
    late = b.op("Select", b.op("Equal", limit, 3.0), b.op("Mul", x, 0.5), x)
    return b.op("Select", b.op("Greater", b.op("Add", step, 1.0), 10000.0), late, b.op("Neg", x))


def bucket(b, x):
    return b.op("Cast", b.op("RealDiv", x, 41.0), dst_type="int32")


def compensation(b, x, z):
    return b.op("Sub", b.op("Sub", b.op("Add", x, z), x), z)


def adam_step(b, x, z):
    return b.op("RealDiv", x, b.op("Add", b.op("Sqrt", z), 1e-8))


def variance(b, x):
    centred = b.op("Sub", x, b.op("Mul", b.op("ReduceSum", x, axis=[1], keep_dims=True), 1 / 16))
    return b.op("ReduceSum", b.op("Mul", centred, centred), axis=[1])


def clipped(b, x, norm):
    return b.op("RealDiv", x, b.op("Maximum", b.op("Sqrt", norm), 5.0))


def weighted_loss(b, x, z):
    return b.op("ReduceSum", b.op("Mul", b.op("Maximum", b.op("Tanh", x), 0.0), z), axis=[0])


def folded(start, step, count, kind="float"):
    return f"({{ {kind} s = {start}; for (int j = 0; j < {count}; j++) s = {step}; s; }})"


TWO, FLAGS = {"x": [N], "z": [N]}, {"x": [N], "step": [1], "limit": [1]}
ROW, COLUMN = "x[16 * i + j]", "x[8 * j + i]"
MEAN = folded(0, f"s + {ROW} / 16", 16)
SQUARES = folded(0, f"s + {ROW} * {ROW}", 16)
DEVIATIONS = folded(0, f"s + ({ROW} - m) * ({ROW} - m)", 16)
ARGMAX = folded(0, f"{ROW} > x[16 * i + s] ? j : s", 16, "int")
FIRST_NAN = f"isnan(x[16 * i]) ? NAN : {folded('%s', f'{ROW} > s ? {ROW} : s', 16)}"
# The graph, its inputs, right C, wrong C, the finding, and words of its cause.
FAULTS = {
    "no 6 in relu6": (
        relu6,
        {},
        "fminf(x[i] > 0 ? x[i] : 0, 6)",
        "x[i] > 0 ? x[i] : 0",
        "mismatch",
        "",
    ),
    "a tie": (op("Less", 1234.5), {}, "x[i] < 1234.5f", "x[i] <= 1234.5f", "mismatch", ""),
    "isnan": (op("IsNan"), {}, "x[i] != x[i]", "0", "mismatch", ""),
    "isinf": (op("IsInf"), {}, "fabsf(x[i]) == INFINITY", "x[i] == INFINITY", "mismatch", ""),
    "isfinite": (op("IsFinite"), {}, "x[i] - x[i] == 0", "1", "mismatch", ""),
    "behind flags": (
        behind_flags,
        FLAGS,
        "*step + 1 > 1e4f ? x[i] * (*limit == 3 ? .5f : 1) : -x[i]",
        "*step + 1 > 1e4f ? x[i] : -x[i]",
        "mismatch",
        "",
    ),
    "a clipped norm": (
        clipped,
        {"x": [N], "norm": [1]},
        "x[i] / fmaxf(sqrtf(*norm), 5)",
        "x[i] / (sqrtf(*norm) < 6 ? fmaxf(sqrtf(*norm), 5) : 6)",
        "mismatch",
        "",
    ),
    "a fault that cancels": (
        weighted_loss,
        {"x": [1 << 17], "z": [1 << 17]},
        folded(0, "s + fmaxf(tanhf(x[j]), 0) * z[j]", 1 << 17),
        folded(0, "s + fmaxf(tanhf(x[j]), x[j] < 0 ? -1e-2f : 0) * z[j]", 1 << 17),
        "mismatch",
        "",
    ),
    "a large remainder": (
        op("FloorMod", 7.0),
        {},
        "({ double r = x[i] - floor(x[i] / 7.) * 7; fabs(r) < 7 ? r : fmod(x[i], 7); })",
        "x[i] - floorf(x[i] / 7) * 7",
        "mismatch",
        "own type",
    ),
    "integers through floats": (
        op("Maximum", 2),
        {"x": ([N], "int32")},
        "x[i] > 2 ? x[i] : 2",
        "fmaxf(x[i], 2)",
        "mismatch",
        "",
    ),
    "a row of the greatest byte": (
        op("ReduceMin", axis=[1]),
        {"x": ([8, 16], "uint8")},
        folded(255, f"{ROW} < s ? {ROW} : s", 16),
        folded(254, f"{ROW} < s ? {ROW} : s", 16),
        "mismatch",
        "",
    ),
    "an epsilon": (
        adam_step,
        TWO,
        "x[i] / (sqrtf(z[i]) + 1e-8f)",
        "x[i] / (sqrtf(z[i]) + 1e-9f)",
        "mismatch",
        "",
    ),
    "multiples": (bucket, {}, "x[i] / 41", "x[i] * (1.f / 41)", "mismatch", "reciprocal"),
    "kahan": (compensation, TWO, "x[i] + z[i] - x[i] - z[i]", "0", "mismatch", "cancels"),
    "a large mean": (
        variance,
        {"x": [8, 16]},
        f"({{ float m = {MEAN}; {DEVIATIONS}; }})",
        f"({{ float m = {MEAN}; {SQUARES} - 16 * m * m; }})",
        "mismatch",
        "",
    ),
    "a long half sum": (
        op("ReduceSum", axis=[0], keep_dims=False),
        {"x": ([5000, 8], "float16")},
        folded(0, f"s + {COLUMN}", 5000),
        folded(0, f"s + {COLUMN}", 5000, "volatile _Float16"),
        "mismatch",
        "float16",
    ),
    "zeros for a sum": (
        op("ReduceSum", axis=[1]),
        {"x": ([32, 32768], "float16")},
        folded(0, "s + x[32768 * i + j]", 32768),
        "0",
        "mismatch",
        "",
    ),
    "a lost term": (
        op("ReduceSum", axis=[1]),
        {"x": [2, 1 << 18]},
        folded(0, "s + x[(i << 18) + j]", 1 << 18),
        folded(0, "s + x[(i << 18) + j] * (j != 777)", 1 << 18),
        "mismatch",
        "",
    ),
    "rows for columns": (
        op("Select"),
        {"c": ([8], "bool"), "x": [8, 8], "z": [8, 8]},
        "c[i % 8] ? x[i] : z[i]",
        "c[i / 8] ? x[i] : z[i]",
        "mismatch",
        "first axis",
    ),
    "log of zero": (
        op("Log"),
        {},
        "logf(x[i])",
        "x[i] ? logf(x[i]) : NAN",
        "special-values",
        "log",
    ),
    "log of infinity": (
        op("Log"),
        {},
        "logf(x[i])",
        "logf(x[i] > 3.4e38f ? 3.4e38f : x[i])",
        "special-values",
        "log",
    ),
    "exp overflows": (
        op("Exp"),
        {},
        "expf(x[i])",
        "expf(x[i] > 88.8f ? 88 : x[i])",
        "special-values",
        "exp",
    ),
    "times zero": (op("Mul", 0.0), {}, "x[i] * 0", "0", "special-values", "x * 0"),
    "not equal": (
        op("NotEqual"),
        TWO,
        "x[i] != z[i]",
        "x[i] < z[i] || x[i] > z[i]",
        "special-values",
        "!=",
    ),
    "relu of nan": (
        op("Maximum", 0.0),
        {},
        "x[i] > 0 ? x[i] : 0",
        "x[i] < 0 ? 0 : x[i]",
        "special-values",
        "",
    ),
    "a finite start": (
        op("ReduceMax", axis=[1], keep_dims=False),
        {"x": [8, 16]},
        FIRST_NAN % "-INFINITY",
        FIRST_NAN % "-3.4028235e38f",
        "special-values",
        "finite number",
    ),
    "no argmax": (
        op("Argmax", axis=1),
        {"x": [8, 16]},
        ARGMAX,
        f"({{ int k = {ARGMAX}; x[16 * i + k] == -INFINITY ? -1 : k; }})",
        "special-values",
        "-1",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_right_code_matches_and_the_wrong_one_is_told(cache, name):
    make, inputs, right, wrong, code, cause = FAULTS[name]
    assert outcome(entry(cache, make, right, "right", **inputs)) == "match"
    info = entry(cache, make, wrong, "wrong", **inputs)
    audit = akgfix.audit(info, run=True)
    (found,) = audit.findings
    assert (audit.execution.status, found.code) == ("mismatch", code)
    assert cause in found.cause if cause else not found.cause
    if code == "special-values":
        assert outcome(info, finite_only=True) == "match"


def test_a_finding_has_the_values_and_the_operator(cache):
    def masked(b, x, z):
        return b.op("Add", b.op("Transpose", x, perm=[1, 0]), b.op("Log", z, name="mask"))

    value = "x[i % 6 * 20 + i / 6] + (z[i % 6] ? logf(z[i % 6]) : NAN)"
    entry(cache, masked, value, x=[6, 20], z=[6])
    done = cli("audit", cache, "--run", "--format=json")
    (record,) = json_lines(done)
    (found,), witness = record["findings"], record["findings"][0]["witness"]
    (row, column), (x, z) = witness["element"], witness["inputs"]
    assert (done.returncode, found["code"], record["execution"]) == (
        1,
        "special-values",
        "mismatch",
    )
    assert (x["tensor"], x["index"], z["index"], float(z["value"])) == (
        "x",
        [column, row],
        [column],
        0,
    )
    assert (witness["expected"], witness["actual"], witness["operator"]) == ("-inf", "nan", "Log")
    assert record["blamed"] == [{"op": "Log", "output": "mask"}]
    assert f"z[{column}] = {z['value']}" in found["message"]
    assert cli("audit", cache, "--run", "--finite-only").returncode == 0


def test_ordinary_faults_come_first_and_one_cause_is_told_once(cache):
    for name in ("a", "c"):
        entry(cache, op("Log"), "x[i] ? logf(x[i]) : NAN", name)
    entry(cache, op("Mul", 0.0), "0", "b"), entry(cache, op("Neg"), "x[i]", "d")
    lines = cli("audit", cache, "--run").stdout.splitlines()
    assert lines[0] == "4 kernels: 1 wrong, 3 wrong at special values."
    rows = [n for n, line in enumerate(lines) if line.endswith(".info")]
    assert [lines[n][-6] for n in rows] == [*"dacb"]
    assert "2 kernels: AKG's log" in lines[rows[1] + 1] and lines[rows[2] + 1] == "    the same"


@pytest.mark.parametrize(
    ("make", "inputs", "value"),
    [
        (op("Cast", dst_type="uint8"), {}, "x[i] > -1 && x[i] < 256 ? x[i] : 77"),
        (op("Cast", dst_type="int32"), {}, "fabsf(x[i]) < 2e9f ? x[i] : 5"),
        (op("RealDiv"), {"x": ([N], "int32"), "z": ([N], "int32")}, "x[i] / z[i]"),
        (
            lambda b, x, z: b.op("Mod", x, b.op("Sub", x, z)),
            {"x": ([N], "int32"), "z": ([N], "int32")},
            "x[i] % (x[i] - z[i])",
        ),
        (op("Exp"), {}, "x[i] > 88.38f ? INFINITY : x[i] < -87.4f ? 0 : expf(x[i])"),
        (lambda b, x: b.op("Greater", b.op("Mul", x, 1e-38), 0.0), {}, "x[i] * 1e-38f > 1.17e-38f"),
    ],
)
def test_an_open_case_is_no_finding(cache, make, inputs, value):
    assert outcome(entry(cache, make, value, **inputs)) == "match"


@pytest.mark.parametrize(
    ("make", "value", "words"),
    [
        (lambda b, x: b.op("Sqrt", b.op("Sub", -1.0, b.op("Abs", x))), "NAN", "never finite"),
        (lambda b, x: b.op("Equal", b.op("Sin", x), 7.0), "0", "always 0"),
        (
            lambda b, x: b.op(
                "Sub",
                b.op("Exp", b.op("Tanh", x)),
                b.op("Exp", b.op("Mul", b.op("Tanh", x), 1.00001)),
            ),
            "0",
            "zeros would pass",
        ),
    ],
)
def test_a_run_that_a_constant_passes_is_no_match(cache, make, value, words):
    run = akgfix.audit(entry(cache, make, value), run=True, finite_only=True).execution
    assert (run.status, "proves nothing" in run.reason, words in run.reason) == (
        "skipped",
        True,
        True,
    )


def test_the_operand_of_a_softplus_takes_both_signs_on_the_first_set():
    b = on_cpu("k")
    x = draw(b.build(b.op("Log", b.op("Add", b.op("Exp", b.input("x", [N])), 1.0))))["x"]
    assert x.min() < -1 and x.max() > 1


def test_a_result_that_is_meant_to_be_a_constant_matches(cache):
    assert outcome(entry(cache, op("ZerosLike"), "0")) == "match"


def test_the_users_inputs(cache, tmp_path):
    info = entry(cache, op("Log"), "x[i] == 4321 ? 1 : x[i] ? logf(x[i]) : NAN")
    for value, status in ((2, 0), (4321, 1), (0, 1)):
        np.savez(path := tmp_path / "in.npz", x=np.full(N, value, "f"))
        done = cli("audit", info, "--inputs", path, "--format=json")
        codes = [found["code"] for found in json_lines(done)[0]["findings"]]
        assert (done.returncode, codes) == (status, ["mismatch"] if status else [])
    np.savez(path, z=np.zeros(N, "f"))
    done = cli("audit", info, "--inputs", path)
    assert (done.returncode, "in.npz: there is no array for the input x" in done.stderr) == (
        2,
        True,
    )
    entry(cache, op("Neg"), "-x[i]", "other")
    assert "exactly one kernel" in cli("audit", cache, "--inputs", path).stderr


@pytest.mark.parametrize(
    ("value", "finite_only", "status"),
    [(0, False, "match"), (0, True, "skipped"), (-1, False, "skipped"), (2, True, "match")],
)
def test_the_users_inputs_must_leave_something_to_compare(cache, value, finite_only, status):
    info, inputs = entry(cache, op("Log"), "logf(x[i])"), {"x": np.full(N, value, "f")}
    audit = akgfix.audit(info, inputs=inputs, finite_only=finite_only)
    assert audit.execution.status == status
    assert ("match on finite values" in akgfix.to_text(audit)) == (value == 2)


def test_a_report_tells_of_special_values_and_of_what_akg_never_built(cache, tmp_path):
    def report(*options):
        done = cli("report", cache, "-o", tmp_path / "r.html", *options)
        return done.returncode, "left only the .info" in (tmp_path / "r.html").read_text()

    info = entry(cache, op("Log"), "x[i] ? logf(x[i]) : NAN")
    assert (report("--run"), report("--run", "--finite-only")) == ((1, False), (0, False))
    akgfix.save(replace(akgfix.load(info), name="other"), cache / "other.info")
    assert report() == (1, True)


def test_the_users_inputs_may_be_an_undefined_case(cache):
    info = entry(cache, op("RealDiv"), "x[i] / z[i]", x=([4], "int32"), z=([4], "int32"))
    run = akgfix.audit(info, inputs={"x": np.ones(4, "i"), "z": np.zeros(4, "i")}).execution
    assert (run.status, "undefined" in run.reason) == ("skipped", True)


# The conditions of use


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("_mm_getcsr() & 0x8040 ? 0 : -x[i]", "with subnormals flushed"),
        ("({ _mm_load_ps(x); (uintptr_t)x % 32 ? 0 : -x[i]; })", "is 0.0"),
    ],
)
def test_code_that_is_right_only_in_a_laboratory(cache, value, words):
    assert words in akgfix.audit(entry(cache, op("Neg"), value), run=True).execution.reason


def test_both_versions_of_our_library_are_run(cache):
    b = on_cpu("k")
    loop = "int k_kernel%s(float **a) { for (int i = 0; i < 9; i++) a[2][i] = %s a[1][i]; }"
    text = loop % ("", "-") + loop % ("_baseline", "")
    info = store(cache, "k", "", b.build(b.op("Neg", b.input("x", [9]))), text)
    assert "for older processors" in akgfix.audit(info, run=True).execution.reason


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_every_half_survives_a_thread_that_flushes(compiler, monkeypatch):
    if subprocess.run(["which", compiler], capture_output=True).returncode:
        pytest.skip(f"{compiler} is not on the PATH")
    monkeypatch.setenv("CC", compiler)
    b = on_cpu("k")
    kernel = b.build(b.op("Cast", b.input("x", [65539], "float16"), dst_type="float32"))
    halves = {"x": np.arange(65539).astype(np.uint16).view(np.float16)}
    run = execution.execute_binary(
        kernel, own_binary(own_schedule(kernel)), execution.RunOptions(inputs=halves)
    )
    assert run.status == "match", run.reason


def test_time_spent_waiting_for_a_core_is_no_hang(cache, monkeypatch):
    """The kernel is stopped for longer than its patience, as on a very busy machine."""
    info = entry(cache, op("Neg"), "({ static int n; if (!n++) kill(getpid(), 19); -x[i]; })")
    monkeypatch.setattr(execution, "_patience", lambda _: 0.5)
    serving = cached.serving

    def woken_later(command, seconds):
        threading.Timer(1.5, os.system, [f"pkill -{signal.SIGCONT.value} -f {command[1]}"]).start()
        return serving(command, seconds)

    monkeypatch.setattr(cached, "serving", woken_later)
    assert outcome(info) == "match"


def test_a_kernel_that_sleeps_for_ever_hangs(cache, monkeypatch):
    monkeypatch.setattr(execution, "_patience", lambda _: 0.5)
    assert "it hangs" in akgfix.audit(entry(cache, op("Neg"), "pause()"), run=True).execution.reason


# Slabs


def normalized_heads(b):
    x = b.op("Reshape", b.input("x", [6 * 70, 900]), shape=[6, 70, 900])
    shifted = b.op(
        "Sub",
        b.op("Add", x, b.input("bias", [900])),
        b.op("ReduceMax", x, axis=[2], keep_dims=True),
    )
    return [b.op("Transpose", shifted, perm=[1, 0, 2]), b.op("Neg", b.input("apart", [300_001]))]


def column_maxima(b):
    w = b.input("w", [3001])
    return [b.assign(w, b.op("Add", w, b.op("ReduceMax", b.input("x", [100, 3001]), axis=[0])))]


def outer_product(b):
    return [b.op("Mul", b.input("x", [700, 1]), b.input("z", [1, 900]))]


@pytest.mark.parametrize("make", [normalized_heads, column_maxima, outer_product])
def test_slabs_give_every_element_of_the_whole(make):
    b = on_cpu("k")
    kernel = b.build(*make(b))
    whole = evaluate(kernel, inputs := draw(kernel))
    pieced = {name: np.full_like(array, np.nan) for name, array in whole.items()}
    for part in parts_of(kernel):
        assert part.cover.slab is not part.kernel
        for cut, where in [
            (part.sample, part.sample.last),
            *((part.cover, at) for at in part.cover.places()),
        ]:
            given = {t.name: inputs[t.name][where[t.name]] for t in cut.slab.inputs}
            for name, array in evaluate(cut.slab, given).items():
                np.testing.assert_array_equal(array, whole[name][where[name]])
                pieced[name][where[name]] = array
    assert all(np.array_equal(pieced[name], whole[name]) for name in whole)


def test_one_wrong_element_of_a_large_kernel_is_found_at_its_place(cache):
    info = entry(cache, op("Neg"), "i == 1234567 ? 9 : -x[i]", x=[1500, 2000])
    run = akgfix.audit(info, run=True).execution
    assert (run.mismatch.index, run.values[0].index) == ((617, 567),) * 2


# With the real AKG


@pytest.mark.akg
@pytest.mark.parametrize(
    ("name", "process", "code"),
    [
        *(
            (name, "cpu", "special-values")
            for name in (
                "log of zero",
                "exp overflows",
                "times zero",
                "not equal",
                "a finite start",
            )
        ),
        *(
            (name, "cpu", "mismatch")
            for name in ("multiples", "kahan", "a long half sum", "rows for columns")
        ),
        ("no argmax", "cuda", "special-values"),
    ],
)
def test_akg_has_these_faults(cache, name, process, code):
    make, inputs, right, _, _, cause = FAULTS[name]
    kernel = akgfix.load(entry(cache, make, right, **inputs))
    kernel = kernel if process == "cpu" else replace(kernel, process=process, target_info={})
    audit = akgfix.audit(kernel, run=True)
    *proved, found = (f for f in audit.findings if f.severity == "error")
    assert found.code == code and len(proved) == (audit.code_proof.status == "refuted")
    assert proved or code == "special-values" or process == "cuda"  # the proof needs no run
    if name in ("a finite start", "no argmax"):  # the drawn sets show its fault at NaN first
        found = akgfix.audit(kernel, inputs={"x": np.full((8, 16), -np.inf, "f")}).execution.blame
    assert cause in found.cause


@pytest.mark.parametrize("with_akg", [False, pytest.param(True, marks=pytest.mark.akg)])
@pytest.mark.parametrize(("inner", "crashes"), [("Log", True), ("Neg", False)])
def test_akgs_crash_on_a_sum_of_clamped_functions_is_predicted(inner, crashes, with_akg):
    b = on_cpu("k")
    clamped = b.op("Maximum", b.op(inner, b.input("x", [8, 50])), 0.0)
    kernel = b.build(b.op("ReduceSum", clamped, axis=[1], keep_dims=False))
    found = (akgfix.audit if with_akg else akgfix.analyze)(kernel).findings
    assert any(f.code == "abort" and "math function" in f.message for f in found) == crashes
    assert akgfix.fix(kernel).note.startswith("no rewrite repairs it") == crashes
