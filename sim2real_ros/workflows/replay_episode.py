"""Runs one episode of an evaluation again, from its result.json and inputs.zip alone."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec

from sim2real_ros.evaluation.episodes import evidence_of, replay_from
from sim2real_ros.evaluation.identity import identity_of
from sim2real_ros.evaluation.replay import INPUTS, job_in, unpack_inputs
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records.result import Provenance, StageResult
from sim2real_ros.report.pages import write_result
from sim2real_ros.robot.time import SECOND
from sim2real_ros.stages.result import result_of
from sim2real_ros.workflows.stored_results import read_run, result_path


class Replayed(NamedTuple):
    result: StageResult
    recorded_trace: str | None
    # How the software differs from that of the evaluation.
    changes: list[str]


def replay_episode(place: Path, episode_id: str, out: Path | None) -> Replayed:
    path = result_path(place)
    if out and out.resolve() == path.parent.resolve():
        raise InputError(f"--out {out} holds the result, which would be lost. Name another folder.")
    evaluation = read_run(path, EvaluationResult)
    (job, episode, policy), about = job_in(evaluation, episode_id, path), evaluation.provenance
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        unpack_inputs(path.with_name(INPUTS), job, Path(folder))
        evidence = evidence_of(msgspec.structs.replace(job, traced=bool(out)), Path(folder))
        replay = replay_from(evidence, job, Path(folder))
    who = about.version, about.started, about.computer, about.robot, policy, None
    how = job.engine, "lockstep", "direct", SECOND / evidence.period, job.seed
    result = result_of(evidence, Provenance(*who, *how, msgspec.to_builtins(job.scenario)))
    if out:
        write_result(out, result, "stage", lambda: {"": replay} if replay else {})
    now = identity_of(job.engine)
    changed = (name for name, value in job.identity.items() if value != now.get(name))
    changes = [f"{name} was {job.identity[name]}, and is {now.get(name)}" for name in changed]
    return Replayed(result, episode.trace_sha256, changes)
