"""The equations of worlds/models/balancer.sdf, for thousands of episodes at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

BODY_MASS, BODY_HEIGHT, BODY_INERTIA = 5.0, 0.4, 0.3
WHEEL_MASS, WHEEL_INERTIA, RADIUS, HALF_TRACK = 0.5, 0.004, 0.1, 0.2
YAW_INERTIA = 0.136
GRAVITY = 9.8
MAX_TORQUE = 3.0
PERIOD, SUBSTEPS = 0.02, 4
ACTION_HISTORY = 6
# Orders are held for long, or a policy learns that reaching the asked speed does not pay.
TICKS, TICKS_PER_ORDER = 500, 250
# Pitch, pitch rate, yaw rate, both wheels, asked speed, asked turn rate, then the last actions.
OBSERVATIONS = 7 + 2 * ACTION_HISTORY
NOISE = np.array([0.002, 0.01, 0.01, 0.02, 0.02])


@dataclass(frozen=True)
class Recipe:
    """What a policy meets in training, and what it pays for."""

    longest_delay: float
    random_friction: bool
    push: float
    effort_cost: float
    tilt_cost: float
    generations: int


def episode_costs(weights: Array, recipe: Recipe, random: np.random.Generator, episodes: int) -> Array:
    """The mean cost of each of `weights` (policies x observations x 2), all on the same episodes."""
    shape = (len(weights), episodes)
    step = PERIOD / SUBSTEPS
    delay = np.round(np.linspace(0, recipe.longest_delay, episodes) / step).astype(int)
    damping = random.uniform(0.0, 0.015, episodes) if recipe.random_friction else np.full(episodes, 0.005)
    floor = random.uniform(0.6, 1.2, episodes) if recipe.random_friction else np.ones(episodes)
    grip = (floor * (BODY_MASS / 2 + WHEEL_MASS) * GRAVITY * RADIUS)[:, None]
    pitch = np.tile(random.uniform(-0.05, 0.05, episodes), (len(weights), 1))
    pitch_rate, speed, turn, cost = (np.zeros(shape) for _ in range(4))
    standing = np.ones(shape)
    actions = np.zeros((TICKS + 32, *shape, 2))
    observation = np.zeros((*shape, OBSERVATIONS))
    rolling_mass = BODY_MASS + 2 * WHEEL_MASS + 2 * WHEEL_INERTIA / RADIUS**2
    lever, pitch_inertia = BODY_MASS * BODY_HEIGHT, BODY_INERTIA + BODY_MASS * BODY_HEIGHT**2
    sides = np.array([-1.0, 1.0])

    def wheel_speeds() -> Array:
        return (speed[..., None] + sides * HALF_TRACK * turn[..., None]) / RADIUS - pitch_rate[..., None]

    for tick in range(TICKS):
        if tick % TICKS_PER_ORDER == 0:
            observation[..., 5:7] = random.uniform(-1, 1, (episodes, 2)) * (0.6, 1.0)
        if tick % TICKS_PER_ORDER == 120:
            pitch_rate += random.uniform(-recipe.push, recipe.push, episodes)
        observation[..., :3] = np.stack([np.sin(pitch), pitch_rate, turn], axis=-1)
        observation[..., 3:5] = wheel_speeds()
        observation[..., :5] += random.standard_normal((episodes, 5)) * NOISE
        action = actions[tick] = np.tanh(observation @ weights)
        change = action - observation[..., 7:9]
        observation[..., 9:] = observation[..., 7:-2]
        observation[..., 7:9] = action
        for substep in range(SUBSTEPS):
            # Before the first command arrives this reads the zeros at the end of `actions`.
            delayed = actions[(tick * SUBSTEPS + substep - delay) // SUBSTEPS, :, np.arange(episodes)]
            torque = (MAX_TORQUE * delayed.swapaxes(0, 1) - damping[:, None] * wheel_speeds()).clip(
                -grip, grip
            )
            drive, sin, coupling = torque.sum(axis=-1), np.sin(pitch), lever * np.cos(pitch)
            along, about = drive / RADIUS + lever * sin * pitch_rate**2, lever * GRAVITY * sin - drive
            moving = step * standing / (rolling_mass * pitch_inertia - coupling**2)
            speed += moving * (pitch_inertia * along - coupling * about)
            pitch_rate += moving * (rolling_mass * about - coupling * along)
            turn += step * standing * (torque @ sides) * HALF_TRACK / RADIUS / YAW_INERTIA
            pitch += step * standing * pitch_rate
        standing *= np.abs(pitch) < 0.8
        running = (
            (speed - observation[..., 5]) ** 2
            + 0.3 * (turn - observation[..., 6]) ** 2
            + recipe.tilt_cost * (pitch**2 + 0.1 * pitch_rate**2)
            + recipe.effort_cost * (action**2 + change**2).sum(axis=-1)
        )
        cost += np.where(standing, np.minimum(running, 10.0), 20.0)
    return cost.mean(axis=1) / TICKS
