"""sim2real monitor TOPIC..."""

import argparse
import datetime
import sys
from contextlib import closing
from pathlib import Path

from rich.live import Live

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.incidents.bag_timing import timing_of
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.report.pages import write_result
from sim2real_ros.report.terminal import console, print_verdict, topic_table
from sim2real_ros.workflows.monitor import judge_topics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help="of any type; default in a bag: all")
    parser.add_argument("--bag", type=Path, metavar="PATH", help="read a recording, and not the live topics")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets result.json and report.html")
    options.add_positive(parser, "--duration", "SECONDS", None, "default: until Ctrl-C")
    options.add_positive(parser, "--min-rate", "HZ", None, "fail below this rate")
    options.add_positive(parser, "--max-jitter", "SECONDS", None, "fail above this jitter, at p99")
    options.add_positive(parser, "--max-age", "SECONDS", None, "fail above this age, at p99")
    options.add_positive(parser, "--max-loss", "SHARE", None, "fail above this share of lost messages")
    options.add_namespace(parser)
    options.add_sim_time(parser)


def _watch(arguments: argparse.Namespace) -> tuple[dict[str, TopicFigures], dict[str, float], dict[str, str]]:
    from sim2real_ros.ros.probe import Probe
    from sim2real_ros.ros.topic_watch import watch_topics

    probe = Probe(arguments.namespace, arguments.use_sim_time)
    with closing(probe), Live(console=console(), auto_refresh=False) as live:
        return watch_topics(
            probe,
            arguments.topics,
            arguments.duration,
            lambda *now: live.update(topic_table(*now), refresh=True),
        )


def run(arguments: argparse.Namespace) -> int:
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    if not (arguments.topics or arguments.bag) or (arguments.bag and arguments.duration):
        raise InputError("Name the topics to watch, or give --bag, which is read whole.")
    bag = Bag(arguments.bag) if arguments.bag else None
    if arguments.out:
        # Found out now, not after an hour of watching.
        write_atomically(arguments.out / "report.html", "")
    losses: dict[str, str] = {}
    if bag:
        topics, stopped = timing_of(bag, arguments.topics, arguments.namespace, arguments.use_sim_time)
        console().print(topic_table(topics, list(stopped)))
    else:
        topics, stopped, losses = _watch(arguments)
    warnings = bag.findings.warnings if bag else list(losses.values())
    for warning in warnings:
        print(f"sim2real: warning: {warning}", file=sys.stderr)
    budgets = {
        "rate": arguments.min_rate,
        "jitter": arguments.max_jitter,
        "age": arguments.max_age,
        "loss": arguments.max_loss,
    }
    result = judge_topics(topics, stopped, budgets, started, bool(arguments.topics), losses)
    result.warnings = warnings
    print()
    print_verdict(result.verdict, "", result.reasons)
    if arguments.out:
        write_result(arguments.out, result, "monitor")
    return EXIT_STATUS[result.verdict]
