"""Our C beside AKG's binaries, both called as MindSpore calls them, and beside torch.compile.

    python benchmarks/cpu.py CACHE [--torch COUNT] [--rival CACHE] [--rows FILE.jsonl]

CACHE comes from sample.py, or from a network. Ours is the library that `apply` would install. The
two take turns on the same buffers, and with a mere copy of as many bytes, which is the limit. Each
time is the best of several calls. torch.compile gets one thread and writes into given outputs,
and the cost of an empty call is taken off its time.
A rival is a copy of the cache with other libraries, as after another release's `apply --all`.
"""

import argparse
import ctypes
import json
import math
import random
import tempfile
from importlib import import_module
from itertools import product
from pathlib import Path

from common import best_time, by_kind, cached_kernels, kind_of, ratio

from akgfix.akg.audit.timing import streamed_bytes
from akgfix.akg.dumps.cache import binary_of
from akgfix.binaries.own import own_binary, own_schedule
from akgfix.ops.arguments import arguments_of
from akgfix.runtime import cached
from akgfix.testing.inputs import draw

ROUNDS, SECONDS = 3, 600
MOST_PRODUCTS = 1 << 30  # multiplications of a MatMul that is timed
LEAST_FOR_TORCH = 2 << 20  # bytes. In a smaller kernel its checks of the arguments would count
TASK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
LAUNCHER = ctypes.CFUNCTYPE(ctypes.c_int, TASK, ctypes.c_void_p, ctypes.c_int)
ON_THIS_THREAD = LAUNCHER(lambda task, data, _wanted: task(0, 1, data))


def beside_akg(entry, kernel, own, rival):
    binaries = {"akg": binary_of(entry, kernel), "ours": own_binary(own)}
    if rival:
        data = (rival / f"{kernel.name}.so").read_bytes()
        binaries["rival"] = cached.Binary(data, binaries["ours"].symbol)
    row, inputs = {"kernel": kernel.name, "kind": kind_of(kernel)}, draw(kernel)
    slots = arguments_of(kernel).slots
    # The place in the turns is worth a percent or two, so each has both.
    for threads, order in product((1, 2), (list(binaries), list(binaries)[::-1])):
        turns = [binaries[who] for who in order]
        streamed = streamed_bytes(kernel)
        rounds = cached.times(turns, slots, inputs, threads, ROUNDS, SECONDS, streamed)
        for who, times in zip([*order, "copy", "copy"], zip(*rounds, strict=True), strict=True):
            row[f"{who}{threads}"] = min(*times, row.get(f"{who}{threads}", math.inf))
    return row | {"bytes": sum(slot.nbytes for slot in slots)}


def in_this_process(binary, pointers):
    """A function that calls a kernel on one thread."""
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(binary.data), file.flush()
        kernel, libc = getattr(ctypes.CDLL(file.name), binary.symbol), ctypes.CDLL(None)
    functions = (ctypes.cast(f, ctypes.c_void_p) for f in (ON_THIS_THREAD, libc.malloc, libc.free))
    host = (ctypes.c_void_p * 4)(*functions)
    arguments = (ctypes.c_void_p * (1 + len(pointers)))(ctypes.addressof(host), *pointers)
    return lambda _keep=host: kernel(arguments)


def beside_torch(kernel, own):
    import torch
    import torch_peer

    torch.set_num_threads(1)
    tensors, function = torch_peer.arguments(kernel, "cpu"), torch_peer.compiled(kernel, "cpu")
    names = [*(tensor.name for tensor in kernel.inputs), *torch_peer.written_outputs(kernel)]
    pointers = {name: tensor.data_ptr() for name, tensor in zip(names, tensors, strict=True)}
    unread = (tensor for tensor in own.parameters if tensor.name not in pointers)
    spare = {t.name: ctypes.create_string_buffer(t.nbytes) for t in unread}
    pointers = {name: ctypes.addressof(buffer) for name, buffer in spare.items()} | pointers
    ours = in_this_process(own_binary(own), [pointers[t.name] for t in own.parameters])
    empty, one = torch.compile(lambda x: x.add_(1), dynamic=False), torch.zeros(1)
    calls = {"torch": lambda: function(*tensors), "ours": ours, "call": lambda: empty(one)}
    rounds = [{name: best_time(call, 4) for name, call in calls.items()} for _ in range(ROUNDS)]
    best = {name: min(times[name] for times in rounds) for name in calls}
    return {"torch": best["torch"] - best["call"], "ours": best["ours"]}


def report(rows):
    rows = [row | {"torch": None} if row["bytes"] < LEAST_FOR_TORCH else row for row in rows]
    print("| Kind | Kernels | AKG's time / ours | With two threads | Ours over 1.5x AKG's ", end="")
    print("| AKG's / a copy's | Ours / a copy's | `torch.compile`'s / ours |\n|---" + "|---:" * 7)
    for kind, its_rows in by_kind(rows):
        slow = sum(row["ours1"] > 1.5 * row["akg1"] for row in its_rows)
        one, two = ratio(its_rows, "akg1", "ours1"), ratio(its_rows, "akg2", "ours2")
        pairs = (("akg1", "copy1"), ("ours1", "copy1"), ("torch", "ours"))
        others = " | ".join(ratio(its_rows, *pair) for pair in pairs)
        print(f"| {kind} | {len(its_rows)} | {one} | {two} | {slow} | {others} |")
    theirs, ours = ratio(rows, "akg1", "akg2"), ratio(rows, "ours1", "ours2")
    print(f"\nThe second thread gives AKG {theirs}x, and us {ours}x.")
    for threads in (1, 2):
        theirs, ours = (sum(row[f"{who}{threads}"] for row in rows) for who in ("akg", "ours"))
        print(f"In all, on {threads}: AKG {1e3 * theirs:.3f} ms, ours {1e3 * ours:.3f} ms.")
        if share := ratio(rows, f"ours{threads}", f"rival{threads}"):
            print(f"Our time over the rival's, on {threads}: {share}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path)
    parser.add_argument("--torch", type=int, default=0, metavar="COUNT", help="so many, at random")
    parser.add_argument("--rival", type=Path, metavar="CACHE", help="time its libraries too")
    parser.add_argument("--rows", type=Path, help="write each kernel's times here")
    args, rows = parser.parse_args(), []
    jobs, left = cached_kernels(args.cache), args.torch
    random.Random(0).shuffle(jobs)
    for entry, kernel in jobs:
        own = own_schedule(kernel)
        if max(s.box_size for s in own.mapped.program.statements) > MOST_PRODUCTS:
            print(f"{kernel.name} is left out, as too large a product")
            continue
        rows.append(beside_akg(entry, kernel, own, args.rival))
        if left and import_module("torch_peer").can_translate(kernel):
            rows[-1] |= beside_torch(kernel, own)
            left -= 1
    report(rows)
    if args.rows:
        args.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
