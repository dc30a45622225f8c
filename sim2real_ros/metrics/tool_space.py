"""Compares two commands of an arm by where they send its tool, and not by how the joints get it there."""

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.poses import angle_between
from sim2real_ros.robot.commands import POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.kinds.interface import Compared


class ToolSpace:
    def __init__(self, robot: Robot) -> None:
        self._arm, self._gripper, shadow = arm_of(robot), robot.gripper, robot.settings.shadow
        # With their units.
        self.channels = {
            "tool x": "m",
            "tool y": "m",
            "tool z": "m",
            "tool turn": "rad",
            "gripper opening": "of the stroke",
        }
        self.thresholds = [*[shadow.tool_position] * 3, shadow.tool_orientation, shadow.gripper]

    def added_to(
        self, joints: Compared, given: Command, proposed: Command
    ) -> tuple[Array, NDArray[np.int64], Array, Array]:
        """First 1 for each channel that counts. Joints that are not told a position are still compared."""
        quantity, arm, gripper = joints[0], self._arm, self._gripper
        used, values = np.append(np.ones(len(quantity)), np.zeros(5)), np.zeros((2, 5))
        if (quantity[arm.columns] == POSITION).all():
            poses = arm.tool(given[POSITION]), arm.tool(proposed[POSITION])
            values[:, :3], values[1, 3] = [each[:3, 3] for each in poses], angle_between(*poses)
            used[arm.columns], used[-5:-1] = 0, 1
        if gripper and (gripper.outlet or (quantity[gripper.columns] == POSITION).all()):
            values[:, 4] = [gripper.opening(each[POSITION]) for each in (given, proposed)]
            used[gripper.columns], used[-1] = 0, 1
        first, second = (np.append(ours, more) for ours, more in zip(joints[1:], values, strict=True))
        return used, np.append(quantity, [POSITION] * 5), first, second
