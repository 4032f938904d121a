"""A process that builds kernels. It reads a Job on each line, and writes an answer for each."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from akgfix.binaries.native import from_akg, native_binary
from akgfix.formats.files import loads
from akgfix.live import store
from akgfix.live.jobs import AKG_SECONDS, Job, where_of
from akgfix.support.errors import AkgfixError


def _build(job: Job) -> None:
    info = Path(job.info).read_bytes()
    if job.is_watched:
        from akgfix.live.watch.wrapper import wrapped

        binary, why = wrapped(job)
    elif job.akg:
        binary = from_akg(loads(info), job.akg, AKG_SECONDS)
        why = f"{job.failure}; AKG's code matches"
    else:
        binary, why = native_binary(loads(info))
    where = where_of(json.loads(info)).cells
    entry = store.Entry(
        kernel=job.name, file="", where=where, by="akg" if job.akg else "akgfix", why=why
    )
    store.add(Path(job.store), entry, info, binary, Path(job.info).parent.parent)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            _build(Job(**json.loads(line)))
            failure = ""
        except AkgfixError as error:
            failure = str(error)
        except OSError as error:
            failure = f"{error.filename or 'its files'}: {error.strerror}"
        except Exception as error:  # a bug of ours must not keep AKG from trying
            failure = f"a bug in akgfix, {type(error).__name__}: {error}"
        answers.write(json.dumps(failure) + "\n")


if __name__ == "__main__":
    main()
