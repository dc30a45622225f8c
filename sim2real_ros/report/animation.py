"""An episode's track as the values of an SVG animation: the floor from above, and the lean from the side."""

import math
from typing import NamedTuple

from sim2real_ros.metrics.records.nodes import TrackRecord

_MARGIN = 1.5
_HOLD_SECONDS = 1.5


class Animation(NamedTuple):
    view: str
    width: float
    seconds: float
    # Each of these has a value for each frame, separated by semicolons.
    times: str
    moves: str
    turns: str
    pitches: str
    rolls: str
    walkers: list[str]
    outline: str


def animation_of(track: TrackRecord) -> Animation:
    """y is turned over, as SVG's points down."""
    frames = [*track.frames, [track.frames[-1][0] + _HOLD_SECONDS, *track.frames[-1][1:]]]
    places = [(frame[1], frame[2]) for frame in frames] + track.goals
    (left, right), (near, far) = ((min(axis), max(axis)) for axis in zip(*places, strict=True))
    height = max(far - near + 2 * _MARGIN, (right - left + 2 * _MARGIN) / 2.2)
    width, yaws = 2.2 * height, [frames[0][4]]
    for frame in frames[1:]:
        yaws.append(yaws[-1] + math.remainder(frame[4] - yaws[-1], math.tau))

    def moves(column: int) -> str:
        return ";".join(f"{frame[column]:.2f},{-frame[column + 1]:.2f}" for frame in frames)

    return Animation(
        view=f"{(left + right - width) / 2:.2f} {-(near + far + height) / 2:.2f} {width:.2f} {height:.2f}",
        width=width,
        seconds=frames[-1][0],
        times=";".join(f"{frame[0] / frames[-1][0]:.4f}" for frame in frames),
        moves=moves(1),
        turns=";".join(f"{-math.degrees(yaw):.1f}" for yaw in yaws),
        pitches=";".join(f"{math.degrees(frame[5]):.1f}" for frame in frames),
        rolls=";".join(f"{math.degrees(frame[6]):.1f}" for frame in frames),
        walkers=[moves(column) for column in range(7, len(frames[0]), 2)],
        outline="".join(f"M{x},{-y}L{u},{-v}" for x, y, u, v in track.outline),
    )
