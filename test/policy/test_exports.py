"""Networks as exporters leave them: each runs rightly or is refused by name, at import and at every load."""

import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.network import import_network
from sim2real_ros.policy.behaviour import behaviour_sha256
from sim2real_ros.policy.bundle import Lineage, bundle_bytes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.robot.commands import POSITION
from sim2real_ros.robot.state import RobotState
from support.files import arm, write_yaml

WEIGHTS = np.array([[1.0, 2.0], [3.0, 4.0]])
MEAN = make_node("MatMul", ["obs", "weights"], ["mean"])
PLAIN = (make_node("MatMul", ["obs", "weights"], ["action"]),)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1000\n"


def value(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def model_of(nodes=PLAIN, shape=(1, 2), outputs=("action",), number=np.float32, functions=(), **constants):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(number))
    constants = {"weights": WEIGHTS.astype(number)} | constants
    tensors = [numpy_helper.from_array(np.asarray(each), name) for name, each in constants.items()]
    results = [value(name, None, kind) for name in outputs]
    graph = helper.make_graph(nodes, "test", [value("obs", shape, kind)], results, tensors)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ours", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8, functions=functions)


def saved(folder, model, **options):
    onnx.save(model, folder / "net.onnx", **options)
    return folder / "net.onnx"


def load(folder, model="net.onnx", **changes):
    contract = {"format": 1, "name": "net", "model": model, "rate": 50, "joints": ["shoulder", "elbow"]}
    contract["observations"] = [{"term": "joint_position"}]
    contract["actions"] = [{"type": "position", "kp": 1, "kd": 1}]
    return load_policy(write_yaml(folder / "net.yaml", contract | changes), arm(folder))


def targets(policy):
    return policy.act(RobotState(np.array([0.5, 0.25]), np.zeros(2), np.zeros(2)))[POSITION].tolist()


def assert_refused(folder, words, name="net.onnx"):
    with pytest.raises(InputError, match=words):
        import_network(folder / name, None)
    with pytest.raises(InputError, match=words):
        load(folder, name)


def noisy(operator, *inputs, **attributes):
    noise = make_node(operator, inputs, ["noise"], **attributes)
    return [MEAN, noise, make_node("Add", ["mean", "noise"], ["action"])]


def test_a_state_that_comes_out_before_the_action(tmp_path):
    model = model_of([make_node("Add", ["obs", "h_in"], ["h_out"]), *PLAIN], outputs=())
    model.graph.input.append(value("h_in", (1, 2)))
    model.graph.output.extend(value(name, (1, 2)) for name in ("h_out", "action"))
    network = import_network(saved(tmp_path, model), None)
    assert (network.outputs, network.recurrent) == ({"action": 2}, [("h_in", "h_out")])


def branch(operator):
    return helper.make_graph([make_node(operator, ["mean"], [operator])], operator, [], [value(operator)])


def dropout(training):
    nodes = [MEAN, make_node("Dropout", ["mean", "ratio", "training"], ["action"])]
    return model_of(nodes, ratio=np.float32(0.01), training=training)


SAMPLE = helper.make_function(
    "ours",
    "Sample",
    ["x"],
    ["y"],
    [make_node("RandomNormalLike", ["x"], ["y"])],
    [helper.make_opsetid("", 17)],
)
RANDOM = {
    "RandomNormalLike": model_of(noisy("RandomNormalLike", "mean")),
    "RandomNormal": model_of(noisy("RandomNormal", shape=[1, 2], seed=1.0)),
    "RandomUniform": model_of(noisy("RandomUniform", shape=[1, 2])[::-1]),
    "Bernoulli": model_of(noisy("Bernoulli", "mean")),
    "RandomUniformLike": model_of(
        noisy("If", "yes", then_branch=branch("RandomUniformLike"), else_branch=branch("Abs")), yes=True
    ),
    "samples at random": model_of(noisy("Sample", "mean", domain="ours"), functions=[SAMPLE]),
    "Dropout in training mode": dropout(True),
}


@pytest.mark.parametrize("cause", RANDOM)
def test_sampling_is_refused_by_name(tmp_path, cause):
    saved(tmp_path, RANDOM[cause])
    assert_refused(tmp_path, cause)


def test_chance_that_does_not_reach_the_action_is_harmless(tmp_path):
    saved(tmp_path, dropout(False))
    assert targets(load(tmp_path)) == [1.25, 2.0]
    nodes = [*noisy("RandomNormalLike", "mean"), make_node("Identity", ["mean"], ["deterministic_action"])]
    path = saved(tmp_path, model_of(nodes, outputs=("action", "deterministic_action")))
    assert next(iter(import_network(path, None).outputs)) == "deterministic_action"
    assert targets(load(tmp_path, output="deterministic_action")) == [1.25, 2.0]


@pytest.mark.parametrize(
    ("shape", "number"),
    [((64, 2), np.float32), ((2,), np.float32), (("n",), np.float32), ((1, 2), np.float16), ((3, 2), float)],
)
def test_batches_ranks_and_number_types_give_the_same_action(tmp_path, shape, number):
    path = saved(tmp_path, model_of(shape=shape, number=number))
    assert targets(load(tmp_path)) == [1.25, 2.0]
    imported = import_network(path, 2)
    assert (imported.inputs, imported.outputs) == ({"obs": 2}, {"action": 2})
    assert onnx.load_from_string(imported.onnx).graph.input[0].type.tensor_type.shape.dim[0].dim_value <= 2
    path.write_bytes(imported.onnx)
    assert targets(load(tmp_path, references=imported.references)) == [1.25, 2.0]


def test_a_batch_that_is_built_into_the_graph_is_filled(tmp_path):
    nodes = [MEAN, make_node("Reshape", ["mean", "size"], ["action"])]
    path = saved(tmp_path, model_of(nodes, (8, 2), size=[8, 2]))
    assert targets(load(tmp_path, references=import_network(path, None).references)) == [1.25, 2.0]


def test_rows_that_act_on_each_other_are_no_batch(tmp_path):
    nodes = [MEAN, make_node("CumSum", ["mean", "axis"], ["action"])]
    saved(tmp_path, model_of(nodes, (4, 2), axis=0))
    with pytest.raises(InputError, match="history: 4"):
        load(tmp_path)


@pytest.mark.parametrize("names", [("value", "action_log_std", "mu"), ("out0", "out1", "out2")])
def test_the_action_is_found_among_a_value_and_a_deviation(tmp_path, names):
    nodes = [make_node("ReduceSum", ["obs"], names[:1]), make_node("Identity", ["spread"], names[1:2])]
    nodes.append(make_node("MatMul", ["obs", "weights"], names[2:]))
    path = saved(tmp_path, model_of(nodes, outputs=names, spread=np.ones((1, 2), np.float32)))
    assert next(iter(import_network(path, None).outputs)) == names[2]


def test_newer_versions_are_named(tmp_path):
    model = model_of()
    model.ir_version = 99
    saved(tmp_path, model)
    assert_refused(tmp_path, r"IR version 99, and onnxruntime .* up to \d+")
    model.ir_version, model.opset_import[0].version = 8, 99
    saved(tmp_path, model)
    assert_refused(tmp_path, "opset 99, and onnxruntime")


def with_second_file(folder, location="net.onnx.data"):
    (folder / location).parent.mkdir(exist_ok=True)
    constant = make_node("Constant", [], ["zero"], value=numpy_helper.from_array(np.zeros(2, np.float32)))
    model = model_of([MEAN, constant, make_node("Add", ["mean", "zero"], ["action"])])
    options = {"location": location, "size_threshold": 0, "convert_attribute": True}
    return saved(folder, model, save_as_external_data=True, **options), folder / location


@pytest.mark.parametrize("location", ["net.onnx.data", "w", "weights/all.bin"])
def test_a_second_file_is_part_of_the_import_the_hashes_and_the_bundle(tmp_path, location):
    path, weights = with_second_file(tmp_path, location)
    policy, imported = load(tmp_path), import_network(path, None)
    before = policy.hashes(), behaviour_sha256(policy)
    (tmp_path / "net.s2r").write_bytes(bundle_bytes(policy.files(), arm(tmp_path), Lineage(format=1)))
    weights.write_bytes(bytes(weights.stat().st_size))
    changed = load(tmp_path)
    assert changed.hashes() != before[0]
    assert behaviour_sha256(changed) != before[1]
    weights.unlink()
    path.write_bytes(imported.onnx)
    assert targets(load_policy(tmp_path / "net.s2r", arm(tmp_path))) == targets(load(tmp_path)) == [1.25, 2.0]


def test_what_is_wrong_with_a_second_file_is_named(tmp_path):
    path, weights = with_second_file(tmp_path)
    whole = weights.read_bytes()
    for content, words in ((whole[:-1], "is cut off: it has 23 of 24"), (LFS, "Git LFS pointer")):
        weights.write_bytes(content)
        assert_refused(tmp_path, f"net.onnx.data, which .*{words}")
    (tmp_path / "walk.onnx").write_bytes(path.read_bytes())
    (tmp_path / "walk.onnx.data").write_bytes(whole)
    assert_refused(tmp_path, "may be another model's", "walk.onnx")
    weights.unlink()
    assert_refused(tmp_path, "net.onnx.data, which is missing")
    assert_refused(tmp_path, "If walk.onnx.data is that file", "walk.onnx")
    path.write_bytes(path.read_bytes().replace(b"net.onnx.data", b"../other.data"))
    assert_refused(tmp_path, "outside its folder")


def archive(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        for name in names:
            file.writestr(name, b"")
    return stream.getvalue()


NO_NETWORKS = {
    "Git LFS pointer": LFS,
    "training checkpoint": archive("model_500/data.pkl"),
    "a training checkpoint": pickle.dumps({"weights": [1]}),
    "Stable-Baselines3": archive("data", "policy.pth"),
    "cut off": archive("policy/constants.pkl")[:-9],
    "Is it cut off": model_of().SerializeToString()[:-30],
    "safetensors": b'\x02\0\0\0\0\0\0\0{"a":1}',
    "web page": b"\n\n<!DOCTYPE html>",
    "is empty": b"",
}


@pytest.mark.parametrize("words", NO_NETWORKS)
@pytest.mark.parametrize("name", ["net.onnx", "net.pt"])
def test_a_file_that_is_no_network_is_named_by_its_content(tmp_path, name, words):
    (tmp_path / name).write_bytes(NO_NETWORKS[words])
    assert_refused(tmp_path, words, name)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(RANDOM)), st.integers(0, 400), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, place, junk):
    data = RANDOM[name].SerializeToString()
    held = {"net.onnx": data[:place] + junk + data[place + len(junk) :]}
    try:
        found = OnnxFile(tmp_path_factory.getbasetemp() / "net.onnx", held).random_outputs()
    except InputError as error:
        found = {"net.onnx": str(error)}
    assert len(found) <= 1
