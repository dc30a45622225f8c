"""The supervisor's deadlines and watchdogs, in injected wall time."""

import pytest

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, KD, KP, STOP
from support.bench import ALWAYS, NEW, arm_bench, base_bench
from support.samples import MS


@pytest.fixture
def bench(tmp_path):
    return arm_bench(tmp_path)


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
    bench.propose(CANDIDATE)
    assert [each.source for each in bench.sent if each.stamp == bench.now] == [INCUMBENT]


def test_only_three_misses_in_a_row_roll_back(bench):
    sources = [bench.tick(candidate=each) for each in (None, None, NEW, None, None, None, NEW)]
    assert sources == [INCUMBENT, INCUMBENT, CANDIDATE, INCUMBENT, INCUMBENT, INCUMBENT, INCUMBENT]


def test_silent_sensors_stop_the_robot_and_their_return_does_not_start_it(bench):
    bench.tick()
    bench.now += 150 * MS
    bench.guard.poll(bench.now)
    stop = bench.sent[-1]
    assert (stop.source, stop.stamp, stop.command[KP, 0], stop.command[KD, 0]) == (STOP, bench.now, 0, 2)
    assert [bench.tick() for _ in range(3)] == [STOP] * 3


def test_a_monitor_alarm_rolls_the_candidate_back_unless_a_sensor_is_to_blame(bench):
    bench.tick()
    assert (bench.once(monitor="camera has stopped"), bench.outcome) == (
        INCUMBENT,
        ("sensor_unknown", None, None),
    )
    assert bench.tick() == CANDIDATE
    assert bench.once(monitor="commands are slow") == INCUMBENT
    assert bench.guard.status(bench.now).rollback.detail == "commands are slow"


def test_a_monitor_that_never_starts_keeps_the_candidate_out_and_is_named(tmp_path):
    bench = arm_bench(tmp_path, {"monitor": None})
    assert (bench.tick(500), bench.outcome) == (INCUMBENT, ("monitor_alarm", None, None))
    assert bench.status["canary"]["pause"]["detail"] == "latency_monitor has not been heard"


@pytest.mark.parametrize(
    ("node", "outcome"),
    [
        (CANDIDATE, ("candidate_missed_deadlines", None)),
        (INCUMBENT, (None, "incumbent_missed_deadlines")),
        ("monitor", ("monitor_alarm", None)),
    ],
)
def test_a_node_that_is_back_before_it_was_missed_has_crashed_all_the_same(bench, node, outcome):
    bench.tick(5)
    bench.restart(node)
    bench.tick()
    assert bench.outcome[1:] == outcome


def test_a_restart_before_arming_or_of_a_sensor_is_no_fault(tmp_path):
    bench = arm_bench(tmp_path, options={"armed": False})
    for node in (CANDIDATE, INCUMBENT, "monitor"):
        bench.restart(node)
    bench.tick()
    assert bench.arm() is None
    bench.tick(5)
    bench.restart("tilt")
    assert bench.tick(20) == CANDIDATE


def test_a_lost_heartbeat_does_not_wait_for_a_slow_tick(tmp_path):
    slow = {"topics": {"emergency_stop": "e"}, "timing": {"slow_sensor_timeout": 3}}
    bench = base_bench(tmp_path, options={"period": 1000 * MS, "armed": False}, **slow)
    bench.observe()
    assert bench.guard.arm(bench.now) is None
    bench.guard.poll(bench.now + 600 * MS)
    assert (bench.sent[-1].source, bench.trigger("stop")) == (STOP, "emergency_stop")


@pytest.mark.parametrize(
    ("changes", "first"),
    [
        ({}, [CANDIDATE]),
        ({"canary": ALWAYS | {"warmup": 99}}, [INCUMBENT]),
        ({"handover": {"blend": 99}}, [CANDIDATE, INCUMBENT]),
    ],
)
def test_the_policy_that_drives_is_called_first_and_the_standby_once_the_command_is_out(
    tmp_path, changes, first
):
    bench = arm_bench(tmp_path, **changes)
    bench.tick(100)
    assert bench.guard.to_call(bench.now) == ([], None)
    bench.observe()
    latest = bench.now + bench.robot.deadline(bench.period) // 2
    assert bench.guard.to_call(bench.now) == (first, latest if len(first) == 1 else None)
    assert bench.guard.to_call(latest) == ([CANDIDATE, INCUMBENT], None)
    bench.propose(first[0])
    assert bench.guard.to_call(bench.now) == ([e for e in (CANDIDATE, INCUMBENT) if e != first[0]], None)


def test_the_standby_is_called_at_once_when_the_candidate_fails(tmp_path):
    bench = arm_bench(tmp_path)
    assert bench.tick(100) == CANDIDATE
    bench.world[CANDIDATE] = "no input: imu"
    bench.observe()
    bench.propose(CANDIDATE)
    assert bench.guard.to_call(bench.now) == ([INCUMBENT], None)
