"""From arming to the first policy command, and from the last one to the hold, in injected time."""

import math

import numpy as np
import pytest

from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.commands import CANDIDATE, EFFORT, INCUMBENT, KD, KP, POSITION, START, STOP, VELOCITY
from sim2real_ros.robot.description import load_robot
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.output import Output
from sim2real_ros.supervision.supervisor import Supervisor
from support.bench import SIGNALS, arm_bench, base_bench, forward
from support.files import rover_file
from support.samples import MS, targets

SERVOS = {"type": "float_array", "interface": "position", "timeout": 0.25}
HOLDS = {"mode": "hold", "kd": 2}
LIES_DOWN = {"kd": 2, "sequence": [{"pose": {"elbow": -1}, "seconds": 1}]}
ADAPTER = {"adapter": "frames"}


def stop(bench, trigger="operator_stop"):
    bench.guard.stop(Event(trigger), bench.now + 20 * MS)


def follow(bench):
    return bench.tick(position=tuple(bench.last[POSITION].tolist()), velocity=(0.1, 0.1))


def test_arming_ramps_to_the_start_pose_before_a_policy_drives(tmp_path):
    bench = arm_bench(tmp_path, {"position": (1.0, -0.5)})
    bench.tick()
    while (source := follow(bench)) == START:
        pass
    ramp = [each[POSITION] for each in bench.commands[:-1]]
    assert (len(ramp), ramp[-1].tolist(), source) == (50, [0, 0], CANDIDATE)
    assert np.abs(np.diff(ramp, axis=0)).max() == pytest.approx(0.02)


def test_a_joint_that_does_not_follow_the_ramp_stops_the_robot(tmp_path):
    bench = arm_bench(tmp_path, {"position": (1.0, 0)})
    assert {bench.tick() for _ in range(60)} == {START, STOP}
    assert bench.status["stop"]["detail"] == "shoulder"


def test_a_servo_with_no_start_pose_stays_where_it_is_on_the_way_up_and_down(tmp_path):
    robot = {"command": SERVOS, "start": {"pose": {"elbow": 0.5}}, "safe_command": LIES_DOWN}
    bench = arm_bench(tmp_path, {"position": (1.5, 0.0)}, **robot)
    bench.tick(10)
    stop(bench)
    bench.tick(60)
    assert {each[POSITION, 0] for each in bench.commands} == {1.5}


def test_the_ramp_waits_for_the_adapter_and_losing_control_stops_at_once(tmp_path):
    bench = base_bench(tmp_path, {"in_control": 0}, driver=ADAPTER)
    assert (bench.tick(100), bench.last.tolist()) == (START, [0, 0, 0])
    assert bench.tick(in_control=1) == CANDIDATE
    assert (bench.tick(in_control=0), bench.outcome) == (STOP, (None, None, "driver_lost_control"))
    assert bench.arm() is None
    assert (bench.tick(501), bench.trigger("stop")) == (STOP, "handover_failed")


def probed(bench, ticks=200):
    bench.supervisor.tests_driver = True
    assert bench.arm() is None
    bench.tick(ticks)
    return plain(bench.supervisor.record())["driver_timeout"]


def obeying(bench, timeout, row=()):
    """What a driver does with the last command, until its time-out."""

    def effect(_):
        last = next((each for each in reversed(bench.sent) if each.command is not None), None)
        return float(last.command[row or 0]) if last and bench.now - last.stamp <= timeout * 1e9 else 0.0

    return effect


@pytest.mark.parametrize(
    ("timeout", "measured", "finding", "trigger"),
    [
        (0.3, pytest.approx(0.3, abs=0.03), "unknown", None),
        (99, None, "held", "driver_holds_command"),
        (0, None, "unknown", None),
    ],
)
def test_a_bases_time_out_is_measured(tmp_path, timeout, measured, finding, trigger):
    bench = base_bench(tmp_path, options={"armed": False})
    bench.world["speed"] = obeying(bench, timeout)
    probe = probed(bench)
    assert (probe["measured"], probe["finding"], bench.trigger("stop")) == (measured, finding, trigger)


@pytest.mark.parametrize(("interface", "row"), [("effort", EFFORT), ("velocity", VELOCITY)])
def test_a_joints_time_out_is_measured(tmp_path, interface, row):
    bench = arm_bench(tmp_path, options={"armed": False}, command=SERVOS | {"interface": interface})
    effect = obeying(bench, 0.2, (row, 1))
    bench.world["velocity"] = lambda tick: (0.0, effect(tick))
    assert probed(bench)["measured"] == pytest.approx(0.2, abs=0.03)


def test_a_driver_of_positions_needs_no_time_out(tmp_path):
    bench = arm_bench(tmp_path, options={"armed": False}, command=SERVOS)
    assert (probed(bench, 2)["finding"], bench.status["state"]) == ("harmless", "driving")


def test_a_base_brakes_along_its_path_unless_the_stop_becomes_an_emergency(tmp_path):
    bench = base_bench(
        tmp_path, {CANDIDATE: forward(1, 2)}, safe_command={"deceleration": [1, 4]}, topics=SIGNALS
    )
    bench.tick()
    stop(bench)
    bench.tick(25)
    assert (bench.last.tolist(), bench.arm()) == ([0.5, 0, 1], "still_stopping: the robot is still stopping")
    bench.tick(emergency_stop=1)
    assert (bench.last.tolist(), bench.status["state"]) == ([0, 0, 0], "stopped")


def test_braking_does_not_set_off_a_base_whose_driver_has_timed_out(tmp_path):
    robot = {"safe_command": {"deceleration": [1, 4]}, "canary": {"warmup": 99}}
    bench = base_bench(tmp_path, {INCUMBENT: forward(1)}, {"outside": True}, **robot)
    bench.tick(5)
    bench.tick(50, incumbent=None)
    stop(bench)
    assert bench.last.tolist() == [0, 0, 0]


def test_a_legged_robot_lies_down_and_then_damps(tmp_path):
    bench = arm_bench(tmp_path, safe_command=LIES_DOWN)
    bench.tick(position=(0.0, 0.0))
    bench.tick(10, position=(0.5, 0.3))
    stop(bench)
    halfway, end = (bench.tick(25) and bench.last[[POSITION, KP, KD]] for _ in range(2))
    assert halfway == pytest.approx(np.array([[0.5, -0.35], [10, 10], [1, 1]]))
    assert end.tolist() == [[0.5, -1], [0, 0], [2, 2]]


@pytest.mark.parametrize("period", [1, 2, 20, 100])
def test_the_stop_sequence_takes_its_time_at_any_rate_however_often_it_is_asked(tmp_path, period):
    bench = arm_bench(tmp_path, options={"period": period * MS}, safe_command=LIES_DOWN)
    bench.tick(2)
    calls = 0
    while calls == 0 or bench.status["state"] != "stopped":
        calls += 1
        bench.guard.stop(Event("shutdown"), bench.now + calls * 10 * MS)
    assert (calls, bench.last[POSITION, 1]) == (pytest.approx(100, abs=1), -1)


@pytest.mark.parametrize("glitch", [6553.5, 1.9, -math.inf, math.nan])
@pytest.mark.parametrize("joint", [{"position": [-2, 2], "velocity": 10}, {"velocity": 10}])
def test_a_glitch_costs_nothing_and_is_never_held(tmp_path, glitch, joint):
    bench = arm_bench(tmp_path, command=SERVOS, joints={"shoulder": joint, "elbow": joint})
    bench.tick(5, position=(0.1, 0.1))
    bench.tick(10)
    assert bench.once(position=(glitch, 0.1)) == CANDIDATE
    stop(bench)
    bench.tick(20)
    assert bench.last[POSITION].tolist() == [0.1, 0.1]


@pytest.mark.parametrize("glitch", [2.45, 1.9, 0.9])
def test_a_glitch_that_the_joint_could_have_made_must_be_said_twice(tmp_path, glitch):
    bench = arm_bench(tmp_path, {"position": (1.5, 0.0)}, {"period": 50 * MS}, command=SERVOS, start={})
    bench.tick(5)
    assert bench.once(position=(glitch, 0.0)) == CANDIDATE
    stop(bench)
    assert (bench.last[POSITION, 0], bench.outcome) == (1.5, (None, None, "operator_stop"))


def test_a_hold_from_wrong_readings_is_corrected_but_a_later_glitch_does_not_move_it(tmp_path):
    bench = arm_bench(tmp_path, {"position": (1.5, 0.0)}, command=SERVOS, start={})
    bench.tick(3, position=(1.2, 0.0))
    stop(bench)
    bench.tick(3, position=(1.5, 0.0))
    assert bench.last[POSITION, 0] == 1.5
    bench.tick(60)
    bench.tick(3, position=(1.2, 0.0))
    assert bench.last[POSITION, 0] == 1.5


def test_a_hold_is_never_outside_the_range(tmp_path):
    bench = arm_bench(tmp_path, {"position": (2.25, -2.25)}, command=SERVOS, start={})
    stop(bench)
    bench.tick(5)
    assert bench.last[POSITION].tolist() == [2, -2]


@pytest.mark.parametrize("reading", [None, (6553.5, 6553.5)])
def test_a_blind_stop_holds_the_last_reading_and_not_the_target_until_readings_return(tmp_path, reading):
    bench = arm_bench(
        tmp_path, {CANDIDATE: targets(1.9, 0), "position": (0.1, 0.0)}, safe_command=HOLDS, start={}
    )
    bench.tick(5)
    bench.tick(100, position=reading)
    assert (bench.trigger("stop"), bench.last[POSITION].tolist()) == ("sensors_stale", [0.1, 0])
    bench.tick(2, position=(0.4, 0.0))
    assert bench.last[POSITION].tolist() == [0.4, 0]


def test_a_hold_does_not_sink_with_the_arm(tmp_path):
    bench = arm_bench(tmp_path, safe_command=HOLDS, topics=SIGNALS)
    bench.tick()
    bench.tick(emergency_stop=1)
    for sag in np.linspace(0, -0.3, 20).tolist():
        bench.tick(position=(sag, 0.0), velocity=(-0.1, 0))
    assert bench.last[[POSITION, KP], 0].tolist() == [0, 10]


def test_an_arm_that_was_moved_during_an_emergency_stop_does_not_spring_back(tmp_path):
    bench = arm_bench(tmp_path, safe_command=HOLDS, topics=SIGNALS)
    bench.tick()
    bench.tick(emergency_stop=1)
    for position in np.linspace(0, 1.8, 50).tolist():
        bench.tick(position=(position, 0.0), velocity=(1, 0))
        assert abs(bench.last[POSITION, 0] - position) <= 0.5
    bench.tick(emergency_stop=0, velocity=(0, 0))
    assert bench.last[POSITION, 0] == 1.8


def test_each_stop_holds_where_the_arm_is_then(tmp_path):
    bench = arm_bench(tmp_path, safe_command=HOLDS)
    for position in (0.2, -0.2):
        bench.arm()
        bench.tick(30)
        bench.tick(5, position=(position, 0.0), velocity=(0.1, 0))
        stop(bench)
        bench.tick()
        assert bench.last[POSITION, 0] == position


@pytest.mark.parametrize(
    ("timeout", "silence", "brakes"),
    [(0.5, 500, True), (0.5, 501, False), (0.01, 40, True), (0.01, 41, False)],
)
def test_a_command_is_in_force_until_the_drivers_time_out_and_for_two_ticks_at_least(
    tmp_path, timeout, silence, brakes
):
    bench = base_bench(
        tmp_path, command={"type": "twist", "timeout": timeout}, safe_command={"deceleration": [1, 4]}
    )
    bench.tick()
    bench.guard.stop(Event("operator_stop"), bench.now + silence * MS)
    assert bench.last[0] == pytest.approx(0.48 * brakes)


def test_a_step_is_bounded_by_the_time_since_the_last_command_and_by_a_tick(tmp_path):
    limits = {"base_velocity": [1, 0, 2], "command_rate": 10}
    bench = base_bench(tmp_path, {INCUMBENT: None}, {"outside": True}, limits=limits, canary={"warmup": 99})
    bench.tick()
    for after in (20, 25, 85):
        bench.guard.on_outside_command(forward(1), bench.now + after * MS)
    assert [each[0] for each in bench.commands] == pytest.approx([0.2, 0.25, 0.45])


def test_joints_are_held_where_they_are_when_an_outside_incumbent_falls_silent(tmp_path):
    world = {INCUMBENT: lambda tick: targets(tick / 50, 0), "position": (0.05, 0.0)}
    bench = arm_bench(
        tmp_path, world, {"outside": True}, safe_command=HOLDS, start={}, timing={"operator_timeout": 0.1}
    )
    assert bench.tick(40) == CANDIDATE
    assert (bench.tick(10, incumbent=None), bench.last[POSITION].tolist()) == (INCUMBENT, [0.05, 0])


def test_a_hold_follows_only_a_limp_joint_and_only_past_the_tolerance(tmp_path):
    bench = arm_bench(
        tmp_path, {"position": (-1.0, 0.0)}, safe_command=HOLDS, topics=SIGNALS, start={"kp": 1}
    )
    stop(bench)
    for limp, to, held in ((0, 0.0, -1), (0, -0.5, -1), (1, -0.5, -1), (1, -0.4375, -0.4375)):
        while (position := bench.world["position"][0]) != to:
            bench.tick(position=(position + math.copysign(0.0625, to - position), 0.0), velocity=(1, 0))
        bench.tick(emergency_stop=limp, velocity=(0, 0))
        assert bench.last[POSITION, 0] == held


def test_every_stop_runs_its_sequence_and_a_sudden_one_never_begins_it(tmp_path):
    bench = arm_bench(tmp_path, safe_command=LIES_DOWN)
    for trigger, stiffness in (("operator_stop", 10), ("operator_stop", 10), ("fallen", 0)):
        assert (bench.arm(), bench.tick(5)) == (None, CANDIDATE)
        stop(bench, trigger)
        assert bench.last[KP, 1] == stiffness
        bench.tick(60)


def test_the_first_command_steps_from_rest_however_early_the_clock_begins(tmp_path):
    robot = load_robot(rover_file(tmp_path, limits={"base_velocity": [1, 0, 2], "command_rate": 10}))
    situation = Supervisor(robot, 20 * MS, False).situation
    situation.now = 20 * MS
    assert Output(robot, 20 * MS, situation).checked(forward(1), INCUMBENT).tolist() == [0.2, 0, 0]
