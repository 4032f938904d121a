"""Get AKG's own library for a kernel, and build the one that watches it."""

from __future__ import annotations

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from akgfix.akg.audit.cpu import why_slow
from akgfix.akg.audit.execution import MEMORY
from akgfix.akg.audit.kernel import audit_dump
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.cache import binary_of, needed_file
from akgfix.akg.dumps.files import Dump, find_dumps
from akgfix.codegen.entries import require_identifier
from akgfix.formats.files import load
from akgfix.ir.graph import Kernel, Tensor
from akgfix.live.jobs import AKG_SECONDS, Job
from akgfix.live.watch.counts import Counts
from akgfix.ops.arguments import arguments_of
from akgfix.runtime import toolchain
from akgfix.support.errors import AkgfixError, UnsupportedError

_EXPONENTS = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0xFF << 23, "float64": 0x7FF << 52}


@dataclass(frozen=True, slots=True)
class Slot:
    tensor: Tensor
    is_input: bool
    is_result: bool


def slots_of(kernel: Kernel) -> list[Slot]:
    """It raises an UnsupportedError if the kernel's calls cannot be checked."""
    arguments = arguments_of(kernel)
    if arguments.started:
        raise UnsupportedError("it adds to a result that MindSpore has started")
    if 2 * sum(slot.static_nbytes for slot in arguments.slots) > MEMORY << 20:
        raise UnsupportedError(f"its arguments take over {MEMORY // 2:,} MB")
    results = arguments.results.keys() - arguments.optional
    return [Slot(t, t in arguments.inputs, t.name in results) for t in arguments.slots]


def wrapped(job: Job) -> tuple[bytes, str]:
    """The wrapper, and what may make AKG's code slow."""
    require_identifier(job.name)
    run, slots, why = Path(job.info).parent.parent, [], ""
    shutil.copyfile(job.info, run / "akg" / f"{job.name}.info")
    kernel = None
    with suppress(AkgfixError):  # then it is only timed, and the watcher says why
        kernel = load(job.info)
        slots = slots_of(kernel)
    if kernel and (entry := _in_cache(job, kernel)):
        why = _taken(entry, run / "akg", kernel)
    else:
        text = Path(job.info).read_text()
        akg = Akg(job.akg, AKG_SECONDS)
        with akg.compile_text(text, job.name, "cpu", None, job.repository) as compiled:
            if compiled.error:
                raise UnsupportedError(compiled.error)
            dumps = (dump for dump in find_dumps(compiled.folder) if dump.name == job.name)
            why = _taken(next(dumps, Dump(compiled.folder, job.name, ())), run / "akg", kernel)
    counts = Counts(wanted=job.checked_calls if slots else 0)
    (run / "counts" / job.name).write_bytes(bytes(counts))
    return toolchain.build(_source(job.name, slots), "-pthread", "-ldl").read_bytes(), why


def _in_cache(job: Job, kernel: Kernel) -> Dump | None:
    """The binary that the network would load without akgfix, if there is a sound one."""
    entry = Dump(Path(job.cache), job.name, (), Path(job.cache))
    try:
        binary_of(entry, kernel)
    except AkgfixError:
        return None
    return entry


def _taken(dump: Dump, folder: Path, kernel: Kernel | None) -> str:
    for suffix in (".so", ".json"):
        shutil.copyfile(needed_file(dump, suffix), folder / f"{dump.name}{suffix}")
    with suppress(AkgfixError):
        return why_slow(audit_dump(dump, kernel)) if kernel else ""
    return ""


def _source(name: str, slots: list[Slot]) -> str:
    def row(slot: Slot) -> str:
        real = slot.tensor.dtype.real
        exponent = _EXPONENTS.get(real.name, 0)
        fields = (slot.is_input, slot.is_result, real.size if exponent else 0, exponent)
        return f"{{{slot.tensor.static_nbytes}, {', '.join(str(int(n)) for n in fields)}}}, "

    return (
        f'#define KERNEL_NAME "{name}"\n#define KERNEL_ENTRY {name}_kernel\n'
        f"#define SLOTS {''.join(map(row, slots))}\n"
        + Path(__file__).with_name("wrapper.c").read_text()
    )
