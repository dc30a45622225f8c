"""Outcomes on disk, by the hash of their job. An entry that is damaged is no entry."""

import hashlib
import logging
import os
import zlib
from pathlib import Path

import msgspec

from sim2real_ros.evaluation.episodes import Outcome
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically

log = logging.getLogger(__name__)
_CHECKSUM = 32


def default_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("SIM2REAL_EPISODE_CACHE") or Path(home, "sim2real_ros", "episodes"))


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writable = True
        self.damaged = 0

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key

    def get(self, key: str) -> Outcome | None:
        try:
            data = self._path(key).read_bytes()
        except OSError:
            return None
        if data[:_CHECKSUM] != _checksum(key, data[_CHECKSUM:]):
            self.damaged += 1
            return None
        return msgspec.json.decode(zlib.decompress(data[_CHECKSUM:]), type=Outcome)

    def put(self, key: str, outcome: Outcome) -> None:
        body = zlib.compress(msgspec.json.encode(outcome))
        try:
            write_atomically(self._path(key), _checksum(key, body) + body)
        except InputError as error:
            if self._writable:
                log.warning("Episodes are not cached: %s", error)
            self._writable = False
