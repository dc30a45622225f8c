"""sim2real monitor TOPIC..."""

import argparse
import datetime
import math
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rich.live import Live

from sim2real_ros import __version__
from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.incidents.bag_timing import timing_of
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.metrics.checks.topics import topic_checks
from sim2real_ros.metrics.verdict import EXIT_STATUS, FAIL, PASS, Check, verdict_of
from sim2real_ros.report.pages import monitor_page
from sim2real_ros.report.terminal import console, print_verdict, topic_table
from sim2real_ros.robot.time import SECOND

_BATCH = SECOND // 50
_REFRESH = SECOND // 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help="of any installed type; default in a bag: all"
    )
    parser.add_argument("--bag", type=Path, metavar="PATH", help="read a recording, and not the live topics")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets result.json and report.html")
    options.add_positive(parser, "--duration", "SECONDS", None, "default: until Ctrl-C")
    options.add_positive(parser, "--min-rate", "HZ", None, "fail below this rate")
    options.add_positive(parser, "--max-jitter", "SECONDS", None, "fail above this jitter, at p99")
    options.add_positive(parser, "--max-age", "SECONDS", None, "fail above this age, at p99")
    options.add_positive(parser, "--max-loss", "SHARE", None, "fail above this share of lost messages")
    options.add_namespace(parser)
    options.add_sim_time(parser)


def _watch(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, float]]:
    """Each topic's figures, and when each one that stopped first did."""
    from sim2real_ros.ros.graph import DISCOVERY_SECONDS
    from sim2real_ros.ros.probe import Probe
    from sim2real_ros.ros.topic_watch import TopicWatch

    stopped: dict[str, float] = {}
    with closing(Probe(arguments.namespace, arguments.use_sim_time)) as probe:
        watch = TopicWatch(probe, arguments.topics)
        limit = time.monotonic() + DISCOVERY_SECONDS
        while time.monotonic() < limit and not any(timing.count for timing in watch.topics.values()):
            watch.housekeep()
            probe.loop.turn(_BATCH)
        began, shown_at = time.monotonic_ns(), 0
        # SystemExit is SIGTERM. Either is the normal end of a run with no duration.
        with Live(console=console(), auto_refresh=False) as live, suppress(KeyboardInterrupt, SystemExit):
            while (now := time.monotonic_ns()) - began < (arguments.duration or math.inf) * SECOND:
                probe.loop.turn(_BATCH)
                if now - shown_at >= _REFRESH:
                    shown_at = now
                    watch.housekeep()
                    silent = [topic for topic, timing in watch.topics.items() if timing.stopped(now)]
                    stopped = dict.fromkeys(silent, (now - began) / SECOND) | stopped
                    live.update(topic_table(watch.figures(), silent), refresh=True)
        return watch.figures(), stopped


def run(arguments: argparse.Namespace) -> int:
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    if not (arguments.topics or arguments.bag) or (arguments.bag and arguments.duration):
        raise InputError("Name the topics to watch, or give --bag, which is read whole.")
    bag = Bag(arguments.bag) if arguments.bag else None
    if arguments.out:
        # Found out now, not after an hour of watching.
        write_atomically(arguments.out / "report.html", "")
    if bag:
        topics, stopped = timing_of(bag, arguments.topics, arguments.namespace, arguments.use_sim_time)
        console().print(topic_table(topics, list(stopped)))
    else:
        topics, stopped = _watch(arguments)
    warnings = bag.findings.warnings if bag else []
    for warning in warnings:
        print(f"sim2real: warning: {warning}", file=sys.stderr)
    budgets = {
        "rate": arguments.min_rate,
        "jitter": arguments.max_jitter,
        "age": arguments.max_age,
        "loss": arguments.max_loss,
    }
    checks = [
        Check("topics", FAIL, f"{topic} had stopped at {when:.1f} s.") for topic, when in stopped.items()
    ]
    for topic, figures in topics.items():
        checks += [Check("topics", PASS, f"{figures['count']} messages came on {topic}.")] * bool(
            figures["count"]
        )
        if figures["count"] or arguments.topics:
            checks += topic_checks(topic, figures, budgets, FAIL)
    verdict, reasons = verdict_of(checks)
    result = {
        "format": 1,
        "stage": "monitor",
        "verdict": verdict,
        "reasons": reasons,
        "metrics": {"messages": sum(figures["count"] for figures in topics.values())},
        "events": [
            {"time": when, "kind": "alarm", "trigger": "topic_stopped", "detail": topic}
            for topic, when in stopped.items()
        ],
        "provenance": {"version": __version__, "started": started},
        "topics": topics,
        "warnings": warnings,
    }
    print()
    print_verdict(verdict, "", reasons)
    if arguments.out:
        write_json(arguments.out / "result.json", result, indent=1)
        write_atomically(arguments.out / "report.html", monitor_page(result))
    return EXIT_STATUS[verdict]
