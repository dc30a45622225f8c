"""What a scenario can change about the robot and its world, as values or as spreads to draw from."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_args

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Section, doc
from sim2real_ros.files.yaml_tree import Scalar
from sim2real_ros.robot.description import Robot, with_overlay

Delay = Annotated[float, msgspec.Meta(ge=0, le=10)]
Factor = Annotated[float, msgspec.Meta(ge=0, le=100)]
Small = Annotated[float, msgspec.Meta(ge=-1, le=1)]
Metres = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]
Spacing = Annotated[float, msgspec.Meta(ge=0.1, le=100)]
Several = Annotated[int, msgspec.Meta(ge=0, le=100)]
Rise = Annotated[float, msgspec.Meta(ge=0, le=1)]
_DRAWS = 5


class Perturbations(Section, frozen=True, kw_only=True):
    actuator_delay: Annotated[Delay, doc("Seconds from a command's arrival to the motors.")] = 0.0
    actuator_jitter: Annotated[Delay, doc("Standard deviation of that delay.")] = 0.0
    delay_step: Annotated[Delay, doc("Seconds by which that delay rises during the run.")] = 0.0
    delay_step_time: Annotated[NonNegative, doc("Seconds until it does.")] = 0.0
    link_delay: Annotated[Delay | None, doc("Seconds each way. In HIL the default is the robot's.")] = None
    link_jitter: Annotated[Delay | None, doc("Standard deviation of that delay.")] = None
    link_loss: Annotated[Fraction | None, doc("Share of messages lost each way.")] = None
    clock_offset: Annotated[
        float, msgspec.Meta(ge=-1e9, le=1e9), doc("HIL: seconds that the bench's clock is ahead.")
    ] = 0.0
    clock_drift: Annotated[
        float, msgspec.Meta(ge=-0.01, le=0.01), doc("HIL: how much faster it runs, in s/s.")
    ] = 0.0
    start_spread: Annotated[NonNegative, doc("Factor on the robot file's spread of start states.")] = 1.0
    start_x: Annotated[Metres, doc("Position at the start, m.")] = 0.0
    start_y: Annotated[Metres, doc("The same, to the left.")] = 0.0
    start_yaw: Annotated[float, doc("Heading at the start, rad.")] = 0.0
    push_force: Annotated[NonNegative, doc("Newtons, for 0.1 s, in a seeded level direction.")] = 0.0
    push_interval: Annotated[float, msgspec.Meta(ge=0.2), doc("Mean seconds between such pushes.")] = 3.0
    floor_friction: Annotated[NonNegative | None, doc("Friction coefficient of the world's surfaces.")] = None
    patch_friction: Annotated[NonNegative | None, doc("That of strips across the x axis, 2 mm thick.")] = None
    patch_size: Annotated[Spacing, doc("Width of a strip, and of the gap to the next, m.")] = 1.0
    slope: Annotated[Small, doc("The floor rises along x by this angle, rad.")] = 0.0
    bump_height: Annotated[float, msgspec.Meta(ge=0, le=0.15), doc("Of ridges across the x axis, m.")] = 0.0
    bump_spacing: Annotated[Spacing, doc("Mean metres between them.")] = 1.0
    stair_height: Annotated[Rise, doc("Stairs lead up from the start on all sides. Of one step, m.")] = 0.0
    stair_drop: Annotated[Rise, doc("The same for stairs that lead down. With both, they come second.")] = 0.0
    stair_depth: Annotated[Spacing, doc("Of one tread, m.")] = 0.3
    stair_count: Annotated[int, msgspec.Meta(ge=1, le=100), doc("Steps in a flight.")] = 6
    step_height: Annotated[Rise, doc("The floor is squares of seeded heights up to this, m.")] = 0.0
    roughness: Annotated[Rise, doc("The floor is seeded hills up to this height, m.")] = 0.0
    step_size: Annotated[Spacing, doc("Width of a square, m. A hill is 4 to 8 times as wide.")] = 0.5
    level_start: Annotated[Spacing, doc("Metres from the start to those stairs, squares or hills.")] = 1.0
    height_field_scale: Annotated[Factor, doc("Factor on the heights of the `height_field`.")] = 1.0
    mass_scale: Annotated[float, msgspec.Meta(ge=0.1, le=10), doc("Factor on every link's mass.")] = 1.0
    payload: Annotated[NonNegative, doc("Kilograms fixed to the base, or to an arm's tool.")] = 0.0
    payload_x: Annotated[Metres, doc("How far ahead of the base's centre of mass, m.")] = 0.0
    payload_z: Annotated[Metres, doc("How far above it, m.")] = 0.1
    payload_time: Annotated[NonNegative, doc("Seconds until the payload is put on.")] = 0.0
    joint_stiffness: Annotated[Factor, doc("Factor on the stiffness that the motors apply.")] = 1.0
    joint_damping: Annotated[Factor, doc("Factor on the damping that they apply.")] = 1.0
    joint_drag: Annotated[NonNegative, doc("Viscous friction added to each joint, N m s/rad.")] = 0.0
    joint_friction: Annotated[NonNegative, doc("Coulomb friction added to each joint, N m.")] = 0.0
    stribeck_friction: Annotated[NonNegative, doc("What comes on top of that at rest, N m.")] = 0.0
    stribeck_speed: Annotated[Positive, doc("The speed by which 63% of that is gone, rad/s.")] = 0.2
    load_friction: Annotated[Fraction, doc("Friction as a share of the motor's torque.")] = 0.0
    outer_load_friction: Annotated[Fraction, doc("Friction as a share of the load's torque.")] = 0.0
    stribeck_load_friction: Annotated[Fraction, doc("The further share of that at rest.")] = 0.0
    armature: Annotated[NonNegative, doc("The rotor's inertia as the joint feels it, kg m².")] = 0.0
    back_emf: Annotated[NonNegative, doc("Torque that a powered motor loses with speed, N m s/rad.")] = 0.0
    current_limit: Annotated[Fraction | None, doc("Share of the torque limit after `back_emf`.")] = None
    torque_limit: Annotated[Factor, doc("Factor on the limit alone.")] = 1.0
    left_wheel_scale: Annotated[Factor, doc("A base's left wheels roll so many times as far as meant.")] = 1.0
    right_wheel_scale: Annotated[Factor, doc("The same on the right. A worn wheel is below 1.")] = 1.0
    drive_lag: Annotated[Delay, doc("Time constant with which its driver follows a twist, s.")] = 0.0
    track_scale: Annotated[Spacing, doc("Its true track over the one that its driver assumes.")] = 1.0
    motor_strength: Annotated[Factor, doc("Factor on torque and on its limit.")] = 1.0
    battery_sag: Annotated[Fraction, doc("Share of the strength that is lost evenly over the run.")] = 0.0
    thermal_derating: Annotated[Fraction, doc("Share that a hot motor loses.")] = 0.0
    thermal_time: Annotated[Positive, doc("Seconds at a third of its torque limit that make it hot.")] = 20.0
    sensor_noise: Annotated[NonNegative, doc("Factor on the robot file's noise.")] = 1.0
    imu_bias: Annotated[Small, doc("Error of the measured pitch, rad.")] = 0.0
    gyro_bias: Annotated[Small, doc("Error of the angular velocity on each axis, rad/s.")] = 0.0
    joint_bias: Annotated[Fraction, doc("Largest seeded error of an encoder's zero, rad.")] = 0.0
    odometry_bias: Annotated[Small, doc("Share by which odometry overstates motion.")] = 0.0
    range_bias: Annotated[Small, doc("Metres added to every lidar return.")] = 0.0
    height_map_bias: Annotated[Small, doc("Metres added to every height of the height map.")] = 0.0
    height_map_shift: Annotated[Small, doc("Metres by which that map is out of place along x.")] = 0.0
    timestamp_drift: Annotated[Fraction, doc("How fast samples grow older than their stamps, s/s.")] = 0.0
    packet_loss: Annotated[Fraction, doc("Share of each sensor's messages that are dropped.")] = 0.0
    occlusion: Annotated[Fraction, doc("Share of the lidar's and camera's view that is covered.")] = 0.0
    failure_time: Annotated[NonNegative, doc("Seconds until the next three failures begin.")] = 2.0
    dead_beams: Annotated[Fraction, doc("Share of the lidar's beams that fail.")] = 0.0
    stuck_encoders: Annotated[Several, doc("How many joints keep reporting one position.")] = 0
    imu_outage: Annotated[NonNegative, doc("Seconds for which the IMU is silent.")] = 0.0
    object_mass_scale: Annotated[Spacing, doc("Factor on the mass of each of the scenario's `objects`.")] = (
        1.0
    )
    object_friction_scale: Annotated[Factor, doc("Factor on their friction.")] = 1.0
    object_bias: Annotated[Fraction, doc("Metres that their poses are off, in a seeded level direction.")] = (
        0.0
    )
    inference_time: Annotated[Delay, doc("Mean seconds that a policy with chunks or a server takes.")] = 0.0
    inference_jitter: Annotated[Delay, doc("Standard deviation of that time.")] = 0.0
    camera_shift: Annotated[Fraction, doc("Metres that each named camera is off, in a seeded direction.")] = (
        0.0
    )
    camera_turn: Annotated[Fraction, doc("Rad that it is turned, about a seeded axis.")] = 0.0
    camera_noise: Annotated[Fraction, doc("Standard deviation of its pixels, which go from 0 to 1.")] = 0.0
    camera_delay: Annotated[Delay, doc("Seconds that its images are older than their stamps.")] = 0.0
    frozen_cameras: Annotated[Several, doc("How many keep sending one image after `failure_time`.")] = 0
    light_spread: Annotated[Fraction, doc("How far the light's seeded direction and colour are off.")] = 0.0
    texture: Annotated[Fraction, doc("Strength of a seeded pattern of colours on the world.")] = 0.0
    layout_shift: Annotated[Factor, doc("Each movable model is up to so many metres out of place.")] = 0.0
    obstacles: Annotated[Several, doc("Boxes of 0.4 m that were left standing about.")] = 0
    lighting: Annotated[Factor, doc("Factor on every light. Only cameras and a rendered lidar see it.")] = 1.0
    people: Annotated[Several, doc("People who cross the robot's way, and step around it.")] = 0
    moving_objects: Annotated[Several, doc("Carts that cross its way, and do not.")] = 0
    walking_speed: Annotated[Factor, doc("Of both, m/s.")] = 0.8
    contact_force: Annotated[NonNegative, doc("Newtons with which either presses on the robot.")] = 40.0


USUAL = Perturbations()
_FIELDS = {field.name: field for field in msgspec.structs.fields(Perturbations)}
# A world's contract names these kinds.
KINDS = {
    "delay": "actuator_delay actuator_jitter link_delay link_jitter link_loss clock_offset clock_drift "
    "delay_step delay_step_time inference_time inference_jitter",
    "start": "start_spread start_x start_y start_yaw",
    "pushes": "push_force push_interval",
    "traction": "floor_friction",
    "terrain": "patch_friction patch_size slope bump_height bump_spacing stair_height stair_drop "
    "stair_depth stair_count step_height roughness step_size level_start height_field_scale",
    "load": "mass_scale payload payload_x payload_z payload_time",
    "motors": "joint_stiffness joint_damping joint_drag motor_strength battery_sag thermal_derating "
    "thermal_time joint_friction stribeck_friction stribeck_speed load_friction armature back_emf "
    "torque_limit left_wheel_scale right_wheel_scale track_scale drive_lag outer_load_friction "
    "stribeck_load_friction current_limit",
    "sensors": "sensor_noise imu_bias gyro_bias joint_bias odometry_bias range_bias timestamp_drift "
    "packet_loss occlusion failure_time dead_beams stuck_encoders imu_outage height_map_bias "
    "height_map_shift camera_shift camera_turn camera_noise camera_delay frozen_cameras light_spread texture",
    "objects": "object_mass_scale object_friction_scale object_bias",
    "layout": "layout_shift",
    "clutter": "obstacles",
    "lighting": "lighting",
    "crowd": "people moving_objects walking_speed contact_force",
}
KIND_OF = {name: kind for kind, names in KINDS.items() for name in names.split()}


class Measured(Section, frozen=True, kw_only=True):
    samples: Annotated[list[float] | None, doc("Measured values, of which each episode draws one.")] = None
    mean: Annotated[float | None, doc("Or a normal distribution, cut at the perturbation's limits.")] = None
    deviation: Annotated[NonNegative | None, doc("Its standard deviation.")] = None


Spread = float | list[float] | Measured


def _plain(kind: Any) -> Any:
    """The type of a field without its description, and without None."""
    inner, *notes = get_args(kind)
    if type(None) in get_args(inner):
        return get_args(inner)[0]
    return Annotated[(inner, *notes[:-1])] if notes[:-1] else inner


def _spread_field(field: msgspec.structs.FieldInfo) -> tuple[str, Any, Any]:
    value = _plain(field.type)
    # Not a tuple: in a union with a bounded number, that corrupts msgspec's memory.
    pair: Any = Annotated[list[value], msgspec.Meta(min_length=2, max_length=2)]  # type: ignore[valid-type]
    options = value | pair | Measured
    kind = options | None if field.default is None else options
    return field.name, Annotated[kind, get_args(field.type)[-1]], field.default


# As in a file: each perturbation is a value, a range [low, high] or a `Measured`.
Spreads: Any = msgspec.defstruct(
    "Spreads", [*map(_spread_field, _FIELDS.values())], bases=(Section,), frozen=True, kw_only=True
)


def unusual(perturbations: Section) -> dict[str, Spread]:
    """Those values or spreads that are not at their default."""
    values = msgspec.structs.asdict(perturbations)
    return {name: value for name, value in values.items() if value != getattr(USUAL, name)}


def unusual_values(perturbations: Perturbations) -> dict[str, float]:
    return {name: getattr(perturbations, name) for name in unusual(perturbations)}


def stream(seed: int, name: str) -> np.random.Generator:
    """One for each purpose, so that changing one perturbation leaves the others' draws alone."""
    return np.random.default_rng([seed, _DRAWS, zlib.crc32(name.encode())])


def limits_of(name: str) -> tuple[float, float]:
    notes = get_args(_plain(_FIELDS[name].type))[1:]
    lowest = max((each.gt + 1e-9 if each.ge is None else each.ge for each in notes), default=-1e9)
    return lowest, min((1e9 if each.le is None else each.le for each in notes), default=1e9)


def is_count(name: str) -> bool:
    return isinstance(_FIELDS[name].default, int)


def check_spreads(spreads: Section, where: str, key: str = "perturbations") -> None:
    for name, spread in unusual(spreads).items():
        place, (lowest, highest) = f"{where}: `{key}.{name}`", limits_of(name)
        if isinstance(spread, list) and (len(spread) != 2 or spread[0] > spread[1]):
            raise InputError(f"{place} is no range. Write [lowest, highest].")
        if not isinstance(spread, Measured):
            continue
        normal = [each for each in (spread.mean, spread.deviation) if each is not None]
        if len(normal) != (0 if spread.samples else 2):
            raise InputError(f"{place} is no distribution. Give `samples`, or `mean` and `deviation`.")
        if any(not lowest <= value <= highest for value in spread.samples or normal[:1]):
            raise InputError(f"{place} has a value outside {lowest:g} to {highest:g}. Are the units SI?")


def _drawn(name: str, spread: Any, seed: int) -> float:
    if not isinstance(spread, list | Measured):
        return spread
    random = stream(seed, name)
    if isinstance(spread, list):
        low, high = spread
        value = random.integers(low, high, endpoint=True) if is_count(name) else random.uniform(low, high)
    elif spread.samples:
        value = random.choice(spread.samples)
    else:
        value = np.clip(random.normal(spread.mean or 0.0, spread.deviation or 0.0), *limits_of(name))
    return round(float(value)) if is_count(name) else float(value)


def draw(spreads: Section, seed: int) -> dict[str, float]:
    return {name: _drawn(name, spread, seed) for name, spread in unusual(spreads).items()}


def changed(perturbations: Perturbations, changes: Mapping[str, float | None]) -> Perturbations:
    return msgspec.structs.replace(perturbations, **changes)


def on_twin(given: Perturbations, robot: Robot) -> Perturbations:
    """On top of what was fitted to the robot: factors multiply, amounts add, and settings replace."""
    changes = {}
    for name, fitted in with_overlay(robot).settings.simulation.fitted.items():
        where = f"{robot.path} or its overlay: `fitted.{name}`"
        if name not in _FIELDS or is_count(name):
            raise InputError(f"{where} is no perturbation that can be fitted. {suggest(name, _FIELDS)}")
        lowest, highest = limits_of(name)
        if not lowest <= fitted <= highest:
            raise InputError(f"{where} is {fitted:g}. Write {lowest:g} to {highest:g}, in SI units.")
        value, usual = getattr(given, name), getattr(USUAL, name)
        if value == usual:
            changes[name] = fitted
        elif usual in (0, 1) and name != "payload_x":
            changes[name] = min(max(value * fitted if usual else value + fitted, lowest), highest)
    return changed(given, changes)


def changes_to_the_robot(given: Mapping[str, Spread | None]) -> list[str]:
    """Those that make it another robot, and maybe an easier one. The rest only disturb it."""
    ours = (name for name in given if KIND_OF.get(name) in ("traction", "load", "motors", "objects"))
    return sorted(name for name in ours if given[name] != getattr(USUAL, name))


def on_top_of(name: str, fitted: float, whole: float) -> float:
    """What a scenario must say for `whole` to come out on that twin, as far as it can."""
    usual = getattr(USUAL, name)
    if usual in (0, 1) and name != "payload_x":
        whole = whole / (fitted or 1.0) if usual else whole - fitted
    return float(np.clip(whole, *limits_of(name)))


def read_assignments(assignments: Sequence[str]) -> dict[str, float]:
    """The values of `--set NAME=VALUE` arguments."""
    changes: dict[str, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name not in _FIELDS:
            raise InputError(f"--set {assignment}: `{name}` is no perturbation. {suggest(name, _FIELDS)}")
        if name in changes:
            raise InputError(f"--set gives `{name}` twice. Keep one.")
        value = Scalar(text).number()
        if value is None or not abs(value) <= 1e9:
            raise InputError(f"--set {assignment}: write a number in SI units, such as {name}=0.04.")
        try:
            whole = is_count(name) and value == int(value)
            changes[name] = msgspec.convert(int(value) if whole else float(value), _FIELDS[name].type)
        except msgspec.ValidationError as error:
            text = str(error).replace("`float`", "a number").replace("`int`", "a whole number")
            raise InputError(f"--set {assignment}: {text}.") from error
    return changes
