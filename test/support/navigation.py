"""TF, plans and action statuses as samples, for tests in injected time."""

import math

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import GoalsSample, GoalStatus, PosesSample, TransformsSample
from sim2real_ros.robot.transforms import Link, Transform
from sim2real_ros.robot.wiring import in_namespace
from support.files import rover_file

ACCEPTED, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = range(1, 7)


def on_site(folder, **keys):
    return load_robot(rover_file(folder, **keys)).wired(in_namespace("", on_site=True))


def link(stamp, parent, child, x=0.0, y=0.0, yaw=0.0, roll=0.0):
    transform = Transform((x, y, 0.0), rotations.from_rpy(roll, 0.0, yaw))
    return TransformsSample(0, [Link(stamp, parent, child, transform)])


def localization(stamp, x=0.0):
    """`odom` is at (10, 5) in `map`, turned left by a right angle. The base is `x` along it."""
    links = link(stamp + 10**9, "map", "odom", 10, 5, math.pi / 2), link(stamp, "odom", "base_link", x)
    return TransformsSample(0, [each for sample in links for each in sample.links])


def statuses(*goals):
    """Pairs of when a goal was accepted and its status."""
    return GoalsSample(0, [GoalStatus(stamp, bytes([stamp % 256]), status) for stamp, status in goals])


def plan(stamp, *points, frame="map"):
    return PosesSample(stamp, frame, np.array([(*each, 0.0) for each in points]).reshape(-1, 3))
