"""Named cameras, inputs of any type, and prompts."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from sim2real_ros.api import InputError, Unobservable
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.samples import ImageSample, PackedImage
from support.files import arm, arm_policy, write_yaml
from support.samples import MS, joints, state

PHOTO = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
CAMERAS = {"top": {}, "wrist": {"topic": "hand/image"}}
TOP = {"term": "camera", "camera": "top"}


def packed(pixels, stamp=0):
    return PackedImage(stamp, lambda: ImageSample(stamp, np.asarray(pixels, np.float32) / 255))


def seen():
    return state(cameras={"top": packed(PHOTO), "wrist": packed(255 - PHOTO)})


def observed(folder, *terms, cameras=CAMERAS):
    width = sum(np.prod(each["size"]) for each in terms)
    policy = arm_policy(folder, arm(folder, cameras=cameras), np.zeros((width, 2)), observations=list(terms))
    return policy.observe(seen())[0]


def resized(height, width, how):
    return np.asarray(Image.fromarray(PHOTO).resize((width, height), how))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"size": [30, 40, 3], "camera": "wrist"}, 255 - PHOTO),
        ({"size": [10, 20, 3], "crop": [5, 2, 10, 20]}, PHOTO[5:15, 2:22]),
        ({"size": [30, 40, 3], "channel_order": "bgr"}, PHOTO[:, :, ::-1]),
        ({"size": [30, 40, 3], "flip": "both"}, np.rot90(PHOTO, 2)),
        ({"size": [10, 20, 3], "crop": [5, 2, 10, 20], "flip": "rows"}, np.flipud(PHOTO[5:15, 2:22])),
        ({"size": [10, 10, 3], "resize": "bilinear"}, resized(10, 10, Image.BILINEAR)),
        ({"size": [15, 20, 3], "resize": "area"}, resized(15, 20, Image.BOX)),
        (
            {"size": [20, 20, 3], "resize": "pad"},
            np.pad(resized(15, 20, Image.BILINEAR), ((2, 3), (0, 0), (0, 0))),
        ),
        ({"size": [30, 40, 3], "mean": [0.5, 0, 1], "std": [1, 2, 4]}, (PHOTO - [127.5, 0, 255]) / [1, 2, 4]),
    ],
)
def test_an_image_is_prepared_as_its_term_says(tmp_path, keys, expected):
    assert observed(tmp_path, TOP | {"layout": "hwc"} | keys) * 255 == pytest.approx(
        expected.ravel(), abs=1e-3
    )
    assert observed(tmp_path, TOP | keys) * 255 == pytest.approx(
        expected.transpose(2, 0, 1).ravel(), abs=1e-3
    )


def test_a_second_camera_is_not_taken_for_the_first(tmp_path):
    plain = {"term": "camera", "size": [2, 2, 3]}
    with pytest.raises(InputError, match="two `camera` terms read the same image"):
        observed(tmp_path, plain, plain, cameras=None)
    with pytest.raises(InputError, match="`camera` is missing"):
        observed(tmp_path, plain)
    with pytest.raises(InputError, match=r"`writs`.*wrist"):
        observed(tmp_path, plain | {"camera": "writs"})
    with pytest.raises(InputError, match="another camera too"):
        arm(tmp_path, cameras={"a": {}, "b": {"topic": "cameras/a/image_raw"}})
    with pytest.raises(Unobservable, match="`crop` is outside"):
        observed(tmp_path, plain | TOP | {"crop": [0, 0, 31, 40]})


def test_images_are_matched_in_time_or_not_used(tmp_path):
    hub = SensorHub(arm(tmp_path, cameras=CAMERAS), {"camera/top", "camera/wrist"})
    for stamp in range(1000, 1200, 33):
        hub.add("camera/top", packed(PHOTO, stamp * MS), 0)
    assert hub.current(0).cameras["top"] == "no image of `wrist` yet"
    hub.add("camera/wrist", packed(PHOTO, 1070 * MS), 0)
    assert {name: each.stamp // MS for name, each in hub.current(0).cameras.items()} == {
        "top": 1066,
        "wrist": 1070,
    }
    hub.add("camera/wrist", packed(PHOTO, 9000 * MS), 0)
    assert "their clocks may differ" in hub.current(0).cameras["top"]


def typed_policy(folder, inputs, nodes, terms, **keys):
    """Its nodes make `a` and `b`, whose sums are the two actions."""
    for name in "ab":
        nodes += [helper.make_node("Cast", [name], [f"{name}1"], to=TensorProto.FLOAT)]
        nodes += [helper.make_node("Flatten", [f"{name}1"], [f"{name}2"], axis=0)]
        nodes += [helper.make_node("ReduceSum", [f"{name}2"], [f"{name}3"])]
    nodes.append(helper.make_node("Concat", ["a3", "b3"], ["action"], axis=1))
    given = [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()]
    graph = helper.make_graph(
        nodes, "g", given, [helper.make_tensor_value_info("action", TensorProto.FLOAT, [1, 2])]
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9), folder / "m.onnx"
    )
    contract = {"format": 1, "name": "p", "model": "m.onnx", "rate": 50, "joints": ["shoulder", "elbow"]}
    contract |= {"observations": terms, "actions": [{"type": "effort"}]} | keys
    return load_policy(write_yaml(folder / "p.yaml", contract), arm(folder, cameras=CAMERAS))


BYTES = TOP | {"input": "a", "size": [30, 40, 3], "layout": "hwc", "scale": 255}
IMAGE, TOKENS = (TensorProto.UINT8, ["n", "h", "w", 3]), (TensorProto.INT64, [1, "n"])


def test_bytes_of_an_open_size_and_integers(tmp_path):
    policy = typed_policy(
        tmp_path,
        {"a": IMAGE, "b": TOKENS},
        [],
        [BYTES, {"term": "constant", "values": [7, 50256], "input": "b"}],
    )
    assert policy.act(seen())[2].tolist() == [PHOTO.sum(), 50263]


@pytest.mark.parametrize(
    ("changes", "message"), [({"scale": 1}, "Add `scale: 255`"), ({"layout": "chw"}, "`size` or `layout`")]
)
def test_an_image_that_does_not_fit_its_input_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        typed_policy(
            tmp_path, {"a": IMAGE, "b": TOKENS}, [], [BYTES | changes, {"term": "last_action", "input": "b"}]
        )


def test_a_prompt_as_tokens(tmp_path):
    prompt = {"input": "b", "text": "lift", "tokens": {"lift": [1, 2], "put down": [3, 4, 5]}}
    policy = typed_policy(tmp_path, {"a": IMAGE, "b": TOKENS}, [], [BYTES], prompt=prompt)
    assert policy.act(seen())[2, 1] == 3
    policy.prompt = "put down"
    assert policy.act(seen())[2, 1] == 12
    policy.prompt = "dance"
    with pytest.raises(Unobservable, match="'dance' is not among"):
        policy.act(seen())


def test_a_prompt_as_text(tmp_path):
    inputs = {"a": IMAGE, "prompt": (TensorProto.STRING, [1])}
    lookup = helper.make_tensor("word", TensorProto.STRING, [1], ["größer".encode()])

    def nodes():
        return [
            helper.make_node("Constant", [], ["word"], value=lookup),
            helper.make_node("Equal", ["prompt", "word"], ["b"]),
        ]

    with pytest.raises(InputError, match=r"Add `prompt: \{input: prompt\}`"):
        typed_policy(tmp_path, inputs, nodes(), [BYTES])
    policy = typed_policy(tmp_path, inputs, nodes(), [BYTES], prompt={})
    with pytest.raises(Unobservable, match="no prompt"):
        policy.act(seen())
    policy.prompt = "größer"
    assert policy.act(seen())[2, 1] == 1


def test_images_that_are_all_equally_late_are_not_used(tmp_path):
    hub, now = (
        SensorHub(arm(tmp_path, cameras=CAMERAS), {"joint_states", "camera/top", "camera/wrist"}),
        9000 * MS,
    )
    hub.add("joint_states", joints(now, (0, 0)), now)
    for age, is_used in ((3000, False), (100, True)):
        for name in CAMERAS:
            hub.add(f"camera/{name}", packed(PHOTO, now - age * MS), now)
        image = hub.current(now).cameras["top"]
        assert isinstance(image, PackedImage) if is_used else "stamped 3.00 s before" in image
