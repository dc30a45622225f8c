"""The keys `arm`, `objects` and `episodes` of a robot file. Places are in the base frame."""

from typing import Annotated, Literal

import msgspec

from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Safeguards, Section, Vector, doc
from sim2real_ros.robot.joints import PerJoint

GripperType = Literal["float_array", "float64", "joint_state", "joint_trajectory"]


class Tool(Section, frozen=True, kw_only=True):
    link: Annotated[str, doc("The link of `model` that carries it.")]
    xyz: Annotated[Vector, doc("The tool's point in that link's frame, m.")] = (0.0, 0.0, 0.0)
    rpy: Annotated[Vector, doc("Its axes in that frame.")] = (0.0, 0.0, 0.0)
    goal_xyz: Annotated[Vector | None, doc("The point there that a task's goal is for. Default: `xyz`.")] = (
        None
    )
    radius: Annotated[NonNegative, doc("Of a ball around it and its load, which `keep_out` applies to.")] = (
        0.0
    )


class Gripper(Section, frozen=True, kw_only=True):
    joints: Annotated[list[str], doc("Those of `joints` that are the gripper's.")]
    open: Annotated[PerJoint, doc("Their positions when it is open.")]
    closed: Annotated[PerJoint, doc("And when it is closed on nothing.")]
    type: Annotated[GripperType, doc("The message of positions on `topics.gripper`.")] = "float_array"


class Box(Section, frozen=True, kw_only=True):
    min: Annotated[Vector, doc("Least x, y and z, m.")]
    max: Annotated[Vector, doc("Largest x, y and z, m.")]


class Arm(Safeguards, frozen=True, kw_only=True):
    tool: Tool
    compensates_gravity: Annotated[
        bool, doc("The driver holds up the arm's weight, as an industrial one does.")
    ]
    gripper: Gripper | None = None
    workspace: Annotated[Box | None, doc("The tool stays inside.")] = None
    keep_out: Annotated[dict[str, Box], doc("By name. No link may enter.")] = {}
    table: Annotated[float | None, doc("The height that every link stays above, m.")] = None
    self_collision: Annotated[bool, doc("Keep the links of `model` from touching each other.")] = True
    may_touch: Annotated[
        list[tuple[str, str]], doc("Pairs of links that may touch, or a link and `table` or a zone.")
    ] = []
    margin: Annotated[float, msgspec.Meta(ge=0.001, le=1), doc("Metres kept from all of these.")] = 0.01
    stopping_time: Annotated[
        float,
        msgspec.Meta(gt=0, le=2),
        doc("A stop takes the arm as far as its speed does in so many seconds."),
    ] = 0.15
    tool_speed: Annotated[Positive | None, doc("Targets are slowed to this, m/s.")] = None
    force: Annotated[Positive | None, doc("Largest force on `topics.wrench`, N.")] = None
    singularity: Annotated[
        Annotated[float, msgspec.Meta(gt=1, le=1e6)] | None, doc("Largest condition number of the Jacobian.")
    ] = None
    retreat: Annotated[NonNegative, doc("Metres that the tool rises before it goes to `start.pose`.")] = 0.1


class TrackedObject(Section, frozen=True, kw_only=True):
    topic: Annotated[str | None, doc("geometry_msgs/PoseStamped. Default: objects/NAME.")] = None
    frame: Annotated[str | None, doc("On a site, its frame in TF, in place of the topic.")] = None
    timeout: Annotated[Positive, doc("Seconds until its pose on the topic is unknown.")] = 0.5


class Episodes(Safeguards, frozen=True, kw_only=True):
    timeout: Annotated[Positive, doc("Seconds after which an episode has failed.")]
    between: Annotated[
        Literal["start_pose", "incumbent"], doc("Between episodes it waits at `start.pose`, or is driven on.")
    ] = "start_pose"
    min_success: Annotated[
        Fraction, doc("The share that must succeed in external HIL. A canary uses it too.")
    ] = 0.8
