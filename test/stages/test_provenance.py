"""A result records all that shaped it, and promotion reads that."""

import contextlib
import json
import shutil

import msgspec
import pytest
from geometry_msgs.msg import Twist
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from sim2real_ros.evaluation.packs import twin_sha256
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import sha256_of, write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.release.trust import RefusalError
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.stages import graph
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.workspace import Workspace
from sim2real_ros.workflows.merge import merge
from sim2real_ros.workflows.stored_results import read_results
from support.commands import interrupt, run_stage, sim2real, stage, until
from support.files import ROOT, rover_file, write_yaml
from support.peers import Rover, twist
from support.releases import Site

BRIEF = {"shadow": {"seconds": 1, "distance": 0.1}}


def parameters(folder, node="/**", **values):
    return write_yaml(folder / "parameters.yaml", {node: {"ros__parameters": values}})


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    site.tested("new", ("eval", "hil"))
    site.change(minimums=BRIEF)
    return site


def shadow(site, peer, *words, seconds=2, **values):
    """Until it has compared for so many seconds more."""
    out = site.folder / "out"

    def saved():
        return sum(json.loads(path.read_text())["compared_seconds"] for path in out.glob("checkpoint-*.json"))

    files = ["--robot", site.robot, "--policy", site.bundle("new"), "--namespace", peer.namespace]
    files += ["--params-file", parameters(site.folder, checkpoint_interval=0.2, **values)]
    before = saved()
    with stage(out, "shadow", *files, *words) as process:
        until(lambda: saved() > before + seconds)
        return interrupt(process, out)[1]


def simulator(peer):
    """A rover whose stamps are those of a /clock, until `real` is set."""
    rover, clock, wall = Rover(peer), Clock(), peer.node.get_clock()
    rover.real = False

    def advance():
        clock.clock.sec, clock.clock.nanosec = divmod(wall.now().nanoseconds - began, 10**9)
        return None if rover.real else clock

    began = wall.now().nanoseconds
    rover.stamp = lambda: wall.now().to_msg() if rover.real else clock.clock
    peer.repeat(Clock, "/clock", advance, rate=100)
    peer.repeat(Twist, "base/cmd_vel", lambda: twist(0.25))
    return rover


def test_a_simulation_is_not_resumed_on_the_floor_and_the_floor_is(site, peer):
    rover = simulator(peer)
    rehearsal = shadow(site, peer, use_sim_time=True)
    with pytest.raises(RefusalError, match="from a simulated plant"):
        site.sign("new", rehearsal)
    rover.real = True
    first, second = shadow(site, peer), shadow(site, peer)
    assert (first["provenance"]["resumed"], first["provenance"]["use_sim_time"]) == (None, False)
    assert second["provenance"]["resumed"]["compared_seconds"] == first["exercised"]["seconds"]
    assert second["exercised"]["distance"] > first["exercised"]["distance"] + 0.2
    assert second["provenance"]["resumed"]["since"] < second["provenance"]["started"]
    assert site.sign("new", second)

    results = {site.folder / "a": second, site.folder / "b": rehearsal}
    results = {path: msgspec.convert(each, StageResult) for path, each in results.items()}
    with pytest.raises(RefusalError, match="from a simulated plant"):
        site.sign("new", plain(merge(results, load_robot(site.robot), site.folder / "both")))


def test_a_simulator_that_nobody_declared_is_noticed_and_marks_its_checkpoint(site, peer):
    rover = simulator(peer)
    assert shadow(site, peer)["provenance"]["use_sim_time"]
    rover.real = True
    assert shadow(site, peer)["provenance"]["use_sim_time"]


def test_a_simulator_without_a_clock_topic_is_noticed_if_it_outruns_the_wall(site, peer):
    rover, wall = simulator(peer), peer.node.get_clock()
    rover.real, began = True, wall.now().nanoseconds
    rover.stamp = lambda: Time(nanoseconds=3 * (wall.now().nanoseconds - began)).to_msg()
    assert shadow(site, peer, seconds=6)["provenance"]["use_sim_time"]


def test_a_parameter_that_changes_the_judgement_is_recorded_and_cannot_promote(site, peer, tmp_path):
    simulator(peer).real = True
    result = shadow(site, peer, robot=str(lenient := rover_file(tmp_path, shadow={"velocity": 5})))
    about = result["provenance"]
    assert about["overridden"]["shadow_comparator"] == {"robot": str(lenient), "checkpoint_interval": 0.2}
    assert about["options"]["params_file"]["sha256"] == sha256_of(site.folder / "parameters.yaml")
    assert "it cannot promote" in (site.folder / "out" / "report.html").read_text()
    with pytest.raises(RefusalError, match="overridden: `robot`"):
        site.sign("new", result)


@pytest.mark.parametrize(
    "values", [{"robot": "other.yaml"}, {"trust": "", "bundle_sha256": ""}, {"policy": "x"}]
)
def test_no_parameter_undoes_what_trust_has_verified(site, tmp_path, values):
    site.change(minimums={})
    given = {"robot": str(site.robot), "policy": str(site.approved("old")), "trust": site.trust}
    request = Request(stage="production", out=tmp_path, params_file=parameters(tmp_path, **values), **given)
    with pytest.raises(InputError, match="would not run what --trust has verified"):
        Workspace(plan_for(request))


@pytest.mark.parametrize(
    ("section", "refused"),
    [("/**/canary_supervisor", True), ("/bay/.*", True), ("/*/*", True), ("/**/my_lidar_driver", False)],
)
def test_every_section_for_our_nodes_is_read_and_no_other(site, tmp_path, section, refused):
    site.change(minimums={})
    path = tmp_path / "two files.yaml"
    path.write_text(
        "".join(f"{section}:\n  ros__parameters: {{{e}}}\n" for e in ("robot: go2", "niceness: 1"))
    )
    given = {"robot": str(site.robot), "policy": str(site.approved("old")), "trust": site.trust}
    with pytest.raises(InputError, match="sets `robot`") if refused else contextlib.nullcontext():
        Workspace(plan_for(Request(stage="production", out=tmp_path, params_file=path, **given)))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [("niceness:", 2, "p.yaml:3: `niceness` is empty"), ("topics: [odom, 1]", 3, "same type")],
)
def test_a_parameter_file_that_rcl_cannot_read_is_explained(tmp_path, line, status, said):
    (path := tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    {line}\n")
    words = ["--robot", "balancer", "--policy", "balancer/v1", "--plant", "mujoco", "--params-file", path]
    done = sim2real("run", "sim", *words, "--out", tmp_path / "out")
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert said in done.stderr
    assert str(path) in done.stderr


def test_the_twin_is_the_simulated_robot_and_not_what_a_run_does_with_it():
    robot = load_robot("balancer")

    def with_simulation(**keys):
        simulation = msgspec.structs.replace(robot.settings.simulation, **keys)
        settings = msgspec.structs.replace(robot.settings, simulation=simulation)
        return twin_sha256(Robot(settings, robot.path))

    assert with_simulation(duration=3.0) == twin_sha256(robot) != with_simulation(fitted={"armature": 0.06})


def test_merge_counts_a_repeated_simulation_once_and_refuses_a_damaged_result(tmp_path):
    words = [
        "--robot",
        "balancer",
        "--policy",
        "balancer/v3",
        "--incumbent",
        "balancer/v1",
        "--duration",
        "3",
    ]
    _, result = run_stage(tmp_path / "a", "shadow", *words, "--plant", "mujoco", "--transport", "direct")
    alone = merge(read_results([tmp_path / "a"]), load_robot("balancer"), tmp_path / "alone")
    assert plain(alone.shadow.worst) == result["shadow"]["worst"] != []
    write_json(tmp_path / "again.json", result | {"reasons": ["Run again."]})
    write_json(tmp_path / "damaged.json", result | {"provenance": {}})
    for other, cause in (("again.json", "the same run's figures"), ("damaged.json", "not the whole result")):
        with pytest.raises(InputError, match=cause):
            merge(read_results([tmp_path / "a", tmp_path / other]), load_robot("balancer"), tmp_path / "both")


def test_any_run_goes_on_from_a_checkpoint_of_the_first_release(site, tmp_path):
    given = {"robot": str(site.robot), "policy": str(site.bundle("new")), "out": tmp_path}
    plain, other = (plan_for(Request(stage="shadow", use_sim_time=each, **given)) for each in (False, True))
    shutil.copy(ROOT / "test/formats/checkpoint-1.json", graph.checkpoint_file(plain))
    Workspace(other)
    assert graph.checkpoint_file(other) != graph.checkpoint_file(plain)
    assert graph.checkpoint_file(other).read_bytes() == graph.checkpoint_file(plain).read_bytes()


def test_the_options_of_a_simulation_are_in_its_result(tmp_path):
    write_json(file := tmp_path / "p.yaml", {"format": 1, "perturbations": {"payload": 0.1}})
    words = ["--set", "link_delay=0", "--command", "0,0,0", "--duration", "1.5", "--perturbations", file]
    words += ["--robot", "balancer", "--policy", "balancer/v2", "--plant", "mujoco", "--transport", "direct"]
    status, result = run_stage(tmp_path, "sim", *words)
    assert result["provenance"]["options"] == {
        "duration": 1.5,
        "command": "0,0,0",
        "set": ["link_delay=0"],
        "perturbations": {"file": str(file), "sha256": sha256_of(file)},
    }
    assert (status, result["exercised"]["distance"]) == (3, 0)
