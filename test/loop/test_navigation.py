"""Goals by TF and by Nav2's action, from samples to the command, in injected time."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.loop.navigator import Navigator
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Proposal
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.identity import identity_of
from sim2real_ros.robot.samples import OdomSample, TwistSample
from sim2real_ros.robot.scans import beams_from_base, valid_bearings
from sim2real_ros.robot.settings import Navigation
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.wiring import in_namespace
from support.bench import ALWAYS, Bench, forward, scan
from support.files import arm, arm_policy, rover_file, write_policy
from support.navigation import (
    ABORTED,
    CANCELED,
    CANCELING,
    EXECUTING,
    SUCCEEDED,
    link,
    localization,
    on_site,
    plan,
    statuses,
)
from support.samples import joints

T = 1000 * SECOND
# 4 m ahead of a base that is at the origin of `odom`.
AHEAD = plan(20, (10, 5), (10, 9))
UNDER_WAY = {
    "goal_status": statuses((10, EXECUTING)),
    "control_status": statuses((30, EXECUTING)),
    "path": AHEAD,
}


def odometry(stamp):
    """Wheel odometry, which has drifted far from the estimate in TF."""
    return OdomSample(stamp, (77.0, 77.0, 0.0), rotations.IDENTITY, (0, 0, 0), (0, 0, 0))


def feed(hub, now=T, x=0.0, **samples):
    for sensor, sample in ({"tf": localization(now, x), "odom": odometry(now)} | samples).items():
        if sample is not None:
            hub.add(sensor, sample, now)


def runner_for(folder, role=CANDIDATE, **keys):
    """Its policy proposes the goal's x and y from the base, as vx and vy."""
    robot = on_site(folder, **keys)
    terms = {"observations": [{"term": "goal"}], "actions": [{"type": "base_velocity"}], "rate": 20}
    policy = load_policy(write_policy(folder, "seeker", np.eye(2, 3), **terms), robot)
    return Runner(robot, policy, policy.period, role=role)


def seen(runner, now=T, x=0.0, **samples):
    feed(runner.hub, now, x, **samples)
    proposal = runner.tick(now, now)
    return (
        proposal.note if proposal.command is None else pytest.approx(proposal.command[:2].tolist(), abs=1e-6)
    )


def test_a_goal_in_map_is_seen_from_where_tf_puts_the_base(tmp_path):
    runner = runner_for(tmp_path, tf={})
    assert seen(runner, x=1.0, goal=plan(1, (8, 9), frame="/map")) == [3, 2]
    assert "from `odom` to `base_link` has not been renewed" in seen(
        runner, T + SECOND, tf=link(T * 2, "map", "odom")
    )
    assert "no way from `site` to `base_link`" in seen(
        runner, T + 2 * SECOND, goal=plan(1, (1, 1), frame="site")
    )


@pytest.mark.parametrize(("frame", "ahead"), [("base_link", 2), ("bumper", 2.5), ("odom", 1), ("", 1)])
def test_a_goal_in_a_frame_of_the_robot_stays_where_it_was_given(tmp_path, frame, ahead):
    runner, bumper = runner_for(tmp_path, tf={}), link(1, "base_link", "bumper", 0.5)
    assert seen(runner, x=1.0, tf_static=bumper, goal=plan(1, (2, 0), frame=frame)) == [ahead, 0]
    assert seen(runner, T + SECOND, x=1.75) == [ahead - 0.75, 0]


def test_a_goal_in_a_cameras_optical_frame_is_refused(tmp_path):
    optical = link(1, "base_link", "optical", roll=-math.pi / 2)
    note = seen(runner_for(tmp_path, tf={}), tf_static=optical, goal=plan(1, (1, 0), frame="optical"))
    assert "not level" in note


def test_a_goal_and_a_path_in_two_frames_come_out_in_one(tmp_path):
    feed(hub := SensorHub(on_site(tmp_path, tf={}), ["odom", "goal", "path"]), goal=plan(1, (10, 9)))
    hub.add("path", plan(1, (0, 0), (4, 0), frame="odom"), T)
    state = hub.current(T)
    assert (state.path.frame, state.pose_frame) == ("map", "map")
    assert state.path.poses[-1] == pytest.approx([10, 9, math.pi / 2])


def test_a_scan_is_mounted_as_tf_says_and_unknown_until_it_does(tmp_path):
    robot = on_site(tmp_path, tf={})
    feed(hub := SensorHub(robot, ["scan"]), scan=scan({90: 1.0}, stamp=T).taken_in("laser"))
    assert hub.current(T).scan is None
    assert "no way from `base_link` to `laser`" in hub.state.unplaced["scan"]
    hub.add("tf_static", link(1, "base_link", "laser", 1.0, roll=math.pi), T)
    bearings, distances = beams_from_base(hub.current(T).scan, robot.settings.lidar, 5.0)
    assert (bearings[distances.argmin()], distances.min()) == pytest.approx((-math.pi / 4, math.sqrt(2)))
    assert valid_bearings(hub.state.scan, robot.settings.lidar)[90] == pytest.approx(-math.pi / 2, abs=1e-3)
    assert len(hub.state.scan) == 6
    assert not hub.state.unplaced
    assert hub.current(T + 3 * SECOND).scan is None


def test_the_goal_is_the_end_of_the_plan_or_a_point_along_it(tmp_path):
    assert seen(runner_for(tmp_path, navigation={}), **UNDER_WAY) == [4, 0]
    corner = UNDER_WAY | {"path": plan(20, (10, 5), (10, 7), (7, 7))}
    assert seen(runner := runner_for(tmp_path, navigation={"lookahead": 2}), x=1.0, **corner) == [1, 1]
    assert runner.hub.state.goal.poses[0, 2] == pytest.approx(math.pi)
    assert seen(runner_for(tmp_path, navigation={"lookahead": 9}), **corner) == [2, 3]


def test_a_new_goal_does_not_take_the_plan_of_the_old_one(tmp_path):
    runner = runner_for(tmp_path, navigation={})
    assert seen(runner, **UNDER_WAY) == [4, 0]
    assert "no plan yet" in seen(runner, goal_status=statuses((10, ABORTED), (40, EXECUTING)))
    assert "no plan yet" in seen(runner, path=AHEAD._replace(stamp=39))
    assert "no plan yet" in seen(runner, path=plan(41, (10, 5), (9, 5)))
    assert seen(runner, control_status=statuses((30, ABORTED), (42, EXECUTING))) == [0, 1]


@pytest.mark.parametrize("order", itertools.permutations(UNDER_WAY))
def test_the_three_topics_may_overtake_each_other(tmp_path, order):
    assert seen(runner_for(tmp_path, navigation={}), **{key: UNDER_WAY[key] for key in order}) == [4, 0]


def test_plans_for_somebody_else_are_ignored_and_a_goal_that_moves_is_followed(tmp_path):
    runner, elsewhere = runner_for(tmp_path, navigation={}), plan(0, (10, 5), (0, 5))
    feed(runner.hub, **UNDER_WAY)
    for stamp in range(31, 45):
        assert seen(runner, path=elsewhere._replace(stamp=stamp)) == [4, 0]
    assert seen(runner, path=plan(45)) == [4, 0]
    assert seen(runner, control_status=statuses((46, EXECUTING))) == [0, 10]


def test_a_plan_with_no_stamp_goes_by_its_order_and_with_no_controller_every_plan_counts(tmp_path):
    runner = runner_for(tmp_path, navigation={})
    feed(runner.hub, goal_status=UNDER_WAY["goal_status"], path=AHEAD._replace(stamp=0))
    assert seen(runner, control_status=UNDER_WAY["control_status"]) == [4, 0]
    runner = runner_for(tmp_path, navigation={"controller": None})
    assert seen(runner, goal_status=UNDER_WAY["goal_status"], path=AHEAD) == [4, 0]
    assert "neither planned" in seen(runner, T + 2 * SECOND)


def test_the_goal_of_a_nav2_that_has_died_is_void_although_its_status_says_executing(tmp_path):
    topics = {"command": "supervised", "incumbent": "cmd_vel_smoothed"}
    runner, command = (
        runner_for(tmp_path, INCUMBENT, navigation={}, topics=topics),
        TwistSample(0, (0.5, 0, 0)),
    )
    feed(runner.hub, **UNDER_WAY)
    for second in range(1, 6):
        assert seen(runner, T + second * SECOND, incumbent=command) == [4, 0]
    assert runner.hub.state.operator == (0, 0, 0)
    assert seen(runner, T + 7 * SECOND) == [0, 0]
    # It is started again, and someone has it back up.
    assert seen(runner, T + 8 * SECOND, incumbent=command) == [0, 0]


GOALS = st.lists(st.tuples(st.integers(1, 4), st.integers(0, 6)), max_size=3, unique_by=lambda goal: goal[0])


@given(st.lists(st.one_of(GOALS, st.integers(1, 5)), max_size=12))
def test_there_is_a_plan_only_while_a_goal_is_live_and_it_is_no_older_than_that_goal(script):
    navigator, live = Navigator(Navigation(controller=None)), []
    for step in script:
        if isinstance(step, int):
            navigator.hear_plan(AHEAD._replace(stamp=step), 0)
        else:
            navigator.hear_status("goal_status", statuses(*step), 0)
            live = [stamp for stamp, status in step if status in (1, 2)]
        followed, why_not = navigator.plan(0)
        assert followed is None or (live and followed.stamp >= max(live))
        assert bool(why_not) == (followed is None)


def test_between_goals_a_candidate_abstains_and_an_incumbent_stands(tmp_path):
    cancelled = statuses((10, CANCELING))
    for role, after in ((CANDIDATE, "no input: the goal was cancelled"), (INCUMBENT, [0, 0])):
        runner = runner_for(tmp_path, role, navigation={})
        assert seen(runner, **UNDER_WAY) == [4, 0]
        assert seen(runner, goal_status=cancelled) == after


def test_between_goals_a_legged_incumbent_is_given_its_own_place_as_the_goal(tmp_path):
    robot = arm(tmp_path, navigation={}).wired(in_namespace("", on_site=True))
    policy = arm_policy(tmp_path, robot, bias=0.25, observations=[{"term": "goal"}])
    runner = Runner(robot, policy, policy.period)
    feed(runner.hub, joint_states=joints(T, (0.0, 0.0)))
    assert runner.tick(T, T).command[0].tolist() == [0.25, 0.25]


class Canary(Bench):
    """Beside Nav2, which commands 0.25 m/s. The candidate proposes 0.5."""

    def __init__(self, folder, **keys):
        self.x, self.localized = 0.0, True
        robot = on_site(folder, canary=ALWAYS, timing=None, **({"navigation": {}} | keys))
        super().__init__(robot, {CANDIDATE: forward(0.5), INCUMBENT: forward(0.25)}, outside=True)
        self.hear(**UNDER_WAY)
        assert self.tick(3) == CANDIDATE

    def hear(self, **samples):
        for sensor, sample in samples.items():
            self.guard.on_sample(sensor, sample, self.now)

    def _samples(self):
        if self.localized:
            yield "tf", localization(self.now, self.x), None
        yield from super()._samples()


@pytest.mark.parametrize(
    ("sensor", "sample", "why"),
    [
        ("goal_status", statuses((10, CANCELING)), "was cancelled"),
        ("goal_status", statuses((10, CANCELED)), "was cancelled"),
        ("goal_status", statuses((5, CANCELED), (10, SUCCEEDED)), "was reached"),
        ("goal_status", statuses((10, ABORTED)), "was given up"),
        ("goal_status", statuses(), "was given up"),
        ("control_status", statuses((30, ABORTED)), "recovery"),
    ],
)
def test_the_end_of_a_goal_ends_the_candidates_turn_before_the_next_tick(tmp_path, sensor, sample, why):
    bench = Canary(tmp_path)
    bench.hear(**{sensor: sample})
    assert (bench.sent[-1].source, bench.last[0]) == (INCUMBENT, 0)
    assert bench.tick(5) == INCUMBENT
    assert bench.outcome == ("no_goal", None, None)
    assert why in bench.status["canary"]["pause"]["detail"]
    bench.hear(**UNDER_WAY)
    assert bench.tick(2) == CANDIDATE


@pytest.mark.parametrize(
    ("candidate", "speeds"), [(0.0, [0, 0, 0]), (0.2, [0.18, 0.16, 0.14]), (0.9, [0.25] * 3)]
)
def test_after_a_cancel_nav2s_own_ramp_never_speeds_the_base_up(tmp_path, candidate, speeds):
    bench, sent = Canary(tmp_path, safe_command={"deceleration": [1, 1]}), []
    bench.tick(2, **{CANDIDATE: forward(candidate)})
    bench.hear(goal_status=statuses((10, CANCELING)))
    for _ in speeds:
        bench.tick()
        sent.append(bench.last[0])
    assert sent == pytest.approx(speeds, abs=0.02)
    # Once it has stopped, what it commands next is its own business.
    bench.once(**{INCUMBENT: forward(0.0)})
    bench.tick(**{INCUMBENT: forward(-0.1)})
    assert bench.last[0] == -0.1


def test_the_incumbent_drives_the_last_of_the_way_and_keeps_the_robot_while_it_turns(tmp_path):
    bench, drivers = Canary(tmp_path), []
    for bench.x in (3.4, 3.6, 3.4, 2.9):
        drivers.append(bench.tick(2))
    assert drivers == [CANDIDATE, INCUMBENT, INCUMBENT, CANDIDATE]


def test_a_stale_transform_pauses_the_candidate_and_blames_the_site(tmp_path):
    bench = Canary(tmp_path)
    bench.localized = False
    assert bench.tick(30) == INCUMBENT
    assert bench.outcome == ("sensor_unknown", None, None)
    assert "has not been renewed" in bench.status["canary"]["pause"]["detail"]
    bench.localized = True
    assert bench.tick(2) == CANDIDATE


def test_shadow_leaves_out_what_nav2_commands_with_no_plan_to_follow(tmp_path):
    comparator = Comparator(on_site(tmp_path, navigation={}), SECOND // 20)
    for number, samples in enumerate([UNDER_WAY, {"control_status": statuses((30, ABORTED))}]):
        feed(comparator.hub, now := T + number * SECOND // 20, **samples)
        comparator.observe(now, now)
        comparator.on_proposal(Proposal(now, None if number else forward(0.5)), now)
        comparator.on_outside_command(forward(0.25), now)
    record = comparator.record()
    assert (record.commands, record.missed, record.left_out_seconds) == (1, 0, 0.05)


def test_a_simulation_and_a_signed_bundle_are_the_same_with_these_keys(tmp_path):
    plain, wired = load_robot(rover_file(tmp_path)), load_robot(rover_file(tmp_path, navigation={}, tf={}))
    assert identity_of(plain) == identity_of(wired)
    assert SensorHub(wired, ["goal", "scan"]).sensors == ("goal", "scan")
    with pytest.raises(InputError, match=r"`navigation\.action` is `go to`, which is no ROS topic name"):
        load_robot(rover_file(tmp_path, navigation={"action": "go to"}))
