"""What the benchmarks share."""

import math
import time
from dataclasses import replace
from pathlib import Path

import akgfix
from akgfix.akg.dumps.cache import find_entries
from akgfix.ops import OPERATORS

HERE = Path(__file__).parent
FIXTURES = HERE.parent / "fixtures"


def best_time(work, repeats):
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def geometric_mean(values):
    values = list(values)
    return math.exp(sum(map(math.log, values)) / len(values))


def for_cpu(kernel, feature="avx2"):
    """The same graph for AKG's CPU back end, which takes neither segments nor stitches."""
    feature = kernel.target_info.get("feature", feature)
    info = {"arch": "x86_64", "cpu": "core-avx2", "system": "linux", "feature": feature}
    ops = tuple(replace(op, feature=feature) for op in kernel.ops)
    return replace(kernel, process="cpu", target_info=info, ops=ops, segments=(), stitched=())


def cached_kernels(folder):
    """The entries of a kernel cache, each with its kernel."""
    return [(entry, akgfix.load(entry.path)) for entry in find_entries(folder)]


def kind_of(kernel):
    families = {OPERATORS[op.name].family for op in kernel.ops}
    if "contraction" in families:
        return "product"
    if "reduction" in families:
        return "reduction"
    return "transpose" if any(op.name == "Transpose" for op in kernel.ops) else "elementwise"


def by_kind(rows):
    """Each kind with its rows, then all of them. MatMul and Conv2D come apart, as "product"."""
    kinds = ("elementwise", "reduction", "transpose")
    found = {kind: [row for row in rows if row["kind"] == kind] for kind in kinds}
    found["**all of these**"] = [row for kind in kinds for row in found[kind]]
    found["MatMul, Conv2D"] = [row for row in rows if row["kind"] == "product"]
    return [(kind, its_rows) for kind, its_rows in found.items() if its_rows]


def ratio(rows, above, below):
    """The geometric mean over the rows that have both, and their number if some do not."""
    ratios = [row[above] / row[below] for row in rows if row.get(above) and row.get(below)]
    if not ratios:
        return ""
    mean = f"{geometric_mean(ratios):.2f}"
    return f"{mean} ({len(ratios)})" if len(ratios) < len(rows) else mean
