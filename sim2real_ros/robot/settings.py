"""The keys of a robot file."""

from typing import Annotated, Any, Literal

import msgspec

from sim2real_ros.files.schema import (
    Count,
    Delay,
    Fraction,
    NonNegative,
    Positive,
    Safeguards,
    Section,
    Share,
    Vector,
    doc,
)
from sim2real_ros.robot.cameras import Camera
from sim2real_ros.robot.cell.settings import Arm, Episodes, TrackedObject
from sim2real_ros.robot.joints import PerJoint
from sim2real_ros.robot.simulation_settings import Simulation

CommandType = Literal[
    "joint_targets", "joint_state", "float_array", "joint_trajectory", "twist", "twist_stamped"
]
CostName = Literal["tracking_error", "time_per_metre", "tilt", "tilt_rate", "effort", "success", "cycle_time"]
Speed = Annotated[float, msgspec.Meta(ge=-20, le=20)]
TWIST_TYPES = ("twist", "twist_stamped")


class JointLimits(Safeguards, frozen=True, kw_only=True):
    position: Annotated[tuple[float, float] | None, doc("Range in rad or m. None for a wheel.")] = None
    velocity: Annotated[Positive | None, doc("Largest velocity target.")] = None
    effort: Annotated[Positive | None, doc("Largest torque or force that a command may imply.")] = None
    wraps: Annotated[bool, doc("Its driver reports it within one turn, as -pi to pi or 0 to 2 pi.")] = False


class Topics(Safeguards, frozen=True, kw_only=True):
    joint_states: Annotated[str, doc("sensor_msgs/JointState.")] = "joint_states"
    imu: Annotated[str, doc("sensor_msgs/Imu.")] = "imu"
    odom: Annotated[str, doc("nav_msgs/Odometry.")] = "odom"
    scan: Annotated[str, doc("sensor_msgs/LaserScan.")] = "scan"
    camera: Annotated[str, doc("sensor_msgs/Image or CompressedImage.")] = "camera/image_raw"
    height_map: Annotated[str, doc("sensor_msgs/PointCloud2 of the ground around the robot.")] = "height_map"
    pose: Annotated[str | None, doc("The base's PoseStamped in the goal's frame. Default: odom.")] = None
    goal: Annotated[str, doc("geometry_msgs/PoseStamped.")] = "goal_pose"
    path: Annotated[str, doc("nav_msgs/Path.")] = "plan"
    operator: Annotated[str, doc("What the operator asks for: Twist or TwistStamped.")] = "cmd_vel"
    command: Annotated[str, doc("What the robot is told, in the form of `command.type`.")] = "robot_command"
    incumbent: Annotated[str, doc("An outside incumbent's commands in a canary.")] = "incumbent/cmd_vel"
    task_goal: Annotated[str, doc("geometry_msgs/PoseStamped: where a tool or an object is to go.")] = (
        "task_goal"
    )
    wrench: Annotated[str | None, doc("geometry_msgs/WrenchStamped at the tool, without its weight.")] = None
    gripper: Annotated[str | None, doc("The gripper's own command topic. Default: it is in `command`.")] = (
        None
    )
    episode: Annotated[str, doc("String: start, success, failure or abort. Read with `episodes`.")] = (
        "episode"
    )
    prompt: Annotated[str, doc("String: the sentence for a policy that takes one.")] = "prompt"
    emergency_stop: Annotated[str | None, doc("Bool, true when pressed, repeated as a heartbeat.")] = None
    permit: Annotated[str | None, doc("Bool, repeated. The candidate drives only while it is true.")] = None
    intervention: Annotated[str | None, doc("Bool, true while an operator has taken over.")] = None
    protective_stop: Annotated[str | None, doc("Bool, true while a safety scanner holds the robot.")] = None
    temperature: Annotated[str | None, doc("sensor_msgs/Temperature, with a frame_id for each motor.")] = None
    battery: Annotated[str | None, doc("sensor_msgs/BatteryState.")] = None


class Site(Safeguards, frozen=True, kw_only=True):
    heartbeat_timeout: Annotated[
        Positive, doc("Silence after which the emergency stop is pressed, and no permit given.")
    ] = 0.5
    reading_timeout: Annotated[Positive, doc("Seconds that a temperature or battery reading is valid.")] = 5.0
    temperature: Annotated[Positive | None, doc("°C above which the candidate may not drive.")] = None
    stop_temperature: Annotated[Positive | None, doc("°C above which the robot stops.")] = None
    battery: Annotated[Fraction | None, doc("Charge below which the candidate may not drive.")] = None
    stop_battery: Annotated[Fraction | None, doc("Charge below which the robot stops.")] = None
    emergency_stops: Annotated[Count, doc("How many publishers must repeat the emergency stop's topic.")] = 1
    rehearsal: Annotated[
        Literal["if_possible", "required", "never"], doc("Whether a candidate must first pass a rehearsal.")
    ] = "if_possible"
    delay: Annotated[Delay | None, doc("For operating limits, where it is not measured. Seconds.")] = None
    payload: Annotated[NonNegative | None, doc("The same for the payload, kg.")] = None
    floor_friction: Annotated[NonNegative | None, doc("The same for the floor's friction.")] = None
    delay_from_efforts: Annotated[bool, doc("False for a driver whose efforts lag behind its positions.")] = (
        True
    )


class Imu(Section, frozen=True, kw_only=True):
    rpy: Annotated[Vector, doc("How the IMU is turned in the base frame.")] = (0.0, 0.0, 0.0)
    quaternion_order: Annotated[
        Literal["xyzw", "wxyz"], doc("`wxyz` for a driver that puts w into the message's x field.")
    ] = "xyzw"
    gyro_frame: Annotated[Literal["sensor", "base", "world"], doc("Frame of angular velocity.")] = "sensor"


class Odometry(Section, frozen=True, kw_only=True):
    velocity_frame: Annotated[Literal["body", "world"], doc("The frame of the twist.")] = "body"


class Lidar(Section, frozen=True, kw_only=True):
    xyz: Annotated[Vector, doc("Position in the base frame.")] = (0.0, 0.0, 0.0)
    rpy: Annotated[Vector, doc("Rotation in the base frame; a roll of pi is upside down.")] = (0.0, 0.0, 0.0)


class HeightMapping(Section, frozen=True, kw_only=True):
    max_gap: Annotated[
        float, msgspec.Meta(gt=0, le=2), doc("Ground that is farther from every point is unknown, m.")
    ] = 0.15
    timeout: Annotated[Positive, doc("Seconds until the map is stale.")] = 1.0


class Tf(Section, frozen=True, kw_only=True):
    topic: Annotated[str, doc("`tf` for a stack in a namespace. Static ones come on TOPIC_static.")] = "/tf"
    base_frame: Annotated[str | None, doc("Default: the file's `base_link`, or else base_link.")] = None
    timeout: Annotated[Positive, doc("Seconds until a transform that is not static is unknown.")] = 0.5


class Navigation(Section, frozen=True, kw_only=True):
    action: Annotated[str, doc("The action that takes the goals.")] = "navigate_to_pose"
    controller: Annotated[
        str | None, doc("The action that runs while the plan is followed, and not in a recovery.")
    ] = "follow_path"
    timeout: Annotated[Positive, doc("Seconds with no new plan and no command until the goal is void.")] = 1.5
    arrival: Annotated[NonNegative, doc("The last metres to a goal, which the incumbent drives.")] = 0.5
    lookahead: Annotated[
        Positive | None, doc("A policy's goal is so many metres along the plan. Default: its end.")
    ] = None


class Commanding(Section, frozen=True, kw_only=True):
    type: Annotated[CommandType, doc("The message on the command topic.")] = "joint_targets"
    interface: Annotated[
        Literal["position", "velocity", "effort"] | None,
        doc("The one target that a message without gains holds. A trajectory's default is position."),
    ] = None
    timeout: Annotated[Positive | None, doc("Seconds of silence until the driver stops by itself.")] = None
    kp: Annotated[PerJoint | None, doc("The driver's own stiffness, where the message has no gains.")] = None
    kd: Annotated[PerJoint | None, doc("The driver's own damping, where the message has no gains.")] = None
    limits_effort: Annotated[
        bool, doc("The driver keeps each joint to its `effort`, as a servo does. Targets then go out uncut.")
    ] = False


class Driver(Section, frozen=True, kw_only=True):
    adapter: Annotated[str, doc("Name of a `sim2real_ros.drivers` entry point.")]
    params: Annotated[dict[str, Any], doc("Handed to the adapter.")] = {}


class Limits(Safeguards, frozen=True, kw_only=True):
    target_margin: Annotated[NonNegative, doc("How far a position target may lie outside the range.")] = 0.5
    kp: Annotated[Positive, doc("Largest stiffness.")] = 1000.0
    kd: Annotated[Positive, doc("Largest damping.")] = 100.0
    base_velocity: Annotated[
        tuple[NonNegative, NonNegative, NonNegative] | None, doc("Largest vx, vy and wz; needed for a twist.")
    ] = None
    command_rate: Annotated[
        Positive | None, doc("Anyone's commands are slowed to this: N m/s, or for a base m/s² and rad/s².")
    ] = None
    torque_factor: Annotated[
        float,
        msgspec.Meta(ge=1, le=1e6),
        doc("A candidate that asks for so many times a joint's `effort` is rolled back."),
    ] = 10.0
    position_tolerance: Annotated[
        PerJoint, doc("Measured so far outside its range, a joint rolls back. Three times as far, it stops.")
    ] = 0.1


class Start(Section, frozen=True, kw_only=True):
    pose: Annotated[PerJoint, doc("Where arming brings the joints. Wheels are left out.")] = {}
    kp: Annotated[PerJoint, doc("Stiffness on the way, and for joints that a policy leaves alone.")] = 0.0
    kd: Annotated[PerJoint, doc("Damping for the same.")] = 0.0
    speed: Annotated[Positive, doc("Speed of the joint that has farthest to go, rad/s.")] = 1.0
    tolerance: Annotated[Positive, doc("How far from the pose a joint may end, or the robot stops.")] = 0.5


class StopPose(Section, frozen=True, kw_only=True):
    pose: Annotated[PerJoint, doc("Where the joints go, with the gains of `start`. Those left out stay.")]
    seconds: Annotated[float, msgspec.Meta(gt=0, le=10), doc("How long that takes.")]


class SafeCommand(Section, frozen=True, kw_only=True):
    mode: Annotated[Literal["damp", "hold"], doc("`damp`: no stiffness. `hold`: stay in place.")] = "damp"
    kd: Annotated[PerJoint, doc("Damping while stopped.")] = 0.0
    sequence: Annotated[list[StopPose], doc("Poses to go through first, such as lying down.")] = []
    deceleration: Annotated[
        tuple[Positive, Positive] | None,
        doc("A base's braking ramp: m/s² and rad/s². Default: zero at once."),
    ] = None


class Fall(Safeguards, frozen=True, kw_only=True):
    tilt: Annotated[Positive | None, doc("Angle from upright that counts as a fall, rad.")] = None
    height: Annotated[Positive | None, doc("Base height over the ground at a fall, m. Simulation only.")] = (
        None
    )


class Bounds(Safeguards, frozen=True, kw_only=True):
    tilt: Annotated[Positive | None, doc("Angle from upright, rad.")] = None
    tilt_rate: Annotated[Positive | None, doc("Roll and pitch rate together, rad/s.")] = None
    joint_speed: Annotated[Positive | None, doc("Speed of the fastest joint, rad/s.")] = None
    speed: Annotated[Positive | None, doc("Ground speed from odometry, m/s.")] = None
    command_rate: Annotated[Positive | None, doc("Change of commands: N m/s, or m/s² for a base.")] = None
    height: Annotated[Positive | None, doc("Least height of the base over its lowest foot, m.")] = None
    sag: Annotated[Share | None, doc("Share of its height under the incumbent that the base has lost.")] = (
        None
    )
    saturation: Annotated[Share | None, doc("Share of the joints that were lately at their `effort`.")] = None
    oscillation: Annotated[
        Positive | None, doc("RMS of the fast part of torque, as a share of `effort`.")
    ] = None


class Envelope(Bounds, frozen=True, kw_only=True):
    calibration: Annotated[str | None, doc("From `sim2real calibrate`. The tighter limit applies.")] = None


class Calibration(Section, frozen=True, kw_only=True):
    """An envelope from the incumbent's recorded runs."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    limits: Bounds
    false_alarms: Annotated[Positive | None, doc("Per hour: the rate that the limits were set for.")] = None


class Clearance(Section, frozen=True, kw_only=True):
    radius: Annotated[Positive, doc("Of a circle around the footprint, m.")]
    deceleration: Annotated[Positive, doc("How hard the base can brake, m/s².")]
    reaction: Annotated[NonNegative, doc("Seconds until it begins to.")] = 0.2
    margin: Annotated[NonNegative, doc("Metres that must be left.")] = 0.1
    blind_angle: Annotated[Positive, doc("Widest gap in the scan in the direction of travel, rad.")] = 0.35


class Progress(Section, frozen=True, kw_only=True):
    seconds: Annotated[Positive, doc("For how long the candidate may be slower than that.")] = 3.0
    share: Annotated[Fraction, doc("Of the speed that the operator or a base's incumbent asks for.")] = 0.25


class Handover(Section, frozen=True, kw_only=True):
    blend: Annotated[NonNegative, doc("Seconds that a planned switch fades. A rollback is at once.")] = 0.1
    recovery: Annotated[
        NonNegative, doc("After a rollback the velocity command is 0 for so long, then returns over as long.")
    ] = 1.5
    standby: Annotated[
        Literal["own", "applied", "zero", "reset"],
        doc("A standby policy's last action: its own, the one applied, zero; or nothing remembered at all."),
    ] = "applied"


class Timing(Section, frozen=True, kw_only=True):
    pace: Annotated[
        Literal["joint_states", "imu", "odom", "scan"] | None,
        doc("The sensor that starts a tick. Default: joint_states, or odom for a twist."),
    ] = None
    deadline: Annotated[Positive | None, doc("Observation to command, seconds. Default: 0.8 period.")] = None
    missed_deadlines: Annotated[Count, doc("The candidate's misses in a row that roll it back.")] = 3
    incumbent_missed_deadlines: Annotated[Count, doc("The incumbent's that stop the robot.")] = 5
    sensor_timeout: Annotated[Positive, doc("Seconds until joint states and IMU are stale.")] = 0.1
    slow_sensor_timeout: Annotated[Positive, doc("The same for odometry, pose, scan and camera.")] = 0.5
    camera_skew: Annotated[
        Positive, doc("Most seconds between the stamps of images that are used together.")
    ] = 0.05
    operator_timeout: Annotated[Positive, doc("Seconds until a silent operator asks for zero.")] = 0.5


class Budgets(Section, frozen=True, kw_only=True):
    latency_p99: Annotated[Positive | None, doc("Observation to command, s. Default: one period.")] = None
    queue_delay_p99: Annotated[Positive | None, doc("Proposal to command, s. Default: one period.")] = None
    missed_deadlines: Annotated[Fraction, doc("Share of ticks.")] = 0.02
    loss: Annotated[Fraction, doc("Share of a sensor's messages.")] = 0.05
    jitter_p99: Annotated[Positive | None, doc("Of a sensor's arrivals, s.")] = None
    age_p99: Annotated[Positive | None, doc("Of a sensor's messages on arrival, s.")] = None


class Gate(Section, frozen=True, kw_only=True):
    tracking_error: Annotated[Positive | None, doc("Largest RMS error of the ground velocity, m/s.")] = None
    motion_error: Annotated[Positive, doc("Largest RMS error of the joints from a clip, rad.")] = 0.3
    motion_share: Annotated[Fraction, doc("Least share of a clip's motion. 0: no such check.")] = 0.5
    anchor_error: Annotated[Positive, doc("Largest RMS turn of the anchor from a clip's, rad.")] = 0.5
    min_seconds: Annotated[Positive, doc("Driving time below which a run is inconclusive.")] = 1.0
    min_speed_ratio: Annotated[Fraction, doc("Least share of the commanded speed. 0: no such check.")] = 0.6
    min_distance: Annotated[
        NonNegative | None,
        doc("Fewer metres under the policy are inconclusive. Default: 0.05 if it travels."),
    ] = None
    min_joint_range: Annotated[
        NonNegative | None, doc("Least range of the most active joint. Default: 0.02 if it does not travel.")
    ] = None
    min_command_range: Annotated[NonNegative | None, doc("Least span of the widest command axis.")] = None


class Shadow(Section, frozen=True, kw_only=True):
    position: Annotated[Positive, doc("Largest RMS difference of any joint's position target, rad.")] = 0.5
    velocity: Annotated[Positive, doc("The same for a velocity target or a base axis.")] = 0.5
    effort: Annotated[Positive, doc("The same for effort, or implied torque where gains differ, N m.")] = 10.0
    tool_position: Annotated[
        Positive, doc("With `arm`, the same for the tool's target along an axis, m.")
    ] = 0.03
    tool_orientation: Annotated[Positive, doc("The same for the angle between two targets, rad.")] = 0.2
    gripper: Annotated[Positive, doc("The same for the gripper, as a share of its opening.")] = 0.3
    idle_speed: Annotated[
        NonNegative | None, doc("Slower is idle. Default: 0.01 for a base's command, 0.1 for each joint.")
    ] = None
    min_moving_seconds: Annotated[Positive | None, doc("For a pass. Default: `gate.min_seconds`.")] = None
    min_distance: Annotated[Positive | None, doc("Metres by odometry that are needed too.")] = None


class CanaryStep(Section, frozen=True, kw_only=True):
    share: Annotated[Fraction, doc("The part of each block in which the candidate drives.")]
    seconds: Annotated[Positive, doc("How long the step lasts at least, in whole blocks.")]


class Grade(Section, frozen=True, kw_only=True):
    weight: Annotated[Share, doc("The candidate's part in the command.")]
    seconds: Annotated[float, msgspec.Meta(ge=0.1, le=3600), doc("The length of its turn.")]
    speed: Annotated[float, msgspec.Meta(ge=0.01, le=1), doc("Factor on the velocity command meanwhile.")] = (
        1.0
    )


class Compared(Section, frozen=True, kw_only=True):
    cost: Annotated[CostName, doc("Its RMS over a slot. With `episodes`: success or cycle_time.")]
    margin: Annotated[Positive, doc("The share by which the candidate may be worse.")] = 0.2
    floor: Annotated[NonNegative | None, doc("Added to both costs first. Default: see canary.md.")] = None


class Canary(Section, frozen=True, kw_only=True):
    warmup: Annotated[NonNegative, doc("Seconds in which only the incumbent drives.")] = 1.0
    block: Annotated[
        Positive | None,
        doc("Seconds in which each policy has one turn. Default: enough to score each for 0.5 s, or else 2."),
    ] = None
    steps: Annotated[list[CanaryStep] | None, doc("Default: 0.25, 0.5 and 1, for two blocks each.")] = None
    grades: Annotated[
        list[Grade] | None, doc("Turns before the steps. Default: four if the robot can fall. `[]`: none.")
    ] = None
    probes: Annotated[
        Annotated[list[tuple[Speed, Speed, Speed]], msgspec.Meta(max_length=6)] | None,
        doc("Velocity commands that a rehearsal also tries, one in each run. Default: two. `[]`: none."),
    ] = None
    settle: Annotated[NonNegative | None, doc("Unscored seconds after a handover. Default: 0.9.")] = None
    compare: Annotated[
        list[Compared] | None,
        doc("Default: tracking_error if it has a gate, else time_per_metre for a base. `[]`: by time alone."),
    ] = None
    error_rate: Annotated[
        float,
        msgspec.Meta(gt=0, lt=0.5),
        doc("Of rolling back an equal policy, and of advancing one at the margin."),
    ] = 0.05
    min_seconds: Annotated[NonNegative, doc("Under the candidate, or the canary is inconclusive.")] = 0.5
    allowed_interventions: Annotated[int, msgspec.Meta(ge=0), doc("During the candidate's turns.")] = 0
    speed_cap: Annotated[Positive | None, doc("The candidate's top speed, m/s.")] = None


class Recording(Section, frozen=True, kw_only=True):
    before: Annotated[float, msgspec.Meta(gt=0, le=3600), doc("Seconds kept from before an incident.")] = 10.0
    after: Annotated[float, msgspec.Meta(ge=0, le=600), doc("And from after it.")] = 2.0
    memory: Annotated[Positive, doc("Megabytes in the ring. Beyond them images are thinned.")] = 64.0
    quota: Annotated[Positive, doc("Megabytes of incidents on the disk.")] = 1000.0


class RobotFile(Section, frozen=True, kw_only=True):
    """A robot as sim2real_ros sees it."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("Shown in reports.")]
    model: Annotated[str | None, doc("URDF, xacro, SDF or MJCF. For simulation and the legs' height.")] = None
    base_link: Annotated[str | None, doc("The link that sensors describe. Default: the root.")] = None
    joints: Annotated[dict[str, JointLimits], doc("The driven joints, by name.")] = {}
    arm: Annotated[Arm | None, doc("The tool, the gripper and the hazards of an arm.")] = None
    objects: Annotated[dict[str, TrackedObject], doc("Those whose poses a policy may read, by name.")] = {}
    cameras: Annotated[dict[str, Camera], doc("Those that a policy may read, by name.")] = {}
    episodes: Annotated[
        Episodes | None, doc("For work in episodes, such as picks. No canary splits one.")
    ] = None
    topics: Topics = Topics()
    imu: Imu = Imu()
    odom: Odometry = Odometry()
    lidar: Lidar = Lidar()
    height_map: HeightMapping = HeightMapping()
    tf: Annotated[Tf | None, doc("On a site, TF places goals, paths and scans. `{}` turns it on.")] = None
    navigation: Annotated[Navigation | None, doc("On a site, goals come from Nav2. It implies `tf`.")] = None
    command: Commanding = Commanding()
    driver: Annotated[Driver | None, doc("For a vendor's own protocol.")] = None
    limits: Limits = Limits()
    start: Start = Start()
    safe_command: SafeCommand = SafeCommand()
    fall: Fall = Fall()
    envelope: Annotated[Envelope, doc("Leaving it rolls the candidate back.")] = Envelope()
    clearance: Annotated[Clearance | None, doc("Rolls back a candidate that could not stop in time.")] = None
    progress: Annotated[Progress | None, doc("Rolls back a candidate that does not get on.")] = None
    site: Site = Site()
    handover: Handover = Handover()
    timing: Timing = Timing()
    budgets: Budgets = Budgets()
    gate: Gate = Gate()
    shadow: Shadow = Shadow()
    canary: Canary = Canary()
    recorder: Recording = Recording()
    simulation: Simulation = Simulation()
