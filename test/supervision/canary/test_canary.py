"""The canary's turns, slow harms and handovers, in injected time."""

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
    implied_effort,
)
from sim2real_ros.robot.samples import TwistSample
from sim2real_ros.supervision.canary.comparison import compared_on
from sim2real_ros.supervision.canary.schedule import planned_seconds
from sim2real_ros.supervision.events import Event
from sim2real_ros.workflows.calibrate import by_largest_peak
from support.bench import ALWAYS, arm_bench, base_bench, forward, scan
from support.files import arm, arm_policy, write_yaml
from support.samples import PERIOD, joints, targets


def driven_base(folder, seed=0, **robot):
    """A base that drives at what it was last told, times `grip`."""
    bench = base_bench(folder, {INCUMBENT: forward(0.5)}, {"seed": seed}, **robot)
    bench.grip = 1.0
    bench.world["speed"] = lambda _: bench.grip * bench.last[0] if bench.last is not None else 0.0
    return bench


@pytest.mark.parametrize(
    ("new", "completed", "trigger"),
    [(0.5, True, None), (0.48, True, None), (0.3, False, "worse_than_incumbent")],
)
def test_a_candidate_advances_on_evidence_and_a_slower_one_is_rolled_back(tmp_path, new, completed, trigger):
    base = driven_base(tmp_path, canary={"block": 1.0, "settle": 0.1})
    base.tick(50 * 5, candidate=forward(new))
    assert (base.status["canary"]["holding"], base.status["canary"]["step"]) == (True, 1)
    base.tick(50 * 20)
    assert (base.status["canary"]["completed"], base.trigger()) == (completed, trigger)


def test_the_order_of_turns_is_drawn_from_the_seed(tmp_path):
    def turns(seed):
        base = driven_base(
            tmp_path, seed, canary={"block": 0.4, "compare": [], "steps": [{"share": 0.5, "seconds": 99}]}
        )
        return "".join(base.tick()[0] for _ in range(600))

    assert turns(1) == turns(1) != turns(2)
    assert {len(run) for run in turns(1).strip("c").split("i") if run} == {10, 20}


@pytest.mark.parametrize(
    ("seen", "proposed", "outcome"),
    [
        (scan({0: 1.2}), forward(0.5), (None, None)),
        (scan({0: 0.7}), forward(0.5), (None, "no_clearance")),
        (scan({0: -math.inf}), forward(0.5), (None, "no_clearance")),
        (scan({0: 0.7}), forward(0.1), (None, None)),
        (scan({180: 0.25}), forward(0.5), (None, None)),
        (scan({60: 0.55}), forward(0.5), (None, None)),
        (scan({60: 0.55}), forward(0.5, 1.5), (None, "no_clearance")),
        (scan(dict.fromkeys(range(90, 270), 0.0)), forward(0.5), (None, None)),
        (scan(dict.fromkeys(range(90, 270), 0.0)), forward(-0.5), ("sensor_unknown", None)),
        (scan(angle_increment=math.radians(0.2), angle_min=-0.6), forward(-0.5), ("sensor_unknown", None)),
        (scan(dict.fromkeys(range(30, 70), math.nan)), forward(0.5), (None, None)),
        (scan(dict.fromkeys(range(30, 70), math.nan)), forward(0.5, 1.5), ("sensor_unknown", None)),
        (scan(dict.fromkeys(range(0, 360, 2), math.nan)), forward(0.5), (None, None)),
        (scan({0: 0.7}, range_max=0.0), forward(0.5), ("sensor_unknown", None)),
        (scan({0: 0.7}, angle_min=math.nan), forward(0.5), ("sensor_unknown", None)),
    ],
)
def test_a_proposal_that_could_not_stop_in_time_or_drives_blind_is_not_sent(
    tmp_path, seen, proposed, outcome
):
    base = driven_base(tmp_path, clearance={"radius": 0.3, "deceleration": 0.5})
    assert base.tick(scan=seen, candidate=proposed) == (INCUMBENT if any(outcome) else CANDIDATE)
    assert base.outcome[:2] == outcome


def test_a_turn_that_the_scan_does_not_cover_is_not_counted_as_driven(tmp_path):
    steps = {"canary": ALWAYS | {"steps": [{"share": 1, "seconds": 0.2}]}}
    base = driven_base(tmp_path, clearance={"radius": 0.3, "deceleration": 0.5}, **steps)
    base.tick(50, scan=scan(dict.fromkeys(range(90, 270), 0.0)), candidate=forward(-0.5))
    assert not base.status["canary"]["completed"]


@pytest.mark.parametrize(
    ("grip", "drive", "trigger"),
    [
        (1, {}, None),
        (0.1, {}, "no_progress"),
        (1, {CANDIDATE: forward(0.0)}, "no_progress"),
        (1, {CANDIDATE: forward(0.0), INCUMBENT: forward(0.0)}, None),
    ],
)
def test_lack_of_progress(tmp_path, grip, drive, trigger):
    base = driven_base(tmp_path, progress={"seconds": 1})
    base.grip = grip
    base.tick(60, **drive)
    assert base.trigger() == trigger


def test_progress_that_cannot_be_measured_pauses(tmp_path):
    bench = arm_bench(tmp_path, {"operator": (0.5, 0, 0), "speed": math.nan}, progress={"seconds": 0.1})
    assert (bench.tick(20), bench.outcome) == (INCUMBENT, ("sensor_unknown", None, None))


def test_the_speed_cap_binds_the_candidate_only(tmp_path):
    base = driven_base(tmp_path, canary=ALWAYS | {"speed_cap": 0.25})
    assert (base.tick(), base.last[0]) == (CANDIDATE, 0.25)
    base.supervisor.report(Event("operator_rollback"))
    assert (base.tick(), base.last[0]) == (INCUMBENT, 0.5)


def test_joint_targets_cannot_be_capped_so_that_candidate_sits_out(tmp_path):
    bench = arm_bench(tmp_path, canary=ALWAYS | {"speed_cap": 0.25})
    assert [bench.tick(operator=(vx, 0, 0)) for vx in (0.2, 0.3, 0.2)] == [CANDIDATE, INCUMBENT, CANDIDATE]


def test_a_calibration_and_a_hard_limit_give_the_lower(tmp_path):
    write_yaml(tmp_path / "envelope.yaml", {"format": 1, "limits": {"speed": 2, "command_rate": 5}})
    base = driven_base(tmp_path, envelope={"calibration": "envelope.yaml", "speed": 1, "command_rate": 50})
    assert base.robot.envelope == {"speed": 1, "command_rate": 5}
    assert [base.tick(candidate=forward(new)) for new in (0.55, 0.6, 0.9)] == [
        CANDIDATE,
        CANDIDATE,
        INCUMBENT,
    ]


def test_the_envelopes_command_rate_bounds_the_first_step_of_a_turn(tmp_path):
    bench = arm_bench(tmp_path, {CANDIDATE: targets(1.9, 0)}, envelope={"command_rate": 200})
    bench.tick(6)
    assert [each[0, 0] for each in bench.commands] == pytest.approx([0.4, 0.8, 1.2, 1.6, 1.9, 1.9])
    assert bench.trigger() is None


def test_a_calibration_leaves_room_above_the_largest_peak():
    peaks = [{"tilt": 0.1, "speed": 1.0}, {"tilt": 0.2}]
    assert by_largest_peak(peaks, widen=2) == {"tilt": 0.64, "speed": 3.0}


@pytest.mark.parametrize(
    ("robot", "costs"),
    [({"gate": {"tracking_error": 1}}, ["tracking_error"]), ({}, [])],
)
def test_what_is_compared_by_default(tmp_path, robot, costs):
    assert [each.cost for each in compared_on(arm(tmp_path, **robot).settings)] == costs


def test_a_block_whose_cost_is_unknown_is_no_evidence(tmp_path):
    canary = {"block": 0.4, "grades": []}
    bench = arm_bench(tmp_path, {"speed": None}, gate={"tracking_error": 1}, canary=canary)
    bench.tick(200)
    canary = bench.status["canary"]
    assert (canary["comparison"][0]["blocks"], canary["holding"], bench.outcome) == (
        0,
        True,
        (None, None, None),
    )
    assert planned_seconds(bench.robot.settings) == pytest.approx(3.6)


commands = st.builds(targets, st.floats(-2, 2), kp=st.floats(0, 100), kd=st.floats(0, 5))


@given(commands, commands, st.floats(0, 1), st.floats(-2, 2), st.floats(-9, 9))
def test_a_blends_torque_lies_between_the_two(tmp_path, first, second, weight, position, velocity):
    blend = arm(tmp_path).kind.blend(first, second, weight)
    torques = [implied_effort(each, position, velocity) for each in (first, second, blend)]
    assert torques[2] == pytest.approx((1 - weight) * torques[0] + weight * torques[1], abs=1e-9)


def test_planned_switches_fade_in_both_directions(tmp_path):
    base = driven_base(
        tmp_path, handover={"blend": 0.1}, canary={"compare": [], "steps": [{"share": 0.5, "seconds": 99}]}
    )
    speeds = [base.tick(candidate=forward(1.0), incumbent=forward(0.0)) and base.last[0] for _ in range(400)]
    assert (np.diff(speeds).min(), np.diff(speeds).max()) == pytest.approx((-0.2, 0.2))


@pytest.mark.parametrize(("drove", "speeds"), [(CANDIDATE, [1, 0, 0, 0, 0.5, 1]), (INCUMBENT, [1] * 6)])
def test_after_a_rollback_but_not_a_refusal_the_incumbent_stands_for_a_moment(tmp_path, drove, speeds):
    robot = arm(tmp_path, handover={"recovery": 0.04, "standby": "own"}, timing={"operator_timeout": 9})
    runner = Runner(
        robot, arm_policy(tmp_path, robot, np.eye(3, 2), observations=[{"term": "command"}]), PERIOD
    )
    runner.hub.add("operator", TwistSample(0, (1.0, 0.0, 0.0)), 0)
    asked = []
    for tick, canary in enumerate([ON_TRIAL] + [ROLLED_BACK] * 5, 1):
        runner.hub.add("joint_states", joints(tick), tick)
        runner.hear(Applied(tick, None, drove if tick == 1 else INCUMBENT, canary))
        asked.append(runner.tick(tick, tick).command[0, 0])
    assert asked == speeds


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
