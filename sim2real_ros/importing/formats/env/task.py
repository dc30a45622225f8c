"""Where the two frameworks keep the same things, and the robot's actuators."""

import math

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env.patterns import Joints

_FRAMEWORKS = ("isaaclab.", "omni.isaac.lab.", "omni.isaac.orbit.", "mjlab.envs.")


def is_of_a_framework(module: str) -> bool:
    return f"{module}.".startswith(_FRAMEWORKS)


def is_mjlab(config: Config) -> bool:
    return "entities" in config.section("scene").tree


def python_name(spec: Config, key: str) -> tuple[str, str]:
    """The module, and the name of the function or class in it."""
    module, _, name = str(spec.tree.get(key) or "").replace(":", ".").rpartition(".")
    return module, name


class Task:
    def __init__(self, config: Config, body: Body, order: list[str]) -> None:
        self.config, self.body, self.mjlab = config, body, is_mjlab(config)
        self.scene = config.section("scene")
        self.name, self.robot = self._find_robot()
        if self.mjlab:
            listed = self.robot.section("articulation").items("actuators")
            groups = [each.section("base_cfg") if each.has("base_cfg") else each for each in listed]
        else:
            groups = list(self.robot.section("actuators").sections().values())
        self._actuators = [
            (each, "target_names_expr" if each.has("target_names_expr") else "joint_names_expr")
            for each in groups
        ]
        self.joints = Joints(order, body.path.name, self._actuators)
        # A learned actuator's gains, if it lists any, are not those of the real drive.
        self.learned: list[str] = []
        # By joint, of mjlab's motors: the torque for a control of 1, and the range of the control.
        self.motors: dict[str, tuple[float, tuple[float, float] | None]] = {}

    def _find_robot(self) -> tuple[str, Config]:
        assets = self.scene.section("entities") if self.mjlab else self.scene
        # A direct task keeps its robot outside the scene.
        every = self.config.sections() | assets.sections()
        robots = {name: e for name, e in every.items() if e.has("actuators") or e.has("articulation")}
        if len(robots) != 1 and "robot" not in robots:
            found = f"the robots {', '.join(robots)}" if robots else "no robot with actuators"
            raise self.config.refuse("scene", f"has {found}. Give the env.yaml of a task with one robot.")
        name = "robot" if "robot" in robots else next(iter(robots))
        return name, robots[name]

    def period(self) -> float:
        sim = self.config.section("sim")
        step = sim.section("mujoco").positive("timestep") if self.mjlab else sim.positive("dt")
        return step * self.config.positive("decimation")

    def is_robot(self, spec: Config, *keys: str) -> bool:
        return all(spec.tree.get(key) in (None, self.name) for key in keys)

    def quaternion_order(self) -> str | None:
        """None if not known. Isaac Lab 3 changed it to xyzw, which shows in the start's rotation."""
        start = self.robot.section("init_state")
        rotation = tuple(start.numbers("rot", 4)) if start.has("rot") else ()
        return "wxyz" if self.mjlab or rotation == (1, 0, 0, 0) else None

    def _default_pose(self) -> dict[str, float]:
        joints, start = self.joints, self.robot.section("init_state")
        if not self.mjlab or start.tree.get("joint_pos", {}) is not None:
            return joints.values(start, "joint_pos", joints.order, 0.0, prefix=self.mjlab)
        if not (self.body.mjcf and self.body.mjcf.keyframes):
            problem = f"is null, which means the MJCF's first keyframe, but {self.body.path.name} has none"
            raise start.refuse("joint_pos", f"{problem}. Give the training's MJCF as --model.")
        keyframe = next(iter(self.body.mjcf.keyframes.values()))
        return {name: keyframe.pose[name] for name in joints.order}

    def mechanics(self, origin: str) -> Draft:
        """The default pose and the actuators."""
        joints, found = self.joints, Draft(origin, {}, self._default_pose())
        for spec, key in self._actuators:
            names = joints.matching(spec, key)
            if spec.has("network_file"):
                self.learned += names
            else:
                found.kp |= joints.values(spec, "stiffness", names, 0.0 if spec.has("stiffness") else None)
                found.kd |= joints.values(spec, "damping", names, 0.0 if spec.has("damping") else None)
                self._add_model_gains(spec, names, found)
            found.armature |= joints.values(spec, "armature", names, None)
            for limit in ("effort_limit_sim", "effort_limit"):
                efforts = joints.values(spec, limit, names, None)
                efforts = {name: e * abs(self.motors.get(name, (1.0,))[0]) for name, e in efforts.items()}
                # Explicit actuators write 1e9 for none.
                found.effort |= {name: value for name, value in efforts.items() if 0 < value < 1e8}
        if joints.spelling:
            found.warnings.append(f"The config names {self.body.path.name}'s joints {joints.spelling}.")
        if self.robot.section("spawn").section("rigid_props").flag("disable_gravity"):
            found.warnings.append("The policy was trained without gravity, so the drives must cancel it.")
        return found

    def _add_model_gains(self, spec: Config, names: list[str], found: Draft) -> None:
        """mjlab can give a joint a plain motor, or leave it to the actuator in the MJCF."""
        if not self.mjlab or "stiffness" in spec.tree or "damping" in spec.tree:
            return
        if spec.has("gear"):
            limit = spec.positive("effort_limit")
            self.motors |= dict.fromkeys(names, (spec.positive("gear"), (-limit, limit)))
        elif self.body.mjcf:
            given = {name: each for name, each in self.body.mjcf.actuators.items() if name in names}
            self.motors |= {name: (e.scale, e.control_range) for name, e in given.items() if not e.kp + e.kd}
            found.kp |= {name: each.kp for name, each in given.items() if each.kp or each.kd}
            found.kd |= {name: each.kd for name, each in given.items() if each.kp or each.kd}

    def actuated(self) -> list[str]:
        names = {name for spec, key in self._actuators for name in self.joints.matching(spec, key)}
        return [name for name in self.joints.order if name in names]

    def soft_limits(self, joint: str) -> tuple[float, float]:
        """The middle of a joint's range, and half the range that the training used."""
        lowest, highest = self.body.joints[joint].position or (-math.pi, math.pi)
        holder = self.robot.section("articulation") if self.mjlab else self.robot
        factor = holder.numbers("soft_joint_pos_limit_factor", default=1)[0]
        return round((lowest + highest) / 2, 7), round(factor * (highest - lowest) / 2, 7)
