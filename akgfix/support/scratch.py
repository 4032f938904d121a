"""Files that must not outlive this process, even if it ends without unwinding."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_doomed: set[str] = set()
os.register_at_fork(after_in_child=_doomed.clear)  # they are the parent's to remove


@contextmanager
def removed_afterwards(path: str) -> Iterator[None]:
    """Remove a file or folder, if it exists, when the block ends or `remove_all` is called."""
    _doomed.add(path)
    try:
        yield
    finally:
        _remove(path)
        _doomed.discard(path)


def remove_all() -> None:
    for path in tuple(_doomed):
        _remove(path)


def _remove(path: str) -> None:
    if os.path.isdir(path):
        from shutil import rmtree

        rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            os.unlink(path)


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A new folder among the temporary files."""
    from tempfile import gettempdir

    # Not mkdtemp: the name is listed first, so that no signal finds the folder unlisted.
    folder = os.path.join(gettempdir(), f"akgfix-{os.urandom(6).hex()}")
    with removed_afterwards(folder):
        os.mkdir(folder, 0o700)
        yield folder


@contextmanager
def temporary_files_in_one_folder() -> Iterator[None]:
    """Put all that `tempfile` makes in a scratch folder, where `remove_all` finds it."""
    import tempfile

    before = tempfile.tempdir
    with ExitStack() as stack:
        with suppress(OSError):  # most commands do without temporary files
            tempfile.tempdir = stack.enter_context(scratch_folder())
        try:
            yield
        finally:
            tempfile.tempdir = before
