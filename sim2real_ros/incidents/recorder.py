"""The flight recorder: a ring of messages, cut out around each trigger."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import utc_now
from sim2real_ros.incidents import archive
from sim2real_ros.incidents.archive import NOTE, REQUEST, Note, PolicyHashes, Trigger
from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.incidents.bag_writing import bag_of
from sim2real_ros.incidents.ring import Ring
from sim2real_ros.incidents.viewer_topics import TF, ViewerTopics
from sim2real_ros.loop.monitor import APPLIED_TOPIC, EVENTS_TOPIC, proposal_topic
from sim2real_ros.metrics.records import plain, to_json
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.nodes import FlightRecorderRecord
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot.cameras import camera_sensor
from sim2real_ros.robot.commands import Applied, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import NoSample, Sample
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.supervisor import Supervisor
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import AppliedCodec
from sim2real_ros.wire.sensors import STRING, TYPE_NAMES, writers_for

_MEGABYTE = 10**6
_NO_INCIDENTS = ("arm", "shutdown", "latched")


class Recorder:
    """Times are ROS time. `write` is handed the work on the disk, to do where it holds nothing up."""

    def __init__(
        self,
        robot: Robot,
        namespace: str,
        policies: dict[str, PolicyHashes],
        folder: Path,
        write: Callable[[Callable[[], object]], object] = lambda job: job(),
        urdf: str = "",
        prompt: str | None = None,
    ) -> None:
        self._viewer = ViewerTopics(robot, urdf) if urdf else None
        self._robot, self._settings, self._folder, self._write = robot, robot.settings.recorder, folder, write
        self._namespace, self._policies = namespace.rstrip("/"), policies
        self._span = nanoseconds(self._settings.before + self._settings.after)
        self._ring = Ring(self._settings.memory * _MEGABYTE)
        self.now = 0
        self._pending: tuple[Note, int] | None = None
        self.written: list[str] = []
        self.alarm = ""
        if prompt:
            # A scenario's, as if it had been published.
            self.add(self.topic(robot.settings.topics.prompt, STRING), 0, cdr.write_string(prompt), 1)

    def topic(self, name: str, kind: str) -> Topic:
        return Topic(name if name.startswith("/") else f"{self._namespace}/{name}", kind)

    def add(self, topic: Topic, time: int, data: bytes, sent_once: int = 0) -> None:
        """A goal or a latched map matters long after, and is kept. `sent_once`: by how many publishers."""
        if time < self.now - self._span:
            # The clock was set back.
            self.flush()
            self._ring.restart()
            self.now = 0
        self.advance(time)
        self._ring.add(Message(topic, time, data), sent_once, self.now - self._span)

    @property
    def thinned(self) -> list[str]:
        """The topics of which only some recent messages fit in `recorder.memory`."""
        return self._ring.thinned(self.now - self._span)

    def advance(self, time: int) -> None:
        if self._pending and time > self._pending[1]:
            self.flush()
        self.now = max(self.now, time)

    def on_event(self, heard: object, time: int) -> None:
        """`heard` is an EventRecord, or its decoded JSON."""
        event = msgspec.convert(heard, EventRecord)
        self.add(self.topic(EVENTS_TOPIC, STRING), time, cdr.write_string(to_json(event)))
        # What follows from a trigger belongs to its incident. A mere request hides none.
        if (
            event.trigger in _NO_INCIDENTS
            or event.kind == "warning"
            or (self._pending and self._pending[0].event.kind != REQUEST)
        ):
            return
        trigger = msgspec.convert(plain(event), Trigger)
        note = Note(
            format=1,
            recorded=utc_now(),
            robot=self._robot.name,
            namespace=self._namespace,
            event=trigger,
            policies=self._policies,
        )
        self._pending = note, time + nanoseconds(self._settings.after)

    def request(self) -> None:
        self.on_event(EventRecord(REQUEST, kind=REQUEST, stamp=self.now), self.now)

    def flush(self) -> None:
        if self._pending:
            (note, _), self._pending = self._pending, None
            messages, latched = self._ring.messages(self.now), set(self._ring.lasting)
            if short := self._ring.cut(self.now - self._span):
                self.alarm = f"`recorder.memory` is too small, and the incident {note.event.trigger} is short"
            note = msgspec.structs.replace(note, thinned=self.thinned, shortened=short)
            self._write(lambda: self._keep(note, messages, latched))

    def _keep(self, note: Note, messages: list[Message], latched: set[Topic]) -> None:
        added: list[Message] = []
        # Whatever a sensor has sent, the incident matters more than its picture.
        with suppress(Exception):
            added = self._viewer.missing_from(messages, self._namespace) if self._viewer else []
        try:
            note = msgspec.structs.replace(note, derived=sorted({each.topic.name for each in added}))
            latched |= {each.topic for each in added} - {TF}
            files = bag_of([*added, *messages], {NOTE: msgspec.to_builtins(note)}, latched=latched)
            path, lost = archive.keep(self._folder, note, files, int(self._settings.quota * _MEGABYTE))
        except (InputError, OSError) as error:
            self.alarm = f"the incident {note.event.trigger} was lost: {error}"
            return
        self.written = [*self.written[-99:], str(path)] if path else self.written
        if lost:
            self.alarm = f"`recorder.quota` is used up, and {', '.join(lost)} was dropped with no replay"

    def record(self) -> FlightRecorderRecord:
        return FlightRecorderRecord(self.written, self.alarm)


class DirectRecording:
    """Feeds a recorder what the topics would have carried, in a run by direct calls."""

    def __init__(
        self, recorder: Recorder, robot: Robot, supervisor: Supervisor, cameras: Collection[str]
    ) -> None:
        self._unread = set(map(camera_sensor, robot.settings.cameras.keys() - set(cameras)))
        self._recorder, self._robot, self._log, self._told = recorder, robot, supervisor.log, 0
        self._episodes = supervisor.episodes
        self._ended: TaskEpisode | None = None
        self._writers, self._targets = writers_for(robot.joints), AppliedCodec(robot)

    def __call__(
        self, samples: Mapping[str, Sample], proposals: Mapping[str, Proposal], applied: Applied
    ) -> None:
        recorder, stamp, joints = self._recorder, applied.stamp, TYPE_NAMES["joint_states"]
        for sensor, sample in samples.items():
            if (name := self._robot.topic(sensor)) and not (
                isinstance(sample, NoSample) or sensor in self._unread
            ):
                recorder.add(recorder.topic(name, TYPE_NAMES[sensor]), stamp, self._writers[sensor](sample))
        if self._episodes and self._episodes.ended and (last := self._episodes.ended[-1]) is not self._ended:
            self._ended, word = last, cdr.write_string(last.outcome)
            recorder.add(recorder.topic(self._robot.settings.topics.episode, STRING), stamp, word)
        for role, proposal in proposals.items():
            recorder.add(recorder.topic(proposal_topic(role), joints), stamp, self._targets.write(*proposal))
        data = self._targets.write_applied(applied)
        recorder.add(recorder.topic(APPLIED_TOPIC, joints), stamp, data)
        for event in self._log.since(self._told):
            recorder.on_event(event, stamp)
        self._told = self._log.count
