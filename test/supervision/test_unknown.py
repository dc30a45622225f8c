"""Each cell of the manual's table of unknown readings. The outcomes are read from the manual.

What was stored before the start needs real DDS, and is in test/stages/test_site_signals.py.
"""

import math

import numpy as np
import pytest

from sim2real_ros.loop.runner import Runner
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImageSample, OdomSample, PosesSample
from support.bench import LIMITS, SIGNALS, arm_bench, base_bench, forward, scan
from support.files import ROVER, rover_file, write_policy
from support.manual import table_under
from support.samples import PERIOD

NAN = math.nan
TABLE = table_under("supervisor.md", "Unknown readings")
COLUMNS = ("Absent", "Silent", "NaN", "Zero", "Constant", "Empty", "Partly", "Several")
LONG_ENOUGH = 150
SITE = {"topics": SIGNALS, "site": LIMITS | {"reading_timeout": 1}}


def wobble(amount, rate=0.2):
    return lambda tick: amount * math.sin(rate * tick)


def moving_joint(tick):
    return (wobble(0.4)(tick), 0.0)


def its_speed(tick):
    return (4 * math.cos(0.2 * tick), 0.0)


def tipping(tick):
    return (0.0, 2 * math.cos(0.2 * tick), 0.0)


def without(bearings):
    return scan(dict.fromkeys(bearings, NAN))


def switch(key, zero="released"):
    return {"Absent": {key: None}, "Silent": {key: None}, "Zero": {key: 0}, "Constant": {}} | {
        "Partly": {key: [int(zero != "released"), None]},
        "Several": {key: [0, 1]},
    }


def gauge(key, good, bad):
    cases = {"Absent": None, "Silent": None, "NaN": NAN, "Zero": 0.0, "Constant": good}
    return {
        name: {key: value}
        for name, value in (cases | {"Partly": {"a": good}, "Several": [bad, good]}).items()
    }


# For each row: the bench, its robot file, the world while all is well, and the change for each column.
ROWS = {
    "Joint positions": (
        arm_bench,
        {},
        {"position": moving_joint, "velocity": its_speed},
        {
            "Absent": {"position": None},
            "Silent": {"position": None},
            "NaN": {"position": (0.0, NAN)},
            "Zero": {"position": (0.0, 0.0), "velocity": (0.0, 0.0)},
            "Constant": {"position": (0.1, 0.0)},
            "Empty": {"position": (), "velocity": (0.0, 0.0)},
            "Partly": {"position": {"elbow": 0.0}},
            "Several": {"position": [{"elbow": 0.0}, {"shoulder": 0.0}]},
        },
    ),
    "Joint velocities": (
        arm_bench,
        {"envelope": {"joint_speed": 9}},
        {"position": moving_joint, "velocity": its_speed},
        {
            "NaN": {"velocity": (NAN, NAN)},
            "Zero": {"velocity": (0.0, 0.0)},
            "Constant": {"velocity": (1.0, 0.0)},
            "Empty": {"velocity": ()},
            "Partly": {"velocity": (1.0, NAN)},
        },
    ),
    "IMU orientation": (
        arm_bench,
        {},
        {"tilt": wobble(0.2), "spin": tipping},
        {
            "Absent": {"tilt": None},
            "Silent": {"tilt": None},
            "NaN": {"tilt": (NAN,) * 4},
            "Zero": {"tilt": (0.0,) * 4},
            "Constant": {"tilt": 0.1},
            "Several": {"tilt": [0.0, 0.1]},
        },
    ),
    "IMU rates": (
        arm_bench,
        {"envelope": {"tilt_rate": 3}, "fall": {}},
        {"tilt": wobble(0.5), "spin": tipping},
        {
            "Absent": {"tilt": None},
            "Silent": {"tilt": None},
            "NaN": {"spin": (0.0, NAN, 0.0)},
            "Zero": {"spin": (0.0, 0.0, 0.0)},
            "Constant": {"tilt": 0.1, "spin": (0.01, 0.02, 0.0)},
            "Several": {"tilt": [0.0, 0.1]},
        },
    ),
    "Odometry": (
        arm_bench,
        {"envelope": {"speed": 1}},
        {"speed": 0.5},
        {
            "Absent": {"speed": None},
            "Silent": {"speed": None},
            "NaN": {"speed": NAN},
            "Zero": {"speed": 0.0},
            "Constant": {},
            "Several": {"speed": [0.5, 0.0]},
        },
    ),
    "Scan": (
        base_bench,
        {"clearance": {"radius": 0.3, "deceleration": 1}},
        {},
        {
            "Absent": {"scan": None},
            "Silent": {"scan": None},
            "NaN": {"scan": without(range(360))},
            "Zero": {"scan": scan(dict.fromkeys(range(360), 0.0))},
            "Constant": {},
            "Empty": {"scan": scan()._replace(ranges=np.zeros(0))},
            "Partly": {"scan": without(range(-15, 15))},
            "Several": {"scan": [scan(), scan()]},
        },
    ),
    "Outside incumbent": (
        lambda *words, options=(), **robot: base_bench(
            *words, options={"outside": True} | dict(options), **robot
        ),
        {},
        {},
        {
            "Absent": {"incumbent": None},
            "Silent": {"incumbent": None},
            "NaN": {"incumbent": forward(NAN)},
            "Zero": {"incumbent": forward(0.0)},
            "Constant": {},
            "Several": {"incumbent": [forward(0.0), forward(0.25)]},
        },
    ),
    "`emergency_stop`": (base_bench, SITE, {"emergency_stop": [0, 0]}, switch("emergency_stop")),
    "`permit`": (base_bench, SITE, {"permit": [1, 1]}, switch("permit", "withheld")),
    "`intervention`": (base_bench, SITE, {"intervention": [0, 0]}, switch("intervention")),
    "`protective_stop`": (base_bench, SITE, {"protective_stop": [0, 0]}, switch("protective_stop")),
    "`temperature`": (base_bench, SITE, {"temperature": {"a": 40, "b": 40}}, gauge("temperature", 40, 95)),
    "`battery`": (base_bench, SITE, {"battery": {"a": 0.9, "b": 0.9}}, gauge("battery", 0.9, 0.01)),
    "Driver adapter's control": (
        base_bench,
        {"driver": {"adapter": "frames"}},
        {"in_control": 1},
        {key: value for key, value in switch("in_control").items() if key != "Partly"},
    ),
    "Monitor": (base_bench, {}, {}, {"Absent": {"monitor": None}, "Silent": {"monitor": None}, "Empty": {}}),
}
# A row's changes start from one publisher where a column is not about several.
_ONE_PUBLISHER = ("Absent", "Silent", "Zero", "Constant")


def word_for(bench):
    status = bench.status
    if status["state"] != "driving":
        return "stop"
    return "rollback" if status["rollback"] else "use" if status["authority"] == "candidate" else "pause"


def cells(rows):
    return [(row, column) for row in rows for column in COLUMNS if TABLE[row][column] != "–"]


@pytest.mark.parametrize(("row", "column"), cells(ROWS))
def test_what_the_supervisor_makes_of_it(tmp_path, row, column):
    make, robot, well, cases = ROWS[row]
    if column in _ONE_PUBLISHER:
        well = {key: value[0] if isinstance(value, list) else value for key, value in well.items()}
        well |= {key: 0.9 if key == "battery" else 40 for key in well if key in ("battery", "temperature")}
    absent = cases[column] if column == "Absent" else {}
    bench = make(tmp_path, well | absent, options={"armed": False}, **robot)
    refusal = bench.arm()
    if not absent:
        bench.tick(50)
        assert (refusal, word_for(bench)) == (None, "use")
    bench.tick(LONG_ENOUGH, **cases[column])
    assert word_for(bench) == TABLE[row][column].split()[0]
    if word_for(bench) == "pause":
        assert bench.status["authority"] in ("incumbent", "operator")
        assert bench.tick(LONG_ENOUGH, **(make(tmp_path, well, **robot).world)) == "candidate"


@pytest.mark.parametrize("column", [column for _, column in cells(["Operator"])])
def test_what_the_operator_is_taken_to_ask_for(tmp_path, column):
    wishes = {
        "NaN": (NAN, 0, 0),
        "Zero": (0, 0, 0),
        "Constant": (0.5, 0, 0),
        "Several": [(1, 0, 0), (0.5, 0, 0)],
    }
    first = None if column == "Absent" else (0.5, 0, 0)
    bench = base_bench(tmp_path, {"operator": first, "intervention": 1}, topics={"intervention": "taken"})
    bench.tick(5)
    assert bench.tick(30, operator=wishes.get(column)) == "operator"
    assert (
        bench.last.tolist() == {"zero": [0, 0, 0], "use": [0.5, 0, 0]}[TABLE["Operator"][column].split()[0]]
    )


def image(*pixels):
    return ImageSample(0, np.array(pixels, np.float32).reshape(1, -1, 1))


def poses(*rows):
    return PosesSample(0, "odom", np.array(rows, dtype=float).reshape(-1, 3))


# The sensor, its term and width, a good sample, and each column's.
OF_A_POLICY = {
    "Camera": (
        "camera",
        ({"term": "camera", "size": [1, 2, 1]}, 2),
        image(0.5, 0.5),
        {"NaN": [image(NAN, NAN)], "Zero": [image(0, 0)], "Partly": [image(0.5, 0)]},
    ),
    "Pose": (
        "pose",
        ({"term": "goal"}, 2),
        poses((1, 1, 0)),
        {"NaN": [poses((NAN, 0, 0))], "Zero": [poses((0, 0, 0))]},
    ),
    "Goal": (
        "goal",
        ({"term": "goal"}, 2),
        poses((1, 1, 0)),
        {"NaN": [poses((NAN, 0, 0))], "Zero": [poses((0, 0, 0))]},
    ),
    "Path": (
        "path",
        ({"term": "path", "count": 1, "spacing": 0.5}, 2),
        poses((0, 0, 0), (1, 0, 0)),
        {"NaN": [poses((0, 0, 0), (NAN, 0, 0))], "Zero": [poses((0, 0, 0))], "Empty": [poses()]},
    ),
}


@pytest.mark.parametrize(("row", "column"), cells(OF_A_POLICY))
def test_what_only_a_policy_reads(tmp_path, row, column):
    sensor, (term, width), good, cases = OF_A_POLICY[row]
    robot = load_robot(rover_file(tmp_path, topics=ROVER["topics"] | {"pose": "pose"}, timing=None))
    contract = {"observations": [term], "actions": [{"type": "base_velocity"}]}
    runner = Runner(
        robot, load_policy(write_policy(tmp_path, "p", np.zeros((width, 3)), **contract), robot), PERIOD
    )
    later = (cases | {"Absent": [], "Silent": [], "Constant": [good], "Several": [good, good]})[column]
    for tick in range(1, 60):
        now, usual = tick * PERIOD, {"pose": poses((0, 0, 0)), "goal": poses((1, 1, 0))}
        sent = {key: [each] for key, each in usual.items()} | {
            sensor: later if tick > 5 or column == "Absent" else [good]
        }
        sent["odom"] = [OdomSample(0, (0, 0, 0), rotations.IDENTITY, (0, 0, 0), (0, 0, 0))]
        for key, samples in sent.items():
            for sample in samples:
                runner.hub.add(key, sample._replace(stamp=now), now)
        proposal = runner.tick(now, now)
    bench = base_bench(tmp_path)
    bench.tick(20, candidate=proposal.note or forward(0.5))
    assert word_for(bench) == TABLE[row][column]


def test_every_row_of_the_manual_is_tested():
    assert TABLE.keys() == {*ROWS, *OF_A_POLICY, "Operator"}
