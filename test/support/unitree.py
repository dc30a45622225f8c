"""Unitree robot files on loopback, and the states of such robots."""

import yaml

from sim2real_ros.drivers.unitree.messages import FAMILIES
from sim2real_ros.drivers.unitree.remote import FIELDS, mask_of
from sim2real_ros.robot.description import load_robot
from support.files import ROOT

MS = 1_000_000
LYING, STANDING = -2.7, -1.5


def robot_file(folder, model, params=None, **keys):
    """The shipped file, on loopback. `keys` replace its sections."""
    robot = yaml.safe_load((ROOT / "examples" / model / "unitree.yaml").read_text())
    robot["driver"]["params"] = {"interface": "lo"} | (params or {})
    robot["envelope"].pop("calibration", None)
    path = folder / f"{model}.yaml"
    path.write_text(yaml.safe_dump(robot | keys, sort_keys=False))
    return path


def robot(folder, model, params=None, **keys):
    return load_robot(robot_file(folder, model, params, **keys))


def remote(*buttons, left_x=0.0, left_y=0.0, right_x=0.0):
    return b"\x55\x51" + FIELDS.pack(mask_of(buttons), left_x, right_x, 0.0, left_y)[2:]


def state_message(setup, knees=LYING, speed=0.0, torque=0.0, remote=bytes(40), **fields):
    state = FAMILIES[setup.family].state.blank()
    motors = state["motor_state"]
    motors["q"][[setup.slots[knee] for knee in setup.knees]] = knees
    motors["dq"], motors["tau_est"], state["wireless_remote"] = speed, torque, list(remote)
    state["imu_state"]["quaternion"] = (1, 0, 0, 0)
    for name, value in fields.items():
        state[name] = value
    return state


def state_frame(setup, **fields):
    return FAMILIES[setup.family].state.sealed(state_message(setup, **fields))
