"""Takes a folder of incidents through to the site's regression suite."""

import hashlib
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_json
from sim2real_ros.files.times import utc_now, written
from sim2real_ros.incidents.archive import COVERAGE, REPLAY, Incident, coverage_in, incidents_in
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.release.trust import Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import read_scenario_file
from sim2real_ros.twin import regression
from sim2real_ros.twin.reproduction import Attempt, reproduce
from sim2real_ros.workflows.required_suites import require


class Replayer:
    def __init__(
        self, robot: str, policies: Sequence[str], coping: str | None, suite: Path, trust: Path | None
    ) -> None:
        """Each of `policies` is one that may have driven, or a folder of bundles."""
        self._robot, self._references, self._suite, self._trust = load_robot(robot), policies, suite, trust
        self._coping = load_policy(coping, self._robot) if coping else None
        self._loaded: dict[str, Policy] = {}
        self._known()
        if trust:
            Trust(trust)

    def _known(self) -> list[Policy]:
        for reference in self._references:
            for each in map(
                str, sorted(Path(reference).rglob("*.s2r")) if Path(reference).is_dir() else [reference]
            ):
                self._loaded[each] = self._loaded.get(each) or load_policy(each, self._robot)
        return list(self._loaded.values())

    def _that_drove(self, incident: Incident) -> dict[str, Policy]:
        """By hash: a name proves nothing."""
        return {
            role: policy
            for role, named in incident.note.policies.items()
            for policy in self._known()
            if policy.hashes() == [named.get("contract_sha256"), *named.get("model_sha256", ())]
        }

    def _conclude(self, incident: Incident, replay: dict[str, Any]) -> dict[str, Any]:
        if replay["reproduced"] and self._trust:
            require(self._trust, self._robot.path, self._suite)
        write_json(incident.path / REPLAY, {"format": 1, "tried": written(utc_now())} | replay, indent=1)
        return replay

    def convert(self, incident: Incident) -> dict[str, Any]:
        engines.require(engines.MUJOCO)
        began, scenario = time.monotonic(), None
        with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
            world = Path(folder, "world.sdf")
            try:
                attempt = reproduce(incident, self._robot, self._that_drove(incident), self._coping, world)
            except InputError as error:
                attempt = Attempt(None, str(error))
            if attempt.keys:
                unique = hashlib.sha256(repr(incident.note).encode()).hexdigest()[:8]
                name = f"{re.sub('[^a-z_]', '', incident.note.event.trigger)[:60]}_{unique}"
                head = {"format": 1, "name": name} | ({"world": f"{name}.sdf"} if world.exists() else {})
                scenario = regression.join(self._suite, head | attempt.keys, incident.path.name, world)
        push = attempt.causes.push
        causes = attempt.causes.values | ({"push_impulse": abs(push.force) * push.seconds} if push else {})
        outcome = {"reproduced": bool(scenario), "why": attempt.why, "scenario": scenario and scenario.name}
        return self._conclude(
            incident,
            outcome | {"causes": causes, "lateness": attempt.lateness, "seconds": time.monotonic() - began},
        )

    def cover(self, incident: Incident, scenario: Path) -> dict[str, Any]:
        """For a trigger that no simulation gives, such as a person's doubt."""
        read_scenario_file(scenario)
        regression.add_scenario(self._suite, scenario)
        return self._conclude(
            incident,
            {"reproduced": True, "why": "Its scenario was written for it.", "scenario": scenario.name},
        )

    def work_off(self, folder: Path, retry: bool, say: Callable[[str], None]) -> None:
        for incident in incidents_in(folder)[0]:
            if (
                incident.needs_replay
                and incident.note.robot == self._robot.name
                and (retry or not incident.replay)
            ):
                replay = self.convert(incident)
                outcome = "reproduced" if replay["reproduced"] else "NOT reproduced"
                say(f"{incident.path.name}: {outcome}. {replay['why']}")


def write_coverage(folder: Path) -> dict[str, Any]:
    write_json(folder / COVERAGE, coverage := coverage_in(folder, utc_now()), indent=1)
    return coverage
