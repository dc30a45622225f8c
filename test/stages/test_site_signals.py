"""The site's signals from other people's publishers over real DDS, and from a scenario."""

import math
import time

import pytest
from geometry_msgs.msg import PoseStamped, Twist, WrenchStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import (
    BatteryState,
    Image,
    Imu,
    JointState,
    LaserScan,
    PointCloud2,
    PointField,
    Temperature,
)
from std_msgs.msg import Bool, String, UInt8

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.messages import SENSOR_TYPES
from sim2real_ros.ros.probe import Probe
from support.bench import ALWAYS, LIMITS, SIGNALS
from support.commands import node, run_stage, sim2real, stage, until
from support.files import ROVER, rover_file, rover_policy, write_yaml
from support.manual import table_under
from support.peers import ON_CYCLONE, Rover, twist
from support.recordings import shipped_robot

OLD, NEW = 0.25, 0.375
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TELLS_PUBLISHERS_APART = pytest.mark.skipif(ON_CYCLONE, reason="Cyclone DDS gives no sequence numbers")
PATIENT = {"heartbeat_timeout": 1}
STORED = {
    row: cells["Stored"].split()[0] for row, cells in table_under("supervisor.md", "Unknown readings").items()
}


def canary(folder, peer, signals, **robot):
    robot = rover_file(folder, canary=ALWAYS, topics=ROVER["topics"] | signals, **({"site": PATIENT} | robot))
    policies = ("--policy", rover_policy(folder, "new", NEW), "--incumbent", rover_policy(folder, "old", OLD))
    return stage(
        folder / "out", "canary", "--bench", "--namespace", peer.namespace, "--robot", robot, *policies
    )


def conditions(peer):
    return {each["trigger"]: each["detail"] for each in peer.ask("status")["conditions"]}


@TELLS_PUBLISHERS_APART
def test_two_emergency_stops_held_released_dead_and_restarted(tmp_path, peer):
    rover, pressed = Rover(peer), [True]
    peer.repeat(Bool, "estop", Bool, rate=20)
    second = peer.repeat(Bool, "estop", lambda: Bool(data=pressed[0]), rate=5)
    with canary(tmp_path, peer, {"emergency_stop": "estop"}):
        until(lambda: conditions(peer).get("emergency_stop") == "pressed")
        for _ in range(30):
            assert "pressed" in peer.ask("arm")["refusal"]
            time.sleep(0.07)
        pressed[0] = False
        peer.arm()
        until(lambda: rover.speeds.count(NEW) > 40)
        second.cancel()
        assert until(lambda: peer.ask("status")["stop"])["detail"] == "its heartbeat is lost"
        assert "heartbeat is lost" in peer.ask("arm")["refusal"]
        peer.repeat(Bool, "estop", Bool, rate=5)
        peer.arm()


@TELLS_PUBLISHERS_APART
def test_a_stored_takeover_outlasts_another_publishers_heartbeat(tmp_path, peer):
    rover = Rover(peer)
    (scanner := peer.node.create_publisher(Bool, "scanner", LATCHED)).publish(Bool(data=True))
    peer.repeat(Bool, "scanner", Bool)
    with canary(tmp_path, peer, {"protective_stop": "scanner"}):
        until(lambda: "protective_stop" in conditions(peer))
        peer.arm()
        until(lambda: rover.speeds.count(OLD) > 40)
        assert NEW not in rover.speeds
        scanner.publish(Bool(data=False))
        until(lambda: NEW in rover.speeds)


def test_a_signal_whose_publisher_has_gone_pauses_the_candidate(tmp_path, peer):
    rover = Rover(peer)
    (scanner := peer.node.create_publisher(Bool, "scanner", LATCHED)).publish(Bool(data=False))
    with canary(tmp_path, peer, {"protective_stop": "scanner"}):
        peer.arm()
        until(lambda: NEW in rover.speeds)
        peer.node.destroy_publisher(scanner)
        until(lambda: rover.speeds[-1] == OLD)
        status = sim2real("status", "--namespace", peer.namespace).stdout
    assert "signal_unknown (nobody publishes scanner). A site signal cannot be read." in status


def test_a_signal_of_another_type_is_named(tmp_path, peer):
    Rover(peer)
    peer.repeat(UInt8, "estop", UInt8)
    with canary(tmp_path, peer, {"emergency_stop": "estop"}):
        until(lambda: "publishes estop as std_msgs/msg/UInt8" in peer.ask("arm")["refusal"])


@TELLS_PUBLISHERS_APART
def test_two_publishers_of_odometry_are_named(tmp_path, peer):
    Rover(peer)
    with canary(tmp_path, peer, {}):
        peer.arm()
        Rover(peer)
        assert until(lambda: peer.ask("status")["stop"])["detail"] == "several publishers send odom"


def test_what_the_supervisor_takes_of_signals_that_were_stored(tmp_path, peer):
    """The manual's column: only what takes authority away is read."""
    said = {name: Bool(data=True) for name in ("emergency_stop", "permit", "intervention", "protective_stop")}
    said |= {"temperature": Temperature(temperature=40.0), "battery": BatteryState(percentage=0.9)}
    said |= {"latency_monitor/alarm": String(), "incumbent/cmd_vel": twist(OLD)}
    said |= {"driver_bridge/in_control": Bool(data=True)}
    for topic, message in said.items():
        peer.node.create_publisher(type(message), topic, LATCHED).publish(message)
    forever = {"heartbeat_timeout": 999, "reading_timeout": 999}
    robot = rover_file(
        tmp_path,
        topics=ROVER["topics"] | SIGNALS,
        site=LIMITS | forever,
        driver={"adapter": "frames"},
        timing={"operator_timeout": 999},
    )
    words = {"robot": str(robot), "has_candidate": True, "outside_incumbent": True}
    with node("canary_supervisor", "-r", f"__ns:={peer.namespace}", **words):
        until(lambda: {"intervention", "protective_stop"} <= conditions(peer).keys())
        until(lambda: conditions(peer)["emergency_stop"] == "pressed")
        time.sleep(0.5)
        found = conditions(peer)
    assert {"no_permit", "motor_overheated", "battery_empty", "incumbent_idle"} <= found.keys()
    assert found["monitor_alarm"] == "latency_monitor has not been heard"
    read = {"`emergency_stop`": "stop", "`intervention`": "pause", "`protective_stop`": "pause"}
    assert {row: word for row, word in STORED.items() if word not in ("ignore", "use", "–")} == read


def test_of_stored_samples_only_a_goal_and_a_path_are_read_and_all_live_ones_are(tmp_path, peer):
    image = Image(height=1, width=1, step=1, encoding="mono8", data=b"\0")
    messages = {
        "joint_states": JointState(),
        "imu": Imu(),
        "odom": Odometry(),
        "scan": LaserScan(),
        "camera": image,
        "height_map": PointCloud2(fields=[PointField(name=e, datatype=PointField.FLOAT32) for e in "xyz"]),
    }
    messages |= {"pose": PoseStamped(), "goal": PoseStamped(), "path": Path(), "operator": Twist()}
    messages |= {"task_goal": PoseStamped(), "wrench": WrenchStamped(), "object/block": PoseStamped()}
    assert {key.partition("/")[0] for key in messages} == SENSOR_TYPES.keys()
    topics, heard = ROVER["topics"] | {"pose": "pose", "wrench": "wrench"}, []
    robot = load_robot(rover_file(tmp_path, topics=topics, objects={"block": {}}))
    publishers = {
        key: peer.node.create_publisher(type(e), robot.topic(key), LATCHED) for key, e in messages.items()
    }
    for key, message in messages.items():
        publishers[key].publish(message)
    probe = Probe(peer.namespace)
    probe.lockstep, probe.qos = False, QoSProfile(depth=9, reliability=ReliabilityPolicy.BEST_EFFORT)
    inputs = Inputs(probe, robot)
    inputs.sensors(messages, lambda sensor, *_: heard.append(sensor))

    def listen():
        probe.loop.turn(20_000_000)

    until(lambda: listen() or all(each.get_subscription_count() for each in publishers.values()))
    until(lambda: listen() or len(heard) >= 3)
    for _ in range(25):
        listen()
    assert [row.lower() for row, word in STORED.items() if word == "use"] == ["goal", "path"]
    assert sorted(heard) == ["goal", "path", "task_goal"]
    until(
        lambda: (
            [publishers[k].publish(e) for k, e in messages.items()]
            and (listen() or set(heard) == messages.keys())
        )
    )
    probe.close()


@pytest.mark.parametrize(
    "text",
    [
        "topics: {emergency_stop: }",
        "topics:\n  permit:",
        "fall:\n  tilt:  # later",
        "site: {stop_battery: }",
        "envelope: {speed: }",
    ],
)
def test_a_protection_that_was_left_empty_is_refused(tmp_path, text):
    path = rover_file(tmp_path, topics=None)
    usual = path.read_text()
    path.write_text(f"{usual}{text}\n")
    with pytest.raises(InputError, match=r"rover.yaml:\d+: `\w+\.\w+` is empty. Give it a value, or remove"):
        load_robot(path)
    path.write_text(usual + "topics: {emergency_stop: null}\n")
    assert load_robot(path).signal_topics == {}


def amr_at_a_site(folder, *changes, duration=6):
    robot = shipped_robot(folder, "amr", topics={"command": "cmd_vel"} | SIGNALS, site=LIMITS, canary=ALWAYS)
    scenario = {"format": 1, "name": "site", "duration": duration, "site": list(changes)}
    scenario |= {"goals": [{"position": [9, 0]}], "overtime": 0.01}
    files = ("--robot", robot, "--scenario", write_yaml(folder / "site.yaml", scenario))
    return "canary", *files, "--policy", "amr/v2", "--incumbent", "amr/v1", "--plant", "mujoco"


def test_a_scenario_drops_the_permit_heats_a_motor_presses_the_button_and_arms_again(tmp_path):
    words = amr_at_a_site(
        tmp_path,
        {"time": 0.5, "permit": False},
        {"time": 1, "permit": True},
        {"time": 1.5, "temperature": 80},
        {"time": 2, "temperature": 30},
        {"time": 2.5, "silent": ["permit"]},
        {"time": 3.5, "permit": True},
        {"time": 4, "emergency_stop": True},
        {"time": 4.2, "arm": True},
        {"time": 4.5, "emergency_stop": False},
        {"time": 5, "arm": True},
    )
    direct, over_topics = (
        run_stage(tmp_path / how, *words, "--transport", how)[1] for how in ("direct", "topics")
    )
    for key in ("trace_sha256", "events", "authority"):
        assert direct[key] == over_topics[key] is not None
    turns = [(round(2 * each["from"]) / 2, each["source"]) for each in direct["authority"]]
    paused = [(time, ("candidate", "incumbent")[n % 2]) for n, time in enumerate((0, 0.5, 1, 1.5, 2, 3, 3.5))]
    assert turns == [*paused, (4, "stop"), (5, "incumbent")]
    assert [(each["kind"], each.get("blame")) for each in direct["events"]] == [
        ("arm", None),
        *((kind, "candidate") for kind in ("intervention", "stop", "rollback")),
        ("arm", None),
    ]
    assert "The emergency stop is not released." in (tmp_path / "direct" / "report.html").read_text()


@pytest.mark.real_time
def test_in_wall_time_too_an_empty_battery_stops_the_robot_and_does_not_count_against_the_candidate(tmp_path):
    changes = {"time": 1.5, "battery": 0.01}, {"time": 2, "battery": 1}, {"time": 3.5, "arm": True}
    _, result = run_stage(tmp_path / "out", *amr_at_a_site(tmp_path, *changes, duration=4), "--clock", "wall")
    assert [(each["trigger"], each.get("blame")) for each in result["events"]] == [
        ("arm", None),
        ("battery_empty", "site"),
        ("arm", None),
    ]
    assert [each["outcome"] for each in result["checks"] if each["name"] == "stops"] == ["inconclusive"]
    assert math.isclose(result["events"][1]["value"], 0.01, rel_tol=1e-6)


def test_a_scenario_cannot_change_a_signal_that_the_robot_lacks(tmp_path):
    scenario = write_yaml(
        tmp_path / "s.yaml", {"format": 1, "name": "s", "site": [{"time": 1, "permit": False}]}
    )
    done = sim2real("run", "sim", "--robot=amr", "--policy=amr/v1", "--scenario", scenario, "--out", tmp_path)
    assert (done.returncode, "`topics.permit` is missing" in done.stderr) == (2, True)
