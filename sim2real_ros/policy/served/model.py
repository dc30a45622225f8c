"""A server in the place of a model. On every connection it must show that it is the one that was pinned."""

import hashlib
import itertools
import json
import math
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.policy.inputs import STATE, any_prompt, as_type, check_pixels, shapes_given
from sim2real_ros.policy.observations import Observer
from sim2real_ros.policy.settings import ContractFile, Input, Pins, Server
from sim2real_ros.policy.term_types import PolicyFault
from sim2real_ros.robot.commands import SERVER_LOST, SERVER_RESTARTED, SERVER_SLOW, WRONG_SERVER
from sim2real_ros.robot.joints import Array

if TYPE_CHECKING:
    from sim2real_ros.policy.served.connections import Groot, Openpi

Vectors = Sequence[NDArray[np.float32]]
_MOST_ROWS, _LONGEST_METADATA = 1000, 20_000
# Fixed inputs, and how often each is asked, to see how far a model that samples differs from itself.
_PROBES, _REPEATS, _ALLOWED_SPREADS = 3, 5, 3.0


def _check_server(server: Server, contract: ContractFile, where: str) -> None:
    schemes = ("ws", "wss") if server.protocol == "openpi" else ("tcp",)
    try:
        address = urlsplit(server.address)
        is_sound = address.scheme in schemes and address.hostname and address.port and not address.username
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError(f"{where}`server.address` is `{server.address}`. Write {schemes[0]}://HOST:PORT.")
    if (name := server.api_key_variable) and not os.environ.get(name):
        raise InputError(f"{where}`server.api_key_variable` names {name}, which is not set. Export it.")
    if not server.actions or (server.pins and len(server.pins.outputs) != _PROBES):
        raise InputError(f"{where}`server.actions` or `server.pins` is not complete. Remove it.")
    for key in (key for key in ("recurrent", "output", "confidence") if getattr(contract, key)):
        raise InputError(f"{where}`{key}` is about an ONNX model, and there is a `server`. Remove it.")
    for name in ("msgpack", "websockets" if server.protocol == "openpi" else "zmq"):
        library(name, "serve")


def too_slow(server: Server) -> PolicyFault:
    return PolicyFault(SERVER_SLOW, f"{server.address} gave no answer in {server.timeout:g} s")


def _usual_type(name: str | None, contract: ContractFile) -> str:
    """openpi takes an image of floats to go from 0 to 1, whatever its values are."""
    specs = [each for each in contract.observations if each.input == name]
    are_bytes = all(
        e.term == "camera" and e.scale == 255 and not (e.mean or e.std or e.offset) for e in specs
    )
    return "uint8" if are_bytes else "float32"


def _as_text(metadata: Any) -> str:
    """Or its hash, if it is long."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): plain(each) for key, each in value.items()}
        return list(map(plain, value)) if isinstance(value, list) else value

    text = json.dumps(plain(metadata), sort_keys=True, default=lambda e: getattr(e, "tolist", e.__repr__)())
    return text if len(text) <= _LONGEST_METADATA else f'"sha256:{hashlib.sha256(text.encode()).hexdigest()}"'


def _distance(first: Array, second: Sequence[float] | Array) -> float:
    return math.sqrt(np.mean(np.square(first - second))) if len(first) == len(second) else math.inf


class ServedModel:
    is_recurrent, extra = False, math.nan

    def __init__(self, contract: ContractFile, observer: Observer, where: str) -> None:
        assert contract.server
        _check_server(server := contract.server, contract, where)
        self._server, self._contract, self._observer = server, contract, observer
        shapes = shapes_given(contract, observer, where)
        self._feeds: list[tuple[list[str], tuple[int, ...], Any]] = []
        for name in observer.widths:
            keys = contract.inputs.get(name or STATE, Input())
            check_pixels(observer, name, kind := np.dtype(keys.type or _usual_type(name, contract)), where)
            self._feeds.append(
                (keys.key or [name or STATE], shapes.get(name) or observer.shape_of(name), kind)
            )
        of_prompt = contract.prompt and contract.inputs.get(contract.prompt.input, Input())
        self._prompt_key = (of_prompt.key or [contract.prompt.input]) if of_prompt and contract.prompt else []
        self._prompt_depth = len(of_prompt.shape or ()) if of_prompt else 0
        paths = sorted([key for key, *_ in self._feeds] + [self._prompt_key] * bool(self._prompt_key))
        for first, second in itertools.pairwise(paths):
            if second[: len(first)] == first:
                raise InputError(f"{where}two of `inputs` meet at the `key` {first}. Give each its own.")
        self.text, self.columns, self.took = any_prompt(contract.prompt), 0, 0
        self._link: Openpi | Groot | None = None
        self._resets = True

    def reset(self) -> None:
        self._resets = True

    def warm_cache(self) -> None:
        pass

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    def _wrong(self, what: str) -> PolicyFault:
        return PolicyFault(WRONG_SERVER, f"{self._server.address} {what}")

    def _observation(self, inputs: Vectors, text: str) -> dict[str, Any]:
        entries = [
            (key, as_type(e.reshape(shape), kind))
            for (key, shape, kind), e in zip(self._feeds, inputs, strict=True)
        ]
        if prompt := self._contract.prompt:
            sentence: Any = np.array(prompt.tokens[text], ndmin=self._prompt_depth) if prompt.tokens else text
            for _ in range(0 if prompt.tokens else self._prompt_depth):
                sentence = [sentence]
            entries.append((self._prompt_key, sentence))
        observation: dict[str, Any] = {}
        for (*outer, last), value in entries:
            place = observation
            for key in outer:
                place = place.setdefault(key, {})
            place[last] = value
        return observation

    def _part(self, answer: Any, key: str) -> Array:
        if not isinstance(answer, dict) or key not in answer:
            given = ", ".join(map(str, list(answer)[:10])) if isinstance(answer, dict) else "no map"
            raise self._wrong(f"answered {given}, and `server.actions` names `{key}`")
        try:
            part = np.asarray(answer[key], float)
        except (ValueError, TypeError, OverflowError) as error:
            raise self._wrong(f"answered `{key}` with what is no array of numbers") from error
        # Without a batch of one. In a joined answer, a vector is one column.
        part = part[0] if part.ndim == 3 and len(part) == 1 else part
        return (
            part[:, None]
            if part.ndim == 1 and (len(self._server.actions) > 1 or self.columns == 1)
            else np.atleast_2d(part)
        )

    def _ask(self, inputs: Vectors, text: str, resets: bool) -> Array:
        assert self._link
        answer = self._link.infer(self._observation(inputs, text), resets)
        parts, chunk = [self._part(answer, key) for key in self._server.actions], self._contract.chunk
        rows, fits = len(parts[0]), all(each.ndim == 2 and len(each) == len(parts[0]) for each in parts)
        fits = fits and (rows == chunk.length if chunk else 0 < rows <= _MOST_ROWS)
        if not fits or sum(each.shape[1] for each in parts) != self.columns:
            wanted = f"{chunk.length if chunk else 'some'} rows of {self.columns}"
            shapes = " and ".join(str(list(each.shape)) for each in parts)
            raise self._wrong(f"answered {shapes}, and the contract takes {wanted}")
        if not (np.abs(actions := np.hstack(parts).ravel()) < 1e30).all():
            raise self._wrong("answered NaN or infinity")
        return actions

    def _probe(self, number: int) -> Array:
        """Waves that stay within a pixel's range. They belong to the format of the pins, and never change."""
        inputs = []
        for index, (_, shape, kind) in enumerate(self._feeds):
            wave = np.sin(np.arange(math.prod(shape)) * (0.7 + index) / len(shape) ** 3 + 2 * number)
            inputs.append((127.5 + 100 * wave if kind == np.uint8 else 0.25 + 0.25 * wave).astype(np.float32))
        return self._ask(inputs, any_prompt(self._contract.prompt), True)

    def _check_pins(self, pins: Pins, metadata: str) -> None:
        if metadata != pins.metadata:
            same = sum(itertools.takewhile(bool, map(str.__eq__, metadata, pins.metadata)))
            theirs, ours = (each[max(same - 30, 0) : same + 40] for each in (metadata, pins.metadata))
            raise self._wrong(f"has {theirs} in its metadata, where {ours} was pinned")
        for number, pinned in enumerate(pins.outputs):
            if (error := _distance(self._probe(number), pinned)) > pins.tolerance:
                raise self._wrong(
                    f"is off its pinned answers by {error:.3g}, and {pins.tolerance:.3g} is allowed"
                )

    def _check_references(self) -> None:
        ends = np.cumsum(list(self._observer.widths.values()))
        for index, reference in enumerate(self._contract.references):
            if len(reference.input) != ends[-1]:
                raise self._wrong(f"cannot be given `references[{index}]`, which is not of {ends[-1]} values")
            inputs = np.split(np.array(reference.input, np.float32), ends[:-1])
            output = self._ask(inputs, any_prompt(self._contract.prompt), index == 0)
            error = (
                np.abs(output - reference.output).max() if len(output) == len(reference.output) else math.inf
            )
            if error > self._contract.reference_tolerance:
                raise self._wrong(f"is off `references[{index}]` by {error:.3g}")

    def _connect(self) -> str:
        """Its metadata."""
        # Imported here, as few runners need it.
        from sim2real_ros.policy.served.connections import connect

        self._link, self._resets = connect(self._server), True
        try:
            metadata = _as_text(self._link.metadata)
        except RecursionError as error:
            raise self._wrong("has metadata that is nested too deeply") from error
        if self._server.pins:
            self._check_pins(self._server.pins, metadata)
        self._check_references()
        return metadata

    def run(self, inputs: Vectors) -> Array:
        """It blocks for up to the time-out in each exchange, so in wall time a thread calls it."""
        was_connected = bool(self._link)
        try:
            if not was_connected:
                self._connect()
            began = time.perf_counter_ns()
            actions = self._ask(inputs, self.text, self._resets)
        except PolicyFault as fault:
            self.close()
            if was_connected and fault.trigger == SERVER_LOST and self._is_back():
                raise PolicyFault(SERVER_RESTARTED, f"{fault.detail}, and is back") from fault
            raise
        self._resets, self.took = False, time.perf_counter_ns() - began
        return actions

    def _is_back(self) -> bool:
        try:
            self._connect()
        except PolicyFault:
            self.close()
        return bool(self._link)

    def pins(self) -> Pins:
        """As the server is now."""
        try:
            metadata, answers = (
                self._connect(),
                [[self._probe(n) for _ in range(_REPEATS)] for n in range(_PROBES)],
            )
            if len({len(each) for repeats in answers for each in repeats}) > 1:
                raise self._wrong("answers chunks of several lengths")
        finally:
            self.close()
        means = [np.mean(each, axis=0) for each in answers]
        spread = max(
            _distance(e, mean) for mean, repeats in zip(means, answers, strict=True) for e in repeats
        )
        tolerance = self._contract.reference_tolerance + _ALLOWED_SPREADS * spread
        return Pins(
            metadata=metadata,
            outputs=[e.round(6).tolist() for e in means],
            tolerance=round(tolerance, 6) or 1e-6,
        )
