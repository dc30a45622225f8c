"""Named reward terms, on the simulator's exact state."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.schema import Positive, Section, doc
from sim2real_ros.metrics.quantities import QUANTITIES, ground_velocity
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState


class Reward(Section, frozen=True, kw_only=True):
    term: Annotated[str, doc("One of the reward terms.")]
    weight: Annotated[float, doc("Negative for a cost.")]
    cap: Annotated[Positive | None, doc("The largest value that counts.")] = None
    width: Annotated[Positive | None, doc("Use exp(-value / width²) in place of the value.")] = None


class Tick(NamedTuple):
    """What an action led to."""

    state: RobotState
    action: Array
    action_before: Array
    # Metres gained on the goal, and how many of each event came.
    progress: float
    goals: int
    interventions: int
    collisions: int
    failed: bool
    # Of an arm: how far it is from the end of its task, and the force on its tool.
    task_distance: float = 0.0
    force: float = 0.0


def _squared(measure: Callable[[RobotState], float]) -> Callable[[Tick], float]:
    return lambda tick: measure(tick.state) ** 2


def _norm(values: Array) -> float:
    return float(np.dot(values, values))


# These count for each second, so that a weight means the same at any rate.
RATES: dict[str, tuple[Callable[[Tick], float], str]] = {
    "alive": (lambda tick: 1.0, "1. With a negative weight, the cost of time."),
    "tracking_error": (
        _squared(lambda s: math.dist(ground_velocity(s), s.operator[:2])),
        "Square of the error in ground velocity.",
    ),
    "turn_error": (
        _squared(lambda s: s.angular_velocity[2] - s.operator[2]),
        "Square of the error in turn rate.",
    ),
    "tilt": (_squared(QUANTITIES["tilt"][1]), "Square of the tilt."),
    "tilt_rate": (_squared(QUANTITIES["tilt_rate"][1]), "Square of the tilt rate."),
    "vertical_speed": (_squared(lambda state: state.linear_velocity[2]), "Square of the vertical speed."),
    "joint_speed": (lambda tick: _norm(tick.state.joint_velocity), "Sum of the squared joint speeds."),
    "effort": (lambda tick: _norm(tick.state.joint_effort), "Sum of the squared efforts."),
    "task_distance": (lambda tick: tick.task_distance**2, "Square of the way that is left in an arm's task."),
    "force": (lambda tick: tick.force**2, "Square of the force at an arm's tool."),
    "action": (lambda tick: _norm(tick.action), "Sum of the squared outputs of the learned model."),
    "action_change": (
        lambda tick: _norm(tick.action - tick.action_before),
        "The same for their change per tick.",
    ),
}
EVENTS: dict[str, tuple[Callable[[Tick], float], str]] = {
    "progress": (lambda tick: tick.progress, "Metres gained on the goal, or on that way."),
    "goal": (lambda tick: tick.goals, "1 for each goal that is reached, and for a task's success."),
    "intervention": (lambda tick: tick.interventions, "1 for each intervention."),
    "collision": (lambda tick: tick.collisions, "1 for each collision."),
    "failure": (lambda tick: tick.failed, "1 if it falls, breaks a rule or a limit, or misses its goal."),
}


class Rewards:
    def __init__(self, rewards: Sequence[Reward], seconds: float, where: str) -> None:
        known, names = RATES | EVENTS, [each.term for each in rewards]
        for index, name in enumerate(names):
            if name not in known:
                raise InputError(f"{where}: `rewards[{index}]` has `{name}`. {suggest(name, known)}")
            if name in names[:index]:
                raise InputError(f"{where}: `rewards` has `{name}` twice. Keep one.")
        self._terms = [
            (e.term, known[e.term][0], e.weight * (seconds if e.term in RATES else 1.0), e.cap, e.width)
            for e in rewards
        ]

    def of(self, tick: Tick) -> dict[str, float]:
        earned = {}
        for name, measure, weight, cap, width in self._terms:
            value = measure(tick)
            if cap and value > cap:
                value = cap
            earned[name] = weight * (math.exp(min(-value / width**2, 50.0)) if width else value)
        return earned
