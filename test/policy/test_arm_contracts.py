"""Terms and actions in the tool's space, against scipy's rotations."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real_ros.api import InputError, Unobservable
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.cell import picker_tool, pose
from support.files import write_policy
from support.samples import state

ROBOT = load_robot("picker")
GAINS = {"kp": 10, "kd": 1}
RPY, GOAL_RPY = (0.3, -0.5, 2.5), (3.0, 0.2, -2.8)
TURN, GOAL_TURN = Rotation.from_euler("xyz", RPY), Rotation.from_euler("xyz", GOAL_RPY)
POSES = {"block": pose(0.3, 0.1, 0.02, RPY), "goal": pose(0.2, -0.1, 0.05, GOAL_RPY)}
START = ROBOT.start_pose
BLOCK = {"term": "object_pose", "object": "block"}


def policy_of(folder, term=None, width=1, actions=None, answer=(0,) * 7):
    keys = {"joints": list(ROBOT.joints), "default_pose": START.tolist()}
    keys["observations"] = [term or {"term": "gripper"}]
    keys["actions"] = [each | GAINS for each in actions or [{"type": "position"}]]
    return load_policy(write_policy(folder, "p", np.zeros((width, len(answer))), answer, **keys), ROBOT)


def seen(position=START, **fields):
    return state(position, **({"poses": POSES, "force": (1, 2, 3), "torque": (4, 5, 6)} | fields))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (BLOCK | {"order": "xyzw"}, [0.3, 0.1, 0.02, *TURN.as_quat()]),
        (BLOCK | {"order": "wxyz", "position": False}, TURN.as_quat(scalar_first=True)),
        (BLOCK | {"rotation": "rpy", "position": False}, RPY),
        (BLOCK | {"rotation": "yaw"}, [0.3, 0.1, 0.02, 2.5]),
        (BLOCK | {"rotation": "matrix", "position": False}, TURN.as_matrix().ravel()),
        (BLOCK | {"rotation": "columns", "position": False}, TURN.as_matrix().T.ravel()[:6]),
        (BLOCK | {"rotation": "rows", "position": False}, TURN.as_matrix().ravel()[:6]),
        (BLOCK | {"rotation": "last_rows", "position": False}, TURN.as_matrix().ravel()[3:]),
        (
            BLOCK | {"minus": "goal", "rotation": "rotation_vector"},
            [0.1, 0.2, -0.03, *(TURN * GOAL_TURN.inv()).as_rotvec()],
        ),
        (
            BLOCK | {"seen_from": "goal", "order": "xyzw", "unique": True},
            [*GOAL_TURN.inv().apply([0.1, 0.2, -0.03]), *(GOAL_TURN.inv() * TURN).as_quat(canonical=True)],
        ),
        ({"term": "goal_pose", "minus": "tool", "rotation": "none"}, (0.2, -0.1, 0.05) - picker_tool(START)),
        ({"term": "tool_pose", "order": "wxyz"}, [*picker_tool(START), 1, 0, 0, 0]),
        (
            BLOCK | {"rotation": "rotation_vector", "near": [0, 0, -3.14], "position": False},
            TURN.as_rotvec() * (1 - 2 * np.pi / TURN.magnitude()),
        ),
        ({"term": "wrench"}, [1, 2, 3, 4, 5, 6]),
        ({"term": "gripper"}, [1]),
    ],
)
def test_a_term_reads_what_it_says(tmp_path, term, expected):
    assert policy_of(tmp_path, term, len(expected)).observe(seen())[0] == pytest.approx(expected, abs=1e-6)


def test_an_object_out_of_view_is_not_taken_for_one_at_zero(tmp_path):
    with pytest.raises(Unobservable, match="too old"):
        policy_of(tmp_path, BLOCK | {"rotation": "none"}, 3).act(seen(poses={"block": "too old"}))


def moved(policy, ticks=1, position=START):
    """The tool's target after so many ticks in which the arm does not move."""
    command = [policy.act(seen(position)) for _ in range(ticks)][-1]
    tool = arm_of(ROBOT).tool(command[0])
    return [*(tool[:3, 3] - picker_tool(START)), Rotation.from_matrix(tool[:3, :3]).as_euler("xyz")[2]]


def by_tool(folder, answer, **keys):
    actions = [{"type": "tool", "axes": ["x", "y", "z", "rz"]} | keys, {"type": "gripper"}]
    return policy_of(folder, actions=actions, answer=[*answer, 1])


@pytest.mark.parametrize(("origin", "steps"), [("current_pose", 1), ("default_pose", 1), ("last_target", 3)])
def test_steps_of_the_tool_add_up_only_from_the_last_target(tmp_path, origin, steps):
    policy = by_tool(tmp_path, [1, -2, 1, 10], relative_to=origin, scale=0.01)
    assert moved(policy, 3) == pytest.approx(np.multiply([0.01, -0.02, 0.01, 0.1], steps), abs=1e-4)
    policy.reset()
    assert moved(policy)[0] == pytest.approx(0.01, abs=1e-4)


def test_a_step_in_the_tools_own_axes_and_a_limit_on_the_target(tmp_path):
    turned = START + np.eye(7)[4] * np.pi / 2
    policy = by_tool(
        tmp_path, [0.02, 0, -1, 0], relative_to="current_pose", frame="tool", target_min={"z": 0.1}
    )
    expected = [0, 0.02, 0.1 - picker_tool(START)[2], np.pi / 2]
    assert moved(policy, position=turned) == pytest.approx(expected, abs=1e-4)


def test_a_whole_pose_and_the_action_that_would_have_given_a_command(tmp_path):
    answer = [0.3, 0.1, 0.1, np.cos(0.2), 0, 0, np.sin(0.2)]
    policy = by_tool(tmp_path, answer, relative_to="zero", axes=["x", "y", "z", "qw", "qx", "qy", "qz"])
    assert moved(policy) == pytest.approx([*(answer[:3] - picker_tool(START)), 0.4], abs=1e-4)
    assert policy.actuator.action_for(policy.act(seen()), seen()) == pytest.approx([*answer, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "answer", "opening"),
    [({}, 0.5, 0.5), ({}, 7, 1), ({"threshold": 0}, 0.1, 1), ({"threshold": 0, "scale": -1}, 0.1, 0)],
)
def test_a_gripper_opens_by_degrees_or_all_at_once(tmp_path, keys, answer, opening):
    actions = [{"type": "gripper"} | keys, {"type": "position", "joints": list(ROBOT.joints[:5])}]
    command = policy_of(tmp_path, actions=actions, answer=[answer, 0.25, 0, 0, 0, 0]).act(seen())
    assert command[0] == pytest.approx([0.25, *START[1:5], *[0.035 * opening] * 2])


def test_joint_steps_from_the_last_target_and_the_error_that_they_leave(tmp_path):
    actions = [{"type": "position", "relative_to": "last_target", "scale": 0.001}]
    policy = policy_of(tmp_path, {"term": "joint_error"}, 7, actions, [-1] * 7)
    assert [policy.act(seen()) for _ in range(3)][-1][0] == pytest.approx(START - 0.003)
    assert policy.observe(seen())[0] == pytest.approx([0.003] * 7, abs=1e-6)


@pytest.mark.parametrize(
    ("term", "action", "message"),
    [
        (BLOCK, {}, "`order`"),
        (BLOCK | {"object": "blok", "rotation": "none"}, {}, "blok.*block"),
        (BLOCK | {"minus": "tool", "seen_from": "tool", "rotation": "none"}, {}, "Keep one"),
        (BLOCK | {"rotation": "yaw", "order": "xyzw"}, {}, "for a quaternion"),
        (None, {"relative_to": None}, "relative_to` is missing"),
        (None, {"axes": ["x", "qx"]}, "no set of a tool's axes"),
        (None, {"target_max": 1}, "limits the target of a rotation"),
        (None, {"threshold": 1}, "threshold"),
    ],
)
def test_a_mistake_in_the_contract_is_named(tmp_path, term, action, message):
    actions = [{"type": "tool", "relative_to": "zero"} | action, {"type": "gripper"}]
    with pytest.raises(InputError, match=message):
        policy_of(tmp_path, term, actions=actions)
