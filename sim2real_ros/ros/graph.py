"""Questions about the live graph."""

from typing import Any

from rclpy.node import Node

# Discovery usually takes 0.1 s. If its first exchange is lost, Fast DDS tries again after 3 s.
DISCOVERY_SECONDS = 4.0
_OURS_OR_ONLOOKERS = (
    *("candidate_runner", "incumbent_runner", "policy_runner", "canary_supervisor", "shadow_comparator"),
    *("latency_monitor", "motion_recorder", "sim2real_", "_ros2cli", "rosbag2"),
    # Discovery brings an endpoint before its node's name.
    "_NODE_NAME_UNKNOWN_",
)


def type_name(kind: Any) -> str:
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


def owner(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def publishers(node: Node, topic: str) -> list[Any]:
    return list(node.get_publishers_info_by_topic(node.resolve_topic_name(topic), no_mangle=False))


def subscribers(node: Node, topic: str) -> list[Any]:
    """Without our recorder, which reads whatever is published and so is no sign of a driver."""
    found = node.get_subscriptions_info_by_topic(node.resolve_topic_name(topic), no_mangle=False)
    return [each for each in found if each.node_name != "flight_recorder"]


def other_programs(endpoints: list[Any]) -> list[str]:
    """Without our own nodes, and tools that only look."""
    return [owner(each) for each in endpoints if not each.node_name.startswith(_OURS_OR_ONLOOKERS)]


def wrong_publisher(node: Node, topic: str, *kinds: Any) -> str | None:
    """Name the mismatch when `topic` is published, but as none of `kinds`, or as two of them."""
    wanted = [type_name(kind) for kind in kinds]
    found = publishers(node, topic)
    fitting = sorted({each.topic_type for each in found}.intersection(wanted))
    if len(fitting) > 1:
        return f"{topic} is published as both {' and '.join(fitting)}, and a node can hear only one type"
    if not found or fitting:
        return None
    return f"{owner(found[0])} publishes {topic} as {found[0].topic_type}, not {' or '.join(wanted)}"
