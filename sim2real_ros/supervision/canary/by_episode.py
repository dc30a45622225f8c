"""A trial in which each episode is one policy's from its start to its end."""

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.motion import Purpose
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import ABORT
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.canary.envelope import Envelope
from sim2real_ros.supervision.canary.schedule import EpisodeSchedule
from sim2real_ros.supervision.canary.trial import Canary
from sim2real_ros.supervision.canary.turns import Phase
from sim2real_ros.supervision.events import Event


class EpisodeCanary(Canary):
    def __init__(self, robot: Robot, seed: int, purpose: Purpose, envelope: Envelope, tracks: bool) -> None:
        super().__init__(robot, seed, purpose, envelope, tracks)
        self.schedule = EpisodeSchedule(robot.settings, seed)
        # Whose the present episode is, if the schedule dealt it.
        self._dealt: str | None = None
        self._pair: dict[str, TaskEpisode] = {}

    def deal(self) -> str:
        """While the candidate is paused, the incumbent's episodes are outside the schedule."""
        self._dealt = None if self.pause else self.schedule.turn()
        return self._dealt or INCUMBENT

    def weigh(self, pause: Event | None, elapsed: int) -> None:
        self.pause, self.weight = pause, float(self._dealt == CANDIDATE and not pause)

    def advance(
        self, state: RobotState, command: Vector, source: str, incumbent: Command | None, elapsed: int
    ) -> Event | None:
        self._turns.add(Phase(self._dealt or INCUMBENT, True, False), state, command, incumbent, elapsed)
        return None

    def end(self, episode: TaskEpisode) -> Event | None:
        """After an abort, the same policy has the next one."""
        dealt, self._dealt, schedule, event = self._dealt, None, self.schedule, None
        if dealt is None or episode.outcome == ABORT:
            return None
        if schedule.scored():
            self._pair[dealt] = episode
        if len(self._pair) == 2:
            event = self.tests.end_pair(self._pair.pop(CANDIDATE), self._pair.pop(INCUMBENT))
        if schedule.advance(nanoseconds(episode.seconds)):
            schedule.next_block(self.tests.proven())
        return event
