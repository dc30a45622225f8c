"""A node on the control path. Its slow work, and Python's garbage collection, wait until a tick is over."""

import gc

from sim2real_ros.files.parameters import Parameter
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.parameters import CommonParameters
from sim2real_ros.ros.process import scheduling
from sim2real_ros.ros.stage_node import StageNode

_LONGEST_DELAY = SECOND // 20


class ControlParameters(CommonParameters):
    priority = Parameter(0, "A real-time priority (SCHED_FIFO), from 1 to 99. 0: none.")
    lock_memory = Parameter(False, "Keep this node's memory from being paged out.")


def collect_what_is_due() -> None:
    """As Python would have by now."""
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    due = [generation for generation, (count, most) in enumerate(counts) if count > most]
    if 0 in due:
        gc.collect(due[-1])


class ControlNode(StageNode):
    settings: ControlParameters
    # The steady time at which it last finished a tick's work. `step` sets it.
    rested_at = 0

    def begin(self) -> None:
        settings = self.settings
        if settings.priority and settings.niceness:
            self.warn("`priority` is not used, as `niceness` says that this node must give way to others")
        elif settings.priority:
            # The journal's thread waits for the disk.
            self.warn(scheduling.raise_priority(settings.priority, but=[self.journal.thread.native_id]))
        if settings.lock_memory:
            self.warn(scheduling.lock_memory())
        gc.disable()
        super().begin()

    def moment_for(self, due: int, now: int) -> int:
        """The end of the next tick, unless that does not come."""
        ticking = not self.lockstep and now - self.rested_at < 2 * self.period
        is_now = self.rested_at == now >= due
        return due + min(2 * self.period, _LONGEST_DELAY) if ticking and not is_now else due

    def keep_house(self, now: int) -> None:
        super().keep_house(now)
        collect_what_is_due()
