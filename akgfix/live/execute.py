"""The command `exec`: its cache, its log, and its closing lines."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

from akgfix.formats.graph_dumps import dumps_in, kernels_in_graphs, merged
from akgfix.ir.where import Whereabouts
from akgfix.live import store
from akgfix.live.command import Ended, run_command
from akgfix.live.flags import environment_for, with_graph_dumps
from akgfix.live.jobs import Job
from akgfix.render.messages import say
from akgfix.render.where import where_fields
from akgfix.support.errors import UnsupportedError
from akgfix.support.files import require_apart, write_atomically
from akgfix.support.units import counted

_MOST_NAMED = 3


def execute(command: Sequence[str], log: str | None) -> int:
    if log:
        require_apart(log, *command)
        write_atomically(log, "")  # so that a bad name shows before the training, not after it
    folder = store.store_folder()
    with store.new_run(folder) as run:
        given = with_graph_dumps(run.folder, os.environ) if log else os.environ
        ended = run_command(
            command, environment_for(run.folder, given), Job(store=str(folder)), run
        )
        used, dumped = ended.builds.used, kernels_in_graphs(dumps_in(run.folder / "graphs"))
    for entry in used:
        with suppress(OSError):
            os.utime(folder / entry.kernel)
    if ended.builds.built:
        store.trim(folder)
    if log:
        write_atomically(log, "".join(json.dumps(_record(one, dumped)) + "\n" for one in used))
    if ended.refusal:
        raise UnsupportedError(ended.refusal)
    for line in _closing_lines(ended, used):
        say(f"akgfix: {line}")
    return ended.status


def _record(entry: store.Entry, dumped: Mapping[str, Whereabouts]) -> dict[str, object]:
    own = Whereabouts(entry.where)
    return asdict(entry) | where_fields(merged(own, dumped.get(entry.kernel, own)))


def _closing_lines(ended: Ended, used: Sequence[store.Entry]) -> list[str]:
    if not used:
        return [
            "the command never reached the compiler, so nothing was fused. "
            "MindSpore fuses only graphs: those of GRAPH_MODE, or of @jit"
        ]
    by_akg, built = [entry for entry in used if entry.by == "akg"], len(ended.builds.built)
    origins = [f"{built} compiled in {ended.seconds:.0f} s"] if built else []
    origins += [f"{len(used) - built} from the cache"] if len(used) > built else []
    lines = [f"{counted(len(used), 'fused kernel')}: {', '.join(origins)}"]
    if len(by_akg) < len(used):
        lines.append(f"{len(used) - len(by_akg)} by akgfix, each proved and tested")
    if by_akg:
        lines.append(f"{len(by_akg)} by AKG, each tested")
    return lines + [f"  {entry.kernel}: {entry.why}" for entry in by_akg[:_MOST_NAMED]]
