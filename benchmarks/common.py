"""What the benchmarks share."""

import json
import math
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import akgfix
from akgfix.formats.npz import write_arrays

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
    info = {"arch": "x86_64", "system": "linux", "feature": feature}
    ops = tuple(replace(op, feature=feature) for op in kernel.ops)
    return replace(kernel, process="cpu", target_info=info, ops=ops, segments=(), stitched=())


def stage_for_akg(folder, kernel, inputs):
    folder.mkdir()
    akgfix.save(kernel, folder / "kernel.json")
    write_arrays(folder / "in.npz", inputs)
    return folder


def run_akg_cpu(python, folders, repeats=1):
    command = [python, HERE / "akg_cpu.py", str(repeats), *folders]
    subprocess.run(command, capture_output=True, check=True)
    paths = [folder / "result.json" for folder in folders]
    return [json.loads(p.read_text()) if p.exists() else {"error": "it died"} for p in paths]
