"""Ask the prover about the loops that AKG hands to LLVM."""

from __future__ import annotations

import re
from pathlib import Path

from akgfix.akg.dumps.files import Dump, meta_file, read_text
from akgfix.akg.dumps.loops import pass_file
from akgfix.akg.source.proof import UNLIFTED, unlifted
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import target_for
from akgfix.ops.arguments import arguments_of
from akgfix.prove.source.meant import flat
from akgfix.prove.source.prover import prove_source
from akgfix.prove.verdict import Cause, Proof, Subject, unknown

_ABOUT = Subject.AKG_SOURCE
_ARGUMENT = re.compile(r"^let (\S+) = tvm_struct_get\(arg(\d+), 0, 1\)", re.MULTILINE)
_COUNT = re.compile(r"^assert\(\(num_args == (\d{1,9})\)")


def loops_file(dump: Dump) -> Path | None:
    return pass_file(dump.parts[0][1], "VectorizeLoop") if len(dump.parts) == 1 else None


def prove_dump(kernel: Kernel, dump: Dump) -> Proof:
    path, header = loops_file(dump), pass_file(dump.root / f"{dump.name}_1", "MakeAPI")
    if not path:
        reason = "its loops were not dumped; set MS_DEV_DUMP_IR=on and MS_DEV_DUMP_CODE=on"
        return unknown(_ABOUT, Cause.NO_SCHEDULE, reason)
    if not header:
        reason = f"the dump lacks {dump.name}_1/00_MakeAPI.cc, which names the arguments"
        return unknown(_ABOUT, Cause.NO_SCHEDULE, reason)
    llvm = meta_file(dump, ".ll")
    return prove_loops(
        kernel, read_text(path), read_text(header), read_text(llvm) if llvm else None
    )


def prove_loops(kernel: Kernel, loops: str, header: str, llvm: str | None) -> Proof:
    """`header` is the dump of the pass MakeAPI, and `llvm` the code that was made of it."""
    from akgfix.akg.cpu.constants import constants_in
    from akgfix.akg.cpu.lift import WrongTypeError, lift  # its parser is slow to load

    slots, count = arguments_of(kernel).slots, _COUNT.match(header)
    names = {int(number): name for name, number in _ARGUMENT.findall(header)}
    if (
        not count
        or list(names) != list(range(int(count[1])))
        or len({*names.values()}) < len(names)
    ):
        reason = "the dump of MakeAPI does not name each argument; it may be cut off"
        return unknown(_ABOUT, Cause.UNREADABLE, reason)
    if len(names) != len(slots):
        message = f"the kernel has {len(names)} parameters, for {len(slots)} tensors"
        return Proof(_ABOUT, (Witness("type", message),))
    arguments = dict(zip(names.values(), map(flat, slots), strict=True))
    try:
        mapped = lift(loops, arguments, constants_in(llvm), target_for(kernel))
    except WrongTypeError as error:
        return Proof(_ABOUT, (error.witness,))
    except UNLIFTED as error:
        return unlifted(error)
    return prove_source(mapped, kernel, 0)
