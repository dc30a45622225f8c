"""A topic's figures against its budgets."""

from collections.abc import Iterator, Mapping

from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.verdict import INCONCLUSIVE, PASS, Check


def topic_checks(
    topic: str, figures: TopicFigures, budgets: Mapping[str, float | None], beyond: str
) -> Iterator[Check]:
    """`budgets` may hold `rate` (least), `loss`, `jitter` and `age` (p99). A broken one is `beyond`."""
    if not figures.count:
        yield Check("topics", INCONCLUSIVE, f"No message came on {topic}.")
        return
    for key, budget in budgets.items():
        if budget is None:
            continue
        if (value := getattr(figures, key)) is None:
            text = f"The {key} of {topic} has a budget but was not measured: {figures.unmeasured[key]}."
            yield Check("topics", INCONCLUSIVE, text)
            continue
        if key == "rate":
            holds, text = value >= budget, f"{topic} came at {value:.1f} Hz; {budget:g} Hz is needed."
        elif key == "loss":
            holds = value <= budget
            text = f"{topic} lost {value:.1%} of its messages; the budget is {budget:.1%}."
        else:
            holds, limit = value.p99 <= budget, f"the budget is {budget * 1e3:g} ms"
            text = f"The {key} of {topic} is {value.p99 * 1e3:.1f} ms at p99; {limit}."
        yield Check("topics", PASS if holds else beyond, text)
