"""Judge a cached kernel, and choose what should replace it."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from akgfix.akg.audit.code import with_special_values
from akgfix.akg.audit.execution import executed
from akgfix.akg.audit.kernel import audit_dump, audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.dumps.cache import meta_of, ptx_of
from akgfix.akg.dumps.files import Dump
from akgfix.ir.graph import Kernel
from akgfix.ops import OPERATORS
from akgfix.repair.apply import cpu, cuda
from akgfix.repair.apply.candidates import TITLES, Cached, Maker, Race, Replacement
from akgfix.repair.apply.options import Options
from akgfix.repair.fix.checked import fix
from akgfix.repair.tune.search import tune
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.support.errors import AkgfixError, UnsupportedError
from akgfix.support.units import duration

ON_ASCEND = (
    "it is for Ascend, where akgfix has no code and runs none; "
    "akgfix fix rewrites such kernels, for AKG to compile"
)


@dataclass(frozen=True, eq=False)
class Selection:
    why: str
    candidate: Replacement | None = None
    race: Race | None = None
    is_raced: bool = False  # the cached kernel is kept because it was timed as no slower


def examined(entry: Dump, options: Options) -> Cached:
    audit = audit_dump(entry)
    kernel, akg = audit.kernel, options.akg
    assert kernel
    if kernel.process == "aicore":
        raise UnsupportedError(ON_ASCEND)
    if audit.error:
        return Cached(entry, kernel, audit, _new_meta(kernel))
    if kernel.process == "cuda":
        ptx = ptx_of(entry)
        if akg and not audit.code and not audit.replaced:
            # The cache has no source. This one is taken for it if it has the same launch.
            again = audit_kernel(kernel, akg)
            audit = replace(again, ptx=ptx) if again.launch == audit.launch else audit
    headers = akg.headers if akg and audit.code else ""
    if kernel.process == "cpu" and (dump := options.dumps.get(Path(entry.path).resolve())):
        audit = _with_proof_of(dump, audit)
    audit = executed(with_estimate(audit, options.card), headers, options.run)
    audit = audit if options.run.finite_only else with_special_values(audit)
    return Cached(entry, kernel, audit, meta_of(entry))


def _with_proof_of(dump: Dump, audit: Audit) -> Audit:
    """What `audit` knows from the dump. A damaged one is no reason to leave a kernel unrepaired."""
    try:
        dumped = audit_dump(dump)
    except AkgfixError:
        return audit
    if dumped.error or not dumped.code_proof.witnesses + dumped.code_proof.specials:
        return audit
    errors = (finding for finding in dumped.findings if finding.severity == "error")
    return replace(audit, code_proof=dumped.code_proof, findings=(*errors, *audit.findings))


def _new_meta(kernel: Kernel) -> dict[str, str]:
    if kernel.process == "cuda":
        return {"kernelName": f"{kernel.name}_kernel0"}
    return {"kernelName": f"{kernel.name}_kernel", "threadNumber": "null"}


def standing(cached: Cached) -> str:
    """What is known of the cached kernel, as the start of a reason."""
    run = cached.audit.execution
    if cached.audit.error:
        return "AKG failed on it, and left only its .info file"
    if cached.fault:
        where = " at special values" if run and run.only_special else ""
        return f"it is wrong{where} ({cached.fault})"
    if cached.suspicion:
        return f"it is predicted to be wrong ({cached.suspicion.removeprefix('predicted: ')})"
    assert run
    known = "it matches the reference" if cached.matches else f"it was not checked ({run.reason})"
    if cached.matches and run.finite_only:
        known += " on finite values"
    return f"{known}, but {cached.risk}" if cached.risk else known


def choose(cached: Cached, options: Options) -> Selection:
    kernel, known = cached.kernel, standing(cached)
    must_go = cached.is_wrong or bool(cached.risk)
    # Our own function is akgfix_kernel.
    if not (kernel.name.isascii() and kernel.name.isidentifier()) or kernel.name == "akgfix":
        return Selection(f"{known}; its name is unfit for a C function")
    if not (must_go or options.all) and any(
        OPERATORS[op.name].family == "contraction" for op in kernel.ops
    ):
        return Selection(f"{known}; MatMul and Conv2D are left to AKG")
    if (
        not (must_go or options.all)
        and kernel.process == "cuda"
        and not isinstance(gpu := find_gpu(), Gpu)
    ):
        return Selection(f"{known}; only a run on a GPU could show a gain, and {gpu}")
    race = cpu.race if kernel.process == "cpu" else cuda.race
    notes, runners = [], []
    for by, make in _makers(cached, options, must_go):
        try:
            if candidate := make():
                runners.append((candidate, _raced(race, cached, candidate)))
        except AkgfixError as error:
            notes.append(f"{TITLES[by]} is no candidate, as {error}")
    is_raced = bool(runners) and not notes
    is_raced &= all(isinstance(r, Race) and not r.is_stalled for _, r in runners)
    for candidate, result in sorted(
        runners, key=lambda runner: _rank(runner[0], runner[1], options)
    ):
        timed = result if isinstance(result, Race) else None
        is_wanted = must_go or (options.all and candidate.by == "akgfix")
        if not is_wanted and not (timed and timed.is_won):
            verdict = f"{timed.lack}: it " if timed else ""
            notes.append(f"{candidate.title} {verdict}{_times(result)}")
            continue
        try:
            evidence = candidate.checked()
        except UnsupportedError as error:
            notes.append(f"{candidate.title} is turned down: {error}")
            is_raced = False
            continue
        return Selection(
            f"{known}; {candidate.title} {evidence}; it {_times(result)}", candidate, timed
        )
    best = min((r for _, r in runners if isinstance(r, Race)), key=lambda r: r.ratio, default=None)
    return Selection("; ".join([known, *notes]), None, best, is_raced and not must_go)


def _raced(
    race: Callable[[Cached, Replacement], Race], cached: Cached, candidate: Replacement
) -> Race | str:
    if cached.audit.error:
        return "there is nothing to compare it with"
    try:
        return race(cached, candidate)
    except UnsupportedError as error:
        return str(error)


def _rank(candidate: Replacement, result: Race | str, options: Options) -> tuple[bool, float]:
    return options.all and candidate.by != "akgfix", result.ratio if isinstance(result, Race) else 1


def _times(result: Race | str) -> str:
    if isinstance(result, str):
        return f"was not timed, as {result}"
    each = (
        f"{duration(new)} against the cached {duration(old)} {how}"
        for how, (old, new) in result.times.items()
    )
    text = f"takes {', and '.join(each)}"
    if result.is_stalled:
        text += ", while other work on this machine kept more threads waiting"
    return text


def _makers(
    cached: Cached, options: Options, must_go: bool
) -> Iterator[tuple[Maker, Callable[[], Replacement | None]]]:
    back_end = cpu if cached.kernel.process == "cpu" else cuda
    yield "akgfix", partial(back_end.own, cached, options)
    if options.akg and (cached.is_wrong or not (must_go or options.all)):
        yield "fix", partial(_fixed, cached, options)
        yield "tune", partial(_tuned, cached, options)


def _fixed(cached: Cached, options: Options) -> Replacement | None:
    fixed = fix(cached.kernel, None, options.card)
    return _compiled(cached, options, "fix", fixed.kernel, None) if fixed.changed else None


def _tuned(cached: Cached, options: Options) -> Replacement | None:
    back_end = cpu if cached.kernel.process == "cpu" else cuda
    if (
        cached.audit.error
        or not (cached.matches or cached.kernel.process == "cuda")
        or not back_end.is_worth_tuning(cached)
    ):
        return None
    tuning = tune(cached.kernel, None, options.akg, None, options.card)
    if not tuning.chosen:
        return None
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        (path := Path(folder, "repository.json")).write_text(json.dumps(tuning.merged_into({})))
        return _compiled(cached, options, "tune", cached.kernel, str(path))


def _compiled(
    cached: Cached, options: Options, by: Maker, kernel: Kernel, repository: str | None
) -> Replacement:
    assert options.akg
    from_akg = cpu.from_akg if kernel.process == "cpu" else cuda.from_akg
    with options.akg.compile(kernel, None, repository, name=kernel.name) as compiled:
        if compiled.error:
            raise UnsupportedError(f"AKG aborted: {compiled.error}")
        return from_akg(cached, options, by, compiled, kernel)
