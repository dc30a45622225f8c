"""Questions about the live graph."""

from typing import Any

from rclpy.node import Node

# Discovery usually takes 0.1 s. If its first exchange is lost, Fast DDS tries again after 3 s.
DISCOVERY_SECONDS = 4.0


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


def wrong_publisher(node: Node, topic: str, *kinds: Any) -> str | None:
    """Name the mismatch when `topic` is published, but as none of `kinds`."""
    wanted = [type_name(kind) for kind in kinds]
    found = publishers(node, topic)
    if not found or any(each.topic_type in wanted for each in found):
        return None
    return f"{owner(found[0])} publishes {topic} as {found[0].topic_type}, not {' or '.join(wanted)}"
