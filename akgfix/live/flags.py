"""The environment in which MindSpore fuses much, and hands each kernel to akgfix."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from akgfix.akg.rules.unfuse import FLAGS
from akgfix.formats.graph_dumps import dumping_into
from akgfix.render.waits import has_chosen_waits

_PLUGIN = str(Path(__file__).with_name("plugin"))
_SETTINGS = {"opt_level": "2", "enable_dynamic_shape_fusion": "true"}
# Operators that are made of others, and so can join their neighbours.
_EXPANDED = "AdamWeightDecay LayerNormGrad LogSoftmaxGrad ReduceMean ReluGrad Sigmoid SigmoidGrad"
# Their expansions give other values: Softmax, say, gives NaN and not 0 for a row of -inf.
_WHOLE = "HSigmoid HSwish LayerNorm LogSoftmax Softmax Softplus SoftplusGrad"
_LISTS = {
    "enable_pass": "postprocess.convert_call_to_prim",  # dynamic kernels crash without it
    "disable_pass": """
        split.graph_kernel_splitter
        highlevelopt1.arithmetic_simplify highlevelopt1.reorder_ops
    """,
    "enable_expand_ops": _EXPANDED,
    "disable_expand_ops": _WHOLE,
    "enable_cluster_ops": "Assign BroadcastTo Div Erf Greater GreaterEqual NotEqual",
    "disable_cluster_ops": "MatMul BatchMatMul Conv2D Argmax Argmin",
}
_WAITS = {"OMP_WAIT_POLICY": "passive"}


def flags_with(given: str) -> str:
    """Ours, under the user's. A list has the names of both, less those that the user reverses."""
    theirs = dict(word.lstrip("-").partition("=")[::2] for word in given.split())
    flags, lists = _SETTINGS | theirs, dict(_LISTS)
    if theirs.keys() & {"disable_cluster_ops", "enable_cluster_ops_only"}:
        lists["disable_pass"] += " build.graph_kernel_cluster_for_dynshape"  # which ignores both
    for key, names in lists.items():
        verb, _, what = key.partition("_")
        reverse = "disable" if verb == "enable" else "enable"
        opposite = theirs.get(f"{reverse}_{what}", "").split(",")
        ours = [name for name in names.split() if name not in opposite]
        if both := [name for name in (*ours, *theirs.get(key, "").split(",")) if name]:
            flags[key] = ",".join(dict.fromkeys(both))
    return " ".join(f"--{key}={value}" if value else f"--{key}" for key, value in flags.items())


def hooked(run: Path, given: Mapping[str, str]) -> dict[str, str]:
    """MindSpore then asks akgfix for its kernels. `run` is the folder of this run."""
    return {
        **given,
        "PYTHONPATH": os.pathsep.join(filter(None, [_PLUGIN, given.get("PYTHONPATH")])),
        "MS_COMPILER_CACHE_PATH": str(run),
        "AKGFIX_RUN": str(run),
    }


def with_graph_dumps(run: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Unless the user has asked for dumps, which then go where they always do."""
    is_asked = any(name.startswith("MS_DEV_SAVE_GRAPHS") for name in given)
    return {**({} if is_asked else dumping_into(run / "graphs")), **given}


def environment_for(run: Path, given: Mapping[str, str]) -> dict[str, str]:
    """That of `exec`."""
    return {
        **({} if has_chosen_waits(given) else _WAITS),
        "MS_DEV_SYMBOL_JIT": "off",  # the wheels lack that compiler
        **hooked(run, given),
        FLAGS: flags_with(given.get(FLAGS, "")),
        "AKG_V2_PATH": _PLUGIN,  # before 2.10, MindSpore insists on it
    }
