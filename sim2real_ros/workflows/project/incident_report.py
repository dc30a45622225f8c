"""An incident's own report, from its bag. A run's report comes only when the run ends, which may be never."""

from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.incidents.archive import Note, read_incident
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import (
    APPLIED,
    COMMAND,
    PROPOSERS,
    Playback,
)
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.trace import Trace
from sim2real_ros.metrics.body_watch import WATCHED, BodyWatch
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.quantities import QUANTITIES
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.nodes import MotionRecorderRecord, Records
from sim2real_ros.metrics.records.supervisor import EventRecord, SupervisorRecord
from sim2real_ros.report.pages import render
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied, Command
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.sim.replay.data import Replay, replay_of
from sim2real_ros.supervision.canary.envelope import Reading
from sim2real_ros.supervision.events import TABLE

_SENSORS = ("joint_states", "imu", "odom")


def _readings(robot: Robot, state: RobotState, watch: BodyWatch, event: EventRecord) -> Iterator[Reading]:
    limits = robot.envelope | ({event.detail: event.limit} if event.limit else {})
    for name, limit in limits.items():
        if name in QUANTITIES:
            yield name, QUANTITIES[name][1](state), limit
        elif name in watch.values:
            yield name, watch.values[name], limit


def _replay(path: Path, note: Note, event: EventRecord, robot: Robot) -> Replay | None:
    playback = Playback(Bag(path), robot, {*_SENSORS, *PROPOSERS, APPLIED, COMMAND}, note.namespace)
    # A proposal is published after its tick's command.
    proposed: dict[int, dict[str, Command | None]] = {}
    for role, _, value in (each for each in playback if each.role in PROPOSERS):
        proposed.setdefault(value.stamp, {})[PROPOSERS[role]] = value.command
    hub, trace, motion = SensorHub(robot, (), optional=_SENSORS), Trace(robot), Motion(robot.settings.fall, 0)
    watch = BodyWatch(robot, legs_of(robot) if event.detail in WATCHED else ())
    timeline: list[tuple[int, str]] = []
    given, before = APPLIED if APPLIED in playback.topics else COMMAND, 0
    for role, time, value in playback:
        if role in _SENSORS:
            hub.add(role, value._replace(stamp=value.stamp or time), time)
        elif role == given:
            stamp, command, source, *_ = value if role == APPLIED else Applied(time, value[1], INCUMBENT)
            timeline += [(stamp, source)] * (not timeline or timeline[-1][1] != source)
            watch.add(hub.state, command, min(max(stamp - before, 1), SECOND // 10), source == INCUMBENT)
            offers = proposed.get(stamp) or ({source: command} if source in PROPOSERS.values() else {})
            trace.add(stamp, hub.state, command, offers, _readings(robot, hub.state, watch, event))
            motion.add(before := stamp, hub.state, driven=True)
    supervisor = SupervisorRecord(events=[event], timeline=timeline, trace=trace.record())
    records = Records(supervisor, motion_recorder=MotionRecorderRecord(motion.record()))
    stage = "production" if CANDIDATE not in note.policies else "canary" if given == APPLIED else "shadow"
    return replay_of(Evidence(stage, robot, SECOND // 50, False, False, records), None, 0)


def incident_report(path: Path, robot: str | None) -> str:
    """With no `robot`, or another one, it has no replay."""
    note, loaded = read_incident(path).note, load_robot(robot) if robot else None
    event, row = recast(note.event, EventRecord), TABLE.get(note.event.trigger)
    event.sentence = row.sentence if row else ""
    replay = _replay(path, note, event, loaded) if loaded and loaded.name == note.robot else None
    words = {"robot": loaded.path if loaded and replay else "ROBOT", "path": path}
    return render("incident", note=note, event=event, plays={"": replay} if replay else {}, **words)
