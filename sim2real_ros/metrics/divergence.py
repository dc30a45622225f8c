"""How far a candidate's proposals are from the commands given, per joint, in physical units."""

from typing import TYPE_CHECKING

import numpy as np

from sim2real_ros.metrics.records.shadow import JointDivergence, ShadowFigures, WorstMoment
from sim2real_ros.metrics.series import Series
from sim2real_ros.robot.commands import (
    COMPARED,
    Command,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

if TYPE_CHECKING:
    from sim2real_ros.metrics.tool_space import ToolSpace

WORST_MOMENTS = 5
# Two bad ticks this close together are one moment.
_SAME_MOMENT = SECOND // 2


def _tool_space(robot: Robot) -> "ToolSpace | None":
    if robot.settings.arm is None:
        return None
    # Imported here, as no other robot's comparator needs to read a model.
    from sim2real_ros.metrics.tool_space import ToolSpace

    return ToolSpace(robot)


class Divergence:
    def __init__(self, robot: Robot) -> None:
        self._kind, self._tool, shadow = robot.kind, _tool_space(robot), robot.settings.shadow
        self._names = (*robot.kind.channels, *(self._tool.channels if self._tool else ()))
        usual = [shadow.position, shadow.velocity, shadow.effort, shadow.effort]
        self._thresholds = np.outer(usual, np.ones(len(self._names)))
        if self._tool:
            self._thresholds[:, len(robot.kind.channels) :] = self._tool.thresholds
        self._columns = np.arange(len(self._names))
        shape = (len(COMPARED), len(self._names))
        self._count, self._squares, self._largest = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.pairs = 0
        self.worst: list[WorstMoment] = []
        self.series = Series("ratio")

    def add(self, stamp: int, given: Command, proposed: Command, position: Array, velocity: Array) -> None:
        quantity, given_values, proposed_values = self._kind.compare(given, proposed, position, velocity)
        used = np.ones(len(quantity))
        if not np.isfinite(proposed_values - given_values).all():
            return
        if self._tool:
            compared = quantity, given_values, proposed_values
            used, quantity, given_values, proposed_values = self._tool.added_to(compared, given, proposed)
        difference = np.abs(proposed_values - given_values) * used
        self.pairs += 1
        cells = (quantity, self._columns)
        self._count[cells] += used
        self._squares[cells] += difference**2
        self._largest[cells] = np.maximum(self._largest[cells], difference)
        ratios = difference / self._thresholds[cells]
        joint = int(ratios.argmax())
        self.series.add(stamp, float(ratios[joint]))
        if len(self.worst) < WORST_MOMENTS or ratios[joint] > self.worst[-1].ratio:
            values = float(ratios[joint]), float(given_values[joint]), float(proposed_values[joint])
            self._add_moment(WorstMoment(*self._label(quantity[joint], joint), stamp, *values))

    def _add_moment(self, moment: WorstMoment) -> None:
        near = [other for other in self.worst if abs(other.stamp - moment.stamp) < _SAME_MOMENT]
        if all(moment.ratio > other.ratio for other in near):
            moments = [other for other in self.worst if other not in near] + [moment]
            self.worst = sorted(moments, key=lambda each: -each.ratio)[:WORST_MOMENTS]

    def _label(self, quantity: int, joint: int) -> tuple[str, str, str]:
        name = self._names[joint]
        of_the_tool = self._tool and joint >= len(self._kind.channels) and self._tool.channels[name]
        return name, COMPARED[quantity], of_the_tool or self._kind.unit(quantity, joint)

    def joints(self) -> list[JointDivergence]:
        return [
            JointDivergence(
                *self._label(quantity, joint),
                samples=int(self._count[quantity, joint]),
                rms=float(np.sqrt(self._squares[quantity, joint] / self._count[quantity, joint])),
                max=float(self._largest[quantity, joint]),
                threshold=float(self._thresholds[quantity, joint]),
            )
            for joint, quantity in np.argwhere(self._count.T > 0)
        ]

    def absorb(self, record: ShadowFigures) -> None:
        self.pairs += record.pairs
        for each in record.joints:
            cell = COMPARED.index(each.quantity), self._names.index(each.joint)
            self._count[cell] += each.samples
            self._squares[cell] += each.rms**2 * each.samples
            self._largest[cell] = max(self._largest[cell], each.max)
        for moment in record.worst:
            self._add_moment(moment)
