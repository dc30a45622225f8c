"""A network for a base with a lidar.

It scores every direction by its free distance and its angle to the goal, steers for the best, and sets its
speed by what is ahead.
"""

import math

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.training.models.graphs import INPUT, OUTPUT, Graph

# The search is over the logarithms of factors on these.
FIRST_GUESS = {
    "half_width": 0.5,
    "horizon": 2.0,
    "freedom": 1.2,
    "straightness": 0.1,
    "steering": 1.8,
    "top_speed": 1.0,
    "stop_at": 0.55,
    "braking": 0.9,
    "wary_from": 0.45,
    "wariness": 1.0,
    "creep": 0.1,
}


def steering_model(point: Array, sectors: int) -> bytes:
    """It sees a scan of the whole circle and then a polar goal, and gives vx and wz."""
    values = dict(zip(FIRST_GUESS, np.exp(point.clip(-5, 5)) * list(FIRST_GUESS.values()), strict=True))
    graph = Graph()
    op = graph.op

    def least(rows: str) -> str:
        return op("ReduceMin", rows, axes=[1], keepdims=0)

    bearings = np.linspace(-math.pi, math.pi, sectors, endpoint=False)
    apart = bearings[None, :] - bearings[:, None]
    scan = op("Gather", INPUT, list(range(sectors)), axis=1)
    distance, bearing = (op("Gather", INPUT, [sectors + index], axis=1) for index in range(2))
    # A return bars a direction if it lies in the corridor that the base would sweep.
    beside = op("Relu", op("Sub", op("Mul", scan, np.abs(np.sin(apart))), values["half_width"]))
    along = op("Add", op("Mul", scan, np.cos(apart)), 100.0 * (np.cos(apart) < 0.2))
    free = least(op("Add", along, op("Mul", beside, 20.0)))
    useful = op("Min", free, distance, values["horizon"])
    score = op("Add", op("Cos", op("Sub", bearing, bearings)), op("Mul", useful, values["freedom"]))
    score = op("Sub", score, values["straightness"] * np.abs(bearings))
    heading = op("MatMul", op("Softmax", op("Mul", score, 60.0), axis=1), bearings[:, None])
    room = op("Mul", op("Sub", op("Gather", free, [sectors // 2]), values["stop_at"]), values["braking"])
    nearest = least(op("Add", scan, 100.0 * (np.abs(bearings) > 1.6)))
    care = op("Max", op("Div", op("Sub", nearest, values["wary_from"]), values["wariness"]), values["creep"])
    speed = op("Min", room, care, op("Add", distance, 0.2), values["top_speed"])
    speed = op("Mul", speed, op("Relu", op("Cos", heading)))
    action = op("Concat", speed, op("Mul", heading, values["steering"]), axis=1)
    return graph.model({INPUT: sectors + 2}, {OUTPUT: (action, 2)})
