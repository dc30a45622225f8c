"""The goals of a bag from a site with TF, in the frame of its odometry, where a twin starts from."""

import math

import numpy as np

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import OdomSample, Sample
from sim2real_ros.robot.transforms import Transform

# In metres. Less is localization's jitter, and no new goal.
_MOVED = 0.3


class PlacedGoals:
    def __init__(self, robot: Robot) -> None:
        self.robot = robot.wired(robot.wiring._replace(on_site=True))
        self._hub = SensorHub(self.robot, ("odom", "goal"))
        self.sensors = self._hub.sensors
        self._last = (math.inf, math.inf)

    def new_goal(self, sensor: str, sample: Sample, now: int) -> Array | None:
        """x, y and yaw, with the sample of odometry at which the goal has changed."""
        self._hub.add(sensor, sample, now)
        if not isinstance(sample, OdomSample) or (state := self._hub.current(now)).goal is None:
            return None
        x, y, yaw = state.pose
        base = Transform((x, y, 0.0), rotations.from_rpy(0.0, 0.0, yaw))
        by_odometry = Transform(sample.position, rotations.normalized(sample.orientation))
        goal: Array = by_odometry.then(base.inverse()).of_poses(state.goal.poses)[0]
        if not np.isfinite(goal).all() or math.dist(goal[:2], self._last) < _MOVED:
            return None
        self._last = goal[0], goal[1]
        return goal
