"""A driver that takes only efforts, on a simulated joint."""

import numpy as np
import pytest

from sim2real_ros.robot.commands import EFFORT, INCUMBENT
from sim2real_ros.robot.controllers import limp_stop
from sim2real_ros.supervision.events import Event
from support.bench import arm_bench
from support.files import arm
from support.samples import PERIOD

EFFORTS = {"type": "joint_state", "interface": "effort", "timeout": 0.25}


def run(bench, seconds, inertia, speed=0.0, load=0.0, position=0.0):
    """The joint's position and speed at the end."""
    for _ in range(round(seconds * 1e9 / PERIOD)):
        bench.tick(position=(position, 0.0), velocity=(speed, 0.0))
        speed += (bench.last[EFFORT, 0] + load) / inertia * PERIOD / 1e9
        position += speed * PERIOD / 1e9
    return position, speed


def stopped(folder, **keys):
    bench = arm_bench(
        folder, {INCUMBENT: np.zeros((5, 2))}, {"candidate": False}, **({"command": EFFORTS} | keys)
    )
    bench.tick(3)
    bench.guard.stop(Event("operator_stop"), bench.now)
    return bench


def test_damping_is_a_torque_against_the_motion_and_within_the_limit(tmp_path):
    bench = stopped(tmp_path, safe_command={"kd": [2, 10]})
    bench.tick(velocity=(3.0, -3.0))
    assert bench.last[EFFORT].tolist() == pytest.approx([-6, 20])
    assert run(stopped(tmp_path), 2, inertia=0.5, speed=3.0)[1] == pytest.approx(0, abs=0.01)


def test_what_the_driver_damps_by_itself_is_not_added_again(tmp_path):
    bench = stopped(tmp_path, command=EFFORTS | {"kd": [0.5, 3]})
    bench.tick(velocity=(2.0, 2.0))
    assert bench.last[EFFORT].tolist() == pytest.approx([-3, 0])


def test_a_hold_bears_a_load(tmp_path):
    bench = stopped(tmp_path, safe_command={"mode": "hold", "kd": 2})
    assert run(bench, 4, inertia=0.2, load=-1.0) == pytest.approx((-0.1, 0), abs=0.01)


def test_damping_that_is_too_stiff_for_the_rate_backs_off_and_still_stops_the_joint(tmp_path):
    assert abs(run(stopped(tmp_path), 2, inertia=0.008, speed=1.0)[1]) < 0.5


def test_a_joint_that_cannot_be_read_gets_no_torque(tmp_path):
    bench = stopped(tmp_path, safe_command={"mode": "hold", "kd": 2})
    bench.tick(velocity=(3.0, 3.0))
    bench.tick(20, position=None)
    assert not bench.last[EFFORT].any()


def test_a_stop_that_would_be_no_torque_is_named(tmp_path):
    assert (
        "zero torque on elbow" in limp_stop(arm(tmp_path, command=EFFORTS, safe_command={"kd": [2, 0]})).what
    )
    assert limp_stop(arm(tmp_path, command=EFFORTS)) is None
    assert limp_stop(arm(tmp_path, command=EFFORTS | {"kd": 1}, safe_command={})) is None


def test_with_no_velocities_to_damp_with_it_cannot_be_armed(tmp_path):
    bench = arm_bench(tmp_path, {"velocity": ()}, {"armed": False}, command=EFFORTS)
    assert "no velocity of shoulder" in bench.arm()
    damped_by_its_driver = arm_bench(
        tmp_path, {"velocity": ()}, {"armed": False}, command=EFFORTS | {"kd": 2}
    )
    assert damped_by_its_driver.arm() is None
