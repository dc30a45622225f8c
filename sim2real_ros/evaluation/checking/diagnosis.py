"""Finds out why the robot falls under a policy that loads without an error."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sim2real_ros.evaluation.checking.arm_mistakes import arm_remedies
from sim2real_ros.evaluation.checking.contest import Wirings, heat, installed_engines
from sim2real_ros.evaluation.checking.mistakes import Remedy, remedies
from sim2real_ros.evaluation.checking.task_diagnosis import task_cause
from sim2real_ros.evaluation.trial import Trial, prove, try_out
from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import body_of_robot
from sim2real_ros.importing.joint_orders import JointOrder, plausible_orders
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.robot.commands import KD
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import per_joint
from sim2real_ros.robot.settings import Imu, Odometry
from sim2real_ros.robot.simulation_settings import Simulation
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.sensors.available import check_sensors

_RECURRENT_OPERATORS = ("LSTM", "GRU", "RNN")
_UNCHANGED = ""
_SHORTEST_STEP = 0.0005
# As a share of the commanded speed.
_STANDS_STILL = 0.1
_OBEYS = 0.9


class Cause(NamedTuple):
    text: str
    # At most one of these, and only if the robot then passes the whole check.
    remedy: Remedy | None = None
    simulation: Simulation | None = None


def _joint_orders(robot: Robot) -> list[JointOrder]:
    body = body_of_robot(robot)
    return [*plausible_orders(body), JointOrder(list(robot.joints), "the robot file's order")]


def _other_physics(robot: Robot, policy: Policy) -> Iterator[tuple[str, Simulation]]:
    simulation = robot.settings.simulation
    step = max(simulation.step / 2, _SHORTEST_STEP)
    if step < simulation.step:
        yield f"`simulation.step: {step:g}`", replace(simulation, step=step)
    if (gains := policy.actuator.template).ndim == 2 and not simulation.joint_damping:
        damping = dict(zip(robot.joints, gains[KD].tolist(), strict=True))
        change = f"`simulation.step: {step:g}`, and the policy's kd as `simulation.joint_damping`"
        yield change, replace(simulation, step=min(step, simulation.step), joint_damping=damping)


def _physics_cause(robot: Robot, policy: Policy) -> Cause | None:
    for change, simulation in _other_physics(robot, policy):
        if prove(changed := Robot(replace(robot.settings, simulation=simulation), robot.path), policy).passed:
            text = (
                f"The simulation is too coarse. The robot stands with this in {changed.path.name}: {change}"
            )
            return Cause(text, simulation=simulation)
    return None


def _wirings(robot: Robot, policy: Policy, known: dict[str, Remedy]) -> Wirings:
    wirings = {_UNCHANGED: (robot, policy)}
    for name, remedy in known.items():
        try:
            changed = Policy(remedy.contract, policy.path, robot, policy.bundle)
            check_sensors(changed, robot, scenario_for(robot))
            wirings[name] = robot, changed
        except InputError:
            continue
    return wirings


def _stale_start(robot: Robot, wirings: Wirings, corrected: Policy) -> str:
    """`import` copies the default pose and the gains into the robot file, with any mistake in their order."""
    start = dict(zip(robot.joints, robot.start_pose.tolist(), strict=True))

    def distance(contract: ContractFile) -> float:
        pose = zip(contract.joints, per_joint(contract.default_pose, contract.joints, ""), strict=True)
        return sum(abs(start[name] - value) for name, value in pose if math.isfinite(start[name]))

    if distance(corrected.contract) <= distance(wirings[_UNCHANGED][1].contract) + 1e-6:
        return ""
    fix = "Correct it by hand, or import again with --joint-order."
    return f". `start` in {robot.path.name} seems to have the same mistake. {fix}"


def _values_follow_joints(contract: ContractFile) -> bool:
    """Then both may come from one list, as after `import`, and the values may have the wrong names too."""
    given = [
        contract.default_pose,
        *(e for group in contract.actions for e in (group.scale, group.kp, group.kd)),
    ]
    return any(isinstance(each, dict) and list(each) == contract.joints for each in given)


def _contract_cause(passing: list[Remedy], wirings: Wirings, engine: str) -> Cause:
    """`passing` are those that simulation cannot tell apart. Of those for one mistake, the first is taken."""
    remedy, by_mistake = passing[0], {each.mistake: each for each in reversed(passing)}
    if len(by_mistake) > 1:
        listed = "; or ".join(f"{e.mistake} ({e.change})" for e in reversed(by_mistake.values()))
        return Cause(f"Simulation cannot tell which it is: {listed}. Compare these with the training.")
    old, new = wirings[_UNCHANGED][1].contract, remedy.contract
    variants = [each for each in passing if each.contract.joints == new.joints != old.joints]
    if len(variants) > 1 and _values_follow_joints(old):
        return Cause(
            f"It seems that {remedy.mistake}: the robot stands with {remedy.change}. Simulation cannot tell "
            "whether the values that are given by joint have the wrong names too. Compare them with the "
            "training's, or import again with --joint-order."
        )
    robot, policy = wirings[remedy.name]
    if not (trial := prove(robot, policy)).passed:
        works = f"the robot stays up in {engine} with {remedy.change}"
        return Cause(f"It may be that {remedy.mistake}: {works}. But that is not enough. {trial.reasons[0]}")
    # A robot that is wired so that it ignores its commands stands very well.
    if _OBEYS <= trial.steering_error < math.inf:
        works = f"the robot stays up with {remedy.change}"
        return Cause(f"It may be that {remedy.mistake}: {works}. But it then ignores commands to turn.")
    doubt = "" if remedy.is_exact else ". That value works, but compare it with the training's."
    fix = f"The robot stands with this in {policy.path.name}: {remedy.change}{doubt}"
    return Cause(f"Found it: {remedy.mistake}. {fix}{_stale_start(robot, wirings, policy)}", remedy)


def find_cause(robot: Robot, policy: Policy, failed: Trial, say: Callable[[str], None]) -> Cause:
    if lost := lost_state(policy):
        return Cause(lost)
    if failed.diverged and (cause := _physics_cause(robot, policy)):
        return cause
    has_task = scenario_for(robot).task is not None
    first = arm_remedies(policy.contract, robot) if has_task else ()
    known = {remedy.name: remedy for remedy in remedies(policy.contract, _joint_orders(robot), first)}
    if failed.goes_straight:
        # Other gains or scales may get a sound policy through turns that it never learned.
        known = {name: remedy for name, remedy in known.items() if remedy.is_exact}
    wirings, engine = _wirings(robot, policy, known), installed_engines()[0]
    title = engines.find(engine).title
    say(f"Trying {len(wirings) - 1} usual mistakes in {title}.")
    if has_task:
        return Cause(*task_cause(robot, policy, known, wirings, engine))
    winners = heat(wirings, engine).winners
    # A change counts only if it does clearly better than no change: a marginal policy may pass by luck.
    if winners and _UNCHANGED not in winners:
        # The smallest of the exact changes, and the best of the others.
        exact = [each for name, each in known.items() if name in winners and each.is_exact]
        return _contract_cause(exact + [known[e] for e in winners if not known[e].is_exact], wirings, title)
    if failed.motion.falls and not failed.diverged and (cause := _physics_cause(robot, policy)):
        return cause
    if winners and failed.goes_straight:
        return Cause("No usual mistake does clearly better, so the policy may be wired rightly.")
    if winners:
        return Cause(
            f"It stays up in {title}, and no usual mistake does clearly better. So the policy may be wired "
            "rightly and have little margin. Compare the model's masses and armature with the training's."
        )
    if not failed.motion.falls and abs(failed.motion.speed_ratio or 1.0) < _STANDS_STILL:
        return Cause(
            "The robot stays up but ignores the command, and no single usual mistake explains it. Check the "
            "command's scale and place, and that this policy walked in training."
        )
    return Cause(
        "No single usual mistake explains it. Compare the terms, scales and gains with the training's, and "
        "read the assumptions under `simulation`."
    )


def lost_state(policy: Policy) -> str | None:
    """An export that starts its recurrent layer from nothing on every tick."""
    # Over a history, such a layer needs no state.
    if policy.served or policy.contract.recurrent or any(slot.age for slot in policy.network.observer.slots):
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
