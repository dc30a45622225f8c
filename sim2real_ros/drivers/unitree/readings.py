"""The robot's states, battery and odometry: which are believed, and what they say of our joints."""

import math

import numpy as np

from sim2real_ros.drivers.adapter import DriverState
from sim2real_ros.drivers.unitree.layout import Message
from sim2real_ros.drivers.unitree.messages import FAMILIES, HG_BATTERY, ODOMETRY
from sim2real_ros.drivers.unitree.params import Setup
from sim2real_ros.drivers.unitree.remote import Remote
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire.cdr import Malformed

_BATTERY_LASTS = 2 * SECOND
_ONE_SENDER_FOR = SECOND // 2
# The maker's examples lie down with the knees at -2.65 rad, and stand at -1.3 to -1.5.
_FOLDED = -2.4
# In rad/s, above the noise of a joint at rest, and in N m, under what a knee bears when it stands.
_STILL, _UNLOADED = 0.5, 3.0


class Readings:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._family, self._slots = setup, FAMILIES[setup.family], np.array(setup.slots)
        self.remote = Remote(setup.stop_mask, setup.stick_speeds, setup.stick_timeout, setup.require_remote)
        self._state: Message = self._family.state.blank()
        self._odometry: Message = ODOMETRY.blank()
        self._charge = 0.0
        self.heard_at = self._charge_at = self._odometry_at = -math.inf
        self._sender_at = self._contested_at = -math.inf
        self.received = self.corrupt = self._sender = 0
        self._has_crc = False
        # Why the last state was dropped.
        self.problem = ""

    def hear(self, data: bytes, now: int, sender: int = 0) -> bool:
        """Whether it was a new state."""
        self.received += 1
        if sender != self._sender and now - self._sender_at < _ONE_SENDER_FOR:
            self._contested_at = now
        self._sender, self._sender_at = sender, now
        if now - self._contested_at < _ONE_SENDER_FOR:
            self.problem = "two robots or simulators send it, and both would obey"
            return False
        try:
            state = self._checked(data)
        except Malformed as error:
            self.corrupt, self.problem = self.corrupt + 1, str(error)
            return False
        self.remote.hear(state["wireless_remote"].tobytes(), now)
        # The maker's Python simulator leaves the tick at 0.
        if state["tick"] and state["tick"] == self._state["tick"]:
            self.problem = "its `tick` stands still"
            return False
        self._state, self.heard_at, self.problem = state, now, ""
        if not self._family.is_hg and (state["bms_state"]["soc"] or state["power_v"]):
            self._charge, self._charge_at = int(state["bms_state"]["soc"]) / 100, now
        return True

    def _checked(self, data: bytes) -> Message:
        """The maker's code checks the CRC of unitree_hg states only, and its Python simulator sends none.

        So a sender is held to the CRC once it has got one right, or if it is a unitree_hg and sends one.
        """
        state = self._family.state.read(data)
        if state["crc"] == self._family.state.crc(state):
            self._has_crc = True
        elif self._has_crc or (self._family.is_hg and state["crc"]):
            raise Malformed("its CRC is wrong")
        return state

    def hear_battery(self, data: bytes, now: int) -> None:
        self._charge, self._charge_at = int(HG_BATTERY.read(data)["soc"]) / 100, now

    def hear_odometry(self, data: bytes, now: int) -> None:
        odometry = ODOMETRY.read(data)
        # No estimator that runs says exactly 0 for all of these.
        if odometry["position"].any() or odometry["velocity"].any():
            self._odometry, self._odometry_at = odometry, now

    @property
    def mode_machine(self) -> int:
        return int(self._state["mode_machine"]) if self._family.is_hg else 0

    def other_variant(self) -> str:
        if self.mode_machine not in self._setup.other_variants:
            return ""
        fix = "List this robot's joints in the robot file; see docs/unitree.md"
        return f"by its `mode_machine` of {self.mode_machine}, this G1 has other motors than `joints`. {fix}"

    @property
    def in_parallel_mode(self) -> bool:
        """The ankles' and the waist's slots then hold the angles of their motors, and not pitch and roll."""
        return self._family.is_hg and bool(self._state["mode_pr"])

    def _of_joints(self, field: str) -> Array:
        values: Array = self._state["motor_state"][field][self._slots]
        return values

    def is_at_rest(self) -> bool:
        """Whether nothing would drop if the motors let go. NaN is not at rest."""
        if self._setup.knees:
            supported = (self._of_joints("q")[self._setup.knees] < _FOLDED).all()
        else:
            supported = (np.abs(self._state["motor_state"]["tau_est"]) < _UNLOADED).all()
        return bool(supported and (np.abs(self._of_joints("dq")) < _STILL).all())

    def motor_fault(self) -> str:
        codes = self._of_joints("motorstate").tolist() if self._family.is_hg else []
        faults = (
            f"{self._setup.joints[i]} reports the error {code:#x}" for i, code in enumerate(codes) if code
        )
        return next(faults, "")

    def _temperatures(self) -> dict[str, float] | None:
        values = self._of_joints("temperature").astype(float)
        # A unitree_hg motor has one of its casing and one of its winding. A unitree_go's byte wraps in frost.
        values = values.max(axis=1) if self._family.is_hg else values - 256 * (values >= 200)
        return dict(zip(self._setup.joints, values.tolist(), strict=True)) if values.any() else None

    def _base(self, orientation: rotations.Quaternion, now: int) -> tuple[Vector | None, Vector | None]:
        """Its velocity in its own frame, and its pose."""
        if now - self._odometry_at > self._setup.state_timeout:
            return None, None
        q, (x, y, _) = rotations.normalized(orientation), self._odometry["position"].tolist()
        return rotations.unrotate(q, self._odometry["velocity"].tolist()), (x, y, rotations.yaw(q))

    def state(self, now: int, in_control: bool) -> DriverState:
        imu, setup = self._state["imu_state"], self._setup
        w, x, y, z = imu["quaternion"].tolist()
        velocity, pose = self._base((x, y, z, w), now)
        return DriverState(
            position=self._of_joints("q").tolist(),
            velocity=self._of_joints("dq").tolist(),
            in_control=in_control,
            effort=self._of_joints("tau_est").tolist(),
            orientation=(x, y, z, w),
            angular_velocity=tuple(imu["gyroscope"].tolist()),
            linear_acceleration=tuple(imu["accelerometer"].tolist()),
            linear_velocity=velocity,
            pose=pose,
            operator=self.remote.velocity(now),
            emergency_stop=bool(self.remote.stop(now)) if setup.stop_mask or setup.require_remote else None,
            temperatures=self._temperatures(),
            battery=self._charge if now - self._charge_at <= _BATTERY_LASTS else None,
        )
