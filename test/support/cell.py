"""Arms whose geometry can be worked out by hand, and a supervisor with one of them behind it."""

import itertools
import math

import numpy as np
import yaml

from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import PoseSample, WrenchSample
from sim2real_ros.robot.transforms import Transform
from support.bench import ALWAYS, Bench
from support.files import ROOT, write_policy, write_yaml
from support.models import INERTIAL
from support.samples import joints, targets

PICKER = ROOT / "config" / "robots" / "picker.yaml"
# The gantry's hand is a ball of this radius, and its tool is the ball's centre.
BALL = 0.02
HOME = (0.0, 0.0, 0.3)
GANTRY = {
    "format": 1,
    "name": "gantry",
    "model": "gantry.urdf",
    "joints": {name: {"position": [-1, 1], "velocity": 50} for name in ("x", "y", "z", "grip")},
    "arm": {
        "tool": {"link": "hand"},
        "compensates_gravity": True,
        "gripper": {"joints": ["grip"], "open": 0.04, "closed": 0},
        "workspace": {"min": [-0.6, -0.6, -0.1], "max": [0.6, 0.6, 0.6]},
        # Thinner than a tick's travel.
        "keep_out": {"wall": {"min": [0.3, -0.2, 0], "max": [0.302, 0.2, 0.4]}},
        "table": 0,
    },
    "topics": {"wrench": "wrench"},
    "command": {"timeout": 0.25},
    "start": {"pose": [*HOME, 0.04], "kp": 1000, "kd": 50, "speed": 1},
    "safe_command": {"mode": "hold", "kd": 50},
    "handover": {"blend": 0},
}
_SLIDE = """<link name="{child}">{body}</link>
<joint name="{name}" type="prismatic"><parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>
<limit lower="-1" upper="1" effort="500" velocity="50"/></joint>"""


def merged(tree, changes):
    """Sections are changed key by key, and None removes a key."""
    both = {key: tree[key] | e if isinstance(tree.get(key), dict) and e else e for key, e in changes.items()}
    return {
        key: {k: v for k, v in e.items() if v is not None} if isinstance(e, dict) else e
        for key, e in (tree | both).items()
    }


def gantry_file(folder, **changes):
    light, ball = (
        INERTIAL.format(1, 0.01),
        f'<collision><geometry><sphere radius="{BALL}"/></geometry></collision>',
    )
    slides = [
        ("x", "base_link", "bridge", "1 0 0", light),
        ("y", "bridge", "sled", "0 1 0", light),
        ("z", "sled", "hand", "0 0 1", light + ball),
        ("grip", "hand", "finger", "0 1 0", light),
    ]
    parts = (dict(zip(("name", "parent", "child", "axis", "body"), each, strict=True)) for each in slides)
    text = "".join(_SLIDE.format(**each) for each in parts)
    (folder / "gantry.urdf").write_text(
        f'<robot name="g"><link name="base_link">{light}</link>{text}</robot>'
    )
    return write_yaml(folder / "gantry.yaml", merged(GANTRY, changes))


def picker_file(folder, **changes):
    robot = yaml.safe_load(PICKER.read_text())
    robot["model"] = str(PICKER.parent / robot["model"])
    robot["simulation"]["scenario"] = str(PICKER.parent / robot["simulation"]["scenario"])
    return write_yaml(folder / "picker.yaml", merged(robot, changes))


def picker_tool(position):
    """From the lengths in picker.sdf."""
    pan, angles = position[0], np.cumsum(position[1:4])
    out = 0.25 * math.sin(angles[0]) + 0.25 * math.cos(angles[1]) - 0.122 * math.sin(angles[2])
    up = 0.16 + 0.25 * math.cos(angles[0]) - 0.25 * math.sin(angles[1]) - 0.122 * math.cos(angles[2])
    return np.array([out * math.cos(pan), out * math.sin(pan), up])


def pose(x, y, z, rpy=(0, 0, 0)):
    return Transform((x, y, z), rotations.from_rpy(*rpy))


def to(x, y, z, grip=0.04):
    return targets(x, y, z, grip, kp=1000, kd=50)


class Cell(Bench):
    """The joints go half of the way to their targets in each tick. `path` holds where they were."""

    def __init__(self, path, world=(), at=None, **options):
        robot = load_robot(path)
        self.position = np.array(robot.start_pose if at is None else at, float)
        self.path, self.velocity, self.follows = [], 0 * self.position, True
        stay = targets(*robot.start_pose, kp=10)
        usual = {CANDIDATE: stay, INCUMBENT: stay, "force": 0.0, "goal": None, "episode": None}
        super().__init__(robot, usual | {"has_velocity": True} | dict(world), **options)

    def _samples(self):
        step = (self.last[0] - self.position) / 2 if self.last is not None and self.follows else 0
        self.position = self.position + step
        self.velocity = 0 * self.position + step / (self.period / 1e9)
        self.path.append(self.position)
        for force, sequence, _ in self._each("force"):
            yield "wrench", WrenchSample(self.now, (0.0, 0.0, force), (0.0, 0.0, 0.0)), sequence
        for goal, sequence, _ in self._each("goal"):
            yield "task_goal", PoseSample(self.now, "", pose(*goal)), sequence
        velocity = {True: self.velocity, False: (), "zeros": 0 * self.position}[self.world["has_velocity"]]
        yield "joint_states", joints(self.now, self.position, self.robot.joints, velocity), self.ticks

    def until(self, authority, most=400, **changes):
        self.world |= changes
        assert any(self.tick() == authority for _ in range(most)), self.status

    def glide(self, role, end, ticks=40):
        """That policy asks for a straight line from here."""
        start, begun = self.position.copy(), self.ticks

        def command(tick):
            along = end.copy()
            along[0] = start + (end[0] - start) * min((tick - begun) / ticks, 1)
            return along

        self.world[role] = command

    def say(self, word):
        return self.guard.on_word(word, self.now)

    @property
    def sources(self):
        return [source for source, _ in itertools.groupby(each.source for each in self.sent)]


def gantry(folder, world=(), options=(), **changes):
    return Cell(gantry_file(folder, **({"canary": ALWAYS} | changes)), world, **dict(options))


def reaching_policy(folder, name, offset=(0, 0, 0)):
    """For the gantry: it closes the gripper and goes to the goal, or by so much beside it."""
    keys = {"joints": ["x", "y", "z", "grip"], "rate": 20}
    keys["observations"] = [{"term": "goal_pose", "rotation": "none"}]
    keys["actions"] = [{"type": "tool", "axes": ["x", "y", "z"], "relative_to": "zero"}, {"type": "gripper"}]
    keys["actions"] = [each | {"kp": 1000, "kd": 50} for each in keys["actions"]]
    return write_policy(folder, name, np.eye(3, 4), [*offset, 0], **keys)
