"""A small kernel for every operator, with its less common attrs."""

from akgfix import Builder

CASES = {}
NZ = "FRACTAL_NZ"


def case(operator, *operands, label="", process="cuda", feature=None, **attrs):
    """An operand is a shape, (shape, dtype), (shape, dtype, format), or a number."""
    b = Builder(operator, process, {"feature": feature} if feature else None)
    tensors = []
    for spec in operands:
        spec = (spec,) if isinstance(spec, list) else spec
        tensors.append(b.input("x", *spec) if isinstance(spec, tuple) else spec)
    name = f"{operator}-{label or tensors[0].dtype}"
    while name in CASES:
        name += "+"
    CASES[name] = b.build(*b.ops(operator, *tensors, **attrs))


S = [3, 21]
for dtype in ("float32", "float16", "int32"):
    for name in "Add Sub Mul RealDiv FloorDiv FloorMod Mod Maximum Minimum Pow Less".split():
        case(name, (S, dtype), ([21], dtype))
    for name in "Neg Abs Sign Floor Round Reciprocal ZerosLike AddMinValue IsInf".split():
        case(name, (S, dtype))
for name in "TensorAdd Div Atan2 Equal NotEqual LessEqual Greater GreaterEqual Complex".split():
    case(name, S, [3, 1])
for name in "Exp Expm1 Log Sqrt Rsqrt Erf Sin Cos Tanh Asin ACos Atan Asinh Acosh".split():
    case(name, S)
for name in ("FastGeLU", "IsNan", "IsFinite"):
    case(name, S)
for dtype in ("bfloat16", "float64", "float16"):
    case("Tanh", (S, dtype))
    case("ReduceSum", ([5, 70], dtype), axis=1, keep_dims=False)
for dtype in ("int8", "uint8", "int16", "uint32", "int64", "uint64", "bfloat16", "float64"):
    case("Sub", (S, dtype), (S, dtype))
    case("Div", (S, dtype), 3)
    case("Cast", (S, dtype), dst_type="float16")
for dtype in ("bool", "int32", "int64", "bfloat16", "float64"):
    case("Cast", S, dst_type=dtype, label=f"to-{dtype}")
for name in ("LogicalAnd", "LogicalOr"):
    case(name, (S, "bool"), (S, "bool"))
case("LogicalNot", (S, "bool"))
case("Greater", S, 0.0, out_dtype="float16", label="declared-float")
case("AddN", S, S, S)
case("Select", (S, "bool"), S, 1.5)
case("Select", S, S, S, label="float-condition")
for name in ("SelectGT", "SelectLT", "SelectGE", "SelectLE"):
    case(name, S, S, S, 0.0)
for name in ("CReal", "CImag", "Neg"):
    case(name, (S, "complex64"))
case("Transpose", (S, "complex128"), perm=[1, 0])
case("Concat", (S, "complex64"), (S, "complex64"), axis=-1)
case("Sub", ([2, 1, 1, 16, 16], "float16", NZ), ([2, 16, 1], "float16"), label="nz-column")
case("Mul", ([32], "float16"), ([2, 3, 16, 16], "float16", NZ), label="nz-row")

case("Reshape", [4, 6], shape=[-1, 8], out_shape=[3, 8])
case("EquivFormat", [4, 6], shape=[24])
case("ExpandDims", [4, 6], axis=-2)
case("BroadcastTo", [3, 1], shape=[2, 3, 9])
case("Tile", [2, 4], multiples=[2, 1, 3])
case("Transpose", [2, 35, 40], perm=[0, -1, 1])
case("Concat", [3, 5], [3, 8], [3, 0], axis=1)
case("StridedSlice", [6, 9, 4], begin=[-1, 0, 2], end=[0, 0, 3], strides=[-2, 1, 1], end_mask=2,
     shrink_axis_mask=4)  # fmt: skip
case("StridedSlice", [6, 9], begin=[0, 0, 1], end=[0, 0, 8], strides=[1, 1, 3], new_axis_mask=1,
     ellipsis_mask=2)  # fmt: skip
case("StridedSliceV2", [6, 19], begin=[1], end=[100], axes=[-1], strides=[1])
case("PadAkg", [3, 16], head=[1, 4], tail=[2, 3], pad_val=7)
case("UnPadAkg", [5, 24], tail=[1, 7])
case("UnPadAkgv2", [5, 24], tail=[0, 8])
case("Split", [6, 24], axis=1, output_num=3)
case("Relu", S)
case("Relu", (S, "int8"))
case("Clip", (S, "float16"), min_value=0, max_value=0.6)
case("Clip", (S, "uint8"), min_value=-3, max_value=6)
case("Clip", S, -0.5, [21], label="operands")
case("Cast", (S, "float64"), dst_type="float16", label="narrowing")
case(
    "TransData", [2, 20, 33], src_format="DefaultFormat", dst_format=NZ, out_shape=[2, 3, 2, 16, 16]
)
case("TransData", ([3, 2, 16, 16], "float16", NZ), src_format=NZ, dst_format="DefaultFormat",
     out_shape=[20, 33])  # fmt: skip
case("LayoutTransform", [2, 16, 3, 5], src_format="NCHW", dst_format="NCHW8c")
case("LayoutTransform", [2, 4, 3, 5, 4], src_format="NCHW4c", dst_format="NHWC8c")

for name in ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"):
    case(name, [5, 3, 20], axis=[0, -1], keep_dims=True)
    case(name, ([7, 20], "int32"), axis=0, keep_dims=False)
case("ReduceSum", [5, 13], axis=[], keep_dims=False, label="all")
case("ReduceSum", [4, 0], axis=[1], keep_dims=False, label="empty")
case("ReduceSum", [4, 8], axis=[], skip_mode=True, out_shape=[4, 8], label="skipped")
case("ReduceSum", ([4, 8], "float16"), axis=[1], out_dtype="float32", label="converted")
case("ReduceAll", ([7, 3], "bool"), axis=[1], keep_dims=False)
case("ReduceAny", ([2, 37], "bool"), axis=[0], keep_dims=True)
case("Argmax", ([5, 37], "int32"), axis=1)
case("Argmin", [9, 12], axis=0)
case("ElemAny", S, dst_type="float32")
case("ElemAll", (S, "int32"))
case("CumSum", S, axis=1, exclusive=True, reverse=True)
case("CumProd", S, axis=0, exclusive=False, reverse=False)
case("MatMul", ([5, 12], "float16"), ([20, 12], "float16"), [20], transpose_b=True,
     dst_type="float32")  # fmt: skip
case("MatMul", ([2, 3, 16, 16], "float16", NZ), ([1, 3, 16, 16], "float16", NZ),
     ([16], "float16"), transpose_a=True, label="nz")  # fmt: skip
case("MatMul", [3, 5], [5, 53], pack_b=True, process="cpu", feature="avx", label="packed")
for name in ("BatchMatMul", "CudaBatchMatMul", "CpuBatchMatMul", "AicoreBatchMatMul"):
    case(name, [2, 7, 3], [2, 7, 9], transpose_a=True, transpose_b=False)
case("Conv2D", [2, 7, 8, 4], [5, 3, 2, 4], stride=[1, 1, 2, 2])
BLOCKED = {"data_format": "NC1HWC0", "stride": [2, 1], "dilation": [1, 2], "pad": [1, 0, 2, 1]}
case("Conv2D", [1, 2, 6, 7, 4], [3, 2, 3, 2, 4, 8], **BLOCKED, process="cpu")
case("Conv2D", [1, 2, 6, 7, 4], [2, 1, 3, 2, 1, 4], **BLOCKED, is_depth_wise=True, process="cpu")
POOL = {"kernel_size": [3, 2], "strides": [2, 2], "pad": [1, 0, 1, 1]}
case("Pool2D", [1, 6, 7, 8], pool_type="max", data_layout="NHWC", **POOL)
case("Pool2D", [1, 3, 6, 8], pool_type="avg", data_layout="NCHW", round_mode=True, **POOL)
case("Pool2D", [2, 3, 4, 4], pool_type="avg", data_layout="NCHW", **{"global": True})

case("OneHot", ([3, 5], "int32"), ([1], "float32"), 0.0, depth=9, axis=1, out_shape=[3, 9, 5])
case("Gather", [4, 7, 8], ([2, 3], "int32"), axis=1, out_shape=[4, 2, 3, 8])
case("Gather", [40], ([19], "int64"), axis=0, out_shape=[19])
case("GatherNd", [4, 5, 8], ([6, 2], "int32"))
case("TensorScatterAdd", [4, 5, 8], ([9, 2], "int32"), [9, 8])
case("TensorScatterAdd", [6], ([20], "int64"), [20])
case("UnsortedSegmentSum", [3, 5, 8], ([3, 5], "int32"), num_segments=4)
case("Assign", S, S)
case("InplaceAssign", S, S, [5], fake_output=False)

for reduction in ("none", "add", "mul", "max", "min"):
    for dtype in ("float32", "bfloat16", "int8", "bool"):
        case("ScatterElements", ([4, 19], dtype), ([9, 17], "int64"), ([9, 17], dtype), axis=0,
             reduction=reduction, label=f"{reduction}-{dtype}")  # fmt: skip
case("ScatterElements", [3, 1], ([2, 24], "int32"), [2, 24], axis=-1, reduction="add", label="one")
case("ScatterElements", [3, 5], ([0, 2], "int32"), [0, 2], label="empty")
case("ConfusionMatrix", [50], [50], [50], num_classes=7, dtype="float32")
case("ConfusionMatrix", ([50], "int8"), ([50], "int8"), num_classes=1, dtype="uint8")
case("ConfusionMatrix", [0], [0], num_classes=3, dtype="int32", label="empty")
NMS = {"score_threshold": 0.2, "iou_threshold": 0.1, "max_size_per_class": 5, "max_total_size": 9}
case("BatchMultiClassNonMaxSuppression", [2, 70, 3, 4], [2, 70, 3], ([2], "int32"), **NMS)
case("Custom", [5, 24], func_type="hybrid", func_source_str="""
def norm(a):
    out = output_tensor(a.shape, a.dtype)
    for i in range(a.shape[0]):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j] * a[i, j]
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] * rsqrt(total)
    return out
""")  # fmt: skip
case("ExpandDims", [1], axis=0, out_shape=[1], label="scalar")
case("Transpose", [1], perm=[], label="scalar")
case("Pow", ([9], "int8"), -128, label="least-exponent")
case("Assign", [4], 2.0, out_shape=[1], label="constant")
case("InplaceAssign", [4], [4], 2.0, out_shape=[3], fake_output=False, label="constant")
case("Complex", (S, "float64"), (S, "float64"), out_dtype="complex64")
