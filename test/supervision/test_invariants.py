"""Invariants 2, 3, 4 and 9 under arbitrary inputs. benchmarks/invariants.py runs the same for far longer."""

from collections import Counter

import pytest

from support.storm import ROBOTS, Storm


@pytest.mark.parametrize("kind", ROBOTS)
@pytest.mark.filterwarnings("error")
def test_whatever_happens_the_invariants_hold(tmp_path, kind):
    seen = sum((Storm(tmp_path, kind, seed).run(250) for seed in range(24)), Counter())
    # A storm in which nothing ever drove would show nothing.
    assert min(seen["incumbent"], seen["stop"], 500 if kind == "shadow" else seen["candidate"]) >= 500, seen
    assert min(seen["emergency_stop"], seen["sensors_stale"], seen["operator_stop"]) > 0
