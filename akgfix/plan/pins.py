"""Pins: the choices that are given by a plan file or another policy. The planner makes others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from akgfix.poly import tree
from akgfix.support.errors import InvalidError
from akgfix.vectorize.decision import Vectorization

Choices = Mapping[str, int]  # by the name of a field of a stage or of a nest


@dataclass(frozen=True, slots=True)
class Outline:
    """Which statements a fused stage has, and in which nests."""

    is_transpose: bool
    nests: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Pins:
    decisions: frozenset[str] = frozenset()  # the statements that get no override
    loops: frozenset[str] = frozenset()  # those that run in the loops of the tree
    lanes: Mapping[str, int] = field(default_factory=dict)  # of overrides
    inlined: Mapping[str, tuple[str, ...]] | None = None
    outlines: tuple[Outline, ...] | None = None
    # By the statements of the stage, or of the nest.
    stages: Mapping[frozenset[str], Choices] = field(default_factory=dict)
    nests: Mapping[frozenset[str], Choices] = field(default_factory=dict)
    streamed: frozenset[str] | None = None
    last_block_work: int | None = None


class MisfitError(InvalidError):
    """What is pinned cannot be had with these statements and decisions."""


def to_the_letter(vectorization: Vectorization) -> Pins:
    """Each statement runs in the loops of the tree, as its decision says."""
    names = frozenset(vectorization.decisions)
    return Pins(decisions=names, loops=names)


def differences(own: Vectorization, other: Vectorization) -> Pins:
    """Pins for all in which `other` departs from the per-filter policy."""
    if other is own:
        return Pins()
    known = {_shape(node) for node in tree.filters(own.root)} if other.root is not own.root else ()
    changed = (node for node in tree.filters(other.root) if known and _shape(node) not in known)
    return Pins(
        decisions=frozenset(n for n, d in other.decisions.items() if d != own.decisions[n]),
        loops=frozenset(name for node in changed for name in node.statements),
    )


def _shape(node: tree.Node) -> object:
    """A value that is equal for equal trees."""
    if isinstance(node, tree.Leaf):
        return node.statement
    if isinstance(node, tree.Branch):
        return node.ordered, *map(_shape, node.children)
    members = ((frozenset(m.values.items()), m.coincident) for m in node.members)
    return *members, _shape(node.child)
