"""Episodes, and a canary that deals them out."""

import itertools
import random

import pytest

from sim2real_ros.metrics.sequential import Slump
from sim2real_ros.robot.signals import EPISODE_WORDS
from sim2real_ros.ros.managed_stage import may_hold_something
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.events import Event
from support.bench import SIGNALS, arm_bench
from support.cell import HOME, gantry, to

BY_HALVES = {"steps": [{"share": 0.5, "seconds": 1e6}]}
ONLY_NEW = {"steps": [{"share": 1, "seconds": 1e6}]}


def cell_with(folder, canary=BY_HALVES, options=(), world=(), **changes):
    changes = {"episodes": {"timeout": 2}, "topics": SIGNALS, "canary": canary} | changes
    cell = gantry(folder, world, options, **changes)
    cell.tick(30)
    return cell


def begin(cell):
    cell.say("start")
    for _ in range(200):
        if (source := cell.tick()) != "start":
            return source
    return None


def begin_the_candidates(cell):
    while begin(cell) != "candidate":
        cell.say("success")
        cell.tick()


def play(cell, outcome_of, ticks_of=lambda role: 3):
    role = begin(cell)
    cell.tick(ticks_of(role))
    cell.say(outcome_of(role))
    cell.tick()
    return role


def last(cell):
    episode = cell.status["episodes"]["last"]
    return episode["role"], episode["outcome"], episode["why"]


def test_it_waits_at_the_start_pose_and_each_episode_is_one_policys(tmp_path):
    world = {"candidate": to(0.05, 0, 0.3), "incumbent": to(-0.05, 0, 0.3), "goal": (0.05, 0.03, 0.3)}
    cell = cell_with(tmp_path, world=world | {"force": 7.0}, arm={"tool_speed": 0.5})
    assert (cell.status["state"], cell.status["authority"]) == ("driving", "start")
    assert cell.status["episodes"]["waiting"] == "the word `start`"
    roles = [play(cell, lambda _: "success", lambda _: 30) for _ in range(12)]
    assert [each for each in cell.sources if each not in ("start", "stop")] == roles
    assert all(set(roles[index : index + 2]) == {"candidate", "incumbent"} for index in range(0, 12, 2))
    assert len(set(roles[::2])) == 2
    ours = next(each for each in cell.supervisor.record().ended_episodes if each.role == "candidate")
    assert (ours.seconds, ours.tool_error, ours.peak_force) == pytest.approx((0.62, 0.03, 7), abs=1e-6)


def test_the_larger_share_has_the_rest_of_a_block(tmp_path):
    cell = cell_with(tmp_path, {"steps": [{"share": 0.25, "seconds": 1e6}]})
    assert [play(cell, lambda _: "success") for _ in range(12)].count("candidate") == 3


def test_a_candidate_that_fails_more_often_is_rolled_back(tmp_path):
    cell = cell_with(tmp_path)
    for _ in range(40):
        play(cell, lambda role: "failure" if role == "candidate" else "success")
    assert cell.trigger() == "worse_than_incumbent"
    assert "pairs of episodes" in cell.status["rollback"]["detail"]
    assert 4 < cell.status["episodes"]["outcomes"]["candidate"]["failure"] < 12


def test_a_slower_candidate_is_rolled_back(tmp_path):
    cell = cell_with(tmp_path)
    for _ in range(40):
        play(cell, lambda _: "success", lambda role: 12 if role == "candidate" else 4)
    assert (cell.trigger(), cell.status["rollback"]["detail"][:10]) == ("worse_than_incumbent", "cycle_time")


@pytest.mark.parametrize(("outcome", "completed"), [("success", True), ("failure", False)])
def test_equals_get_through_unless_both_always_fail(tmp_path, outcome, completed):
    cell = cell_with(tmp_path, {"compare": [{"cost": "success", "margin": 0.3}]})
    for _ in range(40):
        play(cell, lambda _: outcome)
    assert (cell.status["canary"]["completed"], cell.trigger()) == (completed, None)


def test_an_abort_counts_for_nothing_and_a_time_out_is_a_failure(tmp_path):
    cell = cell_with(tmp_path)
    role = play(cell, lambda _: "abort")
    assert begin(cell) == role
    cell.tick(102)
    assert last(cell) == (role, "failure", "`episodes.timeout` was up")
    assert begin(cell) != role


def test_an_episode_that_the_cell_gives_up_on_by_starting_the_next_has_failed(tmp_path):
    cell = cell_with(tmp_path)
    role = begin(cell)
    cell.tick(80)
    assert begin(cell) != role
    assert last(cell) == (role, "failure", "the next one was started")


def test_a_state_that_comes_once_a_second_neither_restarts_an_episode_nor_undoes_a_button(tmp_path):
    cell = cell_with(tmp_path, episodes={"timeout": 20})
    for second in range(8):
        cell.say("start")
        cell.tick(50)
        if second == 3:
            cell.guard.on_word("abort", cell.now, by_hand=True)
    assert [each.outcome for each in cell.supervisor.episodes.ended] == ["abort"]
    assert cell.status["authority"] == "start"


def test_a_word_that_is_repeated_as_a_state_counts_once(tmp_path):
    cell = cell_with(tmp_path)
    for word in ("start", "success", "start", "failure"):
        cell.tick(40, episode=EPISODE_WORDS.index(word))
    assert [each.outcome for each in cell.supervisor.episodes.ended] == ["success", "failure"]


def test_a_word_that_does_nothing_says_why_and_arming_starts_no_episode(tmp_path):
    assert arm_bench(tmp_path).guard.on_word("start", 0) == "arm.yaml has no `episodes`"
    cell = cell_with(tmp_path, options={"armed": False})
    assert cell.say("start") == "the robot is not armed"
    cell.arm()
    assert (cell.tick(60), cell.say("success")) == ("start", "no episode is running")


def test_after_a_hazard_the_arm_retreats_and_the_next_episode_is_the_incumbents(tmp_path):
    cell = cell_with(tmp_path, ONLY_NEW)
    begin_the_candidates(cell)
    cell.glide("candidate", to(0, 0, -0.1), 60)
    cell.until("start")
    assert (cell.trigger(), last(cell)[:2]) == ("table", ("candidate", "failure"))
    assert (cell.tick(100), cell.position[:3]) == ("start", pytest.approx(HOME))
    assert [play(cell, lambda _: "success") for _ in range(4)] == ["incumbent"] * 4


def test_the_incumbent_does_not_stand_in_for_a_missed_tick(tmp_path):
    cell = cell_with(tmp_path, ONLY_NEW, world={"incumbent": to(0.1, 0, 0.3)})
    begin_the_candidates(cell)
    assert (cell.once(candidate=None), cell.sent[-1].command) == ("candidate", None)
    cell.until("start", 10, candidate=None)
    assert cell.trigger() == "candidate_missed_deadlines"


def test_a_pause_aborts_the_candidates_episode_and_the_incumbent_works_meanwhile(tmp_path):
    cell = cell_with(tmp_path, ONLY_NEW)
    begin_the_candidates(cell)
    assert (cell.tick(permit=0), last(cell)[:2]) == ("start", ("candidate", "abort"))
    cell.tick(80)
    assert [play(cell, lambda _: "failure") for _ in range(3)] == ["incumbent"] * 3
    cell.tick(5, permit=1)
    assert (begin(cell), cell.trigger()) == ("candidate", None)


def test_a_stop_ends_the_episode_and_none_begins_while_a_person_has_the_robot(tmp_path):
    cell = cell_with(tmp_path, options={"candidate": False})
    begin(cell)
    cell.guard.stop(Event("operator_stop"), cell.now)
    cell.tick(5)
    assert last(cell)[:2] == ("incumbent", "abort")
    cell.arm()
    cell.tick(80, protective_stop=1)
    assert (begin(cell), cell.status["episodes"]["waiting"][:10]) == (None, "the end of")
    cell.until("incumbent", protective_stop=0)


def test_an_episode_in_which_an_operator_stepped_in_has_failed(tmp_path):
    cell = cell_with(tmp_path, options={"candidate": False})
    begin(cell)
    cell.tick(3, intervention=1)
    cell.tick(3, intervention=0)
    cell.say("success")
    cell.tick()
    assert last(cell) == ("incumbent", "failure", "an operator stepped in")


def test_an_incumbent_with_no_object_in_view_can_be_armed_and_holds_up_the_episode(tmp_path):
    cell = cell_with(tmp_path, options={"candidate": False}, world={"incumbent": "no input: no block"})
    assert begin(cell) is None
    assert "no block" in cell.status["episodes"]["waiting"]
    cell.until("incumbent", incumbent=to(*HOME))


def test_between_episodes_the_incumbent_may_drive_on(tmp_path):
    cell = cell_with(tmp_path, ONLY_NEW, episodes={"timeout": 2, "between": "incumbent"})
    for _ in range(4):
        cell.say("start")
        cell.tick(30)
        cell.say("success")
        assert cell.tick(3) == "incumbent"
    assert cell.status["episodes"]["outcomes"] == {"candidate": {"success": 4}}
    assert cell.sources.count("start") == 1


def test_a_hand_has_episodes_without_a_tool(tmp_path):
    cell = cell_with(tmp_path, arm=None)
    assert {play(cell, lambda _: "success") for _ in range(2)} == {"candidate", "incumbent"}


@pytest.mark.parametrize("seed", range(8))
def test_under_any_words_and_signals_no_policy_takes_over_from_the_other(tmp_path, seed):
    cell, pick = cell_with(tmp_path, options={"seed": seed}), random.Random(seed)
    for _ in range(250):
        cell.say(pick.choice([*EPISODE_WORDS, "start", "start"]))
        key, value = pick.choice([("permit", 0), ("candidate", None), ("battery", 0.9), ("temperature", 40)])
        cell.once(**{key: value})
        cell.tick(pick.choice([1, 2, 25]))
        if pick.random() < 0.03:
            cell.guard.stop(Event("operator_stop"), cell.now)
        cell.arm()
    sent = [each.source for each in cell.sent]
    assert {"candidate", "incumbent"} not in [set(each) for each in itertools.pairwise(sent)]
    assert min(sent.count("candidate"), sent.count("incumbent")) > 20


def test_a_warning_does_not_hold_up_an_episode(tmp_path):
    warned = {"incumbent": (to(*HOME), "warning chunks_disagree: a little")}
    assert begin(cell_with(tmp_path, options={"candidate": False}, world=warned)) == "incumbent"


LENIENT = {"compare": [{"cost": "success", "margin": 0.4}]}


def test_a_candidate_that_fails_once_it_has_all_episodes_does_not_get_through(tmp_path):
    cell = cell_with(tmp_path, LENIENT)
    while cell.status["canary"]["step"] == 1:
        play(cell, lambda _: "success")
    roles = [play(cell, lambda _: "failure") for _ in range(16)]
    assert (cell.trigger(), cell.status["canary"]["completed"]) == ("worse_than_incumbent", False)
    assert roles == ["candidate"] * 14 + ["incumbent"] * 2


@pytest.mark.parametrize(("on_trial", "trigger"), [(True, "worse_than_incumbent"), (False, None)])
def test_a_slump_after_a_long_good_run_is_a_rollback_until_a_fleet_keeps_it(tmp_path, on_trial, trigger):
    cell = cell_with(tmp_path, ONLY_NEW)
    cell.supervisor.on_trial = on_trial
    for outcome in ["success"] * 30 + ["failure"] * 7:
        assert play(cell, lambda _, said=outcome: said) == "candidate"
    assert cell.trigger() == trigger


def test_a_policy_that_is_just_good_enough_is_seldom_taken_to_slump():
    pick, slump, alarms = random.Random(0), Slump(), 0
    for _ in range(100_000):
        slump.add(pick.random() < 0.8, 0.8)
        slump, alarms = (Slump(), alarms + 1) if slump.value >= 2000 else (slump, alarms)
    assert 0 < alarms < 100_000 / 2000


def first_policy(folder):
    options = {"briefing": Briefing(is_first=True)}
    return cell_with(folder, {}, options, episodes={"timeout": 2, "between": "incumbent"})


def test_a_first_policy_gets_every_episode_and_has_to_match_min_success(tmp_path):
    cell = first_policy(tmp_path)
    for _ in range(40):
        play(cell, lambda _: "success")
    assert (cell.status["canary"]["completed"], set(cell.sources) - {"stop"}) == (
        True,
        {"start", "candidate"},
    )


def test_nothing_drives_while_a_first_policy_is_paused_or_after_its_rollback(tmp_path):
    cell = first_policy(tmp_path)
    cell.tick(permit=0)
    assert (begin(cell), cell.status["episodes"]["waiting"][:13]) == (None, "the candidate")
    cell.until("candidate", permit=1)
    for _ in range(10):
        play(cell, lambda _: "failure")
    assert "times `episodes.min_success`" in cell.status["rollback"]["detail"]
    assert (begin(cell), "incumbent" in cell.sources) == (None, False)


@pytest.mark.parametrize("proposal", [None, to(float("nan"), 0, 0.3)])
def test_a_first_policy_that_is_silent_or_gives_nan_never_drives(tmp_path, proposal):
    options = {"briefing": Briefing(is_first=True)}
    cell = cell_with(tmp_path, {}, options, {"candidate": proposal})
    begin(cell)
    assert set(cell.sources) <= {"start", "stop"}
    assert not cell.status["canary"]["completed"]


def test_a_first_policy_whose_server_is_lost_is_rolled_back_and_the_arm_does_not_stop(tmp_path):
    cell = first_policy(tmp_path)
    begin(cell)
    cell.tick(40, candidate="server_lost: gone", incumbent=None)
    assert (cell.status["rollback"]["trigger"], cell.status["stop"]) == ("server_lost", None)
    assert cell.supervisor.roles == ("candidate",)


@pytest.mark.parametrize("seed", range(6))
def test_a_policy_that_a_fleet_has_kept_gets_every_episode(tmp_path, seed):
    canary = {"steps": [{"share": 0.5, "seconds": 0.001}], "compare": [{"cost": "success", "margin": 0.4}]}
    cell = cell_with(tmp_path, canary, {"seed": seed})
    while not cell.status["canary"]["completed"]:
        play(cell, lambda _: "success")
    cell.supervisor.on_trial = False
    assert {play(cell, lambda _: "success") for _ in range(4)} == {"candidate"}


def test_a_force_that_was_there_before_holds_up_the_episode_and_blames_nobody(tmp_path):
    cell = cell_with(tmp_path, ONLY_NEW, arm={"force": 30})
    cell.tick(force=45.0)
    assert (begin(cell), cell.status["episodes"]["waiting"][:9]) == (None, "the force")
    cell.until("candidate", force=0.0)
    assert cell.outcome == (None, None, None)


def test_a_button_and_the_topic_that_say_the_same_at_once_count_once(tmp_path):
    cell = cell_with(tmp_path)
    role = begin(cell)
    cell.guard.on_word("start", cell.now, by_hand=True)
    assert (cell.tick(5), list(cell.supervisor.episodes.ended)) == (role, [])


def test_a_fleet_takes_the_gripper_for_empty_only_after_a_success(tmp_path):
    cell, seen = cell_with(tmp_path), []
    for word in ("start", "failure", "start", "success"):
        cell.say(word)
        cell.tick(40)
        seen.append(may_hold_something(cell.supervisor.status()))
    assert seen == [True, True, True, False]
