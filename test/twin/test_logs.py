"""Tables and bags as people have them: sparse, wrapped, or with dead fields."""

import math
import random

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.incidents.bag_writing import bag_of
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import Playback
from sim2real_ros.incidents.survey import SENSORS
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImuSample, OdomSample, TwistSample
from sim2real_ros.twin.identification import fit, model_for
from sim2real_ros.twin.recording import read_recording
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import COMPRESSED_IMAGE, TWIST, TYPE_NAMES, writers_for
from support.files import ROOT, arm, rover_file, write_policy
from support.recordings import stage_result
from support.samples import MS, joints

SERVO = load_robot(ROOT / "examples/xl330/robot.yaml")
TIMES = np.arange(500) * 0.05
VX, WZ = 0.3 + 0.2 * np.sign(np.sin(TIMES * 0.9)), 0.3 + 0.6 * np.sign(np.sin(TIMES * 0.7))
# It obeys 0.2 s late, and turns a fifth less than it is told.
SPEED, TURNING = (np.concatenate([np.zeros(5), each[:-5]]) for each in (VX, 0.8 * WZ))
YAW = np.cumsum(TURNING) * 0.05
PLACE = np.cumsum(SPEED * np.exp(1j * YAW)) * 0.05
POSE = {"x": PLACE.real, "y": PLACE.imag, "yaw": np.angle(np.exp(1j * YAW))}
COMMAND = {"vx": VX, "wz": WZ}
PLACES = {"/odom/pose/pose/position/x": POSE["x"], "/odom/pose/pose/position/y": POSE["y"]}
QUATERNION = zip("xyzw", (0 * YAW, 0 * YAW, np.sin(YAW / 2), np.cos(YAW / 2)), strict=True)
EXPORTED = PLACES | {f"/odom/pose/pose/orientation/{axis}": values for axis, values in QUATERNION}
ASKED = {"/base/cmd_vel/linear/x": VX, "/base/cmd_vel/angular/z": WZ}
# These must not be taken for the pose or the command.
OTHERS = {
    "/odom/twist/twist/linear/x": SPEED,
    "/wheel/odom/pose/pose/position/x": 0 * VX,
    "/cmd_vel/linear/x": -VX,
}


@pytest.fixture
def rover(tmp_path):
    return load_robot(rover_file(tmp_path))


def table(folder, *topics, time="time", arrange=sorted, times=TIMES):
    """A row for each message of each topic."""
    names, rows = [name for topic in topics for name in topic], []
    for topic in topics:
        for index, at in enumerate(times):
            cells = (f"{topic[name][index]:.9f}" if name in topic else "" for name in names)
            rows.append(",".join([f"{1.7e9 + at:.6f}", *cells]))
    (folder / "log.csv").write_text("\n".join([",".join([time, *names]), *arrange(rows)]))
    return folder / "log.csv"


def fitted(robot, path, namespace=""):
    model, warnings = model_for(robot, [path], namespace)
    after = fit(robot, model, ["actuator_delay", "track_scale"]).after
    return (after["actuator_delay"], after["track_scale"]), " ".join(warnings)


TRUE = pytest.approx((0.2, 1.25), abs=0.03)


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


@pytest.mark.parametrize(
    ("topics", "options"),
    [
        ((POSE, COMMAND), {}),
        ((POSE, COMMAND), {"arrange": list}),
        ((POSE, COMMAND), {"arrange": shuffled}),
        ((POSE | COMMAND,), {"arrange": lambda rows: rows[::-1]}),
        (({name: values} for name, values in (POSE | COMMAND).items()), {}),
        ((EXPORTED, ASKED, OTHERS), {"time": "__time"}),
        ((PLACES | {"/odom/pose/orientation/yaw_deg": np.degrees(YAW)}, ASKED), {"time": "__time"}),
        (({f"/r1{k}": v for k, v in (EXPORTED | ASKED).items()},), {"time": "__time"}),
    ],
    ids=["sparse", "by topic", "shuffled", "newest first", "by field", "PlotJuggler", "degrees", "namespace"],
)
def test_any_arrangement_gives_the_fit_of_the_plain_table(tmp_path, rover, topics, options):
    plain = fitted(rover, table(tmp_path, POSE | COMMAND))
    assert plain == (TRUE, "")
    assert fitted(rover, table(tmp_path, *topics, **options)) == (pytest.approx(plain[0], abs=1e-3), "")


def test_topics_of_other_rates_and_with_a_gap(tmp_path, rover):
    def thinned(rows):
        return sorted([*rows[:200:2], *rows[300:500:2], *rows[500:]])

    assert fitted(rover, table(tmp_path, POSE, COMMAND, arrange=thinned))[0] == TRUE


def test_two_robots_in_one_export_need_a_namespace(tmp_path, rover):
    path = table(
        tmp_path, *({f"/{e}{k}": v for k, v in (EXPORTED | ASKED).items()} for e in "ab"), time="__time"
    )
    with pytest.raises(InputError, match=r"/a/odom/pose/pose/position/x.*--namespace"):
        fitted(rover, path)
    assert fitted(rover, path, "b")[0] == TRUE


@pytest.mark.parametrize(
    ("topics", "options", "message"),
    [
        ((POSE, COMMAND), {"arrange": lambda rows: 2 * sorted(rows)}, "Give one run"),
        ((POSE, COMMAND), {"arrange": lambda rows: rows[:500]}, "`vx` has 0 values"),
        ((EXPORTED,), {}, "`vx` is missing.*/base/cmd_vel/linear/x"),
        ((PLACES, ASKED), {}, "`yaw` is missing"),
        ((POSE | {"yaw": 0 * YAW}, COMMAND), {}, "Dead field: `yaw`"),
        ((POSE | {"x": 0 * YAW}, COMMAND), {}, "Dead field: `x`"),
        ((POSE, COMMAND | {"vx": 0 * VX}), {}, "Dead field: `vx`"),
        (({k: v * ("position" in k) for k, v in EXPORTED.items()}, ASKED), {}, "Dead field: `yaw`"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused_with_the_cause(tmp_path, rover, topics, options, message):
    with pytest.raises(InputError, match=message):
        fitted(rover, table(tmp_path, *topics, **options))


@pytest.mark.parametrize("name", ["x", "y", "yaw"])
def test_a_column_that_freezes_is_named_and_not_fitted_to(tmp_path, rover, name):
    frozen = np.where(TIMES < 16, POSE[name], POSE[name][320])
    values, warnings = fitted(rover, table(tmp_path, POSE | {name: frozen}, COMMAND))
    assert (values, f"Dead field: `{name}`" in warnings) == (TRUE, True)


def test_a_servos_log_may_be_sparse_and_wrapped_but_not_dead(tmp_path):
    times = np.arange(400) / 100
    goal, position = np.sin(3 * times), 0.9 * np.sin(3 * times - 0.2)

    def errors(*topics):
        model, warnings = model_for(SERVO, [table(tmp_path, *topics, times=times)])
        return model.residuals(
            {each.name: each.lowest + each.span / 9 for each in model.parameters}
        ), warnings

    plain, _ = errors({"position": position, "goal": goal})
    measured, asked = f"/joint_states/{SERVO.joints[0]}/position", f"/{SERVO.topic('command')}/data[0]"
    assert errors({measured: position}, {asked: goal})[0] == pytest.approx(plain)
    for wrapped_goal in (goal, goal % math.tau):
        found, warnings = errors({"position": position % math.tau, "goal": wrapped_goal})
        assert (found, "whole turn" in warnings[0]) == (pytest.approx(plain, abs=1e-4), True)
    found, warnings = errors({"position": np.where(times < 2, position, position[200]), "goal": goal})
    assert (found, "Dead field" in warnings[0]) == (pytest.approx(plain[: len(found)]), True)
    for dead in ({"position": 0 * goal, "goal": goal}, {"position": position, "goal": 0 * goal}):
        with pytest.raises(InputError, match="Dead field"):
            errors(dead)


def servo_errors(folder, columns):
    """With NaN for an empty cell."""
    model, warnings = model_for(SERVO, [table(folder, columns, times=np.arange(400) / 100)])
    return model.residuals({each.name: each.lowest + each.span / 9 for each in model.parameters}), warnings


STEPS = np.repeat([0.0, 0.8, -0.5, 0.3], 100)
FOLLOWED = np.convolve(STEPS, np.ones(20) / 20)[:400] + 1e-3 * np.sin(np.arange(400))


def test_a_goal_that_is_sent_only_when_it_changes_is_a_step_and_no_ramp(tmp_path):
    plain, _ = servo_errors(tmp_path, {"position": FOLLOWED, "goal": STEPS})
    sent = np.where(np.arange(400) % 100, np.nan, STEPS)
    assert servo_errors(tmp_path, {"position": FOLLOWED, "goal": sent})[0] == pytest.approx(plain)


@pytest.mark.parametrize(
    ("name", "empty"),
    [("position", (150, 250)), ("position", (300, 400)), ("position", (0, 100)), ("goal", (0, 100))],
)
def test_a_stretch_that_a_servos_log_lacks_is_not_fitted_to(tmp_path, name, empty):
    columns = {"position": FOLLOWED.copy(), "goal": STEPS.copy()}
    columns[name][slice(*empty)] = np.nan
    errors, warnings = servo_errors(tmp_path, columns)
    assert (len(errors), len(warnings)) == (pytest.approx(600, abs=5), 1)


@pytest.mark.parametrize("name", ["y", "yaw", "qw"])
def test_a_stretch_that_one_column_of_the_pose_lacks_is_not_made_up(tmp_path, rover, name):
    gap = (TIMES > 6) & (TIMES < 19)
    pose = {k: np.where(gap & (k == name), np.nan, v) for k, v in POSE.items()}
    if name == "qw":
        del pose["yaw"]
        pose |= {f"q{k[-1]}": v * ~gap for k, v in EXPORTED.items() if "orientation" in k}
    model, warnings = model_for(rover, [table(tmp_path, pose, COMMAND)])
    times = model.curves({each.name: 1.0 for each in model.parameters})[0].times
    assert (((times > 4.1) & (times < 18.9)).any(), "is empty" in warnings[0]) == (False, True)


def test_a_plain_table_keeps_its_meaning_beside_the_headings_of_an_export(tmp_path, rover):
    others = dict.fromkeys(("qx", "qy", "qz", "qw"), 0 * YAW)
    assert fitted(rover, table(tmp_path, POSE | COMMAND | others)) == (TRUE, "")
    plain, _ = servo_errors(tmp_path, {"position": FOLLOWED, "goal": STEPS})
    assert servo_errors(tmp_path, {"position[0]": FOLLOWED, "goal[0]": STEPS})[0] == pytest.approx(plain)


def test_a_bags_depth_is_read_from_the_transport_that_keeps_it(tmp_path, rover):
    names = [f"/camera/image_raw/{each}" for each in ("compressed", "compressedDepth")]
    messages = [Message(Topic(each, COMPRESSED_IMAGE), MS, cdr.write_header(MS, "")) for each in names]
    for name, data in bag_of(messages, {}).items():
        (tmp_path / name).write_bytes(data)
    assert Playback(Bag(tmp_path), rover, ["camera"]).topics == {"camera": names[1]}


def bag(folder, sensor="", **changes):
    """The same drive. A change is a value, or a function of the true one and the time."""
    messages, writers, noise = [], writers_for(("shoulder", "elbow")), np.random.default_rng(0)
    for index, time in enumerate(TIMES):
        stamp, q = (1000 + 50 * index) * MS, rotations.from_rpy(0, 0, YAW[index])
        spin, angles = (0, 0, TURNING[index]), np.array([3 + math.sin(time), time])
        samples = {
            "imu": ImuSample(stamp, q, spin, tuple(noise.normal((0, 0, 9.8), 0.1))),
            "odom": OdomSample(
                stamp, (PLACE[index].real, PLACE[index].imag, 0), q, (SPEED[index], 0, 0), spin
            ),
            "joint_states": joints(stamp, angles, velocity=(math.cos(time), 1), effort=(math.sin(time), 0)),
        }
        for field, change in changes.items():
            value = change(getattr(samples[sensor], field), time) if callable(change) else change
            samples[sensor] = samples[sensor]._replace(**{field: value})
        messages += [Message(Topic(f"/{k}", TYPE_NAMES[k]), stamp, writers[k](v)) for k, v in samples.items()]
        twist = cdr.write_twist(TwistSample(0, (VX[index], 0, WZ[index])))
        messages.append(Message(Topic("/base/cmd_vel", TWIST), stamp, twist))
    for name, data in bag_of(messages, {}).items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def wheeled(tmp_path):
    return load_robot(rover_file(tmp_path, joints={"shoulder": {}, "elbow": {}}))


@pytest.mark.parametrize(
    ("sensor", "changes", "named"),
    [
        ("", {}, None),
        ("imu", {"orientation": (0, 0, 0, 0)}, "the orientation on imu is empty, invalid"),
        ("imu", {"orientation": (0, 0, 0, 1)}, "the orientation on imu stays 0"),
        ("imu", {"orientation": (0, 0, 0, 1), "angular_velocity": (0, 0, 0)}, "the angular velocity on imu"),
        ("imu", {"orientation": lambda q, t: q if t < 15 else (0, 0, 0.6, 0.8)}, "in 40% of the samples"),
        ("imu", {"angular_velocity": (0, 0, 0)}, "the angular velocity on imu stays 0"),
        ("odom", {"linear_velocity": (0, 0, 0)}, "the linear twist on odom stays 0 while the pose moves"),
        ("odom", {"angular_velocity": (0, 0, 0)}, "the angular twist on odom stays 0"),
        ("odom", {"position": lambda p, t: p if t < 17 else (1, 1, 0)}, "the pose's position on odom"),
        (
            "joint_states",
            {"velocity": np.zeros(0)},
            "the velocity of shoulder, elbow on joint_states is empty",
        ),
        (
            "joint_states",
            {"velocity": np.zeros(2)},
            "the velocity of shoulder, elbow on joint_states stays 0",
        ),
        ("joint_states", {"effort": np.zeros(2)}, "the effort of shoulder, elbow on joint_states stays 0"),
        ("joint_states", {"position": lambda p, _: p * (0, 1)}, "the position of shoulder on joint_states"),
    ],
)
def test_a_bags_dead_field_is_named_and_the_fit_is_still_right(tmp_path, wheeled, sensor, changes, named):
    values, warnings = fitted(wheeled, bag(tmp_path, sensor, **changes))
    assert named in warnings if named else not warnings
    assert values == TRUE


def test_a_dead_field_is_unknown_from_its_first_sample(tmp_path, wheeled):
    recording = read_recording(bag(tmp_path, "joint_states", velocity=np.zeros(2)), wheeled)
    assert np.isnan(recording.joints.values).all(axis=0).tolist() == [False, False, True, True]


def test_shadow_gives_a_policy_nothing_from_an_imu_that_is_dead_as_a_whole(tmp_path, wheeled):
    keys = {"observations": [{"term": "gravity"}], "actions": [{"type": "base_velocity"}], "rate": 20}
    policy = str(write_policy(tmp_path, "upright", np.zeros((3, 3)), **keys))
    (folder := tmp_path / "bag").mkdir()
    bag(folder, "imu", orientation=(0, 0, 0, 1), angular_velocity=(0, 0, 0))
    result = stage_result(
        tmp_path / "out", "shadow", wheeled.path, policy, bag=folder, plant=None, transport="topics"
    )
    assert (result["verdict"] == "pass", result["shadow"]["pairs"]) == (False, 0)
    assert "the orientation on imu stays 0" in result["warnings"][0]
    assert "the orientation on imu stays 0" in (tmp_path / "out" / "report.html").read_text()


def test_a_bag_with_no_usable_pose_is_refused_with_the_cause(tmp_path, wheeled):
    with pytest.raises(InputError, match="the pose's position on odom stays 0"):
        fitted(wheeled, bag(tmp_path, "odom", position=(0, 0, 0)))


def test_a_bags_wrapped_joints_are_unwrapped_or_named(tmp_path, wheeled):
    path = bag(tmp_path, "joint_states", position=lambda p, _: (p + math.pi) % math.tau - math.pi)
    recording = read_recording(path, wheeled)
    assert recording.joints.values[:, :2] == pytest.approx(np.column_stack([3 + np.sin(TIMES), TIMES]))
    limited = arm(tmp_path, joints={"shoulder": {"position": [1, 5]}, "elbow": {"wraps": True}}, start=None)
    Playback(opened := Bag(path), limited, SENSORS).examine()
    (warning,) = opened.findings.warnings
    assert "It has a range, so that is a fault. If its driver wraps it, set `joints.shoulder.wraps" in warning


@pytest.mark.parametrize("name", ["neato_drive_square", "neato_finite_state_controller", "tb3_walker_surya"])
def test_other_peoples_bags_have_no_dead_pose(tmp_path, data, name):
    robot = load_robot(rover_file(tmp_path, topics={"command": "cmd_vel"}))
    assert model_for(robot, [data / "bags" / name])[1] == []
