"""Compare the NumPy meanings with the real AKG's CPU back end.

    python benchmarks/meanings.py AKG_PYTHON FOLDER [COUNT]

It takes kernels from FOLDER until every operator in it has occurred three times, and then random
ones up to COUNT. Large ones are shrunk.
"""

import random
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import for_cpu, run_akg_cpu, stage_for_akg

import akgfix
from akgfix.formats.files import Refusal, kernels_in, sources
from akgfix.ir.dtypes import FLOAT64
from akgfix.ops.meaning import evaluate
from akgfix.poly.resize import retyped
from akgfix.testing.compare import compare
from akgfix.testing.inputs import sample
from akgfix.testing.memory import footprint
from akgfix.testing.shrink import shrunk

BUDGET = 4 << 20


def chosen(folder, count):
    found = [(s.path, k) for s in sources([folder]) for k in kernels_in(s)]
    found = [(path, kernel) for path, kernel in found if not isinstance(kernel, Refusal)]
    random.Random(0).shuffle(found)
    seen, picked = Counter(), {}
    for covering in (True, False):
        for path, kernel in found:
            names = {op.name for op in kernel.ops}
            wanted = any(seen[name] < 3 for name in names) if covering else len(picked) < count
            if wanted and path not in picked:
                small = shrunk(for_cpu(kernel), BUDGET, 8)
                if footprint(small) < 64 * BUDGET:
                    picked[path] = small
                    seen.update(names)
    # AKG would execute the source of a Custom op.
    return {p: k for p, k in picked.items() if all(op.name != "Custom" for op in k.ops)}


def errors(kernel, inputs, *candidates):
    """Each one's largest error against the same graph in float64, relative to its tensor's peak."""
    wide = retyped(kernel, lambda t: replace(t, dtype=FLOAT64) if t.dtype.is_float else t) or kernel
    truth = evaluate(wide, {t.name: inputs[t.name].astype(t.dtype.numpy) for t in wide.inputs})
    for results in candidates:
        pairs = ((e.astype(complex), results[name].reshape(e.shape)) for name, e in truth.items())
        with np.errstate(all="ignore"):
            apart = [
                np.where(np.isfinite(e), abs(e - a), 0).max() / np.nanmax(abs(e)) for e, a in pairs
            ]
        yield max(np.nan_to_num(apart, nan=0 if results is candidates[0] else np.inf))


def main(python, folder, count=300):
    outcomes, agreed, every = Counter(), set(), set()
    kernels = list(chosen(folder, int(count)).items())
    for start in range(0, len(kernels), 20):
        batch = [(path, k, *sample(k, 0)) for path, k in kernels[start : start + 20]]
        with tempfile.TemporaryDirectory() as scratch:
            folders = [
                stage_for_akg(Path(scratch, str(n)), b[1], b[2]) for n, b in enumerate(batch)
            ]
            results = zip(batch, folders, run_akg_cpu(python, folders), strict=True)
            for (path, kernel, inputs, expected), staged, result in results:
                names = {op.name for op in kernel.ops}
                every |= names
                if "error" in result:
                    outcome, detail = "AKG fails", result["error"][:120]
                else:
                    actual = dict(np.load(staged / "out.npz"))
                    # AKG 2.x does not write the result of an Assign.
                    unwritten = (op.output.name for op in kernel.ops if op.name == "Assign")
                    actual |= {name: expected[name] for name in unwritten if name in expected}
                    mismatch = compare(kernel, inputs, expected, actual)
                    outcome, detail = "agree", ""
                    if mismatch:
                        ours, theirs = errors(kernel, inputs, expected, actual)
                        outcome = "differ in rounding" if theirs < 0.01 else "differ"
                        detail = f"{mismatch}; off float64 by {ours:.0e} (ours), {theirs:.0e} (AKG)"
                outcomes[outcome] += 1
                if detail:
                    print(f"{outcome}: {path} ({' '.join(sorted(names))}): {detail}", flush=True)
                if outcome in ("agree", "differ in rounding"):
                    agreed |= names
    print(f"akgfix {akgfix.__version__}:", dict(outcomes))
    print(f"{len(agreed)} operators agree up to rounding; not:", *sorted(every - agreed))


if __name__ == "__main__":
    main(*sys.argv[1:])
