"""Audits of stored dumps, predictions and fixes; and, with AKGFIX_AKG, the real compiler."""

import json
import random
import shutil
import sys
from dataclasses import replace

import pytest

import akgfix
from akgfix import AkgfixError, Builder
from akgfix.akg.rules.model import predict
from akgfix.repair.fix.rewrite import lost_argument
from tests.graphs import grow
from tests.support import DUMPS, cli, fixture, fixture_path, json_lines


def codes(result, severity):
    return sorted(finding.code for finding in result.findings if finding.severity == severity)


def test_pr778_on_1_8_0():
    done = cli("audit", DUMPS / "pr778-1.8.0", "--format=json")
    (record,) = json_lines(done)
    assert (done.returncode, record["akg"]["status"]) == (1, "aborted")
    forced, abort = record["findings"]
    assert (forced["code"], abort["code"]) == ("forced-vector-axis", "abort")
    assert (forced["filter"], forced["witness"]["tensor"]) == (0, "output_0_2")


def test_pr778_on_2_9_0():
    audit = akgfix.audit(DUMPS / "pr778-2.9.0")
    assert (audit.launch.blocks, audit.launch.threads, audit.vector_bytes) == (1, 1024, 0)
    assert codes(audit, "warning") == [
        "launch-too-small",
        "repeated-work",
        "restart",
        "slow",
        "vectors-lost",
    ]
    assert [(f.ours.lanes, f.lanes) for f in audit.filters] == [(1, 1), (4, 1), (4, 1)]
    assert (codes(audit, "error"), audit.proof.status) == ([], "proved")


def test_the_race_and_the_misaligned_tile():
    found = {f.code: f.witness for f in akgfix.audit(DUMPS / "race-tile-1022").findings}
    assert found.keys() == {"race", "misaligned-vector"}
    assert (found["race"].tensor, found["misaligned-vector"].address) == ("x", 1022)


def test_a_sum_whose_parts_nobody_combines_and_an_impossible_launch():
    assert codes(akgfix.audit(DUMPS / "row-sum-split"), "error") == [
        "impossible-launch",
        "skipped-elements",
    ]


def test_parallel_fusion_parts_even_without_the_meta_folder(tmp_path):
    audit = akgfix.audit(DUMPS / "race-fixed")
    assert [(f.part, f.ours.outputs) for f in audit.filters] == [
        ("Parallel_0", ("y",)),
        ("Parallel_1", ("x",)),
    ]
    assert (audit.findings, audit.proof.status) == ((), "proved")
    shutil.copytree(DUMPS / "race-fixed", tmp_path / "d", ignore=shutil.ignore_patterns("*_meta"))
    bare = akgfix.audit(tmp_path / "d")
    assert (bare.launch, bare.vector_bytes, codes(bare, "note")) == (
        audit.launch,
        16,
        ["dtype-assumed"],
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_dump_that_went_through_windows(encoding, tmp_path):
    folder = shutil.copytree(DUMPS / "race-tile-1022", tmp_path / "d")
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    clean = akgfix.audit(DUMPS / "race-tile-1022")
    assert akgfix.to_json(akgfix.audit(folder)) == akgfix.to_json(clean)


def test_fix_writes_what_akg_can_read(tmp_path):
    (tmp_path / "k").write_text(fixture_path("row_sum").read_text(), "utf-16")
    cli("fix", tmp_path / "k", "-o", tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text())["op"] == "row_sum"


def test_a_folder_of_dumps():
    assert len(json_lines(cli("audit", DUMPS, "--format=json", "-j2"))) == len(
        list(DUMPS.iterdir())
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_dump_is_refused_or_audited(seed, tmp_path, monkeypatch):
    monkeypatch.setattr("akgfix.akg.dumps.scop.SECONDS", 3)  # isl never ends reading some
    rng = random.Random(seed)
    folder = shutil.copytree(
        DUMPS / rng.choice(["race-tile-1022", "row-sum-split"]), tmp_path / "d"
    )
    path = rng.choice(sorted(p for p in folder.rglob("*") if p.is_file()))
    lines = path.read_text().splitlines(keepends=True)
    n = rng.randrange(len(lines))
    damaged = rng.choice(
        [lines[:n], lines[:n] + lines[n + 1 :], [x.replace("S_1", "S_7") for x in lines], None]
    )
    path.unlink() if damaged is None else path.write_text("".join(damaged))
    try:
        assert akgfix.to_text(akgfix.audit(folder))
    except AkgfixError as error:
        assert str(tmp_path) in str(error)


def pair(first, second, *, op="Mul", dtypes=("float32", "float32")):
    b = Builder("pair")
    x, y = b.input("x", first, dtypes[0]), b.input("y", second, dtypes[1])
    operands = (x, x) if op == "Mul" else (x,)
    return b.build(b.op(op, *operands), b.op("Add", y, y))


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (fixture("akg_small_lead"), ["launch-too-small", "slow", "vectors-lost"]),
        (fixture("akg_scalar_race"), ["race"]),
        (pair([64], [1 << 20]), []),
        (pair([64], [1 << 20], op="Exp"), ["vectors-lost"]),
        (pair([64], [1 << 20], dtypes=("float32", "float16")), ["vectors-narrowed"]),
    ],
)
def test_predictions(kernel, expected):
    analysis = akgfix.analyze(kernel)
    predicted = [f for f in analysis.findings if f.predicted]
    assert sorted(f.code for f in predicted) == expected
    assert all(f.message.startswith("predicted") for f in predicted)
    assert set(codes(analysis, "warning")) <= set(expected)
    assert not any(f.predicted for f in akgfix.analyze(kernel, target="avx2").findings)


@pytest.mark.parametrize(
    ("extent", "vectorized"), [(124, False), (128, True), ((1 << 20) + 2, False)]
)
def test_the_size_rule(extent, vectorized):
    b = Builder("k")
    assert (
        bool(predict(akgfix.analyze(b.build(b.op("Neg", b.input("x", [extent]))))).vectorized)
        == vectorized
    )


def test_fix_pr778_and_fix_again(tmp_path):
    once, twice = tmp_path / "once.json", tmp_path / "twice.json"
    (first,) = json_lines(cli("fix", fixture_path("pr778"), "-o", once, "--format=json", "--akg="))
    (second,) = json_lines(cli("fix", once, "-o", twice, "--format=json", "--akg="))
    assert (first["changed"], second["changed"]) == (True, False)
    assert once.read_bytes() == twice.read_bytes()
    before, after = fixture("pr778"), akgfix.load(once)
    assert (after.inputs, after.outputs, len(after.segments)) == (before.inputs, before.outputs, 4)


def test_a_kernel_that_needs_nothing_keeps_its_bytes(tmp_path):
    text = json.dumps(json.loads(fixture_path("row_sum").read_text()), indent=7).encode()
    assert cli("fix", "-", "-o", tmp_path / "out", "--akg=", stdin=text).returncode == 0
    assert (tmp_path / "out").read_bytes() == text


def test_readers_of_an_assigned_tensor_stay_with_its_writer():
    b = Builder("k")
    x, big = b.input("x", [64]), b.input("big", [1 << 20])
    outputs = b.op("Neg", big, name="n"), b.op("Exp", x, name="old"), b.assign(x, b.op("Neg", x))
    assert akgfix.fix(b.build(*outputs)).kernel.segments == (("n",), ("old", "done"))


def test_groups_that_would_drop_an_argument():
    kernel = fixture("akg_small_lead")
    assert (
        lost_argument(replace(kernel, segments=(("y",), ("y",))))
        == "the output y is not in exactly one group"
    )
    unused = replace(kernel.inputs[0], name="spare")
    result = akgfix.fix(replace(kernel, inputs=(unused, *kernel.inputs)))
    assert (result.changed, result.note.endswith("no group reads the input spare")) == (False, True)


@pytest.mark.parametrize("seed", range(12))
def test_fix_is_checked_and_idempotent_on_random_graphs(seed):
    b = Builder("k")
    big = b.op("Neg", b.input("big", [1 << 17]))
    result = akgfix.fix(b.build(big, *grow(b, seed), *grow(b, seed + 99, "z")))
    assert not result.changed or result.note.startswith("same signature, and same values")
    assert not akgfix.fix(result.kernel).changed


def test_a_failure_of_akg_is_a_result(fake_akg):
    for name, error in (
        ("crash", "it died of signal 6 (Aborted), saying: isl::error what(): no"),
        ("hang", "it ran out of time"),
        ("k", "Check failed"),
    ):
        audit = akgfix.audit(replace(fixture("row_sum"), name=name), akg=fake_akg, timeout=1)
        assert (audit.status, audit.error[: len(error)]) == ("aborted", error)
    result = akgfix.fix(fixture("pr778"), akg=fake_akg)
    assert (result.changed, result.kernel) == (False, fixture("pr778"))


def test_what_is_never_given_to_akg(fake_akg):
    with pytest.raises(AkgfixError, match="would execute the source"):
        akgfix.audit(fixture("triangular_solve"), akg=fake_akg)
    with pytest.raises(AkgfixError, match="cannot import AKG: it has neither"):
        akgfix.audit(fixture("row_sum"), akg=sys.executable)


@pytest.mark.akg
def test_the_real_akg_does_better_after_fix():
    audit = akgfix.audit(akgfix.fix(fixture("pr778")).kernel)
    assert (audit.launch.blocks >= 1000, audit.vector_bytes, codes(audit, "error")) == (
        True,
        16,
        [],
    )
    assert codes(akgfix.audit(fixture("akg_scalar_race")), "error") == ["race", "race"]
    assert codes(akgfix.audit(akgfix.fix(fixture("akg_scalar_race")).kernel), "error") == []
