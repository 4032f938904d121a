"""The commands. Each imports its work when it runs, so that `--help` loads nothing heavy."""

import os
from typing import Any

import click

from akgfix import __version__
from akgfix.cli import options
from akgfix.cli.exits import status_of
from akgfix.render.messages import say
from akgfix.support.errors import located
from akgfix.support.scratch import temporary_files_in_one_folder

_JOBS = {
    "Run a network": ("exec", "watch"),
    "Repair a network": ("audit", "apply"),
    "Find lost time": ("analyze", "diff", "report", "graph"),
    "Change a kernel": ("fix", "tune", "reduce"),
    "Check and run akgfix's own code": ("verify", "run", "emit"),
}


class _ByJob(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{n:<7}", self.commands[n].get_short_help_str(200)) for n in names]
                )


@click.group(cls=_ByJob, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="akgfix")
@click.pass_context
def cli(context: click.Context) -> None:
    """Find and repair the wrong and the slow fused kernels of a MindSpore network.

    Start with: akgfix exec -- python train.py

    PATH is a kernel's .info, .json or .onnx file, a folder to search, or - for standard input.

    Exit status: 0 fine, 1 something is wrong, 2 bad usage or input, 3 a bug in akgfix.
    """
    from akgfix.render.progress import progress

    context.with_resource(temporary_files_in_one_folder())
    if context.invoked_subcommand not in ("exec", "watch"):  # whose command has the terminal
        context.with_resource(progress(context.invoked_subcommand or ""))


@cli.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--log", metavar="FILE", help="Write a line of JSON about each kernel here.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def execute(command: tuple[str, ...], log: str | None) -> int:
    """Run a MindSpore script on a CPU, with akgfix as the compiler of its fused kernels.

    Fusion is turned on, and each new kernel is proved and tested before MindSpore gets it. The exit
    status is that of COMMAND. For example: akgfix exec -- python train.py
    """
    from akgfix.live.execute import execute

    return execute(command, log)


@cli.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--log", metavar="FILE", help="Write each kernel's results here, and its files beside."
)
@click.option("--every-call", is_flag=True, help="Check all calls, and not a sample. It is slow.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def watch(command: tuple[str, ...], log: str | None, every_call: bool) -> int:
    """Run a MindSpore script on a CPU, and check and time AKG's kernels on their real tensors.

    The script must turn fusion on. The exit status is that of COMMAND, or 1 if that is 0 and a
    kernel was wrong. For example: akgfix watch --log run.jsonl -- python train.py
    """
    from akgfix.live.watch.command import watch

    return watch(command, log, every_call)


@cli.command()
@options.paths
@options.shape
@options.target
@options.policy
@options.device
@options.gpu
@options.format
@options.jobs
@options.with_loops
@click.option("--save-plan", metavar="FILE", help="Write the plan of the one kernel.")
def analyze(paths: tuple[str, ...], **settings: Any) -> int:
    """Rank kernels by the time they lose, and say which parts can use vectors.

    It needs neither AKG nor a device. A filter is a part of a kernel that is independent of the
    others. Each gets its own vector axis, or the reason why it has none.
    """
    from akgfix.api.analyses import analyze

    return status_of(analyze(paths, **settings))


@cli.command()
@options.paths
@options.shape
@options.target
@options.policy
@options.device
@options.format
@options.jobs
@options.with_loops
@click.option("--plan", metavar="FILE", help="Judge this plan, in place of the policy's.")
@options.backend("c", "cuda", "none")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Seeds the inputs.")
@click.option(
    "--memory",
    type=click.IntRange(1),
    default=256,
    show_default=True,
    metavar="MB",
    help="A kernel that needs more runs on a shrunk shape.",
)
def verify(paths: tuple[str, ...], **settings: Any) -> int:
    """Prove akgfix's own plan for a kernel, and run its code against the reference.

    A plan is the loops, their vectors, tiles and threads. To check AKG's code, use audit.
    """
    from akgfix.api.analyses import verify

    return status_of(verify(paths, **settings))


@cli.command()
@options.kernel
@options.shape
@click.option("--inputs", metavar="IN.npz", help="An array for each input, by tensor name.")
@click.option("--output", "-o", metavar="OUT.npz", required=True, help="Where the results go.")
@options.backend("numpy", "c", "cuda")
@options.target
def run(path: str, inputs: str | None, output: str, shape: dict[str, int], **settings: Any) -> None:
    """Compute a kernel's results from your arrays."""
    from akgfix import api
    from akgfix.formats.files import kernel_from
    from akgfix.formats.npz import shapes_of, write_arrays
    from akgfix.support.files import require_apart

    require_apart(output, path, inputs)
    kernel = kernel_from(path, shape, shapes_of(inputs or {}))
    if not inputs and any(tensor.name not in kernel.weights for tensor in kernel.inputs):
        raise click.UsageError(f"{path} has inputs, so --inputs is needed")
    notes: list[str] = []
    with located(path):
        results = api.run(kernel, inputs or {}, tell=notes.append, **settings)
    write_arrays(output, results)
    for note in notes:
        say(f"akgfix: {path}: {note}")


@cli.command()
@options.kernel
@options.shape
@click.option(
    "--lang", type=click.Choice(["c", "cuda", "loops", "isl"]), required=True, help="What to print."
)
@options.target
@options.policy
@click.option("--plan", metavar="FILE", help="Follow this plan, in place of the policy's.")
def emit(path: str, **settings: Any) -> None:
    """Print akgfix's C or CUDA for a kernel, the loops of that code, or its schedule tree."""
    from akgfix import api

    print(api.emit(path, **settings), end="")


@cli.command()
@options.paths
@options.shape
@options.akg
@click.option("--attrs", metavar="ATTRS.json", help="Compile with these attrs, or this repository.")
@click.option(
    "--run", is_flag=True, help="Also run AKG's code, against what the unfused network computes."
)
@click.option("--inputs", metavar="IN.npz", help="Run the one kernel on these arrays alone.")
@options.finite_only
@options.memory
@options.timeout
@options.gpu
@options.format
@options.jobs
@options.with_loops
def audit(paths: tuple[str, ...], **settings: Any) -> int:
    """Check the code that AKG generated.

    PATH is MindSpore's akg_kernel_meta, a folder of AKG's dumps, or kernels to compile with --akg.
    """
    from akgfix.api.audits import audit

    return status_of(audit(paths, **settings))


@cli.command()
@options.paths
@options.shape
@click.option(
    "--output",
    "-o",
    metavar="OUT",
    required=True,
    help="A file for one kernel file; else a folder, which gets every kernel.",
)
@options.akg
@options.timeout
@options.gpu
@options.format
@options.jobs
@options.verbose()
def fix(paths: tuple[str, ...], **settings: Any) -> int:
    """Rewrite a kernel's JSON so that AKG compiles it better.

    Its arguments and results stay the same. MindSpore does not read the new file: to repair a
    network, use apply.
    """
    from akgfix.api.repairs import fix

    return status_of(fix(paths, **settings))


@cli.command()
@click.argument("cache")
@options.shape
@options.akg
@click.option("--all", is_flag=True, help="Install akgfix's code wherever it can, faster or not.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing.")
@click.option("--undo", is_flag=True, help="Put AKG's own kernels back.")
@options.finite_only
@options.memory
@options.timeout
@options.gpu
@options.format
@options.verbose()
def apply(cache: str, shape: dict[str, int], **settings: Any) -> int:
    """Replace the wrong and the slow kernels in MindSpore's cache.

    CACHE is the folder akg_kernel_meta. This runs the code in it, so stop the training first. The
    exit status is 1 if a kernel is left that is known or predicted to be wrong.
    """
    from akgfix.api.caches import apply

    if shape:
        raise click.UsageError("a compiled kernel has no symbols, so --shape has nothing to bind")
    return status_of(apply(cache, **settings))


@cli.command()
@click.argument("old", callback=options.whole)
@click.argument("new", callback=options.whole)
@options.shape
@options.gpu
@options.format
@options.jobs
@options.verbose()
def diff(old: str, new: str, **settings: Any) -> int:
    """Say which kernels got better or worse between two builds.

    OLD and NEW are folders of kernels or dumps, files of --format json results, or logs of watch.
    The exit status is 1 if a kernel is worse in NEW.
    """
    from akgfix.api.diffs import diff

    return status_of(diff(old, new, **settings))


@cli.command()
@options.kernel
@options.shape
@click.option("--output", "-o", metavar="FILE", required=True, help=".svg, .png, .dot or .graphml.")
@click.option(
    "--view",
    type=click.Choice(["dependences", "ops", "tree"]),
    default="dependences",
    show_default=True,
    help="The statements' dependences, the operators, or the schedule tree.",
)
@options.target
@options.policy
def graph(path: str, output: str, **settings: Any) -> None:
    """Draw a kernel's dependences, operators or loops."""
    from akgfix import api

    api.graph(path, output, **settings)


@cli.command()
@options.paths
@options.shape
@click.option("--output", "-o", metavar="FILE.html", required=True, help="Where the report goes.")
@click.option(
    "--run", is_flag=True, help="Also run AKG's code against the reference, as audit --run does."
)
@options.finite_only
@options.target
@options.policy
@options.device
@options.gpu
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    default=min(os.cpu_count() or 1, 8),
    metavar="N",
    help="Worker processes.  [default: the cores, up to 8]",
)
@options.verbose()
def report(paths: tuple[str, ...], **settings: Any) -> int:
    """Write one HTML file about kernels, dumps, a whole network or the log of watch."""
    from akgfix.api.reports import report

    return status_of(report(paths, **settings))


@cli.command()
@options.paths
@options.shape
@click.option(
    "--check",
    metavar="[ATTRS.json]",
    is_flag=False,
    flag_value="",
    help="Judge these attrs, or this repository; with no file, the kernel's own attrs.",
)
@options.akg
@click.option("--dump", metavar="FOLDER", help="Take AKG's loops from this dump of the kernel.")
@click.option("--output", "-o", metavar="REPOSITORY.json", help="Merge the best settings into it.")
@options.target
@options.timeout
@options.gpu
@options.format
@options.jobs
@options.verbose(", and every legal setting")
def tune(paths: tuple[str, ...], check: str | None, **settings: Any) -> int:
    """Propose tile and launch settings for AKG, or judge your own."""
    from akgfix.api.tunings import tune

    if check is not None and settings["output"]:
        raise click.UsageError("--check writes nothing, so it takes no --output")
    return status_of(tune(paths, check, **settings))


@cli.command()
@options.kernel
@options.shape
@click.option("--test", metavar="'COMMAND {}'", help="Keep a candidate if this exits 0.")
@click.option("--same-failure", is_flag=True, help="Keep it if AKG fails with the same message.")
@click.option("--mismatch", is_flag=True, help="Keep it if AKG's code runs to wrong values.")
@click.option("--inputs", metavar="IN.npz", help="With --mismatch: run on pieces of these arrays.")
@click.option(
    "--finding", metavar="CODE", help="Keep it if analyze, or audit with --akg, finds this."
)
@click.option("--output", "-o", metavar="OUT", required=True, help="Always holds the best so far.")
@options.akg
@options.timeout
@options.format
def reduce(path: str, **settings: Any) -> int:
    """Shrink a kernel for a bug report, while it still shows the fault."""
    from akgfix.api.repairs import reduce

    return status_of(reduce(path, **settings))
