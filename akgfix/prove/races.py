"""Races, on promoted buffers and their tensors: any two accesses to one cell come in some order."""

from __future__ import annotations

from akgfix.ir.findings import Witness
from akgfix.poly.program import Access
from akgfix.prove.events import Event, Site, Touch, same_element, same_instance
from akgfix.prove.formula import Formula, differ, equal, formula, lexicographically_less
from akgfix.prove.ordering import Ordering
from akgfix.prove.verdict import Cause, UnknownError
from akgfix.prove.witness import about_pair


def same_allocation(x: Event, y: Event, tensor: str) -> list[str]:
    """Both see the buffer that one iteration of its scope made, for one thread or block."""
    scope = x.site.scopes.get(tensor)
    if not scope:
        return []
    other = y.site.scopes.get(tensor)
    if not other or other.node is not scope.node:
        return ["false"]
    return equal((x.name(var), y.name(var)) for var in scope.owner)


def is_race_free(write: Touch, other: Touch, ordering: Ordering) -> Witness | None:
    x, a, y, b = Event(write.site, "x"), write.access, Event(other.site, "y"), other.access
    if x.site.number != y.site.number:
        return None
    if b.is_write and x.item.update == y.item.update == "atomic":
        return None
    both, scope = _made(x, a) & _made(y, b), x.site.scopes.get(a.tensor.name)
    same = same_allocation(x, y, a.tensor.name)
    if scope and scope.node.space == "shared":
        if scope.node.by_element and same == ["false"]:
            return None
        if scope.node.by_element:
            _require_barrier_before_reuse(both, x, y, a.tensor.name, ordering)
        else:  # each iteration of the scope takes the same memory again
            blocks = (*x.site.launch.blocks, *x.site.in_blocks)
            same = equal((x.name(var), y.name(var)) for var in blocks)
    pairs = both & formula(*same, *same_element(x, a, y, b))
    if x.site is y.site and b.is_write and not a.accumulator:
        # Whichever of them wins, the reader's value is checked; but only within one allocation.
        pairs -= formula(*same_allocation(x, y, a.tensor.name))
    if not pairs:
        return None
    for gap in ordering.gaps(pairs, x, y, either_way=True):
        faults = gap.pairs
        if gap.check == "lanes" and x.item.folds and x.site is y.site and b.is_write:
            continue
        if faults and not (b.is_write or a.accumulator or x.item.transfer or scope):
            faults = _unless_rewritten(faults, x, y, ordering)
        if faults:
            check = "race" if gap.check == "order" else gap.check
            return about_pair(check, faults, (x, a), (y, b), gap.problem)
    return None


def _made(x: Event, access: Access) -> Formula:
    """When x touches memory. Of a group's threads, only the first touches the result."""
    if x.item.update != "group" or not access.accumulator:
        return x.touches(access)
    peer = Event(x.site, "peer")
    call = (*x.site.launch.blocks, *(loop.var for loop in x.site.loops if loop.kind != "implied"))
    follows = peer.touches(access) & formula(
        *equal((x.name(var), peer.name(var)) for var in call),
        *same_element(x, access, peer, access),
        lexicographically_less(list(zip(peer.threads, x.threads, strict=True))[::-1]),
    )
    return x.touches(access) - follows.for_some(peer.variables)


def _unless_rewritten(pairs: Formula, x: Event, y: Event, ordering: Ordering) -> Formula:
    """A read may race with a write that its own thread has just made too."""
    twin = Event(x.site, "twin")
    in_step = equal((x.name(loop.var), twin.name(loop.var)) for loop in x.site.loops)
    serves = twin.happens & same_instance(x, twin) & formula(*in_step) & ordering.before(twin, y)
    return pairs - (pairs & serves).for_some(twin.variables)


def _require_barrier_before_reuse(
    both: Formula, x: Event, y: Event, tensor: str, ordering: Ordering
) -> None:
    """Without its layout, any two accesses in different iterations of the scope may meet."""
    loops = x.site.scopes[tensor].loops
    again = formula(
        *equal(zip(x.blocks, y.blocks, strict=True)),
        differ((x.name(var), y.name(var)) for var in loops),
        differ(zip(x.threads, y.threads, strict=True)),
    )
    if loops and ordering.without_barrier(ordering.without_barrier(both & again, x, y), y, x):
        raise UnknownError(Cause.UNMODELLED, f"{tensor} is filled again with no barrier before")


def skipped_barrier(x: Event, y: Event) -> Formula:
    """Where x waits at a barrier that y, in the same block and iteration, does not reach."""
    site = x.site
    alike = (*site.launch.blocks, *(loop.var for loop in site.loops))
    beside = formula(*equal((x.name(var), y.name(var)) for var in alike))
    points = y.names(var for node in site.unravelled for var in node.point)
    return (x.happens & y.in_range & beside) - y.happens.for_some(points)


def barrier_is_reached_by_all(site: Site) -> Witness | None:
    x, y = Event(site, "x"), Event(site, "y")
    if not (absent := skipped_barrier(x, y)):
        return None
    at = absent.least({}, x.position + y.position)
    block, one, other = (
        ", ".join(str(at[name]) for name in names) for names in (x.blocks, x.threads, y.threads)
    )
    message = f"in block {block or 0}, thread {one} waits at a barrier that thread {other} skips"
    return Witness(
        "race", message, "", {v.name.lstrip("_"): at[y.name(v)] for v in site.workers}, "", 0
    )
