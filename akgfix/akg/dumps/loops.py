"""The loop nests that AKG prints after each pass that follows scheduling."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from akgfix.akg.dumps.files import read_text
from akgfix.support.errors import require

_LOOP = re.compile(r"(for|parallel|vectorized|unrolled) \(\w+, .*, (?:(\d{1,18})|.*)\) \{")
_STORE = re.compile(r"([\w.]+)[(\[].*?[)\]] = ")
_INSTRUCTION = re.compile(r'// attr \[.*\] pragma_emit_insn = "(\w+)"')


@dataclass(frozen=True, slots=True)
class DumpedLoop:
    kind: str
    extent: int  # 1 where it is no constant, as in a tail


@dataclass(frozen=True, slots=True)
class DumpedStore:
    tensor: str
    loops: tuple[DumpedLoop, ...]  # around it, outermost first
    instruction: str  # on Ascend, what it is emitted as
    text: str  # with the heads of the blocks around it


def pass_file(folder: Path, *names: str) -> Path | None:
    """The dump after the first of these passes that has one."""
    return next((p for name in names for p in sorted(folder.glob(f"[0-9]*_{name}.cc"))), None)


def stores_in(path: Path) -> Iterator[DumpedStore]:
    blocks: list[tuple[str, DumpedLoop | None, str]] = []
    instruction = ""
    for number, raw in enumerate(read_text(path).splitlines(), 1):
        line = raw.strip().removeprefix("[")  # AutoPoly prints a list that starts with the code
        if line.startswith("//"):
            instruction = named[1] if (named := _INSTRUCTION.match(line)) else instruction
            continue
        head = ""
        if line.startswith("}"):
            require(blocks, f"{path}: line {number} closes no block; the file is damaged")
            head = blocks.pop()[0]  # an else has the same condition
        instruction = instruction or (blocks[-1][2] if blocks else "")
        if line.endswith("{"):
            loop = _LOOP.fullmatch(line)
            blocks.append(
                (head + line, loop and DumpedLoop(loop[1], int(loop[2] or 1)), instruction)
            )
        elif store := _STORE.match(line):
            loops = tuple(loop for _, loop, _ in blocks if loop)
            yield DumpedStore(
                store[1], loops, instruction, " ".join([*(b[0] for b in blocks), line])
            )
        instruction = ""
    require(not blocks, f"{path}: a block is left open; the file is cut off")


def original_of(name: str, tensors: Collection[str]) -> str:
    """The tensor that `name` is, or is a local copy of."""
    stem = re.sub(r"(_promotion_\d+)?(_fractal_L1|_local(_[A-Z0-9]+)?)+$", "", name)
    return name if name in tensors else stem
