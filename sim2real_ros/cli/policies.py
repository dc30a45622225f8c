"""sim2real import, train and ranges"""

import argparse
import dataclasses
import shlex
from collections import deque
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import get_args

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from sim2real_ros.cli import options
from sim2real_ros.files.schema import UNANSWERED
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.sim import engines
from sim2real_ros.stages.request import OPTIONS
from sim2real_ros.training.randomization.range_export import TRAINERS, ranges_text
from sim2real_ros.training.records import Round
from sim2real_ros.training.settings import MAX_STEPS, OptimizerName, SamplerName, Subject
from sim2real_ros.workflows.import_policy import import_into
from sim2real_ros.workflows.train import Training, recipe_for, train

# Without a terminal, this many lines of progress are printed in place of the bar.
_LINES = 20


def _xacro_argument(text: str) -> tuple[str, str]:
    name, found, value = text.partition(":=")
    if not (name and found):
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME:=VALUE")
    return name, value


def add_import(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, type=Path)
    add("--policy", required=True, metavar="FILE", help="the trained model, as ONNX or TorchScript")
    add("--config", action="append", default=[], metavar="FILE", help="its env.yaml or deploy config")
    add("--model", required=True, metavar="URDF", help="the robot's URDF, xacro, SDF or MJCF")
    add("--out", required=True, metavar="DIR", help="gets robot.yaml and policy.yaml")
    flag, repeated = partial(parser.add_argument), partial(parser.add_argument, action="append", default=[])
    flag("--base", choices=("fixed", "free"), help="bolted down or not (default: from the model)")
    flag("--joint-order", metavar="model|isaac|NAME,...", help="default: the one that works in simulation")
    repeated("--xacro-arg", type=_xacro_argument, metavar="NAME:=VALUE", help="an argument of a xacro model")
    add(
        "--motion",
        metavar="CLIP",
        help="a tracker's CSV or NPZ (default: in the model, or beside the config)",
    )
    options.add_positive(parser, "--motion-rate", "HZ", None, "the clip's frames per second, if nothing says")
    add("--standing", metavar="P", help="an imported policy that stands before and after a tracker's clip")
    flag("--force", action="store_true", help="replace files in --out that differ")


def run_import(arguments: argparse.Namespace) -> int:
    out = arguments.out
    names = (each.name for each in dataclasses.fields(ImportRequest))
    request = ImportRequest(**{name: getattr(arguments, name) for name in names})
    imported = import_into(request, partial(print, flush=True))
    print(f"Read as {imported.origin}. Wrote {', '.join(sorted(imported.files))} to {out}.")
    for warning in imported.warnings:
        print(f"Note: {warning}")
    if imported.conversion_error is not None:
        print(f"The ONNX model is within {imported.conversion_error:.1e} of the TorchScript original.")
    print(f"{imported.assumptions} comments start with `Assumed`: read them.")
    if imported.questions:
        print(f"{len(imported.questions)} values are {UNANSWERED}, and nothing runs until you replace them:")
        print(*(f"  {question}" for question in imported.questions), sep="\n")
    check = ["sim2real", "check", "--robot", f"{out}/robot.yaml", "--policy", f"{out}/policy.yaml"]
    print("Next:", shlex.join(check))
    return 0


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_robot(parser)
    add("--config", metavar="YAML", help="a training file, or a shipped name (default: depends on the robot)")
    add("--overlay", type=options.path, metavar="YAML", help="from `sim2real identify`: the fitted twin")
    add("--perturbations", type=options.path, metavar="YAML", help="measured ranges, which widen the file's")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help=OPTIONS["set"].help)


def _request(arguments: argparse.Namespace) -> Training:
    names = (each.name for each in dataclasses.fields(Training))
    return Training(**{name: getattr(arguments, name) for name in names if hasattr(arguments, name)})


def add_ranges(parser: argparse.ArgumentParser) -> None:
    _add_recipe(parser)
    parser.add_argument("--for", dest="trainer", required=True, choices=TRAINERS, help="your trainer")


def run_ranges(arguments: argparse.Namespace) -> int:
    recipe = recipe_for(_request(arguments))
    print(ranges_text(recipe.robot, recipe.curriculum.space.spreads, arguments.trainer), end="")
    return 0


def add_train(parser: argparse.ArgumentParser) -> None:
    _add_recipe(parser)
    add = parser.add_argument
    add("--out", required=True, type=options.path, metavar="DIR", help="gets policy.yaml; resumes its run")
    add("--base", metavar="P", help="a policy that stays frozen, and gets a correction or an estimator")
    add("--learn", choices=get_args(Subject), help="default: with --base a correction, and else a policy")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "makes the run repeatable (default: 0)")
    options.add_whole(parser, "--steps", 1, MAX_STEPS, None, "ticks to train for (overrides the file)")
    add("--optimizer", choices=get_args(OptimizerName), help="overrides the training file")
    add("--randomization", choices=get_args(SamplerName), help="overrides the training file")
    add("--engine", choices=engines.names(), help="default: mujoco, if it is installed")
    options.add_workers(parser)
    add("--quiet-hours", metavar="SPANS", help="pause during these hours, such as 'Mon-Fri 06:00-22:00'")
    add("--restart", action="store_true", help="start over, and replace what is in --out")


def run_train(arguments: argparse.Namespace) -> int:
    recipe = recipe_for(request := _request(arguments))
    settings = recipe.settings
    total = settings.estimator.steps if recipe.subject == "estimator" else settings.optimizer.steps
    log = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    recent, no_terminal = deque[Round](maxlen=10), not log.is_terminal
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeRemainingColumn(), console=log, transient=True, disable=no_terminal) as bar:
        task = bar.add_task("starting", total=total)

        def on_round(figures: Round) -> None:
            recent.append(figures)
            text = f"success {fmean(each.success_rate for each in recent):.0%}"
            if figures.mean_return is not None:
                text += f", return {fmean(each.mean_return or 0.0 for each in recent):.3g}"
            before = bar.tasks[0].completed
            bar.update(task, completed=figures.steps, description=text)
            if no_terminal and before * _LINES // total != figures.steps * _LINES // total:
                log.print(f"{figures.steps}/{total} steps: {text}")

        result = train(request, recipe, on_round, log.print)
    print_verdict(result.verdict, f"training {result.provenance.policy.name}", result.reasons)
    words = ["--robot", request.robot, "--policy", str(request.out / CONTRACT)]
    words += ["--overlay", str(request.overlay)] * bool(request.overlay)
    console().print(f"Report: {request.out / 'report.html'}")
    console().print(f"Now test it on a suite: sim2real eval {shlex.join(words)} --suite SUITE --out DIR")
    return EXIT_STATUS[result.verdict]
