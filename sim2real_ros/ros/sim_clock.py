"""Notices a simulator behind the topics, also if nobody has said `use_sim_time`."""

import time

from rosgraph_msgs.msg import Clock

from sim2real_ros.metrics.timing.stamp_pace import StampPace
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.feeds.feed import Feed
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr

_NEAR = 2 * SECOND


class SimClockWatch:
    def __init__(self, owner: StageNode) -> None:
        # Once true it stays so.
        self.simulated: bool = owner.node.get_parameter("use_sim_time").value
        self._clock: int | None = None
        self._watches, self._pace = not (self.simulated or owner.settings.simulated), StampPace()
        if self._watches:
            Feed(owner.loop, Clock, "/clock", self._on_clock, wakes=False)

    def _on_clock(self, data: bytes, arrival: int) -> None:
        self._clock = cdr.read_stamp(data)

    def see(self, stamp: int, arrival: int) -> None:
        """A simulator's stamps follow /clock and not this computer's time, or outrun its steady clock."""
        if self._clock is not None:
            self.simulated |= abs(stamp - self._clock) < _NEAR < abs(stamp - time.time_ns())
        if self._watches:
            self.simulated |= self._pace.outruns(stamp, arrival)
