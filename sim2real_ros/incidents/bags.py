"""Reads a ROS 2 bag: a folder or one file, split or compressed, with or without valid metadata."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import zstandard

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import reading
from sim2real_ros.files.yaml_tree import plain, read_tree
from sim2real_ros.incidents import bag_files
from sim2real_ros.incidents.bag_files import MAX_RECORD_BYTES, MCAP, SQLITE, ZSTD, Findings, Message, Topic

METADATA = "metadata.yaml"
_STORAGE = re.compile(r".*\.(mcap|db3|sqlite3?)(\.zstd?|\.active)?", re.IGNORECASE)
_FIRST_FIELD = re.compile(r"^[ \t]*([\w/]+)[ \t]+\w+[ \t]*(?:#.*)?$|^[ \t]*[^#\s][^=\n]*$", re.MULTILINE)


@cache
def typestore() -> Any:
    # Imported here, as it takes half a second.
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


@cache
def is_stamped(topic: Topic) -> bool:
    """Whether its messages begin with a header. A type that nobody defines is taken to have none."""
    if topic.type in typestore().fielddefs:
        fields = typestore().fielddefs[topic.type][1]
        return bool(fields) and fields[0][1][1] == "std_msgs/msg/Header"
    first = _FIRST_FIELD.search(topic.definition)
    return bool(first and (first[1] or "").rpartition("/")[2] == "Header")


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.findings = path.parent if path.name == METADATA else path, Findings()
        with reading(path, "Give a bag's folder or file."):
            self.files = self._storage_files()
        if not self.files:
            raise InputError(f"{path} is no ROS 2 bag. Give an MCAP or SQLite file, or the bag's folder.")

    def _storage_files(self) -> list[Path]:
        if self.path.is_dir():
            found = [each for each in self.path.iterdir() if _STORAGE.fullmatch(each.name) and each.is_file()]
            # A recorder that was stopped while it compressed leaves both. macOS adds `._` files.
            whole = (e for e in found if e.with_suffix("") not in found and not e.name.startswith("._"))
            return sorted(whole, key=_natural)
        if self.path.exists() and not self.path.is_file():
            return []
        with self.path.open("rb") as file:
            start = file.read(len(MCAP))
        known = any(magic.startswith(start) or start.startswith(magic) for magic in (MCAP, SQLITE, ZSTD))
        return [self.path] * known

    def _check_metadata(self, count: int) -> None:
        path, warn = self.path / METADATA, self.findings.warn
        try:
            stated = plain(read_tree(path))["rosbag2_bagfile_information"]["message_count"]
        except (InputError, KeyError, TypeError):
            warn(f"{METADATA} is {'unusable' if path.exists() else 'missing'}. The files were read.")
            return
        if stated != count:
            warn(f"{METADATA} counts {stated} messages, and the files hold {count}. Is one missing?")

    def __iter__(self) -> Iterator[Message]:
        count, unpacker = 0, zstandard.ZstdDecompressor()
        for path in self.files:
            with reading(path):
                for message in bag_files.messages_in(path, self.findings):
                    count += 1
                    yield _unpacked(message, unpacker) if message.data.startswith(ZSTD) else message
        if self.path.is_dir():
            self._check_metadata(count)


def _unpacked(message: Message, unpacker: zstandard.ZstdDecompressor) -> Message:
    """A message that is damaged or too large becomes empty."""
    data = bytearray()
    try:
        for piece in unpacker.read_to_iter(message.data):
            data += piece
            if len(data) > MAX_RECORD_BYTES:
                raise zstandard.ZstdError("a message is over 1 GiB")
    except zstandard.ZstdError:
        data.clear()
    return message._replace(data=bytes(data))


def closest_topic(name: str, topics: list[str], namespace: str = "") -> str | None:
    """A relative name is looked for in `namespace`, or else in the one namespace that has it."""
    if name.startswith("/") or namespace:
        whole = name if name.startswith("/") else f"{namespace.rstrip('/')}/{name}"
        return next((each for each in topics if each.strip("/") == whole.strip("/")), None)
    fitting = sorted((each.count("/"), each) for each in topics if f"/{each}".endswith(f"/{name}"))
    if len(fitting) > 1 and fitting[0][0] == fitting[1][0]:
        raise InputError(f"The bag has both {fitting[0][1]} and {fitting[1][1]}. Choose with --namespace.")
    return fitting[0][1] if fitting else None
