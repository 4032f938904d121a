"""Check filters and the model of AKG against a table of what the real AKG did.

    python benchmarks/model.py TABLE.tsv [STEP]

The table has the columns file (relative to it), status, filters and vector_bytes.
"""

import csv
import resource
import sys
import time
from collections import Counter
from pathlib import Path

import akgfix
from akgfix.akg.rules.model import predict


def main(table, step=1):
    with open(table, newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[:: int(step)]
    statuses, filters, confusion, seconds = Counter(), Counter(), Counter(), []
    for row in rows:
        start = time.process_time()
        try:
            analysis = akgfix.analyze(Path(table).parent / row["file"])
        except akgfix.AkgfixError as error:
            statuses[error.status] += 1
            continue
        seconds.append(time.process_time() - start)
        statuses["ok"] += 1
        if row["filters"]:
            filters[len(analysis.filters) == int(row["filters"])] += 1
        if row["status"] == "ok":
            real, predicted = row["vector_bytes"] != "0", bool(predict(analysis).vectorized)
            confusion[real, predicted] += 1
            if real != predicted:
                print(f"missed: {row['file']} has {'vectors' if real else 'none'}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(dict(statuses), f"{1e3 * sum(seconds) / len(seconds):.0f} ms a kernel,", end=" ")
    print(f"{max(seconds):.2f} s at most, {peak} MB")
    print(f"the number of filters is AKG's for {filters[True]} of {filters.total()}")
    print("(AKG has vectors, predicted):", dict(confusion))
    print(f"right for {(confusion[True, True] + confusion[False, False]) / confusion.total():.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
