"""Armature and mimic joints as forces, for an engine that has neither.

Armature resists a joint's own acceleration. Applying that as a torque, a step late, is unstable where the
armature outweighs the link. So the links on both sides of the joint get that much inertia more, which the
engine treats rightly in every contact, and the forces take back what is too much. They are computed from the
acceleration of the last step, plus the change that the motors are about to cause.

A mimic joint gets its share of its leader's torque, armature and damping. A stiff controller removes the rest
of its error, with equal and opposite forces on the two, so that the leader feels the follower's load.
"""

from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.bodies import Link
from sim2real_ros.sim.engines.kinematics import Kinematics

# The matrices are computed again after so many seconds.
_REFRESH = 0.008
# Of the force that would remove a mimic joint's error, or its rate, in one step; and the integral's rate.
_SPRING, _DAMPER, _INTEGRAL = 0.3, 0.7, 0.03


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
        self.added_mass, self.added_inertia = self._padding()
        self._weights = np.repeat(np.concatenate([self.added_mass, self.added_inertia]), 3)
        self._weighs = np.array([link.has_gravity for link in links])
        self._steps, self._period = 0, max(1, round(_REFRESH / step))
        self._speed: Array | None = None
        self._jacobian: Array | None = None
        self._known, self._sum = np.zeros(self._count), np.zeros(len(self.followers))

    @staticmethod
    def _shared(values: Array, ratios: Array) -> Array:
        """Evenly within each group of tied joints, whose sum at the leader stays the same."""
        squares = ratios**2
        each = values @ squares / np.maximum((squares > 0).sum(axis=0), 1)
        shares: Array = np.divide(each, squares, out=np.zeros_like(squares), where=squares > 0).sum(axis=1)
        return np.where(squares.any(axis=1), shares, values)

    def _padding(self) -> tuple[Array, Array]:
        """For each link the mass, and the inertia about every axis, that the engine must add."""
        links, kinematics = self._links, self._kinematics
        needed = np.zeros((2, len(links)))
        for link, slides, armature in zip(kinematics.moved, kinematics.slides, self._armature, strict=True):
            needed[int(not slides), [link, max(kinematics.parents[link], 0)]] += armature
        # What is welded to the world cannot give way.
        still = [not self.free]
        for link, parent in zip(links[1:], kinematics.parents[1:], strict=True):
            still.append(still[parent] and link.joint.kind == "fixed")
        mass, inertia = needed * ~np.array(still)
        return mass, inertia

    def _refresh(self, position: Array, speed: Array, gravity: Array) -> None:
        jacobians, size, count = self._kinematics.jacobians(position), self._size, self._count
        jacobian = np.concatenate(jacobians[:2]).reshape(-1, count + 6)[:, :size]
        weighted, armature = jacobian.T * self._weights, np.diag(np.pad(self._armature, (0, size - count)))
        self._excess = weighted @ jacobian - armature
        mass = self._kinematics.mass_matrix(jacobians)[:size, :size] + armature + 1e-12 * np.eye(size)
        self._mobility = np.linalg.inv(mass)[:, :count]
        # How the links accelerate at constant speeds, against gravity.
        bias = np.zeros((len(jacobian) // 3, 3))
        if self._jacobian is not None:
            bias += ((jacobian - self._jacobian) @ speed).reshape(-1, 3) / (self._period * self._step)
        if self.free:
            bias += np.cross(speed[-3:], (jacobian @ speed).reshape(-1, 3))
        bias[: len(self._links)] -= np.outer(self._weighs, gravity)
        self._bias, self._jacobian = weighted @ bias.ravel(), jacobian
        if self.followers:
            response = self._constraints @ self._mobility[:count]
            self._tie = self._constraints.T @ np.linalg.inv(response @ self._constraints.T)
            self._sharing = np.eye(count) - self._tie @ response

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
        acceleration = self._mobility @ (known - self._known)
        if self._speed is not None:
            acceleration += (speed - self._speed) / step
        self._speed, self._known = speed, known
        forces: Array = self._excess @ acceleration + self._bias
        forces[:count] += known
        return forces
