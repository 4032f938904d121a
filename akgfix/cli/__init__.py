"""The command line: arguments, exit codes and batches."""

from akgfix.cli.commands import cli
from akgfix.cli.exits import run


def main() -> None:
    run(cli)
