"""A simulated robot and a simulated fleet that keep running, for a newcomer to try the console on."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.sim.engines import FAST_ENGINE, is_installed
from sim2real_ros.stages.child_processes import start_tied
from sim2real_ros.stages.domain import PrivateDomain, on_localhost
from sim2real_ros.workflows.demo import INCUMBENT, RELEASED, Step, run_step
from sim2real_ros.workflows.demo_release import DemoSite

ROBOT, NAMESPACE = "amr", "/hall/amr_1"
_POLICY, _SOAK, _RESTART_PAUSE = "amr/v1", 60, 3.0


def _earn_evidence(site: DemoSite, out: Path, version: str) -> None:
    stages = (Step(version, stage) for stage in ("hil", "shadow", "canary"))
    results: list[Any] = [site.gate(version), *(run_step(each, out, site.engine, site) for each in stages)]
    for each in (each for each in results if each.verdict != PASS):
        raise InputError(
            f"{version} did not pass {each.stage}: {each.reasons[0]} Free the computer, and try again."
        )
    site.sign_and_approve(version)


class Playground:
    """It moves this process into a private ROS domain, so that the console sees nothing real."""

    def __init__(self, out: Path, engine: str, say: Callable[[str], None]) -> None:
        self._out, self._engine = out, FAST_ENGINE if is_installed(FAST_ENGINE) else engine
        site = DemoSite(out, self._engine)
        self.trust = site.trust
        say("Two policies earn their evidence and approvals first. That takes about a minute.")
        for version in (INCUMBENT, RELEASED):
            _earn_evidence(site, out, version)
        self._domain = PrivateDomain()
        environment = on_localhost(os.environ, self._domain.number)
        os.environ.clear()
        os.environ.update(environment)
        self._log = (out / "playground.log").open("w")
        self._fleet = [self._start(each) for each in site.fleet_commands(RELEASED, INCUMBENT, _SOAK, False)]
        self._robot: subprocess.Popen[bytes] | None = None
        self._runs, self._start_at = 0, 0.0

    def _start(self, words: list[str]) -> "subprocess.Popen[bytes]":
        return start_tied(words, stdout=self._log, stderr=self._log)

    def tend(self) -> None:
        """A simulation ends when its robot misses a goal, as it does if it is stopped for long."""
        if self._robot and self._robot.poll() is not None:
            self._robot, self._start_at = None, time.monotonic() + _RESTART_PAUSE
        if self._robot is None and time.monotonic() >= self._start_at:
            self._runs += 1
            words = [
                "canary",
                f"--robot={ROBOT}",
                f"--policy={_POLICY}",
                f"--incumbent={_POLICY}",
                "--clock=wall",
            ]
            words += [
                f"--plant={self._engine}",
                f"--namespace={NAMESPACE}",
                f"--domain={self._domain.number}",
            ]
            words += ["--duration=3600", f"--out={self._out / 'live' / str(self._runs % 10)}"]
            self._robot = self._start([sys.executable, "-P", "-m", "sim2real_ros.cli.main", "run", *words])

    def close(self) -> None:
        processes = [*self._fleet, *filter(None, [self._robot])]
        for each in processes:
            each.terminate()
        for each in processes:
            each.wait()
        self._log.close()
        self._domain.release()
