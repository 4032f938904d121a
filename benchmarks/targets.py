"""Judge real kernels on the real AKG's other two targets.

    python benchmarks/targets.py cpu PYTHON FOLDER [COUNT [SEED]]
    python benchmarks/targets.py ascend PYTHON FOLDER

cpu relabels a random sample, compiles each kernel and runs its binary. A second judge says who is
at fault: on the same inputs, it holds the binary against our own C, with a plain
tolerance. ascend compares the cores that AKG gives each aicore kernel, before and after `fix`.
"""

import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np

import akgfix
from akgfix.akg.audit.execution import executed
from akgfix.formats.files import kernels_in, sources
from akgfix.ops.arguments import arguments_of
from akgfix.runtime import cached
from akgfix.runtime.host import FaultError
from akgfix.testing.inputs import sample

X86 = {"arch": "x86_64", "system": "linux", "feature": "avx", "cpu": "core-avx2"}
LARGEST = 64 << 20  # bytes of arguments
FAR = 0.05  # of a result's largest element: no rounding goes as far


def kernels_of(folder):
    for source in sources([folder]):
        for kernel in kernels_in(source):
            if isinstance(kernel, akgfix.Kernel) and all(op.name != "Custom" for op in kernel.ops):
                yield source.path, kernel


def is_far_off(kernel, binary):
    """Shares neither the NumPy meaning nor the tolerances with the audit."""
    arguments, inputs = arguments_of(kernel), sample(kernel, 1)[0]
    ours = akgfix.run(kernel, inputs, backend="c")
    try:
        with cached.loaded(binary, arguments.slots, 120) as loaded:
            theirs = loaded.run(inputs, arguments.slots).results
    except (FaultError, cached.HangError):
        return True
    for slot, name in arguments.results.items():
        if slot not in arguments.optional:
            want, got = (x.astype(np.complex128).ravel() for x in (ours[name], theirs[slot]))
            finite = np.isfinite(want)
            scale = np.abs(want[finite]).max(initial=0)
            if not (np.abs(got[finite] - want[finite]) <= FAR * scale + 1e-6).all():
                return True
    return False


def cpu(python, folder, count=300, seed=0):
    fitting = [
        (path, replace(kernel, process="cpu", target_info=X86, segments=(), stitched=()))
        for path, kernel in kernels_of(folder)
        if sum(slot.nbytes for slot in arguments_of(kernel).slots) <= LARGEST
    ]
    tally = Counter()
    for path, kernel in random.Random(int(seed)).sample(fitting, int(count)):
        audit = executed(akgfix.audit(kernel, akg=python, timeout=60))
        run, notes = audit.execution, []
        if run.status != "skipped":
            notes.append("far off" if is_far_off(kernel, audit.binary) else "close")
        if any(f.code == "miscompiled" for f in akgfix.analyze(kernel).findings):
            notes.append("predicted")
        verdict = ", ".join(["aborted" if audit.error else run.status, *notes])
        tally[verdict] += 1
        if verdict != "match, close":
            print(f"{path}: {verdict}: {audit.error or run.reason}", flush=True)
    print(f"{count} of {len(fitting):,} kernels:", dict(tally))


def ascend(python, folder):
    def cores(audit):
        return audit.launch.blocks if audit.launch else 0

    tally = Counter()
    for path, kernel in kernels_of(folder):
        if kernel.process != "aicore":
            continue
        try:
            checked, blind = akgfix.fix(kernel, akg=python, timeout=60), akgfix.fix(kernel)
        except akgfix.AkgfixError as error:
            tally["refused"] += 1
            print(f"{path}: {error}", flush=True)
            continue
        before = cores(checked.before)
        tally["kernels"] += 1
        tally.update({finding.code for finding in checked.reasons})
        for finding in checked.reasons:
            print(f"{path}: {finding.message}", flush=True)
        for how, fix in (("with AKG", checked), ("without", blind)):
            if fix.changed:
                after = cores(fix.after or akgfix.audit(fix.kernel, akg=python, timeout=60))
                change = "more" if after > before else "fewer" if after < before else "as many"
                tally[f"{change} cores, {how}"] += 1
                print(f"{path}: {before} to {after} cores, {how}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    {"cpu": cpu, "ascend": ascend}[sys.argv[1]](*sys.argv[2:])
