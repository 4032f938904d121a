"""Where one group's lanes fall in memory, for a picture."""

from __future__ import annotations

from dataclasses import dataclass, replace

from akgfix.ir.index import Var
from akgfix.ir.sizes import known
from akgfix.ir.targets import Target
from akgfix.poly.program import Access, Statement
from akgfix.vectorize.access import AXIS, Walk, walk_of, width
from akgfix.vectorize.decision import Choice, Pattern

_MOST_LANES, _CELLS = 8, 16


@dataclass(frozen=True, slots=True)
class Picture:
    kind: str  # scalar, contiguous, broadcast, strided, misaligned, guarded, irregular or indirect
    caption: str
    cells: tuple[str, ...]  # "" for an element, "gap" for many left out, "?" for an unknown one
    lanes: tuple[int | None, ...]  # each lane's cell; None outside the guard
    boundary: int  # cells between two aligned starts; 0 where alignment does not matter


def picture(
    statement: Statement,
    choice: Choice,
    access: Access,
    pattern: Pattern,
    moved: int,
    target: Target,
) -> Picture:
    if choice.decision.axis:
        return _of_lanes(statement, choice, access, pattern, moved, target)
    # One lane works. What several would meet tells why there are no more.
    several = _of_lanes(statement, choice, access, pattern, moved, target)
    if several.kind == "indirect":
        return replace(several, cells=("?",), lanes=(0,))
    is_telling = several.kind in ("strided", "misaligned", "guarded", "irregular")
    caption = "one element at a time" + f"; {several.caption}" * is_telling
    return Picture(several.kind if is_telling else "scalar", caption, ("",) * _CELLS, (0,), 0)


def _of_lanes(
    statement: Statement,
    choice: Choice,
    access: Access,
    pattern: Pattern,
    moved: int,
    target: Target,
) -> Picture:
    inner_first = (name for name, _ in reversed(choice.loops) if name in statement.extents)
    axis = (
        choice.decision.axis
        or tuple(inner_first)[:1]
        or tuple(loop.name for loop in statement.loops[-1:])
    )
    symbolic = walk_of(statement, access, axis)
    walk = symbolic.at_nominal_sizes()
    count = min(
        choice.decision.lanes if choice.decision.axis else 4,
        _MOST_LANES,
        max(known(walk.extent), 1),
    )
    if pattern == "indirect":
        order = tuple((5 * lane + 2) % count * 2 for lane in range(count))
        return Picture(
            "indirect", "indirect: data decides", ("?", "gap") * (count - 1) + ("?",), order, 0
        )
    # A vector's length is a power of two, whatever the length of the row.
    full = 1 << max(min(count, target.vector_bytes // access.tensor.dtype.size), 1).bit_length() - 1
    skewed = target.aligned and width(walk, full, False) > width(walk, full, True)
    addresses = _addresses(walk, count, full if skewed else 1, bool(access.guard) and moved < full)
    kind, caption = pattern, str(pattern)
    if pattern == "invariant":
        kind = caption = "broadcast" if count > 1 else "one element"  # type: ignore[assignment]
    elif pattern == "strided":
        step = symbolic.address.step(AXIS) or walk.address.at({AXIS: 1}) - walk.address.at({})
        caption = f"strided by {step:,}"
    elif skewed:
        kind, caption = "misaligned", f"misaligned: starts off a multiple of {full}"  # type: ignore[assignment]
    elif None in addresses:
        kind, caption = "guarded", "a guard cuts the group"  # type: ignore[assignment]

    touched = sorted({address for address in addresses if address is not None}) or [0]
    first = touched[0] - touched[0] % full
    cells: list[int | None] = list(range(first, first + _CELLS))
    if touched[-1] >= first + _CELLS:
        cells, full = [x for a in touched for x in ([a] if a - 1 in touched else [None, a])][1:], 0
    lanes = tuple(None if address is None else cells.index(address) for address in addresses)
    shown = tuple("gap" if cell is None else "" for cell in cells)
    return Picture(kind, caption, shown, lanes, full if target.aligned and full > 1 else 0)


def _addresses(walk: Walk, count: int, alignment: int, want_cut: bool) -> list[int | None]:
    """One group's addresses: among a few groups, the one that best shows what is wrong."""
    others = sorted(walk.address.loops - {AXIS})
    middle = {
        atom.name: atom.static_extent // 2
        for index in walk.guard
        for atom in index.atoms()
        if isinstance(atom, Var)
    }
    extent = known(walk.extent)
    starts = (0, max(extent // count - 1, 0) * count, extent // 2 // count * count)
    points = [
        middle | step | {AXIS: start}
        for start in starts
        for step in ({}, *({n: 1} for n in others))
    ]

    def group(point: dict[str, int]) -> list[int | None]:
        lanes = [point | {AXIS: point[AXIS] + lane} for lane in range(count)]
        return [
            walk.address.at(p) if all(c.at(p) >= 0 for c in walk.guard) else None for p in lanes
        ]

    def telling(addresses: list[int | None]) -> tuple[bool, ...]:
        inside = [address for address in addresses if address is not None]
        whole = len(inside) == count
        return bool(inside), whole and inside[0] % alignment != 0, whole != want_cut

    return max(map(group, points), key=telling)
