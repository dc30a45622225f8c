"""What the robot did: falls, speed and how well it followed the operator."""

import math

from sim2real_ros.metrics.costs import Costs
from sim2real_ros.metrics.exercise import Exercise
from sim2real_ros.metrics.quantities import QUANTITIES, Peaks, ground_velocity
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.motion import FallRecord, MotionRecord
from sim2real_ros.metrics.series import Series
from sim2real_ros.metrics.windows import WINDOW, CommandHistory, Windows
from sim2real_ros.robot import rotations
from sim2real_ros.robot.settings import Fall
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

MOTION_SENSORS = ("imu", "odom", "operator", "joint_states")


def fall_in(state: RobotState, rule: Fall) -> tuple[str, float, float] | None:
    """The quantity, value and limit by which the robot has fallen."""
    if rule.tilt and (tilt := rotations.tilt(state.orientation)) > rule.tilt:
        return "tilt", tilt, rule.tilt
    if rule.height and state.height < rule.height:
        return "height", state.height, rule.height
    return None


class Motion:
    def __init__(self, rule: Fall, settling: int) -> None:
        self._rule, self._peaks = rule, Peaks(settling)
        self.falls: list[FallRecord] = []
        self._down = False
        self._first_stamp: int | None = None
        self._stamp = 0
        self._driven = 0
        self._watched_for_falls = False
        self._max_tilt = -math.inf
        self._commands = CommandHistory()
        self._windows, self._costs, self._exercise = Windows(self._commands), Costs(), Exercise()
        self._series = Series("tilt", "speed", "asked", "x", "y", "z")

    def add(self, stamp: int, state: RobotState, driven: bool, answerable: bool = False) -> None:
        """Only time in which a policy had authority counts, and falls then or while it is `answerable`."""
        elapsed = 0 if self._first_stamp is None else min(max(stamp - self._stamp, 0), WINDOW)
        self._first_stamp = self._first_stamp or stamp
        self._stamp = stamp
        tilt = rotations.tilt(state.orientation)
        forward, _ = ground_velocity(state)
        self._series.add(stamp, tilt, forward, state.operator[0], *state.pose[:2], state.odometry_height)
        fall = fall_in(state, self._rule)
        if (driven or answerable) and fall and not self._down and len(self.falls) < 1000:
            self.falls.append(FallRecord(stamp, *fall))
        self._down = fall is not None
        if not driven:
            return
        self._driven += elapsed
        self._peaks.add(((name, measure(state)) for name, (_, measure) in QUANTITIES.items()), elapsed)
        if math.isfinite(tilt):
            self._watched_for_falls = True
            self._max_tilt = max(self._max_tilt, tilt)
        if self._down:
            return
        self._commands.add(state.operator, elapsed)
        self._exercise.joints.add(state.joint_position)
        if window := self._windows.add(state, elapsed):
            self._costs.add(window)
            self._exercise.add(window)

    def record(self) -> MotionRecord:
        return recast(
            self._exercise.record(),
            MotionRecord,
            origin=self._first_stamp,
            end=self._stamp,
            driven_seconds=self._driven / SECOND,
            falls=self.falls if self._watched_for_falls else None,
            max_tilt=self._max_tilt if self._watched_for_falls else None,
            peaks=self._peaks.largest,
            peaks_by_second=self._peaks.by_second,
            series=self._series.record(),
            **self._costs.record(),
        )
