"""PR 778 on a GPU: as AKG compiles it, as AKG compiles it after `fix`, and as akgfix emits it.

Each is set against a device-to-device copy that moves as many bytes. It needs the cuda extra, and
nvcc for AKG's kernels.
"""

import argparse
import sys

from common import FIXTURES

import akgfix
from akgfix.akg.audit.timing import timed
from akgfix.runtime.backends import runner_for
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.testing.inputs import draw


def copy_seconds(moved):
    """A copy reads half of the bytes that it moves, and writes the other half."""
    from akgfix.runtime.driver import call, cu, open_gpu, timed

    open_gpu()
    source, target = (call(cu.cuMemAlloc, moved // 2) for _ in range(2))
    return timed(lambda stream: call(cu.cuMemcpyDtoDAsync, target, source, moved // 2, stream))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--akg", metavar="PYTHON", help="an interpreter with AKG")
    akg, gpu = parser.parse_args().akg, find_gpu()
    if not isinstance(gpu, Gpu):
        sys.exit(f"nothing is measured, because {gpu}")
    kernel, rows = akgfix.load(FIXTURES / "pr778.json"), {}
    for label, version in (
        (("AKG", kernel), ("AKG after fix", akgfix.fix(kernel).kernel)) if akg else ()
    ):
        audit = timed(akgfix.audit(version, akg=akg), version)
        rows[label] = audit.seconds or audit.error or audit.why_untimed
    runner = runner_for(akgfix.analyze(kernel).plan, kernel.name, "cuda")
    rows["akgfix"] = runner.run(draw(kernel), ())[1].seconds
    moved = sum(tensor.nbytes for tensor in (*kernel.inputs, *kernel.outputs))
    rows["copy"] = copy = copy_seconds(moved)

    print(f"{gpu.name}, {moved / 1e6:.0f} MB\n")
    print("| kernel | ms | GB/s | of the copy |\n|---|---:|---:|---:|")
    for label, time in rows.items():
        if isinstance(time, str):
            print(f"| {label} | {time} | | |")
        else:
            print(f"| {label} | {1e3 * time:.3f} | {moved / time / 1e9:.0f} | {copy / time:.1%} |")


if __name__ == "__main__":
    main()
