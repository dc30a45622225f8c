"""The simulated plant in wall time, with the nodes under test or a controller board across a link."""

import time
from collections.abc import Mapping
from typing import Any

from rclpy.node import Node

from sim2real_ros.hil.board import Board
from sim2real_ros.metrics.provenance import boot_id, computer_name
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.nodes import BenchRecord, PlantRecord
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.bench_clock import answer_questions
from sim2real_ros.ros.parameters import DEVICE
from sim2real_ros.ros.plant_node import PlantNode

_POLL = SECOND // 2000


class HilBridge(PlantNode):
    NAME = "hil_bridge"

    class Parameters(PlantNode.Parameters):
        device = DEVICE

    settings: Parameters
    ACROSS_LINK = True

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        assert self._real_time
        paced = self._paced = self._real_time
        self._board = Board(settings.device, self._robot) if settings.device else None
        answer_questions(self, lambda steady: paced.clock_at(steady or time.monotonic_ns()))

    def _publish(self, stamp: int, samples: Mapping[str, Any]) -> None:
        if self._board:
            self._board.sense(stamp, samples, self._plant.released, time.monotonic_ns())
        super()._publish(stamp, samples)

    def _start(self, now: int) -> None:
        if self._board and not self._board.answers:
            link = self._board.channel.link
            self._waiting_for = f"a command from the device ({link.error or link.url})"
        else:
            super()._start(now)

    def step(self, now: int) -> int | None:
        if self._board is None:
            return super().step(now)
        for stamp, command in self._board.commands(now):
            self._paced.receive(stamp, command, now)
        return min(super().step(now) or now, now + _POLL)

    def record(self) -> PlantRecord:
        record = super().record()
        record.device = self._board.channel.record() if self._board else None
        record.bench = BenchRecord(plain(self.scenario), self.settings.engine, computer_name(), boot_id())
        return record

    def close(self) -> None:
        super().close()
        if self._board:
            self._board.channel.link.close()


main = HilBridge.main
if __name__ == "__main__":
    raise SystemExit(main())
