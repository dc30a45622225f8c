"""A site with keys and bundles for the test rover. Its results are made up, as signing is under test."""

import datetime
import hashlib
import json
from pathlib import Path

import msgspec
import yaml

from sim2real_ros.files.times import utc_now, written
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.release.claims import Run, Signable
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.agent import Agent, StageState
from sim2real_ros.release.fleet.fleet_file import load_fleet
from sim2real_ros.release.fleet.rollout import Rollout
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.keys import create_key, public_half, read_key
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.promotion import Promoter
from sim2real_ros.release.statements import envelopes_beside
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import ROLES, Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.promote import make_bundle
from support.files import ROOT, rover_file, rover_policy, write_yaml

SUITE = {"name": "ours", "sha256": "a" * 64}
SPEEDS = {"old": 0.25, "new": 0.375, "bad": 1.5}
STAGES = ("eval", "hil", "shadow", "canary")
ROBOTS = ("r1", "r2", "r3")
# What a test need not say about these parts of a provenance.
_PARTS = {
    "suite": {"file": ""},
    "device": {"link": ""},
    "resumed": {
        "file": "",
        "sha256": "",
        "simulated_time": False,
        "compared_seconds": 0,
        "unverified_seconds": 0,
    },
}


class Site:
    def __init__(self, folder, name="plant_a"):
        """Takes up what is in the folder already."""
        self.folder, self.trust, self.ahead = Path(folder), Path(folder, "trust.yaml"), datetime.timedelta()
        self.robot = self.folder / "rover.yaml"
        if not self.trust.exists():
            rover_file(self.folder)
            write_yaml(self.trust, {"format": 1, "site": name, "keys": [], "required_suites": [SUITE]})
            for role in ROLES:
                self.add_key(role, f"holder of {role}", role)

    def now(self):
        return utc_now() + self.ahead

    @property
    def settings(self):
        return yaml.safe_load(self.trust.read_text())

    def change(self, **settings):
        write_yaml(self.trust, self.settings | settings)

    def key(self, name):
        return self.folder / f"{name}.pem"

    def public(self, name):
        return public_half(read_key(self.key(name)))

    def add_key(self, name, person, role):
        key, expires = (
            public_half(create_key(self.key(name))),
            written(utc_now() + datetime.timedelta(days=30)),
        )
        self.change(
            keys=[*self.settings["keys"], {"key": key, "person": person, "role": role, "expires": expires}]
        )

    def bundle(self, name):
        if not (path := self.folder / f"{name}.s2r").exists():
            make_bundle(self.robot, rover_policy(self.folder, name, SPEEDS.get(name, 0.3)), path)
        return path

    def digest(self, name):
        return read_bundle(self.bundle(name)).sha256

    def result(self, name, stage, **about):
        """A sample of the first release, with these changes to its provenance."""
        file = "evaluation-1.json" if stage == "eval" else "result-1.json"
        sample = json.loads((ROOT / "test" / "formats" / file).read_bytes())
        usual = {
            "policy": {"bundle": self.digest(name)},
            "robot": {"name": "rover", "file": ""},
            "plant": "external",
            "scenario": None,
            "started": written(self.now()),
            "suite": SUITE,
        }
        provenance = sample["provenance"]
        whole = _PARTS | {key: provenance[key] for key in ("policy", "robot")}
        for key, value in (usual | about).items():
            provenance[key] = whole[key] | value if key in whole else value
        changes = {"stage": stage, "verdict": "pass", "metrics": {"falls": 0, "mean_speed": None}}
        return sample | changes | {"events": [], "canary": None}

    def promoter(self, name, key):
        bundle, ledger = read_bundle(self.bundle(name)), self.folder / "ledger.db"
        return Promoter(bundle, Trust(self.trust), read_key(self.key(key)), ledger, self.now)

    def sign(self, name, result, key="tester"):
        result = self.result(name, result) if isinstance(result, str) else result
        digest = hashlib.sha256(json.dumps(result).encode()).hexdigest()
        run = Run(msgspec.convert(result, Signable), digest, Path("result.json"))
        return self.promoter(name, key).sign_results([run])

    def tested(self, name, stages=STAGES):
        for stage in stages:
            self.sign(name, stage)
        return self.bundle(name)

    def approved(self, name):
        self.tested(name)
        for key in ("ml_owner", "operations_owner"):
            self.promoter(name, key).approve("rollout")
        return self.bundle(name)

    def status(self, name):
        path = self.bundle(name)
        return ReleaseStatus(read_bundle(path), envelopes_beside(path), Trust(self.trust), self.now())

    def fleet_file(self, **keys):
        robots = [{"namespace": name} for name in ROBOTS]
        sites = [
            {"name": "floor", "class": "production", "risk_budget": 2, "robots": robots[1:]},
            {"name": "lab", "class": "lab", "robots": robots[:1]},
        ]
        return write_yaml(
            self.folder / "fleet.yaml", {"format": 1, "name": "ours", "soak": 5, "sites": sites} | keys
        )

    def coordinator(self, name, **options):
        files = load_fleet(self.folder / "fleet.yaml"), read_bundle(self.bundle(name)), self.trust
        ledger = Ledger(self.folder / "ledger.db", clock=self.now)
        return Rollout(*files, read_key(self.key("coordinator")), ledger, clock=self.now, **options)


class ScriptedStage:
    """Every canary is through at once, unless the test says otherwise."""

    def __init__(self):
        self.bundle = self.standby = None
        self.trouble = {}

    def run(self, bundle, standby, label):
        self.bundle, self.standby = bundle and bundle.stem, standby and standby.stem

    def keep(self):
        self.kept = True

    def observe(self):
        return StageState(not self.bundle, bool(self.standby))._replace(**self.trouble)


class Network:
    """Real agents and a real coordinator, in injected time."""

    def __init__(self, site, name="new"):
        self.site, self.now, self.offline, self.sent = site, 0.0, set(), []
        self.agents, self.stages = {}, {}
        for robot in ROBOTS:
            self.boot(robot)
        self.rollout = site.coordinator(name)

    def boot(self, robot):
        site, stage = self.site, ScriptedStage()
        agent = Agent(robot, load_robot(site.robot), Store(site.folder / robot), site.trust, stage, site.now)
        agent.start(site.bundle("old"))
        self.agents[robot], self.stages[robot] = agent, stage

    def run(self, seconds):
        for _ in range(seconds):
            self.now += 1
            for robot, agent in self.agents.items():
                agent.poll(self.now)
                if robot in self.offline or self.rollout is None:
                    continue
                report = messages.decoded(messages.encoded(agent.report()))
                if answer := self.rollout.receive(report, self.now):
                    self.sent.append((robot, answer))
                    agent.receive(messages.decoded(messages.encoded(answer)), self.now)
            if self.rollout:
                self.rollout.tick(self.now)
        return self.running

    @property
    def running(self):
        names = {read_bundle(path).sha256: path.stem for path in self.site.folder.glob("*.s2r")}
        return [names.get(stage.bundle) for stage in self.stages.values()]

    @property
    def state(self):
        return self.rollout.progress.state
