"""The two ends of the exchange by which the robot's computer learns the bench's clock."""

import os
from collections.abc import Callable
from typing import Any

from rclpy.serialization import serialize_message
from std_msgs.msg import Int64MultiArray

from sim2real_ros.metrics.timing.clock_sync import ClockSync
from sim2real_ros.ros import qos
from sim2real_ros.ros.messages import decoded
from sim2real_ros.ros.stage_node import StageNode

QUESTION_TOPIC, ANSWER_TOPIC = "plant/clock_question", "plant/clock_answer"


def _values(data: bytes) -> list[int]:
    return list(decoded(data, Int64MultiArray).data)


def _publish(publisher: Any, *values: int) -> None:
    publisher.publish(serialize_message(Int64MultiArray(data=values)))


def answer_questions(owner: StageNode, bench_time: Callable[[int | None], int]) -> None:
    """`bench_time` gives the bench's clock at a steady time, or now."""
    answers = owner.node.create_publisher(Int64MultiArray, ANSWER_TOPIC, qos.BEST_EFFORT)

    def answer(data: bytes, arrival: int) -> None:
        _publish(answers, *_values(data), bench_time(arrival), bench_time(None))

    owner.loop.listen(Int64MultiArray, QUESTION_TOPIC, answer, qos.BEST_EFFORT, wakes=False)


class BenchClock:
    def __init__(self, owner: StageNode) -> None:
        self._owner = owner
        self.sync = ClockSync()
        self._questions = owner.node.create_publisher(Int64MultiArray, QUESTION_TOPIC, qos.BEST_EFFORT)
        owner.loop.listen(Int64MultiArray, ANSWER_TOPIC, self._on_answer, qos.BEST_EFFORT, wakes=False)

    def ask(self) -> None:
        _publish(self._questions, os.getpid(), self._owner.ros_time())

    def _on_answer(self, data: bytes, arrival: int) -> None:
        asker, *times = _values(data) or [0]
        if asker == os.getpid() and len(times) == 3:
            self.sync.add(times[0], times[1], times[2], self._owner.ros_time(arrival))

    def time(self, steady: int | None = None) -> int:
        ours = self._owner.ros_time(steady)
        return ours + self.sync.offset_at(ours)
