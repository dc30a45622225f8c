"""A robot file, checked and turned into arrays."""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.locations import beside, locate
from sim2real_ros.robot.cameras import MOST_CAMERAS, camera_of, camera_sensor
from sim2real_ros.robot.cell.parts import Gripper, Outlet, check_cell, object_of
from sim2real_ros.robot.commands import KD, KP, POSITION, ROWS, Command
from sim2real_ros.robot.joints import MAX_JOINTS, Array, PerJoint, indices_of, per_joint
from sim2real_ros.robot.kinds import kind_of
from sim2real_ros.robot.names import ROS_NAME
from sim2real_ros.robot.settings import Bounds, Calibration, Driver, RobotFile, Tf, Topics
from sim2real_ros.robot.signals import (
    EPISODE,
    IN_CONTROL,
    IN_CONTROL_TOPIC,
    SITE_SIGNALS,
    STATUS_TOPICS,
    TF_TOPICS,
)
from sim2real_ros.robot.simulation_settings import Overlay, SimulatedLidar
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.robot.transforms import frame_name
from sim2real_ros.robot.wiring import AS_WRITTEN, Wiring, context_topics

_USUAL_COMMAND_TIMEOUT = 0.25
_POSITION_TOLERANCE = 0.1
# In rad/s, for a joint with no `velocity` limit.
USUAL_JOINT_SPEED = 50.0


class Robot:
    def __init__(self, settings: RobotFile, path: Path, wiring: Wiring = AS_WRITTEN) -> None:
        self.settings = settings
        self.path = path
        self.wiring = wiring
        # A simulation gives goals and scans as the robot file describes them, with no TF and no navigator.
        self.navigation = settings.navigation if wiring.on_site else None
        needs_tf = self.navigation or any(each.frame for each in settings.objects.values())
        self.tf = (settings.tf or (Tf() if needs_tf else None)) if wiring.on_site else None
        self._context_topics = context_topics(self.tf, self.navigation)
        self.name = settings.name
        self.joints = tuple(settings.joints)
        self.kind = kind_of(settings)(self)
        self.takes_gains = settings.command.type == "joint_targets"
        self.pace = settings.timing.pace or self.kind.pace
        self.command_timeout = nanoseconds(settings.command.timeout or _USUAL_COMMAND_TIMEOUT)
        self._check()
        check_cell(self)
        self._check_cameras()
        self.gripper = Gripper(settings.arm.gripper, self) if settings.arm and settings.arm.gripper else None
        # NaN marks a joint with no start position, such as a wheel.
        self.start_pose = self._within_range(settings.start.pose, "start.pose")
        self.posed = np.isfinite(self.start_pose)
        self.start_kp = self._gains(settings.start.kp, "start.kp") * self.posed
        self.start_kd = self._gains(settings.start.kd, "start.kd")
        self.safe_kd = self._gains(settings.safe_command.kd, "safe_command.kd")
        self.driver_kp = self._gains(settings.command.kp or 0.0, "command.kp")
        self.driver_kd = self._gains(settings.command.kd or 0.0, "command.kd")
        self.implicit_damping = self._gains(settings.simulation.joint_damping, "simulation.joint_damping")
        self.effort_limit = np.array([joint.effort or np.inf for joint in settings.joints.values()])
        self.lowest, self.highest = self.kind.limits()
        self.flat_limits = self.lowest.ravel().tolist(), self.highest.ravel().tolist()
        self._check_start_gains()
        self._find_what_is_watched()
        self.stop_poses = [
            (self._within_range(step.pose, f"safe_command.sequence[{index}].pose"), step.seconds)
            for index, step in enumerate(settings.safe_command.sequence)
        ]
        self.envelope = self._envelope_limits()
        # The first moments of driving show the start, not the policy.
        self.settling = nanoseconds(settings.canary.warmup)

    def _find_what_is_watched(self) -> None:
        settings, joints = self.settings, list(self.settings.joints.values())
        self.joint_ranges = np.array([e.position or (-np.inf, np.inf) for e in joints]).reshape(-1, 2).T
        # Those without a range, such as wheels.
        self.endless = np.isinf(self.joint_ranges[0])
        key, given = "limits.position_tolerance", settings.limits.position_tolerance
        self.position_tolerance = self.per_joint(given, key, _POSITION_TOLERANCE)
        if (self.position_tolerance <= 0).any():
            raise self.error("limits.position_tolerance", "is not above 0. Raise it.")
        tolerances = self.position_tolerance.tolist()
        self.ranges = [(i, *e.position, tolerances[i]) for i, e in enumerate(joints) if e.position]
        self.speed_limits = [(index, joint.velocity) for index, joint in enumerate(joints) if joint.velocity]
        rows = self.kind.rows
        # Without their positions the robot can be neither checked nor held.
        placed = self.posed | ~self.endless | (rows == (POSITION,))
        self.watched_joints: list[int] = np.flatnonzero(placed).tolist() if rows else []
        # Where no torque can be bounded, a position target may move no faster than its joint. 0: it is free.
        with_gains = np.isin(self.joints, self.outlets[0].joints) & self.takes_gains
        bounded = np.isfinite(self.effort_limit) & (with_gains | (self.driver_kp > 0))
        speeds = np.array([joint.velocity or USUAL_JOINT_SPEED for joint in joints])
        self.target_speed = speeds * ~bounded * (POSITION in rows)
        self.slews = bool(self.target_speed.any())

    @property
    def signal_topics(self) -> dict[str, str]:
        named = {name: topic for name in SITE_SIGNALS if (topic := self.topic(name))}
        named |= {EPISODE: self.settings.topics.episode} if self.settings.episodes else {}
        return named | ({IN_CONTROL: IN_CONTROL_TOPIC} if self.settings.driver else {})

    @property
    def outlets(self) -> list[Outlet]:
        """The command topic, and then the gripper's if it has its own."""
        own = self.gripper.outlet if self.gripper else None
        columns = np.setdiff1d(np.arange(len(self.joints)), own.columns if own else []).astype(np.intp)
        joints, settings = tuple(self.joints[each] for each in columns), self.settings
        main = Outlet(settings.topics.command, settings.command.type, joints, columns, self.kind.rows)
        return [main, own] if own else [main]

    @property
    def simulated_lidar(self) -> SimulatedLidar | None:
        """A robot whose `clearance` rule reads a scan has one in simulation too."""
        return self.settings.simulation.lidar or (SimulatedLidar() if self.settings.clearance else None)

    def _envelope_limits(self) -> dict[str, float]:
        envelope = self.settings.envelope
        sources: list[Bounds] = [envelope]
        if envelope.calibration:
            path = beside(self.path, "envelope.calibration", envelope.calibration)
            sources.append(schema.load(path, Calibration).limits)
        given = {
            name: [limit for each in sources if (limit := getattr(each, name))]
            for name in Bounds.__struct_fields__
        }
        return {name: (max if name == "height" else min)(limits) for name, limits in given.items() if limits}

    @property
    def longest_stop(self) -> float:
        """Seconds that the stop sequence can take."""
        return self.kind.stop_duration(self.highest) / SECOND

    def on_device(self, link: str) -> "Robot":
        """The same robot, reached through the built-in adapter for our own frame."""
        driver = Driver(adapter="frames", params={"link": link})
        return Robot(msgspec.structs.replace(self.settings, driver=driver), self.path, self.wiring)

    def wired(self, wiring: Wiring) -> "Robot":
        return Robot(self.settings, self.path, wiring)

    @property
    def base_frame(self) -> str:
        return frame_name((self.tf and self.tf.base_frame) or self.settings.base_link or "base_link")

    @property
    def has_cell(self) -> bool:
        return bool(self.settings.arm or self.settings.episodes or self.settings.objects)

    @property
    def cell_frame(self) -> str:
        """That of an arm's tool, zones and objects. It is the same on a site and in simulation."""
        tf = self.settings.tf
        return frame_name((tf and tf.base_frame) or self.settings.base_link or "base_link")

    @property
    def outside_commands(self) -> str:
        """Where a shadow run reads the incumbent. Nav2 is rewired only for a canary."""
        topics = self.settings.topics
        return (
            topics.incumbent if self.navigation and topics.incumbent != Topics().incumbent else topics.command
        )

    def where(self, key: str) -> str:
        return f"{self.path}: `{key}`"

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.where(key)} {problem}")

    def per_joint(self, value: PerJoint, key: str, default: float | None = None) -> Array:
        return per_joint(value, self.joints, self.where(key), default)

    def model_path(self) -> Path:
        if self.settings.model is None:
            raise self.error("model", "is missing, and simulation needs it. Name a URDF or SDF.")
        return beside(self.path, "model", self.settings.model)

    def topic(self, role: str) -> str | None:
        topics = self.settings.topics
        # Where the base itself listens on cmd_vel, that topic is no operator's wish.
        if role == "operator" and self._is_command_topic(topics.operator):
            return None
        if role in (*TF_TOPICS, *STATUS_TOPICS):
            return self._context_topics.get(role)
        if each := self.settings.objects.get(object_of(role) or ""):
            return None if each.frame and self.tf else each.topic or f"objects/{object_of(role)}"
        if camera := self.settings.cameras.get(camera_of(role) or ""):
            return camera.topic or f"cameras/{camera_of(role)}/image_raw"
        name: str | None = getattr(topics, role)
        return name

    def _check_cameras(self) -> None:
        cameras = self.settings.cameras
        if len(cameras) > MOST_CAMERAS:
            raise self.error("cameras", f"has {len(cameras)} cameras. List up to {MOST_CAMERAS}.")
        for name in (name for name in cameras if "/" in name or not ROS_NAME.fullmatch(name)):
            raise self.error(f"cameras.{name}", "cannot be a name. Use letters, digits and `_`.")
        topics = [self.topic(camera_sensor(name)) for name in cameras]
        for name in (name for name, topic in zip(cameras, topics, strict=True) if topics.count(topic) > 1):
            raise self.error(f"cameras.{name}.topic", "is that of another camera too. Give each its own.")
        for name in sorted(self.settings.simulation.cameras.keys() - cameras.keys()):
            raise self.error(
                f"simulation.cameras.{name}", f"is not among `cameras`. {suggest(name, cameras)}"
            )

    def key_of(self, role: str) -> str:
        """The key that names its topic."""
        if name := camera_of(role):
            return f"cameras.{name}.topic"
        return f"objects.{name}.topic" if (name := object_of(role)) else f"topics.{role}"

    def _is_command_topic(self, topic: str) -> bool:
        return self.wiring.resolve(topic) == self.wiring.resolve(self.settings.topics.command)

    def deadline(self, period: int) -> int:
        seconds = self.settings.timing.deadline
        return nanoseconds(seconds) if seconds else period * 4 // 5

    def resting_command(self) -> Command:
        """Hold the start pose: what joints do while no policy claims them."""
        command = np.zeros((len(ROWS), len(self.joints)))
        command[POSITION] = np.nan_to_num(self.start_pose)
        command[KP], command[KD] = self.start_kp, self.start_kd
        return command

    def _gains(self, value: PerJoint, key: str) -> Array:
        gains = self.per_joint(value, key, 0.0)
        if (gains < 0).any():
            raise self.error(key, "is negative. Gains are zero or more.")
        return gains

    def _check(self) -> None:
        settings = self.settings
        if len(self.joints) > MAX_JOINTS:
            raise self.error("joints", f"has {len(self.joints)} joints. List 1 to {MAX_JOINTS}.")
        for name, joint in settings.joints.items():
            if joint.position and joint.position[0] >= joint.position[1]:
                raise self.error(f"joints.{name}.position", "is empty. Write [lowest, highest].")
            if joint.wraps and joint.position and joint.position[1] - joint.position[0] > math.tau + 0.01:
                problem = "is set, but the range is over a turn, so a reading could mean two places"
                raise self.error(f"joints.{name}.wraps", f"{problem}. Narrow `position`, or remove it.")
        self._check_topics()
        if settings.command.type == "float_array" and settings.command.interface is None:
            raise self.error("command.interface", "is missing. Add position, velocity or effort.")
        if settings.envelope.tilt and settings.fall.tilt and settings.envelope.tilt >= settings.fall.tilt:
            raise self.error("envelope.tilt", "is not below `fall.tilt`, so it acts too late. Lower it.")
        if settings.canary.steps is not None and not any(step.share for step in settings.canary.steps):
            raise self.error("canary.steps", "never lets the candidate drive. Add a share above 0.")
        for key in ("temperature", "battery"):
            limited = getattr(settings.site, key) or getattr(settings.site, f"stop_{key}")
            if limited and not getattr(settings.topics, key):
                raise self.error(f"topics.{key}", "is missing, and `site` has a limit on it. Name the topic.")
        if settings.site.emergency_stops > 1 and not settings.topics.emergency_stop:
            raise self.error("topics.emergency_stop", "is missing, and `site` counts on it. Name the topic.")
        if drive := settings.simulation.drive:
            indices_of(drive.left + drive.right, self.joints, self.where("simulation.drive"), "`joints`")

    def _check_topics(self) -> None:
        settings = self.settings
        named = {f"topics.{role}": topic for role, topic in msgspec.structs.asdict(settings.topics).items()}
        named |= {f"objects.{name}.topic": each.topic for name, each in settings.objects.items()}
        named |= {f"cameras.{name}.topic": each.topic for name, each in settings.cameras.items()}
        if tf := settings.tf:
            named["tf.topic"] = tf.topic
        if navigation := settings.navigation:
            named |= {"navigation.action": navigation.action, "navigation.controller": navigation.controller}
        for key, topic in named.items():
            if topic is not None and not ROS_NAME.fullmatch(topic):
                fix = "Use letters, digits, `_` and `/`."
                raise self.error(key, f"is `{topic}`, which is no ROS topic name. {fix}")
        for key, topic in named.items():
            if topic and key not in ("topics.command", "topics.operator") and self._is_command_topic(topic):
                resolved = self.wiring.resolve(topic)
                raise self.error(key, f"is also the command topic, {resolved}. Give each its own.")

    def _within_range(self, value: PerJoint, key: str) -> Array:
        pose = self.per_joint(value, key, np.nan)
        for position, (name, joint) in zip(pose, self.settings.joints.items(), strict=True):
            if joint.position and (position < joint.position[0] or position > joint.position[1]):
                outside = f"outside its range {list(joint.position)}"
                raise self.error(key, f"puts `{name}` at {position:g}, {outside}. Correct one of them.")
        return pose

    def _check_start_gains(self) -> None:
        for name, posed, kp in zip(self.joints, self.posed, self.start_kp, strict=True):
            if posed and self.takes_gains and kp == 0:
                raise self.error("start.kp", f"is 0 for `{name}`, so it cannot reach its pose. Set it.")


def with_fitted(robot: Robot, fitted: Mapping[str, float]) -> Robot:
    simulation = msgspec.structs.replace(robot.settings.simulation, fitted=dict(fitted), overlay=None)
    return Robot(msgspec.structs.replace(robot.settings, simulation=simulation), robot.path, robot.wiring)


def with_overlay(robot: Robot, path: Path | None = None) -> Robot:
    """By default the robot file's own. Only simulation reads it, so a robot's computer need not have it."""
    simulation = robot.settings.simulation
    if path is None and simulation.overlay is None:
        return robot
    path = path or beside(robot.path, "simulation.overlay", simulation.overlay or "")
    overlay = schema.load(path, Overlay)
    if overlay.robot != robot.name:
        raise InputError(f"{path}: `robot` is `{overlay.robot}`, not `{robot.name}`. Give its own overlay.")
    return with_fitted(robot, simulation.fitted | overlay.fitted)


def load_robot(reference: str | Path) -> Robot:
    """Load a robot file by its path or shipped name."""
    path = locate(reference, "robots")
    return Robot(schema.load(path, RobotFile), path)
