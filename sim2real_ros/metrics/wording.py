"""An event as a phrase, the same in the terminal, the logs and the report."""

from typing import Any


def describe(event: dict[str, Any]) -> str:
    measured = event.get("value") is not None and event.get("limit") is not None
    figures = f"{event['value']:.3g}, limit {event['limit']:.3g}" if measured else ""
    particulars = " ".join(part for part in (event.get("detail"), figures) if part)
    return f"{event['trigger']} ({particulars})" if particulars else str(event["trigger"])


def explain(event: dict[str, Any]) -> str:
    """With its sentence from the event table. Falls, and events from an earlier release, have none."""
    return f"{describe(event)}. {event['sentence']}" if event.get("sentence") else describe(event)
