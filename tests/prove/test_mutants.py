"""A quick sample of what benchmarks/mutants.py does at length."""

import pytest
from hypothesis import settings

from tests.mutants import KINDS, judged, matches, mutant

SEEDS = range(settings().max_examples // 3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_is_that_of_enumeration(kind):
    verdicts = [verdict for seed in SEEDS for verdict in judged(mutant(kind, seed))]
    assert [ours for ours, _ in verdicts] == [listed for _, listed in verdicts]
    assert ("refuted", "refuted") in verdicts


@pytest.mark.cc
@pytest.mark.parametrize("kind", ["partial groups", "shifted start", "shifted tile", "lost atomic"])
def test_what_is_proved_matches_and_the_run_can_tell(kind):
    outcomes = set()
    for seed in SEEDS:
        case = mutant(kind, seed)
        if case.machine:
            proved = all(ours == "proved" for ours, _ in judged(case))
            outcomes.add((proved, matches(case)))
    assert (True, False) not in outcomes
    assert (False, False) in outcomes
