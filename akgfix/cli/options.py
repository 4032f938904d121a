"""Arguments and options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from akgfix.ir.targets import TARGETS

paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
kernel = click.argument("path", metavar="KERNEL")
target = click.option(
    "--target",
    type=click.Choice(list(TARGETS), case_sensitive=False),
    help="The machine to plan for.  [default: from the file]",
)
policy = click.option(
    "--policy",
    type=click.Choice(["per-filter", "global"]),
    default="per-filter",
    show_default=True,
    help="global is AKG 1.8.0's kernel-wide rule.",
)
format = click.option(
    "--format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="json prints one object per kernel, one per line.",
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), default=1, metavar="N", help="Worker processes."
)
verbose = click.option(
    "-v", "--verbose", is_flag=True, help="Add the tree, the statements and the accesses."
)


def backend(*names: str) -> Callable[[Any], Any]:
    return click.option(
        "--backend",
        type=click.Choice(names),
        default=names[0],
        show_default=True,
        help="What runs it.",
    )


akg = click.option(
    "--akg",
    metavar="PYTHON",
    envvar="AKGFIX_AKG",
    show_envvar=True,
    help="An interpreter that has MindSpore or AKG.",
)
timeout = click.option(
    "--timeout",
    type=click.IntRange(1, 86400),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="The time limit of one compile.",
)
