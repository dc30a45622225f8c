"""What a runner does for a policy that answers in chunks."""

import numpy as np

from sim2real_ros.metrics.records.nodes import ChunkRecord, WatchRecord
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.policy.chunks.action_queue import ActionQueue
from sim2real_ros.policy.chunks.inference import Inference, ThreadedInference
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.served.model import too_slow
from sim2real_ros.policy.term_types import Undecided
from sim2real_ros.robot.commands import (
    CANDIDATE,
    POSITION,
    ROLLED_BACK,
    START,
    STOP,
    VELOCITY,
    Applied,
    Command,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds


class ChunkPlayer:
    def __init__(
        self, robot: Robot, policy: Policy, queue: ActionQueue, role: str, in_wall_time: bool
    ) -> None:
        self._robot, self._policy, self.queue, self._role = robot, policy, queue, role
        queue.inference = (ThreadedInference if in_wall_time else Inference)(policy.network.model)
        self._durations, self._sent, self._rolled_back = Histogram(), list[Command](), False
        queue.on_answer, self._counts = self._durations.add, ChunkRecord()
        self._drives = self._is_foreign = False
        self._gives_efforts = any(each.type == "effort" for each in policy.contract.actions)
        queue.start_over()
        if server := policy.contract.server:
            queue.inference.too_slow = nanoseconds(server.timeout), too_slow(server)
        if policy.served:
            policy.served.close()

    def slow_down(self, seconds: float, jitter: float, seed: int) -> None:
        random = np.random.default_rng([seed, self._role == CANDIDATE])
        self.queue.inference.duration = lambda: nanoseconds(max(random.normal(seconds, jitter), 0.0))

    def hear(self, applied: Applied) -> None:
        self._drives = applied.source == self._role
        is_parked = applied.source in (START, STOP)
        self.queue.stands_by = not (self._drives or is_parked)
        if applied.command is not None:
            self._sent, self._is_foreign = [applied.command], self.queue.stands_by
        if self.queue.watcher:
            self.queue.watcher.tallies = not is_parked
        if applied.canary == ROLLED_BACK and self._role == CANDIDATE and not self._rolled_back:
            self._rolled_back = True
            self._policy.forget()

    def hold(self, state: RobotState) -> Command:
        """Its own last command or the start pose's, without the speeds. Another's may be a bad one."""
        kind, is_new = self._robot.kind, self._is_foreign or not self._sent
        if (command := kind.manual_command((0.0, 0.0, 0.0))) is None:
            if self._gives_efforts and (is_new or self._drives):
                raise Undecided("it waits for a chunk, and efforts cannot hold the robot still")
            command = (self._policy.actuator.template if is_new else self._sent[0]).copy()
            command[VELOCITY] = 0.0
            if is_new:
                here = state.joint_position.clip(*self._robot.joint_ranges)
                command[POSITION] = np.where(np.isnan(here), command[POSITION], here)
                command = kind.keeping_grip(command, self._sent[0]) if self._sent else command
        self._counts.held_ticks += self._drives
        return command

    def note_dry(self) -> None:
        self._counts.dry_ticks += 1

    def warning(self) -> str:
        """Since the last call."""
        if not (watcher := self.queue.watcher):
            return ""
        note, watcher.note = watcher.note, ""
        return note

    def record(self) -> ChunkRecord:
        counts, watcher = self._counts, self.queue.watcher
        tally = WatchRecord(*watcher.tally) if watcher else None
        return ChunkRecord(counts.dry_ticks, counts.held_ticks, self._durations.summary(), tally)
