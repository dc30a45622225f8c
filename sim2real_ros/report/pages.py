"""Self-contained HTML pages."""

import shlex
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.metrics.records.rehearsal import in_units
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.report import formatting, suite_wording
from sim2real_ros.report.animation import animation_of


class Chapter(NamedTuple):
    """One run in a story of several."""

    heading: str
    purpose: str
    folder: str
    result: StageResult


def _timeline(*arguments: Any, **options: Any) -> Any:
    # matplotlib takes a second to import, which a page without a plot need not wait for.
    from sim2real_ros.report.plots import timeline

    return timeline(*arguments, **options)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sim2real_ros.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"formatting": formatting, "timeline": _timeline, "in_units": in_units}
    environment.globals |= {"wording": suite_wording, "animation_of": animation_of, "quote": shlex.quote}
    environment.filters["ms"] = formatting.milliseconds
    return environment


def render(page: str, **values: object) -> str:
    return _templates().get_template(f"{page}.html.j2").render(values)


def write_result(out: Path, result: object, page: str, **values: object) -> None:
    """As result.json and report.html."""
    write_json(out / "result.json", result, indent=1)
    write_atomically(out / "report.html", render(page, result=result, **values))
