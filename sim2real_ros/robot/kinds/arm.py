"""A jointed robot that cannot fall, such as an arm that is bolted down."""

from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.kinds.jointed import Jointed


class Arm(Jointed):
    def required_sensors(self) -> set[str]:
        arm = self._settings.arm
        return {"joint_states", "wrench"} if arm and arm.force else {"joint_states"}

    def as_driven(self, command: Command) -> Command:
        driven, robot = super().as_driven(command), self._robot
        if not (robot.gripper and robot.gripper.outlet):
            return driven
        driven, columns = driven.copy(), robot.gripper.columns
        driven[POSITION, columns] = command[POSITION, columns]
        driven[VELOCITY, columns] = driven[EFFORT, columns] = 0.0
        driven[KP, columns], driven[KD, columns] = robot.driver_kp[columns], robot.driver_kd[columns]
        return driven

    def keeping_grip(self, command: Command, last: Command) -> Command:
        if (gripper := self._robot.gripper) is None:
            return command
        kept = command.copy()
        kept[:, gripper.columns] = last[:, gripper.columns]
        return kept
