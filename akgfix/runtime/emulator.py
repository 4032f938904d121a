"""CUDA without a GPU."""

from pathlib import Path

from akgfix.codegen.cuda import CudaSource
from akgfix.codegen.source import Source


def emulated(cuda: CudaSource) -> Source:
    """The same text as C for the host, where it runs thread by thread and is watched for races."""
    watched = (
        f"static touches {f'*{code}_table, ' * (name in cuda.written)}"
        f"**const {code}_touches = {f'&{code}_table' if name in cuda.written else 0};"
        for name, code in cuda.names.items()
    )
    header = Path(__file__).with_name("emulator.h").read_text()
    text = "\n".join([header, *watched, cuda.text])
    return Source(text, cuda.buffers, cuda.names)
