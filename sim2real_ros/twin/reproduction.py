"""Searches for the scenario in which a policy meets its incident again, and a good policy does not."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.incidents.archive import Incident, Trigger
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.exercise import FOLLOWING
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.verdict import PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.sim import engines
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import Scenario, scenario_for
from sim2real_ros.sim.scenario.task import Success
from sim2real_ros.sim.world.world_file import world_path
from sim2real_ros.twin.causes import Causes, body_around, causes_in
from sim2real_ros.twin.incident_scenario import rule_for, scenario_from
from sim2real_ros.twin.recorded_ground import uneven_ground
from sim2real_ros.twin.recording import Recording, read_recording
from sim2real_ros.twin.site import mapping
from sim2real_ros.twin.site.world_files import write_world

TOLERANCE = 0.5
# No further scenario is begun after so many episodes.
EPISODES = 200
_VIEWS = 20
_SEEDS = range(3)
_LONGEST_LEAD = 3.0
_LEADS = (1.0, 0.6, 1.6, 0.3, 2.2, _LONGEST_LEAD)
_SEVERITIES = (1.0, 1.07, 0.93, 1.15, 0.85, 1.3)
_TRACKING_ROOM = 1.25
_STOPS = ("fallen", "out_of_limit", "non_finite", "sensors_stale", "missed_deadlines")


class Attempt(NamedTuple):
    # None unless the incident was reproduced.
    scenario: Scenario | None
    why: str
    causes: Causes = Causes({})
    # How much later than in the recording the trigger comes.
    lateness: float | None = None


def _without_role(trigger: str) -> str:
    return re.sub(f"^({CANDIDATE}|{INCUMBENT})_", "", trigger)


def driver_of(incident: Incident, recording: Recording) -> str:
    """The role of the policy that is to blame."""
    event = incident.note.event
    recent = np.flatnonzero(np.abs(recording.commands.times - recording.seconds(event.stamp) + 0.25) <= 0.25)
    candidate_drove = recording.sources and any(recording.sources[index] == CANDIDATE for index in recent)
    return CANDIDATE if event.kind == "rollback" or candidate_drove else INCUMBENT


def _starts(recording: Recording, moment: float, role: str, causes: Causes) -> list[float]:
    """Times to start the scenario at. The first is when the policy last took over."""
    times, sources = recording.commands.times, recording.sources
    turns = (i for i, each in enumerate(sources) if each == role and (i == 0 or sources[i - 1] != role))
    took_over = max((times[index] for index in turns if times[index] <= moment), default=times[0])
    latest = min(moment - 0.1, causes.push.time if causes.push else np.inf)
    wanted = [max(took_over, moment - _LONGEST_LEAD), *(moment - lead for lead in _LEADS)]
    return list(dict.fromkeys(float(times[np.abs(times - min(each, latest)).argmin()]) for each in wanted))


def _scaled(causes: Causes, severity: float) -> Causes:
    """The fit is not exact, and a small change often decides an incident."""
    harsher = dict.fromkeys(("actuator_delay", "payload"), severity)
    harsher |= dict.fromkeys(("floor_friction", "motor_strength"), 1 / severity)
    values = {name: value * harsher.get(name, 1.0) for name, value in causes.values.items()}
    return Causes(values, causes.push and causes.push._replace(force=causes.push.force * severity))


class _Trials:
    def __init__(self, robot: Robot, event: Trigger, policy: Policy, coping: Policy) -> None:
        self._robot, self._event, self._policy, self._coping = robot, event, policy, coping
        self.episodes = 0

    def _evidence(self, policy: Policy, scenario: Scenario, seed: int, engine: str) -> Evidence:
        policy.reset()
        self.episodes += 1
        nodes = DirectNodes(self._robot, {INCUMBENT: policy}, policy.period)
        records = play(self._robot, scenario, seed, nodes, engine)
        return Evidence("sim", self._robot, policy.period, True, True, records)

    def _trigger_time(self, evidence: Evidence) -> float:
        if rule_for(self._event):
            broken = self._event.trigger in (evidence.task.failure or "")
            return evidence.task.failed_at or 0.0 if broken else np.inf
        same = (
            e.time or 0.0
            for e in evidence.faults()
            if _without_role(e.trigger) == _without_role(self._event.trigger)
        )
        return float(next(same, np.inf))

    def lateness(self, scenario: Scenario, due: float, engine: str) -> float:
        """In the median of three seeds."""
        runs = (self._evidence(self._policy, scenario, seed, engine) for seed in _SEEDS)
        return float(np.median([self._trigger_time(each) for each in runs])) - due

    def success_rules(self, scenario: Scenario, engine: str) -> Success | None:
        """Rules that the good policy passes, even if a load slows it down. None if it does not survive."""
        runs = [self._evidence(self._coping, scenario, seed, engine) for seed in _SEEDS]
        checks = [e for run in runs for e in checks_of(run) if e.name not in ("tracking", FOLLOWING)]
        if verdict_of(checks)[0] != PASS:
            return None
        needed = _TRACKING_ROOM * max(each.motion.tracking_error or 0.0 for each in runs)
        gate = self._robot.settings.gate
        if needed > (gate.tracking_error or np.inf):
            return msgspec.structs.replace(scenario.success, tracking_error=round(needed, 3))
        # An incident is too short and too rough to judge command following. The other scenarios do that.
        return msgspec.structs.replace(scenario.success, min_speed_ratio=0.0)


def _surroundings(robot: Robot, incident: Incident, world: Path) -> str:
    """What the scans showed in the last seconds, or else the robot's usual world."""
    if robot.settings.simulation.lidar is None:
        return str(world_path(scenario_for(robot)))
    views, stamp = mapping.views_in(incident.path, robot, incident.note.namespace), incident.note.event.stamp
    last = sorted(views, key=lambda view: abs(view.stamp - stamp))[:_VIEWS]
    write_world(world, mapping.grid_of_views(last, 0.05, incident.path))
    return str(world)


def reproduce(
    incident: Incident, robot: Robot, policies: dict[str, Policy], coping: Policy | None, world: Path
) -> Attempt:
    """`policies` are those of the incident, by role. `world` is written if the robot has a lidar."""
    event = incident.note.event
    if not (rule_for(event) or _without_role(event.trigger) in _STOPS):
        return Attempt(None, f"No simulation gives the trigger `{event.trigger}`. Write its scenario.")
    recording = read_recording(incident.path, robot, incident.note.namespace)
    role, moment = driver_of(incident, recording), recording.seconds(event.stamp)
    coping = coping or (policies.get(INCUMBENT) if role == CANDIDATE else None)
    if role not in policies or coping is None:
        return Attempt(None, f"Give the {role} that drove (--policy), and a known good policy (--coping).")
    ground = uneven_ground(incident.path, robot, incident.note.namespace, event.stamp)
    if ground and robot.simulated_lidar:
        return Attempt(
            None, "It happened on uneven ground, which a simulated lidar misses. Write its scenario."
        )
    # The fit needs a flat floor. On uneven ground, that ground is the cause.
    body = body_around(robot, recording, moment) if robot.kind.commanded_joints and not ground else None
    found = Causes({}) if ground else causes_in(robot, recording, body)
    trials = _Trials(robot, event, policies[role], coping)
    surroundings = _surroundings(robot, incident, world)
    why = "No disturbance that fits the motion causes the same trigger at the same time."
    why = "The ground of its height maps does not cause the same trigger at the same time." if ground else why
    scaled = (_scaled(found, severity) for severity in ((1.0,) if ground else _SEVERITIES))
    for causes, start in ((each, at) for each in scaled for at in _starts(recording, moment, role, each)):
        if trials.episodes >= EPISODES:
            break
        if (scenario := scenario_from(robot, recording, event, causes, start, body)) is None:
            continue
        scenario = msgspec.structs.replace(scenario, world=surroundings)
        if ground:
            scenario = ground.under(scenario, robot, recording.origin + nanoseconds(start))
        # The fast engine pre-screens, and the best engine that is installed decides.
        for engine in dict.fromkeys((engines.FAST_ENGINE, engines.best_installed())):
            if not abs(lateness := trials.lateness(scenario, moment - start, engine)) <= TOLERANCE:
                break
            if (success := trials.success_rules(scenario, engine)) is None:
                why = f"Where the trigger comes back, {coping.name} fails too, so that explains nothing."
                break
        else:
            why = f"The same trigger comes within {abs(lateness):.2f} s in {engine}, and {coping.name} copes."
            return Attempt(msgspec.structs.replace(scenario, success=success), why, causes, lateness)
    return Attempt(None, why + recording.hints, found)
