"""A robot model's links and joints, with every pose in the model's frame and all joints at zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.model.mimic import Mimic
from sim2real_ros.model.mjcf.reader import Mjcf
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.simulation_settings import Base


class Shape(NamedTuple):
    """All within `radius` of the convex hull of `points`."""

    points: Array
    radius: float = 0.0


class Link(NamedTuple):
    mass: float
    centre: Array
    inertia: Array
    shapes: list[Shape]
    pose: Array


class Joint(NamedTuple):
    child: str
    origin: Array
    axis: Array
    slides: bool = False
    position: tuple[float, float] | None = None
    velocity: float | None = None
    effort: float | None = None
    # The model's own.
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    mimic: Mimic | None = None


@dataclass
class Body:
    path: Path
    name: str
    # Empty for a model that cannot be simulated.
    links: dict[str, Link] = field(default_factory=dict)
    # Those of the robot file, in the model's order.
    joints: dict[str, Joint] = field(default_factory=dict)
    # The parent of each link, over fixed joints too, in the file's order.
    parents: dict[str, str] = field(default_factory=dict)
    # Why the height found from `links` may be off.
    unread_meshes: list[str] = field(default_factory=list)
    # Mimic joints, and those that an MJCF with actuators gives none.
    passive_joints: dict[str, Joint] = field(default_factory=dict)
    # What the file says, and what the user said.
    stated_base: Base | None = None
    asked_base: Base | None = None
    xacro_args: dict[str, str] = field(default_factory=dict)
    # What an MJCF says beside the mechanics, such as its actuators and keyframes.
    mjcf: Mjcf | None = None

    @property
    def anchored(self) -> bool:
        return "world" in self.parents.values()

    @property
    def all_joints(self) -> dict[str, Joint]:
        return self.joints | self.passive_joints

    def require(self, names: Sequence[str], where: str) -> None:
        """A passive joint that is named joins `joints`, since the policy reads it."""
        indices_of(names, list(self.all_joints), where, f"{self.path.name}'s movable joints")
        self.joints |= {name: self.passive_joints[name] for name in names if name in self.passive_joints}

    def wheels(self) -> list[str]:
        return [name for name, joint in self.joints.items() if joint.position is None and self.links]

    def ancestry(self, link: str) -> list[str]:
        """The links from the root down to this one."""
        chain = [link]
        while chain[-1] in self.parents and len(chain) <= len(self.parents):
            chain.append(self.parents[chain[-1]])
        return chain[::-1]

    def joints_above(self, link: str) -> list[str]:
        moved_by = {joint.child: name for name, joint in self.all_joints.items()}
        return [moved_by[each] for each in self.ancestry(link) if each in moved_by]

    def depth_first(self) -> list[str]:
        """Limb by limb as in the file, which is MuJoCo's order."""
        place = {link: index for index, link in enumerate(self.parents)}
        chains = {name: self.ancestry(joint.child) for name, joint in self.joints.items()}
        return sorted(self.joints, key=lambda name: [place.get(each, -1) for each in chains[name]])

    def breadth_first(self) -> list[str]:
        """Level by level with siblings by name, which is Isaac's order."""
        chains = {name: self.joints_above(joint.child) for name, joint in self.joints.items()}
        return sorted(self.joints, key=lambda name: (len(chains[name]), chains[name]))
