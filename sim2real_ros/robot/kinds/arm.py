"""A jointed robot that cannot fall, such as an arm that is bolted down."""

from sim2real_ros.robot.kinds.jointed import Jointed


class Arm(Jointed):
    def required_sensors(self) -> set[str]:
        return {"joint_states"}
