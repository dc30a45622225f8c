"""Does what a cell's own program would: sets up each episode, says when it starts, and how it ended."""

import math

import numpy as np
from msgspec.structs import replace

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.poses import cell_origin, matrix_of
from sim2real_ros.metrics.episodes import counted, success_rate
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.nodes import TaskRecord
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import links_in
from sim2real_ros.model.model_file import body_of
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, ROLLED_BACK, START, STOP, Applied
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import BEGIN, EPISODE_WORDS, FAILURE, SUCCESS
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.physics import Body, GroundTruth
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.task.conditions import way_left
from sim2real_ros.sim.task.contacts import Contacts
from sim2real_ros.sim.task.judge import Judge
from sim2real_ros.sim.task.layout import layout_of
from sim2real_ros.sim.task.perception import Perception
from sim2real_ros.sim.task.state import TaskState
from sim2real_ros.sim.task.tracks import ObjectTracks
from sim2real_ros.sim.world.scene import Scene, Spawn

# In seconds: the least between two episodes, how long before `episodes.timeout` an outcome is said, and how
# long it takes to see that no supervisor drives.
_PAUSE, _IN_TIME, _UNSUPERVISED = 0.2, 0.1, 0.5
# An episode that nobody begins for so many seconds has no policy to drive it.
_UNCLAIMED = 3.0
# The arm is back when it is so near to its start pose, in rad, or has stood for so many seconds.
_HOME, _STILL, _RESTED = 0.03, 0.02, 1.0


def has_cell(robot: Robot, scenario: Scenario) -> bool:
    return bool(robot.has_cell or scenario.task or scenario.objects)


class Cell:
    def __init__(self, scene: Scene, spawn: Spawn, seed: int, position: np.ndarray) -> None:
        robot, scenario = self._robot, self._scenario = scene.robot, scene.scenario
        self._seed, self._period, self._task = seed, scene.period, scenario.task
        self.arm = arm_of(robot) if robot.settings.arm else None
        origin = (
            self.arm.origin
            if self.arm
            else cell_origin(links_in(body_of(scene.model()), robot, with_shapes=False), robot)
        )
        self._to_world = pose_matrix(spawn.position, spawn.rpy) @ origin
        self._to_base = np.linalg.inv(self._to_world).astype(float)
        self._layout, self._perception = layout_of(scenario, seed, 0), Perception(robot, scenario, seed)
        self._contacts = Contacts(scene, self._to_base, self._layout.bodies, position) if self.arm else None
        self._tracks = ObjectTracks(self._layout)
        # The force and torque on the tool, which the plant works out.
        self.wrench = np.zeros(6) if self.arm else np.full(6, np.nan)
        self._source: str | None = None
        self._judge: Judge | None = None
        self._state: TaskState | None = None
        self._episodes: list[TaskEpisode] = []
        self._collisions: list[EventRecord] = []
        # What it last said, and when.
        self._word, self._said_at, self._moved_at = "", 0.0, 0.0
        self._unclaimed = 0.0
        self._failure: tuple[float, str] | None = None
        self._episodes_at_rollback: int | None = None
        self.wants_new_layout = False

    @property
    def bodies(self) -> list[Body]:
        """In the world, as the episode begins."""
        return [each._replace(pose=self._to_world @ each.pose) for each in self._layout.bodies]

    @property
    def word(self) -> float | None:
        return EPISODE_WORDS.index(self._word) if self._word else None

    @property
    def over(self) -> bool:
        return bool(self._failure or (self._episodes and self._task and not self._task.repeat))

    @property
    def shows_the_rollback(self) -> bool:
        """The retreat, and an episode of the incumbent's, are still to come."""
        since = self._episodes[self._episodes_at_rollback :]
        is_shown = self._source == STOP or any(each.role == INCUMBENT for each in since)
        is_shown |= self._unclaimed > _UNCLAIMED
        return bool(self._task) and self._episodes_at_rollback is not None and not is_shown

    def hear(self, applied: Applied) -> None:
        self._source = applied.source
        if applied.canary == ROLLED_BACK and self._episodes_at_rollback is None:
            self._episodes_at_rollback = len(self._episodes)

    def next_layout(self) -> None:
        self._layout = layout_of(self._scenario, self._seed, len(self._episodes))
        self._word, self.wants_new_layout = "", False

    def sense(
        self, stamp: int, time: float | None, truth: GroundTruth, poses: list[Transform], is_last: bool
    ) -> dict[str, Sample]:
        """`time` is None before the start. `poses` are the objects', in the world."""
        named = zip(self._layout.bodies, poses, strict=True)
        objects, goal = (
            {body.name: self._to_base @ matrix_of(pose) for body, pose in named},
            self._layout.goal,
        )
        if time is not None and not self.over:
            self._tracks.add(stamp, poses, None if goal is None else self._to_world @ goal)
            self._watch_contacts(stamp, time, truth)
            self._follow(time, truth, objects, is_last)
        return self._perception.read(stamp, goal, objects, self.wrench)

    def _watch_contacts(self, stamp: int, time: float, truth: GroundTruth) -> None:
        if self._contacts and (what := self._contacts.new(truth.joint_position)):
            self._collisions.append(EventRecord(what, kind="collision", stamp=stamp))
            if len(self._collisions) > self._scenario.success.allowed_collisions:
                self._failure = time, f"At {time:.2f} s {what}."

    def _follow(self, time: float, truth: GroundTruth, objects: dict[str, np.ndarray], is_last: bool) -> None:
        task, source = self._task, self._source
        drives = source in (INCUMBENT, CANDIDATE) or (source is None and time >= _UNSUPERVISED)
        waits = self._word == BEGIN and source == START and self._is_back(time, truth)
        self._unclaimed = self._unclaimed + self._period if waits else 0.0
        if not self._word:
            self._word, self._said_at = BEGIN, time
        elif self._word != BEGIN:
            self.wants_new_layout = time >= self._said_at + _PAUSE and self._is_back(time, truth)
        if (
            task
            and drives
            and self._word == BEGIN
            and not self._judge
            and (time > self._said_at or not self._episodes)
        ):
            episodes = self._robot.settings.episodes
            within = min(task.within or math.inf, episodes.timeout - _IN_TIME if episodes else math.inf)
            self._judge = Judge(task, within, self._period, source or INCUMBENT)
        if task and (judge := self._judge):
            episode = self._judged(judge, truth, objects, is_last and not task.repeat)
            if episode:
                self._episodes.append(episode)
                self._judge, self._word, self._said_at, self._moved_at = None, episode.outcome, time, time

    def _judged(
        self, judge: Judge, truth: GroundTruth, objects: dict[str, np.ndarray], is_last: bool
    ) -> TaskEpisode | None:
        if self._failure:
            return judge.ended(FAILURE, self._collisions[-1].trigger)
        if self._source in (START, STOP):
            return judge.ended(FAILURE, "the supervisor ended it")
        judge.meter.role = self._source if self._source in (INCUMBENT, CANDIDATE) else judge.meter.role
        position, gripper = truth.joint_position, self._robot.gripper
        tool, opening = (
            self.arm.aimed(position) if self.arm else None,
            gripper.opening(position) if gripper else math.nan,
        )
        x, y, z = self.wrench[:3].tolist()
        seconds = judge.meter.seconds + self._period
        self._state = TaskState(seconds, position, tool, self._layout.goal, objects, opening, (x, y, z))
        return judge.add(self._state, is_last)

    @property
    def distance(self) -> float:
        """What is left of the task, as of its last tick."""
        state = self._state
        return sum(way_left(each, state) for each in self._task.success) if self._task and state else 0.0

    def _is_back(self, time: float, truth: GroundTruth) -> bool:
        robot, episodes = self._robot, self._robot.settings.episodes
        # With no incumbent, it waits at the start pose whatever `between` says.
        is_parked = episodes and (episodes.between == "start_pose" or self._source == START)
        if self._source == STOP or not is_parked:
            return self._source not in (START, STOP)
        columns = self.arm.columns if self.arm else slice(None)
        is_slow = np.abs(truth.joint_velocity[columns]).max() < _STILL / self._period / 5
        self._moved_at = self._moved_at if is_slow else time
        away = np.abs(np.nan_to_num(truth.joint_position - robot.start_pose)[columns]).max()
        return bool(is_slow and (away < _HOME or time - self._moved_at > _RESTED))

    def _shortfall(self) -> str | None:
        if (task := self._task) is None:
            return None
        rate, failed = success_rate(self._episodes), [e for e in self._episodes if e.outcome == FAILURE]
        if rate is None:
            return "No episode of the task came to an end."
        if not task.repeat:
            return f"After {failed[0].seconds:.2f} s the task failed: {failed[0].why}." if failed else None
        if rate >= task.min_success:
            return None
        share = f"{len(failed)} of {len(counted(self._episodes))} episodes failed, first as {failed[0].why}"
        return f"{share}; `task.min_success` is {task.min_success:g}."

    def added_to(self, record: TaskRecord) -> TaskRecord:
        failed_at, failure = self._failure or (record.failed_at, record.failure)
        only = self._episodes[0] if self._episodes and self._task and not self._task.repeat else None
        return replace(
            record,
            judged=record.judged or bool(self._task),
            failure=failure,
            failed_at=failed_at,
            shortfall=None if failure else record.shortfall or self._shortfall(),
            completion_time=only.seconds if only and only.outcome == SUCCESS else record.completion_time,
            collisions=len(self._collisions) if self._contacts else record.collisions,
            events=record.events + self._collisions,
            episodes=self._episodes if self._task else None,
            objects=self._tracks.record(),
        )
