"""Child processes that do not outlive their parent."""

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1


def start_tied(words: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """If this process is killed outright, the child gets SIGTERM, and a supervisor then stops the robot."""
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def tie() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            os._exit(1)

    # In a session of its own it misses the terminal's Ctrl-C, so the children end in our order.
    return subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=tie,  # noqa: PLW1509 - two system calls, which take no lock
        **options,
    )


def node_command(
    executable: str, namespace: str, parameters: Mapping[str, Any], guests: Sequence[str] = ()
) -> list[str]:
    # -P: a folder in the working directory must not pass for a module.
    words = [sys.executable, "-P", "-m", f"sim2real_ros.nodes.{executable}", *guests, "--ros-args"]
    words += ["--disable-external-lib-logs", *(["-r", f"__ns:={namespace}"] if namespace else [])]
    for name, value in parameters.items():
        words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False, default=str)}"]
    return words
