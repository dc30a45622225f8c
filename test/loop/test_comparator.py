import math

import pytest

from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.commands import INCUMBENT, Applied, Proposal
from support.files import arm
from support.samples import MS, PERIOD, joints, targets


@pytest.fixture
def comparator(tmp_path):
    return Comparator(arm(tmp_path), PERIOD)


def compare(comparator, pairs, position=(0, 0)):
    for number, (given, proposed) in enumerate(pairs, 1):
        stamp = number * PERIOD
        comparator.hub.add("joint_states", joints(stamp, position), stamp)
        comparator.lockstep_tick(stamp, Proposal(stamp, proposed), Applied(stamp, given, INCUMBENT))
    return plain(comparator.record())


def test_targets_are_compared_per_joint_in_radians(comparator):
    record = compare(comparator, [(targets(0, 0), targets(0, 0.3)), (targets(0, 0), targets(0, -0.4))])
    shoulder, elbow = record["joints"]
    assert (shoulder["rms"], elbow["unit"], elbow["max"]) == (0, "rad", 0.4)
    assert elbow["rms"] == pytest.approx(math.sqrt(0.125))
    assert (record["worst"][0]["stamp"], record["worst"][0]["joint"]) == (2 * PERIOD, "elbow")


def test_under_other_gains_the_implied_torque_is_compared(comparator):
    record = compare(comparator, [(targets(1.2, 1.2, kp=20), targets(1.1, 1.2, kp=40))], position=(1, 1))
    assert [joint["rms"] for joint in record["joints"]] == pytest.approx([0, 4])
    assert record["joints"][0]["quantity"] == "implied torque"


def test_invalid_and_missing_proposals_are_counted_but_a_slow_start_is_not(comparator):
    proposals = [None, targets(0, 0), targets(math.nan, 0), targets(9, 0), None]
    record = compare(comparator, [(targets(0, 0), proposed) for proposed in proposals])
    assert (record["before_joining"], record["invalid"], record["missed"]) == (1, 2, 1)
    assert record["first_invalid"]["trigger"] == "candidate_non_finite"


def test_pairs_go_by_observation_and_a_late_proposal_is_a_miss(comparator):
    for number, lateness in enumerate((MS, MS, 19 * MS), 1):
        stamp = number * PERIOD
        comparator.hub.add("joint_states", joints(stamp), stamp)
        comparator.observe(stamp, stamp)
        comparator.on_applied(Applied(stamp, targets(number / 10, 0), INCUMBENT), stamp)
        comparator.on_proposal(Proposal(stamp, targets(number / 10, 0)), stamp + lateness)
    comparator.settle(math.inf)
    record = plain(comparator.record())
    assert (record["pairs"], record["missed"], record["joints"][0]["max"]) == (2, 1, 0)
