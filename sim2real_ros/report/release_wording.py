"""Bundles, the ledger's answers and rollouts, for the terminal."""

import json
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from sim2real_ros.metrics import exercise
from sim2real_ros.release.statements import ROLLOUT, STAGES, Result
from sim2real_ros.release.status import Standing

_COLOURS = {
    "healthy": "green",
    "silent": "yellow",
    "stopped": "yellow",
    "refused": "red",
    "rolled_back": "red",
}
# A larger fleet shows only the robots that need a look.
_MOST_ROWS = 40


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else "?" for each in str(text))


def statement_line(summary: dict[str, Any]) -> str:
    suite = f" on {summary['suite']}" if summary.get("suite") else ""
    how = ", emulated" if summary["stage"] == "hil" and summary.get("emulated") else ""
    how += ", simulated" if summary["stage"] in ("shadow", "canary") and summary.get("simulated") else ""
    how += ", on a bench" * bool(summary.get("bench"))
    how += f" ({', '.join(summary['triggers'])})" if summary.get("triggers") else ""
    what = f"{summary['verdict']}{suite}{how}, signed" if summary["kind"] == "result" else "approved"
    who = f"{summary['person']} ({summary['role']})"
    line = f"{summary['stage']}: {what} at {summary['site']} by {who} on {summary['signed'][:10]}"
    amounts = exercise.summary(summary.get("exercised") or {})
    return printable(line if amounts == exercise.NOTHING else f"{line}; {amounts}")


def standing_lines(standing: Standing) -> list[str]:
    bundle, counted = standing.bundle, [*standing.results.values(), *standing.failures, *standing.approvals]
    lines = [
        printable(f"{bundle.contract.name}, for {bundle.robot.get('name')}, at {standing.trust.site}"),
        f"sha256:{bundle.sha256}",
    ]
    ordered = sorted(
        counted, key=lambda e: (STAGES.index(e.claim.stage), isinstance(e.claim, Result), e.claim.signed)
    )
    lines += [f"  {statement_line(each.summary())}" for each in ordered]
    lines += [printable(f"  {name} does not count: {why}.") for name, why in standing.rejected.items()]
    if standing.revoked:
        return [*lines, "It is revoked."]
    if any(map(standing.is_suspended, STAGES)):
        lines.append("A failure has suspended an approval. Both owners must approve again.")
    reached = [stage for stage in STAGES if not standing.lacks(stage)][-1]
    if reached == ROLLOUT:
        return [*lines, "It is approved for rollout."]
    following = STAGES[STAGES.index(reached) + 1]
    return [
        *lines,
        f"It may enter {reached}. For {following} it lacks:",
        *(f"  - {e}" for e in standing.lacks(following)),
    ]


def history_lines(answer: dict[str, Any]) -> list[str]:
    since = f"Since {answer['since']}" if answer["since"] else "Unknown"
    lines = [printable(f"{answer['robot']}. {since}: {answer['why']}")]
    labels = ("On trial", "Beside") if answer["standby"] else ("Running", "")
    for label, origin in zip(labels, (answer["bundle"], answer["standby"]), strict=True):
        if origin:
            lines.append(
                printable(f"{label}: {origin.get('name', 'a bundle of which this ledger knows no more')}")
            )
            lines.append(f"  sha256:{origin['sha256']}")
            lineage = origin.get("lineage", {}).items()
            lines += [
                printable(f"  {key}: {json.dumps(value, ensure_ascii=False)}")
                for key, value in lineage
                if key != "format"
            ]
            lines += [f"  {statement_line(each)}" for each in (*origin["evidence"], *origin["approvals"])]
    return lines + ["No bundle was running."] * bool(answer["since"] and not answer["bundle"])


def rollout_view(status: dict[str, Any]) -> Group:
    lines = [f"{status['policy']} ({status['bundle'][:12]}) on {status['fleet']}: {status['state']}"]
    soak = "" if status["soaked"] is None else f", soaked {status['soaked']:.0f} of {status['soak']:g} s"
    lines.append(f"wave {status['wave']} of {status['waves']}{soak}")
    lines += [f"because {status['waiting']}"] * bool(status["waiting"])
    lines.append(", ".join(f"{count} {name}" for name, count in status["conditions"].items()))
    lines.append(
        ", ".join(f"{name} {value:.3g}" for name, value in status["metrics"].items() if value is not None)
    )
    table, robots = Table("robot", "site", "wave", "condition", "running", "note", box=None), status["robots"]
    if len(robots) > _MOST_ROWS:
        robots = [each for each in robots if each["condition"] not in ("healthy", "idle")][:_MOST_ROWS]
    for each in robots:
        cells = [
            each["robot"],
            each["site"],
            each["wave"],
            each["condition"],
            (each["running"] or "-")[:12],
            each["note"] or "",
        ]
        table.add_row(*(Text(printable(cell), _COLOURS.get(each["condition"], "")) for cell in cells))
    return Group(*(Text(printable(line)) for line in lines), table)
