"""The live monitor's figures, from a bag."""

from contextlib import suppress

from sim2real_ros.incidents.bags import Bag, closest_topic, is_stamped
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire import cdr


def timing_of(
    bag: Bag, names: list[str], namespace: str, sim_time: bool
) -> tuple[dict[str, TopicFigures], dict[str, float]]:
    """The figures of the named topics or else of all, and when each named one that stopped first did."""
    timings: dict[str, TopicTiming] = {}
    stopped: dict[str, float] = {}
    began = now = clock = 0
    for topic, time, data in bag:
        began, now, stamp = began or time, max(now, time), 0
        with suppress(cdr.Malformed):
            if topic.name == "/clock":
                clock = cdr.read_stamp(data)
            elif is_stamped(topic):
                little_endian = data if data[1:2] == b"\1" else data[:4] + data[7:3:-1] + data[11:7:-1]
                stamp = cdr.read_stamp(little_endian)
        timing = timings.get(topic.name) or timings.setdefault(topic.name, TopicTiming())
        if timing.stopped(time):
            stopped.setdefault(topic.name, (time - began - (timing.silence(time) or 0)) / SECOND)
        timing.add(time, clock if sim_time else time, stamp)
    for name, timing in timings.items():
        if timing.stopped(now):
            stopped.setdefault(name, (now - began - (timing.silence(now) or 0)) / SECOND)
    known = sorted(bag.findings.topics)
    chosen = {e: closest_topic(e, known, namespace) or "" for e in names} or {e: e for e in known}
    figures = {name: timings.get(topic, TopicTiming()).figures() for name, topic in chosen.items()}
    return figures, {name: stopped[chosen[name]] for name in names if chosen[name] in stopped}
