import copy
import json
import random
import re
import tracemalloc

import pytest
from hypothesis import given, settings

import akgfix
from akgfix import AkgfixError, InvalidError, UnsupportedError
from akgfix.formats.files import Source, kernels_in
from akgfix.formats.text import kernel_documents
from akgfix.formats.writer import write_kernel
from akgfix.support import limits
from tests.graphs import seeds
from tests.operator_cases import CASES
from tests.support import FIXTURES, document, fixture, fixture_path

TEXT = fixture_path("row_sum").read_text()
LINE = json.dumps(document("row_sum"))


def read(doc):
    return akgfix.loads(json.dumps(doc))


@pytest.mark.parametrize("name", FIXTURES)
def test_writing_gives_back_what_was_read(name):
    assert write_kernel(fixture(name)) == document(name)


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        TEXT.replace("\n", "\r\n"),
        json.dumps(TEXT),
        json.dumps(json.dumps(LINE)),
        f"[{TEXT}]",
        f'[INFO] {{a}} {{"step": 1}} kernel_json: {LINE} done\nnext line',
        json.dumps({"level": "info", "message": f"compiling {LINE}"}),
        f"It fails:\n\n```json\n{TEXT}```\nThanks",
        f"編訳中 {LINE}".encode("utf-16-le"),
        f"編訳中 {LINE}".encode("utf-16-be"),
        f"编译 {LINE}".encode("gbk"),
    ],
)
def test_files_as_people_save_them(data):
    assert akgfix.loads(data) == fixture("row_sum")


def test_version_2_passes_attrs_as_operands():
    doc = document("row_sum") | {"version": 2}
    op = doc["op_desc"][0]
    op["attr"] = [attr for attr in op["attr"] if attr["name"] != "axis"]
    axis = {"tensor_name": "a", "data_type": "int64", "shape": [1], "value": 1, "name": "input_1"}
    op["input_desc"].append([axis])
    assert read(doc).ops[0].attrs["axis"] == 1
    assert write_kernel(read(doc)) == doc
    del axis["value"]
    with pytest.raises(UnsupportedError, match="axis is only known at run time"):
        read(doc)


def test_a_single_op_file():
    op = document("row_sum")["op_desc"][0]
    kernel = read({**op, "op": "row_sum", "process": "cuda"})
    assert (kernel.ops, kernel.inputs) == (fixture("row_sum").ops, fixture("row_sum").inputs)


def test_irregular_spellings_mean_the_same():
    doc = document("pr778")
    for op in doc["op_desc"]:
        op["attr"] = {} if op["name"] != "BroadcastTo" else op["attr"]
        op["input_desc"] = [[item for group in op["input_desc"] for item in group]]
        for item in op["input_desc"][0] + op["output_desc"]:
            del item["format"]
            item["shape"] = [] if item["shape"] == [1] else item["shape"]
    expected = akgfix.to_json(akgfix.analyze(fixture("pr778")))
    assert akgfix.to_json(akgfix.analyze(read(doc))) == expected


def test_repeated_and_passed_through_outputs_are_copies():
    doc = document("row_sum")
    doc["output_desc"] += [doc["output_desc"][0], doc["input_desc"][0][0]]
    assert [f.outputs for f in akgfix.analyze(read(doc)).filters] == [("y", "y_2"), ("x_2",)]


def put(doc, path, value):
    for key in path[:-1]:
        doc = doc[key]
    doc[path[-1]] = value


OPERAND, RESULT = ("op_desc", 1, "input_desc", 0, 0), ("op_desc", 1, "output_desc", 0)


@pytest.mark.parametrize(
    ("path", "value", "kind", "message"),
    [
        (("op_desc", 1, "name"), "Mull", UnsupportedError, r"op_desc\[1\].*did you mean Mul\?"),
        (("op_desc", 1, "name"), "CSRMV", UnsupportedError, "'CSRMV' is not supported"),
        ((*OPERAND, "shape"), [-2], UnsupportedError, "the rank of t1 is unknown"),
        ((*OPERAND, "shape"), [1] * 40, UnsupportedError, "rank of t1 is 40, past the limit"),
        ((*OPERAND, "shape"), [1 << 60], UnsupportedError, "size of t1 is .* past the limit"),
        (("version",), 3, UnsupportedError, "format version 3"),
        ((*OPERAND, "tensor_name"), "ghost", InvalidError, "tensor ghost is not defined"),
        ((*OPERAND, "tensor_name"), "y", InvalidError, r"before op_desc\[2\].*cycle"),
        ((*OPERAND, "shape"), [64, 127], InvalidError, r"was defined as t1 float32\[64, 128\]"),
        ((*OPERAND, "data_type"), "flaot32", InvalidError, "did you mean float32"),
        ((*OPERAND, "value"), "1", InvalidError, "must be a number"),
        ((*RESULT, "shape"), [128], InvalidError, r"has shape \[64, 128\], but is declared"),
        ((*RESULT, "tensor_name"), "x", InvalidError, "x is defined twice"),
        (("op_desc", 0, "attr", 0, "value"), "int8", InvalidError, "dst_type is int8"),
        (("op_desc", 1, "input_desc"), [], InvalidError, "0 operands, expected 2"),
        (("op_desc",), [], InvalidError, "op_desc is empty"),
        (("parallel_fusion",), {"sub_graph": [["z"]]}, InvalidError, "parallel_fusion: tensor z"),
    ],
)
def test_a_bad_kernel_gets_the_place_and_the_cause(path, value, kind, message):
    doc = document("mixed_dtypes")
    put(doc, path, value)
    with pytest.raises(kind, match=message):
        read(doc)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        (TEXT[:400], r"line \d+, column \d+: the JSON is cut off"),
        (TEXT.replace('"op_desc":', '"op_desc"'), r"line \d+, column \d+: not valid JSON"),
        (TEXT.encode("utf-16")[:801], "the JSON is cut off"),
        (LINE.replace('"x"', '"é"').encode("latin-1"), r"line 1, column \d+: not UTF-8"),
        (b"\x89PNG\xff\xfe\x01\x02", "not UTF-8"),
        ('{"op_desc": ' + "[" * 100_000, "nested deeper than"),
        ('{"op_desc": ' + "[" * 100 + "]" * 100 + "}", "nested deeper than"),
        ('{"blockIdx.x": 1}', "no kernel"),
        (f"{LINE}\n{LINE}", "holds 2 kernels"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "binary",
)
def test_broken_text(data, message):
    with pytest.raises(InvalidError, match=message):
        akgfix.loads(data)


@pytest.mark.parametrize("length", range(200, 212))
def test_a_cut_line_is_blamed_and_its_neighbours_are_read(length):
    first, cut, last = kernels_in(Source("k", data=f"{LINE}\n{LINE[:length]}\n{LINE}\n".encode()))
    assert first == last == fixture("row_sum")
    assert str(cut.error).startswith("line 2, ")


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from places(item, (*path, key))


JUNK = [None, True, 0, -1, 1, 2, 7, 1.5, 1 << 70, "", "x", "int8", [], [0], [1, 1], [[]], {}, [-3]]


@given(seeds)
@settings(max_examples=max(600, settings().max_examples))
def test_a_damaged_kernel_is_refused_or_analysed(seed):
    rng = random.Random(seed)
    doc = copy.deepcopy(write_kernel(CASES[rng.choice(sorted(CASES))]))
    paths = list(places(doc))
    attrs = [path for path in paths if "attr" in path and "value" in path]
    put(doc, rng.choice(attrs if attrs and rng.random() < 0.6 else paths), rng.choice(JUNK))
    try:
        assert akgfix.analyze(read(doc)).filters
    except AkgfixError as error:
        assert "\n" not in str(error)


NEG = json.dumps(document("row_sum")["op_desc"][0])


@pytest.mark.parametrize(
    ("start", "item", "end", "message"),
    [
        ("[", "{}, ", "{}]", "no kernel: it has no op_desc"),
        ('{"op_desc": [', "{}, ", "{}]}", "no kernel: its first .* values describe 0 tensors"),
        ('{"op_desc": [', "0,", "0]}", "no kernel: its first .* values describe 0 tensors"),
        ("[", '{"name": "Add"},', '{"op_desc": 1}]', "no kernel: its first"),
        ('"{\\"op_desc\\": [', "{}, ", '{}]}"', "JSON values .* past the limit"),
        ("", '{"op_desc": 0}\n', "", "look like kernels, but have no tensor"),
        ("", '{"a": 1}\n', '{"op_desc": 0}', "op_desc must be a list"),
        ('{"op_desc": [', NEG + ",", "{}]}", "operators is past the limit"),
    ],
    ids=lambda value: value[:16],
)
def test_a_huge_file_that_is_no_kernel_is_never_parsed_whole(start, item, end, message):
    """Parsed, each would take many times its size."""
    data = (start + item * ((60 << 20) // len(item)) + end).encode()
    tracemalloc.start()
    try:
        with pytest.raises(AkgfixError, match=message):
            akgfix.loads(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3 * len(data)


def test_a_long_list_of_kernels_is_read_whole():
    count = 2 * limits.SPARE_VALUES // LINE.count(",")
    text = "[" + ",\n".join([LINE] * count) + "]"
    assert len(kernel_documents(text.encode())) == count
    last = kernel_documents(text[:-20].encode())[-1]
    assert re.match(f"line {count}, .* cut off", str(last))


def test_a_kernel_is_found_in_a_long_log():
    lines = '{"step": 1, "loss": [0.5, 0.25]}\n' * limits.SPARE_VALUES
    assert akgfix.loads(lines + LINE + "\n" + lines) == fixture("row_sum")


@pytest.mark.parametrize("extent", [True, 1.0])
def test_a_tensor_that_was_read_before_does_not_excuse_a_like_one(extent):
    b = akgfix.Builder("k")
    doc = json.loads(akgfix.dumps(b.build(b.op("Neg", b.input("x", [1, 8])))))
    assert read(doc)
    doc["op_desc"][0]["input_desc"][0][0]["shape"][0] = extent
    with pytest.raises(InvalidError, match="must hold extents"):
        read(doc)
