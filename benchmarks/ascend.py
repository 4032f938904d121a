"""Compare the cores that AKG gives each aicore kernel, before and after `fix`.

python benchmarks/ascend.py PYTHON FOLDER
"""

import sys
from collections import Counter

import akgfix
from akgfix.formats.files import kernels_in, sources


def kernels_of(folder):
    for source in sources([folder]):
        for kernel in kernels_in(source):
            if isinstance(kernel, akgfix.Kernel) and all(op.name != "Custom" for op in kernel.ops):
                yield source.path, kernel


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
    ascend(*sys.argv[1:])
