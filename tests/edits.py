"""Seeded edits of AKG's source: an index, a bound, a guard, a type or a barrier."""

import random
from dataclasses import replace

from akgfix.akg.source.syntax import descendants, function_in, operator_of, text_of

KINDS = ("index", "bound", "guard", "type", "barrier")
_AXES = ("threadIdx.x", "threadIdx.y", "blockIdx.x", "blockIdx.y")
_OPERATORS = {"+": "-", "-": "+", "/": "%", "%": "/", "<": "<=", "<=": "<", "==": "<=", "&&": "||"}
_TYPES = {
    "float": ("half", "int", "double"),
    "half": ("float", "short"),
    "float4": ("float2", "half4"),
    "half4": ("half2", "float4"),
    "bool": ("int",),
    "int": ("short", "float", "unsigned char"),
}


def _changes(node):
    """Small changes of an integer expression or a condition, as (node, new text)."""
    for part in descendants(node):
        text = text_of(part)
        if part.type == "number_literal" and text.isdigit():
            n = int(text)
            yield from (
                (part, str(new)) for new in sorted({n + 1, max(n - 1, 0), n * 2, n // 2} - {n})
            )
        elif text in _AXES:
            yield from ((part, new) for new in (*_AXES, "0") if new != text)
        elif part.type == "binary_expression" and operator_of(part) in _OPERATORS:
            yield part.child_by_field_name("operator"), _OPERATORS[operator_of(part)]
            yield part, text_of(part.child_by_field_name("left"))


def _candidates(function, kind):
    for node in (n for root in (*function.parameters, function.body) for n in descendants(root)):
        text, test = text_of(node), node.child_by_field_name("condition")
        is_pointer_sum = node.type == "cast_expression" and "*" in text_of(node.children[1])
        if kind == "index" and (node.type == "subscript_argument_list" or is_pointer_sum):
            yield from _changes(node)
        elif kind == "bound" and node.type == "for_statement":
            yield from _changes(test)
            yield from _changes(node.child_by_field_name("initializer"))
        elif kind == "guard" and node.type == "if_statement":
            yield from _changes(test)
            yield test, "(0 < 1)"
        elif kind == "type" and text in _TYPES and not node.children:
            # A cast of a value is arithmetic. Declarations and pointers say where bytes go.
            if node.parent.type != "type_descriptor" or "*" in text_of(node.parent):
                yield from ((node, new) for new in _TYPES[text] if node.type != "identifier")
        elif kind == "barrier" and text == "__syncthreads();":
            yield node, ""
            yield node, f"if (((int)threadIdx.x) < 1) {{ {text} }}"


def edited(code, kind, seed):
    """The code with one edit, and that in words; or None if it has no place for one."""
    function = function_in(code.text)
    if not (candidates := list(_candidates(function, kind))):
        return None
    node, new = random.Random(f"{kind} {seed}").choice(candidates)
    old = function.text.encode()
    text = (old[: node.start_byte] + new.encode() + old[node.end_byte :]).decode()
    row, column = node.start_point
    words = f"line {row + 1}, column {column + 1}: {text_of(node)[:60]} -> {new[:60]}"
    return replace(code, text=function.prelude + text.lstrip("\n")), words
