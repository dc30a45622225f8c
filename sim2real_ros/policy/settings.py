"""The keys of a policy contract."""

from typing import Annotated, Any, Literal

import msgspec

from sim2real_ros.files.schema import Count, Delay, NonNegative, Positive, Safeguards, Section, Vector, doc
from sim2real_ros.policy.tracking.settings import Motion
from sim2real_ros.robot.joints import PerJoint

Axis = Literal["vx", "vy", "wz"]
ToolAxis = Literal["x", "y", "z", "rx", "ry", "rz", "qx", "qy", "qz", "qw"]
RotationForm = Literal[
    "quaternion", "rotation_vector", "rpy", "yaw", "matrix", "columns", "rows", "last_rows", "none"
]
Age = Annotated[int, msgspec.Meta(ge=0, le=1000)]
Index = Annotated[int, msgspec.Meta(ge=0)]
Frames = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class Grid(Section, frozen=True, kw_only=True):
    size: Annotated[tuple[NonNegative, NonNegative] | None, doc("Length along x and width along y, m.")] = (
        None
    )
    resolution: Annotated[Positive | None, doc("Metres between points, with `size`.")] = None
    x: Annotated[list[float] | None, doc("Or the points' distances ahead, in the model's order.")] = None
    y: Annotated[list[float] | None, doc("And their distances to the left.")] = None
    centre: Annotated[tuple[float, float], doc("Added to every point's x and y.")] = (0.0, 0.0)
    ordering: Annotated[Literal["xy", "yx"], doc("`xy`: x changes from one value to the next. `yx`: y does.")]


class Term(Section, frozen=True, kw_only=True):
    term: Annotated[str, doc("A built-in term, or the name of a `sim2real_ros.terms` entry point.")]
    clip: Annotated[tuple[float, float] | None, doc("Range of the value, applied first.")] = None
    offset: Annotated[float | list[float], doc("Subtracted after `clip`.")] = 0.0
    scale: Annotated[PerJoint, doc("Factor, applied last: one, or one per value or joint.")] = 1.0
    history: Annotated[Frames | None, doc("This term's own frames, with `history_layout: term`.")] = None
    input: Annotated[str | None, doc("The model input that takes it, if there are several.")] = None
    joints: Annotated[list[str] | None, doc("Joint terms: which, in order. Default: the contract's.")] = None
    zeroed: Annotated[list[str] | None, doc("Joint terms: joints that read 0, such as wheels.")] = None
    relative: Annotated[bool | None, doc("`joint_position`: subtract `default_pose`. Default: true.")] = None
    frame: Annotated[Literal["body", "world"] | None, doc("Velocities, `grid`. Default: body.")] = None
    at: Annotated[Vector | None, doc("`linear_velocity`, `height_scan`: from where on the base.")] = None
    order: Annotated[Literal["xyzw", "wxyz"] | None, doc("Of a quaternion. Required with one.")] = None
    axes: Annotated[list[Axis] | None, doc("`command`: which, in order. Default: all.")] = None
    period: Annotated[Positive | None, doc("`phase`: seconds per cycle.")] = None
    start: Annotated[NonNegative | None, doc("`phase`: the clock at the first tick, s. Default: 0.")] = None
    standing_below: Annotated[NonNegative | None, doc("`phase`: zeros under this command norm.")] = None
    standing_at: Annotated[float | None, doc("`phase`: or every clock at this share of a cycle.")] = None
    shifts: Annotated[list[float] | None, doc("`phase`: a clock for each, ahead by this share.")] = None
    cosine_first: Annotated[bool | None, doc("`phase`: the cosines come before the sines.")] = None
    values: Annotated[list[float] | None, doc("`constant`: the values.")] = None
    count: Annotated[Count | None, doc("`scan`: beams. `path`: points.")] = None
    angles: Annotated[
        tuple[float, float] | None, doc("`scan`: first and last bearing. Default: a circle.")
    ] = None
    max_range: Annotated[Positive | None, doc("Ranges, depths and heights: the largest value, m.")] = None
    spacing: Annotated[Positive | None, doc("`path`: metres between points.")] = None
    form: Annotated[Literal["xy", "xy_yaw", "polar"] | None, doc("`goal`. Default: xy.")] = None
    size: Annotated[tuple[Count, Count, Count] | None, doc("`camera`: height, width, channels.")] = None
    camera: Annotated[str | None, doc("`camera`: its name in the robot file's `cameras`.")] = None
    crop: Annotated[
        tuple[Index, Index, Count, Count] | None,
        doc("`camera`: top, left, height and width, before resizing."),
    ] = None
    resize: Annotated[
        Literal["nearest", "bilinear", "area", "pad"] | None,
        doc("`camera`: see vision.md. Default: nearest."),
    ] = None
    flip: Annotated[
        Literal["rows", "columns", "both"] | None, doc("`camera`: reverse them. Both is a half turn.")
    ] = None
    channel_order: Annotated[Literal["rgb", "bgr"] | None, doc("`camera`. Default: rgb.")] = None
    mean: Annotated[list[float] | None, doc("`camera`: subtracted from each channel.")] = None
    std: Annotated[list[Positive] | None, doc("`camera`: each channel is then divided by this.")] = None
    layout: Annotated[Literal["chw", "hwc"] | None, doc("`camera`. Default: chw.")] = None
    no_return: Annotated[float | None, doc("`camera`: the depth of a hole. Default: `max_range`.")] = None
    names: Annotated[list[str] | None, doc("`estimates`: which, in order. Default: all.")] = None
    grid: Annotated[Grid | None, doc("`height_scan`: where the ground is measured.")] = None
    object: Annotated[str | None, doc("`object_pose`: its name in the robot file's `objects`.")] = None
    position: Annotated[bool | None, doc("Pose terms: x, y and z come first. Default: true.")] = None
    rotation: Annotated[RotationForm | None, doc("Pose terms: see arms.md. Default: quaternion.")] = None
    unique: Annotated[bool | None, doc("Pose terms: negate a quaternion whose w is negative.")] = None
    near: Annotated[
        Vector | None, doc("Pose terms: of a turn's two rotation vectors, the one nearer to this.")
    ] = None
    minus: Annotated[
        str | None, doc("Pose terms: less that of `tool`, `goal` or an object, in base axes.")
    ] = None
    seen_from: Annotated[str | None, doc("Pose terms: in the frame of `tool`, `goal` or an object.")] = None
    params: Annotated[dict[str, Any] | None, doc("Passed to a term of your own.")] = None


class Recurrent(Section, frozen=True, kw_only=True):
    input: Annotated[str, doc("The model input that takes the state; zeros at the start.")]
    output: Annotated[str, doc("The model output that gives the next state.")]


class Reference(Section, frozen=True, kw_only=True):
    input: Annotated[list[float], doc("The whole observation, inputs in the order of their first term.")]
    output: Annotated[list[float], doc("What the trained network gave for it.")]


class Network(Section, frozen=True, kw_only=True):
    model: Annotated[str, doc("The ONNX file. Required, unless there is a `server`.")] = ""
    observations: Annotated[list[Term], doc("The terms of one frame, in order.")]
    observation_clip: Annotated[Positive | None, doc("Largest magnitude after scaling.")] = None
    history: Annotated[Frames | list[Age], doc("Frames, or their ages in ticks in the model's order.")] = 1
    history_order: Annotated[
        Literal["newest_first", "oldest_first"] | None, doc("Required with a history of frames.")
    ] = None
    history_layout: Annotated[
        Literal["frame", "term"] | None,
        doc("Whole frames in turn, or each term's history in turn. Required with a history."),
    ] = None
    history_fill: Annotated[Literal["zeros", "first"], doc("The history at the start.")] = "zeros"
    recurrent: Annotated[list[Recurrent], doc("State carried from one inference to the next.")] = []
    output: Annotated[str | None, doc("The output to use, if there are several.")] = None
    references: Annotated[list[Reference], doc("Pairs run in order from a reset, at every load.")] = []


class Estimate(Section, frozen=True, kw_only=True):
    name: Annotated[str, doc("The perturbation that this output estimates.")]
    error: Annotated[NonNegative, doc("90% of the held-out estimates had a smaller error.")]


class Estimator(Network, frozen=True, kw_only=True):
    estimates: Annotated[list[Estimate], doc("One for each output.")]


class Correction(Network, frozen=True, kw_only=True):
    bound: Annotated[PerJoint, doc("Its outputs are clipped to -1 to 1, multiplied by this, and added.")]


class Action(Section, frozen=True, kw_only=True):
    type: Annotated[
        Literal["position", "velocity", "effort", "base_velocity", "tool", "gripper"],
        doc("What the values become."),
    ]
    joints: Annotated[
        list[str] | None,
        doc("The joints of this group. Outputs follow the contract's `joints`. Default: all."),
    ] = None
    axes: Annotated[
        list[Literal[Axis, ToolAxis]] | None,
        doc("`base_velocity`, `tool`: which, in order. Default: all, or x, y, z, rx, ry, rz."),
    ] = None
    scale: Annotated[PerJoint, doc("Target = offset + scale x action.")] = 1.0
    relative_to: Annotated[
        Literal["default_pose", "current_pose", "last_target", "zero"] | None,
        doc("`position`: default_pose unless given. `tool`: required."),
    ] = None
    offset: Annotated[PerJoint, doc("Added to the target.")] = 0.0
    kp: Annotated[PerJoint | None, doc("Stiffness; required for `position`.")] = None
    kd: Annotated[PerJoint | None, doc("Damping; required for `position` and `velocity`.")] = None
    action_min: Annotated[PerJoint | None, doc("Lower limit of the raw action and of `last_action`.")] = None
    action_max: Annotated[PerJoint | None, doc("The upper limit of the raw action.")] = None
    target_min: Annotated[PerJoint | None, doc("The lower limit of the target.")] = None
    target_max: Annotated[PerJoint | None, doc("The upper limit of the target.")] = None
    frame: Annotated[Literal["base", "tool"] | None, doc("`tool`: the axes of a step. Default: base.")] = None
    orientation_weight: Annotated[
        NonNegative | None, doc("`tool`: metres of error that count as one rad. 0: any. Default: 0.3.")
    ] = None
    threshold: Annotated[
        float | None, doc("`gripper`: closed under this, else open. Default: by degrees.")
    ] = None


class Chunk(Section, frozen=True, kw_only=True):
    length: Annotated[Frames, doc("Actions per inference, earliest first.")]
    execute: Annotated[Frames | None, doc("How many are used before the next. Default: all.")] = None
    blend: Annotated[
        Age | None, doc("Ticks over which one chunk fades into the next. Default: as many as it came late.")
    ] = None
    wait: Annotated[bool, doc("Hold still during each inference, and drop no step.")] = False


class Input(Section, frozen=True, kw_only=True):
    shape: Annotated[list[Count] | None, doc("Default: the model's, or else an image's or a vector's.")] = (
        None
    )
    type: Annotated[
        Literal["float32", "float64", "uint8", "int32", "int64", "bool"] | None,
        doc("For a server. Default: uint8 for an image with `scale: 255`, or else float32."),
    ] = None
    key: Annotated[list[str] | None, doc("For a server: its path in nested maps. Default: its name.")] = None


class Prompt(Section, frozen=True, kw_only=True):
    text: Annotated[str | None, doc("Used until the scenario or `topics.prompt` gives another.")] = None
    input: Annotated[str, doc("The input that takes it.")] = "prompt"
    tokens: Annotated[
        dict[str, list[int]],
        doc("For an input of integers: every sentence that it may get, with its tokens."),
    ] = {}


class Pins(Section, frozen=True, kw_only=True):
    metadata: Annotated[str, doc("What the server says of itself, as JSON.")]
    outputs: Annotated[list[list[float]], doc("Its answers to three fixed inputs.")]
    tolerance: Annotated[Positive, doc("Their largest RMS difference.")]


class Server(Section, frozen=True, kw_only=True):
    protocol: Annotated[Literal["openpi", "gr00t", "gr00t_n1.6", "gr00t_n1.5"], doc("See vision.md.")]
    address: Annotated[str, doc("ws://HOST:PORT or wss://HOST:PORT for openpi, tcp://HOST:PORT for GR00T.")]
    timeout: Annotated[float, msgspec.Meta(ge=0.01, le=60), doc("Most seconds for one answer.")] = 1.0
    actions: Annotated[list[str], doc("The keys of the answer, whose columns are joined.")] = msgspec.field(
        default_factory=lambda: ["actions"]
    )
    api_key_variable: Annotated[str | None, doc("The environment variable that holds its key.")] = None
    pins: Annotated[Pins | None, doc("`sim2real bundle` writes these.")] = None


class Watch(Section, frozen=True, kw_only=True):
    calibration: Annotated[str, doc("The file that `sim2real warnings` wrote.")]
    act_above: Annotated[
        float, msgspec.Meta(ge=1), doc("A score of so many times its limit is a rollback or a stop.")
    ] = 3.0


class Confidence(Section, frozen=True, kw_only=True):
    output: Annotated[str, doc("A model output of one value.")]
    minimum: Annotated[float | None, doc("Below this value the policy gives no command.")] = None


class Runtime(Section, frozen=True, kw_only=True):
    provider: Annotated[str, doc("The onnxruntime execution provider.")] = "CPUExecutionProvider"
    provider_options: Annotated[dict[str, str], doc("Passed to the provider.")] = {}
    threads: Annotated[int, msgspec.Meta(ge=1, le=64), doc("Inference threads.")] = 1


class OperatingLimits(Safeguards, frozen=True, kw_only=True):
    delay: Annotated[Delay | None, doc("Most seconds from an observation to the motors.")] = None
    payload: Annotated[NonNegative | None, doc("Most kilograms on top of the robot's model.")] = None
    floor_friction: Annotated[NonNegative | None, doc("Lowest friction coefficient of the floor.")] = None


class ContractFile(Network, frozen=True, kw_only=True):
    """How to feed a policy and what its output means."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("Shown in reports.")]
    rate: Annotated[float, msgspec.Meta(ge=1, le=1000), doc("Ticks per second.")]
    joints: Annotated[list[str], doc("The joints in the order of the model's outputs.")] = []
    default_pose: Annotated[PerJoint, doc("The pose that positions are relative to.")] = 0.0
    actions: Annotated[list[Action], doc("One group for each kind of target.")]
    encoder: Annotated[
        Network | None,
        doc("A model with the keys `model` to `references`. Its output is the term `encoder`."),
    ] = None
    estimator: Annotated[
        Estimator | None,
        doc("A model with those keys too, that infers the robot's condition for the term `estimates`."),
    ] = None
    correction: Annotated[Correction | None, doc("A model whose output is added to the action.")] = None
    chunk: Annotated[Chunk | None, doc("For a model that plans several ticks at once.")] = None
    server: Annotated[Server | None, doc("A policy server, in place of `model`.")] = None
    inputs: Annotated[dict[str, Input], doc("By the terms' `input`. Those with none are `state`.")] = {}
    prompt: Annotated[Prompt | None, doc("For a policy that takes a sentence.")] = None
    watch: Annotated[Watch | None, doc("Warns of a failure.")] = None
    motion: Annotated[Motion | None, doc("For a motion tracker: the clip that it follows.")] = None
    confidence: Confidence | None = None
    operating_limits: Annotated[
        OperatingLimits, doc("What the policy tolerates. Outside them a canary gives it no authority.")
    ] = OperatingLimits()
    runtime: Runtime = Runtime()
    reference_tolerance: Annotated[Positive, doc("Largest error of a reference output.")] = 1e-3


# A contract's further models, each with the keys of a `Network`.
PARTS = ("estimator", "encoder", "correction")


def parts_of(contract: ContractFile) -> dict[str, Network]:
    return {key: part for key in PARTS if (part := getattr(contract, key))}
