"""Moves published models the same way in Gazebo and in MuJoCo, and times Gazebo.

    ./run exec python benchmarks/robot_models.py

It needs SIM2REAL_DATA. Every joint follows a sine for 4 s, with the base bolted down. The table has the
largest difference between the engines, and what it would be if Gazebo left the armature out.
Then the SO-101 stands on the floor, with convex hulls and with its own meshes, in five interleaved rounds.
"""

import logging
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import yaml

from sim2real_ros.importing.body_files import read_body
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim import engines
from sim2real_ros.sim.physics import MotorControl
from sim2real_ros.sim.scenario.scenario_file import PHYSICS, scenario_for
from sim2real_ros.sim.world.scene import Scene, Spawn

STEP, STEPS_PER_TICK, TICKS = 0.002, 10, 200
# The gains, the height of the base, and the armature where the model has none.
MODELS = {
    "go1/go1_mjx_feetonly.xml": (35.0, 0.0, 1.0, None),
    "upkie/robot.xml": (8.0, 0.1, 1.0, None),
    "leap/leap_rh_mjx.xml": (3.0, 0.0, 1.0, None),
    "g1_29dof/primitive.urdf": (150.0, 2.0, 2.0, 0.01),
    "so101/so101_new_calib.xml": (17.8, 0.0, 0.0, None),
    "so101/so101_new_calib.urdf": (2.0, 0.01, 1.0, None),
}


def robot_of(model: Path, armature: float | None) -> Robot:
    simulation = {"base": "fixed", "armature": armature}
    joints = {name: {"effort": joint.effort} for name, joint in read_body(model).joints.items()}
    tree = {"format": 1, "name": "robot", "model": str(model), "joints": joints, "simulation": simulation}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "robot.yaml").write_text(yaml.safe_dump(tree, sort_keys=False))
        return load_robot(path)


def move(
    robot: Robot, engine: str, kp: float, kd: float, height: float, ticks: int = TICKS
) -> tuple[Array, float]:
    """The joints' positions in each tick, and the real-time factor."""
    ranges = np.array([each.position or (-1, 1) for each in read_body(robot.model_path()).joints.values()])
    middle, ones, positions = ranges.mean(axis=1), np.ones(len(ranges)), []
    scene = Scene(robot, scenario_for(robot), 0, PHYSICS, STEP * STEPS_PER_TICK)
    simulation = engines.start_engine(engine, scene, Spawn((0, 0, height), (0, 0, 0)), STEP, middle)
    start, rates = time.perf_counter(), np.linspace(0.1, 0.3, len(ranges))
    for tick in range(ticks):
        target = middle + 0.2 * np.sin(tick * rates)
        motors = MotorControl(kp * target, kp * ones, kd * ones, np.minimum(robot.effort_limit, 1e9))
        simulation.advance(STEPS_PER_TICK, motors, None)
        positions.append(simulation.truth().joint_position)
    factor = ticks * STEPS_PER_TICK * STEP / (time.perf_counter() - start)
    simulation.close()
    return np.array(positions), factor


def gain_from_hulls(model: Path) -> None:
    def speed() -> float:
        return move(robot_of(model, 0.028), engines.REFERENCE_ENGINE, 17.8, 0.6, 0.0, ticks=25)[1]

    rounds = []
    for _ in range(5):
        with mock.patch("sim2real_ros.model.model_file.lighten_meshes"):
            meshes = speed()
        rounds.append((hulls := speed(), meshes, hulls / meshes))
    hulls, meshes, ratio = map(statistics.median, zip(*rounds, strict=True))
    print(f"Real-time factor {hulls:.2f} with hulls and {meshes:.3f} with the meshes: {ratio:.1f} times")


def main() -> None:
    logging.disable(logging.WARNING)
    print("| Model | Gazebo against MuJoCo, rad | Without armature | Real-time factor |\n|---|---|---|---|")
    for name, (kp, kd, height, armature) in MODELS.items():
        model = Path(os.environ["SIM2REAL_DATA"], "policies", name).absolute()
        exact, _ = move(robot := robot_of(model, armature), engines.FAST_ENGINE, kp, kd, height)
        ours, factor = move(robot, engines.REFERENCE_ENGINE, kp, kd, height)
        bare, _ = move(robot_of(model, 0.0), engines.REFERENCE_ENGINE, kp, kd, height)
        print(f"| `{name}` | {abs(ours - exact).max():.4f} | {abs(bare - exact).max():.4f} | {factor:.1f} |")
    gain_from_hulls(Path(os.environ["SIM2REAL_DATA"], "policies/so101/so101_new_calib.urdf").absolute())


if __name__ == "__main__":
    main()
