"""The simulated plant in wall time, with the nodes under test across a link."""

import sys

from sim2real_ros.nodes.plant_node import PlantNode
from sim2real_ros.nodes.stage_node import run_node


class HilBridge(PlantNode):
    NAME = "hil_bridge"
    ACROSS_LINK = True


def main() -> int:
    return run_node(HilBridge)


if __name__ == "__main__":
    sys.exit(main())
