import json

import msgspec
import numpy as np
import pytest

from sim2real_ros.cli.main import main
from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.commands import POSITION
from sim2real_ros.robot.description import load_robot, with_fitted, with_overlay
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import StartState, read_spreads, scenario_for
from sim2real_ros.twin.records import TwinResult
from sim2real_ros.twin.servo_model import ServoModel
from sim2real_ros.workflows.identify import identify
from support.commands import result_in
from support.files import ROOT
from support.recordings import recorded, shipped_robot
from support.samples import MS
from support.suites import evaluated, write_suite

SERVO = load_robot(ROOT / "examples/xl330/robot.yaml")
GEARED = {
    "actuator_delay": 0.02,
    "joint_stiffness": 0.004,
    "torque_limit": 0.004 * 347.5 / 0.52,
    "stribeck_load_friction": 0.05,
    "armature": 0.002,
    "back_emf": 0.06,
    "joint_drag": 0.003,
    "joint_friction": 0.01,
    "stribeck_friction": 0.03,
    "stribeck_speed": 0.5,
    "load_friction": 0.2,
    "outer_load_friction": 0.1,
}


def swing(engine, fitted, seconds=2):
    robot, rows = with_fitted(SERVO, fitted), []
    plant = Plant(robot, scenario_for(robot), 0, 10 * MS, engine=engine)
    plant.release()
    for tick in range(100 * seconds):
        command = robot.resting_command()
        command[POSITION] = np.sin(tick / 25)
        rows.append((tick / 100, plant.truth.joint_position[0], command[POSITION, 0]))
        plant.receive(command, plant.time, plant.time)
        plant.advance()
    plant.close()
    return np.array(rows)


def as_csv(path, rows):
    path.write_text(
        "time,position,goal_position\n" + "".join(f"{t:.2f},{q:.5f},{goal:.5f}\n" for t, q, goal in rows)
    )
    return path


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_the_engines_apply_the_actuator_model_that_is_fitted(tmp_path, engine):
    model = ServoModel(SERVO, [as_csv(tmp_path / "log.csv", swing(engine, GEARED))])
    assert model.error(GEARED) < 0.012
    assert model.error(GEARED | {"stribeck_friction": 0, "load_friction": 0, "outer_load_friction": 0}) > 0.03


def test_a_spreadsheets_csv_gives_the_same_fit_as_a_clean_one(tmp_path):
    clean = as_csv(tmp_path / "clean.csv", swing("mujoco", GEARED))
    rows = clean.read_text().replace(",", ";").replace(".", ",").splitlines()[1:]
    lines = ["Bench run, Tuesday", "", 'Time (s);POSITION;"Goal Position"', *rows[:50], ";;", "", *rows[50:]]
    (tmp_path / "saved.CSV").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    keys = ("timestamp", "position", "goal_position")
    entries = [
        dict(zip(keys, map(float, row.split(",")), strict=True)) for row in clean.read_text().splitlines()[1:]
    ]
    (tmp_path / "log.json").write_text(json.dumps({"kp": 400, "motor": "ours", "entries": entries}))
    fits = [
        identify(SERVO, [tmp_path / name], [], tmp_path / "out", generations=3)
        for name in ("clean.csv", "saved.CSV", "log.json")
    ]
    assert fits[0].parameters == fits[1].parameters == fits[2].parameters
    assert (fits[0].verdict, fits[0].metrics["validation_mae"]) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("position,", "angel,", "no row that names"),
        ("0.05,", "0.05x,", r"log\.csv:7: `time`"),
        ("0.05,", "9.05,", "do not rise"),
    ],
)
def test_a_bad_log_is_refused(tmp_path, old, new, named):
    path = as_csv(tmp_path / "log.csv", [(tick / 100, 0, 0) for tick in range(20)])
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=named):
        ServoModel(SERVO, [path])


def test_a_servo_with_its_torque_off_is_not_driven(data):
    model = ServoModel(SERVO, [data / "servo_logs/xl330/2026-01-15_10h29m54.json"])
    (curve,) = model.curves(GEARED | dict.fromkeys(("stribeck_friction", "outer_load_friction"), 0))
    assert curve.simulated.min() < -0.7
    assert abs(curve.simulated[-1]) < 0.3


@pytest.mark.thorough
def test_hidden_delay_mass_and_friction_are_recovered_and_eval_loads_them(tmp_path):
    hidden, robot = (
        {"actuator_delay": 0.04, "mass_scale": 1.2, "joint_drag": 0.03},
        shipped_robot(tmp_path, "balancer"),
    )
    settings = [f"{name}={value}" for name, value in (hidden | {"push_force": 0}).items()]
    bags = [
        recorded(tmp_path / f"run{seed}", robot, "balancer/v3", set=settings, seed=seed, plant="gazebo")
        for seed in (1, 2)
    ]
    words = ["--robot", "balancer", "--logs", bags[0], "--validate", bags[1], "--out", tmp_path / "fit"]
    assert main(["identify", *map(str, words)]) == 0
    result = msgspec.convert(result_in(tmp_path / "fit"), TwinResult)
    assert {name: result.parameters[name].value for name in hidden} == pytest.approx(hidden, rel=0.1)
    assert not result.parameters["floor_friction"].determined
    assert "<svg" in (tmp_path / "fit" / "report.html").read_text()
    fitted = with_overlay(
        load_robot("balancer"), tmp_path / "fit" / "overlay.yaml"
    ).settings.simulation.fitted
    assert (
        "floor_friction" in fitted,
        read_spreads(tmp_path / "fit" / "randomization.yaml").mass_scale[1] > 1,
    ) == (False, True)
    suite, files = write_suite(tmp_path, episodes=1), {"overlay": tmp_path / "fit" / "overlay.yaml"}
    assert evaluated(suite, **files)["trace_sha256"] != evaluated(suite)["trace_sha256"]


def test_a_base_model_from_one_neato_bag_predicts_the_other(data, tmp_path):
    bags = [data / "bags" / name for name in ("neato_finite_state_controller", "neato_drive_square")]
    metrics = identify(load_robot(ROOT / "examples/neato/robot.yaml"), bags[:1], bags[1:], tmp_path).metrics
    assert metrics["validation_mae"] < metrics["validation_mae_before"]


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_a_scenario_can_start_in_motion(engine):
    robot = load_robot("balancer")
    wheels = dict.fromkeys(robot.joints, 5.0)
    start = StartState(linear_velocity=(0.5, 0, 0), angular_velocity=(0, 0.3, 0), joint_velocities=wheels)
    plant = Plant(robot, msgspec.structs.replace(scenario_for(robot), start=start), 0, 20 * MS, engine=engine)
    plant.release()
    plant.advance()
    truth = plant.truth
    plant.close()
    assert (truth.linear_velocity[0], truth.angular_velocity[1]) == pytest.approx((0.5, 0.3), abs=0.06)


def test_a_slippery_floor_is_recovered(tmp_path):
    hidden, robot = {"actuator_delay": 0.04, "floor_friction": 0.3}, shipped_robot(tmp_path, "balancer")
    settings = [f"{name}={value}" for name, value in hidden.items()]
    bags = [
        recorded(tmp_path / f"run{seed}", robot, "balancer/v2", set=settings, seed=seed, plant="gazebo")
        for seed in (0, 1)
    ]
    found = identify(load_robot("balancer"), bags, [], tmp_path / "fit", tuple(hidden)).parameters
    assert {name: found[name].value for name in hidden} == pytest.approx(hidden, rel=0.1)
    assert found["floor_friction"].determined


@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_a_walking_robots_delay_mass_and_friction_are_recovered(tmp_path, data):
    hidden, go2 = {"actuator_delay": 0.015, "mass_scale": 1.15, "joint_friction": 0.4}, ROOT / "examples/go2"
    options = {"set": [f"{name}={value}" for name, value in hidden.items()], "duration": 8, "plant": "gazebo"}
    bag = recorded(tmp_path / "run", go2 / "robot.yaml", str(go2 / "himloco.yaml"), **options)
    result = identify(load_robot(go2 / "robot.yaml"), [bag], [], tmp_path / "fit")
    assert {name: result.parameters[name].value for name in hidden} == pytest.approx(hidden, rel=0.1)
    for name, value in hidden.items():
        found = result.parameters[name]
        assert (found.lower < value < found.upper, found.determined) == (True, True), name
    assert not result.parameters["floor_friction"].determined
    assert "cannot tell a heavier robot from weaker gains" in result.reasons[-1]
