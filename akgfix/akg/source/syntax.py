"""Parse AKG's CUDA with tree-sitter, and refuse what the reader does not know."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NoReturn

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from akgfix.prove.verdict import Cause, UnknownError
from akgfix.support.errors import brief

ENTRY = 'extern "C"'
_MOST_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Function:
    prelude: str  # the text before it, which tree-sitter cannot parse
    text: str  # after as many empty lines as the prelude has
    name: str
    parameters: tuple[Node, ...]
    body: Node


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cuda.language()))


def function_in(source: str) -> Function:
    """The one `__global__` function, which must end the file."""
    if len(source) > _MOST_BYTES:
        raise UnknownError(Cause.UNMODELLED, f"the source is larger than {_MOST_BYTES >> 20} MB")
    prelude, entry, rest = source.partition(ENTRY)
    if not entry:
        raise UnknownError(Cause.UNREADABLE, "the source has no kernel; it may be truncated")
    text = "\n" * prelude.count("\n") + entry + rest
    root = _parser().parse(text.encode(errors="replace")).root_node
    if root.has_error:
        reason = f"line {_first_error(root)} does not parse; the source may be truncated"
        raise UnknownError(Cause.UNREADABLE, reason)
    linkage, *others = parts(root)
    if others:
        refuse(
            others[0],
            "a second kernel" if others[0].type == linkage.type else "code after the kernel",
        )
    function = parts(linkage)[-1]
    words = [text_of(child) for child in function.children[:-2]]
    if function.type != "function_definition" or words != ["__global__", "void"]:
        refuse(function, "a function that is not plainly __global__ void")
    declarator = field(function, "declarator")
    if [part.type for part in parts(declarator)] != ["identifier", "parameter_list"]:
        refuse(declarator, "this declarator")
    name, parameters = parts(declarator)
    return Function(prelude, text, text_of(name), tuple(parts(parameters)), field(function, "body"))


def _first_error(node: Node) -> int:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.end_point.row + 1


def line_of(node: Node) -> int:
    return node.start_point.row + 1


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += node.named_children


def field(node: Node, name: str) -> Node:
    return node.child_by_field_name(name) or refuse(node, f"a {node.type} without its {name}")


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def bare(node: Node) -> Node:
    """Without its parentheses."""
    while node.type in ("parenthesized_expression", "condition_clause") and len(parts(node)) == 1:
        node = parts(node)[0]
    return node


def subscript(node: Node) -> tuple[Node, Node]:
    """The two sides of `pointer[index]`."""
    if node.type != "subscript_expression" or len(indices := parts(field(node, "indices"))) != 1:
        refuse(node, "a target that is no array element")
    return field(node, "argument"), indices[0]


def refuse(node: Node, what: str = "", cause: Cause = Cause.UNMODELLED) -> NoReturn:
    what = what or f"this {node.type.replace('_', ' ')}"
    shown = brief(" ".join(text_of(node)[:400].split()))
    raise UnknownError(cause, f"line {line_of(node)} has {what}, which is not modelled: {shown}")
