"""Each fixture's file, golden tree and decision. `pytest --refresh` rewrites the golden files."""

import runpy

import islpy as isl
import pytest

import akgfix
from tests.support import FIXTURES, ROOT, fixture, fixture_path

WIDTHS = {
    "broadcast_along_vector_axis": {"a": {1}, "b": {8}, "y": {8}},
    "column_sum": {"x": {4}, "y": {4}},
    "empty_tensor": {"x": {1}, "y": {1}},
    "gather_rows": {"t": {8}, "i": {1}, "y": {8}},
    "in_place_reads_mirrored_rows": {"x": {4}},
    "in_place_with_tail": {"x": {4}},
    "mixed_dtypes": {"x": {8}, "w": {4}, "y": {8}},
    "more_than_int32_elements": {"y": {16}},
    "odd_row_pitch": {"x": {1}, "y": {4}},
    "odd_slice_offset": {"x": {1}, "y": {8}},
    "pad_by_two": {"x": {2}, "y": {4}},
    "pr778": {"output_0_2": {1}, "output_0_7": {1}}
    | {name: {4} for name in ("input_0", "output_0_0", "input_12", "input_13", "output_0_8")},
    "row_sum": {"x": {4}},
    "rows_of_three_collapse": {"x": {4}, "y": {4}},
    "sibling_filter_with_wider_dtype": {"a": {8}, "p": {8}, "b": {2}, "q": {2}},
    "transpose_serves_one_side": {"x": {1}, "y": {4}},
    "two_slices_of_one_tensor": {"x": {1, 4}, "y": {4}},
}


def test_fixture_files_are_what_the_builder_makes():
    built = runpy.run_path(ROOT / "fixtures" / "build.py")["FIXTURES"]
    files = {name: fixture_path(name).read_text() for name in FIXTURES}
    assert {name: akgfix.dumps(kernel) for name, kernel in built.items()} == files


@pytest.mark.parametrize("name", FIXTURES)
def test_golden_tree_and_decision(name, request):
    text = akgfix.to_text(akgfix.analyze(fixture(name)), verbose=True) + "\n"
    golden = ROOT / "schedules" / f"{name}.txt"
    if request.config.getoption("--refresh"):
        golden.write_text(text)
    assert text == golden.read_text()


@pytest.mark.parametrize("name", FIXTURES)
def test_isl_reads_the_printed_tree(name):
    schedule = isl.Schedule(akgfix.emit(fixture(name), "isl"))
    statements = akgfix.analyze(fixture(name)).schedule.program.statements
    assert schedule.get_domain().n_set() == sum(bool(s.box_size) for s in statements)


@pytest.mark.parametrize("name", WIDTHS)
def test_widths_on_cuda(name):
    found = {}
    for part in akgfix.to_json(akgfix.analyze(fixture(name)))["filters"]:
        for statement in part["statements"]:
            for access in statement["accesses"]:
                found.setdefault(access["tensor"], set()).add(access["width"])
    assert {tensor: found[tensor] for tensor in WIDTHS[name]} == WIDTHS[name]


def test_pr778_under_both_policies():
    per_filter = akgfix.analyze(fixture("pr778"))
    assert (per_filter.root, [part.lanes for part in per_filter.filters]) == ("set", [1, 4, 4])
    assert per_filter.filters[0].outputs == ("output_0_2", "output_0_7")
    assert ("forced-vector-axis", 0) in [(f.code, f.filter) for f in per_filter.findings]
    wide = akgfix.analyze(fixture("pr778"), policy="global")
    assert [part.lanes for part in wide.filters] == [4, 4, 4]


@pytest.mark.parametrize(
    ("target", "lanes"),
    [("sse", 4), ("neon", 4), ("avx2", 8), ("avx512", 16), ("ascend910b", 64), ("ascend950", 64)],
)
def test_lanes_follow_the_target(target, lanes):
    analysis = akgfix.analyze(fixture("pr778"), target=target)
    assert [part.lanes for part in analysis.filters] == [1, lanes, lanes]
