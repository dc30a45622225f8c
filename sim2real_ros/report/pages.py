"""Self-contained HTML pages."""

import base64
import gzip
import logging
import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec
from markupsafe import Markup

from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.metrics.records.rehearsal import in_units
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.report import advice, comparison_wording, formatting, suite_wording
from sim2real_ros.report.animation import animation_of

log = logging.getLogger(__name__)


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
def _packed_plotly() -> str:
    """As it is, the library alone would be nearly 5 MB. Empty without it, as in Debian's build of plotly."""
    try:
        from plotly.offline import get_plotlyjs

        return base64.b64encode(gzip.compress(get_plotlyjs().encode(), 1, mtime=0)).decode()
    except (ImportError, OSError):
        return ""


def _static(name: str) -> Markup:
    return Markup((Path(__file__).with_name("static") / name).read_text(encoding="utf-8"))


def _embedded(data: object) -> Markup:
    """As JSON that no name can end, inside a script element."""
    return Markup(
        msgspec.json.encode(data, enc_hook=lambda scalar: scalar.item()).decode().replace("<", "\\u003c")
    )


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
    environment.globals |= {"advice": advice, "comparing": comparison_wording, "out": Path()}
    # `plays` has a page's replays: a stage's under no name, and a gate's by episode.
    environment.globals |= {
        "plays": {},
        "embedded": _embedded,
        "static": _static,
        "packed_plotly": _packed_plotly,
    }
    environment.filters |= {"ms": formatting.milliseconds, "quote": shlex.quote}
    return environment


def render(page: str, **values: object) -> str:
    if values.get("plays") and not _packed_plotly():
        log.warning("The report has no replay, as plotly.js is missing. Install it: pip install -U plotly")
        del values["plays"]
    return _templates().get_template(f"{page}.html.j2").render(values)


def write_result(
    out: Path, result: object, page: str, replays: Callable[[], object] = dict, **values: object
) -> None:
    """As result.json and report.html. The result is safe before `replays` makes those of the page."""
    write_json(out / "result.json", result, indent=1)
    write_atomically(out / "report.html", render(page, result=result, out=out, plays=replays(), **values))
