"""What runs a plan: C on this machine, or CUDA on a GPU, or else CUDA emulated on this machine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from akgfix.codegen.c import c_source
from akgfix.codegen.cuda import CudaSource, cuda_source
from akgfix.codegen.source import Source
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Tensor
from akgfix.ir.resized import at_sizes
from akgfix.mapping.schedule import MappedSchedule
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.stages import Machine, Plan
from akgfix.runtime.emulator import emulated
from akgfix.runtime.gpu import Gpu, find_gpu, loaded_on_gpu
from akgfix.runtime.host import GUARD_BYTES, Loaded, loaded_on_host
from akgfix.runtime.place import Place
from akgfix.runtime.toolchain import require_compiler


@dataclass(frozen=True, slots=True)
class Runner:
    """A plan as source code, and where it will run."""

    source: Source
    place: Place | None = None  # for CUDA
    library: Path | None = None  # for C, if it is built already

    @property
    def reorders(self) -> bool:
        """Scattered updates may land in any order."""
        return isinstance(self.source, CudaSource) and self.source.atomic

    def at(self, sizes: Mapping[str, int]) -> Runner:
        """The same code, for a run with these sizes for its symbols."""
        return replace(self, source=at_sizes(self.source, sizes.get))

    def loaded(self) -> AbstractContextManager[Loaded]:
        source = self.source
        if not isinstance(source, CudaSource):
            return loaded_on_host(source, self.library, GUARD_BYTES if self.library else 0, True)
        if self.place and self.place.device:
            return loaded_on_gpu(source, [call for call in source.launches if call.grid[0]])
        return loaded_on_host(emulated(source))

    def run(
        self, inputs: Mapping[str, Array], wanted: Iterable[Tensor]
    ) -> tuple[dict[str, Array], Place | None]:
        with self.loaded() as loaded:
            ran = loaded.run(inputs, wanted)
        return ran.results, self.place and replace(self.place, seconds=ran.seconds or None)


def runner_for(plan: Plan, name: str) -> Runner:
    """It raises at once, before any inputs are made, if the plan cannot be run."""
    return runner_of(mapped_for(plan), name, plan.machine)


def runner_of(mapped: MappedSchedule, name: str, machine: Machine) -> Runner:
    if machine == "cpu":
        require_compiler()
        return Runner(c_source(mapped, name))
    source, gpu = cuda_source(mapped, name), find_gpu()
    if isinstance(gpu, Gpu):
        return Runner(source, Place(gpu.name))
    require_compiler()
    return Runner(source, Place(why_emulated=gpu))
