"""A Unitree robot's side of the wire, on loopback only: motors on a test stand, with no gravity.

It is as unforgiving as the source lets one expect. It ignores a frame with a wrong CRC or `mode_machine`,
holds its last command for good, and its own controller writes rt/lowcmd until it is released.
"""

from contextlib import suppress

import numpy as np

from sim2real_ros.drivers.unitree import motion_switcher as switcher
from sim2real_ros.drivers.unitree.dds import Participant
from sim2real_ros.drivers.unitree.messages import (
    BATTERY_TOPIC,
    COMMAND_TOPIC,
    FAMILIES,
    HG_BATTERY,
    STATE_TOPIC,
    command_in,
)
from sim2real_ros.drivers.unitree.params import LOOPBACK, setup_of
from sim2real_ros.drivers.unitree.remote import FIELDS
from sim2real_ros.robot.commands import KD, KP, POSITION, implied_effort
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire.cdr import Malformed

_PERIOD = SECOND // 500
_INERTIA, _FRICTION = 0.05, 0.5
# Of a G1 with 29 motors, with a locked waist, and with 23.
_MACHINES = (5, 6, 4)


class UnitreeEmulator:
    def __init__(self, robot: Robot) -> None:
        if not robot.settings.driver or robot.settings.driver.adapter != "unitree":
            raise robot.error("driver.adapter", "is not `unitree`. Start from examples/go2/unitree.yaml.")
        setup = self._setup = setup_of(robot)
        self._machine = next(each for each in _MACHINES if each not in setup.other_variants)
        if setup.interface != LOOPBACK:
            fix = f"A robot could hear the emulator there. Use a copy of the file with `{LOOPBACK}`."
            raise robot.error("driver.params.interface", f"is `{setup.interface}`. {fix}")
        family = self._family = FAMILIES[setup.family]
        # Kept, as its readers and writers end with it.
        dds = self._dds = Participant(LOOPBACK, setup.domain)
        self._states = dds.writer(STATE_TOPIC, family.state.struct)
        self._own_commands = dds.writer(COMMAND_TOPIC, family.command.struct)
        self._commands = dds.reader(COMMAND_TOPIC, family.command.struct)
        self._requests = dds.reader(switcher.REQUEST_TOPIC, switcher.REQUEST_TYPE)
        self._replies = dds.writer(switcher.REPLY_TOPIC, switcher.REPLY_TYPE)
        self._batteries = dds.writer(BATTERY_TOPIC, HG_BATTERY.struct) if family.is_hg else None
        self.position, self._velocity = np.zeros(family.slots), np.zeros(family.slots)
        self._ranges = np.tile([[-np.inf], [np.inf]], family.slots)
        self._ranges[:, setup.slots] = robot.joint_ranges
        # It starts where a stop would leave it.
        poses = [robot.start_pose, *(pose for pose, _ in robot.stop_poses)]
        self.position[setup.slots] = np.nan_to_num(poses[-1])
        self.command = np.zeros((5, family.slots))
        self.command[POSITION], self.command[KD] = self.position, setup.damping
        self.controller = "normal" if setup.motion_switcher else ""
        self.remote = b"\x55\x51" + bytes(FIELDS.size - 2)
        self.temperatures, self.charge = np.full(family.slots, 40), 80
        self.requests: list[int] = []
        self.accepted = self.rejected = 0
        self._state_at = self._turned_at = self._ticks = 0

    def _take_command(self, data: bytes) -> None:
        try:
            message = self._family.command.read(data)
        except Malformed:
            self.rejected += 1
            return
        if self._family.is_hg:
            addressed = message["mode_machine"] == self._machine and message["mode_pr"] == 0
        else:
            addressed = message["head"].tolist() == [0xFE, 0xEF] and message["level_flag"] == 0xFF
        if addressed and message["crc"] == self._family.command.crc(message) and not self.controller:
            self.command, self.accepted = command_in(message), self.accepted + 1
        else:
            self.rejected += 1

    def _answer(self, data: bytes) -> None:
        request = switcher.read_request(data)
        self.requests.append(request.api)
        if request.api == switcher.RELEASE_MODE:
            self.controller = ""
        told = self.controller if request.api == switcher.CHECK_MODE else None
        self._replies.write(switcher.write_reply(switcher.Reply(request, 0, told)))

    def poll(self, now: int) -> None:
        for reader, take in ((self._commands, self._take_command), (self._requests, self._answer)):
            for data in reader.take():
                with suppress(Malformed):
                    take(data)
        if now < self._state_at:
            return
        self._state_at, self._ticks = max(self._state_at + _PERIOD, now), self._ticks + 1
        if self.controller:
            self._own_commands.write(
                self._family.write_command(self.command, self._setup.modes, self._machine)
            )
        self._turn_motors(min(now - self._turned_at, SECOND) / SECOND)
        self._turned_at = now
        self._states.write(self._state())
        if self._batteries and self._ticks % 25 == 0:
            battery = HG_BATTERY.blank()
            battery["soc"] = self.charge
            self._batteries.write(HG_BATTERY.write(battery))

    def _turn_motors(self, step: float) -> None:
        command = self.command
        # An implicit step, which is stable at any gains.
        pull = implied_effort(command, self.position, np.zeros_like(self._velocity))
        resistance = _INERTIA + step * (command[KD] + _FRICTION + step * command[KP])
        self._velocity = (_INERTIA * self._velocity + step * pull) / resistance
        free = self.position + step * self._velocity
        self.position = free.clip(*self._ranges)
        self._velocity[self.position != free] = 0.0

    def _state(self) -> bytes:
        state = self._family.state.blank()
        motors, imu = state["motor_state"], state["imu_state"]
        motors["mode"], motors["q"], motors["dq"] = 1, self.position, self._velocity
        motors["tau_est"] = implied_effort(self.command, self.position, self._velocity)
        imu["quaternion"], imu["accelerometer"] = (1, 0, 0, 0), (0, 0, 9.81)
        state["tick"], state["wireless_remote"] = 2 * self._ticks % 2**32, list(self.remote)
        if self._family.is_hg:
            state["mode_machine"], motors["temperature"] = self._machine, self.temperatures[:, None]
        else:
            state["bms_state"]["soc"], state["power_v"] = self.charge, 28.8
            motors["temperature"] = self.temperatures
        return self._family.state.sealed(state)
