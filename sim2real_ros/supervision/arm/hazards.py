"""Looks at where a command would take the arm, before it is sent."""

import math
from collections import deque

import numpy as np

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.clearances import Clearances
from sim2real_ros.kinematics.solids import solids_of
from sim2real_ros.robot.commands import KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.conditions import OVERSPEED
from sim2real_ros.supervision.events import Event

# An arm that begins inside a limit may use this share of what is left of it, which is room for noise.
_SLACK = 0.3
# The way that the arm has come is kept as poses so many rad apart.
_CRUMB, _MOST_CRUMBS = 0.05, 5000
# A mean speed is taken over so long. A tick may come late, and a stiff servo takes each step in one jump.
_BASELINE = SECOND // 5


class ArmHazards:
    def __init__(self, robot: Robot) -> None:
        self._robot, self.arm, self.clearances = robot, arm_of(robot), Clearances(robot)
        self._keys = self.arm.settings
        self.trail: deque[Array] = deque(maxlen=_MOST_CRUMBS)
        self._seen: deque[tuple[int, Array]] = deque()
        self.start_over()
        self._check_shapes()
        if robot.posed[self.arm.columns].all():
            self._check_start_pose()

    def _check_shapes(self) -> None:
        keys, model = self._keys, self._robot.model_path().name
        if (keys.keep_out or keys.table is not None) and not any(each.joint for each in solids_of(self.arm)):
            problem = f"keeps links away from places, and no link of {model} that moves has a collision shape"
            raise self._robot.error("arm", f"{problem}. Add the shapes, or use only `arm.workspace`.")

    def _check_start_pose(self) -> None:
        robot, limit = self._robot, self._keys.singularity
        if limit and (regularity := self.arm.regularity(self.arm.start_pose)) < 1 / limit:
            problem = f"has a condition number of {1 / max(regularity, 1e-9):.3g}, over `arm.singularity`"
            raise robot.error("start.pose", f"{problem}. Correct one of them.")
        if (distances := self.clearances.distances(self.arm.start_pose)).min(initial=0.0) < 0:
            pair = self.clearances.pairs[int(distances.argmin())]
            problem = f"is not allowed by `arm`: {pair.hazard} ({pair.describe()})"
            raise robot.error("start.pose", f"{problem}. Correct one of them, or add to `arm.may_touch`.")

    def start_over(self) -> None:
        """A policy may begin nearer than a limit allows. It may then move away, and never come back."""
        self._allowed, self._regularity = np.full(len(self.clearances.pairs), -math.inf), 0.0
        self._seen.clear()

    def sag(self, command: Command, position: Array) -> Array:
        """How far short of its targets the arm's weight leaves each joint."""
        stiffness = self._robot.kind.as_driven(command)[KP] * (not self._keys.compensates_gravity)
        if not stiffness.any():
            return 0 * stiffness
        sag: Array = np.divide(self.arm.weight(position), stiffness, out=0 * stiffness, where=stiffness > 0)
        return sag

    def slowed(self, command: Command, before: Command, seconds: float) -> Command:
        """Along the same line in joint space, so that the tool keeps to `arm.tool_speed`."""
        if (limit := self._keys.tool_speed) is None:
            return command
        arm, columns, slowed = self.arm, self.arm.columns, command.copy()
        jacobian = arm.jacobian(self._seen[-1][1] if self._seen else before[POSITION])[:3]
        step = ((command[POSITION] - before[POSITION]) * self._placed(command))[columns]
        chord = arm.tool(command[POSITION])[:3, 3] - arm.tool(before[POSITION])[:3, 3]
        length = max(math.hypot(*(jacobian @ step)), math.hypot(*chord) * step.any())
        slowed[POSITION, columns] -= step * max(1 - limit * seconds / max(length, 1e-12), 0.0)
        slowed[VELOCITY, columns] *= limit / max(math.hypot(*(jacobian @ command[VELOCITY, columns])), limit)
        return slowed

    def _placed(self, command: Command) -> Array:
        """1 for the joints that go to their position targets."""
        kind = self._robot.kind
        placed: Array = 1.0 * ((kind.as_driven(command)[KP] > 0) | (kind.rows == (POSITION,)))
        return placed

    def _mean_velocity(self, position: Array, now: int) -> Array:
        seen = self._seen
        seen.append((now, position))
        while len(seen) > 1 and now - seen[1][0] >= _BASELINE:
            seen.popleft()
        return (position - seen[0][1]) * (SECOND / max(now - seen[0][0], _BASELINE))

    def objection(self, command: Command, state: RobotState, now: int) -> Event | None:
        """To a policy's command. Both the way to its targets and the way of a stop must be clear."""
        keys, position = self._keys, np.nan_to_num(state.joint_position)
        mean = self._mean_velocity(position, now)
        # Many arms' drivers give none, or zeros.
        given = state.joint_velocity
        velocity = np.where(np.isfinite(given) & given[self.arm.columns].any(), given, mean)
        if not self.trail or np.abs(position - self.trail[-1]).max() > _CRUMB:
            self.trail.append(position)
        if keys.force and not (force := state.largest_force()) <= keys.force:
            return Event("contact_force", "newtons", force, keys.force)
        if keys.tool_speed:
            earlier = self.arm.tool(position - mean * _BASELINE / SECOND)[:3, 3]
            speed = math.dist(earlier, self.arm.tool(position)[:3, 3]) * SECOND / _BASELINE
            if speed > OVERSPEED * keys.tool_speed:
                return Event("tool_speed", "metres a second", speed, keys.tool_speed)
        placed, wanted = self._placed(command), self._robot.kind.as_driven(command)[VELOCITY]
        targets = np.where(placed, command[POSITION] - self.sag(command, position), position)
        ends = targets + wanted * keys.stopping_time, position + velocity * keys.stopping_time
        return self._too_near(position, ends) or self._singular(position, ends)

    def _too_near(self, position: Array, ends: tuple[Array, Array]) -> Event | None:
        margin, distances = self._keys.margin, self.clearances.distances(position)
        allowed = np.minimum(distances - _SLACK * distances.clip(0.0, margin), margin)
        self._allowed = np.maximum(self._allowed, allowed)
        for end in ends:
            if breach := self.clearances.breach(position, end, distances, self._allowed):
                gap = f"metres between {breach.pair.describe()}"
                return Event(breach.pair.hazard, gap, breach.distance, breach.allowed)
        return None

    def _singular(self, position: Array, ends: tuple[Array, Array]) -> Event | None:
        if (limit := self._keys.singularity) is None:
            return None
        regularity = self.arm.regularity
        here = regularity(position)
        self._regularity = max(self._regularity, min(here - _SLACK * min(here, 1 / limit), 1 / limit))
        ahead = min(
            regularity(position + share * (end - position)) for end in ends for share in (1 / 3, 2 / 3, 1)
        )
        if ahead < self._regularity:
            return Event("singularity", "condition number", 1 / max(ahead, 1e-9), limit)
        return None
