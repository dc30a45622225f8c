import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, START, STOP, Proposal
from sim2real_ros.supervision.events import RESPONSES, Event
from sim2real_ros.supervision.supervisor import Supervisor
from support.files import arm
from support.samples import PERIOD, state, targets

OLD, NEW = targets(0.1, 0.1), targets(0.2, 0.2, kp=30)
ALWAYS = {"warmup": 0, "block": 1e-9, "steps": [{"share": 1, "seconds": 100}]}


def tick(supervisor, incumbent=OLD, candidate=NEW, stale=None, **seen):
    stamp = supervisor.stamp + PERIOD
    outputs = [supervisor.open(stamp, state(**seen), stale)]
    outputs += [
        supervisor.offer(role, Proposal(stamp, command))
        for role, command in ((INCUMBENT, incumbent), (CANDIDATE, candidate))
    ]
    (applied,) = filter(None, [*outputs, supervisor.close()])
    return applied


def armed(folder, canary=ALWAYS):
    supervisor = Supervisor(arm(folder, canary=canary), PERIOD, has_candidate=True)
    assert tick(supervisor)[1:3] == (None, STOP)
    supervisor.arm()
    return supervisor


def test_arming_ramps_to_the_start_pose_before_a_policy_drives(tmp_path):
    supervisor, position, ramp = armed(tmp_path), (1.0, -0.5), []
    while (applied := tick(supervisor, position=position)).source == START:
        position = applied.command[0]
        ramp.append(position)
    assert len(ramp) == 50
    assert np.abs(np.diff(ramp, axis=0)).max() == pytest.approx(0.02)
    assert (position.tolist(), applied.source) == ([0, 0], CANDIDATE)


def test_a_joint_that_does_not_follow_the_ramp_stops_the_robot(tmp_path):
    supervisor = armed(tmp_path)
    assert {tick(supervisor, position=(1.0, 0)).source for _ in range(60)} == {START, STOP}
    assert supervisor.status()["stop"]["detail"] == "shoulder"


def test_the_candidates_share_grows_in_steps(tmp_path):
    supervisor = armed(tmp_path, canary={})
    turns = {1: [], 2: [], 3: []}
    while not (canary := supervisor.status()["canary"])["completed"]:
        turns[canary["step"]].append(tick(supervisor).source == CANDIDATE)
    assert [sum(each) for each in turns.values()] == [50, 100, 200]
    assert supervisor.status()["canary"]["completed"]


@pytest.mark.parametrize(
    ("fault", "trigger", "value", "limit"),
    [
        ({"candidate": targets(math.nan, 0)}, "candidate_non_finite", None, None),
        ({"candidate": targets(0, 0, kp=math.inf)}, "candidate_non_finite", None, None),
        ({"candidate": targets(0, -3)}, "candidate_out_of_limit", -3, -2.5),
        ({"tilt": 0.5}, "left_envelope", 0.5, 0.3),
    ],
)
def test_a_rollback_acts_in_the_same_tick_and_latches(tmp_path, fault, trigger, value, limit):
    supervisor = armed(tmp_path)
    assert tick(supervisor).command is NEW
    assert tick(supervisor, **fault).command is OLD
    rollback = supervisor.status()["rollback"]
    assert (rollback["trigger"], rollback["value"], rollback["limit"]) == (
        trigger,
        pytest.approx(value),
        limit,
    )
    assert {tick(supervisor).source for _ in range(200)} == {INCUMBENT}


def test_the_robot_stops_if_the_incumbent_fails_too(tmp_path):
    supervisor = armed(tmp_path)
    assert tick(supervisor, incumbent=targets(9, 9), candidate=targets(9, 9)).source == STOP


def test_a_candidate_gets_no_turn_and_no_blame_for_what_the_incumbent_did(tmp_path):
    supervisor = armed(tmp_path)
    assert [tick(supervisor, tilt=tilt).source for tilt in (0.5, 0.0)] == [INCUMBENT, CANDIDATE]


proposals = st.sampled_from([OLD, NEW, NEW, None, targets(math.nan, 0), targets(0, 99)])
ticks = st.fixed_dictionaries(
    {},
    optional={
        "incumbent": proposals,
        "candidate": proposals,
        "tilt": st.sampled_from([0, 0.5, 1.5]),
        "stale": st.sampled_from([None, None, "silent"]),
    },
)


@given(
    st.lists(
        st.one_of(ticks, st.just({}), st.just("arm"), st.sampled_from(sorted(RESPONSES))),
        min_size=10,
        max_size=60,
    )
)
def test_whatever_happens_only_sound_commands_leave_and_authority_never_returns_by_itself(tmp_path, steps):
    robot = arm(tmp_path, canary=ALWAYS)
    supervisor, may_move, rolled_back = Supervisor(robot, PERIOD, True), False, False
    for step in steps:
        if step == "arm":
            supervisor.arm()
            may_move = True
        elif isinstance(step, str):
            supervisor.report(Event(step))
        else:
            applied = tick(supervisor, **step)
            assert may_move or applied.source == STOP
            assert not (rolled_back and applied.source == CANDIDATE)
            assert (
                applied.command is None
                or ((robot.lowest <= applied.command) & (applied.command <= robot.highest)).all()
            )
        may_move &= supervisor.status()["state"] != "stopped"
        rolled_back |= supervisor.status()["rollback"] is not None
