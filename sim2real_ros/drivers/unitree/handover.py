"""Who drives the motors: when the maker's controller is released, when we write, and when we only damp.

No clock is read and nothing is sent here. `now` is steady time.
"""

import math

import numpy as np

from sim2real_ros.drivers.unitree.messages import COMMAND_TOPIC, STATE_TOPIC
from sim2real_ros.drivers.unitree.motion_switcher import CHECK_MODE, RELEASE_MODE, Reply, Request
from sim2real_ros.drivers.unitree.params import Setup
from sim2real_ros.drivers.unitree.readings import Readings
from sim2real_ros.robot.commands import EFFORT, KD, KP, Command
from sim2real_ros.robot.time import SECOND

_NEVER = -math.inf
# The bridge repeats its wish for control ten times a second.
_WISH_LASTS = SECOND * 3 // 10
# After the first state, so that DDS has found any other writer too.
_LISTENING = SECOND
# Another writer is gone after so long. One that keeps writing for the second time gets the robot.
_RIVAL_GONE, _RIVAL_STAYS = SECOND * 3 // 10, SECOND // 10
_AT_REST_FOR = SECOND // 2
# So that the supervisor has seen a loss of control before one of its late requests can undo it.
_AFTER_LOSS = SECOND
_FIRST_COMMAND = _LAST_DAMPING = SECOND // 2
_CHECK_AGAIN, _ANSWER_LASTS = SECOND // 2, SECOND
_RELEASE_AGAIN, _RELEASE_TAKES = 3 * SECOND, 10 * SECOND
_NO_ANSWER = (
    "the motion switcher does not say whether the maker's controller runs. "
    "For Unitree's simulator, which has none, set `motion_switcher: false`"
)


def _pushes(command: Command) -> bool:
    return bool(command[[EFFORT, KP]].any())


class Handover:
    def __init__(self, setup: Setup, readings: Readings) -> None:
        self._setup, self._readings = setup, readings
        self._damping = np.zeros((5, len(setup.damping)))
        self._damping[KD] = setup.damping
        # Control, once lost, comes back only by arming. Until then we go on writing, and it is damping.
        self.in_control, self._writing = False, setup.damps_at_once
        # Whether anything reads what we write. The caller keeps it up to date.
        self.has_reader = False
        # Why control is not taken, or was lost.
        self.warning = ""
        self._command: Command | None = None
        self._command_until = self._supervisor_until = self._wanted_until = self._lost_at = _NEVER
        self._heard_since = self._at_rest_since = self._damped_since = math.inf
        self._rival_since = self._rival_at = self._rival_pushed_at = _NEVER
        # The checks that may still be answered, with the time of each.
        self._checks: dict[Request, int] = {}
        self._checked_at = self._released_at = self._answer_from = self._cleared_at = _NEVER
        self._controller = self._refusal = ""
        self._ending = False
        # Why the arming that is under way was called off; and whether we only stopped writing for a rival.
        self._called_off, self._gave_way = "", False

    def want_control(self, now: int) -> None:
        if not (self._setup.listens_only or self._ending):
            self._called_off = self._called_off if now <= self._wanted_until else ""
            self._wanted_until = now + _WISH_LASTS

    def command(self, command: Command, sent: int) -> None:
        """`command` has a column for each joint. It ages from when it was sent."""
        if self.in_control:
            self._command = self._damping.copy()
            self._command[:, self._setup.slots] = command
            self._command_until = self._supervisor_until = sent + self._setup.command_timeout

    def let_lapse(self, sent: int) -> None:
        """The supervisor is alive, and silent on purpose. Its last command expires all the same."""
        self._supervisor_until = max(self._supervisor_until, sent + self._setup.command_timeout)

    def end(self, now: int) -> None:
        """The maker's controller is not started again: it would stand the robot up."""
        self._ending, self._wanted_until = True, _NEVER
        self._lose("", now)

    def may_exit(self, now: int) -> bool:
        """After `end`: the damping has been written for long enough, or is not ours to write."""
        if not self._writing:
            self._damped_since = math.inf
            return now - self._released_at > _RELEASE_AGAIN
        if self.has_reader:
            self._damped_since = min(self._damped_since, now)
        return now - self._damped_since >= _LAST_DAMPING

    def hear_rival(self, command: Command | None, now: int) -> None:
        """Someone else wrote a command. None: one that cannot be read."""
        if not self._has_rival(now):
            self._rival_since = now
        self._rival_at = now
        if command is None or _pushes(command):
            self._rival_pushed_at = now
        if self._writing:
            self._lose(f"another program wrote {COMMAND_TOPIC}", now)
            # Two writers in turn would shake the robot. After a stray frame, though, it needs our damping.
            self._writing = now - self._rival_since < _RIVAL_STAYS
            self._gave_way = not self._writing

    def hear_reply(self, reply: Reply, now: int) -> None:
        if reply.request == Request(int(max(self._released_at, 0)), RELEASE_MODE):
            self._refusal = f" (it answered with the error {reply.code})" if reply.code else ""
        asked_at = self._checks.get(reply.request)
        if asked_at is None or asked_at < self._answer_from or reply.controller is None:
            return
        self._controller, self._answer_from = reply.controller, asked_at
        if self._controller and (self._writing or self._gave_way):
            self._lose(f"the maker's controller `{self._controller}` was started", now)
            self._writing = self._gave_way = False

    def _has_rival(self, now: int) -> bool:
        return now - self._rival_at < _RIVAL_GONE

    def _lose(self, why: str, now: int) -> None:
        if self.in_control:
            self.warning, self._lost_at = why, now
        self.in_control, self._command, self._wanted_until = False, None, _NEVER

    def _hazard(self, now: int) -> str:
        if now - self._readings.heard_at > self._setup.state_timeout:
            return f"{STATE_TOPIC} went silent"
        return self._readings.remote.stop(now) or self._called_off or self._readings.other_variant()

    def _watch_robot(self, now: int) -> None:
        silent = now - self._readings.heard_at > self._setup.state_timeout
        self._heard_since = math.inf if silent else min(self._heard_since, now)
        # Nothing tells a humanoid that stands very straight from one that hangs, but its controller's gains.
        held_up = not self._setup.knees and now - self._rival_pushed_at < _RIVAL_GONE
        at_rest = now <= self._wanted_until and not (silent or held_up) and self._readings.is_at_rest()
        self._at_rest_since = min(self._at_rest_since, now) if at_rest else math.inf

    def _wait(self, now: int) -> str | None:
        """Why we may not write yet. Empty if it is nothing to tell a person."""
        if now - self._heard_since < _LISTENING:
            return ""
        if self._setup.motion_switcher:
            if now - self._answer_from > _ANSWER_LASTS:
                return _NO_ANSWER if len(self._checks) > 2 else ""
            if self._controller:
                return self._about_the_controller(now)
        if self._has_rival(now):
            ending = now - self._released_at < _RELEASE_AGAIN
            return "" if ending else f"another program writes {COMMAND_TOPIC}. End it"
        return None

    def _about_the_controller(self, now: int) -> str:
        if self._at_rest_since == math.inf:
            fix = "Lay it down" if self._setup.knees else "Hang it up, and switch it to damping"
            return f"the robot would drop if the maker's controller `{self._controller}` let go. {fix}"
        if self._refusal or _RELEASE_AGAIN // 2 < now - self._released_at < _RELEASE_TAKES:
            return f"the maker's controller `{self._controller}` has not ended yet{self._refusal}"
        return ""

    def _take_over(self, now: int) -> None:
        # Letting go of the stop button is no arming.
        self._called_off = self._called_off or self._readings.remote.stop(now)
        if (why := self._hazard(now) or self._wait(now)) is not None:
            self.warning = why or self.warning
            return
        if not self._writing:
            self._writing, self._cleared_at = True, now
        if not self.has_reader:
            self.warning = f"nothing reads {COMMAND_TOPIC}" if now - self._cleared_at > SECOND else ""
        elif now - self._lost_at >= _AFTER_LOSS and not self._readings.in_parallel_mode:
            self.in_control, self.warning, self._supervisor_until = True, "", now + _FIRST_COMMAND

    def _request(self, now: int) -> Request | None:
        wanted = now <= self._wanted_until and not self.in_control
        if not (wanted or self._writing or self._gave_way or now - self._released_at < _RELEASE_TAKES):
            self._checks.clear()
            return None
        runs = self._controller and now - self._answer_from <= _ANSWER_LASTS
        settled = now - self._at_rest_since >= _AT_REST_FOR and now - self._heard_since >= _LISTENING
        may_release = settled and not self._hazard(now)
        if wanted and runs and may_release and now - self._released_at >= _RELEASE_AGAIN:
            self._released_at = now
            return Request(now, RELEASE_MODE)
        if now - self._checked_at < _CHECK_AGAIN:
            return None
        self._checked_at, check = now, Request(now, CHECK_MODE)
        self._checks = dict([*self._checks.items(), (check, now)][-4:])
        return check

    def step(self, now: int) -> tuple[Command | None, Request | None]:
        """What to write for every slot now, and what to ask of the motion switcher."""
        self._watch_robot(now)
        if self._gave_way and not self._has_rival(now):
            # The robot may be holding the other writer's last command.
            self._writing, self._gave_way = True, False
        if self.in_control:
            if hazard := self._hazard(now):
                self._lose(hazard, now)
            elif self._readings.in_parallel_mode:
                self._lose("the robot left the `mode_pr` of pitch and roll", now)
            elif now > self._supervisor_until:
                # A supervisor that has stopped the robot and then exits is nothing to warn of.
                moved = self._command is not None and _pushes(self._command)
                self._lose("no command came for `command.timeout`" if moved else "", now)
        elif now <= self._wanted_until:
            self._take_over(now)
        elif self._released_at < self._answer_from < self._released_at + _RELEASE_TAKES:
            # The arming was called off, but we have ended the controller, so the damping is up to us.
            self._writing = self._writing or self._wait(now) is None
        request = self._request(now) if self._setup.motion_switcher else None
        if not self._writing:
            return None, request
        return self._damping if self._command is None or now > self._command_until else self._command, request
