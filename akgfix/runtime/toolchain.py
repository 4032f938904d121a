"""Compile C into a cache that concurrent runs can share."""

from __future__ import annotations

import functools
import hashlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from akgfix.runtime import cache
from akgfix.support.activity import doing
from akgfix.support.errors import UnsupportedError, brief
from akgfix.support.processes import run_child

_BASE = ("-O2", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-w")
_SECONDS = 300
# Each optional group of flags, with a program that links only where the flags work.
_OPTIONAL = (
    (("-march=native",), "int main(void) { return 0; }"),
    (
        ("-fopenmp",),
        "int omp_get_max_threads(void); int main(void) { return !omp_get_max_threads(); }",
    ),
    (
        ("-ftree-vectorize", "-fvect-cost-model=dynamic", "-fno-trapping-math"),
        "int main(void) { return 0; }",
    ),
    (
        ("-DAKGFIX_LIBMVEC", "-lmvec"),
        "void _ZGVdN8v_tanhf(void); int main(void) { _ZGVdN8v_tanhf(); return 0; }",
    ),
)


class NoCompilerError(UnsupportedError):
    """There is no working C compiler."""


class CompileError(RuntimeError):
    """The compiler rejects the code. With code of ours, that is our bug."""


def _command() -> tuple[str, ...]:
    text = os.environ.get("CC") or "cc"
    try:
        words = shlex.split(text)
    except ValueError:
        words = []
    if not words or not shutil.which(words[0]):
        raise NoCompilerError(f"no C compiler: {brief(text)} was not found; install one or set CC")
    return tuple(words)


@functools.cache
def _identity(command: tuple[str, ...]) -> str:
    """The compiler's version and this machine's features, as its predefined macros."""
    for flags in (["-march=native"], []):
        done = run_child([*command, *flags, "-dM", "-E", "-x", "c", os.devnull], _SECONDS)
        if done.status == 0 and done.output:
            return done.output
    raise NoCompilerError(f"no C compiler: {brief(' '.join(command))} does not work")


def identity() -> str:
    """It changes with the compiler, and with what this CPU can do."""
    return repr((_command(), _identity(_command())))


def _cached(text: str, command: tuple[str, ...], flags: Sequence[str], suffix: str) -> Path:
    key = hashlib.sha256(repr((text, command, tuple(flags), _identity(command))).encode())
    return cache.folder() / (key.hexdigest()[:32] + suffix)


def _compile(
    text: str, command: tuple[str, ...], flags: Sequence[str], target: Path, suffix: str = ".c"
) -> str | None:
    """Build `target` in one rename, and give the compiler's complaint if it fails."""
    doing("compiling")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".build-") as folder:
        source, product = Path(folder, f"kernel{suffix}"), Path(folder, "product")
        source.write_text(text)
        done = run_child([*command, str(source), "-o", str(product), *flags, "-lm"], _SECONDS)
        if done.status is None:
            raise UnsupportedError(f"the C compiler took more than {_SECONDS} s")
        if done.status != 0 or not product.exists():
            return done.last_error
        product.replace(target)
    cache.added(target)
    return None


@functools.cache
def _flags(command: tuple[str, ...]) -> tuple[str, ...]:
    flags: tuple[str, ...] = ()
    for group, program in ((_BASE, "int main(void) { return 0; }"), *_OPTIONAL):
        probe = _cached(program, command, flags + group, ".probe")
        if cache.has(probe) or not (error := _compile(program, command, flags + group, probe)):
            flags += group
        elif not flags:
            raise NoCompilerError(f"no C compiler: {brief(' '.join(command))} fails: {error}")
    return flags


def build(text: str, *extra: str, library: bool = True, suffix: str = ".c") -> Path:
    """The path of a shared library, or of a program, compiled from `text`.

    `suffix` tells the compiler the language.
    """
    flags = (*_flags(_command()), *extra, *(("-shared", "-fPIC") if library else ("-ldl",)))
    return _built(text, flags, ".so" if library else ".exe", suffix)


def build_portable(fast: str, features: Sequence[str], baseline: str) -> Path:
    """A shared library of two files, without OpenMP. Only `fast` uses the CPU's `features`."""
    common = [flag for flag in _flags(_command()) if flag not in ("-march=native", "-fopenmp")]
    common += ["-fPIC", "-fvisibility=hidden"]
    part = _built(fast, (*common, *(f"-m{name}" for name in features), "-c"), ".o")
    flags = (str(part), "-Wl,--as-needed", *common, "-O1", "-DAKGFIX_PORTABLE", "-shared", "-s")
    return _built(baseline, flags, ".so")


def _built(text: str, flags: Sequence[str], product: str, suffix: str = ".c") -> Path:
    command = _command()
    target = _cached(text, command, flags, product)
    error = None if cache.has(target) else _compile(text, command, flags, target, suffix)
    if error and "internal compiler error" in error:  # as GCC 12 has on some float16 loops
        error = _compile(text, command, (*flags, "-O1", "-fno-tree-vectorize"), target, suffix)
    if error:
        raise CompileError(f"the generated code does not compile: {error}")
    return target


def require_compiler() -> None:
    _flags(_command())
