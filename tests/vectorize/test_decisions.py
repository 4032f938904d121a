"""The decision rule against enumeration, and the independence of filters."""

import re
from dataclasses import fields, replace
from unittest import mock

import islpy as isl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import akgfix
from akgfix import Builder
from akgfix.poly import pairings, relations, scheduler, single_writer
from akgfix.poly.dependences import dependences_of
from akgfix.poly.overlap import overlaps
from akgfix.poly.schedule import schedule_of
from akgfix.poly.statements import program_of
from akgfix.poly.tree import to_isl_text
from akgfix.prove.order import conflicts
from akgfix.support.deadlines import DeadlineError
from tests.graphs import grow, random_kernel, seeds
from tests.support import address, along, fixture, instances


def lines_of(statement, access, axis):
    """The addresses along the axis, for each value of the other loops."""
    lines = {}
    for point in instances(statement):
        others = tuple(value for name, value in point.items() if name not in axis)
        lines.setdefault(others, {})[along(statement, axis, point)] = address(access, point)
    return list(lines.values())


def fits(lines, w, aligned):
    groups = [
        [line[start + lane] for lane in range(w)]
        for line in lines
        for start in range(0, max(line) + 1, w)
        if all(start + lane in line for lane in range(w))
    ]
    used = [group for group in groups if group != [None] * w]
    return bool(used) and all(
        None not in group
        and group == list(range(group[0], group[0] + w))
        and not (aligned and group[0] % w)
        for group in used
    )


@given(seeds, st.sampled_from(["cuda", "cuda", "avx2"]))
@settings(max_examples=150)
def test_widths_equal_an_enumeration_of_addresses(seed, target):
    analysis = akgfix.analyze(random_kernel(seed), target=target)
    register = analysis.target.vector_bytes
    for statement in analysis.schedule.program.statements:
        choice = analysis.choices[statement.name]
        decision = choice.decision
        if not decision.axis:
            assert set(decision.widths) == {1}
            continue
        for access, width, pattern in zip(
            statement.accesses, decision.widths, choice.patterns, strict=True
        ):
            lines = lines_of(statement, access, decision.axis)
            most = min(decision.lanes, register // access.tensor.dtype.size)
            sizes = [w for w in (2, 4, 8, 16, 32) if w <= most]
            assert width == max([1, *(w for w in sizes if fits(lines, w, target == "cuda"))])
            steps = {
                line[v + 1] - line[v]
                for line in lines
                for v in line
                if line[v] is not None and line.get(v + 1) is not None
            }
            assert steps <= {"contiguous": {1}, "invariant": {0}}.get(pattern, steps)
            if pattern != "invariant":
                assert decision.lanes * access.tensor.dtype.size <= 2 * register


def decisions(kernel):
    """Each filter's JSON, by its first output, without the statement numbers."""
    filters = akgfix.to_json(akgfix.analyze(kernel))["filters"]
    return {re.sub(r"\bS\d+", "S", str(part)) for part in filters}


@given(seeds, seeds, st.sampled_from(["cuda", "aicore"]), st.booleans())
def test_an_independent_filter_changes_no_decision(seed, other, process, with_matmul):
    alone, joined = Builder("k", process), Builder("k", process)
    before = decisions(alone.build(*grow(alone, seed)))
    outputs = grow(joined, seed)
    extra = grow(joined, other, "sibling")
    if with_matmul:
        extra.append(joined.op("MatMul", joined.input("p", [4, 4]), joined.input("q", [4, 4])))
    assert before <= decisions(joined.build(*extra, *outputs))


def test_a_chain_that_uses_each_value_twice_stays_small():
    b = Builder("chain")
    x = b.input("x", [64])
    for _ in range(1500):
        x = b.op("Mul", x, x)
    (statement,) = akgfix.analyze(b.build(x)).schedule.program.statements
    assert len(statement.accesses) == 2


def test_a_chain_of_distinct_slices_does_not_grow_exponentially():
    b = Builder("chain")
    x = b.input("x", [1 << 30])
    for step in range(28):
        n, shift = x.shape[0], 1 << step
        halves = [b.op("StridedSlice", x, begin=[a], end=[a + n - shift]) for a in (0, shift)]
        x = b.op("Add", *halves)
    statements = akgfix.analyze(b.build(x)).schedule.program.statements
    assert sum(len(statement.accesses) for statement in statements) < 3000


def test_a_chain_of_reductions_does_not_grow_quadratically():
    b = Builder("chain")
    x = b.input("x", [4, 8])
    for _ in range(200):
        x = b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True))
    assert max(len(s.accesses) for s in program_of(b.build(x)).statements) < 40


def test_a_wide_concat_has_one_dependence_for_each_part():
    b = Builder("wide")
    joined = b.op("Concat", *(b.input("x", [3, 4]) for _ in range(300)), axis=1)
    program = program_of(b.build(b.op("Neg", joined)))
    assert [d.relation is not None for d in dependences_of(program)] == [True] * 300
    assert len(list(conflicts(program))) == 300 + 301  # those, and each write with itself


@given(seeds)
def test_no_pair_that_meets_is_ruled_out_by_its_ranges(seed):
    statements = program_of(random_kernel(seed)).statements
    for name in {s.write.tensor.name for s in statements}:
        group = [(s, a) for s in statements for a in s.accesses if a.tensor.name == name]
        cells = [{address(a, at) for at in instances(s)} - {None} for s, a in group]
        writes = [n for n, (_, a) in enumerate(group) if a.is_write]
        meeting = {(w, n) for w in writes for n in range(len(group)) if cells[w] & cells[n]}
        assert meeting <= set(overlaps([a for _, a in group]))


def test_dependences_are_exact_and_of_all_three_kinds():
    def found(name):
        dependences = akgfix.analyze(fixture(name)).schedule.dependences
        return {(d.source, d.sink, d.kind): d.relation for d in dependences}

    sums = found("row_sum")
    assert sums["S0", "S1", "flow"] == isl.Map("{ S0[i] -> S1[i, 0] : 0 <= i < 64 }")
    steps = "{ S1[i, k] -> S1[i, k + 1] : 0 <= i < 64 and 0 <= k < 127 }"
    assert sums["S1", "S1", "output"] == isl.Map(steps)
    assert ("S0", "S1", "anti") in found("in_place_reads_mirrored_rows")


@settings(max_examples=5 * settings().max_examples)
@given(seeds)
def test_closed_forms_are_what_isl_finds(seed):
    program = program_of(random_kernel(seed, indirect=True))
    ours = dependences_of(program)
    with mock.patch.object(single_writer, "links", return_value=None):
        theirs = dependences_of(program)
    assert list(map(astuple_shallow, ours)) == list(map(astuple_shallow, theirs))


@pytest.mark.parametrize("seed", range(900, 950))
def test_an_outline_gets_the_tree_of_the_real_extents(seed):
    program = program_of(random_kernel(seed))
    ours = schedule_of(program)
    with mock.patch.object(scheduler, "_outline", return_value=None):
        theirs = schedule_of(program)
    assert to_isl_text(ours.root, program.by_name) == to_isl_text(theirs.root, program.by_name)


def astuple_shallow(dependence):
    return [getattr(dependence, field.name) for field in fields(dependence) if field.compare]


def test_the_statement_graph():
    graph = akgfix.graph(akgfix.analyze(fixture("pr778")))
    assert list(graph.edges(data="tensor")) == [("S1", "S2", "output_0_2")]
    assert graph.nodes["S3"]["lanes"] == 4


def test_segments_recompute_what_they_share():
    b = Builder("k")
    total = b.op("ReduceSum", b.input("x", [8, 16]), axis=[0])
    p, q = b.op("Neg", total), b.op("Abs", total)
    assert len(akgfix.analyze(b.build(p, q)).filters) == 1
    assert len(akgfix.analyze(b.build(p, q, segments=[[p], [q]])).filters) == 2


def test_a_stitch_cuts_the_tree_into_a_sequence():
    kernel = fixture("softmax")
    assert akgfix.analyze(kernel).root == "band"
    assert akgfix.analyze(replace(kernel, stitched=("peak",))).root == "sequence"


def test_segments_that_race_are_an_error():
    b = Builder("k")
    x = b.input("x", [8])
    y, done = b.op("Neg", x), b.assign(x, b.op("Abs", x))
    analysis = akgfix.analyze(b.build(y, done, segments=[[y], [done]]))
    assert [f.code for f in analysis.findings if f.severity == "error"] == ["unordered-segments"]


@pytest.mark.parametrize("name", ["pr778", "softmax"])
def test_a_missed_deadline_is_unknown(name, monkeypatch):
    def never(*_):
        raise DeadlineError

    monkeypatch.setattr(relations, "QUICK_OPERATIONS", 20)
    monkeypatch.setattr(relations, "within", never)
    single_writer._relation.cache_clear()  # an answer from an earlier test costs nothing
    pairings.relation_of.cache_clear()
    analysis = akgfix.analyze(fixture(name))
    assert any(d.relation is None for d in analysis.schedule.dependences)
    if name == "softmax":
        assert "unknown whether" in analysis.choices["S1"].rejected[0].reason
