"""akgfix's own code for a kernel, as MindSpore would call it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from akgfix.codegen.c import c_source
from akgfix.codegen.cuda import CudaSource, Entry, cuda_source
from akgfix.codegen.mindspore import library_source
from akgfix.codegen.source import buffers_of
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel, Names, Op, Tensor
from akgfix.ir.targets import TARGETS
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import demand_of
from akgfix.mapping.cost.model import Estimate, Work, estimate
from akgfix.mapping.cost.ranges import by_ranges
from akgfix.mapping.schedule import MappedSchedule
from akgfix.ops.arguments import arguments_of
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import plan_for
from akgfix.plan.stages import Convention, Plan
from akgfix.poly.inline import buffer_of
from akgfix.poly.statements import program_of
from akgfix.runtime import toolchain
from akgfix.runtime.cached import Binary
from akgfix.runtime.features import FEATURES, widest_target
from akgfix.support.errors import UnsupportedError

_MOST_PARAMETERS = 512  # 4 KB of pointers


@dataclass(frozen=True, eq=False)
class Own:
    kernel: Kernel
    called: Kernel  # the same, with an output for each slot that is written, and no other
    plan: Plan
    mapped: MappedSchedule
    parameters: tuple[Tensor, ...]  # one for each of MindSpore's pointers, as the code names it

    @property
    def launches(self) -> int:
        return sum(not launch.by_caller for launch in self.mapped.launches)

    @property
    def workspace(self) -> tuple[Tensor, ...]:
        given = {tensor.name for tensor in self.parameters}
        return tuple(t for t in buffers_of(self.mapped) if t.name not in given)


def own_schedule(
    kernel: Kernel, also_written: Collection[str] = (), is_stateless: bool = False
) -> Own:
    """On a GPU an Assign's result is the assigned tensor's memory. It is written only if named."""
    arguments, names = arguments_of(kernel), Names.of(kernel)
    ops, outputs, parameters = list(kernel.ops), [], list(kernel.inputs)
    for slot, tensor in zip(arguments.outputs, kernel.outputs, strict=True):
        is_spared = kernel.process == "cuda" and slot.name in arguments.optional - {*also_written}
        is_written = slot.name in arguments.results and not is_spared
        named = tensor
        if not is_written or slot.name != tensor.name:
            named = replace(tensor, name=names.fresh(slot.name))
        if is_written and named != tensor:  # it is listed again, or is an input
            ops.append(Op("Reshape", (tensor,), (named,), {"shape": list(tensor.shape)}))
        if is_written:
            outputs.append(named)
        parameters.append(named)
    called = replace(kernel, ops=tuple(ops), outputs=tuple(outputs), segments=(), stitched=())
    if kernel.process == "cuda":
        plan = plan_for(called, TARGETS["cuda"], Convention(arguments.zeroed, is_stateless))
    else:
        plan = plan_for(called, widest_target())
    return Own(kernel, called, plan, mapped_for(plan), tuple(map(buffer_of, parameters)))


def own_binary(own: Own) -> Binary:
    name, features = own.kernel.name, FEATURES[own.mapped.target.name]
    library = library_source(c_source(own.mapped, name), f"{name}_kernel", own.parameters, features)
    path = toolchain.build_portable(library.fast, features, library.baseline)
    return Binary(path.read_bytes(), f"{name}_kernel")


def own_cuda(own: Own) -> CudaSource:
    parameters = own.parameters + own.workspace
    if own.launches != 1:
        raise UnsupportedError(f"it needs {own.launches} launches, and MindSpore makes one")
    if len(parameters) > _MOST_PARAMETERS:
        raise UnsupportedError(f"it needs {len(parameters)} parameters, and a launch has 512")
    return cuda_source(own.mapped, own.kernel.name, Entry(f"{own.kernel.name}_kernel0", parameters))


def own_estimate(own: Own, card: Card) -> Estimate:
    """Of its one launch."""
    launch, demand = own.mapped.launches[-1], demand_of(own.kernel, program_of(own.kernel))
    counts = counts_of(by_ranges(launch))
    return estimate(
        Work(replace(demand, repeated=0), counts, launch.threads[0].static_extent), card
    )
