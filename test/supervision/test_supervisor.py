"""Whose command goes out, and who is blamed, in injected time."""

import math
import re

import numpy as np
import pytest

from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, START, STOP, Proposal
from sim2real_ros.supervision import conditions, events, supervisor
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.signals import Origin
from support.bench import ALWAYS, LIMITS, NEW, OLD, SIGNALS, arm_bench, base_bench, forward
from support.files import ROOT
from support.samples import MS, targets

OUTSIDE = {"outside": True}


def glide(bench, to, ticks=30):
    """The shoulder moves there at a believable speed."""
    for position in np.linspace(bench.world["position"][0], to, ticks).tolist():
        bench.tick(position=(position, 0.0), velocity=(1.0, 0.0))


def test_the_candidates_share_grows_in_steps(tmp_path):
    bench, turns = arm_bench(tmp_path, canary={"grades": []}), {1: [], 2: [], 3: []}
    while not (canary := bench.status["canary"])["completed"]:
        turns[canary["step"]].append(bench.tick() == CANDIDATE)
    assert [sum(each) for each in turns.values()] == [50, 100, 200]


@pytest.mark.parametrize(
    ("fault", "trigger", "value", "limit"),
    [
        ({"candidate": targets(math.nan, 0)}, "candidate_non_finite", None, None),
        ({"candidate": targets(0, 0, kp=math.inf)}, "candidate_non_finite", None, None),
        ({"candidate": targets(0, -3)}, "candidate_out_of_limit", -3, -2.5),
        ({"candidate": targets(2.4, 0, kp=1000)}, "candidate_out_of_limit", 2400, 200),
        ({"tilt": 0.5}, "left_envelope", 0.5, 0.3),
    ],
)
def test_a_rollback_acts_in_the_same_tick_and_latches(tmp_path, fault, trigger, value, limit):
    bench = arm_bench(tmp_path)
    assert (bench.tick(), bench.last is NEW) == (CANDIDATE, True)
    assert (bench.once(**fault), bench.last is OLD) == (INCUMBENT, True)
    rollback = bench.status["rollback"]
    assert (rollback["trigger"], rollback["value"], rollback["limit"]) == (
        trigger,
        pytest.approx(value),
        limit,
    )
    assert {bench.tick() for _ in range(200)} == {INCUMBENT}
    assert bench.sent[-1].canary == "rolled_back"


def test_the_robot_stops_if_the_incumbent_fails_too(tmp_path):
    bench = arm_bench(tmp_path)
    assert bench.tick(incumbent=targets(9, 9), candidate=targets(9, 9)) == STOP
    assert bench.outcome == (None, "candidate_out_of_limit", "incumbent_out_of_limit")


@pytest.mark.parametrize(
    ("role", "outcome"),
    [(CANDIDATE, ("candidate_non_finite", None)), (INCUMBENT, (None, "incumbent_non_finite"))],
)
def test_a_standby_may_wander_out_of_range_but_not_give_nan(tmp_path, role, outcome):
    bench = arm_bench(tmp_path, canary=ALWAYS | {"warmup": 99 * (role == CANDIDATE)})
    bench.tick(5, **{role: targets(9, 9)})
    assert bench.outcome == (None, None, None)
    bench.tick(**{role: targets(math.nan, 0)})
    assert bench.outcome[1:] == outcome


def test_a_candidate_gets_no_turn_and_no_blame_for_what_the_incumbent_did(tmp_path):
    bench = arm_bench(tmp_path)
    assert [bench.tick(tilt=tilt) for tilt in (0.5, 0.0)] == [INCUMBENT, CANDIDATE]


def test_a_fall_under_the_candidate_is_a_rollback_that_outlasts_arming(tmp_path):
    bench = arm_bench(tmp_path, envelope={})
    bench.tick(5)
    bench.once(tilt=1.3)
    assert bench.outcome == (None, "stopped_under_candidate", "fallen")
    assert (bench.arm().split(":")[0], bench.status["stops"]) == ("fallen", {CANDIDATE: 1, INCUMBENT: 0})
    bench.tick()
    assert (bench.arm(), {bench.tick() for _ in range(50)}) == (None, {INCUMBENT})
    bench.tick(tilt=1.3)
    assert (bench.status["stop"]["blame"], bench.status["stops"]) == (INCUMBENT, {CANDIDATE: 1, INCUMBENT: 1})


@pytest.mark.parametrize("side", [1, -1])
def test_a_joint_past_its_range_rolls_back_and_far_past_it_stops(tmp_path, side):
    bench = arm_bench(tmp_path, {CANDIDATE: targets(0, 0, kp=1)})
    outcomes = [glide(bench, side * position) or bench.outcome[1:] for position in (2.09, 2.29, 2.31)]
    assert outcomes == [(None, None), ("joint_limit", None), ("joint_limit", "joint_overtravel")]
    assert (bench.status["stop"]["detail"], bench.status["stop"]["limit"]) == ("shoulder", side * 2)


def test_a_joint_that_is_too_fast_for_two_samples_rolls_back(tmp_path):
    bench = arm_bench(tmp_path)
    bench.tick(5)
    assert [bench.once(velocity=(0, -90)), bench.tick(), bench.tick(2, velocity=(0, -16))] == [
        CANDIDATE
    ] * 2 + [INCUMBENT]


@pytest.mark.parametrize(("later", "rollback"), [(10, "stopped_under_candidate"), (30, None)])
def test_a_fall_just_after_a_stop_is_still_the_candidates(tmp_path, later, rollback):
    bench = arm_bench(tmp_path)
    bench.tick(5)
    bench.tick(6 + later, tilt=None)
    bench.tick(tilt=1.4)
    assert bench.outcome == (None, rollback, "sensors_stale")


def test_a_candidate_that_lacks_a_sensor_loses_its_turn_and_one_that_gives_up_is_rolled_back(tmp_path):
    bench = arm_bench(tmp_path)
    bench.tick()
    assert (bench.tick(50, candidate="no input: no image yet"), bench.outcome[0]) == (
        INCUMBENT,
        "sensor_unknown",
    )
    assert bench.tick(2, candidate=NEW) == CANDIDATE
    bench.tick(3, candidate="confidence 0.1 is below 0.5")
    assert bench.outcome == (None, "candidate_missed_deadlines", None)


def test_a_candidate_that_dies_while_it_lacks_a_sensor_is_rolled_back(tmp_path):
    bench = arm_bench(tmp_path)
    bench.tick()
    bench.tick(5, candidate="no input: no image yet")
    bench.tick(3, candidate=None)
    assert bench.trigger() == "candidate_missed_deadlines"


def test_a_candidate_that_has_not_started_is_waited_for(tmp_path):
    bench = arm_bench(tmp_path, {CANDIDATE: None})
    assert (bench.tick(50), bench.outcome) == (INCUMBENT, ("candidate_not_ready", None, None))


def test_a_sensor_that_only_the_candidate_needs_neither_stops_nor_bars_the_incumbent(tmp_path):
    bench = base_bench(tmp_path, {"tilt": None}, envelope={"tilt": 0.3})
    assert (bench.tick(20), bench.outcome) == (INCUMBENT, ("sensor_unknown", None, None))
    assert bench.tick(tilt=0.0) == CANDIDATE


def test_in_shadow_no_path_leads_from_the_candidate_to_the_robot(tmp_path):
    bench = arm_bench(tmp_path, options={"candidate": False})
    for _ in range(100):
        bench.observe()
        bench.propose(CANDIDATE)
        bench.propose(INCUMBENT)
    assert all(each is OLD for each in bench.commands)
    record = plain(bench.supervisor.record())
    assert (record["joined"], any(record["peaks"].values()), len(bench.commands)) == ([INCUMBENT], False, 100)


def test_a_second_answer_to_a_tick_is_ignored(tmp_path):
    bench = arm_bench(tmp_path)
    bench.observe()
    for command in (NEW, targets(math.nan, 0)):
        bench.guard.on_proposal(CANDIDATE, Proposal(bench.now, command), bench.now)
    assert (bench.tick(), bench.trigger()) == (CANDIDATE, None)


def test_a_policy_that_pulls_on_a_joint_with_no_reading_stops_the_robot(tmp_path):
    free = {"joints": {"shoulder": {}, "elbow": {}}, "start": {}}
    bench = arm_bench(tmp_path, {"position": (math.nan, 0.0)}, **free)
    assert (bench.tick(), bench.outcome) == (STOP, (None, None, "sensors_stale"))


@pytest.mark.parametrize(
    ("news", "source", "outcome", "counted"),
    [
        ({}, CANDIDATE, (None, None, None), 0),
        ({"permit": 0}, INCUMBENT, ("no_permit", None, None), 0),
        ({"intervention": 1}, OPERATOR, (None, "intervention", None), 1),
        ({"protective_stop": 1}, INCUMBENT, (None, "protective_stop", None), 1),
        ({"emergency_stop": 1}, STOP, (None, "stopped_under_candidate", "emergency_stop"), 1),
        ({"emergency_stop": None}, STOP, (None, "stopped_under_candidate", "emergency_stop"), 1),
        ({"temperature": 75}, INCUMBENT, ("motor_hot", None, None), 0),
        ({"temperature": 95}, STOP, (None, None, "motor_overheated"), 0),
        ({"temperature": -127}, STOP, (None, None, "motor_overheated"), 0),
        ({"battery": 0.2}, INCUMBENT, ("battery_low", None, None), 0),
        ({"battery": 0.01}, STOP, (None, None, "battery_empty"), 0),
        ({"battery": 85}, STOP, (None, None, "battery_empty"), 0),
    ],
)
def test_what_each_signal_leads_to(tmp_path, news, source, outcome, counted):
    bench = base_bench(tmp_path, topics=SIGNALS, site=LIMITS | {"reading_timeout": 0.5})
    bench.tick(5)
    assert (bench.tick(30, **news), bench.outcome) == (source, outcome)
    assert bench.status["interventions"] == {INCUMBENT: 0, CANDIDATE: counted}
    assert bench.status["stops"][CANDIDATE] == (outcome[2] == "emergency_stop")
    assert bool(bench.arm()) == bool(outcome[2])


@pytest.mark.parametrize(("key", "trigger"), [("temperature", "motor_hot"), ("battery", "battery_low")])
def test_with_no_stop_limit_a_lost_reading_only_pauses(tmp_path, key, trigger):
    bench = base_bench(tmp_path, topics=SIGNALS, site={key: LIMITS[key], "reading_timeout": 0.5})
    assert bench.once(**{key: math.nan}) == CANDIDATE
    assert (bench.tick(30, **{key: None}), bench.outcome) == (INCUMBENT, (trigger, None, None))


@pytest.mark.parametrize("fault", [None, math.nan, math.inf])
def test_one_of_two_thermometers_with_the_same_frame_id_is_missed(tmp_path, fault):
    site = {"temperature": 70, "reading_timeout": 0.5}
    bench = base_bench(tmp_path, {"temperature": [40, 40]}, topics=SIGNALS, site=site)
    assert [bench.tick(50), bench.once(temperature=[40, fault]), bench.tick(50)] == [CANDIDATE] * 3
    assert (bench.tick(30, temperature=[40, fault]), bench.outcome[0]) == (INCUMBENT, "motor_hot")


def test_a_silent_thermometer_does_not_hide_a_hot_one(tmp_path):
    bench = base_bench(
        tmp_path, {"temperature": {"hip": 40, "knee": 40}}, topics=SIGNALS, site={"temperature": 70}
    )
    bench.tick(300, temperature={"knee": 80})
    pause = bench.status["canary"]["pause"]
    assert (pause["detail"], pause["value"], pause["limit"]) == ("knee °C", 80, 70)


def test_the_limits_for_trials_do_not_bind_a_released_policy(tmp_path):
    bench = base_bench(tmp_path, topics=SIGNALS, site=LIMITS)
    bench.supervisor.on_trial = False
    assert bench.tick(150, battery=0.2, temperature=75, permit=0, monitor=None) == CANDIDATE
    assert bench.tick(battery=0.01) == STOP


def test_as_many_emergency_stops_must_be_heard_as_the_robot_file_counts(tmp_path):
    bench = base_bench(tmp_path, options={"armed": False}, topics=SIGNALS, site={"emergency_stops": 2})
    assert bench.arm() == "emergency_stop: its heartbeat is lost"
    bench.tick(emergency_stop=[0, 0])
    assert bench.arm() is None


def test_a_press_between_two_ticks_stops_the_robot_then_and_there(tmp_path):
    bench = base_bench(tmp_path, topics=SIGNALS)
    bench.tick()
    for value in (1, 0):
        bench.guard.on_signal("emergency_stop", value, bench.now + 18 * MS, Origin())
    assert (bench.last.tolist(), bench.tick(5)) == ([0, 0, 0], STOP)


def test_a_signal_with_a_publisher_that_says_nothing_is_unknown(tmp_path):
    bench = base_bench(tmp_path, {"intervention": None}, topics=SIGNALS)
    bench.supervisor.situation.site.switches["intervention"].count_publishers(0, 1)
    bench.tick()
    assert "nothing was heard on intervention" in bench.status["canary"]["pause"]["detail"]
    bench.once(intervention=0)
    assert bench.tick(500) == CANDIDATE


@pytest.mark.parametrize(("asked", "sent"), [(-5.0, -1), (math.inf, 0), (math.nan, 0), (1e30, 0)])
def test_an_intervention_under_the_incumbent_counts_against_it_and_the_operator_drives(tmp_path, asked, sent):
    bench = base_bench(tmp_path, topics=SIGNALS, canary={"warmup": 99})
    bench.tick()
    assert (bench.tick(intervention=1, operator=(asked, 0, 0)), bench.last[0]) == (OPERATOR, sent)
    assert (bench.trigger(), bench.status["interventions"]) == (None, {INCUMBENT: 1, CANDIDATE: 0})


def test_an_intervention_in_production_is_counted_and_a_jointed_robot_stays_with_its_policy(tmp_path):
    bench = arm_bench(tmp_path, options={"candidate": False}, topics=SIGNALS)
    bench.tick()
    assert (bench.tick(intervention=1), bench.status["interventions"][INCUMBENT]) == (INCUMBENT, 1)


@pytest.mark.parametrize("stop", [forward(0.0), forward(0.004, -0.009)])
def test_an_outside_incumbents_stop_goes_out_as_it_comes_and_holds(tmp_path, stop):
    bench = base_bench(tmp_path, options=OUTSIDE)
    assert bench.tick(5) == CANDIDATE
    bench.guard.on_outside_command(stop, bench.now + 18 * MS)
    assert bench.last.tolist() == stop.tolist()
    before = len(bench.commands)
    assert (bench.tick(100, incumbent=stop), bench.outcome) == (INCUMBENT, ("incumbent_idle", None, None))
    assert [each.tolist() for each in bench.commands[before:]] == [stop.tolist()] * 100
    assert [bench.tick(count, incumbent=forward(0, 0.5)) for count in (20, 10)] == [INCUMBENT, CANDIDATE]


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_an_outside_incumbents_nan_from_before_arming_gives_the_candidate_no_turn(tmp_path, value):
    bench = base_bench(tmp_path, {INCUMBENT: forward(value)}, OUTSIDE)
    assert (bench.tick(), bench.trigger("stop")) == (STOP, "incumbent_non_finite")
    assert bench.status["seconds"][CANDIDATE] == 0


def test_a_stop_that_is_sent_once_holds_until_the_next_command(tmp_path):
    bench = base_bench(tmp_path, options=OUTSIDE, timing={"operator_timeout": 5})
    bench.tick(incumbent=forward(0.0))
    assert bench.tick(100, incumbent=None) == INCUMBENT


def test_when_an_outside_incumbent_falls_silent_the_candidates_command_is_taken_back(tmp_path):
    bench = base_bench(tmp_path, options=OUTSIDE)
    bench.tick(5)
    bench.tick(100, incumbent=None)
    assert [each[0] for each in bench.commands[-2:]] == [0.5, 0]
    assert bench.guard.status(bench.now).incumbent_idle


def test_an_outside_incumbent_that_holds_a_pose_has_said_stop(tmp_path):
    bench = arm_bench(tmp_path, options=OUTSIDE)
    assert bench.tick(50) == INCUMBENT
    assert bench.tick(50, incumbent=lambda tick: targets(0.2 * math.sin(tick / 9), 0)) == CANDIDATE
    assert bench.tick(14, incumbent=OLD) == INCUMBENT


@pytest.mark.parametrize(
    ("stop", "ticks"),
    [(lambda tick: targets(tick / 100, 0, kp=0), 1), (lambda tick: targets(0.001 * (tick % 5), 0), 15)],
    ids=["limp", "a hold with noise"],
)
def test_other_ways_in_which_an_outside_incumbent_stops_joints(tmp_path, stop, ticks):
    bench = arm_bench(tmp_path, options=OUTSIDE)
    assert bench.tick(50, incumbent=lambda tick: targets(0.2 * math.sin(tick / 9), 0)) == CANDIDATE
    bench.tick(ticks, incumbent=stop)
    assert {bench.tick() for _ in range(100)} == {INCUMBENT}


def test_publishers_that_cannot_be_told_apart_are_unknown(tmp_path):
    bench = base_bench(tmp_path, {"intervention": None}, topics=SIGNALS)
    bench.guard.on_signal("intervention", 0, bench.now, Origin(0, None, 2))
    assert (bench.tick(), "cannot tell" in bench.status["canary"]["pause"]["detail"]) == (INCUMBENT, True)


def test_an_outside_incumbents_commands_pass_the_last_check(tmp_path):
    limits = {"base_velocity": [1, 0, 2], "command_rate": 10}
    bench = base_bench(tmp_path, {INCUMBENT: None}, OUTSIDE, limits=limits, canary={"warmup": 99})
    bench.tick(2)
    bench.once(incumbent=forward(0.7))
    bench.tick(6)
    speeds = [each[0] for each in bench.commands]
    assert (np.diff([0, *speeds]).max(), speeds[-1]) == pytest.approx((0.2, 0.7))
    assert (bench.tick(incumbent=forward(1.5)), bench.trigger("stop")) == (STOP, "incumbent_out_of_limit")


@pytest.mark.parametrize(
    ("world", "wiring", "refusal"),
    [
        ({INCUMBENT: None}, {}, "incumbent_not_ready: the incumbent is not proposing: it is silent"),
        ({INCUMBENT: "no input: x"}, {}, "incumbent_not_ready: the incumbent is not proposing: no input: x"),
        ({"position": (6553.5, 0)}, {}, "sensors_stale: the position of shoulder is not plausible"),
        ({"position": (2.5, 0)}, {}, "joint_overtravel: shoulder"),
        ({}, {"rival": "/nav also publishes"}, "rival_publisher: /nav also publishes"),
        ({}, {"miswiring": "another type"}, "miswired: another type"),
    ],
)
def test_what_bars_arming(tmp_path, world, wiring, refusal):
    bench = arm_bench(tmp_path, world, {"armed": False})
    for key, value in wiring.items():
        setattr(bench.supervisor.situation, key, value)
    assert bench.arm() == bench.guard.status(bench.now).cannot_arm == refusal
    assert (bench.tick(10), bench.commands) == (STOP, [])


def test_arming_a_robot_that_drives_changes_nothing(tmp_path):
    bench = arm_bench(tmp_path)
    bench.tick(position=(0.2, 0))
    while bench.tick() == START:
        pass
    assert (bench.arm(), bench.tick(), bench.supervisor.log.count) == (None, CANDIDATE, 1)
    bench.supervisor.report(Event("operator_stop"))
    assert [each.kind for each in bench.supervisor.log.since(1)] == ["stop"]
    assert bench.supervisor.log.since(2) == []


def test_the_manuals_new_hazard_takes_one_condition_and_one_row(tmp_path, monkeypatch):
    function, row = re.findall(
        "```python\n(.*?)```", (ROOT / "docs" / "supervisor.md").read_text(), re.DOTALL
    )
    names = vars(conditions) | vars(events)
    exec(function, names)
    monkeypatch.setitem(events.TABLE, *eval(f"{{{row}}}", names).popitem())
    monkeypatch.setattr(supervisor, "OF_THE_CANDIDATE", (*conditions.OF_THE_CANDIDATE, names["spinning"]))
    bench = arm_bench(tmp_path)
    assert [bench.tick(spin=(0, 0, rate)) for rate in (3, 5, 3)] == [CANDIDATE, INCUMBENT, INCUMBENT]
    assert bench.outcome == (None, "spinning", None)
    assert bench.status["rollback"]["sentence"] == "The robot turns too fast."
