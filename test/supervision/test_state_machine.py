"""Every state against every event. What each should do is written here once more, apart from the table."""

import math

import pytest

from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.supervision.events import TABLE, Event
from sim2real_ros.supervision.state_machine import StateMachine
from support.samples import MS

C, I, SITE, PERSON, DROVE = "candidate", "incumbent", "site", "operator", None  # noqa: E741
# The policy whose runner reports it.
OWN = "own"
GROUPS = [
    ("bars", SITE, "miswired still_stopping"),
    ("bars", I, "incumbent_not_ready"),
    ("pauses", C, "candidate_not_ready"),
    ("pauses", I, "incumbent_idle"),
    ("pauses", PERSON, "speed_cap no_goal"),
    ("pauses", SITE, "sensor_unknown signal_unknown no_permit motor_hot battery_low"),
    ("pauses", SITE, "rehearsing not_rehearsed limits_unknown left_limits"),
    ("pauses rolls", DROVE, "left_envelope joint_limit no_clearance monitor_alarm"),
    ("pauses rolls counts", DROVE, "intervention protective_stop"),
    ("rolls", C, "candidate_non_finite candidate_out_of_limit candidate_missed_deadlines no_progress"),
    ("rolls", C, "commands_not_followed outside_limits failed_rehearsal unsteady_turns"),
    ("rolls", C, "worse_than_incumbent stopped_under_candidate latched"),
    ("rolls", PERSON, "operator_rollback"),
    ("rolls else", DROVE, "left_workspace keep_out table self_collision"),
    ("rolls else", DROVE, "singularity tool_speed contact_force"),
    ("rolls else", OWN, "server_slow server_lost server_restarted wrong_server"),
    ("rolls else", OWN, "chunks_disagree unfamiliar_observation camera_unusable"),
    ("stops", I, "incumbent_non_finite incumbent_out_of_limit incumbent_missed_deadlines"),
    ("bars stops rolls", DROVE, "joint_overtravel"),
    ("bars stops", SITE, "sensors_stale rival_publisher motor_overheated battery_empty"),
    ("stops", SITE, "command_loop"),
    ("stops", PERSON, "operator_stop shutdown"),
    ("bars stops sudden rolls counts", DROVE, "emergency_stop"),
    ("bars stops sudden rolls", DROVE, "fallen"),
    ("stops sudden", SITE, "start_pose_not_reached handover_failed driver_lost_control driver_holds_command"),
    ("stops sudden", SITE, "unsafe_command retreat_blocked"),
]
EXPECTED = {name: (set(does.split()), blame) for does, blame, names in GROUPS for name in names.split()}
NOW = 10_000 * MS
# Each state's steps, its phase, and whether the candidate answers for what happens in it.
STATES = {
    "never armed": ("", "stopped", False),
    "starting": ("arm", "starting", False),
    "incumbent drives": ("arm finish incumbent", "driving", False),
    "candidate drives": ("arm finish candidate", "driving", True),
    "just after its turn": ("arm finish candidate incumbent:499", "driving", True),
    "well after its turn": ("arm finish candidate incumbent:500 incumbent:20", "driving", False),
    "rolled back": ("arm finish candidate operator_rollback", "driving", False),
    "stopping": ("arm finish candidate operator_stop", "stopping", False),
    "stopped": ("arm finish candidate operator_stop finish", "stopped", False),
    "stopped and rolled back": ("arm finish candidate latched shutdown finish", "stopped", False),
    "long stopped": ("arm finish candidate operator_stop incumbent:500 finish", "stopped", False),
    "armed again": ("arm finish candidate operator_stop finish arm", "starting", False),
}


def machine_after(steps, allowed=0):
    entries = []
    machine = StateMachine(entries.append, allowed)
    for step in steps.split():
        name, _, ago = step.partition(":")
        if name in (C, I):
            machine.drove(name, NOW - int(ago or 600) * MS)
        elif name in TABLE:
            machine.apply([Event(name)], NOW)
        else:
            getattr(machine, name)()
    entries.clear()
    return machine, entries


def test_every_row_is_expected_here():
    assert EXPECTED.keys() == TABLE.keys()


@pytest.mark.parametrize("state", STATES)
def test_every_state_against_every_event(state):
    steps, phase, answerable = STATES[state]
    cases = [
        (name, does, e, e if blame == OWN else "")
        for name, (does, blame) in EXPECTED.items()
        for e in ((C, I) if blame == OWN else [blame])
    ]
    for trigger, does, blame, role in cases:
        machine, entries = machine_after(steps)
        assert machine.phase == phase
        earlier_rollback, earlier_stop = machine.rollback, machine.stop
        machine.update([Event(trigger, role=role)], NOW)

        # A fall that comes just after a stop was under way before it.
        just_stopped = state in ("stopping", "stopped") and trigger in ("fallen", "joint_overtravel")
        blamed = blame or (C if answerable or just_stopped else I)
        counts = "counts" in does and phase == "driving"
        stops = ("stops" in does or ("else" in does and blamed != C)) and phase in ("starting", "driving")
        rolls = "rolls" in does and blamed != I and not earlier_rollback
        expected = [("intervention", trigger)] * counts + [("stop", trigger)] * stops
        expected += [("rollback", "stopped_under_candidate" if "stops" in does else trigger)] * rolls
        assert [(e.kind, e.trigger, e.blame) for e in entries] == [(*e, blamed) for e in expected]
        assert machine.phase == ("stopping" if stops else phase), trigger
        assert machine.stop is (entries[counts] if stops else earlier_stop)
        assert machine.rollback is (entries[-1] if rolls else earlier_rollback)
        assert machine.at_once is ("sudden" in does)
        assert machine.interventions == {role: counts and role == blamed for role in (I, C)}
        drives = machine.phase == "driving" and not machine.rollback and "pauses" not in does
        assert machine.candidate_may_drive == drives, trigger

        before = machine.phase
        bar = trigger if "bars" in does else "still_stopping" if before == "stopping" else None
        refusal = machine.arm()
        assert (refusal and refusal.trigger) == (None if before in ("starting", "driving") else bar)
        assert machine.phase == ("starting" if before == "stopped" and not bar else before)


def test_it_starts_stopped_and_only_arming_leaves_that():
    machine, entries = machine_after("finish")
    assert (machine.phase, machine.ever_armed, machine.at_once, machine.bar()) == (
        "stopped",
        False,
        False,
        None,
    )
    assert (machine.stop, machine.rollback, machine.active) == (None, None, {})
    assert (machine.arm(), machine.ever_armed, machine.arm()) == (None, True, None)
    assert entries == [EventRecord("arm", kind="arm")]


def test_arming_clears_the_stop_and_never_the_rollback():
    machine, _ = machine_after("arm finish candidate fallen finish arm finish finish")
    assert (machine.phase, machine.stop, machine.candidate_may_drive) == ("driving", None, False)
    assert machine.at_once is False
    assert machine.rollback.detail == "fallen"


def test_a_stop_at_once_is_not_undone_by_a_milder_event():
    assert machine_after("arm finish fallen operator_stop")[0].at_once


def test_nobody_has_driven_at_first_whatever_the_clock_says():
    machine, _ = machine_after("arm finish")
    machine.update([Event("left_envelope")], 0)
    assert machine.rollback is None


def test_a_condition_acts_when_it_begins_and_pauses_while_it_lasts():
    machine, entries = machine_after("arm finish incumbent")
    for conditions in (["protective_stop"], ["protective_stop"], [], ["protective_stop"]):
        machine.update(map(Event, conditions), NOW)
        assert machine.candidate_may_drive == (not conditions)
    assert [each.detail for each in entries] == ["while the incumbent drove"] * 2
    assert machine.interventions == {I: 2, C: 0}


def test_of_two_conditions_with_one_trigger_the_first_is_named():
    machine, _ = machine_after("")
    machine.update([Event("sensors_stale", "first"), Event("sensors_stale", "second")], NOW)
    assert machine.arm() == Event("sensors_stale", "first")


def test_what_happens_with_a_rollback_is_the_candidates_and_what_follows_is_the_incumbents():
    machine, _ = machine_after("arm finish candidate")
    machine.update([Event("left_envelope"), Event("fallen")], NOW)
    assert (machine.rollback.trigger, machine.stop.blame) == ("left_envelope", C)
    machine, _ = machine_after("arm finish candidate left_envelope")
    machine.update([Event("emergency_stop")], NOW)
    assert (machine.stop.blame, machine.interventions) == (I, {I: 1, C: 0})


def test_a_proposal_is_the_candidates_doing_before_it_has_driven():
    machine, _ = machine_after("arm finish incumbent")
    machine.apply([Event("no_clearance")], NOW, of_a_proposal=True)
    assert machine.rollback.blame == C


def test_only_interventions_beyond_the_allowance_roll_back():
    machine, _ = machine_after("arm finish candidate intervention intervention", allowed=2)
    assert machine.rollback is None
    machine.apply([Event("intervention")], NOW)
    assert (machine.rollback.value, machine.rollback.limit) == (3, 2)
    assert machine_after("arm finish candidate protective_stop", allowed=2)[0].rollback


@pytest.mark.parametrize(("value", "kept"), [(1.5, 1.5), (math.nan, None), (math.inf, None), (None, None)])
def test_an_event_is_recorded_with_its_row(value, kept):
    assert plain(Event("sensors_stale", "imu", value, 1.0).record()) == {
        "trigger": "sensors_stale",
        "detail": "imu",
        "value": kept,
        "limit": 1.0,
        "blame": SITE,
        "sentence": "A sensor that guards the robot cannot be read.",
    }
