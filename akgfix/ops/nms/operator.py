"""BatchMultiClassNonMaxSuppression. All its arithmetic is in float32."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import INT32
from akgfix.ir.graph import Kernel, Op
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Interval,
    Operator,
    Reader,
    Result,
    per_element,
)
from akgfix.ops.nms.lazy import LazyLowering
from akgfix.ops.nms.settings import Settings, settings
from akgfix.ops.nms.sweeping import Lowering
from akgfix.support.errors import require

NAME = "BatchMultiClassNonMaxSuppression"
_LAZY = "akgfix_lazy"  # an attribute that picks the other loops, of the same meaning


def _infer(op: Op) -> list[Result]:
    s, dtype = settings(op), op.inputs[0].dtype
    slots = (s.batches, s.total)
    results: list[Result] = [
        ((*slots, 4), dtype),
        (slots, dtype),
        (slots, dtype),
        (slots[:1], INT32),
    ]
    for declared, (_, wanted) in zip(op.outputs, results, strict=False):
        require(declared.dtype == wanted, f"the result {declared} must be {wanted}")
    return results


def _greedy(boxes: Array, scores: Array, alive: Array, s: Settings) -> list[int]:
    low, high = boxes[:, :2], boxes[:, 2:]
    areas = (high - low).prod(axis=1)
    picks: list[int] = []
    for n in np.argsort(-np.where(alive, scores, -np.inf), kind="stable")[: alive.sum()]:
        if alive[n] and len(picks) < s.per_class:
            picks.append(n)
            common = np.maximum(np.minimum(high, high[n]) - np.maximum(low, low[n]), 0).prod(axis=1)
            overlap = common / np.maximum(areas + areas[n] - common, np.float32(1e-12))
            alive = alive & ~(overlap > np.float32(s.iou_threshold))
    return picks


def _evaluate(op: Op, *operands: Array) -> tuple[Array, ...]:
    s = settings(op)
    all_boxes, all_scores = (array.astype(np.float32) for array in operands[:2])
    all_boxes = all_boxes.transpose(0, 3, 1, 2) if s.transposed else all_boxes
    results = tuple(np.zeros(t.shape, np.float32) for t in op.outputs)
    for b, (boxes, scores) in enumerate(zip(all_boxes, all_scores, strict=True)):
        present = np.arange(s.boxes) < (operands[s.valid][b] if s.valid else s.boxes)
        if s.window:
            low, high = np.split(operands[s.window][b].astype(np.float32), 2)
            boxes = np.concatenate(
                [np.maximum(boxes[..., :2], low), np.minimum(boxes[..., 2:], high)], -1
            )
            if s.normalised:
                boxes = (boxes - np.tile(low, 2)) * np.tile(1 / (high - low), 2)
                present &= (high - low > 0).all()
        kept = []
        for c in range(s.classes):
            class_boxes = boxes[:, 0 if s.shared else c]
            alive = present & (scores[:, c] > np.float32(s.score_threshold))
            alive &= (class_boxes[:, 2:] > class_boxes[:, :2]).all(axis=1)
            kept += [
                (class_boxes[n], scores[n, c], c)
                for n in _greedy(class_boxes, scores[:, c], alive, s)
            ]
        kept = sorted(kept, key=lambda entry: -entry[1])[: s.total]
        for result, values in zip(results, zip(*kept, strict=True), strict=False):
            result[b, : len(kept)] = values
        results[3][b] = len(kept)
    return results


def _stores(op: Op, read: Reader) -> list[Store]:
    return (LazyLowering if _LAZY in op.attrs else Lowering)(op, read).stores()


def lazily(kernel: Kernel) -> Kernel | None:
    """The kernel with the loops that suit a CPU, if it has an NMS."""
    if all(op.name != NAME for op in kernel.ops):
        return None
    ops = (
        replace(op, attrs={**op.attrs, _LAZY: 1}) if op.name == NAME else op for op in kernel.ops
    )
    return replace(kernel, ops=tuple(ops))


def _domains(op: Op) -> dict[int, Interval]:
    s = settings(op)
    scores = {1: (s.score_threshold - 0.25, s.score_threshold + 1)}
    return scores | ({s.valid: (s.boxes // 2, s.boxes + 1)} if s.valid else {})


def _temporaries(op: Op) -> int:
    """The operands in float32, one image's clipped boxes and overlaps, and its picks as objects."""
    s = settings(op)
    image = 16 * op.inputs[0].static_size // s.batches + 128 * s.boxes
    picks = 400 * s.classes * min(s.per_class, s.boxes)
    return per_element(4, 8)(op) + image + picks


OPERATORS = (
    Operator(
        NAME, "loops", (2, 4), _infer, _evaluate,
        stores=_stores, domains=_domains, erratic=lambda op: True, takes_any_values=False,
        temporaries=_temporaries,
        is_static=True,
    ),
)  # fmt: skip
