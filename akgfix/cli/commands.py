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


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="akgfix")
@click.pass_context
def cli(context: click.Context) -> None:
    """Pick, prove and audit the vectorization of MindSpore/AKG fused kernels.

    PATH is a kernel file, a folder to search, or - for standard input.

    Exit status: 0 fine, 1 refuted or an error finding, 2 bad usage or input, 3 a bug in akgfix.
    """
    context.with_resource(temporary_files_in_one_folder())


@cli.command()
@options.paths
@options.shape
@options.target
@options.policy
@options.device
@options.gpu
@options.format
@options.jobs
@options.verbose
@click.option("--save-plan", metavar="FILE", help="Write the plan of the one kernel, for verify.")
def analyze(paths: tuple[str, ...], **settings: Any) -> int:
    """Pick a vector axis for each filter, and say why."""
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
@options.verbose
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
    """Prove each decision with isl, and run it against NumPy."""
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
    """Compute a kernel's outputs and assigned inputs."""
    from akgfix import api
    from akgfix.formats.files import kernel_from
    from akgfix.formats.npz import shapes_of, write_arrays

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
    "--lang", type=click.Choice(["c", "cuda", "isl"]), required=True, help="What to print."
)
@options.target
@options.policy
def emit(path: str, **settings: Any) -> None:
    """Print a kernel's plan as source code, or its schedule tree."""
    from akgfix import api

    print(api.emit(path, **settings), end="")


@cli.command()
@options.paths
@options.shape
@options.akg
@click.option("--attrs", metavar="ATTRS.json", help="Compile with these AKG attrs.")
@click.option("--run", is_flag=True, help="Also run AKG's code against NumPy.")
@options.memory
@options.timeout
@options.gpu
@options.format
@options.jobs
@options.verbose
def audit(paths: tuple[str, ...], **settings: Any) -> int:
    """Check what the real AKG did: in a kernel cache, in dumps, or on kernels with --akg."""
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
def fix(paths: tuple[str, ...], **settings: Any) -> int:
    """Rewrite kernels so that AKG does better, keeping their signatures and values."""
    from akgfix.api.repairs import fix

    return status_of(fix(paths, **settings))


@cli.command()
@click.argument("cache")
@options.shape
@options.akg
@click.option("--all", is_flag=True, help="Install akgfix's code wherever it can, faster or not.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing.")
@click.option("--undo", is_flag=True, help="Put AKG's own kernels back.")
@options.memory
@options.timeout
@options.gpu
@options.format
@click.option("-v", "--verbose", is_flag=True, help="Print the kernels' names in full.")
def apply(cache: str, shape: dict[str, int], **settings: Any) -> int:
    """Replace the wrong and the slow kernels in MindSpore's cache, such as akg_kernel_meta.

    It runs the cached code. Exit 1 if a wrong kernel is left.
    """
    from akgfix.api.caches import apply

    if shape:
        raise click.UsageError("a compiled kernel has no symbols, so --shape has nothing to bind")
    return status_of(apply(cache, **settings))


@cli.command()
@click.argument("old")
@click.argument("new")
@options.shape
@options.gpu
@options.format
@options.jobs
def diff(old: str, new: str, **settings: Any) -> int:
    """Compare two files of JSON results, or two folders. Exit 1 if a kernel is worse in NEW."""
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
    """Draw a kernel."""
    from akgfix import api

    api.graph(path, output, **settings)


@cli.command()
@options.paths
@options.shape
@click.option("--output", "-o", metavar="FILE.html", required=True, help="Where the report goes.")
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
def report(paths: tuple[str, ...], **settings: Any) -> int:
    """Write one self-contained HTML file about kernels, dump folders or a whole network."""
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
@click.option("--dump", metavar="FOLDER", help="Take AKG's bands from this dump of the kernel.")
@click.option("--output", "-o", metavar="REPOSITORY.json", help="Merge the best settings into it.")
@options.target
@options.timeout
@options.gpu
@options.format
@options.jobs
@click.option("-v", "--verbose", is_flag=True, help="List every legal setting.")
def tune(paths: tuple[str, ...], check: str | None, **settings: Any) -> int:
    """Propose AKG tuning settings, or judge given ones."""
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
@click.option(
    "--finding", metavar="CODE", help="Keep it if analyze, or audit with --akg, finds this."
)
@click.option("--output", "-o", metavar="OUT", required=True, help="Always holds the best so far.")
@options.akg
@options.timeout
@options.format
def reduce(path: str, **settings: Any) -> int:
    """Shrink a kernel while a test still passes."""
    from akgfix.api.repairs import reduce

    return status_of(reduce(path, **settings))
