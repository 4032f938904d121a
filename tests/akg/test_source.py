"""The proof of AKG's CUDA source, and its runs: on what AKG wrote for kernels of our own."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.akg.audit.execution import RunOptions, execute_code
from akgfix.akg.audit.kernel import audit_dump
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.dumps.files import Dump, kernel_of
from akgfix.akg.source.code import Code, code_of, widest_vector
from akgfix.akg.source.proof import prove_code
from akgfix.akg.source.run import cubin
from tests import edits
from tests.support import ROOT, cli, json_lines

SOURCES = ROOT / "tests" / "sources"
RUN = "scale_in_vectors transpose_half squares_by_row atomic_columns two_groups any_nan".split()
FINITE = RunOptions(finite_only=True)
SOUND = (
    *RUN,
    *"bias_with_tail stitched_rows centred_rows padded times_zero long_vectors one_step".split(),
)


def case(name, *replacements):
    dump = Dump(SOURCES, name, ())
    code = code_of(dump)
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in code.text
        code = replace(code, text=code.text.replace(old, new, 1))
    return kernel_of(dump), code


def audited(name):
    return audit_dump(Dump(SOURCES, name, ()))


def by_hand(body, shape=(64,), threads=64, blocks=1, parameters="", workspace=(), make=None):
    """Source for y = -x, or for what `make` does with x."""
    b = Builder("k")
    x = b.input("x", shape)
    kernel = b.build(make(b, x) if make else b.op("Neg", x, name="y"))
    body = re.sub(r"\btx\b", "((int)threadIdx.x)", re.sub(r"\bbx\b", "((int)blockIdx.x)", body))
    text = f'extern "C" __global__ void k(float* x, float* y{parameters}) {{\n{body}\n}}\n'
    return kernel, Code(text, Dimensions((blocks, 1, 1), (threads, 1, 1)), workspace)


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_is_proved(name):
    audit = audited(name)
    assert (audit.code_proof.status, audit.findings) == ("proved", ())


@pytest.mark.cc
@pytest.mark.parametrize("name", RUN)
def test_sound_code_matches(name):
    run = execute_code(*case(name), how=FINITE)
    assert (run.status, run.blocks[0] / run.blocks[1]) == ("match", 1)


@pytest.mark.cc
def test_akgs_compensated_sum_is_wrong_at_infinity():
    run = execute_code(*case("squares_by_row"))
    assert (run.code, run.mismatch.expected, run.mismatch.actual) == (
        "special-values",
        "inf",
        "nan",
    )
    assert "compensated sum" in run.blame.cause


@pytest.mark.cc
@pytest.mark.parametrize(
    ("make", "value", "cause"),
    [
        (
            lambda b, x: b.op("Floor", b.op("RealDiv", x, 3.0)),
            "floorf(x[tx] * 3.333333e-01f)",
            "reciprocal",
        ),
        (
            lambda b, x: b.op("Equal", x, -3.4028234663852886e38, out_dtype="float32"),
            "x[tx] == -3.402823e+38f",
            "seven digits",
        ),
    ],
)
def test_a_constant_of_seven_digits_is_no_rounding_before_a_step(make, value, cause):
    run = execute_code(*by_hand(f"y[tx] = {value};", make=make))
    assert (run.status, run.code, cause in run.blame.cause) == ("mismatch", "mismatch", True)


@pytest.mark.cc
def test_a_branch_that_a_constant_turns_off_is_refuted():
    kernel, code = by_hand("y[tx] = -(0 ? x[tx] : 1.0f);")
    assert (prove_code(kernel, code).status, execute_code(kernel, code).status) == (
        "refuted",
        "mismatch",
    )


@pytest.mark.cc
@pytest.mark.parametrize(
    ("name", "code", "tensor", "words", "run"),
    [
        ("pad_of_bytes", "wrong-parameter", "y", "as int*, so the code reaches 4 times", "overrun"),
        ("round_to_float", "wrong-parameter", "y", "taken for int32", "y[0] is"),
        ("sum_of_itself", "wrong-dependence", "m", "no line reads x", "m[0] is"),
        ("skipped_sum", "skipped-elements", "y", "AKG ignores skip_mode", "y[0, 0] is"),
        ("shift_in_place", "race", "x", "different blocks", "x["),
        ("product_with_bias", "skipped-elements", "y", "no thread writes y[0, 1]", "the emulator"),
    ],
)
def test_what_akg_gets_wrong(name, code, tensor, words, run):
    (found,) = audited(name).findings
    assert (found.code, found.severity, found.witness.tensor) == (code, "error", tensor)
    assert words in found.message
    assert "akgfix fix" not in found.remedy
    assert execute_code(*case(name)).reason.startswith(run)


def test_blocks_that_repeat_the_whole_loop():
    audit = audited("all_blocks_repeat")
    (found,) = audit.findings
    assert (audit.code_proof.status, found.code, found.severity) == (
        "proved",
        "repeated-work",
        "warning",
    )
    assert "45,000 blocks" in found.message


def test_zeros_that_are_added_outside_a_shared_array_are_harmless():
    audit = audited("idle_columns")
    assert [(f.code, f.severity) for f in audit.findings] == [("out-of-bounds", "warning")]
    assert audit.code_proof.status == "proved"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "acc_0[0], 128);",
            "acc_0[0], 128); red_buf0[threadIdx.y * 128 + threadIdx.x] = 1.0f;",
            "meanwhile",
        ),
        (
            "float acc_0[1];",
            "float acc_0[1]; __shared__ half h[1]; h[0] = (half)1.0f;",
            "whose bits",
        ),
    ],
)
def test_those_zeros_may_harm_another_array(old, new, words):
    proof = prove_code(*case("idle_columns", old, new))
    assert (proof.status, proof.cause, words in proof.reason) == ("unknown", "layout", True)


@pytest.mark.parametrize(
    ("name", "old", "new", "check", "place"),
    [
        (
            "bias_with_tail",
            "bias[((int)threadIdx.x)]",
            "bias[((int)threadIdx.x) + 1]",
            "bounds",
            (3, 0, 74, "bias", None),
        ),
        (
            "bias_with_tail",
            "bias[((int)threadIdx.x)]",
            "bias[((int)threadIdx.x) / 2]",
            "dependence",
            (3, 0, 1, "y", (0, 1)),
        ),
        ("scale_in_vectors", "(x + (", "(x + 1 + (0 * ", "aligned", (4, 0, 0, "x", (0, 1))),
        ("scale_in_vectors", "x_local[4];", "x_local[3];", "bounds", (4, 0, 0, "x_local", None)),
        ("transpose_half", "__syncthreads();", "", "race", (5, 0, 1, "x_shared", (1,))),
        ("transpose_half", "<= 89)", "<= 88)", "unwritten", (9, 0, 800, "y", (89, 0))),
        (
            "transpose_half",
            "__syncthreads();",
            "if (threadIdx.x < 7) __syncthreads();",
            "race",
            (7, 0, 7, "", None),
        ),
        ("squares_by_row", "<= 299", "<= 298", "dependence", (24, 0, 0, "y", (0,))),
        ("squares_by_row", "kahan_c0[0] = 0.000000e+00f;", "", "unwritten", (24, 0, 0, "y", (0,))),
        (
            "atomic_columns",
            "== 0) {\n    (void)",
            "<= 1) {\n    (void)",
            "dependence",
            (22, 0, 0, "sums", (0,)),
        ),
        ("two_groups", "threadIdx.x) < 32", "threadIdx.x) < 31", "race", (24, 0, 31, "", None)),
        ("padded", "(3 <= ", "(4 <= ", "dependence", (5, 0, 3, "y", (1, 3))),
    ],
)
def test_a_refutation_says_where(name, old, new, check, place):
    (w,) = prove_code(*case(name, old, new)).witnesses
    assert (w.check, (w.line, w.block[0], w.thread[0], w.tensor, w.element)) == (check, place)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (
            "squares_by_row",
            "] * x[(((((int)blockIdx.y) * 300) + (cc3 * 256))",
            "] * x[(((((int)blockIdx.y) * 300) + (cc3 * 0))",
            "term by term",
        ),
        ("squares_by_row", "256, 1, akg", "512, 1, akg", "line 21 has a reduction whose sizes"),
        (
            "scale_in_vectors",
            "extern",
            "#define x_local x\nextern",
            "before line 3 is not the prelude",
        ),
    ],
)
def test_edits_that_are_not_proved(name, old, new, words):
    proof = prove_code(*case(name, old, new))
    assert (proof.status, words in proof.reason) == ("unknown", True), proof


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("while (0) {}", "this while statement"),
        ("return;", "this return statement"),
        ('asm("exit;");', "this gnu asm expression"),
        ("#define y x", "this preproc def"),
        ("y[tx] = helper(x[tx]);", "this call expression"),
        ("y[tx] = -(x[tx] = 1.0f);", "this assignment expression"),
        ("y[tx] -= x[tx];", "this assignment expression"),
        ("y[tx] = -x[tx * tx];", "not quasi-affine"),
        ("y[tx] = -x[(int)x[0]];", "data decides"),
        ("y[tx] = -x[010];", "not quasi-affine"),
        ("y[tx] = -x[tx * 1000000000 / 1000000000];", "an overflow of int32"),
        ("if (threadIdx.x - 1 < 5) y[tx] = 0.0f;", "an overflow of uint32"),
        ("if (x[tx] < 0.0f) { y[tx] = 2.0f; }", "a branch that data decides"),
        ("for (int i = 0; i < 4; i += 2) {}", "a loop with this step"),
        ("for (int i = 0; i < 4; ++i) { i = 3; }", "no array element"),
        ("static float t[1];", "this declaration"),
        ("float x[64];", "a second declaration"),
        ("y[tx] = -((int*)x)[tx];", "a view of float32 as another type"),
        ("} __global__ void other() {", "code after the kernel"),
    ],
)
def test_what_the_reader_does_not_know_is_named_with_its_line(body, words):
    proof = prove_code(*by_hand(f"y[tx] = -x[tx];\n{body}"))
    assert (proof.status, proof.reason[:7], words in proof.reason) == (
        "unknown",
        "line 3 ",
        True,
    ), proof


def test_a_truncated_source_is_unknown():
    kernel, code = case("two_groups")
    for end in range(0, len(code.text.rstrip()), 7):
        proof = prove_code(kernel, replace(code, text=code.text[:end]))
        assert (proof.status, proof.cause) == ("unknown", "unreadable")
    deep = prove_code(*by_hand(f"y[tx] = -x[tx{' + 0' * 5000}];"))
    assert "nested too deeply" in deep.reason


@pytest.mark.parametrize(
    ("body", "options", "status"),
    [
        # C's division rounds towards zero.
        ("y[tx] = -x[tx + (tx - 70) / 71];", {}, "proved"),
        ("y[tx] = -x[(tx - 63) % 64 + 63];", {}, "proved"),
        (
            "for (int i = max(bx * 9, 0); i < min(bx * 9 + 9, 64); ++i) y[i] = -x[i];",
            {"threads": 1, "blocks": 8},
            "proved",
        ),
        ("y[tx] = -x[tx]" + " + 0.0f" * 3000 + ";", {}, "proved"),
        # All store the same, and each reads what it has stored itself.
        ("__shared__ float s[1]; s[0] = x[0]; y[0] = -s[0];", {"shape": (1,)}, "proved"),
        ("__shared__ float s[1]; s[0] = x[tx]; __syncthreads(); y[tx] = -s[0];", {}, "refuted"),
        ("y[tx] = -x[tx]; x[tx] = 0.0f;", {}, "refuted"),
        (
            "w[tx] = x[tx]; __syncthreads(); y[63 - tx] = -w[63 - tx];",
            {"parameters": ", float* w", "workspace": (256,)},
            "proved",
        ),
        (
            "w[tx] = x[tx]; y[tx] = -w[tx];",
            {"parameters": ", float* w", "workspace": (252,)},
            "refuted",
        ),
        ("y[tx] = -x[tx];", {"parameters": ", float* w"}, "refuted"),
        (
            "__shared__ char s[256]; float* f = (float*)(s + 0); half* h = (half*)(s + 2);"
            "f[tx] = x[tx]; h[0] = (half)0.0f; y[tx] = -f[tx];",
            {},
            "unknown",
        ),
        # To cancel an operand is no rounding: at 1e9 the composite gives 0.
        (
            "y[tx] = 1.0f;",
            {"make": lambda b, x: b.op("Sub", b.op("Add", x, 1.0), x, name="y")},
            "refuted",
        ),
        ("y[tx] = 1.0f;", {}, "refuted"),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_source_by_hand(body, options, status):
    proof = prove_code(*by_hand(body, **options))
    assert proof.status == status, proof


@pytest.mark.cc
@pytest.mark.parametrize("kind", edits.KINDS)
def test_no_edit_that_runs_wrong_is_proved(kind):
    statuses = set()
    for seed in range(int(os.environ.get("AKGFIX_EXAMPLES", 14))):
        kernel, code = case(SOUND[seed % len(SOUND)])
        if edit := edits.edited(code, kind, seed):
            statuses.add(status := prove_code(kernel, edit[0]).status)
            assert status != "proved" or execute_code(kernel, edit[0], how=FINITE).agreed, edit[1]
    assert "refuted" in statuses


@pytest.mark.cc
@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("transpose_half", "__syncthreads();", "", "is nan, expected"),
        ("scale_in_vectors", "(x + (", "(x + 1 + (", "misaligned access of 16 bytes"),
        ("bias_with_tail", "T_add_x_bias[", "T_add_x_bias[-1 + ", "writes offset -1 of y"),
        ("bias_with_tail", "T_add_x_bias[", "T_add_x_bias[(1 << 30) + ", "signal 11"),
        (
            "bias_with_tail",
            ") {",
            ") { if (threadIdx.x == 3) x[2] = 9.0f;",
            "x[0, 2] is overwritten",
        ),
        ("atomic_columns", "cc3 < 5", "cc3 < 4", "sums[0] is"),
        ("scale_in_vectors", "3.000000e+00f", "3.000020e+00f", "y[0, 0] is"),
    ],
)
def test_a_run_shows_the_fault(name, old, new, words):
    run = execute_code(*case(name, old, new))
    assert (run.status, words in run.reason) == ("mismatch", True), run


@pytest.mark.cc
def test_a_constant_of_seven_digits_matches():
    def make(b, x):
        return b.op("Mul", x, 1.00000045, name="y")

    assert execute_code(*by_hand("y[tx] = x[tx] * 1.000000e+00f;", make=make)).status == "match"


@pytest.mark.cc
def test_a_kernel_that_is_too_large_runs_a_sample_or_is_skipped():
    run = execute_code(*case("bias_with_tail"), seconds=0)
    assert (run.status, run.blocks) == ("match", (2, 37))
    assert (
        execute_code(*case("bias_with_tail", " + bias", " - bias"), seconds=0).status == "mismatch"
    )
    assert "ran out of time" in execute_code(*case("atomic_columns"), seconds=0).reason
    assert (
        "raise --memory"
        in execute_code(*case("all_blocks_repeat"), how=RunOptions(memory=64)).reason
    )


@pytest.fixture
def one_source(tmp_path):
    def copied(name):
        shutil.copytree(
            SOURCES / "kernel_meta",
            tmp_path / "akg_kernel_meta",
            ignore=lambda _, names: [n for n in names if not n.startswith(name)],
        )
        return tmp_path

    return copied


@pytest.mark.cc
def test_the_command_runs_code_only_when_asked(one_source):
    folder = one_source("shift_in_place")
    done = cli(
        "audit", folder, "--format=json", env={**os.environ, "CC": "false", "AKGFIX_AKG": ""}
    )
    (record,) = json_lines(done)
    assert (done.returncode, record["proof"], record["code_proof"]) == (1, "unknown", "refuted")
    assert record["code_witness"] == record["findings"][0]["witness"]
    assert (record["code_witness"]["line"], "execution" in record) == (10, False)
    (record,) = json_lines(
        cli("audit", folder, "--run", "--format=json", env={**os.environ, "AKGFIX_AKG": ""})
    )
    assert (record["execution"], record["blocks_share"], record["emulated"]) == (
        "mismatch",
        1,
        True,
    )
    assert [f["code"] for f in record["findings"]] == ["race", "mismatch"]


def test_the_report_marks_the_line(one_source):
    folder = one_source("shift_in_place")
    path = folder / "akg_kernel_meta" / "shift_in_place.cu"
    path.write_bytes(path.read_bytes().replace(b"{\n", b"{ // <script>\r\n", 1))
    html = akgfix.report(akgfix.audit(folder))
    (marked,) = re.findall(r'<mark data-line="(\d+)">(.*?)</mark>', html)
    assert (marked[0], marked[1].strip()[:15]) == ("10", "(( float4*)(x +")
    assert "// &lt;script&gt;" in html


def test_a_damaged_workspace_is_one_message(one_source):
    path = one_source("padded") / "akg_kernel_meta" / "padded.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"workspace": {"size": "4"}}))
    with pytest.raises(akgfix.InvalidError, match=r"padded\.json: its workspace gives no list"):
        akgfix.audit(path.parent)


def test_vectors_of_long():
    _, code = case("long_vectors")
    as_in_1_8 = code.text.replace("long long int", "long").replace("int4", "long2")
    assert widest_vector(code.text) == widest_vector(as_in_1_8) == 16


def test_what_the_composite_implies_is_predicted_and_not_promised_to_fix():
    for name, code in (("shift_in_place", "race"), ("skipped_sum", "miscompiled")):
        kernel, _ = case(name)
        (found,) = (f for f in akgfix.analyze(kernel).findings if f.predicted)
        assert (found.code, found.severity) == (code, "warning")
        assert akgfix.fix(kernel).note.startswith("no rewrite repairs it")
    b = Builder("k")
    x = b.input("x", [1])
    grown = b.op("Add", x, 1.0)
    spread = b.op("Mul", b.input("z", [1 << 16]), grown)
    kernel = b.build(b.op("InplaceAssign", x, grown, spread, fake_output=False))
    assert not akgfix.fix(kernel).changed
    remedies = [f.remedy for f in akgfix.analyze(kernel).findings if f.predicted]
    assert remedies
    assert not any(remedy.endswith("fix does") for remedy in remedies)


def test_select_and_where_take_columns_and_akg_takes_rows(tmp_path):
    inputs = {"c": np.arange(6) < 2, "x": np.ones((6, 6), "f"), "z": np.zeros((6, 6), "f")}
    y = akgfix.run(case("rows_by_condition")[0], inputs)["y"]
    assert y.sum(0).tolist() == [6, 6, 0, 0, 0, 0]
    (found,) = audited("rows_by_condition").findings
    assert (found.code, "along the first axis" in found.message) == ("wrong-dependence", True)
    helper = pytest.importorskip("onnx.helper")
    values = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in (*inputs.items(), ("y", inputs["x"]))
    ]
    graph = helper.make_graph(
        [helper.make_node("Where", list(inputs), ["y"])], "g", values[:3], values[3:]
    )
    (tmp_path / "where.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    assert akgfix.run(tmp_path / "where.onnx", inputs)["y"].sum(0).tolist() == [6, 6, 0, 0, 0, 0]


@pytest.mark.nvcc
def test_nvcc_takes_the_stand_ins_and_keeps_to_the_register_cap(tmp_path, monkeypatch):
    _, code = case("atomic_columns", "__syncthreads();", "float a[150]; MANY")
    many = "".join(f"a[{n}] = x[{n * 64}];" for n in range(150)) + "__syncthreads();"
    many += "".join(f"x[{n}] = a[{n}] * a[{149 - n}];" for n in range(150))
    code = Code(code.text.replace("MANY", many), Dimensions((1, 1, 1), (1024, 1, 1)))
    logs, run = [], subprocess.Popen.communicate
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--resource-usage")
    monkeypatch.setattr(
        subprocess.Popen, "communicate", lambda *a, **k: logs.append(run(*a, **k)) or logs[-1]
    )
    assert cubin(code, "sm_80", "", tmp_path).read_bytes().startswith(b"\x7fELF")
    assert b"Used 64 registers" in b"".join(logs[-1])


@pytest.mark.akg
def test_the_real_akg_with_its_prelude_and_its_headers():
    for name in ("two_groups", "atomic_columns"):
        audit = akgfix.audit(case(name)[0], run=True, finite_only=True)
        assert (audit.code_proof.status, audit.execution.status) == ("proved", "match")
        assert audit.headers == Akg(os.environ["AKGFIX_AKG"]).headers
    (only,) = akgfix.audit(case("one_step")[0]).filters
    assert (only.template, "reads a slice" in only.why) == ("PARTIAL_ELEM", True)


@pytest.mark.cc
@pytest.mark.parametrize("name", ["segment_sum", "segment_sum_in_place", "scatter_add"])
def test_a_scatter_adds_to_what_the_caller_put_there(name):
    assert execute_code(*case(name)).status == "match"
    assert execute_code(*case(name, "< 16)", "< 15)")).status == "mismatch"


def test_the_tree_of_a_scatter_is_no_ground_for_an_error():
    audit = akgfix.audit(ROOT / "tests" / "dumps" / "segment-sum")
    assert (audit.proof.status, audit.proof.cause, audit.findings) == ("unknown", "data", ())
