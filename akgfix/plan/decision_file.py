"""The part of a plan file that holds the tree and each statement's decision.

Reading checks only that it is about this kernel and can be understood. Whether it is right is the
prover's question.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from akgfix.ir.conditions import Condition, read_condition
from akgfix.ir.index import Index, constant
from akgfix.ir.sizes import Extent, symbol
from akgfix.ir.targets import Target
from akgfix.poly.program import Program, Statement
from akgfix.poly.schedule import Schedule, is_rectangular, schedule_with
from akgfix.poly.tree import Band, Branch, Leaf, Member, Node, kind, paths
from akgfix.support.errors import InvalidError, brief, located, require
from akgfix.vectorize.decision import Decision, Vectorization

_MOST_LANES, _MOST_CONDITIONS = 1024, 256
Document = Mapping[str, Any]


def write_decisions(vectorization: Vectorization) -> dict[str, Any]:
    program, decisions = vectorization.program, vectorization.decisions
    statements = [_write_decision(s, decisions[s.name], program) for s in program.statements]
    return {"statements": statements, "tree": _write_tree(vectorization.root)}


def _write_decision(statement: Statement, decision: Decision, program: Program) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": statement.name,
        "axis": decision.axis_name,
        "lanes": decision.lanes,
        "start": decision.start,
        "tail": "scalar" if decision.runs_tail else "none",
        "reassociates": decision.reassociates,
    }
    if program.symbols:
        entry["conditions"] = list(map(str, decision.conditions))
    accesses = zip(statement.accesses, decision.widths, strict=True)
    entry["accesses"] = [{"tensor": a.tensor.name, "mode": a.mode, "width": w} for a, w in accesses]
    return entry


def _write_tree(node: Node) -> Any:
    if isinstance(node, Leaf):
        return node.statement
    if isinstance(node, Branch):
        return {kind(node): [_write_tree(child) for child in node.children]}
    members = [
        {
            "loop": {name: str(v) if v.terms else v.const for name, v in member.values.items()},
            "coincident": member.coincident,
        }
        for member in node.members
    ]
    return {"band": members, "permutable": node.permutable, "child": _write_tree(node.child)}


def read_decisions(document: Document, schedule: Schedule, target: Target) -> Vectorization:
    """For the program of `schedule`, whose tree serves if the document has none."""
    statements = schedule.program.by_name
    if "tree" in document:
        with located("tree"):
            root = _read_tree(document["tree"], statements)
            require(
                sorted(root.statements) == sorted(statements),
                f"it must hold each of {', '.join(statements)} once",
            )
            require(is_rectangular(root, statements), "each loop of a statement needs one member")
        schedule = schedule_with(schedule.program, schedule.dependences, root)
    entries = objects(document, "statements")
    names = [entry.get("name") for entry in entries]
    require(names == list(statements), f"the kernel's statements are {', '.join(statements)}")
    around, decisions = dict(paths(schedule.root)), {}
    for name, entry in zip(statements, entries, strict=True):
        with located(name):
            decision = _read_decision(entry, statements[name], around[name])
            decisions[name] = replace(
                decision, conditions=_read_conditions(entry, schedule.program)
            )
    return Vectorization(schedule, target, decisions)


def objects(document: Document, key: str) -> list[dict[str, Any]]:
    items = document.get(key)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidError(f"{key} must be a list of objects")
    return items


def count(entry: Document, key: str, least: int, most: int = _MOST_LANES) -> int:
    value = entry.get(key, least)
    if type(value) is not int or not least <= value <= most:
        raise InvalidError(f"{key} must be an integer from {least} to {most:,}")
    return value


def switch(entry: Document, key: str) -> bool:
    require(type(entry.get(key, False)) is bool, f"{key} must be true or false")
    return bool(entry.get(key))


def _read_decision(entry: Any, statement: Statement, members: tuple[Member, ...]) -> Decision:
    accesses = objects(entry, "accesses")
    expected = [(access.tensor.name, access.mode) for access in statement.accesses]
    if [(access.get("tensor"), access.get("mode")) for access in accesses] != expected:
        listed = ", ".join(f"{mode} {tensor}" for tensor, mode in expected)
        raise InvalidError(f"its accesses in this kernel are: {listed}")
    axis = () if entry.get("axis") is None else tuple(str(entry["axis"]).split("*"))
    loops = [str(member.values[statement.name]) for member in members]
    adjacent = any(tuple(loops[n : n + len(axis)]) == axis for n in range(len(loops) + 1))
    if not adjacent or not set(axis) <= set(statement.extents):
        known = ", ".join(loop for loop in loops if loop in statement.extents) or "none"
        raise InvalidError(
            f"axis {brief(entry['axis'])} is no run of its loops, which are: {known}"
        )
    lanes = count(entry, "lanes", 1)
    require(axis or lanes == 1, f"{lanes} lanes need an axis")
    require(entry.get("tail", "scalar") in ("scalar", "none"), 'tail must be "scalar" or "none"')
    return Decision(
        axis if lanes > 1 else (),
        lanes,
        tuple(count(access, "width", 1) for access in accesses),
        switch(entry, "reassociates"),
        count(entry, "start", 0),
        entry.get("tail") != "none",
    )


def _read_conditions(entry: Mapping[str, Any], program: Program) -> tuple[Condition, ...]:
    def size_named(name: str) -> Extent:
        require(
            name in program.symbols,
            f"its conditions name {brief(name)}, which is no unbound symbol of the kernel",
        )
        return symbol(name)

    texts = entry.get("conditions", [])
    are_texts = isinstance(texts, list) and all(isinstance(text, str) for text in texts)
    require(
        are_texts and len(texts) <= _MOST_CONDITIONS,
        f"conditions must be a list of up to {_MOST_CONDITIONS} strings",
    )
    return tuple(read_condition(text, size_named) for text in texts)


def _read_tree(node: Any, statements: Mapping[str, Statement]) -> Node:
    if isinstance(node, str) and node in statements:
        return Leaf(node)
    if isinstance(node, dict) and "band" in node:
        child, members = _read_tree(node.get("child"), statements), []
        for member in objects(node, "band"):
            loops = member.get("loop")
            require(isinstance(loops, dict), "a band member needs a loop for each statement")
            values = {s: _read_value(loops.get(s), statements[s]) for s in child.statements}  # type: ignore[union-attr]
            members.append(Member(values, switch(member, "coincident")))
        return Band(tuple(members), switch(node, "permutable"), child) if members else child
    for key in ("sequence", "set"):
        if isinstance(node, dict) and isinstance(node.get(key), list) and node[key]:
            return Branch(key == "sequence", tuple(_read_tree(c, statements) for c in node[key]))
    raise InvalidError(f"{brief(node)} is no statement, band, sequence or set")


def _read_value(value: Any, statement: Statement) -> Index:
    if type(value) is int and 0 <= value < 1 << 31:
        return constant(value)
    for loop in statement.loops:
        if loop.name == value:
            return loop.index
    raise InvalidError(f"{brief(value)} is neither a loop of {statement.name} nor an iteration")
