"""The way back to the start pose."""

import numpy as np
import pytest

from sim2real_ros.supervision.events import Event
from support.bench import SIGNALS
from support.cell import BALL, HOME, gantry, to


def rolled_back_at(folder, *places, **changes):
    cell = gantry(folder, **changes)
    cell.until("candidate")
    for place in places:
        cell.glide("candidate", to(*place, grip=0.01), 150)
        assert cell.tick(170) == "candidate"
    cell.supervisor.report(Event("operator_rollback"))
    cell.path.clear()
    return cell


def test_it_rests_then_rises_and_then_goes_home_with_its_grip_kept(tmp_path):
    cell = rolled_back_at(tmp_path, (-0.3, 0.2, 0.05), arm={"tool_speed": 0.25})
    cell.until("incumbent")
    path = np.array(cell.path)
    assert np.ptp(path[:15], axis=0).max() < 1e-4
    assert path[path[:, 0] > -0.295][0, 2] > 0.145
    assert np.linalg.norm(np.diff(path[:, :3], axis=0), axis=1).max() < 0.25 * 0.02 * 1.01
    assert path[:, 3] == pytest.approx(0.01)
    assert (path[-1, :3], cell.status["state"]) == (pytest.approx(HOME, abs=0.02), "driving")


def test_behind_a_wall_it_goes_back_the_way_that_it_came(tmp_path):
    cell = rolled_back_at(tmp_path, (0.2, 0.3, 0.2), (0.4, 0.3, 0.2), (0.4, 0, 0.2))
    cell.until("incumbent", 1000)
    passing = [each for each in cell.path if abs(each[0] - 0.3) < BALL]
    assert passing
    assert min(each[1] for each in passing) > 0.2


def test_with_no_clear_way_it_stays_and_says_what_is_in_the_way(tmp_path):
    cell = gantry(tmp_path, options={"at": (0.4, 0, 0.3, 0.04)})
    cell.until("stop")
    assert (cell.trigger("stop"), cell.status["stop"]["detail"]) == (
        "retreat_blocked",
        "keep_out of hand and wall",
    )
    assert np.ptp(cell.path, axis=0).max() < 1e-9


def test_an_arm_that_begins_inside_the_margin_may_leave_it(tmp_path):
    cell = gantry(tmp_path, options={"at": (0.1, 0, BALL + 0.001, 0.04)})
    cell.until("candidate")
    assert min(each[2] for each in cell.path) >= BALL + 0.001 - 1e-9


def test_it_may_come_free_of_a_force_that_was_there(tmp_path):
    cell = rolled_back_at(tmp_path, (-0.3, 0.2, 0.05), arm={"force": 30})
    assert cell.tick(25, force=45.0) == "start"
    assert (cell.tick(2, force=60.0), cell.trigger("stop")) == ("stop", "retreat_blocked")


def test_a_force_that_comes_while_it_rests_stops_it(tmp_path):
    cell = rolled_back_at(tmp_path, (-0.3, 0.2, 0.05), arm={"force": 30})
    cell.tick(2)
    assert (cell.tick(2, force=45.0), cell.trigger("stop")) == ("stop", "retreat_blocked")


def test_it_waits_while_a_scanner_holds_the_robot(tmp_path):
    cell = rolled_back_at(tmp_path, (-0.3, 0.2, 0.05), topics=SIGNALS)
    cell.tick(25)
    cell.tick(10, protective_stop=1)
    held = cell.position
    assert (cell.tick(100), cell.position) == ("start", pytest.approx(held, abs=1e-4))
    cell.until("incumbent", protective_stop=0)
    assert cell.position[:3] == pytest.approx(HOME, abs=0.03)


def test_an_arm_that_does_not_follow_is_stopped(tmp_path):
    cell = rolled_back_at(tmp_path, (-0.5, 0.2, 0.05), start={"tolerance": 0.1})
    cell.follows = False
    cell.until("stop")
    assert cell.trigger("stop") == "start_pose_not_reached"
