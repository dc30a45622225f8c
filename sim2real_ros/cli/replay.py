"""sim2real replay RUN EPISODE"""

import argparse
import tempfile
from pathlib import Path

import msgspec

from sim2real_ros.cli import options
from sim2real_ros.evaluation.episodes import evidence_of
from sim2real_ros.evaluation.identity import identity_of
from sim2real_ros.evaluation.replay import INPUTS, job_in, unpack_inputs
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records.result import Provenance
from sim2real_ros.metrics.verdict import EXIT_STATUS, INCONCLUSIVE
from sim2real_ros.report.pages import write_result
from sim2real_ros.report.terminal import print_verdict
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.robot.time import SECOND
from sim2real_ros.stages.result import result_of
from sim2real_ros.workflows.stored_results import read_result, result_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", type=options.path, metavar="RUN", help="the folder of `sim2real eval`")
    parser.add_argument("episode", metavar="EPISODE", help="its id in the record, such as errand/7")
    parser.add_argument("--out", type=options.path, metavar="DIR", help="gets the episode's own report")


def run(arguments: argparse.Namespace) -> int:
    """0 if the trace is the recorded one, whatever became of the robot."""
    path = result_path(arguments.record)
    if arguments.out and arguments.out.resolve() == path.parent.resolve():
        raise InputError(f"--out {arguments.out} holds the record, which would be lost. Name another folder.")
    record = read_result(path)
    job, episode = job_in(record, arguments.episode, path)
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        unpack_inputs(path.with_name(INPUTS), job, Path(folder))
        evidence = evidence_of(job, Path(folder))
    about = record["provenance"]
    provenance = {key: about[key] for key in ("version", "started", "computer", "robot")} | {
        "policy": about["policy" if episode["role"] == CANDIDATE else "incumbent"],
        "incumbent": None,
        "plant": job.engine,
        "clock": "lockstep",
        "transport": "direct",
        "rate": SECOND / evidence.period,
        "seed": job.seed,
        "scenario": msgspec.to_builtins(job.scenario),
        "bench": False,
    }
    result = result_of(evidence, msgspec.convert(provenance, Provenance))
    print_verdict(result.verdict, arguments.episode, result.reasons)
    if arguments.out:
        write_result(arguments.out, result, "stage")
    if result.trace_sha256 and result.trace_sha256 == episode["trace_sha256"]:
        print(f"The trace is the recorded one: {result.trace_sha256}")
        return 0
    now = identity_of(job.engine)
    changes = [
        f"{name} was {was}, and is {now.get(name)}"
        for name, was in job.identity.items()
        if was != now.get(name)
    ]
    print(
        "The trace is not the recorded one." if episode["trace_sha256"] else "No trace was recorded.",
        *changes,
        sep="\n  ",
    )
    return EXIT_STATUS[INCONCLUSIVE]
