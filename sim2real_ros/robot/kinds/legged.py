"""A jointed robot that can fall: its robot file has a limit under `fall`."""

from sim2real_ros.robot.kinds.jointed import Jointed


class Legged(Jointed):
    can_fall = True

    def required_sensors(self) -> set[str]:
        return {"joint_states", "imu"} if self._settings.fall.tilt else {"joint_states"}
