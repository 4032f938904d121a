"""BatchMultiClassNonMaxSuppression. All its arithmetic is in float32."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT32, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, Load, all_of, call, cast, data_index, select
from akgfix.ir.graph import Op, Tensor
from akgfix.ir.index import ZERO, Index, Var, constant, point_of, tighten
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Interval,
    Operator,
    Reader,
    Result,
    attr,
    flag,
    integer,
    ints,
    per_element,
)
from akgfix.support.errors import brief, require

NAME = "BatchMultiClassNonMaxSuppression"
_MOST_KEPT = 1000
_GONE = Const(-math.inf, FLOAT32)  # no candidate has this score, as the threshold is finite


@dataclass(frozen=True, slots=True)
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
    b, n, c = scores.shape
    require(min(scores.shape) >= 1, f"the scores {scores} must not be empty")
    shapes = [(b, q, 4, n) if transposed else (b, n, q, 4) for q in dict.fromkeys((1, c))]
    listed = " or ".join(str(list(shape)) for shape in shapes)
    require(boxes.shape in shapes, f"the boxes {boxes} must have shape {listed}")

    optional: dict[str, int] = {}
    for position, tensor in enumerate(op.inputs[2:], 2):
        role, shape = (
            ("num_valid_boxes", (b,)) if tensor.dtype.is_integer else ("clip_window", (b, 4))
        )
        wanted = INT32 if tensor.dtype.is_integer else dtype
        require(role not in optional, f"{tensor} is a second {role}")
        fits = (tensor.dtype, tensor.shape) == (wanted, shape)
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
    window, valid = optional.get("clip_window"), optional.get("num_valid_boxes")
    shared = boxes.shape == shapes[0]
    return Settings(
        b, n, c, shared, transposed, window, valid, normalised, score, iou, *sizes.values()
    )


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


class _Lowering:
    """Sequential loops run to their static bound; once data ends one, its body does nothing."""

    def __init__(self, op: Op, read: Reader) -> None:
        self.s = s = settings(op)
        self.read = read
        self.b, self.c, self.n = (
            Var("batch", s.batches),
            Var("class", s.classes),
            Var("box", s.boxes),
        )
        self.p, self.m = Var("pick", s.per_class), Var("slot", s.total)
        self.live = self.table("live", FLOAT32, self.b, self.c, self.n)
        self.score = self.table("score", FLOAT32, self.b, self.c, self.p)
        self.index = self.table("index", INT32, self.b, self.c, self.p)
        self.top = self.table("top", FLOAT32, self.b, self.m)
        self.winner = self.table("winner", INT32, self.b, self.m)
        self.source = self.table("source", INT32, self.b, self.m)

    def table(self, name: str, dtype: DType, *loops: Var) -> Load:
        tensor = self.read.scratch(name, tuple(loop.extent for loop in loops), dtype)
        return Load(tensor, point_of(loops))

    def window(self) -> list[Expr]:
        assert self.s.window
        return [
            cast(self.read(self.s.window, (self.b.index, constant(k))), FLOAT32) for k in range(4)
        ]

    def box(self, c: Index, n: Index) -> list[Expr]:
        """y_min, x_min, y_max, x_max, clipped and normalised."""
        s, b, corners = self.s, self.b.index, []
        for k in range(4):
            coordinate = (ZERO if s.shared else c, constant(k))
            value = cast(
                self.read(0, (b, *coordinate, n) if s.transposed else (b, n, *coordinate)), FLOAT32
            )
            if s.window:
                window = self.window()
                value = call("max" if k < 2 else "min", value, window[k])
                if s.normalised:
                    scale = call("div", 1, call("sub", window[k % 2 + 2], window[k % 2]))
                    value = call("mul", call("sub", value, window[k % 2]), scale)
            corners.append(value)
        return corners

    def candidates(self) -> list[Store]:
        s, b, c, n = self.s, self.b, self.c, self.n
        score, box = cast(self.read(1, point_of([b, n, c])), FLOAT32), self.box(c.index, n.index)
        tests = [
            call("gt", score, s.score_threshold),
            *(call("gt", box[k + 2], box[k]) for k in (0, 1)),
        ]
        if s.valid:
            tests.append(call("lt", Coordinate(n.index, INT32), self.read(s.valid, [b.index])))
        if s.normalised:
            tests += [
                call("gt", call("sub", self.window()[k + 2], self.window()[k]), 0) for k in (0, 1)
            ]
        return [_put(self.live, select(all_of(tests), score, _GONE), (b, c, n))]

    def suppression(self) -> list[Store]:
        s, b, c, n, p = self.s, self.b, self.c, self.n, self.p
        here, none = Coordinate(n.index, INT32), Const(s.boxes, INT32)
        previous = Load(self.index.tensor, (b.index, c.index, p.index - 1), tighten([p.index - 1]))
        found = call("gt", self.score, _GONE)
        picked, other = (
            self.box(c.index, data_index(self.index, s.boxes)),
            self.box(c.index, n.index),
        )
        common = [call("max" if k < 2 else "min", other[k], picked[k]) for k in range(4)]
        shared = call(
            "mul", *(call("max", call("sub", common[k + 2], common[k]), 0) for k in (0, 1))
        )
        union = call("sub", call("add", _area(other), _area(picked)), shared)
        overlaps = call("gt", call("div", shared, call("max", union, 1e-12)), s.iou_threshold)
        removed = call("or", overlaps, call("eq", here, self.index))
        loops = (b, c, p, n)
        return _rounds(
            (b, c, p),
            _put(self.score, _GONE, loops[:3], role="init"),
            _put(self.index, none, loops[:3], role="init"),
            _put(self.score, self.live, loops, "max", when=call("lt", previous, none)),
            _put(
                self.index,
                select(call("eq", self.live, self.score), here, none),
                loops,
                "min",
                when=found,
            ),
            _put(self.live, select(removed, _GONE, self.live), loops, when=found),
        )

    def merge(self) -> list[Store]:
        """Each class's picks are in falling order, so the best of their heads comes next."""
        s, b, c, m = self.s, self.b, self.c, self.m
        head = self.table("head", INT32, b, c)
        offer = Load(self.score.tensor, (b.index, c.index, data_index(head, s.per_class)))
        offer_or_none = select(call("lt", head, s.per_class), offer, _GONE)
        here, none = Coordinate(c.index, INT32), Const(s.classes, INT32)
        winner = data_index(self.winner, s.classes)
        taken = data_index(Load(head.tensor, (b.index, winner)), s.per_class)
        rounds = _rounds(
            (b, m),
            _put(self.top, _GONE, (b, m), role="init"),
            _put(self.winner, none, (b, m), role="init"),
            _put(self.top, offer_or_none, (b, m, c), "max"),
            _put(
                self.winner,
                select(call("eq", offer_or_none, self.top), here, none),
                (b, m, c),
                "min",
            ),
            _put(self.source, Load(self.index.tensor, (b.index, winner, taken)), (b, m)),
            _put(head, call("add", head, cast(call("eq", here, self.winner), INT32)), (b, m, c)),
        )
        return [_put(head, Const(0, INT32), (b, c)), *(replace(store, phase=1) for store in rounds)]

    def results(self) -> list[Store]:
        s, loops = self.s, (self.b, self.m)
        boxes, scores, classes, count = map(self.read.result, range(4))
        slot, used = point_of(loops), call("gt", self.top, _GONE)

        def result(tensor: Tensor, value: Expr, *inner: Index) -> Store:
            shown = select(used, cast(value, tensor.dtype), Const(0, tensor.dtype))
            return Store(tensor, (*slot, *inner), shown, loops)

        box = self.box(data_index(self.winner, s.classes), data_index(self.source, s.boxes))
        return [
            *(result(boxes, corner, constant(k)) for k, corner in enumerate(box)),
            result(scores, self.top),
            result(classes, self.winner),
            Store(count, slot[:1], Const(0, INT32), loops[:1], role="init"),
            Store(count, slot[:1], cast(used, INT32), loops, "add"),
        ]


def _area(box: list[Expr]) -> Expr:
    return call("mul", call("sub", box[2], box[0]), call("sub", box[3], box[1]))


def _put(
    cell: Load, value: Expr, loops: tuple[Var, ...], combine: str | None = None, **more: object
) -> Store:
    return Store(cell.tensor, cell.point, value, loops, combine, **more)  # type: ignore[arg-type]


def _rounds(outer: tuple[Var, ...], *stores: Store) -> list[Store]:
    """Stores that share the `outer` loops."""
    return [
        replace(s, time=(ZERO, *point_of(outer), constant(n), *point_of(s.loops[len(outer) :])))
        for n, s in enumerate(stores)
    ]


def _stores(op: Op, read: Reader) -> list[Store]:
    lowering = _Lowering(op, read)
    phases = [lowering.candidates(), lowering.suppression(), lowering.merge(), lowering.results()]
    return [replace(s, phase=2 * n + s.phase) for n, stores in enumerate(phases) for s in stores]


def _domains(op: Op) -> dict[int, Interval]:
    s = settings(op)
    scores = {1: (s.score_threshold - 0.25, s.score_threshold + 1)}
    return scores | ({s.valid: (s.boxes // 2, s.boxes + 1)} if s.valid else {})


def _temporaries(op: Op) -> int:
    """The operands in float32, one image's clipped boxes and overlaps, and its picks as objects."""
    s = settings(op)
    image = 16 * op.inputs[0].size // s.batches + 128 * s.boxes
    picks = 400 * s.classes * min(s.per_class, s.boxes)
    return per_element(4, 8)(op) + image + picks


OPERATORS = (
    Operator(
        NAME, "loops", (2, 4), _infer, _evaluate,
        stores=_stores, domains=_domains, erratic=lambda op: True, temporaries=_temporaries,
    ),
)  # fmt: skip
