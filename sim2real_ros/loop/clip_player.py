"""A motion tracker in its runner: when its clip starts, how it keeps time, and when it must not drive."""

from collections.abc import Mapping

from sim2real_ros.metrics.tracking import ClipScore
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.term_types import Undecided, Unobservable
from sim2real_ros.robot.commands import CANDIDATE, START, STOP, Applied, Command
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

# A longer gap between stamps is a jump of the clock, and no time in which the clip went on.
_LONGEST_GAP = SECOND // 2
# The other policy fills in for a missed deadline. Only a longer gap ends a turn.
_LONGEST_STAND_IN = SECOND // 4
# In rad, between the anchor's up and the clip's. Trainers end an episode at about this.
_ASTRAY = 0.8


def plays_on(role: str, policies: Mapping[str, Policy], shadow: bool) -> bool:
    """Whether this role's clip goes on while the other policy drives."""
    tracker, others = (
        policies[role].tracker,
        [each.tracker for name, each in policies.items() if name != role],
    )
    return bool(tracker and ((shadow and role == CANDIDATE) or any(map(tracker.in_step_with, others))))


class ClipPlayer:
    """The clip starts when the robot is armed. Unless it `plays_on`, it starts with the policy's turn."""

    def __init__(self, policy: Policy, role: str, plays_on: bool) -> None:
        assert policy.tracker
        self._policy, self._role, self._plays_on = policy, role, plays_on
        self._playback, self._has_standing = policy.tracker.playback, bool(policy.tracker.standing)
        self.score = ClipScore(self._playback, policy.contract.rate)
        self._source = self._astray = ""
        self._drove_at: int | None = None
        self._saw_the_start = False
        # The stamps of tick 0 and of the last tick.
        self._origin = self._stamp = 0

    def hear(self, applied: Applied) -> None:
        self._source = applied.source
        if applied.source == self._role:
            self._drove_at = applied.stamp
        elif applied.source in (START, STOP):
            self._saw_the_start, self._drove_at, self._astray = True, None, ""

    def _keep_time(self, stamp: int) -> None:
        """By the stamps, so that a lost message does not put the robot behind the clip."""
        playback, period = self._playback, self._policy.period
        if playback.target is None:
            playback.tick = 0
        if not playback.tick or not 0 <= stamp - self._stamp <= _LONGEST_GAP:
            self._origin = stamp - playback.tick * period
        self._stamp, playback.tick = stamp, round((stamp - self._origin) / period)

    def act(self, state: RobotState, stamp: int, stands_by: bool) -> Command:
        playback = self._playback
        if self._astray:
            raise Undecided(self._astray)
        in_its_turn = self._drove_at is not None and abs(stamp - self._drove_at) <= _LONGEST_STAND_IN
        is_over = self._has_standing and playback.tick >= playback.ends
        if stands_by and not (self._plays_on or in_its_turn or is_over):
            self._policy.reset()
        if self._plays_on and self._source and not self._saw_the_start:
            raise Unobservable("the clip began before this runner was started. Stop the robot, and arm again")
        self._keep_time(stamp)
        tick, drives = playback.tick, self._source == self._role
        command = self._policy.act(state)
        if drives or (stands_by and self._plays_on):
            self.score.add(tick, stamp, state, drives)
        # The robot file's envelope has to allow the clip's wildest moment. This limit moves with the clip.
        on_trial = drives and self._role == CANDIDATE and playback.weight
        if on_trial and playback.target and (lean := playback.target.lean) > _ASTRAY:
            self._astray = f"the anchor leant {lean:.2f} rad from the clip, and the limit is {_ASTRAY:g}"
            raise Undecided(self._astray)
        return command
