"""The figures of gpu.py where there is no GPU. They are estimates, for an H200.

python benchmarks/gpu_estimate.py SAMPLE [--rows FILE.jsonl]
"""

import argparse
import json
from pathlib import Path

from common import by_kind, cached_kernels, kind_of, ratio

import akgfix
from akgfix.binaries.own import own_estimate, own_schedule


def estimated(entry, kernel):
    theirs, own = akgfix.audit(entry.path).estimate, own_schedule(kernel)
    ours = own_estimate(own, theirs.card) if own.launches == 1 else None
    times = {"akg": theirs.seconds, "ours": ours and ours.seconds, "limit": theirs.limit_seconds}
    return {
        "kernel": kernel.name,
        "kind": kind_of(kernel),
        "most": ours and ours.costliest,
        **times,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sample", type=Path)
    parser.add_argument("--rows", type=Path, help="write each kernel's estimates here")
    args = parser.parse_args()
    rows = [estimated(*job) for job in cached_kernels(args.sample)]
    print("| Kind | Kernels | AKG's estimate / ours | Ours, of the limit | AKG, of the limit |")
    print("|---|---:|---:|---:|---:|")
    pairs = (("akg", "ours"), ("limit", "ours"), ("limit", "akg"))
    for kind, its_rows in by_kind([row for row in rows if row["kind"] != "product"]):
        print(f"| {kind} | {len(its_rows)} | {' | '.join(ratio(its_rows, *p) for p in pairs)} |")
    print(f"\n{sum(bool(row['ours']) for row in rows)} of {len(rows)} take one launch")
    if args.rows:
        args.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
