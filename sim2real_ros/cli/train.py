"""sim2real train and ranges"""

import argparse
import dataclasses
import shlex
from typing import get_args

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from sim2real_ros.cli import options
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.sim.engines import ENGINES
from sim2real_ros.stages.request import OPTIONS
from sim2real_ros.training.randomization.range_export import TRAINERS, ranges_text
from sim2real_ros.training.settings import MAX_STEPS, Method, Search, Subject
from sim2real_ros.training.trainer import Round
from sim2real_ros.workflows.train import Training, recipe_for, train

# Where no terminal shows the bar, a log gets so many lines.
_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--robot", required=True, metavar="R", help=OPTIONS["robot"].help)
    add("--config", metavar="YAML", help="a training file, or a shipped name (default: by the robot)")
    add("--overlay", type=options.path, metavar="YAML", help="from `sim2real identify`: the fitted twin")
    add("--perturbations", type=options.path, metavar="YAML", help="measured ranges, which widen the file's")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help=OPTIONS["set"].help)
    if parser.prog.endswith("ranges"):
        add("--for", dest="trainer", required=True, choices=TRAINERS, help="whose event terms to print")
        return
    add(
        "--out",
        required=True,
        type=options.path,
        metavar="DIR",
        help="gets policy.yaml; a run there is resumed",
    )
    add("--base", metavar="P", help="a policy that stays frozen, and gets a correction or an estimator")
    add("--learn", choices=get_args(Subject), help="default: with --base a correction, and else a policy")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "fixes the whole run (default: 0)")
    options.add_whole(parser, "--steps", 1, MAX_STEPS, None, "the budget in ticks, in place of the file's")
    add("--optimizer", choices=get_args(Search), help="in place of the file's")
    add("--randomization", choices=get_args(Method), help="in place of the file's")
    add("--engine", choices=ENGINES, help="default: mujoco, if it is installed")
    options.add_workers(parser)
    add("--quiet-hours", metavar="SPANS", help="wait in these, such as 'Mon-Fri 06:00-22:00'")
    add("--restart", action="store_true", help="start over, and replace what is in --out")


def run(arguments: argparse.Namespace) -> int:
    names = (each.name for each in dataclasses.fields(Training))
    asked = Training(**{name: getattr(arguments, name) for name in names if hasattr(arguments, name)})
    recipe = recipe_for(asked)
    if arguments.verb == "ranges":
        print(ranges_text(recipe.robot, recipe.course.space.spreads, arguments.trainer), end="")
        return 0
    settings = recipe.settings
    total = settings.estimator.steps if recipe.subject == "estimator" else settings.optimizer.steps
    log, recent = (
        Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        list[Round](),
    )
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, TimeRemainingColumn(), console=log, transient=True, disable=not log.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=total)

        def on_round(figures: Round) -> None:
            recent[:] = *recent[-9:], figures
            means = {key: sum(each[key] for each in recent) / len(recent) for key in figures}
            text = f"success {means['success_rate']:.0%}" + (
                f", return {means['return']:.3g}" if "return" in means else ""
            )
            before = bar.tasks[0].completed
            bar.update(task, completed=figures["steps"], description=text)
            if not log.is_terminal and before * _LINES // total != figures["steps"] * _LINES // total:
                log.print(f"{figures['steps']:.0f}/{total} steps: {text}")

        result = train(asked, recipe, on_round, log.print)
    print_verdict(result["verdict"], f"training {result['provenance']['policy']['name']}", result["reasons"])
    words = ["--robot", asked.robot, "--policy", str(asked.out / CONTRACT)]
    words += ["--overlay", str(asked.overlay)] * bool(asked.overlay)
    console().print(f"Report: {asked.out / 'report.html'}")
    console().print(f"This is no gate. Next: sim2real eval {shlex.join(words)} --suite SUITE --out DIR")
    return EXIT_STATUS[result["verdict"]]
