"""Parse AKG's last loops, which it prints in Halide's text form."""

from __future__ import annotations

from functools import cache
from typing import NoReturn

from lark import Lark, Token, Tree, UnexpectedInput

from akgfix.prove.verdict import Cause, UnknownError

Node = Tree[Token]
_MOST_BYTES = 1 << 20
# Halide puts every binary operation in parentheses, so there is no precedence.
_GRAMMAR = r"""
    block: _NL? (_statement _NL)*
    _statement: loop | branch | allocate | let | store | call
    loop: kind "(" NAME "," _value "," _value ")" "{" block "}"
    !kind: "for" | "parallel" | "unrolled"
    branch: "if" "(" _value ")" "{" block "}" ("else" ("{" block "}" | branch))?
    allocate: "allocate" NAME "[" NAME ("*" NUMBER)+ "]"
    let: "let" NAME "=" _value
    store: load "=" _value

    _value: binary | negation | load | call | typed | number | name
    binary: "(" _value operator _value ")"
    !operator: "+" | "-" | "*" | "/" | "%" | "<" | "<=" | ">" | ">=" | "==" | "!=" | "&&" | "||"
    negation: "!" _value
    load: NAME "[" _value "]"
    call: NAME "(" _value ("," _value)* ")" (":" NAME ":" NAME)?
    typed: TYPE NUMBER
    number: NUMBER
    name: NAME

    TYPE.2: /\((bool|u?int\d+)\)/
    NUMBER.2: /-?(\d+(\.\d+)?(e[+-]\d+)?|inf|nan)[fh]?\b/
    NAME: /[A-Za-z_][A-Za-z_0-9.]*/
    _NL: /(\n[ \t]*(\/\/[^\n]*)?)+/
    %ignore /[ \t]+/
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="block", parser="lalr", propagate_positions=True)


def loops_in(text: str) -> Node:
    if len(text) > _MOST_BYTES:
        raise UnknownError(Cause.UNMODELLED, f"the loops are larger than {_MOST_BYTES >> 20} MB")
    try:
        root = _parser().parse("\n" + text)  # a first comment needs a line to end
    except UnexpectedInput as error:
        line = error.line - 1 if error.line > 0 else text.count("\n") + 1
        reason = f"line {line} does not parse; the loops may be cut off, or of an unknown form"
        raise UnknownError(Cause.UNREADABLE, reason) from None
    if not root.children:
        raise UnknownError(Cause.UNREADABLE, "the loops have no statement; they may be cut off")
    return root


def line_of(node: Node) -> int:
    return node.meta.line - 1


def words(node: Node) -> list[str]:
    return [str(child) for child in node.children if isinstance(child, Token)]


def parts(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree)]


def refuse(node: Node, what: str, cause: Cause = Cause.UNMODELLED) -> NoReturn:
    raise UnknownError(cause, f"line {line_of(node)} has {what}, which is not modelled")
