"""The summary that ends a run in the terminal."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sim2real_ros.report.formatting import headlines, title

COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def console() -> Console:
    # Names come from users' files: brackets and colons in them are text.
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def verdict_label(verdict: str) -> Text:
    return Text(verdict.upper(), style=f"bold {COLOURS[verdict]}")


def print_summary(result: dict[str, Any], out: Path) -> None:
    terminal = console()
    terminal.print(Text.assemble(verdict_label(result["verdict"]), "  ", title(result)))
    for reason in result["reasons"]:
        terminal.print(f"  - {reason}")
    table = Table.grid(padding=(0, 2))
    for label, value in headlines(result):
        table.add_row(Text(f"  {label}", style="dim"), value)
    terminal.print(table)
    terminal.print(f"Report: {out / 'report.html'}")
