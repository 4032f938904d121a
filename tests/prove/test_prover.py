"""The prover against enumeration, on plans that are broken on purpose."""

import itertools
import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import settings

import akgfix
from akgfix.poly.tree import Branch, Leaf
from akgfix.testing.proofs import prove_claims
from tests.graphs import random_kernel
from tests.mutants import OF_PLANS
from tests.support import address, along, cli, fixture, fixture_path, instances


def run_in_order(node, runs, prefix=()):
    """(statement, point, [(member, iteration)]) for every instance, in the tree's order."""
    if isinstance(node, Leaf):
        return [(s, point, prefix) for s, point in runs]
    if isinstance(node, Branch):
        parts = ([x for x in runs if x[0].name in child.statements] for child in node.children)
        return [
            x for c, p in zip(node.children, parts, strict=True) for x in run_in_order(c, p, prefix)
        ]

    def key(instance):
        return [member.values[instance[0].name].at(instance[1]) for member in node.members]

    return [
        x
        for time, group in itertools.groupby(sorted(runs, key=key), key)
        for x in run_in_order(
            node.child, list(group), prefix + tuple(zip(node.members, time, strict=True))
        )
    ]


def full_groups(statement, decision):
    groups = {}
    for point in instances(statement):
        number, lane = divmod(
            along(statement, decision.axis, point) - decision.start, decision.lanes
        )
        others = tuple(v for name, v in point.items() if name not in decision.axis)
        groups.setdefault((others, number), {})[lane] = point
    full = [g for g in groups.values() if len(g) == decision.lanes]
    return [[group[lane] for lane in range(decision.lanes)] for group in full]


def accesses_are_legal(statement, decision, target):
    groups = full_groups(statement, decision) if decision.axis else []
    covered = len(groups) * decision.lanes == len(list(instances(statement)))
    if decision.axis and not decision.runs_tail and not covered:
        return False
    for access, w in zip(statement.accesses, decision.widths, strict=True):
        if decision.lanes % w or w * access.tensor.dtype.size > target.vector_bytes:
            return False
        for group, start in itertools.product(groups, range(0, decision.lanes, w)):
            cells = [address(access, point) for point in group[start : start + w]]
            if cells != [None] * w and (
                None in cells
                or cells != list(range(cells[0], cells[0] + w))
                or (target.aligned and cells[0] % w)
            ):
                return False
    return True


def is_legal(plan):
    statements = plan.program.statements
    if not all(accesses_are_legal(s, plan.decisions[s.name], plan.target) for s in statements):
        return False
    vector = {
        (s.name, tuple(point.values()))
        for s in statements
        if plan.decisions[s.name].axis
        for group in full_groups(s, plan.decisions[s.name])
        for point in group
    }
    touches = {}
    for s, point, loops in run_in_order(
        plan.root, [(x, p) for x in statements for p in instances(x)]
    ):
        for access in s.accesses:
            if (cell := address(access, point)) is not None:
                touches.setdefault((access.tensor.name, cell), []).append((s, point, loops, access))

    def clash(one, other):
        (s, point, loops, access), decision = one, plan.decisions[one[0].name]
        depths = [d for d, (m, _) in enumerate(loops) if str(m.values[s.name]) in decision.axis]
        if not depths or other[2][: depths[0]] != loops[: depths[0]]:
            return False
        if [m for m, _ in other[2][: depths[-1] + 1]] != [m for m, _ in loops[: depths[-1] + 1]]:
            return False
        fixed = s.write.address.loops.isdisjoint(decision.axis)
        if decision.reassociates and access.accumulator and fixed:
            return not (other[0] is s and other[3].accumulator)
        theirs = dict(zip(decision.axis, (other[2][d][1] for d in depths), strict=True))
        if any(theirs[name] >= s.extents[name] for name in theirs):
            return False
        a, b = (along(s, decision.axis, p) - decision.start for p in (point, theirs))
        together = a != b and a // decision.lanes == b // decision.lanes
        return together and (s.name, tuple(point.values())) in vector

    for sequence in touches.values():
        times = [[index.at(point) for index in s.time] for s, point, _, _ in sequence]
        for (i, a), (j, b) in itertools.combinations(enumerate(sequence), 2):
            conflict = times[i] != times[j] and (a[3].is_write or b[3].is_write)
            if conflict and (times[i] > times[j] or clash(a, b) or clash(b, a)):
                return False
    return True


@pytest.mark.parametrize("kind", [kind for kind in OF_PLANS if kind != "partial groups"])
def test_it_refutes_exactly_the_illegal_mutants(kind):
    verdicts = Counter()
    for seed in range(max(60, settings().max_examples)):
        rng = random.Random(f"{kind} {seed}")
        plan = akgfix.analyze(
            random_kernel(seed), target=rng.choice(["cuda", "cuda", "sse"])
        ).vectorization
        mutant = OF_PLANS[kind][0](plan, rng)
        status = prove_claims(mutant).status
        assert status == ("proved" if is_legal(mutant) else "refuted"), seed
        verdicts[status] += 1
    assert verdicts["proved"] and verdicts["refuted"]


def edited(name, statement=-1, **change):
    plan = akgfix.analyze(fixture(name)).vectorization
    key = plan.program.statements[statement].name
    return replace(plan, decisions={**plan.decisions, key: replace(plan.decisions[key], **change)})


def test_a_witness_beyond_32_bits():
    plan = edited("more_than_int32_elements", lanes=128, runs_tail=False)
    (witness,) = prove_claims(plan).witnesses
    assert (witness.check, witness.address) == ("coverage", 22369622 * 96 - 64)
    assert witness.address == 2**31


def test_colliding_indices_are_the_witness():
    (witness,) = prove_claims(
        edited("segment_sum", axis=("i0",), lanes=4, reassociates=True)
    ).witnesses
    assert (witness.check, witness.index_values) == ("lanes", [0, 0])
    assert (witness.other_iteration, witness.iteration) == ({"i0": 0}, {"i0": 1})


def test_an_empty_domain_has_no_fault():
    assert (
        prove_claims(edited("empty_tensor", axis=("i2",), lanes=2, runs_tail=False)).status
        == "proved"
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "status", "message"),
    [
        ("pad_by_two", "", "", 0, "proof      proved"),
        ("pad_by_two", '"width": 2', '"width": 1', 0, "as the plan file says"),
        ("pad_by_two", '"width": 2', '"width": 4', 1, "is inside the guard"),
        ("pad_by_two", '"width": 2', '"width": 3', 1, "no power of two"),
        ("pad_by_two", '"axis": "i1"', '"axis": "i0"', 1, "S0[i0="),
        ("row_sum", '"coincident": false', '"coincident": true', 1, "marked coincident"),
        ("row_sum", '"sequence"', '"set"', 1, "does not keep that order"),
        ("pad_by_two", '"axis": "i1"', '"axis": "j"', 2, "plan.json: S0: axis 'j' is no run"),
        ("pad_by_two", '"tensor": "x"', '"tensor": "z"', 2, "its accesses in this kernel are"),
    ],
)
def test_a_saved_plan_is_edited_and_judged(name, old, new, status, message, tmp_path):
    path = tmp_path / "plan.json"
    assert cli("analyze", fixture_path(name), "--save-plan", path).returncode == 0
    assert json.loads(path.read_text())["plan"] == 2
    path.write_text(path.read_text().replace(old, new))
    done = cli("verify", fixture_path(name), "--plan", path, "--backend", "none")
    assert done.returncode == status
    assert message in done.stdout + done.stderr
