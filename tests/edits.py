"""Seeded edits of AKG's source: of where its data goes, or of its arithmetic."""

import random
from dataclasses import replace

import numpy as np

from akgfix.akg.source.syntax import descendants, function_in, operator_of, text_of
from akgfix.ops.arguments import arguments_of

KINDS = ("index", "bound", "guard", "type", "barrier")
ARITHMETIC = ("operator", "constant", "cast", "comparison", "function", "operand")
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


_SIGNS = {"+": "-*", "-": "+*", "*": "+/", "/": "*-"}
_TESTS = {"<": ("<=", ">"), "<=": ("<", ">="), "==": ("!=", "<="), "!=": ("==", "<")}
_FUNCTIONS = (
    ("sqrtf", "__expf", "__logf", "tanhf", "fabsf", "floorf"),
    ("hexp", "htanh", "hfabs"),
    ("max", "min"),
)


def _values(function):
    """The nodes of all that is stored, added up or tested as data, less the subscripts."""
    pending = []
    for node in descendants(function.body):
        text = text_of(node)
        if node.type == "assignment_expression" and "*)" not in text:
            pending.append(node.child_by_field_name("right"))
        elif node.type == "call_expression" and text.startswith("akg_reduce::AkgKahan"):
            pending.append(node.child_by_field_name("arguments").named_children[-1])
    while pending:
        yield (node := pending.pop())
        pending += node.named_children if node.type != "subscript_expression" else ()


def _other_arithmetic(function, kind):
    values = list(_values(function))
    for node in values:
        text, operator = text_of(node), node.child_by_field_name("operator")
        is_binary = node.type == "binary_expression" and "[" in text
        if kind == "operator" and is_binary:
            yield from ((operator, f" {new} ") for new in _SIGNS.get(operator.type, ()))
        elif kind == "comparison" and is_binary:
            yield from ((operator, new) for new in _TESTS.get(operator.type, ()))
        elif kind == "constant" and node.type == "number_literal" and text.endswith("f"):
            old = float(text[:-1])
            news = {old * 2, old * 1.001, -old, old + 1, old / 10} - {old}
            yield from ((node, f"({new:.6e}f)") for new in sorted(news) if abs(new) < 3e38)
        elif kind == "cast" and node.type == "cast_expression" and "[" in text:
            to, value = (text_of(node.child_by_field_name(part)) for part in ("type", "value"))
            yield from ((node, f"(({to})({new}){value})") for new in ("half", "int") if new != to)
        elif kind == "function" and node.type == "identifier":
            for family in (family for family in _FUNCTIONS if text in family):
                yield from ((node, new) for new in family if new != text)
        elif kind == "operand" and node.type == "subscript_expression":
            yield from _other_operands(node, values)
        elif kind == "operand" and is_binary and operator.type in "-/":
            left, right = (text_of(node.child_by_field_name(side)) for side in ("left", "right"))
            yield node, f"{right} {operator.type} {left}"


def _other_operands(load, values):
    """Another load of its line takes its place."""
    row = (x for x in values if x.type == load.type and x.start_point.row == load.start_point.row)
    yield from ((load, new) for new in sorted(set(map(text_of, row)) - {text_of(load)})[:3])


def _candidates(function, kind):
    if kind in ARITHMETIC:
        yield from _other_arithmetic(function, kind)
        return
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


def inputs_of(kernel, witness):
    """Arrays with a witness's values. The others are 1, or 0 where the caller clears them."""
    zeroed = arguments_of(kernel).zeroed
    arrays = {t.name: np.full(t.shape, t.name not in zeroed, t.dtype.numpy) for t in kernel.inputs}
    for given in sorted(witness.inputs, key=lambda given: given.among == 1):
        value = {"True": 1, "False": 0}.get(given.value, given.value)
        array = arrays[given.tensor]
        array[given.index if given.among == 1 else ...] = np.array(value).astype(array.dtype)
    return arrays
