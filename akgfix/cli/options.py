"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from akgfix.formats.shortened import expanded
from akgfix.ir.gpus import CARDS, MEASURED
from akgfix.ir.targets import TARGETS


def whole(_context: Any, _argument: Any, given: str | tuple[str, ...]) -> str | tuple[str, ...]:
    """With the names made whole that akgfix has shortened."""
    return expanded(given) if isinstance(given, str) else tuple(map(expanded, given))


paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, callback=whole)
kernel = click.argument("path", metavar="KERNEL", callback=whole)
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
    help="Pick vectors for each independent part, or for the whole kernel as AKG 1.8.0 does.",
)
gpu = click.option(
    "--gpu",
    type=click.Choice(list(CARDS), case_sensitive=False),
    default=MEASURED.name,
    show_default=True,
    help="The GPU to estimate times for. The default was measured; the others are scaled.",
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


def verbose(also: str = "") -> Callable[[Any], Any]:
    said = f"Print all about every kernel of a folder{also}."
    return click.option("-v", "--verbose", is_flag=True, help=said)


with_loops = verbose(", and the loops with each read and write")


def _sizes(_context: Any, _option: Any, texts: tuple[str, ...]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in texts:
        name, _, number = (part.strip() for part in text.rpartition("="))
        if not name or not re.fullmatch(r"[-+]?[0-9]{1,18}", number):
            raise click.BadParameter(f"{text!r} is not NAME=N, such as s0=128")
        if int(number) < 0:
            raise click.BadParameter(f"the size of {name} is negative: {number}")
        if sizes.setdefault(name, int(number)) != int(number):
            raise click.BadParameter(f"{name} is given both {sizes[name]} and {number}")
    return sizes


shape = click.option(
    "--shape",
    metavar="NAME=N",
    multiple=True,
    callback=_sizes,
    help="Give a dynamic extent a size. Repeat it for each symbol.",
)


def backend(*names: str) -> Callable[[Any], Any]:
    return click.option(
        "--backend",
        type=click.Choice(names),
        default=names[0],
        show_default=True,
        help="What runs the kernel.",
    )


akg = click.option(
    "--akg",
    metavar="PYTHON",
    envvar="AKGFIX_AKG",
    show_envvar=True,
    help="A Python that has MindSpore, to compile with the real AKG.",
)
memory = click.option(
    "--memory",
    type=click.IntRange(1),
    default=2048,
    show_default=True,
    metavar="MB",
    help="A run that needs more memory is skipped.",
)
finite_only = click.option(
    "--finite-only",
    is_flag=True,
    help="Let a kernel pass that is wrong only where it meets an infinity or a NaN.",
)
timeout = click.option(
    "--timeout",
    type=click.IntRange(1, 86400),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="The time limit of one compile or test.",
)


def device(command: Callable[..., Any]) -> Any:
    """The options of ascend950, which reach the command as one `device`."""

    @click.option("--deterministic", is_flag=True, help="ascend950: deterministic mode.")
    @click.option(
        "--cores",
        type=click.IntRange(1, 4096),
        default=64,
        show_default=True,
        metavar="N",
        help="ascend950: vector cores.",
    )
    @click.option(
        "--ub-bytes",
        "--ub-size",
        type=int,
        default=253952,
        show_default=True,
        metavar="N",
        help="ascend950: bytes of unified buffer on each core.",
    )
    @wraps(command)
    def with_device(deterministic: bool, cores: int, ub_bytes: int, **rest: Any) -> Any:
        from akgfix.mapping.ascend import Device

        return command(device=Device(cores, ub_bytes, deterministic), **rest)

    return with_device
