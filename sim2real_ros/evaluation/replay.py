"""The files that an evaluation ran on, kept beside its record, and one episode's job from both."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.evaluation.episodes import Job
from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.files.archives import archive_of, read_archive
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.sim.scenario.scenario_file import Scenario

INPUTS = "inputs.zip"
_LARGEST = 4 * 2**30


def inputs_of(packs: Iterable[Pack]) -> bytes:
    return archive_of({f"{pack.digest}/{name}": data for pack in packs for name, data in pack.files.items()})


def unpack_inputs(path: Path, job: Job, folder: Path) -> None:
    files = read_archive(path, _LARGEST)
    for digest in (job.robot, job.policy, job.world):
        prefix = f"{digest}/"
        pack = Pack(
            {name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)}
        )
        if pack.digest != digest:
            raise InputError(
                f"{path} does not hold the files that the record names. Use the one from that run."
            )
        pack.unpack(folder / digest)


def job_in(record: dict[str, Any], wanted: str, path: Path) -> tuple[Job, dict[str, Any]]:
    """The job of an episode, and what was recorded of it."""
    try:
        episodes, provenance = {each["id"]: each for each in record["episodes"]}, record["provenance"]
        if wanted not in episodes:
            raise InputError(f"{path} has no episode `{wanted}`. {suggest(wanted, episodes)}")
        episode = episodes[wanted]
        case = next(each for each in record["scenarios"] if each["name"] == episode["scenario"])
        scenario = msgspec.convert(case["scenario"] | {"perturbations": episode["perturbations"]}, Scenario)
        policy, engine = (
            provenance["policy" if episode["role"] == CANDIDATE else "incumbent"],
            episode["engine"],
        )
        packs = provenance["robot"]["pack"], policy["pack"], case["world"]
        return Job(*packs, scenario, episode["seed"], engine, provenance["software"][engine]), episode
    except (KeyError, TypeError, StopIteration, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not the whole record of an evaluation ({error!r}). Give one.") from error
