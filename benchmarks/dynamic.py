"""A dynamic transformer's kernels, with sizes given at run time, beside their static twins.

    python benchmarks/dynamic.py CACHE [--batch N] [--length N]

CACHE is that of a transformer trained with dynamic shapes. A twin is the same kernel with its
symbols bound before it is planned. Both run on one thread and the same buffers, in turns, and are
called from a loop in C, so that no cost of Python's hides a difference.
"""

import argparse
import ctypes
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, geometric_mean

import akgfix
from akgfix.codegen.c import c_source
from akgfix.ir.sizes import name_of, substituted
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import plan_for
from akgfix.runtime import toolchain
from akgfix.runtime.features import widest_target

ROUNDS, SECONDS = 15, 2e-3
CLASSES = 10  # a narrower tensor has a row for each sample, and a wider one for each token
LOOP = """
void repeat(void *const *buffers, const int64_t *sizes, int count) {
  __typeof__(akgfix_kernel) *volatile kernel = akgfix_kernel;
  for (int n = 0; n < count; ++n) kernel(ARGUMENTS);
}
"""


def sizes_in_training(kernel, batch, length):
    sizes = {}
    for shape in (tensor.shape for tensor in kernel.inputs):
        by_token = len(shape) == 2 and not name_of(shape[1]) and shape[1] > CLASSES
        real = (batch * length if by_token else batch, length, length)
        sizes |= {name_of(n): size for n, size in zip(shape, real, strict=False) if name_of(n)}
    return sizes


def caller(kernel, sizes, arrays):
    """A function that runs the kernel so many times. `arrays` keeps the buffers, by name."""
    source = c_source(mapped_for(plan_for(kernel, widest_target())), kernel.name)
    pointers = []
    for tensor in source.buffers:
        size = substituted(tensor.nbytes, sizes.get)
        array = arrays.setdefault((tensor.name, size), np.full(size // 4 + 1, 0.5, np.float32))
        pointers.append(array.ctypes.data)
    given = [sizes[name] for name in kernel.symbols]
    repeat = ctypes.CDLL(toolchain.build(source.text + LOOP)).repeat
    buffers = (ctypes.c_void_p * len(pointers))(*pointers)
    return partial(repeat, buffers, (ctypes.c_int64 * len(given))(*given))


def seconds(dynamic, static):
    count = max(int(SECONDS / (best_time(partial(static, 16), 3) / 16)), 1)
    calls = [partial(one, count) for one in (dynamic, static)]
    rounds = [[best_time(call, 1) / count for call in calls] for _ in range(ROUNDS)]
    return tuple(map(min, zip(*rounds, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--length", type=int, default=32)
    args, times = parser.parse_args(), []
    print("| Kernel | Sizes | Dynamic, ns | Static, ns | Ratio |\n|---|---|---:|---:|---:|")
    for path in sorted(args.cache.rglob("*.info")):
        if not (kernel := akgfix.load(path)).symbols:
            continue
        sizes, arrays = sizes_in_training(kernel, args.batch, args.length), {}
        twin = akgfix.load(path, shape=sizes)
        ours, theirs = seconds(caller(kernel, sizes, arrays), caller(twin, sizes, arrays))
        times.append((ours, theirs))
        name, shown = kernel.name.rpartition("_")[0], ", ".join(map(str, sizes.values()))
        print(f"| {name} | {shown} | {1e9 * ours:.0f} | {1e9 * theirs:.0f} | {ours / theirs:.2f} |")
    ratios, (ours, theirs) = [a / b for a, b in times], map(sum, zip(*times, strict=True))
    print(f"\n{len(times)} kernels: {ours / theirs:.2f}x in all, and {geometric_mean(ratios):.2f}x")
    print(
        f"in the mean. {sum(r > 1.3 for r in ratios)} are over 1.3x, the worst {max(ratios):.2f}x."
    )


if __name__ == "__main__":
    main()
