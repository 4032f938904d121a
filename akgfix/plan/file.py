"""A whole plan as JSON, for a user to edit, and for `emit --plan` and `verify --plan` to follow."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from akgfix.ir.graph import Kernel
from akgfix.plan.decision_file import (
    Document,
    count,
    objects,
    read_decisions,
    switch,
    write_decisions,
)
from akgfix.plan.fitting import nest_choices, stage_choices
from akgfix.plan.kernels import lazy_nms
from akgfix.plan.pins import Choices, Outline, Pins
from akgfix.plan.saved import Listed, Saved
from akgfix.plan.stages import Around, Machine, Plan, Stage, kind_of, nests_of, statements_of
from akgfix.poly.program import Program, Thinning
from akgfix.support.errors import InvalidError, brief, located, require
from akgfix.vectorize.decision import Vectorization

VERSION = 2
_SWITCHES = ("threads", "overlaps")
_MOST = {  # of each number
    "rows": 1 << 14,
    "columns": 1 << 14,
    "read_lanes": 64,
    "team": 256,
    "parts": 2048,
    "groups": 16,
    "steps": 1 << 20,
    "unroll": 64,
}
_MOST_IN_LAST_BLOCK = 1 << 20
_KINDS = tuple(kind.__name__.lower() for kind in get_args(Stage))
_OF_ONE_MACHINE = {"streamed": "cpu", "last_block_work": "gpu"}


def plan_text(plan: Plan, kernel: str) -> str:
    head = {"plan": VERSION, "kernel": kernel, "target": plan.target.name}
    head["thinning"] = plan.vectorization.program.thinning
    text = json.dumps(head | _write(plan), indent=1, ensure_ascii=False)
    # An access to a line. Line breaks cannot occur inside a JSON string.
    return re.sub(r'\{\n\s+("tensor": .*)\n\s+(.*)\n\s+(.*)\n\s+\}', r"{\1 \2 \3}", text) + "\n"


def _write(plan: Plan) -> dict[str, Any]:
    document: dict[str, Any] = {"machine": plan.machine} | write_decisions(plan.vectorization)
    for entry in document["statements"]:
        made = plan.overrides.get(entry["name"])
        entry["override"] = made and {"axis": made.axis_name, "lanes": made.lanes, "why": made.why}
    if plan.variant:
        return document | {"lazy_nms": _write(plan.variant)}
    document["inlined"] = {reader: list(names) for reader, names in plan.inlined.items()}
    document["stages"] = [_write_stage(stage, plan, is_nested=False) for stage in plan.stages]
    if plan.machine == "cpu":
        return document | {"streamed": sorted(plan.streamed)}
    return document | {"last_block_work": plan.last_block_work}


def _write_stage(stage: Stage, plan: Plan, is_nested: bool) -> dict[str, Any]:
    is_fused = all(statement.name in plan.fused for statement in statements_of(stage))
    entry = {"kind": kind_of(stage), "fused": is_fused, "why": stage.why}
    entry |= stage_choices(stage, plan.machine, is_nested)
    if isinstance(stage, Around):
        return entry | {"stages": [_write_stage(inner, plan, True) for inner in stage.stages]}
    nests = [
        {
            "inits": [placement.statement.name for placement in nest.inits],
            "statements": [placement.statement.name for placement in nest.placements],
            **nest_choices(stage, nest, plan.machine, is_nested),
        }
        for nest in nests_of(stage)
    ]
    return entry | {"nests": nests}


def read_thinning(document: Document) -> Thinning:
    """Which statements the file is about."""
    name = document.get("thinning", Thinning.ALL)
    require(name in list(Thinning), f"thinning must be one of {', '.join(Thinning)}")
    return Thinning(name)


def read_plan(document: Document, kernel: Kernel, own: Vectorization) -> Saved:
    """`document` is of today's format, and `own` has the per-filter decisions for its program."""
    vectorization = read_decisions(document, own.schedule, own.target)
    machine = document.get("machine")
    require(machine in (None, *get_args(Machine)), 'machine must be "cpu" or "gpu"')
    for key, owner in _OF_ONE_MACHINE.items():
        require(key not in document or machine in (None, owner), f"only a {owner} has {key}")
    choices, overrides = _read_choices(document, own.program), {}
    for entry in (entry for entry in objects(document, "statements") if entry.get("override")):
        with located(f"{entry['name']}: override"):
            made = entry["override"]
            require(isinstance(made, dict), "it must be null or an object")
            overrides[entry["name"]] = (made.get("axis"), count(made, "lanes", 1))
    return Saved(
        own=own,
        vectorization=vectorization,
        machine=machine,
        choices=choices,
        listed=tuple(_listed(document.get("stages", ()))),
        overrides=overrides,
        variant=_read_variant(document.get("lazy_nms"), kernel, own),
    )


def _listed(entries: Iterable[Document], is_fused: bool | None = None) -> Iterator[Listed]:
    """Each stage and those in it. `_read_choices` has checked their form."""
    for entry in entries:
        fused = switch(entry, "fused") if is_fused is None else is_fused
        inner = list(_listed(entry.get("stages", ()), fused))
        nests = () if inner else entry["nests"]
        names = (name for nest in nests for name in (*nest.get("inits", ()), *nest["statements"]))
        key = frozenset(names).union(*(one.key for one in inner))
        order = tuple(name for nest in nests for name in nest["statements"])
        yield Listed(key, entry.get("kind"), () if fused else order)
        yield from inner


def _read_variant(document: Any, kernel: Kernel, own: Vectorization) -> Saved | None:
    if document is None:
        return None
    with located("lazy_nms"):
        require(isinstance(document, dict) and "lazy_nms" not in document, "it must be one plan")
        if not (lazy := lazy_nms(kernel, own.target)):
            raise InvalidError("the kernel has no NMS that can run lazily")
        return read_plan(document, kernel, lazy)


def _read_choices(document: Document, program: Program) -> Pins:
    """Whatever it leaves out is chosen anew."""
    stages: dict[frozenset[str], Choices] = {}
    nests: dict[frozenset[str], Choices] = {}
    outlines, loops = [], set[str]()
    for number, entry in enumerate(objects(document, "stages") if "stages" in document else ()):
        with located(f"stage {number}"):
            found = list(_read_stage(entry, program, stages, nests))
            if switch(entry, "fused"):
                outlines.append(
                    Outline(entry.get("kind") == "transpose", tuple(own for own, _ in found))
                )
            else:
                loops.update(name for _, names in found for name in names)
    return Pins(
        loops=frozenset(loops),
        inlined=_read_inlined(document.get("inlined"), program),
        outlines=tuple(outlines) if "stages" in document else None,
        stages=stages,
        nests=nests,
        streamed=frozenset(_names(document, "streamed", program.results))
        if "streamed" in document
        else None,
        last_block_work=count(document, "last_block_work", 0, _MOST_IN_LAST_BLOCK)
        if "last_block_work" in document
        else None,
    )


def _read_stage(
    entry: Document,
    program: Program,
    stages: dict[frozenset[str], Choices],
    nests: dict[frozenset[str], Choices],
) -> Iterator[tuple[tuple[str, ...], frozenset[str]]]:
    """It adds to the choices, and gives each nest's statements: without its inits, and with."""
    require(entry.get("kind") in (None, *_KINDS), f"kind must be one of {', '.join(_KINDS)}")
    found: list[tuple[tuple[str, ...], frozenset[str]]] = []
    for inner in objects(entry, "stages") if "stages" in entry else ():
        found += _read_stage(inner, program, stages, nests)
    for nest in objects(entry, "nests") if "stages" not in entry else ():
        own = _names(nest, "statements", program.by_name)
        require(bool(own), "each nest needs a statement")
        found.append((own, frozenset(own + _names(nest, "inits", program.by_name))))
        nests[found[-1][1]] = _read_numbers(nest, "inits", "statements")
    require(bool(found), "it needs a nest")
    key = frozenset[str]().union(*(names for _, names in found))
    numbers = _read_numbers(entry, "kind", "fused", "why", "stages", "nests")
    stages[key] = {**stages.get(key, {}), **numbers}
    return iter(found)


def _read_numbers(entry: Document, *other_fields: str) -> Choices:
    for name in entry:
        require(name in (*_MOST, *_SWITCHES, *other_fields), f"there is no field {brief(name)}")
    numbers = {name: count(entry, name, 1, most) for name, most in _MOST.items() if name in entry}
    return numbers | {name: switch(entry, name) for name in _SWITCHES if name in entry}


def _names(
    entry: Document, key: str, known: Mapping[str, object] | frozenset[str]
) -> tuple[str, ...]:
    names = entry.get(key, [])
    require(isinstance(names, list), f"{key} must be a list of names")
    for name in names:
        require(isinstance(name, str) and name in known, f"{key} cannot have {brief(name)}")
    return tuple(names)


def _read_inlined(inlined: Any, program: Program) -> dict[str, tuple[str, ...]] | None:
    if inlined is None:
        return None
    with located("inlined"):
        require(isinstance(inlined, dict), "it must be an object")
        return {reader: _names(inlined, reader, program.by_name) for reader in inlined}
