"""A short simulation of one policy, by direct calls."""

import math
from typing import NamedTuple

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.motion import MotionRecord
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import AXES, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.engines import best_installed
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import (
    Scenario,
    VelocityCommand,
    one_episode,
    perturbed,
    scenario_for,
)
from sim2real_ros.sim.sensors.available import lacking_sensors

SECONDS = 4.0
# A wrong frame or quaternion can hide while the robot faces along the world's x axis.
HEADINGS = (0.0, math.pi)
_EPISODES, _MAY_FAIL = 5, 1

# Each part of a steering run: its seconds, its share of the usual speed, and its turn in rad/s.
_STEERING = ((1.5, 1.0, 0.0), (2.0, 0.6, 0.5), (2.0, 0.6, -0.5))
# A share of the commanded turn. A policy that never learned to turn stays near 0.
_WRONG_WAY = -0.25


class Trial(NamedTuple):
    verdict: str
    reasons: list[str]
    motion: MotionRecord
    diverged: bool
    # From `prove`, if the policy takes turn commands: 0 if it obeys, and about 1 if it ignores turns.
    steering_error: float = math.inf
    goes_straight: bool = False
    # Of a task: the tool's mean error in metres, or else a hundredth of the mean time.
    task_error: float = 0.0

    @property
    def passed(self) -> bool:
        return self.verdict == PASS


def why_not_simulate(robot: Robot, policy: Policy) -> str | None:
    if robot.settings.model is None:
        return f"{robot.path.name} names no `model`."
    if missing := lacking_sensors(policy, robot, scenario_for(robot)):
        return f"the simulated plant has no {', '.join(missing)}."
    try:
        best_installed()
    except InputError:
        return "neither Gazebo nor MuJoCo is installed here."
    return None


def judged_run(
    robot: Robot,
    policy: Policy,
    scenario: Scenario,
    seed: int,
    plant_robot: Robot | None = None,
    engine: str | None = None,
) -> Trial:
    """`plant_robot` is how the sensors really are, if not as `robot` says."""
    policy.reset()
    nodes = DirectNodes(robot, {INCUMBENT: policy}, policy.period)
    records = play(plant_robot or robot, scenario, seed, nodes, engine or best_installed())
    evidence = Evidence("sim", robot, policy.period, True, True, records)
    trial = Trial(*verdict_of(checks_of(evidence)), evidence.motion, bool(evidence.plant.diverged))
    for episode in evidence.episodes or ():
        trial = trial._replace(
            task_error=episode.seconds / 100 if episode.tool_error is None else episode.tool_error
        )
    return trial


def _try_task(robot: Robot, policy: Policy, plant_robot: Robot | None, engine: str | None) -> Trial:
    """A policy need not succeed every time, but a miswired one hardly ever does."""
    passed, failed = list[Trial](), list[Trial]()
    for seed in range(_EPISODES):
        trial = judged_run(
            robot, policy, one_episode(scenario_for(robot, seed=seed)), seed, plant_robot, engine
        )
        (passed if trial.passed else failed).append(trial)
        if len(failed) > _MAY_FAIL:
            return failed[0]
    error = math.fsum(each.task_error for each in passed + failed) / _EPISODES
    text = f"The task succeeded in {len(passed)} of {_EPISODES} episodes."
    # As a share that `contest` can weigh, in which 1.5 cm is a clear lead.
    return passed[0]._replace(reasons=[text], task_error=error, steering_error=10 * error)


def try_out(
    robot: Robot, policy: Policy, plant_robot: Robot | None = None, engine: str | None = None
) -> Trial:
    """The first heading that does not pass, or else the last."""
    if scenario_for(robot).task:
        return _try_task(robot, policy, plant_robot, engine)
    # So short a run reaches no goal, and with `repeat_goals` it need not.
    duration = max(SECONDS, robot.settings.gate.min_seconds, policy.tracker.seconds if policy.tracker else 0)
    scenario = msgspec.structs.replace(scenario_for(robot), duration=duration, repeat_goals=True)
    for heading in HEADINGS:
        trial = judged_run(robot, policy, perturbed(scenario, {"start_yaw": heading}), 0, plant_robot, engine)
        if not trial.passed:
            return trial._replace(reasons=[f"Facing backwards: {e}" if heading else e for e in trial.reasons])
    return trial


def _steering(robot: Robot, policy: Policy) -> Scenario | None:
    terms = [each for each in policy.contract.observations if each.term == "command"]
    if not any("wz" in (each.axes or AXES) for each in terms) or robot.settings.simulation.scenario:
        return None
    (vx, vy, _), commands, seconds = robot.settings.simulation.command, [], 0.0
    for length, share, turn in _STEERING:
        commands.append(VelocityCommand(time=seconds, velocity=(share * vx, share * vy, turn)))
        seconds += length
    return msgspec.structs.replace(scenario_for(robot), duration=seconds, commands=commands)


def _steered(trial: Trial, motion: MotionRecord, speed: float) -> Trial:
    if motion.falls or motion.turn_ratio is None:
        # No failure, since it may not have been trained for them.
        text = "The robot goes straight, but did not get through turns at 0.5 rad/s."
        fix = "If it was not trained for those, name a scenario that suits it as `simulation.scenario`."
        return trial._replace(verdict=INCONCLUSIVE, reasons=[f"{text} {fix}"], goes_straight=True)
    if motion.turn_ratio < _WRONG_WAY:
        return trial._replace(verdict=FAIL, reasons=["The robot turns right for left, and left for right."])
    error = abs(1 - motion.turn_ratio) + (motion.tracking_error or 0.0) / max(speed, 0.3)
    text = f"The robot made {motion.turn_ratio:z.0%} of the commanded turns."
    return trial._replace(reasons=[*trial.reasons, text], steering_error=error)


def prove(robot: Robot, policy: Policy, engine: str | None = None) -> Trial:
    """Also turns both ways, as a policy with its sides exchanged may still walk straight."""
    trial = try_out(robot, policy, engine=engine)
    if not trial.passed or (scenario := _steering(robot, policy)) is None:
        return trial
    speed = math.hypot(*robot.settings.simulation.command[:2])
    return _steered(trial, judged_run(robot, policy, scenario, 0, engine=engine).motion, speed)
