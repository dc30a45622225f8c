"""Finds out why the robot falls under a policy that loads without an error."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sim2real_ros.evaluation.checking.mistakes import Remedy, remedies
from sim2real_ros.evaluation.trial import Trial, try_out
from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import body_of_robot
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Imu, Odometry

_RECURRENT_OPERATORS = ("LSTM", "GRU", "RNN")


def _joint_orders(robot: Robot) -> dict[str, Sequence[str]]:
    body = body_of_robot(robot)
    return {
        "the model's, limb by limb": body.depth_first(),
        "Isaac's, level by level": body.breadth_first(),
        "the robot file's": robot.joints,
    }


def try_remedies(robot: Robot, policy: Policy) -> Iterator[tuple[Remedy, Trial]]:
    for remedy in remedies(policy.contract, _joint_orders(robot)):
        try:
            changed = Policy(remedy.contract, policy.path, robot, policy.bundle)
        except InputError:
            continue
        yield remedy, try_out(robot, changed)


def lost_state(policy: Policy) -> str | None:
    """An export that starts its recurrent layer from nothing on every tick."""
    if policy.contract.recurrent:
        return None
    try:
        import onnx
    except ImportError:
        return None
    graph = onnx.load_from_string(policy.network.model_bytes or policy.network.model_path.read_bytes()).graph
    found = next((node.op_type for node in graph.node if node.op_type in _RECURRENT_OPERATORS), None)
    return found and (
        f"{policy.network.model_path.name} has a {found} layer but no state inputs, so its recurrent state "
        "is dropped on every tick. Import the TorchScript file, or export the state as inputs and outputs."
    )


def unproven_conventions(robot: Robot, policy: Policy) -> Iterator[str]:
    """The simulated sensors follow the robot file, so a wrong declaration there would never show."""
    imu, odom = robot.settings.imu, robot.settings.odom
    in_order = replace(robot.settings, imu=replace(imu, quaternion_order=Imu().quaternion_order))
    in_frame = replace(robot.settings, imu=replace(imu, gyro_frame=Imu().gyro_frame))
    of_body = replace(robot.settings, odom=Odometry())
    standard = {
        f"the quaternion order (`imu.quaternion_order: {imu.quaternion_order}`; ROS has xyzw)": in_order,
        f"the gyro's frame (`imu.gyro_frame: {imu.gyro_frame}`; ROS has sensor)": in_frame,
        f"the velocity frame (`odom.velocity_frame: {odom.velocity_frame}`; ROS has body)": of_body,
    }
    for what, settings in standard.items():
        if settings != robot.settings and not try_out(robot, policy, Robot(settings, robot.path)).passed:
            yield (
                f"With a driver that follows ROS the robot fails, because of {what} in {robot.path.name}. "
                "Remove that key unless your driver really differs; no simulation can tell."
            )
