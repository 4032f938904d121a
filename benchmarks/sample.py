"""Compile a seeded random sample of real kernels with AKG, into a folder like MindSpore's cache.

    python benchmarks/sample.py CORPUS OUT --akg PYTHON --process cpu|cuda [--half tuning]

cpu.py and gpu.py time what is in OUT. The corpus is cut in two by a hash of each file. The
strategies were tuned on one half, so figures come from the other.
"""

import argparse
import random
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

from common import for_cpu

import akgfix
from akgfix.akg.compiler.runner import Akg
from akgfix.mapping.cost.demand import demand_of
from akgfix.poly.statements import program_of

HALVES = ("tuning", "held-out")
LEAST = {"cpu": 64 << 10, "cuda": 1 << 20}  # bytes that a kernel moves
MOST = {"cpu": 1 << 30, "cuda": 6 << 30}  # bytes of its arguments


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--akg", metavar="PYTHON", required=True)
    parser.add_argument("--process", choices=LEAST, required=True)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    paths = sorted(args.corpus.rglob("*.info"))
    paths = [p for p in paths if HALVES[zlib.crc32(p.read_bytes()) % 2] == args.half]
    random.Random(args.seed).shuffle(paths)
    akg, built, failed = Akg(args.akg, 40), 0, 0
    for path in paths:
        kernel = replace(akgfix.load(path), name=path.stem)
        size = sum(tensor.nbytes for tensor in (*kernel.inputs, *kernel.outputs))
        if kernel.process != "cuda" or any(op.name == "Custom" for op in kernel.ops):
            continue
        moved = demand_of(kernel, program_of(kernel)).bytes
        if moved < LEAST[args.process] or size > MOST[args.process]:
            continue
        kernel = for_cpu(kernel, "avx") if args.process == "cpu" else kernel
        with akg.compile(kernel) as compiled:
            if compiled.error:
                failed += 1
                continue
            meta = next(compiled.folder.glob("*kernel_meta"))
            akgfix.save(replace(kernel, name=compiled.name), meta / f"{compiled.name}.info")
            shutil.copytree(meta, args.out / "akg_kernel_meta", dirs_exist_ok=True)
        if (built := built + 1) == args.count:
            break
    if args.process == "cuda":
        shutil.copytree(akg.headers, args.out / "include", dirs_exist_ok=True)
    print(f"{built} kernels; AKG failed on {failed} more")


if __name__ == "__main__":
    main()
