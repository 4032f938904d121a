"""ONNX input, on the onnx package's own node cases.

By default a few cases of each operator run through C. AKGFIX_ALL_ONNX=1 runs them all, and `-s`
lists those that are refused.
"""

import os
import re
import warnings
from collections import Counter
from functools import cache

import numpy as np
import pytest

import akgfix
from akgfix import InvalidError, UnsupportedError
from akgfix.formats.onnx.walk import TRANSLATIONS
from tests.support import cli, json_lines

onnx = pytest.importorskip("onnx")

# The cases feed these as data. In real models they are initializers, and akgfix needs them so.
WITH_ONE = "Reshape Squeeze Unsqueeze Expand Tile CumSum CumProd Split CenterCropPad AffineGrid"
MAKERS = "Range ConstantOfShape BlackmanWindow HannWindow HammingWindow"
STATIC = {
    **dict.fromkeys(["Pad", "Slice", "Dropout"], (1, 2, 3, 4)),
    **dict.fromkeys(MAKERS.split(), (0, 1, 2)),
    **dict.fromkeys(WITH_ONE.split(), (1,)),
    **{name: (1,) for name in TRANSLATIONS if name.startswith("Reduce")},
}
REFUSALS = (
    "element type|attribute (mode|batch_dims|reduction|fmod|training)|only tensors|negative pads"
    "|random"
)
# onnxruntime also gives 0 for a log-probability of -3e-8. The other rounds after every step.
DISPUTED = "test_logsoftmax_small_log_probability|test_attention_4d_causal_bf16"
FUNCTIONS = "Elu Gelu HardSwish LayerNormalization LeakyRelu Mish PRelu Selu Shape Size".split()


@cache
def cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    return [
        case for case in found if len(case.model.graph.node) == 1 and "expanded" not in case.name
    ]


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def prepared(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    (node,), (inputs, outputs) = model.graph.node, case.data_sets[0]
    given = {value.name: array(x) for value, x in zip(model.graph.input, inputs, strict=True)}
    for position, name in enumerate(node.input):
        if name and position in STATIC.get(node.op_type, ()):
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(np.asarray(given[name]), name)
            )
    return model.SerializeToString(), given, list(map(array, outputs))


@pytest.mark.cc
def test_node_cases():
    """In one test, since each process takes long to make the cases."""
    run_node_cases("numpy")
    run_node_cases("c")


def run_node_cases(backend):
    passed, refused = Counter(), Counter()
    most = 1000 if os.environ.get("AKGFIX_ALL_ONNX") else 1 if backend == "c" else 12
    for case in cases():
        kind = case.model.graph.node[0].op_type
        if passed[kind] >= most or re.match(DISPUTED, case.name):
            continue
        data, given, expected = prepared(case)
        try:
            kernel = akgfix.loads(data)
        except UnsupportedError as error:
            assert kind not in TRANSLATIONS or re.search(REFUSALS, str(error)), case.name
            refused[kind] += 1
            continue
        results = akgfix.run(kernel, given, backend=backend).values()
        for result, wanted in zip(results, expected, strict=True):
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), case.name
            if result.dtype.kind in "biu":
                np.testing.assert_array_equal(result, wanted, case.name)
            else:
                # onnx's own runner allows bfloat16 as much.
                rtol = max(case.rtol, 2**-7 if result.dtype.name == "bfloat16" else 0)
                np.testing.assert_allclose(
                    result.astype(float), wanted.astype(float), rtol, case.atol, err_msg=case.name
                )
        passed[kind] += 1
    print(backend, passed.total(), "passed;", refused.total(), "refused:", dict(refused))
    assert passed.keys() >= {*TRANSLATIONS, *FUNCTIONS} & {
        c.model.graph.node[0].op_type for c in cases()
    }


def model(nodes, inputs, opset=18, **initializers):
    h = onnx.helper
    values = [h.make_tensor_value_info(name, kind, shape) for name, (kind, shape) in inputs.items()]
    weights = [onnx.numpy_helper.from_array(a, name) for name, a in initializers.items()]
    graph = h.make_graph(nodes, "net", values, [h.make_empty_tensor_value_info("y")], weights)
    return h.make_model(graph, opset_imports=[h.make_opsetid("", opset)]).SerializeToString()


FLOAT, INT64, node = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.helper.make_node


def test_a_network_with_weights_through_the_commands(tmp_path):
    w = np.arange(32, dtype=np.float32).reshape(4, 8) - 9
    nodes = [node("MatMul", ["x", "w"], ["/fc/out"]), node("Relu", ["/fc/out"], ["r"]),
             node("Mul", ["r", "half"], ["y"])]  # fmt: skip
    path = tmp_path / "net.ONNX"
    path.write_bytes(model(nodes, {"x": (FLOAT, [2, 4])}, w=w, half=np.array(0.5, np.float32)))
    (record,) = json_lines(cli("verify", tmp_path, "--format=json", "--backend=none"))
    assert (record["kernel"], record["proof"]) == ("net", "proved")
    x = np.ones((2, 4), np.float32)
    np.testing.assert_array_equal(akgfix.run(path, {"x": x})["y"], np.maximum(x @ w, 0) / 2)
    assert cli("fix", path, "-o", tmp_path / "out.json").returncode == 0
    assert akgfix.load(tmp_path / "out.json") == akgfix.load(path)


def test_outputs_keep_names_that_the_importer_would_use_itself():
    nodes = [
        node("Relu", ["x"], ["const"]),
        node("Sigmoid", ["const"], ["y"]),
        node("Neg", ["y"], ["y_part"]),
    ]
    kernel = akgfix.loads(model(nodes, {"x": (FLOAT, [4])}))
    assert [op.output.name for op in kernel.ops if op.name in ("Maximum", "Reciprocal")] == [
        "const",
        "y",
    ]
    assert kernel.ops[-1].output.name == "y_part"


def scatter(opset, kind="ScatterElements", **attrs):
    inputs = {"d": (FLOAT, [4]), "i": (INT64, [2]), "u": (FLOAT, [2])}
    return model([node(kind, list(inputs), ["y"], **attrs)], inputs, opset)


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        (scatter(13, reduction="add"), InvalidError, "'add' needs opset 16, and the model has 13"),
        (scatter(16, reduction="max"), InvalidError, "'max' needs opset 18"),
        (scatter(18, reduction="sum"), InvalidError, "reduction 'sum' is none of"),
        (scatter(10, "Scatter", reduction="add"), UnsupportedError, "attribute 'reduction'"),
        (scatter(18, hue=1), UnsupportedError, r"node 0 \(ScatterElements\): attribute 'hue'"),
        (scatter(18, "LSTM"), UnsupportedError, "operator 'LSTM' is not supported"),
        (scatter(18, "Slice"), UnsupportedError, r"starts \(i\) is only known at run time"),
        (model([node("Squeeze", ["x"], ["y"])], {"x": (FLOAT, ["batch", None])}), UnsupportedError,
         "give --shape batch=N --shape s0=N"),
        (model([node("Neg", ["x"], ["y"])], {"x": (FLOAT, None)}), UnsupportedError, "known rank"),
        (scatter(18)[:40], InvalidError, "no ONNX model"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)  # fmt: skip
def test_what_is_refused(data, kind, message):
    with pytest.raises(kind, match=message):
        akgfix.loads(data)


HALF, INT32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.INT32
BACKENDS = ["numpy", pytest.param("c", marks=pytest.mark.cc)]


def ints(*values):
    return np.array(values, np.int64)


def one_node(kind, x, opset=18, attrs=None, **initializers):
    inputs = {"x": (onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)}
    return model(
        [node(kind, ["x", *initializers], ["y"], **attrs or {})], inputs, opset, **initializers
    ), x


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("case", "last"),
    [
        (one_node("ReduceMean", np.full(2, 2_000_000_000, np.int32)), 2_000_000_000),
        (one_node("Gemm", np.full((1, 4), 200, "f2"), attrs={"alpha": 0.01},
                  w=np.full((4, 1), 200, "f2")), 1600),
        (one_node("Sigmoid", np.array([-12], "f2")), np.float16(6.144e-6)),
        (one_node("CumSum", np.ones(3000, "f2"), axis=np.array(0)), 3000),
        (one_node("Softplus", np.array([200], "f4")), 200),
        (one_node("LayerNormalization", np.array([-400, 400], "f2"), scale=np.ones(2, "f2")), 1),
    ],
    ids="mean gemm sigmoid cumsum softplus layer_norm".split(),
)  # fmt: skip
def test_values_are_accumulated_and_rounded_as_by_a_runtime(case, last, backend):
    data, x = case
    y = akgfix.run(akgfix.loads(data), {"x": x}, backend=backend)["y"]
    assert (y.ravel()[-1], y.dtype) == (last, x.dtype)


def test_an_empty_list_of_axes_squeezes_all():
    data, x = one_node("Squeeze", np.ones((1, 3, 1), "f4"), axes=ints())
    assert akgfix.run(akgfix.loads(data), {"x": x})["y"].shape == (3,)


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range_is_an_error(index):
    data, x = one_node("Gather", np.ones(3, "f4"), at=ints(0, index))
    with pytest.raises(InvalidError, match=rf"index at \[1\] is {index}, outside \[-3, 2\]"):
        akgfix.run(akgfix.loads(data), {"x": x})


def test_an_initializer_that_is_an_input_can_be_overridden(tmp_path):
    nodes = [node("Mul", ["x", "k"], ["z"]), node("Reshape", ["z", "to"], ["y"])]
    inputs = {"x": (FLOAT, [4]), "k": (FLOAT, []), "to": (INT64, [2])}
    kernel, x = (
        akgfix.loads(model(nodes, inputs, k=np.array(2, "f4"), to=ints(2, 2))),
        np.ones(4, "f4"),
    )
    assert akgfix.run(kernel, {"x": x})["y"].tolist() == [[2, 2], [2, 2]]
    assert akgfix.run(kernel, {"x": x, "k": np.float32(5), "to": ints(2, 2)})["y"].sum() == 20
    np.savez(tmp_path / "in.npz", x=x, to=ints(1, 4))
    with pytest.raises(UnsupportedError, match="to fixes a shape or an axis"):
        akgfix.run(kernel, tmp_path / "in.npz")


def attention(shape):
    """Heads are split off by arithmetic on the shape, as PyTorch exports a `view`."""
    nodes = [
        node("LayerNormalization", ["x", "scale"], ["normed"]),
        node("Shape", ["normed"], ["shape"]),
        node("Slice", ["shape", "zero", "two"], ["outer"]),
        node("Gather", ["shape", "two"], ["width"]),
        node("Div", ["width", "two"], ["head"]),
        node("Concat", ["outer", "two", "head"], ["split"], axis=0),
        node("Identity", ["split"], ["same"]),
        node("Reshape", ["normed", "same"], ["heads"]),
        node("Transpose", ["heads"], ["q"], perm=[0, 2, 1, 3]),
        node("Transpose", ["heads"], ["k"], perm=[0, 2, 3, 1]),
        node("MatMul", ["q", "k"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("ReduceMean", ["weights", "two"], ["mean"]),
        node("Gelu", ["mean"], ["y"]),
    ]
    scale = np.linspace(0.5, 1.5, 8, dtype="f4")
    return model(nodes, {"x": (FLOAT, shape)}, 20, scale=scale, zero=ints(0), two=ints(2))


@pytest.mark.cc
def test_an_export_with_a_free_batch_and_length(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    proto = onnx.load_model_from_string(attention(["batch size", None, 8]))
    proto.ir_version = 10
    onnx.save(proto, path := tmp_path / "net.onnx")
    verdict = akgfix.verify(path)
    assert verdict.analysis.kernel.symbols == ("batch_size", "s0")
    assert (verdict.proof.status, verdict.execution.status) == ("proved", "match")
    assert akgfix.load(path, shape={"batch size": 2, "s0": 3}) == akgfix.loads(attention([2, 3, 8]))
    for shape in ((1, 1, 8), (3, 5, 8)):
        x = np.random.default_rng(0).normal(size=shape).astype("f4")
        (expected,) = runtime.InferenceSession(path).run(None, {"x": x})
        np.testing.assert_allclose(
            akgfix.run(path, {"x": x}, backend="c")["y"], expected, 1e-4, 1e-6
        )


def with_function(body):
    h = onnx.helper
    proto = onnx.load_model_from_string(
        model([node("F", ["x"], ["y"], domain="my")], {"x": (FLOAT, [2])})
    )
    proto.functions.append(h.make_function("my", "F", ["a"], ["b"], body, proto.opset_import))
    return proto.SerializeToString()


def test_the_models_own_functions():
    kernel = akgfix.loads(with_function([node("Neg", ["a"], ["x"]), node("Elu", ["x"], ["b"])]))
    y = akgfix.run(kernel, {"x": np.array([-2, 1], "f4")})["y"]
    np.testing.assert_allclose(y, [2, np.expm1(-1)], 1e-6)
    with pytest.raises(UnsupportedError, match="depth of calls"):
        akgfix.loads(with_function([node("F", ["a"], ["b"], domain="my")]))


def test_a_huge_constant_is_not_made():
    kernel = akgfix.loads(
        model([node("ConstantOfShape", ["n"], ["y"])], {}, n=ints(1 << 20, 1 << 20))
    )
    assert kernel.outputs[0].size == 1 << 40 and not kernel.weights


def test_arithmetic_on_shapes_holds_for_every_size_or_names_the_symbol():
    shape = node("Shape", ["x"], ["s"])
    x = {"x": (FLOAT, ["n", 4])}
    nodes = [shape, node("Mul", ["s", "signs"], ["m"]), node("Mod", ["m", "three"], ["y"])]
    kernel = akgfix.loads(model(nodes, x, signs=ints(1, -7), three=ints(3)))
    assert akgfix.run(kernel, {"x": np.ones((5, 4), "f4")})["y"].tolist() == [5 % 3, -28 % 3]
    with pytest.raises(UnsupportedError, match="for a size of 0"):
        akgfix.run(kernel, {"x": np.ones((0, 4), "f4")})
    backward = {"b": ints(-2), "e": ints(-(2**63)), "a": ints(0), "by": ints(-1)}
    with pytest.raises(UnsupportedError, match="--shape n=N"):
        akgfix.loads(model([node("Slice", ["x", *backward], ["y"])], x, **backward))
    with pytest.raises(InvalidError, match="input 1 is missing"):
        akgfix.loads(model([shape, node("Greater", ["s", ""], ["y"])], x))


LARGE_MEAN = np.resize(np.float32([40000, 40001, 40002, 40003]), (2, 4, 2, 4))
EDGES = np.resize(np.float32([np.nan, -17, -30, 0, -0.0, 1, 100, np.inf]), (2, 4, 2, 4))
ONES = np.ones(4, "f")


@pytest.mark.parametrize(
    ("operator", "x", "weights", "attrs"),
    [
        ("LayerNormalization", LARGE_MEAN, {"s": ONES}, {}),
        ("MeanVarianceNormalization", LARGE_MEAN, {}, {}),
        *((name, EDGES, {}, {}) for name in ("Softplus", "Relu", "Sign", "Mish")),
        *((name, EDGES, {"s": ONES * np.float32(-0.0)}, {}) for name in ("Max", "Min", "Div")),
        ("Mod", EDGES, {"s": np.float32([np.inf, 0, 3, 7])}, {"fmod": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.cc)])
def test_edges_are_onnxruntimes(operator, x, weights, attrs, backend):
    runtime = pytest.importorskip("onnxruntime")
    data = model(
        [node(operator, ["x", *weights], ["y"], **attrs)], {"x": (FLOAT, x.shape)}, **weights
    )
    proto = onnx.load_from_string(data)
    proto.ir_version = 9
    (theirs,) = runtime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    if operator == "MeanVarianceNormalization":  # onnxruntime expands ONNX's body too
        theirs = (x - x.mean()) / x.astype(float).std()
    kernel = akgfix.loads(data)
    for one in (
        kernel,
        akgfix.loads(re.sub(r'"name": ?"onnx"', '"name": "old"', akgfix.dumps(kernel))),
    ):
        ours = akgfix.run(one, {"x": x, **weights}, backend=backend)["y"]
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-30)


def test_a_group_normalization_with_a_large_mean():
    nodes = [node("GroupNormalization", ["x", "s", "b"], ["y"], num_groups=2)]
    kernel = akgfix.loads(model(nodes, {"x": (FLOAT, LARGE_MEAN.shape)}, 21, s=ONES, b=ONES * 0))
    y = akgfix.run(kernel, {"x": LARGE_MEAN})["y"]
    np.testing.assert_allclose(y, (LARGE_MEAN - 40001.5) / np.sqrt(1.25), rtol=1e-5)
