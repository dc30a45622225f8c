"""What the twin would tell a supervisor, and a driver whose motors get their commands late."""

import math

import numpy as np

from sim2real_ros.metrics.records.rehearsal import Finding, Measurement, RehearsalRecord
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.robot.commands import implied_effort
from sim2real_ros.robot.legs import Leg, LegJoint
from sim2real_ros.supervision.canary.briefing import Briefing
from support.samples import targets

_SLIDES_UP = np.zeros((3, 4, 4))
_SLIDES_UP[0], _SLIDES_UP[1, 2, 3] = np.eye(4), 1.0
# The arm's shoulder as a telescopic leg: the base is 1 m over the foot, less the joint's position.
STILT = [Leg([LegJoint("shoulder", True, _SLIDES_UP.ravel().tolist())], [(0.0, 0.0, -1.0, 0.0)])]


def briefed(rehearsed=False, **limits):
    """Options for a bench."""
    why_not = "" if rehearsed else "no simulator"
    return {"briefing": Briefing(OperatingLimits(**limits), not_rehearsed=why_not, has_twin=rehearsed)}


def finding(outcome=None, **measured):
    """Each measurement is a value, its two ends and, if it is not the twin, its source."""
    found = {name: Measurement(*[*each, "twin"][:4]) for name, each in measured.items()}
    return Finding(found, outcome and RehearsalRecord(outcome, "as it went", found))


def restless(tick):
    return targets(0.3 * math.sin(tick * tick), 0.3 * math.cos(1.7 * tick))


def late_efforts(bench, ticks):
    """The efforts of joints at rest at 0, if a command takes so many whole ticks to reach them."""

    def effort(_):
        commands = bench.commands
        return tuple(implied_effort(commands[-1 - ticks], 0.0, 0.0)) if len(commands) > ticks else (0.0, 0.0)

    return effort
