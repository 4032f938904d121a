"""The estimate of time, the warning `slow`, and what `fix` and `tune` choose by it."""

import json
import os
from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder, InvalidError
from akgfix.ir.gpus import CARDS, MEASURED
from akgfix.ir.index import Var
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.model import estimate
from akgfix.mapping.schedule import Allocate, Barrier, Launch, Loop, instance
from tests.akg.test_source import SOUND, SOURCES
from tests.graphs import random_kernel
from tests.support import DUMPS, FIXTURES, cli, fixture, fixture_path, json_lines


def unary(operator, *shape):
    b = Builder("k")
    return b.build(b.op(operator, b.input("x", shape)))


def severities(result):
    return {finding.code: finding.severity for finding in result.findings}


def counted(stride=1, space=None, between=()):
    """One warp reads x[stride * thread], in each of 8 steps."""
    program = akgfix.analyze(unary("Neg", 1 << 16)).schedule.program
    (statement,), thread, step = program.statements, Var("t", 32), Var("s", 8)
    item = instance(statement, {"i0": thread.index * stride + step.index * 4096})
    body = (Loop(step, "serial", (item, *between)),)
    if space:
        tensors = [access.tensor for access in statement.accesses]
        body = (Allocate(tuple(tensors), space, body),)
    (counts,) = counts_of(Launch(body, (Var("b", 1),), (thread,)))
    return counts


@pytest.mark.parametrize(("stride", "sectors", "lines"), [(1, 4, 1), (2, 8, 2), (32, 32, 32)])
def test_sectors_and_lines_follow_the_stride(stride, sectors, lines):
    counts = counted(stride)
    assert (counts.sectors_of["x"], counts.written_sectors) == (8 * sectors, 8 * sectors)
    assert (counts.accesses, counts.loads, counts.passes) == (16, 8, 16 * lines)


@pytest.mark.parametrize(("stride", "ways"), [(1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts(stride, ways):
    counts = counted(stride, "shared")
    assert (counts.passes, counts.loads, counts.written_sectors) == (16 * ways, 0, 0)


def test_a_barrier_keeps_loads_apart():
    assert (counted().stages, counted(between=[Barrier()]).stages) == (1, 8)


def test_a_streaming_kernel_is_near_its_limit_on_every_card():
    kernel = unary("Neg", 1 << 26)
    for name, card in CARDS.items():
        record = akgfix.to_json(akgfix.analyze(kernel, gpu=name))
        time = record["estimate"]
        assert (time["gpu"], time["scaled"], record["findings"]) == (name, name != "h200", [])
        assert 1 < time["limit_seconds"] * card.bandwidth / (8 << 26) < 1.2
        assert 1 <= time["seconds"] / time["limit_seconds"] < 1.2
    with pytest.raises(InvalidError, match="unknown GPU 't4'; choose from h200"):
        akgfix.analyze(kernel, gpu="t4")


@pytest.mark.parametrize("seed", range(40))
def test_no_kernel_beats_its_limit(seed):
    time = akgfix.analyze(replace(random_kernel(seed), process="cuda")).estimate
    assert 0 < time.limit_seconds <= time.seconds * (1 + 1e-9) < 1
    assert estimate(time.work, replace(MEASURED, hertz=1e9)).seconds >= time.seconds


def test_only_cuda_kernels_have_an_estimate():
    assert "estimate" not in akgfix.to_json(akgfix.analyze(fixture("pr778"), target="avx2"))
    assert "estimate" not in akgfix.to_json(akgfix.audit(DUMPS / "ascend-910b"))
    assert "estimate" not in akgfix.to_json(akgfix.audit(DUMPS / "pr778-1.8.0"))


def test_a_product_is_only_rough_and_never_slow():
    b = Builder("k")
    x, y = b.input("x", [2048, 2048], "float16"), b.input("y", [2048, 2048], "float16")
    analysis = akgfix.analyze(b.build(b.op("MatMul", x, y, transpose_a=False, transpose_b=False)))
    assert "not modelled" in akgfix.to_json(analysis)["estimate"]["rough"]
    assert "slow" not in severities(analysis)


@pytest.mark.parametrize("subject", [fixture_path("pr778"), DUMPS / "pr778-2.9.0"])
def test_slow_names_the_loss_the_filter_and_the_remedy(subject):
    (record,) = json_lines(
        cli("audit" if subject.is_dir() else "analyze", subject, "--format=json")
    )
    (slow,), time = (f for f in record["findings"] if f["code"] == "slow"), record["estimate"]
    assert (slow["filter"], slow["predicted"]) == (2, True)  # that dump has no source
    assert "ms lost; it keeps 1 of 132 SMs busy" in slow["message"]
    assert slow["remedy"].startswith("akgfix fix wins back")
    assert (time["blocks"], time["threads"], time["vector_bytes"]) == (1, 1024, 0)
    assert time["fix_saves_seconds"] > 0.9 * time["seconds"] > 20 * time["limit_seconds"]


@pytest.mark.parametrize("name", SOUND)
def test_audit_counts_the_real_source(name):
    audit = akgfix.audit(SOURCES / "kernel_meta" / f"{name}.info")
    work, launch = audit.estimate.work, audit.launch
    assert (work.blocks, work.threads) == (launch.blocks, launch.threads)
    assert work.vector_bytes == audit.vector_bytes


def beside_exp(size):
    b = Builder("pair")
    y = b.input("y", [size])
    return b.build(b.op("Exp", b.input("x", [64])), b.op("Add", y, y))


def test_a_blocked_vector_that_costs_nothing_is_a_note():
    assert severities(akgfix.analyze(beside_exp(8192)))["vectors-lost"] == "note"
    assert severities(akgfix.analyze(beside_exp(3 << 20)))["vectors-lost"] == "warning"


def test_tune_writes_only_what_gains(tmp_path):
    assert not akgfix.tune(unary("Neg", 1 << 24), output=tmp_path / "r.json").chosen
    assert not akgfix.tune(unary("Exp", 4096), output=tmp_path / "r.json").chosen
    assert json.loads((tmp_path / "r.json").read_text()) == {}
    record = akgfix.to_json(akgfix.tune(unary("Exp", 3 << 20)))
    assert record["chosen"]
    assert record["estimate_before"]["seconds"] > 1.15 * record["estimate"]["seconds"]


def test_a_check_warns_of_a_setting_that_loses():
    attrs = {"dim": "0 0 1048576 4 b0 t0", "bind_block": "4", "bind_thread": "256"}
    check = akgfix.tune(unary("Neg", 1 << 22), check=attrs)
    assert check.verdict == "ok"
    assert any("AKG's own kernel" in f.message for f in check.findings if f.code == "setting-slow")


def test_fix_leaves_alone_what_would_not_gain():
    b = Builder("k")
    x = b.input("x", [1 << 24])
    kernel = b.build(b.op("Neg", x), b.op("Abs", x))
    assert not akgfix.fix(kernel).changed
    apart = replace(kernel, segments=tuple((tensor.name,) for tensor in kernel.outputs))
    together, split = akgfix.analyze(kernel).estimate, akgfix.analyze(apart).estimate
    assert split.limit_seconds == together.limit_seconds
    assert split.terms["bytes"] == pytest.approx(together.terms["bytes"] * 4 / 3)


def heavy_beside_small(shares):
    """Its two large results have the reads that hide a sqrt only together."""
    b = Builder("k")
    inputs = [b.input(f"x{n}", [1 << 21]) for n in range(10)]
    results = []
    for first, *others in inputs[:5], inputs[5 - shares :]:
        total = b.op("Sqrt", first)
        for x in others:
            total = b.op("Add", total, x)
        results.append(total)
    total = b.op("ReduceSum", b.input("small", [4, 64]), axis=[1], keep_dims=True)
    return b.build(*results, total)


@pytest.mark.parametrize("shares", [0, 1])
def test_fix_keeps_filters_together_that_would_lose_their_vectors_apart(shares):
    assert sorted(map(len, akgfix.fix(heavy_beside_small(shares)).kernel.segments)) == [1, 2]


@pytest.mark.akg
@pytest.mark.parametrize("shares", [0, 1])
def test_and_akg_gives_them_vectors(shares):
    fixed = akgfix.fix(heavy_beside_small(shares)).kernel
    audit = akgfix.audit(fixed, akg=os.environ["AKGFIX_AKG"])
    assert (audit.vector_bytes, audit.launch.blocks >= 256) == (16, True)


def long_rows():
    b = Builder("k")
    return b.build(b.op("ReduceSum", b.input("x", [65536, 49]), axis=[1], keep_dims=True))


def columns():
    b = Builder("k")
    return b.build(b.op("ReduceSum", b.input("x", [8192, 512]), axis=[0], keep_dims=True))


def transpose():
    b = Builder("k")
    return b.build(b.op("Transpose", b.input("x", [64, 3136, 3]), perm=[0, 2, 1]))


@pytest.mark.parametrize("kernel", [long_rows(), columns()])
def test_a_sum_is_tuned_without_akg(kernel):
    tuning = akgfix.tune(kernel)
    assert akgfix.tune(kernel, check=tuning.chosen[0][1]).verdict == "ok"


@pytest.mark.akg
@pytest.mark.parametrize("kernel", [long_rows(), columns(), transpose()])
def test_sums_and_transposes_are_tuned_under_the_real_akg(kernel):
    python = os.environ["AKGFIX_AKG"]
    tuning = akgfix.tune(kernel, akg=python)
    assert tuning.groups[0].candidates
    attrs = tuning.groups[0].candidates[0].attrs
    audit = akgfix.audit(kernel, akg=python, attrs=attrs, run=True, finite_only=True)
    assert (audit.code_proof.status, audit.execution.status) == ("proved", "match")


def test_fix_gives_vectors_back_beside_a_far_slower_sibling():
    b = Builder("k")
    total = b.op("ReduceSum", b.input("x", [1 << 16, 768]), axis=[0], keep_dims=False)
    before, after = akgfix.fix(b.build(total, b.op("Neg", b.input("y", [1 << 18])))).estimates
    assert (before.work.vector_bytes, after.work.vector_bytes) == (0, 16)
    assert 1 < before.seconds / after.seconds < 1.03


@pytest.mark.parametrize("name", FIXTURES)
def test_every_fixture_can_be_tuned_and_checked(name):
    tuning = akgfix.tune(fixture(name))
    assert all(akgfix.tune(fixture(name), check=a).verdict == "ok" for _, a in tuning.chosen)
    attrs = {"dim": "0 0 64 1 b0 t0", "bind_block": "4", "bind_thread": "64"}
    assert akgfix.to_text(akgfix.tune(fixture(name), check=attrs))
