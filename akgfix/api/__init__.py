"""The library: what the commands do, as functions.

A kernel is a Kernel, the path of one, or its JSON as a dict. `shape` gives sizes to its symbols.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeGuard

from akgfix import __version__
from akgfix.akg import analysis
from akgfix.akg.rules.model import with_predictions
from akgfix.akg.rules.speed import with_speed
from akgfix.api.plans import following_file, target_name
from akgfix.formats import writer
from akgfix.formats.builder import Builder as Builder
from akgfix.formats.files import AnyKernel, kernel_from, require_rewritable
from akgfix.formats.files import load as load
from akgfix.formats.files import loads as loads
from akgfix.ir.arrays import Array
from akgfix.ir.findings import Finding as Finding
from akgfix.ir.gpus import MEASURED, card_named
from akgfix.ir.graph import Kernel as Kernel
from akgfix.ir.graph import require_static
from akgfix.ir.targets import target_for
from akgfix.mapping.ascend import Device as Device
from akgfix.plan.file import plan_text
from akgfix.plan.kernels import machine_for, plan_for
from akgfix.poly.tree import to_isl_text
from akgfix.render import records, text
from akgfix.repair.advice import advised_analysis
from akgfix.support.errors import AkgfixError as AkgfixError
from akgfix.support.errors import InvalidError as InvalidError
from akgfix.support.errors import UnsupportedError as UnsupportedError
from akgfix.support.errors import brief, located
from akgfix.support.files import StrPath, require_apart, write_atomically
from akgfix.testing.verdict import Verdict as Verdict

if TYPE_CHECKING:
    from akgfix.akg.audit.result import Audit
    from akgfix.akg.dumps.files import Dump
    from akgfix.api.folders import Processed
    from akgfix.network.diff import Difference
    from akgfix.repair.apply.entries import Applied
    from akgfix.repair.fix.checked import Fix
    from akgfix.repair.reduce.search import Reduction
    from akgfix.repair.tune.check import Check
    from akgfix.repair.tune.search import Tuning

Sizes = Mapping[str, int] | None


class Analysis(analysis.Analysis):
    """A kernel's tree, decisions and findings. A notebook shows it as its dependence graph."""

    def __repr__(self) -> str:
        return to_text(self)

    def _repr_svg_(self) -> str:
        from akgfix.render.drawing import inline_svg

        return inline_svg(graph(self), title=True)


def _is_folder(subject: object) -> TypeGuard[StrPath]:
    return isinstance(subject, str | os.PathLike) and os.path.isdir(subject)


def _about(kernel: AnyKernel) -> AbstractContextManager[None]:
    """Makes an error inside name the kernel's file, if it has one."""
    return nullcontext() if isinstance(kernel, Kernel | Mapping) else located(os.fspath(kernel))


def _choose(what: str, value: str, *known: str) -> None:
    if value not in known:
        raise InvalidError(f"unknown {what} {brief(value)}; choose from {', '.join(known)}")


def _static(kernel: AnyKernel, shape: Sizes, who: str) -> Kernel:
    loaded = kernel_from(kernel, shape)
    with _about(kernel):
        require_static(loaded, who)
    return loaded


def dumps(kernel: AnyKernel) -> str:
    """A kernel as composite JSON."""
    return writer.dumps(kernel_from(kernel))


def save(kernel: AnyKernel, path: StrPath) -> None:
    """Write a kernel as composite JSON."""
    require_rewritable(path, kernel)
    write_atomically(path, dumps(kernel))


def analyze(
    kernel: AnyKernel,
    *,
    target: str | None = None,
    policy: str = "per-filter",
    device: Device | None = None,
    gpu: str = MEASURED.name,
    shape: Sizes = None,
) -> Analysis:
    """Build the schedule tree, and pick each filter's vector axis.

    `device` is for ascend950, and `gpu` for the estimate of a cuda kernel's time.
    """
    loaded, card = kernel_from(kernel, shape), card_named(gpu)
    with _about(kernel):
        result = with_predictions(analysis.analyze(loaded, target, policy, device))
        result = advised_analysis(with_speed(result, card))
    return Analysis(**{field.name: getattr(result, field.name) for field in fields(result)})


def emit(
    kernel: AnyKernel,
    lang: str,
    *,
    target: str | None = None,
    policy: str = "per-filter",
    plan: StrPath | None = None,
    shape: Sizes = None,
) -> str:
    """Source for `lang` "c" or "cuda", its mapped schedule for "loops", or the tree for "isl".

    It follows the policy's plan, or that in the file `plan`.
    """
    _choose("language", lang, "isl", "loops", "c", "cuda")
    loaded, backend = kernel_from(kernel, shape), lang if lang in ("c", "cuda") else "none"
    if plan is None:
        with _about(kernel):
            result = analysis.analyze(loaded, target_name(target, backend), policy)
        result = replace(result, machine=machine_for(result.target, backend))
    else:
        result = following_file(loaded, plan, target, backend, has_sizes=bool(shape))
    if lang == "isl":
        return to_isl_text(result.schedule.root, result.schedule.program.by_name)
    from akgfix.codegen.c import c_source
    from akgfix.codegen.cuda import cuda_source
    from akgfix.mapping.text import schedule_text
    from akgfix.passes.pipeline import mapped_for

    with _about(kernel if plan is None else plan):
        mapped = mapped_for(result.plan)
        if lang == "loops":
            return schedule_text(mapped)
        return (c_source if lang == "c" else cuda_source)(mapped, result.kernel.name).text


def save_plan(result: Analysis, path: StrPath) -> None:
    """Write an analysis' whole plan to a file that `emit` and `verify` can follow."""
    write_atomically(path, plan_text(result.plan, result.kernel.name))


def verify(
    kernel: AnyKernel,
    *,
    target: str | None = None,
    policy: str = "per-filter",
    plan: StrPath | None = None,
    backend: str = "c",
    seed: int = 0,
    memory: int = 256,
    device: Device | None = None,
    shape: Sizes = None,
) -> Verdict[analysis.Analysis]:
    """Prove a plan, and run it against the reference: the policy's, or that in the file `plan`.

    A kernel that needs more than `memory` MB runs on a shrunk shape.
    """
    from akgfix.testing.judge import judged
    from akgfix.testing.partitions import partition_checks

    _choose("backend", backend, "c", "cuda", "none")
    kernel = kernel_from(kernel, shape)
    result: analysis.Analysis
    if plan is None:
        result = analyze(kernel, target=target_name(target, backend), policy=policy, device=device)
        result = replace(result, machine=machine_for(result.target, backend))
    else:
        result = following_file(kernel, plan, target, backend, device, bool(shape))
    runs = backend != "none"
    proof, execution = judged(
        kernel, result.vectorization, result.plan_or_error, runs, seed, memory
    )
    partitions = tuple(partition_checks(result, result.tilings, backend, seed, memory))
    return Verdict(result, proof, execution, partitions)


def run(
    kernel: AnyKernel,
    inputs: Mapping[str, Array] | StrPath,
    *,
    backend: str = "numpy",
    target: str | None = None,
    tell: Callable[[str], None] | None = None,
    shape: Sizes = None,
) -> dict[str, Array]:
    """The real outputs and every assigned input, from arrays by name or from an .npz file.

    `tell` hears of dropped samples, and of where CUDA ran. Without it, dropped samples and
    emulation are warnings. Symbols take their sizes from the arrays.
    """
    from akgfix.formats.npz import arrays_for, shapes_of
    from akgfix.ops import observable
    from akgfix.ops.meaning import evaluate, screen
    from akgfix.runtime.backends import runner_for

    _choose("backend", backend, "numpy", "c", "cuda")
    kernel = kernel_from(kernel, shape, shapes_of(inputs))
    given = arrays_for(kernel, inputs)
    require_static(kernel, "a run, with sizes that no array gives,")
    warn = tell or partial(warnings.warn, stacklevel=2)
    for note in screen(kernel, given):
        warn(note)
    if backend == "numpy":
        results = {name: array.copy() for name, array in evaluate(kernel, given).items()}
    else:
        chosen = target_for(kernel, target_name(target, backend))
        plan = plan_for(kernel, chosen, machine=machine_for(chosen, backend))
        results, place = runner_for(plan, kernel.name).run(given, observable(kernel))
        if place and (tell or not place.device):
            warn(f"the CUDA code ran {place}")
    from_onnx = kernel.extra.get("platform") == "ONNX"  # which tells rank 0 from [1]
    return results | {
        t.name: results[t.name].reshape(()) for t in kernel.outputs if t.rank0 and from_onnx
    }


def audit(
    subject: AnyKernel | Dump,
    *,
    akg: str | None = None,
    attrs: Mapping[str, Any] | None = None,
    timeout: int = 120,
    run: bool = False,
    memory: int = 2048,
    gpu: str = MEASURED.name,
    shape: Sizes = None,
    inputs: Mapping[str, Array] | StrPath | None = None,
    finite_only: bool = False,
) -> Audit:
    """What AKG did: from one dump's folder, from a cached kernel's .info file, or by compiling.

    `akg` is the interpreter that compiles. With `run`, its code also runs against the reference,
    unless that needs more than `memory` MB. With `inputs`, it runs on those arrays alone.
    """
    from akgfix.akg.dumps.cache import entry_at, find_compiled
    from akgfix.akg.dumps.files import Dump, find_dumps
    from akgfix.api.audits import audited

    akg = akg or os.environ.get("AKGFIX_AKG")
    judged = partial(
        audited,
        akg=akg,
        attrs=attrs,
        timeout=timeout,
        run=run,
        memory=memory,
        gpu=gpu,
        inputs=inputs,
        finite_only=finite_only,
    )
    if _is_folder(subject):
        found = list(find_dumps(os.fspath(subject))) or find_compiled(os.fspath(subject))
        if len(found) != 1:
            raise InvalidError(f"{subject}: it holds {len(found)} dumps, and one is needed here")
        return judged(found[0])
    if isinstance(subject, Dump):  # from `batch`
        return judged(subject)
    entry = (
        None
        if akg or shape or isinstance(subject, Kernel | Mapping)
        else entry_at(os.fspath(subject))
    )
    return judged(entry or kernel_from(subject, shape))


def fix(
    kernel: AnyKernel,
    *,
    akg: str | None = None,
    timeout: int = 120,
    gpu: str = MEASURED.name,
    shape: Sizes = None,
) -> Fix:
    """Rewrite a kernel so that AKG does better. The result's `kernel` is the one to use."""
    from akgfix.akg.compiler.runner import Akg
    from akgfix.repair.fix.checked import fix

    return fix(_static(kernel, shape, "fix"), Akg(akg, timeout) if akg else None, card_named(gpu))


def tune(
    kernel: AnyKernel,
    *,
    check: Mapping[str, Any] | StrPath | None = None,
    akg: str | None = None,
    dump: StrPath | None = None,
    target: str | None = None,
    output: StrPath | None = None,
    timeout: int = 120,
    gpu: str = MEASURED.name,
    shape: Sizes = None,
) -> Tuning | Check:
    """Propose settings, and merge the best into the repository `output`.

    With `check`, which is attrs, a repository or a file of either, judge those instead.
    """
    from akgfix.akg.compiler.runner import Akg
    from akgfix.akg.tuning.repository import read_attrs, save_entries
    from akgfix.repair.tune.check import check as judge
    from akgfix.repair.tune.search import tune

    require_apart(output, kernel)
    kernel, compiler = _static(kernel, shape, "tune"), Akg(akg, timeout) if akg else None
    if dump is not None and not os.path.isdir(dump):
        raise InvalidError(f"{dump}: it is no dump folder")
    card, dumped = card_named(gpu), None if dump is None else audit(dump, gpu=gpu)
    if dumped and dumped.name != kernel.name:
        raise InvalidError(f"{dump}: it is the dump of {dumped.name}, not of {kernel.name}")
    if check is not None:
        attrs = check if isinstance(check, Mapping) else read_attrs(check)
        return judge(kernel, attrs, compiler, dumped, card)
    result = tune(kernel, target, compiler, dumped, card)
    if output is not None:
        save_entries(output, result.chosen)
    return result


def reduce(
    kernel: AnyKernel,
    test: str | Callable[[Kernel], bool] | None = None,
    *,
    output: StrPath | None = None,
    same_failure: bool = False,
    mismatch: bool = False,
    finding: str | None = None,
    akg: str | None = None,
    timeout: int = 120,
    shape: Sizes = None,
    inputs: Mapping[str, Array] | StrPath | None = None,
) -> Reduction:
    """Shrink a kernel while one test passes. `output` always holds the best so far.

    The test is a function, or a shell command with {} for the file; or that AKG fails with the
    `same_failure`; or that its code runs to a `mismatch`; or that the code `finding` appears.
    A mismatch may be one on `inputs`. What is left of those is saved as `output` + ".npz".
    """
    from akgfix.akg.compiler.runner import Akg
    from akgfix.repair.reduce import predicates
    from akgfix.repair.reduce.search import reduce

    require_rewritable(output, kernel)
    kernel, compiler = _static(kernel, shape, "reduce"), Akg(akg, timeout) if akg else None
    if (test is not None) + same_failure + mismatch + (finding is not None) != 1:
        raise InvalidError("give exactly one of --test, --same-failure, --mismatch and --finding")
    if inputs is not None:
        if not (mismatch and compiler):
            raise InvalidError("--inputs needs --mismatch and --akg PYTHON")
        from akgfix.repair.reduce.given import reduced_on

        return reduced_on(kernel, inputs, compiler, output)
    if mismatch:
        test = predicates.runs_wrong(kernel, compiler)
    elif finding is not None:
        test = predicates.has_finding(finding, compiler)
    elif isinstance(test, str):
        test = predicates.command_passes(test, timeout)
    elif test is None:
        if not compiler:
            raise InvalidError("--same-failure needs --akg PYTHON")
        test = predicates.fails_alike(kernel, compiler)
    return reduce(kernel, test, lambda best: None if output is None else save(best, output))


def apply(
    cache: StrPath,
    *,
    akg: str | None = None,
    all: bool = False,
    dry_run: bool = False,
    undo: bool = False,
    memory: int = 2048,
    timeout: int = 120,
    gpu: str = MEASURED.name,
    finite_only: bool = False,
) -> list[Applied]:
    """Replace the kernels in MindSpore's cache that are wrong, or clearly slower than a candidate.

    It runs the cached code. Each item has `kernel`, `action`, `why`, `is_wrong` and `error`.
    """
    from akgfix.api.caches import work_on
    from akgfix.repair.apply.entries import each_locked

    entries, work = work_on(
        os.fspath(cache), akg, all, dry_run, undo, memory, timeout, gpu, finite_only
    )
    return list(map(work, each_locked(entries)))


def graph(
    subject: analysis.Analysis | AnyKernel,
    output: StrPath | None = None,
    *,
    view: str = "dependences",
    **options: Any,
) -> Any:
    """A networkx graph of the "dependences", the "tree" or the "ops", drawn to `output` if given.

    `options` are those of `analyze`. The picture's format follows the name of `output`.
    """
    from akgfix.render import drawing, graphs

    _choose("view", view, "dependences", "tree", "ops")
    require_apart(output, subject)
    result = subject if isinstance(subject, analysis.Analysis) else analyze(subject, **options)
    if view == "ops":
        made = graphs.operator_graph(result.kernel)
    else:
        made = (graphs.tree_graph if view == "tree" else graphs.dependence_graph)(
            graphs.View.of(result)
        )
    if output is not None:
        with located(os.fspath(output)):
            picture = drawing.draw(made, os.path.splitext(output)[1][1:].lower())
        write_atomically(output, picture)
    return made


def report(
    *subjects: analysis.Analysis | Audit | AnyKernel,
    output: StrPath | None = None,
    shape: Sizes = None,
) -> str:
    """The HTML report of analyses, audits, kernels or dumps, written to `output` if given."""
    from akgfix.akg.audit.result import Audit
    from akgfix.render.report import audit_section, document, kernel_section

    def section(subject: analysis.Analysis | Audit | AnyKernel) -> Any:
        if isinstance(subject, analysis.Analysis):
            return kernel_section(subject)
        if isinstance(subject, Audit):
            return audit_section(subject)
        found = section(audit(subject) if _is_folder(subject) else analyze(subject, shape=shape))
        is_file = isinstance(subject, str | os.PathLike) and os.path.exists(subject)
        return replace(found, place=str(subject)) if is_file else found

    require_apart(output, *subjects)
    html = document([section(subject) for subject in subjects], __version__)
    if output is not None:
        write_atomically(output, html)
    return html


def batch(
    function: Callable[..., Any],
    paths: AnyKernel | Iterable[AnyKernel],
    *,
    jobs: int = 1,
    shape: Sizes = None,
    **options: Any,
) -> Iterator[Processed]:
    """`function(kernel, **options)` for each kernel in some files and folders, in order.

    Each item has `path`, `name`, and `result` or `error`. For `audit`, a folder stands for its
    dumps and cached kernels. With several `jobs`, results must pickle, as those of `to_json` do.
    """
    from akgfix.api.folders import processed

    is_one = isinstance(paths, Kernel | Mapping | str | os.PathLike)
    given: Any = [paths] if is_one else paths
    return processed(partial(function, **options), list(given), jobs, shape)


def diff(
    old: object, new: object, *, gpu: str = MEASURED.name, jobs: int = 1, shape: Sizes = None
) -> list[Difference]:
    """Pair kernels by name, and say of each whether `new` is better or worse.

    A side is a file of JSON results, a folder of kernels or of dumps, or results themselves.
    """
    from akgfix.api.diffs import side_of
    from akgfix.network.diff import differences

    return differences(side_of(old, "old", gpu, jobs, shape), side_of(new, "new", gpu, jobs, shape))


def _renderable(result: object) -> object:
    if not isinstance(result, analysis.Analysis | Verdict):
        # With render.audits, these register the other kinds.
        import_module("akgfix.render.tunings")
        import_module("akgfix.render.diffs")
        import_module("akgfix.render.caches")
    return result


def to_json(result: object) -> dict[str, Any]:
    """What `--format json` prints for a result, less the file's name."""
    return records.record(_renderable(result))


def to_text(result: object, *, verbose: bool = False) -> str:
    """What the command prints for a result."""
    return text.render(_renderable(result), verbose)
