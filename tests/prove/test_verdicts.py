"""No verdict is stronger than its evidence, and each says what it is about."""

import json
import os
import re
import shutil
import time
from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder, UnsupportedError
from akgfix.akg.cuda.workers import Workers, dimensions_for
from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.graph import Tensor
from akgfix.mapping.schedule import Allocate, Barrier
from akgfix.prove import coverage, prover
from akgfix.prove.verdict import Subject, UnknownError
from akgfix.runtime.backends import runner_of
from tests.support import DUMPS, cli, fixture, fixture_path, json_lines, own_mapped


def verdict(result):
    record = akgfix.to_json(result)
    return record["proof"], record["proof_about"], record.get("proof_cause")


def codes(result):
    return sorted({finding.code for finding in result.findings if finding.severity == "error"})


# Our plans


def plan_file(kernel, folder, **decision):
    """The kernel's plan, with this decision and scalar accesses for its first statement."""
    path = folder / "plan.json"
    akgfix.save_plan(akgfix.analyze(kernel), path)
    plan = json.loads(path.read_text())
    plan["statements"][0].update(decision)
    for access in plan["statements"][0]["accesses"]:
        access["width"] = 1
    path.write_text(json.dumps(plan))
    return path


@pytest.mark.cc
@pytest.mark.parametrize("backend", ["c", "cuda"])
@pytest.mark.parametrize("rows", [2, 3, 4, 7])
@pytest.mark.parametrize("distance", [0, 1])
def test_proof_and_run_agree_on_a_partial_group(distance, rows, backend, tmp_path):
    """The lanes of a group, full or not, run inside the loop over j."""
    source = f"def f(p):\n for i in range({rows}):\n  for j in range(5):\n"
    source += f"   p[i + {distance}, j] = p[i, j + 2] * 3\n return p"
    b = Builder("k")
    kernel = b.build(*b.ops("Custom", b.input("p", [8, 8], "int32"), func_source_str=source))
    path = plan_file(kernel, tmp_path, axis="i", lanes=4)
    result = akgfix.verify(kernel, plan=path, backend=backend)
    expected = ("proved", "match") if distance == 0 else ("refuted", "mismatch")
    assert (result.proof.status, result.execution.status) == expected


@pytest.mark.parametrize(("target", "about"), [("cuda", "cuda"), ("avx2", "c")])
def test_a_proof_is_about_the_code_that_is_printed(target, about):
    result = akgfix.verify(fixture("softmax"), target=target, backend="none")
    assert verdict(result) == ("proved", about, None)


def test_past_its_deadline_the_prover_says_unknown(monkeypatch):
    def endless(*_):
        while True:
            time.process_time()

    monkeypatch.setattr(prover, "SECONDS", 0.1)
    monkeypatch.setattr(coverage, "every_instance_runs", endless)
    result = akgfix.verify(fixture("row_sum"), backend="none")
    assert verdict(result) == ("unknown", "cuda", "deadline")
    assert "deadline of 0.1 s on the coverage of S0" in akgfix.to_text(result)


def test_a_missed_deadline_spoils_only_its_own_proof(monkeypatch):
    real = coverage.every_instance_runs

    def endless_on_sums(statement, sites):
        while statement.combine:
            time.process_time()
        return real(statement, sites)

    monkeypatch.setattr(prover, "SECONDS", 1.0)
    monkeypatch.setattr(coverage, "every_instance_runs", endless_on_sums)
    names = ["pad_by_two", "row_sum", "in_place_with_tail"]
    schedules = [own_mapped(fixture(name), "c") for name in names]
    proofs = prover.prove_each([(one.program, one) for one in schedules], Subject.C)
    assert [proof.status for proof in proofs] == ["proved", "unknown", "proved"]


@pytest.mark.parametrize(
    ("node", "backend"),
    [
        (Barrier(), "c"),
        (Allocate((Tensor("tile", (4,), FLOAT32),), "shared", ()), "c"),
        (Allocate((), "shared", (), by_element=True), "cuda"),
    ],
)
def test_a_printer_refuses_what_it_cannot_print(node, backend):
    mapped = own_mapped(fixture("pad_by_two"), backend)
    launches = tuple(replace(x, body=(*x.body, node)) for x in mapped.launches)
    with pytest.raises(UnsupportedError, match="cannot be printed"):
        runner_of(replace(mapped, launches=launches), "k", "cpu" if backend == "c" else "gpu")


@pytest.mark.cc
def test_a_sum_under_a_serial_loop_is_rounded_once():
    b = Builder("k")
    x, w = b.input("x", [300, 67], "bfloat16"), b.input("w", [67, 67], "bfloat16")
    sine = b.op("Sin", x)
    grown, negated = b.op("Expm1", sine), b.op("Neg", sine)
    peak = b.op("ReduceMax", grown, axis=[1], keep_dims=True)
    product = b.op("MatMul", negated, w, name="product")
    first = b.op("Sub", b.op("Reciprocal", grown), peak)
    kernel = b.build(first, product, b.op("RealDiv", negated, product))
    assert akgfix.verify(kernel).execution.status == "match"


@pytest.mark.cc
def test_the_compiler_does_not_vectorize_a_recurrence(tmp_path):
    """Left to itself, GCC 12 loads p[2, 2] before the first iteration has stored it."""
    source = "def f(p):\n for i in range(4):\n  for j in range(2):\n"
    source += "   p[i + 2, j + 2] = p[i + 1, j + 1] + 8\n return p"
    b = Builder("k")
    kernel = b.build(*b.ops("Custom", b.input("p", [12, 8], "int32"), func_source_str=source))
    result = akgfix.verify(kernel, plan=plan_file(kernel, tmp_path, axis=None, lanes=1))
    assert (result.proof.status, result.execution.status) == ("proved", "match")


# AKG's trees


def edited(name, folder, file, pattern, replacement):
    copy = shutil.copytree(DUMPS / name, folder / "dump")
    (path,) = copy.rglob(file)
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)
    return akgfix.audit(copy)


SOUND = ["column-sum", "row-sum-atomic", "softmax-one-thread", "transpose-shared", "race-fixed"]


@pytest.mark.parametrize("name", SOUND)
def test_trees_with_barriers_shared_memory_and_atomics_are_proved(name):
    assert verdict(akgfix.audit(DUMPS / name)) == ("proved", "akg-tree", None)


@pytest.mark.parametrize("name", [*SOUND, "small-lead"])
def test_a_launch_of_one_thread_skips_elements(name, tmp_path):
    audit = edited(name, tmp_path, "*.json", r'(Idx\.."):\d+', r"\1:1")
    assert (audit.proof.status, codes(audit)) == ("refuted", ["skipped-elements"])


@pytest.mark.parametrize("name", [*SOUND, "small-lead"])
@pytest.mark.parametrize("axis", [f"{kind}Idx.{a}" for kind in ("block", "thread") for a in "xyz"])
def test_a_launch_that_the_tree_does_not_foresee_is_never_proved(name, axis, tmp_path):
    audit = edited(name, tmp_path, "*.json", rf'({axis}":)(\d+)', lambda m: f"{m[1]}{m[2]}0")
    assert audit.proof.status == "refuted" or "the launch is larger" in audit.proof.reason


@pytest.mark.parametrize("kind", ["block", "thread"])
def test_groups_count_along_x_alone(kind, tmp_path):
    pattern = rf'({kind}Idx.x":)(\d+)(,\s*"{kind}Idx.y":)1'
    audit = edited("race-fixed", tmp_path, "*.json", pattern, r"\g<1>1\3\2")
    assert codes(audit) == ["skipped-elements"]


@pytest.mark.parametrize("lost", ["*Parallel_0_0", "*Parallel_1_0"])
def test_a_dump_that_lacks_a_group_is_unknown(lost, tmp_path):
    ignore = shutil.ignore_patterns(lost, "*_meta")
    audit = akgfix.audit(shutil.copytree(DUMPS / "race-fixed", tmp_path / "d", ignore=ignore))
    assert verdict(audit) == ("unknown", "akg-tree", "no-schedule")


def test_a_transposition_needs_its_barrier(tmp_path):
    barrier = r'\n *(- filter: "\{ _sync_1\[\] \}"|"\[i0, i1\] -> _sync_1\[\];")'
    audit = edited("transpose-shared", tmp_path, "*RealizeManager.cc", barrier, "")
    (witness,) = audit.proof.witnesses
    assert (codes(audit), witness.obligation, witness.tensor) == (["race"], "races", "x_shared")


def test_blocks_that_share_a_sum_need_their_atomic(tmp_path):
    audit = edited("row-sum-atomic", tmp_path, "*RealizeManager.cc", "atomic_SumOp", "plain")
    assert audit.proof.status == "refuted"
    assert {witness.obligation for witness in audit.proof.witnesses} <= {"races", "coverage"}


# AKG's settings

BY_ROWS = {"dim": "0 0 1 1 b0 t1 0 1 128 1 - t0", "bind_block": "64", "bind_thread": "32 1"}


def test_a_setting_on_a_kernel_that_akg_may_race_is_not_ok(tmp_path):
    (tmp_path / "attrs.json").write_text('{"vector_length": 128}')
    kernel = fixture_path("akg_scalar_race")
    done = cli("tune", kernel, "--akg=", "--format=json", "--check", tmp_path / "attrs.json")
    (record,) = json_lines(done)
    assert (record["verdict"], record["proof_cause"]) == ("unknown", "no-schedule")
    assert [f["code"] for f in record["findings"]] == ["setting-unjudged", "race"]


def test_a_setting_is_ok_only_when_it_is_proved():
    check = akgfix.tune(fixture("row_sum"), check=BY_ROWS, akg="")
    assert (check.verdict, *verdict(check)) == ("ok", "proved", "akg-setting", None)
    check = akgfix.tune(fixture("softmax"), check=BY_ROWS, akg="")
    assert (check.verdict, check.proof.status) == ("unknown", "unknown")


def incremented(*shape):
    b = Builder("k")
    x = b.input("x", shape)
    return b.build(b.assign(x, b.op("Add", x, b.input("w", shape[-1:]))))


# A kernel, a setting, why it is unknown without AKG, and the verdict with it
UNMODELLED = [
    (incremented(3072), {"vector_length": 96}, "a vector of 3 lanes", "wrong"),
    (incremented(64, 256), {"bind_thread": "33"}, "without the other", "wrong"),
    (fixture("row_sum"), BY_ROWS | {"enable_akg_reduce_lib": False}, "reduce_lib", "wrong"),
    (
        incremented(33, 132),
        {"dim": "0 0 3 1 b0 - 0 1 132 4 - -", "bind_block": "11", "bind_thread": "50"},
        "names no thread",
        "ok",
    ),
]


@pytest.mark.parametrize(("kernel", "attrs", "reason", "_"), UNMODELLED)
def test_a_setting_that_is_not_modelled_is_unknown(kernel, attrs, reason, _):
    check = akgfix.tune(kernel, check=attrs, akg="")
    assert (check.verdict, check.proof.cause) == ("unknown", "unmodelled")
    assert reason in check.proof.reason


@pytest.mark.akg
@pytest.mark.parametrize(("kernel", "attrs", "_", "expected"), UNMODELLED)
def test_the_real_akg_on_those_settings(kernel, attrs, _, expected):
    check = akgfix.tune(kernel, check=attrs, akg=os.environ["AKGFIX_AKG"])
    assert check.verdict == expected
    assert not any("akgfix fix" in finding.remedy for finding in check.findings)


def test_a_timeout_of_akg_says_nothing_against_a_setting(fake_akg):
    kernel = replace(fixture("row_sum"), name="hang")
    check = akgfix.tune(kernel, check=BY_ROWS, akg=fake_akg, timeout=1)
    assert (check.verdict, *verdict(check)) == ("unknown", "unknown", "akg-tree", "akg-timeout")


@pytest.mark.akg
def test_the_real_akg_settles_both_settings():
    akg = os.environ["AKGFIX_AKG"]
    race = akgfix.tune(fixture("akg_scalar_race"), check={"vector_length": 128}, akg=akg)
    assert (race.verdict, codes(race)) == ("wrong", ["race"])
    rows = akgfix.tune(fixture("row_sum"), check=BY_ROWS, akg=akg)
    assert (rows.verdict, *verdict(rows)) == ("ok", "proved", "akg-tree", None)


def test_a_block_name_that_serves_two_members_is_unknown():
    counts = {"b0": 4, "replace_repeated_b0_b0": 2, "replace_repeated_b0_b1": 2}
    with pytest.raises(UnknownError, match="serves two members"):
        Workers(counts, dimensions_for(counts)).value("replace_repeated_b0_b1")
