"""The supervisor's deadlines and watchdogs, in injected wall time."""

import pytest

from sim2real_ros.loop.guard import Guard
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, KD, KP, STOP, Proposal
from sim2real_ros.supervision.supervisor import Supervisor
from support.files import arm
from support.samples import MS, PERIOD, imu, joints, targets


class Bench:
    def __init__(self, folder):
        robot = arm(folder, canary={"warmup": 0, "block": 1e-9, "steps": [{"share": 1, "seconds": 100}]})
        self.now, self.sent = 10**9, []
        self.guard = Guard(robot, PERIOD, Supervisor(robot, PERIOD, True), self.sent.append, lambda: self.now)
        self.tick()
        assert self.guard.arm(self.now) is None

    def observe(self):
        self.now += PERIOD
        self.guard.ticker.add("imu", imu(self.now), self.now)
        self.guard.ticker.add("joint_states", joints(self.now), self.now)
        self.guard.poll(self.now)

    def propose(self, role, after=MS):
        self.guard.on_proposal(role, Proposal(self.now, targets(0.1, 0.1)), self.now + after)
        self.guard.poll(self.now + after)

    def tick(self, roles=(INCUMBENT, CANDIDATE)):
        self.observe()
        for role in roles:
            self.propose(role)
        self.guard.poll(self.now + 16 * MS)
        return self.sent[-1].source


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_the_drivers_proposal_goes_out_without_waiting_for_the_standby(bench):
    bench.observe()
    bench.propose(CANDIDATE)
    assert (bench.sent[-1].stamp, bench.sent[-1].source) == (bench.now, CANDIDATE)


def test_the_incumbent_fills_in_at_the_deadline_and_a_late_proposal_is_not_sent(bench):
    bench.observe()
    bench.propose(INCUMBENT)
    assert bench.guard.poll(bench.now + 15 * MS) == bench.now + 16 * MS
    assert bench.sent[-1].stamp < bench.now
    bench.guard.poll(bench.now + 16 * MS)
    bench.propose(CANDIDATE, after=17 * MS)
    assert [each.source for each in bench.sent if each.stamp == bench.now] == [INCUMBENT]


def test_only_three_misses_in_a_row_roll_back(bench):
    missed, both = (INCUMBENT,), (INCUMBENT, CANDIDATE)
    sources = [bench.tick(roles) for roles in (missed, missed, both, missed, missed, missed, both)]
    assert sources == [INCUMBENT, INCUMBENT, CANDIDATE, INCUMBENT, INCUMBENT, INCUMBENT, INCUMBENT]


def test_silent_sensors_stop_the_robot_and_their_return_does_not_start_it(bench):
    bench.tick()
    bench.now += 150 * MS
    bench.guard.poll(bench.now)
    stop = bench.sent[-1]
    assert (stop.source, stop.stamp, stop.command[KP, 0], stop.command[KD, 0]) == (STOP, bench.now, 0, 2)
    assert [bench.tick() for _ in range(3)] == [STOP] * 3


def test_a_monitor_alarm_rolls_the_candidate_back(bench):
    bench.tick()
    bench.guard.on_monitor("imu has stopped", bench.now)
    assert bench.tick() == INCUMBENT
    assert bench.guard.status(bench.now)["rollback"]["detail"] == "imu has stopped"
