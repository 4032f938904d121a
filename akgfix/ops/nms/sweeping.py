"""NMS as loops, the way a device does it: each pick sweeps over all boxes."""

from __future__ import annotations

import math
from dataclasses import replace

from akgfix.ir.dtypes import FLOAT32, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, Load, all_of, call, cast, data_index, select
from akgfix.ir.graph import Op, Tensor
from akgfix.ir.index import ZERO, Index, Var, constant, point_of, tighten
from akgfix.ir.store import Store
from akgfix.ops.base import (
    Reader,
)
from akgfix.ops.nms.settings import settings

GONE = Const(-math.inf, FLOAT32)  # no candidate has this score, as the threshold is finite


class Lowering:
    """Sequential loops run to their static bound; once data ends one, its body does nothing."""

    def __init__(self, op: Op, read: Reader, padding: int = 0) -> None:
        self.s = s = settings(op)
        self.read = read
        self.b, self.c, self.n = (
            Var("batch", s.batches),
            Var("class", s.classes),
            Var("box", s.boxes),
        )
        self.p, self.m = Var("pick", s.per_class), Var("slot", s.total)
        live = read.scratch("live", (s.batches, s.classes, s.boxes + padding), FLOAT32)
        self.live = Load(live, point_of([self.b, self.c, self.n]))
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

    def overlaps(self, other: list[Expr], picked: list[Expr]) -> Expr:
        common = [call("max" if k < 2 else "min", other[k], picked[k]) for k in range(4)]
        sides = (call("max", call("sub", common[k + 2], common[k]), 0) for k in (0, 1))
        shared = call("mul", *sides)
        union = call("sub", call("add", _area(other), _area(picked)), shared)
        return call("gt", call("div", shared, call("max", union, 1e-12)), self.s.iou_threshold)

    def stores(self) -> list[Store]:
        phases = [self.candidates(), self.suppression(), self.merge(), self.results()]
        return [
            replace(s, phase=2 * n + s.phase) for n, stores in enumerate(phases) for s in stores
        ]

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
        return [put(self.live, select(all_of(tests), score, GONE), (b, c, n))]

    def suppression(self) -> list[Store]:
        s, b, c, n, p = self.s, self.b, self.c, self.n, self.p
        here, none = Coordinate(n.index, INT32), Const(s.boxes, INT32)
        previous = Load(self.index.tensor, (b.index, c.index, p.index - 1), tighten([p.index - 1]))
        found = call("gt", self.score, GONE)
        picked, other = (
            self.box(c.index, data_index(self.index, s.boxes)),
            self.box(c.index, n.index),
        )
        removed = call("or", self.overlaps(other, picked), call("eq", here, self.index))
        loops = (b, c, p, n)
        return rounds(
            (b, c, p),
            put(self.score, GONE, loops[:3], role="init"),
            put(self.index, none, loops[:3], role="init"),
            put(self.score, self.live, loops, "max", when=call("lt", previous, none)),
            put(
                self.index,
                select(call("eq", self.live, self.score), here, none),
                loops,
                "min",
                when=found,
            ),
            put(self.live, select(removed, GONE, self.live), loops, when=found),
        )

    def merge(self) -> list[Store]:
        """Each class's picks are in falling order, so the best of their heads comes next."""
        s, b, c, m = self.s, self.b, self.c, self.m
        head = self.table("head", INT32, b, c)
        offer = Load(self.score.tensor, (b.index, c.index, data_index(head, s.per_class)))
        offer_or_none = select(call("lt", head, s.per_class), offer, GONE)
        here, none = Coordinate(c.index, INT32), Const(s.classes, INT32)
        winner = data_index(self.winner, s.classes)
        taken = data_index(Load(head.tensor, (b.index, winner)), s.per_class)
        steps = rounds(
            (b, m),
            put(self.top, GONE, (b, m), role="init"),
            put(self.winner, none, (b, m), role="init"),
            put(self.top, offer_or_none, (b, m, c), "max"),
            put(
                self.winner,
                select(call("eq", offer_or_none, self.top), here, none),
                (b, m, c),
                "min",
            ),
            put(self.source, Load(self.index.tensor, (b.index, winner, taken)), (b, m)),
            put(head, call("add", head, cast(call("eq", here, self.winner), INT32)), (b, m, c)),
        )
        return [put(head, Const(0, INT32), (b, c)), *(replace(store, phase=1) for store in steps)]

    def results(self) -> list[Store]:
        s, loops = self.s, (self.b, self.m)
        boxes, scores, classes, count = map(self.read.result, range(4))
        slot, used = point_of(loops), call("gt", self.top, GONE)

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


def put(
    cell: Load, value: Expr, loops: tuple[Var, ...], combine: str | None = None, **more: object
) -> Store:
    return Store(cell.tensor, cell.point, value, loops, combine, **more)  # type: ignore[arg-type]


def rounds(outer: tuple[Var, ...], *stores: Store) -> list[Store]:
    """Stores that share the `outer` loops."""
    return [
        replace(s, time=(ZERO, *point_of(outer), constant(n), *point_of(s.loops[len(outer) :])))
        for n, s in enumerate(stores)
    ]
