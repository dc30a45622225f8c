"""The JSON Schema of each kind of file."""

import json

import msgspec

from sim2real_ros.evaluation.comparison import Comparison
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.evaluation.suite import SuiteFile
from sim2real_ros.files.schema import Section
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.records.supervisor import Status
from sim2real_ros.policy.bundle import Lineage
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.policy.terms import BUILT_IN
from sim2real_ros.release.fleet.fleet_file import FleetFile
from sim2real_ros.release.records import RolloutStatus
from sim2real_ros.release.statements import Summary
from sim2real_ros.release.trust import TrustFile
from sim2real_ros.robot.settings import RobotFile
from sim2real_ros.robot.simulation_settings import Overlay
from sim2real_ros.sim.scenario.scenario_file import ScenarioFile
from sim2real_ros.sim.world.world_contract import WorldContract
from sim2real_ros.training.settings import TrainingFile
from sim2real_ros.workflows.project.standing import Releases

KINDS: dict[str, type[Section]] = {
    "robot": RobotFile,
    "policy": ContractFile,
    "scenario": ScenarioFile,
    "suite": SuiteFile,
    "world": WorldContract,
    "overlay": Overlay,
    "training": TrainingFile,
    "lineage": Lineage,
    "trust": TrustFile,
    "fleet": FleetFile,
}
# What we write, for those who read it with a program.
RECORDS = {
    "result": StageResult,
    "evaluation": EvaluationResult,
    "comparison": Comparison,
    "releases": Releases,
    "status": Status,
    "rollout-status": RolloutStatus,
    "statement": Summary,
}


def schema_text(kind: str) -> str:
    schema = msgspec.json.schema(KINDS.get(kind) or RECORDS[kind])
    if kind == "policy":
        # Examples, not an enum: a term may be the user's own.
        schema["$defs"]["Term"]["properties"]["term"]["examples"] = list(BUILT_IN)
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1) + "\n"
