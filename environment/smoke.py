"""Drops a body in the new environment. Gazebo carries on without physics if that plugin fails to load."""

import importlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

MODULES = {"jetty": ("gz.math", "gz.sim"), "harmonic": ("gz.math7", "gz.sim8")}
WORLD = """<sdf version="1.9"><world name="smoke">
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <model name="body"><link name="link"/></model>
</world></sdf>"""


def height_after_drop(sim: Any, world: Path) -> float:
    heights = []

    def record(_info: Any, ecm: Any) -> None:
        model = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, "body"))
        heights.append(sim.Link(model.canonical_link(ecm)).world_pose(ecm).pos().z())

    fixture = sim.TestFixture(str(world))
    fixture.on_pre_update(record)
    fixture.finalize()
    fixture.server().run(True, 50, False)
    return heights[-1]


def main() -> None:
    os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"smoke-{os.getpid()}")
    names = ("rclpy.node", "sensor_msgs.msg", "onnxruntime", *MODULES[sys.argv[1]])
    *_, sim = [importlib.import_module(name) for name in names]
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder, "smoke.sdf")
        world.write_text(WORLD)
        if height_after_drop(sim, world) >= 0:
            sys.exit("A body does not fall: Gazebo's physics did not load.")


if __name__ == "__main__":
    main()
