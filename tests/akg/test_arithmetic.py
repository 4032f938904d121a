"""The proof of the arithmetic in AKG's CUDA. A run of the code confirms every witness."""

import os
from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder
from akgfix.akg.audit.execution import RunOptions, execute_code
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.source.code import Code
from akgfix.akg.source.proof import prove_code
from tests import edits
from tests.akg.test_source import FINITE, SOUND, SOURCES, by_hand, case
from tests.support import cli, json_lines

LOWEST = -3.4028234663852886e38
C_TYPES = {"float32": "float", "float16": "half", "int32": "int", "int8": "signed char"}


def of_two(value, make, dtype="float32"):
    """`y[i] = value`, in x[i] and z[i], against what `make` does with x and z."""
    b = Builder("k")
    kernel = b.build(make(b.op, b.input("x", [8], dtype), b.input("z", [8], dtype)))
    own, result = C_TYPES[dtype], C_TYPES.get(kernel.outputs[0].dtype.name, "bool")
    text = (
        f'extern "C" __global__ void k({own}* x, {own}* z, {result}* y) {{\n'
        f"for (int i = 0; i < 8; ++i) {{\ny[i] = {value};\n}}\n}}\n"
    )
    return kernel, Code(text, Dimensions((1, 1, 1), (1, 1, 1)))


def assert_confirmed(kernel, code, witness):
    run = execute_code(kernel, code, how=RunOptions(inputs=edits.inputs_of(kernel, witness)))
    assert run.status == "mismatch", witness


@pytest.mark.parametrize(
    ("value", "make", "dtype", "rewrites"),
    [
        ("z[i] + x[i]", lambda op, x, z: op("Add", x, z), "float32", ""),
        ("x[i] * 2.5e-01f", lambda op, x, z: op("RealDiv", x, 4.0), "float32", ""),
        ("(half)((float)x[i] * (float)z[i])", lambda op, x, z: op("Mul", x, z), "float16", ""),
        ("(signed char)(x[i] - z[i])", lambda op, x, z: op("Sub", x, z), "int8", ""),
        ("z[i] < x[i]", lambda op, x, z: op("Greater", x, z), "float32", ""),
        # These need z3.
        ("x[i] * 3 + z[i] - x[i] * 2", lambda op, x, z: op("Add", x, z), "int32", ""),
        ("x[i] / z[i]", lambda op, x, z: op("RealDiv", x, z), "int32", ""),
        (
            "x[i] * 1.428571e-01f",
            lambda op, x, z: op("RealDiv", x, 7.0),
            "float32",
            "reciprocal short-constant",
        ),
        (
            "x[i] * 1.111111e+00f",
            lambda op, x, z: op("Mul", x, 1.1111111640930176),
            "float32",
            "short-constant",
        ),
        (
            "(x[i] + 1.0f) - z[i]",
            lambda op, x, z: op("Add", op("Sub", x, z), 1.0),
            "float32",
            "regrouping",
        ),
        (
            "x[i] * 6.0f",
            lambda op, x, z: op("Mul", op("Mul", x, 2.0), 3.0),
            "float32",
            "regrouping short-constant",
        ),
        ("__expf(x[i])", lambda op, x, z: op("Exp", x), "float32", "fast-function"),
        ("x[i] * x[i]", lambda op, x, z: op("Pow", x, 2.0), "float32", "power"),
        ("max(z[i], x[i])", lambda op, x, z: op("Maximum", x, z), "float32", "extreme"),
        ("0.0f - x[i]", lambda op, x, z: op("Neg", x), "float32", "zero-sign"),
    ],
)
def test_the_same_but_for_the_rewrites_that_it_names(value, make, dtype, rewrites):
    proof = prove_code(*of_two(value, make, dtype))
    assert (proof.status, " ".join(proof.rewrites)) == ("proved", rewrites), proof


@pytest.mark.cc
@pytest.mark.parametrize(
    ("value", "make", "dtype", "words"),
    [
        ("x[i] - z[i]", lambda op, x, z: op("Add", x, z), "float32", "line 3 makes t1[0]"),
        (
            "floorf(x[i] * 3.333333e-01f)",
            lambda op, x, z: op("Floor", op("RealDiv", x, 3.0)),
            "float32",
            "reciprocal cannot pass",
        ),
        (
            "x[i] == -3.402823e+38f",
            lambda op, x, z: op("Equal", x, LOWEST),
            "float32",
            "x[0] = -3.402823",
        ),
        ("x[i] <= z[i]", lambda op, x, z: op("Less", x, z), "float16", "True in place of False"),
        ("(0 ? x[i] : 1.0f) + z[i]", lambda op, x, z: op("Add", x, z), "float32", "lacks x[0]"),
        ("(float)(half)x[i] * z[i]", lambda op, x, z: op("Mul", x, z), "float32", "makes"),
        ("x[i] * 1.00001f", lambda op, x, z: op("Mul", x, 1.0), "float32", "makes"),
        ("z[i]", lambda op, x, z: op("Sub", op("Add", x, z), x), "float32", "makes"),
        (
            "x[i]",
            lambda op, x, z: op("Sub", op("Add", x, 12582912.0), 12582912.0),
            "float32",
            "makes",
        ),
        ("false", lambda op, x, z: op("IsNan", x), "float32", "x[0] = nan"),
        ("x[i] / 4", lambda op, x, z: op("FloorDiv", x, 4), "int32", "makes"),
        # No direct search finds this one.
        (
            "x[i] + (x[i] * 31 + z[i] * 17 == 7654321 && z[i] > 1000)",
            lambda op, x, z: op("Add", x, 0),
            "int32",
            "z[0]",
        ),
    ],
)
def test_different_on_values_that_a_run_confirms(value, make, dtype, words):
    kernel, code = of_two(value, make, dtype)
    (witness,) = prove_code(kernel, code).witnesses
    assert (witness.line, words in witness.message) == (3, True), witness
    assert_confirmed(kernel, code, witness)


def test_rounding_before_a_step_is_never_proved():
    make = lambda op, x, z: op("Less", op("Exp", x), z)  # noqa: E731
    proof = prove_code(*of_two("__expf(x[i]) < z[i]", make))
    assert (proof.status, "line 3" in proof.reason) == ("unknown", True)
    assert "fast-function cannot pass for rounding" in proof.reason


def test_constants_that_were_not_folded_get_no_slack():
    make = lambda op, x, z: op("Mul", op("Mul", x, 0.75), 1.25)  # noqa: E731
    assert (
        prove_code(*of_two("x[i] * (half)0.75f * (half)1.251f", make, "float16")).status != "proved"
    )


def test_the_sign_of_a_zero_counts_in_atan2():
    make = lambda op, x, z: op("Atan2", op("Neg", x), z)  # noqa: E731
    assert prove_code(*of_two("atan2f(0.0f - x[i], z[i])", make)).status == "refuted"


@pytest.mark.parametrize(("read", "status"), [("old[0]", "proved"), ("x[tx]", "refuted")])
def test_the_old_and_the_new_value_of_an_assigned_tensor_differ(read, status):
    def make(b, x):
        return b.op("InplaceAssign", x, b.op("Add", x, 1.0), b.op("Neg", x), fake_output=False)

    body = f"float old[1]; old[0] = x[tx]; x[tx] = x[tx] + 1.0f; y[tx] = -{read};"
    assert prove_code(*by_hand(body, make=make)).status == status


@pytest.mark.cc
@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("scale_in_vectors", "cc2 < 4", "cc2 < 3", 8),
        ("squares_by_row", "acc_0[0] = 0.0", "acc_0[0] = 1.0", 15),
        ("squares_by_row", "kahan_c0[0] = 0.0", "kahan_c0[0] = 1.0", 14),
        ("squares_by_row", "] * x[", "] + x[", 18),
        (
            "stitched_rows",
            "= (x[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))]",
            "= (x[((int)blockIdx.y) * 256]",
            20,
        ),
        ("any_nan", "flag[0] = 1.0", "flag[0] = 2.0", 9),
        ("padded", ": 0.000000e+00f", ": 1.000000e+00f", 5),
    ],
)
def test_an_edit_of_a_real_source_is_refuted_at_its_line(name, old, new, line):
    kernel, code = case(name, old, new)
    (witness,) = prove_code(kernel, code).witnesses
    assert (witness.check, witness.line) == ("arithmetic", line), witness
    assert_confirmed(kernel, code, witness)


@pytest.mark.cc
@pytest.mark.parametrize("kind", edits.ARITHMETIC)
def test_no_edit_that_changes_a_result_is_proved(kind):
    extra = of_two(
        "(float)(x[i] < z[i]) * sqrtf(x[i])",
        lambda op, x, z: op("Mul", op("Cast", op("Less", x, z), dst_type="float32"), op("Sqrt", x)),
    )
    sources = [extra, *map(case, SOUND)]
    made = ((k, edits.edited(c, kind, n)) for n in range(50) for k, c in sources)
    pairs = ((kernel, edit[0]) for kernel, edit in made if edit)
    statuses = set()
    for _, (kernel, code) in zip(
        range(int(os.environ.get("AKGFIX_EXAMPLES", 3))), pairs, strict=False
    ):
        statuses.add((proof := prove_code(kernel, code)).status)
        if proof.status == "proved":
            assert execute_code(kernel, code, how=FINITE).agreed
        elif proof.witnesses and proof.witnesses[0].inputs:
            assert_confirmed(kernel, code, proof.witnesses[0])
    assert "refuted" in statuses


@pytest.mark.cc
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: case("squares_by_row"), "compensated sum"),
        (lambda: case("times_zero"), "x * 0"),
        (lambda: of_two("max(x[i], z[i])", lambda op, x, z: op("Maximum", x, z)), "max or min"),
    ],
)
def test_a_rewrite_that_fails_at_special_values_leaves_it_proved(source, cause):
    kernel, code = source()
    proof = prove_code(kernel, code)
    assert (proof.status, cause in proof.specials[0].cause) == ("proved", True)
    assert_confirmed(kernel, code, proof.specials[0].witness)


def test_the_command_names_the_rewrites_and_the_special_values():
    path = SOURCES / "kernel_meta" / "squares_by_row.info"
    done = cli("audit", path, "--format=json")
    (record,) = json_lines(done)
    assert (done.returncode, record["code_proof"]) == (1, "proved")
    assert record["code_rewrites"] == ["any-order", "compensated-sum"]
    (found,) = record["findings"]
    assert (found["code"], found["witness"]["actual"]) == ("special-values", "nan")
    assert not akgfix.audit(path, finite_only=True).findings


def test_threads_that_race_to_store_other_arithmetic_are_no_proof():
    body = "__shared__ float s[1]; if (tx < 1) s[0] = x[0] * 2.0f; else s[0] = x[0] * 3.0f;"
    kernel, code = by_hand(
        f"{body} __syncthreads(); y[0] = s[0];", (1,), make=lambda b, x: b.op("Mul", x, 3.0)
    )
    assert prove_code(kernel, code).status == "unknown"
    assert (
        prove_code(kernel, replace(code, text=code.text.replace("2.0f", "3.0f"))).status == "proved"
    )


def added(op, x, z):
    return op("Add", x, z)


@pytest.mark.cc
@pytest.mark.parametrize(
    ("value", "make", "dtype"),
    [
        # It is right at the first element.
        ("x[i] + z[i] + (float)i", added, "float32"),
        ("x[i] + z[i] + i", added, "int32"),
        ("min(i, 7) < 5 ? x[i] + z[i] : 0.0f", added, "float32"),
        # Only the code leaves the finite numbers.
        ("x[i] * z[i] / z[i]", lambda op, x, z: op("Mul", x, 1.0), "float32"),
        ("x[i] + z[i] + 0.0f * logf(z[i])", added, "float32"),
        (
            "x[i] * z[i] * (half)0.00390625f",
            lambda op, x, z: op("Mul", op("Mul", x, 2.0**-8), z),
            "float16",
        ),
        (
            "acosf(x[i] * 1.666667e-01f)",
            lambda op, x, z: op("ACos", op("RealDiv", x, 6.0)),
            "float32",
        ),
        (
            "sqrtf(1.0f - x[i] * 1.666667e-01f)",
            lambda op, x, z: op("Sqrt", op("Sub", 1.0, op("RealDiv", x, 6.0))),
            "float32",
        ),
    ],
)
def test_what_only_looks_like_a_rewrite_is_refuted(value, make, dtype):
    kernel, code = of_two(value, make, dtype)
    (witness,) = prove_code(kernel, code).witnesses
    assert_confirmed(kernel, code, witness)


@pytest.mark.parametrize(
    ("value", "make", "dtype"),
    [
        ("x[i] % 0 + z[i]", added, "int32"),
        ("x[i] + 1 / 0 + z[i]", added, "int32"),
        ("(int)(unsigned)-1.5f + x[i] + z[i]", added, "int32"),
        ("x[i] + 2.0f", lambda op, x, z: op("Sub", op("Add", x, 1e6), 999999.0), "float32"),
        ("x[i] * (half)0.0125f", lambda op, x, z: op("Sub", x, op("Mul", x, 0.99)), "float16"),
    ],
)
def test_undefined_code_and_wrongly_folded_constants_are_not_proved(value, make, dtype):
    expected = ("unknown",) if dtype == "int32" else ("unknown", "refuted")
    assert prove_code(*of_two(value, make, dtype)).status in expected


def test_a_bool_in_a_char_must_be_0_or_1():
    b = Builder("k")
    kernel = b.build(b.op("LogicalOr", b.input("x", [1], "bool"), b.input("z", [1], "bool")))
    head = 'extern "C" __global__ void k(signed char* x, signed char* z, signed char* y)'
    one = Dimensions((1, 1, 1), (1, 1, 1))
    right, wrong = (Code(f"{head} {{ y[0] = x[0] {op} z[0]; }}", one) for op in ("||", "+"))
    assert prove_code(kernel, right).status == "proved"
    assert prove_code(kernel, wrong).witnesses[0].actual == "2"


@pytest.mark.parametrize(
    "body", ["float t[1]; y[tx] = 0.0f * t[0] - x[tx];", "y[tx] = y[tx] * 0.0f - x[tx];"]
)
def test_zero_times_an_unwritten_value_may_be_nan(body):
    assert prove_code(*by_hand(body)).witnesses[0].check == "unwritten"


def test_threads_that_each_add_up_all_terms_count_once():
    body = (
        "float a[1]; a[0] = 0.0f;"
        "for (int k = 0; k < 4; ++k) a[0] = a[0] + (x[2 * k] + x[2 * k + 1]);"
        "__shared__ float s[1]; s[0] = a[0]; __syncthreads(); if (tx < 1) y[0] = s[0];"
    )

    def make(b, x):
        return b.op("ReduceSum", x, axis=[0], keep_dims=True)

    assert prove_code(*by_hand(body, (8,), 4, make=make)).status == "unknown"


@pytest.mark.parametrize(("rows", "fails"), [(1, False), (2, True)])
def test_a_compensated_sum_fails_at_an_infinity_only_from_its_second_term(rows, fails):
    body = f"""float c[1]; float a[1]; float u[1]; float t[1]; __shared__ float s[8];
    for (int j = 0; j < 4; ++j) {{
      c[0] = 0.0f; a[0] = 0.0f;
      for (int k = 0; k < {rows}; ++k)
        (void)akg_reduce::AkgKahanAccumulation<float>(
          &(u[0]), &(t[0]), &(c[0]), &(a[0]), x[(k * 2 + tx) * 4 + j]);
      s[tx * 4 + j] = a[0];
    }}
    __syncthreads();
    if (tx < 1) for (int j = 0; j < 4; ++j) {{
      y[j] = 0.0f;
      for (int k = 0; k < 2; ++k) y[j] = y[j] + s[k * 4 + j];
    }}"""

    def make(b, x):
        return b.op("ReduceSum", x, axis=[0], keep_dims=True)

    proof = prove_code(*by_hand(body, (2 * rows, 4), 2, make=make))
    assert (proof.status, bool(proof.specials)) == ("proved", fails)
