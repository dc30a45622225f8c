"""What a runner does for a policy that answers in chunks."""

import numpy as np

from sim2real_ros.metrics.records.nodes import ChunkRecord
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.policy.chunks.action_queue import ActionQueue
from sim2real_ros.policy.chunks.inference import Inference, ThreadedInference
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, POSITION, ROLLED_BACK, VELOCITY, Applied, Command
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
        self._drives = False
        queue.start_over()
        if policy.served:
            policy.served.close()

    def slow_down(self, seconds: float, jitter: float, seed: int) -> None:
        random = np.random.default_rng([seed, self._role == CANDIDATE])
        self.queue.inference.duration = lambda: nanoseconds(max(random.normal(seconds, jitter), 0.0))

    def hear(self, applied: Applied) -> None:
        self._drives = applied.source == self._role
        self._sent = self._sent if applied.command is None else [applied.command]
        if applied.canary == ROLLED_BACK and self._role == CANDIDATE and not self._rolled_back:
            self._rolled_back = True
            self._policy.forget()

    def hold(self, state: RobotState) -> Command:
        """The robot's last command, without its speeds."""
        self._counts.held_ticks += self._drives
        if (standstill := self._robot.kind.manual_command((0.0, 0.0, 0.0))) is not None:
            return standstill
        command = (self._sent or [self._policy.actuator.template])[0].copy()
        command[VELOCITY] = 0.0
        if not self._sent:
            command[POSITION] = np.where(
                np.isnan(state.joint_position), command[POSITION], state.joint_position
            )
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
        return ChunkRecord(self._counts.dry_ticks, self._counts.held_ticks, self._durations.summary())
