"""Finds a policy's operating limits, by measuring or in an evaluation, and writes them into its contract."""

import json
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from sim2real_ros.evaluation.cache import Cache, default_folder
from sim2real_ros.evaluation.campaign import Campaign
from sim2real_ros.evaluation.limits import PERTURBATION_OF
from sim2real_ros.evaluation.packs import ROBOT
from sim2real_ros.evaluation.replay import INPUTS, unpack_packs
from sim2real_ros.evaluation.result import EvaluationResult, MarginRecord
from sim2real_ros.evaluation.suite import GOLDEN, Case, Margin, Suite, SuiteFile, Thresholds
from sim2real_ros.evaluation.tally import Episode
from sim2real_ros.evaluation.workers.dispatch import Dispatcher, Workers
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.yaml_edit import edit, with_changes
from sim2real_ros.policy.behaviour import behaviour_sha256
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.policy.settings import ContractFile, OperatingLimits
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.kinds.arm import Arm
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.scenario_file import PHYSICS, scenario_file_for
from sim2real_ros.workflows.stored_results import read_result, read_run, result_path

_PAYLOAD_STEPS = 20


class Found(NamedTuple):
    policy: Policy
    margins: list[MarginRecord]
    limits: OperatingLimits


def from_evaluation(reference: str, place: Path) -> Found:
    if (stage := read_result(path := result_path(place))["stage"]) != "eval":
        raise InputError(f"--from {path} has `stage: {stage}`. Give the folder that `sim2real eval` wrote.")
    result = read_run(path, EvaluationResult)
    about = result.provenance
    margins = [each for each in result.margins if each.perturbation in PERTURBATION_OF.values()]
    if not margins:
        raise InputError(
            f"{path}: `margins` has none of {', '.join(PERTURBATION_OF.values())}. Add them to `margins` in "
            f"{about.suite.file} and evaluate again, or give --robot in place of --from."
        )
    if result.operating_limits == OperatingLimits() and any(each.candidate is not None for each in margins):
        raise InputError(f"{path} is from an earlier release, and has no `operating_limits`. Evaluate again.")
    with tempfile.TemporaryDirectory() as folder:
        unpack_packs(path.with_name(INPUTS), (about.robot.pack, about.policy.pack), Path(folder))
        robot = load_robot(Path(folder, about.robot.pack, ROBOT))
        evaluated = behaviour_sha256(load_policy(Path(folder, about.policy.pack, CONTRACT), robot))
        policy = load_policy(reference, robot)
    if behaviour_sha256(policy) != evaluated:
        raise InputError(
            f"{path}: `provenance.policy` is {about.policy.name} as it was evaluated, and {policy.path} has "
            f"another model or other settings. Run `sim2real eval` with --policy {reference}."
        )
    return Found(policy, margins, result.operating_limits)


def _usual_margins(robot: Robot, only: Collection[str], seeds: int) -> list[Margin]:
    step = float(f"{mass_of(robot) / _PAYLOAD_STEPS:.2g}")
    ranges = {"delay": (0.3, 0.005), "payload": (step * _PAYLOAD_STEPS, step), "floor_friction": (1.0, 0.05)}
    # A bolted base feels neither a payload nor the floor.
    names = only or (["delay"] if isinstance(robot.kind, Arm) else ranges)
    return [
        Margin(perturbation=PERTURBATION_OF[name], up_to=up_to, resolution=resolution, seeds=seeds)
        for name, (up_to, resolution) in ranges.items()
        if name in names
    ]


def measured(
    robot: Robot,
    policy: Policy,
    scenario: str | None,
    engine: str,
    seeds: int,
    only: Collection[str],
    start_workers: Callable[[], Workers],
    watch: Callable[[Episode], None] = lambda episode: None,
) -> Found:
    """As the gate does, on a suite of this one scenario. An empty `only` means all that apply."""
    file = scenario_file_for(robot, scenario)
    case = Case(file.name, GOLDEN, replace(file, fidelity=file.fidelity or PHYSICS), 1, Thresholds(), 1.0)
    settings = SuiteFile(format=1, name="limits", scenarios=[], margins=_usual_margins(robot, only, seeds))
    suite, dispatcher = Suite(settings, Path(), [case]), Dispatcher(start_workers(), Cache(default_folder()))
    try:
        campaign = Campaign(robot, {CANDIDATE: policy}, suite, engine, 0, dispatcher)
        campaign.on_episode = lambda _, episode: watch(episode)
        campaign.measure_margins()
    finally:
        dispatcher.close()
    return Found(policy, campaign.margins, campaign.operating_limits)


def write_limits(policy: Policy, limits: OperatingLimits) -> None:
    """A limit that is unset in `limits` stays as the contract has it."""
    path, old = policy.path, policy.contract
    new = replace(old, operating_limits=replace(old.operating_limits, **without_defaults(limits)))
    line = "operating_limits: " + json.dumps(without_defaults(new.operating_limits)).replace('"', "")
    if policy.bundle:
        raise InputError(
            f"{path} is a bundle, which cannot change. Promote a passed evaluation that has `margins`, and "
            f"its limits are signed with it. Or add this to the contract, and build a new bundle:\n{line}"
        )
    if path.resolve().is_relative_to(share_directory() / "config"):
        raise InputError(
            f"{path} is shipped with the package, so nothing was written. Copy it with its model, and add "
            f"this to the copy:\n{line}"
        )

    def verify(draft: Path) -> None:
        if draft == path.resolve() and schema.load(draft, ContractFile) != old:
            raise InputError(f"{path} was edited meanwhile, so nothing was written. Run this again.")
        if draft != path.resolve() and schema.load(draft, ContractFile) != new:
            raise InputError(f"it cannot be edited safely. Add this yourself:\n{line}")

    if new != old:
        edit(path, lambda text: with_changes(text, to_builtins(old), to_builtins(new)), verify)
