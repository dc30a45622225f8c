"""Armature and mimic joints as forces, for an engine that has neither.

Armature resists a joint's own acceleration. Applying that as a torque, a step late, is unstable where the
armature outweighs the link. So the links on both sides of the joint get that much inertia more, which the
engine treats rightly in every contact, and the forces take back what is too much. They are computed from the
acceleration of the last step, plus the change that the motors are about to cause.

A mimic joint gets its share of its leader's torque, armature and damping. A stiff controller removes the rest
of its error, with equal and opposite forces on the two, so that the leader feels the follower's load.
"""

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.model.links import Link
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.kinematics import Kinematics

# The matrices are computed again after so many seconds.
_REFRESH = 0.008
# Of the force that would remove a mimic joint's error, or its rate, in one step; and the integral's rate.
_SPRING, _DAMPER, _INTEGRAL = 0.3, 0.7, 0.03
# The inertia that resists that error, as a multiple of the joints' own.
_BALLAST = 10.0


class Transmission:
    def __init__(self, links: Sequence[Link], joints: Sequence[str], step: float) -> None:
        """`joints` are all that move. The engine must leave their damping to `forces`."""
        self._links, self._step, self._count = links, step, len(joints)
        self._kinematics = Kinematics(links, joints)
        own = [links[index].joint for index in self._kinematics.moved]
        self.free = links[0].joint.kind == "free"
        self._size = self._count + 6 * self.free
        self.followers = [index for index, joint in enumerate(own) if joint.mimic]
        # Each joint's speed by those of the leaders. The errors are `constraints` @ position - `offsets`.
        ratios, self._offsets = np.eye(self._count), np.zeros(len(self.followers))
        for row, index in enumerate(self.followers):
            leader, multiplier, self._offsets[row] = own[index].mimic or ("", 0.0, 0.0)
            ratios[index, index], ratios[index, joints.index(leader)] = 0.0, multiplier
        self._constraints = (np.eye(self._count) - ratios)[self.followers]
        self._damping = self._shared(np.array([joint.damping for joint in own]), ratios)
        # That much more armature makes damping as stable as an implicit step does.
        self._armature = (
            self._shared(np.array([joint.armature for joint in own]), ratios) + step * self._damping
        )
        rotors = np.diag(self._armature)
        if self.followers:
            # Inertia against the errors alone changes no true motion, and allows a stiffer controller.
            mass = self._kinematics.mass_matrix(self._kinematics.jacobians(np.zeros(self._count)))[:-6, :-6]
            yielding = np.diag(
                self._constraints
                @ np.linalg.solve(mass + rotors + 1e-12 * np.eye(self._count), self._constraints.T)
            )
            rotors = rotors + self._constraints.T * (_BALLAST / yielding) @ self._constraints
        self._rotors = np.pad(rotors, (0, 6 * self.free))
        scales = np.sqrt(np.diag(rotors)) + 1e-30
        self.added_mass, self.added_inertia = self._padding(abs(rotors) @ (1 / scales) * scales)
        self._heavier = np.flatnonzero(self.added_mass)
        self._weights = (self.added_mass * [link.has_gravity for link in links])[self._heavier]
        self._steps, self._period = 0, max(1, round(_REFRESH / step))
        self._acceleration = self._kick = self._still = np.zeros(self._size)
        self._surprises = math.inf, math.inf
        self._speed: Array | None = None
        self._momenta: Array | None = None
        self._known, self._sum = np.zeros(self._count), np.zeros(len(self.followers))

    @staticmethod
    def _shared(values: Array, ratios: Array) -> Array:
        """Evenly within each group of tied joints, whose sum at the leader stays the same."""
        squares = ratios**2
        each = values @ squares / np.maximum((squares > 0).sum(axis=0), 1)
        shares: Array = np.divide(each, squares, out=np.zeros_like(squares), where=squares > 0).sum(axis=1)
        return np.where(squares.any(axis=1), shares, values)

    def _padding(self, armatures: Array) -> tuple[Array, Array]:
        """For each link the mass, and the inertia in its own frame, that the engine must add."""
        links, kinematics = self._links, self._kinematics
        mass, inertia = np.zeros(len(links)), np.zeros((len(links), 3, 3))
        for link, slides, armature in zip(kinematics.moved, kinematics.slides, armatures, strict=True):
            axis, turn = links[link].joint.axis, links[link].pose[:3, :3]
            for each, direction in ((link, axis), (max(kinematics.parents[link], 0), turn @ axis)):
                mass[each] += armature * slides
                inertia[each] += armature * (not slides) * np.outer(direction, direction)
        # No real body has a moment above the sum of the other two.
        moments, axes = np.linalg.eigh(inertia)
        moments[:, :2] += np.maximum(1.001 * moments[:, 2] - moments[:, 0] - moments[:, 1], 0)[:, None] / 2
        inertia = axes * moments[:, None] @ axes.transpose(0, 2, 1)
        # What is welded to the world cannot give way.
        moves = [self.free]
        for body, parent in zip(links[1:], kinematics.parents[1:], strict=True):
            moves.append(moves[parent] or body.joint.kind != "fixed")
        return mass * moves, inertia * np.array(moves)[:, None, None]

    def _matrices(self, position: Array) -> tuple[Array, Array, Array]:
        """By the speeds: the links' velocities, the momenta of their padding, and the true inertia."""
        linear, angular, turns = jacobians = self._kinematics.jacobians(position)
        inertia, size = turns @ self.added_inertia @ turns.transpose(0, 2, 1), self._size
        velocities = np.concatenate([linear[self._heavier], angular]).reshape(-1, self._count + 6)
        momenta = np.concatenate(
            [(self.added_mass[:, None, None] * linear)[self._heavier], inertia @ angular]
        )
        mass = self._kinematics.mass_matrix(jacobians)[:size, :size] + self._rotors + 1e-12 * np.eye(size)
        return velocities[:, :size], momenta.reshape(velocities.shape)[:, :size], mass

    def _refresh(self, position: Array, speed: Array, gravity: Array) -> None:
        count, seconds = self._count, self._period * self._step
        velocities, momenta, mass = self._matrices(position + speed[:count] * seconds / 2)
        self._to_forces, self._excess = velocities.T.copy(), velocities.T @ momenta - self._rotors
        self._inertia = mass + self._excess
        self._inverse = np.linalg.inv(mass)
        self._mobility = self._inverse[:, :count]
        # What the added inertia takes at constant speeds, against gravity.
        bias = (
            np.zeros(len(momenta)) if self._momenta is None else (momenta - self._momenta) @ speed / seconds
        )
        bias[: 3 * len(self._heavier)] -= np.outer(self._weights, gravity).ravel()
        self._bias, self._momenta = self._to_forces @ bias, momenta
        if self.followers:
            response = self._constraints @ self._mobility[:count]
            self._tie = self._constraints.T @ np.linalg.inv(response @ self._constraints.T)
            self._sharing = np.eye(count) - self._tie @ response

    def _split(self, surprise: Array) -> tuple[Array, Array]:
        """The part of an unforeseen acceleration that lasts, and a correction for the rest, an impact.

        An impact takes a step or two, and is as hard as it must be to stop the padding too. Giving that back
        would make the robot bounce. So it is replaced by the impact that stops the true inertia as much.
        """
        force = self._inertia @ surprise
        size = math.sqrt(abs(surprise @ force))
        most, self._surprises = 2 * min(self._surprises), (self._surprises[1], size)
        if size <= max(most, 1e-9):
            return surprise, self._still
        true = self._inverse @ force
        return surprise * (most / size), (true * (size**2 / (force @ true)) - surprise) * (1 - most / size)

    def errors(self, position: Array) -> Array:
        """How far each of `followers` is from where it should be."""
        errors: Array = self._constraints @ position - self._offsets
        return errors

    def forces(self, position: Array, speed: Array, effort: Array, gravity: Array) -> Array:
        """For one step: on the joints, with `effort`; then on a free base, at its origin.

        A free base's linear and angular velocity follow the joints' in `speed`. All vectors are in its frame.
        """
        count, step = self._count, self._step
        if self._steps % self._period == 0:
            self._refresh(position, speed, gravity)
        self._steps += 1
        known = effort - self._damping * speed[:count]
        if self.followers:
            errors = self.errors(position)
            self._sum += _INTEGRAL * errors
            wanted = (
                _SPRING * (errors + self._sum) / step**2 + _DAMPER * self._constraints @ speed[:count] / step
            )
            known = self._sharing @ known - self._tie @ wanted
        acceleration = self._acceleration + self._mobility @ (known - self._known)
        if self._speed is not None:
            lasting, self._kick = self._split((speed - self._speed) / step - self._acceleration - self._kick)
            acceleration += lasting
        self._acceleration = acceleration
        self._speed, self._known = speed, known
        forces: Array = self._excess @ acceleration + self._bias
        forces[:count] += known
        if self._kick is not self._still:
            forces += self._inertia @ self._kick
        if self.free and self._momenta is not None:
            # The base's frame turns under the momenta.
            x, y, z = speed[-3:].tolist()
            turning = np.array([[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]])
            forces += self._to_forces @ ((self._momenta @ speed).reshape(-1, 3) @ turning).ravel()
        return forces
