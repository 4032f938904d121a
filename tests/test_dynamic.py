"""Kernels with symbols: inference, conditions, proofs for all sizes, and binding."""

import json
import random
import re

import islpy as isl
import numpy as np
import pytest
from hypothesis import given, settings

import akgfix
from akgfix import Builder, InvalidError, UnsupportedError
from akgfix.formats.symbols import without_broadcasts
from akgfix.ir.sizes import at_least, is_multiple, substituted, symbol, symbols_in
from akgfix.runtime import gpu
from tests.graphs import EXACT, dynamic_kernel, seeds
from tests.support import cli, fixture_path, json_lines


def softmax(shape=(-1, -1, -1)):
    b = Builder("softmax")
    x = b.input("x", shape)
    powers = b.op("Exp", b.op("Sub", x, b.op("ReduceMax", x, axis=[-1], keep_dims=True)))
    return b.build(
        b.op("RealDiv", powers, b.op("ReduceSum", powers, axis=[-1], keep_dims=True), name="y")
    )


def added(a, b, process="cuda"):
    builder = Builder("add", process)
    return builder.build(builder.op("Add", builder.input("a", a), builder.input("b", b), name="y"))


def bare(kernel):
    """As an older MindSpore writes it."""
    text = re.sub(r', "symbolic_\w+": \[[^]]*\]', "", akgfix.dumps(kernel))
    return {key: value for key, value in json.loads(text).items() if key != "symbol_calc_expr"}


def conditions(kernel, **options):
    return [
        (f["lanes"], f["conditions"])
        for f in akgfix.to_json(akgfix.analyze(kernel, **options))["filters"]
    ]


@pytest.fixture
def path(tmp_path):
    akgfix.save(softmax(), tmp_path / "softmax.json")
    return tmp_path / "softmax.json"


@given(seeds)
def test_arithmetic_on_sizes_agrees_with_numbers(seed):
    rng = random.Random(seed)
    at = {name: rng.randint(1, 9) for name in "abc"}
    pairs = [(symbol(name), n) for name, n in at.items()] + [(n, n) for n in (2, 3, 4)]
    for _ in range(5):
        (a, x), (b, y) = rng.choice(pairs), rng.choice(pairs)
        divided = [(a // b, x // y), (a % b, x % y)] if at_least(b, 1) else []
        pairs.append(rng.choice([(a + b, x + y), (a - b, x - y), (a * b, x * y), *divided]))
    for size, number in pairs:
        assert substituted(size, at.get) == number == eval(str(size), {}, at)
        assert not any(at_least(size, k) for k in (number + 1, number + 3))
        assert number % 4 == 0 or not is_multiple(
            size, 4, [(symbol("a"), np.gcd(at["a"], 4).item())]
        )


def test_bare_extents_are_inferred_and_named_in_order():
    b = Builder("k")
    x, w, bias = b.input("x", [-1, 7, -1]), b.input("w", [-1, -1]), b.input("bias", [-1])
    rows = b.op("Reshape", x, shape=[-1, x.shape[2]])
    kernel = b.build(b.op("Add", b.op("MatMul", rows, w), bias))
    for one in (kernel, akgfix.loads(akgfix.dumps(kernel))):
        assert [str(list(t.shape)) for t in (*one.inputs, *one.outputs)] == [
            "[s0, 7, s1]", "[s1, s2]", "[s2]", "[7*s0, s2]",
        ]  # fmt: skip
    assert akgfix.loads(json.dumps(bare(softmax()))) == softmax()


def test_mindspore_formulas_and_other_names_for_one_extent():
    document = json.loads(akgfix.dumps(added(["s1", 64], ["s2", 64])).replace("max(s1, s2)", "s3"))
    document["output_desc"][0]["symbolic_shape"] = ["s9", "64"]
    document["symbol_calc_expr"] |= {"s3": "ScalarMax(s1, s2)", "s9": "s9"}
    record = akgfix.to_json(akgfix.analyze(document))
    assert (record["symbols"], record["equal"]) == (
        ["s1", "s2"],
        dict.fromkeys(["s3", "s9"], "max(s1, s2)"),
    )
    bound = akgfix.analyze(document, shape={"s3": 8, "s1": 1}).kernel
    assert [t.shape for t in bound.inputs] == [(1, 64), (8, 64)]
    with pytest.raises(InvalidError, match=r"s3 cannot be 5: it equals max\(s1, s2\), which is 8"):
        akgfix.analyze(document, shape={"s3": 5, "s1": 1, "s2": 8})


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (softmax(), [(4, ["s2 % 4 == 0"])]),
        (softmax([-1, 64]), [(4, [])]),
        (softmax([-1]), [(4, ["s0 >= 4"])]),
        (added([-1, -1], [-1, -1]), [(4, ["s0*s1 >= 4"])]),
        (added([-1, -1, -1], [-1, 1, 1]), [(4, ["(s1*s2) % 4 == 0"])]),
        (added([-1, -1, 2], [-1, 1, 1]), [(4, ["s1 % 2 == 0"])]),
        (added([-1, -1], [-1, 1], "cpu"), [(4, ["s1 >= 4"])]),
        (added(["a", 64], ["b", 64]), [(4, [])]),
        (added(["n", "a"], ["n", "b"]), [(4, ["a == b", "a % 4 == 0"])]),
    ],
    ids=str,
)
def test_conditions(kernel, expected):
    target = "sse" if kernel.process == "cpu" else None
    assert conditions(kernel, target=target) == expected
    assert akgfix.verify(kernel, backend="none", target=target).proof.status == "proved"


@given(seeds)
def test_conditions_agree_with_the_static_analysis(seed):
    kernel, rng = dynamic_kernel(seed, EXACT), random.Random(seed)
    filters, formulas = akgfix.analyze(kernel).filters, without_broadcasts(kernel)
    for choices in ((2, 3, 5, 6, 8, 12), (16, 32, 48)):
        free = {name: rng.choice(choices) for name in symbols_in(formulas.values())}
        sizes = {name: substituted(size, free.get) for name, size in formulas.items()}
        static = {
            name: f.lanes for f in akgfix.analyze(kernel, shape=sizes).filters for name in f.outputs
        }
        for part in filters:
            holds = all(eval(str(condition), {}, sizes) for condition in part.conditions)
            assert holds == all(condition.holds(sizes) for condition in part.conditions)
            widest = max(static[name] for name in part.outputs)
            assert not holds or part.lanes == widest, (sizes, akgfix.dumps(kernel))


@pytest.mark.cc
@settings(max_examples=settings().max_examples // 2)
@given(seeds)
def test_random_kernels_are_proved_and_match_at_all_sizes(seed):
    kernel = dynamic_kernel(seed)
    assert akgfix.loads(akgfix.dumps(kernel)) == kernel
    verdict = akgfix.verify(kernel, backend="cuda" if seed % 3 == 0 else "c", memory=4)
    assert (verdict.proof.status, verdict.execution.status) == ("proved", "match"), akgfix.to_text(
        verdict
    )


@pytest.mark.parametrize(
    "backend",
    [
        pytest.param("c", marks=pytest.mark.cc),
        pytest.param("cuda", marks=pytest.mark.cc),
        pytest.param("cuda", marks=pytest.mark.gpu, id="gpu"),
    ],
)
def test_one_kernel_runs_at_ones_multiples_remainders_and_broadcasts(backend):
    tried = akgfix.verify(softmax(), backend=backend).execution
    assert tried.status == "match" and {1, 0, 3} <= {sizes["s2"] % 4 for sizes in tried.sizes}
    tried = akgfix.verify(added(["n", "a"], ["n", "b"]), backend=backend).execution
    assert tried.status == "match" and {(False, True), (True, False)} <= {
        (s["a"] == 1, s["b"] == 1) for s in tried.sizes
    }


def test_the_cuda_compiles(tmp_path):
    if not gpu.has_bindings():
        pytest.skip("the cuda extra is not installed")
    from akgfix.runtime.driver import compiled

    text = akgfix.emit(softmax(), "cuda")
    assert "const int64_t *sizes" in text and re.search(r"^  if .* LAUNCH\(", text, re.MULTILINE)
    assert b"ld.global.nc.v4" in compiled(text, "compute_75")


def test_a_saved_plan_is_proved(tmp_path, path):
    akgfix.save_plan(akgfix.analyze(path), plan := tmp_path / "plan")
    assert akgfix.verify(path, plan=plan, backend="none").proof.status == "proved"


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        ({"conditions": []}, "aligned"),
        ({"conditions": ["s2 % 2 == 0"]}, "aligned"),
        ({"conditions": [], "tail": "none"}, ""),
    ],
)
def test_a_refutation_gives_sizes(tmp_path, path, edit, check):
    akgfix.save_plan(akgfix.analyze(path), plan := tmp_path / "plan")
    document = json.loads(plan.read_text())
    plan.write_text(
        json.dumps(document | {"statements": [s | edit for s in document["statements"]]})
    )
    (record,) = json_lines(cli("verify", path, "--plan", plan, "--backend=none", "--format=json"))
    witness = record["witness"]
    assert record["proof"] == "refuted" and check in witness["check"]
    assert witness["sizes"]["s2"] % 4 and f"s2 = {witness['sizes']['s2']}" in witness["message"]


def test_a_fault_that_needs_a_large_size_is_not_proved(tmp_path):
    kernel = added([-1], [-1])
    akgfix.save_plan(akgfix.analyze(kernel), plan := tmp_path / "plan")
    document = json.loads(plan.read_text())
    document["statements"][0] |= {"conditions": ["s0 >= 5000"], "tail": "none"}
    plan.write_text(json.dumps(document))
    (witness,) = akgfix.verify(kernel, plan=plan, backend="none").proof.witnesses
    assert witness.sizes == {"s0": 5001}


def test_binding_gives_the_static_kernel_in_every_command(tmp_path, path):
    akgfix.save(softmax([2, 3, 8]), static := tmp_path / "static.json")
    sizes = ["--shape=s0=2", "--shape", "s1=3", "--shape", "s2=8"]
    out = tmp_path / "out.json"
    for command in (
        ["analyze"],
        ["verify", "--backend=none"],
        ["emit", "--lang=cuda"],
        ["tune"],
        ["fix", "-o", out],
    ):
        ours, theirs = cli(*command, path, *sizes), cli(*command, static)
        assert (ours.returncode, ours.stdout) == (0, theirs.stdout)
    cli("fix", path, "-o", out, *sizes)
    assert akgfix.load(out) == akgfix.load(static)
    assert conditions(path, shape={"s2": 8}) == [(4, [])]


def test_in_a_folder_a_name_need_belong_to_only_some_kernels(tmp_path, path):
    akgfix.save(added([4], [4]), tmp_path / "static.json")
    assert cli("analyze", tmp_path, "--shape=s2=8").returncode == 0
    done = cli("analyze", tmp_path, "--shape=s7=8")
    assert done.returncode == 2 and "no symbol 's7'; the symbols are s0, s1, s2" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["analyze", "--shape=n=4"], "softmax.json has no symbol 'n'; the symbols are s0, s1, s2"),
        (["analyze", "--shape=s0=-4"], "the size of s0 is negative"),
        (["analyze", "--shape=s0"], "is not NAME=N"),
        (["analyze", "--shape=s0=2", "--shape=s0=3"], "s0 is given both 2 and 3"),
        (
            ["emit", "--lang=c", "--shape=s0=99999999999", "--shape=s1=99999999999"],
            "past the limit",
        ),
        (["tune", "--shape=s1=2"], "tune needs static shapes; give --shape s0=N --shape s2=N"),
    ],
)
def test_bad_sizes(path, arguments, message):
    done = cli(*arguments, path)
    assert done.returncode == 2 and message in done.stdout + done.stderr


def test_what_cannot_be_bound():
    with pytest.raises(
        InvalidError, match=r"with a = 2, b = 3: .* \[2\] and \[3\] do not broadcast"
    ):
        akgfix.analyze(added(["a"], ["b"]), shape={"a": 2, "b": 3})
    with pytest.raises(InvalidError, match="no symbol 's0'; all shapes are static"):
        akgfix.load(fixture_path("softmax"), shape={"s0": 1})
    with pytest.raises(UnsupportedError, match="the rank of a is unknown"):
        akgfix.loads(json.dumps(bare(added([-1], [-1]))).replace("[-1]", "[-2]"))


def test_an_operator_that_needs_a_number_names_the_symbol():
    b = Builder("k")
    static = b.build(b.op("StridedSliceV2", b.input("x", [9]), begin=[2], end=[5]))
    text = akgfix.dumps(static).replace("[9]", "[-1]")
    with pytest.raises(UnsupportedError, match="give --shape s0=N"):
        akgfix.loads(text)
    assert akgfix.loads(text, shape={"s0": 9}) == static


@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.cc)])
def test_run_takes_sizes_from_its_arrays(tmp_path, backend):
    akgfix.save(added(["n", "a"], ["n", "b"]), kernel := tmp_path / "k.json")
    a, b = np.arange(15, dtype="f4").reshape(3, 5), np.ones((3, 1), "f4")
    np.savez(tmp_path / "in.npz", a=a, b=b)
    cli(
        "run",
        kernel,
        "--inputs",
        tmp_path / "in.npz",
        "-o",
        tmp_path / "out.npz",
        "--backend",
        backend,
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], a + b)
    with pytest.raises(
        InvalidError,
        match=r"array b is \[2, 1\], but the kernel takes b float32\[n, b\], as \[3, b\]",
    ):
        akgfix.run(kernel, {"a": a, "b": b[:2]})


def test_an_axis_that_may_be_empty_is_not_indexed_or_broadcast():
    b = Builder("k")
    rest = b.op("StridedSliceV2", b.input("x", ["n"]), begin=[1], end=[2**62])
    assert akgfix.verify(b.build(b.op("Neg", rest)), backend="none").proof.status == "proved"
    for operator, other in (("Add", b.input("y", ["m"])), ("Gather", b.input("at", [3], "int32"))):
        with pytest.raises(UnsupportedError, match="of n - 1, is empty; give --shape n=N"):
            akgfix.analyze(b.build(b.op(operator, rest, other)))


def test_names_from_a_file_are_harmless():
    kernel = softmax(["i0", "*/ exists; @", "max"])
    assert kernel.symbols == ("i0", "exists", "nmax")
    assert akgfix.verify(kernel, backend="none").proof.status == "proved"
    assert akgfix.analyze(kernel, shape={"max": 4, "*/ exists; @": 2}).kernel.symbols == ("i0",)


def test_pictures_and_text_show_the_symbols(path):
    analysis = akgfix.analyze(path)
    for text in (akgfix.to_text(analysis, verbose=True), akgfix.report(analysis)):
        assert "4 lanes if s2 % 4 == 0; otherwise scalar" in text and "give --shape s0=N" in text
    assert "s2 % 4 == 0" in akgfix.graph(analysis).graph["filter 0"]
    assert "s0" in str(akgfix.graph(analysis, view="ops").nodes.data("label"))
    assert "s2" in str(isl.Schedule(akgfix.emit(path, "isl")).get_domain().get_space())


def test_an_even_split_makes_a_multiple_and_not_an_empty_tensor():
    b = Builder("split")
    kernel = b.build(*b.ops("Split", b.input("x", [6, "n"]), axis=1, output_num=3))
    assert str(kernel.inputs[0].shape) == "(6, 3*s0)"
    assert akgfix.loads(akgfix.dumps(kernel), shape={"s0": 2}).outputs[0].shape == (6, 2)


def test_a_fault_that_needs_unlike_sizes_is_refuted(tmp_path):
    b = Builder("joined")
    kernel = b.build(b.op("Concat", b.input("x", ["n", "a"]), b.input("w", ["n", "b"]), axis=1))
    akgfix.save_plan(akgfix.analyze(kernel), plan := tmp_path / "plan")
    document = json.loads(plan.read_text())
    for statement, name in zip(document["statements"], "ab", strict=True):
        statement["conditions"] = [f"{name} % 4 == 0"]
    plan.write_text(json.dumps(document))
    sizes = akgfix.verify(kernel, plan=plan, backend="none").proof.witnesses[0].sizes
    assert (sizes["a"] + sizes["b"]) % 4


def test_a_size_of_zero_and_a_plan_for_all_sizes(tmp_path):
    kernel = added(["n", "a", "b"], ["n", 1, 1])
    assert akgfix.verify(kernel, shape={"b": 0}, backend="none").proof.status == "proved"
    akgfix.save_plan(akgfix.analyze(kernel), plan := tmp_path / "plan")
    with pytest.raises(InvalidError, match="leave out --shape"):
        akgfix.verify(kernel, plan=plan, shape={"n": 2, "a": 3, "b": 4})


@pytest.mark.cc
def test_a_constant_is_assigned_at_size_one_too():
    b = Builder("fill", "cpu")
    kernel = b.build(b.op("Assign", b.input("x", [-1]), 2.0, out_shape=[1]))
    assert akgfix.verify(kernel).execution.status == "match"
