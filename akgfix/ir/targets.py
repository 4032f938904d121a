"""The machines that a plan can be made for."""

from dataclasses import dataclass

from akgfix.ir.graph import PRODUCT_FEATURE, Kernel
from akgfix.support.errors import InvalidError, brief


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    vector_bytes: int
    aligned: bool  # a vector access must start at a multiple of its width

    @property
    def process(self) -> str:
        """The name that a kernel's file has for this kind of machine."""
        return "aicore" if "ascend" in self.name else "cuda" if self.name == "cuda" else "cpu"


TARGETS = {
    target.name: target
    for target in (
        Target("cuda", 16, aligned=True),
        Target("sse", 16, aligned=False),
        Target("neon", 16, aligned=False),
        Target("avx2", 32, aligned=False),
        Target("avx512", 64, aligned=False),
        # Kernel arguments lie in global memory, where Ascend asks for no alignment.
        Target("ascend910b", 256, aligned=False),
        Target("ascend950", 256, aligned=False),
    )
}

_CPU_FEATURES = {"sse": "sse", "neon": "neon", "avx": "avx2", "avx2": "avx2", "avx512": "avx512"}


def target_for(kernel: Kernel, name: str | None = None) -> Target:
    """The target called `name`, or else the one that the kernel's file names."""
    name = name or _default(kernel)
    if name not in TARGETS:
        raise InvalidError(f"unknown target {brief(name)}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def _default(kernel: Kernel) -> str:
    arch = str(kernel.target_info.get("arch", "")).lower()
    if kernel.process == "aicore":
        return "ascend950" if "950" in arch or "910_95" in arch else "ascend910b"
    if kernel.process == "cpu":
        multiplies = any(op.name in ("MatMul", "BatchMatMul") for op in kernel.ops)
        on_x86 = _CPU_FEATURES[PRODUCT_FEATURE] if multiplies else "sse"
        fallback = "neon" if arch.startswith(("arm", "aarch64")) else on_x86
        return _CPU_FEATURES.get(str(kernel.target_info.get("feature", "")).lower(), fallback)
    return "cuda"
