"""CUDA without a GPU."""

from pathlib import Path

from akgfix.codegen.cuda import CudaSource
from akgfix.codegen.source import Source

RECORD_BYTES = 12  # that it keeps for each element that a kernel writes


def emulated(cuda: CudaSource) -> Source:
    """The same text as C for the host, where it runs thread by thread and is watched for races."""
    before = [Path(__file__).with_name(name).read_text() for name in ("fibers.h", "emulator.h")]
    before += (
        f"static touches *{code}_table, **const {code}_touches = &{code}_table;"
        if name in cuda.written
        else f"static touches **const {code}_touches = 0;"
        for name, code in cuda.names.items()
    )
    before.append(f"#define KEEP_SIZES {'all_sizes = sizes' if cuda.sizes else '(void)0'}")
    after, sizes = [], [f"all_sizes[{n}]" for n in range(len(cuda.sizes))]
    for call in cuda.launches:
        thread = f"static void {call.function}_thread(void)"
        shared = call.shared_bytes if call.has_barriers else -1
        before.append(f"{thread}; enum {{ {call.function}_shared = {shared} }};")
        pointers = ", ".join([*(f"all_buffers[{n}]" for n in call.arguments), *sizes])
        after.append(f"{thread} {{ {call.function}({pointers}); }}")
    return Source(
        "\n".join([*before, cuda.text, *after]), cuda.buffers, cuda.names, sizes=cuda.sizes
    )
