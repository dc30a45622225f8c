"""Gazebo or MuJoCo as sensor and command topics plus /clock."""

import sys

from sim2real_ros.ros.plant_node import PlantNode
from sim2real_ros.ros.stage_node import run_node


class GzBridge(PlantNode):
    NAME = "gz_bridge"


def main() -> int:
    return run_node(GzBridge)


if __name__ == "__main__":
    sys.exit(main())
