"""What an ONNX file says of itself, read without the onnx package, which a robot's computer need not have."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes, reading
from sim2real_ros.policy.model_kinds import is_lfs_pointer, why_not_onnx

MAX_MODEL_BYTES = 2**31
# The fields of onnx.proto that are read here, with their numbers. A star marks a list.
_MESSAGES = {
    "Model": {"ir_version": (1, "int64"), "graph": (7, "Graph"), "opsets": (8, "*Opset")}
    | {"functions": (25, "*Function")},
    "Opset": {"domain": (1, "bytes"), "version": (2, "int64")},
    "Graph": {"nodes": (1, "*Node"), "tensors": (5, "*Tensor"), "inputs": (11, "*Value")}
    | {"outputs": (12, "*Value"), "inner": (13, "*Value")},
    "Value": {"name": (1, "bytes"), "type": (2, "Type")},
    "Type": {"tensor": (1, "TensorType")},
    "TensorType": {"shape": (2, "Shape")},
    "Shape": {"sizes": (1, "*Size")},
    "Size": {"fixed": (1, "int64"), "open": (2, "bytes")},
    "Function": {"name": (1, "bytes"), "nodes": (7, "*Node")},
    "Node": {"inputs": (1, "*bytes"), "outputs": (2, "*bytes"), "operator": (4, "bytes")}
    | {"attributes": (5, "*Attribute")},
    "Attribute": {"name": (1, "bytes"), "integer": (3, "int64"), "tensor": (5, "Tensor")}
    | {"graph": (6, "Graph")},
    "Tensor": {"integers": (5, "*int32"), "name": (8, "bytes"), "raw": (9, "bytes")}
    | {"external": (13, "*Entry"), "is_external": (14, "int32")},
    "Entry": {"key": (1, "bytes"), "value": (2, "bytes")},
}
_SAMPLING = {b"RandomNormal", b"RandomNormalLike", b"RandomUniform", b"RandomUniformLike"}
_SAMPLING |= {b"Bernoulli", b"Multinomial"}
# Which of an operator's inputs switches its training mode on.
_DROPOUT = {b"Dropout": 2, b"BitmaskDropout": 2, b"BiasDropout": 4, b"BitmaskBiasDropout": 4}


@cache
def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_outline.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, (number, spelt) in fields.items():
            label, kind = kinds.LABEL_REPEATED if "*" in spelt else kinds.LABEL_OPTIONAL, spelt.lstrip("*")
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=key, number=number, label=label, **typed)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Model"]


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def _subgraphs(node: Any) -> list[Any]:
    return [each.graph for each in node.attributes if each.HasField("graph")]


def _tensors(nodes: Any) -> Iterator[tuple[bytes, Any]]:
    """Those that the nodes hold, at any depth, with the names that they go by."""
    for node in nodes:
        held = (each.tensor for each in node.attributes if each.HasField("tensor"))
        yield from ((b"".join(node.outputs[:1]), tensor) for tensor in held)
        for graph in _subgraphs(node):
            yield from ((tensor.name, tensor) for tensor in graph.tensors)
            yield from _tensors(graph.nodes)


class Step(NamedTuple):
    """A node, with those of its values that depend on the model's inputs."""

    operator: str
    inputs: list[str]
    outputs: list[str]


class OnnxFile:
    def __init__(self, path: Path, held: Mapping[str, bytes] | None = None) -> None:
        """`held` are the files of the model's folder, if they are in memory. The disk is not read then."""
        self.path, self._held, self.on_disk = path, held, held is None
        self.data = read_bytes(path, MAX_MODEL_BYTES) if held is None else held[path.name]
        try:
            self._model = _model_class().FromString(self.data)
        except DecodeError:
            self._model = _model_class()()
        if not self._model.graph.outputs:
            raise InputError(f"{path} {why_not_onnx(self.data)}")
        self.ir_version: int = self._model.ir_version
        self.opset: int = max((e.version for e in self._model.opsets if not e.domain), default=0)
        self._check_weights()

    @staticmethod
    def _every_tensor(model: Any) -> Iterator[tuple[bytes, Any]]:
        yield from ((tensor.name, tensor) for tensor in model.graph.tensors)
        for owner in (model.graph, *model.functions):
            yield from _tensors(owner.nodes)

    def _external(self, model: Any) -> Iterator[tuple[Any, str, int, int | None]]:
        """Each tensor that is in another file, with that file's name, its offset and its length."""
        for _, tensor in self._every_tensor(model):
            if tensor.is_external:
                given = {entry.key: _text(entry.value) for entry in tensor.external}
                name = posixpath.normpath(given.get(b"location", ""))
                offset, length = given.get(b"offset", "0"), given.get(b"length")
                if not (offset + (length or "")).isdecimal() or not offset or "\0" in name:
                    raise InputError(f"{self.path} misstates where its weights are. Export it again.")
                yield tensor, name, int(offset), int(length) if length else None

    def _check_weights(self) -> None:
        sizes: dict[str, int] = {}
        for _, name, offset, length in self._external(self._model):
            sizes[name] = max(sizes.get(name, 0), offset + (length or 0))
        self.weight_files = sorted(sizes)
        for name, needed in sizes.items():
            lead = f"{self.path} keeps its weights in a second file, {name}, which"
            if name.startswith("/") or name.split("/")[0] == "..":
                raise InputError(f"{lead} is outside its folder. Export it with the weights beside it.")
            size, start = self._size_and_start(name, lead)
            if is_lfs_pointer(start):
                raise InputError(f"{lead} is only a Git LFS pointer. Run `git lfs pull` in its repository.")
            if size < needed:
                raise InputError(f"{lead} is cut off: it has {size} of {needed} bytes. Copy it again.")

    def _size_and_start(self, name: str, lead: str) -> tuple[int, bytes]:
        if self._held is not None:
            if name not in self._held:
                raise InputError(f"{lead} is not in the bundle. Make the bundle again.")
            return len(self._held[name]), self._held[name][:200]
        named, namesake = self.path.parent / name, self.path.with_name(f"{self.path.name}.data")
        # The name is written inside the model, so renaming the pair separates them.
        renamed = namesake.name not in self.weight_files and namesake.is_file()
        if not named.is_file():
            fix = f"If {namesake.name} is that file, give it its name back" if renamed else "Copy it there"
            raise InputError(f"{lead} is missing from its folder. {fix}.")
        if renamed and read_bytes(namesake, MAX_MODEL_BYTES) != read_bytes(named, MAX_MODEL_BYTES):
            fix = "Put each model in a folder of its own, with its weights under their first name."
            raise InputError(f"{lead} may be another model's, as {namesake.name} is there too. {fix}")
        with reading(named), named.open("rb") as stream:
            return named.stat().st_size, stream.read(200)

    def weights(self) -> dict[str, bytes]:
        """The further files, by their paths from the model's folder."""
        if self._held is not None:
            return {name: self._held[name] for name in self.weight_files}
        return {name: read_bytes(self.path.parent / name, MAX_MODEL_BYTES) for name in self.weight_files}

    def self_contained(self) -> bytes:
        """The model as one file."""
        if not self.weight_files:
            return self.data
        model, files = _model_class().FromString(self.data), self.weights()
        external = list(self._external(model))
        spans = [(len(files[name]) - start if size is None else size) for _, name, start, size in external]
        if len(self.data) + sum(spans) >= MAX_MODEL_BYTES:
            raise InputError(f"{self.path} and its weights are larger than the limit of 2 GiB.")
        for (tensor, name, offset, _), length in zip(external, spans, strict=True):
            tensor.raw = files[name][offset : offset + length]
            tensor.ClearField("external")
            tensor.ClearField("is_external")
        return bytes(model.SerializeToString())

    def steps(self) -> list[Step] | None:
        """The nodes that the inputs' values pass through. None if a subgraph or function hides some."""
        graph = self._model.graph
        if self._model.functions or any(map(_subgraphs, graph.nodes)):
            return None
        reached = {each.name for each in graph.inputs} - {each.name for each in graph.tensors}
        left, steps = [node for node in graph.nodes if node.operator not in (b"Shape", b"Size")], []
        while found := [node for node in left if reached.intersection(node.inputs)]:
            left = [node for node in left if not reached.intersection(node.inputs)]
            reached.update(name for node in found for name in node.outputs if name)
            steps += found

        def names(of: Any) -> list[str]:
            return [_text(name) for name in of if name in reached]

        return [Step(_text(node.operator), names(node.inputs), names(node.outputs)) for node in steps]

    def with_any_batch(self, shown: Sequence[str] = ()) -> "OnnxFile":
        """The first dimension of its inputs and outputs is left open. Its operators may not allow that.

        The values that `shown` names become outputs too.
        """
        model = _model_class().FromString(self.self_contained())
        weights = {tensor.name for tensor in model.graph.tensors}
        model.graph.ClearField("inner")
        for value in (*model.graph.inputs, *model.graph.outputs):
            for size in () if value.name in weights else value.type.tensor.shape.sizes[:1]:
                size.ClearField("fixed")
                size.open = b"episodes"
        for name in sorted({each.encode() for each in shown} - {each.name for each in model.graph.outputs}):
            model.graph.outputs.add(name=name)
        return OnnxFile(self.path, {self.path.name: model.SerializeToString()})

    def random_outputs(self) -> dict[str, str]:
        """The outputs that depend on chance or on a layer in training mode, each with that operator."""
        model = self._model
        off = {name for name, e in self._every_tensor(model) if not any(e.raw[:8]) and not any(e.integers)}
        functions = {function.name: function.nodes for function in model.functions}
        of_functions: dict[bytes, str | None] = {}

        def cause_in(node: Any, known: dict[bytes, str]) -> str | None:
            operator = node.operator
            if operator in _SAMPLING:
                return _text(operator)
            switch = node.inputs[_DROPOUT[operator] :][:1] if operator in _DROPOUT else []
            trains = any(each.name == b"training_mode" and each.integer for each in node.attributes)
            # Before opset 14 it gives the batch's statistics instead of having the attribute.
            trains |= operator == b"BatchNormalization" and any(node.outputs[1:])
            if trains or any(name and name not in off for name in switch):
                return f"{_text(operator)} in training mode"
            if operator in functions and operator not in of_functions:
                of_functions[operator] = None
                of_functions[operator] = next(iter(trace(functions[operator], {}).values()), None)
            causes = [of_functions.get(operator), *map(known.get, node.inputs)]
            for graph in _subgraphs(node):
                inner = trace(graph.nodes, dict(known))
                causes += [inner.get(output.name) for output in graph.outputs]
            return next(filter(None, causes), None)

        def trace(nodes: Any, known: dict[bytes, str]) -> dict[bytes, str]:
            # Exporters list nodes in order, but onnxruntime also runs a graph whose nodes are not.
            before = -1
            while before < len(known):
                before = len(known)
                for node in nodes:
                    if node.operator == b"Identity" and off.issuperset(node.inputs):
                        off.update(node.outputs)
                    if cause := cause_in(node, known):
                        known |= dict.fromkeys(filter(None, node.outputs), cause)
            return known

        found = trace(model.graph.nodes, {})
        return {_text(each.name): found[each.name] for each in model.graph.outputs if each.name in found}


def refusal_of_chance(name: object, output: str, cause: str) -> str:
    if "training mode" in cause:
        return f"{name} is not deterministic: `{output}` passes through {cause}. Export it after `.eval()`."
    fix = "Export the mean action, as with deterministic=True. A model that needs noise takes it as an input."
    return f"{name} samples at random: `{output}` depends on {cause}. {fix}"
