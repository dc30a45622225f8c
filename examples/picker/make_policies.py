"""Writes the models of `picker/v1` and `picker/v2`. They are formulas, and were not trained.

python examples/picker/make_policies.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from sim2real_ros.training.models.graphs import INPUT, OUTPUT, Graph

# The gripper's output while it holds the block. At -1 each finger presses with 12 N, and at -0.4 with 3.6 N.
GRIPS = {"v1": -1.0, "v2": -0.4}
# An error of so many metres, or rad, asks for a whole step.
REACH, TURN = 0.045, 0.4


class Formula(Graph):
    def part(self, start: int, end: int) -> str:
        return self.op("Slice", INPUT, [start], [end], [1])

    def sum(self, *values: object) -> str:
        return self.op("Sum", *values)

    def times(self, first: object, *others: object) -> str:
        return self.op("Mul", first, self.times(*others) if len(others) > 1 else others[0])

    def ramp(self, value: str, zero_at: float, one_at: float) -> str:
        return self.op("Clip", self.op("Div", self.op("Sub", value, zero_at), one_at - zero_at), 0.0, 1.0)

    def under(self, value: str, limit: float) -> str:
        return self.ramp(value, limit + 1e-6, limit)

    def choose(self, weight: str, then: object, otherwise: object) -> str:
        return self.sum(self.times(weight, self.op("Sub", then, otherwise)), otherwise)

    def length(self, vector: str) -> str:
        return self.op("ReduceL2", vector, axes=[1])

    def join(self, *values: object) -> str:
        return self.op("Concat", *values, axis=1)


def model(grip: float) -> bytes:
    f = Formula()
    to_block, block_below, to_goal, goal_below = f.part(0, 2), f.part(2, 3), f.part(9, 11), f.part(11, 12)
    cos, sin, opening, last_grip = f.part(3, 4), f.part(4, 5), f.part(12, 13), f.part(17, 18)
    # A cube looks the same after a quarter turn. This is sin(4 a) / 4.
    askew = f.times(sin, cos, f.op("Sub", f.times(cos, cos), f.times(sin, sin)))
    # Half-way between two sides that is 0 too, and the hand must still turn.
    is_diagonal = f.ramp(f.op("Abs", f.times(sin, cos)), 0.3, 0.35)
    turn = f.choose(is_diagonal, f.times(f.op("Sub", f.under(f.times(askew, -1.0), 0.0), 0.5), 0.8), askew)

    off_block, off_goal = f.length(to_block), f.length(to_goal)
    hover = f.ramp(f.sum(off_block, f.times(f.op("Abs", turn), 0.1)), 0.006, 0.06)
    descent = f.times(f.sum(block_below, f.times(hover, 0.07), 0.005), 0.6)
    approach = f.join(to_block, descent, f.times(turn, REACH / TURN))

    has_closed = f.under(last_grip, 0.0)
    away = f.length(f.join(to_block, f.sum(block_below, 0.005)))
    closes = f.under(f.op("Sub", away, f.times(has_closed, 0.014)), 0.006)
    holds = f.times(has_closed, closes, f.under(opening, 0.47))

    is_clear = f.op("Max", f.ramp(goal_below, -0.005, -0.03), f.ramp(off_goal, 0.04, 0.02))
    rise = f.times(f.sum(goal_below, f.times(f.ramp(off_goal, 0.005, 0.05), 0.07)), 0.7)
    carry = f.join(f.times(to_goal, is_clear), rise, np.zeros((1, 1)))

    is_down = f.under(f.op("Sub", f.times(goal_below, -1.0), f.times(holds, -0.003)), 0.006)
    is_placed = f.times(f.under(f.sum(off_goal, f.times(holds, 0.008)), 0.016), is_down)
    leave = f.times(
        f.ramp(opening, 0.6, 0.8), f.ramp(block_below, -0.08, -0.04), np.array([[0, 0, REACH, 0]])
    )

    step = f.choose(is_placed, leave, f.choose(holds, carry, approach))
    fingers = f.choose(f.times(closes, f.op("Sub", 1.0, is_placed)), grip, 1.0)
    return f.model({INPUT: 18}, {OUTPUT: (f.join(f.op("Div", step, REACH), fingers), 5)})


if __name__ == "__main__":
    for name, strength in GRIPS.items():
        Path(sys.argv[1], f"{name}.onnx").write_bytes(model(strength))
