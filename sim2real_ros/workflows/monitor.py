"""Judges the timing of any topics, as `sim2real monitor` measured it."""

from collections.abc import Mapping

from msgspec import Struct

from sim2real_ros import __version__
from sim2real_ros.metrics.checks.topics import topic_checks
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.verdict import FAIL, PASS, Check, verdict_of


class MonitorResult(Struct, kw_only=True):
    format: int = 1
    stage: str = "monitor"
    verdict: str
    reasons: list[str]
    metrics: dict[str, int]
    events: list[EventRecord]
    provenance: dict[str, str]
    topics: dict[str, TopicFigures]
    warnings: list[str] = []


def judge_topics(
    topics: dict[str, TopicFigures],
    stopped: Mapping[str, float],
    budgets: Mapping[str, float | None],
    started: str,
    all_expected: bool,
    losses: Mapping[str, str] = {},
) -> MonitorResult:
    """`stopped` says when each topic did. Unless `all_expected`, a topic with no message is left out.

    `losses` explains, by topic, messages that were sent and did not arrive, to go with its failures.
    """
    checks = []
    for topic, figures in topics.items():
        found = []
        if topic in stopped:
            found.append(Check("topics", FAIL, f"{topic} had stopped at {stopped[topic]:.1f} s."))
        if figures.count:
            found.append(Check("topics", PASS, f"{figures.count} messages came on {topic}."))
        if figures.count or all_expected:
            found += topic_checks(topic, figures, budgets, FAIL)
        if topic in losses and any(check.outcome == FAIL for check in found):
            found.append(Check("topics", FAIL, losses[topic]))
        checks += found
    verdict, reasons = verdict_of(checks)
    return MonitorResult(
        verdict=verdict,
        reasons=reasons,
        metrics={"messages": sum(figures.count for figures in topics.values())},
        events=[
            EventRecord("topic_stopped", topic, kind="alarm", time=when) for topic, when in stopped.items()
        ],
        provenance={"version": __version__, "started": started},
        topics=topics,
    )
