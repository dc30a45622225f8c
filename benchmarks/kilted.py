"""Runs the node tests on ROS 2 Kilted, in an environment that differs from the pinned one only in ROS.

    ./run exec python benchmarks/kilted.py [--work DIR] [TEST_FILE ...]

The first call installs that environment in DIR, about 5 GB. A test file that has passed is not run again
until the source changes, so an interrupted run goes on where it stopped.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from environment import bootstrap, checks, children

ROOT = Path(__file__).resolve().parents[1]
KILTED = (
    "ros-kilted-rclpy==9.1.2",
    "ros-kilted-rmw-fastrtps-cpp==9.3.3",
    "ros-kilted-common-interfaces==5.5.1",
)
# A test file that starts a node, talks to one, or uses ROS's messages.
USES_ROS = re.compile(r"rclpy|\bpeer\b|\bPeer\b|real_time|run_stage|sim2real_ros\.(ros|nodes)\b")
FACTS = (
    "import sys, importlib.metadata as m; "
    "print('rclpy', m.version('ros-rclpy'), 'on Python', sys.version.split()[0])"
)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def environment_of(prefix: Path) -> dict[str, str]:
    """As `./run` sets it up. Nothing of Jazzy may be in reach."""
    pinned, ours = sys.prefix, ("LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")
    moved = {name: text.replace(pinned, str(prefix)) for name, text in os.environ.items() if name not in ours}
    return moved | bootstrap.PIP_SETTINGS | {"ROS_DISTRO": "kilted"}


def install(work: Path) -> Path:
    others = [each for each in bootstrap.read_pins("pip") if not each.startswith("ros-")]
    prefix = work / digest(*map(str.encode, [*bootstrap.read_pins("conda", "jetty"), *others, *KILTED]))
    if not (prefix / ".ready").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        python = prefix / "bin" / "python"
        steps = [command for _, command in bootstrap.conda_steps(prefix, "jetty")]
        steps += [[python, *bootstrap.PIP_INSTALL, *others], [python, "-m", "pip", "install", *KILTED]]
        print(f"Installing {prefix}", flush=True)
        with (work / "install.log").open("w") as log:
            for command in steps:
                if children.run(command, env=environment_of(prefix), stdout=log, stderr=log):
                    sys.exit(f"FAILED to install Kilted. See {log.name}, and run this again.")
        (prefix / ".ready").touch()
    return prefix


def node_tests() -> list[Path]:
    found = (each for each in (ROOT / "test").rglob("test_*.py") if USES_ROS.search(each.read_text("utf-8")))
    return sorted(each for each in found if each.parent.name not in ("docs", "launch"))


def source_digest() -> str:
    files = (each for top in ("sim2real_ros", "test", "examples") for each in (ROOT / top).rglob("*"))
    return digest(*(e.read_bytes() for e in sorted(files) if e.is_file() and "__pycache__" not in e.parts))


def outcomes(junit: Path) -> Counter[str]:
    if not junit.exists():
        return Counter(failed=1)
    words = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    cases = ElementTree.parse(junit).iter("testcase")
    return Counter(next((words[e.tag] for e in case if e.tag in words), "passed") for case in cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-kilted"))
    parser.add_argument("files", type=Path, nargs="*", help="default: every test file that uses ROS")
    arguments = parser.parse_args()
    children.exit_on_signals()
    checks.stay_on_loopback()
    (work := arguments.work.resolve()).mkdir(parents=True, exist_ok=True)
    prefix = install(work)
    python, environment = prefix / "bin" / "python", environment_of(prefix)
    (results := work / f"results-{prefix.name}-{source_digest()}").mkdir(exist_ok=True)
    print(
        subprocess.check_output([python, "-c", FACTS], env=environment, text=True), f"Logs: {results}", sep=""
    )
    total = Counter[str]()
    for file in [each.resolve() for each in arguments.files] or node_tests():
        junit = results / f"{file.parent.name}-{file.stem}.xml"
        passed = junit.with_suffix(".passed")
        if not passed.exists():
            junit.unlink(missing_ok=True)
            with junit.with_suffix(".log").open("w") as log:
                command = [python, "-P", "-m", "pytest", "-q", file, f"--junitxml={junit}"]
                if not children.run(command, cwd=ROOT, env=environment, stdout=log, stderr=log):
                    passed.touch()
        found = outcomes(junit) | Counter(failed=int(not passed.exists()))
        total += found
        print(f"{os.path.relpath(file, ROOT):56}", *(f"{n} {word}" for word, n in found.items()), flush=True)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or not total["passed"]))


if __name__ == "__main__":
    sys.exit(main())
