"""Where in the model a kernel comes from: by its file, and by MindSpore's dumps of graphs."""

import json

import pytest

import akgfix
from akgfix.ir.where import whereabouts
from tests.support import cli, json_lines
from tests.targets import on_cpu

GRAPH = """# IR entry: @kernel_graph0
subgraph attr:
info_name: Fused_Neg_1
subgraph @first(%para1_x) {
  %0(a) = PrimFunc_Neg(%para1_x) primitive_attrs: {}
      # Fullname with scope: (SCOPE_0/Neg-op0)
  Return(%0)
      # Fullname with scope: (Default/x-Other/Return-op0)
}
subgraph attr:
info_name: Fused_Neg_1
subgraph @second(%para1_x) {
  %0(a) = PrimFunc_Neg(%para1_x)
      # Fullname with scope: (SCOPE_1/Neg-op1)
}
subgraph attr:
subgraph @kernel_graph0() {
  %0(a) = PrimFunc_Conv2D(%para1_x)
      : (<Tensor[Float32], (4)>) -> (<Tensor[Float32], (4)>)
      # Fullname with scope: (Default/stem-Conv2d/Conv2D-op0)
  %1(b) = TupleGetItem(%0, I64(0))
      # Fullname with scope: (Default/TupleGetItem-op0)
  %2(c) = call @first(%1)
      # Fullname with scope: (Default/GraphKernel_Neg-op0)
  %3(d) = call @second(%2)
      # Fullname with scope: (Default/GraphKernel_Neg-op1)
}
"""


@pytest.mark.parametrize(
    ("scope", "cell", "operator"),
    [
        ("Default/a-Block/0-Dense/Mul-op0_7", "a-Block/0-Dense", "Mul"),
        ("Default/a-Block/expand_BiasAdd/Add-op0_7", "a-Block", "BiasAdd"),
        ("Gradients/Default/a-Block/Grad_Sub/Neg-op3_1", "a-Block", "the gradient of Sub"),
        ("Expand/_SumExt/ReduceSum-op2_5", None, "SumExt"),
        ("Default/Add-op84_241183", None, "Add"),
    ],
)
def test_a_scope(scope, cell, operator):
    where = whereabouts([scope, "0x55d0"])
    assert (where.cells, where.operators) == ((cell,) if cell else (), (operator,))


def cached(folder, scope):
    b = on_cpu("Fused_Neg_1")
    document = json.loads(akgfix.dumps(b.build(b.op("Neg", b.input("x", [4])))))
    document["op_desc"][0]["ptr_address"] = f"{scope}/Neg-op0_1"
    (folder / "akg_kernel_meta").mkdir()
    (info := folder / "akg_kernel_meta" / "Fused_Neg_1.info").write_text(json.dumps(document))
    return info


def test_every_command_says_where(tmp_path):
    info, out = cached(tmp_path, "Default/a-Block"), ["-o", tmp_path / "out.json"]
    for command in (
        ["analyze"],
        ["audit"],
        ["tune"],
        ["fix", *out],
        ["reduce", "--test=true {}", *out],
    ):
        assert "where    Neg in a-Block" in cli(*command, info).stdout, command
    assert json_lines(cli("audit", info, "--format=json"))[0]["where"] == ["a-Block"]
    assert "Neg in a-Block" in akgfix.report(info)


@pytest.mark.parametrize(
    ("scopes", "cells", "text"),
    [
        (
            ("Default/a-Block", "Default/b-Block"),
            ["a-Block", "b-Block"],
            "a-Block and 1 other cell",
        ),
        (("Default", "Default/b-Block"), ["b-Block"], "Neg in b-Block"),
        (("Default", "Default"), ["stem-Conv2d"], "Neg next to stem-Conv2d"),
    ],
)
def test_graphs_beside_the_cache_tell_the_rest(tmp_path, scopes, cells, text):
    result = akgfix.to_json(akgfix.analyze(info := cached(tmp_path, scopes[0])))
    assert result["where_callers"] is None
    graph = GRAPH.replace("SCOPE_0", scopes[0]).replace("SCOPE_1", scopes[1])
    for run in ("0094", "0418"):
        (tmp_path / f"graph_build_0_{run}.ir").write_text(graph)
    (result,) = json_lines(cli("analyze", info, "--format=json"))
    assert (result["where"], result["where_callers"]) == (cells, 2)
    assert result["where_by_neighbours"] == ("next to" in text)
    assert f"{text}; it serves 2 places" in akgfix.to_text(akgfix.analyze(info))
