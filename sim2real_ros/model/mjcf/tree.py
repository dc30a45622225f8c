"""Tells the robot in a compiled MJCF model from the scene around it."""

from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library

# The values of MuJoCo's enums, which is imported only when it is needed.
FREE, BALL, SLIDE, HINGE = range(4)
ON_JOINT, ON_JOINT_IN_PARENT, ON_TENDON = 0, 1, 3
_PLANE, _WRAPS_JOINT = 0, 1


class Tree:
    def __init__(self, model: Any, path: Path) -> None:
        self.model, self.path, self.mujoco = model, path, library("mujoco", "mujoco")
        self.roots = self._roots()
        self.bodies = [body for body in range(model.nbody) if model.body_rootid[body] in self.roots]
        joints = [joint for body in self.bodies for joint in self.joints_of(body)]
        self.free = any(model.jnt_type[joint] == FREE for joint in joints)
        self.joints = [joint for joint in joints if model.jnt_type[joint] != FREE]
        scene = [geom for geom in range(model.ngeom) if model.geom_bodyid[geom] not in self.bodies]
        self.floors = [geom for geom in scene if model.geom_type[geom] == _PLANE]
        # Of each geom that touches the world.
        self.frictions = {
            geom: friction
            for body in self.bodies
            for geom in self.geoms_of(body)
            if (friction := self._friction(geom)) is not None
        }

    def name(self, body: int) -> str:
        return str(self.model.body(body).name or f"body_{body}")

    def joint_name(self, joint: int) -> str:
        return str(self.model.joint(joint).name or f"joint_{joint}")

    def joints_of(self, body: int) -> range:
        return range(first := self.model.body_jntadr[body], first + self.model.body_jntnum[body])

    def geoms_of(self, body: int) -> range:
        return range(first := self.model.body_geomadr[body], first + self.model.body_geomnum[body])

    def value(self, field: str, index: int) -> float:
        """The largest size in that row, or 0 if this release of MuJoCo has no such field."""
        return float(np.abs(getattr(self.model, field)[index]).max()) if hasattr(self.model, field) else 0.0

    def refusal(self, what: str, fix: str) -> InputError:
        return InputError(f"{self.path} has {what}, which cannot be simulated here. {fix}")

    def tendon_joints(self, tendon: int) -> dict[int, float]:
        """With their coefficients. Empty for a tendon that runs through space."""
        model = self.model
        wraps = range(first := model.tendon_adr[tendon], first + model.tendon_num[tendon])
        fixed = (each for each in wraps if model.wrap_type[each] == _WRAPS_JOINT)
        return {int(model.wrap_objid[each]): float(model.wrap_prm[each]) for each in fixed}

    def driven_by(self, actuator: int) -> dict[int, float]:
        kind, target = self.model.actuator_trntype[actuator], int(self.model.actuator_trnid[actuator, 0])
        if kind in (ON_JOINT, ON_JOINT_IN_PARENT):
            return {target: 1.0}
        return self.tendon_joints(target) if kind == ON_TENDON else {}

    def actuators(self) -> list[int]:
        """All but those that move other bodies than the robot's."""
        moved = ([self.model.jnt_bodyid[joint] for joint in self.driven_by(e)] for e in range(self.model.nu))
        return [index for index, bodies in enumerate(moved) if not bodies or bodies[0] in self.bodies]

    def _roots(self) -> list[int]:
        """The bodies under the world that have motors. With no motor at all, the one with the most joints."""
        model = self.model
        root_of = model.body_rootid[model.jnt_bodyid]
        driven = sorted({int(root_of[joint]) for each in range(model.nu) for joint in self.driven_by(each)})
        counts = np.bincount(root_of[model.jnt_type != FREE], minlength=1)
        roots = driven or [int(each) for each in np.flatnonzero(counts == counts.max()) if counts.any()]
        if not roots:
            raise InputError(f"{self.path} has no movable joint. Give the whole robot's model.")
        free = [root for root in roots if root in root_of[model.jnt_type == FREE]]
        # Unitree's files park a lone joint in the sky for each motor that a variant lacks.
        if len(free) == 1 and all(counts[root] == 1 for root in roots if root not in free):
            return free
        if len(roots) > 1 and free:
            names = ", ".join(f"`{self.name(root)}`" for root in roots)
            raise InputError(f"{self.path} has several robots: {names}. Give a file with one of them.")
        return roots

    def _friction(self, geom: int) -> float | None:
        """What MuJoCo gives its contact with the scene's floor, or with a default one. None: it has none."""
        model = self.model
        pairs = [
            {first, second} - {geom} for first, second in zip(model.pair_geom1, model.pair_geom2, strict=True)
        ]
        for pair, others in enumerate(pairs):
            if len(others) == 1 and others <= set(self.floors):
                return float(model.pair_friction[pair, 0]) if model.pair_dim[pair] > 1 else 0.0
        kind, affinity = model.geom_contype, model.geom_conaffinity
        floors = [e for e in self.floors if kind[geom] & affinity[e] or kind[e] & affinity[geom]]
        # A bolted robot's floor is out of its reach, so that says nothing of what else it may touch.
        if not floors and ((self.free and self.floors) or not (kind[geom] or affinity[geom])):
            return None
        surfaces = [
            (model.geom_priority[e], model.geom_condim[e], model.geom_friction[e, 0])
            for e in (geom, *floors[:1])
        ]
        # One that is bolted down touches objects, whose own friction is the other side's.
        surfaces += [] if floors else [(0, 3, float(self.free))]
        deciding = [each for each in surfaces if each[0] == max(surfaces)[0]]
        return float(max(each[2] for each in deciding)) if max(each[1] for each in deciding) > 1 else 0.0
