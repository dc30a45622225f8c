"""Writes a rosbag2 folder with one MCAP file."""

import io
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import yaml
from mcap.writer import Writer

from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.incidents.bags import METADATA, typestore

STORAGE = "bag_0.mcap"
_FOR_EVER = {"sec": 9223372036, "nsec": 854775807}
# Keep last, reliable and transient local, in rmw's numbers. `ros2 bag play` then latches the topic again.
_LATCHED = yaml.safe_dump(
    [
        {"history": 1, "depth": 100, "reliability": 1, "durability": 1, "liveliness": 1}
        | {name: dict(_FOR_EVER) for name in ("deadline", "lifespan", "liveliness_lease_duration")}
        | {"avoid_ros_namespace_conventions": False}
    ]
)


def bag_of(
    messages: Sequence[Message],
    notes: Mapping[str, object],
    chunk_bytes: int = 2**18,
    latched: Collection[Topic] = (),
) -> dict[str, bytes]:
    """By file name. Each of the `notes` becomes a metadata record, ahead of the messages."""
    buffer, counts = io.BytesIO(), Counter(message.topic for message in messages)
    writer = Writer(buffer, chunk_size=chunk_bytes)
    writer.start("ros2", "sim2real_ros")
    for name, note in notes.items():
        writer.add_metadata(name, {"json": json.dumps(note)})
    schemas = {
        kind: writer.register_schema(
            kind, "ros2msg", typestore().generate_msgdef(kind, ros_version=2)[0].encode()
        )
        for kind in dict.fromkeys(topic.type for topic in counts)
    }
    offered = {each: {"offered_qos_profiles": _LATCHED if each in latched else ""} for each in counts}
    channels = {e: writer.register_channel(e.name, "cdr", schemas[e.type], offered[e]) for e in counts}
    for topic, time, data in sorted(messages, key=lambda message: message.time):
        writer.add_message(channels[topic], log_time=time, data=data, publish_time=time)
    writer.finish()
    times = [message.time for message in messages] or [0]
    span = {
        "starting_time": {"nanoseconds_since_epoch": min(times)},
        "duration": {"nanoseconds": max(times) - min(times)},
    }
    described = {
        e: {"name": e.name, "type": e.type, "serialization_format": "cdr"} | offered[e] for e in counts
    }
    information = span | {
        "version": 5,
        "storage_identifier": "mcap",
        "message_count": len(messages),
        "topics_with_message_count": [
            {"topic_metadata": described[topic], "message_count": count} for topic, count in counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [STORAGE],
        "files": [json.loads(json.dumps(span)) | {"path": STORAGE, "message_count": len(messages)}],
    }
    return {
        STORAGE: buffer.getvalue(),
        METADATA: yaml.safe_dump({"rosbag2_bagfile_information": information}).encode(),
    }
