"""The demo's second half: bundles, signatures, approvals, and a rollout to three simulated robots."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import msgspec

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.times import utc_now
from sim2real_ros.incidents.archive import COVERAGE, Replay, read_incident
from sim2real_ros.release import trust_changes
from sim2real_ros.release.fleet.options import COORDINATOR
from sim2real_ros.release.records import RolloutStatus
from sim2real_ros.release.statements import ROLLOUT
from sim2real_ros.release.trust import OWNERS, ROLES, TESTER
from sim2real_ros.stages.child_processes import node_command, start_tied
from sim2real_ros.stages.domain import PrivateDomain, on_localhost
from sim2real_ros.workflows import promote, required_suites
from sim2real_ros.workflows.evaluate import Evaluation, evaluate
from sim2real_ros.workflows.keys import make_key
from sim2real_ros.workflows.replay_incidents import Replayer, write_coverage

ROBOT, SUITE = "balancer", "balancer/smoke"
ROBOTS = ("lab/robot_1", "floor/robot_2", "floor/robot_3")
_MARK = "# Written by sim2real demo, whose keys have no passphrase. Trust nothing real with it.\n"
_OUR_FILES = ("trust.yaml", "fleet.yaml", "suite.yaml", "ledger.db", "ledger.db.head", "v?.s2r")
_OUR_FOLDERS = ("suite_incidents", "incidents", "keys", "robots", "v?.s2r.evidence")
_LENIENT = {
    "accept_emulated_hil": True,
    "accept_simulated_floor": True,
    "minimums": {"hil": {"seconds": 3, "distance": 0.5}},
}
# Only against a hang: a slow computer is waited for.
_TIMEOUT = 1800.0
_RECORD = "robots/rollout.json"
_FLEET = """\
format: 1
name: demo
sites:
  - {name: lab, class: lab, robots: [{namespace: lab/robot_1}]}
  - name: floor
    class: production
    risk_budget: 2
    robots: [{namespace: floor/robot_2}, {namespace: floor/robot_3}]
"""


class DemoSite:
    def __init__(self, out: Path, engine: str) -> None:
        self._out, self.engine, self.trust = out, engine, out / "trust.yaml"
        self._clear()
        trust_changes.begin(self.trust, "demo", _MARK, **_LENIENT)
        expires = f"{utc_now().year + 2}-01-01"
        for role in ROLES:
            make_key(self._key(role), f"the demo's {role}", role, expires, self.trust, "demo", locked=False)
        self._suite = out / "suite.yaml"
        write_atomically(self._suite, locate(SUITE, "suites").read_bytes())
        required_suites.require(self.trust, ROBOT, self._suite)

    def _clear(self) -> None:
        found = [path for pattern in _OUR_FILES + _OUR_FOLDERS for path in sorted(self._out.glob(pattern))]
        if found and not (self.trust.is_file() and self.trust.read_bytes().startswith(_MARK.encode())):
            raise InputError(f"{found[0]} is not from a demo, and would be replaced. Give another --out.")
        for path in found:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _key(self, role: str) -> Path:
        return self._out / "keys" / f"{role}.pem"

    def bundle(self, version: str) -> Path:
        if not (path := self._out / f"{version}.s2r").exists():
            promote.make_bundle(ROBOT, f"{ROBOT}/{version}", path)
        return path

    def policy(self, version: str) -> str:
        """v2 never gets far enough for a bundle."""
        return f"{ROBOT}/v2" if version == "v2" else str(self.bundle(version))

    def gate(self, version: str, name: str = "eval") -> EvaluationResult:
        policy, out, suite = self.policy(version), self._out / f"{version}-{name}", str(self._suite)
        run = Evaluation(robot=ROBOT, policy=policy, suite=suite, out=out, engine=self.engine, no_cache=True)
        return evaluate(run)

    def learn_from(self, incident: str, failed: str, coping: str) -> Replay:
        """The conversion gets the bag and the policies, and nothing of how the plant was set."""
        copy = shutil.copytree(incident, self._out / "incidents" / Path(incident).name)
        replayer = Replayer(ROBOT, [f"{ROBOT}/{failed}"], f"{ROBOT}/{coping}", self._suite, self.trust)
        replay = replayer.replay(read_incident(copy))
        write_coverage(copy.parent)
        return replay

    def sign_and_approve(self, version: str) -> None:
        runs = [self._out / f"{version}-{stage}" for stage in ("eval", "hil", "shadow", "canary")]
        promote.promote(self.bundle(version), runs, self.trust, self._key(TESTER))
        for role in OWNERS:
            promote.approve(self.bundle(version), ROLLOUT, self.trust, self._key(role))

    def fleet_commands(self, new: str, old: str, soak: int, until_settled: bool) -> list[list[str]]:
        """Those of the agents, and last the coordinator's. Each robot's canary is a simulation of its own."""
        out, record = self._out, self._out / _RECORD
        counted = (out / "incidents" / COVERAGE).exists()
        write_atomically(
            fleet := out / "fleet.yaml",
            f"soak: {soak}\n{_FLEET}" + f"    coverage: incidents/{COVERAGE}\n" * counted,
        )
        agent = {"robot": ROBOT, "trust": self.trust, "policy": self.bundle(old), "plant": self.engine}
        stores = out / "robots"
        commands = [node_command("fleet_agent", f"/{e}", agent | {"store": stores / e}) for e in ROBOTS]
        files = {"fleet": fleet, "bundle": self.bundle(new), "trust": self.trust, "record_file": record}
        options = {"key": self._key("coordinator"), "until_settled": until_settled, "metrics_port": 0}
        return [*commands, node_command(COORDINATOR, "", files | options)]

    def roll_out(self, new: str, old: str) -> RolloutStatus:
        """The coordinator's last status."""
        out, domain, record = self._out, PrivateDomain(), self._out / _RECORD
        commands = self.fleet_commands(new, old, 1, True)
        write_atomically(log := out / "robots" / "rollout.log", "")
        with log.open("a") as stream:
            environment = on_localhost(os.environ, domain.number)
            processes = [start_tied(each, env=environment, stdout=stream, stderr=stream) for each in commands]
            try:
                processes[-1].wait(_TIMEOUT)
            except subprocess.TimeoutExpired:
                pass
            finally:
                for process in processes:
                    process.terminate()
                for process in processes:
                    process.wait()
                domain.release()
        status = json.loads(record.read_bytes()) if record.exists() else {"error": f"see {log}"}
        if status.get("error"):
            raise InputError(f"The coordinator did not run: {status['error']}")
        return msgspec.convert(status, RolloutStatus)
