"""Images and point clouds, as drivers and image_transport send them."""

import io
import math
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image as Picture
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField

from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.samples import CloudSample, PackedImage
from sim2real_ros.ros.messages import reader_for
from sim2real_ros.wire.cdr import Unreadable
from sim2real_ros.wire.clouds import write_cloud
from sim2real_ros.wire.sensors import COMPRESSED_IMAGE
from support.files import arm, arm_policy
from support.samples import MS, PERIOD, joints

MILLIMETRES = np.array([[4000, 0], [1500, 9000]], np.uint16)
COLOURS = np.full((16, 16, 3), (250, 120, 10), np.uint8)


def raw(encoding, values, padding=0):
    rows = [row.tobytes() + b"\xff" * padding for row in values]
    size = {"height": len(rows), "width": values.shape[1], "step": len(rows[0])}
    image = Image(
        encoding=encoding, is_bigendian=int(values.dtype.byteorder == ">"), data=b"".join(rows), **size
    )
    return reader_for("camera")(serialize_message(image))


def saved(values, kind):
    Picture.fromarray(values).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def compressed(form, data):
    return reader_for("camera", COMPRESSED_IMAGE)(serialize_message(CompressedImage(format=form, data=data)))


def rvl(values):
    pixels, numbers, last = values.ravel().tolist(), [], 0
    while pixels:
        zeros = next((at for at, each in enumerate(pixels) if each), len(pixels))
        end = next((at for at in range(zeros, len(pixels)) if not pixels[at]), len(pixels))
        numbers += [zeros, end - zeros]
        for each in pixels[zeros:end]:
            numbers.append(2 * (each - last) if each >= last else 2 * (last - each) - 1)
            last = each
        pixels = pixels[end:]
    digits = [f"{number:o}"[::-1] for number in numbers]
    text = "".join("".join(f"{int(e) + 8:x}" for e in each[:-1]) + each[-1] for each in digits)
    words = [int(text[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(text), 8)]
    return struct.pack(f"<{2 + len(words)}I", *values.shape[::-1], *words)


def inverse_depth(encode):
    scale, offset = 100 * 101, 1 - 100 * 101 / 10
    inverse = np.where(MILLIMETRES > 0, scale / (MILLIMETRES.clip(1) / 1000) + offset, 0)
    return struct.pack("<i2f", 0, scale, offset) + encode(inverse.astype(np.uint16))


def observed(folder, *images, **term):
    """What the policy gets from the last of them, or why nothing."""
    robot, terms = arm(folder), [{"term": "camera", "size": [2, 2, 1]} | term]
    runner = Runner(robot, arm_policy(folder, robot, np.zeros((4, 2)), observations=terms), PERIOD)
    for tick, image in enumerate(images, 1):
        now = tick * 200 * MS
        runner.hub.add("camera", image._replace(stamp=now), now)
        runner.hub.add("joint_states", joints(now), now)
        proposal = runner.tick(now, now)
    return proposal.note if proposal.command is None else runner.policy.network.observer.commit()[0]


DEPTHS = {
    "16UC1": lambda: raw("16UC1", MILLIMETRES),
    "big-endian and padded": lambda: raw("16UC1", MILLIMETRES.astype(">u2"), 3),
    "mono16": lambda: raw("mono16", MILLIMETRES),
    "32FC1 with 0": lambda: raw("32FC1", (MILLIMETRES / 1000).astype(">f4"), 4),
    "32FC1 with NaN": lambda: raw("32FC1", np.array([[4, math.nan], [1.5, math.inf]], "f4")),
    "png": lambda: compressed("16UC1; png compressed ", saved(MILLIMETRES, "PNG")),
    "bare png": lambda: compressed("png", saved(MILLIMETRES, "PNG")),
    "compressedDepth": lambda: compressed("16UC1; compressedDepth", bytes(12) + saved(MILLIMETRES, "PNG")),
    "rvl": lambda: compressed("16UC1; compressedDepth rvl", bytes(12) + rvl(MILLIMETRES)),
    "inverse": lambda: compressed("32FC1; compressedDepth png", inverse_depth(lambda e: saved(e, "PNG"))),
    "inverse rvl": lambda: compressed("32FC1; compressedDepth rvl", inverse_depth(rvl)),
}


@pytest.mark.parametrize("form", DEPTHS)
def test_every_form_of_depth_gives_the_same_metres(tmp_path, form):
    assert observed(tmp_path, DEPTHS[form](), max_range=5) == pytest.approx([4, 5, 1.5, 5], abs=0.003)


def test_a_hole_is_what_the_contract_says_and_a_blind_camera_is_unknown(tmp_path):
    image, near = raw("16UC1", MILLIMETRES), raw("32FC1", np.full((2, 2), -np.inf, "f4"))
    assert observed(tmp_path, image, max_range=5, no_return=-1) == pytest.approx([4, -1, 1.5, 5])
    assert observed(tmp_path, near, max_range=5).tolist() == [0] * 4
    assert "`max_range` or `no_return`" in observed(tmp_path, image)
    assert "no pixel" in observed(tmp_path, raw("16UC1", 0 * MILLIMETRES), max_range=5)
    assert observed(tmp_path, raw("mono16", MILLIMETRES)) == pytest.approx(MILLIMETRES.ravel() / 65535)


@pytest.mark.parametrize(
    ("form", "data"),
    [
        ("jpeg", saved(COLOURS, "JPEG")),
        ("rgb8; jpeg compressed bgr8", saved(COLOURS, "JPEG")),
        ("rgb8; jpeg compressed rgb8", saved(COLOURS[:, :, ::-1], "JPEG")),
        ("bgra8; png compressed bgr8", saved(np.dstack([COLOURS, COLOURS[:, :, 0]]), "PNG")),
    ],
    ids=["jpeg", "from BGR", "from RGB", "png"],
)
def test_compressed_colours_are_rgb(form, data):
    assert compressed(form, data).unpack().pixels * 255 == pytest.approx(COLOURS, abs=3)


def _claiming(side):
    png = saved(MILLIMETRES, "PNG")
    header = b"IHDR" + struct.pack(">2I", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("form", "data", "cause"),
    [
        ("png", _claiming(60_000), "60000 x 60000 pixels"),
        ("16UC1; compressedDepth rvl", bytes(12) + struct.pack("<3I", 10**5, 10**5, 0), "100000 x 100000"),
        ("h264", b"\0\0\0\1", "neither a JPEG nor a PNG"),
        ("16UC1; compressedDepth", b"", "cut off"),
        ("16UC1; jpeg compressed mono8", saved(COLOURS[:, :, 0], "JPEG"), "lost its meaning"),
        ("bayer_rggb8; jpeg compressed mono8", saved(COLOURS[:, :, 0], "JPEG"), "lost its meaning"),
    ],
    ids=["huge png", "huge rvl", "video", "empty", "depth as jpeg", "bayer"],
)
def test_an_unusable_picture_is_refused_before_it_is_decoded(form, data, cause):
    with pytest.raises(Unreadable, match=cause):
        compressed(form, data)


def test_rvl_returns_any_picture_and_damage_raises_only_unreadable():
    numbers, damage = np.random.default_rng(0), random.Random(0)
    for _ in range(60):
        values = (numbers.integers(0, 65536, (5, 7)) * (numbers.random((5, 7)) < damage.random())).astype(
            "u2"
        )
        forms = {"16UC1; compressedDepth rvl": bytes(12) + rvl(values), "png": saved(values, "PNG")}
        pixels = compressed(*next(iter(forms.items()))).unpack().pixels
        assert np.rint(np.nan_to_num(pixels[:, :, 0]) * 1000).tolist() == values.tolist()
        for form, data in (forms | {"jpeg": saved(COLOURS, "JPEG")}).items():
            at = damage.randrange(len(data))
            for broken in (data[:at], data[:at] + damage.randbytes(1) + data[at + 1 :]):
                try:
                    assert compressed(form, broken).unpack().pixels.ndim == 3
                except Unreadable:
                    continue


def test_a_damaged_frame_is_a_lost_one(tmp_path):
    good, cut = DEPTHS["png"](), compressed("png", saved(MILLIMETRES, "PNG")[:48])
    assert observed(tmp_path, good, cut, max_range=5) == pytest.approx([4, 5, 1.5, 5])
    assert "its picture is damaged" in observed(tmp_path, good, cut, cut, cut, max_range=5)


def test_only_the_frames_that_a_policy_reads_are_decoded(tmp_path):
    robot, decoded = arm(tmp_path), []
    hubs = SensorHub(robot, ["camera"]), SensorHub(robot, [], optional=["camera"])
    for hub in hubs:
        for stamp in (1, 2, 3):
            hub.add("camera", PackedImage(stamp, lambda stamp=stamp: decoded.append(stamp)), stamp)
        hub.current(4)
        hub.current(5)
    assert decoded == [3]


def cloud(points, order="<", kind="f4", rows=1, names="xyz"):
    record = np.dtype([("rgb", "u1"), *((name, order + kind) for name in names[::-1]), ("more", "u2")])
    values = np.zeros(len(points), record)
    for name, column in zip(names, np.transpose(points), strict=True):
        values[name] = column
    datatype = PointField.FLOAT32 if kind == "f4" else PointField.FLOAT64
    fields = [PointField(name=e, offset=record.fields[e][1], datatype=datatype, count=1) for e in names]
    lines = [each.tobytes() + bytes(5 * (rows > 1)) for each in values.reshape(rows, -1)]
    size = {
        "height": rows,
        "width": len(points) // rows,
        "point_step": record.itemsize,
        "row_step": len(lines[0]),
    }
    return PointCloud2(fields=fields, is_bigendian=order == ">", data=b"".join(lines), **size)


@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"kind": "f8"}, {"rows": 2}])
def test_a_cloud_gives_its_known_points_in_any_layout(layout):
    message = cloud([(1, 2, 3), (1, 2, math.nan), (0, 0, 1e9), (4, 5, 6)], **layout)
    assert reader_for("height_map")(serialize_message(message)).points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_points_that_a_driver_left_at_zero_are_no_ground():
    for zeros, kept in ((1, 2), (3, 1)):
        message = cloud([(1, 2, 0), *[(0, 0, 0)] * zeros])
        assert len(reader_for("height_map")(serialize_message(message)).points) == kept


def test_a_cloud_with_no_height_or_the_wrong_size_is_unreadable():
    short = cloud([(1, 2, 3)])
    short.width = 2
    for message, cause in ((cloud([(1, 2, 3)], names="xyh"), "no field `z`"), (short, "does not match")):
        with pytest.raises(Unreadable, match=cause):
            reader_for("height_map")(serialize_message(message))


@pytest.mark.parametrize("frame", ["", "map", "odom", "a/odom"])
@pytest.mark.parametrize("count", [0, 3])
def test_rclpy_reads_the_cloud_that_we_write(frame, count):
    points = np.arange(3 * count, dtype=np.float32).reshape(-1, 3)
    message = deserialize_message(write_cloud(CloudSample(7, frame, points)), PointCloud2)
    again = reader_for("height_map")(serialize_message(message))
    assert (again.stamp, again.frame, again.points.tolist()) == (7, frame, points.tolist())
    assert message.is_dense
