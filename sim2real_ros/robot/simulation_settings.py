"""The keys under `simulation` in a robot file."""

from typing import Annotated, Literal

import msgspec

from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Section, Vector, doc
from sim2real_ros.robot.cameras import MountedCamera
from sim2real_ros.robot.joints import PerJoint

Base = Literal["fixed", "free"]


class Noise(Section, frozen=True, kw_only=True):
    joint_position: Annotated[NonNegative, doc("Standard deviation, rad.")] = 0.001
    joint_velocity: Annotated[NonNegative, doc("Standard deviation, rad/s.")] = 0.02
    orientation: Annotated[NonNegative, doc("Standard deviation, rad.")] = 0.002
    angular_velocity: Annotated[NonNegative, doc("Standard deviation, rad/s.")] = 0.01
    linear_velocity: Annotated[NonNegative, doc("Standard deviation, m/s.")] = 0.01
    object_position: Annotated[NonNegative, doc("Standard deviation, m.")] = 0.0005
    object_orientation: Annotated[NonNegative, doc("Standard deviation, rad.")] = 0.005
    force: Annotated[NonNegative, doc("Standard deviation, N.")] = 0.2


class Link(Section, frozen=True, kw_only=True):
    delay: Annotated[NonNegative, doc("Seconds each way.")] = 0.0
    jitter: Annotated[NonNegative, doc("Standard deviation of that delay.")] = 0.0
    loss: Annotated[Fraction, doc("Share of messages lost each way.")] = 0.0


class Drive(Section, frozen=True, kw_only=True):
    left: Annotated[list[str], doc("Joints of the left wheels.")]
    right: Annotated[list[str], doc("Joints of the right wheels.")]
    radius: Annotated[Positive, doc("Wheel radius, m.")]
    track: Annotated[Positive, doc("Distance between the sides, m.")]
    kd: Annotated[Positive, doc("Gain of the wheels' velocity loop.")] = 1.0


class SimulatedLidar(Section, frozen=True, kw_only=True):
    beams: Annotated[int, msgspec.Meta(ge=2, le=4096), doc("Spread evenly over `field_of_view`.")] = 180
    field_of_view: Annotated[float, msgspec.Meta(gt=0, le=6.2832), doc("Rad, centred ahead.")] = 6.2832
    range: Annotated[tuple[NonNegative, Positive], doc("Nearest and farthest return, m.")] = (0.05, 8.0)
    noise: Annotated[NonNegative, doc("Standard deviation, m.")] = 0.01
    rate: Annotated[Positive, doc("Scans per second, at most one per tick.")] = 10.0


class SimulatedCamera(Section, frozen=True, kw_only=True):
    xyz: Annotated[Vector, doc("Position in the base frame. It looks along x.")] = (0.0, 0.0, 0.0)
    width: Annotated[int, msgspec.Meta(ge=2, le=4096), doc("Pixels.")] = 64
    height: Annotated[int, msgspec.Meta(ge=2, le=4096), doc("Pixels.")] = 48
    field_of_view: Annotated[float, msgspec.Meta(gt=0, lt=3.1), doc("Horizontal, rad.")] = 1.4


class SimulatedHeightMap(Section, frozen=True, kw_only=True):
    size: Annotated[float, msgspec.Meta(ge=0.5, le=10), doc("Side of a square around the base, m.")] = 2.6
    resolution: Annotated[float, msgspec.Meta(ge=0.01, le=1), doc("Width of a cell, m.")] = 0.04
    noise: Annotated[NonNegative, doc("Standard deviation of a cell's height, m.")] = 0.005
    rate: Annotated[Positive, doc("Maps per second, at most one per tick.")] = 10.0


class Simulation(Section, frozen=True, kw_only=True):
    world: Annotated[str | None, doc("SDF world. Default: a flat floor.")] = None
    step: Annotated[Positive, doc("Longest physics step, s; shortened to divide the period.")] = 0.002
    spawn_height: Annotated[NonNegative, doc("Height of the model's origin at the start, m.")] = 0.0
    joint_damping: Annotated[PerJoint, doc("The part of kd that physics applies implicitly.")] = 0.0
    passive_damping: Annotated[
        PerJoint | None, doc("Replaces the joints' own damping in the model, as when kd includes it.")
    ] = None
    armature: Annotated[
        PerJoint | None, doc("Rotor inertia at the joint, kg m² (kg if it slides). Default: the model's.")
    ] = None
    base: Annotated[
        Base | None,
        doc("`fixed` bolts the robot down. Default: fixed with `arm`, else as the model says, or free."),
    ] = None
    xacro_args: Annotated[dict[str, str | bool | int | float], doc("Arguments of a xacro `model`.")] = {}
    start_spread: Annotated[NonNegative, doc("Largest seeded offset of joints and tilt, rad.")] = 0.02
    command: Annotated[Vector, doc("What the operator asks for: vx, vy, wz.")] = (0.0, 0.0, 0.0)
    duration: Annotated[Positive, doc("Seconds.")] = 20.0
    scenario: Annotated[str | None, doc("Scenario file that replaces `command` and `duration`.")] = None
    noise: Noise = Noise()
    link: Annotated[Link, doc("What the HIL stage injects.")] = Link()
    drive: Annotated[Drive | None, doc("How a twist turns the wheels.")] = None
    footprint: Annotated[Positive | None, doc("Radius within which things collide with it, m.")] = None
    lidar: Annotated[SimulatedLidar | None, doc("Mounted as the top-level `lidar` says.")] = None
    camera: Annotated[SimulatedCamera | None, doc("Only scenarios of `rendered` fidelity have it.")] = None
    cameras: Annotated[dict[str, MountedCamera], doc("Where each of the top-level `cameras` is.")] = {}
    height_map: Annotated[SimulatedHeightMap | None, doc("For `height_scan`. `{}` turns it on.")] = None
    servo_span: Annotated[Positive | None, doc("For `identify`: gain x error that saturates a servo.")] = None
    overlay: Annotated[str | None, doc("A file from `sim2real identify`. It adds to `fitted`.")] = None
    fitted: Annotated[
        dict[str, float], doc("Perturbations that this robot always has. A scenario's come on top.")
    ] = {}

    @property
    def xacro_arguments(self) -> dict[str, str]:
        """As text, with `true` and `false` as xacro spells them."""
        return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in self.xacro_args.items()}


class Overlay(Section, frozen=True, kw_only=True):
    """How the real robot differs from its model."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    robot: Annotated[str, doc("The name of the robot that it was fitted to.")]
    fitted: Annotated[dict[str, float], doc("By the names of perturbations.")]
