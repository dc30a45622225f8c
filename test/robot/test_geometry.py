import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import ScanSample
from sim2real_ros.robot.scans import resample
from sim2real_ros.robot.settings import Lidar

angles = st.tuples(st.floats(-3, 3), st.floats(-1.5, 1.5), st.floats(-3, 3))
BEARINGS = np.linspace(-math.pi, math.pi, 36, endpoint=False)


@given(angles, angles)
def test_rotations_agree_with_scipy(first, second):
    q, reference = rotations.from_rpy(*first), Rotation.from_euler("xyz", first)
    both = rotations.multiply(q, rotations.from_rpy(*second))
    assert rotations.rotate(both, (1, 2, 3)) == pytest.approx(
        (reference * Rotation.from_euler("xyz", second)).apply((1, 2, 3)), abs=1e-9
    )
    assert rotations.gravity(q) == pytest.approx(reference.inv().apply((0, 0, -1)), abs=1e-9)
    assert rotations.yaw(q) == pytest.approx(first[2], abs=1e-9)


def scan(ranges, start=-math.pi):
    return ScanSample(1, start, math.radians(1), 0.1, 12.0, np.array(ranges, dtype=float))


@pytest.mark.parametrize("beams", [360, 361])
@pytest.mark.parametrize("start", [-180, 0])
@pytest.mark.parametrize("failed", [math.nan, 0.0, 0.01])
def test_a_scan_is_read_by_angle_as_rep_117_says(beams, start, failed):
    ranges = np.full(beams, math.inf)
    ranges[::7] = failed
    ranges[(90 - start) % 360], ranges[(-40 - start) % 360] = 2.0, -math.inf
    expected = np.full(36, 5.0)
    expected[27], expected[14] = 2.0, 0.1
    assert resample(scan(ranges, math.radians(start)), Lidar(), BEARINGS, 5.0) == pytest.approx(expected)


def test_a_lidar_is_seen_from_the_base_however_it_is_mounted():
    ranges = np.full(360, math.inf)
    ranges[270] = 1.0
    seen = resample(scan(ranges), Lidar(xyz=(0.0, -0.5, 0.0), rpy=(math.pi, 0.0, 0.0)), BEARINGS, 5.0)
    assert (BEARINGS[seen.argmin()], seen.min()) == pytest.approx((-math.pi / 2, 1.5))


def test_a_scan_with_no_valid_beam_is_not_free_space():
    assert np.isnan(resample(scan(np.zeros(360)), Lidar(), BEARINGS, 5.0)).all()
