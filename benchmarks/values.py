"""How far `match` and `mismatch` can be believed, on seeded random samples of real kernels.

    python benchmarks/values.py edits CORPUS [--count 500]
    python benchmarks/values.py cpu|cuda CORPUS --akg PYTHON [--count 300]
    python benchmarks/values.py own CORPUS [--count 300]

edits changes one operator, constant, comparison or branch of a kernel, and checks code for the
edit against the original, with the tolerance that AKG's code gets. cpu and cuda check AKG's code,
and ask a second judge about each mismatch. own checks akgfix's code, as C and as CUDA. Large
kernels shrink.
"""

import argparse
import json
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import plain
from common import for_cpu

import akgfix
from akgfix.akg.audit import execution
from akgfix.binaries.own import own_binary, own_schedule
from akgfix.ops import observable
from akgfix.ops.arguments import arguments_of
from akgfix.runtime import cached
from akgfix.testing.shrink import shrunk
from akgfix.testing.tolerance import Rounding

SWAPS = {
    "operator": {
        **dict.fromkeys(["Add", "TensorAdd"], ("Sub", "Mul")),
        **dict.fromkeys(["RealDiv", "Div"], ("Mul",)),
        **{"Sub": ("Add",), "Mul": ("Add", "RealDiv"), "Neg": ("Abs",), "Abs": ("Neg",)},
        **{"Sqrt": ("Rsqrt", "Abs"), "Rsqrt": ("Sqrt", "Reciprocal"), "Exp": ("Expm1",)},
        **{"Log": ("Sqrt",), "Tanh": ("Expm1",), "ReduceSum": ("ReduceMax",)},
        **{"ReduceMax": ("ReduceSum",), "LogicalOr": ("LogicalAnd",)},
    },
    "comparison": {
        **{"Less": ("LessEqual", "Greater"), "LessEqual": ("Less", "GreaterEqual")},
        **{"Greater": ("GreaterEqual", "Less", "NotEqual"), "GreaterEqual": ("Greater", "Equal")},
        **{"Equal": ("LessEqual", "NotEqual"), "IsNan": ("IsInf",), "IsInf": ("IsNan",)},
        **{"Maximum": ("Minimum",), "Minimum": ("Maximum",)},
    },
}
KINDS = ("operator", "constant", "comparison", "branch")
TRIES, FAR = 150, 2e-3  # draws of the judge, and the share of a result that is no rounding


def edits_of(op, kind):
    """Each is the changed operator."""
    for name in SWAPS.get(kind, {}).get(op.name, ()):
        yield replace(op, name=name)
    for n, tensor in enumerate(op.inputs if kind == "constant" else ()):
        if tensor.is_constant and tensor.dtype.is_float:
            c = tensor.value
            for value in (c * 1.01, c * 2, -c, 0.0) if c else (1.0, 1e-3):
                changed = replace(tensor, name="edited", value=value)
                yield replace(op, inputs=(*op.inputs[:n], changed, *op.inputs[n + 1 :]))
    if kind == "branch" and op.name == "Select":
        c, x, y = op.inputs
        yield from (replace(op, inputs=inputs) for inputs in ((c, y, x), (c, x, x), (c, y, y)))
    if kind == "branch" and op.name in ("Maximum", "Minimum"):
        yield from (replace(op, inputs=(tensor, tensor)) for tensor in op.inputs)


def drawn_for(kernel, constants, rng):
    """Inputs made for an edit: of many scales, and at and around the constants of both sides."""
    inputs = {}
    near = np.outer([0, 1, *constants], [1, -1, 0.995, 1.005, 0.5, 3]).ravel()
    for tensor in kernel.inputs:
        scale, way = 10.0 ** rng.choice([0, 0, 0, rng.uniform(-9, 6)]), rng.random()
        values = rng.normal(size=tensor.shape) * scale
        values = np.abs(values) if rng.random() < 0.6 else values
        if way < 0.5:
            picks = rng.choice(near, tensor.shape if way < 0.35 else 1)
            values = np.where(rng.random(tensor.shape) < rng.choice([0.5, 1]), picks, values)
        elif way < 0.53:
            values.flat[rng.integers(tensor.size)] = rng.choice([np.inf, -np.inf, np.nan])
        is_zeroed = tensor.name in arguments_of(kernel).zeroed
        values = values * 10 if tensor.dtype.is_integer else values
        with np.errstate(all="ignore"):
            values = values > scale / 2 if tensor.dtype.kind == "bool" else values
            inputs[tensor.name] = (np.zeros(tensor.shape) if is_zeroed else values).astype(
                tensor.dtype.numpy
            )
    return inputs


def differ(a, b):
    """Beyond any rounding. A result that is too small to be a normal float32 counts as zero."""
    share = FAR if a.dtype != "f2" else 4 * FAR
    a, b = (np.asarray(x, float) for x in (a, b))
    with np.errstate(all="ignore"):
        is_near = np.isfinite(a - b) & (abs(a - b) <= share * np.maximum(abs(a), abs(b)) + 1e-37)
    return ~(is_near | (a == b) | (np.isnan(a) & np.isnan(b)))


def changes_a_result(kernel, edited, seed):
    rng, texts = (
        np.random.default_rng(seed),
        [json.loads(akgfix.dumps(k)) for k in (kernel, edited)],
    )
    constants = [t.value for k in (kernel, edited) for op in k.ops for t in op.inputs if t.value]
    for _ in range(TRIES):
        inputs = drawn_for(kernel, constants, rng)
        old, new = (plain.evaluate(text, inputs) for text in texts)
        if any(differ(old[t.name], new[t.name]).any() for t in observable(kernel)):
            return True
    return False


def one_edit(paths, _akg, seed):
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    while True:
        kernel = for_cpu(akgfix.load(path := rng.choice(paths)))
        choices = [(n, new) for n, op in enumerate(kernel.ops) for new in edits_of(op, kind)]
        if not choices or not plain.knows(json.loads(akgfix.dumps(kernel))):
            continue
        kernel = shrunk(replace(kernel, name="k"), 3 << 20, 16)
        n, new = rng.choice(
            [(n, new) for n, op in enumerate(kernel.ops) for new in edits_of(op, kind)]
        )
        try:
            edited = akgfix.loads(
                akgfix.dumps(replace(kernel, ops=(*kernel.ops[:n], new, *kernel.ops[n + 1 :])))
            )
        except akgfix.AkgfixError:
            continue
        break
    load = partial(cached.loaded, own_binary(own_schedule(edited)), arguments_of(kernel).slots, 60)
    run = execution.execute_through(kernel, load, execution.USUAL, Rounding.FOREIGN_CPU)
    changes = changes_a_result(kernel, edited, seed)
    verdict = f"{'changes' if changes else 'no change seen'}, {run.status}"
    old = kernel.ops[n]
    spelled = (
        f"{op.name}({', '.join(str(t.name if t.value is None else t.value) for t in op.inputs)})"
        for op in (old, new)
    )
    detail = f"seed {seed}, {path}: {' to '.join(spelled)}"
    return [verdict], detail if changes != (run.status == "mismatch") else ""


def is_confirmed(case):
    """The second judge gives another value than the code, in the kernel's dtypes and in float64."""
    text = json.loads(akgfix.dumps(case.kernel))
    if not plain.knows(text):
        return None
    own, wide = (plain.evaluate(text, case.inputs, x)[case.tensor.name] for x in (False, True))
    own, wide = (np.broadcast_to(x, case.tensor.shape)[case.index] for x in (own, wide))
    return bool(differ(own, case.actual)), bool(differ(wide.astype(own.dtype), case.actual))


def one_of_akgs(process, paths, akg, seed):
    kernel, cases = akgfix.load(paths[seed]), []
    kernel = shrunk(
        for_cpu(kernel, "avx") if process == "cpu" else kernel,
        (48 if process == "cpu" else 8) << 20,
        16,
    )
    explain = execution.habit_behind

    def noting(process, case, origin):
        cases.append(is_confirmed(case))
        return explain(process, case, origin)

    try:
        with mock.patch.object(execution, "habit_behind", noting):
            audit = akgfix.audit(kernel, akg=akg, run=True, timeout=40)
    except akgfix.AkgfixError as error:
        return ["refused"], f"{paths[seed]}: {error}"
    run = audit.execution
    is_predicted = any(f.code == "miscompiled" for f in akgfix.analyze(kernel).findings)
    predicted = [f"predicted to be miscompiled, and a {run.status}"] if is_predicted else []
    if run.status != "mismatch":
        return [run.status, *predicted], run.reason and f"{paths[seed]}: {run.reason}"
    judged = cases[-1] if cases and run.mismatch else None
    word = {
        None: "not judged",
        (True, True): "confirmed",
        (True, False): "confirmed, but is float64's value",
    }.get(judged, "NOT CONFIRMED")
    (found,) = (f for f in audit.findings if f.code == run.code)
    is_plain = run.only_special and found.cause and word == "confirmed"
    tallies = [f"{run.code}, {word}", f"cause: {found.cause or 'none is known'}", *predicted]
    return tallies, "" if is_plain else f"{paths[seed]}: {word}: {found.message}"


def one_of_ours(paths, _akg, seed):
    runs = {b: akgfix.verify(paths[seed], backend=b, memory=16).execution for b in ("c", "cuda")}
    details = (f"{paths[seed]}, {b}: {r.evidence}" for b, r in runs.items() if r.status != "match")
    return [f"{backend}: {run.status}" for backend, run in runs.items()], "\n".join(details)


def main():
    works = {"edits": one_edit, "own": one_of_ours}
    works |= {process: partial(one_of_akgs, process) for process in ("cpu", "cuda")}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=works)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--akg", metavar="PYTHON")
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    paths = sorted((args.corpus if args.what == "own" else args.corpus / "cuda").rglob("*.info"))
    random.Random(args.seed).shuffle(paths)
    count, tally = args.count or (500 if args.what == "edits" else 300), Counter()
    first = args.seed * 10**6 if args.what == "edits" else 0
    with ProcessPoolExecutor(args.jobs) as pool:
        work = partial(works[args.what], paths, args.akg)
        for tallies, detail in pool.map(work, range(first, first + count)):
            tally.update(tallies)
            if detail:
                print(f"{tallies[0]}: {detail}", flush=True)
    print(*(f"{number:5} {what}" for what, number in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    main()
