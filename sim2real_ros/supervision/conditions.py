"""One small function for each hazard. What its event leads to is in the table, and not here."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.quantities import QUANTITIES, speed
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import EFFORT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import (
    BATTERY,
    EMERGENCY_STOP,
    IN_CONTROL,
    INTERVENTION,
    PERMIT,
    PROTECTIVE_STOP,
    TEMPERATURE,
)
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.canary.envelope import Envelope, share_of_limit
from sim2real_ros.supervision.canary.foresight import Foresight
from sim2real_ros.supervision.clearance import clearance_problem
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.peers import MonitorHealth, OutsideIncumbent, RunnerHealth
from sim2real_ros.supervision.site import Site

# In `limits.position_tolerance`s beyond a joint's range, and in its `velocity` limits.
OVERTRAVEL, OVERSPEED = 3.0, 1.5


@dataclass(slots=True)
class Situation:
    """All that a condition may read. `now` is steady time, and NaN in the state is unknown."""

    robot: Robot
    site: Site
    state: RobotState
    candidate: RunnerHealth
    incumbent: RunnerHealth
    outside: OutsideIncumbent | None
    envelope: Envelope
    # None in lockstep, which has no timing to watch.
    monitor: MonitorHealth | None = None
    now: int = 0
    stale: str | None = None
    miswiring: str | None = None
    rival: str | None = None
    # The robot has obeyed the driver adapter since it was armed, and is not stopped.
    had_control: bool = False
    # From --command. The operator's topic is still heard, as it steers during an intervention.
    fixed_command: Vector | None = None
    # None without a candidate.
    foresight: Foresight | None = None
    # A first policy's canary, which has no incumbent.
    is_alone: bool = False

    @property
    def command(self) -> Vector:
        """What the policies are asked to follow."""
        return self.fixed_command or self.state.operator

    @property
    def is_held(self) -> bool:
        return self.site.raised(INTERVENTION, self.now) or self.site.raised(PROTECTIVE_STOP, self.now)

    @property
    def in_control(self) -> bool:
        return not (self.site.raised(IN_CONTROL, self.now) or self.site.heartbeat_lost(IN_CONTROL, self.now))


Condition = Callable[[Situation], Event | None]


def _if_given(trigger: str, detail: str | None) -> Event | None:
    return Event(trigger, detail) if detail else None


def _gauge(it: Situation, trigger: str, name: str, limit: float | None) -> Event | None:
    found = it.site.beyond(name, limit, it.now)
    return Event(trigger, *found) if found else None


def _past_range(it: Situation, trigger: str, tolerances: float) -> Event | None:
    positions = it.state.joint_position.tolist()
    for index, lowest, highest, tolerance in it.robot.ranges:
        position, slack = positions[index], tolerances * tolerance
        if position < lowest - slack or position > highest + slack:
            return Event(trigger, it.robot.joints[index], position, min(max(position, lowest), highest))
    return None


def rival_publisher(it: Situation) -> Event | None:
    return _if_given("rival_publisher", it.rival)


def miswired(it: Situation) -> Event | None:
    return _if_given("miswired", it.miswiring)


def emergency_stop(it: Situation) -> Event | None:
    if it.site.raised(EMERGENCY_STOP, it.now):
        return Event("emergency_stop", "pressed")
    lost = it.site.heartbeat_lost(EMERGENCY_STOP, it.now, it.robot.settings.site.emergency_stops)
    return Event("emergency_stop", "its heartbeat is lost") if lost else None


def fallen(it: Situation) -> Event | None:
    limit = it.robot.settings.fall.tilt
    if limit and (tilt := rotations.tilt(it.state.orientation)) > limit:
        return Event("fallen", "tilt", tilt, limit)
    return None


def joint_overtravel(it: Situation) -> Event | None:
    return _past_range(it, "joint_overtravel", OVERTRAVEL)


def sensors_stale(it: Situation) -> Event | None:
    if it.stale:
        return Event("sensors_stale", it.stale)
    if it.robot.settings.fall.tilt and math.isnan(it.state.orientation[3]):
        return Event("sensors_stale", "the IMU gives no valid orientation")
    if (arm := it.robot.settings.arm) and arm.force and not math.isfinite(sum(it.state.force)):
        return Event("sensors_stale", f"{it.robot.topic('wrench')} gives no finite force")
    positions = it.state.joint_position.tolist()
    for index in it.robot.watched_joints:
        if math.isnan(positions[index]):
            return Event("sensors_stale", f"the position of {it.robot.joints[index]} is not plausible")
    return None


def cannot_damp(it: Situation) -> Event | None:
    robot = it.robot
    if robot.kind.rows != (EFFORT,):
        return None
    blind = np.isnan(it.state.joint_velocity) & (robot.safe_kd > robot.driver_kd)
    why = f"{robot.topic('joint_states')} gives no velocity of {robot.joints[blind.argmax()]} to damp it with"
    return Event("miswired", why) if blind.any() else None


def driver_lost_control(it: Situation) -> Event | None:
    return Event("driver_lost_control") if it.had_control and not it.in_control else None


def motor_overheated(it: Situation) -> Event | None:
    return _gauge(it, "motor_overheated", TEMPERATURE, it.robot.settings.site.stop_temperature)


def battery_empty(it: Situation) -> Event | None:
    return _gauge(it, "battery_empty", BATTERY, it.robot.settings.site.stop_battery)


def incumbent_not_ready(it: Situation) -> Event | None:
    # One that waits for an episode may have no object and no goal yet. Otherwise such ticks are misses.
    awaits_its_input = it.incumbent.blind and not it.incumbent.misses
    if it.outside or it.is_alone or awaits_its_input or (it.incumbent.joined and it.incumbent.misses <= 1):
        return None
    why = it.incumbent.note or "it is silent"
    return Event("incumbent_not_ready", f"the incumbent is not proposing: {why}")


def intervention(it: Situation) -> Event | None:
    return Event("intervention") if it.site.raised(INTERVENTION, it.now) else None


def protective_stop(it: Situation) -> Event | None:
    return Event("protective_stop") if it.site.raised(PROTECTIVE_STOP, it.now) else None


def left_envelope(it: Situation) -> Event | None:
    for name, value, limit in it.envelope.readings(it.state):
        if share_of_limit(name, value, limit) > 1:
            return Event("left_envelope", name, value, limit)
    return None


def joint_limit(it: Situation) -> Event | None:
    velocities = it.state.joint_velocity.tolist()
    for index, limit in it.robot.speed_limits:
        if abs(velocities[index]) > OVERSPEED * limit:
            return Event("joint_limit", f"{it.robot.joints[index]} velocity", abs(velocities[index]), limit)
    return _past_range(it, "joint_limit", 1.0)


def no_goal(it: Situation) -> Event | None:
    return _if_given("no_goal", it.state.navigation)


def no_transform(it: Situation) -> Event | None:
    return _if_given("sensor_unknown", next(iter(it.state.unplaced.values()), None))


def no_clearance(it: Situation) -> Event | None:
    turning = it.state.angular_velocity[2]
    velocity = (*it.state.linear_velocity[:2], 0.0 if math.isnan(turning) else turning)
    return clearance_problem(it.state.scan, it.robot, velocity)


def sensor_unknown(it: Situation) -> Event | None:
    robot, settings = it.robot, it.robot.settings
    for name, value, _ in it.envelope.readings(it.state):
        if math.isnan(value):
            origin = robot.topic(QUANTITIES[name][0]) if name in QUANTITIES else "the joints and the model"
            return Event("sensor_unknown", f"{name} from {origin}")
    if (settings.clearance or settings.progress) and math.isnan(speed(it.state)):
        return Event("sensor_unknown", f"speed from {robot.topic('odom')}")
    if it.candidate.blind:
        return Event("sensor_unknown", it.candidate.note)
    return _if_given("sensor_unknown", it.monitor.stopped_topic if it.monitor else None)


def signal_unknown(it: Situation) -> Event | None:
    why = it.site.unknown(INTERVENTION, it.now) or it.site.unknown(PROTECTIVE_STOP, it.now)
    return _if_given("signal_unknown", why)


def no_permit(it: Situation) -> Event | None:
    withheld = it.site.raised(PERMIT, it.now) or it.site.heartbeat_lost(PERMIT, it.now)
    return Event("no_permit") if withheld else None


def motor_hot(it: Situation) -> Event | None:
    return _gauge(it, "motor_hot", TEMPERATURE, it.robot.settings.site.temperature)


def battery_low(it: Situation) -> Event | None:
    return _gauge(it, "battery_low", BATTERY, it.robot.settings.site.battery)


def candidate_not_ready(it: Situation) -> Event | None:
    return None if it.candidate.joined else Event("candidate_not_ready", it.candidate.note)


def incumbent_idle(it: Situation) -> Event | None:
    return _if_given("incumbent_idle", it.outside.why_idle(it.now) if it.outside else None)


def speed_cap(it: Situation) -> Event | None:
    """Joint targets cannot be slowed, so such a candidate sits out while more is asked for."""
    cap, asked = it.robot.settings.canary.speed_cap, math.hypot(*it.command[:2])
    if cap and not it.robot.kind.takes_twist and asked > cap:
        return Event("speed_cap", "m/s", asked, cap)
    return None


def monitor_alarm(it: Situation) -> Event | None:
    return _if_given("monitor_alarm", it.monitor.alarm(it.now) if it.monitor else None)


def operating_limits(it: Situation) -> Event | None:
    return it.foresight.outside_limits(it.now) if it.foresight and it.foresight.is_due else None


def rehearsal(it: Situation) -> Event | None:
    return it.foresight.of_rehearsal(it.now) if it.foresight and it.foresight.is_due else None


def limits_unknown(it: Situation) -> Event | None:
    return it.foresight.unknown_limit(it.now) if it.foresight and it.foresight.is_due else None


# Where several hold, the first is the one that is named.
OF_THE_ROBOT: tuple[Condition, ...] = (
    rival_publisher,
    miswired,
    emergency_stop,
    fallen,
    joint_overtravel,
    sensors_stale,
    cannot_damp,
    driver_lost_control,
    motor_overheated,
    battery_empty,
    incumbent_not_ready,
    intervention,
    protective_stop,
)
# Looked at only while there is a candidate that has not been rolled back.
OF_THE_CANDIDATE: tuple[Condition, ...] = (
    left_envelope,
    joint_limit,
    no_goal,
    no_transform,
    no_clearance,
    sensor_unknown,
    candidate_not_ready,
    incumbent_idle,
    speed_cap,
)
# And these only until a fleet has kept the candidate. They say nothing against a released policy.
OF_A_TRIAL: tuple[Condition, ...] = (
    signal_unknown,
    no_permit,
    motor_hot,
    battery_low,
    monitor_alarm,
    operating_limits,
    rehearsal,
    limits_unknown,
)
