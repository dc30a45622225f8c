"""Searches for the scenario in which a policy meets its incident again, and a good policy does not."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.incidents.archive import Incident, Trigger
from sim2real_ros.incidents.blending import was_blended
from sim2real_ros.metrics.body_watch import WATCHED
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import Scenario, scenario_for
from sim2real_ros.sim.scenario.task import Success
from sim2real_ros.sim.world.world_file import world_path
from sim2real_ros.twin.recorded_ground import RecordedGround, uneven_ground
from sim2real_ros.twin.recording import Recording, read_recording
from sim2real_ros.twin.rehearsal.judgement import probes_of
from sim2real_ros.twin.replay.causes import Causes, body_around, causes_in
from sim2real_ros.twin.replay.incident_scenario import from_rest, prolonged, rule_for, scenario_from
from sim2real_ros.twin.replay.recorded_envelope import ENVELOPE, envelope_rules
from sim2real_ros.twin.replay.task_incident import is_of_a_task, task_scenario
from sim2real_ros.twin.replay.trials import SEEDS, Trials, without_role
from sim2real_ros.twin.site import mapping
from sim2real_ros.twin.site.world_files import write_world

TOLERANCE = 0.5
# A search begins no further scenario after so many episodes.
EPISODES = 200
_VIEWS = 20
_LONGEST_LEAD = 3.0
_LEADS = (1.0, 0.6, 1.6, 0.3, 2.2, _LONGEST_LEAD)
_SEVERITIES = (1.0, 1.07, 0.93, 1.15, 0.85, 1.3)
_STOPS = ("fallen", "out_of_limit", "non_finite", "sensors_stale", "missed_deadlines")
_REFUSALS = ("failed_rehearsal", "outside_limits")
# These depend on what came before, which a scenario's start does not hold.
_WITH_A_HISTORY = (*WATCHED, "command_rate")
_GIVE_POLICIES = "Give the {} that drove (--policy), and a known good policy (--coping)."


class Attempt(NamedTuple):
    # None unless the incident was reproduced.
    scenario: Scenario | None
    why: str
    causes: Causes = Causes({})
    # How much later than in the recording the trigger comes. None if any time counted.
    lateness: float | None = None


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


def _surroundings(robot: Robot, incident: Incident, world: Path) -> str:
    """What the scans showed in the last seconds, or else the robot's usual world."""
    if robot.settings.simulation.lidar is None:
        return str(world_path(scenario_for(robot)))
    views, stamp = mapping.views_in(incident.path, robot, incident.note.namespace), incident.note.event.stamp
    last = sorted(views, key=lambda view: abs(view.stamp - stamp))[:_VIEWS]
    write_world(world, mapping.grid_of_views(last, 0.05, incident.path))
    return str(world)


def _is_timed(event: Trigger) -> bool:
    """Whether a scenario can bring the same trigger back at the same time."""
    return bool(rule_for(event)) or without_role(event.trigger) in _STOPS


def _engines() -> list[str]:
    """The fast engine pre-screens, and the best engine that is installed decides."""
    return list(dict.fromkeys((engines.FAST_ENGINE, engines.best_installed())))


def _how_changed(severity: float) -> str:
    if severity == 1:
        return "Under the recorded conditions"
    return f"With causes {abs(severity - 1):.0%} {'harsher' if severity > 1 else 'milder'} than the fit"


class _Search:
    def __init__(
        self,
        robot: Robot,
        event: Trigger,
        recording: Recording,
        ground: RecordedGround | None,
        world: str,
        trials: Trials,
        role: str,
    ) -> None:
        self._robot, self._event, self._recording, self._ground = robot, event, recording, ground
        self._world, self._trials, self._role = world, trials, role
        self._moment, self._refused = recording.seconds(event.stamp), event.trigger in _REFUSALS
        # The fit needs a flat floor. On uneven ground, that ground is the cause.
        has_body = robot.kind.commanded_joints and not ground
        self._body = body_around(robot, recording, self._moment, self._refused) if has_body else None
        found = Causes({}) if ground else causes_in(robot, recording, self._body, not _is_timed(event))
        # No push is a reason for a refusal.
        self._found = Causes(found.values) if self._refused else found

    def _scenarios(self, severity: float) -> Iterator[tuple[float, Scenario]]:
        """Each with its start in the recording."""
        robot, recording, causes = self._robot, self._recording, _scaled(self._found, severity)
        for start in _starts(recording, self._moment, self._role, causes):
            if scenario := scenario_from(robot, recording, self._event, causes, start, self._body):
                scenario = msgspec.structs.replace(scenario, world=self._world)
                if self._ground:
                    yield start, self._ground.under(scenario, robot, recording.origin + nanoseconds(start))
                else:
                    yield start, from_rest(scenario) if self._refused else scenario

    def _severities(self) -> tuple[float, ...]:
        return (1.0,) if self._ground else _SEVERITIES

    def at_the_same_time(self) -> Attempt:
        trials, coping = self._trials, self._trials.coping.name
        why = "No disturbance that fits the motion causes the same trigger at the same time."
        if self._ground:
            why = "The ground of its height maps does not cause the same trigger at the same time."
        for severity, (start, scenario) in ((e, at) for e in self._severities() for at in self._scenarios(e)):
            if trials.episodes >= EPISODES:
                break
            for engine in _engines():
                if not abs(lateness := trials.lateness(scenario, self._moment - start, engine)) <= TOLERANCE:
                    break
                if (success := trials.coping_with(scenario, engine)[0]) is None:
                    why = f"Where the trigger comes back, {coping} fails too, so that explains nothing."
                    break
            else:
                why = f"The same trigger comes within {abs(lateness):.2f} s in {engine}, and {coping} copes."
                found = msgspec.structs.replace(scenario, success=success)
                return Attempt(found, why, _scaled(self._found, severity), lateness)
        return Attempt(None, why + self._recording.hints, self._found)

    def _told_apart(self, scenario: Scenario) -> tuple[Success | None, str]:
        """The rules by which only the incident's policy fails, and how. Or None, and why if it failed."""
        trials, own_rule = self._trials, ENVELOPE + self._event.detail
        policy, coping = trials.policy.name, trials.coping.name
        too = f"Where {policy} fails, {coping} fails too, so that explains nothing."
        for engine in _engines():
            if (failures := trials.failures(scenario, engine)).total() <= len(SEEDS) / 2:
                only = f"{policy} fails in {engines.FAST_ENGINE}, but not in {engine}, which decides."
                return None, only * (engine != engines.FAST_ENGINE)
            success, broken = trials.coping_with(scenario, engine)
            if success is None:
                if not broken or own_rule in broken:
                    return None, too
                # A limit that the good policy breaks too tells nothing, but another one may.
                kept = Success(never=[each for each in scenario.success.never if each.name not in broken])
                success, why = self._told_apart(msgspec.structs.replace(scenario, success=kept))
                return success, why or too
        how = ", or ".join(each for each, _ in failures.most_common())
        return success, f"{policy} fails on {failures.total()} of {len(SEEDS)} seeds in {engine} (it {how})"

    def at_any_time(self) -> Attempt:
        trials, why, tried = self._trials, "", list[Scenario]()
        budget = trials.episodes + EPISODES
        rules = envelope_rules(self._robot, self._recording, self._event, bool(trials.policy.tracker))
        probes = probes_of(self._robot, trials.policy) if self._event.trigger == "failed_rehearsal" else []
        for severity in self._severities():
            _, first = next(self._scenarios(severity), (0.0, None))
            for scenario in prolonged(first, self._robot, rules, probes) if first else ():
                if scenario in tried or trials.episodes >= budget:
                    continue
                tried.append(scenario)
                success, told = self._told_apart(scenario)
                if success is not None:
                    why = f"{_how_changed(severity)}, {told}, and {trials.coping.name} copes."
                    if dropped := [f"`{each.name}`" for each in rules if each not in success.never]:
                        why += f" The scenario leaves out what that policy breaks: {', '.join(dropped)}."
                    found = msgspec.structs.replace(scenario, success=success)
                    return Attempt(found, why, _scaled(self._found, severity))
                why = why or told
        why = why or (self._copes(len(tried)) if tried else "The bag holds no state to start from.")
        return Attempt(None, why + self._recording.hints, self._found)

    def _copes(self, scenarios: int) -> str:
        name = self._trials.policy.name
        why = f"Driving alone, {name} copes on most seeds of every scenario that was tried ({scenarios})."
        if self._event.trigger == "outside_limits":
            why += " Its operating limits may be narrower than it needs, or the twin lacks the cause."
        return why


def _of_an_arm(
    incident: Incident, robot: Robot, policies: dict[str, Policy], coping: Policy | None
) -> Attempt:
    role = CANDIDATE if incident.note.event.kind == "rollback" else INCUMBENT
    coping = coping or (policies.get(INCUMBENT) if role == CANDIDATE else None)
    if role not in policies or coping is None:
        return Attempt(None, _GIVE_POLICIES.format(role))
    trials = Trials(robot, incident.note.event, policies[role], coping)
    scenario, why, causes = task_scenario(incident, robot, role, trials, _engines())
    return Attempt(scenario, why, Causes(causes))


def reproduce(
    incident: Incident, robot: Robot, policies: dict[str, Policy], coping: Policy | None, world: Path
) -> Attempt:
    """`policies` are those of the incident, by role. `world` is written if the robot has a lidar."""
    event = incident.note.event
    if robot.has_cell and is_of_a_task(event.trigger):
        return _of_an_arm(incident, robot, policies, coping)
    has_history = event.trigger == "left_envelope" and event.detail in _WITH_A_HISTORY
    has_history |= event.trigger == "unsteady_turns"
    if not (_is_timed(event) or has_history or event.trigger in _REFUSALS):
        return Attempt(None, f"No simulation gives the trigger `{event.trigger}`. Write its scenario.")
    recording = read_recording(incident.path, robot, incident.note.namespace)
    role = driver_of(incident, recording)
    coping = coping or (policies.get(INCUMBENT) if role == CANDIDATE else None)
    if role not in policies or coping is None:
        return Attempt(None, _GIVE_POLICIES.format(role))
    ground = uneven_ground(incident.path, robot, incident.note.namespace, event.stamp)
    if ground and robot.simulated_lidar:
        return Attempt(
            None, "It happened on uneven ground, which a simulated lidar misses. Write its scenario."
        )
    trials = Trials(robot, event, policies[role], coping)
    search = _Search(robot, event, recording, ground, _surroundings(robot, incident, world), trials, role)
    if not _is_timed(event):
        return search.at_any_time()
    attempt = search.at_the_same_time()
    # With all of the command, a candidate goes wrong at another time than with a part of it.
    if not attempt.scenario and role == CANDIDATE and was_blended(incident, robot):
        return search.at_any_time()
    return attempt
