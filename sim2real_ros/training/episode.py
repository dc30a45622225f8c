"""An episode that is stepped from outside, through the runner's own sensor, observation and action code."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.metrics.checks.stage import tracking_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.contract import Inputs, Policy
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.commands import INCUMBENT, Applied
from sim2real_ros.robot.description import Robot, with_fitted
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.perturbations import USUAL
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.supervision.arm.hazards import ArmHazards
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.last_check import last_check
from sim2real_ros.training.rewards import Reward, Rewards, Tick

Observation = NDArray[np.float32]


class EpisodeSetup(NamedTuple):
    """Everything that determines an episode, except the actions."""

    scenario: Scenario
    seed: int
    # How much of what was fitted to the robot applies. At 0 it is the model as it is.
    fitted: float = 1.0


class Step(NamedTuple):
    observation: Observation
    rewards: dict[str, float]
    # The task has succeeded or failed. `truncated` means that only the time is up.
    terminated: bool
    truncated: bool


def _partly_fitted(robot: Robot, share: float) -> Robot:
    if share == 1:
        return robot
    fitted = robot.settings.simulation.fitted if share else {}
    usual = {name: 1.0 if (each := getattr(USUAL, name)) is None else each for name in fitted}
    return with_fitted(robot, {name: usual[name] + share * (e - usual[name]) for name, e in fitted.items()})


class TrainingEpisode:
    def __init__(self, robot: Robot, policy: Policy, rewards: Sequence[Reward], engine: str) -> None:
        self._robot, self.policy, self._engine = robot, policy, engine
        self._rewards = Rewards(rewards, policy.period / SECOND, str(policy.path))
        self._plant: Plant | None = None
        self._hazards = ArmHazards(robot) if robot.settings.arm else None
        self.inputs: Inputs = []
        # Why the episode has failed, if it has.
        self.failure: str | None = None
        # Set at the end. An episode that follows its velocity commands badly has not succeeded.
        self.succeeded = False

    @property
    def plant(self) -> Plant:
        if self._plant is None:
            raise InputError("No episode is running. Call reset() first.")
        return self._plant

    @property
    def sensed(self) -> RobotState:
        return self._hub.state

    @cached_property
    def uncorrected(self) -> Policy:
        contract = msgspec.structs.replace(self.policy.contract, correction=None)
        return Policy(contract, self.policy.path, self._robot)

    def start(self, setup: EpisodeSetup) -> Observation:
        self.close()
        robot, policy = self._robot, self.policy
        body = _partly_fitted(robot, setup.fitted)
        self._plant = Plant(body, setup.scenario, setup.seed, policy.period, engine=self._engine)
        self._hub = SensorHub(
            robot, policy.sensors | {robot.pace} | robot.kind.required_sensors() - {"imu"}, policy.joints_read
        )
        self._stamp, self.failure, self.succeeded = 0, None, False
        self._action = np.zeros(policy.actuator.width)
        self._sent: Array | None = None
        # As in a stage, the first tick shows a frozen robot, and the policy starts on the second.
        self._sense()
        self._plant.release()
        self._plant.hear(Applied(0, None, INCUMBENT))
        if self._hazards:
            self._hazards.start_over()
        self._sense()
        policy.reset()
        if note := self._observe():
            raise InputError(f"In the scenario `{setup.scenario.name}` nothing can be observed: {note}.")
        return self._observation()

    def _sense(self) -> None:
        self._stamp += self.policy.period
        samples = self.plant.sense(self._stamp)
        for sensor in self._hub.sensors:
            self._hub.add(sensor, samples[sensor], self._stamp)

    def _observe(self) -> str | None:
        if note := self._hub.stale(self._stamp):
            return note
        try:
            self.inputs = self.policy.observe(self._hub.current(self._stamp))
        except Unobservable as error:
            return str(error)
        return None

    def _observation(self) -> Observation:
        return np.concatenate(self.inputs)

    def _drive(self, action: Array) -> str | None:
        plant = self.plant
        try:
            command = self.policy.command(action, self._hub.state)
        except Unobservable as error:
            return str(error)
        robot, state = self._robot, self._hub.state
        before = robot.kind.safe_command(state.joint_position) if self._sent is None else self._sent
        arm, seconds = self._hazards, self.policy.period / SECOND
        sent = last_check(
            arm.slowed(command, before, seconds) if arm else command, INCUMBENT, robot, state, before, seconds
        )
        if arm and not isinstance(sent, Event):
            sent = arm.objection(sent, state, self._stamp) or sent
        # The supervisor would stop the robot on this.
        if isinstance(sent, Event):
            return f"{sent.detail} is out of its limit"
        self._sent = sent
        plant.receive(sent, plant.time, plant.time)
        plant.advance()
        self._sense()
        return "the robot fell" if plant.motion.falls else self._observe()

    def _distance(self) -> float:
        plant = self.plant
        return plant.referee.goal_distance() + (plant.cell.distance if plant.cell else 0.0)

    def step(self, action: Array) -> Step:
        plant, referee = self.plant, self.plant.referee
        cell = plant.cell
        distance, reached, counts = self._distance(), referee.reached, dict(referee.counts)
        self.failure = self._drive(action)
        terminated = bool(self.failure) or referee.over or bool(cell and cell.over)
        over = terminated or plant.finished()
        if over:
            record = plant.record()
            lost = "the simulation diverged" if record.diverged else None
            self.failure = self.failure or record.task.failure or record.task.shortfall or lost
            evidence = Evidence("sim", self._robot, self.policy.period, True, True, Records(gz_bridge=record))
            tracks_badly = any(check.outcome == FAIL for check in tracking_checks(evidence, FAIL))
            self.succeeded = not (self.failure or tracks_badly)
        tick = Tick(
            plant.state,
            action,
            self._action,
            distance - self._distance() if referee.reached == reached else 0.0,
            referee.reached - reached + bool(cell and cell.over and self.succeeded),
            referee.counts["intervention"] - counts["intervention"],
            referee.counts["collision"] - counts["collision"],
            bool(self.failure),
            cell.distance if cell else 0.0,
            float(np.linalg.norm(np.nan_to_num(cell.wrench[:3]))) if cell else 0.0,
        )
        self._action = action
        return Step(self._observation(), self._rewards.of(tick), terminated, over and not terminated)

    def close(self) -> None:
        if self._plant:
            self._plant.close()
        self._plant = None
