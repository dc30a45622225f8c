"""The files that an evaluation ran on, kept beside its result, and one episode's job from both."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from sim2real_ros.evaluation.episodes import Job
from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.evaluation.result import EpisodeRecord, EvaluationResult, PackedPolicy
from sim2real_ros.files.archives import archive_of, read_archive
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.sim.scenario.scenario_file import Scenario

INPUTS = "inputs.zip"
_LARGEST = 4 * 2**30


def inputs_of(packs: Iterable[Pack]) -> bytes:
    return archive_of({f"{pack.digest}/{name}": data for pack in packs for name, data in pack.files.items()})


def unpack_inputs(path: Path, job: Job, folder: Path) -> None:
    unpack_packs(path, job.packs, folder)


def unpack_packs(path: Path, digests: Iterable[str], folder: Path) -> None:
    files = read_archive(path, _LARGEST)
    for digest in digests:
        prefix = f"{digest}/"
        pack = Pack({name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)})
        if pack.digest != digest:
            raise InputError(f"{path} lacks the files that the result names. Use the one from that run.")
        pack.unpack(folder / digest)


def job_in(result: EvaluationResult, wanted: str, path: Path) -> tuple[Job, EpisodeRecord, PackedPolicy]:
    """The job of an episode, what was recorded of it, and the policy that drove."""
    episodes, about = {each.id: each for each in result.episodes}, result.provenance
    if (episode := episodes.get(wanted)) is None:
        raise InputError(f"{path} has no episode `{wanted}`. {suggest(wanted, episodes)}")
    policy = about.policy if episode.role == CANDIDATE else about.incumbent or about.policy
    try:
        case = {each.name: each for each in result.scenarios}[episode.scenario]
        scenario = msgspec.convert(case.scenario | {"perturbations": episode.perturbations}, Scenario)
        packs, software = (about.robot.pack, policy.pack, case.world), about.software[episode.engine]
    except (KeyError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not the whole result of an evaluation ({error!r}). Give one.") from error
    return Job(*packs, scenario, episode.seed, episode.engine, software), episode, policy
