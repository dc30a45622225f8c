"""A task's objects as models in Gazebo's world."""

from typing import Any
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import set_pose, write_inertial, written
from sim2real_ros.model.hulls import hull_file
from sim2real_ros.model.links import Shape
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.physics import Body


def _add_geometry(owner: Element, shape: Shape) -> None:
    geometry = child(owner, f"geometry/{shape.kind}")
    if shape.kind == "mesh":
        child(geometry, "uri").text = str(hull_file(shape.size))
    elif shape.kind == "box":
        child(geometry, "size").text = written(shape.size)
    else:
        for key in ("radius", "length")[: 1 + (shape.kind != "sphere")]:
            child(geometry, key).text = repr(getattr(shape, key))


class GazeboObjects:
    def __init__(self, world: Element, bodies: list[Body]) -> None:
        self._bodies, self._names = bodies, [f"sim2real_object_{index}" for index in range(len(bodies))]
        if bodies and world.find("physics/dart/collision_detector") is None:
            # With the few contact points of the default, a block that is gripped turns as if on an axle.
            child(world, "physics/dart/collision_detector").text = "fcl"
        for name, body in zip(self._names, bodies, strict=True):
            model = SubElement(world, "model", name=name)
            set_pose(model, body.pose)
            child(model, "static").text = str(body.fixed).lower()
            link = SubElement(model, "link", name="link")
            write_inertial(link, body.mass, body.centre, body.inertia, in_urdf=False)
            for tag in ("visual", "collision"):
                _add_geometry(SubElement(link, tag, name=tag), body.shape)
            for key in ("mu", "mu2"):
                child(link, f"collision/surface/friction/ode/{key}").text = repr(body.shape.friction)

    def attach(self, ecm: Any, world: Any) -> None:
        sim = gazebo().sim
        self._models = [sim.Model(world.model_by_name(ecm, name)) for name in self._names]
        self._links = [sim.Link(model.canonical_link(ecm)) for model in self._models]

    def poses(self, ecm: Any) -> list[Transform]:
        found = [(pose.pos(), pose.rot()) for pose in (link.world_pose(ecm) for link in self._links)]
        return [Transform((at.x(), at.y(), at.z()), (q.x(), q.y(), q.z(), q.w())) for at, q in found]

    def place(self, ecm: Any, poses: list[Transform]) -> None:
        for body, model, (place, (x, y, z, w)) in zip(self._bodies, self._models, poses, strict=True):
            if not body.fixed:
                model.set_world_pose_cmd(ecm, gazebo().math.Pose3d(*place, w, x, y, z))
