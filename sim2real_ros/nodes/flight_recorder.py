"""Writes the seconds around each rollback, stop and intervention as a bag. It only listens."""

import json
from contextlib import suppress
from functools import cache, partial
from typing import Any

import msgspec
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.files.storage import read_text
from sim2real_ros.incidents.archive import PolicyHashes
from sim2real_ros.incidents.recorder import Recorder
from sim2real_ros.incidents.viewer_topics import DESCRIPTION
from sim2real_ros.loop.monitor import APPLIED_TOPIC, EVENTS_TOPIC, proposal_topic
from sim2real_ros.loop.sensors import SENT_ONCE
from sim2real_ros.metrics.records.nodes import FlightRecorderRecord
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot.cameras import camera_sensor, is_camera
from sim2real_ros.robot.cell.parts import TASK_GOAL, sensor_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import EPISODE, STATUS_TOPICS, TF_TOPICS
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.inputs import EITHER_TWIST
from sim2real_ros.ros.loop_topics import tick_acknowledger
from sim2real_ros.ros.messages import COMMAND_TYPES, SENSOR_TYPES, kind_to_follow, message_class
from sim2real_ros.ros.parameters import CommonParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.ros.topic_watch import installed_class
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import GOAL_STATUSES, STRING, TRANSFORMS

_LAST_WRITE = 8.0
_SIGNALS = ("intervention", "protective_stop", "emergency_stop")
_EVERY_TICK = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# They place the robot on its site, and are kept wherever they are published.
_SURROUNDINGS = {"map": "nav_msgs/msg/OccupancyGrid", DESCRIPTION: STRING}
_SURROUNDINGS |= dict.fromkeys(("tf", "tf_static", "/tf", "/tf_static"), TRANSFORMS)
_LASTING = (*SENT_ONCE, TASK_GOAL, "prompt", *STATUS_TOPICS)
# A replay would take a stored or late one of these for a new one, which no node did.
_WANTS = {"operator": Wants.FRESH, "command": Wants.FRESH} | dict.fromkeys(_LASTING, Wants.LATEST)


def _class_if(wanted: str, published: str) -> Any:
    return installed_class(published) if published == wanted else None


class FlightRecorder(StageNode):
    NAME = "flight_recorder"
    SLEEPS_WHEN_IDLE = IS_DISPENSABLE = True

    class Parameters(CommonParameters):
        folder = Parameter("", "Where the incidents go.")
        policies = Parameter("{}", "JSON: by role, what names the policy. It goes into each incident.")
        description_file = Parameter(
            "", "A URDF that the stage wrote. Incidents get it, and TF made with it."
        )
        camera = Parameter(False, "Keep the images too.")
        cameras = Parameter([""], "And those of these named cameras.")
        prompt = Parameter("", "The scenario's. It is kept as a message on `topics.prompt`.")
        supervised = Parameter(True, "Our supervisor runs. Otherwise the site's signals are the triggers.")
        record_at_end = Parameter(False, "Write the ring when the stage ends, as if that were asked for.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot, folder = settings.load_robot(), settings.path("folder")
        try:
            policies = msgspec.json.decode(settings.policies, type=dict[str, PolicyHashes])
        except ValueError as error:
            raise InputError(f"The parameter `policies` is no JSON object: {error}.") from error
        urdf = read_text(settings.path("description_file"), 2**26) if settings.description_file else ""
        self._recorder = Recorder(
            robot, node.get_namespace(), policies, folder, self.journal.do, urdf, settings.prompt
        )
        self._acknowledge = tick_acknowledger(self) if self.lockstep else None
        self._pressed: dict[str, bool] = {}
        self._said, self._stamp = "", 0
        left_out = ("object", *["camera"] * (not settings.camera), *[TASK_GOAL] * (not robot.has_cell))
        roles = [
            *(each for each in SENSOR_TYPES if each not in left_out),
            *map(sensor_of, robot.settings.objects),
            *(camera_sensor(name) for name in settings.cameras if name in robot.settings.cameras),
        ]
        kinds = {role: SENSOR_TYPES[role] for role in roles}
        kinds |= {} if self.lockstep else {"prompt": String}
        kinds |= {EPISODE: String} if robot.settings.episodes else {}
        kinds |= {"gripper": COMMAND_TYPES[robot.outlets[-1].form]} if robot.topic("gripper") else {}
        kinds |= dict.fromkeys(_SIGNALS, Bool) | {"command": COMMAND_TYPES[robot.settings.command.type]}
        topics = {name: (role, kind) for role, kind in kinds.items() if (name := robot.topic(role))}
        if robot.navigation:
            statuses = {name: role for role in STATUS_TOPICS if (name := robot.topic(role))}
            topics |= {name: (role, message_class(GOAL_STATUSES)) for name, role in statuses.items()}
            topics.setdefault(robot.outside_commands, ("command", kinds["command"]))
        topics |= dict.fromkeys((APPLIED_TOPIC, *map(proposal_topic, policies)), ("ours", JointState))
        for name, (role, kind) in topics.items():
            if self.lockstep or role == "ours":
                self._listen_to_ours(name, role, kind)
            elif is_camera(role):
                self._listen(name, role, kind_to_follow(role))
            else:
                # A twist may come stamped or not, which shows only once it is published.
                self._listen(name, role, EITHER_TWIST if kind in (Twist, TwistStamped) else kind)
        if not self.lockstep:
            self._listen_to_surroundings(robot, {node.resolve_topic_name(name) for name in topics})
        self.loop.listen(String, EVENTS_TOPIC, self._on_event, _EVERY_TICK, wakes=False)
        self.serve("record", self._on_request)

    def _time(self, arrival: int) -> int:
        return self._stamp if self.lockstep else max(self.ros_time(arrival), 0)

    def _listen_to_surroundings(self, robot: Robot, heard: set[str]) -> None:
        named = dict.fromkeys(filter(None, map(robot.topic, TF_TOPICS)), TRANSFORMS)
        for name, type_name in (named | _SURROUNDINGS).items():
            if (resolved := self.node.resolve_topic_name(name)) not in heard:
                heard.add(resolved)
                self._listen(name, "surroundings", partial(_class_if, type_name))

    def _listen(self, name: str, role: str, kind: Any) -> None:
        topic_of = cache(lambda published: self._recorder.topic(name, graph.type_name(published)))
        may_be_latched, lasts = role in ("surroundings", "pose", *_SIGNALS), role in _LASTING

        def handle(data: bytes, arrival: int) -> None:
            latched = feed.latched if may_be_latched else lasts
            self._recorder.add(topic_of(feed.kind), self._time(arrival), data, latched)
            if kind is Bool:
                self._on_signal(role, any(data[4:5]), arrival, feed.stored)

        feed = Feed(self.loop, kind, name, handle, _WANTS.get(role, Wants.ALL), wakes=False)

    def _listen_to_ours(self, name: str, role: str, kind: Any) -> None:
        topic, paces = self._recorder.topic(name, graph.type_name(kind)), name == APPLIED_TOPIC

        def handle(data: bytes, arrival: int) -> None:
            if self.lockstep and kind not in (Twist, Bool, String) and role not in ("command", "gripper"):
                self._stamp = max(self._stamp, cdr.read_stamp(data))
            self._recorder.add(topic, self._time(arrival), data, role in SENT_ONCE)
            if paces:
                self.command_at = arrival
            if paces and self._acknowledge:
                self._acknowledge(cdr.read_stamp(data))
            if kind is Bool:
                self._on_signal(role, any(data[4:5]), arrival)

        profile = _EVERY_TICK if self.lockstep else qos.BEST_EFFORT
        self.loop.listen(kind, name, handle, profile, wakes=self.lockstep and paces)

    def _on_signal(self, name: str, pressed: bool, arrival: int, stored: bool = False) -> None:
        if pressed and not (stored or self._pressed.get(name, True) or self.settings.supervised):
            event = EventRecord(name, kind="intervention", stamp=self._time(arrival))
            self._recorder.on_event(event, self._time(arrival))
        self._pressed[name] = pressed

    def _on_event(self, data: bytes, arrival: int) -> None:
        with suppress(ValueError):
            self._recorder.on_event(json.loads(cdr.read_string(data)), self._time(arrival))

    def _on_request(self) -> tuple[bool, str]:
        self._recorder.request()
        return True, json.dumps({"folder": self.settings.folder})

    def housekeep(self, now: int) -> None:
        self._recorder.advance(self._time(now))
        if self._recorder.alarm != self._said:
            self._said = self._recorder.alarm
            self.journal.log(f"[ERROR] [{self.NAME}]: {self._said}")

    def diagnose(self, now: int) -> Diagnosis:
        alarm, values = self._recorder.alarm, {"incidents": len(self._recorder.written)}
        if not alarm and (thinned := self._recorder.thinned):
            return Diagnosis(WARN, f"`recorder.memory` holds only some of {', '.join(thinned)}", values)
        return Diagnosis(ERROR if alarm else OK, alarm or "recording", values)

    def close(self) -> None:
        self.loop.turn(0)
        if self.settings.record_at_end:
            self._recorder.request()
        self._recorder.flush()
        self.journal.flush(_LAST_WRITE)

    def record(self) -> FlightRecorderRecord:
        return self._recorder.record()


main = FlightRecorder.main
if __name__ == "__main__":
    raise SystemExit(main())
