"""A motion tracker in its runner, in injected time."""

import math
from collections import defaultdict

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real_ros.loop.clip_player import plays_on
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.loop.runner import Runner
from sim2real_ros.metrics.checks.clip import clip_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.records.nodes import MotionRecorderRecord, Records
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, START, STOP, Applied
from sim2real_ros.robot.samples import NoSample, OdomSample
from sim2real_ros.supervision.canary.briefing import Briefing
from support.files import arm, arm_policy, write_policy
from support.samples import PERIOD, imu, joints, state
from support.tracking import CHAIN, JOINTS, angles_at, base_at, table, tracker, write_csv


class Rig:
    """A robot whose joints are where it was last told, or where the test puts them."""

    def __init__(self, robot, policy, role=INCUMBENT, plays_on=False):
        self.runner, self.role = Runner(robot, policy, PERIOD, role=role, plays_on=plays_on), role
        self.stamp, self.position, self.rpy = 0, np.zeros(2), (0.0, 0.0, 0.0)

    def tick(self, source=None, count=1, sensed=True, obeys=True):
        for _ in range(count):
            self.stamp += PERIOD
            if sensed:
                self.runner.hub.add("joint_states", joints(self.stamp, self.position), self.stamp)
                self.runner.hub.add("imu", imu(self.stamp, self.rpy), self.stamp)
            proposal = self.runner.tick(self.stamp, self.stamp)
            self.runner.hear(Applied(self.stamp, proposal.command, source or self.role))
            if obeys and proposal.command is not None:
                self.position = proposal.command[0]
        return proposal

    def at(self, seconds):
        return self.position == pytest.approx(angles_at(seconds), abs=3e-3)


@pytest.fixture
def robot(tmp_path):
    return arm(tmp_path)


def armed(tmp_path, robot, role=INCUMBENT, plays_on=False, **motion):
    rig = Rig(robot, tracker(tmp_path, robot, **{"lead_in": 0} | motion), role, plays_on)
    rig.tick(STOP, 3)
    return rig


def anchor_of(position, turn, angles):
    for link, angle in zip(CHAIN, [*angles, 0.0], strict=True):
        position, turn = (
            position + turn.apply(link["xyz"]),
            turn * Rotation.from_euler("xyz", link.get("rpy", [0] * 3)),
        )
        turn = turn * Rotation.from_rotvec(np.sign(link.get("axis", [0] * 3)) * angle)
    return position, turn


@pytest.mark.parametrize(("yaw", "place"), [(0.0, (0, 0, 0)), (math.pi, (40, -25, 2)), (-1.0, (1, 2, 0))])
@pytest.mark.parametrize("odometry_yaw", [0.0, 2.0])
def test_the_anchor_terms_are_the_same_wherever_the_robot_starts(tmp_path, robot, yaw, place, odometry_yaw):
    terms = ("motion_anchor_orientation", "motion_anchor_position")
    policy = tracker(tmp_path, robot, terms, 9, anchor=CHAIN, lead_in=0)
    runner, world = Runner(robot, policy, PERIOD), Rotation.from_euler("z", yaw)
    odometry = Rotation.from_euler("z", odometry_yaw)
    for tick in range(0, 60, 2):
        # The robot starts on the clip, and then drifts from it.
        time, stamp = tick / 50, (tick + 1) * PERIOD
        position, turn = base_at(time)
        wanted = anchor_of(position, turn, angles_at(time))
        position, turn = (
            position + np.array([0.1, -0.2, 0.05]) * time,
            turn * Rotation.from_euler("x", 0.3 * time),
        )
        angles = angles_at(time) + 0.1 * time
        actual = anchor_of(position, turn, angles)
        seen = odometry.apply(world.apply(position) + place), (odometry * world * turn).as_quat()
        runner.hub.add("odom", OdomSample(stamp, *map(tuple, seen), (0, 0, 0), (0, 0, 0)), stamp)
        runner.hub.add("imu", imu(stamp, (world * turn).as_euler("xyz")), stamp)
        runner.hub.add("joint_states", joints(stamp, angles), stamp)
        assert runner.tick(stamp, stamp).note == ""
        matrix, way = (actual[1].inv() * wanted[1]).as_matrix(), actual[1].inv().apply(wanted[0] - actual[0])
        assert policy.network.inputs[0][4:] == pytest.approx([*matrix[:, :2].ravel(), *way], abs=1e-4)


@pytest.mark.parametrize("pitch", [1.5, 1.6])
def test_a_clip_that_starts_lying_down_is_laid_along_the_robot(tmp_path, pitch):
    robot, rows = arm(tmp_path, fall={"tilt": 3.2}), table()
    rows[:, 3:7] = Rotation.from_euler("ZY", (2.5, 1.55)).as_quat()
    write_csv(tmp_path / "clip.csv", rows)
    policy = tracker(tmp_path, robot, lead_in=0)
    policy.act(state(orientation=tuple(Rotation.from_euler("ZY", (-1, pitch)).as_quat())))
    assert Rotation.from_quat(policy.tracker.playback.target.offset.orientation).magnitude() < 0.051


def test_a_reset_of_the_odometry_does_not_move_the_clip(tmp_path, robot):
    policy, seen = tracker(tmp_path, robot, ["motion_anchor_position"], 3, lead_in=0), []
    for pose in [(8.0, 3.0, 1.0)] * 10 + [(0.0, 0.0, 0.0)] * 10:
        policy.act(state(pose=pose, odometry_height=0.0))
        seen.append(policy.network.inputs[0][4:].copy())
    assert np.abs(np.diff(seen, axis=0)).max() < 0.011
    with pytest.raises(Unobservable, match="motion_anchor_position is nan"):
        policy.act(state())


def test_the_clip_starts_on_arming_and_again_on_each_rearming(tmp_path, robot):
    rig = armed(tmp_path, robot)
    for _ in range(2):
        rig.tick(START, 20)
        assert rig.at(0)
        rig.tick(count=31)
        assert rig.at(0.6)


def test_the_lead_in_and_out_leave_no_jump(tmp_path, robot):
    rig = Rig(robot, tracker(tmp_path, robot, start=0.5, end=1.5, rest="default_pose"))
    rig.position = np.array([-0.4, 0.9])
    way = [rig.position, *(rig.tick().command[0] for _ in range(120))]
    assert np.abs(np.diff(way, axis=0)).max() < 0.05
    assert way[26] == pytest.approx(angles_at(0.5), abs=3e-3)
    assert way[-1] == pytest.approx([0, 0])


def test_the_last_frame_is_held_with_no_velocity(tmp_path, robot):
    rig = armed(tmp_path, robot, end=1.48)
    rig.tick(count=200)
    assert rig.runner.policy.network.inputs[0] == pytest.approx([*angles_at(1.48), 0, 0], abs=1e-4)


def test_the_clip_keeps_time_through_lost_messages_and_stale_sensors(tmp_path, robot):
    rig = armed(tmp_path, robot)
    rig.tick(count=10)
    rig.stamp += 2 * PERIOD
    rig.tick()
    assert rig.at(0.24)
    assert rig.tick(count=7, sensed=False).lacks_input
    rig.tick()
    assert rig.at(0.4)


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_clock_is_no_jump_in_the_clip(tmp_path, robot, jump):
    policy = tracker(tmp_path, robot, lead_in=0)
    runner = Runner(robot, policy, PERIOD)
    for tick in range(21):
        now = (tick + 1) * PERIOD
        stamp = now + (10_000 + jump * (tick > 10)) * 50 * PERIOD
        for sensor, sample in (("joint_states", joints(stamp)), ("imu", imu(stamp))):
            runner.hub.add(sensor, sample, now)
        proposal = runner.tick(stamp, now)
    assert proposal.command[0] == pytest.approx(angles_at(0.4), abs=1e-4)


def test_a_standing_policy_drives_before_and_after_at_zero_command(tmp_path, robot):
    actions = [{"type": "position", "kp": 30, "kd": 1}]
    write_policy(
        tmp_path,
        "stand",
        np.ones((3, 2)),
        0.25,
        joints=JOINTS,
        observations=[{"term": "command"}],
        actions=actions,
    )
    policy = tracker(tmp_path, robot, standing="stand.yaml")
    assert "operator" not in policy.sensors
    commands = np.array([policy.act(state((0.25, 0.25), operator=(1.0, 0.0, 0.0))) for _ in range(230)])
    gains = commands[:, 3, 0]
    assert (commands[:50, 0] == 0.25).all()
    assert (commands[211:, 0] == 0.25).all()
    assert (set(gains[:50]), set(gains[60:201]), set(gains[211:])) == ({30}, {10}, {30})
    assert np.abs(np.diff(gains)).max() == pytest.approx(2)


def test_a_candidate_waits_for_its_turn_and_never_resumes_in_the_middle(tmp_path, robot):
    rig = armed(tmp_path, robot, CANDIDATE)
    for _ in range(2):
        rig.tick(INCUMBENT, 40)
        assert rig.at(0)
        rig.tick(CANDIDATE, 21)
        assert rig.at(0.4)


def test_a_missed_deadline_does_not_end_a_candidates_turn(tmp_path, robot):
    rig = armed(tmp_path, robot, CANDIDATE)
    rig.tick(CANDIDATE, 20)
    rig.tick(INCUMBENT, 2)
    rig.tick(CANDIDATE, 9)
    assert rig.at(0.6)


def test_a_candidate_that_went_astray_is_rolled_back(tmp_path):
    robot = arm(
        tmp_path, envelope={}, canary={"steps": [{"share": 1, "seconds": 9}], "warmup": 0, "block": 0.1}
    )
    policies = {INCUMBENT: arm_policy(tmp_path, robot), CANDIDATE: tracker(tmp_path, robot)}
    nodes, sources = DirectNodes(robot, policies, PERIOD, briefing=Briefing(tracks=True)), []
    for tick in range(1, 60):
        stamp = tick * PERIOD
        samples = {"joint_states": joints(stamp), "imu": imu(stamp, (0.9 * (tick == 40), 0, 0))}
        sources.append(nodes.tick(stamp, defaultdict(lambda: NoSample(0), samples), {}).source)
        if tick == 1:
            assert not nodes.guard.arm(stamp)
    assert (set(sources[20:39]), set(sources[39:])) == ({CANDIDATE}, {INCUMBENT})
    assert "leant 0.9" in nodes.records().canary_supervisor.rollback.describe()


def test_a_clip_that_is_over_is_not_played_again_after_a_pause(tmp_path, robot):
    arm_policy(tmp_path, robot, np.zeros((2, 2)), 0.25, "stand")
    rig = armed(tmp_path, robot, CANDIDATE, standing="stand.yaml", wait=0)
    rig.tick(CANDIDATE, 150)
    rig.tick(INCUMBENT, 10)
    assert {rig.tick(CANDIDATE).command[0, 0] for _ in range(60)} == {0.25}


def test_a_standby_with_the_same_clip_plays_on(tmp_path, robot):
    ours = tracker(tmp_path, robot)
    write_csv(tmp_path / "fine.csv", table(100))
    write_csv(tmp_path / "other.csv", table() * [*[1] * 8, -1])
    others = [{"file": "fine.csv", "rate": 100}, {"file": "other.csv"}, {"lead_in": 1}, {"end": 1}]
    policies = [*(tracker(tmp_path, robot, **each) for each in others), arm_policy(tmp_path, robot)]
    found = [plays_on(CANDIDATE, {CANDIDATE: ours, INCUMBENT: each}, False) for each in policies]
    assert found == [True, False, False, False, False]
    assert plays_on(CANDIDATE, {CANDIDATE: ours}, True)
    rig = armed(tmp_path, robot, INCUMBENT, plays_on=True)
    rig.tick(CANDIDATE, 31)
    assert rig.at(0.6)
    assert rig.runner.record().clip.scored_seconds == 0


def test_a_runner_that_missed_the_start_does_not_propose(tmp_path, robot):
    rig = Rig(robot, tracker(tmp_path, robot), CANDIDATE, plays_on=True)
    proposal = rig.tick(INCUMBENT, 2)
    assert (proposal.command, proposal.lacks_input) == (None, True)
    assert rig.tick(STOP, 2).command is not None


@pytest.mark.parametrize(
    ("role", "rpy", "gives_up"),
    [(CANDIDATE, (0.9, 0, 0), True), (CANDIDATE, (0.7, 0, 2), False), (INCUMBENT, (0.9, 0, 0), False)],
)
def test_a_candidate_that_leans_far_from_its_clip_gives_way(tmp_path, robot, role, rpy, gives_up):
    rig = armed(tmp_path, robot, role)
    rig.tick(count=3)
    rig.rpy = rpy
    proposal = rig.tick()
    assert ("from the clip" in proposal.note, proposal.lacks_input) == (gives_up, False)


@pytest.mark.parametrize(("roll", "verdict"), [(0.1, "pass"), (1.6, "fail")])
def test_a_robot_that_lies_still_after_the_clip_is_not_standing(tmp_path, roll, verdict):
    # The limits leave room for a cartwheel, so they see no fall.
    robot = arm(tmp_path, fall={"tilt": 3.2}, envelope={"tilt": 3.15})
    rig, motion = armed(tmp_path, robot), Motion(robot.settings.fall, robot.settling)
    for tick in range(260):
        rig.rpy = (roll * (tick > 110), 0, 0)
        rig.tick()
        motion.add(rig.stamp, rig.runner.hub.state, driven=True)
    records = Records(
        incumbent_runner=rig.runner.record(), motion_recorder=MotionRecorderRecord(motion.record())
    )
    *_, check = clip_checks(Evidence("sim", robot, PERIOD, True, True, records))
    assert check[:2] == ("standing", verdict)


def test_the_score_has_the_right_values(tmp_path, robot):
    time = np.arange(101) / 50
    still = armed(tmp_path, robot)
    still.position = np.array([0.3, 0.0])
    still.tick(count=300, obeys=False)
    clip, errors = still.runner.record().clip, [0.3, 0.0] - angles_at(time[1:])
    assert clip.motion_error == pytest.approx(np.sqrt((errors**2).mean()), abs=2e-3)
    assert (clip.motion_share, clip.progress, clip.rest_spin) == pytest.approx((0, 1, 0), abs=1e-9)
    turned = (base_at(time[1:])[1].inv() * base_at(0.0)[1]).magnitude()
    assert clip.anchor_error == pytest.approx(np.sqrt((turned**2).mean()), abs=1e-3)
    good = armed(tmp_path, robot)
    good.tick(count=51)
    clip = good.runner.record().clip
    assert (clip.motion_share > 0.98, clip.progress, clip.anchor_distance) == (True, 51 / 101, None)
