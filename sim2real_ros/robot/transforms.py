"""The newest transform of each TF frame, and the way from one frame to another.

A controller wants the robot's newest place, so nothing is interpolated, and a link is never held back to
the time of a slower one. A link that is too old is unknown.
"""

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.time import SECOND

MAX_FRAMES = 2000


class Transform(NamedTuple):
    """Where a child frame is in its parent."""

    translation: Vector = (0.0, 0.0, 0.0)
    rotation: Quaternion = rotations.IDENTITY

    def then(self, child: "Transform") -> "Transform":
        (x, y, z), (dx, dy, dz) = self.translation, rotations.rotate(self.rotation, child.translation)
        return Transform((x + dx, y + dy, z + dz), rotations.multiply(self.rotation, child.rotation))

    def inverse(self) -> "Transform":
        x, y, z = rotations.unrotate(self.rotation, self.translation)
        return Transform((-x, -y, -z), rotations.inverse(self.rotation))

    def planar(self) -> Vector:
        return (*self.translation[:2], rotations.yaw(self.rotation))

    def of_poses(self, poses: Array) -> Array:
        """Rows of x, y and yaw, from the child frame into the parent."""
        x, y, yaw = self.planar()
        places = (poses[:, 0] + 1j * poses[:, 1]) * np.exp(1j * yaw) + complex(x, y)
        return np.column_stack([places.real, places.imag, poses[:, 2] + yaw])


class Link(NamedTuple):
    """One entry of a TF message."""

    stamp: int
    parent: str
    child: str
    transform: Transform


class _Heard(NamedTuple):
    link: Link
    # In steady time. None for a static link, which never ages.
    at: int | None


class NoTransform(Exception):  # noqa: N818
    """With the reason."""


def frame_name(text: str) -> str:
    """tf2 drops the leading slash of ROS 1."""
    return text.removeprefix("/")


class TransformTree:
    """`now` is steady time, and `stamp` the time of the robot's newest observation, or 0."""

    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        self._links: dict[str, _Heard] = {}

    def add(self, link: Link, now: int, static: bool) -> None:
        before = self._links.get(link.child)
        # A frozen or overtaken stamp is no news. One far in the past is a clock that was set back.
        if before and not static and link.stamp and -10 * SECOND < link.stamp - before.link.stamp <= 0:
            return
        if link.parent and link.child and link.parent != link.child:
            if before is None and len(self._links) >= MAX_FRAMES:
                self._forget_oldest()
            self._links[link.child] = _Heard(link, None if static else now)

    def _forget_oldest(self) -> None:
        """A tracker may name a new frame for each thing that it sees."""
        ages = {child: math.inf if each.at is None else each.at for child, each in self._links.items()}
        del self._links[min(ages, key=ages.__getitem__)]

    def ancestors(self, frame: str) -> list[str]:
        """The frame itself, its parent, and so on."""
        frames = [frame]
        while heard := self._links.get(frames[-1]):
            if heard.link.parent in frames:
                raise NoTransform(f"TF has a cycle through `{frames[-1]}`")
            frames.append(heard.link.parent)
        return frames

    def lookup(self, target: str, source: str, now: int, stamp: int = 0) -> Transform:
        """Where `source` is in `target`."""
        above_target, above_source = self.ancestors(target), self.ancestors(source)
        if above_target[-1] != above_source[-1]:
            raise NoTransform(f"TF has no way from `{target}` to `{source}`")
        down_to_target, down_to_source = (
            self._along([frame for frame in frames if frame not in others], now, stamp)
            for frames, others in ((above_target, above_source), (above_source, above_target))
        )
        return down_to_target.inverse().then(down_to_source)

    def _along(self, children: list[str], now: int, stamp: int) -> Transform:
        whole = Transform()
        for child in reversed(children):
            link, at = self._links[child]
            name = f"the transform from `{link.parent}` to `{child}`"
            # AMCL dates its transform ahead, so only silence shows that it has died.
            if at is not None and now - at > self._timeout:
                raise NoTransform(f"{name} has not been renewed for over {self._timeout / SECOND:g} s")
            if at is not None and link.stamp and stamp - link.stamp > self._timeout:
                raise NoTransform(f"{name} is stamped over {self._timeout / SECOND:g} s before the sensors")
            translation, rotation = link.transform.translation, rotations.normalized(link.transform.rotation)
            if not math.hypot(*translation, *rotation) < 1e9:
                raise NoTransform(f"{name} is not finite, or its rotation is no unit quaternion")
            whole = whole.then(Transform(translation, rotation))
        return whole
