"""What an arm's episodes must show."""

from collections.abc import Iterator, Sequence

from sim2real_ros.metrics.episodes import counted, figures_of, success_rate
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check


def episode_checks(episodes: Sequence[TaskEpisode], evidence: Evidence) -> Iterator[Check]:
    """In a simulation the scenario has the limit, and a canary's is its incumbent."""
    rate, figures, keys = success_rate(episodes), figures_of(episodes), evidence.robot.settings.episodes
    if evidence.stage == "shadow":
        return
    if rate is None:
        words = f" That takes `start` and an outcome on {evidence.robot.topic('episode')}, and its inputs."
        text = "The policy drove no episode to its end." + words * (not evidence.simulated)
        yield Check("task", INCONCLUSIVE, text)
        return
    total = len(counted(episodes))
    text = (
        f"{round(rate * total)} of {total} episodes succeeded"
        if total > 1 or not rate
        else "The task succeeded"
    )
    text += f", in {time:.2f} s" if (time := figures["cycle_time"]) is not None else ""
    text += (
        f", and the tool ended {error * 1e3:.1f} mm away"
        if (error := figures["tool_error"]) is not None
        else ""
    )
    if keys and not evidence.simulated and evidence.stage != "canary" and rate < keys.min_success:
        yield Check("task", FAIL, f"{text}; `episodes.min_success` is {keys.min_success:g}.")
    else:
        yield Check("task", PASS, f"{text}.")
