"""The slow harms: each block's costs, and what the sequential tests make of them."""

import math
from typing import Any

from sim2real_ros.metrics.quantities import COSTS
from sim2real_ros.metrics.sequential import Comparison
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Compared
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.events import Event

# A slot in which someone had to step in counts as this many times as costly.
_INTERVENTION = 10.0


def compared_on(robot: Robot) -> list[Compared]:
    settings = robot.settings
    if settings.canary.compare is not None:
        return settings.canary.compare
    if settings.gate.tracking_error:
        return [Compared(cost="tracking_error")]
    return [Compared(cost="time_per_metre")] if robot.takes_twist else []


class Judge:
    def __init__(self, robot: Robot) -> None:
        self._costs = compared_on(robot)
        self._level = robot.settings.canary.error_rate
        self._tests = [Comparison(each.margin) for each in self._costs]
        self.sensors = {sensor for each in self._costs for sensor in COSTS[each.cost][0]}
        self._begin_block()

    def _begin_block(self) -> None:
        self._squares = {role: [0.0] * len(self._costs) for role in (CANDIDATE, INCUMBENT)}
        self._ticks = {CANDIDATE: 0, INCUMBENT: 0}
        self._factor = {CANDIDATE: 1.0, INCUMBENT: 1.0}

    def score(self, role: str, state: RobotState) -> None:
        self._ticks[role] += 1
        for index, each in enumerate(self._costs):
            self._squares[role][index] += COSTS[each.cost][1](state) ** 2

    def penalize(self, role: str) -> None:
        self._factor[role] = _INTERVENTION

    def _cost(self, role: str, index: int) -> float:
        compared = self._costs[index]
        floor = COSTS[compared.cost][2] if compared.floor is None else compared.floor
        return (math.sqrt(self._squares[role][index] / self._ticks[role]) + floor + 1e-9) * self._factor[role]

    def end_block(self) -> Event | None:
        for index, test in enumerate(self._tests if all(self._ticks.values()) else ()):
            costs = self._cost(CANDIDATE, index), self._cost(INCUMBENT, index)
            if math.isfinite(sum(costs)):
                test.add(*costs)
        self._begin_block()
        # Any one cost can roll back, so they share the error rate. Advancing needs all, so there they need
        # not.
        needed = len(self._tests) / self._level
        for compared, test in zip(self._costs, self._tests, strict=True):
            if test.rolls_back(1 / needed, self._level):
                detail = (
                    f"{compared.cost} is {test.ratio:.2f} times the incumbent's over {test.blocks} "
                    "blocks; evidence"
                )
                return Event("worse_than_incumbent", detail, test.worse.value, needed)
        return None

    def proven(self) -> bool:
        return all(test.advances(self._level) for test in self._tests)

    def record(self) -> list[dict[str, Any]]:
        return [
            {
                "cost": compared.cost,
                "margin": compared.margin,
                "blocks": test.blocks,
                "ratio": test.ratio,
                "evidence_worse": test.worse.value,
                "evidence_within_margin": test.within_margin.value,
                "evidence_needed": 1 / self._level,
            }
            for compared, test in zip(self._costs, self._tests, strict=True)
        ]
