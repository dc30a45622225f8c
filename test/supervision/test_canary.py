"""The canary's slow harms, site signals, handovers and stops, in injected time."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.loop.runner import Runner
from sim2real_ros.robot.commands import (
    CANDIDATE,
    INCUMBENT,
    ON_TRIAL,
    ROLLED_BACK,
    Applied,
    Proposal,
    implied_effort,
)
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ScanSample, TwistSample
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.handover import blended
from sim2real_ros.supervision.latch import Latch
from sim2real_ros.supervision.site import Site
from sim2real_ros.supervision.stop_sequence import StopSequence
from sim2real_ros.supervision.supervisor import Supervisor
from support.files import ROVER, arm, arm_policy, rover_file, write_yaml
from support.samples import MS, PERIOD, joints, state, targets

ALWAYS = {"warmup": 0, "block": 1e-9, "compare": [], "steps": [{"share": 1, "seconds": 100}]}


class Base:
    """A base that drives at what it was last told, times `grip`."""

    def __init__(self, folder, seed=0, **changes):
        self.robot = load_robot(rover_file(folder, **({"canary": ALWAYS} | changes)))
        self.supervisor, self.speed = Supervisor(self.robot, PERIOD, True, seed=seed), 0.0
        self.tick()
        self.supervisor.arm()

    def tick(self, new=0.5, old=0.5, grip=1.0, turn=0.0, **seen):
        supervisor, stamp = self.supervisor, self.supervisor.stamp + PERIOD
        outputs = [supervisor.open(stamp, state((), linear_velocity=(self.speed * grip, 0, 0), **seen), None)]
        outputs += [
            supervisor.offer(role, Proposal(stamp, np.array([vx, 0.0, turn])))
            for role, vx in ((CANDIDATE, new), (INCUMBENT, old))
        ]
        (applied,) = filter(None, [*outputs, supervisor.close()])
        self.speed = 0.0 if applied.command is None else applied.command[0]
        return applied.source

    def trigger(self, kind="rollback"):
        return (self.supervisor.status()[kind] or {}).get("trigger")


@pytest.mark.parametrize(
    ("new", "completed", "trigger"),
    [(0.5, True, None), (0.48, True, None), (0.3, False, "worse_than_incumbent")],
)
def test_a_candidate_advances_on_evidence_and_a_slower_one_is_rolled_back(tmp_path, new, completed, trigger):
    base = Base(tmp_path, canary={"block": 1.0, "settle": 0.1})
    for _ in range(50 * 5):
        base.tick(new)
    assert (base.supervisor.status()["canary"]["holding"], base.supervisor.status()["canary"]["step"]) == (
        True,
        1,
    )
    for _ in range(50 * 20):
        base.tick(new)
    assert (base.supervisor.status()["canary"]["completed"], base.trigger()) == (completed, trigger)


def test_the_order_of_turns_is_drawn_from_the_seed(tmp_path):
    def turns(seed):
        base = Base(
            tmp_path, seed, canary={"block": 0.4, "compare": [], "steps": [{"share": 0.5, "seconds": 99}]}
        )
        return "".join(base.tick()[0] for _ in range(600))

    assert turns(1) == turns(1) != turns(2)
    assert {len(run) for run in turns(1).strip("c").split("i") if run} == {10, 20}


def wall(metres, bearing=0):
    ranges = np.full(360, math.inf)
    ranges[bearing % 360] = metres
    return ScanSample(1, 0.0, math.radians(1), 0.05, 10.0, ranges)


@pytest.mark.parametrize(
    ("scan", "drive", "trigger"),
    [
        (wall(1.2), {}, None),
        (wall(0.7), {}, "no_clearance"),
        (wall(0.7), {"new": 0.1}, None),
        (wall(0.25, 180), {}, None),
        (wall(0.55, 60), {}, None),
        (wall(0.55, 60), {"turn": 1.5}, "no_clearance"),
    ],
)
def test_a_proposal_that_could_not_stop_in_time_is_not_sent(tmp_path, scan, drive, trigger):
    base = Base(tmp_path, clearance={"radius": 0.3, "deceleration": 0.5})
    assert base.tick(scan=scan, **drive) == (INCUMBENT if trigger else CANDIDATE)
    assert base.trigger() == trigger


@pytest.mark.parametrize(
    ("drive", "trigger"),
    [
        ({}, None),
        ({"grip": 0.1}, "no_progress"),
        ({"new": 0.0}, "no_progress"),
        ({"new": 0.0, "old": 0.0}, None),
    ],
)
def test_lack_of_progress(tmp_path, drive, trigger):
    base = Base(tmp_path, progress={"seconds": 1})
    for _ in range(60):
        base.tick(**drive)
    assert base.trigger() == trigger


def test_the_speed_cap_binds_the_candidate_only(tmp_path):
    base = Base(tmp_path, canary=ALWAYS | {"speed_cap": 0.25})
    assert (base.tick(), base.speed) == (CANDIDATE, 0.25)
    base.supervisor.report(Event("operator_rollback"))
    assert (base.tick(), base.speed) == (INCUMBENT, 0.5)


def test_a_calibration_and_a_hard_limit_give_the_lower(tmp_path):
    write_yaml(tmp_path / "envelope.yaml", {"format": 1, "limits": {"speed": 2, "command_rate": 5}})
    base = Base(tmp_path, envelope={"calibration": "envelope.yaml", "speed": 1, "command_rate": 50})
    assert base.robot.envelope == {"speed": 1, "command_rate": 5}
    assert [base.tick(new) for new in (0.55, 0.6, 0.9)] == [CANDIDATE, CANDIDATE, INCUMBENT]


SIGNALS = {
    name: name
    for name in ("emergency_stop", "permit", "intervention", "protective_stop", "temperature", "battery")
}
WELL = {"emergency_stop": 0, "permit": 1, "temperature": 40, "battery": 0.9}


@pytest.mark.parametrize(
    ("news", "source", "rollback", "stop", "counted"),
    [
        ({}, CANDIDATE, None, None, 0),
        ({"permit": 0}, INCUMBENT, None, None, 0),
        ({"permit": None}, INCUMBENT, None, None, 0),
        ({"intervention": 1}, "operator", "intervention", None, 1),
        ({"protective_stop": 1}, INCUMBENT, "protective_stop", None, 1),
        ({"emergency_stop": 1}, "stop", "stopped_under_candidate", "emergency_stop", 1),
        ({"emergency_stop": None}, "stop", "stopped_under_candidate", "emergency_stop", 1),
        ({"temperature": 75}, INCUMBENT, "motor_hot", None, 0),
        ({"temperature": 95}, "stop", "motor_hot", "motor_overheated", 0),
        ({"battery": 0.2}, INCUMBENT, "battery_low", None, 0),
        ({"battery": math.nan}, INCUMBENT, "battery_low", None, 0),
        ({"battery": 0.01}, "stop", "battery_low", "battery_empty", 0),
    ],
)
def test_what_each_signal_leads_to(tmp_path, news, source, rollback, stop, counted):
    limits = {"temperature": 70, "stop_temperature": 90, "battery": 0.3, "stop_battery": 0.05}
    base = Base(tmp_path, topics=ROVER["topics"] | SIGNALS, site=limits)
    site = Site(base.robot)
    for now, signals in ((0, WELL), (600 * MS, WELL | news)):
        for name, value in signals.items():
            if value is not None:
                site.hear(name, value, now)
        base.supervisor.heed(site.conditions(now))
        last = base.tick()
    assert (last, base.trigger(), base.trigger("stop")) == (source, rollback, stop)
    assert base.supervisor.status()["interventions"] == {INCUMBENT: 0, CANDIDATE: counted}
    assert bool(base.supervisor.why_not_arm(state(()), None)) == bool(stop)


def test_an_intervention_under_the_incumbent_counts_against_it_and_the_operator_drives(tmp_path):
    base = Base(tmp_path, canary={"warmup": 99})
    base.tick()
    base.supervisor.heed({"intervention": Event("intervention")})
    assert (base.tick(operator=(-5.0, 0, 0)), base.speed, base.trigger()) == ("operator", -1, None)
    assert base.supervisor.status()["interventions"] == {INCUMBENT: 1, CANDIDATE: 0}


commands = st.builds(targets, st.floats(-2, 2), kp=st.floats(0, 100), kd=st.floats(0, 5))


@given(commands, commands, st.floats(0, 1), st.floats(-2, 2), st.floats(-9, 9))
def test_a_blends_torque_lies_between_the_two_in_every_state(first, second, weight, position, velocity):
    torques = [
        implied_effort(each, position, velocity) for each in (first, second, blended(first, second, weight))
    ]
    assert torques[2] == pytest.approx((1 - weight) * torques[0] + weight * torques[1], abs=1e-9)


def test_planned_switches_fade_in_both_directions(tmp_path):
    base = Base(
        tmp_path, handover={"blend": 0.1}, canary={"compare": [], "steps": [{"share": 0.5, "seconds": 99}]}
    )
    speeds = [base.tick(1.0, 0.0) and base.speed for _ in range(400)]
    assert (np.diff(speeds).min(), np.diff(speeds).max()) == pytest.approx((-0.2, 0.2))


def test_after_a_rollback_the_incumbent_is_asked_to_stand_and_then_gets_the_order_back(tmp_path):
    robot = arm(tmp_path, handover={"recovery": 0.04, "standby": "own"}, timing={"operator_timeout": 9})
    runner = Runner(
        robot, arm_policy(tmp_path, robot, np.eye(3, 2), observations=[{"term": "command"}]), PERIOD
    )
    runner.hub.add("operator", TwistSample(0, (1.0, 0.0, 0.0)), 0)
    asked = []
    for tick, canary in enumerate([ON_TRIAL] + [ROLLED_BACK] * 5, 1):
        runner.hub.add("joint_states", joints(tick), tick)
        runner.hear(Applied(tick, None, INCUMBENT, canary))
        asked.append(runner.tick(tick, tick).command[0, 0])
    assert asked == [1, 0, 0, 0, 0.5, 1]


@pytest.mark.parametrize(
    ("standby", "proposed"), [("own", 0.5), ("applied", 1.25), ("zero", 0.25), ("reset", 0.25)]
)
def test_what_a_standby_remembers(tmp_path, standby, proposed):
    robot = arm(tmp_path, handover={"standby": standby})
    runner = Runner(
        robot, arm_policy(tmp_path, robot, bias=0.25, observations=[{"term": "last_action"}]), PERIOD
    )
    runner.hub.add("joint_states", joints(1), 1)
    runner.tick(1, 1)
    runner.hear(Applied(1, targets(1.0, 1.0), CANDIDATE))
    assert runner.tick(2, 2).command[0, 0] == proposed


def test_a_base_brakes_along_its_path_unless_the_stop_is_an_emergency(tmp_path):
    robot = load_robot(rover_file(tmp_path, safe_command={"deceleration": [1, 4]}))
    braking, emergency = (
        StopSequence(robot, np.zeros(0), np.array([1.0, 0, 2.0]), at_once) for at_once in (False, True)
    )
    assert [braking.advance(500 * MS).tolist() for _ in range(3)] == [[0.5, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert emergency.advance(0).tolist() == [0, 0, 0]


def test_a_legged_robot_lies_down_and_then_damps(tmp_path):
    robot = arm(tmp_path, safe_command={"kd": 2, "sequence": [{"pose": {"elbow": -1}, "seconds": 1}]})
    sequence = StopSequence(robot, np.array([0.5, 1.0]), None, False)
    halfway, end = (sequence.advance(500 * MS)[[0, 3, 4]].tolist() for _ in range(2))
    assert (halfway, end) == ([[0.5, 0], [10, 10], [1, 1]], [[0.5, -1], [0, 0], [2, 2]])


def test_the_latch_stands_unless_a_run_ended_cleanly(tmp_path):
    latch = Latch(tmp_path / "latch.json")
    assert latch.claim() is None
    assert "did not end cleanly" in latch.claim().detail
    latch.explain({"trigger": "left_envelope"})
    assert "left_envelope" in latch.claim().detail
    latch.release()
    assert latch.claim() is None
    assert "could not be kept" in Latch(tmp_path / "latch.json" / "below").claim().detail
