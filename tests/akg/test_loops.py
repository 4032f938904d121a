"""The proof of AKG's last CPU loops: on what AKG wrote for kernels of our own."""

import os
import shutil
import struct

import numpy as np
import pytest

import akgfix
from akgfix.akg.cpu.proof import prove_loops
from akgfix.ops.arguments import arguments_of
from akgfix.prove.arithmetic.table import CPU_EXP, CPU_TANH
from akgfix.runtime import cached
from tests import edits
from tests.loops.build import FOLDER, KERNELS
from tests.support import DUMPS, cli, json_lines
from tests.targets import on_cpu

X_AND_Y = "assert((num_args == 2)\n" + "".join(
    f"let {name} = tvm_struct_get(arg{n}, 0, 1)\n" for n, name in enumerate("xy")
)
PROVED = {
    **dict.fromkeys(("transpose", "scaled_difference"), ""),
    **dict.fromkeys(("product", "row_squares"), "any-order"),
    "softplus": "cpu-exp cpu-log",
    "squashed": "cpu-tanh",
    "row_maxima": "finite-start",
    "short_half_sum": "any-order half-sum",
    "masked": "zero-sign",
}
REFUTED = {
    "transpose_and_reshape": "which is unwritten",
    "double_transpose": "gives float64 to MatrixTranspose",
    "whole_part": "0 in place of 1, where x[0] = 41.0",
    "compensation": "makes y[0] 0.0",
    "long_half_sum": "2048.0 in place of 5000.0",
}


def texts(name):
    return [(FOLDER / f"{name}.{suffix}").read_text() for suffix in ("cc", "api", "ll")]


def proved(name, old="", new=""):
    loops, *rest = texts(name)
    assert old in loops
    return prove_loops(akgfix.load(FOLDER / f"{name}.info"), loops.replace(old, new, 1), *rest)


@pytest.mark.parametrize("name", PROVED)
def test_sound_loops_are_proved(name):
    proof = proved(name)
    assert (proof.status, " ".join(proof.rewrites)) == ("proved", PROVED[name])


@pytest.mark.parametrize("name", REFUTED)
def test_what_akg_gets_wrong_is_refuted(name):
    (witness,) = proved(name).witnesses
    assert REFUTED[name] in witness.message


@pytest.mark.parametrize(
    ("name", "old", "new", "check", "line"),
    [
        ("scaled_difference", " - z[ramp(256", " + z[ramp(256", "arithmetic", 8),
        ("scaled_difference", "x8(0.797885f)", "x8(0.797985f)", "arithmetic", 4),
        ("scaled_difference", "z[(2 + 256)]", "z[(1 + 256)]", "dependence", 9),
        ("scaled_difference", "z[(2 + 256)]", "z[(3 + 256)]", "bounds", 9),
        ("scaled_difference", "(cc1, 0, 32)", "(cc1, 0, 31)", "coverage", 4),
        ("row_squares", "(cc6, 0, 3)", "(cc6, 0, 2)", "dependence", 15),
        (
            "row_squares",
            "T_multiply_x_x_red[cc0] = 0f",
            "T_multiply_x_x_red[cc0] = 1f",
            "arithmetic",
            5,
        ),
        ("row_squares", "for (cc60", "for (cc61, 0, 1) {\n}\nfor (cc60", None, None),
        ("row_squares", "[ramp(0, 1, 8)] = x8(0f)", "[ramp(0, 1, 4)] = x4(0f)", "unwritten", 15),
        ("long_half_sum", "for (", "parallel (", "race", 5),
        ("transpose", "PI, 8, 4)", "PI, 4, 8)", "dependence", 13),
        ("masked", "!=", "<", "arithmetic", 2),
        (
            "masked",
            "= select((int32x8(",
            "= int32x8(x8(1))\nT_where[ramp(0, 1, 8)] = select((int32x8(",
            "type",
            2,
        ),
    ],
)
def test_an_edit_is_refuted_at_its_line(name, old, new, check, line):
    proof = proved(name, old, new)
    assert [(w.check, w.line) for w in proof.witnesses] == ([(check, line)] if check else []), proof


def test_a_vector_is_loaded_whole_before_it_is_stored():
    """One lane after the other, this would spread y[0] over all."""
    b = on_cpu("k")
    kernel = b.build(b.op("BroadcastTo", b.op("Neg", b.input("x", [1])), shape=[9], name="y"))
    loops = "y[0] = (0f - x[0])\ny[ramp(1, 1, 8)] = y[ramp(0, 1, 8)]\n"
    assert prove_loops(kernel, loops, X_AND_Y, "").witnesses[0].check == "unwritten"


@pytest.mark.parametrize(("constant", "status"), [(123456.4, "proved"), (123456.0, "refuted")])
def test_a_double_is_printed_like_an_integer(constant, status):
    b = on_cpu("k")
    kernel = b.build(b.op("Add", b.input("x", [1], "float64"), constant, name="y"))
    llvm = f"double 0x{struct.pack('>d', 123456.4).hex().upper()}"
    assert prove_loops(kernel, "y[0] = (x[0] + 123456)\n", X_AND_Y, llvm).status == status


def test_six_digits_of_a_constant_prove_nothing():
    kernel, (loops, header, _) = (
        akgfix.load(FOLDER / "scaled_difference.info"),
        texts("scaled_difference"),
    )
    proof = prove_loops(kernel, loops, header, None)
    assert (proof.status, "MS_DEV_DUMP_CODE" in proof.reason) == ("unknown", True)
    assert prove_loops(kernel, loops.replace(" - ", " + "), header, None).status == "refuted"


def test_cut_or_unfamiliar_loops_are_unknown():
    kernel, (loops, header, llvm) = akgfix.load(FOLDER / "row_squares.info"), texts("row_squares")
    for end in range(0, len(loops) - 1, 7):
        assert prove_loops(kernel, loops[:end], header, llvm).cause == "unreadable"
    for end in range(0, len(header) - 12, 9):
        assert prove_loops(kernel, loops, header[:end], llvm).cause == "unreadable"
    for old, new, words in [
        ("for (cc6,", "vectorized (cc6,", "line 13 does not parse"),
        ("= 0f\n", "= sigmoid(0f):float32:PI\n", "line 5 has this use of sigmoid"),
        ("= 0f\n", "= 0f\n  SgemmKernelAvx(1):handle:I\n", "line 6 has a call of Sgemm"),
        ("red[cc0] = 0f", "red[int32(x[0])] = 0f", "data decides"),
        ("red[cc0] = 0f", f"red[{'(' * 5000}0{' + 1)' * 5000}] = 0f", "nested too deeply"),
    ]:
        assert words in proved("row_squares", old, new).reason


def test_the_audit_of_a_dump_proves_its_loops(tmp_path):
    done = cli("audit", DUMPS / "cpu-half-transpose", "--format=json")
    (record,) = json_lines(done)
    (found,) = record["findings"]
    assert (done.returncode, record["code_proof"], found["predicted"]) == (1, "refuted", False)
    assert "pragma_enable_transpose" in found["remedy"]
    copy = shutil.copytree(DUMPS / "cpu-scalar-and-reader", tmp_path / "dump")
    for path in copy.glob("*/*.cc"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert akgfix.audit(copy).code_proof.status == "proved"
    shutil.rmtree(copy / "k_scalar_and_reader_1")
    assert "00_MakeAPI.cc" in akgfix.audit(copy).code_proof.reason


@pytest.mark.mindspore
@pytest.mark.parametrize("name", KERNELS)
def test_the_real_binary_bears_out_the_verdict(name):
    kernel, akg = KERNELS[name](), os.environ["AKGFIX_MINDSPORE"]
    audit = akgfix.audit(kernel, akg=akg, run=True, finite_only=True)
    proof = audit.code_proof
    expected = ("proved", "match") if name in PROVED else ("refuted", "mismatch")
    assert (proof.status, audit.execution.status) == expected
    for witness in (
        w for w in (*proof.witnesses, *(s.witness for s in proof.specials)) if w.inputs
    ):
        run = akgfix.audit(kernel, akg=akg, inputs=edits.inputs_of(kernel, witness)).execution
        assert run.status == "mismatch"


@pytest.mark.mindspore
@pytest.mark.parametrize(
    ("name", "share", "floor"),
    [("Exp", CPU_EXP, 0), ("Log", 2**-20, 2**-20), ("Tanh", CPU_TANH, 2**-23)],
)
def test_akgs_own_functions_keep_their_bounds_at_every_half(name, share, floor):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x[np.isfinite(x) & {"Exp": np.abs(x) < 87, "Log": x > 0, "Tanh": True}[name]]
    b = on_cpu("function")
    kernel = b.build(b.op(name, b.input("x", x.shape), name="y"))
    binary = akgfix.audit(kernel, akg=os.environ["AKGFIX_MINDSPORE"]).binary
    with cached.loaded(binary, arguments_of(kernel).slots, 20) as loaded:
        y = loaded.run({"x": x}, kernel.outputs).results["y"]
    exact = getattr(np, name.lower())(x.astype(np.float64))
    assert (np.abs(y - exact) <= share * np.abs(exact) + floor).all()


def test_the_log_of_a_scalar_is_the_c_librarys():
    b = on_cpu("k")
    kernel = b.build(b.op("Log", b.input("x", [2]), name="y"))
    vector = "y[ramp(0, 1, 2)] = log(x[ramp(0, 1, 2)]):float32x2:PI\n"
    scalar = "for (i, 0, 2) {\n  y[i] = log(x[i]):float32:PI\n}\n"
    proofs = [prove_loops(kernel, loops, X_AND_Y, "") for loops in (vector, scalar)]
    assert [(p.status, p.rewrites, len(p.specials)) for p in proofs] == [
        ("proved", ("cpu-log",), 1),
        ("proved", (), 0),
    ]


def test_a_sum_may_have_both_logs():
    b = on_cpu("k")
    kernel = b.build(b.op("ReduceSum", b.op("Log", b.input("x", [6, 2])), axis=[0], name="y"))
    loops = """y[ramp(0, 1, 2)] = x2(0f)
for (r, 0, 4) {
  y[ramp(0, 1, 2)] = (y[ramp(0, 1, 2)] + log(x[ramp((r*2), 1, 2)]):float32x2:PI)
}
for (r, 0, 2) {
  for (i, 0, 2) {
    y[i] = (y[i] + log(x[(((r*2) + i) + 8)]):float32:PI)
  }
}
"""
    proof = prove_loops(kernel, loops, X_AND_Y, "")
    assert (proof.status, "cpu-log" in proof.rewrites) == ("proved", True)
    assert prove_loops(kernel, loops.replace("log(x[(", "exp(x[("), X_AND_Y, "").status != "proved"
