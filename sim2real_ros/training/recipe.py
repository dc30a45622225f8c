"""A training file, bound to a robot and perhaps a base policy: what is learned, and in which contract."""

from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.locations import locate, share_directory
from sim2real_ros.policy.contract import Policy, actuator_of
from sim2real_ros.policy.observations import Slot
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.policy.settings import ContractFile, Correction, Estimate, Estimator, Term
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.engines import fidelity_of
from sim2real_ros.sim.scenario.perturbations import Spread
from sim2real_ros.sim.sensors.available import check_sensors
from sim2real_ros.sim.world.world_contract import check_supported, contract_of
from sim2real_ros.sim.world.world_file import read_world, world_path
from sim2real_ros.training import defaults
from sim2real_ros.training.curriculum import Curriculum
from sim2real_ros.training.models.graphs import blank_model
from sim2real_ros.training.rewards import Rewards
from sim2real_ros.training.settings import ObservationSettings, OptimizerName, Shape, Subject, TrainingFile

replace = msgspec.structs.replace


def read_training(reference: str | Path | None, robot: Robot) -> tuple[TrainingFile, Path]:
    """Without `reference`, a shipped robot gets its shipped file, and any other robot gets the defaults."""
    shipped = share_directory() / "config" / "training" / f"{robot.name}.yaml"
    if reference is None and not (robot.name.isidentifier() and shipped.is_file()):
        return TrainingFile(format=1), robot.path
    path = locate(reference or shipped, "training")
    return schema.load(path, TrainingFile), path


class Recipe:
    """`policy` has a blank model in the place of the one that is learned."""

    def __init__(
        self,
        robot: Robot,
        settings: TrainingFile,
        path: Path,
        subject: Subject,
        base: Policy | None,
        measured: dict[str, Spread],
    ) -> None:
        self.robot, self.settings, self.path, self.subject, self.base = robot, settings, path, subject, base
        if subject != "policy" and base is None:
            raise InputError(f"A {subject} is learned for a policy that exists. Name it with --base.")
        if base and subject != "policy" and getattr(base.contract, subject):
            raise InputError(f"{base.path} has its `{subject}` already. Give the policy that it came from.")
        if base and base.tracker:
            raise InputError(
                f"{base.path} tracks a clip, and no reward here scores that. Train it where it came from."
            )
        self.curriculum = Curriculum(robot, settings, path, measured, subject == "correction")
        delay = robot.settings.simulation.fitted.get("actuator_delay", 0.0)
        is_late = base and subject == "correction" and delay * base.contract.rate > 0.5
        self.search: OptimizerName = settings.optimizer.method or ("hindsight" if is_late else "es")
        self.rewards = settings.rewards or defaults.rewards_for(
            self.curriculum.navigates, bool(self.curriculum.worked)
        )
        Rewards(self.rewards, 1.0, str(path))
        self.model_name = f"{subject}.onnx"
        self.files = base.files() if base else {}
        before = schema.load(path, ContractFile, self.files.pop(CONTRACT)) if base else None
        self.shape = self._shape()
        self.observed = self._observed(before)
        self.contract, outputs = self._contract(before)
        self.files[self.model_name] = blank_model(outputs)
        self.policy = Policy(self.contract, path, robot, files=self.files)

    @property
    def slots(self) -> list[Slot]:
        policy = self.policy
        learned = policy.estimator if self.subject == "estimator" else None
        return (learned or policy.networks[-1]).observer.slots

    def _shape(self) -> Shape:
        settings, robot = self.settings, self.robot
        shape = settings.correction.network if self.subject == "correction" else settings.policy.network
        if self.search == "hindsight" and self.subject == "policy":
            raise InputError(f"{self.path}: the optimizer `hindsight` learns only corrections. Give --base.")
        usual_widths = [256, 128] if self.search == "hindsight" else [32, 32]
        shape, usual = replace(shape, hidden=shape.hidden or usual_widths), defaults.usual_for(robot)
        if self.search != "es":
            return replace(shape, kind="mlp")
        if self.subject == "correction":
            return replace(shape, kind=shape.kind or usual.correction)
        drives = usual.steers and not (settings.policy.observations or self.base)
        steers = drives and self.curriculum.navigates and robot.settings.simulation.lidar
        return replace(shape, kind=shape.kind or ("steering" if steers else "linear"))

    def _observed(self, before: ContractFile | None) -> ObservationSettings:
        given: Any = getattr(self.settings, self.subject)
        source = before if before and self.subject == "policy" and not given.observations else given
        fields = ObservationSettings.__struct_fields__
        keys = {key: value for key in fields if (value := getattr(source, key)) is not None}
        if not (terms := source.observations):
            kind = self.shape.kind
            navigates, worked = self.curriculum.navigates, self.curriculum.worked
            terms = defaults.observations_for(self.robot, self.subject, navigates, kind, worked)
            terms += [Term(term="estimates")] * bool(before and before.estimator and kind != "per_joint")
        # What is learned has one input.
        keys["observations"] = [replace(each, input=None) for each in terms]
        return ObservationSettings(**keys)

    def _contract(self, before: ContractFile | None) -> tuple[ContractFile, int]:
        settings = self.settings
        network = msgspec.structs.asdict(self.observed)
        network["model"] = self.model_name
        # In a file that describes a new policy, the name is that policy's.
        name = None if settings.policy.observations else settings.name
        if before and self.base and self.subject == "correction":
            given = settings.correction.bound
            bound = defaults.bound_for(self.base) if given is None else given
            correction = Correction(bound=bound, **network)
            contract = replace(before, name=name or f"{before.name}+correction", correction=correction)
            return contract, self.base.actuator.width
        if before and self.subject == "estimator":
            estimator = Estimator(estimates=self._estimates(), **network)
            contract = replace(before, name=name or f"{before.name}+estimator", estimator=estimator)
            return contract, len(estimator.estimates)
        keys = ("rate", "joints", "default_pose", "actions")
        source = before or defaults.usual_for(self.robot).policy
        values = {key: value for key in keys if (value := getattr(source, key)) is not None}
        if settings.policy.joints and not before:
            values.pop("default_pose", None)
        values |= {key: value for key in keys if (value := getattr(settings.policy, key)) not in (None, [])}
        if before:
            reads_encoder = any(each.term == "encoder" for each in self.observed.observations)
            values |= {"estimator": before.estimator, "encoder": before.encoder if reads_encoder else None}
            kept = tuple(f"{key}/" for key in ("estimator", "encoder") if values[key])
            self.files = {name: data for name, data in self.files.items() if name.startswith(kept)}
        name = settings.name or f"{self.robot.name}/trained"
        contract = ContractFile(format=1, name=name, **values, **network)
        return contract, actuator_of(contract, self.robot, self.path).width

    def _estimates(self) -> list[Estimate]:
        names, varied = self.settings.estimator.estimates, self.curriculum.space.names
        if not names or len(set(names)) < len(names):
            raise InputError(f"{self.path}: `estimator.estimates` is empty or has a name twice. Correct it.")
        for name in names:
            if name not in varied:
                lacks = f"which has no range under `randomization.ranges`. {suggest(name, varied)}"
                raise InputError(f"{self.path}: `estimator.estimates` has `{name}`, {lacks}")
        return [Estimate(name=name, error=0.0) for name in names]

    def check(self, engine: str) -> None:
        """Raises the errors that a worker would raise later."""
        spreads = self.curriculum.space.spreads
        for file in self.curriculum.scenarios:
            scenario = replace(file, perturbations=replace(file.perturbations, **spreads))
            path = world_path(scenario)
            world = contract_of(read_world(path).findall("world")[0], path)
            check_supported(world, self.robot, scenario, fidelity_of(engine, scenario))
            check_sensors(self.policy, self.robot, scenario)
