"""The summary that ends a run in the terminal."""

import errno
import os
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.report import suite_wording
from sim2real_ros.report.formatting import cautions, exercised, headlines, milliseconds, title

COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def console() -> Console:
    # Names come from users' files: brackets and colons in them are text.
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def verdict_label(verdict: str) -> Text:
    return Text(verdict.upper(), style=f"bold {COLOURS[verdict]}")


def print_verdict(verdict: str, subject: str, reasons: list[str], *notes: str) -> None:
    lines = [f"\n  - {each}" for each in reasons] + [f"\n  {each}" for each in notes if each]
    console().print(Text.assemble(verdict_label(verdict), f"  {subject}".rstrip(), *lines))


def topic_table(topics: dict[str, TopicFigures], stopped: list[str]) -> Table:
    table = Table("topic", box=None, caption="times in ms", caption_justify="left")
    for heading in ("count", "Hz", "loss", "jitter p99", "age p50", "age p99", "age max"):
        table.add_column(heading, justify="right", no_wrap=True)
    for topic, each in topics.items():
        why_no_age = each.unmeasured.get("age", "").partition(":")[0]
        ages = (each.age.p50, each.age.p99, each.age.max) if each.age else (None,) * 3
        table.add_row(
            Text.assemble(topic, (" STOPPED", "bold red") if topic in stopped else (f" {why_no_age}", "dim")),
            str(each.count),
            "-" if each.rate is None else f"{each.rate:.1f}",
            "-" if each.loss is None else f"{each.loss:.1%}",
            *map(milliseconds, (each.jitter.p99 if each.jitter else None, *ages)),
        )
    return table


def print_summary(result: StageResult, out: Path) -> None:
    try:
        _print_summary(result, out)
    except OSError as error:
        # The terminal was closed, which is what ended the run. The verdict is in its files.
        if error.errno != errno.EIO:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_summary(result: StageResult, out: Path) -> None:
    terminal = console()
    notes = exercised(result.exercised, result.reasons), *cautions(result.provenance)
    notes += tuple(result.warnings) if result.canary else ()
    print_verdict(result.verdict, title(result), result.reasons, *notes)
    table = Table.grid(padding=(0, 2))
    for label, value in headlines(result):
        table.add_row(Text(f"  {label}", style="dim"), value)
    terminal.print(table)
    for incident in result.incidents:
        terminal.print(f"Recorded: {incident}")
    if alarm := result.recorder_alarm:
        terminal.print(Text(f"ALARM: {alarm}", style="bold red"))
    terminal.print(f"Report: {out / 'report.html'}")


def print_evaluation(result: EvaluationResult, out: Path) -> None:
    terminal, about = console(), result.provenance
    note = exercised(result.exercised, result.reasons)
    print_verdict(result.verdict, suite_wording.suite_title(result), result.reasons, note)
    shown = {"episodes": "episodes", "success_rate": "success"}
    shown |= {"tool_error": "tool error"} if result.metrics.get("tool_error") is not None else {}
    table = Table("scenario", "class", "verdict", *shown.values(), box=None, padding=(0, 0, 0, 2))
    for each in result.scenarios:
        figures = (suite_wording.suite_figure(e, each.candidate.get(e)) for e in shown)
        table.add_row(Text(each.name), each.kind, verdict_label(each.verdict), *figures)
    terminal.print(table)
    for each in result.scenarios:
        for line in suite_wording.explanations(each) if each.verdict != "pass" else ():
            terminal.print(f"{each.name}: {line}")
        if each.search:
            terminal.print(suite_wording.search(each.name, each.search))
    for found in result.margins:
        for role, policy in (("candidate", about.policy), ("incumbent", about.incumbent)):
            if policy:
                margin = suite_wording.margin(found, role)
                terminal.print(f"{policy.name}: {found.perturbation} margin: {margin}")
    for line in suite_wording.operating_limits(result.operating_limits, result.margins):
        terminal.print(line)
    terminal.print(f"{suite_wording.effort(result)}\nReport: {out / 'report.html'}")
