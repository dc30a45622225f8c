"""A trial in which each episode is one policy's from its start to its end."""

from collections import Counter

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.motion import Purpose
from sim2real_ros.metrics.sequential import Slump
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import ABORT, SUCCESS
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.canary.comparison import CostTests, success_margin
from sim2real_ros.supervision.canary.envelope import Envelope
from sim2real_ros.supervision.canary.schedule import EpisodeSchedule
from sim2real_ros.supervision.canary.trial import Canary
from sim2real_ros.supervision.canary.turns import Phase
from sim2real_ros.supervision.events import Event

# A candidate that is just good enough is rolled back for a slump once in so many episodes, or less often.
_FALSE_SLUMP, _HIGHEST_FLOOR = 2000.0, 0.9


class EpisodeCanary(Canary):
    def __init__(self, robot: Robot, seed: int, purpose: Purpose, envelope: Envelope, tracks: bool) -> None:
        super().__init__(robot, seed, purpose, envelope, tracks)
        assert robot.settings.episodes
        self.schedule = EpisodeSchedule(robot.settings, seed)
        self._min_success = robot.settings.episodes.min_success
        # Whose the present episode is, if the schedule dealt it.
        self._dealt: str | None = None
        self._pair: dict[str, TaskEpisode] = {}
        self._slump, self._incumbents = Slump(), Counter[bool]()
        self.is_alone = False

    def go_alone(self) -> None:
        """For a robot's first policy. It gets every episode, and has to match `episodes.min_success`."""
        self.is_alone, self.tests = True, CostTests(self._robot, self._min_success)

    def deal(self, on_trial: bool) -> str:
        """While the candidate is paused, the incumbent's episodes are outside the schedule."""
        turn = self.schedule.turn() if on_trial and not self.is_alone else CANDIDATE
        self._dealt = None if self.pause and not self.is_alone else turn
        return self._dealt or INCUMBENT

    def weigh(self, pause: Event | None, elapsed: int) -> None:
        self.pause, self.weight = pause, float(self._dealt == CANDIDATE and not pause)

    def advance(
        self, state: RobotState, command: Vector, source: str, incumbent: Command | None, elapsed: int
    ) -> Event | None:
        self._turns.add(Phase(self._dealt or INCUMBENT, True, False), state, command, incumbent, elapsed)
        return None

    def _slumps(self, success: bool) -> Event | None:
        """With all of the episodes, it has no pairs to be judged by."""
        floor, counts = min(self._min_success, _HIGHEST_FLOOR), self._incumbents
        if counts:
            floor = min(floor, counts[True] / counts.total() - success_margin(self._robot.settings))
        self._slump.add(success, max(floor, 0.0))
        if self._slump.value < _FALSE_SLUMP:
            return None
        detail = f"its latest episodes succeed less often than {floor:.0%}; evidence"
        return Event("worse_than_incumbent", detail, self._slump.value, _FALSE_SLUMP)

    def end(self, episode: TaskEpisode, on_trial: bool) -> Event | None:
        """After an abort, the same policy has the next one."""
        dealt, self._dealt, schedule, event = self._dealt, None, self.schedule, None
        if dealt is None or episode.outcome == ABORT or not on_trial:
            return None
        success, is_paired = episode.outcome == SUCCESS, schedule.scored() and not self.is_alone
        if dealt == INCUMBENT:
            self._incumbents[success] += 1
        if is_paired:
            self._pair[dealt] = episode
        elif self.is_alone and not self.tests.proven():
            return self.tests.end_alone(episode)
        elif dealt == CANDIDATE and self.tests.compared:
            event = self._slumps(success)
            # Only its successes bring such a step nearer to its end.
            if event or not success:
                return event
        if len(self._pair) == 2:
            event = self.tests.end_pair(self._pair.pop(CANDIDATE), self._pair.pop(INCUMBENT))
        if schedule.advance(nanoseconds(episode.seconds)):
            schedule.next_block(self.tests.proven())
        return event
