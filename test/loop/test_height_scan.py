"""From a cloud on a topic to the values that a policy gets."""

import math

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.runner import Runner
from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import CloudSample, OdomSample, TransformsSample
from sim2real_ros.robot.transforms import Link, Transform
from sim2real_ros.robot.wiring import in_namespace
from support.files import arm, arm_policy
from support.samples import MS, PERIOD, joints

SECOND = 1000 * MS
X, Y = np.meshgrid(*[np.arange(-150, 151) * 0.02] * 2)
# Every place has a height of its own.
GROUND = np.column_stack([X.ravel(), Y.ravel(), (0.1 * X + 0.01 * Y).ravel()])
GRID = {"size": [0.4, 0.2], "resolution": 0.2, "ordering": "xy"}
LEVEL = np.array([0.521, 0.501, 0.481, 0.519, 0.499, 0.479])


class Rig:
    def __init__(self, folder, width=6, robot=None, **term):
        robot = arm(folder, **(robot or {})).wired(in_namespace("", on_site=True))
        terms = [{"term": "height_scan", "grid": GRID} | term]
        self.policy = arm_policy(folder, robot, np.zeros((width, 2)), observations=terms)
        self.runner, self.now = Runner(robot, self.policy, PERIOD), SECOND

    def hear(self, sensor, sample):
        self.runner.hub.add(sensor, sample, self.now)

    def map(self, points=GROUND, frame="odom", stamp=None):
        self.hear("height_map", CloudSample(self.now if stamp is None else stamp, frame, points))

    def tick(self, position=(0.0, 0.0, 0.5), rpy=(0.0, 0.0, 0.0), after=PERIOD, speed=0.1):
        """The values, or why there are none."""
        self.now += after
        twist = (speed, 0, 0), (0, 0, 0.1)
        self.hear("odom", OdomSample(self.now, position, rotations.from_rpy(*rpy), *twist))
        self.hear("joint_states", joints(self.now))
        proposal = self.runner.tick(self.now, self.now)
        return proposal.note if proposal.command is None else self.policy.network.observer.commit()[0]


def seen_from(pose):
    inverse = pose.inverse()
    return GROUND @ np.array(rotations.matrix(inverse.rotation)).T + inverse.translation


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ({}, LEVEL),
        ({"grid": GRID | {"ordering": "yx"}}, LEVEL[[0, 3, 1, 4, 2, 5]]),
        ({"grid": {"x": [0.2, 0, -0.2], "y": [-0.1, 0.1], "ordering": "xy"}}, LEVEL[[2, 1, 0, 5, 4, 3]]),
        ({"grid": GRID | {"centre": [1, 0]}}, LEVEL - 0.1),
        ({"at": [0, 0, 0.25]}, LEVEL + 0.25),
        ({"clip": [0.49, 1.5], "offset": 0.5, "scale": -5}, -5 * (LEVEL - 0.5).clip(-0.01, 1)),
        ({"max_range": 0.5, "scale": 2}, 2 * LEVEL.clip(0, 0.5)),
    ],
    ids=["Isaac Lab", "legged_gym", "listed", "centre", "at", "clip, offset and sign", "mjlab"],
)
def test_each_convention(tmp_path, term, expected):
    (rig := Rig(tmp_path, **term)).map()
    assert rig.tick() == pytest.approx(expected, abs=1e-5)


def test_the_usual_grid_has_187_points(tmp_path):
    (rig := Rig(tmp_path, 187, grid=GRID | {"size": [1.6, 1.0], "resolution": 0.1})).map()
    assert rig.tick()[[0, 16, 17, 186]] == pytest.approx([0.585, 0.425, 0.584, 0.415], abs=1e-5)


def test_the_grid_turns_with_the_heading_and_does_not_tilt(tmp_path):
    (rig := Rig(tmp_path)).map()
    assert rig.tick((1.0, 0.0, 0.6), (0.3, -0.4, math.pi)) == pytest.approx(LEVEL[::-1], abs=1e-5)
    assert rig.tick(rpy=(0, 0, math.pi / 2), after=800 * MS) == pytest.approx(
        [0.492, 0.49, 0.488, 0.512, 0.51, 0.508], abs=1e-5
    )
    (rig := Rig(tmp_path, frame="world")).map()
    assert rig.tick(rpy=(0, 0, 2)) == pytest.approx(LEVEL, abs=1e-5)


def test_a_cloud_in_the_base_frame_stays_where_it_was_taken(tmp_path):
    rig, then = Rig(tmp_path), ((-1.0, 0.4, 0.3), (0.1, 0.2, 1.0))
    rig.tick(*then)
    stamp = rig.now
    rig.tick(after=300 * MS)
    rig.map(seen_from(Transform(then[0], rotations.from_rpy(*then[1]))), "base_link", stamp)
    assert rig.tick() == pytest.approx(LEVEL, abs=1e-5)


@pytest.mark.parametrize("frame", ["map", "lidar"])
def test_tf_places_a_cloud_in_any_other_frame(tmp_path, frame):
    rig, base = Rig(tmp_path, robot={"tf": {}}), Transform((0.0, 0.0, 0.5))
    odometry = Transform((5.0, 2.0, 1.0), rotations.from_rpy(0, 0, 1))
    mount = Transform((0.2, 0.0, 0.1), rotations.from_rpy(3, 0.3, 0))
    links = [("map", "odom", odometry), ("odom", "base_link", base), ("base_link", "lidar", mount)]
    rig.hear("tf_static", TransformsSample(0, [Link(0, *each) for each in links]))
    rig.tick()
    rig.map(seen_from(odometry.inverse() if frame == "map" else base.then(mount)), frame)
    assert rig.tick() == pytest.approx(LEVEL, abs=1e-5)


@pytest.mark.parametrize(
    ("cloud", "tick", "cause"),
    [
        (None, {}, "no message on height_map"),
        ({"points": GROUND[GROUND[:, 0] < 0.04]}, {}, "of 2 of 6 places"),
        ({"points": np.zeros((0, 3))}, {}, "of 6 of 6 places"),
        ({}, {"position": (9.0, 0.0, 0.5)}, "of 6 of 6 places"),
        ({}, {"after": 1100 * MS}, "nothing new on height_map"),
        ({"frame": "map"}, {}, "its frame `map` is neither"),
        ({"frame": ""}, {}, "frame_id is empty"),
        ({"frame": "base_link", "stamp": 5}, {}, "no odometry is stamped within"),
        ({}, {"position": (2.0, 0.0, 0.0)}, "0.20 m below the ground"),
        ({}, {"position": (0.0, 0.0, 30.0)}, "30.00 m above the ground"),
        ({}, {"position": (0.0, 0.0, math.nan)}, "not finite"),
    ],
)
def test_ground_that_is_not_known_is_never_flat(tmp_path, cloud, tick, cause):
    rig = Rig(tmp_path)
    if cloud is not None:
        rig.map(**cloud)
    assert cause in rig.tick(**tick)


@pytest.mark.parametrize("before", [{"position": (1.0, 0.0, 0.6)}, {"rpy": (0, 0, 2)}])
def test_a_map_from_before_a_reset_of_the_odometry_is_not_read(tmp_path, before):
    (rig := Rig(tmp_path)).map()
    rig.tick(**before)
    assert "odometry has jumped" in rig.tick()
    rig.map()
    assert rig.tick() == pytest.approx(LEVEL, abs=1e-5)


def test_odometry_that_has_only_a_twist_places_nothing(tmp_path):
    (rig := Rig(tmp_path)).map()
    assert "position does not change" in [rig.tick(speed=1.0) for _ in range(30)][-1]
    assert math.isnan(rig.runner.hub.state.odometry_height)
    assert rig.tick((1e-4, 0.0, 0.5)) == pytest.approx(LEVEL, abs=1e-5)


def test_a_small_hole_takes_the_nearest_height(tmp_path):
    (rig := Rig(tmp_path)).map(GROUND[GROUND[:, 0] < 0.11])
    assert rig.tick()[2] == pytest.approx(0.491, abs=1e-5)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"size": [1, 1], "resolution": 0.1}, "ordering"),
        ({"size": [1, 1], "ordering": "xy"}, "not complete"),
        (GRID | {"x": [0], "y": [0]}, "not complete"),
        (GRID | {"size": [160, 100]}, "in metres"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, grid, message):
    with pytest.raises(InputError, match=message):
        Rig(tmp_path, grid=grid)
