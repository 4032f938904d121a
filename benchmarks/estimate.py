"""estimate.py report|fit TIMES CORPUS SOURCES TUNED: the estimate, against times on a GPU.

TIMES is a table with the columns `file` (under CORPUS), `variant`, `us`, `limit_us` and `attrs`.
The variant `akg` is AKG's own kernel, and `tune0` is AKG's kernel under `attrs`. SOURCES has a
folder for each kernel, named after its file, with what AKG wrote under MS_DEV_DUMP_CODE=on. TUNED
has the same for the kernels under `attrs`.

report  prints the figures of the kernels that are held out, and of those that are fitted to
fit     prints the constants for akgfix/mapping/cost/model.py, and the figures under them

A third of the kernels are held out, by a hash of their files' names.
"""

import csv
import json
import math
import sys
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from common import geometric_mean

import akgfix
from akgfix.akg.rules.speed import gains, is_slow
from akgfix.ir.gpus import MEASURED
from akgfix.mapping.cost.model import FITTED, Work, estimate

ASSUMED = ("product",)  # kernels with products are left out here


@dataclass(frozen=True)
class Timed:
    file: str
    us: float
    limit_us: float
    audited: Work
    predicted: Work
    tuned_us: float | None
    tuned: Work | None
    sketched: Work | None  # of the setting, where that is known without AKG

    @property
    def is_held_out(self):
        return zlib.crc32(self.file.encode()) % 3 == 0

    def loses(self, times, us):
        return self.us > times * self.limit_us and self.us - self.limit_us > us


def audited(folder, name):
    return akgfix.audit(Path(folder, Path(name).stem)).estimate.work


def read(table, corpus, sources, tuned):
    with open(table, newline="") as file:
        rows = {(r["file"], r["variant"]): r for r in csv.DictReader(file, delimiter="\t")}
    for (name, variant), row in rows.items():
        if variant != "akg":
            continue
        kernel = akgfix.load(Path(corpus, name))
        if any(op.name in ("MatMul", "BatchMatMul", "Conv2D", "Custom") for op in kernel.ops):
            continue
        setting = rows.get((name, "tune0"))
        times = akgfix.tune(kernel, check=json.loads(setting["attrs"])).estimates if setting else ()
        yield Timed(
            file=name,
            us=float(row["us"]),
            limit_us=float(row["limit_us"]),
            audited=audited(sources, name),
            predicted=akgfix.analyze(kernel).estimate.work,
            tuned_us=setting and float(setting["us"]),
            tuned=setting and audited(tuned, name),
            sketched=times[1].work if times else None,
        )


def share(part, whole):
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def report(kernels, constants):
    def time(work):
        return estimate(work, MEASURED, constants)

    for command, which in (("audit", "audited"), ("analyze", "predicted")):
        pairs = [(k, time(getattr(k, which))) for k in kernels]
        near = sum(1 / 1.3 <= t.seconds * 1e6 / k.us <= 1.3 for k, t in pairs)
        warned = [is_slow(t) for k, t in pairs if k.loses(2, 5)]
        right = [k.loses(1.5, 2) for k, t in pairs if is_slow(t)]
        print(f"  {command}: within 1.3x {share(near, len(pairs))};", end=" ")
        print(f"slow kernels warned of {share(sum(warned), len(warned))};", end=" ")
        print(f"warnings right {share(sum(right), len(right))}")
    settings = [k for k in kernels if k.tuned_us]
    gainers = sum(k.us > 1.1 * k.tuned_us for k in settings)
    for how, works in (
        ("with AKG", [(k, k.audited, k.tuned) for k in settings]),
        ("without", [(k, k.predicted, k.sketched) for k in settings if k.sketched]),
    ):
        taken = [k.us / k.tuned_us for k, own, tuned in works if gains(time(own), time(tuned))]
        print(
            f"  settings, {how}: accepts {share(len(taken), len(settings))},",
            f"and of those that gain 10% {share(sum(r > 1.1 for r in taken), gainers)};",
            f"they are {geometric_mean(taken):.2f}x AKG's default,",
            f"and {sum(r < 1 / 1.1 for r in taken)} lose 10%",
        )


def fit(kernels):
    """Least squares on the logarithms, with a loss that lets a few kernels be far off."""
    from scipy.optimize import least_squares

    start = {name: value for name, value in asdict(FITTED).items() if name not in ASSUMED}

    def constants(logs):
        return replace(FITTED, **dict(zip(start, map(math.exp, logs), strict=True)))

    def residuals(logs):
        c, found = constants(logs), []

        def error(work, us):
            return math.log(estimate(work, MEASURED, c).seconds * 1e6 / us)

        for k in kernels:
            found.append(error(k.audited, k.us))
            found += [error(k.tuned, k.tuned_us)] if k.tuned else []
        return found

    logs = list(map(math.log, start.values()))
    return constants(least_squares(residuals, logs, loss="soft_l1", f_scale=0.1, ftol=1e-5).x)


def main(task, *paths):
    kernels, constants = list(read(*paths)), FITTED
    fitting = [k for k in kernels if not k.is_held_out]
    if task == "fit":
        constants = fit(fitting)
        print(*(f"{name} = {value:.3g}" for name, value in asdict(constants).items()), sep="\n")
    for title, part in (
        ("fitted to", fitting),
        ("held out", [k for k in kernels if k.is_held_out]),
    ):
        print(title)
        report(part, constants)


if __name__ == "__main__":
    main(*sys.argv[1:])
