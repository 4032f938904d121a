"""mutants.py COUNT [FIRST]: the prover against enumeration and execution, on broken schedules.

Each of COUNT seeded mutants is judged by the prover and by listing its events. One that is proved,
and can be printed, is also compiled and run against NumPy.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests import mutants


def main() -> int:
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    kinds = list(mutants.KINDS)
    tallies = {kind: Counter[str]() for kind in kinds}
    for number in range(first, first + count):
        kind, seed = kinds[number % len(kinds)], number // len(kinds)
        case = mutants.mutant(kind, seed)
        verdicts = mutants.judged(case)
        statuses = {ours for ours, _ in verdicts}
        status = next(s for s in ("refuted", "unknown", "proved") if s in statuses | {"proved"})
        ran = status == "proved" and case.machine is not None
        faults = ["differs"] if any(ours != theirs for ours, theirs in verdicts) else []
        if ran:
            tallies[kind]["ran"] += 1
            if not mutants.matches(case):
                faults.append("mismatches")
        tallies[kind].update([status, *faults])
        if faults:
            print(f"{kind}, seed {seed}: {faults} {verdicts}", flush=True)
    columns = ("proved", "refuted", "unknown", "differs", "ran", "mismatches")
    total = sum(tallies.values(), Counter[str]())
    print(f"{'':26}", *(f"{column:>10}" for column in columns))
    for name, tally in (*tallies.items(), ("all", total)):
        print(f"{name:26}", *(f"{tally[column]:10}" for column in columns))
    return int(bool(total["differs"] or total["mismatches"]))


if __name__ == "__main__":
    sys.exit(main())
