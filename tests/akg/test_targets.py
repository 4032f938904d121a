"""CPU and Ascend: predictions, stored dumps and fixes; and, where marked, the real compilers."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix import AkgfixError, Builder
from akgfix.akg.tuning.repository import embedded_attrs
from tests.support import DUMPS, ROOT, cli, json_lines
from tests.targets import add_beside, on_cpu, pr778, product, scalar_and_reader, transposed

WRONG = {
    "two outputs": transposed([6, 32, 48], perm=(0, 2, 1), reshaped=True),
    "float16": transposed([32, 48], "float16"),
    "int8": transposed([20, 3, 64], "int8", (2, 0, 1)),
    "float64": transposed([16, 16], "float64"),
    "product": product("float16"),
    "float64 product": product("float64"),
}
RIGHT = {
    "float32": transposed([32, 48]),
    "rows stay whole": transposed([8, 16, 32], "float16", (1, 0, 2), reshaped=True),
    "no tile fits": transposed([12, 48], "float16"),
    "float32 product": product("float32"),
    "nothing is packed": product("float16", transpose_a=True),
}
TABLE = {
    "alone": add_beside("", []),
    "large": add_beside("Mul", [1 << 19]),
    "sum": add_beside("ReduceSum", [8, 512]),
    "scalar": add_beside("Mul", [1]),
    "small": add_beside("Mul", [64]),
    "small first": add_beside("Mul", [64], first=True),
    "pr778": pr778("aicore"),
}


def serious(result):
    return [f for f in result.findings if f.severity != "note" and f.code != "forced-vector-axis"]


def edited(kernel, change):
    document = json.loads(akgfix.dumps(kernel))
    change(document)
    return akgfix.loads(json.dumps(document))


def cast_with_type_id():
    b = on_cpu("cast")
    kernel = b.build(b.op("Cast", b.input("x", [64]), dst_type="float16"))
    attr = {"name": "dst_type", "data_type": "int", "value": 42}
    return edited(kernel, lambda document: document["op_desc"][0].update(attr=[attr]))


# What MindSpore writes


def test_an_assign_whose_result_is_declared_as_one_element():
    b = on_cpu("adam")
    m = b.input("m", [4, 8])
    kernel = b.build(b.op("Assign", m, b.op("Mul", m, 0.5), name="done"))

    def shrink(document):
        for tensor in (document["op_desc"][-1]["output_desc"][0], document["output_desc"][0]):
            tensor["shape"] = [1]

    results = akgfix.run(edited(kernel, shrink), {"m": np.ones((4, 8), np.float32)})
    assert {name: array.tolist() for name, array in results.items()} == {"m": [[0.5] * 8] * 4}


def test_a_constant_of_higher_rank():
    b = on_cpu("constant")
    kernel = b.build(b.op("Add", b.input("x", [8]), 2.0, name="y"))

    def widen(document):
        for tensor in (document["op_desc"][0]["output_desc"][0], document["output_desc"][0]):
            tensor["shape"] = [1, 8]

    assert akgfix.run(edited(kernel, widen), {"x": np.zeros(8, np.float32)})["y"].tolist() == [
        [2] * 8
    ]


@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.cc)])
@pytest.mark.parametrize(
    ("decimals", "expected"),
    [(0, [0, 2, -2, 1, 25]), (1, [0.5, 1.5, -2.5, 1.2, 25]), (-1, [0, 0, 0, 0, 20])],
)
def test_round_with_decimals(decimals, expected, backend):
    b = on_cpu("round")
    kernel = b.build(b.op("Round", b.input("x", [5]), decimals=decimals, name="y"))
    operand = {"tensor_name": "d", "data_type": "int64", "shape": [1], "value": decimals}

    def as_operand(document):
        document["op_desc"][0]["attr"] = None
        document["op_desc"][0]["input_desc"].append([operand])

    kernel, x = edited(kernel, as_operand), np.float32([0.5, 1.5, -2.5, 1.25, 25])
    assert (
        akgfix.run(kernel, {"x": x}, backend=backend)["y"].tolist() == np.float32(expected).tolist()
    )
    assert [f.code for f in serious(akgfix.analyze(kernel))] == ["abort"]
    assert "disable_cluster_ops=Round" in akgfix.fix(kernel).note


def test_a_packed_operand_is_laid_out_for_avx_unless_the_file_says_otherwise():
    def result(target_info):
        b = Builder("packed", "cpu", target_info)
        x, w = b.input("x", [8, 8]), b.input("w", [8, 48])
        kernel = b.build(
            b.op("MatMul", x, w, transpose_a=False, transpose_b=False, pack_b=True, name="y")
        )
        inputs = {
            "x": np.eye(8, dtype=np.float32),
            "w": np.arange(384, dtype=np.float32).reshape(8, 48),
        }
        return akgfix.run(akgfix.loads(akgfix.dumps(kernel)), inputs)["y"].tolist()

    assert result({}) == result({"feature": "avx"}) != result({"feature": "sse"})


# CPU


@pytest.mark.parametrize("name", WRONG)
def test_a_miscompilation_is_predicted_and_fixed(name):
    (fault,) = serious(akgfix.analyze(WRONG[name]))
    assert (fault.code, fault.severity, fault.predicted) == ("miscompiled", "warning", True)
    assert fault.remedy.endswith("akgfix fix does")
    fixed = akgfix.fix(WRONG[name])
    switch = "pragma_enable_matmul" if "product" in name else "pragma_enable_transpose"
    assert (embedded_attrs(fixed.kernel), fixed.findings) == ({switch: False}, ())
    assert "float16" not in [op.output.dtype.name for op in fixed.kernel.ops if op.name == "MatMul"]


@pytest.mark.parametrize("name", RIGHT)
def test_a_sound_kernel_is_left_alone(name):
    assert akgfix.fix(RIGHT[name]).note == "it needs nothing"


def test_the_same_transpose_is_sound_on_cuda():
    assert not serious(akgfix.analyze(replace(WRONG["float16"], process="cuda")))


def test_a_type_id_becomes_a_name():
    fixed = akgfix.fix(cast_with_type_id())
    assert [f.code for f in fixed.reasons] == ["abort"]
    assert (fixed.kernel.ops[0].attrs["dst_type"], fixed.findings) == ("float16", ())


def test_threads_and_vectors_of_each_filter():
    (record,) = json_lines(cli("audit", DUMPS / "cpu-scalar-and-reader", "--format=json"))
    theirs = [(f["outputs"], f["akg"]["threads"], f["akg"]["lanes"]) for f in record["filters"]]
    assert theirs == [(["rate", "y"], 1, 1), (["z"], 96, 8)]
    assert [(f["code"], f["filter"]) for f in record["findings"]] == [("vectors-lost", 0)]
    assert (record["target"], record["proof"], record["code_proof"]) == (
        "avx2",
        "unknown",
        "proved",
    )


def test_a_scalar_is_recomputed_on_a_cpu_and_no_groups_are_made():
    fixed = akgfix.fix(scalar_and_reader())
    assert [f.code for f in fixed.reasons] == ["vectors-lost"]
    assert (len(fixed.kernel.ops), fixed.kernel.segments, fixed.findings) == (4, (), ())


def test_a_dump_tells_whether_matrix_transpose_is_called(tmp_path):
    folder = shutil.copytree(DUMPS / "cpu-half-transpose", tmp_path / "dump")
    assert [f.code for f in akgfix.audit(folder).findings] == ["miscompiled"]
    next(folder.glob("*/*MakeAPI.cc")).unlink()  # so that the proof cannot find the call
    assert [f.code for f in akgfix.audit(folder).findings] == ["miscompiled"]
    next(folder.glob("*/*MatrixTranspose.cc")).write_text("y(0) = x(0)\n")
    assert not akgfix.audit(folder).findings


def test_a_cut_dump_is_refused(tmp_path):
    folder = shutil.copytree(DUMPS / "cpu-scalar-and-reader", tmp_path / "dump")
    loops = next(folder.glob("*/*AutoPoly.cc"))
    loops.write_text(loops.read_text()[:60])
    with pytest.raises(AkgfixError, match="cut off"):
        akgfix.audit(folder)


@pytest.mark.cc
def test_nothing_is_tuned_for_a_cpu_without_akg(tmp_path):
    b = on_cpu("small")
    tuning = akgfix.tune(b.build(b.op("Neg", b.input("x", [256]))), output=tmp_path / "tuned.json")
    assert (tuning.chosen, json.loads((tmp_path / "tuned.json").read_text())) == ((), {})


# Ascend


@pytest.mark.parametrize(
    ("name", "cores", "filters", "code", "words"),
    [
        ("scalar-sibling", 1, [(1, "vector"), (1, "vector")], "launch-too-small", "writes z fits"),
        (
            "small-sibling",
            17,
            [(17, "vector"), (17, "vector")],
            "launch-too-small",
            "writes z fits",
        ),
        ("groups", 33, [(32, "vector"), (1, "vector")], None, ""),
        ("910b", 32, [(32, "vector")], None, ""),
        ("softmax", 32, [(32, "vector")], None, ""),
        ("transpose", 30, [(30, "scalar")], "vectors-lost", "scalar loops"),
    ],
)
def test_ascend_dumps(name, cores, filters, code, words):
    (record,) = json_lines(cli("audit", DUMPS / f"ascend-{name}", "--format=json"))
    assert (record["akg"]["cores"], record["akg"]["status"]) == (cores, "ok")
    assert [(f["akg"]["cores"], f["akg"]["unit"]) for f in record["filters"]] == filters
    assert record["filters"][0]["akg"]["ub_tile"]
    assert [f["code"] for f in record["findings"]] == ([code] if code else [])
    for finding in record["findings"]:
        assert words in finding["message"]
        assert ("no repair is known" in finding["remedy"]) == (name == "transpose")


def test_a_crash_gets_the_reason_from_our_filters():
    audit = akgfix.audit(DUMPS / "ascend-pr778", run=True)
    (abort,) = audit.findings
    assert (abort.code, audit.launch, audit.execution.status) == ("abort", None, "skipped")
    assert "writes output_0_7 is not parallel" in abort.message
    assert abort.remedy.endswith("akgfix fix does")


@pytest.mark.parametrize("name", TABLE)
def test_only_a_sibling_that_does_harm_is_split_off(name):
    assert bool(akgfix.fix(TABLE[name]).kernel.segments) == (name in ("scalar", "small", "pr778"))


def test_the_report_shows_each_target():
    html = akgfix.report(DUMPS / "ascend-scalar-sibling", DUMPS / "cpu-scalar-and-reader")
    assert "vector, 1 core, UB tile" in html
    assert "no vectors, 1 thread" in html


# What an interpreter lacks


def test_an_interpreter_without_mindspore(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    python.chmod(0o755)
    with pytest.raises(AkgfixError, match="pip install mindspore decorator"):
        akgfix.audit(WRONG["float16"], akg=str(python))


def test_an_akg_without_decorator(fake_akg, tmp_path):
    (tmp_path / "mindspore/_akg/akg/__init__.py").write_text("import decorator_of_its_own\n")
    with pytest.raises(AkgfixError, match="pip install decorator_of_its_own"):
        akgfix.audit(WRONG["float16"], akg=fake_akg)


def test_a_mindspore_without_ascend(fake_akg, tmp_path):
    library = tmp_path / "mindspore/lib/plugin/cpu/libakg.so"
    library.parent.mkdir(parents=True)
    library.touch()
    with pytest.raises(AkgfixError, match=r"no libakg.so for aicore kernels.*2\.7\.2"):
        akgfix.audit(TABLE["alone"], akg=fake_akg)


# The real compilers


@pytest.fixture
def mindspore():
    return os.environ["AKGFIX_MINDSPORE"]


@pytest.mark.mindspore
@pytest.mark.parametrize("name", [*WRONG, *RIGHT])
def test_predictions_and_fixes_hold(name, mindspore):
    fixed = akgfix.fix({**WRONG, **RIGHT}[name], akg=mindspore)
    before, after = fixed.before.execution, (fixed.after or fixed.before).execution
    assert (before.status == "mismatch" and not before.sets) == (name in WRONG)
    # Without packing, AKG's total is still a float16, which overflows on later sets of inputs.
    assert fixed.changed == (name in WRONG or name == "nothing is packed")
    assert after.status == "match"


@pytest.mark.mindspore
def test_a_recomputed_scalar_restores_threads_and_vectors(mindspore):
    fixed = akgfix.fix(scalar_and_reader(), akg=mindspore)
    (reader,) = (f for f in fixed.after.filters if "y" in f.ours.outputs)
    assert min(reader.nest.threads, reader.nest.lanes) > 1


@pytest.mark.mindspore
def test_a_named_dtype_compiles(mindspore):
    fixed = akgfix.fix(cast_with_type_id(), akg=mindspore)
    assert (fixed.before.status, fixed.after.execution.status) == ("aborted", "match")


@pytest.mark.mindspore
def test_reduce_keeps_the_mismatch(mindspore):
    b = on_cpu("long")
    x = b.op("Abs", b.op("Add", b.input("x", [32, 64]), b.input("bias", [64])), name="early")
    y = b.op("Transpose", b.op("Reshape", b.input("u", [2048]), shape=[64, 32]), perm=[1, 0])
    kernel = b.build(x, y, b.op("Reshape", y, shape=[2048]), b.op("Neg", b.input("v", [99])))
    small = akgfix.reduce(kernel, mismatch=True, akg=mindspore).kernel
    assert [op.name for op in small.ops] == ["Transpose", "Reshape"]
    assert akgfix.audit(small, akg=mindspore, run=True).execution.status == "mismatch"


@pytest.mark.mindspore
def test_a_batch_product_is_never_tuned(mindspore):
    assert not akgfix.tune(product("float32", batch=[3]), akg=mindspore).chosen


@pytest.mark.mindspore
def test_tune_times_akgs_binary(mindspore):
    b = on_cpu("chain")
    tuning = akgfix.tune(b.build(b.op("Tanh", b.input("x", [128, 256]))), akg=mindspore)
    (group,) = tuning.groups
    assert {c.attrs["vector_length"]: c.lanes for c in group.candidates}[64] == 2
    assert all(attrs["vector_length"] > 256 for _, attrs in tuning.chosen)


@pytest.mark.ascend
@pytest.mark.parametrize("name", TABLE)
def test_every_kernel_gets_32_cores_after_fix(name):
    akg, text = os.environ["AKGFIX_ASCEND"], akgfix.dumps(TABLE[name])
    # AKG's tiles depend on the tensors' names, so these get names like MindSpore's.
    names = ("input_0", "input_1", "input_2", "input_3", "output_0_0", "output_0_1")
    for ours, theirs in zip("abuvyz", names, strict=True):
        text = text.replace(f'"tensor_name": "{ours}"', f'"tensor_name": "{theirs}"')
    kernel = akgfix.loads(text)
    for fixed in (akgfix.fix(kernel), akgfix.fix(kernel, akg=akg)):
        assert akgfix.audit(fixed.kernel, akg=akg).launch.blocks >= 32


def lamb_update():
    """As old files have it, with no formats. AKG aborts on its Select if it has them."""
    b = Builder("lamb", "aicore")
    norm, ratio = b.input("norm", [1]), b.input("ratio", [1])
    is_positive = b.op("Greater", norm, 0.0, name="is_positive")
    chosen = b.op("Select", is_positive, ratio, 1.0, name="chosen")
    document = json.loads(akgfix.dumps(b.build(b.op("Mul", b.input("x", [512]), chosen))))
    for op, fusion in zip(document["op_desc"], ("SelectGT_0", "SelectGT_0_end"), strict=False):
        op["fusion"], op["output_desc"][0]["shape"] = fusion, []
    return json.dumps(document).replace(', "format": "DefaultFormat"', "")


def test_a_missing_format_stays_missing():
    assert '"format"' not in akgfix.dumps(akgfix.loads(lamb_update()))
    assert '"format"' in akgfix.dumps(akgfix.loads(akgfix.dumps(TABLE["alone"])))


@pytest.mark.ascend
def test_akg_compiles_the_kernel_as_its_file_spells_it():
    akg, text = os.environ["AKGFIX_ASCEND"], lamb_update()
    assert akgfix.audit(akgfix.loads(text), akg=akg).status == "ok"
    with_formats = text.replace('"shape"', '"format": "DefaultFormat", "shape"')
    (abort,) = akgfix.audit(akgfix.loads(with_formats), akg=akg).findings
    assert "Not a broadcast" in abort.message


def test_no_filter_is_blamed_for_an_abort_before_the_scheduler(tmp_path):
    folder = shutil.copytree(DUMPS / "ascend-pr778", tmp_path / "dump")
    shutil.rmtree(folder / "k_pr778_0" / "poly")
    (abort,) = akgfix.audit(folder).findings
    assert (abort.code, "likely cause" in abort.message) == ("abort", False)


def train(python, folder, *arguments):
    """MindSpore's processes may hang at their exit, once AKG has failed."""
    command = [python, ROOT / "tests" / "networks.py", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.mindspore
@pytest.mark.parametrize(
    "arguments",
    [
        ("cnn", "adam", "float32"),
        ("transformer", "momentum", "float32"),
        ("embedding", "adam", "float16"),
    ],
    ids="-".join,
)
def test_a_network_trains_alike_unless_a_kernel_is_wrong(arguments, mindspore, tmp_path):
    plain, fused = (train(mindspore, tmp_path, *arguments, *how) for how in ([], ["fused"]))
    records = json_lines(cli("audit", tmp_path, "--run", "--finite-only", "--format=json"))
    assert len(records) == len(list(tmp_path.glob("akg_kernel_meta/*.info"))) > 10
    runs = {record["execution"] for record in records}
    is_alike = fused == pytest.approx(plain, rel=0.01 if "float16" in arguments else 2e-4)
    assert runs == ({"match"} if is_alike else {"match", "mismatch"})
