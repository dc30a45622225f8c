"""Copies of a good policy that are of no use, or worse at following commands."""

import os
from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import helper, numpy_helper

from sim2real_ros.files.locations import locate

USELESS = ("zero", "constant", "half speed", "reversed", "noise")


def _read(reference):
    path = locate(reference, "policies")
    contract = yaml.safe_load(path.read_text(encoding="utf-8"))
    contract.pop("references", None)
    return contract | {"model": str(path.parent / os.path.expandvars(contract["model"]))}


def _write(contract, folder, name):
    path = Path(folder, f"{name.replace(' ', '_')}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(contract | {"name": name}, sort_keys=False), encoding="utf-8")
    return path


def at_speed(reference, share, folder, name):
    """It takes each command for `share` of what it is. One that reads none has its speed scaled."""
    contract = _read(reference)
    if term := next((each for each in contract["observations"] if each["term"] == "command"), None):
        term["scale"] = (share * np.array(term.get("scale", 1.0))).tolist()
    else:
        (action,) = contract["actions"]
        ends = sorted(share * action[key][0] for key in ("target_min", "target_max"))
        action["scale"], action["target_min"][0], action["target_max"][0] = [share, 1.0], *ends
    return _write(contract, folder, name)


def useless(reference, kind, folder):
    if share := {"half speed": 0.5, "reversed": -1.0}.get(kind):
        return at_speed(reference, share, folder, kind)
    # sin(gain * action + bias). With a large gain that is noise which repeats from run to run.
    gain, bias = {"zero": (0.0, 0.0), "constant": (0.0, 0.5), "noise": (1e4, 0.0)}[kind]
    contract = _read(reference)
    model = onnx.load(contract["model"])
    graph, action = model.graph, model.graph.output[0].name
    for node in graph.node:
        node.output[:] = ["sound" if each == action else each for each in node.output]
    for name, value in (("useless_gain", gain), ("useless_bias", bias)):
        graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), name))
    graph.node.append(helper.make_node("Mul", ["sound", "useless_gain"], ["scaled"]))
    graph.node.append(helper.make_node("Add", ["scaled", "useless_bias"], ["shifted"]))
    graph.node.append(helper.make_node("Sin", ["shifted"], [action]))
    path = _write(contract | {"model": f"{kind}.onnx"}, folder, kind)
    onnx.save(model, path.with_suffix(".onnx"))
    return path
