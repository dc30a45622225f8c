"""All that the nodes of one run recorded, as the figures and the verdict read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.metrics.exercise import Purpose
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND

Record = Mapping[str, Any]


def min_speed_ratio(robot: Robot, of_the_scenario: float | None, its_tracking_error: float | None) -> float:
    """A scenario with a limit of its own on the speed error has said how well the robot must follow."""
    if of_the_scenario is not None:
        return of_the_scenario
    return 0.0 if its_tracking_error else robot.settings.gate.min_speed_ratio


@dataclass(frozen=True)
class Evidence:
    stage: str
    robot: Robot
    period: int
    lockstep: bool
    simulated: bool
    # By node name. A node that died has none.
    records: Mapping[str, Record]
    # Why the run as a whole proves nothing, such as an interruption.
    flaws: tuple[str, ...] = ()
    purpose: Purpose = field(default_factory=Purpose)

    def of(self, node: str) -> Record:
        return self.records.get(node) or {}

    @property
    def supervisor(self) -> Record:
        return self.of("canary_supervisor")

    @property
    def comparator(self) -> Record:
        return self.of("shadow_comparator")

    @property
    def monitor(self) -> Record:
        return self.of("latency_monitor")

    @property
    def plant(self) -> Record:
        return self.of("gz_bridge") or self.of("hil_bridge") or self.monitor.get("plant") or {}

    @property
    def device(self) -> Record:
        return self.plant.get("device") or self.of("driver_bridge").get("device") or {}

    @property
    def motion(self) -> Record:
        return self.plant.get("motion") or self.of("motion_recorder").get("motion") or {}

    @property
    def tracking_limit(self) -> float | None:
        return self.task.get("tracking_limit") or self.robot.settings.gate.tracking_error

    @property
    def min_speed_ratio(self) -> float:
        return min_speed_ratio(self.robot, self.task.get("min_speed_ratio"), self.task.get("tracking_limit"))

    @property
    def navigates(self) -> bool:
        """It drives to goals, so it has no operator to follow."""
        return bool(self.plant.get("navigates", self.purpose.navigates))

    @property
    def tested_seconds(self) -> float:
        """With authority. The start ramp and the stop are nobody's driving."""
        if not self.supervisor:
            return float(self.motion.get("driven_seconds") or 0.0)
        return float(self.supervisor["seconds"].get(self.tested_role, 0.0))

    @property
    def task(self) -> Record:
        """What the referee of a simulation saw."""
        return self.plant.get("task") or {}

    @property
    def task_failure(self) -> str | None:
        """A run that was cut short has not fallen short of its goals."""
        ran_out = self.plant.get("finished") and not (self.plant.get("diverged") or self.motion.get("falls"))
        return self.task.get("failure") or (self.task.get("shortfall") if ran_out else None)

    @property
    def tested_role(self) -> str:
        """Where the policy under test drives alone, it runs as the incumbent."""
        return CANDIDATE if self.stage in ("shadow", "canary") else INCUMBENT

    @property
    def dropped(self) -> list[str]:
        return sorted({*self.supervisor.get("dropped", ()), *self.comparator.get("dropped", ())})

    def seconds(self, stamp: int) -> float:
        """A stamp as time since the robot's motion was first recorded."""
        timeline = self.supervisor.get("timeline")
        origin = self.motion.get("origin") or (timeline[0][0] if timeline else stamp)
        return float(stamp - origin) / SECOND

    def events(self) -> list[dict[str, Any]]:
        stamped = [event for event in self.supervisor.get("events", ()) if event["trigger"] != "shutdown"]
        for fall in self.motion.get("falls") or ():
            figures = {key: fall[key] for key in ("stamp", "value", "limit")}
            stamped.append({"kind": "fall", "trigger": fall["quantity"], "detail": ""} | figures)
        stamped += [
            each | {"detail": "", "value": None, "limit": None} for each in self.task.get("events", ())
        ]
        return [
            {"time": max(self.seconds(event["stamp"]), 0.0)}
            | {key: event[key] for key in event if key != "stamp"}
            for event in sorted(stamped, key=lambda each: each["stamp"])
        ]

    def faults(self) -> list[dict[str, Any]]:
        """The stops that nobody ordered."""
        return [each for each in self.events() if each["kind"] == "stop" and each["blame"] != OPERATOR]
