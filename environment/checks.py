"""`./run lint` and `./run test`. Runs inside the pinned environment."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from environment import children

ROOT = Path(__file__).resolve().parents[1]
KERNEL_TESTS = ("test/supervision/", "test/loop/", "test/robot/")
# The kernel's tests have just run, for their coverage.
IN_PARALLEL = (
    "--pytest-args",
    "--numprocesses=2",
    "--dist=worksteal",
    *(f"--deselect={e}" for e in KERNEL_TESTS),
)
STATIC_CHECKS = ("ruff check", "ruff format --check", "mypy", "lint-imports --no-logo")
KERNEL_COVERAGE = (
    f"python -P -m pytest {' '.join(KERNEL_TESTS)} --quiet --numprocesses=2 "
    "--cov=sim2real_ros/supervision --cov=sim2real_ros/robot/kinds "
    "--cov-branch --cov-fail-under=100 --cov-report=term-missing:skip-covered"
)


def passes(title: str, *arguments: object, cwd: Path = ROOT) -> bool:
    print(f"\n== {title}", flush=True)
    return children.run([*title.split(), *arguments], cwd=cwd) == 0


def lint() -> list[str]:
    """Return the checks that failed."""
    return [check for check in STATIC_CHECKS if not passes(check)]


def kernel_is_covered() -> list[str]:
    """By the tests in injected time alone, so that no branch owes its coverage to timing."""
    with tempfile.TemporaryDirectory(prefix="sim2real-coverage-") as folder:
        os.environ["COVERAGE_FILE"] = str(Path(folder, "coverage"))
        return [] if passes(KERNEL_COVERAGE) else ["branch coverage of supervision/"]


def count_executed(junit: Path) -> int:
    if not junit.exists():
        return 0
    return sum(case.find("skipped") is None for case in ElementTree.parse(junit).iter("testcase"))


def build_and_test() -> list[str]:
    """Return the steps that failed."""
    with tempfile.TemporaryDirectory(prefix="sim2real-colcon-") as folder:
        workspace = Path(folder)
        if not passes("colcon build", "--paths", ROOT, "--event-handlers", "console_direct-", cwd=workspace):
            return ["colcon build"]
        failed = []
        if not passes(
            "colcon test", "--paths", ROOT, "--event-handlers", "console_direct+", *IN_PARALLEL, cwd=workspace
        ):
            failed.append("colcon test")
        if not passes("colcon test-result", cwd=workspace):
            failed.append("colcon test-result")
        # colcon counts an empty run as a success.
        if not count_executed(workspace / "build" / "sim2real_ros" / "pytest.xml"):
            failed.append("no test ran")
        return failed


def start_installing_chromium() -> "subprocess.Popen[bytes] | None":
    """For the tests of the pages. Neither PyPI nor conda-forge has it, and we never ask for a password."""
    if shutil.which("chromium") or os.geteuid() != 0 or not shutil.which("apt-get"):
        return None
    command = (
        "apt-get update -qq && apt-get install -qq -y --no-install-recommends chromium fonts-dejavu-core"
    )
    return subprocess.Popen(
        ["sh", "-c", command],
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        stdout=subprocess.DEVNULL,
    )


def test() -> list[str]:
    installing = start_installing_chromium()
    failed = lint() + kernel_is_covered()
    if installing and installing.wait() != 0:
        failed.append("apt-get install chromium")
    return failed + build_and_test()


def stay_on_loopback() -> None:
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", GZ_IP="127.0.0.1")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTRTPS_DEFAULT_PROFILES_FILE", "GZ_RELAY"):
        os.environ.pop(name, None)


def main() -> int:
    verb, *arguments = sys.argv[1:]
    stay_on_loopback()
    # The tests start many processes. Without bytecode, a third of each start is compiling.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if verb == "lint" and arguments:
        print("run: lint takes no arguments. For one tool, use `./run exec ruff ...`.", file=sys.stderr)
        return 2
    if arguments:
        # Paths are the caller's inside the checkout; from elsewhere pytest would not find the suite.
        if not Path.cwd().is_relative_to(ROOT):
            os.chdir(ROOT)
        os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", *arguments])
    children.exit_on_signals()
    failed = test() if verb == "test" else lint()
    print(f"\nFAILED: {', '.join(failed)}" if failed else "\nAll checks passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
