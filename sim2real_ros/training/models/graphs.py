"""Writes ONNX models with one input, `observation`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.robot.joints import Array

INPUT, OUTPUT = "observation", "output"
# Weights, with a row for each input, and biases.
Layer = tuple[Array, Array]


class Normalizer(NamedTuple):
    mean: Array
    scale: Array

    def apply(self, observations: Any) -> Array:
        return (observations - self.mean) / self.scale


class Graph:
    def __init__(self) -> None:
        self._onnx = library("onnx")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: object, **attributes: object) -> str:
        """An input is the name of a value, a list of indices, or numbers."""
        names = []
        for each in inputs:
            if not isinstance(each, str):
                array = np.asarray(each, dtype=np.int64 if isinstance(each, list) else np.float32)
                self._constants.append(self._onnx.numpy_helper.from_array(array, f"c{len(self._constants)}"))
            names.append(each if isinstance(each, str) else self._constants[-1].name)
        self._nodes.append(self._onnx.helper.make_node(kind, names, [f"n{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def layers(self, normalizer: Normalizer, layers: Sequence[Layer], between: str) -> str:
        value = self.op("Div", self.op("Sub", INPUT, normalizer.mean), normalizer.scale)
        for index, (weights, biases) in enumerate(layers):
            value = self.op("Gemm", self.op(between, value) if index else value, weights, biases)
        return value

    def model(self, inputs: dict[str, int | str], outputs: dict[str, tuple[str, int]]) -> bytes:
        """By name: each input's width, and each output's value and width."""
        helper, number = self._onnx.helper, self._onnx.TensorProto.FLOAT
        named = [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "sim2real",
            [helper.make_tensor_value_info(name, number, [1, width]) for name, width in inputs.items()],
            [helper.make_tensor_value_info(name, number, [1, width]) for name, (_, width) in outputs.items()],
            self._constants,
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
        return bytes(model.SerializeToString())


def dense_model(
    normalizer: Normalizer, layers: Sequence[Layer], squash: str | None, between: str = "Tanh"
) -> bytes:
    """`squash` brings the output into -1 to 1: `Tanh` or `Clip`."""
    graph = Graph()
    value = graph.layers(normalizer, layers, between)
    if squash:
        value = graph.op(squash, value, *((-1.0, 1.0) if squash == "Clip" else ()))
    return graph.model({INPUT: len(normalizer.mean)}, {OUTPUT: (value, len(layers[-1][1]))})


def blank_model(outputs: int) -> bytes:
    """Zeros for any observation. It holds the place of the model that is being learned."""
    graph = Graph()
    return graph.model({INPUT: "width"}, {OUTPUT: (graph.op("Identity", np.zeros((1, outputs))), outputs)})
