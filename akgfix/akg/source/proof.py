"""Ask the prover about the CUDA that AKG generated."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg.source import signature
from akgfix.akg.source.code import Code
from akgfix.akg.source.lift import lift, row_of_threads
from akgfix.akg.source.prelude import require_known
from akgfix.akg.source.syntax import function_in, line_of
from akgfix.ir.graph import Kernel
from akgfix.mapping.source import MappedSource
from akgfix.ops.arguments import arguments_of
from akgfix.prove.source.prover import prove_source
from akgfix.prove.verdict import Cause, Proof, Subject, UnknownError, unknown
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import UnsupportedError

_ABOUT = Subject.AKG_SOURCE
UNLIFTED = (UnknownError, DeadlineError, UnsupportedError, RecursionError)


def unlifted(error: Exception) -> Proof:
    """For source that could not be made a mapped schedule."""
    if isinstance(error, UnknownError):
        return Proof(_ABOUT, doubts=(error.doubt,))
    if isinstance(error, DeadlineError):
        return unknown(_ABOUT, Cause.DEADLINE, f"isl {error} on the range of an index")
    is_deep = isinstance(error, RecursionError)
    return unknown(
        _ABOUT, Cause.UNMODELLED, "the source is nested too deeply" if is_deep else str(error)
    )


def prove_code(kernel: Kernel, code: Code) -> Proof:
    try:
        function = function_in(code.text)
        require_known(function.prelude)
        parameters, line = signature.parameters_of(function), line_of(function.body)
        tensors = signature.with_workspace(arguments_of(kernel).slots, code.workspace, parameters)
        if witnesses := tuple(signature.mismatches(parameters, tensors, line)):
            return Proof(_ABOUT, witnesses)
        pointers, body = signature.pointers_of(parameters, tensors), function.body
        lifted = lift(body, pointers, code.launch, row_of_threads(body, code.launch))
    except UNLIFTED as error:
        return unlifted(error)
    proof = prove_source(lifted.mapped, kernel, line)
    return replace(proof, doubts=lifted.doubts + proof.doubts)


def mapped_source(kernel: Kernel, code: Code) -> MappedSource | None:
    """None if it cannot be read. `prove_code` says why."""
    try:
        function = function_in(code.text)
        parameters = signature.parameters_of(function)
        tensors = signature.with_workspace(arguments_of(kernel).slots, code.workspace, parameters)
        if any(signature.mismatches(parameters, tensors, 0)):
            return None
        return lift(function.body, signature.pointers_of(parameters, tensors), code.launch).mapped
    except UNLIFTED:
        return None
