"""A plan file holds the whole plan: saved it gives the same code, and edited it is followed."""

import json
import re

import pytest
from hypothesis import given

import akgfix
from akgfix import Builder, InvalidError
from tests.graphs import network_piece, random_kernel, seeds
from tests.support import FIXTURES, ROOT, cli, fixture, fixture_path

LANGUAGES = {"avx2": "c", "cuda": "cuda"}
DYNAMIC = akgfix.load(ROOT / "tests" / "kernels" / "dynamic_softmax.json")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """It saves a kernel's plan, after an edit."""
    path = tmp_path_factory.mktemp("plans") / "plan.json"

    def save(kernel, target, edit=lambda _: None):
        akgfix.save_plan(akgfix.analyze(kernel, target=target), path)
        edit(document := json.loads(path.read_text()))
        path.write_text(json.dumps(document))
        return path

    return save


def gives_the_same_code(kernel, target, path):
    for lang in {"c", LANGUAGES[target]}:
        assert akgfix.emit(kernel, lang, plan=path) == akgfix.emit(kernel, lang, target=target)


@pytest.mark.parametrize("target", LANGUAGES)
@pytest.mark.parametrize("kernel", [*map(fixture, FIXTURES), DYNAMIC], ids=lambda k: k.name)
def test_saved_it_gives_the_same_bytes(kernel, target, saved):
    gives_the_same_code(kernel, target, saved(kernel, target))


@pytest.mark.parametrize("target", LANGUAGES)
@given(seeds)
def test_so_it_does_for_random_kernels(target, saved, seed):
    for kernel in (random_kernel(seed), network_piece(seed)):
        gives_the_same_code(kernel, target, saved(kernel, target))


@pytest.mark.corpus
@pytest.mark.parametrize("target", LANGUAGES)
def test_and_for_real_ones(target, saved, corpus):
    for kernel in map(akgfix.load, sorted(corpus.rglob("*.info"))):
        lang, path = LANGUAGES[target], saved(kernel, target)
        assert akgfix.emit(kernel, lang, plan=path) == akgfix.emit(kernel, lang, target=target)


def all_scalar(document):
    for statement in document["statements"]:
        statement["lanes"] = 1
        for access in statement["accesses"]:
            access["width"] = 1


@pytest.mark.parametrize("target", LANGUAGES)
@pytest.mark.parametrize(
    "kernel",
    [*map(fixture, ["pr778", "softmax", "column_sum", "transpose_serves_one_side"]), DYNAMIC],
    ids=lambda kernel: kernel.name,
)
def test_all_lanes_and_widths_at_1_give_scalar_code(kernel, target, saved):
    path = saved(kernel, target, all_scalar)
    assert "lanes" in akgfix.emit(kernel, "loops", target=target)
    assert "lanes" not in akgfix.emit(kernel, "loops", plan=path)
    assert akgfix.verify(kernel, plan=path, backend="none").proof.status == "proved"


def rows_with_a_root():
    b = Builder("k")
    total = b.op("ReduceSum", b.input("x", [64, 8192]), axis=[1], name="total")
    return b.build(total, b.op("Sqrt", total))


def setting(*path):
    """The edit that sets the value at a path."""
    *keys, key, value = path

    def edit(document):
        for step in keys:
            document = document[step]
        document[key] = value

    return edit


def apart(document):
    (stage,) = document["stages"]
    document["stages"] = [{"fused": True, "nests": [nest]} for nest in stage["nests"]]
    for nest in stage["nests"]:
        nest.pop("unroll", None)
    document["statements"][2]["override"] = None


@pytest.mark.cc
@pytest.mark.parametrize(
    ("target", "edit", "shown"),
    [
        ("avx2", setting("stages", 0, "rows", 16), "for i0_slot < 16"),
        ("avx2", setting("stages", 0, "parts", 3), "for part < 3, threads"),
        ("avx2", setting("stages", 0, "threads", False), "for part < 2, parallel"),
        ("avx2", setting("stages", 0, "nests", 0, "steps", 5), "for i1_group_step < 5"),
        ("avx2", setting("stages", 0, "nests", 0, "groups", 2), "for i1_lane < 16, lanes"),
        ("avx2", setting("statements", 1, "accesses", 0, "width", 2), "i1_lane]:2"),
        ("cuda", setting("stages", 0, "team", 32), "member < 32"),
        ("cuda", setting("stages", 0, "parts", 4), "in the last block of"),
        ("cuda", setting("statements", 2, "override", None), "S2 on 4 lanes"),
        ("cuda", apart, "S2 on 4 lanes"),
    ],
)
def test_an_edit_is_followed_proved_and_run(target, edit, shown, saved):
    kernel = rows_with_a_root()
    path = saved(kernel, target, edit)
    assert shown not in akgfix.emit(kernel, "loops", target=target)
    assert shown in akgfix.emit(kernel, "loops", plan=path)
    verdict = akgfix.verify(kernel, plan=path, backend=LANGUAGES[target])
    assert (verdict.proof.status, verdict.execution.status) == ("proved", "match")


def test_stages_in_the_wrong_order_are_refuted(saved):
    def edit(document):
        apart(document)
        document["stages"].reverse()

    kernel = rows_with_a_root()
    verdict = akgfix.verify(kernel, plan=saved(kernel, "cuda", edit), backend="none")
    assert verdict.proof.status == "refuted"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (setting("stages", 0, "team", 24), "team cannot be 24; the nearest is 32"),
        (setting("stages", 0, "team", 0), "stage 0: team must be an integer from 1 to 256"),
        (setting("stages", 0, "columns", 8), "there is no columns to choose"),
        (setting("stages", 0, "kind", "transpose"), "can go through a tile"),
        (setting("stages", 0, "nests", 0, "statements", ["S9"]), "statements cannot have 'S9'"),
        (setting("stages", 0, "nests", []), "stage 0: it needs a nest"),
        (setting("stages", []), "must hold each of S1, S2 once"),
        (setting("stages", 0, "kind", "serial"), "kind cannot be serial; it is reduction"),
        (setting("stages", 0, "kind", "tiled"), "stage 0: kind must be one of elementwise, "),
        (setting("stages", 0, "nests", 0, "unrol", 2), "stage 0: there is no field 'unrol'"),
        (setting("streamed", []), "only a cpu has streamed"),
        (setting("stages", 7), "stages must be a list of objects"),
        (setting("inlined", {"S2": ["S1"]}), "cannot all be inlined"),
        (setting("statements", 2, "override", "lanes", 2), "can only be lowered"),
        (setting("statements", 2, "override", 4), "S2: override: it must be null or an object"),
        (setting("machine", "tpu"), 'machine must be "cpu" or "gpu"'),
        (setting("thinning", []), "thinning must be one of"),
        (setting("lazy_nms", {}), "no NMS"),
    ],
)
def test_a_choice_that_cannot_be_had_is_refused(edit, message, saved):
    kernel = rows_with_a_root()
    with pytest.raises(InvalidError, match=r"plan\.json: .*" + re.escape(message)):
        akgfix.emit(kernel, "cuda", plan=saved(kernel, "cuda", edit))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda document: document["stages"].reverse(), "edit it, and not the stages"),
        (setting("stages", 1, "fused", True), "cannot be fused, and must stay in the tree"),
    ],
)
def test_the_stages_of_a_tree_cannot_be_moved(edit, message, saved):
    kernel = fixture("segment_sum")
    with pytest.raises(InvalidError, match=message):
        akgfix.emit(kernel, "cuda", plan=saved(kernel, "cuda", edit))


def test_a_sum_that_is_read_in_its_own_pass_is_printed_and_refuted(saved):
    def edit(document):
        nest = {"inits": ["S0"], "statements": ["S1", "S2"]}
        document["stages"] = [{"fused": True, "parts": 2, "nests": [nest]}]

    b = Builder("k")
    x = b.input("x", [4, 512])
    kernel = b.build(b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True)))
    path = saved(kernel, "avx2", edit)
    assert akgfix.emit(kernel, "c", plan=path)
    assert akgfix.verify(kernel, plan=path, backend="none").proof.status == "refuted"


def test_stages_that_need_another_override_name_it(saved):
    def in_tiles(document, override=None):
        document["stages"] = [
            {"kind": "transpose", "fused": True, "nests": [{"statements": ["S0"]}]}
        ]
        document["statements"][0]["override"] = override

    b = Builder("k")
    kernel = b.build(b.op("Transpose", b.input("x", [5, 8]), perm=[1, 0]))
    with pytest.raises(InvalidError, match="S0: with these stages, its override must be") as error:
        akgfix.emit(kernel, "loops", plan=saved(kernel, "cuda", in_tiles))
    named = json.loads(str(error.value).partition("must be")[2])
    path = saved(kernel, "cuda", lambda document: in_tiles(document, named))
    assert "shared tile" in akgfix.emit(kernel, "loops", plan=path)


def test_the_command(saved):
    path, kernel = saved(fixture("row_sum"), "cuda", all_scalar), fixture_path("row_sum")
    assert cli("emit", kernel, "--lang=c", "--plan", path).stdout == akgfix.emit(
        kernel, "c", plan=path
    )
    path.write_text('{"plan": 3}')
    done = cli("emit", kernel, "--lang=c", "--plan", path)
    assert done.returncode and "plan version 3; known are 1 to 2" in done.stderr
