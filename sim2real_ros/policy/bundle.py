"""A bundle: one file with a policy, the robot that it is for and where it came from, named by its hash."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.archives import archive_of, files_in
from sim2real_ros.files.errors import InputError, check_format
from sim2real_ros.files.schema import Section, doc
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.policy.portable import CONTRACT, as_json
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.identity import differences, identity_of

SUFFIX = ".s2r"
MANIFEST = "manifest.json"
MAX_BYTES = 2**31


class Lineage(Section, frozen=True, kw_only=True):
    """Where a policy came from. It goes into the bundle, and so leaves the site with it."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    base_model: Annotated[str | None, doc("What training started from.")] = None
    data_window: Annotated[tuple[str, str] | None, doc("The first and last day of the data.")] = None
    training_config: Annotated[dict[str, Any], doc("The training settings, or their hash.")] = {}
    prompts: Annotated[list[str], doc("For a policy that is steered by language.")] = []
    simulator: Annotated[str | None, doc("The simulator used for training, with its version.")] = None
    assets: Annotated[dict[str, str], doc("The revision of each model and world, by name.")] = {}


class _Manifest(msgspec.Struct):
    format: int
    robot: dict[str, Any]
    lineage: dict[str, Any]
    files: dict[str, str]


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}


def bundle_bytes(files: Mapping[str, bytes], robot: Robot, lineage: Lineage) -> bytes:
    """The same content always gives the same bytes."""
    manifest = _Manifest(1, identity_of(robot), schema.without_defaults(lineage), _hashes(files))
    return archive_of({MANIFEST: as_json(manifest)} | dict(sorted(files.items())))


class Bundle:
    """Read once and whole, so that the bytes that were hashed are the bytes that run."""

    def __init__(self, data: bytes, path: Path) -> None:
        self.data, self.path = data, path
        self.sha256 = hashlib.sha256(data).hexdigest()
        self.files = files_in(data, str(path), MAX_BYTES)
        try:
            manifest = msgspec.json.decode(self.files.pop(MANIFEST, b""), type=_Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path} has no usable {MANIFEST} ({error}). Is it a bundle?") from error
        check_format(path, manifest.format)
        found = _hashes(self.files)
        for name in sorted({*found, *manifest.files, CONTRACT}):
            if found.get(name, "") != manifest.files.get(name):
                what = {"yaml": "contract", "onnx": "model"}.get(name.rpartition(".")[2], "file")
                problem = f"the {what} {name} was changed after the bundle was made"
                raise InputError(f"{path}: {problem}. Get it again.")
        self.robot, self.lineage = manifest.robot, manifest.lineage
        self.contract = schema.load(path / CONTRACT, ContractFile, self.files[CONTRACT])

    @property
    def name(self) -> str:
        return f"{self.contract.name} ({self.sha256[:12]})"

    def differences(self, robot: Robot) -> list[str]:
        """The keys in which this robot is not the one that the bundle is for."""
        return list(differences(json.loads(as_json(identity_of(robot))), self.robot))


def read_bundle(path: Path) -> Bundle:
    return Bundle(read_bytes(path, MAX_BYTES), path)
