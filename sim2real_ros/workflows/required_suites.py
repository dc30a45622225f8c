"""Keeps a trust file's hashes of suites true to the suites."""

from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.evaluation.suite import load_suite, suite_sha256
from sim2real_ros.files.locations import beside
from sim2real_ros.release import trust_changes
from sim2real_ros.release.trust import Trust
from sim2real_ros.robot.description import Robot, load_robot


def require(trust: Path, robot: str | Path, reference: str | Path) -> str:
    loaded = load_robot(robot)
    suite = load_suite(reference, loaded)
    digest, name = suite_sha256(suite, loaded), suite.settings.name
    file = suite.path.relative_to(trust.parent) if suite.path.is_relative_to(trust.parent) else suite.path
    trust_changes.require(trust, name, digest, str(file))
    return f"{name} ({digest[:12]})"


def changed_suites(trust: Trust, name: str, robot: Robot) -> Iterator[str]:
    for each in trust.settings.required_suites:
        path = beside(trust.path, "file", each.file or "", must_exist=False)
        if (
            each.name == name
            and path.is_file()
            and suite_sha256(load_suite(path, robot), robot) != trust.suites[name]
        ):
            fix = "Run `sim2real require`, and then the evaluation."
            yield f"{path} has changed since {trust.path} required it, so the suite there is outdated. {fix}"
