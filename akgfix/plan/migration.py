"""Bring a plan file of any released format to today's."""

from __future__ import annotations

from typing import Any

from akgfix.ir.graph import Kernel
from akgfix.plan.decision_file import Document, objects
from akgfix.plan.file import VERSION
from akgfix.poly.program import Thinning
from akgfix.poly.statements import program_of
from akgfix.support.errors import UnsupportedError, brief, require


def migrated(document: Any, kernel: Kernel) -> Document:
    require(isinstance(document, dict) and "plan" in document, "it is no plan")
    version = document["plan"]
    if type(version) is not int or not 1 <= version <= VERSION:
        raise UnsupportedError(f"plan version {brief(version)}; known are 1 to {VERSION}")
    return _from_format_1(document, kernel) if version == 1 else dict(document)


def _from_format_1(document: Document, kernel: Kernel) -> Document:
    """It has the decisions and the tree alone. Only its statements tell how chains were thinned."""
    entries = objects(document, "statements")
    released = (Thinning.ALL, Thinning.STENCILS, Thinning.NONE)
    fitting = (one for one in released if len(program_of(kernel, one).statements) == len(entries))
    kept = {key: document[key] for key in ("kernel", "target", "tree") if key in document}
    statements = [entry | {"override": None} for entry in entries]
    thinning = next(fitting, Thinning.ALL)
    return {"plan": VERSION, **kept, "thinning": thinning, "statements": statements}
