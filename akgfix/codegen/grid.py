"""Share a layout's stages among launches, blocks and threads. No kernel needs a barrier."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from akgfix.codegen.loops import Code, For, If, generate
from akgfix.codegen.source import tensors_used
from akgfix.mapping.work import Layout, works

THREADS = 256  # of a block
MOST_BLOCKS = 1 << 22  # of one stage; past that, each thread takes several iterations
# A grid holds 2^31 - 1 blocks, and the parameters of a kernel 4 KB.
_MOST_STAGES, _MOST_BUFFERS = 256, 512


@dataclass(frozen=True, eq=False)
class Range:
    """One stage on its own blocks. A thread runs `body` for one iteration of the `shared` loops."""

    filter: int
    shared: tuple[For | If, ...]  # outermost first, so that the last moves with threadIdx.x
    body: tuple[Code, ...]
    reads: frozenset[str]  # with those that it writes
    writes: frozenset[str]

    @property
    def threads(self) -> int:
        return math.prod(node.extent for node in self.shared if isinstance(node, For))

    @property
    def blocks(self) -> int:
        return min(-(-self.threads // THREADS), MOST_BLOCKS)


def launches(layout: Layout) -> list[list[Range]]:
    """Each stage joins the first launch after those of its filter that it depends on."""
    waves: list[list[Range]] = []
    last_use: dict[tuple[int, str], int] = {}
    last_write: dict[tuple[int, str], int] = {}
    for own in _ranges(layout):
        earlier = [last_write.get((own.filter, name), -1) for name in own.reads]
        earlier += [last_use.get((own.filter, name), -1) for name in own.writes]
        wave = max(earlier, default=-1) + 1
        if wave == len(waves):
            waves.append([])
        waves[wave].append(own)
        last_write |= {(own.filter, name): wave for name in own.writes}
        for name in own.reads:
            last_use[own.filter, name] = max(wave, last_use.get((own.filter, name), 0))
    return [launch for wave in waves for launch in _within_limits(wave)]


def _ranges(layout: Layout) -> Iterator[Range]:
    private = {tensor.name for tensor in layout.locals}
    for stage in layout.stages:
        if code := generate(stage.body):
            written = {item.store.tensor.name for work in works(stage.body) for item in work.items}
            used = frozenset(tensors_used(code).keys() - private)
            yield Range(stage.filter, *_outer_parallel(code), used, used & written)


def _outer_parallel(code: tuple[Code, ...]) -> tuple[tuple[For | If, ...], tuple[Code, ...]]:
    shared: list[For | If] = []
    while len(code) == 1:
        node = code[0]
        parallel = isinstance(node, For) and node.kind == "parallel" and node.step == "1"
        if not parallel and not (isinstance(node, If) and not node.otherwise):
            break
        assert isinstance(node, For | If)
        shared.append(node)
        code = node.body
    return tuple(shared), code


def _within_limits(wave: list[Range]) -> Iterator[list[Range]]:
    launch: list[Range] = []
    buffers: frozenset[str] = frozenset()
    for own in wave:
        if launch and (len(launch) == _MOST_STAGES or len(buffers | own.reads) > _MOST_BUFFERS):
            yield launch
            launch, buffers = [], frozenset()
        launch.append(own)
        buffers |= own.reads
    yield launch
