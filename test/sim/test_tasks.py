"""Tasks: their conditions on made-up states, and their objects in both engines."""

import math
import sys

import numpy as np
import pytest
import trimesh

from sim2real_ros import pipeline
from sim2real_ros.api import InputError, TaskState
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.task.judge import Judge
from sim2real_ros.sim.task.layout import layout_of
from support.files import write_policy, write_yaml

ROBOT = load_robot("picker")
BLOCK = {"box": [0.03] * 3, "position": [[0.2, 0.3], -0.1, 0.015]}
IN, LIFTED = (
    {"condition": "object_in", "object": "block"},
    {"condition": "lifted", "object": "block", "height": 0.05},
)
OPEN = {"condition": "gripper_open"}


def scenario_file(folder, objects=None, duration=1, **task):
    keys = {"objects": objects or {"block": BLOCK}, "task": {"goal": {"position": [1, 0, 0]}} | task}
    return str(write_yaml(folder / "task.yaml", {"format": 1, "name": "task", "duration": duration} | keys))


def judged(folder, path, **task):
    """`path` has the block's x, z and yaw at each tenth of a second. The tool stays at z = 0, x = 1."""
    judge = Judge(scenario_for(ROBOT, scenario_file(folder, **task)).task, len(path) / 10, 0.1, "incumbent")
    goal = pose_matrix((1, 0, 0), (0, 0, 0))
    for tick, (x, z, yaw) in enumerate(path, 1):
        block = {"block": pose_matrix((x, 0, z), (0, 0, yaw))}
        if episode := judge.add(TaskState(tick / 10, np.zeros(7), goal, goal, block, x, (0, 3, 4)), False):
            return episode
    pytest.fail("The episode was never decided.")


AWAY, UP, THERE = (0, 0, 0), (0.5, 0.06, 0), (0.99, 0, 0)
TURNED = {"condition": "turned_to", "object": "block", "angle": 0.2}


@pytest.mark.parametrize(
    ("task", "path", "seconds"),
    [
        ({"success": [IN]}, [AWAY, UP, THERE], 0.3),
        ({"success": [IN | {"tolerance": 0.005}]}, [THERE], None),
        ({"success": [IN | {"position": [0, 0, 0], "size": [1.1, 1, 0.2]}]}, [THERE, UP], 0.2),
        ({"success": [LIFTED, IN]}, [AWAY, UP, THERE], None),
        ({"success": [LIFTED | {"once": True}, IN]}, [AWAY, UP, THERE], 0.3),
        ({"success": [IN | {"seconds": 0.2}]}, [THERE, THERE, AWAY, THERE, THERE, THERE], 0.6),
        ({"success": [IN, OPEN | {"not": True}]}, [THERE], None),
        ({"success": [{"condition": "any", "of": [IN, LIFTED]}]}, [AWAY, UP], 0.2),
        ({"success": [{"condition": "all", "of": [IN, OPEN], "not": True}]}, [THERE, AWAY], 0.2),
        ({"success": [IN], "never": [LIFTED]}, [AWAY, UP, THERE], None),
        ({"success": [IN], "at_end": True}, [THERE, AWAY], None),
        ({"success": [IN], "at_end": True}, [THERE, AWAY, THERE, THERE], 0.3),
        ({"success": [TURNED]}, [(0, 0, 1), (0, 0, math.tau - 0.1)], 0.2),
        ({"success": [{"condition": "at_rest", "object": "block"}]}, [AWAY, UP, UP], 0.3),
        ({"success": [{"condition": "tool_at", "rpy": [0, 0, 0.3], "angle": 0.2}]}, [AWAY], None),
        ({"success": [{"condition": "tool_at", "angle": 0.2}]}, [AWAY], 0.1),
    ],
)
def test_conditions_compose(tmp_path, task, path, seconds):
    episode = judged(tmp_path, path, drop_height=1, **task)
    assert (episode.seconds if episode.outcome == "success" else None) == seconds


def test_a_fall_is_a_drop_and_a_slow_descent_is_not(tmp_path):
    dropped = judged(tmp_path, [AWAY, UP, AWAY, THERE], success=[IN])
    assert (dropped.why, dropped.drops, dropped.peak_force) == ("`block` was dropped", 1, 5)
    assert judged(tmp_path, [AWAY, UP, AWAY, THERE], success=[IN], allowed_drops=1).outcome == "success"
    lowered = [(0.5, z, 0) for z in np.linspace(0.06, 0, 30)]
    assert judged(tmp_path, [AWAY, *lowered, THERE], success=[IN]).drops == 0


def test_a_condition_of_the_users_own_comes_from_an_entry_point(tmp_path, monkeypatch):
    code = "def past(params):\n    return lambda state: state.objects['block'][0, 3] > params['x']\n"
    (tmp_path / "our_conditions.py").write_text(code)
    (info := tmp_path / "ours-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: ours\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sim2real_ros.conditions]\npast = our_conditions:past\n")
    monkeypatch.syspath_prepend(tmp_path)
    own = {"condition": "past", "params": {"x": 0.4}}
    assert judged(tmp_path, [AWAY, UP], success=[own]).seconds == 0.2
    with pytest.raises(InputError, match="`past` failed: KeyError"):
        judged(tmp_path, [AWAY], success=[{"condition": "past"}])
    del sys.modules["our_conditions"]


def test_each_seed_and_episode_has_a_layout_of_its_own_within_the_ranges():
    scenario = scenario_for(ROBOT)

    def drawn(seed, episode):
        (block,), goal = layout_of(scenario, seed, episode)
        return block.pose[0, 3], block.mass, block.shape.friction, goal[1, 3]

    values = np.array([drawn(seed, episode) for seed in range(10) for episode in range(10)])
    assert (len(np.unique(values)), drawn(3, 4)) == (400, tuple(values[34]))
    ends = np.array([[0.22, 0.15, 0.28, 0.06], [0.32, 0.4, 0.48, 0.14]])
    assert np.array([values.min(axis=0), values.max(axis=0)]) == pytest.approx(ends, abs=0.015)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"success": []}, "task.success` is empty"),
        ({"success": [{"condition": "lift"}]}, "no known condition.*lifted"),
        ({"success": [IN | {"object": "blok"}]}, "blok.*block"),
        ({"success": [{"condition": "lifted", "object": "block"}]}, "needs `height`"),
        ({"success": [OPEN | {"angle": 1}]}, "takes no `angle`"),
        ({"success": [IN], "goal": None}, "Add `task.goal`"),
        ({"success": [IN], "objects": {"block": BLOCK | {"sphere": 0.1}}}, "needs one shape"),
        ({"success": [IN], "objects": {"block": BLOCK | {"mass": [2, 1]}}}, "mass` has a range that falls"),
        ({"success": [IN], "objects": {"block": BLOCK | {"position": [300, 0, 0]}}}, "units"),
        ({"success": [IN], "objects": {"block": {"mesh": "absent.stl"}}}, "absent.stl"),
        ({"success": [IN], "within": 60}, "task.within` is over.*episodes.timeout"),
        (
            {
                "success": [IN],
                "objects": {"block": {"points": [[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0], [0.1, 0.1, 0]]}},
            },
            "one plane",
        ),
    ],
)
def test_a_mistake_in_a_task_is_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        scenario_for(ROBOT, scenario_file(tmp_path, **keys))


def still(folder, pan=0.0):
    keys = {"joints": ["pan"], "observations": [{"term": "gripper"}], "rate": 20}
    return write_policy(
        folder, "still", [[0]], pan, actions=[{"type": "position", "kp": 200, "kd": 8}], **keys
    )


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_every_shape_comes_to_rest_on_the_table_or_on_what_is_fixed(tmp_path, engine):
    trimesh.creation.box((40, 40, 20)).export(tmp_path / "part.stl")
    shapes = {
        "block": ({"box": [0.03] * 3}, 0.055),
        "ball": ({"sphere": 0.02}, 0.02),
        "can": ({"cylinder": [0.02, 0.06]}, 0.03),
        "part": ({"mesh": "part.stl", "scale": 0.001}, 0.01),
    }
    places = {name: [0.3, index / 10, z] for index, (name, (_, z)) in enumerate(shapes.items())}
    objects = {name: shapes[name][0] | {"position": [x, y, z + 0.02]} for name, (x, y, z) in places.items()}
    objects["shelf"] = {"box": [0.08, 0.08, 0.01], "position": [0.3, 0, 0.035], "fixed": True}
    there = [IN | {"object": name, "position": place, "tolerance": 0.002} for name, place in places.items()]
    task = scenario_file(tmp_path, objects, success=there, at_end=True)
    options = {"scenario": task, "plant": engine, "transport": "direct"}
    result = pipeline.run_stage("sim", "picker", still(tmp_path), out=tmp_path / "out", **options)
    assert result.metrics["success_rate"] == 1, result.reasons


def test_touching_what_is_fixed_is_a_collision(tmp_path):
    post = {"post": {"cylinder": [0.01, 0.3], "position": [0.24, 0.1, 0.15], "fixed": True}}
    options = {"scenario": scenario_file(tmp_path, post, 2, success=[OPEN], at_end=True), "plant": "mujoco"}
    result = pipeline.run_stage(
        "sim", "picker", still(tmp_path, 0.5), out=tmp_path, transport="direct", **options
    )
    assert (result.verdict, result.metrics["collisions"]) == ("fail", 1)
    assert "hit post" in " ".join(result.reasons)
