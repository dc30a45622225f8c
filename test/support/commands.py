"""Runs sim2real and its nodes as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

# benchmarks/runtime_check.py runs the same tests on another install.
SIM2REAL = os.environ.get("SIM2REAL_UNDER_TEST", "").split() or [
    sys.executable,
    "-P",
    "-m",
    "sim2real_ros.cli.main",
]


def sim2real(*words, **options):
    return subprocess.run(
        [*SIM2REAL, *map(str, words)], capture_output=True, text=True, check=False, **options
    )


def result_in(out):
    return json.loads((out / "result.json").read_text(encoding="utf-8"))


def run_stage(out, *words):
    """The exit status and result.json."""
    done = sim2real("run", *words, "--out", out)
    assert "Traceback" not in done.stderr, done.stderr
    assert (out / "result.json").exists(), done.stderr
    return done.returncode, result_in(out)


def until(condition, timeout=60):
    limit = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < limit, "waited in vain"
        time.sleep(0.02)
    return value


@contextmanager
def started(command, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def stage(out, *words, **options):
    return started([*SIM2REAL, "run", *words, "--out", out], **options)


def node(executable, *ros_arguments, **parameters):
    words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={json.dumps(value)}")]
    module = f"sim2real_ros.nodes.{executable}"
    return started(
        [
            sys.executable,
            "-P",
            "-m",
            module,
            "--ros-args",
            "--disable-external-lib-logs",
            *ros_arguments,
            *words,
        ]
    )


def nodes_of(process):
    """A running stage's processes, by node name."""
    found = {}
    for child in psutil.Process(process.pid).children():
        try:
            names = [word.removeprefix("__node:=") for word in child.cmdline() if word.startswith("__node:=")]
        except psutil.Error:
            continue
        found |= dict.fromkeys(names, child)
    return found


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interrupt(process, out):
    process.send_signal(signal.SIGINT)
    return process.wait(60), result_in(out)
