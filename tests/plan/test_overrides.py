"""The code has each statement's own lanes, or else those of an override that is on record."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given

import akgfix
from akgfix import Builder
from akgfix.mapping.schedule import items
from akgfix.passes.pipeline import mapped_for
from akgfix.vectorize import per_filter
from tests.graphs import network_piece, random_kernel, seeds
from tests.support import FIXTURES, fixture, own_plan

TARGETS = ["cuda", "avx2"]


def lanes_in_the_code(plan):
    """By statement. One that is inlined everywhere runs on the lanes of its readers."""
    lanes = Counter()
    for launch in mapped_for(plan).launches:
        for item in (item for item in items(launch.body) if not item.transfer):
            own = item.lane.extent // item.groups if item.lane else 1
            assert max(item.widths) <= own
            lanes[item.statement.name] = max(lanes[item.statement.name], own)
    for statement in reversed(plan.vectorization.program.statements):
        readers = [name for name, inlined in plan.inlined.items() if statement.name in inlined]
        if statement.name not in lanes and readers:
            lanes[statement.name] = max(map(lanes.get, readers)) if statement.loops else 1
    return lanes


def follows_its_record(plan):
    plan = plan.followed
    decided, got = plan.vectorization.decisions, lanes_in_the_code(plan)
    for statement in (s for s in plan.vectorization.program.statements if s.box_size):
        name, lanes = statement.name, got[statement.name]
        wanted = (plan.overrides.get(name) or decided[name]).lanes
        # One that is decided with a longer statement may fill no group, and is then all tail.
        is_all_tail = name not in plan.overrides and decided[name].extent(statement) < wanted
        assert lanes < wanted if is_all_tail else lanes == wanted, name
    assert all(override.wins for override in plan.overrides.values())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", FIXTURES)
def test_fixtures(name, target):
    follows_its_record(own_plan(fixture(name), target=target))


@pytest.mark.parametrize("target", TARGETS)
@given(seeds)
def test_random_kernels(target, seed):
    follows_its_record(own_plan(random_kernel(seed), target=target))
    follows_its_record(own_plan(network_piece(seed), target=target))


@pytest.mark.corpus
@pytest.mark.parametrize("target", TARGETS)
def test_real_kernels_and_few_of_them_have_an_override(target, corpus):
    overridden = []
    for path in sorted(corpus.rglob("*.info")):
        follows_its_record(plan := own_plan(akgfix.load(path), target=target))
        overridden.append(bool(plan.overrides))
    print(f"{sum(overridden)} of {len(overridden)} kernels have an override for {target}")
    assert 0 < sum(overridden) < len(overridden) / 10


SIBLINGS = {
    "a wider type": lambda b, x: b.op("Cast", x, dst_type="float64"),
    "a narrower type": lambda b, x: b.op("Greater", x, 0.0),
    "a sum of rows": lambda b, x: b.op("ReduceSum", x, axis=[1]),
    "a sum of columns": lambda b, x: b.op("ReduceSum", x, axis=[0]),
    "a transpose": lambda b, x: b.op("Transpose", x, perm=[1, 0]),
    "a broadcast": lambda b, x: b.op("Add", x, b.input("w", [x.shape[0], 1], x.dtype.name)),
    "a slice": lambda b, x: b.op("StridedSlice", x, begin=[0, 1], end=list(x.shape)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [[64, 256], [64, 3], [1024, 1023]])
@pytest.mark.parametrize("sibling", SIBLINGS)
def test_a_sibling_that_reads_the_same_input_takes_no_lanes_in_silence(sibling, shape, target):
    def lanes_of_y(has_sibling):
        b = Builder("k")
        x = b.input("x", shape, "float16")
        others = [SIBLINGS[sibling](b, x)] if has_sibling else []
        plan = own_plan(b.build(b.op("Neg", x, name="y"), *others), target=target)
        (name,) = plan.vectorization.program.users["y"]
        return lanes_in_the_code(plan)[name], plan.overrides.get(name)

    (alone, none), (beside, override) = lanes_of_y(False), lanes_of_y(True)
    assert alone > 1 and not none
    assert beside == (override.lanes if override else alone)
    assert not override or shape == [1024, 1023]  # only a large read is worth one


@pytest.mark.parametrize("lang", ["c", "cuda"])
@pytest.mark.parametrize("name", ["pr778", "softmax", "column_sum", "transpose_serves_one_side"])
def test_another_chooser_gives_other_code(name, lang, monkeypatch):
    before, measure = akgfix.emit(fixture(name), lang), per_filter.measure

    def with_half_a_register(unit, run, target):
        return measure(unit, run, replace(target, vector_bytes=target.vector_bytes // 2))

    monkeypatch.setattr(per_filter, "measure", with_half_a_register)
    assert akgfix.emit(fixture(name), lang) != before


def test_an_override_is_shown_with_what_it_wins_and_costs():
    b = Builder("k")
    total = b.op("ReduceSum", b.input("x", [64, 8192]), axis=[1], name="total")
    analysis = akgfix.analyze(b.build(total, b.op("Sqrt", total)))
    (part,) = akgfix.to_json(analysis)["filters"]
    init, update, root = (statement["override"] for statement in part["statements"])
    assert (init, update, root["axis"], root["lanes"]) == (None, None, None, 1)
    assert "saves a launch; it costs 2 memory instructions per instance" in root["why"]
    line = f"S2 gets no vectors in place of 4 lanes along i0: {root['why']}"
    assert line in akgfix.to_text(analysis) and line in akgfix.report(analysis)
