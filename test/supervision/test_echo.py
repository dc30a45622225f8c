"""Our own commands, coming back through someone else's node."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.wiring import in_namespace
from support.bench import base_bench, forward
from support.files import rover_file

PRODUCTION, TAKEOVER = {"candidate": False}, {"intervention": "takeover"}


def relayed(bench):
    return lambda _: None if bench.last is None else tuple(bench.last.tolist())


def test_topics_are_compared_by_their_resolved_names(tmp_path):
    def wired(namespace, **topics):
        return load_robot(rover_file(tmp_path, topics=topics)).wired(in_namespace(namespace, on_site=True))

    assert wired("", command="/cmd_vel").topic("operator") is None
    assert wired("/r1", command="/r1/cmd_vel").topic("operator") is None
    assert wired("/r1", command="/cmd_vel").topic("operator") == "cmd_vel"
    with pytest.raises(InputError, match=r"`topics\.incumbent` is also the command topic, /r1/out"):
        wired("r1", command="out", incumbent="/r1/out")


@pytest.mark.parametrize("limits", [[1, 0, 2], [1, 1, 2]])
def test_a_steady_policys_one_echo_is_put_to_the_test_and_stops_the_robot(tmp_path, limits):
    bench = base_bench(tmp_path, options=PRODUCTION, limits={"base_velocity": limits})
    bench.guard.loops.suspects["operator"] = "/bridge"
    bench.tick(6, operator=relayed(bench))
    assert bench.trigger("stop") == "command_loop"
    assert "base/cmd_vel comes back through /bridge on cmd_vel" in bench.status["stop"]["detail"]
    assert not bench.last.any()


def test_an_operator_who_goes_to_full_stick_just_after_the_policy_does_is_no_loop(tmp_path):
    bench = base_bench(tmp_path, {"operator": (0.0, 0.0, 0.0)}, PRODUCTION, topics=TAKEOVER)
    bench.tick(2, **{INCUMBENT: forward(1.0)})
    bench.tick(3, operator=(1.0, 0.0, 0.0))
    assert bench.tick(50, intervention=1) == OPERATOR


def test_one_topic_may_be_both_the_incumbents_and_the_operators(tmp_path):
    bench = base_bench(
        tmp_path, {INCUMBENT: lambda tick: forward(tick / 100)}, PRODUCTION | {"outside": True}
    )
    assert bench.tick(50, operator=lambda tick: ((tick - 1) / 100, 0.0, 0.0)) == INCUMBENT


@pytest.mark.parametrize("limits", [[1, 0, 2], [1, 1, 2]])
def test_an_operators_velocity_cannot_circle_although_no_policy_has_moved_the_robot(tmp_path, limits):
    keys = {"topics": TAKEOVER, "limits": {"base_velocity": limits}}
    bench = base_bench(tmp_path, {INCUMBENT: forward(0.0)}, PRODUCTION, **keys)
    assert bench.tick(2, intervention=1, operator=(0.3, 0.0, 0.0)) == OPERATOR
    assert bench.last.tolist() == pytest.approx([0.3, 0, 0], abs=1e-15)
    bench.tick(5, operator=relayed(bench))
    assert bench.trigger("stop") == "command_loop"


def test_the_last_velocity_of_an_incumbent_that_falls_silent_cannot_circle(tmp_path):
    bench = base_bench(tmp_path, options=PRODUCTION | {"outside": True})
    assert bench.tick(5) == INCUMBENT
    bench.tick(5, **{INCUMBENT: lambda _: bench.last})
    assert bench.trigger("stop") == "command_loop"


def test_a_candidates_commands_cannot_pass_for_the_incumbents(tmp_path):
    bench = base_bench(tmp_path, {CANDIDATE: lambda tick: forward(0.5 + tick / 1000)}, {"outside": True})
    assert bench.tick(5) == CANDIDATE
    bench.tick(5, **{INCUMBENT: lambda _: bench.last})
    assert "`topics.incumbent`" in bench.status["stop"]["detail"]


def test_a_long_drive_is_not_remembered_without_end(tmp_path):
    bench = base_bench(tmp_path, {INCUMBENT: lambda tick: forward(tick / 1000)}, PRODUCTION)
    assert bench.tick(600) == INCUMBENT
    assert len(bench.guard.loops.inputs["operator"]._ours) == 512


STICKS = st.lists(st.tuples(st.sampled_from([0.0, 0.25, 0.5]), st.integers(1, 8)), min_size=2, max_size=12)


@given(STICKS, st.integers(0, 5), st.sampled_from(["copied", "teleoperated", "outside"]), st.booleans())
def test_following_a_real_input_is_never_an_echo(tmp_path, sticks, lag, way, negative_zero):
    wishes = [(speed, -0.0 if negative_zero else 0.0, 0.0) for speed, ticks in sticks for _ in range(ticks)]
    bench = base_bench(
        tmp_path, {INCUMBENT: forward(0.0)}, PRODUCTION | {"outside": way == "outside"}, topics=TAKEOVER
    )
    for tick, wish in enumerate(wishes):
        copy = np.array(wishes[max(tick - lag, 0)])
        operator = None if way == "outside" else wish
        bench.tick(operator=operator, intervention=way == "teleoperated", **{INCUMBENT: copy})
    assert bench.trigger("stop") is None
