"""A kinematic model of a differential base. It predicts where two seconds of commands take the base."""

from collections.abc import Sequence

import numpy as np
import scipy

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.drive_logs import DriveLog
from sim2real_ros.twin.fitting import Curve, Parameter, Values
from sim2real_ros.twin.recording import Track

_STEP, _HORIZON = 0.02, 2.0
# The error of a pose is that of a point this far ahead of the axle, so that the heading counts too.
_LEVER = 0.5
_SCALE = 0.01
_LONGEST_GAP = 0.5
_USUAL_TRACK = 0.3


class _Drive:
    def __init__(self, name: str, poses: Track, commands: Track, timeout: float) -> None:
        self.name, self.times = name, np.arange(poses.times[0], poses.times[-1], _STEP)
        since = self.times - Track(commands.times, commands.times).held(self.times, -np.inf)
        self.asked = commands.held(self.times, 0.0) * (since < timeout)[:, None]
        self.real = np.column_stack([np.interp(self.times, poses.times, each) for each in poses.values.T])
        span = round(_HORIZON / _STEP)
        starts = np.arange(0, len(self.times) - span, span // 4)
        active = np.cumsum(np.abs(self.asked).sum(axis=1) > 1e-3)
        # Before the first command nothing is known, and standing still tells nothing.
        is_known = self.times[starts] >= commands.times[0]
        # Nor where the pose is dead, or was not recorded for a while.
        after = np.searchsorted(poses.times, self.times).clip(1, len(poses) - 1)
        is_sparse = poses.times[after] - poses.times[after - 1] > max(_LONGEST_GAP, 3 * poses.gap)
        unknown = np.cumsum(is_sparse | np.isnan(self.real).any(axis=1))
        is_known &= (unknown[starts + span] == unknown[starts]) & ~np.isnan(self.real[starts]).any(axis=1)
        self.starts = starts[is_known & (active[starts + span] > active[starts])]
        self.ends = self.starts + span

    def moves(self, poses: Array) -> Array:
        """Over each window, of the point ahead, in the frame of the window's start."""
        ahead = poses[:, 0] + 1j * poses[:, 1] + _LEVER * np.exp(1j * poses[:, 2])
        moved = (ahead[self.ends] - ahead[self.starts]) * np.exp(-1j * poses[self.starts, 2])
        return np.column_stack([moved.real, moved.imag])


class BaseModel:
    measure = f"the place after {_HORIZON:g} s of a point {_LEVER:g} m ahead of the axle, m"
    parameters: Sequence[Parameter] = (
        Parameter("actuator_delay", 0.0, 1.0, 0.05),
        Parameter("drive_lag", 0.0, 1.0, 0.1),
        Parameter("left_wheel_scale", 0.5, 1.5, 0.015),
        Parameter("right_wheel_scale", 0.5, 1.5, 0.015),
        Parameter("track_scale", 0.5, 2.0, 0.05),
    )

    def __init__(self, robot: Robot, drives: Sequence[DriveLog]) -> None:
        drive, timeout = robot.settings.simulation.drive, robot.settings.command.timeout or np.inf
        self._track = drive.track if drive else _USUAL_TRACK
        self._drives = [_Drive(*each[:3], timeout) for each in drives]
        if sum(len(each.starts) for each in self._drives) < 4:
            fix = " ".join(["Record it while it drives and turns.", *drives[0].warnings])
            raise InputError(f"In {drives[0].name} the base is driven for under 4 s. {fix}")
        segments = [10**6 * i + each.starts * _STEP // (2 * _HORIZON) for i, each in enumerate(self._drives)]
        self.blocks = np.repeat(np.concatenate(segments), 2).astype(np.intp)

    def _simulate(self, drive: _Drive, values: Values) -> Array:
        delayed = drive.times - values["actuator_delay"]
        forward, _, turn = (np.interp(delayed, drive.times, each, 0.0) for each in drive.asked.T)
        kept = values["drive_lag"] / (values["drive_lag"] + _STEP)
        side = turn * (self._track / values["track_scale"] / 2)
        left = values["left_wheel_scale"] * scipy.signal.lfilter([1 - kept], [1, -kept], forward - side)
        right = values["right_wheel_scale"] * scipy.signal.lfilter([1 - kept], [1, -kept], forward + side)
        heading = np.cumsum((right - left) / self._track) * _STEP
        place = np.cumsum((left + right) / 2 * np.exp(1j * heading)) * _STEP
        return np.column_stack([place.real, place.imag, heading])

    def residuals(self, values: Values) -> Array:
        differences = [e.moves(self._simulate(e, values)) - e.moves(e.real) for e in self._drives]
        return np.concatenate(differences).ravel() / _SCALE

    def error(self, values: Values) -> float:
        return float(np.hypot(*self.residuals(values).reshape(-1, 2).T).mean() * _SCALE)

    def curves(self, values: Values) -> list[Curve]:
        curves = []
        for drive in self._drives:
            real, simulated = drive.moves(drive.real), drive.moves(self._simulate(drive, values))
            for axis, direction in enumerate(("forward", "sideways")):
                title = f"{drive.name}: {direction} in {_HORIZON:g} s"
                curves.append(Curve(title, "m", drive.times[drive.starts], real[:, axis], simulated[:, axis]))
        return curves
