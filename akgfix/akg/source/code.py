"""What AKG made of a kernel: its source, and how that is launched."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.akg.cuda.launch import Dimensions, launch_of, workspace_of
from akgfix.akg.dumps.files import Dump, meta_file, read_text
from akgfix.akg.source.c_types import VECTORS, type_name
from akgfix.akg.source.syntax import descendants, field, function_in
from akgfix.prove.verdict import UnknownError


@dataclass(frozen=True, slots=True)
class Code:
    text: str
    launch: Dimensions
    workspace: tuple[int, ...] = ()  # the bytes of each further argument


def code_of(dump: Dump, text: str = "") -> Code | None:
    """None if the dump lacks the launch, or the source where `text` does not give that."""
    launch, path = launch_of(dump), meta_file(dump, ".cu")
    if not launch or not (text or path):
        return None
    return Code(read_text(path) if path and not text else text, launch, workspace_of(dump))


def widest_vector(source: str) -> int | None:
    """The bytes of the widest vector access; 0 for none, and None if the source does not parse."""
    try:
        body = function_in(source).body
    except UnknownError:
        return None
    casts = (node for node in descendants(body) if node.type == "cast_expression")
    types = {type_name(field(node, "type")).removesuffix(" *") for node in casts}
    return max((VECTORS[name].size for name in types & VECTORS.keys()), default=0)
