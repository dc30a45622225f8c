"""What a runner reports of its server, and what its watch warns of."""

import pytest

from sim2real_ros.robot.commands import HOLDING
from support.bench import NEW, OLD, arm_bench

SERVER = ("server_slow", "server_lost", "server_restarted", "wrong_server")
WATCH = ("chunks_disagree", "unfamiliar_observation", "camera_unusable")


def warnings_of(bench):
    return [(e.trigger, e.detail, e.blame) for e in bench.supervisor.log.events if e.kind == "warning"]


@pytest.mark.parametrize("trigger", SERVER)
def test_a_servers_fault_rolls_its_candidate_back_at_once_and_stops_under_its_incumbent(tmp_path, trigger):
    bench = arm_bench(tmp_path)
    assert bench.tick(5) == "candidate"
    assert (bench.tick(candidate=f"{trigger}: why"), bench.outcome) == ("incumbent", (None, trigger, None))
    assert (bench.status["rollback"]["detail"], bench.status["rollback"]["blame"]) == ("why", "candidate")
    bench = arm_bench(tmp_path)
    bench.tick(5)
    assert (bench.tick(incumbent=f"{trigger}: why"), bench.outcome) == ("stop", (None, None, trigger))


@pytest.mark.parametrize(("trigger", "rollback"), [("server_lost", None), ("wrong_server", "wrong_server")])
def test_a_server_that_is_not_up_yet_is_waited_for_and_a_wrong_one_is_not(tmp_path, trigger, rollback):
    bench = arm_bench(tmp_path, {"candidate": f"{trigger}: why"})
    assert (bench.tick(20), bench.trigger()) == ("incumbent", rollback)
    assert bench.tick(5, candidate=NEW) == ("incumbent" if rollback else "candidate")


@pytest.mark.parametrize("trigger", WATCH)
def test_a_warning_is_noted_once_and_a_score_far_over_its_limit_acts(tmp_path, trigger):
    bench = arm_bench(tmp_path)
    bench.tick(5)
    assert bench.tick(20, candidate=(NEW, f"warning {trigger}: a little")) == "candidate"
    assert warnings_of(bench) == [(trigger, "a little", "candidate")]
    assert (bench.tick(2, candidate=(NEW, f"{trigger}: much")), bench.trigger()) == ("incumbent", trigger)


def test_the_watch_of_a_policy_on_standby_says_nothing_of_the_one_that_drives(tmp_path):
    bench = arm_bench(tmp_path)
    bench.tick(5)
    for note in ("warning chunks_disagree: x", "chunks_disagree: x", "operator_stop: x", "warning fallen: x"):
        assert bench.tick(3, incumbent=(OLD, note)) == "candidate"
    assert (bench.tick(3, candidate=(NEW, "warning fallen: x")), warnings_of(bench)) == ("candidate", [])


def test_the_incumbent_drives_on_while_the_candidate_waits_for_its_first_chunk(tmp_path):
    bench = arm_bench(tmp_path, {"candidate": (NEW, HOLDING)})
    assert (bench.tick(20), bench.outcome) == ("incumbent", (None, None, None))
    assert bench.tick(5, candidate=NEW) == "candidate"
    assert bench.tick(5, candidate=(NEW, HOLDING)) == "candidate"
