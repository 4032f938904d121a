"""Checked libraries for this very CPU, which MindSpore can call in either of its two ways."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg.audit.execution import USUAL, execute_binary
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.cache import needed_file
from akgfix.akg.dumps.files import Dump
from akgfix.binaries.checked import refusal_after, require_proved
from akgfix.binaries.own import Own, own_schedule
from akgfix.codegen.c import c_source
from akgfix.codegen.entries import around_akg, dynamic_library, static_library
from akgfix.ir.graph import Kernel
from akgfix.runtime import toolchain
from akgfix.runtime.backends import Runner
from akgfix.runtime.cached import Binary
from akgfix.support.errors import UnsupportedError
from akgfix.testing.execute import at_several_sizes, execute
from akgfix.testing.verdict import Execution

_OWN_SYMBOLS = "-Wl,-Bsymbolic"  # every library has an `akgfix_kernel`
_SMALL = 256  # MB, for a run that is not at the true shapes


def native_binary(kernel: Kernel) -> tuple[bytes, str]:
    """The library, and what is known of it; or an UnsupportedError says why there is none."""
    own = own_schedule(kernel)
    require_proved(own)
    source = c_source(own.mapped, kernel.name)
    if not kernel.symbols:
        path = toolchain.build(static_library(source, kernel.name, own.parameters), _OWN_SYMBOLS)
        data = path.read_bytes()
        return data, _evidence(_run_static(own, data))
    slots = (*kernel.inputs, *kernel.outputs)
    text = dynamic_library(source, kernel.name, own.parameters, [slot.shape for slot in slots])
    path = toolchain.build(text, _OWN_SYMBOLS)
    run = at_several_sizes(own.called, Runner(source, library=path), 0, _SMALL, with_zeros=True)
    return path.read_bytes(), _evidence(run)


def _run_static(own: Own, data: bytes) -> Execution:
    scratch = sum(tensor.static_nbytes for tensor in own.workspace)
    binary = Binary(data, f"{own.kernel.name}_kernel", is_native=True)
    run = execute_binary(own.kernel, binary, USUAL, scratch)
    if run.status == "skipped" and not run.agreed:
        return execute(own.called, own.plan, own.mapped, 0, _SMALL)
    return run


def _evidence(run: Execution) -> str:
    _require_agreed(run)
    where = " at several sizes" if run.sizes else " on a shrunk shape" if run.shrunk else ""
    shown = "matches the reference" if run.status == "match" else "was run"
    return f"it is proved, and {shown}{where}"


def _require_agreed(run: Execution) -> None:
    if not run.agreed:
        raise refusal_after(run)


def from_akg(kernel: Kernel, python: str, seconds: int) -> bytes:
    """AKG's code, if its run shows no difference from the reference, and writes every result."""
    if kernel.symbols:
        raise UnsupportedError("it compiles no dynamic shapes")
    with Akg(python, seconds).compile(kernel, name=kernel.name) as compiled:
        if compiled.error:
            raise UnsupportedError(compiled.error)
        code = needed_file(Dump(compiled.folder, compiled.name, ()), ".o")
        count = len(kernel.inputs) + len(kernel.outputs)
        data = toolchain.build(around_akg(kernel.name, count), str(code), _OWN_SYMBOLS).read_bytes()
    run = execute_binary(
        kernel, Binary(data, f"{kernel.name}_kernel"), replace(USUAL, timeout=seconds)
    )
    _require_agreed(run)
    if run.unwritten:
        raise UnsupportedError(f"it leaves {run.unwritten[0]} unwritten")
    return data
