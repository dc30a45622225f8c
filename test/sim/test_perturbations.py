"""Each perturbation changes the physics or the sensors in the way that it says."""

import math
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
import pytest

from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import KD, KP, POSITION
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import NoSample
from sim2real_ros.sim.engines import BUILT_IN
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.perturbations import KIND_OF, Perturbations
from sim2real_ros.sim.scenario.scenario_file import scenario_for, with_settings
from support.files import ROOT, write_yaml
from support.samples import MS

AMR = load_robot("amr")
on_both_engines = pytest.mark.parametrize("engine", BUILT_IN)


class Run(NamedTuple):
    truths: list
    samples: list

    @property
    def x(self):
        return self.truths[-1].position[0]

    def of(self, sensor):
        return [each[sensor] for each in self.samples]

    @property
    def ranges(self):
        return self.samples[-1]["scan"].ranges


def played(robot, scenario, engine, command, ticks):
    plant, run = Plant(robot, scenario, 0, 100 * MS, engine=engine), Run([], [])
    plant.release()
    for _ in range(ticks):
        plant.receive(np.array(command, dtype=float), plant.time, plant.time)
        plant.advance()
        run.samples.append(plant.sense(plant.time))
        run.truths.append(plant.truth)
    plant.close()
    return run


@cache
def drive(*settings, engine="mujoco", speed=1.5, ticks=4, fidelity=None):
    scenario = msgspec.structs.replace(scenario_for(AMR), duration=ticks / 10, fidelity=fidelity)
    return played(AMR, with_settings(scenario, ["sensor_noise=0", *settings]), engine, (speed, 0, 0), ticks)


@on_both_engines
def test_a_payload_can_come_in_mid_run(engine):
    none, late, early = (
        [each.linear_velocity[0] for each in drive(*settings, engine=engine).truths]
        for settings in ((), ("payload=40", "payload_time=0.2"), ("payload=40",))
    )
    assert late[:2] == none[:2]
    assert late[1] < late[2]
    assert early[3] < late[3] < none[3] - 0.05


def test_every_perturbation_has_a_kind():
    assert set(KIND_OF) == set(Perturbations.__struct_fields__)


@on_both_engines
@pytest.mark.parametrize(
    "setting",
    [
        "floor_friction=0.1",
        "mass_scale=2",
        "payload=40",
        "joint_damping=0.1",
        "joint_drag=1",
        "motor_strength=0.5",
        "battery_sag=1",
        "thermal_derating=0.9 thermal_time=0.2",
        "actuator_delay=0.1",
        "slope=0.1",
    ],
)
def test_these_hold_an_accelerating_base_back(engine, setting):
    assert drive(*setting.split(), engine=engine).x < 0.9 * drive(engine=engine).x


def test_the_engines_agree_on_an_accelerating_base():
    assert drive(engine="mujoco").x == pytest.approx(drive(engine="gazebo").x, rel=0.05)


@on_both_engines
def test_a_slippery_patch_lets_the_wheels_spin_and_a_bump_lifts_the_base(engine):
    def slip(run):
        return max(abs(0.1 * each.joint_velocity[0] - each.linear_velocity[0]) for each in run.truths[3:])

    def lift(run):
        return np.ptp([each.position[2] for each in run.truths])

    options = {"engine": engine, "ticks": 20, "speed": 0.8}
    plain = drive("slope=0.1", **options)
    assert slip(drive("slope=0.1", "patch_friction=0", **options)) > slip(plain) + 0.1
    assert lift(drive("bump_height=0.015", "bump_spacing=0.3", **options)) > lift(plain) + 0.005


@on_both_engines
def test_stiffness_sets_how_far_a_loaded_joint_gives_way(tmp_path, engine):
    (tmp_path / "arm.urdf").write_text(
        """<robot name="arm"><link name="world"/><link name="post"><inertial><mass value="1"/>
        <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
        <joint name="bolt" type="fixed"><parent link="world"/><child link="post"/></joint>
        <link name="beam"><inertial><origin xyz="0.1 0 0"/><mass value="1"/>
        <inertia ixx="0.02" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
        <joint name="hinge" type="continuous"><parent link="post"/><child link="beam"/>
        <axis xyz="0 1 0"/></joint></robot>"""
    )
    keys = {"joints": {"hinge": {}}, "simulation": {"spawn_height": 1}}
    robot = load_robot(
        write_yaml(tmp_path / "arm.yaml", {"format": 1, "name": "arm", "model": "arm.urdf"} | keys)
    )
    hold = np.zeros((5, 1))
    hold[[POSITION, KP, KD], 0] = 0, 20, 1
    for factor in (1, 0.5):
        scenario = with_settings(scenario_for(robot), [f"joint_stiffness={factor}", "start_spread=0"])
        sag = played(robot, scenario, engine, hold, 10).truths[-1].joint_position[0]
        assert sag == pytest.approx(0.98 / (20 * factor), rel=0.02)


@on_both_engines
def test_pushes_and_people_move_a_standing_base(tmp_path, engine):
    assert abs(drive("push_force=300", "push_interval=0.2", engine=engine, speed=0).x) > 0.002
    walk = {"people": [{"path": [[-0.7, 0], [5, 0]], "gives_way": False}]}
    path = write_yaml(tmp_path / "nudge.yaml", {"format": 1, "name": "nudge"} | walk)
    assert played(AMR, scenario_for(AMR, str(path)), engine, (0, 0, 0), 10).x > 0.03


def test_jitter_and_a_payloads_place_change_the_motion():
    assert drive("actuator_delay=0.05", "actuator_jitter=0.03").x != drive("actuator_delay=0.05").x
    tipped = drive("payload=30", "payload_x=0.3", speed=0).truths[-1].orientation
    assert rotations.tilt(tipped) > rotations.tilt(drive("payload=30", speed=0).truths[-1].orientation) + 0.01


def test_biases_shift_what_is_sensed():
    plain = drive()
    biased = drive("imu_bias=0.1", "gyro_bias=0.2", "joint_bias=0.3", "odometry_bias=0.5", "range_bias=0.25")
    assert biased.x == plain.x
    ours, theirs = biased.samples[-1], plain.samples[-1]
    assert rotations.tilt(ours["imu"].orientation) == pytest.approx(0.1, abs=0.02)
    assert ours["imu"].angular_velocity[2] - theirs["imu"].angular_velocity[2] == pytest.approx(0.2)
    assert 0 < abs(ours["joint_states"].position - theirs["joint_states"].position).max() <= 0.3
    assert ours["odom"].position[0] == pytest.approx(1.5 * plain.x)
    assert biased.ranges[:50] - plain.ranges[:50] == pytest.approx(0.25, abs=1e-5)


def test_noise_scatters_the_scan():
    scenario = with_settings(scenario_for(AMR), ["sensor_noise=3"])
    noisy = played(AMR, scenario, "mujoco", (1.5, 0, 0), 4)
    assert (noisy.ranges[:70] - drive().ranges[:70]).std() == pytest.approx(0.03, rel=0.3)


def test_drifting_stamps_pass_old_samples_off_as_new():
    old, fresh = drive("timestamp_drift=0.55").of("odom")[-1], drive().of("odom")
    assert (old.stamp, old.position) == (fresh[-1].stamp, fresh[-3].position)


def test_packets_are_dropped_and_sensors_fail():
    lossy = drive("packet_loss=0.3", ticks=100, speed=0)
    assert sum(isinstance(each, NoSample) for each in lossy.of("odom")) == pytest.approx(30, abs=12)
    failing = drive("failure_time=0.15", "imu_outage=0.2", "dead_beams=0.25", "stuck_encoders=1")
    assert [isinstance(each, NoSample) for each in failing.of("imu")] == [False, True, True, False]
    assert [np.isnan(each.ranges).mean() for each in failing.of("scan")] == [0, 0.25, 0.25, 0.25]
    first, last = failing.of("joint_states")[1::2]
    assert (first.position == last.position).sum() == 1


def test_occlusion_covers_one_sector():
    covered = np.isnan(drive("occlusion=0.25").ranges)
    assert (covered.mean(), (covered != np.roll(covered, 1)).sum()) == (0.25, 2)


@pytest.mark.parametrize("setting", ["layout_shift=0.5", "obstacles=3", "people=3", "moving_objects=3"])
def test_the_layout_and_the_crowd_show_in_the_scan(setting):
    assert (drive(setting).ranges != drive().ranges).any()


def test_the_scan_measures_the_aisle():
    scan = drive(speed=0).samples[-1]["scan"]
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    seen = np.interp([-math.pi / 2, math.pi / 2, angles[0]], angles, scan.ranges)
    assert seen == pytest.approx([2.2, 2.2, 2.0], abs=0.01)


def test_the_rendered_lidar_agrees_with_the_cast_one_and_the_camera_sees_the_light():
    pytest.importorskip("gz.transport")
    options = {"engine": "gazebo", "fidelity": "rendered", "speed": 0, "ticks": 2}
    bright, dark = drive(**options), drive("lighting=0.1", "occlusion=0.25", **options)
    cast = drive(speed=0, ticks=2).ranges
    both = np.isfinite(cast) & np.isfinite(bright.ranges)
    assert both.mean() > 0.9
    assert np.median(np.abs(bright.ranges[both] - cast[both])) < 0.02
    lit, unlit = (run.samples[-1]["camera"].pixels for run in (bright, dark))
    assert unlit[:, 16:].mean() < 0.6 * lit[:, 16:].mean()
    assert not unlit[:, :16].any()


def test_shipped_worlds_have_contracts():
    assert all(world.with_suffix(".contract.yaml").is_file() for world in (ROOT / "worlds").glob("*.sdf"))
