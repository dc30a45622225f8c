"""A reference clip at the policy's rate, with its joints by name."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.tracking.anchor import ORIGIN, Chain, Pose, angle_of
from sim2real_ros.policy.tracking.clip_files import MAX_FRAMES, StoredClip
from sim2real_ros.policy.tracking.settings import Motion
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, indices_of

# In rad on average. Retargeting alone can leave a joint 0.2 outside its range.
_OUTSIDE_RANGE = 0.6
_SAME = 0.05
T = TypeVar("T")


class Frame(NamedTuple):
    angles: Array
    speeds: Array
    anchor: Pose
    # In the stored clip.
    number: float

    def towards(self, other: "Frame", share: float, seconds: float) -> "Frame":
        """On a smooth way from rest here to rest there, which takes `seconds`."""
        eased, slope = share * share * (3 - 2 * share), 6 * share * (1 - share) / seconds
        step, anchor = other.angles - self.angles, self.anchor.towards(other.anchor, eased)
        return Frame(self.angles + eased * step, slope * step, anchor, self.number)


def _stated(given: T | None, stored: T | None, key: str, where: str, name: str) -> T:
    if given is not None and stored is not None and given != stored:
        raise InputError(f"{where}.{key}` differs from what {name} says: {stored}. Remove the key.")
    if (value := given or stored) is None:
        raise InputError(f"{where}.{key}` is missing, and {name} does not say. Add it.")
    return value


def _between(values: Array, at: Array) -> Array:
    before = np.minimum(at.astype(int), len(values) - 2)
    share = (at - before)[:, None]
    mixed: Array = (1 - share) * values[before] + share * values[before + 1]
    return mixed


def _continuous(quaternions: Array) -> Array:
    """q and -q are the same rotation, but nothing between them is."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1.0, 1.0)
    return quaternions * np.cumprod([1.0, *flips])[:, None]


class Clip:
    def __init__(self, stored: StoredClip, motion: Motion, rate: float, source: Path | str) -> None:
        """`rate` is the policy's, and `source` its contract."""
        self._where = where = f"{source}: `motion"
        self._name = name = Path(motion.file).name
        self.joints = tuple(_stated(motion.joints, stored.joints, "joints", where, name))
        indices_of(self.joints, self.joints, f"{where}.joints`", name)
        (frames, columns), bodies = stored.angles.shape, stored.positions.shape[1]
        if columns != len(self.joints):
            problem = f"lists {len(self.joints)} joints, but {name} has {columns}"
            raise InputError(f"{where}.joints` {problem}. Is the clip for this robot?")
        if motion.body >= bodies:
            raise InputError(f"{where}.body` is {motion.body}, but {name} has {bodies} bodies, from 0.")
        stored_rate = _stated(motion.rate or stored.rate, None, "rate", where, name)
        self.numbers = at = self._places(motion, frames, stored_rate, rate)
        self.seconds = len(at) / rate
        self.angles = _between(stored.angles, at)
        # Trainers differentiate after they have resampled.
        given = stored.speeds
        self.speeds = np.gradient(self.angles, 1 / rate, axis=0) if given is None else _between(given, at)
        turns = _between(self._quaternions(stored, motion), at)
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        places = _between(stored.positions[:, motion.body], at)
        poses = [Pose(tuple(p), tuple(q)) for p, q in zip(places.tolist(), turns.tolist(), strict=True)]
        self.chain = chain = Chain(motion.anchor, self.joints, f"{where}.anchor`", name)
        pairs = [
            (pose, chain.anchor(ORIGIN, angles)) for pose, angles in zip(poses, self.angles, strict=True)
        ]
        of_base = motion.body_is == "base"
        self.anchors = [pose.then(offset) for pose, offset in pairs] if of_base else poses
        self.bases = poses if of_base else [pose.then(offset.inverse()) for pose, offset in pairs]
        self.tilts = np.array([rotations.tilt(base.orientation) for base in self.bases])
        self.heights = np.array([base.position[2] for base in self.bases])

    def _places(self, motion: Motion, frames: int, stored_rate: float, rate: float) -> Array:
        """Where each tick falls among the stored frames."""
        length = (frames - 1) / stored_rate
        # Other tools count the last frame's own time too.
        if (motion.end or 0.0) > length + 1 / stored_rate + 1e-6:
            raise InputError(f"{self._where}.end` is past the end of {self._name}, at {length:.2f} s.")
        ticks = math.floor((min(motion.end or length, length) - motion.start) * rate + 1e-6) + 1
        if not 2 <= ticks <= MAX_FRAMES:
            problem = f"leaves {max(ticks, 0)} ticks of {self._name}, which lasts {length:.2f} s"
            raise InputError(f"{self._where}` {problem}. Set `start` and `end` for 2 to {MAX_FRAMES}.")
        return np.minimum(motion.start * stored_rate + np.arange(ticks) * (stored_rate / rate), frames - 1.0)

    def _quaternions(self, stored: StoredClip, motion: Motion) -> Array:
        given = motion.quaternion_order or stored.usual_order
        order = _stated(given, stored.quaternion_order, "quaternion_order", self._where, self._name)
        quaternions = stored.quaternions[:, motion.body]
        off = np.abs(np.linalg.norm(quaternions, axis=1) - 1)
        if off.max() > 0.05:
            problem = f"frame {int(off.argmax())} of {self._name} has no unit quaternion"
            raise InputError(f"{self._where}.file`: {problem}. A CSV's columns 4 to 7 must hold one.")
        return _continuous(quaternions[:, [order.index(axis) for axis in "xyzw"]])

    def __len__(self) -> int:
        return len(self.angles)

    def frame(self, tick: int) -> Frame:
        return Frame(self.angles[tick], self.speeds[tick], self.anchors[tick], self.numbers[tick])

    def matches(self, other: "Clip") -> bool:
        """Also if the two were stored in other forms."""
        if set(self.joints) != set(other.joints) or len(self) != len(other):
            return False
        theirs = other.angles[:, [other.joints.index(joint) for joint in self.joints]]
        pairs = zip(self.bases, other.bases, strict=True)
        turned = max(angle_of(a.inverse().then(b).orientation) for a, b in pairs)
        return max(turned, np.abs(self.angles - theirs).max()) < _SAME

    def outside(self, ranges: Mapping[str, tuple[float, float] | None]) -> dict[str, float]:
        """How far each joint is outside its range, on average."""
        columns = zip(self.joints, self.angles.T, strict=True)
        return {
            name: float(np.abs(e - e.clip(*span)).mean()) for name, e in columns if (span := ranges.get(name))
        }

    def check_fit(self, robot: Robot) -> None:
        """Refuses a clip that the robot's own rules would stop."""
        ranges = {name: limits.position for name, limits in robot.settings.joints.items()}
        for joint, by in self.outside(ranges).items():
            if by > _OUTSIDE_RANGE:
                problem = f"{self._name} has {joint} outside its range by {by:.3g} on average"
                fix = "Is the clip in radians, and is the order of `motion.joints` right?"
                raise InputError(f"{self._where}`: {problem}. {fix}")
        fall = robot.settings.fall
        if fall.tilt and (tilt := self.tilts.max()) >= fall.tilt:
            problem = f"{self._name} tilts the base by {tilt:.2f} rad, which {robot.where('fall.tilt')}"
            fix = "Check `motion.quaternion_order`. If the clip does that, raise the limit."
            raise InputError(f"{self._where}`: {problem} counts as a fall. {fix}")
        if fall.height and (height := self.heights.min()) <= fall.height:
            problem = f"{self._name} lowers the base to {height:.2f} m, which {robot.where('fall.height')}"
            raise InputError(f"{self._where}`: {problem} counts as a fall. Lower that limit.")
