"""A run as a LeRobot dataset, and a dataset as the robot of a shadow run."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sim2real_ros import pipeline
from sim2real_ros.api import InputError
from sim2real_ros.cli.main import main
from support.files import arm, arm_policy, write_yaml
from support.recordings import shipped_robot
from support.suites import WALK

VISION = "--robot", "picker", "--policy", "picker/vision"
FAST = {"plant": "mujoco", "transport": "direct", "record": True}


def table_of(folder):
    return pq.read_table(folder / "data/chunk-000/file-000.parquet").to_pydict()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    result = pipeline.run_stage("sim", "picker", "picker/vision", out=folder, duration=9, **FAST)
    assert main(["dataset", str(folder / "incidents"), *VISION, "--out", str(folder / "dataset")]) == 0
    return folder / "dataset", result


def test_each_episode_has_its_frames_its_outcome_and_its_videos(exported):
    folder, result = exported
    table, info = table_of(folder), json.loads((folder / "meta/info.json").read_text())
    lengths = np.bincount(table["episode_index"])
    assert lengths[: len(result.episodes)] / 30 == pytest.approx(
        [e.seconds for e in result.episodes], abs=0.07
    )
    assert sum(table["next.success"]) == sum(each.outcome == "success" for each in result.episodes) > 0
    assert info["features"]["action"]["names"] == ["x", "y", "z", "rz", "gripper"]
    # The targets lead the tool, which the state begins with.
    assert np.abs(np.array(table["action"])[:, :3] - np.array(table["observation.state"])[:, :3]).max() < 0.04
    with av.open(folder / "videos/observation.images.wrist/chunk-000/file-001.mp4") as video:
        assert len(list(video.decode())) == lengths[1]


def test_the_policy_passes_in_the_shadow_of_its_own_dataset(exported, tmp_path):
    result = pipeline.run_stage("shadow", "picker", "picker/vision", bag=exported[0], out=tmp_path)
    assert (result.verdict, result.metrics["divergence"] < 0.3) == ("pass", True)


def test_an_export_replaces_nothing_and_a_damaged_dataset_is_named(exported, tmp_path, capsys):
    assert main(["dataset", str(exported[0].parent / "incidents"), *VISION, "--out", str(exported[0])]) == 2
    assert "is not empty" in capsys.readouterr().err
    for name in (
        "meta/info.json",
        "data/chunk-000/file-000.parquet",
        "videos/observation.images.top/chunk-000/file-000.mp4",
    ):
        shutil.copytree(exported[0], tmp_path / "cut", dirs_exist_ok=True)
        (tmp_path / "cut" / name).write_bytes((exported[0] / name).read_bytes()[:200])
        with pytest.raises(InputError, match="cannot be read"):
            pipeline.run_stage(
                "shadow", "picker", "picker/vision", bag=tmp_path / "cut", out=tmp_path / "out"
            )


def test_interventions_are_marked(tmp_path):
    robot = shipped_robot(tmp_path, "balancer", topics={"intervention": "intervention"})
    site = [{"time": 1, "intervention": True}, {"time": 1.5, "intervention": False}]
    options = FAST | {
        "scenario": write_yaml(tmp_path / "s.yaml", WALK | {"site": site}),
        "transport": "topics",
    }
    result = pipeline.run_stage("sim", robot, "balancer/v3", out=tmp_path / "run", **options)
    words = "--robot", str(robot), "--policy", "balancer/v3", "--out", str(tmp_path / "dataset")
    assert main(["dataset", result.incidents[-1], *words]) == 0
    table = table_of(tmp_path / "dataset")
    marked = np.array(table["timestamp"])[table["intervention"]]
    assert (marked.min(), marked.max()) == pytest.approx((1, 1.5), abs=0.05)


def version_2(folder, fps=50, data_path="data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"):
    """Each action is the state of three frames later."""
    angles = np.arange(303)[:, None] / [200, -400]
    features = {name: {"dtype": "float32", "shape": [2]} for name in ("observation.state", "action")}
    for name in ("meta", "data/chunk-000"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    info = {"codebase_version": "v2.1", "fps": fps, "features": features, "data_path": data_path}
    (folder / "meta/info.json").write_text(json.dumps(info))
    (folder / "meta/episodes.jsonl").write_text('{"episode_index": 0, "tasks": ["wave"], "length": 300}\n')
    columns = {
        "observation.state": angles[:-3].tolist(),
        "action": angles[3:].tolist(),
        "frame_index": range(300),
    }
    pq.write_table(
        pa.table(columns | {"episode_index": [0] * 300}), folder / "data/chunk-000/episode_000000.parquet"
    )
    return folder


def shadow_of(folder, steps, **dataset):
    robot = arm(folder, fall=None, envelope=None)
    ahead = (np.array(steps)[:, None] / [200, -400]).ravel()
    policy = arm_policy(folder, robot, np.tile(np.eye(2), len(steps)), ahead, chunk={"length": len(steps)})
    return pipeline.run_stage(
        "shadow", robot.path, policy.path, bag=version_2(folder / "d", **dataset), out=folder / "out"
    )


def test_each_step_of_a_chunk_is_compared_with_the_action_of_its_own_time(tmp_path):
    assert shadow_of(tmp_path, range(3, 13)).shadow.joints[0].rms == pytest.approx(0, abs=1e-6)
    assert shadow_of(tmp_path, [3] * 10).shadow.joints[0].rms == pytest.approx(np.sqrt(28.5) / 200, rel=0.02)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"fps": 30}, "`fps` is 30"),
        ({"data_path": "../arm.yaml"}, "leads out"),
        ({"data_path": "{video_key.x}"}, "leads out"),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused(tmp_path, dataset, message):
    with pytest.raises(InputError, match=message):
        shadow_of(tmp_path, [3], **dataset)
    assert not Path(tmp_path, "out/result.json").exists()


@pytest.mark.parametrize("transport", ["direct", "topics"])
def test_an_episodes_task_is_the_prompt_of_its_scenario(tmp_path, transport):
    robot = shipped_robot(tmp_path, "balancer", recorder={"before": 1, "after": 0.1})
    scenario = write_yaml(tmp_path / "s.yaml", WALK | {"prompt": "roll on", "duration": 3})
    options = FAST | {"scenario": scenario, "transport": transport}
    result = pipeline.run_stage("sim", robot, "balancer/v3", out=tmp_path / "run", **options)
    words = "--robot", str(robot), "--policy", "balancer/v3", "--out", str(tmp_path / "dataset")
    assert main(["dataset", result.incidents[-1], *words]) == 0
    assert ["roll on"] in pq.read_table(tmp_path / "dataset/meta/tasks.parquet").to_pydict().values()
