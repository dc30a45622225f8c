"""What a canary takes for evidence, in injected time."""

import pytest

from sim2real_ros.metrics.motion import Motion
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.supervision.canary.schedule import block_seconds
from support.bench import arm_bench, base_bench, forward
from support.files import arm
from support.interventions import is_rolled_back

TRACKING = {"block": 2.0, "settle": 0.1, "compare": [{"cost": "tracking_error"}]}


def base(folder, old, new, grip=1.0, asked=None, canary=TRACKING, **robot):
    world = {INCUMBENT: forward(old), CANDIDATE: forward(new), "operator": asked}
    bench = base_bench(folder, world, canary=canary, **robot)
    bench.world["speed"] = lambda _: grip * bench.last[0] if bench.last is not None else 0.0
    return bench


def outcome(bench, seconds=40):
    bench.tick(50 * seconds)
    return bench.status["canary"]["completed"], bench.trigger()


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize(
    ("new", "expected"), [(0.5, (True, None)), (0.0, (False, "worse_than_incumbent"))], ids=["right", "still"]
)
def test_the_comparison_knows_a_fixed_command_as_it_knows_the_operators(tmp_path, fixed, new, expected):
    bench = base(tmp_path, 0.25, new, asked=None if fixed else (0.5, 0, 0))
    bench.supervisor.situation.fixed_command = (0.5, 0.0, 0.0) if fixed else None
    assert outcome(bench) == expected


@pytest.mark.parametrize("cost", ["time_per_metre", "tracking_error", "tilt"])
@pytest.mark.parametrize("new", [0.5, -0.9])
def test_a_robot_with_its_brake_on_clears_nobody(tmp_path, cost, new):
    bench = base(tmp_path, 0.5, new, 0.0, (0.5, 0, 0), TRACKING | {"compare": [{"cost": cost}]})
    assert outcome(bench) == (False, None)
    (test,) = bench.status["canary"]["comparison"]
    assert (test["decided"], test["idle_blocks"]) == (False, test["blocks"])
    assert "only 0 m of travel" in bench.status["canary"]["lacks"][-1]


@pytest.mark.parametrize(("moves", "completed"), [(0.0, False), (0.005, True)])
def test_an_arm_is_compared_only_while_its_joints_move(tmp_path, moves, completed):
    world = {"position": lambda tick: (moves * (tick % 40), 0.0)}
    bench = arm_bench(tmp_path, world, canary=TRACKING | {"compare": [{"cost": "tilt"}]})
    assert outcome(bench) == (completed, None)


@pytest.mark.parametrize("new", [0.25, -0.5])
def test_a_candidate_that_does_not_follow_is_rolled_back_whatever_is_compared(tmp_path, new):
    steps = [{"share": 0.5, "seconds": 99}]
    bench = base(tmp_path, 0.5, new, canary=TRACKING | {"compare": [{"cost": "tilt"}], "steps": steps})
    assert outcome(bench) == (False, "commands_not_followed")


def test_a_speed_cap_is_not_held_against_the_candidate(tmp_path):
    canary = TRACKING | {"speed_cap": 0.2, "compare": [{"cost": "tilt"}]}
    bench = base(tmp_path, 0.8, 0.8, asked=(0.8, 0, 0), canary=canary)
    assert (outcome(bench), bench.status["canary"]["lacks"]) == ((True, None), [])


def test_a_stumble_after_each_switch_to_the_candidate_is_charged_to_nobody(tmp_path):
    bench = base(tmp_path, 0.5, 0.5, asked=(0.5, 0, 0), canary={"compare": TRACKING["compare"]})
    # For 0.8 s after it takes over, the robot all but stands.
    bench.world["speed"] = lambda _: 0.1 if stumbles() else 0.48

    def stumbles():
        recent = [each.source for each in bench.sent[-40:]]
        return recent[-1] == CANDIDATE and INCUMBENT in recent

    assert outcome(bench, 60) == (True, None)
    assert bench.status["canary"]["comparison"][0]["ratio"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("robot", "share", "seconds"),
    [
        ({"gate": {"tracking_error": 1}, "handover": {"blend": 0.1}}, 0.25, 6),
        ({"gate": {"tracking_error": 1}, "handover": {"blend": 0.1}}, 0.5, 3),
        ({"gate": {"tracking_error": 1}, "canary": {"block": 0.7}}, 0.25, 0.7),
        ({}, 0.25, 2),
    ],
)
def test_a_default_block_has_room_to_score_both(tmp_path, robot, share, seconds):
    assert block_seconds(arm(tmp_path, **robot).settings, share) == pytest.approx(seconds)


def test_the_canarys_cost_is_the_results_metric(tmp_path):
    """The robot sways about the right speed, which the canary of the first release took for an error."""

    def tracking_error(sway, offset):
        bench = base(tmp_path, 0.5, 0.5, asked=(0.5, 0, 0), canary={"compare": TRACKING["compare"]})
        motion = Motion(bench.robot.settings.fall, 0)
        for tick in range(50 * 13):
            ours = bench.status["authority"] == CANDIDATE
            bench.tick(speed=0.5 + (offset + sway * (tick % 5 - 2) if ours else 0.04))
            motion.add(bench.now, bench.supervisor.situation.state, driven=True)
        return bench.status["canary"]["comparison"][0]["ratio"], motion.record().tracking_error

    ratio, metric = tracking_error(0.1, 0.04)
    assert (ratio, metric) == pytest.approx((1, 0.04), abs=0.01)
    assert tracking_error(0.1, 0.09)[0] == pytest.approx((0.09 + 0.01) / (0.04 + 0.01), abs=0.05)


@pytest.mark.parametrize("share", [0.25, 0.9])
def test_interventions_that_befall_both_policies_alike_roll_nobody_back(tmp_path, share):
    assert sum(is_rolled_back(tmp_path, seed, 25, share, (0.03, 0.03)) for seed in range(8)) <= 1


def test_interventions_that_the_candidate_draws_do(tmp_path):
    assert is_rolled_back(tmp_path, 0, 60, 0.5, (0.1, 0.0))
