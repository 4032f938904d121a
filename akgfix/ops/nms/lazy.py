"""NMS as loops, the way that suits a CPU: only the boxes that come up are tested.

Each round takes the best box that is left, and keeps it unless it overlaps one of those kept. The
best of each block of boxes is at hand, so a round looks at those and at one block.
"""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.dtypes import FLOAT32, INT32
from akgfix.ir.expr import Const, Coordinate, Expr, Load, call, cast, data_index, select
from akgfix.ir.graph import Op
from akgfix.ir.index import Index, Var, constant, point_of
from akgfix.ir.store import Store
from akgfix.ops.base import Reader
from akgfix.ops.nms.settings import settings
from akgfix.ops.nms.sweeping import GONE, Lowering, put, rounds


class LazyLowering(Lowering):
    def __init__(self, op: Op, read: Reader) -> None:
        boxes = settings(op).boxes
        self.w = Var("within", 1 << boxes.bit_length() // 2)
        self.k = Var("block", -(-boxes // self.w.extent))
        self.padding = Var("padding", -boxes % self.w.extent)
        super().__init__(op, read, self.padding.static_extent)
        self.best = self.table("best", FLOAT32, self.b, self.c, self.k)
        self.count = self.table("count", INT32, self.b, self.c)
        self.kept = self.table("kept", FLOAT32, self.b, self.c, Var("corner", 4), self.p)

    def _at(self, table: Load, *last: Index) -> Load:
        return Load(table.tensor, (*point_of([self.b, self.c]), *last))

    def _in_block(self, block: Index) -> Load:
        return self._at(self.live, block * self.w.extent + self.w.index)

    def _start(self) -> list[Store]:
        outer, k, p = (self.b, self.c), self.k, self.p
        padded = self._at(self.live, self.padding.index + self.s.boxes)
        padding = [put(padded, GONE, (*outer, self.padding))] if self.padding.extent else []
        return [
            *padding,
            put(self.best, GONE, (*outer, k), role="init"),
            put(self.best, self._in_block(k.index), (*outer, k, self.w), "max"),
            put(self.count, Const(0, INT32), outer),
            put(self.score, GONE, (*outer, p)),
            put(self.index, Const(self.s.boxes, INT32), (*outer, p)),
            # A box with no area overlaps none.
            put(self.kept, Const(0, FLOAT32), (*outer, Var("corner", 4), p)),
        ]

    def suppression(self) -> list[Store]:
        s, outer = self.s, (self.b, self.c, Var("round", self.s.boxes))
        going, none = call("lt", self.count, s.per_class), Const(s.boxes, INT32)
        stores: list[Store] = []

        def store(cell: Load, value: Expr) -> None:
            stores.append(put(cell, value, outer, when=going))

        def folded(name: str, combine: str, start: Const, value: Expr, over: Var) -> Load:
            cell = self.table(name, start.dtype, self.b, self.c)
            store(cell, start)
            stores.append(put(cell, value, (*outer, over), combine, when=going))
            return cell

        def first_with(top: Load, scores: Load, loop: Var, name: str) -> Load:
            here = select(call("eq", scores, top), Coordinate(loop.index, INT32), none)
            return folded(name, "min", none, here, loop)

        top = folded("highest", "max", GONE, self.best, self.k)
        number = first_with(top, self.best, self.k, "block")
        block = data_index(number, self.k.extent)
        offset = first_with(top, self._in_block(block), self.w, "within")
        box = call("add", call("mul", number, self.w.static_extent), offset)
        corners = self.box(self.c.index, data_index(box, s.boxes))
        kept: list[Expr] = [self._at(self.kept, constant(n), self.p.index) for n in range(4)]
        hit = folded(
            "hit", "max", Const(0, INT32), cast(self.overlaps(corners, kept), INT32), self.p
        )
        store(self._at(self.live, data_index(box, s.boxes)), GONE)
        store(
            self._at(self.best, block), folded("rest", "max", GONE, self._in_block(block), self.w)
        )
        found = call("gt", top, GONE)
        taken, slot = call("and", found, call("eq", hit, 0)), data_index(self.count, s.per_class)
        store(self._at(self.score, slot), select(taken, top, GONE))
        store(self._at(self.index, slot), select(taken, box, none))
        for n, corner in enumerate(corners):
            store(self._at(self.kept, constant(n), slot), select(taken, corner, Const(0, FLOAT32)))
        more = call("add", self.count, cast(taken, INT32))
        store(self.count, select(found, more, Const(s.per_class, INT32)))
        return [*self._start(), *(replace(x, phase=1) for x in rounds(outer, *stores))]
