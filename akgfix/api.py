"""The library: what the commands do, as functions. A kernel is a Kernel or the path of one."""

from __future__ import annotations

from typing import Any

from akgfix.formats.builder import Builder as Builder
from akgfix.formats.files import StrPath, write_atomically
from akgfix.formats.files import load as load
from akgfix.formats.files import loads as loads
from akgfix.formats.writer import dumps as dumps
from akgfix.ir.errors import AkgfixError as AkgfixError
from akgfix.ir.errors import InvalidError as InvalidError
from akgfix.ir.errors import UnsupportedError as UnsupportedError
from akgfix.ir.errors import brief
from akgfix.ir.findings import Finding as Finding
from akgfix.ir.graph import Kernel as Kernel
from akgfix.poly.tree import to_isl_text
from akgfix.render import records, text
from akgfix.vectorize import analysis
from akgfix.vectorize.analysis import Analysis as Analysis


def _kernel(kernel: Kernel | StrPath) -> Kernel:
    return kernel if isinstance(kernel, Kernel) else load(kernel)


def save(kernel: Kernel, path: StrPath) -> None:
    """Write a kernel as composite JSON."""
    write_atomically(path, dumps(kernel))


def analyze(
    kernel: Kernel | StrPath, *, target: str | None = None, policy: str = "per-filter"
) -> Analysis:
    """Build the schedule tree, and pick a vector axis for each filter."""
    return analysis.analyze(_kernel(kernel), target, policy)


def emit(
    kernel: Kernel | StrPath, lang: str, *, target: str | None = None, policy: str = "per-filter"
) -> str:
    """The kernel's schedule tree, for `lang` "isl"."""
    plan = analyze(kernel, target=target, policy=policy).plan
    if lang == "isl":
        return to_isl_text(plan.root, plan.program.by_name)
    raise InvalidError(f"unknown language {brief(lang)}")


def dependence_graph(result: Analysis) -> Any:
    """The statements and their dependences, as a networkx MultiDiGraph."""
    from akgfix.render.graphs import dependence_graph

    return dependence_graph(result)


def to_json(result: Analysis) -> dict[str, Any]:
    """What `--format json` prints for a result, less the file's name."""
    return records.record(result)


def to_text(result: Analysis, *, verbose: bool = False) -> str:
    """What the command prints for a result."""
    return text.render(result, verbose)
