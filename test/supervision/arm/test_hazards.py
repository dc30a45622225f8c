"""An arm's hazards, against geometry that is worked out here."""

import math
import random

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import WrenchSample
from sim2real_ros.supervision.events import Event
from support.bench import ALWAYS
from support.cell import BALL, HOME, Cell, gantry, gantry_file, picker_file, picker_tool, to
from support.samples import targets

ALONE = {"candidate": False}
HARMS = {"table": (0, 0, -0.05), "keep_out": (0.5, 0, 0.3), "left_workspace": (0, 0.8, 0.3)}


def clearance(place):
    """The least of the ball's from the wall and the table, and of its centre's from the workspace's edge."""
    outside = np.maximum(np.maximum((0.3, -0.2, 0) - place, place - (0.302, 0.2, 0.4)), 0)
    return min(np.linalg.norm(outside) - BALL, place[2] - BALL, 0.6 - np.abs(place).max())


@pytest.mark.parametrize("ticks", [1, 200])
@pytest.mark.parametrize("hazard", HARMS)
def test_a_candidate_is_rolled_back_and_the_arm_returns_before_the_incumbent_drives(tmp_path, hazard, ticks):
    cell = gantry(tmp_path)
    cell.until("candidate")
    cell.glide("candidate", to(*HARMS[hazard]), ticks)
    cell.until("incumbent")
    assert cell.outcome == (None, hazard, None)
    assert cell.sources[-3:] == ["candidate", "start", "incumbent"]
    assert min(clearance(each[0, :3]) for each in cell.commands) >= 0.005
    assert cell.position[:3] == pytest.approx(HOME, abs=0.03)


@pytest.mark.parametrize("hazard", HARMS)
def test_an_incumbent_is_stopped_where_it_is_and_keeps_its_grip(tmp_path, hazard):
    cell = gantry(tmp_path, options=ALONE)
    cell.until("incumbent")
    cell.glide("incumbent", to(*HARMS[hazard], grip=0.0), 150)
    cell.until("stop")
    grip, place = [e for e in cell.sent if e.source == "incumbent"][-1].command[0, 3], cell.position[:3]
    cell.position[3], cell.follows = 0.03, False
    cell.tick(50)
    assert (cell.trigger("stop"), cell.status["stop"]["blame"]) == (hazard, "incumbent")
    assert cell.last[0] == pytest.approx([*place, grip])
    assert clearance(place) > 0.009


@pytest.mark.parametrize("seed", range(12))
def test_whatever_both_policies_ask_for_the_arm_stays_clear(tmp_path, seed):
    turns = ALWAYS | {"block": 0.6, "steps": [{"share": 0.5, "seconds": 1e6}]}
    cell, pick = (
        gantry(tmp_path, canary=turns, arm={"tool_speed": [None, 0.8][seed % 2]}),
        random.Random(seed),
    )
    for _ in range(30):
        for role in ("candidate", "incumbent"):
            end = to(pick.uniform(-0.3, 0.7), pick.uniform(-0.4, 0.4), pick.uniform(-0.1, 0.7))
            cell.glide(role, end, pick.choice([1, 10, 60]))
        cell.tick(25, has_velocity=pick.random() < 0.5)
        cell.arm()
    assert min(clearance(each[:3]) for each in cell.path) > 0.002
    assert np.ptp(cell.path, axis=0).max() > 0.1
    assert cell.trigger() or cell.status["stops"]


def test_a_fast_arm_is_stopped_earlier_also_with_a_driver_that_gives_no_velocities(tmp_path):
    def stopped_at(ticks, has_velocity):
        cell = gantry(tmp_path, {"has_velocity": has_velocity}, ALONE)
        cell.until("incumbent")
        cell.glide("incumbent", to(0.5, 0, 0.3), ticks)
        cell.until("stop", 600)
        return 0.3 - BALL - 0.01 - cell.position[0]

    # 0.05 and 0.5 m/s, for the 0.15 s of `stopping_time`.
    assert stopped_at(500, True) == pytest.approx(0.0075, abs=0.002)
    assert [stopped_at(50, each) for each in (True, False, "zeros")] == pytest.approx([0.075] * 3, abs=0.011)


def test_targets_are_slowed_to_the_tool_speed_but_a_fault_is_not_hidden(tmp_path):
    cell = gantry(tmp_path, arm={"tool_speed": 0.25})
    cell.until("candidate")
    cell.tick(100, candidate=to(-0.3, 0.4, 0.3, grip=0))
    steps = np.linalg.norm(np.diff([each[0, :3] for each in cell.commands], axis=0), axis=1)
    assert steps.max() == pytest.approx(0.25 * 0.02)
    assert cell.last[0] == pytest.approx([-0.3, 0.4, 0.3, 0], abs=1e-6)
    cell.tick(candidate=to(-5, 0.4, 0.3))
    assert cell.trigger() == "candidate_out_of_limit"


def test_a_tool_that_moves_much_faster_than_it_is_told_is_a_hazard(tmp_path):
    cell = gantry(tmp_path, options=ALONE, arm={"tool_speed": 0.25})
    cell.until("incumbent")
    cell.follows = False
    for _ in range(4):
        cell.position = np.add(cell.position, (0, 0.02, 0, 0))
        cell.tick()
    assert (cell.trigger("stop"), cell.status["stop"]["value"]) == ("tool_speed", pytest.approx(0.4))


def test_contact_force_rolls_back_and_a_silent_or_broken_sensor_stops(tmp_path):
    cell = gantry(tmp_path, arm={"force": 30})
    cell.until("candidate", force=29.0)
    assert (cell.once(force=31.0), cell.trigger()) == ("start", "contact_force")
    cell.until("incumbent", force=0.0)
    for broken in (math.nan, None):
        cell.until("stop", 10, force=broken)
        assert cell.trigger("stop") == "sensors_stale"
        cell.tick(5)
        assert "wrench" in cell.arm()
        cell.tick(5, force=0.0)
        assert cell.arm() is None


def test_a_velocity_target_counts_as_the_way_that_it_would_go(tmp_path):
    down = to(*HOME)
    down[1, 2], down[3] = -2.0, 0.0
    cell = gantry(tmp_path)
    cell.until("candidate")
    cell.tick(candidate=down)
    assert cell.trigger() == "table"


def test_a_hold_bears_the_weight_that_the_driver_does_not(tmp_path):
    cell = gantry(tmp_path, options=ALONE, arm={"compensates_gravity": False})
    cell.follows = False
    cell.until("incumbent", incumbent=to(*HOME))
    cell.guard.stop(Event("operator_stop"), cell.now)
    cell.tick(3)
    # The hand and the finger weigh 2 kg, at 1000 N/m.
    assert cell.last[0, :3] == pytest.approx([0, 0, 0.3 + 2 * 9.8 / 1000])


def test_a_target_from_which_the_arm_would_sag_onto_the_table_is_refused(tmp_path):
    cell = gantry(tmp_path, options=ALONE, arm={"compensates_gravity": False})
    cell.follows = False
    cell.until("incumbent", incumbent=to(0, 0, 0.055))
    assert cell.tick(3) == "incumbent"
    assert (cell.tick(incumbent=to(0, 0, 0.045)), cell.trigger("stop")) == ("stop", "table")


@pytest.mark.parametrize(
    ("hazard", "end"),
    [("self_collision", (0, -0.9, 1.4, 1.2, 0)), ("singularity", (0, 1.2, -1.5, 0.3, 0))],
)
def test_the_picker_neither_folds_into_itself_nor_stretches_out(tmp_path, hazard, end):
    free = dict.fromkeys(("workspace", "keep_out", "table", "force")) | {"singularity": 40}
    free |= {"singularity": None} if hazard == "self_collision" else {}
    cell = Cell(picker_file(tmp_path, arm=free, episodes=None, canary=ALWAYS))
    cell.until("candidate")
    cell.glide("candidate", targets(*end, 0.035, 0.035), 200)
    cell.until("incumbent", 800)
    assert cell.outcome == (None, hazard, None)
    assert max(np.linalg.norm(picker_tool(e) - picker_tool(cell.path[0])) for e in cell.path) > 0.1


def test_a_start_pose_that_the_hazards_forbid_is_refused_unless_the_pair_may_touch(tmp_path):
    with pytest.raises(InputError, match=r"start.pose.*table \(hand and table\).*may_touch"):
        gantry(tmp_path, arm={"table": 0.29})
    gantry(tmp_path, arm={"table": 0.285, "may_touch": [["hand", "table"]]}).until("candidate")
    with pytest.raises(InputError, match=r"may_touch\[0\].*hnad.*hand"):
        gantry(tmp_path, arm={"may_touch": [["hnad", "table"]]})


def test_a_late_reading_of_a_driver_with_no_velocities_is_no_overspeed(tmp_path):
    cell = gantry(tmp_path, {"has_velocity": False}, ALONE, arm={"tool_speed": 0.25})
    cell.until("incumbent")
    cell.tick(30, incumbent=to(-0.5, 0, 0.3))
    # It brings the travel of four ticks.
    cell.position = cell.position - (3 * 0.25 * 0.02, 0, 0, 0)
    assert cell.tick(10) == "incumbent"


def test_a_joint_that_is_no_gripper_is_held_where_it_is_and_not_at_its_target(tmp_path):
    cell = gantry(tmp_path, options=ALONE, arm={"gripper": None})
    cell.follows = False
    cell.until("incumbent", incumbent=to(*HOME, grip=0))
    cell.guard.stop(Event("operator_stop"), cell.now)
    assert cell.last[0] == pytest.approx([*HOME, 0.04])
    assert load_robot("balancer").kind.keeping_grip(cell.last, None) is cell.last


@pytest.mark.parametrize("newtons", [300.0, math.inf])
def test_an_impact_between_two_ticks_is_seen(tmp_path, newtons):
    cell = gantry(tmp_path, arm={"force": 30})
    cell.until("candidate")
    assert cell.guard.hub.needs_every_wrench
    cell.guard.on_sample("wrench", WrenchSample(cell.now + 1, (0, 0, newtons), (0, 0, 0)), cell.now + 1)
    cell.until("incumbent")
    assert cell.outcome == (None, "contact_force", None)


def test_arming_again_and_again_does_not_let_the_arm_creep_through_the_margin(tmp_path):
    cell = Cell(gantry_file(tmp_path, start={"pose": None}), at=(0.265, 0, 0.3, 0.04), candidate=False)
    for _ in range(8):
        cell.until("incumbent", incumbent=to(*cell.position[:3]))
        cell.glide("incumbent", to(0.3, 0, 0.3), 300)
        cell.until("stop")
        cell.tick(5, incumbent=to(*cell.position[:3]))
        cell.arm()
    assert 0 < min(clearance(each[:3]) for each in cell.path) < 0.005


def test_a_start_pose_beyond_the_limit_on_singularity_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"start.pose.*condition number of.*arm.singularity"):
        Cell(picker_file(tmp_path, arm={"singularity": 2}))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("collision", "visual", "no link of gantry.urdf that moves has a collision shape"),
        (
            f'sphere radius="{BALL}"',
            'mesh filename="package://gone/hand.stl"',
            "hand.stl, which was not found",
        ),
    ],
)
def test_a_link_that_could_not_be_kept_clear_is_refused(tmp_path, old, new, said):
    path, model = gantry_file(tmp_path), tmp_path / "gantry.urdf"
    model.write_text(text := model.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        Cell(path)
    path = gantry_file(tmp_path, arm={"table": None, "keep_out": None, "self_collision": False})
    model.write_text(text)
    Cell(path, candidate=False).until("incumbent")
