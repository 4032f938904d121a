"""What became of a watched kernel: its findings, its times, and its files."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from akgfix.akg.audit.blame import with_run
from akgfix.akg.audit.kernel import audit_dump
from akgfix.akg.audit.timing import copy_seconds, faster, paces
from akgfix.akg.dumps.cache import binary_of
from akgfix.akg.dumps.files import Dump
from akgfix.akg.rules.renamed import changed_meanings
from akgfix.akg.rules.unfuse import keep_out
from akgfix.binaries.own import own_binary, own_schedule
from akgfix.ir.findings import Finding, finding
from akgfix.live.watch.checks import Watched
from akgfix.network.logs import Logged
from akgfix.render.where import where_text
from akgfix.support.errors import AkgfixError
from akgfix.support.files import make_folder, read_bytes, write_atomically


def kept(info: Path, folder: Path) -> Path:
    """A copy of a kernel's files, as a cache has them."""
    make_folder(folder)
    for file in filter(Path.exists, map(info.with_suffix, (".so", ".json", ".info"))):
        write_atomically(folder / file.name, read_bytes(file))
    return folder / info.name


def _entry(watched: Watched) -> Dump:
    return Dump(watched.info.parent, watched.name, (), watched.info.parent)


def _mismatch(watched: Watched) -> Finding:
    """With the operator to blame, if the kernel can be analysed."""
    assert watched.kernel
    run = watched.execution
    found = finding("mismatch", None, run.evidence, witness=run.witness(watched.kernel))
    with suppress(AkgfixError):
        audit = replace(audit_dump(_entry(watched)), execution=run)
        found = with_run(audit, is_full=False).findings[-1]
    remedy = f"run the script under akgfix exec, or {keep_out(watched.kernel, found)}"
    return replace(
        found, message=f"in call {watched.last_checked:,}, {found.message}", remedy=remedy
    )


def _special(watched: Watched) -> Finding:
    counts = watched.counts
    message = (
        f"in call {counts.special_call:,}, it makes an infinity or a NaN in "
        f"{watched.slots[counts.special_slot].tensor.name}, and its inputs are finite"
    )
    return finding("not-finite", None, message)


def _from(watched: Watched) -> str:
    return f" ({text})" if (text := where_text(watched.where)) else ""


def wrong_lines(watched: Watched) -> list[str]:
    found = _mismatch(watched)
    return [
        f"akgfix: wrong: {watched.name}{_from(watched)}",
        f"  {found.message}",
        f"  {found.remedy}",
    ]


def special_line(watched: Watched) -> str:
    return f"first not finite: {watched.name}{_from(watched)}: {_special(watched).message}"


def logged(watched: Watched, run_seconds: float) -> Logged:
    counts, findings = watched.counts, []
    findings += [_mismatch(watched)] if watched.is_wrong else []
    findings += changed_meanings(watched.kernel) if watched.kernel else []
    findings += [_special(watched)] if counts.special_call else []
    seconds = counts.nanoseconds / 1e9
    return Logged(
        kernel=watched.name,
        file=str(watched.info),
        where=watched.where,
        calls=counts.calls,
        checked_calls=watched.checked,
        seconds=seconds,
        least_seconds=counts.least / 1e9,
        share=seconds / run_seconds if run_seconds > 0 else 0,
        execution=watched.execution.status,
        execution_reason=watched.execution.reason,
        findings=tuple(findings),
        inputs=watched.saved or None,
        why=watched.entry.why,
    )


def with_limit(watched: Watched, log: Logged) -> Logged:
    """The time that the bytes of its calls need."""
    if watched.kernel and log.calls:
        with suppress(AkgfixError):
            limit = min(copy_seconds(watched.kernel), log.least_seconds)
            return replace(log, limit_seconds=log.calls * limit)
    return log


def with_gain(watched: Watched, log: Logged) -> Logged:
    """akgfix's code and AKG's are timed by themselves, and their ratio is taken for the run's."""
    if kernel := watched.kernel:
        with suppress(AkgfixError):
            binaries = [binary_of(_entry(watched), kernel), own_binary(own_schedule(kernel))]
            theirs, ours = (pace.seconds for pace in paces(kernel, binaries))
            saved = min(log.calls * (theirs - ours), log.seconds * (1 - ours / theirs))
            return replace(log, exec_saves_seconds=saved if faster(ours, theirs) else 0.0)
    return log
