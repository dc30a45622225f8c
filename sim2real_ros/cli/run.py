"""sim2real run STAGE"""

import argparse
import sys
from contextlib import suppress

from sim2real_ros.cli.project.next_command import print_next
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import OPTIONS, REQUIRED, STAGES, flag, read_request
from sim2real_ros.stages.running import run_stage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stage", choices=STAGES)
    for name, option in OPTIONS.items():
        needed = name in REQUIRED
        if option.metavar:
            add(flag(name), action="append", metavar=option.metavar, help=option.help, required=needed)
        else:
            add(flag(name), action="append_const", const="true", help=option.help)


def run(arguments: argparse.Namespace) -> int:
    texts = {}
    for name in OPTIONS:
        given = getattr(arguments, name) or []
        if name == "set":
            given = [" ".join(given)]
        if len(set(given)) > 1:
            raise InputError(f"{flag(name)} is given twice, as `{given[0]}` and `{given[-1]}`. Keep one.")
        texts[name] = given[0] if given else None
    plan = plan_for(read_request(arguments.stage, texts))
    result, interruption = run_stage(plan, lambda line: print(line, file=sys.stderr, flush=True))
    if result:
        # Only now, as a stage on a robot holds its memory for hours.
        from sim2real_ros.report.advice import next_step
        from sim2real_ros.report.terminal import print_summary

        print_summary(result, plan.request.out)
        # The terminal may be closed by now.
        with suppress(OSError):
            print_next(next_step(result, plan.request.out).command)
    if interruption:
        return 128 + interruption
    return EXIT_STATUS[result.verdict] if result else 0
