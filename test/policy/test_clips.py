"""A reference clip in each stored form, as people save it, and as a part of its policy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.behaviour import behaviour_sha256
from sim2real_ros.policy.bundle import Lineage, bundle_bytes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.tracking.anchor import angle_of
from sim2real_ros.policy.tracking.clip_files import read_clip
from sim2real_ros.robot import rotations
from support.files import arm, arm_policy
from support.samples import state
from support.tracking import JOINTS, angles_at, arrays_of, base_at, table, tracker, write_csv, write_export

TIME = np.arange(101) / 50
UNSTATED = {"rate": None, "joints": None, "quaternion_order": None}


def assert_is_the_clip(policy):
    clip = policy.tracker.playback.clip
    assert np.abs(clip.angles - angles_at(TIME)).max() < 2e-3
    assert np.abs(clip.speeds - (angles_at(TIME + 1e-4) - angles_at(TIME)) / 1e-4).max() < 0.08
    for base, position, turn in zip(clip.bases, *base_at(TIME), strict=True):
        assert base.position == pytest.approx(position, abs=1e-5)
        assert angle_of(rotations.multiply(base.orientation, turn.inv().as_quat())) < 1e-3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n,,\r\n",
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "# from numpy\n" + text.replace(",", "  "),
        lambda text: text.replace("\n", ",\n").replace("0.8000000", "8e-1"),
    ],
)
def test_csv_is_resampled_however_it_was_saved(tmp_path, saved):
    path = write_csv(tmp_path / "clip.csv")
    path.write_bytes(saved(path.read_text()).encode())
    assert_is_the_clip(tracker(tmp_path, arm(tmp_path)))


@pytest.mark.parametrize("lead", ["", "# "])
def test_a_header_names_the_joints_and_the_quaternion_order(tmp_path, lead):
    path = write_csv(tmp_path / "clip.csv", table()[:, [0, 1, 2, 6, 3, 4, 5, 7, 8]])
    path.write_text(f"{lead}x,y,z,qw,qx,qy,qz,shoulder,elbow\n" + path.read_text())
    assert_is_the_clip(tracker(tmp_path, arm(tmp_path), **UNSTATED | {"rate": 25}))
    with pytest.raises(InputError, match=r"motion.quaternion_order` differs from what clip.csv says: wxyz"):
        tracker(tmp_path, arm(tmp_path))


def test_npz_and_a_model_give_the_same_clip(tmp_path):
    np.savez_compressed(tmp_path / "clip.npz", fps=[50], joint_names=JOINTS, **arrays_of(table(50)))
    assert_is_the_clip(tracker(tmp_path, arm(tmp_path), file="clip.npz", **UNSTATED))
    write_export(tmp_path / "export.onnx", np.eye(2), table(50))
    assert_is_the_clip(tracker(tmp_path, arm(tmp_path), file="export.onnx", rate=50, quaternion_order=None))


def test_an_npz_with_no_velocities_is_wxyz_too(tmp_path):
    np.savez(tmp_path / "clip.npz", **{k: v for k, v in arrays_of(table(50)).items() if k != "joint_vel"})
    assert_is_the_clip(tracker(tmp_path, arm(tmp_path), file="clip.npz", rate=50, quaternion_order=None))


def test_a_clip_in_a_model_may_rest_in_its_last_pose_on_the_way(tmp_path):
    rows = table(50, 6)
    rows[:40] = rows[100:200] = rows[-1]
    path = write_export(tmp_path / "export.onnx", np.eye(2), rows)
    assert len(read_clip(path, {path.name: path.read_bytes()}).angles) == 301


def test_start_and_end_cut_the_clip(tmp_path):
    clip = tracker(tmp_path, arm(tmp_path), start=0.4, end=1.2).tracker.playback.clip
    assert clip.angles == pytest.approx(angles_at(TIME[20:61]), abs=2e-3)


@pytest.mark.parametrize(
    ("rows", "motion", "words"),
    [
        (table(), {"rate": None}, "motion.rate` is missing"),
        (table(), {"joints": None}, "motion.joints` is missing"),
        (table(), {"quaternion_order": None}, "motion.quaternion_order` is missing"),
        (table(), {"quaternion_order": "wxyz"}, "counts as a fall. Check `motion.quaternion_order`"),
        (table(), {"joints": ["shoulder", "elbwo"]}, "names `elbow`, which the clip does not list"),
        (table(), {"joints": ["elbow", "elbow"]}, "twice"),
        (table(), {"end": 2.5}, "past the end of clip.csv, at 2.00 s"),
        (table(), {"start": 2.0}, "leaves 1 ticks"),
        (table(), {"body": 1}, "has 1 bodies"),
        (table(), {"anchor": [{"joint": "elbow"}]}, "needs both `joint` and an `axis`"),
        (table(), {"standing": "tracker.yaml"}, "tracks a clip itself"),
        (table(joints=3), {}, "lists 2 joints, but clip.csv has 3"),
        (table()[:, [7, 0, 1, 2, 3, 4, 5, 6, 8]], {}, "no unit quaternion"),
        (table() * [*[1] * 7, 57.3, 57.3], {}, "in radians"),
        (table() * [*[1] * 8, np.nan], {}, "clip.csv:1: `nan` is no finite number"),
        (table()[:1], {}, "has 1 rows"),
        (table()[:, 7:], {}, "has 2 columns"),
    ],
)
def test_a_clip_that_does_not_fit_is_refused_with_the_cause(tmp_path, rows, motion, words):
    write_csv(tmp_path / "clip.csv", rows)
    with pytest.raises(InputError, match=words):
        tracker(tmp_path, arm(tmp_path), **motion)


def test_a_spreadsheets_error_is_no_comment(tmp_path):
    path = write_csv(tmp_path / "clip.csv")
    path.write_text(path.read_text().replace("3.0000000", "#DIV/0!", 1))
    with pytest.raises(InputError, match="#DIV/0!` is no finite number"):
        tracker(tmp_path, arm(tmp_path))


def test_a_crouch_must_not_count_as_a_fall(tmp_path):
    with pytest.raises(InputError, match=r"lowers the base to 0.60 m, which .*fall.height"):
        tracker(tmp_path, arm(tmp_path, fall={"tilt": 1.0, "height": 0.7}))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"joint_pos": np.array([{}], dtype=object)}, "Pickled objects are not read"),
        ({"body_quat_w": None}, "has no array `body_quat_w`"),
        ({"body_pos_w": np.zeros((5, 1, 3))}, r"body_pos_w \(5, 1, 3\)"),
        ({"fps": "fast"}, "`fps` should be one number"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, changes, words):
    arrays = arrays_of(table(50)) | changes
    np.savez(tmp_path / "clip.npz", **{name: each for name, each in arrays.items() if each is not None})
    with pytest.raises(InputError, match=words):
        tracker(tmp_path, arm(tmp_path), file="clip.npz")


@given(st.sampled_from(["clip.csv", "clip.npz"]), st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_clip_is_finite_or_refused(tmp_path, name, share, junk, cut):
    write_csv(tmp_path / "clip.csv", table(2))
    np.savez(tmp_path / "clip.npz", **arrays_of(table(2)))
    data = (tmp_path / name).read_bytes()
    place = int(share * len(data))
    try:
        clip = read_clip(tmp_path / name, {name: data[:place] + junk + data[place + 4 :] * (not cut)})
    except InputError:
        return
    assert np.isfinite(clip.angles).all()


@pytest.mark.parametrize("file", ["clip.csv", "export.onnx"])
def test_the_clip_and_the_standing_policy_are_in_the_hashes_and_the_bundle(tmp_path, file):
    robot, seen = arm(tmp_path), []
    for scale, bias, name in ((1, 0.1, "a"), (1, 0.1, "b"), (0.9, 0.1, "a"), (0.9, 0.2, "a")):
        rows = table() * [*[1] * 7, scale, scale]
        write_csv(tmp_path / "clip.csv", rows)
        write_export(tmp_path / "export.onnx", np.eye(2), rows)
        arm_policy(tmp_path, robot, np.zeros((2, 2)), bias, name)
        policy = tracker(
            tmp_path,
            robot,
            file=file,
            quaternion_order="xyzw" if "csv" in file else None,
            standing=f"{name}.yaml",
        )
        seen.append((tuple(policy.hashes()), behaviour_sha256(policy)))
    # Another name is another file, but the same behaviour.
    assert [len(set(each)) for each in zip(*seen, strict=True)] == [4, 3]
    bundle = tmp_path / "elsewhere" / "tracker.s2r"
    bundle.parent.mkdir()
    bundle.write_bytes(bundle_bytes(policy.files(), robot, Lineage(format=1)))
    for each in ("clip.csv", "export.onnx", "a.yaml", "a.onnx"):
        (tmp_path / each).unlink()
    bundled = load_policy(bundle, robot)
    assert behaviour_sha256(bundled) == seen[-1][1]
    assert all((bundled.act(state()) == policy.act(state())).all() for _ in range(220))
