"""Each ros2_control controller, with the parameters and defaults of ros2_controllers 4.42."""

import pytest

from sim2real_ros.robot.controllers import Controller, problems
from support.files import arm
from support.navigation import on_site

ANY = {"update_rate": 100, "is_async": False}
JOINTS = {"joints": ["shoulder", "elbow"]}
TRAJECTORY = JOINTS | {"cmd_timeout": 0.0, "constraints.goal_time": 0.0, "command_interfaces": ["position"]}
VELOCITIES = TRAJECTORY | {
    "command_interfaces": ["velocity"],
    "gains.shoulder.ff_velocity_scale": 1.0,
    "gains.elbow.ff_velocity_scale": 1.0,
    "allow_integration_in_goal_trajectories": True,
    "allow_nonzero_velocity_at_trajectory_end": True,
}


def said(robot, parameters):
    controller = Controller("/it", robot.settings.command.type, ANY | parameters)
    assert controller.is_recognized
    return " ".join(" ".join(each) for each in problems(controller, robot))


@pytest.mark.parametrize(
    ("form", "interface", "parameters", "refusal"),
    [
        ("float_array", "position", JOINTS | {"interface_name": "position"}, ""),
        ("float_array", "position", JOINTS | {"interface_name": "effort"}, "takes effort"),
        (
            "float_array",
            "position",
            {"joint": "elbow", "interface_names": ["velocity", "effort"]},
            "takes velo",
        ),
        ("joint_trajectory", None, TRAJECTORY | {"interpolation_method": "none"}, "splines"),
        ("joint_trajectory", None, TRAJECTORY | {"command_interfaces": ["effort"]}, "`gains.shoulder.p`"),
        ("joint_trajectory", "velocity", VELOCITIES | {"gains.elbow.ff_velocity_scale": 0.0}, "0 for elbow"),
        (
            "float_array",
            "position",
            {"joints": ["elbow", "shoulder"], "interface_name": "position"},
            "`joints: [shoulder, elbow]`",
        ),
        (
            "float_array",
            "velocity",
            JOINTS | {"interface_name": "velocity"},
            "`command_interfaces: [velocity]`",
        ),
        ("float_array", "effort", JOINTS | {"interface_name": "effort"}, "keep the last effort for good"),
        ("joint_trajectory", None, TRAJECTORY, ""),
        ("joint_trajectory", None, TRAJECTORY | {"joints": ["shoulder"]}, "for elbow"),
        ("joint_trajectory", None, TRAJECTORY | {"joints": ["elbow", "shoulder", "wrist"]}, "allow_partial"),
        ("joint_trajectory", "effort", TRAJECTORY, "efforts with no positions"),
        ("joint_trajectory", "velocity", TRAJECTORY, "`allow_integration_in_goal_trajectories: true` and"),
        ("joint_trajectory", "velocity", VELOCITIES, "`cmd_timeout: 0.25`"),
        ("joint_trajectory", "velocity", VELOCITIES | {"cmd_timeout": 0.25}, ""),
        (
            "joint_trajectory",
            "velocity",
            VELOCITIES | {"cmd_timeout": 0.25, "constraints.goal_time": 0.5},
            "`constraints.goal_time` below",
        ),
    ],
)
def test_a_joint_controller_stops_or_is_refused(tmp_path, form, interface, parameters, refusal):
    found = said(arm(tmp_path, command={"type": form, "interface": interface, "timeout": 0.25}), parameters)
    assert refusal in found if refusal else not found


@pytest.mark.parametrize(
    ("parameters", "refusal"),
    [
        ({"cmd_vel_timeout": 0.5}, ""),
        ({"cmd_vel_timeout": 500}, ""),
        ({"reference_timeout": 0.0}, ""),
        ({"cmd_vel_timeout": 0.0}, "`cmd_vel_timeout: 0.5`"),
        ({"reference_timeout": 1.0}, "stops after 1 s, and `command.timeout` says 0.5"),
    ],
)
def test_a_base_controller_stops_in_the_stated_time_or_is_refused(tmp_path, parameters, refusal):
    found = said(on_site(tmp_path, command={"type": "twist_stamped", "timeout": 0.5}), parameters)
    assert refusal in found if refusal else not found


def test_a_driver_of_its_own_is_not_taken_for_a_controller():
    assert not Controller("/base", "twist", {"cmd_vel_timeout": 0}).is_recognized
