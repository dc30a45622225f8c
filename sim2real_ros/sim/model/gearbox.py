"""The losses of a geared motor that engines lack: back EMF, Stribeck and load-dependent friction."""

import math

from sim2real_ros.model.joint_settings import armatures_in
from sim2real_ros.model.model_file import body_of, simulated_model
from sim2real_ros.sim.model.loads import joint_loads
from sim2real_ros.sim.scenario.perturbations import Perturbations
from sim2real_ros.sim.world.scene import Scene

# Of the torque that would stop the joint in one step. More would ring, as the engines step explicitly.
_DAMPER, _SPRING = 0.6, 0.2


class Losses:
    """Friction is a stiff spring that slips at its limit, so that a joint at rest can stick."""

    def __init__(self, given: Perturbations, inertia: float, limit: float, step: float) -> None:
        self._most = math.inf
        if given.current_limit is not None and math.isfinite(limit):
            self._most = limit * given.torque_limit * given.motor_strength * given.current_limit
        self._given, self._stopping = given, inertia / step
        self._spring = self._velocity = self._applied = 0.0

    def __call__(self, effort: float, velocity: float, powered: bool) -> float:
        given = self._given
        # Whatever else has sped the joint up in the last step is the load.
        load = self._stopping * (velocity - self._velocity) - self._applied
        motor = min(max(effort - given.back_emf * velocity * powered, -self._most), self._most)
        at_rest = given.stribeck_friction + given.stribeck_load_friction * abs(load)
        limit = at_rest * math.exp(-abs(velocity) / given.stribeck_speed)
        limit += given.load_friction * abs(motor) + given.outer_load_friction * abs(load)
        self._spring = min(max(self._spring + _SPRING * self._stopping * velocity, -limit), limit)
        self._applied = motor - min(max(self._spring + _DAMPER * self._stopping * velocity, -limit), limit)
        self._velocity = velocity
        return effort - self._applied


def losses_of(scene: Scene, step: float) -> list[Losses]:
    """One for each joint, or none."""
    given = scene.scenario.perturbations
    shares = given.load_friction, given.outer_load_friction, given.stribeck_load_friction, given.current_limit
    if not (given.back_emf or given.stribeck_friction or any(shares)):
        return []
    model = body_of(simulated_model(scene.robot))
    loads, own = zip(scene.robot.joints, joint_loads(model, scene.robot), strict=True), armatures_in(model)
    inertias = (load[0] * given.mass_scale + given.armature + own.get(name, 0.0) for name, load in loads)
    limits = scene.robot.effort_limit.tolist()
    return [Losses(given, inertia, limit, step) for inertia, limit in zip(inertias, limits, strict=True)]
