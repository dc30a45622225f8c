"""The kinds of robot. Each says in one module how it is commanded, limited, stopped, blended and measured."""

from sim2real_ros.robot.kinds.arm import Arm
from sim2real_ros.robot.kinds.interface import Kind
from sim2real_ros.robot.kinds.legged import Legged
from sim2real_ros.robot.kinds.mobile_base import MobileBase
from sim2real_ros.robot.settings import TWIST_TYPES, RobotFile


def kind_of(settings: RobotFile) -> type[Kind]:
    if settings.command.type in TWIST_TYPES:
        return MobileBase
    return Legged if settings.fall.tilt or settings.fall.height else Arm
