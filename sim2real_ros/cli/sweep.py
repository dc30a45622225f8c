"""sim2real sweep"""

import argparse
from pathlib import Path

import msgspec

from sim2real_ros.cli import options
from sim2real_ros.evaluation.sweep import is_at_the_end, margin
from sim2real_ros.evaluation.trial import judged_run
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.verdict import EXIT_STATUS, FAIL, PASS
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.provenance import provenance_of
from sim2real_ros.stages.request import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--robot", required=True, metavar="R", help="a robot file, or a shipped name")
    parser.add_argument("--policy", required=True, metavar="P", help="a contract, or a shipped name")
    parser.add_argument("--scenario", metavar="S", help="default: the robot file's")
    parser.add_argument(
        "--perturbations", type=Path, metavar="YAML", help="such as a HIL run's: the delay comes on top"
    )
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="that must all pass (default: 3)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets result.json")
    options.add_positive(parser, "--duration", "SECONDS", None, "default: the scenario's")
    options.add_positive(parser, "--up-to", "SECONDS", 0.3, "the longest delay to try (default: 0.3)")
    options.add_positive(parser, "--resolution", "SECONDS", 0.005, "default: 0.005")


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= arguments.seeds <= 1000:
        raise InputError(f"--seeds is {arguments.seeds}. Give 1 to 1000.")
    given = {
        name: getattr(arguments, name)
        for name in ("robot", "policy", "scenario", "perturbations", "duration")
    }
    plan = plan_for(Request(stage="sim", out=Path(), **given))
    assert plan.scenario
    scenario, usual, tried = plan.scenario, plan.scenario.perturbations, []

    def bears(delay: float) -> bool:
        delayed = msgspec.structs.replace(usual, actuator_delay=usual.actuator_delay + delay)
        trials = (
            judged_run(
                plan.robot, plan.tested, msgspec.structs.replace(scenario, perturbations=delayed), seed
            )
            for seed in range(arguments.seeds)
        )
        failure = next((trial.reasons[0] for trial in trials if not trial.passed), None)
        print(f"{delay * 1e3:6.1f} ms  {failure or 'passes'}", flush=True)
        tried.append({"delay": delay, "failure": failure})
        return failure is None

    found = margin(bears, arguments.up_to, arguments.resolution)
    present = usual.actuator_delay + 2 * (usual.link_delay or 0.0)
    verdict, reason = FAIL, f"{plan.tested.name} fails with no delay added."
    open_ended = is_at_the_end(found, arguments.up_to, arguments.resolution)
    if found is not None:
        bound = " at least" * open_ended
        verdict, reason = (
            PASS,
            f"{plan.tested.name} bears{bound} {found * 1e3:g} ms of delay, on top of {present * 1e3:.1f} ms.",
        )
    print(reason)
    if arguments.out:
        result = {
            "format": 1,
            "stage": "sweep",
            "verdict": verdict,
            "reasons": [reason],
            "metrics": {"delay_margin": found},
            "at_least": open_ended,
        }
        write_json(
            arguments.out / "result.json",
            result | {"events": tried, "provenance": provenance_of(plan)},
            indent=1,
        )
    return EXIT_STATUS[verdict]
