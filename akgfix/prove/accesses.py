"""Alignment and bounds: what must hold of each access by itself."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.ir.findings import Witness
from akgfix.ir.index import Data, Index, Var, constant, inside
from akgfix.ir.sizes import may_differ
from akgfix.ir.targets import Target
from akgfix.poly.parameters import size_in_isl
from akgfix.poly.program import Access
from akgfix.prove.events import Event, Site, as_written
from akgfix.prove.formula import Formula, disjunction, equal, formula
from akgfix.prove.witness import about_one, element, example


def stays_in_bounds(site: Site, access: Access) -> Witness | None:
    x = Event(site, "x")
    limits = inside([site.placed(index) for index in access.point], access.tensor.shape)
    if not limits:
        return None
    limits = tuple(index if index.is_affine else constant(index.low) for index in limits)
    outside = x.touches(access) & formula(disjunction(f"{x.say_placed(i)} < 0" for i in limits))
    if not outside:
        return None
    at = example(outside, x, here=x.say(access.address))
    return about_one("bounds", x, access, at, f"{access.mode}s {access}, outside {access.tensor}")


def vector_is_sound(
    site: Site, access: Access, width: int, target: Target, is_promoted: bool
) -> Witness | None:
    """A promoted buffer's vector may be wider than a register, as it is made of several."""
    lane, moves = site.item.lane, f"{access.mode}s {width} elements of {access.tensor.name}"
    lanes = lane.extent if lane else 1
    if width & (width - 1) or lanes % width:
        refusal = f"which is no power of two that divides its {lanes} lanes"
    elif width * access.tensor.dtype.size > target.vector_bytes and not is_promoted:
        refusal = f"more than the {target.vector_bytes} bytes of a {target.name} vector"
    else:
        assert lane
        return next(_vector_faults(site, access, lane, width, target), None)
    # No such instruction exists, so it matters not whether a full group does.
    x = Event(site if site.item.transfer else as_written(site.statement), "x")
    if not (points := x.touches(access)):
        return None
    at = example(points, x, here=x.say(access.address))
    return about_one("width", x, access, at, f"{moves} at once, {refusal}")


def _vector_faults(
    site: Site, access: Access, lane: Var, width: int, target: Target
) -> Iterator[Witness]:
    # x is the first lane of one vector access, and y is another lane of it.
    x, y = Event(site, "x"), Event(site, "y")
    here, there = x.say(access.address), y.say(access.address)
    moves, step = f"{access.mode}s {width} elements of {access.tensor.name}", _step(x, y, lane)
    first = formula(f"{x.name(lane)} mod {width} = 0")
    pair = first & formula(*_beside(x, y, access, lane), f"0 < {step} < {width}")

    if access.guard:
        a, b = x.holds(access.guard), y.holds(access.guard)
        split = formula(f"(({a}) and not ({b})) or (({b}) and not ({a}))")
        ranges = formula(
            *(f"0 <= {z.name(d)} < {size_in_isl(d.extent)}" for z in (x, y) for d in access.data)
        )
        if points := x.happens & y.happens & pair & ranges & split:
            at = example(points, x, y, here=here)
            problem = f"{moves} at once, but only one of it and {at.text(y)} is inside the guard"
            yield about_one("guard", x, access, at, problem)
    deciding = (
        site.placed(x.index) for x in site.statement.loops if x.name in (access.condition or ())
    )
    if any(lane.name in index.loops for index in deciding) and (
        points := x.touches(access) & first
    ):
        problem = f"{moves} at once, but data decides lane by lane whether the store happens"
        yield about_one("guard", x, access, example(points, x, here=here), problem)

    address = site.placed(access.address)
    if may_differ(address.step(lane.name), 1) or any(loop.kind == "implied" for loop in site.loops):
        # The lanes share all else, pitches that are not affine included.
        moving = address.along(lane.name) if address.symbolic else address
        apart = formula(f"{y.say_placed(moving)} != {x.say_placed(moving)} + {step}")
        if points := x.touches(access) & y.touches(access) & pair & apart:
            at = example(points, x, y, here=here, there=there, lane=step)
            start, wanted = (element(access.tensor, at[name]) for name in ("here", "there"))
            problem = f"{moves} from {start}, but lane {at['lane']} needs {wanted}"
            yield about_one("consecutive", x, access, at, problem)

    start_of_piece = {lane.name: Var("_piece", lane.extent // width).index * width}
    offset = address.modulo(width, site.multiples) if address.symbolic else address
    if target.aligned and offset.substitute(start_of_piece) % width != Index():
        for length, starts in _vectors(x, y, access, lane, width):
            if points := starts & first & formula(f"{x.say_placed(offset)} mod {length} != 0"):
                at = example(points, x, here=here)
                problem = (
                    f"{access.mode}s {length} elements of {access.tensor.name} from "
                    f"{element(access.tensor, at['here'])}, at offset {at['here']}, "
                    f"which is no multiple of {length}"
                )
                yield about_one("aligned", x, access, at, problem)


def _step(x: Event, y: Event, lane: Var) -> str:
    return f"({y.name(lane)} - {x.name(lane)})"


def _beside(x: Event, y: Event, access: Access, lane: Var) -> list[str]:
    """y differs from x only in its lane."""
    site = x.site
    loops = (loop.var for loop in site.loops if loop.kind != "implied" and loop.var != lane)
    placed = (site.item.placed(Index(((atom, 1),))) for atom in access.data)
    data = (d for d, index in zip(access.data, placed, strict=True) if lane.name not in index.loops)
    alike: list[Var | Data] = [*site.workers, *loops, *data]
    return equal((x.name(atom), y.name(atom)) for atom in alike)


def _vectors(
    x: Event, y: Event, access: Access, lane: Var, width: int
) -> Iterator[tuple[int, Formula]]:
    """Where x starts a vector of each length. One whose last lanes do not run is narrower."""

    def runs(offset: int) -> Formula:
        beside = formula(*_beside(x, y, access, lane), f"{_step(x, y, lane)} = {offset}")
        return y.happens & beside

    yield width, x.touches(access) & runs(width - 1)
    for length in (width >> n for n in range(1, width.bit_length() - 1)):
        if starts := (x.touches(access) & runs(length - 1)).for_some(y.variables):
            yield length, starts - (x.happens & runs(length)).for_some(y.variables)
