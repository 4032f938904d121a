"""Files read within a limit, and written whole or not at all."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from akgfix.support import limits
from akgfix.support.errors import InvalidError
from akgfix.support.scratch import removed_afterwards

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device
            limits.within(size, limits.FILE_BYTES, "the size in bytes")
            return file.read(size or limits.FILE_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"cannot read it: {error.strerror}") from None


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace a file in one step, so that no reader, and no interrupt, sees half of it."""
    if path == "-":
        raise InvalidError("-: an output needs a file's name, which may be /dev/stdout")
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            Path(path).write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".akgfix-{os.urandom(8).hex()}.partial")
        with removed_afterwards(str(partial)):
            partial.write_bytes(data)
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
    except OSError as error:
        raise InvalidError(f"{os.fspath(path)}: cannot write it: {error.strerror}") from None


def is_same_file(a: StrPath, b: StrPath) -> bool:
    """By any name or link. A device or a pipe loses nothing by being written."""
    return os.path.isfile(a) and os.path.isfile(b) and os.path.samefile(a, b)


def require_apart(output: StrPath | None, *inputs: object) -> None:
    """Refuse an output that is one of the inputs. Those that are no paths are passed over."""
    for path in inputs:
        path = "/dev/stdin" if path == "-" else path  # which may be redirected from a file
        if isinstance(path, str | os.PathLike) and output and is_same_file(output, path):
            raise InvalidError(
                f"{os.fspath(output)}: it is an input, and would be lost; name another output"
            )


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Keep other writers of a file waiting. The lock is on its folder, as the file is replaced."""
    with ExitStack() as stack:
        try:
            folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        except OSError as error:
            raise InvalidError(f"{os.fspath(path)}: cannot write it: {error.strerror}") from None
        yield


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidError(f"{path}: cannot make the folder: {error.strerror}") from None
