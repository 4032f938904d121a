"""Build a kernel's own binary, prove the schedule that it was printed from, and run it."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from akgfix.akg.audit.execution import (
    USUAL,
    RunOptions,
    execute_binary,
    execute_ptx,
    execute_through,
)
from akgfix.binaries.own import Own, own_binary, own_cuda, own_schedule
from akgfix.codegen.source import Source
from akgfix.ir.graph import Kernel, Names
from akgfix.ir.sizes import all_known
from akgfix.ops.arguments import arguments_of
from akgfix.runtime.cached import Binary
from akgfix.runtime.emulator import RECORD_BYTES, emulated
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import loaded_on_host
from akgfix.runtime.place import Place
from akgfix.runtime.ptx import Ptx, compiled_to_ptx
from akgfix.support.errors import UnsupportedError
from akgfix.testing.proofs import prove_code
from akgfix.testing.tolerance import Rounding
from akgfix.testing.verdict import Execution

_OLDEST_GPU = 70  # a V100, for a kernel that names none


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """What the caller of a GPU's kernel needs. A CPU's has one convention."""

    also_written: Collection[str] = ()  # the results of Assign that it reads
    is_stateless: bool = True  # its runs may overlap, as on two streams
    like: bytes = b""  # PTX with the newest version and target that its driver is known to take


@dataclass(frozen=True, eq=False)
class Unchecked:
    """It may be timed. Only `tested` says whether it may be used."""

    own: Own
    code: Binary | Ptx


@dataclass(frozen=True, eq=False)
class Checked:
    code: Binary | Ptx
    execution: Execution


_USUAL_CALLER = Caller()


def checked_binary(
    kernel: Kernel, caller: Caller = _USUAL_CALLER, how: RunOptions = USUAL
) -> Checked:
    """It is proved, and matches the reference; or an UnsupportedError says why there is none."""
    made = built(kernel, caller)
    return Checked(made.code, required_to_match(tested(made, how)))


def built(kernel: Kernel, caller: Caller = _USUAL_CALLER) -> Unchecked:
    return binary_from(own_schedule(kernel, caller.also_written, caller.is_stateless), caller.like)


def binary_from(own: Own, like: bytes = b"") -> Unchecked:
    if own.plan.machine == "cpu":
        return Unchecked(own, own_binary(own))
    source = own_cuda(own)
    (call,), workspace = source.launches, tuple(max(t.static_nbytes, 1) for t in own.workspace)
    data = compiled_to_ptx(source.text, like or ptx_target(own.kernel))
    return Unchecked(own, Ptx(data, call.function, all_known(call.grid), call.block, workspace))


def ptx_target(kernel: Kernel) -> bytes:
    """The line of PTX for the GPU that the kernel's file names."""
    capability = {**kernel.extra, **kernel.target_info}.get("compute_capability")
    found = re.fullmatch(r"([0-9]{1,2})\.([0-9])", str(capability))
    return f".target sm_{found[1] + found[2] if found else _OLDEST_GPU}".encode()


def tested(made: Unchecked, how: RunOptions = USUAL) -> Execution:
    """What its run shows. It raises an UnsupportedError if it is not proved."""
    own, code, kernel = made.own, made.code, made.own.kernel
    require_proved(own)
    if isinstance(code, Binary):
        return execute_binary(kernel, code, how, sum(t.static_nbytes for t in own.workspace))
    source = own_cuda(own)
    rounding = Rounding.REORDERED if source.atomic else Rounding.OURS
    if isinstance(gpu := find_gpu(), Gpu):
        return execute_ptx(kernel, code, how, rounding)
    written = (tensor for tensor in source.buffers if tensor.name in source.written)
    scratch = RECORD_BYTES * sum(tensor.static_size for tensor in written) + sum(code.workspace)
    load = partial(loaded_on_host, _behind_slots(kernel, emulated(source)))
    return execute_through(kernel, load, how, rounding, scratch).placed(Place(why_emulated=gpu))


def require_proved(own: Own) -> None:
    proof = prove_code(own.plan, own.mapped)
    if proof.status != "proved":
        why = proof.reason or proof.witnesses[0].message
        raise UnsupportedError(f"its proof is {proof.status}: {why}")


def required_to_match(run: Execution) -> Execution:
    if run.status != "match":
        raise refusal_after(run)
    return run


def refusal_after(run: Execution) -> UnsupportedError:
    start = "it could not be checked:" if run.status == "skipped" else "when it runs,"
    return UnsupportedError(f"{start} {run.evidence}")


def _behind_slots(kernel: Kernel, source: Source) -> Source:
    """The same code, with its buffers under the names of MindSpore's arguments."""
    slots = arguments_of(kernel).slots
    taken = Names(slot.name for slot in slots)
    workspace = (replace(t, name=taken.fresh(t.name)) for t in source.buffers[len(slots) :])
    buffers = (*slots, *workspace)
    names = {
        new.name: source.names[old.name] for new, old in zip(buffers, source.buffers, strict=True)
    }
    return replace(source, buffers=buffers, names=names)
