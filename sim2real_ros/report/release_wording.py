"""Bundles, the ledger's answers and rollouts, for the terminal."""

import json

import msgspec
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sim2real_ros.metrics import exercise
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.motion import ExerciseSummary
from sim2real_ros.policy.operating_limits import in_words, tightest
from sim2real_ros.release.ledger import Entry
from sim2real_ros.release.records import Body, BundleSeen, RobotHistory, RolloutStatus, Running, StatementSeen
from sim2real_ros.release.statements import ROLLOUT, STAGES, Result, Summary
from sim2real_ros.release.status import ReleaseStatus

_COLOURS = {"healthy": "green", "silent": "yellow", "stopped": "yellow"}
_COLOURS |= {"refused": "red", "rolled_back": "red"}
# A larger fleet shows only the robots that need a look.
_MOST_ROWS = 40


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else "?" for each in str(text))


def statement_line(summary: Summary) -> str:
    who = f"at {summary.site} by {summary.person} ({summary.role}) on {summary.signed:%Y-%m-%d}"
    if not isinstance(summary, Result):
        return printable(f"{summary.stage}: approved {who}")
    how = f" on {summary.suite}" if summary.suite else ""
    how += ", emulated" if summary.stage == "hil" and summary.emulated else ""
    how += ", simulated" if summary.stage in ("shadow", "canary") and summary.simulated else ""
    how += ", on a bench" if summary.bench else ""
    how += f" ({', '.join(summary.triggers)})" if summary.triggers else ""
    line = f"{summary.stage}: {summary.verdict}{how}, signed {who}"
    amounts = exercise.in_words(msgspec.convert(plain(summary.exercised) or {}, ExerciseSummary))
    facts = line, "" if amounts == exercise.NOTHING else amounts, in_words(summary.operating_limits)
    return printable("; ".join(filter(None, facts)))


def status_lines(status: ReleaseStatus) -> list[str]:
    bundle, summaries = status.bundle, [each.summary() for each in status.counted()]
    summaries.sort(key=lambda each: (STAGES.index(each.stage), isinstance(each, Result), each.signed))
    lines = [printable(f"{bundle.contract.name}, for {bundle.robot.get('name')}, at {status.trust.site}")]
    lines += [f"sha256:{bundle.sha256}", *(f"  {statement_line(each)}" for each in summaries)]
    lines += [printable(f"  {name} does not count: {why}.") for name, why in status.rejected.items()]
    if limits := in_words(tightest(status.operating_limits, bundle.contract.operating_limits)):
        lines.append(f"Operating limits: {limits}.")
    if status.revoked:
        return [*lines, "It is revoked."]
    if any(map(status.is_suspended, STAGES)):
        lines.append("A failure has suspended an approval. Both owners must approve again.")
    reached = [stage for stage in STAGES if not status.missing(stage)][-1]
    if reached == ROLLOUT:
        return [*lines, "It is approved for rollout."]
    following = STAGES[STAGES.index(reached) + 1]
    missing = (f"  - {each}" for each in status.missing(following))
    return [*lines, f"It may enter {reached}. For {following} it lacks:", *missing]


def entry_line(entry: Entry, body: Body) -> str:
    if isinstance(body, BundleSeen):
        text = f"{entry.subject[:12]} is {body.name}, for {body.robot}"
    elif isinstance(body, StatementSeen):
        text = f"{entry.subject[:12]} {statement_line(body.summary).partition(';')[0]}"
    elif isinstance(body, Running):
        text = f"{entry.subject} runs {(body.bundle or 'no bundle')[:12]}: {body.why}"
    else:
        text = f"A rollout of {getattr(body, 'bundle', '')[:12]} began on {entry.subject}"
    return printable(f"{entry.time[:19].replace('T', ' ')} UTC  {text}")


def history_lines(history: RobotHistory) -> list[str]:
    since = f"Since {history.since}" if history.since else "Unknown"
    lines = [f"{history.robot}. {since}: {history.why}"]
    labels = ("On trial", "Beside") if history.standby else ("Running", "")
    for label, origin in zip(labels, (history.bundle, history.standby), strict=True):
        if origin:
            lines.append(f"{label}: {origin.name or 'a bundle of which this ledger knows no more'}")
            lines.append(f"  sha256:{origin.sha256}")
            lineage = ((key, value) for key, value in (origin.lineage or {}).items() if key != "format")
            lines += [f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in lineage]
            lines += [f"  {statement_line(each)}" for each in (*origin.evidence, *origin.approvals)]
    return [*map(printable, lines), *["No bundle was running."] * bool(history.since and not history.bundle)]


def rollout_view(status: RolloutStatus) -> Group:
    lines = [f"{status.policy} ({status.bundle[:12]}) on {status.fleet}: {status.state}"]
    soak = "" if status.soaked is None else f", soaked {status.soaked:.0f} of {status.soak:g} s"
    lines.append(f"wave {status.wave} of {status.waves}{soak}")
    lines += [f"because {status.waiting}"] * bool(status.waiting)
    lines.append(", ".join(f"{count} {name}" for name, count in status.conditions.items()))
    lines.append(", ".join(f"{name} {each:.3g}" for name, each in status.metrics.items() if each is not None))
    table, robots = Table("robot", "site", "wave", "condition", "running", "note", box=None), status.robots
    if len(robots) > _MOST_ROWS:
        robots = [each for each in robots if each.condition not in ("healthy", "idle")][:_MOST_ROWS]
    for each in robots:
        cells = each.robot, each.site, each.wave, each.condition, (each.running or "-")[:12], each.note or ""
        table.add_row(*(Text(printable(cell), _COLOURS.get(each.condition, "")) for cell in cells))
    return Group(*(Text(printable(line)) for line in lines), table)
