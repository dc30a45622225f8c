"""Spreads, goals and rules, and what a world refuses."""

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import drawn, read_scenario_file, scenario_for
from support.files import ROOT, write_yaml
from support.recordings import stage_result
from support.samples import MS

AMR = load_robot("amr")
FLAT = str(ROOT / "worlds" / "flat.sdf")


def scenario(folder, **keys):
    return write_yaml(folder / "scenario.yaml", {"format": 1, "name": "ours", "duration": 6} | keys)


def straight_ahead(path, engine="mujoco", speed=1.0):
    plant = Plant(AMR, scenario_for(AMR, str(path)), 0, 100 * MS, engine=engine)
    plant.release()
    while not plant.finished():
        plant.receive(np.array([speed, 0, 0]), plant.time, plant.time)
        plant.advance()
        plant.sense(plant.time)
    plant.close()
    return plain(plant.record())["task"]


def test_a_perturbation_is_a_value_a_range_or_a_distribution(tmp_path):
    spreads = {
        "payload": 2,
        "slope": [0.1, 0.2],
        "people": [1, 3],
        "actuator_delay": {"samples": [0.01, 0.03]},
        "sensor_noise": {"mean": 1, "deviation": 2},
    }
    file = read_scenario_file(scenario(tmp_path, perturbations=spreads))
    draws = [drawn(file, seed).perturbations for seed in range(200)]
    values = {name: [getattr(each, name) for each in draws] for name in spreads}
    assert [set(values[name]) for name in ("payload", "people", "actuator_delay")] == [
        {2},
        {1, 2, 3},
        {0.01, 0.03},
    ]
    assert 0.1 <= min(values["slope"]) < 0.11 < 0.19 < max(values["slope"]) <= 0.2
    assert min(values["sensor_noise"]) == 0
    alone = read_scenario_file(scenario(tmp_path, perturbations={"slope": [0.1, 0.2]}))
    assert drawn(alone, 7).perturbations.slope == draws[7].slope


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"perturbations": {"slope": [0.2, 0.1]}}, "slope` is no range"),
        ({"perturbations": {"actuator_delay": {"samples": [40]}}}, "outside 0 to 10"),
        ({"perturbations": {"payload": {"mean": 1}}}, "`mean` and `deviation`"),
        ({"perturbations": {"people": 1.5}}, "a whole number"),
        ({"goals": [{}]}, "asks for nothing"),
        ({"success": {"at_end": [{"quantity": "x"}]}}, "has no limit"),
        ({"interventions": [{"name": "n", "when": []}]}, "is empty"),
        ({"perturbations": {"lighting": 0.5}}, "fidelity: rendered"),
        (
            {"world": FLAT, "perturbations": {"layout_shift": 0.5}},
            "`layout_shift`, which .*flat.sdf does not",
        ),
        ({"world": FLAT, "fidelity": "rendered"}, "has only fast, physics"),
    ],
)
def test_what_cannot_be_simulated_is_refused(tmp_path, keys, named):
    with pytest.raises(InputError, match=named):
        straight_ahead(scenario(tmp_path, **keys), "gazebo")


def test_goals_are_reached_in_order_and_the_last_ends_the_run(tmp_path):
    goals = [{"position": [1, 0]}, {"when": [{"quantity": "x", "above": 2}]}]
    task = straight_ahead(scenario(tmp_path, goals=goals))
    assert (task["goals_reached"], task["completion_time"]) == (2, pytest.approx(2.2, abs=0.15))
    assert "Goal 1 of 2 was not" in straight_ahead(scenario(tmp_path, goals=goals, duration=0.5))["shortfall"]
    assert "were up" in straight_ahead(scenario(tmp_path, goals=[goals[0] | {"within": 0.3}]))["failure"]


def test_rules_count_interventions_and_end_a_run(tmp_path):
    fast = {"name": "fast", "when": [{"quantity": "speed", "above": 0.5}], "seconds": 1}
    far = {"name": "far", "when": [{"quantity": "distance_from_start", "above": 3}]}
    task = straight_ahead(scenario(tmp_path, interventions=[fast], success={"never": [far]}))
    assert (task["interventions"], task["events"][0]["stamp"]) == (1, pytest.approx(1200 * MS, abs=100 * MS))
    assert "`far` was broken" in task["failure"]


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_running_into_a_pallet_is_a_collision(tmp_path, engine):
    task = straight_ahead(scenario(tmp_path), engine)
    assert (task["collisions"], "ran into an obstacle" in task["failure"]) == (1, True)


def test_only_a_robot_that_drives_into_a_person_is_at_fault(tmp_path):
    path = scenario(tmp_path, duration=3, people=[{"path": [[2, 0], [-5, 0]], "gives_way": False}])
    assert "ran into a person" in straight_ahead(path)["failure"]
    standing = straight_ahead(path, speed=0)
    assert (standing["collisions"], standing["closest_person"] < 0.02) == (0, True)


def own_world(folder, extra=""):
    (folder / "crate").mkdir()
    (folder / "crate" / "model.config").write_text("<model><sdf>crate.sdf</sdf></model>")
    (folder / "crate" / "crate.sdf").write_text((ROOT / "worlds" / "models" / "pallet.sdf").read_text())
    include = "<include><uri>model://crate</uri><pose>2 0 0 0 0 0</pose></include>"
    flat = (ROOT / "worlds" / "flat.sdf").read_text()
    (folder / "own.sdf").write_text(flat.replace("</world>", f"{include}{extra}</world>"))
    return "own.sdf"


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_a_users_world_keeps_its_includes(tmp_path, engine):
    assert "At 1.3" in straight_ahead(scenario(tmp_path, world=own_world(tmp_path)), engine)["failure"]


def test_a_users_plugin_runs_in_gazebo_and_keeps_the_world_from_mujoco(tmp_path):
    wind = """<plugin filename="gz-sim-apply-link-wrench-system" name="gz::sim::systems::ApplyLinkWrench">
        <persistent><entity_name>sim2real_robot</entity_name><entity_type>model</entity_type>
        <force>-30 0 0</force></persistent></plugin>"""
    moved = {"at_end": [{"quantity": "x", "below": -0.03}]}
    path = scenario(tmp_path, world=own_world(tmp_path, wind), duration=1, success=moved)
    assert straight_ahead(path, "gazebo", speed=0)["shortfall"] is None
    with pytest.raises(InputError, match="`fast` fidelity"):
        straight_ahead(path)


def test_a_model_that_includes_itself_is_refused(tmp_path):
    world = own_world(tmp_path)
    (tmp_path / "crate" / "crate.sdf").write_text("<sdf><model><include><uri>.</uri></include></model></sdf>")
    with pytest.raises(InputError, match="include itself"):
        straight_ahead(scenario(tmp_path, world=world))


@pytest.mark.parametrize(("allowed", "verdict"), [(0.01, "fail"), (2.0, "pass")])
def test_a_scenario_sets_its_own_tracking_error(tmp_path, allowed, verdict):
    # Far faster than the robot file's `gate.tracking_error` lets it fall behind.
    hurried = {
        "format": 1,
        "name": "hurried",
        "duration": 2,
        "commands": [{"time": 0, "velocity": [1, 0, 0]}],
    }
    scenario = write_yaml(tmp_path / "hurried.yaml", hurried | {"success": {"tracking_error": allowed}})
    result = stage_result(tmp_path / "out", "sim", "balancer", "balancer/v1", scenario=str(scenario))
    assert result["metrics"]["tracking_error"] > 0.3
    assert result["verdict"] == verdict
