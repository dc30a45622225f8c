"""Our nodes against peers that behave as ros2_control's controllers do."""

import numpy as np
import pytest
import yaml

from support.commands import node, sim2real, until
from support.files import ROVER, arm, arm_policy
from support.ros2_control import ForwardController, TrajectoryController

PATIENT = {"fall": {}, "envelope": {}, "timing": ROVER["timing"] | {"sensor_timeout": 2}}
FOR_VELOCITIES = {
    "command_interfaces": ["velocity"],
    "allow_integration_in_goal_trajectories": True,
    "allow_nonzero_velocity_at_trajectory_end": True,
}
GAINS = {"gains.shoulder.ff_velocity_scale": 1.0, "gains.elbow.ff_velocity_scale": 1.0}


def nodes(tmp_path, peer, topic, action, **command):
    joints = {name: {"velocity": 10} for name in ("shoulder", "elbow")}
    robot = arm(tmp_path, joints=joints, topics={"command": topic}, command=command, **PATIENT)
    policy = arm_policy(tmp_path, robot, np.zeros((2, 2)), 0.5, actions=[action | {"kd": 1}])
    where, path = ("-r", f"__ns:={peer.namespace}"), str(robot.path)
    runner = node("policy_runner", *where, robot=path, policy=str(policy.path), role="incumbent")
    return node("canary_supervisor", *where, robot=path), runner


def test_a_trajectory_controller_takes_every_command_although_the_observations_are_old(tmp_path, peer):
    controller = TrajectoryController(peer)
    controller.lag = 0.2
    position = {"type": "position", "kp": 10}
    supervisor, runner = nodes(
        tmp_path, peer, "arm_controller/joint_trajectory", position, type="joint_trajectory"
    )
    with supervisor, runner:
        peer.arm()
        until(lambda: controller.taken > 20 and controller.position.tolist() == [0.5, 0.5])
    assert controller.refusals == []


def test_joints_under_velocity_commands_come_to_rest_when_the_supervisor_is_killed(tmp_path, peer):
    controller, topic = (
        TrajectoryController(peer, cmd_timeout=0.25, **FOR_VELOCITIES, **GAINS),
        "arm_controller/joint_trajectory",
    )
    supervisor, runner = nodes(
        tmp_path, peer, topic, {"type": "velocity"}, type="joint_trajectory", interface="velocity"
    )
    with supervisor as process, runner:
        peer.arm()
        until(lambda: controller.velocity.tolist() == [0.5, 0.5])
        process.kill()
        until(lambda: not controller.velocity.any(), timeout=10)
    assert controller.refusals == []


def test_a_forward_velocity_controller_is_refused_whatever_time_out_the_file_claims(tmp_path, peer):
    topic = "forward_velocity_controller/commands"
    command = {"type": "float_array", "interface": "velocity", "timeout": 0.25}
    supervisor, runner = nodes(tmp_path, peer, topic, {"type": "velocity"}, **command)
    with supervisor, runner:
        until(lambda: peer.node.count_subscribers(f"{peer.namespace}/incumbent/proposal"))
        assert "nobody reads" in peer.ask("arm")["refusal"]
        controller = ForwardController(peer, "velocity")
        refusal = until(lambda: "no time-out" in (said := peer.ask("arm")["refusal"]) and said)
    assert "joint_trajectory_controller" in refusal
    assert controller.taken == 0


@pytest.mark.parametrize("interface", ["position", "velocity"])
def test_the_doctor_prints_lines_that_mend_what_it_finds(tmp_path, peer, interface):
    TrajectoryController(peer, command_interfaces=[interface])
    printed = sim2real("doctor", "--namespace", peer.namespace, "--duration", "0.2").stdout
    lines = yaml.safe_load("\n".join(line for line in printed.splitlines() if line.startswith("  ")))
    settings = lines.pop("arm_controller", {}).get("ros__parameters", {})
    assert set(settings) == (
        {"cmd_timeout", "gains", *FOR_VELOCITIES} - {"command_interfaces"}
        if interface == "velocity"
        else set()
    )
    robot = arm(tmp_path, **(PATIENT | lines))
    checked = sim2real(
        "doctor", "--robot", robot.path, "--namespace", peer.namespace, "--duration", "0.5"
    ).stdout
    assert ("\ncontroller: " in checked) == bool(settings)
