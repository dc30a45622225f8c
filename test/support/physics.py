"""Drives a model's joints in an engine, with no sensors, delays or policy in between."""

import numpy as np

from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.physics import MotorControl
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.world.scene import Scene, Spawn
from support.files import write_yaml

STEP, STEPS_PER_TICK = 0.002, 10


def robot_of(folder, model, joints, **simulation):
    limits = joints if isinstance(joints, dict) else {name: {} for name in joints}
    settings = {"format": 1, "name": "bot", "model": str(model), "joints": limits, "simulation": simulation}
    return load_robot(write_yaml(folder / "robot.yaml", settings | {"start": {"pose": 0, "kp": 1}}))


def drive(robot, engine, targets, kp, kd, height=0.0, start=0.0):
    """The exact state after each tick. There is a row of `targets` for each."""
    scene, ones = (
        Scene(robot, scenario_for(robot), 0, "physics", STEP * STEPS_PER_TICK),
        np.ones(len(robot.joints)),
    )
    simulation = engines.start_engine(engine, scene, Spawn((0, 0, height), (0, 0, 0)), STEP, start * ones)
    limit, states = np.minimum(robot.effort_limit, 1e9), []
    try:
        for target in targets:
            motors = MotorControl(kp * ones * target, kp * ones, kd * ones - robot.implicit_damping, limit)
            simulation.advance(STEPS_PER_TICK, motors, None)
            states.append(simulation.truth())
    finally:
        simulation.close()
    return states


def positions(states):
    return np.array([state.joint_position for state in states])


def link(name, mass=1.0, inertia=0.01, centre="0 0 0", inside=""):
    moments = f'ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"'
    inertial = f'<inertial><origin xyz="{centre}"/><mass value="{mass}"/><inertia {moments}/></inertial>'
    return f'<link name="{name}">{inertial if mass else ""}{inside}</link>'


def joint(name, parent, child, kind="revolute", xyz="0 0 0", axis="0 1 0", inside="", **limits):
    limits = {"lower": -2, "upper": 2, "effort": 100, "velocity": 50} | limits
    limit = " ".join(f'{key}="{value}"' for key, value in limits.items() if value is not None)
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}<limit {limit}/>{inside}</joint>'


def urdf(folder, *parts, name="bot.urdf"):
    """Its first link is `base`, and nothing says whether that is bolted down."""
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="bot">{link("base", 5, 0.1)}{"".join(parts)}</robot>')
    return path
