"""env.yaml of Isaac Lab and mjlab. The expected values follow from how those frameworks compute theirs."""

import numpy as np
import onnx
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.formats import table
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.sources import Sources
from support.env_yaml import ISAAC, LISTED, acted, imported, isaac_env, loaded, observed
from support.files import linear_model, write_yaml
from support.models import two_legs
from support.published import run_import
from support.samples import state

GRAVITY = {"gravity": observed("projected_gravity")}
MJLAB = """
decimation: 4
scene:
  entities:
    robot:
      init_state: {joint_pos: {l_hi: 0.1, .*: 0.2}}
      spec_fn: !!python/name:my_robot.get_spec ''
      articulation:
        actuators: !!python/tuple
        - {target_names_expr: !!python/tuple [.*_hip], stiffness: 8.0, damping: 0.1, effort_limit: .inf}
        - base_cfg: {target_names_expr: [.*_wheel], damping: 0.05}
observations:
  actor:
    terms:
      spin: {func: &sensor !!python/name:mjlab.envs.mdp.observations.builtin_sensor '',
             params: {sensor_name: robot/imu_ang_vel}}
      speed: {func: *sensor, params: {sensor_name: robot/imu_lin_vel}}
      hips:
        func: !!python/name:mjlab.envs.mdp.observations.joint_pos_rel ''
        params:
          asset_cfg: {name: robot, joint_names: .*_hip, joint_ids: !!python/object/apply:builtins.slice []}
actions:
  legs: {entity_name: robot, actuator_names: [l_hip, r_hip], preserve_order: true, use_default_offset: true}
  wheels: {entity_name: robot, actuator_names: [.*_wheel], scale: 100.0, use_default_offset: true}
sim: {mujoco: {timestep: 0.005}}
"""


def commands(robot, policy):
    """By joint: the targets for position, velocity and effort, kp and kd."""
    command = policy.act(state((0.0,) * 4, linear_velocity=(0, 0, 0)))
    return {name: pytest.approx(command[:, index].tolist()) for index, name in enumerate(robot.joints)}


def observation(robot, policy, **positions):
    return policy.observe(state(tuple(positions.get(name, 0.0) for name in robot.joints)))[0].tolist()


def test_patterns_give_each_joint_its_pose_gains_and_limits(tmp_path):
    terms = GRAVITY | {"command": observed("generated_commands", params={"command_name": "base_velocity"})}
    action = acted(scale={".*_hip": 0.25}, clip={"r_.*": [-1, 0.3]})
    assert imported(tmp_path, 6, isaac_env(terms, {"joints": action})) == 0
    robot, policy = loaded(tmp_path)
    assert (policy.contract.rate, policy.contract.joints) == (100, ISAAC)
    assert commands(robot, policy) == {
        "l_hip": [0.35, 0, 0, 30, 1],
        "r_hip": [0.3, 0, 0, 40, 1],
        "l_wheel": [1, 0, 0, 30, 1],
        "r_wheel": [0.3, 0, 0, 40, 1],
    }
    simulation = robot.settings.simulation
    assert (simulation.armature, simulation.command) == (0.02, (0.3, 0, 0))
    assert robot.settings.joints["l_hip"].effort == 15


@pytest.mark.parametrize(("preserved", "expected"), [(False, [0.9, 1.8, 4]), (True, [4, 1.8, 0.9])])
def test_selected_joints_follow_the_simulator_unless_their_order_is_preserved(tmp_path, preserved, expected):
    selector = {"name": "robot", "joint_names": ["r_.*el", "r_hip", "l_hip"], "preserve_order": preserved}
    terms = {"positions": observed("joint_pos_rel", params={"asset_cfg": selector})} | GRAVITY
    assert imported(tmp_path, 6, isaac_env(terms)) == 0
    assert observation(*loaded(tmp_path), l_hip=1, r_hip=2, r_wheel=4)[:3] == pytest.approx(expected)


@pytest.mark.parametrize(("flat", "layout"), [(True, "term"), (False, "frame")])
def test_a_groups_history_replaces_that_of_its_terms(tmp_path, flat, layout):
    terms = GRAVITY | {"actions": observed("last_action", history_length=9)}
    assert imported(tmp_path, 21, isaac_env(terms, history_length=3, flatten_history_dim=flat)) == 0
    contract = loaded(tmp_path)[1].contract
    assert (contract.history, contract.history_layout, contract.history_order) == (3, layout, "oldest_first")


def test_ranges_that_are_normalized_and_actions_that_span_them(tmp_path):
    terms = {"positions": observed("joint_pos_limit_normalized")} | GRAVITY
    action = acted(
        "JointPositionToLimitsAction", scale={".*_hip": 0.5, ".*_wheel": 3}, rescale_to_limits=True
    )
    config = isaac_env(terms, {"joints": action | {"use_default_offset": None}})
    config["scene"]["robot"]["soft_joint_pos_limit_factor"] = 0.5
    assert imported(tmp_path, 7, config) == 0
    robot, policy = loaded(tmp_path)
    assert observation(robot, policy, l_hip=0.75, r_wheel=-0.5)[:4] == pytest.approx([1, 0, 0, -0.5])
    found = commands(robot, policy)
    assert (found["l_hip"], found["l_wheel"]) == ([0.375, 0, 0, 30, 1], [1, 0, 0, 30, 1])


def test_the_agents_config_clips_actions_and_chooses_the_groups(tmp_path):
    config = isaac_env(GRAVITY)
    config["observations"]["more"] = {"actions": observed("last_action")}
    agent = {"num_steps_per_env": 24, "algorithm": {}, "clip_actions": 0.4}
    assert imported(tmp_path, 7, config, agent | {"obs_groups": {"policy": ["more", "policy"]}}) == 0
    robot, policy = loaded(tmp_path)
    assert commands(robot, policy)["l_hip"] == [0.3, 0, 0, 30, 1]
    assert observation(robot, policy) == pytest.approx([0.4] * 4 + [0, 0, -1])


def test_a_height_scan_is_clipped_after_its_offset(tmp_path):
    pattern = {"resolution": 0.5, "size": [4.0, 0.5], "ordering": "yx"}
    scanner = {"prim_path": "/Robot/base", "ray_alignment": "yaw", "pattern_cfg": pattern}
    scene = {"height_scanner": scanner | {"offset": {"pos": [0.2, 0, 20]}}}
    terms = {"scan": observed("height_scan", params={"sensor_cfg": {"name": "height_scanner"}}, clip=[-1, 1])}
    assert imported(tmp_path, 18, isaac_env(terms, scene=scene)) == 0
    robot, policy = loaded(tmp_path)
    (term,) = policy.contract.observations
    assert (term.clip, term.offset, term.grid.centre, term.grid.ordering) == (
        (-0.5, 1.5),
        0.5,
        (0.2, 0),
        "yx",
    )
    assert robot.settings.simulation.height_map.size > 4.4


def test_names_that_differ_only_by_their_ending_are_matched_and_said(tmp_path, capsys):
    actuators = {
        "all": {"joint_names_expr": [".*_hip_joint", ".*_wheel_joint"], "stiffness": 5, "damping": 1}
    }
    config = isaac_env(GRAVITY, actuators=actuators)
    config["scene"]["robot"]["init_state"]["joint_pos"] = {"l_hip_joint": 0.3}
    assert imported(tmp_path, 3, config) == 0
    assert commands(*loaded(tmp_path))["l_hip"] == [0.8, 0, 0, 5, 1]
    assert "with `_joint` at their end" in capsys.readouterr().out


def test_an_action_that_the_network_has_no_outputs_for_holds_its_joints(tmp_path, capsys):
    actions = {"hips": acted(joints=[".*_hip"]), "stow": acted("HoldStill", [".*_wheel"])}
    assert imported(tmp_path, 3, isaac_env(GRAVITY, actions), outputs=2) == 0
    assert commands(*loaded(tmp_path))["r_wheel"] == [0, 0, 0, 40, 1]
    assert "no outputs for the action stow" in capsys.readouterr().out


def test_joints_that_are_selected_by_number(tmp_path):
    selector = {"name": "robot", "joint_names": None, "joint_ids": [3, 2, 1, 0]}
    terms = {"positions": observed("joint_pos", params={"asset_cfg": selector})} | GRAVITY
    assert imported(tmp_path, 7, isaac_env(terms)) == 0
    assert observation(*loaded(tmp_path), l_hip=1, r_hip=2, r_wheel=4)[:4] == [4, 0, 2, 1]


def test_terms_that_each_keep_their_history_unflattened_are_joined_by_frame(tmp_path):
    stacked = {"history_length": 2, "flatten_history_dim": False}
    terms = {"g": observed("projected_gravity", **stacked), "a": observed("last_action", **stacked)}
    assert imported(tmp_path, 14, isaac_env(terms)) == 0
    assert observation(*loaded(tmp_path)) == pytest.approx([0, 0, -1, 0, 0, 0, 0] * 2)


def test_a_drives_gains_also_act_under_an_effort(tmp_path, capsys):
    actions = {"a": acted("JointEffortAction", scale=3, use_default_offset=None)}
    assert imported(tmp_path, 3, isaac_env(GRAVITY, actions)) == 0
    assert commands(*loaded(tmp_path))["l_hip"] == [0, 0, 3, 0, 1]
    assert "a stiffness of 30 also pulled l_hip" in capsys.readouterr().out


def test_joints_that_no_action_drives(tmp_path, capsys):
    stiffness = {".*_hip": 30, "l_wheel": 0, "r_wheel": 5}
    actuators = {"all": {"joint_names_expr": [".*"], "stiffness": stiffness, "damping": {".*_hip": 1}}}
    config = isaac_env({"q": observed("joint_pos_rel")} | GRAVITY, {"a": acted(joints=[".*_hip"])}, actuators)
    config["scene"]["robot"]["init_state"]["joint_pos"] = {".*_wheel": 0.5}
    assert imported(tmp_path, 7, config, outputs=2) == 0
    assert observation(*loaded(tmp_path))[:4] == [0, 0, -0.5, -0.5]
    assert commands(*loaded(tmp_path))["l_wheel"] == [0, 0, 0, 0, 0]
    assert "No action drives r_wheel." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("agent", "given", "said"),
    [
        ({"params": {"env": {"clip_actions": 1.0}}}, False, "agent.yaml is not rsl_rl's"),
        ({"num_steps_per_env": 24, "algorithm": {}, "clip_actions": 1.0}, True, "Add it with --config"),
    ],
)
def test_an_agents_config_that_is_not_read_is_named(tmp_path, capsys, agent, given, said):
    env = write_yaml(tmp_path / "params" / "env.yaml", isaac_env(GRAVITY))
    write_yaml(env.with_name("agent.yaml"), agent)
    (tmp_path / "config.json").write_text('{"model_type": "mlp"}')
    model = linear_model(tmp_path / "net.onnx", np.zeros((3, 4)), 1.0)
    assert run_import(tmp_path / "out", model, *[env] * given, two_legs(tmp_path, False), order="isaac") == 0
    assert commands(*loaded(tmp_path))["l_hip"] == [0.6, 0, 0, 30, 1]
    assert said in capsys.readouterr().out


PENDULUM = """
<mujoco><worldbody><body name="base"><freejoint/><geom size="0.1"/>
  <body name="board" pos="0.1 0 0" euler="0 0 {yaw}">
    <geom size="0.01"/><site name="imu" pos="0 0 0.2"/></body>
  <body name="arm" pos="0 0 0.3"><joint name="hinge" range="-90 90"/><geom size="0.1"/></body>
</body></worldbody>
<actuator><motor joint="hinge" gear="10" ctrlrange="-0.4 0.4"/></actuator>
<sensor><{sensor} name="imu_lin_vel"/></sensor>
<keyframe><key qpos="0 0 0.1 1 0 0 0 0.3"/></keyframe></mujoco>"""


def imported_pendulum(folder, actuator, yaw=0, sensor='velocimeter site="imu"'):
    robot = {"init_state": {"joint_pos": None}}
    robot["articulation"] = {"actuators": [{"target_names_expr": ["hinge"]} | actuator]}
    module = "mjlab.envs.mdp.observations"
    terms = {"v": observed("builtin_sensor", module, params={"sensor_name": "robot/imu_lin_vel"})}
    config = {
        "decimation": 4,
        "sim": {"mujoco": {"timestep": 0.005}},
        "scene": {"entities": {"robot": robot}},
    }
    config["observations"] = {"actor": {"terms": terms}}
    config["actions"] = {"a": {"entity_name": "robot", "actuator_names": ["hinge"], "scale": 0.5}}
    (model := folder / "pendulum.xml").write_text(PENDULUM.format(yaw=yaw, sensor=sensor))
    files = linear_model(folder / "net.onnx", np.zeros((3, 1))), write_yaml(folder / "env.yaml", config)
    assert run_import(folder / "out", *files, model) == 0
    return yaml.safe_load((folder / "out" / "policy.yaml").read_text())


@pytest.mark.parametrize(
    ("actuator", "action"),
    [
        ({}, {"type": "effort", "scale": 5, "target_min": -4, "target_max": 4}),
        ({"gear": 2, "effort_limit": 3}, {"type": "effort", "scale": 1, "target_min": -6, "target_max": 6}),
        (
            {"stiffness": 8, "damping": 1},
            {"type": "position", "relative_to": "current_pose", "scale": 0.5, "kp": 8, "kd": 1},
        ),
    ],
)
def test_mjlabs_efforts_are_geared_and_its_steps_are_no_efforts(tmp_path, actuator, action):
    contract = imported_pendulum(tmp_path, actuator)
    assert (contract["actions"], contract["default_pose"]) == ([action], 0.3)
    assert contract["observations"] == [{"term": "linear_velocity", "at": [0.1, 0, 0.2]}]


@pytest.mark.parametrize("keys", [{"yaw": 90}, {"sensor": 'framelinvel objtype="site" objname="imu"'}])
def test_a_sensor_that_measures_in_another_frame_is_asked_for(tmp_path, keys):
    assert imported_pendulum(tmp_path, {}, **keys)["observations"] == [{"term": "NEEDS_ANSWER"}]


def test_mjlab_with_python_tags_and_wheels(tmp_path):
    assert imported(tmp_path, 8, MJLAB, order="model", wheels=True) == 0
    robot, policy = loaded(tmp_path)
    terms = [each.term for each in policy.contract.observations]
    assert terms == ["angular_velocity", "linear_velocity", "joint_position"]
    assert policy.contract.joints == ["r_hip", "l_hip", "r_wheel", "l_wheel"]
    found = commands(robot, policy)
    assert (found["l_hip"], found["r_wheel"]) == ([1.1, 0, 0, 8, 0.1], [0, 100, 0, 0, 0.05])


def test_mjlabs_explicit_actuators_are_asked_for_until_its_config_is_found(tmp_path, capsys):
    model = onnx.load(path := linear_model(tmp_path / "run.onnx", np.zeros((8, 4)), 1.0))
    metadata = {
        "joint_names": ",".join(LISTED),
        "joint_stiffness": "1.000,1.000,1.000,1.000",
        "joint_damping": "-0.000,-0.000,-0.000,-0.000",
        "default_joint_pos": "0.200,0.200,0.100,0.200",
        "observation_names": "base_ang_vel,base_lin_vel,joint_pos",
        "action_scale": "1.0",
    }
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    assert run_import(tmp_path / "first", path, two_legs(tmp_path, wheels=False)) == 0
    assert "kp: NEEDS_ANSWER" in (tmp_path / "first" / "policy.yaml").read_text()
    assert "as it does for any explicit PD actuator" in capsys.readouterr().out

    (tmp_path / "params").mkdir()
    (tmp_path / "params" / "env.yaml").write_text(MJLAB)
    assert run_import(tmp_path / "out", path, two_legs(tmp_path)) == 0
    assert commands(*loaded(tmp_path))["l_hip"] == [1.1, 0, 0, 8, 0.1]


LEARNED = {"all": {"joint_names_expr": [".*"], "network_file": "lstm.pt", "stiffness": None}}
OF_A_CUBE = {"cube": observed("root_lin_vel_w", params={"asset_cfg": {"name": "cube"}})}


def with_imu(rotation):
    imu = {"prim_path": "/Robot/base", "offset": {"rot": rotation}}
    return isaac_env({"spin": observed("imu_ang_vel")}, scene={"imu": imu})


def test_an_imu_that_is_not_turned_is_the_gyro(tmp_path):
    assert imported(tmp_path, 3, with_imu([1, 0, 0, 0])) == 0
    assert loaded(tmp_path)[1].contract.observations[0].term == "angular_velocity"


@pytest.mark.parametrize(
    ("config", "asked"),
    [
        (isaac_env({"mine": observed("feet", "my.mdp")}), "which term is `mine (my.mdp.feet)`"),
        (isaac_env({"g": observed("projected_gravity", modifiers=[{"func": "x:y"}])}), "with its modifiers"),
        (isaac_env(OF_A_CUBE), "which term is `cube"),
        (isaac_env(GRAVITY, {"a": acted("EMAJointPositionToLimitsAction")}), "is `EMAJointPositionToLimits"),
        (isaac_env(GRAVITY, {"a": acted(chunk_length=2, interpolate=True)}), "with `chunk_length`"),
        (with_imu([0, 0, 0, 1]), "may be turned against the base"),
        (isaac_env(GRAVITY, actuators=LEARNED), "a learned actuator model"),
        (isaac_env(GRAVITY) | {"actions": None, "action_scale": 0.5}, "This is a direct task"),
    ],
)
def test_what_the_config_does_not_settle_is_asked(tmp_path, capsys, config, asked):
    assert imported(tmp_path, 3, config) == 0
    assert asked in capsys.readouterr().out
    with pytest.raises(InputError, match="still needs an answer"):
        loaded(tmp_path)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (isaac_env(GRAVITY, {"a": acted(joints=["arm.*"])}), "`arm.*`, which matches no joint of bot.urdf"),
        (isaac_env(GRAVITY, {"a": acted(joints=["(hip"])}), "no regular expression"),
        (isaac_env(GRAVITY, {"a": acted(), "b": acted()}), "each at most once"),
        (isaac_env(GRAVITY, {"a": acted(joints=[".*_hip"])}), "do not fit together"),
        (yaml.safe_dump(isaac_env(GRAVITY)), "has its keys sorted by name"),
        (MJLAB.replace("{l_hi: 0.1, .*: 0.2}", "null"), "the MJCF's first keyframe, but bot.urdf has none"),
        (isaac_env(GRAVITY) | {"decimation": 0}, "`decimation` is 0"),
        (isaac_env(GRAVITY) | {"observations": {"critic": {}}}, "`observations.policy` is missing"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, capsys, config, named):
    assert imported(tmp_path, 3, config) == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.fixture(scope="module")
def body(tmp_path_factory):
    return read_body(two_legs(tmp_path_factory.mktemp("model")))


@settings(max_examples=400)
@given(
    st.booleans(), st.integers(0, 999), st.sampled_from([None, 0, -1, "x", True, [], {}, [[1]], {"a": []}])
)
def test_any_wrong_value_is_read_or_refused_by_name(body, tmp_path_factory, of_mjlab, place, value):
    path = tmp_path_factory.getbasetemp() / "env.yaml"
    terms = GRAVITY | {"c": observed("generated_commands", params={"command_name": "base_velocity"})}
    terms |= {"p": observed("joint_pos_limit_normalized"), "q": observed("root_quat_w")}
    path.write_text(
        MJLAB
        if of_mjlab
        else yaml.safe_dump(isaac_env(terms, {"a": acted(clip={".*": [0, 1]})}), sort_keys=False)
    )
    tree = table.read_config(path).tree
    holder, key = (every := list(places(tree)))[place % len(every)]
    holder[key] = value
    configs, refusal = [Config(tree, "env.yaml")], "env.yaml"
    try:
        table.format_of_configs(configs).draft(Sources(path, body, configs), ISAAC)
    except InputError as error:
        refusal = str(error)
    assert "env.yaml" in refusal
