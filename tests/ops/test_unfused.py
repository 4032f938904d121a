"""The meanings, and the code made from them, against what MindSpore 2.10 gave without fusion."""

import json
import lzma
from collections import defaultdict

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.ops import OPERATORS
from akgfix.ops.meaning import evaluate
from akgfix.testing.marks import holds_at
from tests.support import ROOT, compare

MEASURED = json.loads(lzma.decompress((ROOT / "tests/unfused/results.json.xz").read_bytes()))
CASES = defaultdict(list)
for case in MEASURED:
    CASES[case["operator"]] += [case] if case["answers"] else []

# These are AKG's own, or MindSpore has them only for other devices, or under another name.
NOT_MEASURED = """TensorAdd AddMinValue SelectGT SelectLT SelectGE SelectLE EquivFormat Custom
PadAkg UnPadAkg UnPadAkgv2 TransData LayoutTransform ElemAny ElemAll CudaBatchMatMul CpuBatchMatMul
AicoreBatchMatMul InplaceAssign ConfusionMatrix BatchMultiClassNonMaxSuppression
StridedSliceV2""".split()
# MindSpore's own functions are less exact than ours: a share of the result, or eps in all.
ROUGH = {"Exp": 3e-5, "Tanh": 2e-6}
CANCELLING = ("Expm1",)
# akgfix refuses these, which says nothing wrong.
REFUSED_ON = {"bool": "Abs Div FloorDiv Reciprocal ReduceProd ReduceSum Relu Sqrt".split()}


def array(dtype, shape, data):
    return np.frombuffer(bytes.fromhex(data), dtype).reshape(shape)


def add(b, case):
    """Add a case's operator to a builder. Gives its inputs, its result and MindSpore's answers."""
    name, attrs = case["operator"], dict(case["attrs"])
    operands = [array(*operand) for operand in case["operands"]]
    answers = [array(*answer["result"]) for answer in case["answers"]]
    if name == "Conv2D":  # AKG has only the layout NHWC
        operands, answers = ([x.transpose(0, 2, 3, 1) for x in xs] for xs in (operands, answers))
        attrs["stride"] = [1, 1, 2, 2]
    if name == "Pool2D":
        attrs |= {"data_layout": "NCHW", "kernel_size": [2, 2], "strides": [2, 2], "pad": [0] * 4}
    if name in ("OneHot", "Gather"):
        attrs["out_shape"] = answers[0].shape
    if name in ("Div", "Reciprocal"):
        attrs["out_dtype"] = answers[0].dtype.name
    tensors = [b.input("x", x.shape, x.dtype.name) for x in operands]
    inputs = {t.name: x.reshape(t.shape) for t, x in zip(tensors, operands, strict=True)}
    return inputs, b.ops(name, *tensors, **attrs)[-1], answers


def is_refused(case):
    name, dtype = case["operator"], case["dtype"]
    # MindSpore takes these without a word, and gives whatever its memory holds.
    is_invalid = (name, case["label"]) == ("ScatterElements", "past")
    is_invalid |= name == "ReduceAny" and dtype != "bool"
    return is_invalid or name in REFUSED_ON.get(dtype, ()) or (name == "Sqrt" and "int" in dtype)


def agree(name, ours, theirs):
    assert ours.dtype == theirs.dtype
    theirs = theirs.reshape(ours.shape)
    if ours.dtype.kind != "f":
        return (ours == theirs) | ((ours != ours) & (theirs != theirs))
    info, a, b = np.finfo(ours.dtype), ours.astype(float), theirs.astype(float)
    share = max(4 * info.eps, ROUGH.get(name, 0) if ours.dtype == "f4" else 0)
    slack = info.eps if name in CANCELLING else 0
    reach = share * abs(a) + slack if OPERATORS[name].error else 0
    is_close = np.isfinite(a) & (abs(a - b) <= reach)
    same_sign = (np.signbit(a) == np.signbit(b)) | (name in ("Sign", "FloorMod", "Mod"))
    return ((a == b) & same_sign) | (np.isnan(a) & np.isnan(b)) | (is_close & bool(np.any(reach)))


def is_subnormal(x):
    if x.dtype not in ("f4", "f8"):
        return np.zeros(x.shape, bool)
    return (x != 0) & (abs(x) <= np.finfo(x.dtype).tiny)


def open_elements(kernel, inputs, ours):
    (op,), operands = kernel.ops, list(inputs.values())
    entry, found = OPERATORS[op.name], is_subnormal(ours)
    if entry.family == "elementwise":
        for x in operands:
            found = found | is_subnormal(x)
    marks = holds_at(op, entry.is_open, operands) if entry.is_open else None
    return found if marks is None else found | marks


def test_every_operator_is_measured_or_is_known_not_to_be():
    assert {name for name, cases in CASES.items() if cases} == OPERATORS.keys() - {*NOT_MEASURED}


@pytest.mark.parametrize("name", CASES)
def test_the_meaning_is_mindspores_in_every_layout_but_where_it_is_open(name):
    decided = 0
    for case in (case for case in CASES[name] if not is_refused(case)):
        b = Builder("k", "cpu")
        inputs, result, answers = add(b, case)
        kernel = b.build(result)
        ours = evaluate(kernel, inputs)[result.name]
        with np.errstate(all="ignore"):
            is_open = open_elements(kernel, inputs, ours)
            for theirs in answers:
                wrong = ~agree(name, ours, theirs) & ~is_open
                shown = [
                    x[wrong][:4] for x in (*inputs.values(), theirs, ours) if x.shape == wrong.shape
                ]
                assert not wrong.any(), (case["dtype"], case["attrs"], case["label"], shown)
        decided += np.count_nonzero(~is_open)
    assert decided


@pytest.mark.parametrize(
    ("name", "dtype", "label"),
    [
        ("RealDiv", "float32", ""),
        ("RealDiv", "int32", "by 0"),
        ("FloorDiv", "int32", "by 0"),
        ("Pow", "int32", ""),
    ],
)
def test_in_these_open_cases_it_gives_mindspores_value_all_the_same(name, dtype, label):
    (case,) = (c for c in CASES[name] if (c["dtype"], c["label"]) == (dtype, label))
    b = Builder("k", "cpu")
    inputs, result, answers = add(b, case)
    ours = evaluate(b.build(result), inputs)[result.name]
    flushes = np.any([is_subnormal(x) for x in (*inputs.values(), ours)], axis=0)
    with np.errstate(all="ignore"):
        assert (agree(name, ours, answers[0]) | flushes).all()


@pytest.mark.cc
@pytest.mark.parametrize("backend", ["c", "cuda"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "uint8"])
def test_our_code_gives_the_meaning_on_those_values(dtype, backend):
    """One kernel holds every operator that computes, on rows with a body and a tail."""
    b, inputs, results = Builder("k", "cpu", {"feature": "avx2"}), {}, []
    for case in MEASURED:
        entry = OPERATORS[case["operator"]]
        is_computed = entry.family == "elementwise" or (entry.reduces and "67" in case["label"])
        if case["dtype"] == dtype and case["answers"] and is_computed and not is_refused(case):
            its_inputs, result, _ = add(b, case)
            inputs |= its_inputs
            results.append(result)
    kernel = b.build(*results)
    actual = akgfix.run(kernel, inputs, backend=backend, tell=str)
    assert compare(kernel, inputs, evaluate(kernel, inputs), actual) is None
