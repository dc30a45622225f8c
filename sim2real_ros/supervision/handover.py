"""A command between two policies' commands."""

import numpy as np

from sim2real_ros.robot.commands import KD, KP, POSITION, VELOCITY, Command


def blended(first: Command, second: Command, weight: float) -> Command:
    """In every state its torque is `weight` of the way from the first's to the second's.

    For that, each target is weighted by its own gain. Blending targets and gains apart would add a torque
    that neither policy asked for.
    """
    mixed: Command = (1 - weight) * first + weight * second
    if mixed.ndim == 2:
        for target, gain in ((POSITION, KP), (VELOCITY, KD)):
            pull = (1 - weight) * first[gain] * first[target] + weight * second[gain] * second[target]
            np.divide(pull, mixed[gain], out=mixed[target], where=mixed[gain] > 0)
    # Rounding must not carry a value past a limit that both were on.
    return mixed.clip(np.minimum(first, second), np.maximum(first, second))
