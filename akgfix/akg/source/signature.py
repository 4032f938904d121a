"""The kernel's parameters, against the tensors that MindSpore passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from akgfix.akg.source.c_types import holds, scalar_named, type_name
from akgfix.akg.source.memory import Pointer
from akgfix.akg.source.syntax import Function, field, line_of, parts, refuse, text_of
from akgfix.ir.dtypes import DTYPES
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Names, Tensor
from akgfix.poly.inline import buffer_of


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    type: str  # what it points to
    line: int


def parameters_of(function: Function) -> tuple[Parameter, ...]:
    found: dict[str, Parameter] = {}
    for node in function.parameters:
        parameter = _parameter(node)
        if found.setdefault(parameter.name, parameter) is not parameter:
            refuse(node, "a second declaration")
    return tuple(found.values())


def _parameter(node: Node) -> Parameter:
    if node.type == "parameter_declaration" and len(parts(node)) == 2:
        kind, declarator = type_name(field(node, "type")), field(node, "declarator")
        *qualifiers, name = parts(declarator) or [declarator]
        is_plain = all(text_of(word) == "__restrict__" for word in qualifiers)
        is_pointer = declarator.type == "pointer_declarator" and name.type == "identifier"
        if is_plain and is_pointer and (kind == "void" or scalar_named(kind)):
            return Parameter(text_of(name), kind, line_of(node))
    refuse(node, "this parameter")


def with_workspace(
    slots: Sequence[Tensor], workspace: Sequence[int], parameters: Sequence[Parameter]
) -> tuple[Tensor, ...]:
    """Its sizes are in bytes, and it holds whatever the code says."""
    names, extra = Names(slot.name for slot in slots), []
    for n, size in enumerate(workspace, len(slots)):
        dtype = (n < len(parameters) and scalar_named(parameters[n].type)) or DTYPES["uint8"]
        extra.append(Tensor(names.fresh("workspace"), (size // dtype.size,), dtype))
    return (*slots, *extra)


def mismatches(
    parameters: Sequence[Parameter], tensors: Sequence[Tensor], line: int
) -> Iterator[Witness]:
    if len(parameters) != len(tensors):
        message = f"line {line} has {len(parameters)} parameters, for {len(tensors)} tensors"
        yield Witness("type", message, line=line)
        return
    for parameter, tensor in zip(parameters, tensors, strict=True):
        declared, real = scalar_named(parameter.type), tensor.dtype.real
        if declared and not holds(declared, real):
            effect = f"its elements are taken for {declared}"
            if declared.size > real.size:
                effect = f"the code reaches {declared.size // real.size} times as far as it is long"
            message = f"line {parameter.line} declares {tensor} as {parameter.type}*, so {effect}"
            element = (0,) * len(tensor.shape)
            yield Witness("type", message, tensor=tensor.name, line=parameter.line, element=element)


def pointers_of(parameters: Sequence[Parameter], tensors: Sequence[Tensor]) -> dict[str, Pointer]:
    return {
        parameter.name: Pointer(
            Tensor(buffer.name, (buffer.size,), scalar_named(parameter.type) or buffer.dtype),
            "global",
            to="void" if parameter.type == "void" else "elements",
        )
        for parameter, buffer in zip(parameters, map(buffer_of, tensors), strict=True)
    }
