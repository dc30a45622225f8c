"""The event table: all that each event does, whose fault it is, and what a person reads."""

import math
from enum import Flag, auto
from typing import NamedTuple

from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR

SITE = "site"
# The candidate during its turn and just after it, otherwise the incumbent.
WHO_DROVE = "who drove"
# The policy whose runner reports it.
ITS_POLICY = "its policy"


class Effect(Flag):
    BAR_ARMING = auto()
    PAUSE = auto()
    # Unless the incumbent is to blame.
    ROLL_BACK = auto()
    STOP = auto()
    # With no stop sequence: moving on would do harm, or the robot does not obey.
    AT_ONCE = auto()
    # As an intervention.
    COUNT = auto()
    # A stop, where no candidate is to blame and can be rolled back.
    ELSE_STOP = auto()


BAR, PAUSE, ROLL_BACK, STOP, AT_ONCE, COUNT, ELSE_STOP = Effect
HALT = STOP | AT_ONCE


class Row(NamedTuple):
    effects: Effect
    blame: str
    sentence: str


# fmt: off
TABLE = {
    "miswired": Row(BAR, SITE, "The robot file does not match the live topics."),
    "still_stopping": Row(BAR, SITE, "The robot is still stopping."),
    "incumbent_not_ready": Row(BAR, INCUMBENT, "The incumbent is not proposing."),

    "candidate_not_ready": Row(PAUSE, CANDIDATE, "The candidate is not proposing."),
    "incumbent_idle": Row(PAUSE, INCUMBENT, "The outside incumbent is silent, or commands a stop."),
    "no_goal": Row(PAUSE, OPERATOR, "Nav2 has no goal, is recovering, or has nearly arrived."),
    "speed_cap": Row(PAUSE, OPERATOR, "The operator asks for more than `canary.speed_cap`."),
    "sensor_unknown": Row(PAUSE, SITE, "A sensor that the candidate needs cannot be read."),
    "signal_unknown": Row(PAUSE, SITE, "A site signal cannot be read."),
    "no_permit": Row(PAUSE, SITE, "The site gives no permit."),
    "motor_hot": Row(PAUSE, SITE, "A motor is not known to be under `site.temperature`."),
    "battery_low": Row(PAUSE, SITE, "The battery is not known to be over `site.battery`."),
    "rehearsing": Row(PAUSE, SITE, "The candidate waits for its rehearsal in the twin."),
    "not_rehearsed": Row(PAUSE, SITE, "`site.rehearsal` requires a rehearsal, and none has been passed."),
    "limits_unknown": Row(PAUSE, SITE, "A quantity with an operating limit is not measured."),
    "left_limits": Row(PAUSE, SITE, "The robot has left the candidate's operating limits."),

    "outside_limits": Row(ROLL_BACK, CANDIDATE, "The robot is outside the candidate's operating limits."),
    "failed_rehearsal": Row(ROLL_BACK, CANDIDATE, "In the twin it did worse than the incumbent."),

    "left_envelope": Row(PAUSE | ROLL_BACK, WHO_DROVE, "The robot or a proposal is outside the envelope."),
    "joint_limit": Row(PAUSE | ROLL_BACK, WHO_DROVE, "A joint is outside its range, or too fast."),
    "no_clearance": Row(PAUSE | ROLL_BACK, WHO_DROVE, "The base could not stop short of an obstacle."),
    "monitor_alarm": Row(PAUSE | ROLL_BACK, WHO_DROVE, "Commands are slow, or the monitor is not heard."),
    "intervention": Row(PAUSE | ROLL_BACK | COUNT, WHO_DROVE, "An operator has taken over."),
    "protective_stop": Row(PAUSE | ROLL_BACK | COUNT, WHO_DROVE, "A safety scanner holds the robot."),

    "left_workspace": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The tool would leave `arm.workspace`."),
    "keep_out": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The arm would enter a zone of `arm.keep_out`."),
    "table": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The arm would hit the table."),
    "self_collision": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The arm would hit itself."),
    "singularity": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The arm would come too near to a singularity."),
    "tool_speed": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The tool is much faster than `arm.tool_speed`."),
    "contact_force": Row(ROLL_BACK | ELSE_STOP, WHO_DROVE, "The force at the tool is over `arm.force`."),

    "server_slow": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "Its server took longer than `server.timeout`."),
    "server_lost": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "Its server cannot be reached."),
    "server_restarted": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "Its server has been started again."),
    "wrong_server": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "Its server is another one, or answers nonsense."),
    "chunks_disagree": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "The policy keeps changing its plan."),
    "unfamiliar_observation": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "Its successes saw nothing like this."),
    "camera_unusable": Row(ROLL_BACK | ELSE_STOP, ITS_POLICY, "A camera is frozen, dark or covered."),

    "candidate_non_finite": Row(ROLL_BACK, CANDIDATE, "The candidate proposed NaN or infinity."),
    "candidate_out_of_limit": Row(ROLL_BACK, CANDIDATE, "The candidate asked for more than a limit allows."),
    "candidate_missed_deadlines": Row(ROLL_BACK, CANDIDATE, "The candidate did not answer in time."),
    "unsteady_turns": Row(ROLL_BACK, CANDIDATE, "Its graded turns had to be cut short again and again."),
    "no_progress": Row(ROLL_BACK, CANDIDATE, "The candidate is slower than `progress` allows."),
    "worse_than_incumbent": Row(ROLL_BACK, CANDIDATE, "The sequential test shows the candidate to be worse."),
    "commands_not_followed": Row(ROLL_BACK, CANDIDATE, "The candidate does not follow its commands."),
    "stopped_under_candidate": Row(ROLL_BACK, CANDIDATE, "The robot had to stop while the candidate drove."),
    "latched": Row(ROLL_BACK, CANDIDATE, "An earlier rollback or crash keeps this policy out."),
    "operator_rollback": Row(ROLL_BACK, OPERATOR, "Someone asked for a rollback."),

    "incumbent_non_finite": Row(STOP, INCUMBENT, "The incumbent proposed NaN or infinity."),
    "incumbent_out_of_limit": Row(STOP, INCUMBENT, "The incumbent asked for more than a limit allows."),
    "incumbent_missed_deadlines": Row(STOP, INCUMBENT, "The incumbent did not answer in time."),
    "joint_overtravel": Row(BAR | STOP | ROLL_BACK, WHO_DROVE, "A joint is far outside its range."),
    "sensors_stale": Row(BAR | STOP, SITE, "A sensor that guards the robot cannot be read."),
    "rival_publisher": Row(BAR | STOP, SITE, "Someone else publishes commands."),
    "motor_overheated": Row(BAR | STOP, SITE, "A motor is not known to be under `site.stop_temperature`."),
    "battery_empty": Row(BAR | STOP, SITE, "The battery is not known to be over `site.stop_battery`."),
    "command_loop": Row(STOP, SITE, "The supervisor's own commands come back to it as input."),
    "operator_stop": Row(STOP, OPERATOR, "Someone asked for a stop."),
    "shutdown": Row(STOP, OPERATOR, "The stage is ending."),

    "emergency_stop": Row(BAR | HALT | ROLL_BACK | COUNT, WHO_DROVE, "The emergency stop is not released."),
    "fallen": Row(BAR | HALT | ROLL_BACK, WHO_DROVE, "The robot is tilted past `fall.tilt`."),
    "start_pose_not_reached": Row(HALT, SITE, "A joint did not follow the ramp to `start.pose`."),
    "retreat_blocked": Row(HALT, SITE, "The arm has no clear way to `start.pose`. Move it by hand."),
    "handover_failed": Row(HALT, SITE, "The driver adapter did not get control of the robot."),
    "driver_lost_control": Row(HALT, SITE, "The robot no longer obeys the driver adapter."),
    "driver_holds_command": Row(HALT, SITE, "The driver did not stop within `command.timeout`."),
    "unsafe_command": Row(HALT, SITE, "A command could not be checked, and was not sent."),
}
# fmt: on


class Event(NamedTuple):
    trigger: str
    detail: str = ""
    value: float | None = None
    limit: float | None = None
    # Of ITS_POLICY.
    role: str = ""

    @property
    def row(self) -> Row:
        return TABLE[self.trigger]._replace(blame=self.role) if self.role else TABLE[self.trigger]

    def record(self) -> EventRecord:
        value = self.value if self.value is not None and math.isfinite(self.value) else None
        return EventRecord(self.trigger, self.detail, value, self.limit, self.row.blame, self.row.sentence)
