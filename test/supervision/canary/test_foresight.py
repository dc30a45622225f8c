"""Operating limits and the rehearsal's outcome, as the supervisor acts on them."""

import math

import pytest
from msgspec.structs import replace

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records import to_json
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.supervision.canary.briefing import Briefing, read_briefing, subject_of
from support.bench import ALWAYS, OLD, arm_bench
from support.foresight import STILT, briefed, finding, late_efforts, restless

WARM = ALWAYS | {"warmup": 1}


def delayed(folder, ticks, options, **robot):
    bench = arm_bench(folder, {CANDIDATE: restless, INCUMBENT: restless}, options, canary=WARM, **robot)
    bench.world["effort"] = late_efforts(bench, ticks)
    return bench


def test_outside_its_limits_a_candidate_never_drives_and_the_status_says_why(tmp_path):
    bench = delayed(tmp_path, 2, briefed(delay=0.01))
    assert {bench.tick() for _ in range(100)} == {INCUMBENT}
    status = bench.status
    assert (status["rollback"]["trigger"], status["canary"]["refused"]) == ("outside_limits", True)
    assert status["rollback"]["detail"] == "this robot has 40 ms of delay; the candidate tolerates 10 ms"
    assert bench.tick(200, effort=late_efforts(bench, 0)) == INCUMBENT


def test_a_candidate_that_leaves_its_limits_is_paused_until_the_robot_is_back_within_them(tmp_path):
    bench = delayed(tmp_path, 1, briefed(delay=0.02))
    assert bench.tick(60) == CANDIDATE
    assert (bench.tick(25, effort=late_efforts(bench, 3)), bench.outcome) == (
        INCUMBENT,
        ("left_limits", None, None),
    )
    assert bench.tick(40, effort=late_efforts(bench, 0)) == CANDIDATE


@pytest.mark.parametrize("effort", [(), (0.0, 0.0), (math.nan, math.nan), (math.inf, 1.0), (3.0, 3.0)])
def test_a_limit_on_what_is_not_measured_holds_the_candidate_back(tmp_path, effort):
    bench = delayed(tmp_path, 0, briefed(delay=0.1))
    assert {bench.tick(effort=effort) for _ in range(100)} == {INCUMBENT}
    assert bench.outcome == ("limits_unknown", None, None)
    assert "`site.delay`" in bench.status["canary"]["pause"]["detail"]


def test_a_reading_of_the_delay_does_not_outlast_the_efforts(tmp_path):
    bench = delayed(tmp_path, 0, briefed(delay=0.1))
    assert bench.tick(60) == CANDIDATE
    assert (bench.tick(110, effort=()), bench.outcome[0]) == (INCUMBENT, "limits_unknown")


@pytest.mark.parametrize(
    ("name", "limit", "site", "why"),
    [
        ("delay", 0.02, 0.02, None),
        ("delay", 0.02, 0.021, "this robot has 21 ms of delay; the candidate tolerates 20 ms"),
        ("payload", 2, 0, None),
        ("payload", 2, 3.5, "this robot carries 3.5 kg; the candidate tolerates 2 kg"),
        ("floor_friction", 0.4, 0.8, None),
        ("floor_friction", 0.4, 0.3, "this floor has a friction of 0.3; the candidate needs 0.4"),
    ],
)
def test_a_site_can_state_what_is_not_measured(tmp_path, name, limit, site, why):
    bench = arm_bench(tmp_path, options=briefed(**{name: limit}), site={name: site})
    assert bench.tick(5) == (INCUMBENT if why else CANDIDATE)
    assert (bench.status["rollback"] or {}).get("detail") == why


def test_a_measurement_goes_before_the_sites_word(tmp_path):
    bench = delayed(tmp_path, 2, briefed(delay=0.01), site={"delay": 0})
    assert (bench.tick(60), bench.trigger()) == (INCUMBENT, "outside_limits")


@pytest.mark.parametrize(
    ("limits", "measured", "outcome"),
    [
        ({"payload": 2}, {"payload": (2.5, 1.9, 3)}, (None, None)),
        ({"payload": 2}, {"payload": (2.5, 2.1, 3)}, (None, "outside_limits")),
        ({"floor_friction": 0.4}, {"floor_friction": (0.2, 0.1, 0.3)}, (None, "outside_limits")),
        ({"floor_friction": 0.4}, {"floor_friction": (1, 0.6, 1, "no_slip")}, (None, None)),
        ({"floor_friction": 0.4}, {"floor_friction": (1, 0.1, 1, "no_slip")}, ("limits_unknown", None)),
        # The efforts say 20 to 40 ms. The twin may narrow that, but not overrule it.
        ({"delay": 0.025}, {"delay": (0.035, 0.03, 0.04)}, (None, "outside_limits")),
        ({"delay": 0.025}, {"delay": (0.09, 0.08, 0.1)}, (None, None)),
        ({"delay": 0.015}, {"delay": (0.0, 0.0, 0.01)}, (None, "outside_limits")),
    ],
)
def test_what_the_twins_measurement_leads_to(tmp_path, limits, measured, outcome):
    bench = delayed(tmp_path, 1, briefed(**limits))
    bench.supervisor.hear(finding(**measured))
    bench.tick(60)
    assert bench.outcome[:2] == outcome


def test_a_fit_is_not_trusted_for_ever(tmp_path):
    bench = arm_bench(tmp_path, options=briefed(payload=2) | {"period": 10**8})
    bench.supervisor.hear(finding(payload=(0, 0, 1)))
    assert (bench.tick(590), bench.tick(20), bench.outcome[0]) == (CANDIDATE, INCUMBENT, "limits_unknown")


@pytest.mark.parametrize(
    ("site", "outcome", "then"),
    [
        ("if_possible", "passed", (None, None)),
        ("if_possible", "inconclusive", (None, None)),
        ("if_possible", "not_rehearsed", (None, None)),
        ("if_possible", "refused", (None, "failed_rehearsal")),
        ("required", "passed", (None, None)),
        ("required", "inconclusive", ("not_rehearsed", None)),
        ("required", "not_rehearsed", ("not_rehearsed", None)),
        ("required", "refused", (None, "failed_rehearsal")),
    ],
)
def test_a_candidate_waits_for_its_rehearsal(tmp_path, site, outcome, then):
    bench = arm_bench(tmp_path, options=briefed(rehearsed=True), site={"rehearsal": site})
    bench.tick(100)
    assert (bench.outcome[0], bench.sent[-1].wants_rehearsal) == ("rehearsing", True)
    assert all(each is OLD for each in bench.commands)
    bench.supervisor.hear(finding(outcome))
    assert (bench.tick(3), bench.outcome[:2]) == (INCUMBENT if any(then) else CANDIDATE, then)
    assert bench.sent[-1].wants_rehearsal == (then[0] == "not_rehearsed")


def test_a_refusal_latches_whatever_the_twin_says_later(tmp_path):
    bench = arm_bench(tmp_path, options=briefed(rehearsed=True))
    for outcome in ("refused", "passed"):
        bench.supervisor.hear(finding(outcome))
        assert {bench.tick() for _ in range(20)} == {INCUMBENT}
    canary = bench.status["canary"]
    assert (canary["refused"], canary["rehearsal"]["outcome"]) == (True, "refused")
    assert [each.kind for each in bench.supervisor.record().events].count("rollback") == 1


@pytest.mark.parametrize(("site", "drives"), [("if_possible", CANDIDATE), ("required", INCUMBENT)])
def test_without_a_simulator_the_status_says_so_and_a_site_may_require_one(tmp_path, site, drives):
    bench = arm_bench(tmp_path, options=briefed(), site={"rehearsal": site})
    assert (bench.tick(5), bench.sent[-1].wants_rehearsal) == (drives, False)
    rehearsal = bench.status["canary"]["rehearsal"]
    assert (rehearsal["outcome"], rehearsal["text"]) == ("not_rehearsed", "no simulator")


def test_no_rehearsal_is_asked_for_while_something_else_holds_the_candidate_back(tmp_path):
    bench = arm_bench(tmp_path, {"tilt": 0.5}, briefed(rehearsed=True))
    bench.tick(5)
    assert (bench.outcome[0], bench.sent[-1].wants_rehearsal) == ("left_envelope", False)


def test_more_delay_than_was_rehearsed_means_a_new_rehearsal_and_new_grades(tmp_path):
    graded = WARM | {"grades": [{"weight": 0.5, "seconds": 0.2}]}
    bench = arm_bench(tmp_path, {CANDIDATE: restless, INCUMBENT: restless}, briefed(True), canary=graded)
    bench.supervisor.hear(finding("passed", delay=(0.005, 0, 0.01)))
    assert (bench.tick(100, effort=late_efforts(bench, 0)), bench.status["canary"]["grades_passed"]) == (
        CANDIDATE,
        1,
    )
    assert (bench.tick(25, effort=late_efforts(bench, 2)), bench.outcome[0]) == (INCUMBENT, "rehearsing")
    bench.supervisor.hear(finding("passed", delay=(0.045, 0.04, 0.05)))
    assert (bench.status["canary"]["grades_passed"], bench.tick(3)) == (0, CANDIDATE)


def test_a_policy_that_a_fleet_has_kept_is_not_held_to_a_trials_limits(tmp_path):
    bench = delayed(tmp_path, 2, briefed(rehearsed=True, delay=0.01))
    bench.supervisor.on_trial = False
    assert (bench.tick(60), bench.outcome) == (CANDIDATE, (None, None, None))


def test_a_briefing_survives_its_way_as_a_parameter():
    briefing = Briefing(briefed(delay=0.01)["briefing"].limits, STILT, has_twin=True)
    assert (read_briefing(to_json(briefing)), read_briefing("")) == (briefing, Briefing())
    with pytest.raises(InputError, match="`briefing` is not usable"):
        read_briefing('{"legs": 4}')


def test_the_twin_is_asked_to_measure_for_as_long_as_a_limit_needs_it(tmp_path):
    steps = {"steps": [{"share": 1, "seconds": 1}]}
    bench = arm_bench(tmp_path, options=briefed(True, payload=2) | {"period": 10**8}, canary=ALWAYS | steps)
    bench.tick(5)
    assert not bench.sent[-1].wants_measurement
    bench.supervisor.hear(finding("passed", payload=(0, 0, 1)))
    for _ in range(25):
        assert (bench.tick(29), bench.sent[-1].wants_measurement) == (CANDIDATE, False)
        assert (bench.tick(2), bench.sent[-1].wants_measurement) == (CANDIDATE, True)
        bench.supervisor.hear(finding(payload=(0, 0, 1)))
    assert bench.status["canary"]["completed"]


@pytest.mark.parametrize("efforts", ["good", "none", "negated", "distrusted"])
def test_the_twin_measures_the_delay_unless_the_efforts_tell_it(tmp_path, efforts):
    bench = delayed(tmp_path, 0, briefed(True), site={"delay_from_efforts": efforts != "distrusted"})
    true = late_efforts(bench, 0)
    bench.world["effort"] = {"none": (), "negated": lambda tick: tuple(-e for e in true(tick))}.get(
        efforts, true
    )
    bench.supervisor.hear(finding("passed", delay=(0.005, 0, 0.01)))
    assert (bench.tick(200), bench.sent[-1].wants_measurement) == (CANDIDATE, efforts != "good")


@pytest.mark.parametrize(("name", "more"), [("delay", (0.04, 0.035, 0.05)), ("payload", (4, 3, 5))])
def test_what_only_the_twin_sees_rise_is_rehearsed_again(tmp_path, name, more):
    bench = arm_bench(tmp_path, options=briefed(True))
    bench.supervisor.hear(finding("passed", delay=(0.005, 0, 0.01), payload=(0, 0, 1)))
    assert bench.tick(5) == CANDIDATE
    bench.supervisor.hear(finding(**{name: more}))
    assert (bench.tick(2), bench.sent[-1].wants_rehearsal) == (INCUMBENT, True)
    assert f"the {name} has risen" in bench.status["canary"]["pause"]["detail"]


def test_only_an_answer_to_this_supervisors_request_is_believed(tmp_path):
    bench = arm_bench(
        tmp_path, options={"briefing": Briefing(not_rehearsed="", has_twin=True, subject="ours")}
    )
    foresight, passed = bench.supervisor.situation.foresight, finding("passed")

    def believes(subject, asked):
        return foresight.is_answer(replace(passed, subject=subject, asked=asked), 0)

    assert not believes("ours", 0)
    bench.tick(10)
    first, *_, last = (each.stamp for each in bench.sent if each.wants_rehearsal)
    assert [believes("ours", each) for each in (first - 1, first, last, last + 1)] == [
        False,
        True,
        True,
        False,
    ]
    assert not believes("theirs", last)
    bench.supervisor.hear(passed)
    assert not believes("ours", last)


def test_a_user_is_told_of_a_rehearsal_that_does_not_come(tmp_path):
    bench = arm_bench(tmp_path, options=briefed(True) | {"period": 10**8})
    assert (bench.tick(290), bench.supervisor.status().canary.hold_up()) == (INCUMBENT, "")
    assert bench.tick(20) == INCUMBENT
    assert "see that the node `rehearsal` runs" in bench.supervisor.status().canary.hold_up()


@pytest.mark.parametrize(
    ("limits", "site", "advice"),
    [({}, {"rehearsal": "required"}, "`site.rehearsal`"), ({"payload": 1}, {}, "state the value")],
)
def test_a_pause_that_waiting_does_not_end_comes_with_its_remedy(tmp_path, limits, site, advice):
    bench = arm_bench(tmp_path, options=briefed(**limits), site=site)
    bench.tick(5)
    canary = bench.supervisor.status().canary
    assert advice in canary.remedy()
    assert canary.hold_up() == f"Paused by {canary.pause.describe()}. {canary.remedy()}"


def test_another_model_or_exchanged_roles_are_another_subject():
    robot = load_robot("balancer")
    v1, v2, v3 = (load_policy(f"balancer/v{number}", robot) for number in (1, 2, 3))
    pairs = [(v1, v2), (v1, v3), (v2, v1), (v1, v1)]
    subjects = {subject_of({INCUMBENT: old, CANDIDATE: new}) for old, new in pairs}
    assert subjects == {subject_of({CANDIDATE: new, INCUMBENT: old}) for old, new in pairs}
    assert len(subjects) == len(pairs)
