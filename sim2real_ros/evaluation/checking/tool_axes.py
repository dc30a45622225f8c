"""Finds a tool whose axes are turned against the training's, as those of a URDF and a USD often are."""

from collections.abc import Mapping

import numpy as np
from transforms3d.euler import mat2euler

from sim2real_ros.files.schema import Vector
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.poses import angle_between, matrix_of
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.cell.parts import TASK_GOAL
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import JointSample, PoseSample, Sample
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import one_episode, scenario_for

_EPISODES = 5
# In m and rad: the tool has reached its goal, and its axes lie along the goal's.
_REACHED, _ALONG = 0.05, 0.3


def _turn_at_the_end(robot: Robot, policy: Policy, seed: int, engine: str) -> Array | None:
    """From the tool's axes to the goal's, if that is made of quarter turns."""
    policy.reset()
    nodes, last = DirectNodes(robot, {INCUMBENT: policy}, policy.period), dict[str, Sample]()

    def keep(samples: Mapping[str, Sample], *_: object) -> None:
        last.update(samples)

    nodes.watch = keep
    play(robot, one_episode(scenario_for(robot, seed=seed)), seed, nodes, engine)
    joints, goal = last["joint_states"], last[TASK_GOAL]
    if not (isinstance(joints, JointSample) and isinstance(goal, PoseSample)):
        return None
    apart = np.linalg.inv(arm_of(robot).tool(joints.position)) @ matrix_of(goal.pose)
    turn: Array = apart[:3, :3].round()
    is_square = np.linalg.det(turn) == 1 and angle_between(turn, apart) < _ALONG
    return turn if is_square and np.linalg.norm(apart[:3, 3]) < _REACHED else None


def training_tool_rpy(robot: Robot, policy: Policy, engine: str) -> Vector | None:
    """For `arm.tool.rpy`, if the policy reaches its goals with the tool always turned the same wrong way."""
    task, arm = scenario_for(robot).task, robot.settings.arm
    if not (arm and task and any(e.condition == "tool_at" and e.angle and not e.rpy for e in task.success)):
        return None
    found = (_turn_at_the_end(robot, policy, seed, engine) for seed in range(_EPISODES))
    turns = [each for each in found if each is not None]
    if len(turns) < _EPISODES - 1 or np.ptp(turns, axis=0).any() or turns[0].trace() == 3:
        return None
    roll, pitch, yaw = (
        round(e, 7) + 0.0 for e in mat2euler(pose_matrix((0, 0, 0), arm.tool.rpy)[:3, :3] @ turns[0])
    )
    return roll, pitch, yaw
