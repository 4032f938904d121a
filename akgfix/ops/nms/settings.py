"""What the attributes and operands of an NMS say."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.ir.dtypes import INT32
from akgfix.ir.graph import Op
from akgfix.ops.base import (
    attr,
    flag,
    integer,
    ints,
)
from akgfix.support.errors import brief, require

_MOST_KEPT = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    batches: int
    boxes: int
    classes: int
    shared: bool  # all classes use one set of boxes
    transposed: bool
    window: int | None  # operand positions
    valid: int | None
    normalised: bool
    score_threshold: float
    iou_threshold: float
    per_class: int
    total: int


def settings(op: Op) -> Settings:
    boxes, scores = op.inputs[:2]
    dtype, transposed = boxes.dtype, flag(op, "transpose_box")
    require(dtype.name in ("float16", "float32"), f"the boxes {boxes} must be float16 or float32")
    require(scores.dtype == dtype, f"the scores {scores} must have the dtype of {boxes}")
    require(len(scores.shape) == 3, f"the scores {scores} must have shape [B, N, C]")
    b, n, c = scores.static_shape
    require(min(scores.shape) >= 1, f"the scores {scores} must not be empty")
    shapes = [(b, q, 4, n) if transposed else (b, n, q, 4) for q in dict.fromkeys((1, c))]
    listed = " or ".join(str(list(shape)) for shape in shapes)
    require(boxes.static_shape in shapes, f"the boxes {boxes} must have shape {listed}")

    optional: dict[str, int] = {}
    for position, tensor in enumerate(op.inputs[2:], 2):
        role, shape = (
            ("num_valid_boxes", (b,)) if tensor.dtype.is_integer else ("clip_window", (b, 4))
        )
        wanted = INT32 if tensor.dtype.is_integer else dtype
        require(role not in optional, f"{tensor} is a second {role}")
        fits = (tensor.dtype, tensor.static_shape) == (wanted, shape)
        require(fits, f"{role} must be {wanted}{list(shape)}, not {tensor}")
        optional[role] = position
    normalised = flag(op, "change_coordinate_frame")
    require(
        "clip_window" in optional or not normalised, "change_coordinate_frame needs clip_window"
    )

    score, iou = (attr(op, f"{name}_threshold", (int, float)) for name in ("score", "iou"))
    require(abs(score) <= 3.4028235e38, f"score_threshold is {brief(score)}, not a finite float32")
    require(0 <= iou <= 1, f"iou_threshold is {brief(iou)}, outside [0, 1]")
    sizes = {name: integer(op, name) for name in ("max_size_per_class", "max_total_size")}
    for name, size in sizes.items():
        require(1 <= size <= _MOST_KEPT, f"{name} is {size}, outside [1, {_MOST_KEPT}]")
    ints(op, "image_size", ())
    return Settings(
        batches=b,
        boxes=n,
        classes=c,
        shared=boxes.static_shape == shapes[0],
        transposed=transposed,
        window=optional.get("clip_window"),
        valid=optional.get("num_valid_boxes"),
        normalised=normalised,
        score_threshold=score,
        iou_threshold=iou,
        per_class=sizes["max_size_per_class"],
        total=sizes["max_total_size"],
    )
