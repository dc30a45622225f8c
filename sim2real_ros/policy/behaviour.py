"""A hash of what a policy does, which no comment, name, folder or other spelling of a value changes."""

import hashlib
import json
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.portable import CALIBRATION, CONTRACT

# Labels, and the keys that are hashed as they were resolved.
_LEFT_OUT = {"name", "model", "references", "reference_tolerance", "runtime", "file", "standing"}
_LEFT_OUT |= {
    "actions",
    "default_pose",
    "scale",
    "offset",
    "bound",
    "operating_limits",
    "watch",
    "pins",
    "timeout",
}
# The fields of an ONNX ModelProto that compute: its graph and its functions. The others are about it.
_COMPUTING = (7, 25)
_CONTRACTS = (CONTRACT, f"standing/{CONTRACT}", CALIBRATION)


def _structure(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: e if k == "params" else _structure(e) for k, e in value.items() if k not in _LEFT_OUT}
    return list(map(_structure, value)) if isinstance(value, list) else value


def _weights(name: str, data: bytes) -> str:
    if name.endswith("/model.onnx"):
        fields = UnknownFieldSet(Empty.FromString(data))
        data = b"".join(field.data for field in fields if field.field_number in _COMPUTING)
    return hashlib.sha256(data).hexdigest()


def _resolved(policy: Policy) -> list[Any]:
    standing, server = policy.tracker and policy.tracker.standing, policy.contract.server
    return [
        _structure(without_defaults(policy.contract)),
        [network.observer.resolved() for network in policy.networks],
        policy.actuator.resolved(),
        policy.bound.tolist(),
        *(_resolved(standing) if standing else ()),
        # A watch takes inference out of the tick.
        *["queued"] * bool(policy.queue and not (server or policy.contract.chunk)),
        # Another model at the same address is another policy.
        *([pins.metadata, pins.outputs] if (pins := server and server.pins) else ()),
    ]


def behaviour_sha256(policy: Policy) -> str:
    files = {name: data for name, data in policy.files().items() if name not in _CONTRACTS}
    behaviour = [sorted(_weights(name, data) for name, data in files.items()), *_resolved(policy)]
    return hashlib.sha256(json.dumps(behaviour, sort_keys=True).encode()).hexdigest()
