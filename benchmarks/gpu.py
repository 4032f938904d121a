"""Our CUDA beside AKG's and torch.compile, and beside a kernel that only streams the same bytes.

    python benchmarks/gpu.py SAMPLE [--torch] [--rows FILE.jsonl]

SAMPLE comes from sample.py. It needs a GPU, PyTorch, nvcc and the cuda extra. Ours is the PTX that
`apply` would install, and AKG's is compiled under the same cap on registers. A time is the median
over replays of a graph of launches, on copies of the buffers that rotate past the L2 cache. The
limit of a kernel is the least time of all, the streaming kernel's included.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
from ctypes import c_long, c_void_p
from functools import partial
from pathlib import Path

import torch
import torch_peer
from common import by_kind, cached_kernels, kind_of, ratio

from akgfix.akg.source.code import code_of
from akgfix.akg.source.run import cubin
from akgfix.binaries.own import own_cuda, own_schedule
from akgfix.codegen.cuda import cuda_source
from akgfix.mapping.cost.demand import demand_of
from akgfix.ops.arguments import arguments_of
from akgfix.poly.statements import program_of
from akgfix.runtime.driver import call, compiled, cu, loaded
from akgfix.runtime.gpu import find_gpu, register_cap
from akgfix.support.errors import UnsupportedError
from akgfix.testing.inputs import domains

ROTATED_BYTES, MOST_COPIES = 200 << 20, 64
STREAMING = """
extern "C" __global__ void streaming(const uint4 *from, uint4 *to, long reads, long writes) {
  const long first = 512L * blockIdx.x + threadIdx.x;
  uint4 words[2] = {};
  for (int n = 0; n < 2; ++n)
    if (first + 256 * n < reads) words[n] = from[first + 256 * n];
  for (int n = 0; n < 2; ++n) {
    const uint4 word = words[n];
    if (first + 256 * n < writes) to[first + 256 * n] = word;
    else if (word.x + word.y + word.z + word.w == 778) *to = word; /* so that the read stays */
  }
}"""


def prepared(sample, architecture, job):
    """For each contestant: its image, its cap, its workspace, and its launches."""
    entry, kernel = job
    own, slots, found = own_schedule(kernel), len(arguments_of(kernel).slots), {}
    if own.launches == 1:
        source = own_cuda(own)
        image, cap = compiled(source.text, "compute_75"), register_cap(source.launches[0].block[0])
    else:
        source = cuda_source(own.mapped, kernel.name)
        image, cap = compiled(source.text, architecture), None
    place = {tensor.name: n for n, tensor in enumerate(own.parameters + own.workspace)}
    launches = [
        (x.function, x.grid, x.block, [place[source.buffers[n].name] for n in x.arguments])
        for x in source.launches
    ]
    found["ours"] = image, cap, [tensor.nbytes for tensor in own.workspace], launches
    code = code_of(entry)
    with tempfile.TemporaryDirectory() as folder:
        try:
            image = cubin(code, architecture, str(sample / "include"), Path(folder)).read_bytes()
        except UnsupportedError as error:
            print(f"{kernel.name}: {error}")
            return kernel, found
    everything = list(range(slots + len(code.workspace)))
    launch = f"{kernel.name}_kernel0", code.launch.grid, code.launch.block, everything
    return kernel, found | {"akg": (image, None, code.workspace, [launch])}


def copies_for(moved):
    return min(-(-ROTATED_BYTES // moved), MOST_COPIES)


def seconds(run, copies):
    """`run` takes the number of a copy of the buffers."""

    def replays(runs, count):
        graph, times = torch.cuda.CUDAGraph(), []
        with torch.cuda.graph(graph):
            for n in range(runs):
                run(n % copies)
        for _ in range(count):
            start, end = torch.cuda.Event(True), torch.cuda.Event(True)
            start.record(), graph.replay(), end.record(), end.synchronize()
            times.append(start.elapsed_time(end) / 1000 / runs)
        return times

    once = min(replays(1, 2))
    runs = copies * -(-(64 if once < 1e-4 else 4) // copies)
    return once if once > 3e-3 else statistics.median(replays(runs, 6)[1:])


def launch(function, grid, block, values, types):
    stream = torch.cuda.current_stream().cuda_stream
    call(cu.cuLaunchKernel, function, *grid, *block, 0, stream, (tuple(values), tuple(types)), 0)


def raw(size):
    return torch.zeros(max(size, 16), dtype=torch.uint8, device="cuda")


def initial(kernel):
    arguments, wanted, buffers = arguments_of(kernel), domains(kernel), []
    for slot in arguments.slots:
        dtype = torch_peer.dtype_of(slot)
        low, high = wanted.get(slot.name) or ((0.25, 1.25) if slot.dtype.is_float else (0, 2))
        values = torch.rand(slot.size, device="cuda") * (high - low) + low
        is_given = slot in arguments.inputs and slot.name not in arguments.zeroed
        buffers.append((values if is_given else torch.zeros_like(values)).to(dtype))
    return buffers


def share_apart(ours, theirs):
    """A coarse check that both did the same work. `verify` and `apply` make the fine one."""
    a, b = (
        torch.nan_to_num(x.to(torch.cfloat if x.is_complex() else torch.float))
        for x in (ours, theirs)
    )
    return float(((a - b).abs() > 0.03 * (a.abs() + a.abs().mean())).float().mean())


def measured(kernel, contestants, streaming):
    moved = demand_of(kernel, program_of(kernel)).bytes
    row, results = {"kernel": kernel.name, "kind": kind_of(kernel), "bytes": moved}, {}
    arguments, clean, copies = arguments_of(kernel), initial(kernel), copies_for(moved)
    seen = [n for n, slot in enumerate(arguments.slots) if slot.name in arguments.results]
    for name, (image, cap, workspace, launches) in contestants.items():
        module = loaded(image, cap)
        sets = [[*(x.clone() for x in clean), *map(raw, workspace)] for _ in range(copies)]
        calls = [(call(cu.cuModuleGetFunction, module, f.encode()), *rest) for f, *rest in launches]

        def run(n, sets=sets, calls=calls):
            for function, grid, block, positions in calls:
                pointers = [sets[n][position].data_ptr() for position in positions]
                launch(function, grid, block, pointers, [c_void_p] * len(pointers))

        run(0)
        results[name] = [sets[0][n].clone() for n in seen]
        row |= {name: seconds(run, copies), f"{name}_launches": len(launches)}
        del sets, run
    if "akg" in results:
        row["apart"] = max(map(share_apart, results["ours"], results["akg"]))
    written = [
        s for s in arguments.slots if s.name in arguments.results.keys() - arguments.optional
    ]
    writes = sum(slot.nbytes for slot in written) // 16
    reads = max(moved // 16 - writes, 0)
    pairs = [(raw(16 * reads).fill_(1), raw(16 * writes)) for _ in range(copies)]
    grid, types = (-(-max(reads, writes) // 512), 1, 1), [c_void_p, c_void_p, c_long, c_long]

    def stream(n):
        launch(
            streaming, grid, (256, 1, 1), [*(x.data_ptr() for x in pairs[n]), reads, writes], types
        )

    return row | {"streaming": seconds(stream, copies)}


def torch_times(kernels, barrier, lock):
    """Workers compile side by side, and then time one at a time."""
    ready = []
    for kernel in filter(torch_peer.can_translate, kernels):
        with lock:  # the memory that tuning takes
            tensors = torch_peer.arguments(kernel, "cuda")
        try:
            function = torch_peer.compiled(kernel, "cuda")
            function(*tensors)
            ready.append((kernel, function))
        except Exception as error:
            print(f"{kernel.name}: torch.compile fails: {str(error)[:200]}")
        del tensors
        torch.cuda.empty_cache()
    torch.cuda.synchronize()
    barrier.wait()
    found = {}
    with lock:
        for kernel, function in ready:
            copies = copies_for(demand_of(kernel, program_of(kernel)).bytes)
            sets = [torch_peer.arguments(kernel, "cuda") for _ in range(copies)]
            found[kernel.name] = seconds(lambda n, f=function, sets=sets: f(*sets[n]), copies)
            del sets
            torch.cuda.empty_cache()
    return found


def report(rows):
    for row in rows:
        row["limit"] = min(row.get(name, 9) for name in ("streaming", "ours", "akg", "torch"))
    print("| Kind | Kernels | AKG's time / ours | `torch.compile`'s / ours ", end="")
    print("| Ours, of the limit | AKG, of the limit |\n|---|---:|---:|---:|---:|---:|")
    pairs = (("akg", "ours"), ("torch", "ours"), ("limit", "ours"), ("limit", "akg"))
    for kind, its_rows in by_kind(rows):
        print(f"| {kind} | {len(its_rows)} | {' | '.join(ratio(its_rows, *p) for p in pairs)} |")
    print(f"\n{sum(row['ours_launches'] == 1 for row in rows)} of {len(rows)} take one launch")
    print(
        "far from AKG's results:", *(row["kernel"] for row in rows if row.get("apart", 0) > 0.001)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sample", type=Path)
    parser.add_argument("--torch", action="store_true")
    parser.add_argument("--rows", type=Path, help="write each kernel's times here")
    args, gpu = parser.parse_args(), find_gpu()
    if isinstance(gpu, str):
        raise SystemExit(f"nothing is measured, because {gpu}")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    jobs, spawn = cached_kernels(args.sample), multiprocessing.get_context("spawn")
    torch.zeros(1, device="cuda")
    module = loaded(compiled(STREAMING, gpu.architecture))
    streaming, count = call(cu.cuModuleGetFunction, module, b"streaming"), os.cpu_count()
    with spawn.Pool(count) as pool, spawn.Manager() as shared:
        ready = pool.map(partial(prepared, args.sample, gpu.architecture), jobs, 1)
        rows = [measured(kernel, contestants, streaming) for kernel, contestants in ready]
        if args.torch:
            torch.cuda.empty_cache()
            work = partial(torch_times, barrier=shared.Barrier(count), lock=shared.Lock())
            shares = [[kernel for _, kernel in jobs[n::count]] for n in range(count)]
            times = {name: t for found in pool.map(work, shares, 1) for name, t in found.items()}
            rows = [
                row | {"torch": times[row["kernel"]]} if row["kernel"] in times else row
                for row in rows
            ]
    print(gpu.name)
    report(rows)
    if args.rows:
        args.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
