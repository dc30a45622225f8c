"""Unitree's topics and messages. The names of the fields are the maker's."""

from typing import Literal, NamedTuple

import numpy as np

from sim2real_ros.drivers.unitree.layout import Layout, Message, struct_of
from sim2real_ros.robot.commands import KD, KP, POSITION, VELOCITY, Command

FamilyName = Literal["unitree_go", "unitree_hg"]
STATE_TOPIC, COMMAND_TOPIC, BATTERY_TOPIC = "rt/lowstate", "rt/lowcmd", "rt/lf/bmsstate"
# In the order of a command's rows.
_TARGETS = ("q", "dq", "tau", "kp", "kd")
# As a target, these switch its gain off.
_NO_POSITION, _NO_VELOCITY = 2.146e9, 16000.0


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "<f4") for name in names]


_MOTOR_COMMAND = [("mode", "u1"), *_floats(*_TARGETS)]
_IMU = [("quaternion", "<f4", 4), ("gyroscope", "<f4", 3), ("accelerometer", "<f4", 3), ("rpy", "<f4", 3)]
_GO_IMU = struct_of("unitree_go/IMUState", *_IMU, ("temperature", "u1"))
_GO_HEAD = [
    ("head", "u1", 2),
    ("level_flag", "u1"),
    ("frame_reserve", "u1"),
    ("sn", "<u4", 2),
    ("version", "<u4", 2),
    ("bandwidth", "<u2"),
]
_GO_COMMAND = Layout(
    "unitree_go/LowCmd",
    *_GO_HEAD,
    ("motor_cmd", struct_of("unitree_go/MotorCmd", *_MOTOR_COMMAND, ("reserve", "<u4", 3)), 20),
    ("bms_cmd", struct_of("unitree_go/BmsCmd", ("off", "u1"), ("reserve", "u1", 3))),
    ("wireless_remote", "u1", 40),
    ("led", "u1", 12),
    ("fan", "u1", 2),
    ("gpio", "u1"),
    ("reserve", "<u4"),
    ("crc", "<u4"),
)
_GO_MOTOR = struct_of(
    "unitree_go/MotorState",
    ("mode", "u1"),
    *_floats("q", "dq", "ddq", "tau_est", "q_raw", "dq_raw", "ddq_raw"),
    ("temperature", "u1"),
    ("lost", "<u4"),
    ("reserve", "<u4", 2),
)
_GO_BATTERY = struct_of(
    "unitree_go/BmsState",
    *((name, "u1") for name in ("version_high", "version_low", "status", "soc")),
    ("current", "<i4"),
    ("cycle", "<u2"),
    ("bq_ntc", "u1", 2),
    ("mcu_ntc", "u1", 2),
    ("cell_vol", "<u2", 15),
)
_GO_STATE = Layout(
    "unitree_go/LowState",
    *_GO_HEAD,
    ("imu_state", _GO_IMU),
    ("motor_state", _GO_MOTOR, 20),
    ("bms_state", _GO_BATTERY),
    ("foot_force", "<i2", 4),
    ("foot_force_est", "<i2", 4),
    ("tick", "<u4"),
    ("wireless_remote", "u1", 40),
    ("bit_flag", "u1"),
    ("adc_reel", "<f4"),
    ("temperature_ntc1", "u1"),
    ("temperature_ntc2", "u1"),
    *_floats("power_v", "power_a"),
    ("fan_frequency", "<u2", 4),
    ("reserve", "<u4"),
    ("crc", "<u4"),
)
_HG_COMMAND = Layout(
    "unitree_hg/LowCmd",
    ("mode_pr", "u1"),
    ("mode_machine", "u1"),
    ("motor_cmd", struct_of("unitree_hg/MotorCmd", *_MOTOR_COMMAND, ("reserve", "<u4")), 35),
    ("reserve", "<u4", 4),
    ("crc", "<u4"),
)
_HG_MOTOR = struct_of(
    "unitree_hg/MotorState",
    ("mode", "u1"),
    *_floats("q", "dq", "ddq", "tau_est"),
    ("temperature", "<i2", 2),
    ("vol", "<f4"),
    ("sensor", "<u4", 2),
    ("motorstate", "<u4"),
    ("reserve", "<u4", 4),
)
_HG_STATE = Layout(
    "unitree_hg/LowState",
    ("version", "<u4", 2),
    ("mode_pr", "u1"),
    ("mode_machine", "u1"),
    ("tick", "<u4"),
    ("imu_state", struct_of("unitree_hg/IMUState", *_IMU, ("temperature", "<i2"))),
    ("motor_state", _HG_MOTOR, 35),
    ("wireless_remote", "u1", 40),
    ("reserve", "<u4", 4),
    ("crc", "<u4"),
)
HG_BATTERY = Layout(
    "unitree_hg/BmsState",
    *((name, "u1") for name in ("version_high", "version_low", "fn")),
    ("cell_vol", "<u2", 40),
    ("bmsvoltage", "<u4", 3),
    ("current", "<i4"),
    ("soc", "u1"),
    ("soh", "u1"),
    ("temperature", "<i2", 12),
    ("cycle", "<u2"),
    ("manufacturer_date", "<u2"),
    ("bmsstate", "<u4", 5),
    ("reserve", "<u4", 3),
)
_PATH_POINT = struct_of("unitree_go/PathPoint", *_floats("t_from_start", "x", "y", "yaw", "vx", "vy", "vyaw"))
ODOMETRY = Layout(
    "unitree_go/SportModeState",
    ("stamp", struct_of("unitree_go/TimeSpec", ("sec", "<i4"), ("nanosec", "<u4"))),
    ("error_code", "<u4"),
    ("imu_state", _GO_IMU),
    ("mode", "u1"),
    ("progress", "<f4"),
    ("gait_type", "u1"),
    ("foot_raise_height", "<f4"),
    ("position", "<f4", 3),
    ("body_height", "<f4"),
    ("velocity", "<f4", 3),
    ("yaw_speed", "<f4"),
    ("range_obstacle", "<f4", 4),
    ("foot_force", "<i2", 4),
    ("foot_position_body", "<f4", 12),
    ("foot_speed_body", "<f4", 12),
    ("path_point", _PATH_POINT, 10),
)


class Family(NamedTuple):
    command: Layout
    state: Layout
    slots: int
    is_hg: bool

    def write_command(self, command: Command, modes: list[int], mode_machine: int) -> bytes:
        """`command` has a column for every slot. `mode_pr` stays 0: ankles and waist in pitch and roll."""
        message = self.command.blank()
        if self.is_hg:
            message["mode_machine"] = mode_machine
        else:
            message["head"], message["level_flag"] = (0xFE, 0xEF), 0xFF
        motors = message["motor_cmd"]
        motors["mode"] = modes
        for name, row in zip(_TARGETS, command, strict=True):
            motors[name] = row
        return self.command.sealed(message)


FAMILIES: dict[FamilyName, Family] = {
    "unitree_go": Family(_GO_COMMAND, _GO_STATE, 20, False),
    "unitree_hg": Family(_HG_COMMAND, _HG_STATE, 35, True),
}


def command_in(message: Message) -> Command:
    """What a LowCmd asks of each slot. A motor that is switched off is asked nothing."""
    motors = message["motor_cmd"]
    command = np.array([motors[name] for name in _TARGETS], float)
    command[:, motors["mode"] == 0] = 0.0
    for target, gain, off in ((POSITION, KP, _NO_POSITION), (VELOCITY, KD, _NO_VELOCITY)):
        unused = command[target] == np.float32(off)
        command[target, unused] = command[gain, unused] = 0.0
    return command
