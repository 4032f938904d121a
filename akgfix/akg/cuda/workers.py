"""How the parameters of AKG's trees name blocks and threads.

`b0` to `b2` and `t0` to `t2` are the axes of the launch. AKG may also count the same threads in
other ways, such as `replace_compute_t0` and `replace_compute_t1`. Those are digits of threadIdx.x,
and threads past their product start over.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from akgfix.akg.cuda.launch import Dimensions
from akgfix.ir.index import Index, Var
from akgfix.mapping.schedule import Body, Launch, Unravel
from akgfix.prove.verdict import Cause, UnknownError

SHARED_BLOCK_NAME = "a block name serves two members, and AKG's code may then repeat a tile"
LARGER_LAUNCH = "the launch is larger than AKG's tree allows for"
_NAME = re.compile(r"(\w*?)([bt])([012])")


def dimensions_for(counts: Mapping[str, int]) -> Dimensions:
    """The launch that a tree with these parameters needs."""

    def sizes(kind: str) -> tuple[int, ...]:
        stems = {name[:-1] for name in counts if name[-2:-1] == kind}
        plain = tuple(counts.get(f"{kind}{n}", 1) for n in range(3))
        flat = (math.prod(counts.get(f"{stem}{n}", 1) for n in range(3)) for stem in stems)
        return max([plain, *((size, 1, 1) for size in flat)], key=math.prod)

    return Dimensions(sizes("b"), sizes("t"))


@dataclass(frozen=True, slots=True)
class Workers:
    counts: Mapping[str, int]  # of the tree's parameters
    dimensions: Dimensions

    def axes(self, kind: str) -> tuple[Var, ...]:
        sizes = self.dimensions.grid if kind == "b" else self.dimensions.block
        return tuple(Var(f"_{kind}{n}", size) for n, size in enumerate(sizes))

    def value(self, name: str) -> Index:
        stem, kind, axis = _parts(name)
        if stem:
            return self._digits(stem, kind)[-1 - int(axis)].index
        var = self.axes(kind)[int(axis)]
        if var.extent > self.counts.get(name, 0):
            raise UnknownError(Cause.UNMODELLED, LARGER_LAUNCH)
        return var.index

    def naming(self, names: Iterable[str], body: Body) -> Body:
        """`body`, where these parameters have their values."""
        for stem, kind in sorted({_parts(name)[:2] for name in names}):
            if stem:
                body = (Unravel(self.axes(kind)[0].index, self._digits(stem, kind), body),)
        return body

    def _digits(self, stem: str, kind: str) -> tuple[Var, ...]:
        x, y, z = self.axes(kind)
        if stem.startswith("replace_repeated_") and kind == "b":
            raise UnknownError(Cause.UNMODELLED, SHARED_BLOCK_NAME)
        if y.extent * z.extent > 1:
            raise UnknownError(Cause.UNMODELLED, "AKG recounts a launch that has several axes")
        # A parameter's name holds a tensor's, which must stay out of isl text.
        number = sorted({name[:-1] for name in self.counts}).index(stem + kind)
        sizes = [self.counts.get(f"{stem}{kind}{n}", 1) for n in (2, 1, 0)]
        laps = -(-x.extent // math.prod(sizes))
        return tuple(Var(f"_w{number}_{n}", size) for n, size in enumerate([laps, *sizes]))

    def launch(self, body: Body, room: tuple[int, int] | None = None) -> Launch:
        """`room` counts the blocks and threads that a part of a flat launch really gets."""
        blocks, threads = self.axes("b"), self.axes("t")
        if not room:
            return Launch(body, _moving(blocks), _moving(threads))
        flat = Var("_block", room[0]), Var("_thread", room[1])
        for number, axes in zip(flat, (blocks, threads), strict=True):
            body = (Unravel(number.index, axes[::-1], body),)
        return Launch(body if all(room) else (), flat[:1], flat[1:])


def _moving(axes: tuple[Var, ...]) -> tuple[Var, ...]:
    """Without the last axes, where those have one value."""
    return axes if len(axes) == 1 or axes[-1].extent > 1 else _moving(axes[:-1])


def _parts(name: str) -> tuple[str, str, str]:
    if not (match := _NAME.fullmatch(name)):
        raise UnknownError(
            Cause.UNMODELLED, "AKG's tree has a parameter that is no block or thread"
        )
    return match[1], match[2], match[3]
