"""How a comparison is written for people."""

from rich.table import Table
from rich.text import Text

from sim2real_ros.evaluation.comparison import Comparison, Difference, Group
from sim2real_ros.report.release_wording import printable

_MISHAPS = ("fall_rate", "intervention_rate", "collision_rate", "drop_rate")
_COSTS = ("tracking_error", "motion_error", "completion_time", "tool_error")
_MORE_IS_BETTER = {"success_rate": True} | dict.fromkeys(_MISHAPS + _COSTS, False)
HEADINGS = ("Metric", "First", "Second", "Second less first", "95% interval", "Pairs", "The second is")


def _number(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "–"
    return f"{value:{sign}.1%}" if metric.endswith("_rate") else f"{value:{sign}.3g}"


def finding(each: Difference) -> str:
    if each.interval is None or each.difference is None:
        return ""
    if not each.is_clear:
        return "not clearly different"
    if each.metric not in _MORE_IS_BETTER:
        return "higher" if each.difference > 0 else "lower"
    return "better" if (each.difference > 0) == _MORE_IS_BETTER[each.metric] else "worse"


def cells(each: Difference) -> list[str]:
    values = [_number(each.metric, each.first), _number(each.metric, each.second)]
    interval = " to ".join(_number(each.metric, end, "+") for end in each.interval or ())
    difference = _number(each.metric, each.difference, "+")
    return [each.metric, *values, difference, interval, str(each.pairs or ""), finding(each)]


def summary(comparison: Comparison) -> str:
    if not comparison.pairs:
        return "The two are side by side. Nothing says whether a difference is more than chance."
    found = {
        word: ", ".join(each.metric for each in comparison.groups[0].differences if finding(each) == word)
        for word in ("better", "worse")
    }
    said = ", and ".join(f"{word} in {names}" for word, names in found.items() if names)
    return f"On {comparison.pairs} paired episodes, the second is {said or 'not clearly better or worse'}."


def table(group: Group, has_intervals: bool) -> Table:
    columns = len(HEADINGS) if has_intervals else 4
    title = Text(printable(group.scenario)) if group.scenario else None
    result = Table(*HEADINGS[:columns], box=None, title=title, title_justify="left")
    result.columns[0].no_wrap = True
    for each in group.differences:
        result.add_row(*(Text(printable(cell)) for cell in cells(each)[:columns]))
    return result
