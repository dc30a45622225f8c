"""A bag whose odometry resets gives the same world, or says what was lost."""

import numpy as np
import pytest

from sim2real_ros.incidents.bag_writing import bag_of
from sim2real_ros.incidents.bags import Bag, typestore
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.twin.site import mapping
from sim2real_ros.twin.site.odometry_jumps import without_jumps
from sim2real_ros.twin.site.scan_matching import mapped
from support.files import ROOT
from support.recordings import recorded, shipped_robot


def drive(seed):
    """Stamps, places and yaws of a robot that speeds up, turns and stops, with uneven messages."""
    random = np.random.default_rng(seed)
    seconds = random.uniform(0.5, 1.5, 300) / random.choice([5, 20, 50])
    speed, turn = (
        np.repeat(random.uniform(-top, top, 10), 30) * np.repeat(random.random(10) > 0.2, 30)
        for top in (1.5, 2)
    )
    yaws = np.cumsum(turn * seconds)
    return np.cumsum(seconds) * SECOND, np.cumsum(speed * seconds * np.exp(1j * yaws)), yaws


def rows(stamps, places, yaws):
    return np.column_stack([stamps, places.real, places.imag, np.angle(np.exp(1j * yaws))])


@pytest.mark.parametrize("seed", range(20))
def test_only_a_jump_is_taken_out(seed):
    stamps, places, yaws = drive(seed)
    assert without_jumps(rows(stamps, places, yaws))[1] == []
    at, turn = 45 + 30 * (seed % 8), 2.5 * (seed % 2)
    moved = np.append(
        places[:at], (places[at:] - places[at]) * np.exp(1j * turn) + places[at] + 3 * (1 - seed % 2)
    )
    joined, jumps = without_jumps(rows(stamps, moved, np.append(yaws[:at], yaws[at:] + turn)))
    assert [jump.after for jump in jumps] == [int(stamps[at])]
    assert np.abs(joined[:, 1:3] @ [1, 1j] - places).max() < 0.1


def with_reset(source, target, at, silent=0.0, scans_too=False, shift=None):
    """The odometry counts from zero after `at` seconds and a silence; or it jumps by `shift` radians."""
    store, messages, origin = typestore(), [], None
    every = [each for each in Bag(source) if each.topic.name.endswith(("/odom", "/scan"))]
    for message in every:
        seconds, is_odom = (message.time - every[0].time) / SECOND, message.topic.name.endswith("odom")
        if at <= seconds < at + silent and (is_odom or scans_too):
            continue
        if is_odom and seconds >= at:
            odom = store.deserialize_cdr(message.data, message.topic.type)
            position, q = odom.pose.pose.position, odom.pose.pose.orientation
            place, yaw = complex(position.x, position.y), 2 * np.arctan2(q.z, q.w)
            origin = origin or (place, yaw if shift is None else shift)
            place = (place - origin[0]) * np.exp(-1j * origin[1]) + (0 if shift is None else origin[0])
            position.x, position.y = place.real, place.imag
            q.x, q.y, q.z, q.w = 0.0, 0.0, np.sin((yaw - origin[1]) / 2), np.cos((yaw - origin[1]) / 2)
            messages.append(message._replace(data=bytes(store.serialize_cdr(odom, message.topic.type))))
        else:
            messages.append(message)
    target.mkdir()
    for name, data in bag_of(messages, {}).items():
        (target / name).write_bytes(data)
    return target


def compared(plain, bag, robot):
    """How far the bag's scans are from where the plain bag has them, their share, and what was said."""
    expected = {view.stamp: view.points for view in plain}
    views, notes = mapped(mapping.drive_in(bag, robot))
    errors = [np.median(np.abs(view.points - expected[view.stamp])) for view in views]
    # A Neato spins so fast that single scans differ from one matching to the next.
    return np.quantile(errors, 0.7), len(views) / len(plain), " ".join(notes)


def test_a_reset_leaves_the_scans_where_they_were(tmp_path):
    robot, bag = (
        load_robot("amr"),
        recorded(tmp_path / "run", shipped_robot(tmp_path, "amr"), "amr/v1", duration=6.0),
    )
    plain, notes = mapped(mapping.drive_in(bag, robot))
    assert not notes
    error, share, said = compared(plain, with_reset(bag, tmp_path / "reset", 4.0), robot)
    assert error < 0.05
    assert share == 1
    assert "odometry jumps by" in said


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["neato_drive_square", "neato_finite_state_controller"])
def test_resets_put_into_a_real_bag(data, tmp_path, name):
    robot, bag = load_robot(ROOT / "examples/neato/robot.yaml"), data / "bags" / name
    plain, notes = mapped(mapping.drive_in(bag, robot))
    assert not notes
    for index, fault in enumerate(
        [(14,), (22,), (18, 4), (20, 0, False, 0.45), (17, 8, True), (25, 3, True)]
    ):
        error, share, said = compared(plain, with_reset(bag, tmp_path / str(index), *fault), robot)
        if len(fault) in (1, 4):
            assert (error < 0.15, share) == (True, 1), fault
        else:
            assert "may be shifted" in said or "are lost" in said, fault
