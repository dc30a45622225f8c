"""A report's replay in a real browser with no network, and the topics that make a bag show its robot."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real_ros import pipeline
from sim2real_ros.incidents.bags import Bag, typestore
from sim2real_ros.incidents.playback import Playback
from sim2real_ros.report import pages
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.replay import data as replay_data
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.wire import cdr
from support.browser import HOSTILE, new_page
from support.files import ROOT, balancer_file, write_yaml
from support.suites import write_suite

FAST = {"plant": "mujoco", "transport": "direct"}
POINTS = """(name) => {
  const e = document.querySelector('.scene').data.find((e) => e.name === name);
  return e.visible === false ? [] : [e.x, e.y, e.z];
}"""


@pytest.fixture
def page(browser):
    with new_page(browser, offline=True) as opened:
        yield opened


def scrub(page, frame):
    page.locator(".slider").first.fill(str(frame))
    page.locator(f".replay[data-frame='{frame}']").wait_for()
    return np.array(page.evaluate(POINTS, "robot"))


def opened(page, out):
    page.goto((out / "report.html").as_uri())
    page.locator(".replay[data-frame]").first.wait_for()
    return json.loads(page.locator(".replay script").first.text_content())


def test_the_report_of_a_fall_says_why_and_scrubbing_moves_the_robot(page, tmp_path):
    fetched, robot = [], balancer_file(tmp_path, name=HOSTILE)
    page.on("request", lambda each: fetched.append(each.url))
    late = {"actuator_delay": 0.06}
    result = pipeline.run_stage("sim", robot, "balancer/v2", out=tmp_path, perturbations=late, **FAST)
    run, brief = opened(page, tmp_path), page.inner_text(".brief")
    assert (result.verdict, "60 ms late" in brief, "sim2real check" in brief) == ("fail", True, True)
    assert "Success rate" not in page.inner_text("body")
    assert (HOSTILE in page.inner_text("h1"), page.locator("h1 img, h1 b").count()) == (True, 0)
    assert page.input_value(".quantity") == "tilt"

    upright, picture, cursor = (
        scrub(page, 1),
        page.locator(".scene").screenshot(),
        page.locator(".cursor").bounding_box(),
    )
    fallen = scrub(page, len(run["times"]) - 1)
    assert (upright[2].min(), upright[2].max()) == pytest.approx((0, 0.9), abs=0.06)
    assert fallen[2].max() < 0.6
    assert page.locator(".scene").screenshot() != picture
    assert page.locator(".cursor").bounding_box()["x"] > cursor["x"] + 100
    assert fetched == [(tmp_path / "report.html").as_uri()]


def test_in_shadow_the_candidates_targets_are_a_ghost_and_the_feet_are_on_the_floor(page, tmp_path, data):
    go2 = ROOT / "examples" / "go2"
    policies = go2 / "robot.yaml", go2 / "robot_lab.yaml"
    pipeline.run_stage("shadow", *policies, incumbent=go2 / "himloco.yaml", out=tmp_path, duration=3, **FAST)
    run, robot = opened(page, tmp_path), scrub(page, 100)
    assert 0.02 < np.abs(np.array(page.evaluate(POINTS, "ghost")) - robot).max() < 0.5
    assert robot[2].min() == pytest.approx(0, abs=0.01)
    assert [all(each[key] for key in ("measured", "incumbent", "candidate")) for each in run["channels"]] == [
        True
    ] * 12
    page.click("summary")
    page.locator(".every").get_by_text("RR_calf_joint, rad").wait_for()


def test_a_gates_report_plays_its_worst_episode(page, tmp_path):
    suite = write_suite(tmp_path, {"duration": 4, "perturbations": {"actuator_delay": 0.08}}, episodes=5)
    result = pipeline.evaluate(
        "balancer", "balancer/v2", suite, out=tmp_path / "out", engine="mujoco", workers=1
    )
    run = opened(page, tmp_path / "out")
    assert run["times"][-1] == pytest.approx(result.worst[0].track.frames[-1][0], abs=0.03)
    assert f"sim2real replay {tmp_path / 'out'} {result.worst[0].id}" in page.inner_text(".brief")


# The slider's frame is not on its axis, and the base is not the model's first link.
ARM = """<sdf version="1.9"><model name="arm">
<link name="foot">{0}</link>
<link name="upper"><pose>0 0 0.5 0 0 1.5707963267949</pose>{0}</link>
<link name="tip"><pose>0.3 0 0.5 0 0 0</pose>{0}</link>
<joint name="mount" type="fixed"><parent>world</parent><child>foot</child></joint>
<joint name="shoulder" type="revolute"><pose>0 0 -0.25 0 0 0</pose><parent>foot</parent><child>upper</child>
<axis><xyz>1 0 0</xyz></axis></joint>
<joint name="elbow" type="prismatic"><parent>upper</parent><child>tip</child>
<axis><xyz>1 0 0</xyz></axis></joint>
</model></sdf>""".format(
    "<inertial><mass>1</mass></inertial>"
    "<collision name='c'><geometry><sphere><radius>0.01</radius></sphere></geometry></collision>"
)


def test_tf_puts_each_link_where_the_model_has_it(tmp_path):
    from sim2real_ros.incidents.bag_files import Message, Topic
    from sim2real_ros.incidents.viewer_topics import ViewerTopics
    from sim2real_ros.sim.replay.urdf import urdf_of
    from support.files import ARM as ARM_FILE

    (tmp_path / "arm.sdf").write_text(ARM)
    robot = load_robot(write_yaml(tmp_path / "arm.yaml", ARM_FILE | {"model": "arm.sdf"}))
    joints = cdr.JointStateWriter(robot.joints)(5, np.array([0.5, 0.1]), np.zeros(2), np.zeros(2))
    heard = [Message(Topic("/joint_states", "sensor_msgs/msg/JointState"), 5, joints)]
    viewer = ViewerTopics(robot, urdf_of(robot))
    made = {each.topic.name: each for each in viewer.missing_from(heard, "")}
    place = Transform()
    for link in cdr.read_transforms(made["/tf"].data).links:
        place = place.then(link.transform)
    assert place.translation == pytest.approx(
        Rotation.from_rotvec([0, 0.5, 0]).apply([0.4, 0, 0.25]) + np.array([0, 0, 0.25])
    )
    assert viewer.missing_from([*heard, *made.values()], "") == []


def test_an_incident_has_a_whole_tf_tree_and_a_description_that_no_replay_reads(tmp_path):
    result = pipeline.run_stage(
        "sim", "balancer", "balancer/v1", out=tmp_path, duration=2, record=True, **FAST
    )
    bag, heard = Bag(Path(result.incidents[0])), {}
    for topic, _, data in bag:
        heard[topic.name] = typestore().deserialize_cdr(data, topic.type)
    links = {
        each.get("name") for each in ElementTree.fromstring(heard["/robot_description"].data).iter("link")
    }
    transforms = [*heard["/tf"].transforms, *heard["/tf_static"].transforms]
    assert sorted(each.child_frame_id for each in transforms) == sorted(links)
    assert {each.header.frame_id for each in transforms} <= {"odom", *links}
    assert transforms[0].transform.translation.x == pytest.approx(
        heard["/odom"].pose.pose.position.x, abs=0.02
    )
    assert re.search(r"/tf_static\n.*\n?.*durability: 1", (bag.path / "metadata.yaml").read_text(), re.DOTALL)
    with_tf = load_robot(balancer_file(tmp_path, tf={"topic": "/tf"}))
    assert Playback(bag, with_tf, {"tf", "odom"}).topics == {"odom": "/odom"}


def test_a_scenario_that_must_be_rendered_still_has_its_robot_and_world():
    robot = load_robot("amr")
    scene = replay_data._scene(
        SimpleNamespace(robot=robot, period=10**8), scenario_for(robot, "amr/lights_low"), 0
    )
    assert (bool(replay_data.body_of(scene)), bool(replay_data.world_around(scene, np.zeros((1, 2))))) == (
        True,
        True,
    )


def test_a_plotly_without_its_javascript_costs_only_the_replay(tmp_path, monkeypatch, caplog, request):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", (tmp_path / "plotly.min.js").read_text)
    pages._packed_plotly.cache_clear()
    request.addfinalizer(pages._packed_plotly.cache_clear)
    options = {"plant": "mujoco", "transport": "direct", "duration": 1}
    pipeline.run_stage("sim", "balancer", "balancer/v3", out=tmp_path, **options)
    assert ("plotly.js is missing" in caplog.text, (tmp_path / "report.html").stat().st_size < 10**6) == (
        True,
        True,
    )


def test_an_arms_replay_shows_its_object_being_carried_to_the_goal(page, tmp_path):
    pipeline.run_stage("sim", "picker", "picker/v1", scenario="picker/nominal", out=tmp_path, **FAST)
    last, centres = len(opened(page, tmp_path)["times"]) - 1, []
    for frame in (1, last):
        scrub(page, frame)
        centres += [np.mean(page.evaluate(POINTS, name), axis=1) for name in ("object", "goal")]
    assert (centres[0][1] < -0.03, centres[2]) == (True, pytest.approx(centres[3], abs=0.016))
    assert np.min(page.evaluate(POINTS, "zones"), axis=1) == pytest.approx([0.42, -0.4, 0], abs=1e-3)
    assert "Cycle time" in page.inner_text("body")
