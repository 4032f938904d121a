import json
import os
import random
from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder, InvalidError
from akgfix.akg.cuda.tiling import Axis
from akgfix.akg.tuning.bands import from_kernel
from akgfix.akg.tuning.cost import work_under
from akgfix.akg.tuning.repository import key_of, lookup
from akgfix.akg.tuning.settings import read_setting
from akgfix.repair.tune.groups import Groups
from tests.graphs import random_kernel
from tests.support import ROOT, cli, fixture, fixture_path, json_lines


def elementwise(*shape, operator="Neg"):
    b = Builder("k")
    return b.build(b.op(operator, b.input("x", shape)))


def broadcast():
    b = Builder("k")
    x, y, z = b.input("x", [64, 256]), b.input("y", [64, 256]), b.input("z", [256])
    a = b.op("Mul", x, 2.0)
    return b.build(b.op("Sub", z, b.op("Add", a, y)), a)


def row_sum():
    b = Builder("k")
    return b.build(b.op("ReduceSum", b.input("x", [8, 4096]), axis=[1], keep_dims=True))


def setting(dim, block="16", thread="256", **more):
    return {"dim": dim, "bind_block": block, "bind_thread": thread, **more}


FLAT = elementwise(16384)
TABLE = [
    (FLAT, setting("0 0 1024 4"), "ok", None),
    (FLAT, setting("0 0 1024"), "wrong", "setting-rejected"),
    (FLAT, {"dim": "0 0 1024 4"}, "wrong", "setting-rejected"),
    (FLAT, setting("0 0 1024 4 b1 t0"), "wrong", "setting-rejected"),
    (FLAT, setting("0 0 1024 4", "1 1 1 1"), "wrong", "setting-rejected"),
    (FLAT, setting("0 0 1024 4 16 0 4 1"), "wrong", "setting-rejected"),
    (FLAT, {"vector_length": 16}, "wrong", "setting-rejected"),
    (FLAT, {"vector_length": 256}, "wrong", "setting-rejected"),
    (FLAT, setting("0 0 1024 4", colour=1), "ok", "setting-ignored"),
    (FLAT, setting("0 0 1024 4 0 1 8 1"), "ok", "setting-ignored"),
    (elementwise(16386), {"bind_block": "8", "bind_thread": "128"}, "ok", "setting-ignored"),
    (FLAT, setting("0 0 -3 4"), "ok", "setting-changed"),
    (FLAT, setting("0 0 1024 4", "0"), "ok", "setting-changed"),
    (broadcast(), setting("0 0 4 1", "1 16"), "ok", "setting-changed"),
    (FLAT, setting("0 0 1024 2"), "ok", "setting-slow"),
    (broadcast(), setting("0 0 4 4 0 1 256 1", "1 16"), "ok", "setting-slow"),
    (broadcast(), setting("0 0 4 1 0 1 256 4", "16", "64"), "ok", "setting-slow"),
    (broadcast(), setting("0 0 4 1 0 1 256 4", "1 16", "64 4"), "ok", None),
    (FLAT, setting("0 0 1024 4", thread="2048"), "wrong", "impossible-launch"),
    (FLAT, setting("0 0 1022 4", "17"), "wrong", "misaligned-vector"),
    (FLAT, setting("0 0 1024 4 - t0", "1"), "wrong", "skipped-elements"),
    (
        broadcast(),
        setting("0 0 2 1 b0 - 0 1 254 1 b0 t0", "4", "64"),
        "unknown",
        "setting-unjudged",
    ),
    (row_sum(), setting("0 0 1 1 b1 - 0 1 1024 1 b0 t0", "4 8"), "wrong", "skipped-elements"),
    (broadcast(), setting("0 0 4 1 b0 t0 0 1 256 1 - t0", thread="384"), "ok", "repeated-work"),
]
CASES = pytest.mark.parametrize(("kernel", "attrs", "verdict", "code"), TABLE)


def judged(check, verdict, code):
    codes = {finding.code for finding in check.findings if finding.severity != "note"}
    assert check.verdict == verdict
    assert code in codes if code else not codes


@CASES
def test_each_kind_of_setting(kernel, attrs, verdict, code):
    judged(akgfix.tune(kernel, check=attrs), verdict, code)


@pytest.mark.akg
@CASES
def test_each_kind_of_setting_under_the_real_akg(kernel, attrs, verdict, code):
    check = akgfix.tune(kernel, check=attrs, akg=os.environ["AKGFIX_AKG"])
    judged(check, verdict, code)
    assert (check.audit.status == "aborted") == (code == "setting-rejected")


@pytest.mark.parametrize("threads", ["100", "768", "1024"])
def test_a_shared_name_that_divides_repeats_nothing(threads):
    check = akgfix.tune(broadcast(), check=setting("0 0 4 1 b0 t0 0 1 256 1 - t0", thread=threads))
    assert "repeated-work" not in [finding.code for finding in check.findings]


@pytest.mark.parametrize(
    ("kernel", "attrs"),
    [
        (broadcast(), setting("0 0 4 1 b1 t1 0 1 256 4 b0 t0", "1 8", "32 2")),
        (row_sum(), setting("0 0 2 1 b0 t1 0 1 4096 1 - t0", "4", "32 2")),
    ],
)
def test_the_estimate_and_the_proof_go_by_one_model_of_the_tiles(kernel, attrs, monkeypatch):
    """If that model drops the last step of each thread, both of them show it."""
    sound = akgfix.tune(kernel, check=attrs)
    step = Axis.step.func
    short = property(lambda axis: replace(step(axis), extent=max(step(axis).extent - 1, 1)))
    monkeypatch.setattr(Axis, "step", short)
    broken = akgfix.tune(kernel, check=attrs)
    assert (sound.verdict, broken.verdict) == ("ok", "wrong")
    assert "skipped-elements" in {finding.code for finding in broken.findings}
    demand = sound.estimates[1].work.demand
    bands = from_kernel(sound.analysis)
    work = work_under(bands, read_setting(attrs, 4), demand)
    assert work.busiest.loads < sound.estimates[1].work.busiest.loads


def test_groups_that_differ_only_in_their_names_share_their_counts():
    b = Builder("k")
    x, y, z, v = (b.input(name, [16384]) for name in "xyzv")
    half = b.input("h", [16384], "float16")
    pairs = [(x, y), (z, v), (x, x), (half, half)]
    sums = [b.op("Add", *pair) for pair in pairs]
    analysis = akgfix.analyze(b.build(*sums, segments=[[one] for one in sums]))
    groups, attrs = Groups(analysis, None, analysis.estimate.card), setting("0 0 1024 1 b0 t0")
    kinds = groups.time([attrs] * 4).work.kinds
    assert kinds[0] is kinds[1] and len(set(kinds)) == 3
    for kind, bands in zip(kinds, groups.bands, strict=True):
        (own,) = work_under(bands, read_setting(attrs, 1), analysis.estimate.work.demand).kinds
        by_name = {"sectors_of": None, "accesses_of": None}
        assert vars(own) | by_name == vars(kind) | by_name


def test_several_bands_need_a_dump():
    attrs = setting("0 0 1024 4")
    assert akgfix.tune(fixture("akg_small_lead"), check=attrs).verdict == "unknown"
    check = akgfix.tune(
        fixture("akg_small_lead"), check=attrs, dump=ROOT / "tests/dumps/small-lead"
    )
    judged(check, "ok", "setting-changed")


def test_the_kernels_embedded_attrs_win(tmp_path):
    embedded = {"func_compile_attrs": json.dumps(setting("0 0 1022 4"))}
    akgfix.save(replace(FLAT, ops=(replace(FLAT.ops[0], attrs=embedded),)), tmp_path / "k.json")
    done = cli("tune", tmp_path / "k.json", "--akg=", "--format=json", "--check")
    assert (done.returncode, json_lines(done)[0]["witness"]["address"]) == (1, 1022)


@pytest.mark.parametrize("seed", range(60))
def test_any_dim_gets_a_verdict(seed):
    rng = random.Random(seed)
    words = ["0", "0", "0", "1", "4", "4", "1022", "-1", "x", "b0", "t0", "t1", "-", "9" * 30]
    attrs = setting(*(" ".join(rng.choices(words, k=n)) for n in (rng.choice([4, 6, 8, 12]), 2, 1)))
    assert akgfix.tune(rng.choice([FLAT, broadcast(), row_sum()]), check=attrs).verdict


def test_the_key():
    assert key_of(broadcast()) == ("3.Mul3.Add13.Sub13.35", "64_256-.256.64_256-", "float32----")


def test_tune_merges_into_a_repository_and_its_settings_pass_the_check(tmp_path):
    kernel, path = elementwise(1 << 20, operator="Exp"), tmp_path / "repository.json"
    other = {
        "other": {"metadata": {"attrs": {"a": 1}}},
        key_of(kernel)[0]: {"8": {"int8": {"dim": "d"}}},
    }
    path.write_text(json.dumps(other))
    (group,) = akgfix.tune(kernel, output=path).groups
    saved = json.loads(path.read_text())
    assert (saved["other"], saved[key_of(kernel)[0]]["8"]) == (
        other["other"],
        {"int8": {"dim": "d"}},
    )
    assert (lookup(saved, kernel), group.candidates[0].lanes) == (group.candidates[0].attrs, 4)
    judged(akgfix.tune(kernel, check=path), "ok", None)
    for candidate in akgfix.tune(broadcast()).groups[0].candidates:
        check = akgfix.tune(broadcast(), check=candidate.attrs)
        assert check.verdict == "ok"
        assert all("AKG's own kernel" in finding.message for finding in check.findings)


def test_pruning_is_counted():
    b = Builder("k")
    (group,) = akgfix.tune(
        b.build(b.op("Add", b.input("x", [64, 255]), b.input("y", [255])))
    ).groups
    assert group.pruned["AKG does not vectorize this band"] > 0
    assert {candidate.lanes for candidate in group.candidates} == {1}


@pytest.mark.cc
def test_cpu_candidates_are_timed():
    (group,) = akgfix.tune(elementwise(1 << 16), target="avx2").groups
    assert {c.attrs["vector_length"]: c.lanes for c in group.candidates} == {256: 8, 128: 4, 64: 2}


@pytest.mark.akg
def test_akg_picks_up_what_tune_chose():
    tuning = akgfix.tune(elementwise(1 << 20, operator="Exp"), akg=os.environ["AKGFIX_AKG"])
    assert (tuning.before.vector_bytes, tuning.after.vector_bytes) == (0, 16)


def test_reduce_keeps_a_finding():
    result = akgfix.reduce(fixture("pr778"), finding="forced-vector-axis")
    assert ([op.name for op in result.kernel.ops], result.tests < 100) == (
        ["Add", "BroadcastTo"],
        True,
    )
    assert max(tensor.size for tensor in result.kernel.outputs) == 4
    with pytest.raises(InvalidError, match=r"no finding has the code 'races'.* race,"):
        akgfix.reduce(fixture("pr778"), finding="races")


@pytest.mark.parametrize("seed", range(15))
def test_candidates_are_valid_and_never_repeated(seed):
    seen = []

    def test(kernel):
        seen.append(akgfix.dumps(kernel))
        read = {tensor.name for op in kernel.ops for tensor in op.inputs}
        assert akgfix.loads(seen[-1]) == kernel
        assert len(seen) == 1 or {tensor.name for tensor in kernel.inputs} <= read
        return any(op.name == wanted for op in kernel.ops)

    original = random_kernel(seed)
    wanted = original.ops[-1].name
    assert len(akgfix.reduce(original, test).kernel.ops) <= 2
    assert len(seen) == len(set(seen))


def test_an_interrupt_leaves_the_best_so_far(tmp_path):
    def test(kernel):
        if len(kernel.outputs) == 1:
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        akgfix.reduce(fixture("pr778"), test, output=tmp_path / "out.json")
    assert len(akgfix.load(tmp_path / "out.json").outputs) == 2


def test_a_command_as_the_test(tmp_path):
    out = tmp_path / "out.json"
    assert (
        cli("reduce", fixture_path("pr778"), "--test", "grep -q Sub {}", "-o", out).returncode == 0
    )
    assert [op.name for op in akgfix.load(out).ops] == ["Sub"]
    with pytest.raises(InvalidError, match="does not pass"):
        akgfix.reduce(fixture("pr778"), "sleep 60; true {}", timeout=1)


def test_a_long_chain_is_reduced_in_few_tests():
    b = Builder("chain")
    x = b.input("x", [8])
    for n in range(300):
        x = b.op("Exp" if n == 170 else "Neg", x)
    result = akgfix.reduce(b.build(x), lambda k: any(op.name == "Exp" for op in k.ops))
    assert ([op.name for op in result.kernel.ops], result.tests < 50) == (["Exp"], True)


def test_a_tuned_grid_stays_within_cudas_limits():
    b = Builder("huge")
    kernel = b.build(b.op("Neg", b.input("x", [1 << 48])))
    best = akgfix.tune(kernel).groups[0].candidates[0]
    assert akgfix.tune(kernel, check=best.attrs).verdict == "ok"


def test_nothing_is_written_for_a_broken_kernel(tmp_path):
    assert cli("tune", "-", "-o", tmp_path / "r.json", stdin=b"{").returncode == 2
    assert not (tmp_path / "r.json").exists()
