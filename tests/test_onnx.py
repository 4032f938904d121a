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
from akgfix.formats.onnx.operators import TRANSLATIONS
from tests.support import cli, json_lines

onnx = pytest.importorskip("onnx")

# The cases feed these as data. In real models they are initializers, and akgfix needs them so.
STATIC = {"Pad": (1, 2, 3), "Slice": (1, 2, 3, 4)} | {
    name: (1,)
    for name in TRANSLATIONS
    if name.startswith("Reduce") or name in "Reshape Squeeze Unsqueeze Expand Tile CumSum".split()
}
REFUSALS = "element type|attribute (mode|batch_dims|reduction|fmod)|only tensors|negative pads"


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
    return model.SerializeToString(), given, array(outputs[0])


@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.cc)])
def test_node_cases(backend):
    passed, refused = Counter(), Counter()
    most = 1 if backend == "c" and not os.environ.get("AKGFIX_ALL_ONNX") else 1000
    for case in cases():
        kind = case.model.graph.node[0].op_type
        if kind not in TRANSLATIONS or passed[kind] >= most:
            continue
        data, given, expected = prepared(case)
        try:
            kernel = akgfix.loads(data)
        except UnsupportedError as error:
            assert re.search(REFUSALS, str(error)), case.name
            refused[kind, re.sub(r".*: |FLOAT[468]\w+|U?INT[24]\b", "", str(error))] += 1
            continue
        (result,) = akgfix.run(kernel, given, backend=backend).values()
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), case.name
        if result.dtype.kind in "biu":
            np.testing.assert_array_equal(result, expected, case.name)
        else:
            # onnx's own runner allows bfloat16 as much.
            rtol = max(case.rtol, 2**-7 * (result.dtype.name == "bfloat16"))
            np.testing.assert_allclose(
                result.astype(float), expected.astype(float), rtol, case.atol, err_msg=case.name
            )
        passed[kind] += 1
    print(backend, passed.total(), "passed;", refused.total(), "refused:", dict(refused))
    assert passed.keys() == TRANSLATIONS.keys()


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
        (model([node("Neg", ["x"], ["y"])], {"x": (FLOAT, ["batch", 3])}), UnsupportedError,
         r"input x: dimension 0 \(batch\) is dynamic"),
        (scatter(18)[:40], InvalidError, "no ONNX model"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)  # fmt: skip
def test_what_is_refused(data, kind, message):
    with pytest.raises(kind, match=message):
        akgfix.loads(data)
