"""Motion trackers from their frameworks' files to a verdict."""

import json

import numpy as np
import pytest
import yaml

from sim2real_ros.cli.main import main
from sim2real_ros.importing.armature import armature_from_gains
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.tracking.anchor import chain_to
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.tracking.anchor import ORIGIN, Chain
from sim2real_ros.policy.tracking.settings import AnchorLink
from sim2real_ros.robot.description import load_robot
from support.files import linear_model, write_policy, write_yaml
from support.models import two_legs
from support.tracking import arrays_of, table, write_csv, write_export

JOINTS = ["r_hip", "r_wheel", "l_hip", "l_wheel"]
# The clip's angles become the targets.
WEIGHTS = np.eye(14, 4)
ROWS = table(50, joints=4) * [0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1] + [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]
METADATA = {
    "joint_names": ",".join(JOINTS),
    "joint_stiffness": "60,20,60,20",
    "joint_damping": "2,0.5,2,0.5",
    "default_joint_pos": "0,0,0,0",
    "action_scale": "1",
    "observation_names": "command,motion_anchor_ori_b",
    "anchor_body_name": "l_thigh",
    "body_names": "base",
}


def run_import(folder, policy, *flags):
    model = f"--model={two_legs(folder, wheels=False)}"
    return main(["import", f"--policy={policy}", model, f"--out={folder}/out", "--base=fixed", *flags])


def imported(folder):
    return load_policy(folder / "out/policy.yaml", load_robot(folder / "out/robot.yaml"))


def run(folder, *words, stage="sim", policy="out/policy.yaml"):
    files = [f"--robot={folder}/out/robot.yaml", f"--policy={folder}/{policy}"]
    status = main(
        ["run", stage, *files, "--plant=mujoco", "--transport=direct", f"--out={folder}/run", *words]
    )
    return status if status == 2 else json.loads((folder / "run/result.json").read_text())


def edit(path, change):
    tree = yaml.safe_load(path.read_text())
    change(tree)
    write_yaml(path, tree)


@pytest.fixture
def export(tmp_path):
    assert run_import(tmp_path, write_export(tmp_path / "export.onnx", WEIGHTS, ROWS, **METADATA)) == 0
    return tmp_path


def test_a_tracker_is_judged_on_its_whole_clip_and_not_on_speed(export):
    walker = {"gate": {"tracking_error": 0.1}}
    edit(export / "out/robot.yaml", lambda tree: tree.update(walker))
    edit(export / "out/robot.yaml", lambda tree: tree["simulation"].update(duration=1, command=[0.5, 0, 0]))
    result = run(export)
    metrics = result["metrics"]
    assert (result["verdict"], metrics["motion_progress"], metrics["tracking_error"]) == ("pass", 1, None)
    assert (metrics["motion_error"] < 0.1, metrics["motion_share"] > 0.9) == (True, True)
    assert "Joint error from the clip" in (export / "run/report.html").read_text()


@pytest.mark.parametrize(("seconds", "words"), [(2, "of the clip's 2.0 s were played"), (4, "of 2 needed")])
def test_a_run_that_ends_early_proves_nothing(export, seconds, words):
    result = run(export, f"--duration={seconds}")
    assert (result["verdict"], words in result["reasons"][0]) == ("inconclusive", True)


def test_a_robot_that_only_stands_fails(export):
    edit(export / "out/policy.yaml", lambda tree: tree["actions"][0].update(scale=0))
    edit(export / "out/robot.yaml", lambda tree: tree.update(gate={"motion_error": 9, "anchor_error": 9}))
    result = run(export)
    assert (result["verdict"], result["metrics"]["success_rate"]) == ("fail", 0)
    assert "made 0% of the clip's motion" in result["reasons"][0]


@pytest.mark.thorough
def test_a_robot_that_only_stands_fails_at_the_gate(export):
    edit(export / "out/policy.yaml", lambda tree: tree["actions"][0].update(scale=0))
    write_yaml(export / "scenario.yaml", {"format": 1, "name": "clip"})
    suite = {
        "format": 1,
        "name": "clip",
        "episodes": 3,
        "fidelity": "fast",
        "thresholds": {"success_rate": 0.9},
    }
    write_yaml(
        export / "suite.yaml", suite | {"scenarios": [{"scenario": "scenario.yaml", "class": "golden"}]}
    )
    files = [f"--{kind}={export}/out/{kind}.yaml" for kind in ("robot", "policy")]
    assert main(["eval", *files, f"--suite={export}/suite.yaml", f"--out={export}/gate", "--workers=1"]) == 1
    assert json.loads((export / "gate/result.json").read_text())["metrics"]["motion_share"] < 0.05


def test_a_canary_must_not_cut_a_clip(export, capsys):
    contract = {"joints": JOINTS, "observations": [{"term": "gravity"}]}
    stand = write_policy(
        export, "stand", np.zeros((3, 4)), **contract, actions=[{"type": "position", "kp": 20, "kd": 0.5}]
    )
    result = run(export, f"--incumbent={stand}", stage="canary")
    assert (result["verdict"], result["metrics"]["motion_progress"]) == ("pass", 1)
    assert run(export, f"--incumbent={export}/out/policy.yaml", stage="canary", policy=stand.name) == 2
    assert "neither can take over" in capsys.readouterr().err
    edit(export / "out/robot.yaml", lambda tree: tree.pop("canary"))
    assert run(export, f"--incumbent={stand}", stage="canary") == 2
    assert "would cut off the clip" in capsys.readouterr().err


def rl_sar(folder, **changes):
    ones = {key: [1] * 4 for key in ("rl_kp", "rl_kd", "action_scale", "default_dof_pos")}
    config = ones | {"dt": 0.005, "decimation": 4, "joint_names": JOINTS, "joint_mapping": [2, 0, 3, 1]}
    config["observations"] = [f"whole_body_tracking/motion_{each}" for each in ("command", "anchor_ori_b")]
    config |= {"waist_joint_indices": [2, 3], "motion_file": "dance_25hz.csv"} | changes
    write_csv(folder / "dance_25hz.csv", ROWS[::2])
    return linear_model(
        folder / "net.onnx", WEIGHTS
    ), f"--config={write_yaml(folder / 'config.yaml', {'bot': config})}"


def test_rl_sar_has_its_clip_in_the_order_of_the_motors(tmp_path):
    assert run_import(tmp_path, *rl_sar(tmp_path)) == 0
    policy = imported(tmp_path)
    motion = policy.contract.motion
    assert (motion.rate, motion.joints, policy.contract.joints[0]) == (25, JOINTS, "l_hip")
    assert [link.joint for link in motion.anchor] == ["l_hip", "l_wheel"]


def test_what_is_missing_is_named_and_nothing_is_written(tmp_path, capsys):
    files = rl_sar(tmp_path, motion_file="gone.csv")
    clip = f"--motion={tmp_path}/dance_25hz.csv"
    for words, flags in {
        "gone.csv, which is missing. Give it with --motion": files,
        "Import that policy first": (*files, clip, f"--standing={files[0]}"),
        "is not known to read a reference clip": (files[0], clip),
        "--motion-rate": (*files, clip, "--motion-rate=0.1"),
    }.items():
        assert run_import(tmp_path, *flags) == 2
        assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_npz_is_played_at_one_frame_for_each_tick_as_in_training(tmp_path, capsys):
    np.savez(tmp_path / "clip.npz", fps=[30], **arrays_of(ROWS))
    assert run_import(tmp_path, *rl_sar(tmp_path), f"--motion={tmp_path}/clip.npz") == 0
    assert "has 30 frames per second, but is played at 50" in capsys.readouterr().out
    policy = imported(tmp_path)
    assert (len(policy.tracker.playback.clip), policy.contract.motion.joints) == (101, policy.contract.joints)


@pytest.mark.parametrize(("name", "order"), [("clip.csv", "wxyz"), ("clip.npz", "xyzw")])
def test_a_clip_with_the_other_quaternion_order_is_not_read_upside_down(tmp_path, capsys, name, order):
    rows = ROWS.copy()
    rows[:, 5:7] = 0.6, 0.8
    write_csv(tmp_path / "clip.csv", rows[:, [0, 1, 2, 6, 3, 4, 5, 7, 8, 9, 10]])
    np.savez(tmp_path / "clip.npz", **arrays_of(rows) | {"body_quat_w": rows[:, None, 3:7]})
    assert run_import(tmp_path, *rl_sar(tmp_path), f"--motion={tmp_path / name}") == 0
    assert f"is read as {order}" in " ".join(capsys.readouterr().out.split())
    assert imported(tmp_path).tracker.playback.clip.tilts.max() == 0


@pytest.mark.parametrize(("frames", "words"), [(slice(5), "starts"), (slice(-5, None), "ends")])
def test_a_standing_policy_is_refused_for_a_clip_with_an_end_on_the_floor(tmp_path, capsys, frames, words):
    rows = ROWS.copy()
    rows[frames, 3:7] = 0, 0.7071, 0, 0.7071
    clip = f"--motion={write_csv(tmp_path / 'clip.csv', rows)}"
    assert run_import(tmp_path, *rl_sar(tmp_path), clip, f"--standing={tmp_path}") == 2
    assert f"{words} with the robot down" in capsys.readouterr().err


def test_the_limits_around_a_cartwheel_can_be_loaded(tmp_path):
    rows, turn = ROWS.copy(), np.linspace(0, np.pi, len(ROWS))
    rows[:, 3], rows[:, 6] = np.sin(turn), np.cos(turn)
    clip = f"--motion={write_csv(tmp_path / 'clip.csv', rows)}"
    assert run_import(tmp_path, *rl_sar(tmp_path), clip, "--base=free") == 0
    assert imported(tmp_path).tracker.playback.clip.tilts.max() == pytest.approx(np.pi)


def test_unitree_says_in_its_state_machine_how_a_clip_is_played(tmp_path):
    folder, sizes = tmp_path / "config/policy/mimic/dance", {"motion_command": 8, "motion_anchor_ori_b": 6}
    deploy = {"joint_ids_map": [2, 0, 3, 1], "step_dt": 0.02, "default_joint_pos": [0] * 4}
    deploy |= {
        "stiffness": [9] * 4,
        "damping": [1] * 4,
        "actions": {"JointPositionAction": {"scale": [1] * 4}},
    }
    write_yaml(
        folder / "params/deploy.yaml",
        deploy | {"observations": {e: {"scale": [1] * n} for e, n in sizes.items()}},
    )
    write_csv(folder / "params/take.csv", ROWS)
    (folder / "exported").mkdir()
    policy = linear_model(folder / "exported/policy.onnx", WEIGHTS)
    state = {"policy_dir": "config/policy/mimic/dance/", "fps": 40, "time_start": 0.5, "time_end": 1000}
    write_yaml(tmp_path / "config/config.yaml", {"FSM": {"Walk": {"policy_dir": "velocity"}, "Dance": state}})
    torso = '<link name="torso_link"/><joint name="t" type="fixed">'
    torso += '<parent link="base"/><child link="torso_link"/></joint>'
    model = two_legs(tmp_path, False, extra=torso, name="torso.urdf")
    assert run_import(tmp_path, policy, f"--model={model}") == 0
    motion = imported(tmp_path).contract.motion
    assert (motion.rate, motion.start, motion.end, motion.joints) == (40, 0.5, None, JOINTS)


def test_the_chain_agrees_with_mujoco(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    path, ball = tmp_path / "model.xml", '<geom size="0.1"/>'
    path.write_text(
        f'<mujoco><worldbody><body name="base" pos="0 0 1"><freejoint/>{ball}'
        f'<body name="a" pos="0.1 0 0.2" euler="10 20 30"><joint name="j" pos="0 0.1 0" axis="0 1 1"/>{ball}'
        f'<body name="b" pos="0 0.3 0" euler="0 90 0"><joint name="k" axis="1 0 0"/>{ball}'
        f'<body name="c" pos="0.2 0 0.1" euler="-40 0 5">{ball}'
        "</body></body></body></body></worldbody></mujoco>"
    )
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    data.qpos[2], data.qpos[7:] = 0, (0.7, -1.1)
    mujoco.mj_kinematics(model, data)
    links = [AnchorLink(**each) for each in chain_to("c", read_body(path), "")]
    position, (x, y, z, w) = Chain(links, ["j", "k"], "", "").anchor(ORIGIN, data.qpos[7:])
    assert position == pytest.approx(data.body("c").xpos, abs=1e-5)
    assert abs(np.dot((w, x, y, z), data.body("c").xquat)) == pytest.approx(1, abs=1e-9)


def test_armature_is_derived_only_from_gains_that_show_the_rule():
    kp = {"hip": 40.2, "wrist": 16.8}
    assert armature_from_gains(kp, {"hip": 2.6, "wrist": 1.1}) == {"hip": 0.010183, "wrist": 0.004255}
    assert armature_from_gains(kp, {"hip": 2.6, "wrist": 0.5}) == {}
    assert armature_from_gains({"hip": 80, "knee": 80}, {"hip": 5, "knee": 5}) == {}


@pytest.mark.parametrize("name", ["spinkick", pytest.param("dance_102", marks=pytest.mark.thorough)])
def test_a_published_tracker_follows_its_clip_and_stands(tmp_path, data, name):
    folder = data / "policies/g1_tracking"
    files = [f"--policy={next((folder / name).glob('policy.*'))}", f"--out={tmp_path}/out"]
    files += [f"--config={folder / e}" for e in ("base.yaml", f"{name}/config.yaml") if name != "spinkick"]
    assert main(["import", *files, f"--model={data}/policies/g1_29dof/primitive.urdf"]) == 0
    result = run(tmp_path, "--set=start_yaw=3.14", "--set=start_x=5")
    assert (result["verdict"], result["metrics"]["motion_share"] > 0.7) == ("pass", True)
