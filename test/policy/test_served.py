"""A contract with a `server`, against servers that share no code with it."""

import contextlib

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.api import InputError, Unobservable
from sim2real_ros.files.locations import locate
from sim2real_ros.loop.runner import Runner
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.served.arrays import packed, unpacked
from sim2real_ros.robot.samples import ImageSample, PackedImage
from sim2real_ros.workflows.check import check_timing
from sim2real_ros.workflows.promote import make_bundle
from support.files import arm, write_yaml
from support.samples import state
from support.servers import Server
from support.suites import evaluated

PROTOCOLS = ("openpi", "gr00t", "gr00t_n1.6", "gr00t_n1.5")
TWO = PROTOCOLS[:2]
HERE = state((0.25, 0.5))


def doubled(observation):
    return {"actions": np.tile(2 * observation["state"], (3, 1))}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda protocol, infer=doubled, port=0: stack.enter_context(
            contextlib.closing(Server(protocol, infer, port))
        )


def served(folder, keys, **changes):
    contract = {"format": 1, "name": "served", "rate": 50, "joints": ["shoulder", "elbow"], "server": keys}
    contract |= {"observations": [{"term": "joint_position"}], "actions": [{"type": "effort"}]} | changes
    return load_policy(write_yaml(folder / "served.yaml", contract), arm(folder, cameras={"top": {}}))


def fault_of(policy):
    with pytest.raises(Unobservable) as caught:
        policy.act(HERE)
    return str(caught.value)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_with_no_further_keys_it_is_sent_the_state_and_answers_actions(tmp_path, serve, protocol):
    policy = served(tmp_path, (server := serve(protocol)).keys)
    assert server.heard == []
    assert policy.act(HERE)[2].tolist() == [0.5, 1]
    assert policy.act(state((0.5, 0)))[2].tolist() == [1, 0]
    assert (server.heard[0]["state"].dtype, list(server.heard[0])) == (np.float32, ["state"])
    policy.reset(), policy.act(HERE)
    assert server.resets == (2 if protocol in ("gr00t", "gr00t_n1.6") else 0)


@pytest.mark.parametrize("protocol", TWO)
def test_nested_inputs_an_image_a_prompt_and_an_answer_in_parts(tmp_path, serve, protocol):
    server = serve(
        protocol, lambda _: {"hand": np.full((1, 4, 1), 2.0), "arm": np.ones((1, 4, 1), np.float16)}
    )
    image = {
        "term": "camera",
        "camera": "top",
        "input": "top",
        "size": [2, 3, 3],
        "layout": "hwc",
        "scale": 255,
    }
    inputs = {
        "top": {"key": ["video", "front"], "shape": [1, 1, 2, 3, 3]},
        "state": {"key": ["state", "arm"], "shape": [1, 1, 2]},
        "prompt": {"key": ["language", "annotation.human.task"], "shape": [1, 1]},
    }
    keys = {"observations": [image, {"term": "joint_position"}], "inputs": inputs, "prompt": {"text": "lift"}}
    policy = served(tmp_path, server.keys | {"actions": ["arm", "hand"]}, chunk={"length": 4}, **keys)
    grey = PackedImage(0, lambda: ImageSample(0, np.full((2, 3, 3), 0.2, np.float32)))
    assert policy.act(state((0.25, 0.5), cameras={"top": grey}))[2].tolist() == [1, 2]
    (heard,) = server.heard
    assert (heard["language"], heard["state"]["arm"].tolist()) == (
        {"annotation.human.task": [["lift"]]},
        [[[0.25, 0.5]]],
    )
    assert (heard["video"]["front"].dtype, heard["video"]["front"].shape) == (np.uint8, (1, 1, 2, 3, 3))
    assert set(heard["video"]["front"].flat) == {51}


@pytest.mark.parametrize("protocol", TWO)
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("nan", "wrong_server: .* answered NaN"),
        ("shape", r"wrong_server: .* answered \[3, 1\], and the contract takes some rows of 2"),
        ("rubbish", "wrong_server: .* no answer of"),
        ("pickle", "wrong_server: .* not one of numbers"),
        ("error", "wrong_server: .* KeyError: 'image'"),
        ("large", "more than 4194304 bytes"),
        ("frozen", "server_slow: .* in 0.5 s"),
    ],
)
def test_a_fault_is_named_and_no_step_is_played_after_it(tmp_path, serve, protocol, fault, said):
    policy = served(tmp_path, (server := serve(protocol)).keys | {"timeout": 0.5})
    policy.act(HERE)
    server.fault = fault
    for _ in range(2):
        with pytest.raises(Unobservable, match=said):
            policy.act(HERE)


@pytest.mark.parametrize("protocol", TWO)
def test_a_server_that_is_gone_restarted_and_back(tmp_path, serve, protocol):
    policy = served(tmp_path, (first := Server(protocol, doubled)).keys)
    policy.act(HERE)
    first.close()
    second = Server(protocol, doubled, first.port)
    assert {fault_of(policy).partition(":")[0] for _ in range(25)} == {"server_restarted"}
    assert policy.act(HERE)[2].tolist() == [0.5, 1]
    second.close()
    assert fault_of(policy).startswith("server_lost")
    assert fault_of(served(tmp_path, first.keys)).startswith("server_lost")


@pytest.mark.parametrize("protocol", TWO)
def test_a_bundle_pins_the_metadata_and_the_answers_also_of_a_model_that_samples(tmp_path, serve, protocol):
    random, gain = np.random.default_rng(0), [2.0]
    server = serve(
        protocol, lambda seen: {"actions": gain[0] * seen["state"] + random.normal(0, 0.01, (8, 2))}
    )
    robot, path = arm(tmp_path), tmp_path / "a.s2r"
    make_bundle(robot.path, served(tmp_path, server.keys).path, path)
    for _ in range(5):
        assert load_policy(path, robot).act(HERE)[2] == pytest.approx([0.5, 1], abs=0.05)
    gain[0] = 2.5
    assert "off its pinned answers" in fault_of(load_policy(path, robot))
    gain[0], server.metadata = 2.0, {"v": 2}
    assert 'has {"v": 2} in its metadata, where {"v": 1} was pinned' in fault_of(load_policy(path, robot))


def test_references_are_checked_on_connecting_and_a_bundle_needs_its_server(tmp_path, serve):
    server = Server("openpi", doubled)
    policy = served(tmp_path, server.keys, references=[{"input": [1, 2], "output": [2, 4.1] * 3}])
    assert "off `references[0]` by 0.1" in fault_of(policy)
    server.close()
    with pytest.raises(InputError, match="Start the server"):
        make_bundle(tmp_path / "arm.yaml", policy.path, tmp_path / "a.s2r")


def test_it_sends_its_key_and_goes_through_no_proxy(tmp_path, serve, monkeypatch):
    server, proxy = serve("openpi"), serve("openpi")
    for name in ("ws_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", ""), monkeypatch.setenv("OUR_KEY", "secret")
    served(tmp_path, server.keys | {"api_key_variable": "OUR_KEY"}).act(HERE)
    assert server.headers["Authorization"] == "Api-Key secret"


@pytest.mark.parametrize(
    ("server", "changes", "message"),
    [
        ({"address": "127.0.0.1:8000"}, {}, "Write ws://HOST:PORT"),
        ({"protocol": "gr00t"}, {}, "Write tcp://HOST:PORT"),
        ({"api_key_variable": "NOT_SET_ANYWHERE"}, {}, "is not set"),
        ({}, {"model": "a.onnx"}, "both `model` and `server`"),
        ({}, {"server": None}, "lacks `model`"),
        ({}, {"inputs": {"stat": {}}}, "inputs.stat.*state"),
        ({}, {"inputs": {"state": {"shape": [3]}}}, "holds 3 values"),
        ({}, {"prompt": {}, "inputs": {"prompt": {"key": ["state", "text"]}}}, "meet at the `key`"),
    ],
)
def test_a_mistake_in_the_contract_is_named(tmp_path, server, changes, message):
    with pytest.raises(InputError, match=message):
        served(tmp_path, {"protocol": "openpi", "address": "ws://127.0.0.1:1"} | server, **changes)


@given(st.sampled_from(PROTOCOLS), st.integers(0, 200), st.binary(max_size=3))
def test_a_damaged_message_is_read_or_refused_and_nothing_else(protocol, place, noise):
    whole = packed({"actions": np.arange(6.0).reshape(3, 2)}, protocol)
    assert unpacked(whole)["actions"].tolist() == [[0, 1], [2, 3], [4, 5]]
    with contextlib.suppress(ValueError):
        unpacked(whole[: place % len(whole)] + noise + whole[place % len(whole) + len(noise) :])


def test_a_new_prompt_discards_the_queue_and_an_empty_one_is_not_the_contracts(tmp_path, serve):
    policy = served(tmp_path, (server := serve("openpi")).keys, chunk={"length": 3}, prompt={"text": "lift"})
    for policy.prompt in (None, None, "drop"):
        policy.act(HERE)
    assert [each["prompt"] for each in server.heard] == ["lift", "drop"]
    policy.prompt = ""
    assert "it has no prompt" in fault_of(policy)


def test_an_injected_inference_time_over_the_time_out_is_a_slow_server(tmp_path, serve):
    policy = served(tmp_path, serve("openpi").keys | {"timeout": 0.5})
    Runner(arm(tmp_path), policy, policy.period).chunks.slow_down(0.6, 0, 0)
    for _ in range(26):
        with contextlib.suppress(Unobservable):
            policy.act(HERE)
    assert fault_of(policy).startswith("server_slow")


@pytest.mark.parametrize(
    ("chunk", "said"), [(None, "allow 230 ms"), ({"length": 24, "wait": True}, "1000 ms")]
)
def test_check_allows_a_server_the_time_that_its_answers_last(tmp_path, serve, chunk, said):
    server = serve("openpi", lambda _: {"actions": np.zeros((24, 2))})
    policy = served(tmp_path, server.keys, chunk=chunk, actions=[{"type": "position", "kp": 1, "kd": 1}])
    assert said in check_timing(arm(tmp_path), policy).text


def test_a_gate_names_a_server_that_is_down_before_it_runs(tmp_path):
    keys = (server := Server("openpi", doubled)).keys
    server.close()
    contract = yaml.safe_load(locate("balancer/v3", "policies").read_text()) | {"model": None, "server": keys}
    suite = write_yaml(
        tmp_path / "suite.yaml",
        {"format": 1, "name": "s", "scenarios": [{"scenario": "balancer/nudge", "class": "golden"}]},
    )
    with pytest.raises(InputError, match=r"server_lost.*Start the server"):
        evaluated(suite, policy=str(write_yaml(tmp_path / "p.yaml", contract)))
