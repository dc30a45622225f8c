"""Gazebo or MuJoCo as sensor and command topics plus /clock."""

from sim2real_ros.ros.plant_node import PlantNode


class GzBridge(PlantNode):
    NAME = "gz_bridge"


main = GzBridge.main
if __name__ == "__main__":
    raise SystemExit(main())
