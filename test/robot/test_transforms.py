import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transforms3d.affines import compose
from transforms3d.euler import euler2mat

from sim2real_ros.robot import rotations
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import MAX_FRAMES, Link, NoTransform, Transform, TransformTree

TRIPLES = st.tuples(*[st.floats(-3, 3)] * 3)
AHEAD = Transform((1.0, 0.0, 0.0))


def tree_of(*links, static=False):
    tree = TransformTree(SECOND // 2)
    for link in links:
        tree.add(link, 0, static)
    return tree


@given(st.lists(st.tuples(st.integers(0, 99), TRIPLES, TRIPLES), min_size=1, max_size=7), st.data())
def test_any_way_through_any_tree_is_the_product_of_its_matrices(edges, data):
    tree, in_root = tree_of(), [np.eye(4)]
    for child, (choice, xyz, rpy) in enumerate(edges, 1):
        parent = choice % child
        tree.add(Link(1, f"f{parent}", f"f{child}", Transform(xyz, rotations.from_rpy(*rpy))), 0, choice > 50)
        in_root.append(in_root[parent] @ compose(xyz, euler2mat(*rpy), np.ones(3)))
    target, source = (data.draw(st.integers(0, len(edges))) for _ in range(2))
    found = tree.lookup(f"f{target}", f"f{source}", 0)
    matrix = compose(found.translation, rotations.matrix(found.rotation), np.ones(3))
    assert matrix == pytest.approx(np.linalg.inv(in_root[target]) @ in_root[source], abs=1e-9)


def test_a_link_ages_unless_it_is_static_and_only_on_the_way_that_is_asked_for():
    tree = tree_of(Link(SECOND, "map", "odom", AHEAD))
    tree.add(Link(SECOND, "odom", "base", AHEAD), SECOND, static=False)
    tree.add(Link(1, "base", "laser", AHEAD), 0, static=True)
    assert tree.lookup("odom", "laser", SECOND, SECOND).translation == (2, 0, 0)
    with pytest.raises(NoTransform, match="from `map` to `odom` has not been renewed"):
        tree.lookup("map", "base", SECOND)


def test_a_frozen_stamp_or_a_backlog_is_stale_and_a_clock_that_was_set_back_is_not():
    tree = tree_of(link := Link(100 * SECOND, "map", "odom", AHEAD))
    with pytest.raises(NoTransform, match="before the sensors"):
        tree.lookup("map", "odom", 0, 101 * SECOND)
    tree.add(link, SECOND, static=False)
    with pytest.raises(NoTransform, match="not been renewed"):
        tree.lookup("map", "odom", SECOND)
    tree.add(link._replace(stamp=SECOND), SECOND, static=False)
    assert tree.lookup("map", "odom", SECOND, SECOND) == AHEAD


@pytest.mark.parametrize(
    ("links", "why"),
    [
        ([Link(1, "map", "other", AHEAD)], "no way from `map` to `base`"),
        ([Link(1, "map", "base", AHEAD), Link(1, "base", "map", AHEAD)], "cycle"),
        ([Link(1, "map", "base", Transform((math.nan, 0, 0)))], "not finite"),
        ([Link(1, "map", "base", Transform(rotation=(0, 0, 0, 0)))], "no unit quaternion"),
        ([Link(1, "base", "base", AHEAD), Link(1, "", "base", AHEAD)], "no way"),
    ],
)
def test_a_broken_tree_is_unknown_with_its_reason(links, why):
    with pytest.raises(NoTransform, match=why):
        tree_of(*links).lookup("map", "base", 0)


def test_frames_that_come_and_go_do_not_push_out_those_that_last():
    tree = tree_of(Link(1, "base", "laser", AHEAD), static=True)
    for number in range(MAX_FRAMES + 5):
        tree.add(Link(1, "base", f"person_{number}", AHEAD), number, static=False)
    assert tree.lookup("base", "laser", 0) == AHEAD
    assert tree.ancestors("person_0") == ["person_0"]
