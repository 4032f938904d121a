"""The commands. Each imports its work when it runs, so that `--help` loads nothing heavy."""

from functools import partial
from typing import Any

import click

from akgfix import __version__
from akgfix.cli import options


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="akgfix")
def cli() -> None:
    """Pick, prove and audit the vectorization of MindSpore/AKG fused kernels.

    PATH is a kernel file, a folder to search, or - for standard input.

    Exit status: 0 fine, 1 refuted or an error finding, 2 bad usage or input, 3 a bug in akgfix.
    """


@cli.command()
@options.paths
@options.target
@options.policy
@options.format
@options.jobs
@options.verbose
def analyze(paths: tuple[str, ...], jobs: int, **settings: Any) -> int:
    """Pick a vector axis for each filter, and say why."""
    from akgfix.cli import batch
    from akgfix.cli.jobs import analyze

    return batch.run_on_kernels(paths, partial(analyze, **settings), jobs, settings["format"])


@cli.command()
@options.kernel
@click.option("--lang", type=click.Choice(["isl"]), required=True, help="What to print.")
@options.target
@options.policy
def emit(path: str, **settings: Any) -> None:
    """Print a kernel's schedule tree."""
    from akgfix import api

    print(api.emit(path, **settings), end="")
