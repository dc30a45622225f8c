"""Resumes a paused rollout, which takes an operations owner's signature."""

import time
from collections.abc import Callable
from pathlib import Path

from sim2real_ros.release.fleet.messages import Instruction, encoded, signed_instruction
from sim2real_ros.release.fleet.progress import PAUSED
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.records import RolloutStatus


def resume(
    ask: Callable[[], RolloutStatus], send: Callable[[str], None], key: Path, timeout: float
) -> RolloutStatus:
    """Sends the signed instruction until the coordinator has accepted or refused it."""
    signer, status = read_key(key), ask()
    instruction = Instruction("resume", status.fleet, status.challenge, status.rollout, status.bundle)
    limit = time.monotonic() + timeout
    while status.state == PAUSED and not status.refusal and time.monotonic() < limit:
        send(encoded(signed_instruction(instruction, signer)))
        time.sleep(0.3)
        status = ask()
    return status
