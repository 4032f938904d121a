"""The compiled irregular operators beside onnxruntime and scikit-learn, each on one thread."""

import numpy as np
import onnxruntime
from common import best_time
from cpu import in_this_process
from onnx import helper
from sklearn.metrics import confusion_matrix

from akgfix import Builder
from akgfix.binaries.own import own_binary, own_schedule

REPEATS = 8
rng = np.random.default_rng(0)


def ours(operator, arrays, **attrs):
    b = Builder("k", "cpu")
    inputs = (b.input("x", array.shape, array.dtype.name) for array in arrays)
    kernel = b.build(*b.ops(operator, *inputs, **attrs))
    buffers = [
        *map(np.ascontiguousarray, arrays),
        *(np.empty(t.nbytes, "B") for t in kernel.outputs),
    ]
    work = in_this_process(own_binary(own_schedule(kernel)), [x.ctypes.data for x in buffers])
    return best_time(work, REPEATS)


def runtime(operator, arrays, opset, **attrs):
    feed = {f"x{n}": array for n, array in enumerate(arrays)}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feed.items()
    ]
    node, output = (
        helper.make_node(operator, feed, ["y"], **attrs),
        helper.make_empty_tensor_value_info("y"),
    )
    graph = helper.make_graph([node], "g", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return best_time(lambda: session.run(None, feed), REPEATS)


def scatter(axis):
    data, updates = rng.random((2, 2048, 1024), np.float32)
    arrays = data, rng.integers(0, data.shape[axis], data.shape), updates
    attrs = {"axis": axis, "reduction": "add"}
    return ours("ScatterElements", arrays, **attrs), runtime("ScatterElements", arrays, 18, **attrs)


def confusion():
    arrays = rng.integers(0, 100, (2, 2_000_000), np.int32)
    peer = best_time(lambda: confusion_matrix(*arrays, labels=np.arange(100)), 3)
    return ours("ConfusionMatrix", arrays, num_classes=100, dtype="int32"), peer


def nms(transposed):
    corners = rng.random((4, 2000, 2), np.float32)
    boxes = np.concatenate(
        [corners, corners + 0.05 + 0.3 * rng.random(corners.shape, np.float32)], -1
    )
    scores = rng.random((4, 2000, 20), np.float32)
    laid_out = boxes.transpose(0, 2, 1)[:, None] if transposed else boxes[:, :, None]
    limits = {"score_threshold": 0.05, "iou_threshold": 0.5, "max_size_per_class": 50}
    operator = "BatchMultiClassNonMaxSuppression"
    seconds = ours(
        operator, (laid_out, scores), **limits, max_total_size=100, transpose_box=transposed
    )
    # The peer is spared the merge across classes.
    arrays = boxes, scores.transpose(0, 2, 1).copy(), np.int64([50]), *np.float32([[0.5], [0.05]])
    return seconds, runtime("NonMaxSuppression", arrays, 11)


if __name__ == "__main__":
    print("| operator | peer | akgfix, ms | peer / akgfix |\n|---|---|---:|---:|")
    for name, peer, (seconds, theirs) in (
        ("ScatterElements, add, 2048 x 1024, axis 0", "onnxruntime", scatter(0)),
        ("the same, axis 1", "onnxruntime", scatter(1)),
        ("ConfusionMatrix, 2,000,000 samples, 100 classes", "scikit-learn", confusion()),
        ("NMS, 4 x 2000 boxes, 20 classes, 50 picks", "onnxruntime", nms(False)),
        ("the same, `transpose_box`", "onnxruntime", nms(True)),
    ):
        print(f"| {name} | {peer} | {1e3 * seconds:.1f} | {theirs / seconds:.2f} |")
