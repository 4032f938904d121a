"""`analyze`, `audit` and `tune` say the same of one kernel."""

import json
import os
import random
from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder, InvalidError
from akgfix.akg.rules import facts
from akgfix.akg.tuning.settings import read_setting
from tests.support import ROOT, cli

DUMPS = ROOT / "tests" / "dumps"


@pytest.mark.parametrize("dump", ["small-lead", "pr778-2.9.0", "cpu-scalar-and-reader"])
def test_a_filter_has_one_number(dump):
    audit = akgfix.audit(DUMPS / dump)
    ours = akgfix.analyze(audit.kernel).filters
    assert [f.ours.number for f in audit.filters] == [f.number for f in ours]
    assert all({*a.ours.outputs} & {*b.outputs} for a, b in zip(audit.filters, ours, strict=True))


def independent(shapes):
    """Each operand broadcasts along every other axis, so that no axes merge."""
    b = Builder("k")
    return b.build(
        *(
            b.op(
                "Add",
                b.input(f"x{n}", shape),
                b.input(f"y{n}", [1 if axis % 2 else e for axis, e in enumerate(shape)]),
            )
            for n, shape in enumerate(shapes)
        )
    )


def predicted_order(kernel):
    return [band.filter for band in facts.from_kernel(akgfix.analyze(kernel))[0]]


def test_the_order_of_filters_is_not_that_of_the_outputs():
    # As AKG 2.9.0 has dumped it.
    assert predicted_order(independent([[n + 2] for n in range(8)])) == [1, 0, 4, 7, 2, 6, 5, 3]


@pytest.mark.akg
@pytest.mark.parametrize("seed", range(100, 106))
def test_the_order_is_akgs(seed):
    rng = random.Random(seed)
    kernel = independent([[n + 3, 4, 5][: rng.randint(1, 3)] for n in range(4)])
    (part,) = akgfix.audit(kernel, akg=os.environ["AKGFIX_AKG"]).parts
    assert predicted_order(kernel) == [band.filter for band in part.bands]


def concatenated(name="Fused_Concat", process="cuda", axis=0, is_read=False, **attrs):
    b = Builder(name, process)
    parts = [b.op("Neg", b.input(one, [8, 64])) for one in "xy"]
    whole = b.op("Concat", *parts, axis=axis, **{"inputNums": 2} | attrs)
    return b.build(b.op("Abs", whole) if is_read else whole)


CONCATS = [
    ({}, False),
    ({"axis": 1}, False),
    ({"name": "k"}, True),
    ({"process": "cpu"}, True),
    ({"axis": -1}, True),
    ({"inputNums": 1}, True),
    ({"is_read": True}, True),
]


@pytest.mark.parametrize(("how", "aborts"), CONCATS)
def test_an_abort_on_concat_is_predicted(how, aborts):
    assert any(f.code == "abort" for f in akgfix.analyze(concatenated(**how)).findings) == aborts


@pytest.mark.akg
@pytest.mark.parametrize(("how", "aborts"), CONCATS)
def test_akg_aborts_on_those(how, aborts):
    assert bool(akgfix.audit(concatenated(**how), akg=os.environ["AKGFIX_AKG"]).error) == aborts


@pytest.mark.parametrize(
    "document",
    [{"a": {"b": 1}}, {"dim": "0 0 4 1", "more": {}}, {"dims": "0 0 4 1"}, {"op_desc": []}],
)
def test_attrs_that_akg_would_pass_over_are_refused(document, tmp_path, fake_akg):
    (file := tmp_path / "attrs.json").write_text(json.dumps(document))
    done = cli("audit", ROOT / "fixtures" / "heavy_math.json", "--attrs", file, "--akg", fake_akg)
    assert done.returncode == 2 and f"{file}: it is neither" in done.stderr


def test_attrs_cannot_change_a_dump():
    with pytest.raises(InvalidError, match="compiled already"):
        akgfix.audit(DUMPS / "small-lead", attrs={"bind_block": "1"})


@pytest.mark.akg
def test_audit_follows_the_repository_of_tune(tmp_path):
    kernel, akg = ROOT / "fixtures" / "heavy_math.json", os.environ["AKGFIX_AKG"]
    tuned = akgfix.tune(kernel, akg=akg, output=tmp_path / "r.json")
    repository = json.loads((tmp_path / "r.json").read_text())
    audit = akgfix.audit(kernel, akg=akg, attrs=repository)
    assert audit.launch == tuned.after.launch != tuned.before.launch
    other = akgfix.audit(ROOT / "fixtures" / "row_sum.json", akg=akg, attrs=repository)
    assert "setting-ignored" in [finding.code for finding in other.findings]


def test_a_refused_setting_shows_its_witness(monkeypatch):
    def with_an_odd_tile(attrs, size):
        setting = read_setting(attrs, size)
        entries = tuple(replace(entry, tile=entry.tile - 1) for entry in setting.entries)
        return replace(setting, entries=entries)

    monkeypatch.setattr("akgfix.repair.tune.cuda.read_setting", with_an_odd_tile)
    printed = akgfix.to_text(akgfix.tune(ROOT / "fixtures" / "heavy_math.json"))
    (line,) = (line for line in printed.splitlines() if "misaligned" in line)
    assert '"dim"' in line and "which is no multiple of 4" in line
