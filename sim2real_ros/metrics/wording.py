"""An event as a phrase, the same in the terminal, the logs and the report."""

from sim2real_ros.metrics.records.supervisor import EventRecord


def describe(event: EventRecord) -> str:
    measured = event.value is not None and event.limit is not None
    figures = f"{event.value:.3g}, limit {event.limit:.3g}" if measured else ""
    particulars = " ".join(part for part in (event.detail, figures) if part)
    return f"{event.trigger} ({particulars})" if particulars else event.trigger


def explain(event: EventRecord) -> str:
    """With its sentence from the event table. Falls, and events from an earlier release, have none."""
    return f"{describe(event)}. {event.sentence}" if event.sentence else describe(event)
