"""Keeps a simulation where no robot can hear it."""

import os
import random
import socket
from collections.abc import Mapping
from contextlib import suppress

from sim2real_ros.files.errors import InputError

# Their ports lie outside Linux's ephemeral range. People seldom pick the first run of them.
_DOMAIN_RUNS = (range(215, 233), range(70, 102))
# Each of these can lead discovery to another computer.
WAYS_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


class PrivateDomain:
    """A ROS domain on localhost that no other run on this computer has, until `release` or exit."""

    def __init__(self) -> None:
        inherited = os.environ.get("ROS_DOMAIN_ID", "").strip()
        # The kernel frees an abstract socket with its process, so no stale lock is ever left.
        self._lock = socket.socket(socket.AF_UNIX)
        shuffled = (each for run in _DOMAIN_RUNS for each in random.SystemRandom().sample(run, len(run)))
        for number in (each for each in shuffled if str(each) != inherited):
            with suppress(OSError):
                self._lock.bind(f"\0sim2real_ros.domain.{number}")
                self.number = number
                return
        self._lock.close()
        raise InputError("Every private ROS domain on this computer is in use. Wait for a run to end.")

    def release(self) -> None:
        self._lock.close()


def on_localhost(environment: Mapping[str, str], domain: int) -> dict[str, str]:
    kept = {name: value for name, value in environment.items() if name not in WAYS_OUT}
    if environment.get("ROS_DISTRO") == "humble":
        # It has no discovery range. Later releases warn of this variable.
        kept["ROS_LOCALHOST_ONLY"] = "1"
    return kept | {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
