"""AKG's templates: the kind of work that it takes a band to be."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from akgfix.ir.expr import Call
from akgfix.poly.program import Access, Statement
from akgfix.poly.tree import Band, Branch, Node

HEAVY_FUNCTIONS = frozenset(["exp", "log", "tanh", "sqrt"])
LIGHT_FUNCTIONS = frozenset(
    "pow atan2 expm1 erf sin cos asin acos atan asinh acosh floor floor_rest round".split()  # noqa: SIM905
)


class Template(IntEnum):
    """A band takes the least template of its statements."""

    REDUCTION = 0
    TRANSPOSE_OP = 1
    PAD_OP = 2
    BROADCAST_OP = 3
    PURE_ELEM = 4


VECTORIZABLE = (Template.PURE_ELEM, Template.BROADCAST_OP, Template.PAD_OP)
# Further templates, which are known only from AKG's log.
UNVECTORIZED = {
    "PARTIAL_ELEM": "reads a slice, with other constants in its subscripts than the result has",
    "COUNT_OP": "counts, by adding a constant in place",
    "EXTERN_CALL": "calls an external function",
}


def outer_bands(node: Node) -> list[Band]:
    """The bands that AKG tiles: the root, or each one directly below the root's filters."""
    if isinstance(node, Branch):
        return [band for child in node.children for band in outer_bands(child)]
    return [node] if isinstance(node, Band) else []


def functions(statement: Statement) -> set[str]:
    nodes = statement.store.nodes if statement.store else ()
    return {node.function for node in nodes if isinstance(node, Call)}


def template(statements: Iterable[Statement]) -> Template:
    found = [Template.PURE_ELEM]
    for statement in statements:
        found += [source_template(statement.write, read) for read in statement.accesses[:-1]]
        if functions(statement) & LIGHT_FUNCTIONS:
            found.append(Template.BROADCAST_OP)
    return min(found)


def source_template(write: Access, read: Access) -> Template:
    """Compare the loop variables of a source with those of the destination."""
    ours, theirs = ([index.loops for index in a.point if index.loops] for a in (write, read))
    written, used = (frozenset().union(*loops) for loops in (ours, theirs))
    if len(used) > len(written):
        return Template.REDUCTION
    if len(used) == len(written) and len(ours) == len(theirs) and ours != theirs:
        return Template.TRANSPOSE_OP
    if read.guard:
        return Template.PAD_OP
    return Template.PURE_ELEM if ours == theirs else Template.BROADCAST_OP


def plain_name(template: str) -> str:
    """For AKG's name of one, such as PURE_ELEM."""
    names = {"PURE_ELEM": "elementwise", "PARTIAL_ELEM": "slice"}
    return names.get(template) or template.removesuffix("_OP").lower().replace("_", " ")
