"""sim2real eval, replay and limits"""

import argparse
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from sim2real_ros.cli import options
from sim2real_ros.cli.project.next_command import print_next
from sim2real_ros.evaluation.batching import BATCH_SIZE
from sim2real_ros.evaluation.campaign import TIERED, Campaign
from sim2real_ros.evaluation.limits import PERTURBATION_OF
from sim2real_ros.evaluation.tally import COUNTED, Episode, Tally
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.verdict import EXIT_STATUS, FAIL, INCONCLUSIVE, PASS
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.report import suite_wording
from sim2real_ros.report.advice import after_a_gate
from sim2real_ros.report.terminal import print_evaluation, print_verdict
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim import engines
from sim2real_ros.stages.request import OPTIONS
from sim2real_ros.workflows import limits
from sim2real_ros.workflows.evaluate import Evaluation, evaluate, start_workers
from sim2real_ros.workflows.replay_episode import replay_episode

# Where no terminal shows the bar, a log gets so many lines.
_LINES = 10
_SEEDS = 3
_OF_A_MEASUREMENT = ("robot", "scenario", "engine", "seeds", "only", "workers", "scheduler")


def add_eval(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--robot", required=True, metavar="R", help=OPTIONS["robot"].help)
    add("--policy", required=True, metavar="P", help=OPTIONS["policy"].help)
    add("--suite", required=True, metavar="S", help="a suite file, or a name such as balancer/release")
    add("--out", required=True, type=options.path, metavar="DIR", help="for the result, report and junit.xml")
    add("--incumbent", metavar="P", help="the policy in production, to compare with on the same seeds")
    choices = (*engines.names(), TIERED)
    add("--engine", choices=choices, default=Evaluation.engine, help="default: %(default)s")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "fixes every episode (default: 0)")
    options.add_whole(parser, "--episodes", 1, 100_000, None, "for each scenario, in place of the suite's")
    options.add_whole(parser, "--search", 1, 100_000, None, "more episodes for each, to look for failures")
    add("--world", metavar="SDF", help="a world in place of the scenarios'")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help=OPTIONS["set"].help)
    add("--perturbations", type=Path, metavar="YAML", help=OPTIONS["perturbations"].help)
    add("--overlay", type=Path, metavar="YAML", help="from `sim2real identify`, in place of the robot file's")
    options.add_positive(parser, "--budget", "SECONDS", None, "start no episode after so much wall time")
    add("--quiet-hours", metavar="SPANS", help="start none in these, such as 'Mon-Fri 06:00-22:00'")
    options.add_workers(parser)
    at_once = f"MuJoCo episodes side by side in a worker (default: {BATCH_SIZE} for a large model, or else 1)"
    options.add_whole(parser, "--batch-size", 1, BATCH_SIZE, None, at_once)
    add("--no-cache", action="store_true", help="neither read nor write the cache of episodes")
    add("--cache", type=options.path, metavar="DIR", help="default: ~/.cache/sim2real_ros/episodes")


def run_eval(arguments: argparse.Namespace) -> int:
    request = Evaluation(**{each.name: getattr(arguments, each.name) for each in fields(Evaluation)})
    log = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bar = Progress(*columns, TimeElapsedColumn(), console=log, transient=True, disable=not log.is_terminal)
    with bar:

        def watch(campaign: Campaign) -> None:
            total = sum(tally.case.episodes * len(tally.roles) for tally in campaign.tallies)
            task = bar.add_task("starting", total=total)

            def on_episode(tally: Tally, episode: Episode) -> None:
                counts = episode.purpose == COUNTED
                bar.update(task, advance=counts, description=f"{tally.case.name}/{episode.label}")
                done = int(bar.tasks[0].completed)
                if counts and not log.is_terminal and done % -(-total // _LINES) == 0:
                    log.print(f"{done}/{total} episodes")

            campaign.on_episode = on_episode

        result = evaluate(request, watch, log.print)
    print_evaluation(result, request.out)
    print_next(after_a_gate(result, request.out).command)
    return EXIT_STATUS[result.verdict]


def add_replay(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", type=options.path, metavar="RUN", help="the folder of `sim2real eval`")
    parser.add_argument("episode", metavar="EPISODE", help="its id in result.json, such as errand/7")
    parser.add_argument("--out", type=options.path, metavar="DIR", help="gets the episode's own report")


def run_replay(arguments: argparse.Namespace) -> int:
    """0 if the trace is the recorded one, whatever became of the robot."""
    result, recorded, changes = replay_episode(arguments.record, arguments.episode, arguments.out)
    print_verdict(result.verdict, arguments.episode, result.reasons)
    if recorded and result.trace_sha256 == recorded:
        print(f"The trace is the recorded one: {recorded}")
        return 0
    problem = "The trace is not the recorded one." if recorded else "No trace was recorded."
    print(problem, *changes, sep="\n  ")
    return EXIT_STATUS[INCONCLUSIVE]


def _limit_names(text: str) -> list[str]:
    names = [each.strip() for each in text.split(",")]
    if unknown := [each for each in names if each not in PERTURBATION_OF]:
        raise InputError(f"--only has `{unknown[0]}`. Choose from {','.join(PERTURBATION_OF)}.")
    return names


def add_limits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", required=True, metavar="P", help="the contract that gets the limits")
    add("--from", dest="source", type=options.path, metavar="DIR", help="copy them from this evaluation")
    add("--robot", metavar="R", help="or measure them on this robot: a file, or a shipped name")
    add("--scenario", metavar="S", help="default: the robot file's")
    add("--engine", choices=engines.names(), help="default: gazebo, if it is installed")
    options.add_whole(parser, "--seeds", 1, 1000, None, f"that must all succeed (default: {_SEEDS})")
    add("--only", type=_limit_names, metavar="NAME,...", help=f"some of {','.join(PERTURBATION_OF)}")
    options.add_workers(parser)
    add("--dry-run", action="store_true", help="print them, and write nothing")


def _measured_limits(arguments: argparse.Namespace) -> limits.Found:
    if not arguments.robot:
        raise InputError("Give --robot to measure the limits, or --from to copy them from an evaluation.")
    robot, engine = with_overlay(load_robot(arguments.robot)), arguments.engine or engines.best_installed()
    policy = load_policy(arguments.policy, robot)
    if not arguments.scheduler:
        engines.require(engine)

    def watch(episode: Episode) -> None:
        changes = suite_wording.perturbations(episode.perturbations) or "nothing added"
        print(f"{changes}: {episode.outcome.reason or 'succeeds'}", file=sys.stderr, flush=True)

    how = arguments.scenario, engine, arguments.seeds or _SEEDS, arguments.only or ()
    workers = partial(start_workers, arguments.workers, arguments.scheduler)
    return limits.measured(robot, policy, *how, workers, watch)


def run_limits(arguments: argparse.Namespace) -> int:
    """1 if a limit could not be found, because the policy fails at the easiest value."""
    if not arguments.source:
        found = _measured_limits(arguments)
    elif extra := [name for name in _OF_A_MEASUREMENT if getattr(arguments, name)]:
        raise InputError(f"--from copies what was measured, so --{extra[0]} has no effect. Give only one.")
    else:
        found = limits.from_evaluation(arguments.policy, arguments.source)
    for each in found.margins:
        how = f"{each.seeds} seed{'s' * (each.seeds > 1)} in {each.engine}"
        print(f"{each.perturbation} margin: {suite_wording.margin(each, CANDIDATE)} ({how})")
    print(*suite_wording.operating_limits(found.limits, found.margins), sep="\n", flush=True)
    if not arguments.dry_run and found.limits != OperatingLimits():
        limits.write_limits(found.policy, found.limits)
        print(f"They are now in {found.policy.path}.")
    return EXIT_STATUS[FAIL if any(each.candidate is None for each in found.margins) else PASS]
