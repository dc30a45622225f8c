"""What can go wrong, and what each thing leads to."""

import math
from enum import Enum
from typing import Any, NamedTuple


class Response(Enum):
    ROLL_BACK = "rollback"
    STOP = "stop"


RESPONSES = {
    "candidate_non_finite": Response.ROLL_BACK,
    "candidate_out_of_limit": Response.ROLL_BACK,
    "candidate_missed_deadlines": Response.ROLL_BACK,
    "left_envelope": Response.ROLL_BACK,
    "no_clearance": Response.ROLL_BACK,
    "no_progress": Response.ROLL_BACK,
    "worse_than_incumbent": Response.ROLL_BACK,
    "intervention": Response.ROLL_BACK,
    "protective_stop": Response.ROLL_BACK,
    "motor_hot": Response.ROLL_BACK,
    "battery_low": Response.ROLL_BACK,
    "stopped_under_candidate": Response.ROLL_BACK,
    "latched": Response.ROLL_BACK,
    "monitor_alarm": Response.ROLL_BACK,
    "operator_rollback": Response.ROLL_BACK,
    "incumbent_non_finite": Response.STOP,
    "incumbent_out_of_limit": Response.STOP,
    "incumbent_missed_deadlines": Response.STOP,
    "sensors_stale": Response.STOP,
    "fallen": Response.STOP,
    "start_pose_not_reached": Response.STOP,
    "handover_failed": Response.STOP,
    "driver_lost_control": Response.STOP,
    "driver_holds_command": Response.STOP,
    "rival_publisher": Response.STOP,
    "emergency_stop": Response.STOP,
    "motor_overheated": Response.STOP,
    "battery_empty": Response.STOP,
    "operator_stop": Response.STOP,
    "shutdown": Response.STOP,
}
# These skip the stop sequence: moving on would do harm, or the robot does not obey.
SUDDEN_STOPS = frozenset(
    (
        "emergency_stop",
        "fallen",
        "start_pose_not_reached",
        "handover_failed",
        "driver_lost_control",
        "driver_holds_command",
    )
)


class Event(NamedTuple):
    trigger: str
    detail: str = ""
    value: float | None = None
    limit: float | None = None

    def record(self) -> dict[str, Any]:
        value = self.value if self.value is not None and math.isfinite(self.value) else None
        return {"trigger": self.trigger, "detail": self.detail, "value": value, "limit": self.limit}
