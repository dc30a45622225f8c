"""Turns a folder of incidents into scenarios of the site's regression suite."""

import hashlib
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_json
from sim2real_ros.files.times import utc_now, written
from sim2real_ros.incidents import archive
from sim2real_ros.incidents.archive import COVERAGE, REPLAY, Coverage, Incident, Replay, incidents_in
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.release.trust import Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import read_scenario_file
from sim2real_ros.twin.replay import regression
from sim2real_ros.twin.replay.reproduction import Attempt, reproduce
from sim2real_ros.workflows.required_suites import require

_POLL_SECONDS = 5.0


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
            files = sorted(Path(reference).rglob("*.s2r")) if Path(reference).is_dir() else [Path(reference)]
            for each in map(str, files):
                self._loaded[each] = self._loaded.get(each) or load_policy(each, self._robot)
        return list(self._loaded.values())

    def _that_drove(self, incident: Incident) -> dict[str, Policy]:
        """The policies of the incident, by role. They are matched by hash, not by name."""
        return {
            role: policy
            for role, named in incident.note.policies.items()
            for policy in self._known()
            # The first release did not record the hashes of weights in a second file.
            if [named.contract_sha256, *named.model_sha256]
            in (policy.hashes(), policy.hashes()[: 1 + len(policy.networks)])
        }

    def _save(self, incident: Incident, replay: Replay) -> Replay:
        if replay.reproduced and self._trust:
            require(self._trust, self._robot.path, self._suite)
        replay.tried = written(utc_now())
        write_json(incident.path / REPLAY, replay, indent=1)
        return replay

    def replay(self, incident: Incident) -> Replay:
        """Searches for a scenario that reproduces the incident, and adds it to the suite."""
        engines.require(engines.FAST_ENGINE)
        began, file = time.monotonic(), None
        with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
            world = Path(folder, "world.sdf")
            try:
                attempt = reproduce(incident, self._robot, self._that_drove(incident), self._coping, world)
            except InputError as error:
                attempt = Attempt(None, str(error))
            if attempt.scenario:
                unique = hashlib.sha256(repr(incident.note).encode()).hexdigest()[:8]
                name = f"{re.sub('[^a-z_]', '', incident.note.event.trigger)[:60]}_{unique}"
                own_world = f"{name}.sdf" if world.exists() else None
                scenario = msgspec.structs.replace(attempt.scenario, name=name, world=own_world)
                file = regression.add_incident(self._suite, scenario, incident.path.name, world).name
        push = attempt.causes.push
        replay = Replay(
            reproduced=bool(file),
            why=attempt.why,
            scenario=file,
            causes=attempt.causes.values | ({"push_impulse": abs(push.force) * push.seconds} if push else {}),
            lateness=attempt.lateness,
            seconds=time.monotonic() - began,
        )
        return self._save(incident, replay)

    def cover(self, incident: Incident, scenario: Path) -> Replay:
        """Adds a scenario that a person wrote, for a trigger that no simulation can cause."""
        read_scenario_file(scenario)
        regression.add_scenario(self._suite, scenario)
        why = "Its scenario was written for it."
        return self._save(incident, Replay(reproduced=True, why=why, scenario=scenario.name))

    def replay_all(self, folder: Path, retry: bool, say: Callable[[str], None]) -> None:
        """Replays the new incidents of this robot. With `retry`, also those that were not reproduced."""
        if not self._references:
            return
        write_coverage(folder)
        for each in incidents_in(folder)[0]:
            if each.needs_replay and each.note.robot == self._robot.name and (retry or not each.replay):
                replay = self.replay(each)
                outcome = "reproduced" if replay.reproduced else "NOT reproduced"
                say(f"{each.path.name}: {outcome}. {replay.why}")


def write_coverage(folder: Path) -> Coverage:
    write_json(folder / COVERAGE, coverage := archive.coverage_in(folder, utc_now()), indent=1)
    return coverage


def incidents_by_scenario(folder: Path) -> Counter[str | None]:
    replays = (each.replay for each in incidents_in(folder)[0])
    return Counter(replay.scenario for replay in replays if replay and replay.reproduced)


def watch(
    folder: Path, replayer: Replayer | None, retry: bool, say: Callable[[str], None]
) -> Iterator[Coverage]:
    """Replays incidents as they arrive. Yields the coverage after the first pass, and whenever it changes."""
    before = None
    while True:
        if replayer:
            replayer.replay_all(folder, retry, say)
        if (coverage := write_coverage(folder)) != before:
            yield coverage
        retry, before = False, coverage
        time.sleep(_POLL_SECONDS)
