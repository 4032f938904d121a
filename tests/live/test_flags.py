from pathlib import Path

import pytest

from akgfix.live.flags import FLAGS, environment_for
from akgfix.live.jobs import flags_for, where_of


def flags(given):
    words = environment_for(Path("run"), {FLAGS: given})[FLAGS].split()
    return {key: value.split(",") for key, _, value in (word.partition("=") for word in words)}


def test_the_users_flags_win():
    assert flags("")["--opt_level"] == ["2"]
    assert flags("--opt_level=0 --dump_as_text")["--opt_level"] == ["0"]
    assert "--dump_as_text" in flags("--dump_as_text")


def test_lists_are_joined_less_what_the_user_reverses():
    assert "Sigmoid" in flags("")["--enable_expand_ops"]
    assert "Sigmoid" not in flags("--disable_expand_ops=Sigmoid")["--enable_expand_ops"]
    assert {"Log", "MatMul"} <= {*flags("--disable_cluster_ops=Log")["--disable_cluster_ops"]}
    assert "MatMul" not in flags("--enable_cluster_ops=MatMul")["--disable_cluster_ops"]


@pytest.mark.parametrize(
    ("given", "policy"),
    [({}, "passive"), ({"OMP_WAIT_POLICY": "active"}, "active"), ({"GOMP_SPINCOUNT": "9"}, None)],
)
def test_the_users_waits_win(given, policy):
    assert environment_for(Path("run"), given).get("OMP_WAIT_POLICY") == policy


def test_the_users_packages_stay_on_the_path():
    assert environment_for(Path("run"), {"PYTHONPATH": "a:b"})["PYTHONPATH"].endswith("plugin:a:b")


def test_cells():
    paths = [
        "Gradients/Default/a-Block/Mul-op0_1",
        "Default/a-Block/Add-op1_2",
        "Default/Add-op2_3",
    ]
    assert where_of({"op_desc": [{"ptr_address": path} for path in paths]}).cells == ("a-Block",)
    assert where_of({"op_desc": None}).cells == ()


def test_the_flag_names_the_operator_to_blame_or_else_all():
    document = {"op_desc": [{"name": "Exp"}, {"name": "Mul"}]}
    assert (
        flags_for("Fused_Exp_Mul_1", document, "Mul: no") == f"{FLAGS}='--disable_cluster_ops=Mul'"
    )
    assert flags_for("Fused_GeLU_Mul_1", document, "too slow") == (
        f"{FLAGS}='--disable_cluster_ops=Exp,Mul --disable_expand_ops=GeLU'"
    )
