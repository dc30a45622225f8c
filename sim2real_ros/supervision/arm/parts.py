"""Builds those parts that the robot file asks for. No other robot's supervisor imports the kinematics."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sim2real_ros.supervision.canary.by_episode import EpisodeCanary
from sim2real_ros.supervision.canary.trial import Canary
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.start_ramp import StartRamp
from sim2real_ros.supervision.state_machine import StateMachine

if TYPE_CHECKING:
    from sim2real_ros.supervision.arm.episodes import Episodes
    from sim2real_ros.supervision.arm.hazards import ArmHazards


def arm_parts(
    situation: Situation, machine: StateMachine, canary: Canary | None
) -> "tuple[ArmHazards | None, Callable[[], StartRamp] | None, Episodes | None]":
    """The hazards, the way to the start pose, and the episodes."""
    settings = situation.robot.settings
    if not (settings.arm or settings.episodes):
        return None, None, None
    from sim2real_ros.supervision.arm.episodes import Episodes
    from sim2real_ros.supervision.arm.hazards import ArmHazards
    from sim2real_ros.supervision.arm.retreat import Retreat

    hazards = ArmHazards(situation.robot) if settings.arm else None
    by_episode = canary if isinstance(canary, EpisodeCanary) else None
    episodes = Episodes(situation, machine, by_episode) if settings.episodes else None
    return hazards, partial(Retreat, hazards, situation) if hazards else None, episodes
