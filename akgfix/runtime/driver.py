"""Every call to NVIDIA's driver and to NVRTC. It is a program, so that a fault on the device
costs no more than one process, and so that akgfix can still fork its workers.

Without an argument it prints the GPU's name and architecture. With the path of a request, it runs
that on the buffers in a file for each byte of its input, and answers with a line. After the first
run it writes the seconds that one takes beside the request. With an architecture and two paths, it
compiles the second to the first, which needs no GPU.
"""

import json
import mmap
import statistics
import sys
from collections.abc import Callable
from ctypes import c_int64, c_void_p
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

_FAULTS = ("MISALIGNED_ADDRESS", "ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "LAUNCH_FAILED")
_SAMPLES, _SAMPLE_SECONDS, _MOST_RUNS = 5, 0.02, 100


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The bindings return a status, followed by the results."""
    status, *results = function(*arguments)
    if int(status):
        raise RuntimeError(f"{function.__name__} gave {status.name}")
    return results[0] if results else None


def open_gpu() -> tuple[str, str]:
    """Make the first visible GPU current. Gives its name and architecture."""
    call(cu.cuInit, 0)
    device, attribute = call(cu.cuDeviceGet, 0), cu.CUdevice_attribute
    call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, device))
    major, minor = (
        call(cu.cuDeviceGetAttribute, number, device)
        for number in (
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    name = call(cu.cuDeviceGetName, 256, device).partition(b"\0")[0].decode(errors="replace")
    return name, f"sm_{major}{minor}"


def compiled(text: str, architecture: str) -> bytes:
    """A cubin for sm_NN, and PTX for compute_NN."""
    program = call(nvrtc.nvrtcCreateProgram, text.encode(), b"kernel.cu", 0, [], [])
    # A fused multiply-add would round once where NumPy rounds twice.
    options = [f"--gpu-architecture={architecture}".encode(), b"--fmad=false", b"-w"]
    if int(nvrtc.nvrtcCompileProgram(program, len(options), options)[0]):
        log = b" " * call(nvrtc.nvrtcGetProgramLogSize, program)
        call(nvrtc.nvrtcGetProgramLog, program, log)
        raise RuntimeError("NVRTC: " + log.decode(errors="replace").partition("\n")[0])
    kind = "PTX" if architecture.startswith("compute") else "CUBIN"
    image = b" " * call(getattr(nvrtc, f"nvrtcGet{kind}Size"), program)
    call(getattr(nvrtc, f"nvrtcGet{kind}"), program, image)
    return bytes(image).removesuffix(b"\0") if kind == "PTX" else bytes(image)


def loaded(image: bytes, registers: int | None = None) -> Any:
    """With `registers`, it is PTX, which is loaded as MindSpore loads it."""
    if not registers:
        return call(cu.cuModuleLoadData, image)
    option = cu.CUjit_option.CU_JIT_MAX_REGISTERS
    return call(cu.cuModuleLoadDataEx, image + b"\0", 1, [option], [registers])


def timed(work: Callable[[Any], object]) -> float:
    """The median seconds of what `work` queues on a stream, after a warm-up."""
    stream = call(cu.cuStreamCreate, 0)
    start, end = call(cu.cuEventCreate, 0), call(cu.cuEventCreate, 0)

    def samples(runs: int, count: int) -> list[float]:
        # As a graph: launching from Python takes longer, and varies more, than many a kernel.
        call(cu.cuStreamBeginCapture, stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
        for _ in range(runs):
            work(stream)
        graph = call(cu.cuGraphInstantiate, call(cu.cuStreamEndCapture, stream), 0)
        call(cu.cuGraphLaunch, graph, stream)
        seconds = []
        for _ in range(count):
            call(cu.cuEventRecord, start, stream)
            call(cu.cuGraphLaunch, graph, stream)
            call(cu.cuEventRecord, end, stream)
            call(cu.cuEventSynchronize, end)
            seconds.append(call(cu.cuEventElapsedTime, start, end) / 1000 / runs)
        return seconds

    # Short kernels are timed many at once, as an event costs microseconds itself.
    runs = min(int(_SAMPLE_SECONDS / max(*samples(1, 1), 1e-9)) + 1, _MOST_RUNS)
    return statistics.median(samples(runs, _SAMPLES))


def serve(path: Path) -> None:
    request = json.loads(path.read_text())
    _, architecture = open_gpu()
    image = request["image"] and Path(request["image"]).read_bytes()
    module = loaded(image or compiled(request["text"], architecture), request["registers"])
    with open(request["buffers"], "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        base, launches = call(cu.cuMemAlloc, len(memory)), []
        for name, grid, block, offsets in request["launches"]:
            function = call(cu.cuModuleGetFunction, module, name.encode())
            values = (*(int(base) + at for at in offsets), *request["sizes"])
            parameters = values, (c_void_p,) * len(offsets) + (c_int64,) * len(request["sizes"])
            launches.append((function, grid, block, parameters))

        def work(stream: Any) -> None:
            for function, grid, block, parameters in launches:
                call(cu.cuLaunchKernel, function, *grid, *block, 0, stream, parameters, 0)

        while sys.stdin.buffer.read(1):
            call(cu.cuMemcpyHtoD, base, memory, len(memory))
            work(0)
            call(cu.cuCtxSynchronize)
            call(cu.cuMemcpyDtoH, memory, base, len(memory))
            if not (seconds := path.with_suffix(".seconds")).exists():
                seconds.write_text(str(timed(work)))
            print(flush=True)


def main() -> int:
    try:
        if len(sys.argv) > 2:
            architecture, product, source = sys.argv[1:]
            Path(product).write_bytes(compiled(Path(source).read_text(), architecture))
        elif len(sys.argv) > 1:
            serve(Path(sys.argv[1]))
        else:
            call(nvrtc.nvrtcVersion)
            print(json.dumps(open_gpu()))
    except RuntimeError as error:  # which the bindings also raise for a missing library
        print(str(error).partition("\n")[0], file=sys.stderr)
        return 70 if str(error).endswith(_FAULTS) else 71
    return 0


if __name__ == "__main__":
    sys.exit(main())
