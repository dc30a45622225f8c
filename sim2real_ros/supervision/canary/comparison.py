"""The slow harms: each block's costs, and what the sequential tests make of them."""

from msgspec import UNSET

from sim2real_ros.metrics.costs import COSTS, Costs
from sim2real_ros.metrics.exercise import MOVING, JointRange, is_commanded
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.supervisor import ComparisonRecord
from sim2real_ros.metrics.sequential import Comparison, SuccessComparison
from sim2real_ros.metrics.windows import WINDOW, Window
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinds import kind_of
from sim2real_ros.robot.settings import Compared, RobotFile
from sim2real_ros.robot.signals import SUCCESS
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import Event

# A slot in which someone had to step in counts as this many times as costly as the other.
_INTERVENTION = 10.0
_SUCCESS_MARGIN = 0.1
_ROLES = (CANDIDATE, INCUMBENT)


def compared_on(settings: RobotFile) -> list[Compared]:
    if settings.canary.compare is not None:
        return settings.canary.compare
    if settings.episodes:
        return [Compared(cost="success", margin=_SUCCESS_MARGIN), Compared(cost="cycle_time")]
    if settings.gate.tracking_error:
        return [Compared(cost="tracking_error")]
    return [Compared(cost=cost) for cost in kind_of(settings).usual_costs]


def success_margin(settings: RobotFile) -> float:
    return next((e.margin for e in compared_on(settings) if e.cost == "success"), _SUCCESS_MARGIN)


class _Block:
    def __init__(self) -> None:
        self.costs = {role: Costs() for role in _ROLES}
        self.scored: set[str] = set()
        self.intervened: set[str] = set()
        self.joints = JointRange()
        self.commanded = self.travelled = False

    def costs_in(self, compared: Compared) -> tuple[float, float] | None:
        if self.intervened:
            ours, theirs = (_INTERVENTION if role in self.intervened else 1.0 for role in _ROLES)
            return (ours, theirs) if ours != theirs else None
        floor = (COSTS[compared.cost].floor if compared.floor is None else compared.floor) + 1e-9
        found = [cost + floor for role in _ROLES if (cost := self.costs[role].of(compared.cost)) is not None]
        return (found[0], found[1]) if len(found) == len(_ROLES) else None


class CostTests:
    def __init__(self, robot: Robot, against: float | None = None) -> None:
        """`against` is a success rate that stands for the incumbent."""
        self.compared, self._kind, self._against = compared_on(robot.settings), robot.kind, against
        if against is not None:
            self.compared = [Compared(cost="success", margin=success_margin(robot.settings))]
        self._by_episode = bool(robot.settings.episodes)
        self._level = robot.settings.canary.error_rate
        self._tests = [
            (SuccessComparison if e.cost == "success" else Comparison)(e.margin) for e in self.compared
        ]
        self._decided = [False] * len(self._tests)
        self.sensors = {sensor for e in self.compared if e.cost in COSTS for sensor in COSTS[e.cost].sensors}
        self.block = _Block()

    def score(self, role: str, window: Window) -> None:
        block = self.block
        # What is left over of a slot is too short to average a stride out.
        if role not in block.scored or window.seconds * SECOND >= WINDOW / 2:
            block.costs[role].add(window)
        block.scored.add(role)
        block.commanded |= is_commanded(window)
        block.travelled |= window.speed >= MOVING

    def _worked(self, cost: str) -> bool:
        """Any two policies look alike on a robot that stands."""
        block = self.block
        if cost == "tracking_error":
            return block.travelled and block.commanded
        if cost == "time_per_metre":
            return block.travelled
        return self._kind.worked(block.travelled, (block.joints.value or 0.0) >= MOVING)

    def end_block(self) -> Event | None:
        for compared, test in zip(self.compared, self._tests, strict=True):
            if costs := self.block.costs_in(compared):
                test.add(*costs, can_clear=self._worked(compared.cost))
        self.block = _Block()
        return self._verdict()

    def end_pair(self, ours: TaskEpisode, theirs: TaskEpisode) -> Event | None:
        """Of episodes. Only two successes have times to compare, and two failures clear nobody."""
        successes = ours.outcome == SUCCESS, theirs.outcome == SUCCESS
        for compared, test in zip(self.compared, self._tests, strict=True):
            if compared.cost == "success":
                test.add(*successes, can_clear=any(successes))
            elif all(successes):
                floor = (compared.floor or 0.0) + 1e-9
                test.add(ours.seconds + floor, theirs.seconds + floor)
        return self._verdict()

    def end_alone(self, ours: TaskEpisode) -> Event | None:
        assert self._against is not None
        self._tests[0].add(ours.outcome == SUCCESS, self._against)
        return self._verdict()

    def _verdict(self) -> Event | None:
        # Any one cost can roll back, so they share the error rate. Advancing needs all, so those need not.
        needed = len(self._tests) / self._level
        for index, (compared, test) in enumerate(zip(self.compared, self._tests, strict=True)):
            worse = test.rolls_back(1 / needed, self._level)
            self._decided[index] |= worse or test.advances(self._level)
            if worse:
                detail = f"{compared.cost} is {self.record()[index].sentence(self._by_episode)}; evidence"
                return Event("worse_than_incumbent", detail, test.worse.value, needed)
        return None

    def proven(self) -> bool:
        return all(test.advances(self._level) for test in self._tests)

    def record(self) -> list[ComparisonRecord]:
        return [
            ComparisonRecord(
                cost=compared.cost,
                margin=compared.margin,
                blocks=test.blocks,
                idle_blocks=test.idle_blocks,
                ratio=test.ratio,
                evidence_worse=test.worse.value,
                evidence_within_margin=test.within_margin.value,
                evidence_needed=1 / self._level,
                decided=decided,
                against=UNSET if self._against is None else self._against,
            )
            for compared, test, decided in zip(self.compared, self._tests, self._decided, strict=True)
        ]
